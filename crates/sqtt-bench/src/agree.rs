//! Holds our library against AMD's on synthetic traces, feature by feature.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use synthetic_capture::Kernel;
use trace_decoder::encode::{Happening, Interruption, Script, Seeded, Timing, Visit};
use trace_decoder::{Code, Cycles, Load, LoadId, Pc};

use crate::generate::{self, Shape, TARGETS};
use crate::library::{Instruction, Library, Listing, Record};

const TRACE_BYTES: u64 = 300_000;
/// AMD changed the rows of these after 0.1.6.
const CHANGED: [&str; 2] = ["s_barrier", "s_endpgm"];

#[derive(Clone, Copy, Debug)]
enum Feature {
    MarkersAndCalls,
    Wave64,
    Traps,
    ContextSwitches,
    Replays,
    PacketLoss,
    Loads,
}

struct Interrupted(Seeded, Option<Interruption>, u64);

impl Script for Interrupted {
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
        self.0.is_taken(visit, target)
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        self.2 += 1;
        Timing { interruption: self.1.filter(|_| self.2.is_multiple_of(211)), ..self.0.timing(visit) }
    }
}

fn encode(kernel: &Kernel, feature: Feature) -> Result<Vec<u8>> {
    let interruption = match feature {
        Feature::Traps => Some(Interruption::Trap(400)),
        Feature::ContextSwitches => Some(Interruption::ContextSwitch(4000)),
        Feature::Replays => Some(Interruption::Replay(80)),
        _ => None,
    };
    let script = |seed, _| Interrupted(Seeded::new(seed).with_trips(9), interruption, seed);
    // A GPU swaps all its waves out at once, which AMD's decoder relies on, so one at a time runs here.
    let shape = if let Feature::ContextSwitches = feature { Shape::LongWave } else { Shape::Busy };
    let mut trace = generate::trace(kernel, shape, TRACE_BYTES, script)?;
    match feature {
        Feature::Wave64 => trace.wave64 = true,
        Feature::PacketLoss => trace.at(Cycles(3000), Happening::Loss(400)),
        Feature::Loads => {
            trace.at(Cycles(3000), Happening::Unload(kernel.load().id));
            trace.at(Cycles(3000), Happening::Load(Load { id: LoadId(2), from_start: false, ..kernel.load() }));
        }
        _ => {}
    }
    let mut bytes = Vec::new();
    trace.write(&mut { kernel }, &mut bytes, |_| {})?;
    Ok(bytes)
}

/// The kernel under any load ID.
struct AnyLoad<'a>(&'a Kernel);

impl Code for AnyLoad<'_> {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        (pc.object != LoadId::NONE).then(|| self.0.instruction(Pc { object: self.0.load().id, ..pc }, text))?
    }
}

/// Records of each kind, as sorted sets of words.
type Reading = BTreeMap<&'static str, Vec<Vec<u64>>>;

fn read(library: &Library, trace: &[u8], kernel: &Kernel) -> Result<Reading> {
    let (mut reading, mut listing, mut text) = (Reading::new(), Listing::new(AnyLoad(kernel)), String::new());
    let mut is_compared = |row: &&Instruction| {
        text.clear();
        listing.instruction(row.pc.into(), &mut text);
        !CHANGED.iter().any(|name| text.starts_with(name))
    };
    let mut add = |kind, words: &[u64]| reading.entry(kind).or_default().push(words.to_vec());
    let mut receive = |record: Record<'_>| match record {
        Record::Wave { slot: [cu, simd, wave], begin, instructions } => {
            let slot = u32::from_le_bytes([wave, simd, cu, 0]).into();
            add("waves", &[slot, begin as u64]);
            for row in instructions.iter().filter(&mut is_compared) {
                add(
                    "rows",
                    &[
                        slot,
                        row.time as u64,
                        row.pc.object,
                        row.pc.address,
                        row.category_and_stall.into(),
                        row.duration as u64,
                    ],
                );
            }
        }
        Record::Occupancy(words) => add("occupancy", &words),
        Record::ShaderData(words) => add("shader data", &words),
        Record::Realtime(words) => add("clock", &words),
    };
    library.parse(trace, &mut Listing::new(AnyLoad(kernel)), Some(&mut receive))?;
    reading.values_mut().for_each(|records| records.sort());
    Ok(reading)
}

/// Prints, for each GPU and feature, how many records of each kind the two libraries have in common.
pub fn run(ours: &Library, amd: &Library, keep: Option<&Path>) -> Result<()> {
    use Feature::*;
    let folder = tempfile::tempdir()?;
    for target in TARGETS {
        let kernel = generate::compile(target, Shape::Markers, folder.path())?;
        for feature in [MarkersAndCalls, Wave64, Traps, ContextSwitches, Replays, PacketLoss, Loads] {
            let trace = encode(&kernel, feature)?;
            if let Some(folder) = keep {
                std::fs::create_dir_all(folder)?;
                std::fs::write(folder.join(format!("{target}-{feature:?}.att")), &trace)?;
                std::fs::write(folder.join(format!("{target}.hsaco")), kernel.object.bytes())?;
            }
            let mine = read(ours, &trace, &kernel)?;
            let verdict = read(amd, &trace, &kernel).map(|theirs| {
                let compare = |(kind, mine): (_, &Vec<_>)| {
                    let theirs = theirs.get(kind).map_or(&[][..], Vec::as_slice);
                    let equal = mine.iter().filter(|record| theirs.binary_search(record).is_ok()).count();
                    format!("{kind} {equal}/{}", mine.len().max(theirs.len()))
                };
                mine.iter().map(compare).collect::<Vec<_>>().join(", ")
            });
            println!(
                "{target:8} {:16} {}",
                format!("{feature:?}"),
                verdict.unwrap_or_else(|error| format!("AMD: {error}"))
            );
        }
    }
    Ok(())
}

//! Synthetic traces that show one feature each, for what no hardware capture holds.

use std::path::Path;

use anyhow::Result;
use synthetic_capture::Kernel;
use trace_decoder::encode::{Happening, Interruption, Script, Seeded, Timing, Visit};
use trace_decoder::{Code, Cycles, Generation, Load, LoadId, Pc};

use super::Judge;
use crate::generate::{self, Shape, TARGETS};

const TRACE_BYTES: u64 = 300_000;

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

impl Feature {
    /// The kinds of record that differ on purpose, as docs/support.md lists them.
    fn known_differences(self, generation: Generation) -> &'static [&'static str] {
        match (self, generation) {
            (Feature::Traps, Generation::Gfx9) => &[],
            (Feature::Traps, _) => &["PCs", "rows", "states", "wave lengths"],
            (Feature::ContextSwitches, Generation::Gfx9) => &["PCs", "occupancy"],
            (Feature::ContextSwitches, _) => {
                &["PCs", "rows", "states", "wave lengths", "waves", "occupancy", "warnings"]
            }
            (Feature::Replays, Generation::Gfx9) => &["rows", "states"],
            (Feature::PacketLoss, _) => &["PCs", "rows", "warnings"],
            (Feature::MarkersAndCalls | Feature::Wave64 | Feature::Replays | Feature::Loads, _) => &[],
        }
    }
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

/// Compares each feature on each GPU, and leaves the traces in `keep`.
pub fn compare(judge: &mut Judge<'_>, keep: Option<&Path>) -> Result<()> {
    use Feature::*;
    let folder = tempfile::tempdir()?;
    for target in TARGETS {
        let kernel = generate::compile(target, Shape::Markers, folder.path())?;
        if kernel.generation == Generation::Gfx1250 && !judge.theirs.is_recent {
            println!("left out  {target}: this version of AMD's library does not read it");
            continue;
        }
        for feature in [MarkersAndCalls, Wave64, Traps, ContextSwitches, Replays, PacketLoss, Loads] {
            let trace = encode(&kernel, feature)?;
            if let Some(folder) = keep {
                std::fs::create_dir_all(folder)?;
                std::fs::write(folder.join(format!("{target}-{feature:?}.att")), &trace)?;
                std::fs::write(folder.join(format!("{target}.hsaco")), kernel.object.bytes())?;
            }
            let known = feature.known_differences(kernel.generation);
            judge.case(&format!("{target} {feature:?}"), &[trace], &mut AnyLoad(&kernel), known);
        }
    }
    Ok(())
}

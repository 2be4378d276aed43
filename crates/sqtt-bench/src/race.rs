//! Times the decoder alone, through the C interface and the Rust one, beside AMD's library.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use code_object::CodeObject;
use rustc_hash::FxHashMap;
use trace_decoder::{Code, Decoder, LoadId, Needs, Pc, ShaderDataNeed, Sink};

use crate::library::{Library, Listing};

/// Contenders take turns for at least this long and this often, and each is judged by its best round.
const LEAST_TIME: Duration = Duration::from_secs(1);
const LEAST_ROUNDS: usize = 3;

pub const HEADING: &str = "| Capture | MB | AMD MB/s | C MB/s | C / AMD | Rust MB/s | Rust, markers only |";

/// Every file below `folder`, in order.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

pub fn is_trace(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "att")
}

/// The code objects of a folder. One that is not named by its load ID is taken to start the first wave.
#[derive(Default)]
pub struct Objects {
    by_id: FxHashMap<LoadId, CodeObject>,
    unnamed_base: Option<u64>,
}

impl Objects {
    pub fn open(paths: &[PathBuf]) -> Objects {
        let open = |path: &PathBuf| {
            let id = path.file_stem()?.to_str()?.split_once("code_object_id_").map_or(Ok(0), |(_, id)| id.parse());
            Some((LoadId(id.ok()?), CodeObject::open(path).ok()?))
        };
        Objects { by_id: paths.iter().filter_map(open).collect(), unnamed_base: None }
    }
}

impl Code for Objects {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        let object = self.by_id.get(&pc.object)?;
        let base = match pc.object {
            LoadId::NONE => {
                *self.unnamed_base.get_or_insert(pc.address.wrapping_sub(object.functions().first()?.address))
            }
            _ => 0,
        };
        let instruction = object.instruction(pc.address.wrapping_sub(base)).ok()?;
        text.push_str(&instruction.text);
        Some(instruction.size)
    }
}

/// Asks for records, and drops them.
struct Drain(Needs);

impl Sink for Drain {
    fn needs(&self) -> Needs {
        self.0
    }
}

/// One row of the table under [`HEADING`]. Disassembly is done before any clock starts.
pub fn row(name: &str, folder: &Path, ours: &Library, amd: Option<&Library>) -> Result<String> {
    let (traces, others): (Vec<_>, Vec<_>) = files(folder).into_iter().partition(|path| is_trace(path));
    let traces = traces.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    let (mut code, mut decoder) = (Listing::new(Objects::open(&others)), Decoder::new());
    let markers = Needs { shader_data: ShaderDataNeed::Batched, ..Needs::default() };
    let mut decode = |contender: usize, trace: &[u8]| match (contender, amd) {
        (0, None) => false,
        (0, Some(amd)) => amd.parse(trace, &mut code, None).is_ok(),
        (1, _) => ours.parse(trace, &mut code, None).is_ok(),
        _ => {
            decoder.forget_code();
            decoder.decode(trace, &mut code, &mut Drain(if contender == 2 { Needs::ALL } else { markers })).is_ok()
        }
    };

    let megabytes = traces.iter().map(Vec::len).sum::<usize>() as f64 / 1e6;
    let (mut rates, mut rounds, start) = ([None::<f64>; 4], 0, Instant::now());
    while rounds < LEAST_ROUNDS || start.elapsed() < LEAST_TIME {
        for (contender, best) in rates.iter_mut().enumerate() {
            let begin = Instant::now();
            if traces.iter().all(|trace| decode(contender, trace)) {
                *best = Some(best.unwrap_or(0.0).max(megabytes / begin.elapsed().as_secs_f64()));
            }
        }
        rounds += 1;
    }
    let ratio = rates[1].zip(rates[0]).map_or("-".into(), |(ours, theirs)| format!("{:.1}x", ours / theirs));
    let [theirs, c, rust, markers] = rates.map(|rate| rate.map_or("-".into(), |rate| format!("{rate:.0}")));
    Ok(format!("| {name} | {megabytes:.2} | {theirs} | {c} | {ratio} | {rust} | {markers} |"))
}

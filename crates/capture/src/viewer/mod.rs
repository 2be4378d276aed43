//! Reads the `ui_output_*` folders that rocprofv3 writes for AMD's viewer, where the traces themselves are gone.
//!
//! A folder holds one dispatch as AMD's decoder saw it: a listing of the code, the occupancy of each engine, and a file
//! for each traced wave. [`Folder::play`] turns an engine's share back into the records that a trace would give.

mod code;
mod gpu;
mod json;
mod play;
mod schedule;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use code_object::Listing;
use gpu_table::Gpu;
use trace_decoder::{Header, LoadId, Slot};

use self::code::Code;
pub(crate) use self::json::read_json;
use self::json::{FileEntry, Index, OccupancyFile, WaveFile};
use crate::foreign::Foreign;
use crate::input::{Files, folder_of};
use crate::{Error, Problem, diagnosis};

/// The file that lists all others.
pub(crate) const INDEX: &str = "filenames.json";
pub(crate) const SNAPSHOTS: &str = "snapshots.json";
/// How the name of a source file's copy begins.
pub(crate) const SOURCE_COPY: &str = "source_";
pub(crate) const CODE: &str = "code.json";
const OCCUPANCY: &str = "occupancy.json";
const REAL_TIME: &str = "realtime.json";

/// Whether the name is like `se0_sm1_sl2_wv3.json`.
pub(crate) fn is_wave_file(name: &str) -> bool {
    name.starts_with("se") && name.contains("_wv") && name.ends_with(".json")
}

/// Whether a file of this name is one of those in a viewer folder that are read.
pub(crate) fn is_read(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_listed = ["se", "shaderdata_", "other_simd_"].iter().any(|start| name.starts_with(start));
    [SNAPSHOTS, CODE, OCCUPANCY, REAL_TIME].contains(&&*name)
        || name.starts_with(SOURCE_COPY)
        || is_listed && name.ends_with(".json")
}

/// The agent and dispatch in `ui_output_agent_<agent>_dispatch_<dispatch>`, whatever follows them.
pub(crate) fn numbers(folder: &Path) -> Option<(u64, u64)> {
    let real = if folder.file_name().is_some() { folder.to_owned() } else { folder.canonicalize().ok()? };
    let (agent, rest) = real.file_name()?.to_str()?.split_once("ui_output_agent_")?.1.split_once("_dispatch_")?;
    let dispatch = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
    Some((agent.parse().ok()?, dispatch.parse().ok()?))
}

/// The folder above `folder`, which may be inside an archive.
pub(crate) fn above(folder: &Path) -> PathBuf {
    if folder.file_name().is_some() { folder_of(folder).to_owned() } else { folder.join("..") }
}

/// The viewer folder of a dispatch whose traces lie in `traces`. By default rocprofv3 puts it one level above them.
pub(crate) fn folder_of_dispatch(files: &Files, traces: &Path, agent: u64, dispatch: u64) -> Option<PathBuf> {
    let name = format!("ui_output_agent_{agent}_dispatch_{dispatch}");
    let levels = std::iter::successors(Some(traces.to_owned()), |folder| Some(above(folder))).take(3);
    let is_there = |folder: &PathBuf| [INDEX, SNAPSHOTS].iter().any(|file| files.find(&folder.join(file)).is_some());
    levels.map(|level| level.join(&name)).find(is_there)
}

/// The names of the performance counters that were asked for, in order.
pub(crate) fn counter_names(files: &Files, folder: &Path) -> Vec<String> {
    read_json::<Index>(files, &folder.join(INDEX)).ok().and_then(|index| index.counter_names).unwrap_or_default()
}

/// Whether the bytes of an index name any wave.
pub(crate) fn lists_waves(index: &[u8]) -> bool {
    String::from_utf8_lossy(index).contains("_wv")
}

/// Whether `sqtt export` wrote the folder.
pub(crate) fn is_export(files: &Files, folder: &Path) -> bool {
    read_json::<Index>(files, &folder.join(INDEX)).is_ok_and(|index| index.written_by.is_some())
}

/// One viewer folder, without its waves, which are read when they are played.
#[derive(Debug)]
pub(crate) struct Folder {
    pub path: PathBuf,
    /// A GPU of the kind that recorded it. The folder names only the generation.
    pub gpu: &'static Gpu,
    files: Arc<Files>,
    index: Index,
    occupancy: OccupancyFile,
    code: Code,
    header: OnceLock<Header>,
}

impl Folder {
    /// Also gives the listing of each code object. What is wrong but leaves something to read is added to `problems`.
    pub fn open(
        files: &Arc<Files>,
        path: &Path,
        problems: &mut Vec<Problem>,
    ) -> Result<(Folder, BTreeMap<LoadId, Listing>), Error> {
        let index: Index = read_json(files, &path.join(INDEX))?;
        let Some(major) = index.gfxip else {
            return Err(match index.wave_filenames {
                Some(_) => Foreign::Rocprofv2.error(path),
                None => Error::file(&path.join(INDEX), "not the index of a ui_output_* folder from rocprofv3"),
            });
        };
        let mut report = |error: Error| problems.push(diagnosis::unreadable(&error));
        let occupancy = read_json(files, &path.join(OCCUPANCY)).map_err(&mut report).unwrap_or_default();
        let code_file = read_json(files, &path.join(CODE)).map_err(&mut report).unwrap_or_default();
        let (code, listings) = Code::new(code_file, &occupancy);
        let unknown =
            || Error::file(&path.join(INDEX), format!("it is from a gfx{major} GPU, which this version does not know"));
        let gpu = gpu::infer(major, &listings).ok_or_else(unknown)?;
        let folder = Folder {
            path: path.to_owned(),
            gpu,
            files: files.clone(),
            index,
            occupancy,
            code,
            header: OnceLock::new(),
        };
        Ok((folder, listings))
    }

    /// The engines that recorded anything, or else engine 0, so that the verdict can speak of it.
    pub fn engines(&self) -> BTreeSet<u32> {
        let with_waves = self.index.wave_filenames.iter().flatten().map(|(&engine, _)| engine);
        let engines: BTreeSet<u32> = with_waves.chain(self.occupancy.records.keys().copied()).collect();
        if engines.is_empty() { [0].into() } else { engines }
    }

    /// The bytes of an engine's wave files.
    pub fn size(&self, engine: u32) -> u64 {
        let file = |(_, _, entry): (u8, u8, &FileEntry)| Some(self.files.find(&self.listed(entry))?.stored_size());
        self.index.waves(engine).filter_map(file).sum()
    }

    /// Bytes that tell one engine of one run from any other.
    pub fn identity(&self, engine: u32) -> Vec<u8> {
        let times = self.occupancy.records.get(&engine).into_iter().flatten().map(|record| record.time);
        std::iter::once(engine.into()).chain(times).flat_map(u64::to_le_bytes).collect()
    }

    /// What the traces' headers would say. All engines trace the same unit, which only wave files name.
    pub fn header(&self) -> Header {
        *self.header.get_or_init(|| {
            let mut waves = self.engines().into_iter().flat_map(|engine| self.index.waves(engine));
            let traced = waves.find_map(|(simd, _, entry)| {
                Some(json::slot(read_json::<WaveFile>(&self.files, &self.listed(entry)).ok()?.wave.cu, simd.into(), 0))
            });
            let generation = self.gpu.generation().expect("only GPUs with a trace format are inferred");
            Header::new(generation, traced.unwrap_or(Slot::default())).naming(self.gpu.architecture)
        })
    }

    /// The path of a file in the index, which is in this folder whatever the index says.
    fn listed(&self, entry: &FileEntry) -> PathBuf {
        self.path.join(Path::new(&entry.0).file_name().unwrap_or_default())
    }
}

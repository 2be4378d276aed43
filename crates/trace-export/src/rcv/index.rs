//! The files that all engines of a dispatch share: the list of files, occupancy and real time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trace_decoder::Generation;

use super::VERSION;
use super::kernels::Kernels;
use super::list::{List, end_object, write_json};
use super::records::{EngineRecords, FileEntry, OCCUPANCY_FIELDS};
use super::waves::WaveIndex;

pub(super) const FILENAMES: &str = "filenames.json";
pub(super) const WRITER: &str = "sqtt";

/// The fields of filenames.json that list files, each by engine.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Files {
    wave_filenames: BTreeMap<u32, WaveIndex>,
    shaderdata_filenames: BTreeMap<u32, [FileEntry; 1]>,
    other_simd_filenames: BTreeMap<u32, [FileEntry; 1]>,
}

impl Files {
    pub fn into_names(self) -> impl Iterator<Item = String> {
        let slots = self.wave_filenames.into_values().flat_map(BTreeMap::into_values).flat_map(BTreeMap::into_values);
        let others = self.shaderdata_filenames.into_values().chain(self.other_simd_filenames.into_values());
        slots.flat_map(BTreeMap::into_values).chain(others.flatten()).map(|(name, ..)| name)
    }
}

#[derive(Serialize)]
struct Filenames {
    #[serde(flatten)]
    about: Value,
    #[serde(flatten)]
    files: Files,
}

pub(super) struct Index {
    folder: PathBuf,
    files: Files,
    generation: Option<Generation>,
    counter_count: usize,
    occupancy: BufWriter<File>,
    events: Vec<(u32, List)>,
    realtime: BTreeMap<String, Value>,
}

impl Index {
    pub fn create(folder: &Path) -> io::Result<Index> {
        let mut occupancy = BufWriter::new(File::create_new(folder.join("occupancy.json"))?);
        occupancy.write_all(b"{")?;
        let (files, events, realtime) = Default::default();
        Ok(Index { folder: folder.to_owned(), files, generation: None, counter_count: 0, occupancy, events, realtime })
    }

    pub fn add(&mut self, engine: u32, waves: WaveIndex, records: EngineRecords) -> io::Result<()> {
        self.generation = self.generation.or(records.generation);
        self.counter_count = self.counter_count.max(records.counter_count);
        self.files.wave_filenames.extend((!waves.is_empty()).then_some((engine, waves)));
        self.files.shaderdata_filenames.extend(records.shader_data.map(|file| (engine, [file])));
        self.files.other_simd_filenames.extend(records.other_simd.map(|file| (engine, [file])));
        if !records.clock.is_empty() {
            self.realtime.insert(format!("SE{engine}"), json!(records.clock));
            self.realtime
                .extend(records.reference_hertz.map(|hertz| ("metadata".to_owned(), json!({"frequency": hertz}))));
        }
        self.events.push((engine, records.events));
        List::write_field(&mut self.occupancy, &engine.to_string(), records.occupancy)?;
        self.occupancy.write_all(b",")
    }

    pub fn finish(mut self, kernels: &Kernels, counter_name: impl Fn(usize) -> String) -> io::Result<()> {
        self.occupancy.write_all(b"\"events\":{")?;
        for (position, (engine, events)) in self.events.into_iter().enumerate() {
            self.occupancy.write_all(if position > 0 { b"," } else { b"" })?;
            List::write_field(&mut self.occupancy, &engine.to_string(), [events])?;
        }
        self.occupancy.write_all(b"}")?;
        let dispatches: BTreeMap<_, _> = kernels.names.iter().enumerate().collect();
        let rest = json!({"version": VERSION, "occupancy_fields": OCCUPANCY_FIELDS, "dispatches": dispatches});
        end_object(&mut self.occupancy, &rest)?;
        self.occupancy.flush()?;

        if !self.realtime.is_empty() {
            write_json(&self.folder.join("realtime.json"), &self.realtime)?;
        }
        let major = self.generation.map_or(0, Generation::major);
        let names: Vec<_> = (0..self.counter_count).map(counter_name).collect();
        let about = json!({
            "version": VERSION, "written_by": WRITER, "gfxip": major, "gfxv": if major > 9 { "navi" } else { "vega" },
            "global_begin_time": 0, "counter_names": names, "thread_trace": true, "pc_sampling": false,
        });
        write_json(&self.folder.join(FILENAMES), &Filenames { about, files: self.files })
    }
}

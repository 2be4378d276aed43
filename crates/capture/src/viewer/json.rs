//! The JSON files of a viewer folder. Versions differ in how many columns a row has, and an empty list may be `null`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use trace_decoder::{Queue, Slot};

use crate::Error;
use crate::input::Files;

/// Reads the file at `path`, or its compressed form.
pub(crate) fn read_json<T: DeserializeOwned>(files: &Files, path: &Path) -> Result<T, Error> {
    let bytes = files.find(path).unwrap_or_else(|| files.at(path)).bytes()?;
    let parsed = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0);
    bytes.release(0..bytes.len());
    parsed.map_err(|error| Error::file(path, format!("not the JSON that rocprofv3 writes ({error})")))
}

/// A file's name, with the first and last time in it.
#[derive(Debug, Deserialize)]
pub(super) struct FileEntry(pub String, pub Cell, pub Cell);

type WavesOfEngine = BTreeMap<u8, BTreeMap<u8, BTreeMap<u64, FileEntry>>>;

/// filenames.json.
#[derive(Debug, Deserialize)]
pub(super) struct Index {
    pub gfxip: Option<u8>,
    pub written_by: Option<String>,
    pub counter_names: Option<Vec<String>>,
    /// By engine, SIMD, slot and number.
    pub wave_filenames: Option<BTreeMap<u32, Option<WavesOfEngine>>>,
    pub shaderdata_filenames: Option<BTreeMap<u32, Option<Vec<FileEntry>>>>,
    pub other_simd_filenames: Option<BTreeMap<u32, Option<Vec<FileEntry>>>>,
}

impl Index {
    /// The SIMD, slot and file of each traced wave of an engine.
    pub fn waves(&self, engine: u32) -> impl Iterator<Item = (u8, u8, &FileEntry)> {
        let simds = self.wave_filenames.as_ref().and_then(|engines| engines.get(&engine)?.as_ref());
        simds.into_iter().flatten().flat_map(|(&simd, slots)| {
            slots.iter().flat_map(move |(&slot, waves)| waves.values().map(move |entry| (simd, slot, entry)))
        })
    }
}

/// code.json. A row is text, unused, number, source, code object, address, and totals that the waves give again.
#[derive(Debug, Default, Deserialize)]
pub(super) struct CodeFile {
    pub code: Option<Vec<Vec<Value>>>,
    /// A row is code object, marker ID, kind, name and source.
    pub sqtt_funcmap: Option<Vec<Vec<Value>>>,
}

#[derive(Debug, Deserialize)]
pub(super) struct WaveFile {
    pub wave: WaveData,
}

#[derive(Debug, Deserialize)]
pub(super) struct WaveData {
    pub cu: Cell,
    /// Time, category, stall, duration, and the number of a row in code.json.
    pub instructions: Option<Vec<Columns<5>>>,
}

/// A file of counters, shader data or another SIMD's instructions.
#[derive(Debug, Deserialize)]
pub(super) struct Table<const N: usize> {
    #[serde(alias = "records", alias = "instructions")]
    pub data: Option<Vec<Columns<N>>>,
}

/// occupancy.json, which has a list under the number of each engine.
#[derive(Debug, Default)]
pub(super) struct OccupancyFile {
    pub records: BTreeMap<u32, Vec<OccupancyRow>>,
    /// By kernel number: its name, or `OBJECT / 0xADDRESS`.
    pub kernels: BTreeMap<u64, String>,
    /// By engine.
    pub events: BTreeMap<u32, Option<Vec<Value>>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OccupancyRow {
    pub time: u64,
    pub slot: Slot,
    pub is_start: bool,
    pub kernel: u64,
    pub queue: Queue,
    pub workgroup: Option<u8>,
    pub cluster: u8,
}

impl OccupancyRow {
    /// The cycles to which the oldest format rounds times down.
    pub const RESOLUTION: u64 = 8;

    fn new([time, cu, simd, wave, start, kernel, engine, pipe, has_workgroup, workgroup, cluster]: [u64; 11]) -> Self {
        OccupancyRow {
            time,
            slot: slot(Cell(cu), simd, wave),
            is_start: start != 0,
            kernel,
            queue: Queue { engine: engine as u8, pipe: pipe as u8 },
            workgroup: (has_workgroup != 0).then_some(workgroup as u8),
            cluster: cluster as u8,
        }
    }

    /// The oldest format packs a row into one number.
    fn unpack(word: u64) -> Self {
        let bits = |first: u32, count: u32| word >> first & ((1 << count) - 1);
        let time = bits(23, 41) * Self::RESOLUTION;
        Self::new([time, bits(19, 4), bits(12, 2), bits(14, 4), bits(18, 1), bits(0, 12), 0, 0, 0, 0, 0])
    }
}

/// AMD's tools give the shader array as bit 7 of the compute unit.
pub(super) fn slot(Cell(cu): Cell, simd: u64, wave: u64) -> Slot {
    Slot::new((cu >> 7) as u8, cu as u8, simd as u8, wave as u8)
}

/// A number that is not negative, or a truth value as 0 or 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell(pub u64);

/// The first `N` cells of a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Columns<const N: usize>(pub [u64; N]);

/// Implements `Deserialize` for a type through the given methods of a visitor.
macro_rules! deserialize_with {
    ([$($generics:tt)*] [$($arguments:tt)*] $type:ty, $expected:literal, $($methods:item)*) => {
        impl<'de, $($generics)*> Deserialize<'de> for $type {
            #[inline]
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Reader<$($generics)*>;
                impl<'de, $($generics)*> Visitor<'de> for Reader<$($arguments)*> {
                    type Value = $type;

                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str($expected)
                    }

                    $($methods)*
                }
                deserializer.deserialize_any(Reader)
            }
        }
    };
}

deserialize_with! { [] [] Cell, "a whole number",
    fn visit_u64<E>(self, number: u64) -> Result<Cell, E> {
        Ok(Cell(number))
    }
    fn visit_i64<E>(self, number: i64) -> Result<Cell, E> {
        Ok(Cell(number.max(0) as u64))
    }
    fn visit_bool<E>(self, is_true: bool) -> Result<Cell, E> {
        Ok(Cell(is_true.into()))
    }
}

deserialize_with! { [const N: usize] [N] Columns<N>, "a row of numbers",
    fn visit_seq<A: SeqAccess<'de>>(self, row: A) -> Result<Columns<N>, A::Error> {
        cells(row, N).map(Columns)
    }
}

deserialize_with! { [] [] OccupancyRow, "a row of numbers, or one number",
    fn visit_u64<E>(self, word: u64) -> Result<OccupancyRow, E> {
        Ok(OccupancyRow::unpack(word))
    }
    fn visit_seq<A: SeqAccess<'de>>(self, row: A) -> Result<OccupancyRow, A::Error> {
        cells(row, 6).map(OccupancyRow::new)
    }
}

deserialize_with! { [] [] OccupancyFile, "an object",
    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<OccupancyFile, A::Error> {
        let mut file = OccupancyFile::default();
        while let Some(key) = fields.next_key::<String>()? {
            match (key.parse(), key.as_str()) {
                (Ok(engine), _) => drop(file.records.insert(engine, fields.next_value::<Option<_>>()?.unwrap_or_default())),
                (_, "dispatches") => file.kernels = fields.next_value::<Option<_>>()?.unwrap_or_default(),
                (_, "events") => file.events = fields.next_value::<Option<_>>()?.unwrap_or_default(),
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(file)
    }
}

/// The first `N` cells of a row that has at least `least`. The others are zeros.
#[inline]
fn cells<'de, A: SeqAccess<'de>, const N: usize>(mut row: A, least: usize) -> Result<[u64; N], A::Error> {
    let mut cells = [0; N];
    for (index, cell) in cells.iter_mut().enumerate() {
        match row.next_element()? {
            Some(Cell(number)) => *cell = number,
            None if index < least => {
                return Err(A::Error::custom(format_args!("a row has fewer than {least} columns")));
            }
            None => return Ok(cells),
        }
    }
    while row.next_element::<IgnoredAny>()?.is_some() {}
    Ok(cells)
}

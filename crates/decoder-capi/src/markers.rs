//! Joins each wave's words with its funcmap, for `MARKER` records.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr::null;

use marker_format::{Funcmap, Lookup, MarkerId, MarkerKind, Word};
use trace_decoder::{Calibration, Change, LoadId, Occupancy, Pc, ShaderData, Slot};

use crate::abi::{self, Record};
use crate::callbacks::Consumer;
use crate::convert;
use crate::handle::LoadedCode;

const BATCH_RECORDS: usize = 4096;
const BATCH_PAYLOAD_WORDS: usize = 1 << 16;
/// Past this depth a wave is given up, so that enters without exits cannot fill the memory.
const MAX_DEPTH: usize = 100_000;
/// Further IDs that no funcmap names are left out, for the same reason.
const MAX_UNKNOWN_IDS: usize = 1 << 16;

/// A marker's description, and the strings that it points to.
struct Described {
    metadata: abi::MarkerMetadata,
    _strings: [Option<CString>; 2],
}

/// The descriptions that records point to. Each is boxed, so that it stays where it is until the parse returns.
#[derive(Default)]
pub(crate) struct Descriptions {
    by_id: BTreeMap<(LoadId, MarkerId), Box<Described>>,
    unknown: usize,
}

impl Descriptions {
    fn get(&mut self, object: LoadId, id: MarkerId, funcmap: &Funcmap) -> Option<&abi::MarkerMetadata> {
        if !self.by_id.contains_key(&(object, id)) {
            let marker = match funcmap.lookup(id) {
                Lookup::Found(marker) => Some(marker),
                Lookup::Unknown if self.unknown == MAX_UNKNOWN_IDS => return None,
                Lookup::Unknown | Lookup::Ambiguous(_) => None,
            };
            self.unknown += usize::from(funcmap.lookup(id) == Lookup::Unknown);
            let texts = [marker.map(|marker| marker.name.as_str()), marker.and_then(|marker| marker.source.as_deref())];
            let strings = texts.map(|text| CString::new(text?).ok());
            let [name, source_location] =
                strings.each_ref().map(|text| text.as_deref().map_or(null(), |it| it.as_ptr()));
            let metadata = abi::MarkerMetadata {
                size: size_of::<abi::MarkerMetadata>() as u64,
                code_object_id: object.0,
                name,
                source_location,
                marker_id: id.0,
                marker_kind: marker.map_or(0, |marker| match marker.kind {
                    MarkerKind::Function => 1,
                    MarkerKind::Scope => 2,
                    MarkerKind::Point => 3,
                }),
                payload_count: funcmap.lookup(id).payload_words().unwrap_or(0),
                wave_size: funcmap.wave_size.and_then(|size| size.try_into().ok()).unwrap_or(0),
                reserved: [0; 3],
            };
            self.by_id.insert((object, id), Box::new(Described { metadata, _strings: strings }));
        }
        Some(&self.by_id[&(object, id)].metadata)
    }
}

/// A wave whose words can be read.
struct Wave<'a> {
    entry: Pc,
    object: LoadId,
    funcmap: &'a Funcmap,
    is_new: bool,
    scopes: Vec<MarkerId>,
    /// A marker whose payload is still coming, and how many words that has in all.
    unfinished: Option<(abi::Marker, usize)>,
    payload: Vec<u32>,
}

/// Records that wait for the callback.
#[derive(Default)]
struct Batch {
    records: Vec<abi::Marker>,
    /// The payloads of the records, one after the other.
    payloads: Vec<u32>,
}

impl Batch {
    fn push(&mut self, record: abi::Marker, payload: &[u32], consumer: &mut Consumer) {
        self.records.push(abi::Marker { payload_count: payload.len() as u32, ..record });
        self.payloads.extend(payload);
        let is_full = self.records.len() == BATCH_RECORDS || self.payloads.len() >= BATCH_PAYLOAD_WORDS;
        if is_full || consumer.filter.is_immediate(abi::Marker::TYPE) {
            self.flush(consumer);
        }
    }

    fn flush(&mut self, consumer: &mut Consumer) {
        let mut rest = &self.payloads[..];
        for record in self.records.iter_mut().filter(|record| record.payload_count > 0) {
            record.payload = rest.as_ptr();
            rest = &rest[record.payload_count as usize..];
        }
        consumer.send(&mut self.records);
        self.records.clear();
        self.payloads.clear();
    }
}

/// The markers of one trace.
pub(crate) struct Markers<'a> {
    code: &'a LoadedCode,
    descriptions: &'a mut Descriptions,
    calibration: Calibration,
    /// A wave stays until its slot's next start, since its last words may follow its end.
    waves: BTreeMap<Slot, Wave<'a>>,
    batch: Batch,
    is_incomplete: bool,
}

impl<'a> Markers<'a> {
    pub(crate) fn new(trace: &[u8], code: &'a LoadedCode, descriptions: &'a mut Descriptions) -> Self {
        let funcmap_at = |entry| code.funcmap_at(entry).map(|(_, funcmap)| funcmap).filter(|it| it.clock.is_some());
        let calibration = if code.has_clocked_markers() {
            Calibration::measure(trace, &funcmap_at, &drop)
        } else {
            Calibration::default()
        };
        Markers {
            code,
            descriptions,
            calibration,
            waves: BTreeMap::new(),
            batch: Batch::default(),
            is_incomplete: false,
        }
    }

    pub(crate) fn occupancy(&mut self, record: &Occupancy, consumer: &mut Consumer) {
        if record.change == Change::Start {
            self.forget(record.slot, consumer);
            let entry = record.launch.entry;
            if let Some((object, funcmap)) = self.code.funcmap_at(entry) {
                let (scopes, payload) = Default::default();
                let wave = Wave { entry, object, funcmap, is_new: true, scopes, unfinished: None, payload };
                self.waves.insert(record.slot, wave);
            }
        }
    }

    pub(crate) fn word(&mut self, data: &ShaderData, consumer: &mut Consumer) {
        let Some(wave) = self.waves.get_mut(&data.slot).filter(|_| !data.privileged) else { return };
        if let Some((record, words)) = wave.unfinished {
            wave.payload.push(data.value);
            if wave.payload.len() == words {
                self.batch.push(record, &wave.payload, consumer);
                wave.unfinished = None;
            }
            return;
        }
        let word = wave.funcmap.decode(data.value);
        if word.id == MarkerId(0) && word != Word::EXIT {
            return;
        }
        let left = if word.exit { wave.scopes.pop() } else { None };
        let id = left.filter(|_| word == Word::EXIT).unwrap_or(word.id);
        let words = wave.funcmap.lookup(word.id).payload_words().filter(|&words| words as usize <= BATCH_PAYLOAD_WORDS);
        let metadata = self.descriptions.get(wave.object, id, wave.funcmap).filter(|_| wave.scopes.len() < MAX_DEPTH);
        let (Some(metadata), Some(words)) = (metadata, words) else {
            self.is_incomplete = true;
            return self.forget(data.slot, consumer);
        };
        wave.scopes.extend(word.enter.then_some(id));

        let new_wave = if std::mem::take(&mut wave.is_new) { abi::Marker::NEW_WAVE } else { 0 };
        let record = abi::Marker {
            size: size_of::<abi::Marker>() as u64,
            shader_data: abi::ShaderData {
                time: self.calibration.time(data, wave.funcmap),
                ..convert::shader_data(data)
            },
            kernel_entry: convert::pc(wave.entry),
            metadata,
            payload: null(),
            flags: Word { id: MarkerId(0), ..word }.to_bits() | new_wave,
            payload_count: 0,
        };
        if words == 0 {
            self.batch.push(record, &[], consumer);
        } else {
            wave.unfinished = Some((record, words as usize));
            wave.payload.clear();
        }
    }

    /// Words are missing, so no running wave's later ones can be told from payload.
    pub(crate) fn lose_words(&mut self, consumer: &mut Consumer) {
        self.is_incomplete |= !self.waves.is_empty();
        self.forget_all(consumer);
    }

    /// Sends all that is left, and says whether any marker was lost.
    pub(crate) fn finish(mut self, consumer: &mut Consumer) -> bool {
        self.forget_all(consumer);
        self.batch.flush(consumer);
        self.is_incomplete
    }

    fn forget_all(&mut self, consumer: &mut Consumer) {
        while let Some(&slot) = self.waves.keys().next() {
            self.forget(slot, consumer);
        }
    }

    fn forget(&mut self, slot: Slot, consumer: &mut Consumer) {
        if let Some(Wave { unfinished: Some((record, _)), payload, .. }) = self.waves.remove(&slot) {
            self.batch.push(
                abi::Marker { flags: record.flags | abi::Marker::INCOMPLETE, ..record },
                &payload,
                consumer,
            );
            self.is_incomplete = true;
        }
    }
}

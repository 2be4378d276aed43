//! Perfetto's protobuf. Each part is a packet sequence of its own, with its own interned names.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rustc_hash::FxHashSet;

use super::TimeUnit;
use super::blocks::Compress;
use super::format::{Content, Detail, Format, Label, LabelId, Level, Track, Value};
use super::perfetto_schema::*;
use super::wire::Message;

pub(super) struct Perfetto {
    bytes: Vec<u8>,
    sequence: u32,
    declared: FxHashSet<u32>,
    /// By label.
    has_source: Vec<bool>,
    detail_names: Vec<&'static str>,
}

#[inline(always)]
fn packet(bytes: &mut Vec<u8>, sequence: u32, fill: impl FnOnce(&mut Message<'_>)) {
    Message(bytes).message(trace::PACKET, |packet| {
        packet.number(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, sequence);
        fill(packet);
    });
}

/// One packet that holds all of `packets`.
fn compress(packets: &[u8]) -> io::Result<Vec<u8>> {
    // Level 1 has fixed codes, which leave a quarter more.
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(packets)?;
    let (compressed, mut bytes) = (encoder.finish()?, Vec::new());
    Message(&mut bytes).message(trace::PACKET, |packet| packet.bytes(trace_packet::COMPRESSED_PACKETS, &compressed));
    Ok(bytes)
}

fn interned_name(entry: &mut Message<'_>, iid: usize, name: &str) {
    entry.number(interned::IID, iid as u64);
    entry.text(interned::NAME, name);
}

#[inline(always)]
fn annotation(annotation: &mut Message<'_>, name_iid: usize, value: Value<'_>) {
    annotation.number(debug_annotation::NAME_IID, name_iid as u64);
    match value {
        Value::Number(number) => annotation.number(debug_annotation::UINT_VALUE, number),
        Value::Text(text) => annotation.text(debug_annotation::STRING_VALUE, text),
        Value::Words(words) => words.iter().for_each(|&word| {
            annotation.message(debug_annotation::ARRAY_VALUES, |item| item.number(debug_annotation::UINT_VALUE, word));
        }),
    }
}

impl Perfetto {
    /// `fill` adds the fields that only events of this `kind` have.
    #[inline(always)]
    fn event(
        &mut self,
        (kind, track, time): (track_event::Type, Track, u64),
        details: &[Detail<'_>],
        fill: impl FnOnce(&mut Message<'_>),
    ) {
        let (declared, names) = (self.detail_names.len(), &mut self.detail_names);
        packet(&mut self.bytes, self.sequence, |packet| {
            packet.number(trace_packet::TIMESTAMP, time);
            packet.message(trace_packet::TRACK_EVENT, |event| {
                event.number(track_event::TYPE, kind as u32);
                event.number(track_event::TRACK_UUID, track.id);
                fill(event);
                for &(name, value) in details {
                    // Comparing addresses saves a call for each slice.
                    let index = names
                        .iter()
                        .position(|&known| std::ptr::eq(known, name) || known == name)
                        .unwrap_or_else(|| {
                            names.push(name);
                            names.len() - 1
                        });
                    event.message(track_event::DEBUG_ANNOTATIONS, |entry| annotation(entry, index + 1, value));
                }
            });
            // A packet may use the names that it brings.
            if names.len() > declared {
                packet.message(trace_packet::INTERNED_DATA, |data| {
                    for (index, name) in names.iter().enumerate().skip(declared) {
                        data.message(interned_data::DEBUG_ANNOTATION_NAMES, |entry| {
                            interned_name(entry, index + 1, name)
                        });
                    }
                });
            }
        });
    }

    fn labelled(&mut self, event: (track_event::Type, Track, u64), label: LabelId, details: &[Detail<'_>]) {
        let (iid, has_source) = (label.0 + 1, self.has_source[label.0 as usize]);
        self.event(event, details, |event| {
            event.number(track_event::CATEGORY_IIDS, iid);
            event.number(track_event::NAME_IID, iid);
            if has_source {
                event.number(track_event::SOURCE_LOCATION_IID, iid);
            }
        });
    }
}

impl Format for Perfetto {
    const COMPRESS: Option<Compress> = Some(compress);

    fn prologue(_: TimeUnit) -> Vec<u8> {
        Vec::new()
    }

    fn epilogue() -> &'static [u8] {
        &[]
    }

    fn new(part: usize) -> Self {
        let mut format = Perfetto {
            bytes: Vec::new(),
            // 0 is no sequence, and 1 is that of Perfetto's own service.
            sequence: part as u32 + 2,
            declared: FxHashSet::default(),
            has_source: Vec::new(),
            detail_names: Vec::new(),
        };
        packet(&mut format.bytes, format.sequence, |packet| {
            packet.number(trace_packet::SEQUENCE_FLAGS, trace_packet::SEQ_INCREMENTAL_STATE_CLEARED);
        });
        format
    }

    fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    fn track(&mut self, levels: &[Level], content: Content) {
        use track_descriptor::*;
        for (depth, level) in levels.iter().enumerate().filter(|(_, level)| self.declared.insert(level.id)) {
            let describe = |track: &mut Message<'_>| {
                track.number(UUID, level.id);
                track.text(NAME, &level.name);
                track.number(SIBLING_ORDER_RANK, level.id);
                if let Some(parent) = levels[..depth].last() {
                    track.number(PARENT_UUID, parent.id);
                }
                if depth + 1 < levels.len() {
                    track.number(CHILD_ORDERING, ORDERING_EXPLICIT);
                } else if content == Content::Counter {
                    track.message(COUNTER, |_| {});
                }
            };
            packet(&mut self.bytes, self.sequence, |packet| packet.message(trace_packet::TRACK_DESCRIPTOR, describe));
        }
    }

    fn label(&mut self, label: Label<'_>) -> LabelId {
        self.has_source.push(label.source.is_some());
        let iid = self.has_source.len();
        let intern = |data: &mut Message<'_>| {
            data.message(interned_data::EVENT_CATEGORIES, |entry| interned_name(entry, iid, label.category));
            data.message(interned_data::EVENT_NAMES, |entry| interned_name(entry, iid, label.name));
            if let Some((file, line)) = label.source.map(|source| source.file_line()) {
                data.message(interned_data::SOURCE_LOCATIONS, |entry| {
                    interned_name(entry, iid, file);
                    if line != 0 {
                        entry.number(interned::LINE_NUMBER, line);
                    }
                });
            }
        };
        packet(&mut self.bytes, self.sequence, |packet| packet.message(trace_packet::INTERNED_DATA, intern));
        LabelId(iid as u32 - 1)
    }

    fn begin(&mut self, track: Track, time: u64, label: LabelId, details: &[Detail<'_>]) {
        self.labelled((track_event::Type::SliceBegin, track, time), label, details);
    }

    fn begin_trip(&mut self, track: Track, time: u64, number: u32) {
        self.event((track_event::Type::SliceBegin, track, time), &[], |event| {
            event.text(track_event::CATEGORIES, "trip");
            event.message(track_event::NAME, |name| {
                name.0.extend_from_slice(b"trip ");
                name.0.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            });
        });
    }

    fn end(&mut self, track: Track, time: u64, details: &[Detail<'_>]) {
        self.event((track_event::Type::SliceEnd, track, time), details, |_| {});
    }

    fn instant(&mut self, track: Track, time: u64, label: LabelId, details: &[Detail<'_>]) {
        self.labelled((track_event::Type::Instant, track, time), label, details);
    }

    fn count(&mut self, track: Track, time: u64, _: LabelId, _: &'static str, value: u32) {
        self.event((track_event::Type::Counter, track, time), &[], |event| {
            event.number(track_event::COUNTER_VALUE, value)
        });
    }
}

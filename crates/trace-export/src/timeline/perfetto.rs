//! Perfetto's protobuf. Each part is a packet sequence of its own, with its own interned names.

use prost::Message;
use rustc_hash::FxHashSet;

use super::TimeUnit;
use super::format::{Content, Detail, Format, Label, LabelId, Level, Track, Value};
use super::perfetto_schema::*;
use crate::text::split_source;

pub(super) struct Perfetto {
    bytes: Vec<u8>,
    sequence: u32,
    declared: FxHashSet<u32>,
    /// By label.
    has_source: Vec<bool>,
    detail_names: Vec<&'static str>,
}

impl Perfetto {
    fn packet(&mut self, packet: TracePacket) {
        let packet = TracePacket { trusted_packet_sequence_id: self.sequence, ..packet };
        Trace { packet }.encode_raw(&mut self.bytes);
    }

    fn intern(&mut self, data: InternedData) {
        self.packet(TracePacket { interned_data: Some(Box::new(data)), ..Default::default() });
    }

    fn annotation(&mut self, &(name, value): &Detail<'_>) -> DebugAnnotation {
        let index = self.detail_names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.detail_names.push(name);
            let name = InternedName { iid: self.detail_names.len() as u32, name: name.to_owned() };
            self.intern(InternedData { debug_annotation_names: Some(name), ..Default::default() });
            self.detail_names.len() - 1
        });
        let number = |number| DebugAnnotation { uint_value: Some(number), ..Default::default() };
        let annotation = match value {
            Value::Number(value) => number(value),
            Value::Text(text) => DebugAnnotation { string_value: Some(text.to_owned()), ..Default::default() },
            Value::Words(words) => DebugAnnotation {
                array_values: words.iter().map(|&word| number(word.into())).collect(),
                ..Default::default()
            },
        };
        DebugAnnotation { name_iid: index as u32 + 1, ..annotation }
    }

    fn event(&mut self, track: Track, time: u64, event: TrackEvent, details: &[Detail<'_>]) {
        let debug_annotations = details.iter().map(|detail| self.annotation(detail)).collect();
        let event = TrackEvent { track_uuid: track.id, debug_annotations, ..event };
        self.packet(TracePacket { timestamp: Some(time), track_event: Some(event), ..Default::default() });
    }

    fn labelled(&self, r#type: u32, label: LabelId) -> TrackEvent {
        let iid = label.0 + 1;
        let source_location_iid = if self.has_source[label.0 as usize] { iid } else { 0 };
        TrackEvent { r#type, name_iid: iid, category_iids: iid, source_location_iid, ..Default::default() }
    }
}

impl Format for Perfetto {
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
        format.packet(TracePacket { sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED, ..Default::default() });
        format
    }

    fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    fn track(&mut self, levels: &[Level], content: Content) {
        let mut parent_uuid = 0;
        for (depth, level) in levels.iter().enumerate() {
            let is_group = depth + 1 < levels.len();
            if self.declared.insert(level.id) {
                let descriptor = TrackDescriptor {
                    uuid: level.id,
                    name: level.name.clone(),
                    parent_uuid,
                    counter: (!is_group && content == Content::Occupancy).then_some(()),
                    child_ordering: if is_group { ORDERING_EXPLICIT } else { 0 },
                    sibling_order_rank: level.id,
                };
                self.packet(TracePacket { track_descriptor: Some(Box::new(descriptor)), ..Default::default() });
            }
            parent_uuid = level.id;
        }
    }

    fn label(&mut self, label: Label<'_>) -> LabelId {
        self.has_source.push(label.source.is_some());
        let iid = self.has_source.len() as u32;
        self.intern(InternedData {
            event_categories: Some(InternedName { iid, name: label.category.to_owned() }),
            event_names: Some(InternedName { iid, name: label.name.to_owned() }),
            debug_annotation_names: None,
            source_locations: label.source.map(split_source).map(|(file, line_number)| SourceLocation {
                iid,
                file_name: file.to_owned(),
                line_number,
            }),
        });
        LabelId(iid - 1)
    }

    fn begin(&mut self, track: Track, time: u64, label: LabelId, details: &[Detail<'_>]) {
        self.event(track, time, self.labelled(TYPE_SLICE_BEGIN, label), details);
    }

    fn end(&mut self, track: Track, time: u64, details: &[Detail<'_>]) {
        self.event(track, time, TrackEvent { r#type: TYPE_SLICE_END, ..Default::default() }, details);
    }

    fn instant(&mut self, track: Track, time: u64, label: LabelId, details: &[Detail<'_>]) {
        self.event(track, time, self.labelled(TYPE_INSTANT, label), details);
    }

    fn occupancy(&mut self, track: Track, time: u64, waves: u32) {
        let event = TrackEvent { r#type: TYPE_COUNTER, counter_value: Some(waves), ..Default::default() };
        self.event(track, time, event, &[]);
    }
}

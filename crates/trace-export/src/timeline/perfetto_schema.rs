//! The few messages and fields of Perfetto's trace format that a timeline uses, under Perfetto's names and numbers.

use prost::Message;

/// A trace file is this message, and so is any concatenation of them.
#[derive(Message)]
pub(super) struct Trace {
    #[prost(message, required, tag = "1")]
    pub packet: TracePacket,
}

#[derive(Message)]
pub(super) struct TracePacket {
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "11")]
    pub track_event: Option<TrackEvent>,
    #[prost(message, optional, boxed, tag = "12")]
    pub interned_data: Option<Box<InternedData>>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, optional, boxed, tag = "60")]
    pub track_descriptor: Option<Box<TrackDescriptor>>,
}

pub(super) const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;

#[derive(Message)]
pub(super) struct TrackEvent {
    /// Repeated in the schema.
    #[prost(uint32, tag = "3")]
    pub category_iids: u32,
    #[prost(message, repeated, tag = "4")]
    pub debug_annotations: Vec<DebugAnnotation>,
    #[prost(uint32, tag = "9")]
    pub r#type: u32,
    #[prost(uint32, tag = "10")]
    pub name_iid: u32,
    #[prost(uint32, tag = "11")]
    pub track_uuid: u32,
    #[prost(uint32, optional, tag = "30")]
    pub counter_value: Option<u32>,
    #[prost(uint32, tag = "34")]
    pub source_location_iid: u32,
}

pub(super) const TYPE_SLICE_BEGIN: u32 = 1;
pub(super) const TYPE_SLICE_END: u32 = 2;
pub(super) const TYPE_INSTANT: u32 = 3;
pub(super) const TYPE_COUNTER: u32 = 4;

#[derive(Message)]
pub(super) struct DebugAnnotation {
    #[prost(uint32, tag = "1")]
    pub name_iid: u32,
    #[prost(uint64, optional, tag = "3")]
    pub uint_value: Option<u64>,
    #[prost(string, optional, tag = "6")]
    pub string_value: Option<String>,
    #[prost(message, repeated, tag = "12")]
    pub array_values: Vec<DebugAnnotation>,
}

#[derive(Message)]
pub(super) struct TrackDescriptor {
    #[prost(uint32, tag = "1")]
    pub uuid: u32,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(uint32, tag = "5")]
    pub parent_uuid: u32,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<()>,
    #[prost(uint32, tag = "11")]
    pub child_ordering: u32,
    #[prost(uint32, tag = "12")]
    pub sibling_order_rank: u32,
}

/// Children are sorted by `sibling_order_rank`.
pub(super) const ORDERING_EXPLICIT: u32 = 3;

#[derive(Message)]
pub(super) struct InternedData {
    #[prost(message, optional, tag = "1")]
    pub event_categories: Option<InternedName>,
    #[prost(message, optional, tag = "2")]
    pub event_names: Option<InternedName>,
    #[prost(message, optional, tag = "3")]
    pub debug_annotation_names: Option<InternedName>,
    #[prost(message, optional, tag = "4")]
    pub source_locations: Option<SourceLocation>,
}

/// `EventCategory`, `EventName` and `DebugAnnotationName`, which are alike.
#[derive(Message)]
pub(super) struct InternedName {
    #[prost(uint32, tag = "1")]
    pub iid: u32,
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Message)]
pub(super) struct SourceLocation {
    #[prost(uint32, tag = "1")]
    pub iid: u32,
    #[prost(string, tag = "2")]
    pub file_name: String,
    #[prost(uint32, tag = "4")]
    pub line_number: u32,
}

//! The few fields of Perfetto's trace format that a timeline uses, by message, under Perfetto's names and numbers.

/// A trace file is this message, and so is any concatenation of them.
pub(super) mod trace {
    pub const PACKET: u64 = 1;
}

pub(super) mod trace_packet {
    pub const TIMESTAMP: u64 = 8;
    pub const TRUSTED_PACKET_SEQUENCE_ID: u64 = 10;
    pub const TRACK_EVENT: u64 = 11;
    pub const INTERNED_DATA: u64 = 12;
    pub const SEQUENCE_FLAGS: u64 = 13;
    pub const COMPRESSED_PACKETS: u64 = 50;
    pub const TRACK_DESCRIPTOR: u64 = 60;

    pub const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;
}

pub(super) mod track_event {
    pub const CATEGORY_IIDS: u64 = 3;
    pub const DEBUG_ANNOTATIONS: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_IID: u64 = 10;
    pub const TRACK_UUID: u64 = 11;
    pub const CATEGORIES: u64 = 22;
    pub const NAME: u64 = 23;
    pub const COUNTER_VALUE: u64 = 30;
    pub const SOURCE_LOCATION_IID: u64 = 34;

    #[derive(Clone, Copy)]
    pub enum Type {
        SliceBegin = 1,
        SliceEnd = 2,
        Instant = 3,
        Counter = 4,
    }
}

pub(super) mod debug_annotation {
    pub const NAME_IID: u64 = 1;
    pub const UINT_VALUE: u64 = 3;
    pub const STRING_VALUE: u64 = 6;
    pub const ARRAY_VALUES: u64 = 12;
}

pub(super) mod track_descriptor {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PARENT_UUID: u64 = 5;
    pub const COUNTER: u64 = 8;
    pub const CHILD_ORDERING: u64 = 11;
    pub const SIBLING_ORDER_RANK: u64 = 12;

    /// Children are sorted by their rank.
    pub const ORDERING_EXPLICIT: u32 = 3;
}

pub(super) mod interned_data {
    pub const EVENT_CATEGORIES: u64 = 1;
    pub const EVENT_NAMES: u64 = 2;
    pub const DEBUG_ANNOTATION_NAMES: u64 = 3;
    pub const SOURCE_LOCATIONS: u64 = 4;
}

/// `EventCategory`, `EventName`, `DebugAnnotationName` and `SourceLocation`, which begin alike.
pub(super) mod interned {
    pub const IID: u64 = 1;
    pub const NAME: u64 = 2;
    /// Of a `SourceLocation`.
    pub const LINE_NUMBER: u64 = 4;
}

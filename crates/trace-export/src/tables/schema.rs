//! The tables and their columns.

use Kind::{Bool, Int32, Int64, Text};

/// Rises when a column goes or changes its meaning. New columns may come without that.
pub(super) const VERSION: u64 = 2;

/// One of the tables of a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// A row for each trace.
    Dispatches,
    /// A row for each wave, on any compute unit.
    Waves,
    /// A row for each stretch of time in a kernel, function or scope.
    Spans,
    /// A row for each instruction that a traced wave ran.
    Instructions,
    /// A row for each address that a trace ran.
    Sites,
    /// A row for each reading of a performance counter.
    Counters,
}

/// The type of a [`Column`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Bool,
    Int32,
    Int64,
    Text,
}

/// A column of a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    pub is_nullable: bool,
}

impl Table {
    /// Every table, in the order of its number.
    pub const ALL: [Table; 6] =
        [Self::Dispatches, Self::Waves, Self::Spans, Self::Instructions, Self::Sites, Self::Counters];

    /// Also the name of its folder in a Parquet data set.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dispatches => "dispatches",
            Self::Waves => "waves",
            Self::Spans => "spans",
            Self::Instructions => "instructions",
            Self::Sites => "sites",
            Self::Counters => "counters",
        }
    }

    /// Its columns. New ones come last.
    pub fn columns(self) -> &'static [Column] {
        match self {
            Self::Dispatches => DISPATCHES,
            Self::Waves => WAVES,
            Self::Spans => SPANS,
            Self::Instructions => INSTRUCTIONS,
            Self::Sites => SITES,
            Self::Counters => COUNTERS,
        }
    }

    /// Those that a Parquet file holds. Its path has the process.
    pub(crate) fn stored_columns(self) -> impl Iterator<Item = &'static Column> {
        self.columns().iter().take_while(|column| column.name != "process")
    }
}

const fn required(name: &'static str, kind: Kind) -> Column {
    Column { name, kind, is_nullable: false }
}

const fn optional(name: &'static str, kind: Kind) -> Column {
    Column { name, kind, is_nullable: true }
}

const DISPATCHES: &[Column] = &[
    required("trace", Int64),
    required("schema_version", Int64),
    required("file", Text),
    optional("gpu", Text),
    optional("agent", Int64),
    optional("dispatch", Int64),
    optional("engine", Int64),
    optional("thread", Int64),
    optional("thread_name", Text),
    required("unit", Text),
    required("duration", Int64),
    optional("duration_ns", Int64),
    required("verdict", Text),
    optional("first_wave_time", Int64),
    optional("dispatch_cycles", Int64),
    optional("workgroup_size", Int32),
    optional("wave_size", Int32),
    optional("vgprs", Int32),
    optional("sgprs", Int32),
    optional("lds_bytes", Int32),
    optional("has_scratch", Bool),
    required("process", Text),
];

const WAVES: &[Column] = &[
    required("trace", Int64),
    required("wave", Int64),
    required("kernel", Text),
    required("shader_array", Int64),
    required("cu", Int64),
    required("simd", Int64),
    required("slot", Int64),
    required("start_time", Int64),
    required("duration", Int64),
    required("is_cut_off", Bool),
    required("is_bare", Bool),
    optional("executing", Int64),
    optional("stalled", Int64),
    optional("waiting", Int64),
    optional("idle", Int64),
];

const SPANS: &[Column] = &[
    required("trace", Int64),
    required("wave", Int64),
    required("name", Text),
    optional("source", Text),
    required("origin", Text),
    required("depth", Int64),
    required("start_time", Int64),
    required("duration", Int64),
    required("self_time", Int64),
    required("is_call", Bool),
    required("is_recursive", Bool),
    required("is_cut_off", Bool),
    optional("executing", Int64),
    optional("stalled", Int64),
    optional("waiting", Int64),
    optional("idle", Int64),
    optional("trip", Int64),
    required("calls_partial", Bool),
];

const INSTRUCTIONS: &[Column] = &[
    required("trace", Int64),
    required("wave", Int64),
    optional("site", Int64),
    required("category", Int64),
    required("start_time", Int64),
    required("latency", Int64),
    required("stall", Int64),
    optional("dispatch", Int64),
    optional("engine", Int32),
    required("cu", Int32),
    required("simd", Int32),
    required("slot", Int32),
    optional("address", Int64),
    optional("text", Text),
    optional("unit", Text),
    optional("source", Text),
    optional("loop", Int64),
    optional("trip", Int64),
];

const SITES: &[Column] = &[
    required("trace", Int64),
    required("site", Int64),
    required("code_object", Int64),
    required("address", Int64),
    required("instruction", Text),
    optional("function_name", Text),
    optional("file", Text),
    optional("line", Int64),
    required("hits", Int64),
    required("latency", Int64),
    required("stall", Int64),
    required("idle", Int64),
    required("cycles", Int64),
];

const COUNTERS: &[Column] = &[
    required("trace", Int64),
    optional("dispatch", Int64),
    optional("engine", Int32),
    required("cu", Int32),
    required("end_time", Int64),
    required("counter", Text),
    required("count", Int32),
];

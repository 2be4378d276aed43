//! The tables and their columns, which docs/exports.md explains. No name is a reserved word in SQL.

/// Rises when a column goes or changes its meaning. New columns may come without that.
pub(super) const VERSION: u64 = 1;

/// A table's folder, and its fields in Parquet's schema language.
pub(super) struct Schema {
    pub name: &'static str,
    pub fields: &'static str,
}

pub(super) const DISPATCHES: Schema = Schema {
    name: "dispatches",
    fields: "
        required int64 trace;
        required int64 schema_version;
        required binary file (STRING);
        optional binary gpu (STRING);
        optional int64 agent;
        optional int64 dispatch;
        optional int64 engine;
        optional int64 thread;
        optional binary thread_name (STRING);
        required binary unit (STRING);
        required int64 duration;
        optional int64 duration_ns;
        required binary verdict (STRING);",
};

pub(super) const WAVES: Schema = Schema {
    name: "waves",
    fields: "
        required int64 trace;
        required int64 wave;
        required binary kernel (STRING);
        required int64 shader_array;
        required int64 cu;
        required int64 simd;
        required int64 slot;
        required int64 start_time;
        required int64 duration;
        required boolean is_cut_off;
        required boolean is_bare;
        optional int64 executing;
        optional int64 stalled;
        optional int64 waiting;
        optional int64 idle;",
};

pub(super) const SPANS: Schema = Schema {
    name: "spans",
    fields: "
        required int64 trace;
        required int64 wave;
        required binary name (STRING);
        optional binary source (STRING);
        required binary origin (STRING);
        required int64 depth;
        required int64 start_time;
        required int64 duration;
        required int64 self_time;
        required boolean is_call;
        required boolean is_recursive;
        required boolean is_cut_off;
        optional int64 executing;
        optional int64 stalled;
        optional int64 waiting;
        optional int64 idle;",
};

pub(super) const INSTRUCTIONS: Schema = Schema {
    name: "instructions",
    fields: "
        required int64 trace;
        required int64 wave;
        optional int64 site;
        required int64 category;
        required int64 start_time;
        required int64 latency;
        required int64 stall;",
};

pub(super) const SITES: Schema = Schema {
    name: "sites",
    fields: "
        required int64 trace;
        required int64 site;
        required int64 code_object;
        required int64 address;
        required binary instruction (STRING);
        optional binary function_name (STRING);
        optional binary file (STRING);
        optional int64 line;
        required int64 hits;
        required int64 latency;
        required int64 stall;
        required int64 idle;",
};

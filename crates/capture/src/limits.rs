//! What a capture may hold at most. Past a limit, a run ends with an [`Error`](crate::Error) that names it.

/// Scopes open at once in one wave.
pub const DEPTH: usize = 100_000;

/// Scopes open at once in one thread of a CPU program: what a stack of 256 MiB holds of the smallest frames.
pub const THREAD_DEPTH: usize = 1 << 24;

/// Scopes open at once in all the waves of one trace.
pub const OPEN_SCOPES: usize = 500_000;

/// Bytes in a marker's name, and in its source location.
pub const NAME_BYTES: usize = 64 << 10;

/// Words in one marker's payload. The largest address trace has 133.
pub const PAYLOAD_WORDS: u32 = 4096;

/// Bytes in a funcmap.
pub const FUNCMAP_BYTES: usize = 64 << 20;

/// Marker IDs in one trace that no funcmap names. Further ones are not refused, but share one name.
pub const NUMERIC_MARKERS: usize = 16_384;

/// Call paths in one trace. A further path is not refused, but counts as its longest known beginning.
pub const PATHS: usize = 250_000;

/// Bytes that the archives and compressed files of one capture unpack to, unless the options allow more.
pub const UNPACKED_BYTES: u64 = 16 << 30;

/// Files, folders and links in one archive.
pub const ARCHIVE_ENTRIES: usize = 1_000_000;

/// Bytes in a source file. A larger one is not refused, but taken for no source at all.
pub const SOURCE_BYTES: usize = 64 << 20;

//! What to open, and how to read it.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use file_bytes::Bytes;
use trace_decoder::GpuAddress;

use crate::SourcePaths;
use crate::named_scope::NamedScope;

/// The arguments of [`Capture::open`](crate::Capture::open).
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Folders to search, archives, traces and code objects.
    pub paths: Vec<PathBuf>,
    /// Files in memory. Each counts by its name, as a file in a folder does; an archive is opened.
    pub buffers: Vec<Buffer>,
    /// Code beyond what lies with the traces.
    pub code_objects: Vec<CodeFile>,
    /// Only these dispatches; all if empty.
    pub dispatches: Vec<u64>,
    /// Only these shader engines; all if empty.
    pub engines: Vec<u32>,
    /// Only waves of kernels whose name, mangled or not, contains this.
    pub kernel: Option<String>,
    /// Only these of the traces that the other options select, by [`Trace::index`](crate::Trace). This splits a
    /// capture between processes. Each part finds the same code as the whole does.
    pub part: Option<Range<usize>>,
    /// Where to look for source files first.
    pub sources: SourcePaths,
    /// The performance counters, in the order in which they were asked for. These replace any that the capture names.
    pub counter_names: Vec<String>,
    /// The bytes that archives and compressed files may unpack to, in place of [`limits::UNPACKED_BYTES`](crate::limits).
    pub unpack_limit: Option<u64>,
    /// Ends the work from another thread.
    pub cancel: Cancel,
    /// How many threads read; by default, one for each core. A trace that would leave some idle gets several.
    pub threads: Option<NonZeroUsize>,
    /// Where to derive frames from PCs.
    pub frames: Frames,
    /// Where loops and their phases are spans.
    pub loops: Loops,
    /// Further spans, over source lines, addresses or labels.
    pub scopes: Vec<NamedScope>,
    /// Makes no scopes of `sqtt: begin` and `sqtt: end` comments in the source.
    pub ignore_scope_comments: bool,
}

impl Options {
    /// Everything in `path`.
    pub fn new(path: impl Into<PathBuf>) -> Options {
        Options { paths: vec![path.into()], ..Options::default() }
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

/// A file in memory.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// Its path, which need not exist. Code belongs to the traces of its own folder.
    pub name: PathBuf,
    /// Its contents.
    pub bytes: Bytes,
}

/// A flag that all its clones share. Once it is raised, opening or reading a capture ends with
/// [`Error::Cancelled`](crate::Error) within about a megabyte of trace. To go on, open the capture again with a new flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Raises it, for good.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether it has been raised.
    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A code object, offload bundle or HIP executable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeFile {
    /// The file.
    pub path: PathBuf,
    /// Where its ELF address 0 lay in GPU memory. Without it, the waves' entry points decide.
    pub address: Option<GpuAddress>,
}

/// Where functions are derived from the PCs of traced waves and from DWARF.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Frames {
    /// Everywhere but in code objects with function markers, whose author has chosen the functions to see.
    #[default]
    Auto,
    /// Everywhere. A function that has markers still appears once, as its markers measure it.
    All,
    /// Nowhere.
    None,
}

/// Where the loops of traced waves, and their phases, are spans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loops {
    /// In kernels whose time is not already divided by markers or functions.
    #[default]
    Auto,
    /// Everywhere.
    All,
    /// Nowhere.
    None,
}

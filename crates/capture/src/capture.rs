//! A capture: its traces, grouped by dispatch, and the code that belongs to each group.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use code_object::{CodeObject, Frame};
use marker_format::cpu;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use trace_decoder::Generation;

use crate::input::{Files, InputFile, plain_path, without_archive_extension};
use crate::library::CodeSet;
use crate::names::FrameNames;
use crate::object::Place;
use crate::placement::DispatchCode;
use crate::preview::Previews;
use crate::window::KeptIndex;
use crate::{CodeMap, Error, Object, ObjectId, Options, Outline, Problem, Recording, Source, Sources, viewer};

/// What a capture's times count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub enum Unit {
    /// Shader clock cycles, on the GPU.
    #[serde(rename = "cycles")]
    Cycles,
    /// Nanoseconds, on the CPU.
    #[serde(rename = "ns")]
    Nanoseconds,
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Unit::Cycles => "cycles",
            Unit::Nanoseconds => "ns",
        })
    }
}

/// What one visitor reads: the file of one shader engine, or one thread of a CPU capture.
#[derive(Clone, Debug)]
pub struct Trace {
    /// Its place in [`Capture::traces`].
    pub index: usize,
    /// Its file or viewer folder, for messages. The path may lead through an archive, so it cannot always be opened.
    pub path: PathBuf,
    /// Its bytes.
    pub size: u64,
    /// Its place in [`Capture::dispatches`].
    pub dispatch: usize,
    /// Its shader engine, if its name says.
    pub engine: Option<u32>,
    /// The name of a CPU thread.
    pub thread_name: Option<String>,
    pub(crate) origin: Origin,
    /// The code that it may have run.
    pub(crate) code: Arc<CodeSet>,
    pub(crate) previews: Arc<Previews>,
    pub(crate) kept_index: Arc<KeptIndex>,
}

/// Where the records of a trace come from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    File(Arc<InputFile>),
    /// One engine of a viewer folder.
    Viewer(Arc<viewer::Folder>, u32),
    /// A CPU thread: its file, which of the capture's recordings that is, and its place there.
    Thread(Arc<InputFile>, usize, usize),
}

/// Traces that were recorded together: the engines of one dispatch, or the threads of one CPU process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// The folder and file prefix, by default `host/pid`; on the CPU, the process ID.
    pub process: String,
    /// rocprofv3's handle for the GPU.
    pub agent: Option<u64>,
    /// rocprofv3's number for the dispatch.
    pub id: Option<u64>,
    /// Its traces, in [`Capture::traces`].
    pub traces: Range<usize>,
    /// Others of its traces are outside [`Options::part`].
    pub is_split: bool,
    /// rocprofv3's `ui_output_*` folder for it, which has copies of the source and the names of the counters.
    pub(crate) viewer_folder: Option<PathBuf>,
    pub(crate) counter_names: OnceLock<Vec<String>>,
}

impl fmt::Display for Dispatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id {
            Some(id) => write!(f, "dispatch {id} of {}", self.process),
            None => f.write_str(&self.process),
        }
    }
}

type Progress = Box<dyn Fn(u64, u64) + Send + Sync>;

/// The selected traces of a capture, with their code. Opening one reads little more than file names.
pub struct Capture {
    pub(crate) options: Options,
    pub(crate) traces: Vec<Trace>,
    pub(crate) dispatches: Vec<Dispatch>,
    /// One for each dispatch.
    pub(crate) code: Vec<DispatchCode>,
    pub(crate) recordings: Vec<Recording>,
    pub(crate) progress: Option<Progress>,
    /// What was wrong or left out when it was opened.
    pub(crate) problems: Vec<Problem>,
    pub(crate) objects: Arc<[Object]>,
    pub(crate) files: Arc<Files>,
    pub(crate) sources: Arc<Sources>,
    /// By the start of their function.
    pub(crate) frame_names: Mutex<FxHashMap<Place, Arc<FrameNames>>>,
    pub(crate) outlines: OnceLock<Result<Vec<Outline>, Error>>,
}

impl Capture {
    /// Has each run call `report` with the bytes done and the bytes in all, from any thread. The last call of a run
    /// has both equal.
    pub fn on_progress(&mut self, report: impl Fn(u64, u64) + Send + Sync + 'static) {
        self.progress = Some(Box::new(report));
    }

    /// What it was opened with. The same options open it again, in another process too.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The name of its first folder or archive.
    pub fn name(&self) -> String {
        self.options.paths.first().map_or("capture".into(), |path| capture_name(path))
    }

    /// What its times count.
    pub fn unit(&self) -> Unit {
        if self.recordings.is_empty() { Unit::Cycles } else { Unit::Nanoseconds }
    }

    /// The traces, sorted by process, dispatch and engine.
    pub fn traces(&self) -> &[Trace] {
        &self.traces
    }

    /// The dispatches, in the order of their traces.
    pub fn dispatches(&self) -> &[Dispatch] {
        &self.dispatches
    }

    /// The file and the thread behind a trace of a CPU capture.
    pub fn cpu_thread(&self, trace: &Trace) -> Option<(&Recording, &cpu::Thread)> {
        let Origin::Thread(_, recording, thread) = trace.origin else { return None };
        Some((&self.recordings[recording], &self.recordings[recording].index.threads[thread]))
    }

    /// Finds the code behind the PCs of `trace`, which a GPU of `generation` wrote.
    pub fn code_map(&self, trace: &Trace, generation: Option<Generation>) -> CodeMap<'_> {
        CodeMap { capture: self, dispatch: trace.dispatch, generation }
    }

    /// One code object.
    pub fn object(&self, id: ObjectId) -> &Object {
        &self.objects[id.index()]
    }

    /// The code behind a [`Place`](crate::Place).
    ///
    /// # Panics
    /// If `id` comes from another capture.
    pub fn code(&self, id: ObjectId) -> &CodeObject {
        self.object(id).enter().expect("places are only given out for code that could be read")
    }

    /// How many threads a run may use.
    pub fn threads(&self) -> usize {
        self.options.thread_count()
    }

    /// The inline stack at `place`, innermost first, under the names that every output shows.
    pub fn frames(&self, place: Place) -> Vec<Frame> {
        let code = self.code(place.object);
        let start = Place { address: code.function_at(place.address).map_or(0, |function| function.address), ..place };
        let names = self.frame_names.lock().unwrap_or_else(PoisonError::into_inner).entry(start).or_default().clone();
        names.frames(code, self.object(place.object).path(), &self.sources, place.address)
    }

    /// Finds the source files that its code names.
    pub fn sources(&self) -> &Arc<Sources> {
        &self.sources
    }

    /// The source file that a code object knows by its `recorded` path.
    pub fn source_of(&self, object: ObjectId, recorded: &str) -> Source {
        self.sources.find_for(self.code(object), self.object(object).path(), recorded)
    }

    /// As [`source_of`](Self::source_of), for callers that do not know the code object. Ask after a run.
    pub fn source(&self, recorded: &str) -> Source {
        self.sources.find(recorded)
    }

    /// The names of a dispatch's performance counters, by `4 * bank + position`, as far as they are known: from
    /// [`Options::counter_names`], or else from rocprofv3's `ui_output_*` folder.
    pub fn counter_names<'a>(&'a self, dispatch: &'a Dispatch) -> &'a [String] {
        match (&self.options.counter_names[..], &dispatch.viewer_folder) {
            ([], Some(folder)) => dispatch.counter_names.get_or_init(|| viewer::counter_names(&self.files, folder)),
            (given, _) => given,
        }
    }

    /// One of the [`counter_names`](Self::counter_names), or `counter N` if it is not known.
    pub fn counter_name(&self, dispatch: &Dispatch, index: usize) -> String {
        self.counter_names(dispatch).get(index).cloned().unwrap_or_else(|| format!("counter {index}"))
    }
}

/// What to call the capture at `path`: the name of its folder or archive.
pub fn capture_name(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let unpacked = without_archive_extension(&path);
    let folder =
        if unpacked == path { path.ancestors().find(|path| path.is_dir()).unwrap_or(&path) } else { &unpacked };
    folder.file_name().map_or("capture".into(), |name| name.to_string_lossy().into_owned())
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture").field("paths", &self.options.paths).finish_non_exhaustive()
    }
}

impl Trace {
    pub(crate) fn new(path: &Path, size: u64, origin: Origin) -> Trace {
        let (path, (code, previews, kept_index)) = (path.to_owned(), Default::default());
        Trace { index: 0, path, size, dispatch: 0, engine: None, thread_name: None, origin, code, previews, kept_index }
    }

    /// The last part of its path, without an extension such as `.gz`.
    pub fn file_name(&self) -> String {
        plain_path(&self.path).file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Up to `count` bytes that tell it from the trace of any other run: the first of its file, if that can be read.
    pub fn first_bytes(&self, count: usize) -> Vec<u8> {
        let bytes = match &self.origin {
            Origin::File(file) | Origin::Thread(file, ..) => file.bytes().ok(),
            Origin::Viewer(folder, engine) => Some(folder.identity(*engine).into()),
        };
        bytes.map_or(Vec::new(), |bytes| bytes[..count.min(bytes.len())].to_vec())
    }
}

impl Dispatch {
    pub(crate) fn new(process: String) -> Dispatch {
        Dispatch {
            process,
            agent: None,
            id: None,
            traces: 0..0,
            is_split: false,
            viewer_folder: None,
            counter_names: OnceLock::new(),
        }
    }
}

//! A capture: its traces, grouped by dispatch, and the code that belongs to each group.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use code_object::CodeObject;
use marker_format::cpu;
use schemars::JsonSchema;
use serde::Serialize;
use trace_decoder::Generation;

use crate::discover::{Found, folder_of};
use crate::file_name::TraceName;
use crate::library::Library;
use crate::placement::DispatchCode;
use crate::{CodeMap, Error, Object, ObjectId, Options, Recording};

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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// Its place in [`Capture::traces`].
    pub index: usize,
    /// Its file.
    pub path: PathBuf,
    /// Its bytes.
    pub size: u64,
    /// Its place in [`Capture::dispatches`].
    pub dispatch: usize,
    /// Its shader engine, if its name says.
    pub engine: Option<u32>,
    /// The name of a CPU thread.
    pub thread_name: Option<String>,
    /// For a CPU thread, its recording and its place there.
    pub(crate) thread: Option<(usize, usize)>,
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
    pub(crate) indexes: crate::reader::Indexes,
    objects: Vec<Object>,
}

impl Capture {
    /// Finds the traces and code objects that `options` select.
    pub fn open(options: &Options) -> Result<Capture, Error> {
        let mut capture = Capture {
            options: options.clone(),
            traces: Vec::new(),
            dispatches: Vec::new(),
            code: Vec::new(),
            recordings: Vec::new(),
            progress: None,
            indexes: Default::default(),
            objects: Vec::new(),
        };
        let found = Found::search(options)?;
        if found.cpu_captures.is_empty() {
            capture.add_gpu_traces(&found)?;
        } else {
            capture.add_cpu_captures(&found.cpu_captures)?;
        }
        if let Some(part) = &options.part {
            capture.keep_part(part.clone())?;
        }
        Ok(capture)
    }

    /// Has each run call `report` with the bytes done and the bytes in all, from any thread. The last call of a run
    /// has both equal.
    pub fn on_progress(&mut self, report: impl Fn(u64, u64) + Send + Sync + 'static) {
        self.progress = Some(Box::new(report));
    }

    /// What it was opened with. The same options open it again, in another process too.
    pub fn options(&self) -> &Options {
        &self.options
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
        let (recording, thread) = trace.thread?;
        Some((&self.recordings[recording], &self.recordings[recording].index.threads[thread]))
    }

    /// Finds the code behind the PCs of `trace`, which a GPU of `generation` wrote.
    pub fn code_map(&self, trace: &Trace, generation: Option<Generation>) -> CodeMap<'_> {
        CodeMap { capture: self, dispatch: trace.dispatch, generation }
    }

    /// One code object.
    pub fn object(&self, id: ObjectId) -> &Object {
        &self.objects[id.0 as usize]
    }

    /// The code behind a [`Place`](crate::Place).
    ///
    /// # Panics
    /// If `id` comes from another capture.
    pub fn code(&self, id: ObjectId) -> &CodeObject {
        self.object(id).code().expect("places are only given out for code that could be read")
    }

    /// How many threads a run may use.
    pub fn threads(&self) -> usize {
        self.options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    fn add_cpu_captures(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        let options = &self.options;
        if !options.dispatches.is_empty() || !options.engines.is_empty() || options.kernel.is_some() {
            return Err(Error::file(&paths[0], "a CPU capture has no dispatches, engines or kernels to choose from"));
        }
        for path in paths {
            let recording = Recording::open(path)?;
            let mut processes = BTreeMap::<u32, Vec<Trace>>::new();
            for (number, thread) in recording.index.threads.iter().enumerate() {
                processes.entry(thread.pid).or_default().push(Trace {
                    thread_name: Some(thread.name.clone()),
                    thread: Some((self.recordings.len(), number)),
                    ..Trace::new(path, thread.bytes)
                });
            }
            for (pid, threads) in processes {
                self.add_dispatch(pid.to_string(), None, None, threads, DispatchCode::default());
            }
            self.recordings.push(recording);
        }
        Ok(())
    }

    fn add_gpu_traces(&mut self, found: &Found) -> Result<(), Error> {
        let mut named: Vec<_> =
            found.gpu_traces.iter().map(|(path, size)| (TraceName::of(path), path, *size)).collect();
        let prefixes: BTreeSet<String> = named.iter().map(|(name, ..)| name.prefix.clone()).collect();
        select(&mut named, "dispatch", &self.options.dispatches, |(name, ..)| name.dispatch)?;
        select(&mut named, "engine", &self.options.engines, |(name, ..)| name.engine)?;
        named.sort_by_key(|(name, ..)| name.engine);
        let mut groups = BTreeMap::<_, Vec<Trace>>::new();
        for (name, path, size) in named {
            let trace = Trace { engine: name.engine, ..Trace::new(path, size) };
            groups.entry((folder_of(path), name.prefix, name.dispatch, name.agent)).or_default().push(trace);
        }

        let mut library = Library::new(&found.given_code, prefixes)?;
        let mut sets = BTreeMap::new();
        for ((folder, prefix, id, agent), traces) in groups {
            let own_prefix = id.map(|_| prefix.clone());
            let set = sets.entry((folder, own_prefix)).or_insert_with_key(|(folder, prefix)| {
                Arc::new(library.code_set(&found.nearby_code[*folder], prefix.as_deref()))
            });
            let folder = folder.file_name().map(|name| name.to_string_lossy().into_owned());
            let process: Vec<_> = folder.into_iter().chain([prefix]).filter(|part| !part.is_empty()).collect();
            let code = DispatchCode::new(set.clone(), traces.clone());
            self.add_dispatch(process.join("/"), agent, id, traces, code);
        }
        self.objects = library.objects;
        self.check_any_trace_is_readable()
    }

    fn add_dispatch(
        &mut self,
        process: String,
        agent: Option<u64>,
        id: Option<u64>,
        traces: Vec<Trace>,
        code: DispatchCode,
    ) {
        let first = self.traces.len();
        for trace in traces {
            self.traces.push(Trace { index: self.traces.len(), dispatch: self.dispatches.len(), ..trace });
        }
        self.dispatches.push(Dispatch { process, agent, id, traces: first..self.traces.len() });
        self.code.push(code);
    }

    fn keep_part(&mut self, part: Range<usize>) -> Result<(), Error> {
        if part.is_empty() || part.end > self.traces.len() {
            return Err(Error::no_match(format!("traces {part:?}"), [format!("{:?}", 0..self.traces.len())]));
        }
        let (dispatches, code) = (std::mem::take(&mut self.dispatches), std::mem::take(&mut self.code));
        let all = std::mem::take(&mut self.traces);
        for (dispatch, code) in dispatches.into_iter().zip(code) {
            let kept = dispatch.traces.start.max(part.start)..dispatch.traces.end.min(part.end);
            if !kept.is_empty() {
                self.add_dispatch(dispatch.process, dispatch.agent, dispatch.id, all[kept].to_vec(), code);
            }
        }
        Ok(())
    }

    /// A bad file among good ones is only a problem for the verdict.
    fn check_any_trace_is_readable(&self) -> Result<(), Error> {
        let mut results =
            self.traces.iter().map(|trace| trace.open().map_err(|reason| Error::file(&trace.path, reason)));
        match results.next() {
            Some(Err(error)) if results.all(|result| result.is_err()) => Err(error),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture").field("paths", &self.options.paths).finish_non_exhaustive()
    }
}

impl Trace {
    fn new(path: &Path, size: u64) -> Trace {
        Trace { index: 0, path: path.to_owned(), size, dispatch: 0, engine: None, thread_name: None, thread: None }
    }
}

fn select<T, N: Copy + Ord + fmt::Display>(
    items: &mut Vec<T>,
    what: &str,
    wanted: &[N],
    number: impl Fn(&T) -> Option<N>,
) -> Result<(), Error> {
    let present: BTreeSet<N> = items.iter().filter_map(&number).collect();
    if let Some(missing) = wanted.iter().find(|wanted| !present.contains(wanted)) {
        return Err(Error::no_match(format!("{what} {missing}"), present));
    }
    items.retain(|item| wanted.is_empty() || number(item).is_some_and(|number| wanted.contains(&number)));
    Ok(())
}

//! Sorts what was found into dispatches, and gives each its code.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file_bytes::Bytes;
use trace_decoder::{Decoder, Needs, NoCode, Occupancy, Sink};

use crate::capture::Origin;
use crate::discover::Found;
use crate::file_name::TraceName;
use crate::foreign::is_rocprofv2_prefix;
use crate::input::{Files, InputFile, folder_of, without_archive_extension};
use crate::library::{CodeSet, Library};
use crate::placement::DispatchCode;
use crate::source::Snapshots;
use crate::{
    Capture, Dispatch, Error, Options, Problem, Recording, Sources, Trace, diagnosis, duplicates, ordered, viewer,
};

/// The traces of one dispatch, before they are numbered.
struct Group {
    dispatch: Dispatch,
    traces: Vec<Trace>,
    code: Arc<CodeSet>,
}

struct Opener<'a> {
    options: &'a Options,
    files: Arc<Files>,
    groups: Vec<Group>,
    recordings: Vec<Recording>,
    problems: Vec<Problem>,
}

impl Capture {
    /// Finds the traces and code objects that `options` select.
    pub fn open(options: &Options) -> Result<Capture, Error> {
        let Found { files, gpu_traces, cpu_captures, viewer_folders, given_code, problems, .. } =
            Found::search(options)?;
        let files = Arc::new(files);
        let mut opener = Opener { options, files: files.clone(), groups: Vec::new(), recordings: Vec::new(), problems };
        let named: Vec<_> = gpu_traces.into_iter().map(|file| (TraceName::of(&file.plain_path()), file)).collect();
        let given_code = if cpu_captures.is_empty() { &given_code[..] } else { &[] };
        let mut library =
            Library::new(&files, options, given_code, named.iter().map(|(name, _)| name.prefix.clone()).collect())?;
        if cpu_captures.is_empty() {
            opener.add_gpu_dispatches(named, viewer_folders, &mut library)?;
        } else {
            opener.add_cpu_captures(cpu_captures)?;
        }

        let Opener { groups, recordings, problems, .. } = opener;
        let objects: Arc<[_]> = library.objects.into();
        let mut snapshots = BTreeMap::<_, (usize, Snapshots)>::new();
        for (index, Group { dispatch, code, .. }) in groups.iter().enumerate() {
            let (_, of_process) = snapshots.entry(Arc::as_ptr(code)).or_insert_with(|| {
                (index, Snapshots::new(code.objects().map(|id| objects[id.index()].path().to_owned()).collect()))
            });
            dispatch.viewer_folder.iter().for_each(|folder| of_process.add_folder(folder.clone()));
        }
        let snapshots = snapshots.into_values().collect::<BTreeMap<_, _>>().into_values().collect();
        let sources = Arc::new(Sources::of_capture(
            options.sources.clone(),
            files.clone(),
            objects.clone(),
            snapshots,
            &recordings,
        ));
        let all = 0..groups.iter().map(|group| group.traces.len()).sum();
        let part = options.part.clone().filter(|part| *part != all);
        let (traces, dispatches, code) = number(groups, all, part.clone())?;
        let (options, progress, outlines) = (Options { part, ..options.clone() }, None, Default::default());
        Ok(Capture {
            options,
            traces,
            dispatches,
            code,
            recordings,
            problems,
            progress,
            objects,
            files,
            sources,
            frame_names: Default::default(),
            outlines,
        })
    }
}

type Numbered = (Vec<Trace>, Vec<Dispatch>, Vec<DispatchCode>);

/// Lays the groups end to end, and keeps of `all` their traces only those in `part`.
fn number(groups: Vec<Group>, all: Range<usize>, part: Option<Range<usize>>) -> Result<Numbered, Error> {
    if let Some(part) = part.as_ref().filter(|part| part.is_empty() || part.end > all.end) {
        return Err(Error::no_match(format!("traces {part:?}"), [format!("{all:?}")]));
    }
    let (part, mut positions) = (part.unwrap_or(all), 0..);
    let (mut traces, mut dispatches, mut code): Numbered = Default::default();
    for mut group in groups {
        let first = traces.len();
        for (trace, position) in group.traces.iter_mut().zip(&mut positions) {
            (trace.index, trace.dispatch, trace.code) = (traces.len(), dispatches.len(), group.code.clone());
            traces.extend(part.contains(&position).then(|| trace.clone()));
        }
        if traces.len() > first {
            let is_split = traces.len() - first < group.traces.len();
            dispatches.push(Dispatch { traces: first..traces.len(), is_split, ..group.dispatch });
            code.push(DispatchCode::new(group.code, group.traces));
        }
    }
    Ok((traces, dispatches, code))
}

impl Opener<'_> {
    fn add_cpu_captures(&mut self, files: Vec<Arc<InputFile>>) -> Result<(), Error> {
        let options = self.options;
        if !options.dispatches.is_empty() || !options.engines.is_empty() || options.kernel.is_some() {
            return Err(Error::file(
                &files[0].path,
                "a CPU capture has no dispatches, engines or kernels to choose from",
            ));
        }
        if let Some(scope) = options.scopes.first() {
            return Err(Error::Scope(format!(
                "scope `{scope}` matches no instruction: a CPU capture holds only markers"
            )));
        }
        let mut files = self.with_sizes(files)?;
        self.problems.extend(duplicates::remove(&mut files, |_| true, |_| false));
        let mut errors = Vec::new();
        for (file, _) in files {
            let recording = match Recording::open(&file) {
                Err(error @ Error::File { .. }) => {
                    errors.push(error);
                    continue;
                }
                opened => opened?,
            };
            let mut processes = BTreeMap::<u32, Vec<Trace>>::new();
            for (number, thread) in recording.index.threads.iter().enumerate() {
                let trace =
                    Trace::new(&file.path, thread.bytes, Origin::Thread(file.clone(), self.recordings.len(), number));
                processes
                    .entry(thread.pid)
                    .or_default()
                    .push(Trace { thread_name: Some(thread.name.clone()), ..trace });
            }
            let group = |(pid, traces): (u32, _)| Group {
                dispatch: Dispatch::new(pid.to_string()),
                traces,
                code: Arc::default(),
            };
            self.groups.extend(processes.into_iter().map(group));
            self.recordings.push(recording);
        }
        self.leave_out(errors, !self.recordings.is_empty())
    }

    fn add_gpu_dispatches(
        &mut self,
        mut named: Vec<(TraceName, Arc<InputFile>)>,
        viewer_folders: Vec<PathBuf>,
        library: &mut Library<'_>,
    ) -> Result<(), Error> {
        let mut folders = self.without_traces(viewer_folders, &named);
        let (options, folder_id) = (self.options, |folder: &PathBuf| viewer::numbers(folder).map(|(_, id)| id));
        let present = named.iter().map(|(name, _)| name.dispatch).chain(folders.iter().map(folder_id));
        check_selection("dispatch", &options.dispatches, present.flatten())?;
        named.retain(|(name, _)| is_selected(&options.dispatches, name.dispatch));
        folders.retain(|folder| is_selected(&options.dispatches, folder_id(folder)));

        let mut errors = Vec::new();
        for folder in &folders {
            errors.extend(self.add_viewer_folder(folder, library).err());
        }
        let played = self.groups.iter().flat_map(|group| &group.traces).map(|trace| trace.engine);
        let present: Vec<_> = named.iter().map(|(name, _)| name.engine).chain(played).flatten().collect();
        named.retain(|(name, _)| is_selected(&options.engines, name.engine));
        self.leave_out(errors, !self.groups.is_empty() || !named.is_empty())?;
        check_selection("engine", &options.engines, present)?;
        self.groups.retain_mut(|group| {
            group.traces.retain(|trace| is_selected(&options.engines, trace.engine));
            !group.traces.is_empty()
        });

        let played = std::mem::take(&mut self.groups);
        self.add_traces(named.into_iter().map(|(_, file)| file).collect(), library)?;
        self.groups.extend(played);
        // A bad file among good ones is only a problem for the verdict.
        let mut results = self.groups.iter().flat_map(|group| &group.traces).map(Trace::open);
        match results.next() {
            Some(Err(error)) if results.all(|result| result.is_err()) => Err(error),
            _ => Ok(()),
        }
    }

    /// Those of the viewer `folders` that hold a dispatch which neither the traces nor another folder have.
    fn without_traces(&mut self, mut folders: Vec<PathBuf>, named: &[(TraceName, Arc<InputFile>)]) -> Vec<PathBuf> {
        let traced: BTreeSet<_> = named.iter().filter_map(|(name, _)| name.agent.zip(name.dispatch)).collect();
        folders.retain(|folder| match viewer::numbers(folder) {
            Some(numbers) if traced.contains(&numbers) => false,
            _ => named.is_empty() || !viewer::is_export(&self.files, folder),
        });
        let index = |folder: &PathBuf| self.files.find(&folder.join(viewer::INDEX));
        let mut indices =
            folders.iter().filter_map(index).map(|file| (file.clone(), file.size().unwrap_or(0))).collect();
        // The index has the time of each wave.
        self.problems.extend(duplicates::remove(&mut indices, |index| viewer::lists_waves(index), |_| false));
        let mut folders: Vec<_> = indices.iter().map(|(file, _)| folder_of(&file.path).to_owned()).collect();
        folders.sort_by_cached_key(|folder| {
            (viewer::above(folder), viewer::numbers(folder).map(|(agent, id)| (id, agent)))
        });
        folders
    }

    fn add_viewer_folder(&mut self, path: &Path, library: &mut Library<'_>) -> Result<(), Error> {
        let (folder, listings) = viewer::Folder::open(&self.files, path, &mut self.problems)?;
        let (code, is_listed) = library.code_of_listings(&folder, listings);
        self.problems.push(diagnosis::viewer_folder(path, is_listed.then_some(folder.gpu)));
        let folder = Arc::new(folder);
        let trace = |engine| Trace {
            engine: Some(engine),
            ..Trace::new(path, folder.size(engine), Origin::Viewer(folder.clone(), engine))
        };
        let (agent, id) = viewer::numbers(path).unzip();
        let process = process_name(&if id.is_some() { viewer::above(path) } else { path.to_owned() }, "");
        let dispatch = Dispatch { agent, id, viewer_folder: Some(path.to_owned()), ..Dispatch::new(process) };
        self.groups.push(Group {
            dispatch,
            traces: folder.engines().into_iter().map(trace).collect(),
            code: Arc::new(code),
        });
        Ok(())
    }

    fn add_traces(&mut self, files: Vec<Arc<InputFile>>, library: &mut Library<'_>) -> Result<(), Error> {
        let mut files = self.with_sizes(files)?;
        let folders: BTreeSet<_> = files.iter().map(|(file, _)| folder_of(&file.path).to_owned()).collect();
        let nearby: BTreeMap<_, _> = folders
            .into_iter()
            .map(|folder| (library.code_in(&folder), folder))
            .map(|(code, folder)| (folder, code))
            .collect();
        self.problems
            .extend(duplicates::remove(&mut files, holds_waves, |file| !nearby[folder_of(&file.path)].is_empty()));

        let mut groups = BTreeMap::<_, Vec<Trace>>::new();
        for (file, size) in &files {
            let name = TraceName::of(&file.plain_path());
            if name.dispatch.is_none() && name.engine.is_some() && is_rocprofv2_prefix(&name.prefix) {
                self.problems.push(diagnosis::rocprofv2(folder_of(&file.path)));
            }
            let trace = Trace { engine: name.engine, ..Trace::new(&file.path, *size, Origin::File(file.clone())) };
            groups.entry((folder_of(&file.path), name.prefix, name.dispatch, name.agent)).or_default().push(trace);
        }
        let mut sets = BTreeMap::new();
        for ((folder, prefix, id, agent), mut traces) in groups {
            traces.sort_by_key(|trace| trace.engine);
            let code = sets.entry((folder, id.map(|_| prefix.clone())));
            let code = code
                .or_insert_with_key(|(folder, prefix)| Arc::new(library.code_set(&nearby[*folder], prefix.as_deref())));
            let viewer_folder =
                agent.zip(id).and_then(|(agent, id)| viewer::folder_of_dispatch(&self.files, folder, agent, id));
            let dispatch = Dispatch { agent, id, viewer_folder, ..Dispatch::new(process_name(folder, &prefix)) };
            self.groups.push(Group { dispatch, traces, code: code.clone() });
        }
        Ok(())
    }

    /// Unpacks those of `files` that are compressed, on all threads. One that cannot be read has size 0.
    fn with_sizes(&mut self, files: Vec<Arc<InputFile>>) -> Result<Vec<(Arc<InputFile>, u64)>, Error> {
        let threads =
            if files.iter().any(|file| file.plain_path() != file.path) { self.options.thread_count() } else { 1 };
        let mut sized = Vec::new();
        ordered::for_each(
            0..files.len(),
            threads,
            |(), index, _| files[index].size(),
            |index, size| {
                sized.push(match size {
                    Err(Error::File { .. }) => Ok((files[index].clone(), 0)),
                    size => size.map(|size| (files[index].clone(), size)),
                });
                ControlFlow::Continue(())
            },
        );
        let cut = files.iter().filter(|file| file.is_cut());
        self.problems.extend(cut.map(|file| diagnosis::damaged_archive(&file.path, "its compressed data ends early")));
        sized.into_iter().collect()
    }

    /// Files that cannot be read are problems if the capture `has_others`, and otherwise the first is an error.
    fn leave_out(&mut self, errors: Vec<Error>, has_others: bool) -> Result<(), Error> {
        self.problems.extend(errors.iter().map(diagnosis::unreadable));
        errors.into_iter().next().filter(|_| !has_others).map_or(Ok(()), Err)
    }
}

/// By default `host/pid`. An archive counts as the folder that it was made from.
fn process_name(folder: &Path, prefix: &str) -> String {
    let folder = without_archive_extension(folder);
    let folder = folder.file_name().unwrap_or_default().to_string_lossy();
    [&*folder, prefix].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")
}

fn holds_waves(trace: &Bytes) -> bool {
    struct Finder(bool);
    impl Sink for Finder {
        fn needs(&self) -> Needs {
            Needs::default()
        }

        fn occupancy(&mut self, _: &Occupancy) {
            self.0 = true;
        }

        fn progress(&mut self, _: u64) -> ControlFlow<()> {
            ControlFlow::Break(())
        }
    }
    let mut finder = Finder(false);
    Decoder::new().decode(trace, &mut NoCode, &mut finder).is_ok() && finder.0
}

fn is_selected<N: PartialEq>(wanted: &[N], number: Option<N>) -> bool {
    wanted.is_empty() || number.is_some_and(|number| wanted.contains(&number))
}

fn check_selection<N: Ord + fmt::Display>(
    what: &str,
    wanted: &[N],
    present: impl IntoIterator<Item = N>,
) -> Result<(), Error> {
    let present: BTreeSet<N> = present.into_iter().collect();
    match wanted.iter().find(|wanted| !present.contains(wanted)) {
        Some(missing) => Err(Error::no_match(format!("{what} {missing}"), &present)),
        None => Ok(()),
    }
}

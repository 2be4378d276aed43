//! The folders of JSON that rocprofv3 writes and ROCprof Compute Viewer opens, one for each dispatch.
//!
//! Waves refer to instructions by their row in code.json, so a first pass finds the code and a second writes the waves.

mod code;
mod earlier;
mod index;
mod kernels;
mod list;
mod records;
mod waves;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use marker_resolver::{Capture, Dispatch, Run, Source, Trace, Unit, Verdict};
use trace_analysis::explain::Explanation;
use trace_analysis::{CodeCache, CostVisitor, Costs, Execution, ExecutionVisitor, Stats};

use self::code::Code;
use self::index::Index;
use self::kernels::{KernelFinder, Kernels};
use self::records::Records;
use self::waves::WaveFiles;
use crate::output::OutputFolder;
use crate::pass::run_writing;
use crate::{Error, Result};

/// Of rocprofv3's format.
const VERSION: &str = "3.1.0";

/// What [`viewer_folders`] wrote.
#[derive(Debug, Default)]
pub struct ViewerExport {
    /// Some markers have payloads or packed clocks, which the viewer would misread, so it is not told their names.
    pub has_unnamed_markers: bool,
    /// By the path that the compiler recorded: each source file that the code names. The shareable ones were copied.
    pub sources: BTreeMap<Arc<str>, Source>,
    /// Of the whole capture.
    pub verdict: Verdict,
}

/// Adds a `ui_output_*` folder and a `stats_*.csv` for each dispatch to `folder`. Only the files of earlier exports
/// are replaced.
pub fn viewer_folders(capture: &Capture, folder: &Path) -> Result<ViewerExport> {
    if capture.unit() != Unit::Cycles {
        return Err(Error::NotGpu);
    }
    let names = folder_names(capture);
    let mut replaceable = Vec::new();
    for name in &names {
        let mut paths = [name.clone(), stats_name(name)].into_iter().map(|name| folder.join(name));
        replaceable.push(match paths.find(|path| path.symlink_metadata().is_ok()) {
            Some(existing) => earlier::files(&folder.join(name)).ok_or(Error::Foreign(existing))?,
            None => BTreeSet::new(),
        });
    }
    OutputFolder::write(folder, |output| {
        let mut export = ViewerExport::default();
        let cache = CodeCache::default();
        // Dispatches go one at a time, so that memory does not grow with their number.
        let mut found = Findings::default();
        let mut failure = None;
        let start = |_: &Trace| (KernelFinder::default(), (CostVisitor::default(), ExecutionVisitor::new(&cache)));
        export.verdict = capture.run(start, |trace, (kernels, (costs, execution))| {
            found.kernels.extend(kernels);
            found.costs.merge(costs);
            found.execution.merge(execution);
            let dispatch = &capture.dispatches()[trace.dispatch];
            if trace.index + 1 == dispatch.traces.end {
                let misread = |object| kernels::viewer_misreads(capture.object(object).markers().funcmap());
                export.has_unnamed_markers |= found.kernels.objects().any(misread);
                let replaceable = std::mem::take(&mut replaceable[trace.dispatch]);
                let target = Target { output, shown: folder, name: &names[trace.dispatch], replaceable };
                failure =
                    write_dispatch(capture, dispatch, std::mem::take(&mut found), target, &mut export.sources).err();
            }
            if failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        failure.map_or(Ok(export), Err)
    })
}

/// What the first pass learns of a dispatch.
#[derive(Default)]
struct Findings {
    kernels: Kernels,
    costs: Costs,
    execution: Execution,
}

/// Where a dispatch goes.
struct Target<'a> {
    output: &'a OutputFolder,
    /// The path for messages.
    shown: &'a Path,
    name: &'a str,
    /// The files of an earlier export there.
    replaceable: BTreeSet<String>,
}

/// What the visitors of one engine's trace write to, and look up.
#[derive(Clone, Copy)]
struct Engine<'a> {
    number: u32,
    folder: &'a Path,
    code: &'a Code,
    kernels: &'a Kernels,
}

fn write_dispatch(
    capture: &Capture,
    dispatch: &Dispatch,
    found: Findings,
    target: Target<'_>,
    all_sources: &mut BTreeMap<Arc<str>, Source>,
) -> Result<()> {
    // With no wave selected, an empty folder would only replace an earlier export of other kernels.
    if capture.options().kernel.is_some() && found.kernels.is_empty() && found.costs.by_place.is_empty() {
        return Ok(());
    }
    let stats = Stats::new(capture, &found.costs, Verdict::default());
    let code = Code::new(&stats, &Explanation::new(capture, &found.execution, Verdict::default()));
    let sources = code::sources(capture, &stats);
    all_sources.extend(sources.clone());
    let folder = target.output.stage_folder(target.name.into(), target.replaceable);
    let begin = || {
        let mut csv = BufWriter::new(File::create_new(target.output.stage(stats_name(target.name).into()))?);
        stats.write_csv(&mut csv)?;
        csv.flush()?;
        fs::create_dir(&folder)?;
        code::write_code(&folder, capture, &stats, &found.kernels)?;
        code::write_sources(&folder, &sources)?;
        Index::create(&folder)
    };
    let mut index = begin().map_err(Error::writing(target.shown))?;

    // Loose files may name no engine, or the same one twice.
    let traces = &capture.traces()[dispatch.traces.clone()];
    let are_numbered = traces.iter().filter_map(|trace| trace.engine).collect::<BTreeSet<_>>().len() == traces.len();
    let number =
        |trace: &Trace| trace.engine.filter(|_| are_numbered).unwrap_or((trace.index - dispatch.traces.start) as u32);
    let start = |trace: &Trace| {
        let engine = Engine { number: number(trace), folder: &folder, code: &code, kernels: &found.kernels };
        (WaveFiles::new(engine), Records::new(engine))
    };
    run_writing(capture, dispatch.traces.clone(), target.shown, start, |trace, (waves, records)| {
        index.add(number(trace), waves?, records?)
    })?;
    index.finish(&found.kernels, |number| capture.counter_name(dispatch, number)).map_err(Error::writing(target.shown))
}

fn stats_name(folder_name: &str) -> String {
    format!("stats_{folder_name}.csv")
}

/// As rocprofv3 names them, with a further number where two processes would have the same.
fn folder_names(capture: &Capture) -> Vec<String> {
    let mut taken = BTreeSet::new();
    let name = |dispatch: &Dispatch| {
        let plain = format!("ui_output_agent_{}_dispatch_{}", dispatch.agent.unwrap_or(0), dispatch.id.unwrap_or(0));
        let mut name = plain.clone();
        for copy in 2.. {
            if taken.insert(name.clone()) {
                break;
            }
            name = format!("{plain}_{copy}");
        }
        name
    };
    capture.dispatches().iter().map(name).collect()
}

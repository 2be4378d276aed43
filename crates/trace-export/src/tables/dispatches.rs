//! The table of traces. Its rows come last, since they hold the verdict and what only all engines show.

use std::collections::BTreeMap;
use std::ops::Range;

use marker_resolver::time::{Residents, dispatch_length};
use marker_resolver::{Context, Ending, Grade};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_decoder::{Cycles, Dispatch, Event, EventKind, Generation, Occupancy, Pc};

use super::rows::Rows;
use super::{Batch, Cell, Source, Table, schema};

/// What the table says of one trace.
pub(crate) struct Summary {
    trace: usize,
    generation: Option<Generation>,
    duration: u64,
    nanoseconds: Option<u64>,
    busy: Option<Range<Cycles>>,
    resources: [Cell; 6],
}

/// Gathers a [`Summary`].
#[derive(Default)]
pub(super) struct Observer {
    residents: Residents,
    /// Of the selected waves.
    entries: FxHashSet<Pc>,
    /// By entry; `None` if it was launched in different ways.
    launches: FxHashMap<Pc, Option<Dispatch>>,
}

impl Observer {
    pub fn occupancy(&mut self, record: &Occupancy) {
        self.residents.record(record);
        self.entries.insert(record.launch.entry);
    }

    pub fn event(&mut self, event: &Event) {
        if let EventKind::Dispatch(launch) = event.kind {
            let needs =
                |it: &Dispatch| (it.workgroup_size, it.wave_size, it.vgprs, it.sgprs, it.lds_blocks, it.scratch);
            self.launches.entry(launch.entry).or_insert(Some(launch)).take_if(|known| needs(known) != needs(&launch));
        }
    }

    pub fn finish(self, ending: &Ending<'_>, cx: &Context<'_>) -> Summary {
        let launched: Vec<_> = self.entries.iter().filter_map(|entry| self.launches.get(entry)).collect();
        let resources = match launched[..] {
            [Some(launch)] => {
                let threads = launch.workgroup_size.into_iter().fold(1, u32::saturating_mul);
                let lds = cx.architecture().map(|architecture| launch.lds_bytes(architecture));
                [
                    Some(threads),
                    Some(launch.wave_size),
                    Some(launch.vgprs),
                    Some(launch.sgprs),
                    lds,
                    Some(launch.scratch.into()),
                ]
                .map(|cell| cell.map(u64::from))
            }
            _ => [None; 6],
        };
        Summary {
            trace: cx.trace().index,
            generation: cx.header().map(|header| header.generation),
            duration: ending.end,
            nanoseconds: ending.clock.as_ref().map(|clock| clock.nanoseconds(ending.end) - clock.nanoseconds(0)),
            busy: self.residents.busy(Cycles(ending.end)),
            resources,
        }
    }
}

/// For each of `summaries`, the index of its trace and a batch with its row.
pub(crate) fn dispatch_rows<'a>(
    source: &'a Source<'_>,
    summaries: &'a [Summary],
    grade: Grade,
) -> impl Iterator<Item = (usize, Batch)> {
    let capture = source.capture;
    let mut busy = BTreeMap::<_, Vec<_>>::new();
    for (summary, engine) in summaries.iter().filter_map(|summary| Some((summary, summary.busy.clone()?))) {
        busy.entry(capture.traces()[summary.trace].dispatch).or_default().push(engine);
    }
    let lengths: BTreeMap<_, _> = busy.into_iter().map(|(index, engines)| (index, dispatch_length(engines))).collect();

    summaries.iter().filter_map(move |summary| {
        let (trace, mut rows) = (&capture.traces()[summary.trace], Rows::new(Table::Dispatches));
        let dispatch = &capture.dispatches()[trace.dispatch];
        let file = rows.key("file", &trace.file_name());
        let gpu = summary.generation.and_then(|generation| rows.key("gpu", &generation.to_string()));
        let thread = capture.cpu_thread(trace).map(|(_, thread)| thread.tid.into());
        let thread_name = trace.thread_name.as_ref().and_then(|name| rows.key("thread_name", name));
        let (unit, verdict) = (rows.key("unit", &capture.unit().to_string()), rows.key("verdict", &grade.to_string()));
        let length = lengths.get(&trace.dispatch).copied().filter(|_| !dispatch.is_split);
        let process = rows.key("process", &dispatch.process);
        rows.push(&[
            &[Some(source.ids[trace.index]), Some(schema::VERSION), file, gpu],
            &[dispatch.agent, dispatch.id, trace.engine.map(u64::from), thread, thread_name],
            &[unit, Some(summary.duration), summary.nanoseconds, verdict],
            &[summary.busy.as_ref().map(|busy| busy.start.0), length],
            &summary.resources,
            &[process],
        ]);
        Some((trace.index, rows.take()?))
    })
}

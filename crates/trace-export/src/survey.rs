//! What a timeline must know before its first slice.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use marker_resolver::time::dispatch_length;
use marker_resolver::{Capture, Dispatch, Outline, Trace, Unit};
use trace_decoder::{Cycles, Slot};

use crate::Result;

/// The outlines of all traces of a capture.
pub(crate) struct Survey<'a> {
    pub capture: &'a Capture,
    pub outlines: &'a [Outline],
}

impl<'a> Survey<'a> {
    pub fn take(capture: &'a Capture) -> Result<Survey<'a>> {
        Ok(Survey { capture, outlines: capture.outlines()? })
    }

    /// From a dispatch's first wave to its last, with `time` applied to each trace's times.
    pub fn busy(&self, dispatch: &Dispatch, time: impl Fn(usize, u64) -> u64) -> Option<Range<u64>> {
        let of_trace = |index: usize| {
            self.outlines[index].busy.as_ref().map(|busy| time(index, busy.start)..time(index, busy.end))
        };
        dispatch.traces.clone().filter_map(of_trace).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// In cycles.
    pub fn length(&self, dispatch: &Dispatch) -> u64 {
        let engines = self.outlines[dispatch.traces.clone()].iter().filter_map(|outline| outline.busy.as_ref());
        dispatch_length(engines.map(|busy| Cycles(busy.start)..Cycles(busy.end)))
    }

    pub fn kernel(&self, dispatch: &Dispatch) -> Option<&str> {
        self.outlines[dispatch.traces.clone()].iter().find_map(|outline| outline.kernel.as_deref())
    }
}

/// The GPU or CPU process that ran a dispatch.
pub(crate) fn device_name(capture: &Capture, dispatch: &Dispatch) -> String {
    match (capture.unit(), dispatch.agent) {
        (Unit::Nanoseconds, _) => format!("Process {}", dispatch.process),
        (Unit::Cycles, Some(agent)) => format!("GPU {agent} of {}", dispatch.process),
        (Unit::Cycles, None) => format!("GPU of {}", dispatch.process),
    }
}

/// The shader engine or CPU thread of a trace.
pub(crate) fn lane_name(trace: &Trace) -> String {
    match (&trace.thread_name, trace.engine) {
        (Some(thread), _) => thread.clone(),
        (None, Some(engine)) => format!("SE {engine}"),
        (None, None) => Path::new(&trace.file_name()).file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

/// The compute unit of a slot.
pub(crate) fn unit_name(slot: Slot) -> String {
    match slot.array() {
        0 => format!("CU {}", slot.cu()),
        array => format!("SA {array} CU {}", slot.cu()),
    }
}

/// Where a trace goes on a timeline. The dispatches of one GPU share its tracks, which keeps them few.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lane {
    /// Counts GPUs, or CPU processes, from 0.
    pub device: usize,
    pub engine: Option<u32>,
    /// Keeps apart the traces of one dispatch that name no engine, or the same one.
    pub ordinal: usize,
}

/// The lane of each trace.
pub(crate) fn lanes(capture: &Capture) -> Vec<Lane> {
    let mut devices = BTreeMap::new();
    let mut lanes = Vec::new();
    for (index, dispatch) in capture.dispatches().iter().enumerate() {
        // Two recordings may hold the same process ID, and their times overlap.
        let recording = (capture.unit() == Unit::Nanoseconds).then_some(index);
        let next = devices.len();
        let device = *devices.entry((&dispatch.process, dispatch.agent, recording)).or_insert(next);
        for same in capture.traces()[dispatch.traces.clone()].chunk_by(|a, b| a.engine == b.engine) {
            lanes.extend(same.iter().enumerate().map(|(ordinal, trace)| Lane {
                device,
                engine: trace.engine,
                ordinal,
            }));
        }
    }
    lanes
}

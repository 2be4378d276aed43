//! Saved states of a decoder, from which a window of time decodes without the rest of the trace.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use crate::engine::{Bookmark, Snapshot};
use crate::profiler::Loads;
use crate::walk::Progress;
use crate::{Cycles, Needs, Program, Row, Sink, WaveSegment};

/// The state of a walk between two blocks.
#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub(crate) progress: Progress,
    pub(crate) engine: Snapshot,
}

impl Checkpoint {
    /// A trace that is shorter than this has no checkpoint.
    pub(crate) const FIRST: usize = 256 << 10;
    /// A checkpoint is followed by this many bytes of trace for each byte of its own.
    const SPACING: usize = 64;

    /// The byte from which the next one is due.
    pub(crate) fn next_due(&self) -> usize {
        self.progress.place.position / 2 + Checkpoint::SPACING * self.engine.bytes()
    }
}

/// The states that one pass saved on its way through a trace, for [`Decoder::window`](crate::Decoder::window).
///
/// It takes about a sixtieth of the trace's size. The default is empty, and fits any trace. Clones share their memory.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// Those of the pass. They decide where its segments end, which a window must repeat.
    pub(crate) needs: Needs,
    pub(crate) checkpoints: Arc<[Checkpoint]>,
    pub(crate) early_loads: Option<Arc<Loads>>,
}

impl Index {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.checkpoints.iter().map(|checkpoint| checkpoint.engine.bytes()).sum()
    }

    /// The byte of the trace at which its last state was saved.
    pub fn reach(&self) -> usize {
        self.checkpoints.last().map_or(0, |checkpoint| checkpoint.progress.place.position / 2)
    }

    /// The last checkpoint before which no row reaches `time`.
    pub(crate) fn before(&self, time: Cycles) -> Option<&Checkpoint> {
        self.last_with(0, |checkpoint| checkpoint.engine.delivered_until < time)
    }

    /// The last checkpoint past `progress` up to which none of `waves` has another segment.
    pub(crate) fn shortcut(&self, progress: &Progress, waves: &[Bookmark]) -> Option<&Checkpoint> {
        let passed = self
            .checkpoints
            .partition_point(|checkpoint| checkpoint.progress.place.position <= progress.place.position);
        self.last_with(passed, |checkpoint| waves.iter().all(|&wave| checkpoint.engine.is_at(wave)))
    }

    fn last_with(&self, first: usize, holds: impl Fn(&Checkpoint) -> bool) -> Option<&Checkpoint> {
        let checkpoints = &self.checkpoints[first..];
        checkpoints[..checkpoints.partition_point(holds)].last()
    }
}

/// Passes on the rows of a window, and nothing else.
pub(crate) struct WindowSink<'a> {
    pub(crate) times: Range<Cycles>,
    pub(crate) needs: Needs,
    pub(crate) sink: &'a mut dyn Sink,
}

impl Sink for WindowSink<'_> {
    fn needs(&self) -> Needs {
        Needs { instructions: true, ..self.needs }
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let (rows, overlaps) = (segment.rows, |row: &Row| row.time < self.times.end && row.end() >= self.times.start);
        if let Some((first, last)) = rows.iter().position(overlaps).zip(rows.iter().rposition(overlaps)) {
            let (is_first, end) = (segment.is_first && first == 0, segment.end.filter(|_| last + 1 == rows.len()));
            let part = WaveSegment { wave: segment.wave, is_first, rows: &rows[first..=last], shader_data: &[], end };
            self.sink.wave(&part, program);
        }
    }

    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        self.sink.progress(offset)
    }

    fn release(&mut self, bytes: Range<usize>) {
        self.sink.release(bytes);
    }
}

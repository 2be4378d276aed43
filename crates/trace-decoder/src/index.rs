//! Saved states of a decoder, from which a window of time decodes without the rest of the trace.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use crate::engine::{Bookmark, EarlyLoads};
use crate::segments::SavedStitch;
use crate::walk::{Progress, Saved};
use crate::{Cycles, Needs, Program, Row, Sink, WaveSegment};

/// The state of a decoder at a seam.
#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub(crate) saved: Arc<Saved>,
    pub(crate) stitches: Vec<SavedStitch>,
}

impl Checkpoint {
    /// A checkpoint is followed by this many bytes of trace for each byte of its own.
    const SPACING: usize = 64;

    fn bytes(&self) -> usize {
        self.saved.engine.bytes() + size_of_val(&*self.stitches)
    }

    /// Whether the wave of `bookmark` has had no further segment up to here.
    fn is_at(&self, bookmark: Bookmark) -> bool {
        let stitch = self.stitches.iter().find(|saved| saved.index == bookmark.index);
        self.saved.engine.holds(bookmark.wave) && stitch.map_or(0, |saved| saved.stitch.segments) == bookmark.segments
    }
}

/// An index in the making; `None` if none is wanted.
pub(crate) struct Checkpoints(Option<Vec<Checkpoint>>);

impl Checkpoints {
    pub(crate) fn new(is_wanted: bool) -> Checkpoints {
        Checkpoints(is_wanted.then(Vec::new))
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    /// Whether one is wanted at the seam that the byte `offset` follows.
    pub(crate) fn is_due(&self, offset: usize) -> bool {
        let is_far = |last: &Checkpoint| offset >= last.saved.offset() + Checkpoint::SPACING * last.bytes();
        self.0.as_ref().is_some_and(|list| list.last().is_none_or(is_far))
    }

    pub(crate) fn push(&mut self, checkpoint: Checkpoint) {
        self.0.get_or_insert_default().push(checkpoint);
    }

    pub(crate) fn into_index(self, needs: Needs, early_loads: EarlyLoads) -> Index {
        Index { needs, checkpoints: self.0.unwrap_or_default().into(), early_loads }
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
    pub(crate) early_loads: EarlyLoads,
}

impl Index {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.checkpoints.iter().map(Checkpoint::bytes).sum()
    }

    /// The byte of the trace at which its last state was saved.
    pub fn reach(&self) -> usize {
        self.checkpoints.last().map_or(0, |checkpoint| checkpoint.saved.offset())
    }

    /// The last checkpoint before which no row reaches `time`.
    pub(crate) fn before(&self, time: Cycles) -> Option<&Checkpoint> {
        self.last_with(0, |checkpoint| checkpoint.saved.engine.delivered_until < time)
    }

    /// The last checkpoint past `progress` up to which none of `waves` has another segment.
    pub(crate) fn shortcut(&self, progress: &Progress, waves: &[Bookmark]) -> Option<&Checkpoint> {
        let passed = self
            .checkpoints
            .partition_point(|checkpoint| checkpoint.saved.progress.place.position <= progress.place.position);
        self.last_with(passed, |checkpoint| waves.iter().all(|&wave| checkpoint.is_at(wave)))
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

//! One table as a stream of batches, in the order of the traces.

use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use marker_resolver::{Capture, Error, Run, Trace, Verdict};

use super::{Batch, Destination, Source, Table, dispatch_rows};

/// Takes batches, from one thread at a time. `Break` ends the stream.
type Consumer<'a> = &'a (dyn Fn(Batch) -> ControlFlow<()> + Sync);

/// Gives `consume` the rows of `table`, trace by trace. Reading waits for it, so memory stays bounded.
pub fn read(capture: &Capture, table: Table, consume: Consumer<'_>) -> Result<Verdict, Error> {
    let tables = [table];
    let source = Source::new(capture, "", &tables);
    let turns = Turns { consume, turn: Mutex::new(Some(0)), changed: Condvar::new() };
    let start = |trace: &Trace| source.visitor(trace, Share { turns: &turns, trace: trace.index, held: None });
    let mut summaries = Vec::new();
    let verdict = capture.run(start, |_, (share, summary)| {
        summaries.extend(summary.filter(|_| table == Table::Dispatches));
        share.end_turn()
    })?;
    let _ = dispatch_rows(&source, &summaries, verdict.verdict).try_for_each(|(_, batch)| consume(batch));
    Ok(verdict)
}

struct Turns<'a> {
    consume: Consumer<'a>,
    /// The trace whose batches are due; `None` once the stream has ended.
    turn: Mutex<Option<usize>>,
    changed: Condvar,
}

impl Turns<'_> {
    fn lock(&self) -> MutexGuard<'_, Option<usize>> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(usize) -> Option<usize>) {
        let mut turn = self.lock();
        *turn = turn.and_then(change);
        self.changed.notify_all();
    }
}

/// One trace's share of the stream. It holds one batch back, so that small traces are read side by side.
struct Share<'a> {
    turns: &'a Turns<'a>,
    trace: usize,
    held: Option<Batch>,
}

impl Share<'_> {
    fn deliver(&self, batch: Batch) {
        let is_early = |turn: &mut Option<usize>| turn.is_some_and(|turn| turn < self.trace);
        let turn = *self.turns.changed.wait_while(self.turns.lock(), is_early).unwrap_or_else(PoisonError::into_inner);
        if turn.is_some() && (self.turns.consume)(batch).is_break() {
            self.turns.change(|_| None);
        }
    }

    fn end_turn(mut self) -> ControlFlow<()> {
        if let Some(batch) = self.held.take() {
            self.deliver(batch);
        }
        self.turns.change(|turn| Some(turn + 1));
        if self.is_open() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

impl Destination for Share<'_> {
    type Output = Self;

    fn accept(&mut self, batch: Batch) {
        if let Some(earlier) = self.held.replace(batch) {
            self.deliver(earlier);
        }
    }

    fn is_open(&self) -> bool {
        self.turns.lock().is_some()
    }

    fn finish(self, _: bool) -> Self {
        self
    }
}

impl Drop for Share<'_> {
    /// A trace that failed or was cancelled never ends its turn, and later ones must not wait for that.
    fn drop(&mut self) {
        self.turns.change(|turn| (turn > self.trace).then_some(turn));
    }
}

//! One table as a stream of batches, in the order of the traces.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use marker_resolver::{Capture, Error, Run, Trace, Verdict};

use super::{Batch, Destination, Source, Table, dispatch_rows};

/// Traces that are read before their turn wait once they hold this much together, beyond a batch each.
const HELD_BYTES: usize = 24 << 20;

/// Takes batches, from one thread at a time. `Break` ends the stream.
type Consumer<'a> = &'a (dyn Fn(Batch) -> ControlFlow<()> + Sync);

/// Gives `consume` the rows of `table`, trace by trace. Reading waits for it, so memory stays bounded.
pub fn read(capture: &Capture, table: Table, consume: Consumer<'_>) -> Result<Verdict, Error> {
    let tables = [table];
    let source = Source::new(capture, &capture.name(), &tables);
    let turns = Turns { consume, turn: Mutex::new(Some(0)), changed: Condvar::new(), held_bytes: 0.into() };
    let start = |trace: &Trace| source.visitor(trace, Share { turns: &turns, trace: trace.index, held: Vec::new() });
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
    held_bytes: AtomicUsize,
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

/// One trace's share of the stream. Before its turn it holds batches back, so that small traces are read side by side.
struct Share<'a> {
    turns: &'a Turns<'a>,
    trace: usize,
    held: Vec<Batch>,
}

impl Share<'_> {
    fn is_early(&self, turn: Option<usize>) -> bool {
        turn.is_some_and(|turn| turn < self.trace)
    }

    /// Waits for its turn, and passes on what it holds.
    fn deliver(&mut self) {
        drop(self.turns.changed.wait_while(self.turns.lock(), |turn| self.is_early(*turn)));
        for batch in std::mem::take(&mut self.held) {
            self.turns.held_bytes.fetch_sub(batch.bytes(), Ordering::Relaxed);
            if self.is_open() && (self.turns.consume)(batch).is_break() {
                self.turns.change(|_| None);
            }
        }
    }

    fn end_turn(mut self) -> ControlFlow<()> {
        self.deliver();
        self.turns.change(|turn| Some(turn + 1));
        if self.is_open() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

impl Destination for Share<'_> {
    type Output = Self;
    /// A batch and its Arrow arrays then stay in the cache.
    const BATCH_ROWS: usize = 1 << 14;

    fn accept(&mut self, batch: Batch) {
        let is_full = self.turns.held_bytes.fetch_add(batch.bytes(), Ordering::Relaxed) > HELD_BYTES;
        self.held.push(batch);
        let turn = *self.turns.lock();
        if !self.is_early(turn) || is_full && self.held.len() > 1 {
            self.deliver();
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

//! Lets another thread settle batches while the waves go on to fill the next.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use trace_decoder::Slot;
use workers::Task;

use super::{Charges, SIMDS, Simds, Track};

/// This many batches may wait, which lets the waves get through a chunk of the trace without waiting themselves.
const MOST_WAITING: usize = 8;

/// A wave that waited at a barrier for another. See [`Track::blame`].
#[derive(Clone, Copy, Debug)]
pub(in crate::execution) struct Blame {
    pub slot: Slot,
    pub row: usize,
    pub last: Slot,
}

/// By SIMD and slot: rows that are yet to join those of the [`Simds`].
type Arrivals = [Vec<Track>; SIMDS];

/// The arguments of [`Simds::settle`], and what must be known first.
#[derive(Debug)]
pub(in crate::execution) struct Batch {
    pub until: [u64; SIMDS],
    pub long_batch: usize,
    pub blames: Vec<Blame>,
    /// The size of the table of instructions.
    pub instructions: usize,
}

#[derive(Debug, Default)]
struct Account {
    simds: Simds,
    /// By instruction.
    charges: Vec<Charges>,
}

impl Account {
    fn admit(&mut self, arrivals: &mut Arrivals) {
        for (simd, arrivals) in self.simds.simds.iter_mut().zip(arrivals) {
            for (slot, later) in arrivals.iter_mut().enumerate() {
                Track::of(&mut simd.tracks, slot).append(later);
            }
        }
    }

    fn settle(&mut self, batch: Batch) {
        batch.blames.into_iter().for_each(|Blame { slot, row, last }| self.simds.track(slot).blame(row, last));
        self.charges.resize_with(batch.instructions, Charges::default);
        self.simds.settle(batch.until, batch.long_batch, &mut self.charges);
    }

    /// Settles what waits, until nothing does.
    fn drain(mut self: Box<Self>, queue: &Mutex<Queue>) -> Box<Account> {
        while let Some((mut arrivals, batch)) = { lock(queue).next() } {
            self.admit(&mut arrivals);
            lock(queue).spares.push(arrivals);
            self.settle(batch);
        }
        self
    }
}

#[derive(Debug, Default)]
struct Queue {
    waiting: VecDeque<(Arrivals, Batch)>,
    /// Whether a task will see what is added to `waiting`.
    is_served: bool,
    spares: Vec<Arrivals>,
}

impl Queue {
    fn next(&mut self) -> Option<(Arrivals, Batch)> {
        self.is_served = !self.waiting.is_empty();
        self.waiting.pop_front()
    }
}

/// A task's panic is passed on when it is joined.
fn lock(queue: &Mutex<Queue>) -> MutexGuard<'_, Queue> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Its results are the same on any number of threads, since batches are settled one by one, in order.
#[derive(Debug, Default)]
pub(in crate::execution) struct Settler {
    /// Empty while `task` has it.
    account: Box<Account>,
    task: Option<Task<Box<Account>>>,
    queue: Arc<Mutex<Queue>>,
    /// The rows since the last batch, once there has been another thread to hand it to.
    arrivals: Option<Arrivals>,
}

impl Settler {
    /// Where the next rows of `slot` go.
    pub fn track(&mut self, slot: Slot) -> &mut Track {
        match &mut self.arrivals {
            Some(arrivals) => Track::of(&mut arrivals[usize::from(slot.simd())], slot.wave().into()),
            None => self.account.simds.track(slot),
        }
    }

    fn join(&mut self) {
        if let Some(task) = self.task.take() {
            self.account = task.join();
        }
    }

    /// The SIMDs, with all rows so far.
    pub fn simds(&mut self) -> &mut Simds {
        self.join();
        if let Some(mut arrivals) = self.arrivals.take() {
            self.account.admit(&mut arrivals);
            lock(&self.queue).spares.push(arrivals);
        }
        &mut self.account.simds
    }

    pub fn settle(&mut self, batch: Batch) {
        if workers::threads() == 1 {
            self.simds();
            return self.account.settle(batch);
        }
        if lock(&self.queue).waiting.len() >= MOST_WAITING {
            self.join();
        }
        let (handed, mut next) = (self.arrivals.take(), lock(&self.queue).spares.pop().unwrap_or_default());
        for (simd, next) in next.iter_mut().enumerate() {
            let earlier = handed.as_ref().map_or(&self.account.simds.simds[simd].tracks, |handed| &handed[simd]);
            earlier.iter().enumerate().for_each(|(slot, track)| Track::of(next, slot).follow(track));
        }
        self.arrivals = Some(next);
        let was_served = {
            let mut queue = lock(&self.queue);
            queue.waiting.push_back((handed.unwrap_or_default(), batch));
            std::mem::replace(&mut queue.is_served, true)
        };
        if !was_served {
            self.join();
            let (account, queue) = (std::mem::take(&mut self.account), self.queue.clone());
            self.task = Some(workers::spawn(move || account.drain(&queue)));
        }
    }

    /// The charges by instruction, and the cycles of waiting whose exposure is an estimate.
    pub fn finish(mut self) -> (Vec<Charges>, u64) {
        let estimated = self.simds().simds.iter().map(|simd| simd.estimated).sum();
        (self.account.charges, estimated)
    }
}

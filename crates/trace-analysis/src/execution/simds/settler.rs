//! Settles batches in tasks, while the waves go on to fill the next.
//!
//! Batches are handed over together at a seam. The thread that has filled them is then free to settle them, and few rows
//! are left for the next one.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use trace_decoder::Slot;
use workers::{Task, lock};

use super::{Charges, SIMDS, Simds, Track};

/// Where there are no seams, batches are handed over in groups of this many.
const MOST_BATCHES: usize = 6;
/// This many groups may wait to be settled, and the tracks of this many to be filled again.
const MOST_GROUPS: usize = 3;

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
    /// The thread that last admitted rows.
    user: Option<ThreadId>,
}

impl Account {
    fn admit(&mut self, mut arrivals: Arrivals) -> Spare {
        for (simd, arrivals) in self.simds.simds.iter_mut().zip(&mut arrivals) {
            for (slot, later) in arrivals.iter_mut().enumerate() {
                Track::of(&mut simd.tracks, slot).append(later);
            }
        }
        Spare { arrivals, user: self.user.replace(thread::current().id()) }
    }

    fn settle(&mut self, batches: Vec<Batch>) {
        for batch in batches {
            batch.blames.into_iter().for_each(|Blame { slot, row, last }| self.simds.track(slot).blame(row, last));
            self.charges.resize_with(batch.instructions, Charges::default);
            self.simds.settle(batch.until, batch.long_batch, &mut self.charges);
        }
    }
}

#[derive(Debug, Default)]
struct Queue {
    waiting: VecDeque<(Arrivals, Vec<Batch>)>,
    spares: Vec<Spare>,
}

/// Empty tracks, and the thread whose cache holds their memory.
#[derive(Debug)]
struct Spare {
    arrivals: Arrivals,
    user: Option<ThreadId>,
}

impl Queue {
    /// Filling another core's memory can take twice as long, so new tracks are better until too many are spare.
    fn empty_tracks(&mut self) -> Arrivals {
        let own = self.spares.iter().rposition(|spare| spare.user == Some(thread::current().id()));
        let index = own.or((self.spares.len() >= MOST_GROUPS).then_some(0));
        index.map(|index| self.spares.remove(index).arrivals).unwrap_or_default()
    }
}

/// Its results are the same on any number of threads, since batches are settled one by one, in order.
#[derive(Debug, Default)]
pub(in crate::execution) struct Settler {
    /// Empty while it is `shared`.
    account: Box<Account>,
    shared: Arc<(Mutex<Box<Account>>, Mutex<Queue>)>,
    /// Those that are not yet handed over.
    batches: Vec<Batch>,
    /// Each settles the group that has waited longest.
    tasks: VecDeque<Task<()>>,
    /// The rows since the last group, while the account is `shared`.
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

    /// The SIMDs, with all rows so far and all batches settled.
    pub fn simds(&mut self) -> &mut Simds {
        if let Some(arrivals) = self.arrivals.take() {
            self.tasks.drain(..).for_each(Task::join);
            let (account, queue) = &*self.shared;
            std::mem::swap(&mut self.account, &mut lock(account));
            lock(queue).spares.push(self.account.admit(arrivals));
        }
        self.account.settle(std::mem::take(&mut self.batches));
        let tracks = self.account.simds.simds.iter_mut().flat_map(|simd| &mut simd.tracks);
        tracks.for_each(|track| track.rows.compact());
        &mut self.account.simds
    }

    pub fn add(&mut self, batch: Batch) {
        self.batches.push(batch);
        if self.batches.len() == MOST_BATCHES {
            self.hand_over();
        }
    }

    /// Has the batches so far settled.
    pub fn hand_over(&mut self) {
        if self.batches.is_empty() {
            return;
        }
        if workers::threads() == 1 {
            self.simds();
            return;
        }
        if self.tasks.len() == MOST_GROUPS {
            self.tasks.pop_front().into_iter().for_each(Task::join);
        }
        let (account, queue) = &*self.shared;
        let (handed, mut next) = (self.arrivals.take(), lock(queue).empty_tracks());
        for (simd, next) in next.iter_mut().enumerate() {
            let earlier = handed.as_ref().map_or(&self.account.simds.simds[simd].tracks, |handed| &handed[simd]);
            earlier.iter().enumerate().for_each(|(slot, track)| Track::of(next, slot).follow(track));
        }
        if handed.is_none() {
            std::mem::swap(&mut self.account, &mut lock(account));
        }
        self.arrivals = Some(next);
        lock(queue).waiting.push_back((handed.unwrap_or_default(), std::mem::take(&mut self.batches)));
        let shared = self.shared.clone();
        self.tasks.push_back(workers::spawn(move || {
            let (mut account, queue) = (lock(&shared.0), &shared.1);
            let Some((arrivals, batches)) = lock(queue).waiting.pop_front() else { return };
            let spare = account.admit(arrivals);
            lock(queue).spares.push(spare);
            account.settle(batches);
        }));
    }

    /// The charges by instruction, and the cycles of waiting whose exposure is an estimate.
    pub fn finish(mut self) -> (Vec<Charges>, u64) {
        let estimated = self.simds().simds.iter().map(|simd| simd.estimated).sum();
        (self.account.charges, estimated)
    }
}

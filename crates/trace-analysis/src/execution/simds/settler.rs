//! Lets another thread settle one batch while the waves go on to fill the next.

use trace_decoder::Slot;
use workers::Task;

use super::{Charges, SIMDS, Simds, Track};

/// A wave that waited at a barrier for another. See [`Track::blame`].
#[derive(Clone, Copy, Debug)]
pub(in crate::execution) struct Blame {
    pub slot: Slot,
    pub row: usize,
    pub last: Slot,
}

/// By SIMD and slot: rows that are yet to join those of the [`Simds`].
type Arrivals = [Vec<Track>; SIMDS];

/// What goes to the other thread.
#[derive(Debug, Default)]
struct Account {
    simds: Simds,
    /// By instruction.
    charges: Vec<Charges>,
    arrivals: Arrivals,
}

impl Account {
    fn admit_arrivals(&mut self) {
        for (simd, arrivals) in self.simds.simds.iter_mut().zip(&mut self.arrivals) {
            for (slot, later) in arrivals.iter_mut().enumerate() {
                Track::of(&mut simd.tracks, slot).append(later);
            }
        }
    }
}

/// Its results are the same on any number of threads, since no batch is cut before the one before it is done.
#[derive(Debug, Default)]
pub(in crate::execution) struct Settler {
    /// Empty while `task` has it.
    account: Box<Account>,
    task: Option<Task<Box<Account>>>,
    /// The rows since the last batch, once there has been another thread to hand it to.
    arrivals: Option<Arrivals>,
    /// How many rows the last batch left unswept, once it is done.
    unswept: usize,
}

impl Settler {
    /// Where the next rows of `slot` go.
    pub fn track(&mut self, slot: Slot) -> &mut Track {
        match &mut self.arrivals {
            Some(arrivals) => Track::of(&mut arrivals[usize::from(slot.simd())], slot.wave().into()),
            None => self.account.simds.track(slot),
        }
    }

    /// Waits for the last batch, and returns how many rows it left unswept.
    pub fn unswept(&mut self) -> usize {
        if let Some(task) = self.task.take() {
            self.account = task.join();
            self.unswept = self.account.simds.unswept();
        }
        self.unswept
    }

    /// The SIMDs, with all rows so far.
    pub fn simds(&mut self) -> &mut Simds {
        self.unswept();
        if let Some(arrivals) = self.arrivals.take() {
            self.account.arrivals = arrivals;
            self.account.admit_arrivals();
        }
        &mut self.account.simds
    }

    /// Has [`Simds::settle`] done, for a table of so many `instructions`.
    pub fn settle(&mut self, until: [u64; SIMDS], long_batch: usize, blames: Vec<Blame>, instructions: usize) {
        let settle = move |account: &mut Account| {
            account.admit_arrivals();
            blames.into_iter().for_each(|Blame { slot, row, last }| account.simds.track(slot).blame(row, last));
            account.charges.resize_with(instructions, Charges::default);
            account.simds.settle(until, long_batch, &mut account.charges);
        };
        if workers::threads() == 1 {
            self.simds();
            settle(&mut self.account);
            self.unswept = self.account.simds.unswept();
            return;
        }
        self.unswept();
        let mut account = std::mem::take(&mut self.account);
        let mut next = std::mem::take(&mut account.arrivals);
        let handed = self.arrivals.take();
        for (simd, next) in next.iter_mut().enumerate() {
            let earlier = handed.as_ref().map_or(&account.simds.simds[simd].tracks, |handed| &handed[simd]);
            earlier.iter().enumerate().for_each(|(slot, track)| Track::of(next, slot).follow(track));
        }
        (account.arrivals, self.arrivals) = (handed.unwrap_or_default(), Some(next));
        self.task = Some(workers::spawn(move || {
            settle(&mut account);
            account
        }));
    }

    /// The charges by instruction, and the cycles of waiting whose exposure is an estimate.
    pub fn finish(mut self) -> (Vec<Charges>, u64) {
        let estimated = self.simds().simds.iter().map(|simd| simd.estimated).sum();
        (self.account.charges, estimated)
    }
}

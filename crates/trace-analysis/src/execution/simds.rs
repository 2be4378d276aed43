//! Accounts for every cycle of each unit of the traced SIMDs.
//!
//! A unit is busy or idle. An idle cycle is charged to what the wave that issues the unit's next operation was doing.
//! If that wave was at a barrier, the cycle goes on to what the last wave to arrive was doing. If it had yet to start,
//! or there is none, the cycle goes to the resident wave in the lowest slot.
//!
//! Waves arrive in segments, out of step with each other, so their rows are held and settled in batches:
//!
//! 1. A sweep over a SIMD's rows in the order of their issue finds when each operation's unit had fallen idle.
//! 2. A walk back over each wave charges its rows with the idle time that its later operations ended. It serves all
//!    units at once, and so has no branch that depends on the timing.

use std::ops::Range;

use marker_resolver::time::Step;
use trace_decoder::{Cycles, Slot};

use super::Id;
use crate::pipeline::{SimdUnit, SimdUnits};

/// A figure for each [`SimdUnit`].
pub(crate) type PerUnit = [u64; SimdUnit::ALL.len()];

pub(super) const SIMDS: usize = 4;
/// Stands for the start of idle time that nothing claims.
const NEVER: u64 = u64::MAX;
/// The last wave at a barrier may have come from another one. Waves leave a barrier a few cycles apart, so that trail
/// can run in a circle, and is followed only this far.
const MOST_BARRIERS: u8 = 4;

// A row's key in the sweep is its time, its slot and its index there.
const INDEX_BITS: u32 = 21;
const SLOT_BITS: u32 = 5;
const TIME_SHIFT: u32 = INDEX_BITS + SLOT_BITS;

/// What one instruction meant to its SIMDs.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Charges {
    /// Cycles for which it kept its unit busy.
    pub busy: u64,
    /// Those of them in which no earlier operation kept any unit busy.
    pub worked: u64,
    /// Cycles of its stalls or waits in which no unit was busy.
    pub exposed: u64,
    /// Each unit's idle cycles while it stalled, waited or executed.
    pub idle: PerUnit,
    /// Each unit's idle cycles in the gap before it.
    pub idle_before: PerUnit,
    /// The part of `idle` that it was charged with as the last wave on the way to a barrier.
    pub via_barrier: PerUnit,
}

impl Charges {
    pub(super) fn merge(&mut self, other: &Charges) {
        self.busy += other.busy;
        self.worked += other.worked;
        self.exposed += other.exposed;
        for unit in 0..self.idle.len() {
            self.idle[unit] += other.idle[unit];
            self.idle_before[unit] += other.idle_before[unit];
            self.via_barrier[unit] += other.via_barrier[unit];
        }
    }
}

/// Adds to each unit's sum the part of `span` from that unit's time in `from` on.
#[inline(always)]
fn add_overlap(sums: &mut PerUnit, from: &PerUnit, span: Range<u64>) {
    for (sum, &from) in sums.iter_mut().zip(from) {
        *sum += span.end.saturating_sub(span.start.max(from));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Uses(SimdUnit),
    UsesNone,
    /// A wait at a barrier whose last wave is known, and is another: the one in this SIMD and slot.
    WaitsFor(u8),
    /// No instruction: the slot holds no wave from here on.
    Vacancy,
}

/// An instruction. Its time lasts until the gap before the next one.
#[derive(Clone, Copy, Debug)]
struct Held {
    issued: u64,
    /// When its unit had fallen idle, once the sweep has passed.
    unit_free: u64,
    gap: u32,
    held: u32,
    id: Id,
    unit_cycles: u16,
    unit: Option<SimdUnit>,
    /// With `unit`, its [`Role`] in a form that the sweep can use without a branch.
    link: u8,
}

impl Held {
    const NO_LINK: u8 = u8::MAX;
    const VACANCY: u8 = u8::MAX - 1;

    #[inline(always)]
    fn role(&self) -> Role {
        match (self.unit, self.link) {
            (Some(unit), _) => Role::Uses(unit),
            (None, Held::NO_LINK) => Role::UsesNone,
            (None, Held::VACANCY) => Role::Vacancy,
            (None, last) => Role::WaitsFor(last),
        }
    }

    #[inline(always)]
    fn tried(&self) -> u64 {
        self.issued - u64::from(self.held)
    }

    #[inline(always)]
    fn begin(&self) -> u64 {
        self.tried() - u64::from(self.gap)
    }
}

/// The rows of one slot's waves, in order of time.
#[derive(Debug, Default)]
pub(super) struct Track {
    rows: Vec<Held>,
    /// How many of `rows` the sweep has passed.
    swept: usize,
    /// How many rows came before `rows`.
    dropped: usize,
    /// The SIMD's cycles without work, up to the issue of the last row that was swept.
    workless: u64,
}

impl Track {
    /// Adds an instruction that holds `unit` for `cycles`.
    #[inline(always)]
    pub fn push(&mut self, step: &Step, id: Id, unit: Option<SimdUnit>, cycles: u32) {
        // Only a damaged trace has times that do not fit. The instruction before then gets the rest.
        let [gap, held] = [step.idle(), step.held()].map(|cycles| cycles.min(u32::MAX.into()) as u32);
        let unit_cycles = cycles.min(if unit.is_some() { u16::MAX.into() } else { 0 }) as u16;
        self.rows.push(Held {
            issued: step.issued.0,
            unit_free: NEVER,
            gap,
            held,
            id,
            unit_cycles,
            unit,
            link: Held::NO_LINK,
        });
    }

    /// Ends the slot's wave with the row before.
    pub fn vacate(&mut self) {
        if let Some(&last) = self.rows.last() {
            self.rows.push(Held { gap: 0, held: 0, unit_cycles: 0, unit: None, link: Held::VACANCY, ..last });
        }
    }

    /// Makes way for a wave that begins at `begin`, which a trace may put just before the end of the slot's last one.
    pub fn occupy(&mut self, begin: Cycles) {
        let overlapping = self.rows.iter_mut().rev().take_while(|row| row.issued > begin.0);
        for row in overlapping {
            let (from, tried) = (row.begin().min(begin.0), row.tried().min(begin.0));
            (row.issued, row.held, row.gap) = (begin.0, (begin.0 - tried) as u32, (tried - from) as u32);
        }
    }

    /// The number of the last row, for [`Simds::blame`].
    pub fn last_row(&self) -> usize {
        self.dropped + self.rows.len() - 1
    }

    /// How many of its rows have time before `time`.
    fn rows_before(&self, time: u64) -> usize {
        self.rows.partition_point(|row| row.begin() < time)
    }

    fn drop_before(&mut self, time: u64) {
        let count = self.rows_before(time).min(self.swept).saturating_sub(1);
        self.rows.drain(..count);
        (self.swept, self.dropped) = (self.swept - count, self.dropped + count);
        // One slot after another may hold most of the rows.
        if self.rows.capacity() > 64 << 10 {
            self.rows.shrink_to(4 * self.rows.len());
        }
    }
}

#[derive(Debug, Default)]
struct Simd {
    /// By slot.
    tracks: Vec<Track>,
    units: SimdUnits,
    /// The first issue, the end of all work so far, and the cycles between them in which no unit was busy.
    first_issue: Option<u64>,
    worked_until: u64,
    workless: u64,
    /// Rows that issued before this have been swept, unless their wave is late.
    settled: u64,
}

impl Simd {
    fn unswept(&self) -> usize {
        self.tracks.iter().map(|track| track.rows.len() - track.swept).sum()
    }

    fn free_from(&self) -> PerUnit {
        SimdUnit::ALL.map(|unit| self.units.free_from(unit).0)
    }

    /// Gives the units to the rows that issued before `until`. Returns those rows by slot, and the cycles of waiting
    /// whose exposure is an estimate.
    fn sweep(&mut self, until: u64, keys: &mut Vec<u64>, charges: &mut [Charges]) -> (Vec<Range<usize>>, u64) {
        let due = |track: &Track| {
            let unswept = &track.rows[track.swept..track.rows.len().min(1 << INDEX_BITS)];
            track.swept..track.swept + unswept.partition_point(|row| row.issued < until)
        };
        let batch: Vec<_> = self.tracks.iter().map(due).collect();
        let rows = || self.tracks.iter().zip(&batch).map(|(track, due)| &track.rows[due.clone()]);
        let Some(first) = rows().filter_map(|rows| Some(rows.first()?.issued)).min() else { return (batch, 0) };

        keys.clear();
        let mut estimated = 0;
        for (slot, (rows, due)) in (0u64..).zip(rows().zip(&batch)) {
            let time = |row: &Held| row.issued.saturating_sub(first).min(u64::MAX >> TIME_SHIFT);
            keys.extend(
                rows.iter().zip(due.clone()).map(|(row, at)| time(row) << TIME_SHIFT | slot << INDEX_BITS | at as u64),
            );
            if rows.first().is_some_and(|row| row.issued < self.settled) {
                let waits = rows.iter().filter(|row| row.unit.is_none());
                estimated += waits.map(|row| row.issued.min(self.settled).saturating_sub(row.tried())).sum::<u64>();
            }
        }
        // Each slot's keys are in order already, and the stable sort merges such runs.
        keys.sort();

        let origin = *self.first_issue.get_or_insert(first);
        let (mut units, mut worked_until, mut workless) = (self.units, self.worked_until.max(origin), self.workless);
        let (settled, usual_share) = (self.settled, workless as f64 / (worked_until - origin).max(1) as f64);
        for &key in keys.iter() {
            let track = &mut self.tracks[(key >> INDEX_BITS) as usize % (1 << SLOT_BITS)];
            let row = &mut track.rows[key as usize % (1 << INDEX_BITS)];
            let charges = &mut charges[row.id.index()];
            workless += row.issued.saturating_sub(worked_until);
            worked_until = worked_until.max(row.issued);

            // What the other waves did beside a late one is no longer known, so it gets their average.
            let late = if row.issued < settled { ((settled - row.issued) as f64 * usual_share) as u64 } else { 0 };
            let workless_then = workless.saturating_sub(late);
            charges.exposed += workless_then.saturating_sub(track.workless).min(row.held.into());
            track.workless = workless_then;

            let unit = row.unit;
            row.unit_free = units.free_from(unit).0;
            let busy = units.take(unit, Cycles(row.issued), row.unit_cycles.into());
            charges.busy += busy.end.0 - busy.start.0;
            charges.worked += busy.end.0.saturating_sub(worked_until);
            worked_until = worked_until.max(busy.end.0);
        }
        (self.units, self.worked_until, self.workless) = (units, worked_until, workless);
        self.tracks.iter_mut().zip(&batch).for_each(|(track, due)| track.swept = due.end);
        (batch, estimated)
    }
}

/// Why a slot's rows are charged.
#[derive(Clone, Copy, Debug)]
enum Claim {
    /// Its wave issues the next operation.
    NextIssue,
    /// No wave that issues one is resident, and the lower slots are vacant.
    Resident,
    /// Its wave came last to this barrier, which is so many barriers from the wave that issues next.
    Last(Id, u8),
}

/// The SIMDs of the traced compute unit.
#[derive(Debug, Default)]
pub(super) struct Simds {
    simds: [Simd; SIMDS],
    keys: Vec<u64>,
    /// Cycles of waiting whose exposure is an estimate.
    pub estimated: u64,
}

impl Simds {
    pub fn track(&mut self, slot: Slot) -> &mut Track {
        let (tracks, index) = (&mut self.simds[usize::from(slot.simd())].tracks, usize::from(slot.wave()));
        tracks.resize_with(tracks.len().max(index + 1), Track::default);
        &mut tracks[index]
    }

    /// The rows that wait to be settled.
    pub fn unswept(&self) -> usize {
        self.simds.iter().map(Simd::unswept).sum()
    }

    /// Says that `slot`'s wave, in the barrier of row number `row`, waited for the wave in `last`.
    pub fn blame(&mut self, slot: Slot, row: usize, last: Slot) {
        let track = self.track(slot);
        if let Some(row) = row.checked_sub(track.dropped).and_then(|at| track.rows.get_mut(at)) {
            row.link = last.simd() << SLOT_BITS | last.wave();
        }
    }

    /// For each SIMD that holds over `most` rows: a time that leaves just the last tenth for the waves that still run.
    pub fn overdue(&self, most: usize) -> [Option<u64>; SIMDS] {
        self.simds.each_ref().map(|simd| {
            let latest = simd.tracks.iter().filter_map(|track| Some(track.rows.last()?.issued)).max()?;
            let begin = simd.settled.max(simd.first_issue.unwrap_or(0));
            (simd.unswept() > most).then(|| latest - latest.saturating_sub(begin) / 10)
        })
    }

    /// Settles each SIMD up to its time in `until`, before which none of its waves will issue any more.
    ///
    /// A unit may stay idle for longer than rows can be held. So after a batch of `long_batch` rows or more, a unit
    /// that was idle for its whole second half is taken to have no next operation.
    pub fn settle(&mut self, until: [u64; SIMDS], long_batch: usize, charges: &mut [Charges]) {
        let mut batches = Vec::new();
        for (simd, until) in self.simds.iter_mut().zip(until) {
            let (batch, estimated) = simd.sweep(until, &mut self.keys, charges);
            batches.push(batch);
            self.estimated += estimated;
        }
        let is_long = batches.iter().flatten().map(Range::len).sum::<usize>() >= long_batch;
        for (index, (batch, until)) in batches.into_iter().zip(until).enumerate() {
            batch.into_iter().enumerate().for_each(|(slot, rows)| self.charge_batch([index, slot], rows, charges));
            let simd = &mut self.simds[index];
            let (begin, free) = (simd.settled.max(simd.first_issue.unwrap_or(until)), simd.free_from());
            simd.settled = simd.settled.max(until);
            if is_long || until == NEVER {
                let middle = if until == NEVER { NEVER } else { begin.midpoint(until) };
                let is_stale = |unit: &SimdUnit| free[*unit as usize] < middle;
                for unit in SimdUnit::ALL.into_iter().filter(is_stale) {
                    simd.units.take(unit, Cycles(until), 0);
                }
                let from = SimdUnit::ALL.map(|unit| if is_stale(&unit) { free[unit as usize] } else { NEVER });
                self.charge([index, 0], from, until, Claim::Resident, charges);
            }
        }
        let open = self.simds.iter().filter(|simd| !simd.tracks.is_empty()).flat_map(Simd::free_from).min();
        for simd in &mut self.simds {
            // A barrier's wave may be on another SIMD, but a SIMD that has fallen behind must not hold up the rest.
            let own = simd.free_from().into_iter().min().unwrap_or(0);
            let keep_from = if until.iter().all(|&time| time == until[0]) { open.unwrap_or(own) } else { own };
            simd.tracks.iter_mut().for_each(|track| track.drop_before(keep_from));
        }
    }

    /// Charges the idle time that a slot's newly swept rows ended.
    fn charge_batch(&self, [simd, slot]: [usize; 2], batch: Range<usize>, charges: &mut [Charges]) {
        let rows = &self.simds[simd].tracks[slot].rows[batch];
        let (mut from, mut end) = ([NEVER; SimdUnit::ALL.len()], 0);
        for row in rows.iter().rev() {
            let (tried, begin) = (row.tried(), row.begin());
            match row.role() {
                Role::Uses(unit) => {
                    let charges = &mut charges[row.id.index()];
                    add_overlap(&mut charges.idle, &from, tried..end);
                    // A row's own operation claims its stall, but not its execution.
                    charges.idle[unit as usize] += row.issued.saturating_sub(tried.max(row.unit_free));
                    from[unit as usize] = row.unit_free;
                }
                Role::UsesNone => add_overlap(&mut charges[row.id.index()].idle, &from, tried..end),
                Role::WaitsFor(_) => self.charge_row([simd, slot], row, &from, end, Claim::NextIssue, charges),
                Role::Vacancy => {
                    self.charge([simd, 0], from, end, Claim::Resident, charges);
                    from = [NEVER; _];
                }
            }
            if row.gap != 0 {
                add_overlap(&mut charges[row.id.index()].idle_before, &from, begin..tried);
            }
            end = begin;
        }
        self.charge([simd, slot], from, end, Claim::NextIssue, charges);
    }

    /// Charges each unit's time from its `from` up to `to` to what a slot's waves were doing.
    fn charge(&self, [simd, slot]: [usize; 2], from: PerUnit, to: u64, claim: Claim, charges: &mut [Charges]) {
        let (earliest, mut end) = (from.into_iter().min().unwrap_or(NEVER), to);
        let Some(track) = self.simds[simd].tracks.get(slot).filter(|_| earliest < to) else { return };
        for row in track.rows[..track.rows_before(to)].iter().rev() {
            if end <= earliest {
                return;
            }
            if let (Role::Vacancy, Claim::NextIssue) = (row.role(), claim) {
                break;
            }
            self.charge_row([simd, slot], row, &from, end, claim, charges);
            if row.gap != 0 {
                add_overlap(&mut charges[row.id.index()].idle_before, &from, row.begin()..row.tried().min(end));
            }
            end = row.begin();
        }
        self.charge_vacancy([simd, slot], &from, 0..end, claim, charges);
    }

    /// Charges a row's time up to `end`, without the gap before it.
    #[inline]
    fn charge_row(&self, at: [usize; 2], row: &Held, from: &PerUnit, end: u64, claim: Claim, charges: &mut [Charges]) {
        let mut span = row.tried()..end;
        match (row.role(), claim) {
            (Role::Vacancy, _) => return self.charge_vacancy(at, from, span, claim, charges),
            (_, Claim::Last(_, MOST_BARRIERS)) | (Role::Uses(_) | Role::UsesNone, _) => {}
            (Role::WaitsFor(last), _) => {
                let passed = if let Claim::Last(_, passed) = claim { passed } else { 0 };
                let last = [last >> SLOT_BITS, last % (1 << SLOT_BITS)].map(usize::from);
                let (from, left) = (from.map(|from| from.max(span.start)), row.issued.min(end));
                self.charge(last, from, left, Claim::Last(row.id, passed + 1), charges);
                span.start = row.issued;
            }
        }
        let Claim::Last(barrier, _) = claim else { return add_overlap(&mut charges[row.id.index()].idle, from, span) };
        let mut from = *from;
        // The last wave does this unit's own work on another SIMD, so the fault is how the barrier divides that work.
        if let Role::Uses(unit) = row.role() {
            let from = std::mem::replace(&mut from[unit as usize], NEVER);
            charges[barrier.index()].idle[unit as usize] += span.end.saturating_sub(span.start.max(from));
        }
        let charges = &mut charges[row.id.index()];
        add_overlap(&mut charges.idle, &from, span.clone());
        add_overlap(&mut charges.via_barrier, &from, span);
    }

    /// Passes on time for which a slot has no row.
    fn charge_vacancy(
        &self,
        [simd, slot]: [usize; 2],
        from: &PerUnit,
        span: Range<u64>,
        claim: Claim,
        charges: &mut [Charges],
    ) {
        let next = match claim {
            Claim::NextIssue => 0,
            Claim::Resident => slot + 1,
            Claim::Last(barrier, _) => return add_overlap(&mut charges[barrier.index()].idle, from, span),
        };
        self.charge([simd, next], from.map(|from| from.max(span.start)), span.end, Claim::Resident, charges);
    }
}

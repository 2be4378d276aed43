//! Gives rows their instructions.
//!
//! Tokens say what kind of instruction ran, never where. So the code is walked in step with the rows: taken and
//! not-taken tokens steer branches, and anchors give the address after a jump through registers. While the two agree,
//! a row costs a comparison and a load. Everything else is in [`Stitcher::reconcile`].

use std::cmp::Reverse;
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::classify::Class;
use crate::program::Link;
use crate::{Category, Code, Cycles, Flow, Header, Pc, ProblemKind, Program, Row, SiteId};

/// How many rows are compared to decide between two readings.
const LOOK_AHEAD: usize = 32;
/// How many instructions in a row may pass without a token.
const LONGEST_SILENCE: usize = 8;

/// The address of a row, as a PC token gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Anchor {
    pub(crate) row: usize,
    /// `None` while the PC token is awaited.
    pub(crate) pc: Option<Pc>,
    /// The row before it is a call or another jump through registers.
    pub(crate) follows_jump: bool,
}

/// Where in the code a wave's next row is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cursor {
    #[default]
    Lost,
    At(Pc),
    After {
        site: SiteId,
        jumped: bool,
    },
    InBarrier(SiteId),
}

impl Cursor {
    pub(crate) fn at(pc: Pc) -> Cursor {
        if pc == Pc::UNKNOWN { Cursor::Lost } else { Cursor::At(pc) }
    }

    /// The site that it stands behind or in.
    pub(crate) fn site(self) -> Option<SiteId> {
        match self {
            Cursor::After { site, .. } | Cursor::InBarrier(site) => Some(site),
            Cursor::Lost | Cursor::At(_) => None,
        }
    }

    /// The same place in another program, where its site is `site`.
    pub(crate) fn with_site(self, site: SiteId) -> Cursor {
        match self {
            Cursor::After { jumped, .. } => Cursor::After { site, jumped },
            Cursor::InBarrier(_) => Cursor::InBarrier(site),
            Cursor::Lost | Cursor::At(_) => self,
        }
    }

    fn after(site: SiteId) -> Cursor {
        Cursor::After { site, jumped: false }
    }
}

/// Stitches one segment of one wave, in place.
pub(crate) struct Stitcher<'a> {
    pub(crate) header: Header,
    pub(crate) program: &'a mut Program,
    pub(crate) code: &'a mut dyn Code,
    pub(crate) cursor: &'a mut Cursor,
    /// When the row before this segment ended.
    pub(crate) since: Cycles,
    pub(crate) rows: &'a mut [Row],
    /// Instructions that ran without a token, each with the index of the row that it comes before.
    pub(crate) added: &'a mut Vec<(usize, Row)>,
    pub(crate) problems: &'a mut Vec<(Cycles, ProblemKind)>,
}

impl Stitcher<'_> {
    /// Stitches the first `count` rows. The others are only looked at, to decide doubtful cases. `end` is given if the
    /// wave ended after them.
    pub(crate) fn stitch(&mut self, count: usize, anchors: &[Anchor], end: Option<Cycles>) {
        let (mut done, mut limit) = (0, self.rows.len());
        for anchor in anchors {
            if anchor.row >= count && count < self.rows.len() {
                limit = anchor.row;
                break;
            }
            self.stretch(done..anchor.row, anchor.row);
            if anchor.follows_jump {
                self.expect(done..anchor.row, |flow| matches!(flow, Flow::Call | Flow::IndirectJump));
            }
            done = anchor.row;
            *self.cursor = Cursor::at(anchor.pc.unwrap_or(Pc::UNKNOWN));
        }
        self.stretch(done..count, limit);
        // A wave that ends in its trap handler was killed there.
        if let Some(end) = end.filter(|_| self.rows.last().is_some_and(|row| row.category != Category::Context)) {
            let site = self.next_site().and_then(Result::ok).filter(|&site| self.program.site(site).flow == Flow::End);
            if site.is_none() {
                self.expect(done..count, |flow| flow == Flow::End);
            }
            if site.is_some() || (*self.cursor == Cursor::Lost && self.header.layout().rules.hides_end) {
                self.add_missing_end(site.unwrap_or(SiteId::UNKNOWN), end);
            }
        }
    }

    /// The last of `rows` is known to be a jump or an end. If its site is not, the code only seemed to fit.
    fn expect(&mut self, rows: Range<usize>, is_right: impl Fn(Flow) -> bool) {
        if let (Cursor::After { site, .. }, Some(last)) = (*self.cursor, self.rows[rows.clone()].last())
            && !is_right(self.program.site(site).flow)
        {
            self.withdraw(rows, last.time);
        }
    }

    /// `s_endpgm` may have no token, and from gfx10 on has none. It gets the time from the last row to the wave's end.
    fn add_missing_end(&mut self, site: SiteId, end: Cycles) {
        let time = self.end_before(self.rows.len()).min(end);
        let row = Row { time, duration: narrow(end.since(time)), stall: 0, site, category: Category::Message };
        self.added.push((self.rows.len(), row));
        *self.cursor = Cursor::Lost;
    }

    /// Stitches rows that rest on one anchor. Those up to `limit` do too.
    fn stretch(&mut self, rows: Range<usize>, limit: usize) {
        let mut done = rows.start;
        while done < rows.end {
            match *self.cursor {
                Cursor::Lost => return,
                Cursor::After { site, jumped } => done += self.follow_links(done..rows.end, site, jumped),
                _ => {}
            }
            if done < rows.end && !self.reconcile(done..limit) {
                self.withdraw(rows.start..done, self.rows[done].time);
            }
            done += 1;
        }
    }

    /// Takes rows for as long as they go the way that some wave went before. Returns how many.
    #[inline]
    fn follow_links(&mut self, rows: Range<usize>, mut site: SiteId, mut jumped: bool) -> usize {
        let (links, fall_throughs) = (self.program.links(), self.program.fall_throughs());
        let mut index = rows.start;
        while index < rows.end {
            let (next, category) = (links[site.index()].next[usize::from(jumped)], self.rows[index].category);
            match links[next.index()] {
                link if link.accepts >> category as u16 & 1 == 1 => {}
                Link { class: Class::ScaledMatrix, .. } if category == Category::Valu => {
                    add_scale_load(self.rows, index, end_before(self.rows, self.added, self.since, index));
                }
                _ => break,
            }
            (self.rows[index].site, site, jumped) = (next, next, category == Category::Jump);
            index += 1;
            if jumped {
                continue;
            }
            let straight = fall_through(&mut self.rows[index..rows.end], &fall_throughs[site.index() + 1..], site);
            (site, index) = (site.plus(straight), index + straight);
        }
        *self.cursor = Cursor::After { site, jumped };
        index - rows.start
    }

    fn next_site(&mut self) -> Option<Result<SiteId, Pc>> {
        match *self.cursor {
            Cursor::Lost => None,
            Cursor::At(pc) => Some(self.program.find(pc, self.code)),
            Cursor::After { site, jumped } => self.program.follow(site, jumped, self.code),
            Cursor::InBarrier(site) => self.program.follow(site, false, self.code),
        }
    }

    /// Finds the site of the first of `rows`, where links do not give it. False if the code cannot be what ran.
    fn reconcile(&mut self, rows: Range<usize>) -> bool {
        let Row { time, category, .. } = self.rows[rows.start];
        match (category, *self.cursor) {
            (Category::Context, _) => {}
            (Category::Unknown, _) => *self.cursor = Cursor::Lost,
            (Category::Immediate, Cursor::InBarrier(site)) => self.accept(rows.start, site),
            _ => {
                for _ in 0..LONGEST_SILENCE {
                    match self.next_site() {
                        Some(Ok(site)) if self.try_site(rows.clone(), site) => return true,
                        Some(Ok(site)) => {
                            *self.cursor = Cursor::after(site);
                            if !self.pass_silently(rows.clone(), site) {
                                break;
                            }
                        }
                        Some(Err(pc)) => {
                            self.problems.push((time, ProblemKind::MissingCode { pc }));
                            *self.cursor = Cursor::Lost;
                            return true;
                        }
                        None => break,
                    }
                }
                return false;
            }
        }
        true
    }

    /// Takes the sites away from the `rows` that led to a mismatch: wrong code can match for a while by chance.
    fn withdraw(&mut self, rows: Range<usize>, time: Cycles) {
        if let Cursor::After { site, .. } = std::mem::take(self.cursor) {
            self.problems.push((time, ProblemKind::CodeMismatch { pc: self.program.site(site).pc }));
        }
        self.added.truncate(self.added.partition_point(|&(index, _)| index < rows.start));
        self.rows[rows].iter_mut().for_each(|row| row.site = SiteId::UNKNOWN);
    }

    fn accept(&mut self, index: usize, site: SiteId) {
        self.rows[index].site = site;
        *self.cursor = Cursor::After { site, jumped: self.rows[index].category == Category::Jump };
    }

    fn end_before(&self, index: usize) -> Cycles {
        end_before(self.rows, self.added, self.since, index)
    }

    /// Accepts the first of `rows` as the token of `site`, if it can be.
    fn try_site(&mut self, rows: Range<usize>, site: SiteId) -> bool {
        let link = self.program.links()[site.index()];
        let (index, row, later) = (rows.start, self.rows[rows.start], rows.start + 1..rows.end);
        match (link.class, row.category) {
            _ if link.accepts >> row.category as u16 & 1 == 1 => {}
            (Class::Barrier, Category::Message) => {
                (self.rows[index].site, *self.cursor) = (site, Cursor::InBarrier(site));
                return true;
            }
            (Class::Barrier | Class::WideMove, Category::Immediate) => {}
            (Class::BarrierWait, Category::Immediate | Category::Message) if !self.header.omits_barrier_wait() => {}
            (Class::BarrierWait, Category::Immediate)
                if self.fit(site, later.clone()) > self.fit(site, rows.clone()) => {}
            // AMD's rule: the move takes two cycles, though its token says one.
            (Class::WideMove, Category::Valu) => {
                self.rows[index].duration = row.duration.max(row.stall.saturating_add(2))
            }
            (Class::ScaledMatrix, Category::Valu) => {
                let previous_end = self.end_before(index);
                add_scale_load(self.rows, index, previous_end);
            }
            (Class::Unknown, _) => {
                let (pc, mnemonic) = (self.program.site(site).pc, self.program.unknown_mnemonic(site));
                self.problems.push((row.time, ProblemKind::UnknownInstruction { pc, mnemonic }));
                if self.fit(site, later) < self.fit(site, rows) {
                    return false;
                }
            }
            _ if !later.is_empty() && self.is_swapped(index, site) => self.rows.swap(index, index + 1),
            _ => return false,
        }
        self.accept(index, site);
        true
    }

    /// gfx9's units report with different delays, so two neighbours can change places. AMD's decoder swaps them back
    /// too, and equal rows require it.
    fn is_swapped(&mut self, index: usize, site: SiteId) -> bool {
        let is = |program: &Program, site: SiteId, row: Row| {
            program.links()[site.index()].class == Class::Plain(row.category)
        };
        self.header.layout().rules.swaps_rows
            && is(self.program, site, self.rows[index + 1])
            && matches!(self.program.follow(site, false, self.code), Some(Ok(next)) if is(self.program, next, self.rows[index]))
    }

    /// Whether `site` can have run without a token, just before `rows`.
    fn pass_silently(&mut self, rows: Range<usize>, site: SiteId) -> bool {
        match self.program.links()[site.index()].class {
            Class::BarrierWait if self.header.omits_barrier_wait() => {
                let time = self.end_before(rows.start).min(self.rows[rows.start].time);
                // AMD's rule: the wait fills the gap before the next row, or else takes that row's first cycle.
                let next = &mut self.rows[rows.start];
                if next.time == time && next.duration > 1 {
                    *next = Row { time: time + 1, duration: next.duration - 1, ..*next };
                }
                let waited = narrow(next.time.since(time));
                self.added.push((
                    rows.start,
                    Row { time, duration: waited, stall: waited, site, category: Category::Immediate },
                ));
                true
            }
            Class::Unknown => true,
            Class::Hint(_) => self.fit(site, rows).rows == LOOK_AHEAD,
            _ => false,
        }
    }

    /// How well `rows` match the code after `site`.
    fn fit(&mut self, mut site: SiteId, rows: Range<usize>) -> Fit {
        let (mut jumped, mut stand_ins) = (false, 0);
        for (matched, row) in self.rows[rows].iter().take(LOOK_AHEAD).enumerate() {
            let so_far = Fit { rows: matched, stand_ins: Reverse(stand_ins) };
            let Some(Ok(next)) = self.program.follow(site, jumped, self.code) else { return so_far };
            let link = self.program.links()[next.index()];
            let fits = match link.class {
                // These could be read either way, so nothing behind them is evidence.
                Class::BarrierWait | Class::Barrier | Class::Unknown => break,
                Class::Plain(category @ (Category::Immediate | Category::Message))
                | Class::Hint(category @ Category::Immediate) => row.category == category,
                Class::ScaledMatrix | Class::WideMove => row.category == Category::Valu,
                _ => {
                    stand_ins += usize::from(row.category == Category::Immediate);
                    link.accepts >> row.category as u16 & 1 == 1
                }
            };
            if !fits {
                return so_far;
            }
            (site, jumped) = (next, row.category == Category::Jump);
        }
        Fit { rows: LOOK_AHEAD, stand_ins: Reverse(stand_ins) }
    }
}

/// The better reading is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// How many rows match: [`LOOK_AHEAD`] if none speaks against it.
    rows: usize,
    /// How many of those match only as an instruction that was skipped because no lane was active.
    stand_ins: Reverse<usize>,
}

/// Gives `rows` the sites after `last` for as long as those accept them, and returns how many.
#[inline(always)]
fn fall_through(rows: &mut [Row], accepted: &[u16], last: SiteId) -> usize {
    let mut taken = 0;
    let mut take = |(row, &accepts): (&mut Row, &u16)| {
        let is_accepted = u32::from(accepts) >> row.category as u32 & 1 == 1;
        if is_accepted {
            taken += 1;
            row.site = last.plus(taken);
        }
        is_accepted
    };
    // The loop's own steps would cost as much as the work.
    let whole = rows.len().min(accepted.len()) / 4 * 4;
    let ((fours, rest), (four_accepted, rest_accepted)) = (rows.split_at_mut(whole), accepted.split_at(whole));
    let mut fours = fours.as_chunks_mut::<4>().0.iter_mut().zip(four_accepted.as_chunks::<4>().0);
    let _ = fours.all(|(rows, accepted)| rows.iter_mut().zip(accepted).all(&mut take))
        && rest.iter_mut().zip(rest_accepted).all(&mut take);
    taken
}

/// When the row before `rows[index]` ended: one of them, one that was `added`, or the last of the segment before.
#[inline(always)]
fn end_before(rows: &[Row], added: &[(usize, Row)], since: Cycles, index: usize) -> Cycles {
    match added.last() {
        Some((before, row)) if *before == index => row.end(),
        _ => rows[..index].last().map_or(since, Row::end),
    }
}

/// Widens a scaled matrix instruction by the issue slot that loaded its scales, where its neighbours leave room.
/// The trace does not show that slot: the rule is AMD's, and equal rows require it.
#[inline(always)]
fn add_scale_load(rows: &mut [Row], index: usize, previous_end: Cycles) {
    let slot_if = |has_room| select_unpredictable(has_room, 4, 0u32);
    let next = rows.get(index + 1).map_or(Cycles(u64::MAX), |next| next.time);
    let row = &mut rows[index];
    let earlier = slot_if(row.time > previous_end);
    (row.time, row.duration) =
        (Cycles(row.time.0.saturating_sub(earlier.into())), row.duration.saturating_add(earlier));
    row.duration = row.duration.saturating_add(slot_if(row.end() < next));
}

/// Cuts a length to the 32 bits of a row, which hold about two seconds.
#[inline(always)]
pub(crate) fn narrow(cycles: u64) -> u32 {
    u32::try_from(cycles).unwrap_or(u32::MAX)
}

//! Gives rows their instructions.
//!
//! Tokens say what kind of instruction ran, never where. So the code is walked in step with the rows: taken and
//! not-taken tokens steer branches, and anchors give the address after a jump through registers. While the two agree,
//! a row costs a comparison and a load. Everything else is in [`Stitcher::reconcile`].

use crate::classify::Class;
use crate::{Category, Code, Cycles, Flow, Generation, Header, Pc, ProblemKind, Program, Row, SiteId};

/// How many rows are compared to decide between two readings.
const LOOK_AHEAD: usize = 32;
/// How many instructions in a row may pass without a token.
const LONGEST_SILENCE: usize = 8;

/// The address of a row, from outside the code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Anchor {
    pub(crate) row: usize,
    /// `None` while the PC token is awaited.
    pub(crate) pc: Option<Pc>,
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

    fn after(site: SiteId) -> Cursor {
        Cursor::After { site, jumped: false }
    }
}

/// Stitches one segment of one wave.
pub(crate) struct Stitcher<'a> {
    pub(crate) header: Header,
    pub(crate) program: &'a mut Program,
    pub(crate) code: &'a mut dyn Code,
    pub(crate) cursor: &'a mut Cursor,
    /// When the row before this segment ended.
    pub(crate) since: Cycles,
    pub(crate) out: &'a mut Vec<Row>,
    pub(crate) problems: &'a mut Vec<(Cycles, ProblemKind)>,
    /// Rows of `out` from here on rest on the same anchor.
    pub(crate) anchored: usize,
}

impl Stitcher<'_> {
    /// Stitches `rows[..count]`. The others are only looked at, to decide doubtful cases.
    pub(crate) fn stitch(&mut self, rows: &mut [Row], count: usize, anchors: &[Anchor]) {
        let (mut done, mut limit) = (0, rows.len());
        for anchor in anchors {
            if anchor.row >= count && count < rows.len() {
                limit = anchor.row;
                break;
            }
            self.stretch(&mut rows[done..anchor.row], anchor.row - done);
            (done, self.anchored) = (anchor.row, self.out.len());
            *self.cursor = Cursor::at(anchor.pc.unwrap_or(Pc::UNKNOWN));
        }
        self.stretch(&mut rows[done..limit], count - done);
    }

    /// From gfx10 on, `s_endpgm` often has no token. It gets the time from the last row to the wave's end.
    pub(crate) fn add_missing_end(&mut self, end: Cycles) {
        let site = match *self.cursor {
            Cursor::Lost if self.out.last().is_some_and(|row| row.category != Category::Message) => SiteId::UNKNOWN,
            _ => match self.next_site() {
                Some(Ok(site)) if self.program.site(site).flow == Flow::End => site,
                _ => return,
            },
        };
        let time = self.previous_end().min(end);
        self.out.push(Row { time, duration: narrow(end.since(time)), stall: 0, site, category: Category::Message });
    }

    fn stretch(&mut self, rows: &mut [Row], count: usize) {
        let mut done = 0;
        while done < count {
            match *self.cursor {
                Cursor::Lost => return self.out.extend_from_slice(&rows[done..count]),
                Cursor::After { site, jumped } => done += self.follow_links(&mut rows[done..count], site, jumped),
                _ => {}
            }
            if done < count {
                self.reconcile(&mut rows[done..]);
                done += 1;
            }
        }
    }

    /// Takes rows for as long as they go the way that some wave went before. Returns how many.
    #[inline]
    fn follow_links(&mut self, rows: &mut [Row], mut site: SiteId, mut jumped: bool) -> usize {
        let (links, sequels) = (self.program.links(), self.program.sequels());
        let mut taken = 0;
        while let Some(row) = rows.get_mut(taken) {
            let next = links[site.index()].next[usize::from(jumped)];
            if links[next.index()].accepts >> row.category as u16 & 1 == 0 {
                break;
            }
            (row.site, site, jumped) = (next, next, row.category == Category::Jump);
            taken += 1;
            if jumped {
                continue;
            }
            for (row, accepts) in rows[taken..].iter_mut().zip(&sequels[site.index() + 1..]) {
                if accepts >> row.category as u16 & 1 == 0 {
                    break;
                }
                site = site.plus(1);
                row.site = site;
                taken += 1;
            }
        }
        self.out.extend_from_slice(&rows[..taken]);
        *self.cursor = Cursor::After { site, jumped };
        taken
    }

    fn next_site(&mut self) -> Option<Result<SiteId, Pc>> {
        match *self.cursor {
            Cursor::Lost => None,
            Cursor::At(pc) => Some(self.program.find(pc, self.code)),
            Cursor::After { site, jumped } => self.program.follow(site, jumped, self.code),
            Cursor::InBarrier(site) => self.program.follow(site, false, self.code),
        }
    }

    /// Finds the site of `rows[0]`, where links do not give it.
    fn reconcile(&mut self, rows: &mut [Row]) {
        match (rows[0].category, *self.cursor) {
            (Category::Context, _) => return self.out.push(rows[0]),
            (Category::Unknown, _) => return self.lose(rows[0]),
            (Category::Immediate, Cursor::InBarrier(site)) => return self.accept(rows[0], site),
            _ => {}
        }
        for _ in 0..LONGEST_SILENCE {
            let site = match self.next_site() {
                Some(Ok(site)) => site,
                Some(Err(pc)) => {
                    self.problems.push((rows[0].time, ProblemKind::MissingCode { pc }));
                    return self.lose(rows[0]);
                }
                None => break,
            };
            if self.try_site(rows, site) {
                return;
            }
            *self.cursor = Cursor::after(site);
            if !self.pass_silently(rows, site) {
                break;
            }
        }
        if let Cursor::After { site, .. } = *self.cursor {
            self.problems.push((rows[0].time, ProblemKind::CodeMismatch { pc: self.program.site(site).pc }));
        }
        // Other code matches for a while by chance, so what led here is no fact either.
        self.out[self.anchored..].iter_mut().for_each(|row| row.site = SiteId::UNKNOWN);
        self.lose(rows[0]);
    }

    fn accept(&mut self, row: Row, site: SiteId) {
        self.out.push(Row { site, ..row });
        *self.cursor = Cursor::After { site, jumped: row.category == Category::Jump };
    }

    fn lose(&mut self, row: Row) {
        self.out.push(row);
        *self.cursor = Cursor::Lost;
    }

    fn previous_end(&self) -> Cycles {
        self.out.last().map_or(self.since, Row::end)
    }

    /// Accepts `rows[0]` as the token of `site`, if it can be.
    fn try_site(&mut self, rows: &mut [Row], site: SiteId) -> bool {
        let link = self.program.links()[site.index()];
        let mut row = rows[0];
        match (link.class, row.category) {
            _ if link.accepts >> row.category as u16 & 1 == 1 => {}
            (Class::Barrier, Category::Message) => {
                self.accept(row, site);
                *self.cursor = Cursor::InBarrier(site);
                return true;
            }
            (Class::Barrier, Category::Immediate) | (Class::WideMove, Category::Immediate) => {}
            (Class::BarrierWait, Category::Immediate | Category::Message) if !self.header.omits_barrier_wait() => {}
            (Class::BarrierWait, Category::Immediate) if self.fit(site, &rows[1..]) > self.fit(site, rows) => {}
            (Class::WideMove, Category::Valu) => row.duration = row.duration.max(row.stall.saturating_add(2)),
            (Class::ScaledMatrix, Category::Valu) => row = self.with_scale_load(row, rows.get(1)),
            (Class::Unknown, _) => {
                let (pc, mnemonic) = (self.program.site(site).pc, self.program.unknown_mnemonic(site));
                self.problems.push((row.time, ProblemKind::UnknownInstruction { pc, mnemonic }));
                if self.fit(site, &rows[1..]) < self.fit(site, rows) {
                    return false;
                }
            }
            _ if self.is_swapped(rows, site) => {
                rows.swap(0, 1);
                row = rows[0];
            }
            _ => return false,
        }
        self.accept(row, site);
        true
    }

    /// gfx9's units report with different delays, so two neighbours can change places.
    fn is_swapped(&mut self, rows: &[Row], site: SiteId) -> bool {
        let class = |program: &Program, site: SiteId| program.links()[site.index()].class;
        self.header.generation == Generation::Gfx9
            && rows.get(1).is_some_and(|second| class(self.program, site) == Class::Plain(second.category))
            && matches!(self.program.follow(site, false, self.code),
                Some(Ok(next)) if class(self.program, next) == Class::Plain(rows[0].category))
    }

    /// Whether `site` can have run without a token, just before `rows`.
    fn pass_silently(&mut self, rows: &mut [Row], site: SiteId) -> bool {
        match self.program.links()[site.index()].class {
            Class::BarrierWait if self.header.omits_barrier_wait() => {
                let next = &mut rows[0];
                let time = self.previous_end().min(next.time);
                if next.time == time && next.duration > 1 {
                    *next = Row { time: time + 1, duration: next.duration - 1, ..*next };
                }
                let waited = narrow(next.time.since(time));
                self.out.push(Row { time, duration: waited, stall: waited, site, category: Category::Immediate });
                true
            }
            Class::Unknown => true,
            // Hints and cache controls may be dropped before the sequencer sees them, but only the rows can show it.
            Class::Plain(Category::Immediate | Category::Vmem) => self.fit(site, rows) == LOOK_AHEAD,
            _ => false,
        }
    }

    /// How many of `rows` match the code after `site`: [`LOOK_AHEAD`] if none speaks against it.
    fn fit(&mut self, mut site: SiteId, rows: &[Row]) -> usize {
        let mut jumped = false;
        for (matched, row) in rows.iter().take(LOOK_AHEAD).enumerate() {
            let Some(Ok(next)) = self.program.follow(site, jumped, self.code) else { return matched };
            let link = self.program.links()[next.index()];
            let fits = match link.class {
                // These could be read either way, so nothing behind them is evidence.
                Class::BarrierWait | Class::Barrier | Class::Unknown => break,
                Class::Plain(category @ (Category::Immediate | Category::Message)) => row.category == category,
                Class::ScaledMatrix | Class::WideMove => row.category == Category::Valu,
                _ => link.accepts >> row.category as u16 & 1 == 1,
            };
            if !fits {
                return matched;
            }
            (site, jumped) = (next, row.category == Category::Jump);
        }
        LOOK_AHEAD
    }

    /// Widens a scaled matrix instruction by the issue slot that loaded its scales, where its neighbours leave room.
    fn with_scale_load(&self, mut row: Row, next: Option<&Row>) -> Row {
        const SLOT: u32 = 4;
        let next = next.map_or(Cycles(u64::MAX), |next| next.time);
        if row.time > self.previous_end() {
            row.time = Cycles(row.time.0.saturating_sub(SLOT.into()));
            row.duration = row.duration.saturating_add(SLOT);
            if row.end() < next {
                row.duration = row.duration.saturating_add(SLOT);
            }
        } else if row.end() + SLOT.into() <= next {
            row.duration = row.duration.saturating_add(SLOT);
        }
        row
    }
}

/// A row's lengths stop at two seconds or so.
#[inline(always)]
pub(crate) fn narrow(cycles: u64) -> u32 {
    u32::try_from(cycles).unwrap_or(u32::MAX)
}

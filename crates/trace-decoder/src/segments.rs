//! From the engine's rows to the sink's segments: keeps each wave's place in its code, and has its rows stitched.

use rustc_hash::FxHashSet;

use crate::engine::TRACED_SLOTS;
use crate::stitch::{Anchor, Cursor, Stitcher};
use crate::*;

/// Flaws in the code are reported once per address. Past this many, only mismatches are still reported, since the size
/// of the code bounds their number.
pub const MOST_CODE_PROBLEMS: usize = 1000;

/// What the engine knows of a segment, apart from its lists.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SegmentHead {
    /// Among the traced slots.
    pub(crate) index: usize,
    pub(crate) wave: Wave,
    /// Where in the trace the wave first showed.
    pub(crate) offset: u64,
    /// How many of the rows belong to it. The rest come again in the next segment, and are only looked at.
    pub(crate) rows: usize,
    pub(crate) is_last: bool,
    /// On the last segment: when the wave ended, if the trace says.
    pub(crate) ended: Option<Cycles>,
}

/// A stretch of a wave whose rows have no sites yet.
pub(crate) struct RawSegment<'a> {
    pub(crate) head: SegmentHead,
    /// A wave's last rows are followed by a spare one, since its end mostly has no token.
    pub(crate) rows: &'a mut [Row],
    pub(crate) anchors: &'a [Anchor],
    pub(crate) words: &'a [ShaderData],
}

/// How far a wave is stitched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WaveStitch {
    cursor: Cursor,
    /// When its last delivered row ended.
    reached: Cycles,
    /// How many segments were delivered.
    pub(crate) segments: u64,
    /// Stands for its next row, which has changed places with the one before.
    swapped: Option<Row>,
}

impl WaveStitch {
    /// None of its later rows begins before this.
    pub(crate) fn earliest(&self) -> Cycles {
        self.swapped.map_or(self.reached, |row| row.time.min(self.reached))
    }
}

/// A [`WaveStitch`] that names no site, so that any decoder can resume it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SavedStitch {
    pub(crate) index: usize,
    pub(crate) stitch: WaveStitch,
    /// Stands for the site of its cursor.
    pc: Pc,
}

/// Stitches the waves of some slots. It keeps its [`Program`] from one trace to the next.
#[derive(Debug)]
pub(crate) struct Stitching {
    pub(crate) program: Program,
    /// By traced slot: its wave, between the first segment and the last.
    pub(crate) waves: [Option<WaveStitch>; TRACED_SLOTS],
    reported: FxHashSet<(std::mem::Discriminant<ProblemKind>, Pc)>,
    added: Vec<(usize, Row)>,
    /// A segment's rows together with the `added` ones.
    merged: Vec<Row>,
    problems: Vec<(Cycles, ProblemKind)>,
}

impl Default for Stitching {
    fn default() -> Stitching {
        let (program, reported, added, merged, problems) = Default::default();
        Stitching { program, waves: [None; _], reported, added, merged, problems }
    }
}

impl Stitching {
    /// Gets ready for a trace with this header.
    pub(crate) fn prepare(&mut self, header: Header) {
        self.program.set_generation(header.generation);
        self.waves.fill(None);
        self.reported.clear();
    }

    /// Stitches `segment` in place, and gives it to `sink`.
    pub(crate) fn deliver(
        &mut self,
        header: Header,
        segment: RawSegment<'_>,
        code: &mut dyn Code,
        sink: &mut dyn Sink,
    ) {
        let RawSegment {
            head: SegmentHead { index, wave, offset, rows: count, is_last, ended },
            rows: room,
            anchors,
            words,
        } = segment;
        let rows = if is_last { &mut room[..count] } else { &mut *room };
        let first =
            WaveStitch { cursor: Cursor::at(wave.launch.entry), reached: wave.begin, segments: 0, swapped: None };
        let WaveStitch { mut cursor, reached: since, segments, swapped } = self.waves[index].unwrap_or(first);
        // The rows that are held back stay the engine's, whether these are its own or a copy.
        let held = rows.get(count).copied();
        swapped.into_iter().zip(&mut *rows).for_each(|(swapped, row)| *row = swapped);
        let (program, added, problems) = (&mut self.program, &mut self.added, &mut self.problems);
        Stitcher { header, program, code, cursor: &mut cursor, since, rows, added, problems }
            .stitch(count, anchors, ended);
        let swapped = held.and_then(|held| Some(std::mem::replace(&mut rows[count], held)).filter(|&row| row != held));

        let rows = match self.added.pop_if(|&mut (index, _)| is_last && index == count) {
            Some((_, end)) => {
                room[count] = end;
                &room[..=count]
            }
            None => &room[..count],
        };
        let rows = with_added(rows, &mut self.added, &mut self.merged);
        let reached = rows.last().map_or(since, Row::end);
        let end = is_last.then(|| match ended {
            Some(time) => WaveEnd { time: time.max(wave.begin), cut_off: false },
            None => WaveEnd { time: words.last().map_or(reached, |word| word.time.max(reached)), cut_off: true },
        });
        self.waves[index] = (!is_last).then_some(WaveStitch { cursor, reached, segments: segments + 1, swapped });
        sink.wave(&WaveSegment { wave: &wave, is_first: segments == 0, rows, shader_data: words, end }, &self.program);

        for (time, kind) in self.problems.drain(..) {
            if let ProblemKind::MissingCode { pc }
            | ProblemKind::CodeMismatch { pc }
            | ProblemKind::UnknownInstruction { pc, .. } = kind
                && (self.reported.len() < MOST_CODE_PROBLEMS || matches!(kind, ProblemKind::CodeMismatch { .. }))
                && self.reported.insert((std::mem::discriminant(&kind), pc))
            {
                sink.problem(Problem { offset, time, slot: Some(wave.slot), kind });
            }
        }
    }

    pub(crate) fn save(&self) -> impl Iterator<Item = SavedStitch> {
        self.waves.iter().enumerate().filter_map(|(index, &stitch)| {
            let pc = stitch?.cursor.site().map_or(Pc::UNKNOWN, |site| self.program.site(site).pc);
            Some(SavedStitch { index, stitch: stitch?, pc })
        })
    }

    /// Forgets its waves, and goes on with the `saved` ones.
    pub(crate) fn resume(&mut self, saved: &[SavedStitch], code: &mut dyn Code) {
        self.waves.fill(None);
        for &SavedStitch { index, stitch, pc } in saved {
            let cursor = match stitch.cursor.site() {
                Some(_) => self.program.find(pc, code).map_or(Cursor::Lost, |site| stitch.cursor.with_site(site)),
                None => stitch.cursor,
            };
            self.waves[index] = Some(WaveStitch { cursor, ..stitch });
        }
    }
}

/// `rows`, with each of `added` before the one at its index.
fn with_added<'a>(rows: &'a [Row], added: &mut Vec<(usize, Row)>, merged: &'a mut Vec<Row>) -> &'a [Row] {
    if added.is_empty() {
        return rows;
    }
    merged.clear();
    let mut copied = 0;
    for (index, row) in added.drain(..) {
        merged.extend_from_slice(&rows[std::mem::replace(&mut copied, index)..index]);
        merged.push(row);
    }
    merged.extend_from_slice(&rows[copied..]);
    merged
}

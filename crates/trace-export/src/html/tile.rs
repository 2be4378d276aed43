//! A tile: every instruction and span of one trace that touches a stretch of time. web/page/timeline/tile.js reads it.
//!
//! It is a sequence of [varints](super::varint). A list is its length and then its items. Each field of instructions and
//! spans has a column of its own, because a loop then repeats within each, and gzip leaves about a byte an instruction.
//!
//! | List | Each item |
//! |---|---|
//! | Sites | Code object plus one, or 0 without a PC; address; kind; whether its stall is a wait |
//! | Slots | Slot; number of rows; six columns; a list of waves; a list of waits, each with a list of loads |
//! | Meetings | A list of the slots and rows that met at a barrier |
//! | Rows of spans | Slot; depth; number of spans; five columns |

use std::ops::Range;

use marker_resolver::Place;
use rustc_hash::FxHashMap;
use trace_analysis::pipeline::SimdUnit;
use trace_decoder::{SiteId, Slot};

use super::samples::Slice;
use super::stretch::{Executed, SlotRows, Stretch};
use super::varint::Writer;

/// `slices` are in order of slot, depth and time.
pub(super) fn encode(stretch: &Stretch, slices: &[Slice], time: &Range<u64>) -> Vec<u8> {
    let slots = stretch.slots.iter().map(|(&slot, all)| (slot, all, touching(&all.rows, time)));
    let slots: Vec<_> = slots.filter(|(.., rows)| !rows.is_empty()).collect();
    let (mut sites, mut body) = (SiteTable::default(), Writer::default());
    body.list(slots.iter(), |out, (slot, all, rows)| write_slot(out, *slot, all, rows.clone(), &mut sites));

    let locate = |&(slot, row): &(Slot, usize)| {
        let position = slots.iter().position(|(other, _, rows)| *other == slot && rows.contains(&row))?;
        Some([position, row - slots[position].2.start])
    };
    let meetings = stretch.meetings.iter().filter(|members| locate(&members[0]).is_some());
    body.list(Vec::from_iter(meetings).into_iter(), |out, members| {
        let located = Vec::from_iter(members.iter().filter_map(locate));
        out.list(located.into_iter(), |out, numbers| numbers.into_iter().for_each(|number| out.number(number as u64)));
    });
    write_spans(&mut body, slices);

    let mut tile = Writer::default();
    tile.list(sites.list.iter(), |out, &(site, kind, is_wait)| {
        let place = stretch.places[site.index()];
        let (object, address) = place.map_or((0, 0), |Place { object, address }| (object.index() as u64 + 1, address));
        [object, address, kind.into(), is_wait.into()].into_iter().for_each(|number| out.number(number));
    });
    tile.0.extend(body.0);
    tile.0
}

/// The rows that begin within `time`, and the last few before it if they or their units last into it.
fn touching(rows: &[Executed], time: &Range<u64>) -> Range<usize> {
    /// No more operations of one wave are under way at once.
    const MOST_UNDER_WAY: usize = 64;
    let lasts = |it: &Executed| it.row.end().max(it.row.issued() + (it.queued + it.held).into()).0 > time.start;
    let [first, end] = [time.start, time.end].map(|edge| rows.partition_point(|it| it.row.time.0 < edge));
    (first.saturating_sub(MOST_UNDER_WAY)..first).find(|&row| lasts(&rows[row])).unwrap_or(first)..end
}

/// Numbers the sites of a tile in the order in which they first ran, so that the next is most often the one after.
#[derive(Default)]
struct SiteTable {
    list: Vec<(SiteId, u8, bool)>,
    numbers: FxHashMap<(SiteId, u8, bool), u64>,
}

impl SiteTable {
    fn number(&mut self, executed: &Executed) -> u64 {
        let kind = executed.unit.map_or(SimdUnit::ALL.len() as u8, |unit| unit as u8);
        *self.numbers.entry((executed.row.site, kind, executed.row.is_wait())).or_insert_with_key(|&key| {
            self.list.push(key);
            self.list.len() as u64 - 1
        })
    }
}

fn write_slot(out: &mut Writer, slot: Slot, all: &SlotRows, range: Range<usize>, sites: &mut SiteTable) {
    let rows = &all.rows[range.clone()];
    out.number(slot.index() as u64);
    out.number(rows.len() as u64);
    out.column(gaps(rows.iter().map(|it| sites.number(it)).map(|site| site..site)));
    out.column(gaps(rows.iter().map(|it| it.row.time.0..it.row.issued().0)));
    out.column(rows.iter().map(|it| it.row.stall.into()));
    out.column(rows.iter().map(|it| u64::from(it.row.duration).wrapping_sub(it.row.stall.into())));
    out.column(rows.iter().map(|it| it.queued.into()));
    out.column(rows.iter().map(|it| it.held.into()));

    let [first, end] = [range.start + 1, range.end].map(|edge| all.waves.partition_point(|&(row, _)| row < edge));
    out.list(all.waves[first - 1..end].iter(), |out, &(row, number)| {
        out.number(row.saturating_sub(range.start) as u64);
        out.number(number);
    });

    let [first, end] = [range.start, range.end].map(|edge| all.loads.partition_point(|&(wait, _)| wait < edge));
    let mut previous = range.start;
    out.list(Vec::from_iter(all.loads[first..end].chunk_by(|a, b| a.0 == b.0)).into_iter(), |out, loads| {
        let wait = loads[0].0;
        out.number((wait - std::mem::replace(&mut previous, wait)) as u64);
        // A load is named by how many rows back it lies. One before the tile also needs its time and site.
        out.list(loads.iter(), |out, &(_, load)| {
            out.number((wait - load) as u64);
            if load < range.start {
                out.number(all.rows[load].row.issued().0);
                out.number(sites.number(&all.rows[load]));
            }
        });
    });
}

/// `slices` are in order of slot, depth and time.
pub(super) fn write_spans(out: &mut Writer, slices: &[Slice]) {
    out.list(
        Vec::from_iter(slices.chunk_by(|a, b| (a.slot, a.depth) == (b.slot, b.depth))).into_iter(),
        write_span_row,
    );
}

fn write_span_row(out: &mut Writer, slices: &[Slice]) {
    out.number(slices[0].slot.into());
    out.number(slices[0].depth.into());
    out.number(slices.len() as u64);
    out.column(gaps(slices.iter().map(|slice| slice.begin..slice.end)));
    out.column(slices.iter().map(|slice| slice.end - slice.begin));
    out.column(slices.iter().map(|slice| slice.scope.into()));
    out.column(slices.iter().map(|slice| slice.flags.into()));
    out.column(gaps(slices.iter().map(|slice| slice.trip..slice.trip)));
}

/// How far each range begins after the end of the one before.
fn gaps(ranges: impl Iterator<Item = Range<u64>>) -> impl Iterator<Item = u64> {
    ranges.scan(0, |end, range| Some(range.start.wrapping_sub(std::mem::replace(end, range.end))))
}

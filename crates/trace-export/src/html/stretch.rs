//! The instructions of a stretch of one trace, with the units that they held, and what their waits and barriers were for.

use std::collections::BTreeMap;
use std::ops::Range;

use capture::{Capture, CodeMap, Error, Place, Reader, Trace};
use gpu_table::{Architecture, Class, Kind};
use rustc_hash::FxHashSet;
use trace_analysis::pipeline::{Awaited, Barriers, Pending, SimdUnit, SimdUnits, Stay};
use trace_decoder::{Category, Cycles, Pc, Program, Row, Slot, WaveSegment};

use super::activity::{LANES, simd_index};
use super::operations::Operations;

/// What the first pass learnt about a trace's rows.
#[derive(Debug)]
pub(super) struct RowOrigin {
    pub architecture: Option<&'static Architecture>,
    /// Of the kernels that are selected, and whose waves have instructions.
    pub entries: FxHashSet<Pc>,
}

impl RowOrigin {
    /// [`Reader::window`] for the waves that the first pass took.
    pub fn window(
        &self,
        capture: &Capture,
        reader: &mut Reader,
        trace: &Trace,
        time: Range<Cycles>,
        mut rows: impl FnMut(&WaveSegment<'_>, &Program, &CodeMap<'_>),
    ) -> Result<(), Error> {
        if self.entries.is_empty() {
            return Ok(());
        }
        reader.window(capture, trace, time, |segment, program, code| {
            if self.entries.contains(&segment.wave.launch.entry) {
                rows(segment, program, code);
            }
        })
    }
}

#[derive(Default)]
pub(super) struct Stretch {
    pub slots: BTreeMap<Slot, SlotRows>,
    /// By site index.
    pub places: Vec<Option<Place>>,
    /// The rows at which waves left one barrier together. That of the wave that came last is first.
    pub meetings: Vec<Vec<(Slot, usize)>>,
}

/// The instructions of the waves of one slot.
#[derive(Default)]
pub(super) struct SlotRows {
    pub rows: Vec<Executed>,
    /// The first row and the number of each wave.
    pub waves: Vec<(usize, u64)>,
    /// Each wait's row with that of a load that it waited for, in order.
    pub loads: Vec<(usize, usize)>,
    pending: Pending<usize>,
    /// When the wave came to the barrier that it has yet to leave.
    arrived: Option<Cycles>,
}

#[derive(Clone, Copy)]
pub(super) struct Executed {
    pub row: Row,
    pub unit: Option<SimdUnit>,
    /// The cycles from its issue until it took its unit, and those for which it then held it.
    pub queued: u32,
    pub held: u32,
}

impl Stretch {
    /// Decodes the rows that touch `time`.
    pub fn read(
        capture: &Capture,
        reader: &mut Reader,
        trace: &Trace,
        origin: &RowOrigin,
        time: Range<Cycles>,
    ) -> Result<Stretch, Error> {
        let mut builder = Builder::default();
        origin.window(capture, reader, trace, time, |segment, program, code| {
            builder.add(segment, program, code, capture, origin.architecture);
        })?;
        Ok(builder.finish())
    }
}

#[derive(Default)]
struct Builder {
    stretch: Stretch,
    operations: Operations,
    awaited: Vec<Awaited<usize>>,
    barriers: Barriers<usize>,
}

impl Builder {
    fn add(
        &mut self,
        segment: &WaveSegment<'_>,
        program: &Program,
        code: &CodeMap<'_>,
        capture: &Capture,
        architecture: Option<&'static Architecture>,
    ) {
        let places = &mut self.stretch.places;
        places.extend(program.sites()[places.len()..].iter().map(|site| code.locate(site.pc)));
        let wave = segment.wave;
        let slot = self.stretch.slots.entry(wave.slot).or_default();
        if slot.waves.last().is_none_or(|&(_, number)| number != wave.number) {
            slot.waves.push((slot.rows.len(), wave.number));
            slot.pending.clear();
            slot.arrived = None;
        }
        for row in segment.rows {
            self.operations.look_up(row, capture, || places[row.site.index()].zip(architecture));
            let &(ref operation, unit) = self.operations.of(row);
            let index = slot.rows.len();
            slot.rows.push(Executed { row: *row, unit, queued: 0, held: operation.cycles(row) });

            self.awaited.clear();
            slot.pending.follow(operation, index, row.issued(), &mut self.awaited);
            self.awaited.sort_by_key(|load| load.instruction);
            slot.loads.extend(self.awaited.iter().map(|load| (index, load.instruction)));

            if operation.class == Class::Barrier {
                let kind = program.site(row.site).kind;
                // The entry of a gfx9 barrier is a message, and a second row is its exit.
                if kind == Kind::BarrierSignal || (kind == Kind::Barrier && row.category == Category::Message) {
                    slot.arrived = Some(row.time);
                } else if matches!(kind, Kind::Barrier | Kind::BarrierWait) {
                    let (arrived, workgroup) = (slot.arrived.take().unwrap_or(row.time), wave.launch.workgroup);
                    self.barriers.push(Stay { slot: wave.slot, workgroup, arrived, left: row.issued(), about: index });
                }
            }
        }
    }

    fn finish(mut self) -> Stretch {
        let mut stretch = self.stretch;
        self.barriers.settle(u64::MAX, |stays, last| {
            let others = stays.iter().filter(|stay| stay.slot != last.slot);
            let members: Vec<_> = [last].into_iter().chain(others).map(|stay| (stay.slot, stay.about)).collect();
            stretch.meetings.extend((members.len() > 1).then_some(members));
        });
        let mut slots: Vec<_> = stretch.slots.iter_mut().collect();
        for simd in slots.chunk_by_mut(|a, b| simd_index(*a.0) == simd_index(*b.0)) {
            take_units(simd.iter_mut().flat_map(|(_, slot)| &mut slot.rows));
        }
        stretch
    }
}

/// Works out when the instructions of one SIMD held their units.
fn take_units<'a>(rows: impl Iterator<Item = &'a mut Executed>) {
    let mut with_lane = Vec::new();
    for executed in rows {
        if executed.unit.is_some_and(|unit| (unit as usize) < LANES) {
            with_lane.push((executed.row.issued(), executed));
        } else {
            executed.held = 0;
        }
    }
    with_lane.sort_by_key(|&(issued, _)| issued);
    let mut units = SimdUnits::default();
    for (issued, executed) in with_lane {
        let time = units.take(executed.unit, issued, executed.held);
        (executed.queued, executed.held) = (time.start.since(issued) as u32, time.end.since(time.start) as u32);
    }
}

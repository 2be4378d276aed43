//! The instructions of a stretch of one trace, with the units that they held, and what their waits and barriers were for.

use std::collections::BTreeMap;
use std::ops::Range;

use capture::{Capture, CodeMap, Error, Place, Reader, Trace};
use gpu_table::{Architecture, Class, Kind};
use rustc_hash::FxHashSet;
use trace_analysis::pipeline::{Awaited, Barriers, Pending, SimdUnit, SimdUnits, Stay};
use trace_decoder::{Category, Cycles, Pc, Program, Row, Slot, WaveSegment};

use super::operations::Operations;
use super::sketch::{LANES, simd_index};

/// What the first pass learnt about a trace's rows.
#[derive(Debug)]
pub(super) struct RowOrigin {
    pub architecture: Option<&'static Architecture>,
    /// Of the kernels that are selected, and whose waves have instructions.
    pub entries: FxHashSet<Pc>,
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
        if !origin.entries.is_empty() {
            reader.window(capture, trace, time, |segment, program, code| {
                if origin.entries.contains(&segment.wave.launch.entry) {
                    builder.add(segment, program, code, capture, origin.architecture);
                }
            })?;
        }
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
            let operation = self.operations.of(row, capture, || places[row.site.index()].zip(architecture));
            let index = slot.rows.len();
            slot.rows.push(Executed { row: *row, unit: operation.unit(), queued: 0, held: operation.cycles(row) });

            self.awaited.clear();
            slot.pending.follow(&operation, index, row.issued(), &mut self.awaited);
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
            take_units(simd.iter_mut().flat_map(|(_, slot)| &mut slot.rows).collect());
        }
        stretch
    }
}

/// Works out when the instructions of one SIMD held their units.
fn take_units(mut rows: Vec<&mut Executed>) {
    let mut units = SimdUnits::default();
    rows.sort_by_key(|executed| executed.row.issued());
    for executed in rows {
        let issued = executed.row.issued();
        let time = match executed.unit.filter(|&unit| (unit as usize) < LANES) {
            Some(unit) => units.take(unit, issued, executed.held),
            None => issued..issued,
        };
        (executed.queued, executed.held) = (time.start.since(issued) as u32, time.end.since(time.start) as u32);
    }
}

//! Collects the decoder's segments into whole waves, which is how AMD's interface delivers them.

use trace_decoder::{Program, Row, Slot, State, States, WaveEnd, WaveSegment};

use crate::callbacks::Consumer;
use crate::{abi, convert};

const MAX_STALL: u32 = (1 << 24) - 1;

struct Partial {
    slot: Slot,
    states: States,
    arrays: Arrays,
}

#[derive(Default)]
struct Arrays {
    instructions: Vec<abi::Instruction>,
    timeline: Vec<abi::WaveState>,
}

#[derive(Default)]
pub(crate) struct Waves {
    /// A few dozen at most, since one compute unit is traced.
    open: Vec<Partial>,
    /// Used last in, first out, so that short waves keep to memory that is in the cache.
    spare: Vec<Arrays>,
}

impl Waves {
    pub(crate) fn add(&mut self, segment: &WaveSegment<'_>, program: &Program, consumer: &mut Consumer) {
        let wave = segment.wave;
        let index = self.open.iter().position(|partial| partial.slot == wave.slot).unwrap_or_else(|| {
            let arrays = self.spare.pop().unwrap_or_default();
            self.open.push(Partial { slot: wave.slot, states: States::new(wave.begin), arrays });
            self.open.len() - 1
        });
        let Partial { states, arrays, .. } = &mut self.open[index];
        let sites = program.sites();
        arrays.instructions.extend(segment.rows.iter().map(|row| instruction(row, sites[row.site.index()].pc)));
        states.extend_with_empty(segment.rows, |state, cycles| push_state(&mut arrays.timeline, state, cycles));

        if let Some(end) = segment.end {
            let Partial { states, mut arrays, .. } = self.open.swap_remove(index);
            states.finish(end.time, |state, cycles| push_state(&mut arrays.timeline, state, cycles));
            consumer.send(&mut [record(wave, end, &mut arrays)]);
            self.recycle(arrays);
        }
    }

    /// Drops the waves that an interrupted decode left open.
    pub(crate) fn clear(&mut self) {
        while let Some(partial) = self.open.pop() {
            self.recycle(partial.arrays);
        }
    }

    fn recycle(&mut self, mut arrays: Arrays) {
        arrays.instructions.clear();
        arrays.timeline.clear();
        self.spare.push(arrays);
    }

    pub(crate) fn capacity_bytes(&self) -> usize {
        self.spare.iter().map(|arrays| capacity_bytes(&arrays.instructions) + capacity_bytes(&arrays.timeline)).sum()
    }
}

pub(crate) fn capacity_bytes<T>(records: &Vec<T>) -> usize {
    records.capacity() * size_of::<T>()
}

#[inline]
fn instruction(row: &Row, pc: trace_decoder::Pc) -> abi::Instruction {
    let (stall, duration) =
        if row.stall | row.duration <= MAX_STALL { (row.stall, row.duration) } else { clamped(row) };
    abi::Instruction {
        category_and_stall: row.category as u32 | stall << 8,
        duration: duration.cast_signed(),
        time: row.time.0,
        pc: convert::pc(pc),
    }
}

#[cold]
fn clamped(row: &Row) -> (u32, u32) {
    (row.stall.min(MAX_STALL), row.duration.min(i32::MAX.cast_unsigned()))
}

#[inline]
fn push_state(timeline: &mut Vec<abi::WaveState>, state: State, cycles: u64) {
    let kept = timeline.len() + usize::from(cycles > 0);
    timeline.push(abi::WaveState { state: state as i32, duration: cycles.try_into().unwrap_or(i32::MAX) });
    timeline.truncate(kept);
}

fn record(wave: &trace_decoder::Wave, end: WaveEnd, arrays: &mut Arrays) -> abi::Wave {
    let launch = &wave.launch;
    abi::Wave {
        cu: wave.slot.cu_number(),
        simd: wave.slot.simd(),
        wave_id: wave.slot.wave(),
        contexts: wave.context_switches,
        dispatcher: (launch.queue.engine & 7) << 4 | launch.queue.pipe & 15,
        workgroup_id: launch.workgroup.unwrap_or(0),
        cluster_id: launch.cluster,
        reserved: 0,
        size: size_of::<abi::Wave>() as u64,
        begin_time: wave.begin.0,
        end_time: end.time.0,
        timeline_size: arrays.timeline.len() as u64,
        instructions_size: arrays.instructions.len() as u64,
        timeline: arrays.timeline.as_mut_ptr(),
        instructions: arrays.instructions.as_mut_ptr(),
    }
}

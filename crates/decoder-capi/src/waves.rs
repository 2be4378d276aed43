//! Collects the decoder's segments into whole waves, which is how AMD's interface delivers them.

use std::mem::offset_of;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u32x4, u64x2};
use trace_decoder::{Generation, List, Program, Row, Slot, State, States, WaveEnd, WaveSegment, prefetch};

use crate::callbacks::Consumer;
use crate::{abi, convert};

const MAX_STALL: u32 = (1 << 24) - 1;
/// A row makes two states at most, and the start and the end of a wave one more each.
const ROWS_AT_ONCE: usize = STATES_AT_ONCE / 2 - 1;
const STATES_AT_ONCE: usize = 2048;

struct Partial {
    slot: Slot,
    states: States,
    arrays: Arrays,
}

#[derive(Default)]
struct Arrays {
    instructions: List<abi::Instruction>,
    timeline: Vec<abi::WaveState>,
}

pub(crate) struct Waves {
    /// A few dozen at most, since one compute unit is traced.
    open: Vec<Partial>,
    /// Used last in, first out, so that short waves keep to memory that is in the cache.
    spare: Vec<Arrays>,
    /// By site.
    pcs: Vec<abi::Pc>,
    states: Box<[abi::WaveState; STATES_AT_ONCE]>,
}

impl Default for Waves {
    fn default() -> Waves {
        let states = Box::new([wave_state(State::Idle, 0); STATES_AT_ONCE]);
        Waves { open: Vec::new(), spare: Vec::new(), pcs: Vec::new(), states }
    }
}

impl Waves {
    pub(crate) fn add(
        &mut self,
        segment: &WaveSegment<'_>,
        program: &Program,
        generation: Generation,
        consumer: &mut Consumer,
    ) {
        let wave = segment.wave;
        let index = self.open.iter().position(|partial| partial.slot == wave.slot).unwrap_or_else(|| {
            let arrays = self.spare.pop().unwrap_or_default();
            self.open.push(Partial { slot: wave.slot, states: States::new(wave.begin, generation), arrays });
            self.open.len() - 1
        });
        let Partial { states, arrays, .. } = &mut self.open[index];
        self.pcs.extend(program.sites()[self.pcs.len()..].iter().map(|site| convert::pc(site.pc)));
        push_states(arrays, states, segment, &mut self.states);
        dispatch!(Level::new(), simd => push_instructions(simd, &mut arrays.instructions, segment.rows, &self.pcs));

        if let Some(end) = segment.end {
            let Partial { mut arrays, .. } = self.open.swap_remove(index);
            consumer.send(&mut [record(wave, end, &mut arrays)]);
            self.recycle(arrays);
        }
    }

    /// Forgets the sites, and drops the waves that an interrupted decode left open.
    pub(crate) fn clear(&mut self) {
        self.pcs.clear();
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
        self.spare.iter().map(|arrays| arrays.instructions.capacity_bytes() + capacity_bytes(&arrays.timeline)).sum()
    }
}

pub(crate) fn capacity_bytes<T>(records: &Vec<T>) -> usize {
    records.capacity() * size_of::<T>()
}

#[inline(always)]
fn push_instructions<S: Simd>(simd: S, instructions: &mut List<abi::Instruction>, rows: &[Row], pcs: &[abi::Pc]) {
    /// The array of a long wave is in no cache, so memory is asked for this many records ahead.
    const LEAD: usize = 48;
    /// Where each byte of a record's category, stall and duration lies in the last 16 of a row.
    const BYTES: [u8; 16] = [8, 12, 13, 14, 0, 1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0];
    const { assert!(offset_of!(Row, duration) == 8 && offset_of!(Row, category) == 16 && offset_of!(Row, stall) == 20) };

    let (places, mut all) = (instructions.spare(rows.len()), u8x16::splat(simd, 0));
    let mut write = |place: &mut abi::Instruction, row: &Row| {
        let rest = u8x16::from_slice(simd, &bytemuck::bytes_of(row)[8..]);
        let first = rest.swizzle_dyn_within_blocks(BYTES).bitcast::<u64x2<S>>().zip_low(u64x2::splat(simd, row.time.0));
        *place = bytemuck::cast([first.to_array(), bytemuck::cast(pcs[row.site.index()])]);
        all |= rest;
    };
    let ((place_pairs, last_place), (pairs, last)) = (places.as_chunks_mut::<2>(), rows.as_chunks::<2>());
    for ([first, second], rows) in place_pairs.iter_mut().zip(pairs) {
        prefetch(std::ptr::from_ref(first).wrapping_add(LEAD));
        write(first, &rows[0]);
        write(second, &rows[1]);
    }
    last_place.iter_mut().zip(last).for_each(|(place, row)| write(place, row));
    let [durations, _, _, stalls] = all.bitcast::<u32x4<S>>().to_array();
    if durations | stalls > MAX_STALL {
        for (place, row) in places.iter_mut().zip(rows) {
            place.category_and_stall = row.category as u32 | row.stall.min(MAX_STALL) << 8;
            place.duration = row.duration.try_into().unwrap_or(i32::MAX);
        }
    }
    instructions.commit(rows.len());
}

#[inline(never)]
fn push_states(
    Arrays { instructions, timeline }: &mut Arrays,
    states: &mut States,
    segment: &WaveSegment<'_>,
    found: &mut [abi::WaveState; STATES_AT_ONCE],
) {
    // This loop leaves memory idle, so it asks for the lines that the segment's instructions will fill.
    let mut ahead = instructions.as_ptr_range().end;
    let chunks = segment.rows.len().div_ceil(ROWS_AT_ONCE).max(1);
    for chunk in 0..chunks {
        let rows = &segment.rows[chunk * ROWS_AT_ONCE..segment.rows.len().min((chunk + 1) * ROWS_AT_ONCE)];
        // Whether a state has any length is hard to predict, so each is written and only counted if it has.
        let end = segment.end.filter(|_| chunk + 1 == chunks);
        let count;
        (_, count, ahead) = states.fold(rows, end, (&mut *found, 0, ahead), |(found, count, ahead), state, cycles| {
            found[count % STATES_AT_ONCE] = wave_state(state, cycles);
            prefetch(ahead);
            (found, count + usize::from(cycles > 0), ahead.wrapping_add(2))
        });
        timeline.extend_from_slice(&found[..count]);
    }
}

#[inline]
fn wave_state(state: State, cycles: u64) -> abi::WaveState {
    abi::WaveState { state: state as i32, duration: cycles.try_into().unwrap_or(i32::MAX) }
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

//! The state of a shader engine, as register writes and events reveal it.

use crate::bits::Field;
use crate::profiler::{self, Profiler};
use crate::token::Kind;
use crate::token::layout::{Layout, REGISTER_ADDRESS, REGISTER_FLAG, REGISTER_VALUE, gfx9, rdna};
use crate::{Cycles, Dispatch, Event, EventKind, Generation, GpuAddress, Header, Pc, Queue};

// Compute registers, by their offset.
pub(crate) const INITIATOR: u16 = 0x00;
pub(crate) const WORKGROUP_SIZE: [u16; 3] = [0x07, 0x08, 0x09];
pub(crate) const PROGRAM: [u16; 2] = [0x0c, 0x0d];
const PACKET: [u16; 2] = [0x0e, 0x0f];
pub(crate) const RESOURCES: [u16; 2] = [0x12, 0x13];
/// Not a register: gfx9 reports compute events as writes to it.
pub(crate) const NOWHERE: u16 = 0x7f;
const SAVED: usize = 0x14;

pub(crate) const PROGRAM_SHIFT: u32 = 8;
const ADDRESS_MASK: u64 = (1 << 48) - 1;
pub(crate) const PARTIAL_FLUSH: u64 = 0x07;

// The fields of the two resource registers, taken as one number.
pub(crate) const VGPR_BLOCKS: Field = Field::new(0, 6);
pub(crate) const SGPR_BLOCKS: Field = Field::new(7, 3);
pub(crate) const HAS_SCRATCH: Field = Field::new(32, 1);
const USER_SGPRS: Field = Field::new(33, 5);
pub(crate) const LDS_BLOCKS: Field = Field::new(47, 9);
pub(crate) const SGPR_BLOCK: u32 = 16;
/// What a wave has where it does not compete for scalar registers.
const ALL_SGPRS: u32 = 128;

// The fields of the initiator.
pub(crate) const LAUNCHES: Field = Field::new(0, 1);
const INVALIDATES_SCALAR_CACHE: Field = Field::new(10, 1);
const INVALIDATES_VECTOR_CACHE: Field = Field::new(11, 1);
const RESTORES_CONTEXT: Field = Field::new(14, 1);
pub(crate) const IS_WAVE32: Field = Field::new(15, 1);

/// One write to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RegisterWrite {
    pub(crate) queue: Queue,
    pub(crate) is_compute: bool,
    pub(crate) address: u16,
    pub(crate) value: u32,
}

impl RegisterWrite {
    #[inline(always)]
    pub(crate) fn read(layout: &Layout, kind: Kind, word: u64) -> RegisterWrite {
        let (is_compute, address, value) = match kind {
            Kind::ComputeRegister => (true, gfx9::COMPUTE_ADDRESS, gfx9::COMPUTE_VALUE),
            _ => (!layout.is_gfx9() && REGISTER_FLAG.is_set(word), REGISTER_ADDRESS, REGISTER_VALUE),
        };
        let queue = layout.register_queue.get(word);
        RegisterWrite { queue, is_compute, address: address.get(word) as u16, value: value.get(word) as u32 }
    }

    /// The token that makes this write, without its prefix.
    pub(crate) fn token(self, layout: &Layout) -> (Kind, u64) {
        let (address, value) = (self.address.into(), self.value.into());
        let queue = layout.register_queue.put(self.queue);
        let plain = queue | REGISTER_ADDRESS.put(address) | REGISTER_VALUE.put(value);
        match (layout.is_gfx9(), self.is_compute) {
            (true, true) => {
                (Kind::ComputeRegister, queue | gfx9::COMPUTE_ADDRESS.put(address) | gfx9::COMPUTE_VALUE.put(value))
            }
            (true, false) => {
                (Kind::Register, plain | REGISTER_FLAG.put(1) | gfx9::REGISTER_CLASS.put(gfx9::USER_DATA_CLASS))
            }
            (false, is_compute) => (Kind::Register, plain | REGISTER_FLAG.put(is_compute.into())),
        }
    }
}

/// Follows registers, and turns the engine's own tokens into [`Event`]s.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Registers {
    header: Header,
    compute: [[u32; SAVED]; Queue::COUNT],
    pub(crate) profiler: Profiler,
}

impl Registers {
    pub(crate) fn new(header: Header) -> Registers {
        Registers { header, compute: [[0; SAVED]; Queue::COUNT], profiler: Profiler::default() }
    }

    fn pair(&self, queue: Queue, [low, high]: [u16; 2]) -> u64 {
        let registers = &self.compute[queue.index()];
        u64::from(registers[usize::from(low)]) | u64::from(registers[usize::from(high)]) << 32
    }

    /// Where the waves that `queue` launches begin.
    pub(crate) fn entry(&self, queue: Queue) -> GpuAddress {
        GpuAddress(self.pair(queue, PROGRAM) << PROGRAM_SHIFT & ADDRESS_MASK)
    }

    /// The writes that bring a fresh engine into this state.
    pub(crate) fn replay(&self) -> Vec<RegisterWrite> {
        let mut writes = self.profiler.replay();
        for (index, registers) in self.compute.iter().enumerate() {
            let queue = Queue { engine: index as u8 / 4, pipe: index as u8 % 4 };
            let set = (0..).zip(*registers).filter(|&(address, value)| address != INITIATOR && value != 0);
            writes.extend(set.map(|(address, value)| RegisterWrite { queue, is_compute: true, address, value }));
        }
        writes
    }

    /// Takes in a register, initiator or event token. A dispatch's entry is resolved as far as is known yet.
    #[inline(always)]
    pub(crate) fn apply(
        &mut self,
        layout: &Layout,
        kind: Kind,
        word: u64,
        (time, offset): (Cycles, u64),
    ) -> Option<Event> {
        let event =
            |queue, bottom_of_pipe, kind| Some(Event { time, offset, queue: Some(queue), bottom_of_pipe, kind });
        match kind {
            Kind::Register | Kind::ComputeRegister => {
                let write = RegisterWrite::read(layout, kind, word);
                event(write.queue, false, self.write(layout, write, time)?)
            }
            Kind::Initiator if rdna::INITIATOR_KIND.get(word) == rdna::DISPATCH_INITIATOR => {
                let queue = rdna::INITIATOR_QUEUE.get(word);
                event(queue, false, self.dispatch(queue, rdna::INITIATOR_VALUE.get(word))?)
            }
            Kind::Event => {
                let kind = match rdna::EVENT_CODE.get(word) {
                    PARTIAL_FLUSH => EventKind::PartialFlush,
                    0x04 | 0x06 | 0x14 | 0x16 => EventKind::CacheFlush,
                    0x28 => EventKind::BottomOfPipe,
                    0x36 => EventKind::TraceFlush,
                    _ => return None,
                };
                event(rdna::EVENT_QUEUE.get(word), rdna::EVENT_AT_BOTTOM.is_set(word), kind)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn write(&mut self, layout: &Layout, write: RegisterWrite, time: Cycles) -> Option<EventKind> {
        // gfx10 flags these as compute registers, so the address alone decides.
        if matches!(write.address, profiler::NOTES | profiler::CLOCK) {
            return self.profiler.write(write, time, &layout.rules);
        }
        if !write.is_compute {
            return None;
        }
        if let Some(register) = self.compute[write.queue.index()].get_mut(usize::from(write.address)) {
            *register = write.value;
        }
        match (layout.generation, write.address) {
            (Generation::Gfx9, INITIATOR) => self.dispatch(write.queue, write.value.into()),
            (Generation::Gfx9, NOWHERE) if u64::from(write.value) == PARTIAL_FLUSH => Some(EventKind::PartialFlush),
            _ => None,
        }
    }

    fn dispatch(&self, queue: Queue, initiator: u64) -> Option<EventKind> {
        let architecture = self.header.architecture();
        let resources = self.pair(queue, RESOURCES);
        let count = |field: Field| field.get(resources) as u32;
        // gfx1250 has no waves of 64, whatever the bit says.
        let is_wide = !IS_WAVE32.is_set(initiator) && self.header.generation != Generation::Gfx1250;
        let wave_size = if is_wide { 64 } else { architecture.wave_size };
        let entry = self.entry(queue);
        LAUNCHES.is_set(initiator).then(|| {
            EventKind::Dispatch(Dispatch {
                entry: self.profiler.loads.resolve(entry).unwrap_or(Pc::raw(entry)),
                workgroup_size: WORKGROUP_SIZE
                    .map(|address| self.compute[queue.index()][usize::from(address)] & 0xffff),
                wave_size,
                vgprs: (count(VGPR_BLOCKS) + 1) * architecture.vgprs_for(wave_size).block,
                sgprs: architecture.sgprs.map_or(ALL_SGPRS, |_| (count(SGPR_BLOCKS) + 1) * SGPR_BLOCK),
                user_sgprs: count(USER_SGPRS) as u16,
                lds_blocks: count(LDS_BLOCKS),
                scratch: HAS_SCRATCH.is_set(resources),
                invalidates_scalar_cache: INVALIDATES_SCALAR_CACHE.is_set(initiator),
                invalidates_vector_cache: INVALIDATES_VECTOR_CACHE.is_set(initiator),
                restores_context: RESTORES_CONTEXT.is_set(initiator),
                packet: GpuAddress(self.pair(queue, PACKET)),
            })
        })
    }
}

/// What a status token reports.
#[inline(always)]
pub(crate) fn status_events(layout: &Layout, word: u64, (time, offset): (Cycles, u64), mut each: impl FnMut(Event)) {
    use EventKind::*;
    let (status, mut emit) =
        (layout.status.get(word), |kind| each(Event { time, offset, queue: None, bottom_of_pipe: false, kind }));
    if layout.is_gfx9() {
        return match status {
            gfx9::PACKET_LOST => emit(PacketLoss),
            gfx9::STALL_BEGIN => emit(TraceStallBegin),
            gfx9::STALL_END => emit(TraceStallEnd),
            gfx9::SAVE_CONTEXT => emit(SaveContext),
            _ => {}
        };
    }
    let low = &layout.rules.low_status;
    let high = &[SaveContext, TraceStallBegin, TraceStallEnd, PowerStallBegin, PowerStallEnd];
    for (kinds, mut bits) in [(&low[..], status), (&high[..], status >> layout.rules.save_context_bit)] {
        while let Some(&kind) = kinds.get(bits.trailing_zeros() as usize) {
            emit(kind);
            bits &= bits - 1;
        }
    }
}

//! Where the fields of each token lie, per generation.

use super::kind::{Kind, Shape, shapes};
use crate::bits::Field;
use crate::rules::Rules;
use crate::{Generation, Header, Queue, Slot};

const fn at(start: u8, width: u8) -> Field {
    Field::new(start, width)
}

/// The fields that name a wave slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotFields {
    pub(crate) array: Field,
    pub(crate) cu: Field,
    pub(crate) simd: Field,
    pub(crate) wave: Field,
}

impl SlotFields {
    /// From gfx10 on, array, SIMD and workgroup processor follow each other.
    const fn rdna(start: u8, cu_width: u8, wave: u8) -> SlotFields {
        SlotFields { array: at(start, 1), simd: at(start + 1, 2), cu: at(start + 3, cu_width), wave: at(wave, 5) }
    }

    #[inline(always)]
    pub(crate) const fn get(&self, word: u64) -> Slot {
        let SlotFields { array, cu, simd, wave } = self;
        Slot::new(array.get(word) as u8, cu.get(word) as u8, simd.get(word) as u8, wave.get(word) as u8)
    }

    /// Their bits. gfx10 has a spare one among them.
    pub(crate) const fn mask(&self) -> u64 {
        self.array.mask() | self.cu.mask() | self.simd.mask() | self.wave.mask()
    }

    pub(crate) fn put(&self, slot: Slot) -> u64 {
        self.array.put(slot.array().into())
            | self.cu.put(slot.cu().into())
            | self.simd.put(slot.simd().into())
            | self.wave.put(slot.wave().into())
    }
}

/// The fields that name a queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QueueFields {
    pipe: Field,
    engine: Field,
    /// gfx9 numbers the engines from 1 in register tokens, and from 0 in wave starts.
    engine_flip: u8,
}

impl QueueFields {
    const fn at(start: u8) -> QueueFields {
        QueueFields { pipe: at(start, 2), engine: at(start + 2, 1), engine_flip: 0 }
    }

    #[inline(always)]
    pub(crate) fn get(&self, word: u64) -> Queue {
        Queue { engine: self.engine.get(word) as u8 ^ self.engine_flip, pipe: self.pipe.get(word) as u8 }
    }

    pub(crate) fn put(&self, queue: Queue) -> u64 {
        self.engine.put((queue.engine ^ self.engine_flip).into()) | self.pipe.put(queue.pipe.into())
    }
}

/// The token format of one generation.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) generation: Generation,
    pub(crate) rules: Rules,
    pub(crate) shapes: [Shape; 256],
    /// Tokens start at multiples of this many nibbles.
    pub(crate) alignment: u8,
    /// One step of a delta is `1 << tick_shift` cycles.
    pub(crate) tick_shift: u8,
    /// No SIMD has more wave slots.
    pub(crate) waves_per_simd: u8,
    /// After an extended wave start, odd bytes belong to it.
    pub(crate) has_extensions: bool,
    pub(crate) start_slot: SlotFields,
    pub(crate) start_queue: QueueFields,
    /// Active threads, or above 64 a code for a context switch.
    pub(crate) start_threads: Field,
    pub(crate) end_slot: SlotFields,
    pub(crate) instruction_wave: Field,
    pub(crate) opcode: Field,
    /// In instruction tokens: see [`rdna::VALU_TWO_PASSES`].
    pub(crate) two_passes: Field,
    pub(crate) immediate_wave: Field,
    pub(crate) pc_wave: Field,
    /// In units of four bytes. gfx12's runs past bit 64.
    pub(crate) pc: Field,
    pub(crate) data_slot: SlotFields,
    pub(crate) data_start: u8,
    /// Set when the token holds an EXEC mask rather than a wave's word.
    pub(crate) data_is_mask: Field,
    /// Two bits that follow the word and are set by the trap handler.
    pub(crate) data_has_privilege: bool,
    pub(crate) register_queue: QueueFields,
    pub(crate) status: Field,
    pub(crate) timestamp: Field,
}

pub(crate) const REGISTER_ADDRESS: Field = at(16, 16);
pub(crate) const REGISTER_VALUE: Field = at(32, 32);
/// gfx9: set on every write. Later: set for compute registers.
pub(crate) const REGISTER_FLAG: Field = at(15, 1);

/// Fields and codes that only gfx9 has.
pub(crate) mod gfx9 {
    use super::{Field, at};

    pub(crate) const COMPUTE_ADDRESS: Field = at(9, 7);
    pub(crate) const COMPUTE_VALUE: Field = at(16, 32);
    pub(crate) const REGISTER_CLASS: Field = at(10, 3);
    pub(crate) const USER_DATA_CLASS: u64 = 3;
    pub(crate) const TIMESTAMP_RESERVED: Field = at(5, 11);
    /// In instruction and PC tokens.
    pub(crate) const SIMD: Field = at(9, 2);
    pub(crate) const ISSUE_SIMD: Field = at(5, 2);
    /// Two bits for each of ten waves.
    pub(crate) const ISSUE_WAVES: Field = at(8, 20);
    pub(crate) const STALLED: u64 = 1;
    pub(crate) const ISSUED: u64 = 2;
    pub(crate) const IMMEDIATE: u64 = 3;
    pub(crate) const COUNTER_ARRAY: Field = at(5, 1);
    pub(crate) const COUNTER_CU: Field = at(6, 4);
    pub(crate) const COUNTER_BANK: Field = at(10, 2);
    pub(crate) const COUNTS: [Field; 4] = [at(12, 13), at(25, 13), at(38, 13), at(51, 13)];

    pub(crate) const TIME_RESET: u64 = 1;
    pub(crate) const PACKET_LOST: u64 = 2;
    pub(crate) const STALL_BEGIN: u64 = 4;
    pub(crate) const STALL_END: u64 = 5;
    pub(crate) const SAVE_CONTEXT: u64 = 6;
}

/// Fields and codes of gfx10 and later.
pub(crate) mod rdna {
    use super::{Field, QueueFields, at};

    pub(crate) const VALU_WAVE: Field = at(7, 5);
    /// Set when the instruction takes a second pass, for the upper half of 64 lanes.
    pub(crate) const VALU_TWO_PASSES: Field = at(6, 1);
    pub(crate) const WAVE_MASK: Field = at(8, 16);
    /// gfx1250: the delay and the wave's rank, in one code.
    pub(crate) const RANK_CODE: Field = at(4, 4);
    pub(crate) const START_HAS_NO_WORKGROUP: Field = at(32, 1);
    pub(crate) const START_WORKGROUP: Field = at(33, 5);
    pub(crate) const INITIATOR_QUEUE: QueueFields = QueueFields::at(14);
    pub(crate) const INITIATOR_KIND: Field = at(18, 2);
    pub(crate) const INITIATOR_VALUE: Field = at(20, 32);
    pub(crate) const DISPATCH_INITIATOR: u64 = 2;
    pub(crate) const EVENT_AT_BOTTOM: Field = at(11, 1);
    pub(crate) const EVENT_QUEUE: QueueFields = QueueFields::at(14);
    pub(crate) const EVENT_CODE: Field = at(18, 6);
    pub(crate) const CLUSTER_FIRST: Field = at(18, 1);
    pub(crate) const CLUSTER_LAST: Field = at(19, 1);
    pub(crate) const CLUSTER: Field = at(20, 4);
    pub(crate) const GFX10_TIMESTAMP_KIND: Field = at(14, 2);
    pub(crate) const GFX10_DELAY: u64 = 1;
    pub(crate) const GFX10_REFERENCE: u64 = 2;
    pub(crate) const TIMESTAMP_LOSS: Field = at(8, 1);
    pub(crate) const GFX11_TIMESTAMP_REFERENCE: Field = at(9, 1);
    pub(crate) const GFX12_TIMESTAMP_REFERENCE: Field = at(7, 1);
}

const GFX9_SLOT: SlotFields = SlotFields { array: at(5, 1), cu: at(6, 4), wave: at(10, 4), simd: at(14, 2) };

const GFX9: Layout = Layout {
    generation: Generation::Gfx9,
    rules: Rules::GFX9,
    shapes: shapes(Generation::Gfx9),
    alignment: 4,
    tick_shift: 2,
    waves_per_simd: 10,
    has_extensions: false,
    start_slot: GFX9_SLOT,
    start_queue: QueueFields::at(16),
    start_threads: at(22, 7),
    end_slot: GFX9_SLOT,
    instruction_wave: at(5, 4),
    opcode: at(11, 5),
    two_passes: Field::ABSENT,
    immediate_wave: Field::ABSENT,
    pc_wave: at(5, 4),
    pc: at(16, 48),
    data_slot: GFX9_SLOT,
    data_start: 16,
    data_is_mask: Field::ABSENT,
    data_has_privilege: false,
    register_queue: QueueFields { engine_flip: 1, ..QueueFields::at(5) },
    status: at(13, 3),
    timestamp: at(16, 48),
};

const GFX10: Layout = Layout {
    generation: Generation::Gfx10,
    rules: Rules::GFX10,
    shapes: shapes(Generation::Gfx10),
    alignment: 1,
    tick_shift: 0,
    waves_per_simd: 20,
    has_extensions: false,
    start_slot: SlotFields::rdna(7, 3, 13),
    start_queue: QueueFields::at(21),
    start_threads: at(25, 7),
    end_slot: SlotFields::rdna(8, 3, 15),
    instruction_wave: at(8, 5),
    opcode: at(13, 7),
    two_passes: at(7, 1),
    immediate_wave: at(7, 5),
    pc_wave: at(11, 5),
    pc: at(16, 46),
    data_slot: SlotFields::rdna(8, 3, 15),
    data_start: 20,
    data_is_mask: Field::ABSENT,
    data_has_privilege: false,
    register_queue: QueueFields::at(7),
    status: at(16, 8),
    timestamp: at(16, 48),
};

const GFX11: Layout = Layout {
    generation: Generation::Gfx11,
    rules: Rules::GFX11,
    shapes: shapes(Generation::Gfx11),
    data_is_mask: at(14, 1),
    timestamp: at(12, 36),
    ..GFX10
};

const GFX12: Layout = Layout {
    generation: Generation::Gfx12,
    rules: Rules::GFX12,
    shapes: shapes(Generation::Gfx12),
    has_extensions: true,
    start_slot: SlotFields::rdna(7, 4, 15),
    start_queue: QueueFields::at(20),
    end_slot: SlotFields::rdna(8, 4, 15),
    instruction_wave: at(7, 5),
    opcode: at(12, 8),
    two_passes: at(6, 1),
    pc: at(16, 55),
    data_slot: SlotFields::rdna(10, 4, 17),
    data_start: 22,
    data_has_privilege: true,
    timestamp: at(12, 52),
    ..GFX10
};

const GFX1250: Layout = Layout {
    generation: Generation::Gfx1250,
    rules: Rules::GFX1250,
    shapes: shapes(Generation::Gfx1250),
    alignment: 2,
    end_slot: SlotFields::rdna(10, 4, 17),
    opcode: at(12, 9),
    two_passes: Field::ABSENT,
    immediate_wave: at(10, 5),
    status: at(10, 8),
    ..GFX12
};

/// By `Generation as usize`. A constant, so that code for one generation sees its fields as constants too.
pub(crate) const LAYOUTS: &[Layout; 5] = &[GFX9, GFX10, GFX11, GFX12, GFX1250];

impl Header {
    pub(crate) const fn layout(&self) -> &'static Layout {
        Layout::of(self.generation)
    }
}

impl Layout {
    pub(crate) const fn of(generation: Generation) -> &'static Layout {
        &LAYOUTS[generation as usize]
    }

    /// The lowest first byte of a token of this kind.
    pub(crate) const fn prefix(&self, kind: Kind) -> u8 {
        let mut byte = 0;
        while self.shapes[byte].kind as u8 != kind as u8 {
            byte += 1;
        }
        byte as u8
    }

    pub(crate) const fn is_gfx9(&self) -> bool {
        matches!(self.generation, Generation::Gfx9)
    }

    /// All bits of a data token that name its slot.
    #[inline(always)]
    pub(crate) const fn data_label(&self) -> Field {
        at(self.data_slot.array.start, self.data_start - self.data_slot.array.start)
    }

    /// The [label](Layout::data_label) of `slot`, with its spare bits clear.
    #[inline(always)]
    pub(crate) fn label_of(&self, slot: Slot) -> u32 {
        self.data_label().get(self.data_slot.put(slot)) as u32
    }

    /// The word of a data token.
    #[inline(always)]
    pub(crate) const fn data(&self, kind: Kind) -> Field {
        at(self.data_start, if matches!(kind, Kind::DataByte) { 8 } else { 32 })
    }

    #[inline(always)]
    pub(crate) const fn data_privilege(&self, kind: Kind) -> Field {
        at(self.data_start + self.data(kind).width, if self.data_has_privilege { 2 } else { 0 })
    }

    /// The byte address in a PC token.
    pub(crate) fn pc_address(&self, token: u128) -> u64 {
        ((token >> self.pc.start) as u64 & self.pc.max()) << 2
    }
}

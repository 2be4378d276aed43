//! When and where: the kinds of time, address and hardware position that a trace speaks of.

use std::fmt;

/// A moment on the shader clock, counted from the start of one trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::NoUninit)]
#[repr(transparent)]
pub struct Cycles(pub u64);

impl Cycles {
    /// The cycles from `earlier` to this moment; zero if `earlier` is later.
    #[inline]
    pub fn since(self, earlier: Cycles) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl std::ops::Add<u64> for Cycles {
    type Output = Cycles;

    #[inline]
    fn add(self, cycles: u64) -> Cycles {
        Cycles(self.0.wrapping_add(cycles))
    }
}

/// An address in the GPU's virtual memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GpuAddress(pub u64);

/// The number that the profiler gave a code object when it was loaded. rocprofv3 puts it in the file name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoadId(pub u64);

impl LoadId {
    /// Stands for "no load record covers this address".
    pub const NONE: LoadId = LoadId(0);
}

/// The address of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pc {
    /// The code object that holds the instruction.
    pub object: LoadId,
    /// The ELF virtual address in that object or, under [`LoadId::NONE`], the address in GPU memory.
    pub address: u64,
}

impl Pc {
    /// Stands for an address that the trace does not reveal.
    pub const UNKNOWN: Pc = Pc { object: LoadId::NONE, address: 0 };

    /// An address that no load record covers.
    pub fn raw(address: GpuAddress) -> Pc {
        Pc { object: LoadId::NONE, address: address.0 }
    }

    /// The address `bytes` further on in the same object.
    pub fn offset(self, bytes: i64) -> Pc {
        Pc { address: self.address.wrapping_add_signed(bytes), ..self }
    }
}

impl fmt::Display for Pc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Pc::UNKNOWN => f.write_str("an unknown address"),
            Pc { object: LoadId::NONE, address } => write!(f, "{address:#x}"),
            Pc { object, address } => write!(f, "{address:#x} in code object {}", object.0),
        }
    }
}

/// Where a wave runs within one shader engine. Slots sort by shader array, CU, SIMD and wave number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Slot(u16);

impl Slot {
    /// One more than the largest [`Slot::index`].
    pub const COUNT: usize = 1 << 12;

    /// Each part is cut to the width that the hardware gives it: 1, 4, 2 and 5 bits.
    #[inline]
    pub const fn new(array: u8, cu: u8, simd: u8, wave: u8) -> Slot {
        Slot((array as u16 & 1) << 11 | (cu as u16 & 15) << 7 | (simd as u16 & 3) << 5 | wave as u16 & 31)
    }

    pub(crate) const fn from_index(index: usize) -> Slot {
        Slot(index as u16)
    }

    /// The shader array within the engine.
    #[inline]
    pub const fn array(self) -> u8 {
        (self.0 >> 11) as u8
    }

    /// The compute unit within the array; from gfx10 on, the workgroup processor.
    #[inline]
    pub const fn cu(self) -> u8 {
        (self.0 >> 7) as u8 & 15
    }

    /// The array and the compute unit in one number, as AMD's tools give it: the array is bit 7.
    #[inline]
    pub const fn cu_number(self) -> u8 {
        self.array() << 7 | self.cu()
    }

    /// The SIMD within the compute unit.
    #[inline]
    pub const fn simd(self) -> u8 {
        (self.0 >> 5) as u8 & 3
    }

    /// The wave slot within the SIMD.
    #[inline]
    pub const fn wave(self) -> u8 {
        self.0 as u8 & 31
    }

    /// A dense index, for tables of [`Slot::COUNT`] entries.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Slot::COUNT
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.array() != 0 {
            write!(f, "SA {} ", self.array())?;
        }
        write!(f, "CU {} SIMD {} slot {}", self.cu(), self.simd(), self.wave())
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The command-processor queue that launched a wave or wrote a register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Queue {
    /// The micro engine, 0 or 1.
    pub engine: u8,
    /// The pipe within it, 0 to 3.
    pub pipe: u8,
}

impl Queue {
    pub(crate) const COUNT: usize = 8;

    pub(crate) fn index(self) -> usize {
        usize::from(self.engine & 1) * 4 + usize::from(self.pipe & 3)
    }
}

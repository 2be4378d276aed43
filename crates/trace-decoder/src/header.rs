//! The first eight bytes of a trace.

use gpu_table::Architecture;

use crate::bits::Field;
use crate::{Error, Generation, Slot};

/// The low bits of every header but the oldest gfx9 ones, which have zeros there.
const SIGNATURE: u64 = 0x11;

// The profiler writes the gfx9 header.
const GFX9_SIGNATURE: Field = Field::new(0, 13);
const GFX9_MODEL: Field = Field::new(13, 3);
const GFX9_SIMDS: Field = Field::new(16, 4);
const GFX9_CU: Field = Field::new(20, 5);
const GFX9_DOUBLE_BUFFER: Field = Field::new(32, 1);
const MI200: u64 = 4;
const MI300: u64 = 5;
const MI350: u64 = 6;

// Later GPUs write their own.
const RDNA_SIGNATURE: Field = Field::new(0, 7);
const VERSION: Field = Field::new(7, 6);
const SIMD: Field = Field::new(13, 2);
const WGP: Field = Field::new(15, 3);
const WIDE_WGP: Field = Field::new(15, 4);
const ARRAY: Field = Field::new(19, 1);
const GFX10_DOUBLE_RATE: Field = Field::new(28, 4);
const DOUBLE_RATE: Field = Field::new(28, 3);
const DOUBLE_DERATE: Field = Field::new(33, 3);
const DOUBLE_BUFFER: Field = Field::new(43, 1);
const OMITS_BARRIER_WAIT: Field = Field::new(59, 1);
const FAST_TRANSCENDENTALS: Field = Field::new(60, 1);

/// What a trace says about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The token format.
    pub generation: Generation,
    word: u64,
    /// The first traced slot.
    traced: Slot,
    /// How many are traced: those of a compute unit, or of a SIMD.
    traced_count: u8,
}

impl Header {
    /// The length of a header in bytes.
    pub const SIZE: usize = 8;

    /// Reads the header at the start of `trace`.
    pub fn parse(trace: &[u8]) -> Result<Header, Error> {
        let word = u64::from_le_bytes(*trace.first_chunk().ok_or(Error::TooShort(trace.len()))?);
        let is_gfx9 =
            matches!(GFX9_SIGNATURE.get(word), 0 | SIGNATURE) && (MI200..=MI350).contains(&GFX9_MODEL.get(word));
        let generation = match (RDNA_SIGNATURE.get(word), VERSION.get(word)) {
            _ if is_gfx9 => Generation::Gfx9,
            (SIGNATURE, 1 | 2) => Generation::Gfx10,
            (SIGNATURE, 3) => Generation::Gfx11,
            (SIGNATURE, 4) => Generation::Gfx12,
            (SIGNATURE, 5) => Generation::Gfx1250,
            _ => return Err(Error::UnknownHeader(word)),
        };
        Ok(Header::of_word(generation, word))
    }

    /// A header that traces the compute unit of `traced` and, from gfx10 on, only its SIMD.
    pub fn new(generation: Generation, traced: Slot) -> Header {
        let rdna = |version| {
            SIGNATURE
                | VERSION.put(version)
                | SIMD.put(traced.simd().into())
                | WIDE_WGP.put(traced.cu().into())
                | ARRAY.put(traced.array().into())
        };
        let word = match generation {
            Generation::Gfx9 => {
                SIGNATURE | GFX9_MODEL.put(MI300) | GFX9_SIMDS.put(15) | GFX9_CU.put(traced.cu().into())
            }
            Generation::Gfx10 => rdna(2),
            Generation::Gfx11 => rdna(3),
            Generation::Gfx12 => rdna(4),
            Generation::Gfx1250 => rdna(5),
        };
        Header::of_word(generation, word)
    }

    /// The same header as a profiler writes it for a GPU of `architecture`.
    pub fn naming(self, architecture: &Architecture) -> Header {
        let model = match *architecture {
            _ if self.generation != Generation::Gfx9 => return self,
            Architecture::CDNA4 => MI350,
            Architecture::CDNA3 => MI300,
            _ => MI200,
        };
        Header { word: self.word & !GFX9_MODEL.put(0b111) | GFX9_MODEL.put(model), ..self }
    }

    fn of_word(generation: Generation, word: u64) -> Header {
        let field = |field: Field| field.get(word) as u8;
        let traced = match generation {
            Generation::Gfx9 => Slot::new(0, field(GFX9_CU), 0, 0),
            Generation::Gfx1250 => Slot::new(field(ARRAY), field(WIDE_WGP), field(SIMD), 0),
            _ => Slot::new(field(ARRAY), field(WGP), field(SIMD), 0),
        };
        let last = Slot::new(0, 0, if generation == Generation::Gfx9 { u8::MAX } else { 0 }, u8::MAX);
        Header { generation, word, traced, traced_count: last.index() as u8 + 1 }
    }

    pub(crate) fn to_bytes(self) -> [u8; Header::SIZE] {
        self.word.to_le_bytes()
    }

    /// The first slot whose instructions are traced. gfx9 traces its whole compute unit, later GPUs its SIMD.
    #[inline]
    pub fn traced(&self) -> Slot {
        self.traced
    }

    /// Whether the instructions of waves in `slot` are traced.
    #[inline]
    pub fn traces(&self, slot: Slot) -> bool {
        slot.index().wrapping_sub(self.traced.index()) < self.traced_count.into()
    }

    /// Whether the profiler swapped buffers while it traced, so that the trace may be endless.
    pub fn is_double_buffered(&self) -> bool {
        match self.generation {
            Generation::Gfx9 => GFX9_DOUBLE_BUFFER.is_set(self.word),
            Generation::Gfx10 | Generation::Gfx11 => false,
            Generation::Gfx12 | Generation::Gfx1250 => DOUBLE_BUFFER.is_set(self.word),
        }
    }

    /// The architecture that the header names. The code object knows better: see [`Self::is_architecture_certain`].
    pub fn architecture(&self) -> &'static Architecture {
        match self.generation {
            Generation::Gfx9 if GFX9_MODEL.get(self.word) == MI350 => &Architecture::CDNA4,
            Generation::Gfx9 if GFX9_MODEL.get(self.word) == MI300 => &Architecture::CDNA3,
            Generation::Gfx9 => &Architecture::CDNA2,
            Generation::Gfx10 => &Architecture::RDNA2,
            Generation::Gfx11 => &Architecture::RDNA3,
            Generation::Gfx12 => &Architecture::RDNA4,
            Generation::Gfx1250 => &Architecture::GFX1250,
        }
    }

    /// Whether the reference clock and the block of LDS are surely those of [`Self::architecture`]. Profilers have
    /// written MI200's header on MI300 and MI350 too.
    pub fn is_architecture_certain(&self) -> bool {
        self.generation != Generation::Gfx9 || GFX9_MODEL.get(self.word) != MI200
    }

    /// Cycles of a double-precision instruction, and of one that the product runs at a reduced rate.
    pub(crate) fn double_precision_cycles(&self) -> (u16, u16) {
        let rate = if self.generation == Generation::Gfx10 { GFX10_DOUBLE_RATE } else { DOUBLE_RATE };
        let cycles = 1u16 << rate.get(self.word).saturating_sub(1);
        (cycles, cycles.saturating_mul(1 << DOUBLE_DERATE.get(self.word)))
    }

    pub(crate) fn transcendental_cycles(&self) -> u16 {
        if self.generation == Generation::Gfx1250 && FAST_TRANSCENDENTALS.is_set(self.word) { 2 } else { 4 }
    }

    /// Whether `s_barrier_wait` may pass without a token.
    pub(crate) fn omits_barrier_wait(&self) -> bool {
        self.generation == Generation::Gfx12 && OMITS_BARRIER_WAIT.is_set(self.word)
    }
}

//! The formats of thread traces.

use std::fmt;

/// A family of GPUs that share a trace format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// Vega and CDNA, up to MI350.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3 and 3.5.
    Gfx11,
    /// RDNA 4.
    Gfx12,
    /// MI400.
    Gfx1250,
}

impl Generation {
    /// Every generation, oldest first.
    pub const ALL: [Generation; 5] = [Self::Gfx9, Self::Gfx10, Self::Gfx11, Self::Gfx12, Self::Gfx1250];

    /// The major version of the graphics IP: 9 to 12.
    pub fn major(self) -> u8 {
        match self {
            Self::Gfx9 => 9,
            Self::Gfx10 => 10,
            Self::Gfx11 => 11,
            Self::Gfx12 | Self::Gfx1250 => 12,
        }
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gfx9 | Self::Gfx10 | Self::Gfx11 | Self::Gfx12 => write!(f, "gfx{}", self.major()),
            Self::Gfx1250 => f.write_str("gfx1250"),
        }
    }
}

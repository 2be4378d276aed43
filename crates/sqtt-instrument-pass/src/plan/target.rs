//! What differs between GPUs.

/// A field of a hardware register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    register: u32,
    offset: u32,
    width: u32,
}

impl Field {
    const fn new(register: u32, offset: u32, width: u32) -> Self {
        Self { register, offset, width }
    }

    /// The operand of `s_getreg_b32` that reads it.
    pub fn operand(self) -> u32 {
        (self.width - 1) << 11 | self.offset << 6 | self.register
    }
}

const HW_ID: u32 = 4;
const HW_ID1: u32 = 23;
const HW_ID2: u32 = 24;

/// Wave slot, SIMD, compute unit and workgroup slot.
const GFX9_PLACE: [Field; 4] =
    [Field::new(HW_ID, 0, 4), Field::new(HW_ID, 4, 2), Field::new(HW_ID, 8, 4), Field::new(HW_ID, 16, 4)];
const RDNA_PLACE: [Field; 4] =
    [Field::new(HW_ID1, 0, 5), Field::new(HW_ID1, 8, 2), Field::new(HW_ID1, 10, 4), Field::new(HW_ID2, 16, 5)];

/// The GPUs whose markers differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gpu {
    Gfx9,
    /// And gfx11.
    Gfx10,
    Gfx12,
    /// Its clock is no hardware register.
    Gfx1250,
}

impl Gpu {
    /// From a name such as `gfx90a`, `gfx1201` or `gfx10-3-generic`.
    pub fn named(name: &str) -> Option<Self> {
        let digits = name.strip_prefix("gfx")?;
        let (major, minor) = match digits.strip_suffix("generic") {
            Some(family) => family.split_once('-')?,
            None => digits.split_at_checked(digits.len().checked_sub(2)?)?,
        };
        match major {
            "9" => Some(Self::Gfx9),
            "10" | "11" => Some(Self::Gfx10),
            "12" if minor.starts_with('5') => Some(Self::Gfx1250),
            "12" => Some(Self::Gfx12),
            _ => None,
        }
    }

    /// Lanes per wave in a function with these `target-features`.
    pub fn lanes(self, features: &str) -> u32 {
        if self == Self::Gfx9 || features.split(',').any(|feature| feature == "+wavefrontsize64") { 64 } else { 32 }
    }

    /// The fields that a wave must test, each with its mask. A mask that admits every value needs no test.
    pub fn tests(self, masks: [u32; 4]) -> impl Iterator<Item = (Field, u32)> {
        let place = if self == Self::Gfx9 { GFX9_PLACE } else { RDNA_PLACE };
        place.into_iter().zip(masks).filter(|(field, mask)| mask.trailing_ones() < 1 << field.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_generations() {
        for (names, gpu) in [
            ("gfx900 gfx90a gfx950 gfx9-generic gfx9-4-generic", Some(Gpu::Gfx9)),
            ("gfx1030 gfx1151 gfx10-3-generic gfx11-generic", Some(Gpu::Gfx10)),
            ("gfx1201 gfx12-generic", Some(Gpu::Gfx12)),
            ("gfx1250 gfx12-5-generic", Some(Gpu::Gfx1250)),
            ("gfx803 gfx1300 gfx9 gfx generic fiji", None),
        ] {
            names.split(' ').for_each(|name| assert_eq!(Gpu::named(name), gpu, "{name}"));
        }
    }

    #[test]
    fn only_masks_that_leave_something_out_are_tested() {
        let operands = |gpu: Gpu, masks| gpu.tests(masks).map(|(field, _)| field.operand()).collect::<Vec<_>>();
        assert_eq!(operands(Gpu::Gfx9, [0xffff, 0xf, 0x3, u32::MAX]), [3 << 11 | 8 << 6 | 4]);
        assert_eq!(operands(Gpu::Gfx12, [0xffff, 0xf, 0xffff, u32::MAX]), [4 << 11 | 23]);
    }
}

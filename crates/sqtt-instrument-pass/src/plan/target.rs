//! What differs between GPUs.

use gpu_table::{Generation, Gpu};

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

/// The GPU in a triple such as `amdgpu9.42-amd-amdhsa`, as LLVM writes it from version 24 on. Two digits after the
/// point name one GPU, and one or none a family.
pub fn named_by_triple(triple: &str) -> Option<String> {
    let version = triple.strip_prefix("amdgpu")?.split('-').next().filter(|version| !version.is_empty())?;
    Some(match version.split_once('.') {
        Some((major, minor)) if minor.len() >= 2 => format!("gfx{major}{minor}"),
        Some(("9", "5")) => "gfx9-4-generic".to_owned(),
        Some((major, minor)) => format!("gfx{major}-{minor}-generic"),
        None if version == "10" => "gfx10-1-generic".to_owned(),
        None => format!("gfx{version}-generic"),
    })
}

/// Lanes per wave in a function with these `target-features`.
pub fn lanes(gpu: &Gpu, features: &str) -> u32 {
    if features.split(',').any(|feature| feature == "+wavefrontsize64") { 64 } else { gpu.architecture.wave_size }
}

/// The fields that a wave must test, each with its mask. A mask that admits every value needs no test.
pub fn tests(generation: Generation, masks: [u32; 4]) -> impl Iterator<Item = (Field, u32)> {
    let place = match generation {
        Generation::Gfx9 => GFX9_PLACE,
        Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 | Generation::Gfx1250 => RDNA_PLACE,
    };
    place.into_iter().zip(masks).filter(|(field, mask)| mask.trailing_ones() < 1 << field.width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_triple_names_a_gpu_or_a_family() {
        for (version, name) in [
            ("9.42", "gfx942"),
            ("9.0a", "gfx90a"),
            ("12.50", "gfx1250"),
            ("9", "gfx9-generic"),
            ("9.4", "gfx9-4-generic"),
            ("10", "gfx10-1-generic"),
            ("10.3", "gfx10-3-generic"),
            ("12.5", "gfx12-5-generic"),
        ] {
            assert_eq!(named_by_triple(&format!("amdgpu{version}-amd-amdhsa")).as_deref(), Some(name));
            assert!(Gpu::named(name).is_some(), "{name}");
        }
        assert_eq!(["amdgpu-amd-amdhsa", "amdgcn-amd-amdhsa"].map(named_by_triple), [None, None]);
    }

    #[test]
    fn only_masks_that_leave_something_out_are_tested() {
        let operands =
            |generation, masks| tests(generation, masks).map(|(field, _)| field.operand()).collect::<Vec<_>>();
        assert_eq!(operands(Generation::Gfx9, [0xffff, 0xf, 0x3, u32::MAX]), [3 << 11 | 8 << 6 | 4]);
        assert_eq!(operands(Generation::Gfx12, [0xffff, 0xf, 0xffff, u32::MAX]), [4 << 11 | 23]);
    }
}

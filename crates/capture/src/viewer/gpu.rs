//! Tells the GPUs of one generation apart by the instructions in a listing.

use std::collections::BTreeMap;

use code_object::Listing;
use gpu_table::Gpu;
use trace_decoder::LoadId;

/// Parts of instructions that only this GPU of its generation has. The first that matches counts.
#[rustfmt::skip]
const SIGNS: &[(&str, &[&str])] = &[
    ("gfx950", &[
        "_f8f6f4", "mfma_f32_16x16x32_f16", "mfma_f32_16x16x32_bf16", "mfma_f32_32x32x16_f16", "mfma_f32_32x32x16_bf16",
        "mfma_i32_16x16x64_i8", "mfma_i32_32x32x32_i8", "ds_read_b64_tr", "ds_read_b96_tr", "_swap_b32_e", "v_bitop3",
        "v_cvt_scalef32", "v_cvt_pk_bf16_f32", "v_cvt_pk_f16_f32", "load_lds_dwordx4",
    ]),
    ("gfx90a", &["x4f32", "x2f32", "x1f32", "x4f64", "x8f16", "x16f16", "bf16_1k", "x8i8", "x16i8", " glc", " slc"]),
    ("gfx1250", &["s_wait_xcnt", "s_set_vgpr_msb", "s_set_pc_i64", "s_get_pc_i64", "s_wait_asynccnt", "s_wait_tensorcnt"]),
];

/// The most widely used of each generation.
const USUAL: &[&str] = &["gfx942", "gfx1030", "gfx1100", "gfx1201"];

/// `None` for a generation that is not known.
pub(super) fn infer(major: u8, listings: &BTreeMap<LoadId, Listing>) -> Option<&'static Gpu> {
    let of_generation = |name| Gpu::named(name).filter(|gpu| gpu.generation().is_some_and(|it| it.major() == major));
    let texts = || listings.values().flat_map(|listing| listing.instructions.values().map(|(text, _)| text));
    let shown = SIGNS.iter().find_map(|(name, signs)| {
        of_generation(name).filter(|_| texts().any(|text| signs.iter().any(|sign| text.contains(sign))))
    });
    shown.or_else(|| USUAL.iter().copied().find_map(of_generation))
}

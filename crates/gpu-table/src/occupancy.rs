//! How many waves each resource leaves room for.

use crate::Gpu;

/// A wave gets a multiple of this many scalar registers.
const SGPR_GRANULE: u32 = 16;

impl Gpu {
    /// The waves that fit a SIMD if each has this many vector registers, and nothing else is short but slots.
    pub fn waves_by_vgprs(&self, vgprs: u32, wave_size: u32) -> u32 {
        let file = self.architecture.vgprs_for(wave_size);
        (file.total / file.granule / vgprs.div_ceil(file.granule).max(1)).min(self.architecture.wave_slots)
    }

    /// The most vector registers with which `waves` waves fit a SIMD.
    pub fn vgprs_for_waves(&self, waves: u32, wave_size: u32) -> u32 {
        let file = self.architecture.vgprs_for(wave_size);
        file.total / file.granule / waves.max(1) * file.granule
    }

    /// The waves that fit a SIMD if each has this many scalar registers, and nothing else is short but slots.
    pub fn waves_by_sgprs(&self, sgprs: u32) -> u32 {
        let slots = self.architecture.wave_slots;
        let fit = |total| total / SGPR_GRANULE / sgprs.div_ceil(SGPR_GRANULE).max(1);
        self.architecture.sgprs.map_or(slots, fit).min(slots)
    }

    /// The most scalar registers with which `waves` waves fit a SIMD; `None` where they never limit.
    pub fn sgprs_for_waves(&self, waves: u32) -> Option<u32> {
        Some(self.architecture.sgprs? / SGPR_GRANULE / waves.max(1) * SGPR_GRANULE)
    }

    /// The workgroups that fit one [`Lds`](crate::Lds) if each has this many bytes; `None` if they use none.
    pub fn workgroups_by_lds(&self, bytes: u32) -> Option<u32> {
        let lds = self.architecture.lds;
        (lds.bytes / lds.block_bytes).checked_div(bytes.div_ceil(lds.block_bytes))
    }

    /// The most bytes with which `workgroups` workgroups fit one [`Lds`](crate::Lds).
    pub fn lds_for_workgroups(&self, workgroups: u32) -> u32 {
        let lds = self.architecture.lds;
        lds.bytes / lds.block_bytes / workgroups.max(1) * lds.block_bytes
    }
}

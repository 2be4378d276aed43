//! What a kernel takes of a compute unit, and how many waves that leaves room for.

use std::collections::BTreeMap;

use code_object::{KernelMetadata, Resources};
use gpu_table::{Architecture, Gpu};
use schemars::JsonSchema;
use serde::Serialize;
use trace_decoder::Dispatch;

use crate::wording::{count, counted, listed};

/// The registers and memory that a kernel is given. The dispatch record supplies what its descriptor lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct KernelResources {
    /// Vector registers per lane, accumulation registers included.
    pub vgprs: u32,
    /// Those of them that its code uses, if the compiler noted it.
    pub used_vgprs: Option<u32>,
    /// The accumulation registers among them, if the compiler noted it.
    pub agprs: Option<u32>,
    /// Scalar registers per wave, on the GPUs whose waves compete for them.
    pub sgprs: Option<u32>,
    /// Bytes of LDS per workgroup, static and dynamic together. A dispatch rounds them up to whole blocks.
    pub lds_bytes: u32,
    /// The bytes that the kernel's descriptor asks for, without those that a launch adds.
    pub static_lds_bytes: Option<u32>,
    /// Bytes of scratch memory per lane. Missing if there is some, but no descriptor to say how much.
    pub scratch_bytes: Option<u32>,
    /// Vector registers that the compiler spilled, if it noted it.
    pub spilled_vgprs: Option<u32>,
    /// Scalar registers that it spilled.
    pub spilled_sgprs: Option<u32>,
    /// Lanes per wave.
    pub wave_size: u32,
    /// Threads per workgroup, as dispatched or as the kernel requires.
    pub workgroup_size: Option<u32>,
    /// The most threads per workgroup that the kernel is compiled for.
    pub max_workgroup_size: Option<u32>,
}

impl KernelResources {
    pub(super) fn new(
        descriptor: Option<Resources>,
        metadata: Option<&KernelMetadata>,
        record: Option<(&Dispatch, &Architecture)>,
    ) -> Option<KernelResources> {
        let dispatched = record.map(|(record, architecture)| Resources {
            vgprs: record.vgprs,
            sgprs: architecture.sgprs.map(|_| record.sgprs),
            lds_bytes: record.lds_bytes(architecture),
            scratch_bytes: 0,
            wave_size: record.wave_size,
        });
        let Resources { vgprs, sgprs, lds_bytes, wave_size, .. } = descriptor.or(dispatched)?;
        let threads = |size: [u32; 3]| Some(size.into_iter().fold(1, u32::saturating_mul)).filter(|&size| size > 0);
        let no_scratch = record.filter(|(record, _)| !record.scratch).map(|_| 0);
        Some(KernelResources {
            vgprs,
            used_vgprs: metadata.and_then(|it| it.vgprs),
            agprs: metadata.and_then(|it| it.agprs),
            sgprs,
            lds_bytes: lds_bytes.max(dispatched.map_or(0, |it| it.lds_bytes)),
            static_lds_bytes: descriptor.map(|it| it.lds_bytes),
            scratch_bytes: descriptor.map(|it| it.scratch_bytes).or(no_scratch),
            spilled_vgprs: metadata.and_then(|it| it.spilled_vgprs),
            spilled_sgprs: metadata.and_then(|it| it.spilled_sgprs),
            wave_size,
            workgroup_size: record
                .and_then(|(record, _)| threads(record.workgroup_size))
                .or_else(|| threads(metadata?.required_workgroup_size?)),
            max_workgroup_size: metadata.and_then(|it| it.max_workgroup_size),
        })
    }

    /// Whether the kernel has scratch memory.
    pub fn has_scratch(&self) -> bool {
        self.scratch_bytes != Some(0)
    }

    pub(super) fn waves_per_workgroup(&self) -> Option<u32> {
        Some(self.workgroup_size?.div_ceil(self.wave_size))
    }
}

/// Something that keeps more waves from being resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limiter {
    /// Vector registers.
    Vgprs,
    /// Scalar registers.
    Sgprs,
    /// The local data share.
    Lds,
    /// The hardware's wave slots, or its barriers.
    Slots,
    /// The dispatch has too few waves to reach any other limit.
    Grid,
}

impl Limiter {
    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Limiter::Vgprs => "VGPRs",
            Limiter::Sgprs => "SGPRs",
            Limiter::Lds => "LDS",
            Limiter::Slots => "wave slots",
            Limiter::Grid => "the grid",
        }
    }

    /// Such as `128 VGPRs`.
    pub(super) fn amount(self, amount: u32) -> String {
        format!("{} {}{}", count(amount.into()), if self == Limiter::Lds { "B of " } else { "" }, self.name())
    }
}

/// How many waves fit a SIMD, and why no more. All is empty if the resources or the GPU are not known.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct OccupancyLimit {
    /// What limits the waves; several if they all stop at the same number.
    pub limiters: Vec<Limiter>,
    /// The waves that fit a SIMD, as a mean over the four of a compute unit.
    pub limit: Option<f64>,
    /// The waves that would fit if each resource were the only limit.
    pub limits: BTreeMap<Limiter, f64>,
    /// The waves that would fit with no more than `next_needs`.
    pub next_limit: Option<f64>,
    /// The most registers and bytes of LDS with which more waves would fit.
    pub next_needs: BTreeMap<Limiter, u32>,
    /// All that as a sentence.
    pub message: String,
}

impl OccupancyLimit {
    /// `grid` is the most waves on one SIMD, and the waves launched for each SIMD.
    pub(super) fn new(gpu: &Gpu, resources: &KernelResources, grid: Option<(u64, f64)>) -> OccupancyLimit {
        const SIMDS: u32 = Architecture::SIMDS;
        let (architecture, wave_size) = (gpu.architecture, resources.wave_size);
        // Waves are counted for a whole compute unit, where they come in workgroups. If the size of those is left to
        // the launch, each limit is that of the size that suits it best.
        let whole = resources.waves_per_workgroup().unwrap_or(1).max(1);
        let largest = resources.workgroup_size.or(resources.max_workgroup_size).map(|it| it.div_ceil(wave_size).max(1));
        let in_workgroups = |per_simd: u32| per_simd * SIMDS / whole * whole;
        let barriers = if whole > 1 { architecture.barriers.saturating_mul(whole) } else { u32::MAX };
        let slots = in_workgroups(architecture.wave_slots).min(barriers);
        let by_lds =
            gpu.workgroups_by_lds(resources.lds_bytes).zip(largest).map(|(fit, waves)| fit.saturating_mul(waves));
        let by_vgprs = |vgprs| in_workgroups(gpu.waves_by_vgprs(vgprs, wave_size));
        // Where LDS limits the waves, LLVM pads the registers to match. That padding goes when the LDS does.
        let used = resources.used_vgprs.filter(|_| by_lds.is_some_and(|waves| waves <= by_vgprs(resources.vgprs)));
        let limits = [
            (Limiter::Vgprs, Some(by_vgprs(used.unwrap_or(resources.vgprs)))),
            (Limiter::Sgprs, resources.sgprs.map(|sgprs| in_workgroups(gpu.waves_by_sgprs(sgprs)))),
            (Limiter::Lds, by_lds),
            (Limiter::Slots, Some(slots)),
        ];
        let limits: BTreeMap<_, _> =
            limits.into_iter().filter_map(|(it, waves)| Some((it, waves?.min(slots)))).collect();
        let fit = limits.values().copied().min().unwrap_or(slots);
        let mut limiters: Vec<_> = limits.keys().copied().filter(|limiter| limits[limiter] == fit).collect();
        if fit == slots {
            limiters = vec![Limiter::Slots];
        }

        let lds_step = largest.filter(|_| limiters.contains(&Limiter::Lds));
        let next = fit.saturating_add(lds_step.unwrap_or(if whole > 1 { whole } else { SIMDS }));
        let need = |limiter: Limiter| match limiter {
            _ if next > slots || limits[&limiter] >= next => None,
            Limiter::Vgprs => Some(gpu.vgprs_for_waves(next.div_ceil(SIMDS), wave_size)),
            Limiter::Sgprs => gpu.sgprs_for_waves(next.div_ceil(SIMDS)),
            Limiter::Lds => Some(gpu.lds_for_workgroups(next.div_ceil(largest?))),
            Limiter::Slots | Limiter::Grid => None,
        };
        let next_needs: BTreeMap<_, _> = limits.keys().filter_map(|&it| Some((it, need(it)?))).collect();

        let per_simd = |waves: u32| f64::from(waves) / f64::from(SIMDS);
        let is_short = |&(peak, launched): &(u64, f64)| launched < per_simd(fit) && peak as f64 <= per_simd(fit).ceil();
        let mut limit = OccupancyLimit {
            limiters: if grid.filter(is_short).is_some() { vec![Limiter::Grid] } else { limiters },
            limit: Some(per_simd(fit)),
            limits: limits.into_iter().map(|(limiter, waves)| (limiter, per_simd(waves))).collect(),
            next_limit: (!next_needs.is_empty()).then(|| per_simd(next)),
            next_needs,
            message: String::new(),
        };
        limit.message = limit.describe(resources, per_simd(fit));
        limit
    }

    /// Such as `at most 128 VGPRs (8 fewer)`.
    pub(super) fn needs(&self, resources: &KernelResources) -> String {
        let need = |(&limiter, &most): (&Limiter, &u32)| {
            let (now, less) = match limiter {
                Limiter::Lds => (resources.lds_bytes, "less"),
                Limiter::Sgprs => (resources.sgprs.unwrap_or(most), "fewer"),
                Limiter::Vgprs | Limiter::Slots | Limiter::Grid => {
                    (resources.used_vgprs.filter(|&used| used > most).unwrap_or(resources.vgprs), "fewer")
                }
            };
            // The title shows the registers that are allocated, which can be more.
            let is_unshown = limiter == Limiter::Vgprs && now != resources.vgprs;
            let than = if is_unshown { format!(" than the {now} in use") } else { String::new() };
            format!("{} ({} {less}{than})", limiter.amount(most), count(now.saturating_sub(most).into()))
        };
        format!("at most {}", listed(self.next_needs.iter().map(need)))
    }

    fn describe(&self, resources: &KernelResources, fit: f64) -> String {
        let waves = if fit.fract() == 0.0 { counted(fit as u64, "wave") } else { format!("{fit} waves") };
        match self.limiters[..] {
            [Limiter::Grid] => format!("The grid is too small to fill the SIMDs, which have room for {waves} each."),
            [Limiter::Slots] => format!("Each SIMD has room for {waves}, which is all that its slots allow."),
            _ => {
                let names = listed(self.limiters.iter().map(|limiter| limiter.name().to_owned()));
                let verb = if self.limiters == [Limiter::Lds] { "limits" } else { "limit" };
                let next = self.next_limit.map(|next| format!("; {next} would fit with {}", self.needs(resources)));
                format!("{names} {verb} each SIMD to {waves}{}.", next.unwrap_or_default())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use Limiter::*;

    use super::*;

    fn limit(target: &str, vgprs: u32, lds_bytes: u32, threads: u32, grid: Option<(u64, f64)>) -> OccupancyLimit {
        let gpu = Gpu::named(target).unwrap();
        let wave_size = gpu.architecture.wave_size;
        let descriptor =
            Resources { vgprs, sgprs: gpu.architecture.sgprs.map(|_| 48), lds_bytes, scratch_bytes: 0, wave_size };
        let resources = KernelResources::new(Some(descriptor), None, None).unwrap();
        OccupancyLimit::new(gpu, &KernelResources { workgroup_size: Some(threads), ..resources }, grid)
    }

    #[test]
    fn lds_limits_although_the_registers_would_allow_more() {
        let found = limit("gfx950", 120, 139_520, 512, Some((2, 6.5)));
        assert_eq!((&found.limiters[..], found.limit, found.limits[&Vgprs]), (&[Lds][..], Some(2.0), 4.0));
        assert_eq!((found.next_limit, Vec::from_iter(found.next_needs)), (Some(4.0), vec![(Lds, 81_920)]));
    }

    #[test]
    fn one_more_workgroup_may_need_less_of_two_things() {
        let found = limit("gfx950", 200, 139_520, 512, None);
        assert_eq!(found.limiters, [Vgprs, Lds]);
        assert_eq!(Vec::from_iter(found.next_needs), [(Vgprs, 128), (Lds, 81_920)]);
        assert!(found.message.contains("128 VGPRs (72 fewer) and 81,920 B of LDS (57,600 less)"), "{}", found.message);
    }

    #[test]
    fn waves_come_in_whole_workgroups() {
        // The registers have room for 3 waves a SIMD, but a workgroup brings 2.
        assert_eq!(limit("gfx942", 168, 0, 512, None).limit, Some(2.0));
        assert_eq!(limit("gfx942", 168, 0, 256, None).limit, Some(3.0));
        assert_eq!(limit("gfx942", 8, 65_536, 64, None).limit, Some(0.25));
        assert_eq!(limit("gfx1100", 256, 0, 32, None).next_needs[&Vgprs], 240);
    }

    #[test]
    fn a_full_simd_is_limited_by_its_slots_and_a_small_grid_by_itself() {
        let full = limit("gfx1201", 56, 0, 128, Some((16, 32.0)));
        assert_eq!((full.limiters, full.limit, full.next_limit), (vec![Slots], Some(16.0), None));
        assert_eq!(limit("gfx942", 136, 0, 256, Some((1, 1.0))).limiters, [Grid]);
        assert_eq!(limit("gfx942", 136, 0, 256, Some((3, 3.0))).limiters, [Vgprs]);
    }
}

//! The best that a mix of instructions allows the matrix unit, whatever their order and however many waves run them.

use gpu_table::{Architecture, Generation};
use schemars::JsonSchema;
use serde::Serialize;

use super::operands::access_bytes;
use crate::pipeline::{Operation, SimdUnit};

/// The most that a loop's instructions allow the matrix unit to be busy, with every wait hidden.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct BestMatrixUse {
    /// As a share of the time.
    #[serde(rename = "use")]
    pub usage: f64,
    /// The unit with the most to do. For LDS that may be its banks, without any conflict.
    pub limited_by: SimdUnit,
}

/// The cycles that some instructions need of each part of a SIMD.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Demand {
    units: [f64; SimdUnit::ALL.len()],
    /// Of the LDS banks, which serve the same demand from each SIMD of the compute unit.
    banks: f64,
    /// Some matrix operation is not in the table.
    is_untimed: bool,
}

impl Demand {
    /// Adds `count` executions of an instruction.
    pub fn add(&mut self, text: &str, count: f64, architecture: &Architecture, wave_size: u32) {
        let Some(unit) = Operation::new(text, architecture).unit() else { return };
        // gfx9 gives each SIMD a turn every fourth cycle. RDNA takes two cycles for a vector instruction of 64 lanes.
        let issue = match architecture.generation {
            None | Some(Generation::Gfx9) => 4,
            Some(_) if unit == SimdUnit::Scalar => 1,
            Some(_) => wave_size / architecture.wave_size,
        };
        if unit == SimdUnit::Matrix {
            let cycles = architecture.matrix_cycles(text);
            self.is_untimed |= cycles.is_none();
            self.units[unit as usize] += count * f64::from(cycles.unwrap_or(0));
        }
        if unit == SimdUnit::Lds {
            let words = access_bytes(text).unwrap_or(4).div_ceil(4) * wave_size;
            self.banks += count * f64::from(Architecture::SIMDS * words) / f64::from(architecture.lds.read.count);
        }
        // Matrix operations issue through the VALU's port.
        self.units[unit.max(SimdUnit::Valu) as usize] += count * f64::from(issue);
    }

    /// `None` without matrix operations.
    pub fn best_matrix_use(&self) -> Option<BestMatrixUse> {
        let matrix = Some(self.units[SimdUnit::Matrix as usize]).filter(|&cycles| cycles > 0.0 && !self.is_untimed)?;
        let needs = SimdUnit::ALL.into_iter().zip(self.units).chain([(SimdUnit::Lds, self.banks)]);
        let (unit, cycles) = needs.rev().max_by(|one, other| one.1.total_cmp(&other.1))?;
        Some(BestMatrixUse { usage: matrix / cycles, limited_by: unit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(mix: &[(f64, &str)]) -> Option<(f64, SimdUnit)> {
        let mut demand = Demand::default();
        mix.iter().for_each(|(count, text)| demand.add(text, *count, &Architecture::CDNA3, 64));
        demand.best_matrix_use().map(|best| (best.usage, best.limited_by))
    }

    #[test]
    fn the_unit_with_the_most_to_do_sets_the_pace() {
        let (mfma, add) = ((10.0, "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]"), "v_add_u32 v0, v0, v1");
        // Three VALU instructions fit beside each 16 cycles of the matrix unit.
        assert_eq!(best(&[mfma, (30.0, add)]), Some((1.0, SimdUnit::Matrix)));
        assert_eq!(best(&[mfma, (70.0, add)]), Some((0.5, SimdUnit::Valu)));
        // Four SIMDs read 1,024 bytes each, at 128 bytes a cycle.
        assert_eq!(best(&[mfma, (20.0, "ds_read_b128 v[0:3], v4")]), Some((0.25, SimdUnit::Lds)));
        assert_eq!(best(&[(1.0, add)]), None);
    }
}

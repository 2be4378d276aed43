//! The rules by which instructions take units, wait for each other and meet at barriers.
//!
//! They work on plain rows, so that `explain`, `trip` and the page all use the same ones.
//!
//! ```
//! use gpu_table::Architecture;
//! use trace_analysis::pipeline::{Operation, SimdUnit, SimdUnits};
//! use trace_decoder::{Cycles, Row};
//!
//! let mfma = Operation::new("v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]", &Architecture::CDNA3);
//! let cycles = mfma.cycles(&Row { duration: 4, ..Row::default() });
//! let mut units = SimdUnits::default();
//! assert_eq!(units.take(SimdUnit::Matrix, Cycles(100), cycles), Cycles(100)..Cycles(116));
//! assert_eq!(units.take(SimdUnit::Matrix, Cycles(104), cycles), Cycles(116)..Cycles(132));
//! ```

mod barriers;
mod pending;
mod units;

pub use barriers::{Barriers, Stay};
pub use pending::{Awaited, Pending};
pub(crate) use units::UnitCycles;
pub use units::{Operation, SimdUnit, SimdUnits};

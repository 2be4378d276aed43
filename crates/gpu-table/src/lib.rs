//! What is known about each AMD GPU and each of its mnemonics. No other crate parses a target's name or sorts mnemonics.
//!
//! A [`Gpu`] is one of LLVM's targets. GPUs that differ in nothing else share an [`Architecture`], and architectures
//! that write the same thread trace share a [`Generation`]. An instruction's [`Kind`] follows from its mnemonic alone.
//!
//! ```
//! use gpu_table::{Class, Generation, Gpu, Kind};
//!
//! let gpu = Gpu::named("gfx950").unwrap();
//! assert_eq!(gpu.generation(), Some(Generation::Gfx9));
//! assert_eq!(gpu.architecture.lds.bytes, 160 * 1024);
//! assert_eq!(gpu.waves_by_vgprs(120, 64), 4);
//!
//! let text = "v_mfma_f32_32x32x16_f16 a[0:15], v[0:3], v[4:7], a[0:15]";
//! assert_eq!(Kind::of(text).class(), Class::Matrix);
//! assert_eq!(gpu.architecture.matrix_cycles(text), Some(32));
//! ```

mod architecture;
mod generation;
mod gpu;
mod matrix;
mod mnemonic;
mod occupancy;

pub use architecture::{Architecture, Banks, Lds, Vgprs};
pub use generation::Generation;
pub use gpu::Gpu;
pub use matrix::MatrixUnit;
pub use mnemonic::{Class, Kind, has_branch_offset, split};

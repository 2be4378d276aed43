//! The account of time. Every command, page and export takes these figures from here.
//!
//! | Figure | Defined by |
//! |---|---|
//! | What a wave is doing in each cycle | [`WaveStates`] |
//! | An instruction's time | [`Step`], summed by [`InstructionTimes`] |
//! | A share of time | [`share`] |
//! | When an engine is busy, and how engines line up | [`Residents::busy`] |
//! | A dispatch's length | [`dispatch_length`] |
//! | Occupancy | [`Residents`] and [`Residency`] |

mod instructions;
mod states;

pub use capture::{Residency, Residents, dispatch_length};
pub use instructions::{InstructionTimes, share};
pub use states::{State, StateCycles, Step, WaveStates, is_instruction, split_end};

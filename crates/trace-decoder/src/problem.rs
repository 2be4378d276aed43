//! What can be wrong with a trace.

use crate::{Cycles, Pc, Slot};

/// The input is no trace at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There are too few bytes for a header.
    #[error("only {0} bytes long, which is too short for an SQTT header")]
    TooShort(usize),
    /// The first eight bytes are no header that we know.
    #[error("not an SQTT thread trace of a known GPU: it starts with {0:#018x}")]
    UnknownHeader(u64),
}

/// A flaw in a trace, or in the code given with it. Decoding goes on past it.
///
/// A flaw that many waves share is reported once per address, for the first wave that meets it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The byte of the trace at which it was noticed or, if it concerns one wave, at which that starts.
    pub offset: u64,
    /// When it happened.
    pub time: Cycles,
    /// The wave concerned, if it concerns one.
    pub slot: Option<Slot>,
    /// What it is.
    pub kind: ProblemKind,
}

/// The kinds of [`Problem`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    /// The hardware dropped tokens. What any running wave did between `since` and the problem's time is unknown, open
    /// scopes included. Such waves have no PCs until their next call or return.
    PacketLoss {
        /// The time of the last token before the loss.
        since: Cycles,
    },
    /// These bytes are no token stream and were passed over. All running waves are cut off, and later times are too
    /// early by however long the stretch lasted.
    Garbage {
        /// How many bytes.
        length: u64,
    },
    /// The trace stops where the hardware never does: within a line of 32 bytes or, on gfx9, within a token.
    CutToken,
    /// The trace ends while waves are running: the buffer filled up or the file was cut.
    UnfinishedWaves {
        /// How many, on all compute units.
        count: u64,
    },
    /// Waves ran whose start the trace does not hold.
    UnstartedWaves {
        /// How many, on all compute units.
        count: u64,
    },
    /// A wave ran code that was not supplied. It has no PCs until its next call or return.
    MissingCode {
        /// The first address that could not be read.
        pc: Pc,
    },
    /// What a wave ran is not what the code says, so the code is probably from another build. The PCs that led here
    /// are withdrawn, as far as they were not yet delivered.
    CodeMismatch {
        /// Where the two parted.
        pc: Pc,
    },
    /// The code holds an instruction of unknown class. It was matched by the instructions around it.
    UnknownInstruction {
        /// Where.
        pc: Pc,
        /// Its mnemonic.
        mnemonic: String,
    },
}

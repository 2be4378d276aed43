//! One trip of a loop, instruction by instruction, with all that its SIMD ran meanwhile.
//!
//! A first pass over the capture chooses the trip, and a second over its trace gathers the rows.

mod choose;
mod gather;

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::str::FromStr;

use marker_resolver::{Capture, Location, Run, Verdict};
use schemars::JsonSchema;
use serde::Serialize;
use trace_decoder::{Cycles, Slot};

use self::choose::{Census, CensusVisitor};
use self::gather::{MOST_ROWS, RowVisitor};

/// Which trip is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TripChoice {
    /// An address in the loop. Without one, the loop with the most time outside its inner loops is taken.
    pub address: Option<u64>,
    /// Which of that loop's trips.
    pub which: Which,
    /// Only the waves of this SIMD count.
    pub simd: Option<u8>,
}

/// One among the trips that the trace holds whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Which {
    /// One of the median length.
    #[default]
    Median,
    /// The longest.
    Slowest,
    /// The trip with this number, counted from 1, of the first wave that makes it.
    Number(u32),
}

impl FromStr for Which {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Which, Self::Err> {
        match (text, text.parse()) {
            ("median", _) => Ok(Which::Median),
            ("slowest", _) => Ok(Which::Slowest),
            (_, Ok(number @ 1..)) => Ok(Which::Number(number)),
            _ => Err("expected median, slowest, or a trip's number from 1"),
        }
    }
}

/// Why there is no trip to show.
#[derive(Debug)]
pub enum TripError {
    /// The capture could not be read.
    Capture(marker_resolver::Error),
    /// Nothing matches the choice, or the trip is too long. The text says which, and what there is.
    Refused(String),
}

impl fmt::Display for TripError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TripError::Capture(error) => error.fmt(f),
            TripError::Refused(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for TripError {}

/// Which trip was chosen. All times are cycles, as its trace counts them.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChosenTrip {
    /// Its loop.
    pub r#loop: TripLoop,
    /// Its number, from 1 at each entry to the loop.
    pub trip: u32,
    /// The wave that made it.
    pub wave: u64,
    /// rocprofv3's number for the dispatch.
    pub dispatch: Option<u64>,
    /// The shader engine.
    pub engine: Option<u32>,
    /// The compute unit.
    pub cu: u8,
    /// The SIMD.
    pub simd: u8,
    /// When it began.
    pub time: u64,
    /// Its length.
    pub cycles: u64,
    /// Its trace's place in the capture.
    #[serde(skip)]
    pub trace: usize,
    /// Its wave's slot.
    #[serde(skip)]
    pub slot: Slot,
    /// From its first instruction's first try to that of the instruction after it.
    #[serde(skip)]
    pub tries: Range<Cycles>,
}

/// A loop, with the lengths of its whole trips.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TripLoop {
    /// The ELF address of its header.
    pub address: u64,
    /// The function that holds it.
    pub function: String,
    /// Its source line.
    pub source: Option<Location>,
    /// How many trips the traced waves made.
    pub trips: u64,
    /// The cycles of the median trip; above 8,192, to within one part in 4,096.
    pub median: u64,
    /// The cycles of the slowest.
    pub max: u64,
}

/// One trip of a loop, with all that its SIMD ran meanwhile. All times are cycles, as the trace counts them.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Trip {
    /// Which it is.
    #[serde(flatten)]
    pub chosen: ChosenTrip,
    /// What the matrix unit did during it; null if it did nothing.
    pub matrix: Option<MatrixTime>,
    /// The trip's instructions, and those of the SIMD's other waves that overlap it, in order of time.
    pub rows: Vec<TripRow>,
    /// Of the whole capture.
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// The matrix unit during a trip. `busy` and the gaps add up to the trip's length.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MatrixTime {
    /// The cycles in which it held an operation, of any wave.
    pub busy: u64,
    /// The stretches in which it held none, in order of time.
    pub gaps: Vec<Gap>,
}

/// A stretch in which the matrix unit is idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Gap {
    /// When it begins.
    pub time: u64,
    /// Its length.
    pub cycles: u64,
}

/// One instruction that a wave ran. On gfx9, `s_barrier` has a row for the arrival and one for the wait.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TripRow {
    /// The wave's number in its trace.
    pub wave: u64,
    /// Its SIMD.
    pub simd: u8,
    /// Its slot in that SIMD.
    pub slot: u8,
    /// The instruction's ELF address; null if it is not known.
    pub address: Option<u64>,
    /// Its disassembly; empty if it is not known.
    pub text: String,
    /// When the wave first tried to issue it.
    pub time: u64,
    /// The cycles from then until it issued. For a wait, the time waited.
    pub stall: u32,
    /// The stall, plus the cycles of issue (gfx9) or of execution (later GPUs).
    pub duration: u32,
    /// The kind of work that it does: matrix, VALU, LDS, VMEM, SMEM, SALU, branch, wait, barrier or other.
    pub unit: &'static str,
    /// Its innermost source line.
    pub source: Option<Location>,
}

/// Finds the trip of `choice`.
pub fn choose_trip(capture: &Capture, choice: TripChoice) -> Result<(ChosenTrip, Verdict), TripError> {
    let mut census = Census::default();
    let merge = |_: &_, more| {
        census.merge(more);
        ControlFlow::Continue(())
    };
    let verdict = capture.run(|_| CensusVisitor::new(choice), merge).map_err(TripError::Capture)?;
    let chosen = census.choose(capture, choice, &verdict).map_err(TripError::Refused)?;
    Ok((chosen, verdict))
}

/// The trip of `choice`, with its rows.
pub fn trip(capture: &Capture, choice: TripChoice) -> Result<Trip, TripError> {
    let (chosen, verdict) = choose_trip(capture, choice)?;
    let mut gathered = None;
    let keep = |_: &_, output| {
        gathered = output;
        ControlFlow::Continue(())
    };
    capture
        .run_traces(chosen.trace..chosen.trace + 1, |_| RowVisitor::new(&chosen), keep)
        .map_err(TripError::Capture)?;
    let (rows, matrix) = gathered.ok_or_else(|| {
        TripError::Refused(format!("the SIMD ran over {MOST_ROWS} instructions in that trip; choose an inner loop"))
    })?;
    Ok(Trip { chosen, matrix, rows, verdict })
}

//! Seeded synthetic captures of a given shape and size.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use synthetic_capture::{Capture, Compile, Kernel};
use trace_decoder::encode::{Happening, Plan, Script, Seeded, Synthetic};
use trace_decoder::{Cycles, Generation, Slot};

use crate::nesting::{self, RandomNesting};

const DISPATCHES: u64 = 1000;

/// One GPU of each generation.
pub const TARGETS: [&str; 5] = ["gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Shape {
    /// Four waves a SIMD on gfx9 and sixteen on later GPUs, each of 200 trips, one after another.
    Busy,
    /// One wave that runs to the end of the trace.
    LongWave,
    /// Waves of two trips: a million of them in a gigabyte.
    ShortWaves,
    /// Markers from eight compute units, and no instructions.
    Markers,
    /// The same from six times as many waves, with sixteen scopes nested at random.
    NestedMarkers,
    /// Busy waves, spread over a thousand files.
    Dispatches,
}

impl Shape {
    fn is_markers_only(self) -> bool {
        matches!(self, Shape::Markers | Shape::NestedMarkers)
    }

    /// The name and the source of its kernel.
    fn kernel(self) -> (&'static str, &'static str) {
        match self {
            Shape::NestedMarkers => ("scopes", include_str!("../kernels/scopes.cl")),
            _ => ("stencil", include_str!("../kernels/stencil.cl")),
        }
    }

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// The kernel of `shape`. It has markers only if the trace will have nothing else.
pub fn compile(target: &str, shape: Shape, folder: &Path) -> Result<Kernel> {
    let compile = Compile::opencl(shape.kernel().1).in_folder(folder);
    let everywhere =
        ["SQTT_SCOPE_WAVE", "SQTT_SCOPE_SIMD", "SQTT_SCOPE_CU", "SQTT_SCOPE_WG"].map(|scope| (scope, "-1"));
    let options = [&everywhere[..], &[("SQTT_INSTRUMENT_FUNCTIONS", "5")]].concat();
    if shape.is_markers_only() { compile.with_plugin(&options) } else { compile }.run(target)
}

/// A trace of about `bytes`, whose waves follow the scripts that `script` makes from a seed and a trip count.
pub fn trace<'a, S: Script + 'a>(
    kernel: &Kernel,
    shape: Shape,
    bytes: u64,
    script: impl Fn(u64, u64) -> S,
) -> Result<Synthetic<'a>> {
    // With so many waves, instructions issue as densely as in real traces, and so share as many tokens.
    let (simds, busy) = if kernel.generation == Generation::Gfx9 { (4, 4) } else { (1, 16) };
    let ([units, simds, waves], trips) = match shape {
        Shape::Busy | Shape::Dispatches => ([1, simds, busy], 200),
        Shape::LongWave => ([1, 1, 1], u64::MAX),
        Shape::ShortWaves => ([1, simds, busy], 2),
        Shape::Markers => ([8, 2, 2], 2000),
        Shape::NestedMarkers => ([8, 4, 6], 2000),
    };
    let mut trace = kernel.trace();
    (trace.size_limit, trace.instructions) = (bytes, !shape.is_markers_only());
    trace.fillers = true;
    // A shader clock of 2 GHz.
    trace.at(Cycles(0), Happening::Clock(1));
    trace.at(Cycles(80), Happening::Clock(5));
    for index in 0..units * simds * waves {
        let slot = Slot::new(0, index / waves / simds, index / waves % simds, index % waves);
        let plan = Plan::new(slot, kernel.entry(shape.kernel().0)?, script(index.into(), trips));
        trace.run(Plan { waves: u64::MAX, start: Cycles(100 + 8 * u64::from(index)), ..plan });
    }
    Ok(trace)
}

/// Writes a capture of about `bytes` in all.
pub fn capture(folder: &Path, target: &str, shape: Shape, bytes: u64, engines: u32, seed: u64) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let kernel = compile(target, shape, &folder.canonicalize()?)?;
    let capture = Capture::create(folder, &kernel)?;
    let dispatches = if shape == Shape::Dispatches { DISPATCHES } else { 1 };
    let enters = if shape == Shape::NestedMarkers { nesting::enter_words(&kernel)? } else { Vec::new() };
    for (dispatch, engine) in (1..=dispatches).flat_map(|dispatch| (0..engines).map(move |engine| (dispatch, engine))) {
        let seed = seed << 40 | dispatch << 16 | u64::from(engine) << 8;
        let script = |slot, trips| Seeded::new(seed | slot).with_trips(trips);
        let bytes = bytes / dispatches / u64::from(engines);
        let trace = match shape {
            Shape::NestedMarkers => {
                trace(&kernel, shape, bytes, |slot, trips| RandomNesting::new(script(slot, trips), &enters))
            }
            _ => trace(&kernel, shape, bytes, script),
        };
        capture.add(dispatch, engine, trace?, |_| {})?;
    }
    Ok(())
}

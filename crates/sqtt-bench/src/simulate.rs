//! A synthetic capture of a matrix kernel, whose timing follows from its code by a simple model.
//!
//! It lets the tutorial run without a GPU. Memory answers after a fixed time, a wait lasts until its accesses are back,
//! and the waves of a SIMD share one matrix unit. There are no caches, bandwidth limits or barriers.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use gpu_table::{Architecture, Class, Generation};
use synthetic_capture::{Capture, Kernel};
use trace_analysis::pipeline::{Awaited, Operation, Pending, SimdUnit, SimdUnits};
use trace_decoder::encode::{Plan, Script, Timing, Visit};
use trace_decoder::{Cycles, Pc, Row, Slot};

const SIMDS: u8 = 4;
const WAVES_PER_SIMD: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// A code object for gfx9 with one kernel, which has one loop
    code_object: PathBuf,
    /// The folder for the capture
    folder: PathBuf,
    /// A wave leaves its loop after this many matrix operations
    #[arg(long, value_name = "N", default_value_t = 512)]
    operations: u64,
}

pub fn run(args: &Args) -> Result<()> {
    let bytes = fs::read(&args.code_object).with_context(|| format!("cannot read {}", args.code_object.display()))?;
    let kernel = Kernel::parse(bytes)?;
    ensure!(kernel.generation == Generation::Gfx9, "only gfx9 is modelled");
    let mut launches = kernel.object.functions().iter().filter_map(|function| kernel.dispatch(function));
    let entry = launches.next().context("the code object has no kernel")?.entry;

    let units: [RefCell<SimdUnits>; SIMDS as usize] = Default::default();
    let mut trace = kernel.trace();
    // A loop without matrix operations would never end.
    trace.size_limit = 16 << 20;
    for (simd, wave) in (0..WAVES_PER_SIMD).flat_map(|wave| (0..SIMDS).map(move |simd| (simd, wave))) {
        let script = Model {
            architecture: kernel.gpu.architecture,
            units: &units[usize::from(simd)],
            pending: Pending::default(),
            awaited: Vec::new(),
            operations_left: args.operations,
        };
        let start = Cycles(100 + 40 * u64::from(wave * SIMDS + simd));
        trace.run(Plan { start, ..Plan::new(Slot::new(0, 0, simd, wave), entry, script) });
    }
    Capture::create(&args.folder, &kernel)?.add(1, 0, trace, drop).map(drop)
}

/// The timing of one wave.
struct Model<'a> {
    architecture: &'static Architecture,
    units: &'a RefCell<SimdUnits>,
    /// An access is known by its latency.
    pending: Pending<u64>,
    awaited: Vec<Awaited<u64>>,
    operations_left: u64,
}

fn latency(class: Class) -> u64 {
    match class {
        Class::Vmem => 600,
        Class::Smem => 200,
        Class::Lds => 80,
        _ => 0,
    }
}

impl Script for Model<'_> {
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
        (target <= visit.pc) != (self.operations_left == 0 || visit.should_finish)
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        let operation = Operation::new(visit.text, self.architecture);
        self.pending.follow(&operation, latency(operation.class), visit.time, &mut self.awaited);
        let mut ready = self.awaited.iter().map(|access| access.issued + access.instruction).max().unwrap_or_default();
        if operation.class == Class::Matrix {
            self.operations_left = self.operations_left.saturating_sub(1);
            ready = self.units.borrow_mut().take(SimdUnit::Matrix, visit.time, operation.cycles(&Row::default())).start;
        }
        Timing { stall: ready.since(visit.time) as u32, ..Timing::default() }
    }
}

//! Writes synthetic traces: what a GPU would have recorded, had it run some code in a given way.
//!
//! A [`Synthetic`] trace is a set of [`Plan`]s. Each walks the real instructions of a kernel, and asks its [`Script`]
//! for what only a GPU could know: which way branches go, and how long things take. Calls, returns and the words of
//! `s_ttracedata` follow from the code. The [`Truth`] of the run is reported beside the bytes, for tests to compare.
//!
//! ```
//! use trace_decoder::encode::{Listing, Plan, Seeded, Synthetic, Truth};
//! use trace_decoder::{Generation, Slot};
//!
//! let mut code = Listing::new("loop: v_add_f32 v0, v0, v1 \n s_cbranch_scc1 loop \n s_endpgm");
//! let mut trace = Synthetic::new(Generation::Gfx11, Slot::default());
//! trace.load(Listing::LOAD);
//! trace.run(Plan::new(Slot::default(), Listing::ENTRY, Seeded::new(1).with_trips(10)));
//!
//! let (mut bytes, mut rows) = (Vec::new(), 0);
//! trace.write(&mut code, &mut bytes, |truth| rows += usize::from(matches!(truth, Truth::Row { .. })))?;
//! assert_eq!(rows, 21);
//! # Ok::<(), trace_decoder::encode::Error>(())
//! ```

mod bits;
mod listing;
mod scalar;
mod script;
mod walker;
mod writer;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

use gpu_table::Architecture;

pub(crate) use bits::Bits;
pub use listing::Listing;
pub use script::{Interruption, Script, Seeded, Timing, Visit};
use walker::{Text, Walker};
use writer::{Action, Writer};

use crate::{Code, Cycles, Dispatch, Generation, GpuAddress, Header, Load, LoadId, Pc, Row, ShaderData, Slot};

/// Why a walk could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A wave ran off the code.
    #[error("there is no instruction at {0}")]
    MissingCode(Pc),
    /// The code does not compute the target of a call from its own PC.
    #[error("the target of the jump at {0} is unknown")]
    UnknownTarget(Pc),
    /// A wave runs in a code object that was never loaded.
    #[error("code object {} is not loaded", .0.0)]
    NotLoaded(LoadId),
    /// The trace could not be written.
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// Waves that run one after the other in one slot.
pub struct Plan<'a> {
    /// Where they run. Outside the traced compute unit, they leave only occupancy and shader data.
    pub slot: Slot,
    /// Their kernel.
    pub entry: Pc,
    /// When the first one starts.
    pub start: Cycles,
    /// How many there are.
    pub waves: u64,
    /// Decides for all of them.
    pub script: Box<dyn Script + 'a>,
}

impl<'a> Plan<'a> {
    /// One wave, which starts at cycle 100.
    pub fn new(slot: Slot, entry: Pc, script: impl Script + 'a) -> Plan<'a> {
        Plan { slot, entry, start: Cycles(100), waves: 1, script: Box::new(script) }
    }
}

/// Something that happens to the engine as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Happening {
    /// The profiler records a code object.
    Load(Load),
    /// The profiler records that one is gone.
    Unload(LoadId),
    /// The reference clock is read, and has this value. It ticks at [`Synthetic::REFERENCE_HERTZ`].
    Clock(u64),
    /// The hardware drops every token for this many cycles, then says so.
    Loss(u64),
    /// A queue waits for its compute work to drain.
    PartialFlush,
}

/// What really happened in a synthetic run. Each slot's truths come in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    /// A wave started.
    Start {
        /// Where.
        slot: Slot,
        /// When.
        time: Cycles,
    },
    /// A wave executed an instruction, whether or not its slot is traced.
    Row {
        /// Where.
        slot: Slot,
        /// The instruction; unknown for the time in a trap handler.
        pc: Pc,
        /// What a decoder should make of it, but for the site.
        row: Row,
    },
    /// A wave wrote a word.
    Word(ShaderData),
    /// A wave ended.
    End {
        /// Where.
        slot: Slot,
        /// When, as its occupancy record says. A traced gfx9 wave lasts one issue slot longer.
        time: Cycles,
    },
}

/// The synthetic trace of one shader engine.
pub struct Synthetic<'a> {
    header: Header,
    plans: Vec<Plan<'a>>,
    happenings: Vec<(Cycles, Happening)>,
    dispatches: Vec<Dispatch>,
    /// The rate that the profiler writes down for the reference clock. Most write none.
    pub stated_hertz: Option<u64>,
    /// Whether instruction tokens are written. Without them, a trace is occupancy and markers alone.
    pub instructions: bool,
    /// Whether waves have 64 lanes on gfx10 to gfx12, so that vector instructions take two passes.
    pub wave64: bool,
    /// Whether the tokens that say nothing about a wave are written as hardware writes them: padding, status and execution
    /// tokens. They are over half of a real trace, so benchmarks need them.
    pub fillers: bool,
    /// Once the trace has this many bytes, no wave starts any more and scripts are told to finish.
    pub size_limit: u64,
}

impl<'a> Synthetic<'a> {
    /// The rate of the reference clock.
    pub const REFERENCE_HERTZ: u64 = 100_000_000;

    /// An empty trace of the compute unit of `traced` and, from gfx10 on, only its SIMD.
    pub fn new(generation: Generation, traced: Slot) -> Synthetic<'a> {
        let header = Header::new(generation, traced);
        Synthetic {
            header,
            plans: Vec::new(),
            happenings: Vec::new(),
            dispatches: Vec::new(),
            stated_hertz: Some(Self::REFERENCE_HERTZ),
            instructions: true,
            wave64: false,
            fillers: false,
            size_limit: u64::MAX,
        }
    }

    /// Has the header name `architecture`, as far as a header can. A gfx9 trace otherwise names MI300.
    pub fn name_architecture(&mut self, architecture: &Architecture) {
        self.header = self.header.naming(architecture);
    }

    /// Sets the workgroup size, registers, LDS and scratch with which the kernel at `dispatch.entry` is launched. A
    /// workgroup size of zero stands for one wave. The last description of a kernel counts.
    pub fn describe(&mut self, dispatch: Dispatch) {
        self.dispatches.push(dispatch);
    }

    /// Records a code object at the start of the trace.
    pub fn load(&mut self, load: Load) {
        self.at(Cycles(0), Happening::Load(load));
    }

    /// Has something happen at `time`.
    pub fn at(&mut self, time: Cycles, happening: Happening) {
        self.happenings.push((time, happening));
    }

    /// Adds waves. Plans for one slot must not overlap in time.
    pub fn run(&mut self, plan: Plan<'a>) {
        self.plans.push(plan);
    }

    /// Runs every plan over `code` and streams the trace into `out`.
    pub fn write(
        mut self,
        code: &mut dyn Code,
        out: &mut dyn Write,
        mut truth: impl FnMut(Truth),
    ) -> Result<(), Error> {
        let loads = self.happenings.iter().filter_map(|&(_, happening)| match happening {
            Happening::Load(load) => Some(load),
            _ => None,
        });
        let loads: Vec<Load> = loads.collect();
        let locate = |dispatch: &Dispatch| {
            let load = loads.iter().find(|load| load.id == dispatch.entry.object)?;
            Some((GpuAddress(load.base.0 + dispatch.entry.address), *dispatch))
        };
        let dispatches = self.dispatches.iter().filter_map(locate).collect();
        let mut writer = Writer::new(self.header, self.wave64, self.stated_hertz, dispatches, out);
        let mut text = Text::new(self.header, self.wave64, loads, code);
        writer.fillers = self.fillers;
        let is_traced = |slot| self.instructions && self.header.traces(slot);
        let mut walkers: Vec<Walker<'_>> = self
            .plans
            .into_iter()
            .map(|plan| Walker::new(self.header.generation, is_traced(plan.slot), plan))
            .collect();
        self.happenings.sort_by_key(|&(time, _)| time);
        let mut happenings = self.happenings.into_iter().peekable();

        let mut queue: BinaryHeap<_> =
            walkers.iter().enumerate().map(|(index, walker)| Reverse((walker.now(), 0, index))).collect();
        while let Some(mut first) = queue.peek_mut() {
            let Reverse((time, order, index)) = *first;
            let walker = &mut walkers[index];
            // Before a walker has run, its place in the queue is only a lower bound.
            if let Some(action) = walker.take_if_due(time, order) {
                while let Some((time, happening)) = happenings.next_if(|&(due, _)| due <= time) {
                    writer.happen(time, happening)?;
                }
                writer.act(time, walker.slot(), action)?;
            }
            match walker.next_due(&mut text, writer.size() >= self.size_limit, &mut truth)? {
                Some((time, action)) => *first = Reverse((time, Action::order(action), index)),
                None => drop(std::collections::binary_heap::PeekMut::pop(first)),
            }
        }
        happenings.try_for_each(|(time, happening)| writer.happen(time, happening))?;
        Ok(writer.finish()?)
    }
}

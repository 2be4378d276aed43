//! Decodes AMD's SQTT thread traces, from MI200 to gfx1250, and writes synthetic ones.
//!
//! A [`Decoder`] reads the buffer of one shader engine and streams what it finds into a [`Sink`]: waves with every
//! instruction's timing, occupancy, shader data, clocks, counters, events and [`Problem`]s. The sink says what it
//! [`Needs`], and the rest is skipped. Instructions get their addresses from the text that a [`Code`] supplies; this
//! crate knows nothing of files, ELF or LLVM.
//!
//! ```
//! use trace_decoder::encode::{Listing, Plan, Seeded, Synthetic};
//! use trace_decoder::{Decoder, Generation, Needs, Pc, Program, Sink, Slot, WaveSegment};
//!
//! /// Finds the instruction that stalled longest.
//! struct WorstStall(u32, Pc);
//!
//! impl Sink for WorstStall {
//!     fn needs(&self) -> Needs {
//!         Needs { instructions: true, ..Needs::default() }
//!     }
//!
//!     fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
//!         for row in segment.rows {
//!             if row.stall > self.0 {
//!                 *self = WorstStall(row.stall, program.site(row.site).pc);
//!             }
//!         }
//!     }
//! }
//!
//! // A synthetic trace stands in for a file that rocprofv3 wrote.
//! let mut code = Listing::new("global_load_dword v0, v[0:1], off \n s_waitcnt vmcnt(0) \n s_endpgm");
//! let mut synthetic = Synthetic::new(Generation::Gfx9, Slot::default());
//! synthetic.load(Listing::LOAD);
//! synthetic.run(Plan { waves: 20, ..Plan::new(Slot::default(), Listing::ENTRY, Seeded::new(7)) });
//! let mut trace = Vec::new();
//! synthetic.write(&mut code, &mut trace, |_| {})?;
//!
//! let mut worst = WorstStall(0, Pc::UNKNOWN);
//! Decoder::new().decode(&trace, &mut code, &mut worst)?;
//! assert_eq!(worst.1, Listing::pc(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Pass`] can leave an [`Index`], with which [`Decoder::window`] gives the rows of any stretch of time at once.
//!
//! The layers below can be used alone: [`Tokens`] lists a trace token by token, and a [`Scanner`] finds its
//! dispatches and cuts them out.

mod bits;
mod calibration;
mod classify;
mod cut;
mod decoder;
pub mod encode;
mod engine;
mod event;
mod header;
mod index;
mod list;
mod parallel;
mod place;
mod problem;
mod profiler;
mod program;
mod record;
mod registers;
mod rules;
mod scan;
mod segments;
mod sink;
mod slot_words;
mod states;
mod stitch;
mod token;
pub mod vectors;
mod walk;

pub use calibration::Calibration;
#[doc(hidden)]
pub use cut::{prefetch, prefetch_for_writing};
pub use decoder::Decoder;
pub use event::{ClockSample, CounterSample, Dispatch, Event, EventKind, Load, OtherSimd};
pub use gpu_table::Generation;
pub use header::Header;
pub use index::Index;
#[doc(hidden)]
pub use list::List;
pub use parallel::{Lane, Pass};
pub use place::{Cycles, GpuAddress, LoadId, Pc, Queue, Slot};
pub use problem::{Error, Problem, ProblemKind};
pub use program::{Flow, Program, Site, SiteId};
pub use record::{Category, Change, Launch, Occupancy, Row, ShaderData, Wave, WaveEnd, WaveSegment};
pub use scan::Scanner;
pub use segments::MOST_CODE_PROBLEMS;
pub use sink::{Code, Needs, NoCode, ShaderDataNeed, Sink, Summary};
pub use slot_words::SlotWords;
pub use states::{State, States};
pub use token::{Kind as TokenKind, Token, Tokens};

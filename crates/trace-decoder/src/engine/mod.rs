//! Blocks of tokens to records. This module holds what all generations share; [`gfx9`] and [`rdna_rows`] turn each
//! wave's queue into rows.

mod bins;
mod counters;
mod gfx9;
pub(crate) mod opcodes;
mod output;
mod ranks;
mod rdna;
mod rdna_rows;
mod snapshot;
mod traced_slot;
mod waves;
mod words;

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use crate::cut::{Block, KeptToken, Queues, Report};
use crate::profiler::Loads;
use crate::registers::{self, Registers};
use crate::token::clock::{Clock, Stamp};
use crate::token::layout::{self, Layout};
use crate::token::{self, Kind, Position, soundness};
use crate::*;
use bins::Bins;
use counters::Counters;
pub(crate) use output::Output;
pub(crate) use ranks::Ranks;
pub(crate) use snapshot::{Bookmark, Snapshot};
use traced_slot::TracedSlot;
use waves::{Presence, Tally};

/// Four SIMDs of 16 on gfx9; one SIMD of 32 later.
pub(crate) const TRACED_SLOTS: usize = 64;

/// Objects loaded before the trace began, from all over it. Looked for when an address is first unknown.
pub(crate) type EarlyLoads = OnceLock<Arc<Loads>>;

/// The memory of an [`Engine`], kept from one trace to the next.
#[derive(Debug)]
pub(crate) struct Buffers {
    traced: [TracedSlot; TRACED_SLOTS],
    /// The one that is being read.
    pub(crate) block: Block,
    opcodes: rdna::Opcodes,
    presence: [Presence; Slot::COUNT],
    /// Valid where `presence` says that a wave is there.
    launches: Vec<Launch>,
    /// Shader data waits in one of these two, as the sink wants it.
    words: Vec<ShaderData>,
    bins: Bins,
    other_simd: Vec<OtherSimd>,
}

impl Buffers {
    pub(crate) fn new() -> Box<Buffers> {
        Box::new(Buffers {
            traced: std::array::from_fn(|_| TracedSlot::default()),
            block: Block::new(),
            opcodes: rdna::Opcodes::NONE,
            presence: [Presence::Free; _],
            launches: vec![Launch::default(); Slot::COUNT],
            words: Vec::new(),
            bins: Bins::new(),
            other_simd: Vec::new(),
        })
    }

    /// A cancelled trace leaves things behind.
    fn clear(&mut self) {
        self.traced.iter_mut().filter(|traced| traced.life != traced_slot::Life::Vacant).for_each(TracedSlot::vacate);
        self.presence.fill(Presence::Free);
        self.words.clear();
        self.bins.clear();
    }
}

/// Why a walk stops early, and at which token.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flaw {
    pub(crate) position: Position,
    pub(crate) deltas: u64,
}

/// Decodes one trace.
pub(crate) struct Engine<'a> {
    trace: &'a [u8],
    header: Header,
    layout: &'static Layout,
    needs: Needs,
    pub(crate) output: Output<'a>,
    buffers: &'a mut Buffers,
    early_loads: &'a EarlyLoads,
    state: State,
    reading: Reading,
}

/// How far an [`Engine`] has come in its block.
#[derive(Clone, Copy, Debug, Default)]
struct Reading {
    /// The sum of deltas before the block.
    deltas: u64,
    /// The position of the token at hand, on gfx9. Queued entries before it may be taken.
    position: u16,
    /// The same from gfx10 on: how many entries come before that token.
    queued: u16,
    /// The sum of the block's deltas at the last queued token, when all queues were last drained.
    last_drained: Option<u32>,
    /// gfx9: how many instruction tokens are taken.
    named: usize,
}

/// What an [`Engine`] knows apart from its waves.
#[derive(Clone, Debug, PartialEq)]
struct State {
    clock: Clock,
    registers: Registers,
    /// Where each queue's waves begin, until a register changes.
    entries: [Option<Pc>; Queue::COUNT],
    /// The last token that was handled here, for the location of problems.
    offset: u64,
    /// When a wave last left a token. gfx9 and gfx10 do not say when a loss began, so it is taken to be then.
    last_wave_token: Cycles,
    tally: Tally,
    counters: Counters,
    /// Held back in case the next reading does not advance.
    clock_sample: Option<ClockSample>,
    phase: gfx9::Phase,
    rdna: rdna::State,
}

impl<'a> Engine<'a> {
    pub(crate) fn new(
        (trace, header): (&'a [u8], Header),
        early_loads: &'a EarlyLoads,
        buffers: &'a mut Buffers,
        mut output: Output<'a>,
    ) -> Engine<'a> {
        let (layout, needs) = (header.layout(), output.sink().needs());
        buffers.clear();
        if !layout.is_gfx9() {
            buffers.opcodes.fill(header);
        }
        let state = State {
            clock: Clock::default(),
            registers: Registers::new(header),
            entries: [None; _],
            offset: 0,
            last_wave_token: Cycles(0),
            tally: Tally::default(),
            counters: Counters::default(),
            clock_sample: None,
            phase: gfx9::Phase::default(),
            rdna: rdna::State::default(),
        };
        Engine { trace, header, layout, needs, output, buffers, early_loads, state, reading: Reading::default() }
    }

    pub(crate) fn needs(&self) -> Needs {
        self.needs
    }

    /// The block to fill for [`consume`](Engine::consume).
    pub(crate) fn block(&mut self) -> &mut Block {
        &mut self.buffers.block
    }

    /// Takes in its block, up to any flaw. `deltas` is the sum before it.
    pub(crate) fn consume(&mut self, deltas: u64) -> ControlFlow<Flaw> {
        self.reading = Reading { deltas, ..Reading::default() };
        if self.layout.is_gfx9() && self.needs.instructions {
            self.begin_gfx9_block();
        }
        if self.layout.rules.has_ranks {
            self.state.rdna.resolve_ranks(self.layout, &mut self.buffers.block);
        }
        let take_all = match self.header.generation {
            Generation::Gfx9 => Engine::take_all::<{ Generation::Gfx9 as usize }>,
            Generation::Gfx10 => Engine::take_all::<{ Generation::Gfx10 as usize }>,
            Generation::Gfx11 => Engine::take_all::<{ Generation::Gfx11 as usize }>,
            Generation::Gfx12 => Engine::take_all::<{ Generation::Gfx12 as usize }>,
            Generation::Gfx1250 => Engine::take_all::<{ Generation::Gfx1250 as usize }>,
        };
        let others = std::mem::take(&mut self.buffers.block.others);
        let flow = take_all(self, &others);
        self.buffers.block.others = others;
        self.drain_all_queues();
        // What a flaw has left in the queues is dropped.
        self.buffers.block.queues.heads.fill(Queues::END);
        flow
    }

    fn take_all<const GENERATION: usize>(&mut self, others: &[KeptToken]) -> ControlFlow<Flaw> {
        let (layout, mut taken) = (const { &layout::LAYOUTS[GENERATION] }, 0);
        for index in 0..self.buffers.block.runs.len() {
            let run = self.buffers.block.runs[index];
            self.take_others::<GENERATION>(&others[std::mem::replace(&mut taken, run.others)..run.others])?;
            self.reach(layout, run.position, run.queued);
            self.data_run(layout, run);
        }
        self.take_others::<GENERATION>(&others[taken..])?;
        self.reach(layout, Report::END.position() as u16, self.buffers.block.queues.length);
        ControlFlow::Continue(())
    }

    #[inline(never)]
    fn take_others<const GENERATION: usize>(&mut self, tokens: &[KeptToken]) -> ControlFlow<Flaw> {
        let layout = const { &layout::LAYOUTS[GENERATION] };
        for &token in tokens {
            self.reach(layout, token.position, token.queued);
            // Each of the common kinds gets code of its own, which then tests for no other.
            match token.kind(layout) {
                Kind::WaveStart => self.other_token::<GENERATION>(Kind::WaveStart, token),
                Kind::WaveEnd => self.other_token::<GENERATION>(Kind::WaveEnd, token),
                Kind::Register => self.other_token::<GENERATION>(Kind::Register, token),
                kind => self.other_token::<GENERATION>(kind, token),
            }?;
        }
        ControlFlow::Continue(())
    }

    /// Goes on to a token that has this `position` on gfx9, and else comes after this many `queued` entries.
    #[inline(always)]
    fn reach(&mut self, layout: &Layout, position: u16, queued: u16) {
        if layout.is_gfx9() {
            self.reading.position = position;
        } else {
            self.reading.queued = queued;
        }
    }

    /// The time of a token of the block, from its sum of `deltas`.
    #[inline(always)]
    fn block_time(&self, deltas: u32) -> Cycles {
        self.state.clock.at(self.reading.deltas + u64::from(deltas))
    }

    /// Turns what is queued for a traced slot into rows, up to the token at hand. Must come before anything else is
    /// done to the slot.
    #[inline]
    fn drain_queue(&mut self, index: usize) {
        if self.layout.is_gfx9() {
            self.name_rows();
            self.drain_gfx9_queue(index);
        } else if self.buffers.block.queues.heads[index] < self.reading.queued.into() {
            self.drain_rdna_queue(index);
        }
    }

    /// Must come before the clock jumps, and before a loss.
    fn drain_all_queues(&mut self) {
        let layout = self.layout;
        let last = if layout.is_gfx9() {
            self.name_rows();
            self.last_gfx9_token()
        } else {
            self.buffers.block.queues.deltas[..self.reading.queued.into()].last().copied()
        };
        if std::mem::replace(&mut self.reading.last_drained, last) != last {
            self.note_wave_token(layout, self.block_time(last.unwrap_or(0)));
        }
        let slots = if layout.rules.traces_whole_unit { TRACED_SLOTS } else { layout.waves_per_simd.into() };
        // A trace of markers or counters has many timestamps, and nothing in its queues.
        match last {
            None => {}
            Some(_) if layout.is_gfx9() => (0..slots).for_each(|index| self.drain_gfx9_queue(index)),
            Some(_) => (0..slots).for_each(|index| self.drain_queue(index)),
        }
        if !layout.is_gfx9() {
            self.deliver_other_simd();
        }
    }

    #[inline(always)]
    fn note_wave_token(&mut self, layout: &Layout, time: Cycles) {
        if !layout.rules.dates_losses {
            self.state.last_wave_token = self.state.last_wave_token.max(time);
        }
    }

    /// Any token that is in no queue.
    #[inline(always)]
    fn other_token<const GENERATION: usize>(&mut self, kind: Kind, token: KeptToken) -> ControlFlow<Flaw> {
        let layout = const { &layout::LAYOUTS[GENERATION] };
        let position = self.buffers.block.origin() + usize::from(token.position);
        let deltas = self.reading.deltas + u64::from(token.deltas);
        // A long token that starts in the middle of a byte was kept without its last bits.
        let is_whole =
            layout.alignment > 1 || matches!(kind, Kind::WaveStart | Kind::WaveEnd) || position.is_multiple_of(2);
        let word = if is_whole { token.word } else { token::bits_at(self.trace, position) as u64 };
        if soundness::is_impossible(layout, kind, word) {
            return ControlFlow::Break(Flaw { position, deltas });
        }
        // Whether a data token comes this way or in a run depends on how its block was cut.
        if !kind.is_data() {
            self.state.offset = position as u64 / 2;
        }
        let time = self.state.clock.at(deltas);
        match kind {
            Kind::WaveStart | Kind::WaveStartExtended => self.wave_start(layout, kind, word, time),
            Kind::WaveEnd => self.wave_end(layout.end_slot.get(word), time),
            Kind::Pc => {
                let simd = if layout.rules.traces_whole_unit { layout::gfx9::SIMD.get(word) } else { 0 };
                let pc = self.resolve(GpuAddress(layout.pc_address(token::bits_at(self.trace, position))));
                let index = (simd * 16 + layout.pc_wave.get(word)) as usize;
                self.drain_queue(index);
                let traced = &mut self.buffers.traced[index];
                traced.leave_barrier(time);
                if traced.is_recording() {
                    traced.set_pc(pc);
                }
            }
            Kind::Data | Kind::DataByte => self.data_token(layout, kind, word, time),
            Kind::Counters if self.needs.hardware => {
                self.state.counters.read(
                    word,
                    time,
                    self.state.registers.profiler.counter_interval,
                    self.output.sink(),
                );
            }
            Kind::Timestamp if !layout.is_gfx9() => {
                let stamp = Stamp::read(layout, word);
                if matches!(stamp, Stamp::Delay(_) | Stamp::Loss(_)) {
                    self.drain_all_queues();
                    self.state.clock.follow(self.trace, layout, position, kind, word, deltas);
                }
                match stamp {
                    Stamp::Reference(reference) if reference != 0 => self.read_clock(ClockSample { time, reference }),
                    Stamp::Loss(_) => {
                        self.event(Event::packet_loss(self.state.clock.at(deltas), self.state.offset), time);
                    }
                    _ => {}
                }
            }
            _ => {
                // On gfx9 and gfx10, a status token can report a loss; on gfx9 it can also reset the clock.
                if kind == Kind::Status && !layout.rules.dates_losses {
                    self.drain_all_queues();
                }
                self.state.clock.follow(self.trace, layout, position, kind, word, deltas);
                self.engine_token(layout, kind, word, time);
            }
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn engine_token(&mut self, layout: &Layout, kind: Kind, word: u64, time: Cycles) {
        let (at, since) = ((time, self.state.offset), self.state.last_wave_token.min(time));
        if kind == Kind::Status {
            self.state.rdna.follow_clusters(layout, word);
            return registers::status_events(layout, word, at, |event| self.event(event, since));
        }
        self.state.entries = [None; _];
        if let Some(event) = self.state.registers.apply(layout, kind, word, at) {
            self.event(event, since);
        }
        if let Some(sample) = self.state.registers.profiler.clock_sample.take() {
            self.read_clock(sample);
        }
    }

    /// `since` is when a loss would have begun.
    #[inline(always)]
    fn event(&mut self, mut event: Event, since: Cycles) {
        if let EventKind::Dispatch(Dispatch { entry: entry @ Pc { object: LoadId::NONE, .. }, .. }) = &mut event.kind {
            *entry = self.resolve(GpuAddress(entry.address));
        }
        self.deliver_batch();
        self.output.sink().event(&event);
        if event.kind == EventKind::PacketLoss {
            self.problem(event.time, ProblemKind::PacketLoss { since });
            self.lose_track();
        }
    }

    fn read_clock(&mut self, sample: ClockSample) {
        match self.state.clock_sample.replace(sample) {
            // The two clocks are not read at quite the same moment, so close readings can tie or cross.
            Some(last) if last.reference >= sample.reference || last.time >= sample.time => {
                let time = Cycles(last.time.0.midpoint(sample.time.0));
                self.state.clock_sample =
                    Some(ClockSample { time, reference: last.reference.midpoint(sample.reference) });
            }
            Some(last) => self.output.sink().clock(last),
            None => {}
        }
    }

    fn resolve(&mut self, address: GpuAddress) -> Pc {
        let known = self.state.registers.profiler.loads.resolve(address).or_else(|| {
            let early =
                self.early_loads.get_or_init(|| scan::early_loads(self.trace, self.header, self.output.sink()).into());
            early.resolve(address)
        });
        known.unwrap_or(Pc::raw(address))
    }

    /// A problem of the whole trace.
    fn problem(&mut self, time: Cycles, kind: ProblemKind) {
        self.deliver_batch();
        self.deliver_all_slots();
        self.output.sink().problem(Problem { offset: self.state.offset, time, slot: None, kind });
    }

    /// A problem of the stream as a whole, at a byte of the caller's choosing.
    pub(crate) fn problem_at(&mut self, offset: usize, deltas: u64, kind: ProblemKind) {
        self.state.offset = offset as u64;
        self.problem(self.state.clock.at(deltas), kind);
    }

    /// Hands over what has gathered up to the byte `offset`.
    pub(crate) fn deliver(&mut self, offset: usize) {
        self.state.offset = offset as u64;
        self.deliver_batch();
        if self.needs.instructions {
            self.deliver_full_segments();
        }
    }

    /// The trace is over: `length` bytes and `deltas` long, not counting `padding`.
    pub(crate) fn finish(&mut self, length: usize, deltas: u64, padding: u64) -> Summary {
        let end = self.state.clock.at(deltas);
        self.deliver(length);
        self.deliver_all_slots();
        self.finish_waves(end);
        self.state.counters.finish(self.state.registers.profiler.counter_interval, self.output.sink());
        if let Some(sample) = self.state.clock_sample {
            self.output.sink().clock(sample);
        }
        Summary { end, reference_hertz: self.state.registers.profiler.reference_hertz, padding }
    }
}

//! Tokens to records. This module holds what all generations share; [`gfx9`] and [`rdna`] turn instruction tokens
//! into rows.

mod bins;
mod counters;
mod gfx9;
pub(crate) mod opcodes;
mod queues;
mod ranks;
mod rdna;
mod rdna_rows;
mod rows;
mod snapshot;
mod traced_slot;
mod waves;
mod words;

use std::ops::ControlFlow;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::profiler::Loads;
use crate::registers::Registers;
use crate::token::blocks::{KeptToken, Run};
use crate::token::clock::{Clock, Stamp};
use crate::token::layout::{self, Layout};
use crate::token::{self, Kind, Position, soundness};
use crate::*;
use bins::Bins;
use counters::Counters;
use queues::Queues;
pub(crate) use ranks::Ranks;
pub(crate) use snapshot::{Bookmark, Snapshot};
use traced_slot::TracedSlot;
use waves::{Presence, Tally};

/// Four SIMDs of 16 on gfx9; one SIMD of 32 later.
const TRACED_SLOTS: usize = 64;

/// The memory of an [`Engine`], kept from one trace to the next.
#[derive(Debug)]
pub(crate) struct Buffers {
    traced: [TracedSlot; TRACED_SLOTS],
    queues: Queues,
    opcodes: rdna::Opcodes,
    presence: [Presence; Slot::COUNT],
    /// Valid where `presence` says that a wave is there.
    launches: Vec<Launch>,
    /// Shader data waits in one of these two, as the sink wants it.
    words: Vec<ShaderData>,
    bins: Bins,
    other_simd: Vec<OtherSimd>,
    events: Vec<Event>,
    /// Rows that stitching adds.
    added: Vec<(usize, Row)>,
    stitch_problems: Vec<(Cycles, ProblemKind)>,
}

impl Buffers {
    pub(crate) fn new() -> Box<Buffers> {
        Box::new(Buffers {
            traced: std::array::from_fn(|_| TracedSlot::default()),
            queues: Queues::new(),
            opcodes: rdna::NO_OPCODES,
            presence: [Presence::Free; _],
            launches: vec![Launch::default(); Slot::COUNT],
            words: Vec::new(),
            bins: Bins::new(),
            other_simd: Vec::new(),
            events: Vec::new(),
            added: Vec::new(),
            stitch_problems: Vec::new(),
        })
    }

    /// A cancelled trace leaves things behind.
    fn clear(&mut self) {
        self.traced.iter_mut().filter(|traced| traced.life != traced_slot::Life::Vacant).for_each(TracedSlot::vacate);
        self.presence.fill(Presence::Free);
        self.queues.clear();
        self.words.clear();
        self.bins.clear();
        self.stitch_problems.clear();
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
    pub(crate) sink: &'a mut dyn Sink,
    code: &'a mut dyn Code,
    program: &'a mut Program,
    buffers: &'a mut Buffers,
    /// Objects loaded before the trace began, from all over it. Looked for when an address is first unknown.
    pub(crate) early_loads: Option<Arc<Loads>>,
    reported: FxHashSet<(std::mem::Discriminant<ProblemKind>, Pc)>,
    state: State,
}

/// What an [`Engine`] knows apart from its waves.
#[derive(Clone, Debug)]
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
    gfx9: gfx9::State,
    rdna: rdna::State,
}

impl<'a> Engine<'a> {
    pub(crate) fn new(
        (trace, header): (&'a [u8], Header),
        sink: &'a mut dyn Sink,
        code: &'a mut dyn Code,
        program: &'a mut Program,
        buffers: &'a mut Buffers,
    ) -> Engine<'a> {
        buffers.clear();
        if !header.layout().is_gfx9() {
            rdna::fill_opcodes(header, &mut buffers.opcodes);
        }
        program.set_generation(header.generation);
        let needs = sink.needs();

        Engine {
            trace,
            header,
            layout: header.layout(),
            needs,
            sink,
            code,
            program,
            buffers,
            early_loads: None,
            reported: FxHashSet::default(),
            state: State {
                clock: Clock::default(),
                registers: Registers::new(header),
                entries: [None; _],
                offset: 0,
                last_wave_token: Cycles(0),
                tally: Tally::default(),
                counters: Counters::default(),
                clock_sample: None,
                gfx9: gfx9::State::default(),
                rdna: rdna::State::default(),
            },
        }
    }

    pub(crate) fn needs(&self) -> Needs {
        self.needs
    }

    pub(crate) fn wants_instruction_tokens(&self) -> bool {
        self.needs.instructions || self.needs.hardware && !self.layout.is_gfx9()
    }

    pub(crate) fn consume(&mut self, run: &Run<'_>) -> ControlFlow<Flaw> {
        match self.header.generation {
            Generation::Gfx9 => self.consume_gfx9(run),
            Generation::Gfx10 => self.consume_rdna::<{ Generation::Gfx10 as usize }>(run),
            Generation::Gfx11 => self.consume_rdna::<{ Generation::Gfx11 as usize }>(run),
            Generation::Gfx12 => self.consume_rdna::<{ Generation::Gfx12 as usize }>(run),
            Generation::Gfx1250 => self.consume_rdna::<{ Generation::Gfx1250 as usize }>(run),
        }
    }

    #[inline(always)]
    fn note_wave_token(&mut self, layout: &Layout, time: Cycles) {
        if !layout.rules.dates_losses {
            self.state.last_wave_token = time;
        }
    }

    /// Takes tokens up to the next that is about instructions, but at least one, and returns the rest.
    #[inline(never)]
    fn other_tokens<'m, const GENERATION: usize>(
        &mut self,
        run: &Run<'_>,
        mut tokens: &'m [KeptToken],
    ) -> ControlFlow<Flaw, &'m [KeptToken]> {
        let layout = const { &layout::LAYOUTS[GENERATION] };
        while let Some((&token, rest)) = tokens.split_first() {
            let is_data = matches!(token.kind(layout), Kind::Data | Kind::DataByte);
            tokens = match if is_data { self.shader_data::<GENERATION>(run, tokens) } else { 0 } {
                0 => self.rare_token::<GENERATION>(run, token).map_continue(|()| rest)?,
                taken => &tokens[taken..],
            };
            if tokens.first().is_some_and(|next| next.kind(layout).is_about_instructions()) {
                break;
            }
        }
        ControlFlow::Continue(tokens)
    }

    /// Any token that is not on the fast path of its generation.
    #[inline(always)]
    fn rare_token<const GENERATION: usize>(&mut self, run: &Run<'_>, token: KeptToken) -> ControlFlow<Flaw> {
        let layout = const { &layout::LAYOUTS[GENERATION] };
        let (kind, position, deltas) = (token.kind(layout), run.position(layout, token), run.deltas(token));
        // A long token that starts in the middle of a byte was kept without its last bits.
        let word = if position % 2 == 0 { token.word } else { token::bits_at(self.trace, position) as u64 };
        if soundness::is_impossible(layout, kind, word) {
            return ControlFlow::Break(Flaw { position, deltas });
        }
        self.state.offset = position as u64 / 2;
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
                self.state.counters.read(word, time, self.state.registers.profiler.counter_interval, self.sink);
            }
            Kind::Timestamp if !layout.is_gfx9() => {
                self.state.clock.follow(self.trace, layout, position, kind, word, deltas);
                match Stamp::read(layout, word) {
                    Stamp::Reference(reference) if reference != 0 => self.read_clock(ClockSample { time, reference }),
                    Stamp::Loss(_) => {
                        self.event(Event::packet_loss(self.state.clock.at(deltas), self.state.offset), time);
                    }
                    _ => {}
                }
            }
            Kind::Instruction if layout.is_gfx9() => self.instruction_outside_wave(word, time),
            _ => {
                self.state.clock.follow(self.trace, layout, position, kind, word, deltas);
                self.engine_token(layout, kind, word, time);
            }
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn engine_token(&mut self, layout: &Layout, kind: Kind, word: u64, time: Cycles) {
        if kind == Kind::Status {
            self.state.rdna.follow_clusters(layout, word);
        } else {
            self.state.entries = [None; _];
        }
        let events = &mut self.buffers.events;
        self.state.registers.apply(layout, kind, word, (time, self.state.offset), |event| events.push(event));
        for index in 0..events.len() {
            self.event(self.buffers.events[index], self.state.last_wave_token.min(time));
        }
        self.buffers.events.clear();
        if let Some(sample) = self.state.registers.profiler.clock_sample.take() {
            self.read_clock(sample);
        }
    }

    /// `since` is when a loss would have begun.
    fn event(&mut self, mut event: Event, since: Cycles) {
        if let EventKind::Dispatch(Dispatch { entry: entry @ Pc { object: LoadId::NONE, .. }, .. }) = &mut event.kind {
            *entry = self.resolve(GpuAddress(entry.address));
        }
        self.deliver_batch();
        self.sink.event(&event);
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
            Some(last) => self.sink.clock(last),
            None => {}
        }
    }

    fn resolve(&mut self, address: GpuAddress) -> Pc {
        let known = self.state.registers.profiler.loads.resolve(address).or_else(|| {
            let early =
                self.early_loads.get_or_insert_with(|| scan::early_loads(self.trace, self.header, self.sink).into());
            early.resolve(address)
        });
        known.unwrap_or(Pc::raw(address))
    }

    /// A problem of the whole trace.
    fn problem(&mut self, time: Cycles, kind: ProblemKind) {
        self.deliver_batch();
        self.deliver_all_slots();
        self.sink.problem(Problem { offset: self.state.offset, time, slot: None, kind });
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
        self.deliver_other_simd();
        if self.wants_instruction_tokens() {
            self.deliver_segments(TracedSlot::has_full_segment);
        }
    }

    /// The trace is over: `length` bytes and `deltas` long, not counting `padding`.
    pub(crate) fn finish(&mut self, length: usize, deltas: u64, padding: u64) -> Summary {
        let end = self.state.clock.at(deltas);
        self.deliver(length);
        self.deliver_all_slots();
        self.finish_waves(end);
        self.state.counters.finish(self.state.registers.profiler.counter_interval, self.sink);
        if let Some(sample) = self.state.clock_sample {
            self.sink.clock(sample);
        }
        Summary { end, reference_hertz: self.state.registers.profiler.reference_hertz, padding }
    }
}

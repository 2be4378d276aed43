//! Turns timed actions into tokens.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::{Bits, Happening};
use crate::engine::{Ranks, opcodes};
use crate::registers::{self, RegisterWrite};
use crate::token::Kind;
use crate::token::clock::StampFlags;
use crate::token::layout::{Layout, gfx9, rdna};
use crate::{Cycles, Dispatch, Generation, GpuAddress, Header, Queue, Slot, profiler};

/// The value of gfx9's free-running counter at the start of a trace.
const COUNTER_ORIGIN: u64 = 1 << 32;
const BUFFER_BYTES: usize = 1 << 16;

/// What a wave does that leaves a token.
#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Start(GpuAddress),
    Save,
    Restore,
    End,
    Stall,
    Issue,
    Immediate,
    Instruction(u16),
    Pc(GpuAddress),
    Data { value: u32, immediate: bool },
}

impl Action {
    /// Within one cycle, the sequencer reports first.
    pub(super) fn order(self) -> u8 {
        (!matches!(self, Action::Stall | Action::Issue | Action::Immediate)).into()
    }
}

pub(super) struct Writer<'a> {
    bits: Bits,
    layout: &'static Layout,
    out: &'a mut dyn Write,
    flushed: u64,
    now: Cycles,
    wave64: bool,
    header: Header,
    /// How each kernel is launched, by its entry.
    dispatches: FxHashMap<GpuAddress, Dispatch>,
    entry: Option<GpuAddress>,
    /// gfx9: an issue token that other waves of the same SIMD and cycle may still join.
    issue: Option<(Cycles, u8, u64)>,
    ranks: Ranks,
    lost_until: Option<Cycles>,
    /// See [`Synthetic::fillers`].
    pub(super) fillers: bool,
    /// From gfx10 on: instructions whose execution token is still to come.
    executing: u32,
    /// gfx9: the SIMD of the last token about instructions.
    simd: u8,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        header: Header,
        wave64: bool,
        stated_hertz: Option<u64>,
        dispatches: FxHashMap<GpuAddress, Dispatch>,
        out: &'a mut dyn Write,
    ) -> Writer<'a> {
        let bits = Bits::new(header);
        let (layout, now, ranks) = (bits.layout, Cycles(0), Ranks::default());
        let mut writer = Writer {
            bits,
            layout,
            out,
            flushed: 0,
            now,
            wave64,
            header,
            dispatches,
            entry: None,
            issue: None,
            ranks,
            lost_until: None,
            fillers: false,
            executing: 0,
            simd: 0,
        };
        if layout.is_gfx9() {
            // The first reset fixes the origin, one tick after the value that it gives.
            writer.reset_time(COUNTER_ORIGIN - 4);
        }
        writer.registers(now, profiler::greeting(stated_hertz, None));
        writer
    }

    pub(super) fn size(&self) -> u64 {
        self.flushed + self.bits.bytes.len() as u64
    }

    fn token(&mut self, time: Cycles, kind: Kind, fields: u64) {
        self.wide_token(time, kind, fields.into());
    }

    fn wide_token(&mut self, time: Cycles, kind: Kind, fields: u128) {
        self.close_issue();
        if self.fillers && time > self.now {
            self.begin_cycle(time);
        }
        let ticks = self.wait_until(time, self.bits.shape(kind).delta.max());
        self.bits.token(kind, ticks, fields);
    }

    /// Writes what hardware does between the last token and one of the later cycle `time`.
    fn begin_cycle(&mut self, time: Cycles) {
        if self.layout.is_gfx9() {
            self.wait_until(time, 0);
            return;
        }
        self.bits.fill_byte();
        if self.executing > 0 {
            let delta = self.wait_until(time, self.bits.shape(Kind::Execution).delta.max());
            for delta in
                std::iter::once(delta).chain(std::iter::repeat(0)).take(std::mem::take(&mut self.executing) as usize)
            {
                self.bits.token(Kind::Execution, delta, 0);
            }
        }
    }

    /// gfx9's SIMDs take turns within an issue slot, and an empty status token ends each turn.
    fn begin_turn(&mut self, simd: u8) {
        if self.fillers && self.layout.is_gfx9() && std::mem::replace(&mut self.simd, simd) != simd {
            self.bits.token(Kind::Status, 0, 0);
        }
    }

    /// Lets time pass until `time` is at most `reach` ticks away, and returns how many those are.
    fn wait_until(&mut self, time: Cycles, reach: u64) -> u64 {
        let layout = self.layout;
        let ticks = time.since(self.now) >> layout.tick_shift;
        self.now = self.now + (ticks << layout.tick_shift);
        if ticks <= reach {
            return ticks;
        }
        let short = self.bits.shape(if layout.is_gfx9() { Kind::Status } else { Kind::Delay });
        let bias = u64::from(short.bias);
        if (bias..=bias + short.delta.max() + reach).contains(&ticks) {
            let delay = ticks.min(bias + short.delta.max());
            self.bits.token(short.kind, delay - bias, 0);
            return ticks - delay;
        }
        if layout.is_gfx9() {
            self.reset_time(COUNTER_ORIGIN + self.now.0);
        } else {
            self.timestamp(ticks, StampFlags::of(layout).delay);
        }
        0
    }

    fn reset_time(&mut self, counter: u64) {
        self.bits.token(Kind::Status, 0, self.layout.status.put(gfx9::TIME_RESET).into());
        self.bits.token(Kind::Timestamp, 0, self.layout.timestamp.put(counter).into());
    }

    fn timestamp(&mut self, value: u64, flags: u64) {
        self.bits.token(Kind::Timestamp, 0, (self.layout.timestamp.put(value) | flags).into());
    }

    fn registers(&mut self, time: Cycles, writes: impl IntoIterator<Item = RegisterWrite>) {
        for write in writes {
            let (kind, fields) = write.token(self.layout);
            self.token(time, kind, fields);
        }
    }

    fn compute_registers(&mut self, time: Cycles, writes: impl IntoIterator<Item = (u16, u64)>) {
        let write = |(address, value)| RegisterWrite {
            queue: Queue::default(),
            is_compute: true,
            address,
            value: value as u32,
        };
        self.registers(time, writes.into_iter().map(write));
    }

    fn dispatch(&mut self, time: Cycles, entry: GpuAddress) {
        let program = entry.0 >> registers::PROGRAM_SHIFT;
        self.compute_registers(time, registers::PROGRAM.into_iter().zip([program, program >> 32]));
        let dispatch = self.dispatches.get(&entry).copied().unwrap_or_default();
        let size = if dispatch.workgroup_size == [0; 3] {
            [self.threads(), 1, 1]
        } else {
            dispatch.workgroup_size.map(u64::from)
        };
        self.compute_registers(time, registers::WORKGROUP_SIZE.into_iter().zip(size));
        let blocks = |count: u32, block| u64::from(count.div_ceil(block).saturating_sub(1));
        let vgpr_block = self.header.architecture().vgprs_for(self.threads() as u32).block;
        let resources = registers::VGPR_BLOCKS.put(blocks(dispatch.vgprs, vgpr_block))
            | registers::SGPR_BLOCKS.put(blocks(dispatch.sgprs, registers::SGPR_BLOCK))
            | registers::LDS_BLOCKS.put(dispatch.lds_blocks.into())
            | registers::HAS_SCRATCH.put(dispatch.scratch.into());
        self.compute_registers(time, registers::RESOURCES.into_iter().zip([resources, resources >> 32]));
        let initiator = registers::LAUNCHES.put(1) | registers::IS_WAVE32.put((self.threads() == 32).into());
        if self.layout.is_gfx9() {
            self.compute_registers(time, [(registers::INITIATOR, initiator)]);
        } else {
            let fields = rdna::INITIATOR_KIND.put(rdna::DISPATCH_INITIATOR) | rdna::INITIATOR_VALUE.put(initiator);
            self.token(time, Kind::Initiator, fields);
        }
    }

    fn threads(&self) -> u64 {
        if self.wave64 || self.layout.is_gfx9() { 64 } else { 32 }
    }

    /// Whether tokens are being dropped at `time`. Reports the loss once it is over.
    fn is_losing(&mut self, time: Cycles) -> bool {
        let Some(until) = self.lost_until.take_if(|until| *until <= time) else {
            return self.lost_until.is_some();
        };
        self.ranks = Ranks::default();
        match self.layout.generation {
            Generation::Gfx9 => self.token(until, Kind::Status, self.layout.status.put(gfx9::PACKET_LOST)),
            Generation::Gfx10 => self.token(until, Kind::Status, self.layout.status.put(1)),
            _ => {
                let delay = until.since(std::mem::replace(&mut self.now, until));
                self.timestamp(delay, rdna::TIMESTAMP_LOSS.put(1));
            }
        }
        false
    }

    pub(super) fn happen(&mut self, time: Cycles, happening: Happening) -> io::Result<()> {
        match happening {
            _ if self.is_losing(time) => {}
            Happening::Load(load) => self.registers(time, profiler::load_record(load)),
            Happening::Unload(id) => self.registers(time, profiler::unload_record(id)),
            Happening::Clock(reference) if self.layout.rules.has_clock_notes => {
                self.registers(time, profiler::clock_record(reference))
            }
            Happening::Clock(reference) => {
                self.wait_until(time, 0);
                self.timestamp(reference, StampFlags::of(self.layout).reference);
            }
            Happening::Loss(cycles) => self.lost_until = Some(time + cycles),
            Happening::PartialFlush if self.layout.is_gfx9() => {
                self.compute_registers(time, [(registers::NOWHERE, registers::PARTIAL_FLUSH)]);
            }
            Happening::PartialFlush => self.token(time, Kind::Event, rdna::EVENT_CODE.put(registers::PARTIAL_FLUSH)),
        }
        self.flush_if_full()
    }

    pub(super) fn act(&mut self, time: Cycles, slot: Slot, action: Action) -> io::Result<()> {
        let (layout, wave) = (self.layout, u64::from(slot.wave()));
        let simd = if layout.is_gfx9() { gfx9::SIMD.put(slot.simd().into()) } else { 0 };
        let is_executed = matches!(action, Action::Instruction(_)) && self.fillers && !layout.is_gfx9();
        let start = |threads| layout.start_slot.put(slot) | layout.start_threads.put(threads);
        match action {
            _ if self.is_losing(time) => {}
            Action::Start(entry) => {
                if self.entry.replace(entry) != Some(entry) {
                    self.dispatch(time, entry);
                }
                self.token(time, Kind::WaveStart, start(self.threads()));
            }
            Action::Save => {
                let request = if layout.is_gfx9() { gfx9::SAVE_CONTEXT } else { 1 << layout.rules.save_context_bit };
                self.token(time, Kind::Status, layout.status.put(request));
                self.token(time, Kind::WaveStart, start(66));
            }
            Action::Restore => self.token(time, Kind::WaveStart, start(68)),
            Action::End => self.token(time, Kind::WaveEnd, layout.end_slot.put(slot)),
            Action::Stall if layout.is_gfx9() => self.join_issue(time, slot, gfx9::STALLED),
            Action::Immediate if layout.is_gfx9() => self.join_issue(time, slot, gfx9::IMMEDIATE),
            Action::Issue => self.join_issue(time, slot, gfx9::ISSUED),
            Action::Stall => self.token(time, Kind::Ready, rdna::WAVE_MASK.put(1 << wave)),
            Action::Immediate => self.token(time, Kind::Immediate, layout.immediate_wave.put(wave)),
            Action::Instruction(opcode) if self.short_valu(time, slot.wave(), opcode) => {}
            Action::Instruction(opcode) => {
                if Ranks::OPCODES.contains(&opcode.into()) {
                    self.ranks.promote(slot.wave());
                }
                self.token(
                    time,
                    Kind::Instruction,
                    simd | layout.instruction_wave.put(wave)
                        | layout.opcode.put(opcode.into())
                        | layout.two_passes.put((opcode / opcodes::TWO_PASSES).into()),
                );
            }
            Action::Pc(address) => {
                let pc = u128::from(address.0 >> 2) << layout.pc.start;
                self.wide_token(time, Kind::Pc, u128::from(simd | layout.pc_wave.put(wave)) | pc);
            }
            Action::Data { value, immediate } => {
                let kind = if immediate { Kind::DataByte } else { Kind::Data };
                self.token(time, kind, layout.data_slot.put(slot) | layout.data(kind).put(value.into()));
            }
        }
        self.executing += u32::from(is_executed);
        self.flush_if_full()
    }

    fn join_issue(&mut self, time: Cycles, slot: Slot, state: u64) {
        let waves = state << (2 * slot.wave());
        match &mut self.issue {
            Some((open, simd, others)) if (*open, *simd) == (time, slot.simd()) => *others |= waves,
            _ => {
                self.close_issue();
                self.issue = Some((time, slot.simd(), waves));
            }
        }
    }

    fn close_issue(&mut self) {
        if let Some((time, simd, waves)) = self.issue.take() {
            self.begin_turn(simd);
            self.token(time, Kind::Issue, gfx9::ISSUE_SIMD.put(simd.into()) | gfx9::ISSUE_WAVES.put(waves));
        }
    }

    /// Writes the short token of a plain vector instruction, if there is one for this wave and delay.
    fn short_valu(&mut self, time: Cycles, wave: u8, opcode: u16) -> bool {
        if self.layout.is_gfx9() || opcode % opcodes::TWO_PASSES != opcodes::VALU {
            return false;
        }
        if !self.layout.rules.has_ranks {
            self.token(
                time,
                Kind::Valu,
                rdna::VALU_WAVE.put(wave.into()) | rdna::VALU_TWO_PASSES.put((opcode / opcodes::TWO_PASSES).into()),
            );
            return true;
        }
        let code = self.ranks.rank_of(wave).zip(time.since(self.now).checked_sub(1)).and_then(|(rank, delay)| {
            Some(Ranks::FIRST_CODES[rank] + delay).filter(|&code| code < Ranks::FIRST_CODES[rank + 1])
        });
        let Some(code) = code else { return false };
        self.bits.token(Kind::ValuByRank, 0, rdna::RANK_CODE.put(code).into());
        self.ranks.promote(wave);
        self.now = time;
        true
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.bits.bytes.len() >= BUFFER_BYTES {
            self.out.write_all(&self.bits.bytes)?;
            self.flushed += self.bits.bytes.len() as u64;
            self.bits.bytes.clear();
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.is_losing(Cycles(u64::MAX));
        self.close_issue();
        let mut bytes = self.bits.into_bytes();
        // AMD's reader needs a whole word behind the last token.
        let length = bytes.len() + 8;
        bytes.resize(length + self.layout.missing_from_line(self.flushed as usize + length), 0);
        self.out.write_all(&bytes)
    }
}

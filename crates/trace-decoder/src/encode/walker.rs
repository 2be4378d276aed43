//! Walks the waves of one plan through their code, and says which tokens they leave when.

use std::collections::VecDeque;

use super::scalar::{Operation, Scalars};
use super::script::{Interruption, Timing, Visit};
use super::writer::Action;
use super::{Error, Plan, Truth};
use crate::classify::{self, Class};
use crate::engine::opcodes::{self, Effect, Gfx9Effect};
use crate::rules::Rules;
use crate::token::layout::Layout;
use crate::*;

/// What a walk needs to know of a site.
struct Line {
    text: String,
    operation: Operation,
    class: Class,
}

/// The code that all walkers share.
pub(super) struct Text<'a> {
    code: &'a mut dyn Code,
    program: Program,
    /// By [`SiteId::index`], less one.
    lines: Vec<Line>,
    loads: Vec<Load>,
    /// By category: the first opcode that is nothing else, and its cycles.
    plain: [(u16, u16); 16],
}

impl<'a> Text<'a> {
    pub(super) fn new(header: Header, wave64: bool, loads: Vec<Load>, code: &'a mut dyn Code) -> Text<'a> {
        let mut plain = [(0, 4); 16];
        if header.generation == Generation::Gfx9 {
            let opcodes = opcodes::GFX9.iter().enumerate().rev().filter(|(_, op)| op.effect == Gfx9Effect::None);
            opcodes.for_each(|(code, op)| plain[op.category as usize] = (code as u16, 4));
        } else {
            let mut table = [opcodes::UNASSIGNED; opcodes::CODES];
            opcodes::rdna(header, &mut table);
            let opcodes = table.into_iter().enumerate().rev().filter(|(_, op)| op.effect == Effect::None);
            opcodes.for_each(|(code, op)| plain[op.category as usize] = (code as u16, op.cycles));
            if wave64 && header.layout().two_passes.width > 0 {
                for category in [Category::Valu, Category::Vmem, Category::Flat, Category::Lds] {
                    let (opcode, cycles) = &mut plain[category as usize];
                    (*opcode, *cycles) = (*opcode + opcodes::TWO_PASSES, 2 * *cycles);
                }
            }
        }
        Text { code, program: Program::default(), lines: Vec::new(), loads, plain }
    }

    fn learn(&mut self, found: Result<SiteId, Pc>) -> Result<SiteId, Error> {
        for index in self.lines.len() + 1..self.program.site_count() {
            let (site, mut text) = (self.program.sites()[index], String::new());
            self.code.instruction(site.pc, &mut text);
            self.lines.push(Line {
                operation: Operation::of(&site, &text),
                class: self.program.links()[index].class,
                text,
            });
        }
        found.map_err(Error::MissingCode)
    }

    fn at(&mut self, pc: Pc) -> Result<SiteId, Error> {
        let found = self.program.find(pc, self.code);
        self.learn(found)
    }

    fn after(&mut self, site: SiteId, jumped: bool) -> Result<Option<SiteId>, Error> {
        self.program.follow(site, jumped, self.code).map(|found| self.learn(found)).transpose()
    }

    fn address(&self, pc: Pc) -> Result<GpuAddress, Error> {
        let base = self.loads.iter().find(|load| load.id == pc.object).map(|load| load.base.0);
        let base = base.or((pc.object == LoadId::NONE).then_some(0)).ok_or(Error::NotLoaded(pc.object))?;
        Ok(GpuAddress(base + pc.address))
    }
}

pub(super) struct Walker<'a> {
    plan: Plan<'a>,
    generation: Generation,
    is_traced: bool,
    due: VecDeque<(Cycles, Action)>,
    waves_started: u64,
    /// The next instruction, while a wave runs.
    site: Option<SiteId>,
    /// When the last row ended.
    now: Cycles,
    has_rows: bool,
    /// The next token ends a gfx10 or gfx11 barrier, so it must not be late.
    leaves_barrier: bool,
    scalars: Scalars,
    calls: Vec<(Pc, Scalars)>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(generation: Generation, is_traced: bool, plan: Plan<'a>) -> Walker<'a> {
        Walker {
            now: plan.start,
            plan,
            generation,
            is_traced,
            due: VecDeque::new(),
            waves_started: 0,
            site: None,
            has_rows: false,
            leaves_barrier: false,
            scalars: Scalars::UNKNOWN,
            calls: Vec::new(),
        }
    }

    pub(super) fn now(&self) -> Cycles {
        self.now
    }

    pub(super) fn slot(&self) -> Slot {
        self.plan.slot
    }

    pub(super) fn take_if_due(&mut self, time: Cycles, order: u8) -> Option<Action> {
        let &(due, action) = self.due.front()?;
        ((due, action.order()) == (time, order)).then(|| self.due.pop_front()).map(|_| action)
    }

    /// Runs on until a token is due, and returns it without taking it.
    pub(super) fn next_due(
        &mut self,
        text: &mut Text<'_>,
        should_finish: bool,
        truth: &mut dyn FnMut(Truth),
    ) -> Result<Option<(Cycles, Action)>, Error> {
        while self.due.is_empty() {
            match self.site {
                Some(site) => self.execute(text, site, should_finish, truth)?,
                None if self.waves_started == self.plan.waves || should_finish => break,
                None => self.start(text, truth)?,
            }
        }
        Ok(self.due.front().copied())
    }

    fn is_gfx9(&self) -> bool {
        self.generation == Generation::Gfx9
    }

    fn rules(&self) -> &'static Rules {
        &Layout::of(self.generation).rules
    }

    /// The cycles of one issue.
    fn tick(&self) -> u64 {
        1 << Layout::of(self.generation).tick_shift
    }

    fn round(&self, cycles: u32) -> u64 {
        u64::from(cycles).next_multiple_of(self.tick())
    }

    /// A token that only traced waves leave.
    fn trace(&mut self, time: Cycles, action: Action) {
        if self.is_traced {
            self.due.push_back((time, action));
        }
    }

    fn start(&mut self, text: &mut Text<'_>, truth: &mut dyn FnMut(Truth)) -> Result<(), Error> {
        let time = Cycles(self.now.0.next_multiple_of(self.tick()));
        self.due.push_back((time, Action::Start(text.address(self.plan.entry)?)));
        truth(Truth::Start { slot: self.plan.slot, time });
        (self.site, self.now, self.has_rows) = (Some(text.at(self.plan.entry)?), time + self.tick(), false);
        (self.scalars, self.waves_started) = (Scalars::UNKNOWN, self.waves_started + 1);
        self.calls.clear();
        Ok(())
    }

    fn execute(
        &mut self,
        text: &mut Text<'_>,
        id: SiteId,
        should_finish: bool,
        truth: &mut dyn FnMut(Truth),
    ) -> Result<(), Error> {
        let is_barrier = text.lines[id.index() - 1].class == Class::Barrier;
        let next = if is_barrier { text.after(id, false)? } else { None };
        let precedes_wait = next.is_some_and(|next| {
            matches!(
                text.lines[next.index() - 1].class,
                Class::Barrier | Class::Plain(Category::Immediate) | Class::Hint(Category::Immediate)
            )
        });
        let (site, line, slot) = (*text.program.site(id), &text.lines[id.index() - 1], self.plan.slot);
        let visit =
            Visit { pc: site.pc, text: &line.text, time: self.now, wave: self.waves_started - 1, should_finish };
        let mut timing = self.plan.script.timing(&visit);
        let leaves_barrier = std::mem::take(&mut self.leaves_barrier);
        if leaves_barrier {
            timing = Timing::default();
        }
        let is_hidden_end = site.flow == Flow::End && self.rules().hides_end && self.has_rows;
        timing.interruption = timing.interruption.filter(|_| !is_hidden_end);
        if let Some(interruption @ (Interruption::Trap(_) | Interruption::ContextSwitch(_))) = timing.interruption {
            let row = self.interrupt(interruption, text.address(site.pc)?);
            truth(Truth::Row { slot, pc: Pc::UNKNOWN, row });
        }
        let jumped = match site.flow {
            Flow::Branch { target } => line.text.starts_with("s_branch") || self.plan.script.is_taken(&visit, target),
            _ => false,
        };
        let category = match line.class {
            Class::Plain(category) | Class::Hint(category) => category,
            Class::Branch if jumped => Category::Jump,
            Class::Branch => Category::Next,
            Class::Barrier | Class::BarrierWait => Category::Immediate,
            _ => Category::Valu,
        };
        let mut report = |row| truth(Truth::Row { slot, pc: site.pc, row });
        let (mut opcode, cycles) = text.plain[category as usize];
        if matches!(site.flow, Flow::Call | Flow::IndirectJump) {
            opcode = if self.is_gfx9() { opcodes::GFX9_JUMP } else { opcodes::JUMP };
        }
        let row = match (line.class, category) {
            // Without a token, all that shows is the wave's end. An open barrier keeps the time until then.
            _ if is_hidden_end => {
                let length = u64::from(timing.idle) + u64::from(timing.stall) + u64::from(!leaves_barrier);
                self.row(self.now, 0, self.now + length, category)
            }
            (Class::Barrier, _) if self.is_gfx9() => {
                let entry = Timing { idle: timing.idle, ..Timing::default() };
                report(self.issue(Category::Message, text.plain[Category::Message as usize], entry));
                self.wait(Timing { idle: 0, ..timing })
            }
            (Class::Barrier, _) if self.rules().has_open_barriers => {
                self.barrier(if precedes_wait { 0 } else { timing.stall }, !precedes_wait)
            }
            (_, Category::Immediate) => self.wait(timing),
            _ => self.issue(category, (opcode, cycles), timing),
        };
        report(row);

        let issued = Cycles(row.end().0 - if category == Category::Immediate { self.tick() } else { cycles.into() });
        let word = match line.operation {
            Operation::Add { to, terms } => {
                self.scalars.add(to, terms);
                None
            }
            Operation::WriteWord => Some((self.scalars.m0().unwrap_or_else(|| self.plan.script.word(&visit)), false)),
            Operation::WriteByte(byte) => Some((byte, !self.is_gfx9())),
            Operation::None | Operation::Jump(_) => None,
        };
        if let Some((value, immediate)) = word {
            let value = self.plan.script.rewrite(&visit, value);
            let immediate = immediate && value <= u8::MAX.into();
            self.due.push_back((issued, Action::Data { value, immediate }));
            truth(Truth::Word(ShaderData { time: issued, value, slot, immediate, privileged: false }));
        }
        self.site = match site.flow {
            Flow::Call | Flow::IndirectJump => {
                let target = self.jump(&site, line).ok_or(Error::UnknownTarget(site.pc))?;
                self.trace(issued, Action::Pc(text.address(target)?));
                Some(text.at(target)?)
            }
            Flow::End => {
                self.due.push_back((self.now, Action::End));
                truth(Truth::End { slot, time: self.now });
                self.now = self.now + 2 * self.tick();
                None
            }
            _ => text.after(id, jumped)?,
        };
        Ok(())
    }

    /// A jump through a register of unknown value is a return.
    fn jump(&mut self, site: &Site, line: &Line) -> Option<Pc> {
        let computed = match line.operation {
            Operation::Jump(register) => self.scalars.get(register).map(|low| Pc { address: low.into(), ..site.pc }),
            _ => classify::relative_target(site.pc, &line.text),
        };
        if site.flow == Flow::Call {
            self.calls.push((site.pc.offset(site.size.into()), std::mem::replace(&mut self.scalars, Scalars::UNKNOWN)));
            return computed;
        }
        computed.or_else(|| {
            let (pc, scalars) = self.calls.pop()?;
            self.scalars = scalars;
            Some(pc)
        })
    }

    fn row(&mut self, time: Cycles, stall: u64, end: Cycles, category: Category) -> Row {
        (self.now, self.has_rows) = (end, true);
        Row { time, duration: end.since(time) as u32, stall: stall as u32, site: SiteId::UNKNOWN, category }
    }

    fn issue(&mut self, category: Category, (opcode, cycles): (u16, u16), timing: Timing) -> Row {
        let time = self.now + self.round(timing.idle);
        let mut issued = time + self.round(timing.stall);
        if issued > time {
            self.trace(time + self.rules().reports_stalls_late.into(), Action::Stall);
        }
        let instruction = |walker: &mut Self, time, opcode| {
            if walker.is_gfx9() {
                walker.trace(time, Action::Issue);
            }
            walker.trace(time, Action::Instruction(opcode));
        };
        instruction(self, issued, opcode);
        if let (Some(Interruption::Replay(delay)), Category::Vmem) = (timing.interruption, category) {
            let again = issued + self.round(delay.max(2 * u32::from(cycles)));
            if self.is_gfx9() {
                instruction(self, again, opcodes::GFX9_VMEM_REPLAY);
                issued = again;
            } else if self.generation == Generation::Gfx1250 {
                instruction(self, issued + 1, opcodes::REPLAY);
                instruction(self, again, opcode);
                issued = again;
            }
        }
        self.row(time, issued.since(time), issued + cycles.into(), category)
    }

    /// A wait has a token only at its end, so its idle time is part of it.
    fn wait(&mut self, timing: Timing) -> Row {
        let over = self.now + self.round(timing.idle) + self.round(timing.stall);
        let (time, end) = (if self.has_rows { self.now } else { over }, over + self.tick());
        self.trace(over, Action::Immediate);
        self.row(time, if self.is_gfx9() { end } else { over }.since(time), end, Category::Immediate)
    }

    fn barrier(&mut self, stall: u32, lasts_until_next_token: bool) -> Row {
        self.trace(self.now, Action::Instruction(opcodes::BARRIER));
        self.leaves_barrier = lasts_until_next_token;
        let waited = u64::from(stall) + 1;
        self.row(self.now, waited, self.now + waited, Category::Message)
    }

    fn interrupt(&mut self, interruption: Interruption, resume_at: GpuAddress) -> Row {
        let (time, tick, is_gfx9) = (self.now, self.tick(), self.is_gfx9());
        let (Interruption::Trap(cycles) | Interruption::ContextSwitch(cycles) | Interruption::Replay(cycles)) =
            interruption;
        let back = time + self.round(cycles).max(4 * tick);
        if let Interruption::Trap(_) = interruption {
            if is_gfx9 {
                self.trace(time, Action::Issue);
            }
            self.trace(time, Action::Instruction(if is_gfx9 { opcodes::GFX9_TRAP } else { opcodes::TRAP }));
        } else {
            self.due.extend([(time, Action::Save), (time + tick, Action::End), (time + 2 * tick, Action::Restore)]);
        }
        self.trace(back, Action::Instruction(if is_gfx9 { opcodes::GFX9_JUMP } else { opcodes::TRAP_RETURN }));
        self.trace(back, Action::Pc(resume_at));
        self.row(time, 0, back + tick, Category::Context)
    }
}

//! Calls that only exits keep from being the last thing that their function does.

use inkwell::values::InstructionValue;

use crate::{
    Unit,
    llvm::{Emitter, FunctionExt, InstructionExt, Op, Result, Value, shim},
    placeholder::Site,
};

/// A call after which its function only leaves scopes and returns.
pub struct TailCall<'c> {
    pub call: InstructionValue<'c>,
    /// The placeholders that follow it, in order.
    pub exits: Vec<InstructionValue<'c>>,
    /// What the function then returns.
    result: Option<Value<'c>>,
    /// The result is first added to or multiplied, as in `return n + sum(n - 1)`, of which LLVM also makes a loop.
    pub accumulates: bool,
}

impl<'c> TailCall<'c> {
    /// `call` is a call or an invoke.
    pub fn read(call: InstructionValue<'c>) -> Option<Self> {
        let is_forbidden = call.function().setting("disable-tail-calls").is_some_and(|value| value == "true");
        if is_forbidden || call.function().has("optnone") || call.intrinsic().is_some() || call.assembly().is_some() {
            return None;
        }
        let next = call.get_next_instruction().or_else(|| call.successors().next()?.get_first_instruction())?;
        let (exits, result) = only_exits(next, call, Op::Return)?;
        let accumulates = result.is_some_and(|result| result != Value::of(call));
        let is_accumulation = |sum: InstructionValue<'c>| {
            shim::is_accumulation(sum)
                && sum.get_parent() == next.get_parent()
                && [0, 1].into_iter().filter(|&index| sum.operand(index) == Value::of(call)).count() == 1
        };
        (!accumulates || result?.instruction().is_some_and(is_accumulation)).then_some(Self {
            call,
            exits,
            result,
            accumulates,
        })
    }

    /// Leaves the scopes first, so that the call is a tail call again.
    pub fn exit_first(&self, unit: &Unit<'_, 'c>) -> Result {
        let block = self.call.get_parent().expect("it is in a block");
        for &exit in &self.exits {
            unit.emit.before(self.call).copy(exit);
            if exit.get_parent() == Some(block) {
                exit.erase_from_basic_block();
            }
        }
        // Other paths may share the blocks that follow, and their exits.
        let end = block.get_terminator().expect("the block is whole");
        if end.opcode() != Op::Return {
            shim::split_block(end);
            let branch = block.get_terminator().expect("splitting leaves a branch");
            unit.emit.before(branch).return_from(self.call.function(), self.result);
            branch.erase_from_basic_block();
        }
        Ok(())
    }

    /// Emits the exits, the call and a return. It must not accumulate.
    pub fn emit_with_exits_first(&self, emit: &Emitter<'_, 'c>) {
        self.exits.iter().for_each(|&exit| _ = emit.copy(exit));
        let call = emit.copy(self.call);
        emit.return_from(self.call.function(), self.result.map(|_| Value::of(call)));
    }
}

/// Whether an exception from `invoke` only leaves scopes on its way out of the function, as it does for `SQTT_SCOPE`.
pub fn unwinds_through_exits(invoke: InstructionValue<'_>) -> bool {
    let pad = invoke.successors().nth(1).and_then(|pad| pad.get_first_instruction());
    pad.and_then(|pad| only_exits(pad, invoke, Op::Resume)).is_some_and(|(exits, _)| !exits.is_empty())
}

/// The exits from `first` on and the function's result, if nothing else of note happens before an instruction `end`.
fn only_exits<'c>(
    first: InstructionValue<'c>,
    after: InstructionValue<'c>,
    end: Op,
) -> Option<(Vec<InstructionValue<'c>>, Option<Value<'c>>)> {
    let (mut path, result) = shim::path_out(first, after.get_parent()?)?;
    path.pop().filter(|last| last.opcode() == end)?;
    let is_idle = |&at: &InstructionValue<'c>| match at.intrinsic() {
        Some(name)
            if ["lifetime.", "dbg.", "assume", "experimental.noalias"].iter().any(|idle| name.starts_with(idle)) =>
        {
            true
        }
        _ => at.opcode() == Op::LandingPad || shim::is_pure(at),
    };
    path.retain(|at| !is_idle(at));
    let is_exit = |&at: &InstructionValue<'c>| Site::read(at).is_some_and(|site| site.word.exit && !site.word.enter);
    path.iter().all(is_exit).then_some((path, result))
}

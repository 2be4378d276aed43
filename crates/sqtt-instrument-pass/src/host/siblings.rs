//! Keeps the sibling calls of CPU code, by which a chain of tail calls of any length needs one stack frame.
//!
//! A tail call that exits follow gets a second form, with the exits in front. The first form shows the callee inside
//! its caller, as the source has it, and runs while the program is recorded and few scopes are open. Otherwise the
//! second runs, so markers add a bounded number of frames.

use inkwell::{IntPredicate, values::InstructionValue};

use super::recorder;
use crate::{
    Unit,
    llvm::{FunctionExt, InstructionExt, Op, Result, shim},
    placeholder::Site,
    tail::TailCall,
};

/// With more scopes open than this, a tail call replaces its caller.
const NESTING_LIMIT: u32 = 256;

/// `sites` are in program order. Says whether there were any such calls.
pub fn keep<'c>(unit: &Unit<'_, 'c>, sites: &[Site<'c>]) -> Result<bool> {
    let mut functions: Vec<_> = sites.iter().filter(|site| site.word.exit).map(|site| site.call.function()).collect();
    functions.dedup();
    let may_repeat = |call: &InstructionValue<'c>| !call.callee().is_some_and(|callee| callee.has("norecurse"));
    let calls = functions.into_iter().filter(|function| !function.has("norecurse")).flat_map(|function| {
        // Under LTO at -O1, the optimiser marks tail calls only when linking. It can if no variable is on the stack.
        let is_marked_later = unit.pipeline.optimises && function.instructions().all(|at| at.opcode() != Op::Alloca);
        function.instructions().filter(move |call| call.may_be_tail_call(is_marked_later))
    });
    let tails = calls.filter(may_repeat).filter_map(TailCall::read);
    let tails: Vec<_> = tails.filter(|tail| !tail.exits.is_empty() && !tail.accumulates).collect();

    let (emit, builder) = (&unit.emit, &unit.emit.builder);
    for tail in &tails {
        let depth = recorder::call(emit, tail.call, "depth", true, || Ok(Vec::new()))?.expect("it gives a depth");
        let head = tail.call.get_parent().expect("it is in a block");
        let nested = shim::split_block(tail.call);
        let sibling = emit.context.append_basic_block(tail.call.function(), "sqtt.sibling");
        let branch = head.get_terminator().expect("splitting leaves a branch");
        // Without a recorder the depth is 0, and this wraps round.
        let outside = emit.before(branch).builder.build_int_sub(depth, emit.int(1), "")?;
        let nests = builder.build_int_compare(IntPredicate::ULT, outside, emit.int(NESTING_LIMIT), "")?;
        builder.build_conditional_branch(nests, nested, sibling)?;
        branch.erase_from_basic_block();
        builder.position_at_end(sibling);
        tail.emit_with_exits_first(emit);
    }
    Ok(!tails.is_empty())
}

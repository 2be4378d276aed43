//! Keeps the loops that the optimiser makes of recursion. An exit after the recursive call would make it a real one.
//!
//! There are two cures. The exits can go in front of the call, and then each call is counted. Or the call can go to a
//! copy of the function that has no markers, and then the whole loop is one call. A GPU gets the second: lanes leave
//! the loop at different times, so its rounds would not balance.

use inkwell::values::FunctionValue;
use marker_format::MarkerId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Unit,
    ledger::Ledger,
    llvm::{self, FunctionExt, InstructionExt, Op, Result, Value, shim},
    placeholder::{self, Site},
    survey::{self, Call, CallGraph},
    tail::{self, TailCall},
};

/// More arguments than this go on the stack on x86-64, and then only a loop avoids a new frame.
const REGISTER_ARGUMENTS: u32 = 6;

/// `marked` have placeholders by now. `still_recursive` names the functions that are so in a plain build.
pub fn preserve<'c>(
    unit: &Unit<'_, 'c>,
    marked: &FxHashMap<FunctionValue<'c>, MarkerId>,
    still_recursive: &FxHashSet<String>,
    ledger: &mut Ledger,
) -> Result {
    let ends = llvm::definitions(unit.module).flat_map(FunctionValue::get_basic_block_iter);
    let invokes = ends.filter_map(|block| block.get_terminator()).filter(|end| end.opcode() == Op::Invoke);
    // Whoever catches the exception ends those scopes.
    let needless = invokes.filter(|&invoke| tail::unwinds_through_exits(invoke) && TailCall::read(invoke).is_some());
    needless.collect::<Vec<_>>().into_iter().for_each(shim::change_to_call);

    let graph = CallGraph::of(unit.module);
    let calls = calls_for_copies(unit, &graph, marked, still_recursive);
    for function in move_to_unmarked_copies(&graph, &calls, marked) {
        if let Some(&id) = marked.get(&function) {
            placeholder::surround(unit, function, id)?;
            ledger.set_partial(id);
        }
    }
    for call in tail_cycles(&CallGraph::of(unit.module)) {
        // Read afresh, since the calls of one function share their exits.
        if let Some(tail) = TailCall::read(call.at).filter(|tail| !tail.exits.is_empty()) {
            tail.exit_first(unit)?;
        }
    }
    Ok(())
}

/// The tail calls that lead back to their function by tail calls alone.
fn tail_cycles<'c>(graph: &CallGraph<'c>) -> Vec<Call<'c>> {
    let is_tail = |call: &Call<'c>| {
        let mut arguments =
            (0..call.at.call_site().map_or(0, |site| site.count_arguments())).map(|at| call.at.operand(at));
        call.at.opcode() == Op::Call && !arguments.any(survey::is_on_stack) && TailCall::read(call.at).is_some()
    };
    graph.with_calls(graph.cycles().into_iter().filter(is_tail).collect()).cycles()
}

/// The recursive calls that must go to functions without markers.
fn calls_for_copies<'c>(
    unit: &Unit<'_, 'c>,
    graph: &CallGraph<'c>,
    marked: &FxHashMap<FunctionValue<'c>, MarkerId>,
    still_recursive: &FxHashSet<String>,
) -> Vec<Call<'c>> {
    let in_tail_cycle: FxHashSet<_> = tail_cycles(graph).iter().map(|call| call.at).collect();
    // On a CPU, a call that only the optimiser puts in tail position can still become a jump: see `host::siblings`.
    let needs_loop = |call: &Call<'c>| {
        let has_many_arguments = call.at.call_site().is_some_and(|site| site.count_arguments() > REGISTER_ARGUMENTS);
        !in_tail_cycle.contains(&call.at) && (has_many_arguments || Value::of(call.at).users().next().is_some())
    };
    let (components, mut cycles) = (graph.components(), graph.cycles());
    cycles.sort_by_key(|call| components[call.caller]);
    let mut chosen = Vec::new();
    for calls in cycles.chunk_by(|one, next| components[one.caller] == components[next.caller]) {
        let callers = || calls.iter().map(|call| graph.functions[call.caller]);
        if !callers().any(|function| marked.contains_key(&function)) {
            continue;
        }
        let becomes_loop = !callers().any(|function| still_recursive.contains(&*function.name()));
        if becomes_loop && (unit.on_gpu || calls.iter().any(needs_loop)) {
            chosen.extend(calls);
        } else if unit.on_gpu {
            chosen.extend(calls.iter().filter(|call| in_tail_cycle.contains(&call.at)));
        }
    }
    chosen
}

/// Moves the bodies of the functions that `calls` go to into copies, among which those calls then stay. Gives the
/// originals, which only call their copies.
fn move_to_unmarked_copies<'c>(
    graph: &CallGraph<'c>,
    calls: &[Call<'c>],
    marked: &FxHashMap<FunctionValue<'c>, MarkerId>,
) -> Vec<FunctionValue<'c>> {
    // A copy would jump to the original's labels, and could not be passed a `...`.
    let can_be_copied = |function: FunctionValue<'c>| {
        !function.get_type().is_var_arg() && function.instructions().all(|at| at.opcode() != Op::IndirectBr)
    };
    let mut callees: Vec<_> = calls.iter().map(|call| call.callee).collect();
    callees.sort_unstable();
    callees.dedup();
    let originals: Vec<_> = callees.iter().map(|&index| graph.functions[index]).filter(|&f| can_be_copied(f)).collect();
    let copies: FxHashMap<_, _> =
        originals.iter().map(|&function| (function, shim::clone_function(function))).collect();
    let targets: FxHashMap<_, _> =
        calls.iter().filter_map(|call| Some((call.at, *copies.get(&graph.functions[call.callee])?))).collect();

    for original in &originals {
        let pairs: Vec<_> = original.instructions().zip(copies[original].instructions()).collect();
        for (at, copied) in pairs {
            if let Some(&target) = targets.get(&at) {
                copied.set_callee(target);
            } else if Site::read(copied).is_some_and(|site| marked.get(original) == Some(&site.word.id)) {
                copied.erase_from_basic_block();
            }
        }
    }
    originals.iter().for_each(|original| shim::forward_to_clone(*original, copies[original]));
    originals
}

/// Whether `function` may be one of a set of handlers that pass control to each other through pointers, without end.
pub fn dispatches(function: FunctionValue<'_>) -> bool {
    let passes_on = |call: inkwell::values::InstructionValue<'_>| {
        call.call_site().is_some()
            && call.callee().is_none()
            && call.calls_type_of(function)
            && TailCall::read(call).is_some()
    };
    !survey::is_only_called(function) && function.instructions().any(passes_on)
}

//! Balancing scopes that have several enters or exits.
//!
//! A wave runs every arm that any lane takes, so it could leave such a scope twice. Each lane alone passes a balanced
//! sequence, though. So one lane is chosen before the paths part, and the scope's markers are written only where that
//! lane is active. Where all lanes agree this changes nothing.

use inkwell::{
    IntPredicate,
    basic_block::BasicBlock,
    values::{FunctionValue, InstructionValue, IntValue},
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    ledger::Ledger,
    llvm::{Emitter, FunctionExt, InstructionExt, Op, Result, Value, shim},
    placeholder::Site,
    plan::scopes::{self, Effect},
    survey,
};

/// The lane that a marker follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Leader<'c> {
    /// A mask with the lane's bit.
    lane: IntValue<'c>,
    /// A branch, and the marker's own block, to which only that branch leads.
    edge: Option<(InstructionValue<'c>, BasicBlock<'c>)>,
}

/// The active lanes in which `condition` holds.
fn ballot<'c>(emit: &Emitter<'_, 'c>, condition: Option<IntValue<'c>>) -> Result<IntValue<'c>> {
    let condition = condition.unwrap_or(emit.context.bool_type().const_all_ones());
    emit.int_intrinsic("llvm.amdgcn.ballot", &[emit.context.i64_type().into()], &[condition.into()])
}

impl<'c> Leader<'c> {
    /// The lowest active lane, which bounds checks are the last to turn away.
    fn choose(emit: &Emitter<'_, 'c>) -> Result<Self> {
        let active = ballot(emit, None)?;
        Ok(Self {
            lane: emit.builder.build_and(active, emit.builder.build_int_neg(active, "")?, "sqtt.leader")?,
            edge: None,
        })
    }

    /// What the marker goes in front of, if that is not its placeholder.
    pub fn branch(self) -> Option<InstructionValue<'c>> {
        Some(self.edge?.0)
    }

    /// Whether the lane passes the marker's placeholder, now or after [`Self::branch`].
    pub fn passes(self, emit: &Emitter<'_, 'c>) -> Result<IntValue<'c>> {
        let is_taken = |(branch, block): (InstructionValue<'c>, _)| {
            let condition = branch.operand(0).basic().into_int_value();
            if branch.successors().next() == Some(block) {
                Ok(condition)
            } else {
                emit.builder.build_not(condition, "")
            }
        };
        let bit = emit.builder.build_and(ballot(emit, self.edge.map(is_taken).transpose()?)?, self.lane, "")?;
        emit.builder.build_int_compare(IntPredicate::NE, bit, bit.get_type().const_zero(), "")
    }
}

/// The leader for each placeholder that needs one.
///
/// `wrappers` open or close scopes for their callers.
///
/// A function's own placeholders need no leader: it has one exit, which is never copied apart from its enter.
pub fn elect<'c>(
    emit: &Emitter<'_, 'c>,
    function: FunctionValue<'c>,
    sites: &[Site<'c>],
    ledger: &Ledger,
    wrappers: &FxHashMap<FunctionValue<'c>, Effect>,
) -> Result<FxHashMap<InstructionValue<'c>, Leader<'c>>> {
    let is_users = |site: &Site<'c>| !ledger.is_function(site.word.id);
    if !sites.iter().any(is_users) {
        return Ok(FxHashMap::default());
    }
    let (blocks, steps) = survey::flow(function, |call| match Site::read(call) {
        Some(site) => is_users(&site).then(|| survey::effect_of(site.word)),
        None => wrappers.get(&call.callee()?).copied(),
    });
    let forked = scopes::pair(&blocks, steps.len()).forked;
    let mut groups: Vec<Vec<_>> =
        forked.into_iter().map(|group| group.into_iter().map(|step| steps[step]).collect()).collect();
    // A marker in another function cannot follow a lane of this one, and gating only the rest would unbalance it.
    groups.retain(|group| group.iter().all(|&call| Site::read(call).is_some()));

    let mut leaders = FxHashMap::default();
    if groups.is_empty() {
        return Ok(leaders);
    }
    // The choice is made outside any loop that lanes may leave at different times, each with its own round's leader.
    let blocks: Vec<Vec<_>> =
        groups.iter().map(|group| group.iter().filter_map(|call| call.get_parent()).collect()).collect();
    for (group, block) in groups.iter().zip(shim::common_dominators(&blocks)) {
        let start = if Some(block) == function.get_first_basic_block() {
            function.body_start()
        } else {
            block.get_instructions().find(|instruction| instruction.opcode() != Op::Phi).expect("it has a terminator")
        };
        let leader = Leader::choose(emit.before(start))?;
        leaders.extend(group.iter().map(|&call| (call, leader)));
    }
    // The exit of an early return is often a block of its own. Written ahead of the branch, it leaves the function the
    // control flow of a plain build, whereas many such blocks take the backend quadratic time and memory.
    for block in blocks.into_iter().flatten().collect::<FxHashSet<_>>() {
        let markers = || block.get_instructions().take_while(|at| at.get_next_instruction().is_some());
        let is_movable = |at| {
            leaders.contains_key(&at)
                && Site::read(at)
                    .is_some_and(|site| site.word.exit && !site.word.enter && Value::of(site.data).constant().is_some())
        };
        if let Some(branch) = shim::branch_into(block).filter(|_| markers().all(is_movable)) {
            markers().for_each(|at| _ = leaders.entry(at).and_modify(|leader| leader.edge = Some((branch, block))));
        }
    }
    Ok(leaders)
}

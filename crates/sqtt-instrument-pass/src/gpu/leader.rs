//! Balancing scopes that have several enters or exits.
//!
//! A wave runs every arm that any lane takes, so it could leave such a scope twice. Each lane alone passes a balanced
//! sequence, though. So one lane is chosen before the paths part, and the scope's markers are written only where that
//! lane is active. Where all lanes agree this changes nothing.

use inkwell::{
    IntPredicate,
    values::{FunctionValue, InstructionOpcode, InstructionValue, IntValue},
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    ledger::Ledger,
    llvm::{Emitter, FunctionExt, InstructionExt, Result, shim},
    placeholder::Site,
    plan::scopes::{self, Effect},
    survey,
};

/// A mask with the bit of one lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Leader<'c>(IntValue<'c>);

fn active_lanes<'c>(emit: &Emitter<'_, 'c>) -> Result<IntValue<'c>> {
    let always = emit.context.bool_type().const_all_ones();
    emit.int_intrinsic("llvm.amdgcn.ballot", &[emit.context.i64_type().into()], &[always.into()])
}

impl<'c> Leader<'c> {
    /// The lowest active lane, which bounds checks are the last to turn away.
    fn choose(emit: &Emitter<'_, 'c>) -> Result<Self> {
        let active = active_lanes(emit)?;
        Ok(Self(emit.builder.build_and(active, emit.builder.build_int_neg(active, "")?, "sqtt.leader")?))
    }

    pub fn is_active(self, emit: &Emitter<'_, 'c>) -> Result<IntValue<'c>> {
        let bit = emit.builder.build_and(active_lanes(emit)?, self.0, "")?;
        emit.builder.build_int_compare(IntPredicate::NE, bit, bit.get_type().const_zero(), "")
    }
}

/// The leader for each placeholder that needs one.
///
/// `wrappers` open or close scopes for their callers. A firm function placeholder never does: it has one exit, which is never copied apart from its enter.
pub fn elect<'c>(
    emit: &Emitter<'_, 'c>,
    function: FunctionValue<'c>,
    sites: &[Site<'c>],
    ledger: &Ledger,
    wrappers: &FxHashMap<FunctionValue<'c>, Effect>,
) -> Result<FxHashMap<InstructionValue<'c>, Leader<'c>>> {
    // The user's exits name no scope, so all of the user's markers are paired together, as the family `None`.
    let family = |site: &Site<'c>| match ledger.is_function(site.word.id) {
        true => site.is_tentative().then_some(Some(site.word.id)),
        false => Some(None),
    };
    let mut seen = FxHashSet::default();
    let mut groups: Vec<Vec<InstructionValue<'c>>> = Vec::new();
    for wanted in sites.iter().filter_map(family).filter(|&family| seen.insert(family)) {
        let (blocks, steps) = survey::flow(function, |call| match Site::read(call) {
            Some(site) => (family(&site) == Some(wanted)).then(|| survey::effect_of(site.word)),
            None => wrappers.get(&call.callee()?).copied().filter(|_| wanted.is_none()),
        });
        let forked = scopes::pair(&blocks, steps.len()).forked;
        groups.extend(forked.into_iter().map(|group| group.into_iter().map(|step| steps[step]).collect()));
    }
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
            block
                .get_instructions()
                .find(|instruction| instruction.get_opcode() != InstructionOpcode::Phi)
                .expect("it has a terminator")
        };
        let leader = Leader::choose(emit.before(start))?;
        leaders.extend(group.iter().map(|&call| (call, leader)));
    }
    Ok(leaders)
}

//! Lists a function that may have data between its instructions.

use std::collections::BTreeSet;
use std::ops::Range;

use gpu_table::Kind;

use crate::Instruction;

/// Whether some branch in `listed` leads into the middle of one of them, which must then be data.
pub(crate) fn is_out_of_step(listed: &[Instruction]) -> bool {
    let is_inside = |target: u64| {
        let before = listed[..listed.partition_point(|it| it.address <= target)].last();
        before.is_some_and(|it| (it.address + 1..it.address + u64::from(it.size)).contains(&target))
    };
    listed.iter().filter_map(|instruction| instruction.branch_target).any(is_inside)
}

/// The addresses in `function` that a wave can get to from its start, without jumping through a register.
pub(crate) fn reachable(function: Range<u64>, decode: impl Fn(u64) -> Option<Instruction>) -> BTreeSet<u64> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![function.start]);
    while let Some(address) = pending.pop() {
        let is_new = function.contains(&address) && found.insert(address);
        let Some(instruction) = is_new.then(|| decode(address)).flatten() else { continue };
        pending.extend(instruction.branch_target);
        if !matches!(Kind::of(&instruction.text), Kind::Jump | Kind::IndirectJump | Kind::TrapReturn | Kind::End) {
            pending.push(address + u64::from(instruction.size));
        }
    }
    found
}

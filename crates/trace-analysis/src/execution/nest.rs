//! The loops of one function, from its control flow.
//!
//! A backward branch is no sign of a loop: compilers move cold blocks to the end and jump back from them, and often
//! put a loop's last block before its first. So a back edge here is one to an ancestor in a depth-first walk from the
//! entry, and bodies are gathered inside out, as in Havlak's "Nesting of Reducible and Irreducible Loops".

use code_object::Instruction;

use crate::isa::{self, Effect};
use crate::pipeline::Operation;

/// Indices are those of the function's instructions, or of [`Nest::loops`] for `parent`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Loop {
    pub header: usize,
    /// The branch that leads back to the header, the last one if there are several.
    pub latch: usize,
    pub parent: Option<usize>,
    /// The branch that leaves a loop which is tested at its top. A pass that ends there is no iteration.
    pub top_test: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Nest {
    /// Inner loops come before those around them.
    pub loops: Vec<Loop>,
    /// For each instruction.
    pub innermost: Vec<Option<usize>>,
}

type Successors = [Option<usize>; 2];

impl Nest {
    pub fn of(instructions: &[Instruction], ops: &[Operation]) -> Nest {
        let successors: Vec<_> = (0..ops.len()).map(|at| successors(instructions, ops[at].effect, at)).collect();
        let walk = Walk::of(&successors);
        let mut predecessors = vec![Vec::new(); ops.len()];
        for (from, next) in successors.iter().enumerate() {
            next.iter().flatten().for_each(|&to| predecessors[to].push(from));
        }

        let mut nest = Nest { loops: Vec::new(), innermost: vec![None; ops.len()] };
        // A union-find forest, in which a finished loop stands as its header.
        let mut merged: Vec<usize> = (0..ops.len()).collect();
        let mut sizes = vec![1; ops.len()];
        for &header in walk.order.iter().rev() {
            let is_inside = |at: &usize| walk.descends(*at, header);
            let mut unvisited: Vec<usize> = predecessors[header].iter().copied().filter(is_inside).collect();
            let Some(&last) = unvisited.iter().max() else { continue };
            let this = nest.loops.len();
            nest.innermost[header] = Some(this);
            while let Some(at) = unvisited.pop() {
                let member = find(&mut merged, at);
                if member != header {
                    merged[member] = header;
                    sizes[header] += sizes[member];
                    match nest.innermost[member] {
                        Some(inner) => nest.loops[inner].parent = Some(this),
                        None => nest.innermost[member] = Some(this),
                    }
                    unvisited.extend(predecessors[member].iter().copied().filter(is_inside));
                }
            }

            let is_branch = |at: &usize| matches!(ops[*at].effect, Effect::ConditionalBranch | Effect::Jump);
            // A block that falls into the header ends with no branch; the nearest one before it stands in.
            let latch = (0..=last).rev().take_while(|&at| find(&mut merged, at) == header).find(is_branch);
            let top_test = (header..ops.len()).take(sizes[header] / 2).find(is_branch).filter(|&test| {
                test != last && successors[test].iter().flatten().any(|&to| find(&mut merged, to) != header)
            });
            nest.loops.push(Loop { header, latch: latch.unwrap_or(last), parent: None, top_test });
        }
        nest
    }

    /// The loops around an instruction, from the inside out.
    pub fn around(&self, instruction: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[instruction], |&inner| self.loops[inner].parent)
    }
}

fn find(merged: &mut [usize], mut at: usize) -> usize {
    while merged[at] != at {
        merged[at] = merged[merged[at]];
        at = merged[at];
    }
    at
}

fn successors(instructions: &[Instruction], effect: Effect, at: usize) -> Successors {
    let next = Some(at + 1).filter(|&next| next < instructions.len());
    let index = |address: Option<u64>| instructions.binary_search_by_key(&address?, |it| it.address).ok();
    match effect {
        Effect::ConditionalBranch => [next, index(instructions[at].branch_target)],
        Effect::Jump => [index(instructions[at].branch_target), None],
        Effect::IndirectJump => [index(long_jump_target(&instructions[..=at])), None],
        Effect::End => [None, None],
        _ => [next, None],
    }
}

/// Where the last of `instructions` goes, if it ends the sequence that LLVM writes for a branch beyond 128 KiB.
fn long_jump_target(instructions: &[Instruction]) -> Option<u64> {
    let end = |it: &Instruction| it.address + u64::from(it.size);
    let offset = |it: &Instruction| Some(i64::from(isa::immediate(it.text.rsplit([',', ' ']).next()?)? as i32));
    let jump = instructions.last()?;
    if jump.text.starts_with("s_add_pc") {
        return end(jump).checked_add_signed(offset(jump)?);
    }
    // Hazard waits and a sign extension may stand between the four instructions.
    let recent = &instructions[instructions.len().saturating_sub(8)..];
    let pair = isa::split(&jump.text).1;
    let from = recent.iter().rposition(|it| isa::split(&it.text) == ("s_getpc_b64", pair))?;
    let add = recent[from..].iter().find(|it| matches!(isa::split(&it.text).0, "s_add_u32" | "s_add_co_u32"))?;
    end(&recent[from]).checked_add_signed(offset(add)?)
}

/// A depth-first walk from the entry, then from whatever only an indirect jump reaches.
struct Walk {
    order: Vec<usize>,
    /// For each instruction, the stretch of `order` that it and its descendants take.
    subtree: Vec<(usize, usize)>,
}

impl Walk {
    fn of(successors: &[Successors]) -> Walk {
        const UNSEEN: (usize, usize) = (usize::MAX, 0);
        let mut walk = Walk { order: Vec::new(), subtree: vec![UNSEEN; successors.len()] };
        let mut path = Vec::new();
        for root in 0..successors.len() {
            let mut next = Some(root).filter(|&root| walk.subtree[root] == UNSEEN);
            loop {
                if let Some(at) = next {
                    walk.subtree[at].0 = walk.order.len();
                    walk.order.push(at);
                    path.push(at);
                }
                let Some(&at) = path.last() else { break };
                next = successors[at].into_iter().flatten().find(|&to| walk.subtree[to] == UNSEEN);
                if next.is_none() {
                    walk.subtree[at].1 = walk.order.len();
                    path.pop();
                }
            }
        }
        walk
    }

    fn descends(&self, at: usize, ancestor: usize) -> bool {
        let (first, end) = self.subtree[ancestor];
        (first..end).contains(&self.subtree[at].0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Instructions of four bytes each. `@N` names the index of a branch's target.
    fn nest(program: &[&str]) -> Nest {
        let instruction = |(index, text): (usize, &&str)| Instruction {
            address: index as u64 * 4,
            size: 4,
            text: text.to_string(),
            branch_target: text.split_once('@').map(|(_, target)| target.parse::<u64>().unwrap() * 4),
        };
        let ops: Vec<_> = program.iter().map(|text| Operation::new(text, &gpu_table::Architecture::CDNA3)).collect();
        Nest::of(&program.iter().enumerate().map(instruction).collect::<Vec<_>>(), &ops)
    }

    const WORK: &str = "v_add_f32_e32 v0, v0, v0";

    #[test]
    fn nested_loops() {
        let nest = nest(&[WORK, WORK, WORK, "s_cbranch_scc1 @2", WORK, "s_cbranch_scc1 @1", "s_endpgm"]);
        let inner = Loop { header: 2, latch: 3, parent: Some(1), top_test: None };
        assert_eq!(nest.loops, [inner, Loop { header: 1, latch: 5, parent: None, top_test: None }]);
        assert_eq!(nest.innermost, [None, Some(1), Some(0), Some(0), Some(1), Some(1), None]);
    }

    #[test]
    fn a_jump_back_from_a_cold_block_is_no_loop() {
        assert_eq!(nest(&["s_cbranch_scc1 @3", WORK, "s_endpgm", WORK, "s_branch @1"]).loops, []);
    }

    #[test]
    fn a_cold_block_belongs_to_the_loop_that_it_returns_to() {
        let nest = nest(&["s_cbranch_vccz @4", WORK, "s_cbranch_scc1 @0", "s_endpgm", WORK, "s_branch @1"]);
        assert_eq!(nest.innermost, [Some(0), Some(0), Some(0), None, Some(0), Some(0)]);
    }

    #[test]
    fn the_header_of_a_rotated_loop_is_where_it_is_entered() {
        let nest = nest(&["s_branch @3", WORK, "s_cbranch_scc1 @5", WORK, "s_branch @1", "s_endpgm"]);
        assert_eq!(nest.loops, [Loop { header: 3, latch: 2, parent: None, top_test: None }]);
    }

    #[test]
    fn a_while_loop_has_a_top_test() {
        let nest = nest(&["s_cbranch_scc1 @4", WORK, WORK, "s_branch @0", "s_endpgm"]);
        assert_eq!(nest.loops[0].top_test, Some(0));
    }

    #[test]
    fn a_long_jump_closes_a_loop() {
        let back =
            ["s_getpc_b64 s[0:1]", "s_add_u32 s0, s0, 0xfffffff4", "s_addc_u32 s1, s1, -1", "s_setpc_b64 s[0:1]"];
        let nest = nest(&[&[WORK, WORK, "s_cbranch_scc0 @7"], &back[..], &["s_endpgm"]].concat());
        assert_eq!(nest.loops.iter().map(|it| it.header).collect::<Vec<_>>(), [1]);
    }
}

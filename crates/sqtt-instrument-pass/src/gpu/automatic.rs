//! Where the points of `SQTT_INSTRUMENT_BARRIERS` and `SQTT_INSTRUMENT_MEMORY` go.

use inkwell::values::{FunctionValue, InstructionValue};
use marker_format::address::{Access, Space};

use super::addresses::MemoryOperation;
use crate::{
    llvm::InstructionExt,
    plan::{config::Config, runs},
    survey,
};

const SIGNAL: &str = "barrier_signal";
const WAIT: &str = "barrier_wait";
const BARRIER: &str = "barrier";
const LOAD: &str = "vmem_load";
const STORE: &str = "vmem_store";

/// The names of the points that are turned on, in the order in which AMD's pass numbers them.
pub fn names(config: &Config) -> impl Iterator<Item = &'static str> {
    let barriers = config.barriers.then_some([SIGNAL, WAIT, BARRIER]);
    barriers.into_iter().flatten().chain(config.memory.map(|_| [LOAD, STORE]).into_iter().flatten())
}

/// The name of each point, with the instruction that it goes in front of.
pub fn points<'c>(function: FunctionValue<'c>, config: &Config) -> Vec<(InstructionValue<'c>, &'static str)> {
    let mut points = Vec::new();
    for block in function.get_basic_block_iter().filter(|_| config.barriers || config.memory.is_some()) {
        let code: Vec<_> =
            block.get_instructions().filter(|&instruction| !survey::is_bookkeeping(instruction)).collect();
        // Ahead of any marker there, so that the point stays in the scope of its operation.
        let after = |index: usize, name| Some((code[index].get_next_instruction()?, name));
        if let Some(limits) = config.memory {
            let operations: Vec<_> =
                code.iter().enumerate().filter_map(|(index, &at)| Some((index, memory_name(at)?))).collect();
            points.extend(runs::ends(&operations, limits).filter_map(|(index, name)| after(index, name)));
        }
        if config.barriers {
            let barrier = |index: usize| code.get(index).copied().and_then(barrier_name);
            points.extend((0..code.len()).filter_map(|index| match barrier(index)? {
                // A signal and its wait are one barrier, marked between the two.
                SIGNAL if barrier(index + 1) == Some(WAIT) => None,
                SIGNAL => after(index, SIGNAL),
                WAIT if index.checked_sub(1).and_then(barrier) == Some(SIGNAL) => Some((code[index], BARRIER)),
                name => Some((code[index], name)),
            }));
        }
    }
    points
}

fn barrier_name(instruction: InstructionValue<'_>) -> Option<&'static str> {
    match instruction.intrinsic()?.strip_prefix("amdgcn.s.barrier")? {
        "" => Some(BARRIER),
        ".wait" => Some(WAIT),
        rest => rest.starts_with(".signal").then_some(SIGNAL),
    }
}

fn memory_name(instruction: InstructionValue<'_>) -> Option<&'static str> {
    let operation =
        MemoryOperation::read(instruction).filter(|operation| !matches!(operation.space, Space::Lds | Space::Lanes))?;
    Some(if operation.access == Access::Load { LOAD } else { STORE })
}

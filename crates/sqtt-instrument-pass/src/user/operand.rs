//! Following a marker's argument back through code that has not been optimised.

use crate::llvm::{InstructionExt, Op, Value};

/// Far more than a header needs. It ends the walk in unreachable code, where a value may be made from itself.
const STEP_LIMIT: usize = 32;

/// `value`, seen through casts and through local variables that are assigned once.
pub fn origin(mut value: Value<'_>) -> Value<'_> {
    for _ in 0..STEP_LIMIT {
        let earlier = value.instruction().and_then(|instruction| match instruction.opcode() {
            Op::AddrSpaceCast => Some(instruction.operand(0)),
            Op::Load => only_assignment(instruction.operand(0)).filter(|stored| stored.has_type_of(value)),
            _ => None,
        });
        match earlier {
            Some(earlier) => value = earlier,
            None => break,
        }
    }
    value
}

fn only_assignment(pointer: Value<'_>) -> Option<Value<'_>> {
    let mut variable = pointer.instruction()?;
    if variable.opcode() == Op::AddrSpaceCast {
        variable = variable.operand(0).instruction()?;
    }
    if variable.opcode() != Op::Alloca {
        return None;
    }
    let (mut assigned, mut aliases) = (None, vec![Value::of(variable)]);
    while let Some(alias) = aliases.pop() {
        for user in alias.users() {
            let instruction = user.instruction()?;
            match instruction.opcode() {
                Op::Load => {}
                Op::AddrSpaceCast => aliases.push(user),
                Op::Store if assigned.is_none() && instruction.operand(0) != alias => {
                    assigned = Some(instruction.operand(0))
                }
                _ if instruction.intrinsic().is_some_and(|name| name.starts_with("lifetime.")) => {}
                _ => return None,
            }
        }
    }
    assigned
}

/// The bits of an integer that are known to be one, and those known to be zero.
#[derive(Clone, Copy, Default)]
pub struct KnownBits {
    pub ones: u32,
    zeros: u32,
}

impl KnownBits {
    pub fn constant(self) -> Option<u32> {
        (self.ones | self.zeros == u32::MAX).then_some(self.ones)
    }
}

/// Understands `(id << 2) | flags`, which is how every header makes a word.
pub fn known_bits(value: Value<'_>) -> KnownBits {
    within(value, 3)
}

fn within(value: Value<'_>, depth: u32) -> KnownBits {
    let value = origin(value);
    if let Some(bits) = value.constant() {
        return KnownBits { ones: bits, zeros: !bits };
    }
    let Some(instruction) = value.instruction().filter(|_| depth > 0) else { return KnownBits::default() };
    let operand = |index| within(instruction.operand(index), depth - 1);
    match instruction.opcode() {
        Op::Or => {
            let (left, right) = (operand(0), operand(1));
            KnownBits { ones: left.ones | right.ones, zeros: left.zeros & right.zeros }
        }
        Op::Shl => match (operand(0), operand(1).constant()) {
            (bits, Some(by @ ..32)) => KnownBits { ones: bits.ones << by, zeros: !(!bits.zeros << by) },
            _ => KnownBits::default(),
        },
        _ => KnownBits::default(),
    }
}

//! Code from text, for traces that need no compiler.

use crate::{Code, GpuAddress, Load, LoadId, Pc};

const SIZE: u64 = 4;

/// One instruction a line, each four bytes long. A line may start with `label:`, and a branch or `s_call_b64` may
/// name a label as its last operand.
#[derive(Clone, Debug)]
pub struct Listing {
    lines: Vec<String>,
}

impl Listing {
    /// Where a listing lies.
    pub const LOAD: Load = Load { id: LoadId(1), base: GpuAddress(0x7f00_0000_0000), size: 1 << 24, from_start: true };
    /// Its first instruction.
    pub const ENTRY: Pc = Pc { object: Listing::LOAD.id, address: 0x1000 };

    /// Blank lines are passed over.
    pub fn new(text: &str) -> Listing {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let labelled: Vec<(&str, &str)> = lines.map(|line| line.split_once(": ").unwrap_or(("", line))).collect();
        let resolve = |(index, &(_, line)): (usize, &(&str, &str))| {
            let (start, operand) = line.rsplit_once(' ').unwrap_or((line, " "));
            match labelled.iter().position(|&(label, _)| label == operand) {
                Some(target) => format!("{start} {}", target.wrapping_sub(index + 1) as u16),
                None => line.to_owned(),
            }
        };
        Listing { lines: labelled.iter().enumerate().map(resolve).collect() }
    }

    /// The address of the instruction with this index.
    pub fn pc(index: usize) -> Pc {
        Listing::ENTRY.offset(index as i64 * SIZE as i64)
    }
}

impl Code for Listing {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        let offset = pc.address.checked_sub(Listing::ENTRY.address).filter(|_| pc.object == Listing::LOAD.id)?;
        text.push_str(self.lines.get((offset / SIZE) as usize)?);
        Some(SIZE as u32)
    }
}

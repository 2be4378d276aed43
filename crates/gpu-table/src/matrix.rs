//! How long an operation holds the matrix unit.
//!
//! The tests hold CDNA's figures against `llvm-mca` for every opcode. RDNA's are those of AMD's matrix instruction
//! calculator, since LLVM does not model them.

use crate::{Architecture, Class, Kind, split};

/// The kinds of matrix unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixUnit {
    /// CDNA 1 and 2.
    Cdna1,
    /// Twice as fast as `Cdna1` on a single block of narrow numbers.
    Cdna3,
    /// As `Cdna3`, with wider operations and slower doubles.
    Cdna4,
    /// WMMA on gfx11.
    Rdna3,
    /// WMMA on gfx12.
    Rdna4,
    /// One whose timing is not published. A gfx1250 trace gives it in each row's duration.
    Untimed,
}

impl Architecture {
    /// The cycles for which the instruction with this text holds the matrix unit. `None` if it is no matrix operation,
    /// or the table does not know.
    pub fn matrix_cycles(&self, text: &str) -> Option<u32> {
        if Kind::of(text).class() != Class::Matrix {
            return None;
        }
        let (mnemonic, operands) = split(text);
        let ends_with_any = |inputs: &[&str]| inputs.iter().any(|input| mnemonic.ends_with(input));
        match self.matrix? {
            unit @ (MatrixUnit::Cdna1 | MatrixUnit::Cdna3 | MatrixUnit::Cdna4) => cdna_cycles(unit, mnemonic, operands),
            MatrixUnit::Rdna3 => Some(if ends_with_any(&["iu4"]) { 16 } else { 32 }),
            MatrixUnit::Rdna4 => Some(if ends_with_any(&["f16"]) { 16 } else { 8 }),
            MatrixUnit::Untimed => None,
        }
    }
}

/// A mnemonic reads `v_mfma_OUTPUT_MxNxK[_BLOCKSb]_INPUT`. K grows with the unit's speed, so M gives the cycles.
fn cdna_cycles(unit: MatrixUnit, mnemonic: &str, operands: &str) -> Option<u32> {
    let mut parts = mnemonic.split('_').skip_while(|part| !part.contains('x'));
    let rows: u32 = parts.next()?.split('x').next()?.parse().ok()?;
    let has_blocks = parts.any(|part| part.ends_with('b'));
    let has_input = |input| mnemonic.ends_with(input);
    let is_wide = has_input("_f32") || has_input("f64") || (has_input("f8f6f4") && has_8_bit_input(operands));
    Some(if has_input("f64") && (rows == 4 || unit == MatrixUnit::Cdna4) {
        4 * rows
    } else if unit != MatrixUnit::Cdna1 && !is_wide && !has_blocks {
        rows
    } else {
        2 * rows
    })
}

/// `cbsz` and `blgp` give the formats of the two inputs. 0 and 1 have 8 bits, and LLVM leaves a 0 out.
fn has_8_bit_input(operands: &str) -> bool {
    let format = |name| operands.split(' ').find_map(|word| word.strip_prefix(name)?.parse().ok()).unwrap_or(0u8);
    format("cbsz:") <= 1 || format("blgp:") <= 1
}

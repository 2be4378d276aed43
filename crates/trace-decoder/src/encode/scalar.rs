//! Just enough of the scalar unit to know where calls go and what markers write: constants, and sums with the PC.

use crate::Site;

/// `m0` gets a number past the real registers.
const M0: u8 = 127;

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Register(u8),
    Constant(u32),
    Unknown,
}

/// What an instruction does to the registers that are followed. Of a pair, only the low half is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    None,
    Add {
        to: u8,
        terms: [Operand; 2],
    },
    /// A call or jump through a register.
    Jump(Operand),
    WriteWord,
    WriteByte(u32),
}

fn operand(text: &str) -> Operand {
    let text = text.trim().trim_start_matches("lit64(").trim_end_matches(')');
    let register = text.strip_prefix('s').map(|rest| rest.trim_start_matches('[').split(':').next().unwrap_or(rest));
    let constant = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse::<i64>().ok().map(|value| value as u64),
    };
    match (text, register.and_then(|number| number.parse().ok()).filter(|&number| number < M0), constant) {
        ("m0", ..) => Operand::Register(M0),
        (_, Some(number), _) => Operand::Register(number),
        (.., Some(value)) => Operand::Constant(value as u32),
        _ => Operand::Unknown,
    }
}

impl Operation {
    pub(super) fn of(site: &Site, text: &str) -> Operation {
        let name = gpu_table::split(text).0;
        let mut operands = text.trim_start()[name.len()..].split(',').map(operand);
        let [first, second, third] = std::array::from_fn(|_| operands.next().unwrap_or(Operand::Unknown));
        let (zero, next) = (Operand::Constant(0), Operand::Constant(site.pc.address as u32 + site.size));
        let terms = match (name, first, second) {
            ("s_ttracedata", ..) => return Operation::WriteWord,
            ("s_ttracedata_imm", Operand::Constant(byte), _) => {
                return Operation::WriteByte(byte & 0xff);
            }
            ("s_swappc_b64" | "s_swap_pc_i64", ..) => return Operation::Jump(second),
            ("s_setpc_b64" | "s_set_pc_i64", ..) => return Operation::Jump(first),
            ("s_movk_i32", _, Operand::Constant(short)) => [Operand::Constant(short as i16 as u32), zero],
            ("s_mov_b32" | "s_mov_b64", ..) => [second, zero],
            // A marker masks its word with all ones in the waves that write it.
            ("s_and_b32", Operand::Register(M0), _) => [third, zero],
            ("s_getpc_b64" | "s_get_pc_i64", ..) => [next, zero],
            ("s_add_u32" | "s_add_i32" | "s_add_co_u32" | "s_add_co_i32" | "s_add_nc_u64", ..) => [second, third],
            _ if name.starts_with("s_cmp") || name.starts_with("s_bitcmp") => {
                return Operation::None;
            }
            _ => [Operand::Unknown; 2],
        };
        match first {
            Operand::Register(to) => Operation::Add { to, terms },
            _ => Operation::None,
        }
    }
}

/// The registers whose value is known.
#[derive(Clone, Debug)]
pub(super) struct Scalars([Option<u32>; M0 as usize + 1]);

impl Scalars {
    pub(super) const UNKNOWN: Scalars = Scalars([None; _]);

    pub(super) fn get(&self, operand: Operand) -> Option<u32> {
        match operand {
            Operand::Register(number) => self.0[usize::from(number)],
            Operand::Constant(value) => Some(value),
            Operand::Unknown => None,
        }
    }

    pub(super) fn m0(&self) -> Option<u32> {
        self.get(Operand::Register(M0))
    }

    pub(super) fn add(&mut self, to: u8, [left, right]: [Operand; 2]) {
        self.0[usize::from(to)] = self.get(left).zip(self.get(right)).map(|(left, right)| left.wrapping_add(right));
    }
}

//! What follows from a function's instructions alone: their kinds, its loops, and which build it is.

mod nest;

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use capture::symbol_name;
use code_object::{CodeObject, Function, Instruction, Location};
use gpu_table::Kind;
use rustc_hash::FxBuildHasher;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

pub(crate) use self::nest::immediate;
pub use self::nest::{Loop, LoopNest};

/// Tells apart the builds of a function that share a name, as an autotuner's do. The copies of one build that several
/// processes or GPUs loaded have the same. It is shown as eight hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "String")]
pub struct Build(u64);

impl Build {
    /// Of a function of `code`.
    pub fn of(code: &CodeObject, function: &Function) -> Build {
        Build(FxBuildHasher.hash_one((code.target(), &function.name, function.address, code.code_bytes(function))))
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", (self.0 ^ self.0 >> 32) as u32)
    }
}

impl Serialize for Build {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One disassembled function of an AMD GPU.
#[derive(Debug)]
pub struct FunctionCode {
    /// Its symbol.
    pub function: Function,
    /// As every output shows it.
    pub name: Arc<str>,
    /// Which build of that name it is.
    pub build: Build,
    /// By address.
    pub instructions: Vec<Instruction>,
    /// For each instruction.
    pub kinds: Vec<Kind>,
    /// Its loops.
    pub nest: LoopNest,
}

impl FunctionCode {
    /// Disassembles a function of `code`. During a run, [`Context::function_at`](crate::Context) does so only once.
    pub fn new(code: &CodeObject, function: &Function) -> FunctionCode {
        let instructions = code.disassemble(function);
        let kinds: Vec<_> = instructions.iter().map(|instruction| Kind::of(&instruction.text)).collect();
        FunctionCode {
            function: function.clone(),
            name: symbol_name(code, function).into(),
            build: Build::of(code, function),
            nest: LoopNest::of(&instructions, &kinds),
            instructions,
            kinds,
        }
    }

    /// The index of the instruction that starts at `address`.
    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    /// The line that stands for a loop: that of the branch that closes it, or else that of its header.
    pub fn loop_source(&self, code: &CodeObject, shape: &Loop) -> Option<Location> {
        let line = |at: usize| code.frames(self.instructions[at].address).first()?.location.as_ref()?.whole_line();
        line(shape.latch).or_else(|| line(shape.header))
    }
}

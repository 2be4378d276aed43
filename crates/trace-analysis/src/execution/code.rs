//! The functions that waves entered, each read once for all threads.

use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use gpu_table::Architecture;
use marker_resolver::{Build, Context, FunctionCode, Place};
use rustc_hash::FxHashMap;

use crate::pipeline::Operation;

/// A function, with what each of its instructions does.
#[derive(Debug)]
pub(crate) struct Code {
    disassembled: Arc<FunctionCode>,
    pub operations: Vec<Operation>,
    /// For each loop, the addresses of its first and its last instruction.
    pub loop_addresses: Vec<[u64; 2]>,
}

impl Code {
    pub fn new(function: Arc<FunctionCode>, architecture: &Architecture) -> Code {
        let mut loop_addresses = vec![[u64::MAX, 0]; function.nest.loops.len()];
        for (at, instruction) in function.instructions.iter().enumerate() {
            for index in function.nest.around(at) {
                loop_addresses[index] = [loop_addresses[index][0].min(instruction.address), instruction.address];
            }
        }
        let operations = function.instructions.iter().map(|it| Operation::new(&it.text, architecture)).collect();
        Code { disassembled: function, operations, loop_addresses }
    }
}

impl Deref for Code {
    type Target = FunctionCode;

    fn deref(&self) -> &FunctionCode {
        &self.disassembled
    }
}

/// Keeps what the [`ExecutionVisitor`](super::ExecutionVisitor)s of one capture have read from its code.
#[derive(Debug, Default)]
pub struct CodeCache(Mutex<FxHashMap<Build, Arc<Code>>>);

impl CodeCache {
    pub(super) fn function_at(&self, place: Place, cx: &Context) -> Option<Arc<Code>> {
        let (function, gpu) = (cx.function_at(place)?, cx.capture().code(place.object).gpu()?);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Some(known.entry(function.build).or_insert_with(|| Arc::new(Code::new(function, gpu.architecture))).clone())
    }
}

//! The functions that waves entered, each disassembled once for all threads.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use code_object::{CodeObject, Function, Instruction};
use gpu_table::Architecture;
use marker_resolver::{Capture, Place};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::nest::Nest;
use crate::pipeline::Operation;

/// One function, with what follows from its text alone.
#[derive(Debug)]
pub(crate) struct FunctionCode {
    pub function: Function,
    /// Demangled.
    pub name: Arc<str>,
    /// Equal for the copies of a function that several processes or GPUs loaded.
    pub fingerprint: u64,
    pub instructions: Vec<Instruction>,
    pub operations: Vec<Operation>,
    pub nest: Nest,
}

impl FunctionCode {
    pub fn new(code: &CodeObject, function: &Function, architecture: &Architecture) -> FunctionCode {
        let instructions = code.disassemble(function);
        let operations: Vec<_> =
            instructions.iter().map(|instruction| Operation::new(&instruction.text, architecture)).collect();
        let texts: Vec<_> = instructions.iter().map(|instruction| &instruction.text).collect();
        FunctionCode {
            function: function.clone(),
            name: function.demangled().into(),
            fingerprint: FxBuildHasher.hash_one((code.target(), &function.name, function.address, texts)),
            nest: Nest::of(&instructions, &operations),
            instructions,
            operations,
        }
    }

    /// The addresses of a loop's first and last instruction.
    pub fn loop_addresses(&self, index: usize) -> [u64; 2] {
        let mut body = (0..self.instructions.len()).filter(|&at| self.nest.around(at).any(|around| around == index));
        let first = body.next().unwrap_or(0);
        [first, body.next_back().unwrap_or(first)].map(|at| self.instructions[at].address)
    }

    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }
}

/// Keeps disassembled functions for all the [`ExecutionVisitor`](super::ExecutionVisitor)s of one capture.
#[derive(Debug, Default)]
pub struct CodeCache(Mutex<FxHashMap<Place, Arc<OnceLock<Arc<FunctionCode>>>>>);

impl CodeCache {
    pub(super) fn function_at(&self, capture: &Capture, place: Place) -> Option<Arc<FunctionCode>> {
        let code = capture.code(place.object);
        let (function, architecture) = (code.function_at(place.address)?, code.gpu()?.architecture);
        let start = Place { address: function.address, ..place };
        // The map is unlocked before disassembly, so only threads that want this same function wait for it.
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(start).or_default().clone();
        Some(cell.get_or_init(|| Arc::new(FunctionCode::new(code, function, architecture))).clone())
    }
}

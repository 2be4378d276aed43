//! The functions that waves entered, each disassembled once for all threads.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use code_object::{CodeObject, Function, Instruction};
use marker_resolver::{Capture, Place};
use rustc_hash::{FxBuildHasher, FxHashMap};
use trace_decoder::Generation;

use super::nest::Nest;
use crate::isa::Op;

/// One function, with what follows from its text alone.
#[derive(Debug)]
pub(crate) struct FunctionCode {
    pub function: Function,
    /// Demangled.
    pub name: Arc<str>,
    /// Equal for the copies of a function that several processes or GPUs loaded.
    pub fingerprint: u64,
    pub instructions: Vec<Instruction>,
    pub ops: Vec<Op>,
    pub nest: Nest,
}

impl FunctionCode {
    fn new(code: &CodeObject, function: &Function, generation: Generation) -> FunctionCode {
        let instructions = code.disassemble(function);
        let ops: Vec<_> = instructions.iter().map(|instruction| Op::of(&instruction.text, generation)).collect();
        let texts: Vec<_> = instructions.iter().map(|instruction| &instruction.text).collect();
        FunctionCode {
            function: function.clone(),
            name: function.demangled().into(),
            fingerprint: FxBuildHasher.hash_one((code.target(), &function.name, function.address, texts)),
            nest: Nest::of(&instructions, &ops),
            instructions,
            ops,
        }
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
        let (function, generation) = (code.function_at(place.address)?, code.gpu()?.generation()?);
        let start = Place { address: function.address, ..place };
        // The map is unlocked before disassembly, so only threads that want this same function wait for it.
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(start).or_default().clone();
        Some(cell.get_or_init(|| Arc::new(FunctionCode::new(code, function, generation))).clone())
    }
}

//! What a wave's entry point says: its kernel's name, its funcmap, and whether it is selected.

use capture::{CodeMap, LaunchedKernel};
use rustc_hash::FxHashMap;
use trace_decoder::Pc;

use super::marker_table::{MarkerTable, MarkerTables};
use crate::code::Build;
use crate::emitter::Emitter;
use crate::layout::derives_frames;
use crate::scope::{Anchor, Scope, ScopeId, ScopeKind};
use crate::visitor::Visitor;

/// Garbage can hold any number of entry points.
pub(super) const MAX_UNNAMED: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(super) struct KernelEntry {
    pub entry: Pc,
    pub scope: ScopeId,
    /// Its place in [`MarkerTables`].
    pub table: usize,
    pub is_selected: bool,
    pub has_code: bool,
    pub derives_frames: bool,
}

#[derive(Default)]
pub(super) struct Kernels {
    by_entry: FxHashMap<Pc, KernelEntry>,
    pub unnamed: usize,
}

impl Kernels {
    #[inline]
    pub fn at<'a, V: Visitor>(
        &mut self,
        entry: Pc,
        code: &CodeMap<'a>,
        tables: &mut MarkerTables<'a>,
        out: &mut Emitter<'a, V>,
    ) -> KernelEntry {
        match self.by_entry.get(&entry) {
            Some(&kernel) => kernel,
            None => self.add(entry, code, tables, out),
        }
    }

    #[cold]
    fn add<'a, V: Visitor>(
        &mut self,
        entry: Pc,
        code: &CodeMap<'a>,
        tables: &mut MarkerTables<'a>,
        out: &mut Emitter<'a, V>,
    ) -> KernelEntry {
        let capture = code.capture;
        let LaunchedKernel { function, name, has_code, is_selected } =
            code.kernel(entry, out.cx.trace, &mut out.findings);
        if function.is_none() && entry != Pc::UNKNOWN {
            self.unnamed += 1;
            if self.unnamed > MAX_UNNAMED {
                out.findings.other_kernels.remove(&name);
                return self.at(Pc::UNKNOWN, code, tables, out);
            }
        }
        let mut scope = Scope::new(ScopeKind::Kernel, &name, None);
        if let Some((id, function)) = function {
            let (object, code) = (capture.object(id), capture.code(id));
            if let Err(error) = object.checked_markers() {
                out.fail(error.clone());
            }
            scope.source = object.markers().function_source(code, function);
            scope.anchor = Some(Anchor { build: Build::of(code, function), address: function.address });
        }
        let object = function.map(|(object, _)| object);
        let table = tables.iter().position(|table| table.object == object).unwrap_or_else(|| {
            tables.push(MarkerTable::new(capture, object));
            tables.len() - 1
        });
        let derives_frames = object.is_some_and(|object| derives_frames(capture, object));
        let kernel = KernelEntry { entry, scope: out.intern(scope), table, is_selected, has_code, derives_frames };
        self.by_entry.insert(entry, kernel);
        kernel
    }
}

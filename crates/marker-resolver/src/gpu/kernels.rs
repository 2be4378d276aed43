//! What a wave's entry point says: its kernel's name, its funcmap, and whether it is selected.

use capture::{CodeMap, diagnosis, starts_kernel};
use rustc_hash::FxHashMap;
use trace_decoder::Pc;

use super::words::{MarkerTable, MarkerTables};
use crate::code::Build;
use crate::emitter::Emitter;
use crate::layout::derives_frames;
use crate::scope::{Anchor, Scope, ScopeId, ScopeKind};
use crate::visitor::Visitor;

/// Garbage can hold any number of entry points.
const MAX_UNNAMED: usize = 4096;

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
    unnamed: usize,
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
        let located = code.locate(entry);
        let place = located.filter(|place| starts_kernel(capture.code(place.object), place.address));
        if place.is_none() && entry != Pc::UNKNOWN {
            self.unnamed += 1;
            if self.unnamed > MAX_UNNAMED {
                return self.at(Pc::UNKNOWN, code, tables, out);
            }
        }
        if located.is_some() && place.is_none() {
            out.findings.add(diagnosis::wrong_code(
                &out.cx.trace.path,
                entry,
                code,
                "waves began where no kernel does in",
            ));
        }

        let named = place.and_then(|place| {
            let (object, code) = (capture.object(place.object), capture.code(place.object));
            if let Err(error) = object.checked_markers() {
                out.fail(error.clone());
            }
            if let Some(note) = code.disassembly_note() {
                out.findings.add(diagnosis::newer_gpu(object.path(), note));
            }
            let function = code.function_at(place.address)?;
            let anchor = Some(Anchor { build: Build::of(code, function), address: function.address });
            Some((
                Scope { kind: ScopeKind::Kernel, anchor, ..Scope::of_function(object.markers(), code, function) },
                function.name.as_str(),
            ))
        });
        let (scope, symbol) = named.unwrap_or_else(|| {
            let at = if entry == Pc::UNKNOWN { String::new() } else { format!(" at {entry}") };
            (Scope::new(ScopeKind::Kernel, &format!("[unknown kernel{at}]"), None), "")
        });
        let is_selected =
            capture.options().kernel.as_ref().is_none_or(|part| scope.name.contains(part) || symbol.contains(part));
        if !is_selected {
            out.findings.other_kernels.insert(scope.name.clone());
        }
        let object = place.map(|place| place.object);
        let table = tables.iter().position(|table| table.object == object).unwrap_or_else(|| {
            tables.push(MarkerTable::new(capture, object));
            tables.len() - 1
        });
        let derives_frames = object.is_some_and(|object| derives_frames(capture, object));
        let kernel = KernelEntry {
            entry,
            scope: out.intern(scope),
            table,
            is_selected,
            has_code: located.is_some(),
            derives_frames,
        };
        self.by_entry.insert(entry, kernel);
        kernel
    }
}

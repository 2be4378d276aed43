//! What each row of a trace does, worked out once for each instruction.

use gpu_table::Architecture;
use marker_resolver::{Capture, Place};
use trace_analysis::pipeline::Operation;
use trace_decoder::Row;

/// By site.
#[derive(Default)]
pub(super) struct Operations(Vec<Option<Operation>>);

impl Operations {
    /// `locate` is asked where the row's instruction lies when that is first met.
    #[inline(always)]
    pub fn of(
        &mut self,
        row: &Row,
        capture: &Capture,
        locate: impl FnOnce() -> Option<(Place, &'static Architecture)>,
    ) -> Operation {
        match self.0.get(row.site.index()) {
            Some(&Some(operation)) => operation,
            _ => locate()
                .and_then(|found| self.read(row, capture, found))
                .unwrap_or_else(|| Operation::of_category(row.category)),
        }
    }

    fn read(
        &mut self,
        row: &Row,
        capture: &Capture,
        (place, architecture): (Place, &Architecture),
    ) -> Option<Operation> {
        let instruction = capture.code(place.object).instruction(place.address).ok()?;
        self.0.resize(self.0.len().max(row.site.index() + 1), None);
        self.0[row.site.index()] = Some(Operation::new(&instruction.text, architecture));
        self.0[row.site.index()]
    }
}

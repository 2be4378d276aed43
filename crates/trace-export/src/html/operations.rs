//! What each row of a trace does, worked out once for each instruction.

use std::sync::Arc;

use gpu_table::Architecture;
use marker_resolver::{Capture, Place};
use trace_analysis::pipeline::{Operation, SimdUnit};
use trace_decoder::{Row, SiteId};

/// There are no more categories than this.
const CATEGORIES: usize = 32;

/// An operation with its unit, which would take a branch to work out for each row.
type WithUnit = (Operation, Option<SimdUnit>);

/// By [`index`]. Clones share their memory until one of them grows.
#[derive(Clone, Default)]
pub(super) struct Operations(Arc<Vec<Option<WithUnit>>>);

/// Rows go by their site or, without one, by their category.
#[inline(always)]
fn index(row: &Row) -> usize {
    if row.site == SiteId::UNKNOWN { row.category as usize } else { CATEGORIES + row.site.index() }
}

impl Operations {
    /// `locate` is asked where the row's instruction lies when that is first met.
    #[inline(always)]
    pub fn look_up(
        &mut self,
        row: &Row,
        capture: &Capture,
        locate: impl FnOnce() -> Option<(Place, &'static Architecture)>,
    ) {
        if !matches!(self.0.get(index(row)), Some(Some(_))) {
            self.read(row, capture, locate());
        }
    }

    #[cold]
    fn read(&mut self, row: &Row, capture: &Capture, found: Option<(Place, &Architecture)>) {
        let of_text = |(place, architecture): (Place, _)| {
            Some(Operation::new(&capture.code(place.object).instruction(place.address).ok()?.text, architecture))
        };
        let operation = found.and_then(of_text).unwrap_or_else(|| Operation::of_category(row.category));
        let list = Arc::make_mut(&mut self.0);
        list.resize(list.len().max(index(row) + 1), None);
        list[index(row)] = Some((operation, operation.unit()));
    }

    /// The operation and the unit of a row.
    #[inline(always)]
    pub fn of(&self, row: &Row) -> &WithUnit {
        self.0[index(row)].as_ref().expect("every row is looked up first")
    }
}

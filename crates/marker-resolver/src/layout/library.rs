//! The code and the layout of each function that waves enter, made once for all threads of a run.

use std::sync::Arc;

use capture::{Capture, Error, ObjectId, Place, Verdict};

use super::region::{Chain, Region, Regions};
use super::user::UserScopes;
use super::{functions, gather, loops, markers};
use crate::code::FunctionCode;
use crate::once_map::OnceMap;
use crate::scope::Scope;

/// The regions that only some visitors want.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Detail {
    pub lines: bool,
    pub trips: bool,
}

/// The regions of one function.
#[derive(Debug)]
pub(crate) struct Layout {
    /// The first is the function itself, whether or not it is shown.
    pub regions: Vec<Region>,
    /// For each basic block, the chains of its runs in the order in which they are shown.
    pub blocks: Vec<Vec<Chain>>,
    /// For each instruction.
    pub placements: Vec<Placement>,
    /// The region of each loop of the function's nest; empty if loops are not shown.
    pub loops: Vec<u32>,
    /// No instruction is in any region, so the whole function is one block.
    pub is_plain: bool,
}

/// Where one instruction is in a [`Layout`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub block: u32,
    /// Within the block.
    pub run: u32,
    /// Whether the compiler gave it a source line.
    pub has_line: bool,
    /// If it writes a marker: how many regions of its chain enclose a scope that the marker opens.
    pub around_marker: Option<u16>,
}

#[derive(Debug)]
pub(crate) struct Library<'a> {
    capture: &'a Capture,
    code: OnceMap<Place, Arc<FunctionCode>>,
    layouts: OnceMap<(Place, Detail), Result<Arc<Layout>, Error>>,
    user: UserScopes<'a>,
}

impl<'a> Library<'a> {
    pub fn new(capture: &'a Capture) -> Library<'a> {
        Library { capture, code: OnceMap::default(), layouts: OnceMap::default(), user: UserScopes::new(capture) }
    }

    pub fn function_at(&self, place: Place) -> Option<Arc<FunctionCode>> {
        let code = self.capture.code(place.object);
        let function = code.function_at(place.address)?;
        Some(self.code.get(Place { address: function.address, ..place }, || FunctionCode::new(code, function).into()))
    }

    /// Fails if the user's scopes in the function do not nest.
    pub fn layout(&self, object: ObjectId, code: &FunctionCode, detail: Detail) -> Result<Arc<Layout>, Error> {
        let start = Place { object, address: code.function.address };
        self.layouts.get((start, detail), || self.lay_out(object, code, detail).map(Arc::new))
    }

    pub fn scopes_at(&self, place: Place) -> Option<Vec<Scope>> {
        let code = self.function_at(place)?;
        let layout = self.layout(place.object, &code, Detail { lines: false, trips: false }).ok()?;
        let Placement { block, run, .. } = layout.placements[code.index_of(place.address)?];
        let chain = &layout.blocks[block as usize][run as usize];
        Some(chain.iter().map(|&region| layout.regions[region as usize].scope.clone()).collect())
    }

    /// To be called after spans were made of the whole capture. Fails if a scope that the user gave has matched nothing.
    pub fn check_scopes(&self, verdict: &mut Verdict) -> Result<(), Error> {
        self.user.check_matched(verdict)
    }

    fn lay_out(&self, object: ObjectId, code: &FunctionCode, detail: Detail) -> Result<Layout, Error> {
        let (capture, mut regions) = (self.capture, Regions::default());
        let mut scopes = self.user.in_function(object, code);
        let lines = functions::add(capture, object, code, &mut scopes, &mut regions)?;
        scopes.finish(&mut regions)?;
        let loops = loops::add(capture, object, code, detail.trips, &mut regions);
        if detail.lines {
            functions::add_lines(&lines, &mut regions);
        }

        let is_plain = regions.chains.iter().all(Vec::is_empty);
        let (blocks, runs) = gather::blocks(code, &regions, is_plain);
        let around_markers = markers::enclosing(code, &regions);
        let placements =
            runs.into_iter().zip(&lines).zip(around_markers).map(|(((block, run), line), around_marker)| Placement {
                block,
                run,
                has_line: line.is_some(),
                around_marker,
            });
        Ok(Layout { placements: placements.collect(), regions: regions.list, blocks, loops, is_plain })
    }
}

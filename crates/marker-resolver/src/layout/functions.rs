//! The inlined calls and the source line of each instruction, from DWARF.

use capture::{Capture, Error, Frames, ObjectId, Place};
use code_object::{Frame, FrameId, Location, bare_name, demangle};
use rustc_hash::{FxHashMap, FxHashSet};

use super::region::{Chain, Regions};
use super::user::FunctionScopes;
use crate::code::FunctionCode;
use crate::scope::{Scope, ScopeKind};
use crate::span::Origin;

/// The marker headers' own inline functions are no part of the user's program.
const MARKER_API: &str = "sqtt_marker_";

/// An instruction's line, with the inlined call in which it stands.
pub(super) type Line = Option<(FrameId, Location)>;

pub(crate) fn derives_frames(capture: &Capture, object: ObjectId) -> bool {
    match capture.options().frames {
        Frames::Auto => capture.object(object).markers().functions().is_empty(),
        Frames::All => true,
        Frames::None => false,
    }
}

/// Starts the chain of each instruction, and returns their lines.
pub(super) fn add(
    capture: &Capture,
    object: ObjectId,
    code: &FunctionCode,
    scopes: &mut FunctionScopes<'_, '_>,
    regions: &mut Regions,
) -> Result<Vec<Line>, Error> {
    let (markers, function, derives) =
        (capture.object(object).markers(), &code.function, derives_frames(capture, object));
    let itself = regions.add(Scope::of_function(markers, capture.code(object), function), Origin::Call);
    let is_shown = derives && !function.is_kernel && !markers.functions().contains(&function.name);
    let marked = MarkedNames::new(markers.functions().iter().filter(|_| derives));

    let mut inlined = FxHashMap::<FrameId, Option<u32>>::default();
    let mut lines = Vec::new();
    for instruction in &code.instructions {
        let recorded = capture.code(object).frames(instruction.address);
        let (mut chain, mut line) = (Chain::from_iter(is_shown.then_some(itself)), None);
        let own = recorded.iter().enumerate().rev();
        for (level, frame) in own.take_while(|(_, it)| !(it.inlined && bare_name(&it.name).contains(MARKER_API))) {
            if frame.inlined {
                chain.extend(*inlined.entry(frame.id).or_insert_with(|| {
                    let named = || capture.frames(Place { object, address: instruction.address }).swap_remove(level);
                    (derives && !marked.contains(frame)).then(|| regions.add(inline_scope(named()), Origin::Inline))
                }));
            }
            let location = frame.location.as_ref().and_then(Location::whole_line);
            if let Some(location) = &location {
                scopes.add_around_line(location, &mut chain, regions)?;
            }
            line = location.map(|location| (frame.id, location));
        }
        regions.chains.push(chain);
        lines.push(line);
    }
    Ok(lines)
}

/// Ends each chain with the instruction's source line.
pub(super) fn add_lines(lines: &[Line], regions: &mut Regions) {
    let mut known = FxHashMap::default();
    for (at, line) in lines.iter().enumerate() {
        let Some(key @ (_, location)) = line else { continue };
        let scope = || Scope::new(ScopeKind::Line, &location.to_string(), Some(location.clone()));
        let region = *known.entry(key).or_insert_with(|| regions.add(scope(), Origin::Line));
        regions.chains[at].push(region);
    }
}

fn inline_scope(frame: Frame) -> Scope {
    Scope::new(ScopeKind::Function, &frame.name, frame.declaration.as_ref().and_then(Location::whole_line))
}

/// The names under which DWARF may know the functions that markers already measure.
struct MarkedNames(FxHashSet<String>);

impl MarkedNames {
    fn new<'a>(symbols: impl Iterator<Item = &'a String>) -> MarkedNames {
        let full = symbols.map(|symbol| demangle(symbol).into_owned());
        MarkedNames(full.flat_map(|name| [bare_name(&name).to_owned(), name]).collect())
    }

    fn contains(&self, frame: &Frame) -> bool {
        self.0.contains(&*frame.name) || !frame.name.contains('(') && self.0.contains(bare_name(&frame.name))
    }
}

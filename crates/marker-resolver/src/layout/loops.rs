//! The regions of a function's loops.

use capture::{Capture, Frames, Loops, ObjectId, starts_kernel};
use gpu_table::Kind;
use rustc_hash::FxHashMap;

use super::phases;
use super::region::Regions;
use crate::code::FunctionCode;
use crate::scope::{Anchor, Scope, ScopeKind};
use crate::span::Origin;

/// Functions are worth mentioning if they hold this much of the instructions in a kernel's loops.
const WORTH_MENTIONING: f64 = 0.25;
/// For that, an instruction counts this many times more for each loop around it.
const ASSUMED_TRIPS: f64 = 8.0;

/// Adds the loops with their phases, if they are to be shown, and returns the region of each.
pub(super) fn add(
    capture: &Capture,
    object: ObjectId,
    code: &FunctionCode,
    with_trips: bool,
    regions: &mut Regions,
) -> Vec<u32> {
    let (options, nest) = (capture.options(), &code.nest);
    let is_shown = match options.loops {
        Loops::Auto => {
            options.frames != Frames::None
                && starts_kernel(capture.code(object), code.function.address)
                && !has_functions_to_show(code, regions)
        }
        Loops::All => true,
        Loops::None => false,
    };
    if !is_shown {
        return Vec::new();
    }

    let mut members = vec![Vec::new(); nest.loops.len()];
    (0..code.instructions.len()).for_each(|at| nest.around(at).for_each(|index| members[index].push(at)));
    let mut found = vec![0; nest.loops.len()];
    // Outer loops come first, so that inner ones find them around all their instructions.
    for (index, scope) in scopes(capture, object, code).into_iter().enumerate().rev() {
        let depth = regions.common_depth(&members[index]);
        found[index] = regions.add(scope.clone(), Origin::Loop);
        if with_trips {
            regions.add(scope, Origin::Trip);
        }
        let added = found[index]..regions.list.len() as u32;
        regions.insert(added.clone(), depth, &members[index]);
        for (scope, members) in phases::of_loop(capture.code(object), code, index, &members[index]) {
            let phase = regions.add(scope, Origin::Phase);
            regions.insert(phase..phase + 1, depth + added.len(), &members);
        }
    }
    found
}

/// Whether markers, calls or inlined functions already divide the time of a kernel. It is judged from the code, so that
/// every selection of a capture shows the same spans.
fn has_functions_to_show(code: &FunctionCode, regions: &Regions) -> bool {
    let (mut looped, mut inlined) = (0.0, 0.0);
    for (at, (&kind, chain)) in code.kinds.iter().zip(&regions.chains).enumerate() {
        let depth = code.nest.around(at).count();
        if kind == Kind::TraceData || kind == Kind::Call && depth > 0 {
            return true;
        }
        let weight = if depth > 0 { ASSUMED_TRIPS.powi(depth as i32) } else { 0.0 };
        looped += weight;
        if chain.iter().any(|&region| regions.origin(region) == Origin::Inline) {
            inlined += weight;
        }
    }
    inlined >= looped * WORTH_MENTIONING
}

/// A loop is named by its line, which survives a rebuild better than its address does. The loops that a compiler makes
/// of one line are numbered.
fn scopes(capture: &Capture, object: ObjectId, code: &FunctionCode) -> Vec<Scope> {
    let mut by_address: Vec<_> = code.nest.loops.iter().enumerate().collect();
    by_address.sort_by_key(|(_, shape)| shape.header);
    let mut counts = FxHashMap::<String, u32>::default();
    let mut scopes: Vec<_> = Vec::from_iter(by_address.into_iter().map(|(index, shape)| {
        let (source, address) =
            (code.loop_source(capture.code(object), shape), code.instructions[shape.header].address);
        let place = source.as_ref().map_or_else(|| format!("{address:#x}"), |source| source.short());
        let name = match counts.entry(place.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => format!("loop at {place}"),
            count => format!("loop {count} at {place}"),
        };
        let anchor = Some(Anchor { build: code.build, address });
        (index, Scope { anchor, ..Scope::new(ScopeKind::Loop, &name, source) })
    }));
    scopes.sort_by_key(|&(index, _)| index);
    scopes.into_iter().map(|(_, scope)| scope).collect()
}

//! Finds the problems that only a whole dispatch shows.

use code_object::{CodeObject, Error as CodeError};
use gpu_table::Kind;
use trace_decoder::Pc;

use crate::diagnosis::{self, Silence};
use crate::evidence::Evidence;
use crate::placement::starts_kernel;
use crate::{Capture, CodeMap, Findings, Frames, ObjectId, ProblemKind, Trace};

/// Adds to what was `found` in `traces`, which belong to one GPU dispatch.
pub(crate) fn dispatch(capture: &Capture, traces: &[Trace], found: &mut Findings) {
    let is_unselected = found.all_waves == 0 && capture.options.kernel.is_some();
    // Engines that a small kernel never reached are normal, as long as one of them has its instructions.
    if found.is_empty() && is_traced_in_other_part(capture, traces) {
        found.has_other_content = true;
    } else if found.is_empty() && !is_unselected {
        explain_silence(capture, traces, found);
    }
    // Each instruction that got a PC was checked against the code. Markers and names were not.
    let guesses = capture.code[traces[0].dispatch].guesses();
    for (object, _) in guesses
        .filter(|&(object, is_traced)| !(is_traced && found.stitched > 0) && found.entered.contains(&object))
        .collect::<Vec<_>>()
    {
        found.add(diagnosis::guessed_code(capture.object(object).path(), found.markers > 0));
    }
    if found.stitched == 0 && found.markers > 0 {
        check_launches(capture, traces, found);
    }
    if found.stitched > 0 {
        std::mem::take(&mut found.entered).into_iter().for_each(|object| check_debug_info(capture, object, found));
    }
}

/// Whether the dispatch is split, and has traced waves in another trace.
fn is_traced_in_other_part(capture: &Capture, traces: &[Trace]) -> bool {
    let is_other = |other: &&Trace| traces.iter().all(|it| (&it.path, it.engine) != (&other.path, other.engine));
    let mut others = capture.code[traces[0].dispatch].witnesses.iter().filter(is_other);
    capture.dispatches[traces[0].dispatch].is_split
        && others.any(|trace| trace.beginning(capture).kernels.iter().any(|run| run.is_traced))
}

fn explain_silence(capture: &Capture, traces: &[Trace], found: &mut Findings) {
    let previews: Vec<_> = traces.iter().map(|trace| (trace, trace.beginning(capture))).collect();
    let has_counters = previews.iter().any(|(_, preview)| preview.has_counters);
    found.has_other_content = has_counters;
    if [ProblemKind::EmptyBuffer, ProblemKind::Garbage].into_iter().any(|kind| found.has(kind)) {
        return;
    }
    let runs =
        previews.iter().flat_map(|&(trace, preview)| preview.kernels.iter().map(move |run| (trace, preview, run)));
    // The waves that came nearest to being traced, and the first trace that has any such.
    let nearest = runs.min_by_key(|(_, _, run)| (!run.is_traced, !run.used_traced_cu));
    let (trace, preview) = nearest.map_or(previews[0], |(trace, preview, _)| (trace, preview));
    let Some(header) = preview.header.or_else(|| previews.iter().find_map(|(_, preview)| preview.header)) else {
        return;
    };
    let code = capture.code_map(trace, Some(header.generation));
    let silence = match nearest.map(|(_, _, run)| run) {
        Some(run) if run.is_traced && ends_at_once(&code, run.entry) => Silence::EmptyKernel,
        _ if found.used_traced_unit => Silence::NoInstructions,
        Some(run) if run.used_traced_cu => Silence::OtherSimd,
        _ if found.all_waves > 0 => Silence::OtherUnit(found.all_waves),
        _ => Silence::NoWaves,
    };
    let dispatch = &capture.dispatches[trace.dispatch];
    found.add(diagnosis::no_traced_waves(&trace.path, dispatch, header, silence, has_counters));
}

/// Whether the first instruction from `entry` on that could leave a token is `s_endpgm`.
fn ends_at_once(code: &CodeMap<'_>, entry: Pc) -> bool {
    let Some(place) = code.locate(entry) else { return false };
    let at = |address| code.capture.code(place.object).instruction(address).ok();
    let instructions = std::iter::successors(at(place.address), |last| at(last.address + u64::from(last.size)));
    instructions.map(|instruction| Kind::of(&instruction.text)).find(|&kind| kind != Kind::Untraced) == Some(Kind::End)
}

/// Holds the code of a dispatch without instructions against how its kernels were loaded and launched.
fn check_launches(capture: &Capture, traces: &[Trace], found: &mut Findings) {
    // All engines see the same launches.
    let Some(trace) = traces.iter().find(|trace| !trace.beginning(capture).kernels.is_empty()) else { return };
    let evidence = Evidence::collect(capture, std::slice::from_ref(trace), true);
    let code = capture.code_map(trace, evidence.generation);
    for &entry in evidence.kernels.keys() {
        let Some(place) = code.locate(entry).filter(|place| found.entered.contains(&place.object)) else { continue };
        let (object, own) = (capture.object(place.object), capture.code(place.object));
        if !own.is_listing()
            && starts_kernel(own, place.address)
            && let Some(reason) = evidence.against_launch(entry, own, place.address)
        {
            found.add(diagnosis::other_build(&trace.path, entry, object.path(), &reason));
        }
    }
}

/// Says which functions cannot be named, where functions come from PCs.
fn check_debug_info(capture: &Capture, id: ObjectId, found: &mut Findings) {
    let (object, code) = (capture.object(id), capture.code(id));
    let is_needed = match capture.options.frames {
        Frames::Auto => object.markers().functions().is_empty(),
        Frames::All => true,
        Frames::None => false,
    };
    match code.find_debug_info() {
        _ if !is_needed || code.is_listing() => {}
        Err(CodeError::NoDebugInfo) if code.is_stripped() => found.add(diagnosis::stripped(object.path())),
        Err(CodeError::NoDebugInfo) if !is_compiled(code) => {}
        Err(error) => found.add(diagnosis::lacks_debug_info(object.path(), &error)),
        Ok(()) => {}
    }
}

/// Whether a compiler signed it. Assembly has no inlined functions to lose.
fn is_compiled(code: &CodeObject) -> bool {
    code.section(".comment")
        .ok()
        .flatten()
        .is_some_and(|comment| String::from_utf8_lossy(&comment).contains(" version "))
}

//! Puts the problems of markers into words, each with what to do about it.

use std::path::Path;

use capture::diagnosis::{SAME_BUILD, SERIALIZE};
use capture::{Problem, ProblemKind as Kind, limits};
use marker_format::Word;
use trace_decoder::ShaderData;

use crate::span::Actor;

pub(crate) fn contradicted_row(object: &Path, word: Word, name: &str) -> Problem {
    let (used, listed) = if word.enter { ("scope", "point") } else { ("point", "scope") };
    let message = format!(
        "waves used marker {} as a {used}, but the funcmap has the {listed} `{name}`; unless a numeric marker shares that ID, the code is from another build",
        word.id
    );
    Problem::new(Kind::WrongCode, object, message, SAME_BUILD)
}

pub(crate) fn unbalanced(trace: &Path, actor: &Actor, time: u64, what: &str) -> Problem {
    let advice = "Give every enter marker one exit on each path, and write no other shader data in between.";
    Problem::new(Kind::UnbalancedMarkers, trace, format!("at cycle {time}, {what}"), advice).in_wave(actor.track)
}

pub(crate) fn stray_markers(trace: &Path, word: &ShaderData) -> Problem {
    let message =
        format!("at cycle {}, a marker came from a wave whose start is missing, and was left out", word.time.0);
    Problem::new(Kind::StrayMarkers, trace, message, SERIALIZE).in_wave(word.slot)
}

pub(crate) fn open_scope(trace: &Path, actor: &Actor, name: &str) -> Problem {
    let message = format!("`{name}` was still open when its wave ended, and is shown as cut off");
    Problem::new(Kind::OpenScope, trace, message, "Close it on every path out of the kernel.")
        .in_wave(actor.track)
        .about("")
}

pub(crate) fn too_many_numeric_markers(trace: &Path) -> Problem {
    let message = format!("more than {} marker IDs have no name, and the rest share one", limits::NUMERIC_MARKERS);
    Problem::new(Kind::Overflow, trace, message, "Write values with sqtt_marker_data, and not as marker IDs.")
        .about("IDs")
}

pub(crate) fn too_many_paths(trace: &Path) -> Problem {
    let message = format!("there are more than {} call paths, and the rest count for their callers", limits::PATHS);
    Problem::new(Kind::Overflow, trace, message, "Instrument fewer functions.").about("paths")
}

pub(crate) fn empty_scope(source: &str, scope: &str) -> Problem {
    let message = format!("scope `{scope}` has no instruction in the code that ran");
    let advice = "The compiler dropped its lines or gave their code to others; widen it, or remove its comments.";
    Problem::new(Kind::EmptyScope, Path::new(source), message, advice)
}

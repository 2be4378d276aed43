//! Puts problems into words, each with what to do about it.

use std::io;
use std::path::Path;

use gpu_table::Gpu;
use marker_format::{Funcmap, cpu};
use trace_decoder::{Generation, Header, LoadId, Pc, ProblemKind as Flaw};

use crate::placement::{Absence, CodeMap};
use crate::{Dispatch, Error, Problem, ProblemKind as Kind, ambiguous_name};

const CAPTURE_AGAIN: &str = "Copy the file again from where it was recorded, or capture again.";
/// Advice for waves that began before the trace did.
pub const SERIALIZE: &str = "Let earlier kernels finish before the traced one starts (--att-serialize-all).";
/// Advice for code that does not fit the trace.
pub const SAME_BUILD: &str =
    "Use the code object that rocprofv3 saved with this trace, or one from the very same build.";

/// A file that cannot be opened.
pub fn unreadable(error: &Error) -> Problem {
    let path = if let Error::File { path, .. } = error { path } else { Path::new("the capture") };
    Problem::new(Kind::Unreadable, path, format!("{}, so it was left out", error.reason()), CAPTURE_AGAIN)
}

pub(crate) fn unreadable_folder(folder: &Path, error: &io::Error) -> Problem {
    let message = format!("the folder cannot be searched ({error}), so any traces in it were left out");
    Problem::new(Kind::Unreadable, folder, message, "Make it readable, or name only the folders that you mean.")
}

pub(crate) fn broken_link(link: &Path, error: &io::Error) -> Problem {
    let message = format!("the link cannot be followed ({error})");
    Problem::new(Kind::Skipped, link, message, "If it led to traces, mend it.")
}

pub(crate) fn unopened_archive(archive: &Path, is_nested: bool) -> Problem {
    let (reason, advice) = match is_nested {
        true => ("it lies inside another", "If it holds other traces, unpack the outer one."),
        false => ("it was not named", "If it holds other traces, give its path too."),
    };
    Problem::new(Kind::Skipped, archive, format!("the archive was not opened, since {reason}"), advice)
}

pub(crate) fn damaged_archive(path: &Path, reason: &str) -> Problem {
    let message = format!("it cannot be unpacked whole ({reason}), so some of it is missing");
    Problem::new(Kind::Unreadable, path, message, CAPTURE_AGAIN)
}

pub(crate) fn duplicate(copy: &Path, original: &Path) -> Problem {
    let message = format!("this is the same as {}, and counts once", original.display());
    Problem::new(Kind::Duplicate, copy, message, "Nothing is missing.")
}

/// `gpu` is the one that was assumed, if there is no code object to say.
pub(crate) fn viewer_folder(folder: &Path, gpu: Option<&Gpu>) -> Problem {
    let lacking = gpu.map(|gpu| {
        format!(". Registers, LDS and the names of inlined functions may be unknown, and the GPU is taken to be {gpu}")
    });
    let message = format!(
        "read without its traces, so times and PCs are those of the decoder that wrote the folder, and lost packets may go unnoticed{}",
        lacking.unwrap_or_default()
    );
    let advice = "For all that a capture can tell, keep its .att and .out files too.";
    Problem::new(Kind::ViewerFolder, folder, message, advice).about(gpu.map_or("", |gpu| gpu.name))
}

pub(crate) fn rocprofv2(folder: &Path) -> Problem {
    let message = "these traces are rocprofv2's, whose names do not say which code objects they ran";
    let advice = "Add the program or its code object with --code-object FILE, or capture with `rocprofv3 --att`.";
    Problem::new(Kind::Rocprofv2, folder, message, advice)
}

pub(crate) fn shortened(file: &Path) -> Problem {
    let message = "the file was shortened or became unreadable while it was read, so its end is missing";
    Problem::new(Kind::Unreadable, file, message, "Read it again once nothing writes to it.")
}

pub(crate) fn cut_line(trace: &Path) -> Problem {
    let message = "the file was cut: it ends within one of the 32-byte lines that the GPU writes";
    Problem::new(Kind::Truncated, trace, message, CAPTURE_AGAIN).about(format_args!("token in {}", trace.display()))
}

pub(crate) fn still_written(trace: &Path, read: u64) -> Problem {
    let message = format!("the file is still being written; its first {read} bytes were read");
    Problem::new(Kind::StillWritten, trace, message, "Wait until the profiler or the copy has finished.")
}

/// What the decoder found.
pub fn flaw(trace: &Path, found: &trace_decoder::Problem, code: &CodeMap<'_>) -> Problem {
    const LARGER_BUFFER: &str =
        "If the file was copied, copy it again. Otherwise the buffer filled up: raise rocprofv3's --att-buffer-size.";
    let new = |kind, message: String, advice| Problem::new(kind, trace, message, advice);
    let problem = match &found.kind {
        Flaw::PacketLoss { since } => new(
            Kind::PacketLoss,
            format!(
                "the GPU dropped tokens from cycle {} to {}; open scopes and PCs are lost there",
                since.0, found.time.0
            ),
            match code.generation {
                Some(Generation::Gfx9) => {
                    "Trace less at once: fewer SIMDs (--att-simd-select), no --att-perfcounters, or fewer markers."
                }
                _ => "Trace less at once: fewer engines (--att-shader-engine-mask), or fewer markers.",
            },
        ),
        Flaw::Garbage { length } => new(
            Kind::Garbage,
            format!("{length} bytes are no thread trace, probably stale memory, and were left out"),
            CAPTURE_AGAIN,
        ),
        Flaw::CutToken => cut_line(trace),
        Flaw::UnfinishedWaves { count } => {
            new(Kind::Truncated, format!("the trace ends with {} still running", waves(*count)), LARGER_BUFFER)
        }
        Flaw::UnstartedWaves { count } => new(
            Kind::UnstartedWaves,
            format!("the trace lacks the start of {}, whose kernel and first instructions are unknown", waves(*count)),
            SERIALIZE,
        ),
        Flaw::MissingCode { pc } => missing_code(trace, *pc, code),
        Flaw::CodeMismatch { pc } => wrong_code(trace, *pc, code, "waves ran other instructions than"),
        Flaw::UnknownInstruction { pc, mnemonic } => {
            let message = format!("`{mnemonic}` is unknown to this version, and was matched by its neighbours");
            let problem = new(Kind::UnknownInstruction, message, "Check the rows around it, or use a newer sqtt.");
            Problem { pc: Some(pc.to_string()), ..problem.about(mnemonic) }
        }
    };
    Problem { offset: Some(found.offset), wave: found.slot.map(|slot| slot.to_string()), ..problem }
}

/// Waves ran code at `pc` that cannot be had.
pub fn missing_code(trace: &Path, pc: Pc, code: &CodeMap<'_>) -> Problem {
    if let Some(place) = code.locate(pc) {
        return match code.capture.code(place.object).check_disassembler() {
            Ok(()) if code.capture.code(place.object).function_at(place.address).is_some() => {
                let path = code.capture.object(place.object).path();
                let message = format!(
                    "{} has an instruction that this version cannot disassemble; waves have no PCs after it",
                    path.display()
                );
                let problem = Problem::new(
                    Kind::UnknownInstruction,
                    trace,
                    message,
                    "Use a newer sqtt, unless the code object is damaged.",
                );
                Problem { pc: Some(pc.to_string()), ..problem.about(format_args!("{pc} in {}", path.display())) }
            }
            Ok(()) => wrong_code(trace, pc, code, "waves ran outside every function of"),
            Err(error) => {
                let path = code.capture.object(place.object).path();
                Problem::new(
                    Kind::MissingCode,
                    path,
                    format!("{error}, so its instructions have no PCs"),
                    "Use a newer sqtt.",
                )
            }
        };
    }
    let wanted = match pc.object {
        LoadId::NONE => "code that no load record covers".to_owned(),
        LoadId(id) => format!("code object {id}"),
    };
    let (kind, reason, advice) = match code.absence(pc) {
        Absence::NoFile if pc.object == LoadId::NONE => (
            Kind::MissingCode,
            "and the capture has no code for it".to_owned(),
            "Add it with --code-object FILE[@ADDRESS].",
        ),
        Absence::NoFile => (
            Kind::MissingCode,
            format!("but its file, *_code_object_id_{}.out, is missing", pc.object.0),
            "Keep rocprofv3's .out files beside the trace under their own names, or add it with --code-object FILE.",
        ),
        Absence::Ambiguous => (
            Kind::MissingCode,
            "and more than one code object or load address would fit".to_owned(),
            "Name the one that ran with --code-object FILE@ADDRESS.",
        ),
        Absence::RuledOut(object, reason) => (
            Kind::MissingCode,
            format!("and {} is not it: {reason}", code.capture.object(object).path().display()),
            "Add the one that ran with --code-object FILE[@ADDRESS].",
        ),
        Absence::NoneFits => (
            Kind::MissingCode,
            "and none of the code objects has a kernel there".to_owned(),
            "Add the one that ran with --code-object FILE[@ADDRESS].",
        ),
        Absence::Unusable(object) => {
            let object = code.capture.object(object);
            let path = object.path().display();
            match (object.code(), code.generation) {
                (Ok(other), Some(own)) => {
                    (Kind::WrongCode, format!("on a {own} GPU, but {path} is for {}", other.target()), SAME_BUILD)
                }
                (result, _) => {
                    let error = result.err().map(ToString::to_string).unwrap_or_default();
                    (Kind::MissingCode, format!("but {path} cannot be read ({error})"), CAPTURE_AGAIN)
                }
            }
        }
    };
    let problem = Problem::new(kind, trace, format!("waves ran {wanted}, {reason}; they have no PCs or names"), advice);
    let process = &code.capture.dispatches[code.dispatch].process;
    Problem { pc: Some(pc.to_string()), ..problem.about(format_args!("{wanted} of {process}")) }
}

/// `what` ends in the word before the code object's path.
pub(crate) fn wrong_code(trace: &Path, pc: Pc, code: &CodeMap<'_>, what: &str) -> Problem {
    let path =
        code.locate(pc).map_or(Path::new("the code"), |place| code.capture.object(place.object).path()).display();
    let message = format!("{what} {path}, which is probably from another build; distrust its names and PCs");
    Problem { pc: Some(pc.to_string()), ..Problem::new(Kind::WrongCode, trace, message, SAME_BUILD).about(path) }
}

/// As [`missing_code`], for waves that have neither instructions nor markers in the trace.
pub fn unnamed_kernel(trace: &Path, entry: Pc) -> Problem {
    let message = "waves outside the traced unit ran a kernel whose code the capture lacks";
    let problem = Problem::new(Kind::UnnamedKernel, trace, message, "To name it, add --code-object FILE[@ADDRESS].");
    Problem { pc: Some(entry.to_string()), ..problem.about(entry) }
}

/// The code in `object` is disassembled as `note` says.
pub(crate) fn newer_gpu(object: &Path, note: String) -> Problem {
    Problem::new(Kind::NewerGpu, object, note, "Instructions that only the newer GPU has may be misnamed or missing.")
}

pub(crate) fn unstitched(trace: &Path, rows: u64) -> Problem {
    Problem::new(Kind::Unstitched, trace, format!("{rows} instructions could not be given a PC"), SAME_BUILD)
}

pub(crate) fn padding(trace: &Path, size: u64, padding: u64, has_waves: bool) -> Problem {
    let offset = Some(size - padding);
    let zeros = format!("the last {padding} of its {size} bytes are zeros");
    let problem = match has_waves {
        true => {
            Problem::new(Kind::Padding, trace, format!("{zeros}, which the GPU never filled"), "They are harmless.")
        }
        false => Problem::new(
            Kind::EmptyBuffer,
            trace,
            format!("{zeros}, and the rest holds no wave: the GPU recorded nothing here"),
            "Check that the kernel ran while tracing (--kernel-include-regex) and on this engine (--att-shader-engine-mask).",
        ),
    };
    Problem { offset, ..problem }
}

/// Why a dispatch has no instructions.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Silence {
    NoWaves,
    /// This many waves ran, all on other compute units.
    OtherUnit(u64),
    /// Waves ran on the traced compute unit, but not on its traced SIMD.
    OtherSimd,
    /// Waves ran in traced slots.
    NoInstructions,
    /// They did, and their kernel is a lone `s_endpgm`.
    EmptyKernel,
}

pub(crate) fn no_traced_waves(
    trace: &Path,
    dispatch: &Dispatch,
    header: Header,
    silence: Silence,
    has_counters: bool,
) -> Problem {
    const MORE_WAVES: &str =
        "Launch more workgroups, trace more engines (--att-shader-engine-mask) or another unit (--att-target-cu).";
    let (cu, simd) = (header.traced().cu(), header.traced().simd());
    let which = dispatch.id.map(|id| format!(" in dispatch {id}")).unwrap_or_default();
    let (message, advice) = match silence {
        Silence::NoWaves => (format!("no wave ran on the traced shader engines{which}"), MORE_WAVES),
        Silence::OtherUnit(count) => (
            format!("no instructions were traced{which}: {} ran, but none on the traced CU {cu}", waves(count)),
            MORE_WAVES,
        ),
        Silence::OtherSimd => (
            format!("waves ran on the traced CU {cu}{which}, but none on its traced SIMD {simd}"),
            "Trace another SIMD: `sqtt record --simd N`, or rocprofv3's --att-simd-select.",
        ),
        Silence::NoInstructions => (
            format!("waves ran on the traced CU {cu}{which}, but the trace has none of their instructions"),
            match header.generation {
                Generation::Gfx9 => "Trace more SIMDs (--att-simd-select).",
                _ => "Capture again with instruction tracing switched on.",
            },
        ),
        Silence::EmptyKernel => (
            format!("the kernel{which} ends at its first instruction, s_endpgm, which leaves nothing in a trace"),
            "If it should do more, check that the compiler has not removed its work as unused.",
        ),
    };
    let rest = if has_counters { "; only counters and occupancy were recorded" } else { "" };
    Problem::new(Kind::NoTracedWaves, trace, message + rest, advice)
}

/// An object that was placed by inference, and that no instruction confirms.
pub(crate) fn guessed_code(object: &Path, has_markers: bool) -> Problem {
    let (kind, names) =
        if has_markers { (Kind::GuessedCode, "kernels and markers") } else { (Kind::GuessedKernel, "kernels") };
    let message = format!(
        "the names of {names} are a guess: this object fits the trace, but nothing shows that it is the one that ran"
    );
    Problem::new(kind, object, message, "If it is, name it with --code-object FILE. Otherwise add the one that ran.")
}

pub(crate) fn other_build(trace: &Path, entry: Pc, object: &Path, reason: &str) -> Problem {
    let message = format!("{} is from another build: {reason}; distrust its names", object.display());
    Problem {
        pc: Some(entry.to_string()),
        ..Problem::new(Kind::WrongCode, trace, message, SAME_BUILD).about(object.display())
    }
}

pub(crate) fn stripped(object: &Path) -> Problem {
    let message = "the code object is stripped, which hides source lines, inlined functions, and the names of functions that are not exported";
    Problem::new(
        Kind::StrippedCode,
        object,
        message,
        "Add a build with -g that is not stripped, with --code-object FILE.",
    )
}

pub(crate) fn lacks_debug_info(object: &Path, error: &code_object::Error) -> Problem {
    let (kind, cause, advice) = match error {
        code_object::Error::NoDebugInfo => {
            (Kind::NoDebugInfo, "it has no debug information".to_owned(), "Compile with -g, and do not strip it.")
        }
        code_object::Error::MissingSplitDwarf(_) => (
            Kind::StrippedCode,
            error.to_string(),
            "Put the .dwo or .dwp file beside the code object, or in a --source-dir.",
        ),
        _ => (Kind::StrippedCode, error.to_string(), CAPTURE_AGAIN),
    };
    Problem::new(kind, object, format!("{cause}, so the time of inlined functions counts for their callers"), advice)
}

pub(crate) fn funcmap(funcmap: &Funcmap, path: &Path) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let Some((id, _)) = funcmap.collisions().next() {
        let message = format!(
            "units that were numbered apart share marker IDs ({} in all), so the trace cannot tell them apart: {}",
            funcmap.collisions().count(),
            ambiguous_name(id, funcmap.lookup(id))
        );
        let advice = "Build with sqtt's plugin, which keeps IDs apart when it links, or without -fgpu-rdc.";
        problems.push(Problem::new(Kind::CollidingIds, path, message, advice));
    }
    if let Some(row) = funcmap.malformed_rows.first() {
        let row: String = row.chars().take(60).collect();
        let message = format!("the funcmap has rows that cannot be read, such as `{row}`; their markers have no names");
        problems.push(Problem::new(Kind::BadFuncmap, path, message, "Build the code object again."));
    }
    if funcmap.mixed_clocks {
        let message = "its units were built with different SQTT_SHADER_CLOCK_BITS, so some markers are misread";
        let problem = Problem::new(Kind::BadFuncmap, path, message, "Build all units with the same options.");
        problems.push(problem.about(format_args!("clocks of {}", path.display())));
    }
    problems
}

pub(crate) fn no_markers(capture: &Path) -> Problem {
    Problem::new(Kind::NoMarkers, capture, "the program reached no marker", "Build it with `sqtt cc --host`.")
}

/// What the reader of CPU captures found.
pub fn cpu(capture: &Path, found: cpu::Problem) -> Problem {
    use cpu::Problem::*;
    let (kind, advice) = match found {
        Unfinished => (Kind::StillWritten, "Wait until `sqtt record` has ended."),
        Killed(_) => (Kind::Truncated, "All that ran before is here; scopes that were open are cut off."),
        WriteFailed(_) => (Kind::Truncated, "Record to a disk with more room, or instrument fewer functions."),
        LeftRunning(_) => (Kind::StillWritten, "Record again, and let `sqtt record` wait until they have ended."),
        Unrecorded(_) => (
            Kind::UnrecordedProgram,
            "A marked program must be linked dynamically with glibc, not be setuid, and be allowed to write the capture.",
        ),
        EndedEarly(_) => (Kind::UnbalancedMarkers, "Counts are exact. For times, mark only code that never yields."),
        EndedLate(_) => (Kind::OpenScope, "Counts are exact. For exact times, mark the function that catches them."),
        EndUnknown(_) => (Kind::Truncated, "Counts are exact, but those scopes may have lasted longer."),
        Truncated => (Kind::Truncated, CAPTURE_AGAIN),
        Damaged(_) | EventsMissing(_) | UnknownMarker(_) => (Kind::Garbage, CAPTURE_AGAIN),
    };
    let offset = if let Damaged(offset) = found { Some(offset) } else { None };
    let problem = Problem::new(kind, capture, found.to_string(), advice);
    Problem { offset, ..problem.about(format_args!("{found} in {}", capture.display())) }
}

fn waves(count: u64) -> String {
    format!("{count} wave{}", if count == 1 { "" } else { "s" })
}

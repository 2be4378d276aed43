//! What the traces of a dispatch say about its code, and whether a code object agrees with that.

use std::collections::BTreeMap;

use code_object::CodeObject;
use gpu_table::Architecture;
use marker_format::{Lookup, MarkerId, MarkerKind};
use trace_decoder::{Dispatch, Generation, Load, LoadId, Pc};

use crate::{Capture, Markers, Trace};

/// Loaders place code objects on page boundaries.
pub(crate) const PAGE: u64 = 4096;

#[derive(Debug, Default)]
pub(crate) struct Evidence<'a> {
    pub generation: Option<Generation>,
    /// By where its waves began.
    pub kernels: BTreeMap<Pc, Seen<'a>>,
    pub loads: BTreeMap<LoadId, Load>,
}

/// What is known of a kernel without its code.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seen<'a> {
    /// A wave of it ran in a slot whose instructions are traced.
    pub is_traced: bool,
    launch: Option<Dispatch>,
    words: &'a [u32],
}

impl<'a> Evidence<'a> {
    pub fn collect(capture: &Capture, traces: &'a [Trace], only_beginnings: bool) -> Evidence<'a> {
        let mut evidence = Evidence::default();
        for trace in traces {
            let whole = (!only_beginnings).then(|| trace.preview(capture, &mut |_| {}));
            for preview in std::iter::once(trace.beginning(capture)).chain(whole) {
                evidence.generation = preview.header.map(|header| header.generation).or(evidence.generation);
                evidence.loads.extend(&preview.loads);
                for run in preview.kernels.iter().filter(|run| run.entry != Pc::UNKNOWN) {
                    let seen = evidence.kernels.entry(run.entry).or_default();
                    let words = if seen.words.is_empty() { &run.words[..] } else { seen.words };
                    *seen =
                        Seen { is_traced: seen.is_traced || run.is_traced, launch: seen.launch.or(run.launch), words };
                }
            }
        }
        evidence
    }

    /// Why the kernel at `address` in `code` is not the one whose waves began at `entry`, if anything shows that.
    pub fn against(&self, entry: Pc, (code, markers): (&CodeObject, &Markers), address: u64) -> Option<String> {
        self.against_launch(entry, code, address).or_else(|| other_markers(self.kernels.get(&entry)?.words, markers))
    }

    /// As [`against`](Self::against), by the load and the launch alone.
    pub fn against_launch(&self, entry: Pc, code: &CodeObject, address: u64) -> Option<String> {
        let size = self.loads.get(&entry.object).and_then(|load| other_size(load, code));
        size.or_else(|| other_resources(&self.kernels.get(&entry)?.launch?, code, address))
    }
}

fn other_size(load: &Load, code: &CodeObject) -> Option<String> {
    let [loaded, own] = [load.size, code.address_range().end].map(|bytes| bytes.div_ceil(PAGE));
    (loaded != own && loaded != 0).then(|| format!("{loaded} pages were loaded, and it has {own}"))
}

fn other_resources(launch: &Dispatch, code: &CodeObject, address: u64) -> Option<String> {
    let (own, architecture) = (code.resources(code.function_at(address)?)?, code.gpu()?.architecture);
    let lds_bytes = launch.lds_bytes(architecture);
    match launch.vgprs {
        _ if !has_resources(launch, architecture) => None,
        vgprs if vgprs != own.vgprs => {
            Some(format!("the kernel was launched with {vgprs} VGPRs, and it asks for {}", own.vgprs))
        }
        // A launch can add LDS, but never gives less.
        _ if lds_bytes < own.lds_bytes => {
            Some(format!("the kernel was launched with {lds_bytes} bytes of LDS, and it needs {}", own.lds_bytes))
        }
        _ => None,
    }
}

/// Registers that were written before the trace began read as zeros.
fn has_resources(launch: &Dispatch, architecture: &Architecture) -> bool {
    launch.user_sgprs > 0 || launch.lds_blocks > 0 || launch.vgprs > architecture.vgprs_for(launch.wave_size).block
}

/// An ID that the funcmap lacks may be a numeric marker, so it takes all of them to speak against the funcmap.
fn other_markers(words: &[u32], markers: &Markers) -> Option<String> {
    let funcmap = markers.funcmap();
    // Payloads look like markers.
    if markers.has_payloads() || funcmap.markers().next().is_none() {
        return None;
    }
    let words: Vec<_> =
        words.iter().map(|&value| funcmap.decode(value)).filter(|word| word.id != MarkerId(0)).collect();
    let misused = words.iter().find(|word| match funcmap.lookup(word.id) {
        Lookup::Found(marker) => word.enter == (marker.kind == MarkerKind::Point) && (word.enter || !word.exit),
        Lookup::Unknown | Lookup::Ambiguous(_) => false,
    });
    let are_all_unknown = !words.is_empty() && words.iter().all(|word| funcmap.lookup(word.id) == Lookup::Unknown);
    match misused {
        Some(word) => Some(format!("waves used marker {} for another kind of marker than its funcmap says", word.id)),
        None => are_all_unknown.then(|| "its funcmap has none of the markers that waves wrote".to_owned()),
    }
}

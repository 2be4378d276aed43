//! What `explain` says of each kernel, and its loops and waits. All point at rows of the listing.

use std::cmp::Reverse;

use marker_resolver::Place;
use rustc_hash::FxHashMap;
use trace_analysis::ShortNames;
use trace_analysis::explain::{CodeSite, Evidence, Explanation, Finding, KernelExplanation};
use trace_analysis::wording::{count, times};

use super::budget;
use super::code::Listing;
use super::data::{self, View};
use super::examples::Examples;
use super::source::Rows;
use super::timeline::CodeDrawing;

pub(super) fn add_explanation(
    explanation: &Explanation,
    listing: &Listing,
    lines: &Rows<'_>,
    drawing: &CodeDrawing,
    view: &mut View,
) {
    let names = ShortNames::new(explanation.kernels.iter().map(|kernel| &*kernel.name), budget::SHORT_NAME);
    let kernels = explanation.kernels.iter().map(|kernel| Kernel { kernel, name: names.get(&kernel.name), listing });
    let loops = kernels.clone().flat_map(|kernel| kernel.loops(lines, drawing));
    view.loops = costliest(loops.collect(), |found| found.time, "loops", &mut view.notes.code);
    let by_header: FxHashMap<_, _> =
        view.loops.iter().enumerate().map(|(index, found)| (found.header, index)).collect();
    for (trace, headers) in view.timeline.traces.iter_mut().zip(&drawing.loops) {
        trace.loops = headers.iter().map(|header| by_header.get(listing.get(header)?).copied()).collect();
    }
    view.answers = kernels.clone().map(|kernel| kernel.answer(&by_header)).collect();
    let waits = kernels.clone().flat_map(|kernel| kernel.waits()).filter(|wait| wait.time > 0);
    view.waits = costliest(waits.collect(), |wait| wait.time, "waits", &mut view.notes.code);
}

struct Kernel<'a> {
    kernel: &'a KernelExplanation,
    name: &'a str,
    listing: &'a Listing,
}

impl Kernel<'_> {
    fn row(&self, site: &CodeSite) -> Option<usize> {
        self.listing.get(&site.place).copied()
    }

    /// `loops` has each listed loop by the row of its header.
    fn answer(&self, loops: &FxHashMap<usize, usize>) -> data::Answer {
        let kernel = self.kernel;
        let bound = kernel.bound.as_ref().and_then(|bound| {
            let account = kernel.units.get(bound.unit)?;
            Some(data::Bound {
                unit: bound.unit as usize,
                message: bound.message.clone(),
                busy: account.busy,
                cycles: account.cycles,
                idle: account.causes().into_iter().map(|(cause, cycles)| (cause.name(), cycles)).collect(),
                main_loop: kernel.main_loop().and_then(|found| loops.get(&self.row(&found.header)?).copied()),
            })
        });
        let limit = kernel.occupancy.as_ref().map(|it| &it.limit).filter(|limit| limit.limit.is_some());
        data::Answer {
            kernel: self.name.to_owned(),
            bound,
            lacks_code: kernel.lacks_code,
            limiter: limit.map(|limit| limit.message.clone()),
            findings: kernel.findings.iter().map(|finding| self.finding(finding)).collect(),
            counters: kernel.counters.clone().into_iter().collect(),
        }
    }

    fn finding(&self, finding: &Finding) -> data::Finding {
        let rows = |evidence: &Evidence| {
            let row = |&address| self.listing.get(&Place { address, ..evidence.site.place }).copied();
            let named = [&evidence.site, evidence.subject()].map(|site| self.row(site));
            Vec::from_iter(named.into_iter().chain(evidence.addresses.iter().map(row)).flatten())
        };
        let evidence = |it: &Evidence| Some((self.row(it.subject())?, it.share, it.instructions));
        data::Finding {
            kind: finding.kind.name(),
            share: finding.share,
            gain: times(finding.gain),
            message: finding.message.clone(),
            advice: finding.advice.clone(),
            evidence: finding.evidence.iter().filter_map(evidence).collect(),
            instructions: finding.evidence.iter().flat_map(rows).collect(),
        }
    }

    fn loops(&self, lines: &Rows<'_>, drawing: &CodeDrawing) -> Vec<data::Loop> {
        let loops = self.kernel.loops.iter().filter_map(|found| {
            let header = self.row(&found.header)?;
            let row = |address| self.listing.get(&Place { address, ..found.header.place }).map_or(header, |&row| row);
            let [first, last] = found.addresses.map(row);
            Some(data::Loop {
                kernel: self.name.to_owned(),
                time: found.cycles,
                trips: found.trips,
                median: found.cycles_per_iteration.p50,
                slow: found.cycles_per_iteration.p90,
                header,
                first,
                last,
                line: found.source.as_ref().and_then(|source| lines.get(&source.file_line()).copied()),
                examples: drawing.trips.get(&found.header.place).and_then(Examples::finish),
            })
        });
        loops.collect()
    }

    fn waits(&self) -> Vec<data::Wait> {
        let wait = |site, is_barrier, time, unsure, causes: &mut dyn Iterator<Item = (&CodeSite, u64)>| {
            let causes = causes.filter(|&(_, time)| time > 0).filter_map(|(site, time)| Some((self.row(site)?, time)));
            let (kernel, instruction) = (self.name.to_owned(), self.row(site)?);
            Some(data::Wait { kernel, instruction, is_barrier, time, causes: causes.collect(), unsure })
        };
        let for_memory = self.kernel.waits.iter().filter_map(|it| {
            wait(
                &it.site,
                false,
                it.cycles,
                it.ambiguous,
                &mut it.accesses.iter().map(|load| (&load.site, load.cycles)),
            )
        });
        let barriers = self.kernel.barriers.iter().filter_map(|it| {
            wait(&it.site, true, it.cycles, it.untraced, &mut it.delays.iter().map(|delay| (&delay.site, delay.cycles)))
        });
        for_memory.chain(barriers).collect()
    }
}

fn costliest<T>(mut items: Vec<T>, time: impl Fn(&T) -> u64, what: &str, notes: &mut Vec<String>) -> Vec<T> {
    items.sort_by_key(|item| Reverse(time(item)));
    if items.len() > budget::LIST {
        notes.push(format!("The {} costliest {what} are listed, of {}.", budget::LIST, count(items.len() as u64)));
        items.truncate(budget::LIST);
    }
    items
}

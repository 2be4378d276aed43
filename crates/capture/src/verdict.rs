//! How far the result of a run can be trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{ObjectId, Problem, ProblemKind};

/// A verdict in one word, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// Nothing is known to be missing.
    #[default]
    Ok,
    /// Some of the result is missing or unsure.
    Partial,
    /// There are no instructions, no markers and no counters.
    Empty,
    /// Some bytes are not what a GPU or the recorder writes.
    Damaged,
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Grade::Ok => "ok",
            Grade::Partial => "partial",
            Grade::Empty => "empty",
            Grade::Damaged => "damaged",
        })
    }
}

/// What a run found, and what was wrong with it. Only what the visitor needed has been counted and checked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Verdict {
    /// In one word.
    pub verdict: Grade,
    /// Waves with an instruction trace.
    pub waves: u64,
    /// The instructions that they ran.
    pub instructions: u64,
    /// Those of them whose PC is known.
    pub stitched: u64,
    /// Markers, not counting their payloads.
    pub markers: u64,
    /// Why the verdict is not `ok`, worst first.
    pub problems: Vec<Problem>,
    /// Things to know that leave the result sound.
    pub notes: Vec<Problem>,
    /// Problems and notes that are not listed, because so many of their kind are.
    pub omitted: u64,
}

impl Verdict {
    /// The first note of each kind, and words for how many more there are.
    pub fn first_notes(&self) -> impl Iterator<Item = (&Problem, String)> {
        let more = |count| if count > 0 { format!(" ({count} more like it)") } else { String::new() };
        self.notes.chunk_by(|a, b| a.kind == b.kind).map(move |same| (&same[0], more(same.len() - 1)))
    }
}

/// Counts and problems, of one trace or of many.
#[derive(Debug, Default)]
pub struct Findings {
    /// Waves on any compute unit.
    pub all_waves: u64,
    /// Some of them ran where instructions are traced.
    pub used_traced_unit: bool,
    /// Waves with an instruction trace.
    pub waves: u64,
    /// The instructions that they ran.
    pub instructions: u64,
    /// Those of them whose PC is known.
    pub stitched: u64,
    /// Markers, not counting their payloads.
    pub markers: u64,
    /// The kernels that the selection left out.
    pub other_kernels: BTreeSet<Arc<str>>,
    /// The code objects of the kernels that it let through.
    pub(crate) entered: BTreeSet<ObjectId>,
    /// Without waves or markers, there are at least performance counters, or traced waves in another part.
    pub(crate) has_other_content: bool,
    problems: BTreeMap<ProblemKind, Vec<Problem>>,
    omitted: u64,
    /// In a trace that is read in lanes: the number of the decoder's present call.
    pub call: u64,
    /// The call in which each listed problem was first met, with its kind.
    first_calls: Vec<(u64, ProblemKind)>,
}

impl Findings {
    const LISTED_PER_KIND: usize = 100;

    /// Lists a problem, or counts it if it is listed.
    pub fn add(&mut self, problem: Problem) {
        let listed = self.problems.entry(problem.kind).or_default();
        if let Some(same) = listed.iter_mut().find(|known| known.subject == problem.subject) {
            same.count += if problem.kind.is_counted() { problem.count } else { 0 };
        } else if listed.len() < Self::LISTED_PER_KIND {
            self.first_calls.push((self.call, problem.kind));
            listed.push(problem);
        } else {
            self.omitted += 1;
        }
    }

    /// For what can happen millions of times in a trace: only the first of its kind is put into words.
    pub fn count(&mut self, kind: ProblemKind, describe: impl FnOnce() -> Problem) {
        match self.problems.get_mut(&kind).and_then(|listed| listed.first_mut()) {
            Some(first) => first.count += 1,
            None => self.add(describe()),
        }
    }

    /// Takes back a problem, if one of its kind and subject is listed.
    pub(crate) fn withdraw(&mut self, problem: &Problem) {
        self.problems.entry(problem.kind).or_default().retain(|known| known.subject != problem.subject);
        self.problems.retain(|_, listed| !listed.is_empty());
    }

    /// Whether there is a problem of this kind.
    pub fn has(&self, kind: ProblemKind) -> bool {
        self.problems.contains_key(&kind)
    }

    pub(crate) fn has_problems(&self) -> bool {
        self.problems.keys().any(|kind| kind.grade() != Grade::Ok)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waves == 0 && self.markers == 0
    }

    /// Adds what was found later.
    pub fn merge(&mut self, other: Findings) {
        self.all_waves += other.all_waves;
        self.used_traced_unit |= other.used_traced_unit;
        self.has_other_content |= other.has_other_content;
        self.entered.extend(other.entered);
        self.waves += other.waves;
        self.instructions += other.instructions;
        self.stitched += other.stitched;
        self.markers += other.markers;
        self.omitted += other.omitted;
        self.other_kernels.extend(other.other_kernels);
        other.problems.into_values().flatten().for_each(|problem| self.add(problem));
    }

    /// Whether [`join`](Self::join) can make of it what a single lane would have found. A flaw in the code or the
    /// funcmap is counted once in a trace, but each lane meets it anew.
    pub fn can_be_joined(&self) -> bool {
        use ProblemKind::*;
        self.omitted == 0
            && ![UnknownInstruction, CollidingIds, BadFuncmap, Overflow].into_iter().any(|kind| self.has(kind))
    }

    /// Those of one trace, from those of its lanes. Each problem keeps the place where it was first met.
    pub fn join(lanes: impl IntoIterator<Item = Findings>) -> Findings {
        let (mut all, mut problems) = (Findings::default(), Vec::new());
        for mut lane in lanes {
            let mut listed = std::mem::take(&mut lane.problems);
            let latest_first =
                lane.first_calls.iter().rev().filter_map(|(call, kind)| Some((*call, listed.get_mut(kind)?.pop()?)));
            problems.extend(latest_first);
            all.merge(lane);
        }
        problems.reverse();
        problems.sort_by_key(|&(call, _)| call);
        problems.into_iter().for_each(|(_, problem)| all.add(problem));
        all
    }

    pub(crate) fn into_verdict(mut self) -> Verdict {
        if self.has(ProblemKind::MissingCode) || self.has(ProblemKind::WrongCode) {
            self.problems.remove(&ProblemKind::UnnamedKernel);
        }
        let least = if self.is_empty() && !self.has_other_content { Grade::Empty } else { Grade::Ok };
        let verdict = self.problems.keys().map(|kind| kind.grade()).fold(least, Grade::max);
        let (notes, problems) =
            self.problems.into_values().flatten().partition(|found| found.kind.grade() == Grade::Ok);
        let Findings { waves, instructions, stitched, markers, omitted, .. } = self;
        Verdict { verdict, waves, instructions, stitched, markers, problems, notes, omitted }
    }
}

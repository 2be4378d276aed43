//! Works out which code objects ran, and where they lay, where no file name or user says so.

use std::collections::{BTreeMap, BTreeSet};

use code_object::CodeObject;
use trace_decoder::{LoadId, Pc};

use crate::evidence::{Evidence, PAGE};
use crate::library::CodeSet;
use crate::placement::{lacks_descriptors, starts_kernel};
use crate::{Capture, ObjectId, Trace};

#[derive(Debug, Default)]
pub(crate) struct Inferred {
    pub by_load: BTreeMap<LoadId, ObjectId>,
    /// Objects with their load addresses.
    pub by_address: Vec<(ObjectId, u64)>,
    /// Entry points that more than one object or address would explain.
    pub ambiguous: BTreeSet<Pc>,
    /// By entry point: an object with a kernel there that did not run, and how that shows.
    pub ruled_out: BTreeMap<Pc, (ObjectId, String)>,
    /// The placed objects that the user did not name, each with whether a traced wave ran it.
    pub guessed: BTreeMap<ObjectId, bool>,
}

impl Inferred {
    /// For the dispatch of `traces`, which may have run the code in `set`.
    pub fn new(capture: &Capture, set: &CodeSet, traces: &[Trace]) -> Inferred {
        if set.loose.is_empty() && set.numbered.is_empty() {
            return Inferred::default();
        }
        let infer = |only_beginnings| {
            let evidence = Evidence::collect(capture, traces, only_beginnings);
            let mut inference = Inference { capture, set, evidence, unplaced: Vec::new(), result: Inferred::default() };
            inference.run();
            inference
        };
        let first = infer(true);
        let is_complete = first.unplaced.is_empty() || traces.iter().all(Trace::is_short);
        if is_complete { first.result } else { infer(false).result }
    }
}

struct Inference<'a> {
    capture: &'a Capture,
    set: &'a CodeSet,
    evidence: Evidence<'a>,
    unplaced: Vec<(ObjectId, &'a CodeObject)>,
    result: Inferred,
}

impl Inference<'_> {
    fn run(&mut self) {
        let Some(generation) = self.evidence.generation else { return };
        // Numbered objects were loaded somewhere too, but only a trace without load records does not say where.
        let numbered = self.set.numbered.values().filter(|_| self.evidence.loads.is_empty());
        for &object in self.set.loose.iter().chain(numbered) {
            let Some(code) = self.capture.object(object).code_for(generation) else { continue };
            if self.unplaced.iter().all(|(_, other)| other.bytes() != code.bytes()) {
                self.unplaced.push((object, code));
            }
        }
        self.match_loads();
        let given: Vec<_> = self.set.addresses(self.capture).collect();
        self.unplaced.retain(|(object, _)| given.iter().all(|(other, _)| other != object));
        let is_inside = |pc: &Pc, &(object, base): &(ObjectId, u64)| {
            let code = self.capture.object(object).code_for(generation);
            code.zip(pc.address.checked_sub(base))
                .is_some_and(|(code, address)| code.address_range().contains(&address))
        };
        let is_raw = |pc: &Pc| pc.object == LoadId::NONE && !given.iter().any(|placed| is_inside(pc, placed));
        self.match_addresses(self.evidence.kernels.keys().copied().filter(is_raw).collect());
    }

    /// A load that has no file is the object with a kernel at each of its entry points.
    fn match_loads(&mut self) {
        let without_file = self.evidence.loads.values().filter(|load| !self.set.numbered.contains_key(&load.id));
        for load in without_file.copied().collect::<Vec<_>>() {
            let entries: Vec<Pc> = self.evidence.kernels.keys().copied().filter(|pc| pc.object == load.id).collect();
            let mut fitting = self.unplaced.clone();
            fitting.retain(|&(object, code)| match self.capture.object(object).address {
                Some(address) => address == load.base,
                None => !entries.is_empty() && entries.iter().all(|pc| starts_kernel(code, pc.address)),
            });
            let has_choice = fitting.len() > 1;
            fitting.retain(|&candidate| entries.iter().all(|&pc| self.admits(candidate, pc, pc.address, has_choice)));
            match fitting[..] {
                [(object, _)] => {
                    self.result.by_load.insert(load.id, object);
                    self.note_guess(object, &entries);
                }
                [] => {}
                _ => self.result.ambiguous.extend(entries),
            }
        }
        self.unplaced.retain(|(object, _)| !self.result.by_load.values().any(|placed| placed == object));
    }

    /// Places, again and again, the object whose kernels explain the most `entries`, until two would do equally well.
    fn match_addresses(&mut self, mut entries: Vec<Pc>) {
        loop {
            // Entry points of traced waves count first.
            let mut scores = BTreeMap::<(usize, u64), (u32, u32)>::new();
            let has_choice = self.unplaced.len() > 1;
            for (index, (object, code)) in self.unplaced.clone().into_iter().enumerate() {
                let takes_any = lacks_descriptors(code);
                for kernel in code.functions().iter().filter(|function| function.is_kernel || takes_any) {
                    for &entry in &entries {
                        let base = entry.address.checked_sub(kernel.address).filter(|base| base % PAGE == 0);
                        if let Some(base) =
                            base.filter(|_| self.admits((object, code), entry, kernel.address, has_choice))
                        {
                            let score = scores.entry((index, base)).or_default();
                            *score = (score.0 + u32::from(self.evidence.kernels[&entry].is_traced), score.1 + 1);
                        }
                    }
                }
            }
            let Some(best) = scores.values().max().copied() else { return };
            scores.retain(|_, score| *score == best);
            let (Some(((index, base), _)), true) = (scores.pop_first(), scores.is_empty()) else {
                return self.result.ambiguous.extend(entries);
            };
            let (object, code) = self.unplaced.remove(index);
            let is_explained = |entry: &mut Pc| code.address_range().contains(&entry.address.wrapping_sub(base));
            let explained: Vec<Pc> = entries.extract_if(.., is_explained).collect();
            self.result.by_address.push((object, base));
            self.note_guess(object, &explained);
        }
    }

    /// Whether waves that began at `entry` can have run the kernel at `address`. An object that the user named is taken
    /// on trust, unless there is a choice.
    fn admits(&mut self, (id, code): (ObjectId, &CodeObject), entry: Pc, address: u64, has_choice: bool) -> bool {
        let object = self.capture.object(id);
        let is_trusted = object.address.is_some() || object.is_given && !has_choice;
        let reason = if is_trusted { None } else { self.evidence.against(entry, (code, object.markers()), address) };
        reason.map(|reason| self.result.ruled_out.entry(entry).or_insert((id, reason))).is_none()
    }

    fn note_guess(&mut self, object: ObjectId, entries: &[Pc]) {
        if !self.capture.object(object).is_given {
            *self.result.guessed.entry(object).or_default() |=
                entries.iter().any(|pc| self.evidence.kernels[pc].is_traced);
        }
    }
}

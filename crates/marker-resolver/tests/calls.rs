//! Markers in a random order, for a visitor that only sums.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use marker_format::{MarkerId, Word};
use marker_resolver::*;
use synthetic_capture::Compile;
use trace_decoder::encode::{Plan, Script, Seeded, Timing, Truth, Visit};
use trace_decoder::{Pc, Slot};

const WORDS: u32 = 6000;

/// By a scope's name: the duration of each call, its own time, and whether it is recursive. A point is a call of no time.
type Calls = BTreeMap<String, Vec<(u64, u64, bool)>>;

/// Writes [`WORDS`] words of every kind, then closes all scopes.
struct Chaos {
    seeded: Seeded,
    ids: Vec<u32>,
    /// Of 16 words, so many open a scope.
    enters: u32,
    depth: u32,
    written: u32,
}

impl Script for Chaos {
    fn is_taken(&mut self, _: &Visit<'_>, _: Pc) -> bool {
        self.written < WORDS || self.depth > 0
    }

    /// Now and then, the wave sleeps for a long time.
    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        let idle = [1 << 24, 1 << 30].get(self.seeded.word(visit) as usize % 3000).copied().unwrap_or(0);
        Timing { idle, ..self.seeded.timing(visit) }
    }

    fn word(&mut self, visit: &Visit<'_>) -> u32 {
        let (kind, id) =
            (self.seeded.word(visit) % 16, MarkerId(self.ids[self.seeded.word(visit) as usize % self.ids.len()]));
        self.written += 1;
        let word = match kind {
            _ if self.written > WORDS => Word::EXIT,
            _ if self.depth == 0 || kind < self.enters => Word::enter(id),
            15 => Word::point(MarkerId(9)),
            14 => Word { exit: true, ..Word::enter(id) },
            _ => Word::EXIT,
        };
        self.depth = self.depth + u32::from(word.enter) - u32::from(word.exit);
        word.to_bits()
    }
}

fn expected(words: &[(u64, Word)]) -> Calls {
    let (mut calls, mut open) = (Calls::new(), Vec::<(MarkerId, u64, u64)>::new());
    let mut add = |id, call| calls.entry(format!("marker {id}")).or_default().push(call);
    for &(time, word) in words {
        if word.exit {
            let (id, begin, children) = open.pop().unwrap();
            add(id, (time - begin, time - begin - children, open.iter().any(|outer| outer.0 == id)));
            open.last_mut().into_iter().for_each(|parent| parent.2 += time - begin);
        }
        if word.enter {
            open.push((word.id, time, 0));
        } else if !word.exit {
            add(word.id, (0, 0, false));
        }
    }
    calls
}

#[derive(Default)]
struct Gather {
    found: Vec<(ScopeId, (u64, u64, bool))>,
    as_calls: usize,
}

impl Visitor for Gather {
    type Output = (Calls, usize);

    const ONLY_SUMS: bool = true;

    fn needs(&self) -> Needs {
        Needs { spans: true, points: true, ..Needs::default() }
    }

    fn span(&mut self, _: &Actor, span: &Span, _: &Context) {
        if span.origin == Origin::Marker {
            self.found.push((span.scope, (span.duration(), span.own, span.recursive)));
        }
    }

    fn call(&mut self, call: &Call) {
        self.found.push((call.scope, (call.duration, call.own, call.recursive)));
        self.as_calls += 1;
    }

    fn point(&mut self, _: &Actor, point: &Point, _: &Context) {
        self.found.push((point.scope, (0, 0, false)));
    }

    fn finish(self, _: &Ending, cx: &Context) -> (Calls, usize) {
        let mut calls = Calls::new();
        self.found
            .into_iter()
            .for_each(|(scope, call)| calls.entry(cx.scope(scope).name.to_string()).or_default().push(call));
        (calls, self.as_calls)
    }
}

#[test]
fn every_call_has_its_times_whatever_the_ids_and_the_depth() {
    let id_sets: [Vec<u32>; _] = [
        (1..=6).collect(),
        (0..6).map(|id| (1 << 29) + id).collect(),
        // These have the same low bits, and are more than one entry's neighbours can hold.
        (1..=6).map(|id| id << 20).collect(),
        // These are more than the bits that tell which scopes are open.
        (10..160).collect(),
    ];
    // The words of a traced wave come by another way.
    let (traced, other) = (Slot::default(), Slot::new(0, 1, 0, 0));
    for (target, slot) in [("gfx942", other), ("gfx1201", other), ("gfx942", traced)] {
        let kernel = Compile::assembly("top: s_ttracedata\n s_cbranch_scc1 top\n s_endpgm").run(target).unwrap();
        let mut all_as_calls = 0;
        for (seed, (ids, enters)) in (0..).zip(id_sets.iter().flat_map(|ids| [(ids, 6), (ids, 7), (ids, 8)])) {
            let (folder, mut trace, mut words) = (tempfile::tempdir().unwrap(), kernel.trace(), Vec::new());
            let script = Chaos { seeded: Seeded::new(seed), ids: ids.clone(), enters, depth: 0, written: 0 };
            trace.instructions = false;
            trace.run(Plan::new(slot, kernel.entry("kernel").unwrap(), script));
            let truth = |truth| {
                if let Truth::Word(word) = truth {
                    words.push((word.time.0, Word::from_bits(word.value)));
                }
            };
            synthetic_capture::Capture::create(folder.path(), &kernel).unwrap().add(1, 0, trace, truth).unwrap();

            let (mut found, mut expected) = (Calls::new(), expected(&words));
            let merge = |_: &Trace, (calls, as_calls): (Calls, usize)| {
                (found, all_as_calls) = (calls, all_as_calls + as_calls);
                ControlFlow::Continue(())
            };
            Capture::open(&Options::new(folder.path())).unwrap().run(|_| Gather::default(), merge).unwrap();
            found.values_mut().chain(expected.values_mut()).for_each(|calls| calls.sort());
            assert!(found == expected, "{target}, {slot:?}, IDs {ids:?}, {enters} enters in 16");
        }
        assert!(all_as_calls > WORDS as usize, "only {all_as_calls} spans came as calls");
    }
}

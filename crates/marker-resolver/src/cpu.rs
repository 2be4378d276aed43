//! Reads the threads of a capture from the CPU recorder.

use capture::{Clock, Error, Outcome, Recording, diagnosis};
use code_object::Location;
use marker_format::cpu::{self, Closed, Event};
use trace_decoder::Program;

use crate::emitter::Emitter;
use crate::scope::{Scope, ScopeId};
use crate::span::{Actor, Origin, Point, Track};
use crate::stack::{Closing, Opening, Stack};
use crate::visitor::{Ending, Sites, Visitor};

/// Reads one thread of `recording`.
pub(crate) fn read<V: Visitor>(
    recording: &Recording,
    thread: &cpu::Thread,
    mut out: Emitter<'_, V>,
) -> Result<Outcome<Vec<V::Output>>, Error> {
    const EVENTS_BETWEEN_REPORTS: u64 = 1 << 18;
    const LEAST_EVENT_BYTES: u64 = 4;
    let track = Track::Thread { process: thread.pid, thread: thread.tid };
    let mut stack = Stack::new(Actor { track, number: 0, kernel: None, begin: 0 });
    let mut scopes = vec![ScopeId::UNRESOLVED; recording.index.markers.len()];
    let (mut markers, mut end) = (0, 0);

    let problems = recording.index.replay(
        recording.bytes(),
        thread,
        #[inline(always)]
        |time, event| {
            if markers % EVENTS_BETWEEN_REPORTS == 0 {
                out.job.reach((markers * LEAST_EVENT_BYTES).min(thread.bytes));
                stack.actor.begin = if markers == 0 { time } else { stack.actor.begin };
            }
            end = time;
            let mut scope = |marker: u32| match scopes[marker as usize] {
                ScopeId::UNRESOLVED => resolve(recording, marker, &mut scopes, &mut out),
                known => known,
            };
            match event {
                Event::Enter { marker } | Event::Resume { marker } => {
                    let resumed = matches!(event, Event::Resume { .. });
                    stack.push(Opening { resumed, ..Opening::new(scope(marker), Origin::Marker) }, time, &mut out);
                    markers += 1;
                }
                Event::Exit(how) => {
                    stack.pop(time, Closing::cut_off(how == Closed::CutOff), &mut out);
                    markers += u64::from(how == Closed::Returned);
                }
                Event::Point { marker, value } => {
                    let (scope, path, payload) = (scope(marker), stack.path(), value.as_slice());
                    out.point(&stack.actor, &Point { scope, time, path, payload, marker: None, object: None });
                    markers += 1;
                }
            }
        },
    );
    out.findings.markers = markers;
    problems.into_iter().for_each(|problem| out.findings.add(diagnosis::cpu(&recording.path, problem)));

    let code = out.cx.capture.code_map(out.cx.trace, None);
    let sites = Sites { program: &Program::default(), code };
    out.finish(&Ending { sites, end, clock: Some(Clock::identity()), samples: &[], reference_hertz: None })
}

#[cold]
fn resolve<V: Visitor>(
    recording: &Recording,
    marker: u32,
    scopes: &mut [ScopeId],
    out: &mut Emitter<'_, V>,
) -> ScopeId {
    let cpu::Marker { kind, name, source, partial } = &recording.index.markers[marker as usize];
    scopes[marker as usize] =
        out.intern(Scope::of_marker_parts(*kind, name, Location::parse_chain(source.as_deref().unwrap_or_default())));
    out.cx.scopes.partial.extend(partial.then_some(scopes[marker as usize]));
    scopes[marker as usize]
}

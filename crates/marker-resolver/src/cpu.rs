//! Reads the threads of a capture from the CPU recorder.

use std::fs::File;
use std::path::{Path, PathBuf};

use marker_format::cpu::{self, Closed, Event};
use trace_decoder::Program;

use crate::emitter::{Emitter, Outcome};
use crate::markers::{check_name, marker_scope};
use crate::placement::CodeMap;
use crate::stack::{Closing, Opening, Stack};
use crate::{Actor, Clock, Ending, Error, Origin, Point, ScopeId, Sites, Track, Visitor, diagnosis};

/// One file that `sqtt record` wrote.
#[derive(Debug)]
pub(crate) struct Recording {
    pub path: PathBuf,
    pub index: cpu::Capture,
    file: File,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Recording, Error> {
        let file = File::open(path).map_err(|error| Error::file(path, error))?;
        let index = cpu::Capture::open(&file).map_err(|error| Error::file(path, error))?;
        index.markers.iter().try_for_each(|marker| check_name(path, &marker.name, marker.source.as_deref()))?;
        Ok(Recording { path: path.to_owned(), index, file })
    }

    /// Reads the thread at `number` in the index.
    pub fn read<V: Visitor>(&self, number: usize, mut out: Emitter<'_, V>) -> Result<Outcome<V::Output>, Error> {
        const EVENTS_BETWEEN_REPORTS: u64 = 1 << 18;
        const LEAST_EVENT_BYTES: u64 = 4;
        let thread = &self.index.threads[number];
        let track = Track::Thread { process: thread.pid, thread: thread.tid };
        let mut stack = Stack::new(Actor { track, number: 0, kernel: None, begin: 0 });
        let mut scopes = vec![ScopeId::UNRESOLVED; self.index.markers.len()];
        let (mut markers, mut end) = (0, 0);

        let problems = self.index.replay(
            &self.file,
            thread,
            #[inline(always)]
            |time, event| {
                if markers % EVENTS_BETWEEN_REPORTS == 0 {
                    out.watch.reach((markers * LEAST_EVENT_BYTES).min(thread.bytes));
                    stack.actor.begin = if markers == 0 { time } else { stack.actor.begin };
                }
                end = time;
                let mut scope = |marker: u32| match scopes[marker as usize] {
                    ScopeId::UNRESOLVED => self.resolve(marker, &mut scopes, &mut out),
                    known => known,
                };
                match event {
                    Event::Enter { marker } | Event::Resume { marker } => {
                        let resumed = matches!(event, Event::Resume { .. });
                        stack.push(Opening { scope: scope(marker), origin: Origin::Marker, resumed }, time, &mut out);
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
        problems.into_iter().for_each(|problem| out.findings.add(diagnosis::cpu(&self.path, problem)));

        let code = CodeMap { capture: out.cx.capture, dispatch: out.cx.trace.dispatch, generation: None };
        let sites = Sites { program: &Program::default(), code };
        out.finish(&Ending { sites, end, clock: Some(Clock::identity()), samples: &[], reference_hertz: None })
    }

    #[cold]
    fn resolve<V: Visitor>(&self, marker: u32, scopes: &mut [ScopeId], out: &mut Emitter<'_, V>) -> ScopeId {
        let cpu::Marker { kind, name, source } = &self.index.markers[marker as usize];
        scopes[marker as usize] = out.intern(marker_scope(*kind, name, source.as_deref()));
        scopes[marker as usize]
    }
}

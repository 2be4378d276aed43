//! One wave, from its start to the close of its last span.

use marker_format::Funcmap;
use trace_decoder::{Pc, ShaderData, WaveSegment};

use super::kernels::Kernel;
use super::reader::{Nest, Reader};
use super::sink::Shared;
use super::timing::Timing;
use crate::emitter::Emitter;
use crate::stack::{Closing, Opening, Stack};
use crate::{Actor, Origin, ProblemKind, Scope, ScopeId, Sites, Visitor, diagnosis};

/// A wave's stack, and what its markers need.
#[derive(Debug)]
pub(super) struct Scopes<'a> {
    pub stack: Stack,
    /// How many marker scopes are open.
    pub open: usize,
    pub reader: Reader<'a>,
    /// The time of its last marker. No span may open or close before it.
    pub latest: u64,
    /// When it ended, or `u64::MAX`. Words that trail the end count as written then.
    pub end: u64,
    /// The first of the trace's losses that it has not been through.
    pub next_loss: usize,
    pub kernel: Kernel,
}

impl Scopes<'_> {
    /// Reports what the markers have left unfinished, unless the trace is to blame.
    pub fn check_end<V: Visitor>(&self, cut_off: bool, out: &mut Emitter<'_, V>) {
        if cut_off {
            return;
        }
        self.reader.finish(&self.stack, out);
        if let (1.., Some(scope)) = (self.open, self.stack.innermost()) {
            let cx = &out.cx;
            out.findings.count(ProblemKind::OpenScope, || {
                diagnosis::open_scope(&cx.trace.path, &self.stack.actor, &cx.scope(scope).name)
            });
        }
    }
}

/// Takes the markers of a wave without rows.
struct MarkersAlone<'a> {
    stack: &'a mut Stack,
    open: &'a mut usize,
}

impl<V: Visitor> Nest<V> for MarkersAlone<'_> {
    #[inline(always)]
    fn enter(&mut self, scope: ScopeId, time: u64, out: &mut Emitter<'_, V>) {
        *self.open += usize::from(self.stack.push(Opening::new(scope, Origin::Marker), time, out));
    }

    #[inline(always)]
    fn exit(&mut self, time: u64, out: &mut Emitter<'_, V>) -> bool {
        let Some(fewer) = self.open.checked_sub(1) else { return false };
        *self.open = fewer;
        self.stack.pop_marker(time, out);
        true
    }

    #[inline(always)]
    fn stack(&self) -> &Stack {
        self.stack
    }
}

#[derive(Debug)]
pub(super) struct Wave<'a> {
    pub scopes: Scopes<'a>,
    /// Its funcmap, if its words carry a clock.
    packed: Option<&'a Funcmap>,
    has_rows: bool,
    /// Kept for the slot's later waves.
    timing: Option<Box<Timing>>,
}

impl<'a> Wave<'a> {
    /// Takes over the buffers of the slot's `previous` wave.
    pub fn begin<V: Visitor>(
        previous: Option<Box<Wave<'a>>>,
        actor: Actor,
        kernel: Kernel,
        shared: &mut Shared<'a, '_, V>,
    ) -> Box<Wave<'a>> {
        let reader = Reader::new(kernel.table, &shared.tables);
        let next_loss = shared.losses.partition_point(|loss| loss.end <= actor.begin);
        let scopes =
            Scopes { stack: Stack::new(actor), open: 0, reader, latest: actor.begin, end: u64::MAX, next_loss, kernel };
        let new = Wave { scopes, packed: shared.tables[kernel.table].packed(), has_rows: false, timing: None };
        let mut wave = match previous {
            Some(mut wave) => {
                let old = std::mem::replace(&mut *wave, new);
                (wave.scopes.stack, wave.timing) = (old.scopes.stack, old.timing);
                wave.scopes.stack.restart(actor);
                wave
            }
            None => Box::new(new),
        };
        if kernel.entry == Pc::UNKNOWN {
            wave.scopes.reader.lose_words(&shared.tables);
        }
        wave.scopes.stack.push(Opening::new(kernel.scope, Origin::Wave), actor.begin, &mut shared.out);
        wave
    }

    /// For a wave without rows.
    pub fn read<V: Visitor>(&mut self, mut words: &[ShaderData], shared: &mut Shared<'a, '_, V>) {
        let mut in_life = words.iter().rposition(|word| word.time.0 <= self.scopes.end).map_or(0, |last| last + 1);
        loop {
            let Scopes { stack, open, reader, latest, .. } = &mut self.scopes;
            let table = &shared.tables[reader.table];
            let taken = reader.read_plain(&words[..in_life], (stack, open, latest), table, &mut shared.out);
            let Some((word, later)) = words[taken..].split_first() else { return };
            (words, in_life) = (later, in_life.saturating_sub(taken + 1));

            let time = self.time_of(word, shared);
            let Scopes { stack, open, reader, latest, end, .. } = &mut self.scopes;
            if !word.privileged {
                *latest = time.min(*end).max(*latest);
                reader.read(
                    word.value,
                    *latest,
                    &mut MarkersAlone { stack, open },
                    &mut shared.tables,
                    &mut shared.out,
                );
            }
        }
    }

    #[inline(always)]
    fn time_of<V>(&self, word: &ShaderData, shared: &mut Shared<'a, '_, V>) -> u64 {
        self.packed.map_or(word.time.0, |funcmap| shared.calibration().time(word, funcmap))
    }

    /// For a wave without rows: goes through the losses that began before `time`.
    pub fn lose_before<V: Visitor>(&mut self, time: u64, shared: &mut Shared<'a, '_, V>) {
        let (scopes, out) = (&mut self.scopes, &mut shared.out);
        while let Some(loss) = shared.losses.get(scopes.next_loss).filter(|loss| loss.begin < time.min(scopes.end)) {
            let begin = loss.begin.max(scopes.latest);
            (scopes.open, scopes.next_loss, scopes.latest) =
                (0, scopes.next_loss + 1, loss.end.min(scopes.end).max(begin));
            // A wave that has shown nothing loses nothing, and stays one span.
            if scopes.reader.lose_words(&shared.tables) {
                while scopes.stack.depth() > 1 {
                    scopes.stack.pop(begin, Closing::cut_off(true), out);
                }
                scopes.stack.push(Opening::new(out.intern(Scope::lost()), Origin::Gap), begin, out);
                scopes.stack.pop(scopes.latest, Closing::default(), out);
                scopes.stack.push(Opening::new(out.intern(Scope::unknown()), Origin::Gap), scopes.latest, out);
            }
        }
    }

    /// For a wave on the traced compute unit.
    pub fn segment<V: Visitor>(
        &mut self,
        segment: &WaveSegment<'_>,
        sites: &Sites<'_>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        if let Some(end) = segment.end {
            self.scopes.end = end.time.0.min(u64::MAX - 1);
        }
        if !segment.rows.is_empty() && !std::mem::replace(&mut self.has_rows, true) {
            shared.out.findings.waves += 1;
            if shared.out.needs.spans {
                self.timing.get_or_insert_default().begin(&self.scopes);
            }
        }
        let Some(mut timing) = self.timing.take_if(|_| self.has_rows) else {
            return self.words_without_rows(segment.shader_data, shared);
        };
        for word in segment.shader_data.iter().filter(|word| !word.privileged) {
            timing.queue_word(self.time_of(word, shared), word.value);
        }
        let slack = self.packed.map_or(0, |_| shared.calibration().largest_correction());
        timing.advance(segment, slack, sites, &mut self.scopes, shared);
        self.timing = Some(timing);
    }

    fn words_without_rows<V: Visitor>(&mut self, mut words: &[ShaderData], shared: &mut Shared<'a, '_, V>) {
        while let Some(first) = words.first() {
            self.lose_before(first.time.0, shared);
            let next_loss = shared.losses.get(self.scopes.next_loss).map_or(u64::MAX, |loss| loss.begin);
            let (before, after) = words.split_at(words.partition_point(|word| word.time.0 <= next_loss).max(1));
            self.read(before, shared);
            words = after;
        }
    }

    /// Closes its spans. If its end was not seen, it is cut off at `now`.
    pub fn finish<V: Visitor>(&mut self, now: u64, is_cut: bool, shared: &mut Shared<'a, '_, V>) {
        let cut_off = is_cut || self.scopes.end == u64::MAX;
        self.scopes.end = self.scopes.end.min(now.min(u64::MAX - 1));
        match self.timing.as_mut().filter(|_| self.has_rows) {
            Some(timing) => timing.finish(cut_off, &mut self.scopes, shared),
            None => {
                self.lose_before(u64::MAX, shared);
                let (scopes, out) = (&mut self.scopes, &mut shared.out);
                let end = scopes.end.max(scopes.latest);
                scopes.check_end(cut_off, out);
                while scopes.stack.depth() > 1 {
                    scopes.stack.pop(end, Closing::cut_off(true), out);
                }
                scopes.stack.pop(end, Closing { bare: !scopes.reader.is_used, ..Closing::cut_off(cut_off) }, out);
            }
        }
        self.scopes.stack.shrink(&mut shared.out);
        let Kernel { has_code, entry, .. } = self.scopes.kernel;
        if !has_code && entry != Pc::UNKNOWN {
            shared.report_missing_code(
                entry,
                self.scopes.stack.actor.track,
                self.has_rows || self.scopes.reader.is_used,
            );
        }
    }
}

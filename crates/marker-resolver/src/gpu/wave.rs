//! One wave, from its start to the close of its last span.

use marker_format::Funcmap;
use trace_decoder::{Pc, ShaderData, WaveSegment};

use super::kernels::KernelEntry;
use super::rows::RowFollower;
use super::shared::Shared;
use super::wave_stack::WaveStack;
use super::word_list::WordList;
use super::words::{Nest, WordReader};
use crate::emitter::Emitter;
use crate::scope::{Scope, ScopeId};
use crate::span::{Actor, Origin};
use crate::stack::{Closing, Opening, Stack};
use crate::visitor::{Sites, Visitor};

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
pub(super) struct ActiveWave<'a> {
    pub spans: WaveStack<'a>,
    /// Its funcmap, if its words carry a clock.
    packed: Option<&'a Funcmap>,
    has_rows: bool,
    /// Kept for the slot's later waves.
    follower: Option<Box<RowFollower>>,
}

impl<'a> ActiveWave<'a> {
    /// Takes over the buffers of the slot's `previous` wave.
    pub fn begin<V: Visitor>(
        previous: Option<Box<ActiveWave<'a>>>,
        actor: Actor,
        kernel: KernelEntry,
        shared: &mut Shared<'a, '_, V>,
    ) -> Box<ActiveWave<'a>> {
        let reader = WordReader::new(kernel.table, &shared.tables);
        let next_loss = shared.losses.partition_point(|loss| loss.end <= actor.begin);
        let spans = WaveStack {
            stack: Stack::new(actor),
            open: 0,
            reader,
            latest: actor.begin,
            end: u64::MAX,
            next_loss,
            kernel,
        };
        let new = ActiveWave { spans, packed: shared.tables[kernel.table].packed(), has_rows: false, follower: None };
        let mut wave = match previous {
            Some(mut wave) => {
                let old = std::mem::replace(&mut *wave, new);
                (wave.spans.stack, wave.follower) = (old.spans.stack, old.follower);
                wave.spans.stack.restart(actor);
                wave
            }
            None => Box::new(new),
        };
        if kernel.entry == Pc::UNKNOWN {
            wave.spans.reader.lose_words(&shared.tables);
        }
        wave.spans.stack.push(Opening::new(kernel.scope, Origin::Wave), actor.begin, &mut shared.out);
        wave
    }

    /// For a wave without rows.
    pub fn read<V: Visitor>(&mut self, mut words: impl WordList, shared: &mut Shared<'a, '_, V>) {
        let mut in_life = words.each().rposition(|word| word.time.0 <= self.spans.end).map_or(0, |last| last + 1);
        loop {
            let WaveStack { stack, open, reader, latest, .. } = &mut self.spans;
            let table = &shared.tables[reader.table];
            let taken = reader.read_plain(
                words.at_most(in_life),
                (stack, open, latest),
                table,
                &mut shared.pairing,
                &mut shared.out,
            );
            let Some((word, later)) = words.slice(taken..words.count()).next_and_rest() else { return };
            (words, in_life) = (later, in_life.saturating_sub(taken + 1));

            let time = self.time_of(&word, shared);
            let WaveStack { stack, open, reader, latest, end, .. } = &mut self.spans;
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
        let (spans, out) = (&mut self.spans, &mut shared.out);
        while let Some(loss) = shared.losses.get(spans.next_loss).filter(|loss| loss.begin < time.min(spans.end)) {
            let begin = loss.begin.max(spans.latest);
            (spans.open, spans.next_loss, spans.latest) = (0, spans.next_loss + 1, loss.end.min(spans.end).max(begin));
            // A wave that has shown nothing loses nothing, and stays one span.
            if spans.reader.lose_words(&shared.tables) {
                while spans.stack.depth() > 1 {
                    spans.stack.pop(begin, Closing::cut_off(true), out);
                }
                spans.stack.push(Opening::new(out.intern(Scope::lost()), Origin::Gap), begin, out);
                spans.stack.pop(spans.latest, Closing::default(), out);
                spans.stack.push(Opening::new(out.intern(Scope::unknown()), Origin::Gap), spans.latest, out);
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
            self.spans.end = end.time.0.min(u64::MAX - 1);
        }
        if !segment.rows.is_empty() && !std::mem::replace(&mut self.has_rows, true) {
            shared.out.findings.waves += 1;
            if shared.out.needs.spans {
                self.follower.get_or_insert_default().begin(&self.spans);
            }
        }
        let Some(mut follower) = self.follower.take_if(|_| self.has_rows) else {
            return self.words_without_rows(segment.shader_data, shared);
        };
        for word in segment.shader_data.iter().filter(|word| !word.privileged) {
            follower.queue_word(self.time_of(word, shared), word.value);
        }
        let slack = self.packed.map_or(0, |_| shared.calibration().largest_correction());
        follower.advance(segment, slack, sites, &mut self.spans, shared);
        self.follower = Some(follower);
    }

    fn words_without_rows<V: Visitor>(&mut self, mut words: &[ShaderData], shared: &mut Shared<'a, '_, V>) {
        while let Some(first) = words.first() {
            self.lose_before(first.time.0, shared);
            let next_loss = shared.losses.get(self.spans.next_loss).map_or(u64::MAX, |loss| loss.begin);
            let (before, after) = words.split_at(words.partition_point(|word| word.time.0 <= next_loss).max(1));
            self.read(before, shared);
            words = after;
        }
    }

    /// Closes its spans. If its end was not seen, it is cut off at `now`.
    pub fn finish<V: Visitor>(&mut self, now: u64, is_cut: bool, shared: &mut Shared<'a, '_, V>) {
        let cut_off = is_cut || self.spans.end == u64::MAX;
        self.spans.end = self.spans.end.min(now.min(u64::MAX - 1));
        match self.follower.as_mut().filter(|_| self.has_rows) {
            Some(follower) => follower.finish(cut_off, &mut self.spans, shared),
            None => {
                self.lose_before(u64::MAX, shared);
                let (spans, out) = (&mut self.spans, &mut shared.out);
                let end = spans.end.max(spans.latest);
                spans.check_end(cut_off, out);
                while spans.stack.depth() > 1 {
                    spans.stack.pop(end, Closing::cut_off(true), out);
                }
                spans.stack.pop(end, Closing { bare: !spans.reader.is_used, ..Closing::cut_off(cut_off) }, out);
            }
        }
        self.spans.stack.shrink(&mut shared.out);
        let KernelEntry { has_code, entry, .. } = self.spans.kernel;
        if !has_code && entry != Pc::UNKNOWN {
            shared.report_missing_code(entry, self.spans.stack.actor.track, self.has_rows || self.spans.reader.is_used);
        }
    }
}

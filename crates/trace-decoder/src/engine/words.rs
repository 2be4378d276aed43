//! Shader data: from tokens to the sink, in the order of the stream or slot by slot.

use super::Engine;
use super::bins::Label;
use crate::cut::KeptToken;
use crate::token::Kind;
use crate::token::layout::{LAYOUTS, Layout};
use crate::{Cycles, ShaderData, ShaderDataNeed, Slot};

/// Tables for reading data tokens without a branch. All but `slots` are indexed by the token's first byte.
struct Forms {
    /// The bits that rule out a plain word of a wave. For other kinds of token, that is every bit.
    unusual: [u64; 256],
    value: [u32; 256],
    immediate: [bool; 256],
    /// By [`Label`].
    slots: [Slot; Slot::COUNT],
}

impl Forms {
    const fn of(layout: &Layout) -> Forms {
        let mut forms =
            Forms { unusual: [u64::MAX; _], value: [0; _], immediate: [false; _], slots: [Slot::from_index(0); _] };
        let mut byte = 0;
        while byte < layout.shapes.len() {
            if let kind @ (Kind::Data | Kind::DataByte) = layout.shapes[byte].kind {
                forms.unusual[byte] = layout.data_is_mask.mask() | layout.data_privilege(kind).mask();
                forms.value[byte] = layout.data(kind).max() as u32;
                forms.immediate[byte] = matches!(kind, Kind::DataByte);
            }
            byte += 1;
        }
        let mut label = 0;
        while label < forms.slots.len() {
            forms.slots[label] = layout.data_slot.get(layout.data_label().put(label as u64));
            label += 1;
        }
        forms
    }
}

impl Engine<'_> {
    /// Takes data tokens that `tokens` starts with, up to the first that needs more than copying, and returns how many.
    #[inline(never)]
    pub(super) fn shader_data<const GENERATION: usize>(&mut self, tokens: &[KeptToken]) -> usize {
        let (layout, forms) = const { (&LAYOUTS[GENERATION], &Forms::of(&LAYOUTS[GENERATION])) };
        let (start, buffers) = (self.block_time(0), &mut *self.buffers);
        let is_own = |token: KeptToken| token.word & forms.unusual[usize::from(token.word as u8)] == 0;
        let is_sound =
            |&&token: &&KeptToken| is_own(token) && layout.data_slot.get(token.word).wave() < layout.waves_per_simd;
        let write = |token: KeptToken, word: &mut ShaderData| {
            (word.time, word.value) = (start + token.deltas.into(), (token.word >> layout.data_start) as u32);
            if !layout.is_gfx9() {
                let byte = usize::from(token.word as u8);
                (word.value, word.immediate) = (word.value & forms.value[byte], forms.immediate[byte]);
            }
        };
        let taken = match self.needs.shader_data {
            ShaderDataNeed::None => tokens.iter().take_while(is_sound).count(),
            ShaderDataNeed::Batched => {
                let (taken, before) = (tokens.iter().take_while(is_sound).count(), buffers.words.len());
                buffers.words.resize(before + taken, ShaderData::default());
                for (&token, word) in tokens.iter().zip(&mut buffers.words[before..]) {
                    word.slot = forms.slots[layout.data_label().get(token.word) as usize];
                    write(token, word);
                }
                taken
            }
            // Only a sound token opens a bin.
            ShaderDataNeed::WithWaves => {
                buffers.bins.fill(tokens, |token| is_own(token).then(|| Label::in_token(layout, token.word)), write)
            }
        };
        if let Some(&last) = tokens[..taken].last() {
            self.note_wave_token(layout, start + last.deltas.into());
        }
        taken
    }

    /// Takes any sound data token.
    #[inline(always)]
    pub(super) fn data_token(&mut self, layout: &Layout, kind: Kind, token: u64, time: Cycles) {
        self.note_wave_token(layout, time);
        let word = ShaderData {
            time,
            value: layout.data(kind).get(token) as u32,
            slot: layout.data_slot.get(token),
            immediate: kind == Kind::DataByte,
            privileged: layout.data_privilege(kind).is_set(token),
        };
        match self.needs.shader_data {
            _ if layout.data_is_mask.is_set(token) => {}
            ShaderDataNeed::None => {}
            ShaderDataNeed::Batched => self.buffers.words.push(word),
            // A bin would keep the flag for the words that follow.
            ShaderDataNeed::WithWaves if word.privileged => {
                self.drain_slot(word.slot);
                self.deliver_slot_and(word.slot, &[word]);
            }
            ShaderDataNeed::WithWaves => {
                let label = Label::of(layout, word.slot);
                if self.buffers.bins.open(word.slot, label) {
                    // Its queue may hold the first sign of a wave.
                    self.drain_slot(word.slot);
                    self.deliver_slot(word.slot);
                }
                self.buffers.bins.fill(&[word], |_| Some(label), |word, place| *place = word);
            }
        }
    }

    /// Hands the words of `slot` to the sink or, if they go with its wave, to that wave's list.
    #[inline]
    pub(super) fn deliver_slot(&mut self, slot: Slot) {
        self.deliver_slot_and(slot, &[]);
    }

    #[inline(always)]
    fn deliver_slot_and(&mut self, slot: Slot, more: &[ShaderData]) {
        let index = self.occupied_index(slot);
        for words in [self.buffers.bins.take(Label::of(self.layout, slot)), more] {
            match index {
                _ if words.is_empty() => {}
                Some(index) => self.buffers.traced[index].words.extend_from_slice(words),
                None => self.sink.shader_data(words),
            }
        }
    }

    /// A wave that first showed at `time` gets the words from then on. Earlier ones may be another wave's.
    pub(super) fn share_words(&mut self, index: usize, slot: Slot, time: Cycles) {
        let words = self.buffers.bins.take(Label::of(self.layout, slot));
        let (earlier, own) = words.split_at(words.partition_point(|word| word.time < time));
        if !earlier.is_empty() {
            self.sink.shader_data(earlier);
        }
        self.buffers.traced[index].words.extend_from_slice(own);
    }

    pub(super) fn deliver_all_slots(&mut self) {
        for index in 0.. {
            let Some(slot) = self.buffers.bins.slot(index) else { break };
            self.deliver_slot(slot);
        }
    }

    #[inline]
    pub(super) fn deliver_batch(&mut self) {
        if !self.buffers.words.is_empty() {
            self.sink.shader_data(&self.buffers.words);
            self.buffers.words.clear();
        }
    }
}

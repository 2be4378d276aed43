//! Shader data: from tokens to the sink, in the order of the stream or slot by slot.

use std::hint::select_unpredictable;

use super::Engine;
use crate::bits::Field;
use crate::token::Kind;
use crate::token::blocks::{Mark, Run};
use crate::token::layout::{LAYOUTS, Layout};
use crate::{ShaderData, ShaderDataNeed, Slot};

/// A slot's words are handed over once there are this many: enough to pay for the call, few enough for the cache.
const SLOT_RUN: usize = 128;

/// Words on their way to the sink.
#[derive(Debug)]
pub(super) struct Words {
    in_order: Vec<ShaderData>,
    /// Those of a traced wave wait here for its next segment.
    pub(super) by_slot: Box<[Vec<ShaderData>; Slot::COUNT]>,
    /// The slots that have had words in this trace.
    used: Vec<Slot>,
}

impl Words {
    pub(super) fn new() -> Words {
        Words { in_order: Vec::new(), by_slot: Box::new([const { Vec::new() }; _]), used: Vec::new() }
    }

    pub(super) fn clear(&mut self) {
        self.in_order.clear();
        for slot in self.used.drain(..) {
            self.by_slot[slot.index()] = Vec::new();
        }
    }
}

impl Engine<'_> {
    /// Takes the sound data tokens that `marks` starts with, and returns how many.
    #[inline(never)]
    pub(super) fn shader_data<const GENERATION: usize>(&mut self, run: &Run<'_>, marks: &[Mark]) -> usize {
        let taken = match self.needs.shader_data {
            ShaderDataNeed::None => self.each_word::<GENERATION>(run, marks, |_, _| {}),
            ShaderDataNeed::Batched => {
                self.each_word::<GENERATION>(run, marks, |engine, word| engine.buffers.words.in_order.push(word))
            }
            ShaderDataNeed::WithWaves => self.each_word::<GENERATION>(run, marks, |engine, word| {
                let words = &mut engine.buffers.words.by_slot[word.slot.index()];
                if words.len() < words.capacity() {
                    words.push(word);
                } else {
                    engine.make_room(word.slot).push(word);
                }
            }),
        };
        if let Some(&last) = marks[..taken].last() {
            self.hear(&LAYOUTS[GENERATION], self.clock.at(run.deltas(last)));
        }
        taken
    }

    #[inline(always)]
    fn each_word<const GENERATION: usize>(
        &mut self,
        run: &Run<'_>,
        marks: &[Mark],
        keep: impl Fn(&mut Self, ShaderData),
    ) -> usize {
        let (layout, clock) = (const { &LAYOUTS[GENERATION] }, self.clock);
        for (index, &mark) in marks.iter().enumerate() {
            let (word, kind) = (mark.word, mark.kind(layout));
            let (slot, immediate) = (layout.data_slot.get(word), !layout.is_gfx9() & (kind == Kind::DataByte));
            if !((kind == Kind::Data) | immediate) | (layout.data_slot.wave.get(word) >= layout.waves_per_simd.into()) {
                return index;
            }
            if !layout.data_is_mask.is_set(word) {
                let field = |of: fn(&Layout, Kind) -> Field| {
                    select_unpredictable(
                        immediate,
                        of(layout, Kind::DataByte).get(word),
                        of(layout, Kind::Data).get(word),
                    )
                };
                let (value, privileged) = (field(Layout::data) as u32, field(Layout::data_privilege) != 0);
                keep(self, ShaderData { time: clock.at(run.deltas(mark)), value, slot, immediate, privileged });
            }
        }
        marks.len()
    }

    /// The list of a traced wave grows instead; its lane is looked at after each block.
    #[cold]
    #[inline(never)]
    fn make_room(&mut self, slot: Slot) -> &mut Vec<ShaderData> {
        self.deliver_slot(slot);
        let Words { by_slot, used, .. } = &mut self.buffers.words;
        let words = &mut by_slot[slot.index()];
        if words.capacity() == 0 {
            used.push(slot);
            words.reserve_exact(SLOT_RUN);
        }
        words
    }

    /// Hands over the words of `slot`, unless they go with its wave.
    #[inline]
    pub(super) fn deliver_slot(&mut self, slot: Slot) {
        if !self.buffers.words.by_slot[slot.index()].is_empty() && self.occupied_lane(slot).is_none() {
            let words = &mut self.buffers.words.by_slot[slot.index()];
            self.sink.shader_data(words);
            words.clear();
        }
    }

    pub(super) fn deliver_all_slots(&mut self) {
        for index in 0..self.buffers.words.used.len() {
            self.deliver_slot(self.buffers.words.used[index]);
        }
    }

    #[inline]
    pub(super) fn deliver_batch(&mut self) {
        if !self.buffers.words.in_order.is_empty() {
            self.sink.shader_data(&self.buffers.words.in_order);
            self.buffers.words.in_order.clear();
        }
    }
}

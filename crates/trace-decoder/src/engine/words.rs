//! Shader data: from tokens to the sink, in the order of the stream or slot by slot.

use super::Engine;
use crate::cut::{Run, Word};
use crate::token::Kind;
use crate::token::layout::Layout;
use crate::{Cycles, ShaderData, ShaderDataNeed, Slot};

impl Engine<'_> {
    /// Takes a run of the block.
    #[inline(always)]
    pub(super) fn data_run(&mut self, layout: &Layout, Run { mut first, end, .. }: Run) {
        let slot_of = |label: u32| layout.data_slot.get(layout.data_label().put(label.into()));
        let (start, buffers) = (self.block_time(0), &mut *self.buffers);
        let last = start + buffers.block.words.words[end - 1].cycles();
        match self.needs.shader_data {
            ShaderDataNeed::None => {}
            ShaderDataNeed::Batched => {
                let words = buffers.block.words.words[first..end].iter().zip(&buffers.block.words.labels[first..end]);
                buffers.words.extend(words.map(|(word, &label)| word.unpack(start, slot_of(label))));
            }
            ShaderDataNeed::WithWaves => {
                self.bring_bins_up_to_date();
                loop {
                    let (bins, run) = (&mut self.buffers.bins, &self.buffers.block.words);
                    first += bins.fill(&run.words[first..end], &run.labels[first..end], start);
                    let Some(&label) = run.labels[..end].get(first) else { break };
                    self.make_room(slot_of(label), label);
                }
            }
        }
        self.note_wave_token(layout, last);
    }

    /// Makes sure that the bins can count the cycles of the block. Its deltas add up to less than half their reach.
    #[inline(always)]
    fn bring_bins_up_to_date(&mut self) {
        let origin = Cycles(self.block_time(0).0 & !(Word::REACH / 2 - 1));
        if origin != self.buffers.bins.origin {
            let mut index = 0;
            while let Some(slot) = self.buffers.bins.next_filled(&mut index) {
                self.drain_slot(slot);
                self.deliver_slot(slot);
            }
            self.buffers.bins.origin = origin;
        }
    }

    #[inline(always)]
    fn make_room(&mut self, slot: Slot, label: u32) {
        if self.buffers.bins.open(slot, label) {
            // Its queue may hold the first sign of a wave.
            self.drain_slot(slot);
            self.deliver_slot(slot);
        }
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
            // A bin has no room for the flag.
            ShaderDataNeed::WithWaves if word.privileged => {
                self.drain_slot(word.slot);
                self.deliver_slot_and(word.slot, &[word]);
            }
            ShaderDataNeed::WithWaves => {
                let label = layout.label_of(word.slot);
                self.bring_bins_up_to_date();
                self.make_room(word.slot, label);
                self.buffers.bins.fill(&[Word::new(word.value, word.immediate)], &[label], time);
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
        if let Some(words) = self.buffers.bins.take(slot, self.layout.label_of(slot)) {
            match index {
                Some(index) => self.buffers.traced[index].words.extend(words.iter()),
                None => self.output.sink().slot_words(words),
            }
        }
        match index {
            _ if more.is_empty() => {}
            Some(index) => self.buffers.traced[index].words.extend_from_slice(more),
            None => self.output.sink().shader_data(more),
        }
    }

    /// A wave that first showed at `time` gets the words from then on. Earlier ones may be another wave's.
    pub(super) fn share_words(&mut self, index: usize, slot: Slot, time: Cycles) {
        let Some(all) = self.buffers.bins.take(slot, self.layout.label_of(slot)) else { return };
        let earlier = all.words.partition_point(|word| all.origin + word.cycles() < time);
        if earlier > 0 {
            self.output.sink().slot_words(all.slice(0..earlier));
        }
        self.buffers.traced[index].words.extend(all.iter().skip(earlier));
    }

    pub(super) fn deliver_all_slots(&mut self) {
        let mut index = 0;
        while let Some(slot) = self.buffers.bins.next_filled(&mut index) {
            self.deliver_slot(slot);
        }
    }

    #[inline]
    pub(super) fn deliver_batch(&mut self) {
        if !self.buffers.words.is_empty() {
            self.output.sink().shader_data(&self.buffers.words);
            self.buffers.words.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::encode::Listing;
    use crate::*;

    struct Words(Vec<(Slot, u32)>);

    impl Sink for Words {
        fn needs(&self) -> Needs {
            Needs { shader_data: ShaderDataNeed::WithWaves, ..Needs::ALL }
        }

        fn shader_data(&mut self, words: &[ShaderData]) {
            self.0.extend(words.iter().map(|word| (word.slot, word.value)));
        }
    }

    #[test]
    fn a_spare_bit_among_those_of_the_slot_loses_no_word() {
        const GFX10_HEADER: u64 = 0x0000_0000_0000_0111;
        // 52 bits: the word 0x618 from CU 7, SIMD 2, slot 4, with the spare bit 14 set.
        const TOKEN: u128 = 0x6182_7c06;
        let pair = (TOKEN | TOKEN << 52).to_le_bytes();
        let trace = [&GFX10_HEADER.to_le_bytes()[..], &pair[..13].repeat(300)].concat();
        let mut words = Words(Vec::new());
        Decoder::new().decode(&trace, &mut Listing::new("s_endpgm"), &mut words).unwrap();
        assert_eq!(words.0, [(Slot::new(0, 7, 2, 4), 0x618); 600]);
    }
}

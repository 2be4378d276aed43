//! What the engine does with a block of gfx10 or later, apart from building rows.

use super::opcodes::{self, CODES, Effect, Opcode};
use super::{Engine, Ranks};
use crate::cut::usual::{NEIGHBOUR, RANKED, code_of};
use crate::cut::{Block, Tag};
use crate::token::Kind;
use crate::token::clock::Stamp;
use crate::token::layout::{Layout, rdna};
use crate::{Category, Header, OtherSimd};

/// What the code of each [`Tag`] stands for.
#[derive(Debug)]
pub(super) struct Opcodes {
    /// The header that they were made for. The traces of one capture mostly have the same timing.
    header: Option<Header>,
    pub(super) by_code: [Opcode; Tag::CODES],
}

impl Opcodes {
    pub(super) const NONE: Opcodes = Opcodes { header: None, by_code: [opcodes::UNASSIGNED; _] };

    pub(super) fn fill(&mut self, header: Header) {
        let timing = |it: Header| (it.generation, it.double_precision_cycles(), it.transcendental_cycles());
        if self.header.replace(header).map(timing) == Some(timing(header)) {
            return;
        }
        opcodes::rdna(header, &mut self.by_code[..CODES]);
        for (kind, category, effect) in [
            (Kind::ValuByRank, Category::Valu, Effect::None),
            (Kind::Immediate, Category::Immediate, Effect::None),
            (Kind::ImmediateMask, Category::Immediate, Effect::None),
            (Kind::Ready, Category::Unknown, Effect::Ready),
        ] {
            self.by_code[code_of(kind)..][..1 << rdna::RANK_CODE.width].fill(Opcode { category, effect, cycles: 1 });
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct State {
    ranks: Ranks,
    cluster: u8,
    is_last_of_cluster: bool,
}

impl State {
    /// On gfx1250, status tokens come before the first and the last wave of a cluster.
    pub(super) fn follow_clusters(&mut self, layout: &Layout, status: u64) {
        let is_last = rdna::CLUSTER_LAST.is_set(status);
        if layout.rules.has_clusters && (is_last || rdna::CLUSTER_FIRST.is_set(status)) {
            (self.cluster, self.is_last_of_cluster) = (rdna::CLUSTER.get(status) as u8, is_last);
        }
    }

    pub(super) fn take_cluster(&mut self) -> u8 {
        if std::mem::take(&mut self.is_last_of_cluster) { std::mem::take(&mut self.cluster) } else { self.cluster }
    }

    pub(super) fn forget_ranks(&mut self) {
        self.ranks = Ranks::default();
    }

    /// Moves each token that names its wave by rank into that wave's queue, and links the queues.
    pub(super) fn resolve_ranks(&mut self, layout: &Layout, block: &mut Block) {
        let is_loss = |word| matches!(Stamp::read(layout, word), Stamp::Loss(_));
        let losses = block.others.iter().filter(|token| token.kind(layout) == Kind::Timestamp && is_loss(token.word));
        let mut first = 0;
        for loss in losses.map(|token| Some(token.queued)).chain([None]) {
            let end = usize::from(loss.unwrap_or(block.queues.length));
            for tag in &mut block.queues.tags[std::mem::replace(&mut first, end)..end] {
                let (queue, code) = (tag.queue(), tag.code());
                if queue == RANKED {
                    let wave = self.ranks.take(code as u64 & rdna::RANK_CODE.max());
                    *tag = Tag::new(wave.map_or(queue, usize::from), code);
                } else if Ranks::OPCODES.contains(&(code as u64)) {
                    self.ranks.promote(queue as u8);
                }
            }
            if loss.is_some() {
                self.forget_ranks();
            }
        }
        block.queues.link();
    }
}

impl Engine<'_> {
    /// Hands over the instructions of the neighbouring SIMD, as far as the block is read.
    pub(super) fn deliver_other_simd(&mut self) {
        let (start, buffers) = (self.block_time(0), &mut *self.buffers);
        let (queues, records) = (&mut buffers.block.queues, &mut buffers.other_simd);
        let mut at = queues.heads[NEIGHBOUR];
        if !self.needs.hardware || at >= self.reading.queued.into() {
            return;
        }
        records.clear();
        while at < self.reading.queued.into() {
            let (code, deltas, next) = queues.get(at);
            let Opcode { category, cycles, .. } = buffers.opcodes.by_code[code];
            records.push(OtherSimd { time: start + deltas.into(), cycles, category });
            at = next;
        }
        queues.heads[NEIGHBOUR] = at;
        self.output.sink().other_simd(records);
    }
}

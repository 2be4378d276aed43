//! Every way of cutting a block, held against taking its tokens one by one.

use proptest::prelude::*;

use super::*;
use crate::token::RawTokens;
use crate::token::layout::{gfx9, rdna};

/// What a block says, in the order of the stream.
#[derive(Debug, Default, PartialEq)]
struct Contents {
    /// With the sum of deltas.
    others: Vec<(Position, u32)>,
    instructions: Vec<(u16, u32)>,
    /// The time of each queued entry.
    queued: Vec<u32>,
    /// gfx9: the queue and the state of each.
    issues: Vec<(u16, u16)>,
    deltas: u32,
}

fn contents(layout: &Layout, block: &Block) -> Contents {
    let entries = block.queues.entries[..block.queues.length.into()].iter();
    // Linking has taken the number of its queue out of each entry.
    let mut queues = vec![0; entries.len()];
    for queue in (0..Queues::COUNT).filter(|_| layout.is_gfx9()) {
        let indices =
            std::iter::successors(Some(block.queues.head(queue)), |&index| Some(block.queues.get(index).next));
        indices.take_while(|&index| index != Queues::END).for_each(|index| queues[usize::from(index)] = queue as u16);
    }
    Contents {
        others: block.others.iter().map(|token| (block.origin() + usize::from(token.position), token.deltas)).collect(),
        instructions: block.instructions.all().iter().map(|token| (token.word, token.deltas)).collect(),
        queued: entries.clone().map(|entry| entry.deltas).collect(),
        issues: entries
            .zip(queues)
            .filter(|_| layout.is_gfx9())
            .map(|(entry, queue)| (queue, entry.content % 4))
            .collect(),
        deltas: block.deltas,
    }
}

fn expected(trace: &[u8], layout: &'static Layout, keep: Keep, start: Position, end: usize) -> Contents {
    let mut found = Contents::default();
    for token in RawTokens::new(trace, layout, start).take_while(|token| token.position < 2 * end) {
        let (kind, word) = (token.shape.kind, token.bits as u64);
        found.deltas += layout.cycles(token.shape, word) as u32;
        let stamp =
            crate::token::clock::Stamp::read(layout, word << (token.position % 2 * 4) >> (token.position % 2 * 4));
        match (kind, stamp) {
            _ if !keep.includes(kind) => {}
            (Kind::Status, _) if word >> layout.status.start == 0 => {}
            (Kind::Timestamp, crate::token::clock::Stamp::Delay(delay @ ..0x1_0000)) if !layout.is_gfx9() => {
                found.deltas += delay as u32;
            }
            _ if soundness::is_impossible(layout, kind, word) => found.others.push((token.position, found.deltas)),
            (Kind::Instruction, _) if layout.is_gfx9() => found.instructions.push((word as u16, found.deltas)),
            (Kind::Issue, _) => {
                for wave in 0..10 {
                    if let state @ 1.. = gfx9::ISSUE_WAVES.get(word) >> (2 * wave) & 3 {
                        found.issues.push((16 * gfx9::ISSUE_SIMD.get(word) as u16 + wave, state as u16));
                        found.queued.push(found.deltas);
                    }
                }
            }
            (Kind::Instruction | Kind::Valu | Kind::ValuByRank | Kind::Immediate, _) => found.queued.push(found.deltas),
            (Kind::Ready | Kind::ImmediateMask, _) if rdna::WAVE_MASK.is_set(word) => {
                found.queued.extend((0..rdna::WAVE_MASK.get(word).count_ones()).map(|_| found.deltas));
            }
            _ => found.others.push((token.position, found.deltas)),
        }
    }
    found
}

/// Noise, stretches that repeat and so never fall into step, and words that look like gfx9's common tokens.
fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let common = (prop::sample::select(&[0u16, 0, 10, 13, 13][..]), any::<u16>());
    let stretch = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..400),
        (any::<[u8; 2]>(), 0..1500usize).prop_map(|(pair, count)| pair.repeat(count)),
        prop::collection::vec(common, 0..1500).prop_map(|words| words
            .into_iter()
            .flat_map(|(kind, rest)| (rest & 0x1ff0 | kind).to_le_bytes())
            .collect()),
    ];
    prop::collection::vec(stretch, 1..12).prop_map(|stretches| stretches.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn strips_and_vectors_find_the_same_tokens_as_a_plain_walk(
        generation in prop::sample::select(&[0, 0, 0, 1, 2, 3, 4][..]),
        keep in prop::sample::select(&Keep::ALL[..]),
        mut trace in bytes(),
        start in 0..8usize,
    ) {
        let layout = &LAYOUTS[generation];
        let start = start * usize::from(layout.alignment);
        prop_assume!(start / 2 < trace.len());
        // A flawed instruction token ends a gfx9 block early, which the tests of damage cover.
        for word in trace.as_chunks_mut::<2>().0.iter_mut().filter(|word| layout.is_gfx9() && word[0] % 16 == 10) {
            word[1] &= !1;
        }
        let end = trace.len().min(BLOCK_BYTES);
        let (mut cutter, mut block, mut ends) = (Cutter::new(), Block::new(), Vec::new());
        for prefers_strips in [false, true] {
            cutter.prefers_strips = prefers_strips;
            cutter.cut(&trace, (layout, keep), Place::at(start), end, &mut block);
            prop_assert_eq!(contents(layout, &block), expected(&trace, layout, keep, start, end));
            ends.push((block.end, block.cut_token));
        }
        prop_assert_eq!(ends[0], ends[1]);
    }
}

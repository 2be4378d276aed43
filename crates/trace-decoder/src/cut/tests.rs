//! Every way of cutting a block, held against taking its tokens one by one.

use fearless_simd::Level;
use proptest::prelude::*;

use super::*;
use crate::engine::opcodes;
use crate::token::RawTokens;
use crate::token::kind::Shape;
use crate::token::layout::{gfx9, rdna};

/// What a block says, in the order of the stream.
#[derive(Debug, Default, PartialEq)]
struct Contents {
    others: Vec<Other>,
    instructions: Vec<(u16, u32)>,
    /// The queue of each entry or report, its code or state, and its sum of deltas.
    queued: Vec<(u16, u16, u32)>,
    deltas: u32,
}

/// A kind, some of its bits, and the sum of deltas.
type Other = (Kind, [u64; 3], u32);

fn other(layout: &Layout, shape: Shape, word: u64, deltas: u32) -> Other {
    let bits = if shape.kind.is_data() {
        let flags = layout.data_privilege(shape.kind).get(word) | layout.data_is_mask.get(word);
        [layout.label_of(layout.data_slot.get(word)).into(), layout.data(shape.kind).get(word), flags]
    } else {
        [word & ((1 << (4 * shape.length.min(15))) - 1), 0, 0]
    };
    (shape.kind, bits, deltas)
}

fn contents(layout: &Layout, block: &Block) -> Contents {
    let (queues, reports) = (&block.queues, &block.reports);
    let links =
        |head, queue| std::iter::successors(Some(head), move |link: &Link| Some(*reports.after(link.first(), queue)));
    let mut issues = Vec::new();
    for (queue, &head) in reports.heads.iter().enumerate().filter(|_| layout.is_gfx9()) {
        for link in links(head, queue).take_while(|&link| link != Link::END) {
            let report = link.first();
            assert_eq!(link.second(), reports.after(report, queue).first());
            issues.push((
                report.position() / 4,
                queue as u16,
                report.state() as u16,
                reports.deltas(report.position()),
            ));
        }
    }
    issues.sort();
    let mut queued: Vec<_> = issues.into_iter().map(|(_, queue, state, deltas)| (queue, state, deltas)).collect();
    for entry in 0..queues.length {
        let (code, deltas, _) = queues.get(entry.into());
        queued.push((queues.tags[usize::from(entry)].queue() as u16, code as u16, deltas));
    }
    let instructions = (0..).map_while(|index| reports.instruction_before(index, Report::END.position()));
    let mut others = Vec::from_iter(
        block
            .others
            .iter()
            .map(|token| other(layout, layout.shapes[usize::from(token.word as u8)], token.word, token.deltas)),
    );
    for run in block.runs.iter().rev() {
        let word = |at: usize| {
            let word = block.words.words[at].unpack(crate::Cycles(0), crate::Slot::default());
            let kind = if word.immediate { Kind::DataByte } else { Kind::Data };
            (kind, [block.words.labels[at].into(), word.value.into(), 0], word.time.0 as u32)
        };
        others.splice(run.others..run.others, (run.first..run.end).map(word));
    }
    Contents {
        others,
        instructions: instructions.map(|(word, position)| (word, reports.deltas(position))).collect(),
        queued,
        deltas: block.deltas,
    }
}

/// The queue and the code of each entry that a token of gfx10 or later makes.
fn entries(layout: &Layout, kind: Kind, word: u64) -> Vec<(u64, u64)> {
    let (code, second_pass) = (usual::code_of(kind) as u64, u64::from(opcodes::TWO_PASSES));
    match kind {
        Kind::Instruction => {
            let code = layout.opcode.get(word) + second_pass * layout.two_passes.get(word);
            let name = opcodes::name(layout.generation, layout.opcode.get(word) as u16).unwrap_or_default();
            vec![(
                if name.starts_with("other_simd") {
                    usual::NEIGHBOUR as u64
                } else {
                    layout.instruction_wave.get(word)
                },
                code,
            )]
        }
        Kind::Valu => {
            vec![(rdna::VALU_WAVE.get(word), u64::from(opcodes::VALU) + second_pass * rdna::VALU_TWO_PASSES.get(word))]
        }
        Kind::ValuByRank => vec![(usual::RANKED as u64, code + rdna::RANK_CODE.get(word))],
        Kind::Immediate => vec![(layout.immediate_wave.get(word), code)],
        Kind::Ready | Kind::ImmediateMask => {
            (0..16).filter(|wave| rdna::WAVE_MASK.get(word) >> wave & 1 == 1).map(|wave| (wave, code)).collect()
        }
        _ => Vec::new(),
    }
}

fn expected(trace: &[u8], layout: &'static Layout, keep: Keep, start: Position, end: usize) -> Contents {
    let mut found = Contents::default();
    for token in RawTokens::new(trace, layout, start).take_while(|token| token.position < 2 * end) {
        let (kind, word) = (token.shape.kind, token.bits as u64);
        found.deltas += layout.cycles(token.shape, word) as u32;
        let stamp =
            crate::token::clock::Stamp::read(layout, word << (token.position % 2 * 4) >> (token.position % 2 * 4));
        let entries = entries(layout, kind, word);
        match (kind, stamp) {
            _ if !keep.includes(kind) => {}
            (Kind::Status, _) if word >> layout.status.start == 0 => {}
            (Kind::Timestamp, crate::token::clock::Stamp::Delay(delay @ ..0x1_0000)) if !layout.is_gfx9() => {
                found.deltas += delay as u32;
            }
            _ if soundness::is_impossible(layout, kind, word) => {
                found.others.push(other(layout, token.shape, word, found.deltas))
            }
            (Kind::Instruction, _) if layout.is_gfx9() => found.instructions.push((word as u16, found.deltas)),
            (Kind::Issue, _) => {
                for wave in 0..10 {
                    if let state @ 1.. = gfx9::ISSUE_WAVES.get(word) >> (2 * wave) & 3 {
                        found.queued.push((16 * gfx9::ISSUE_SIMD.get(word) as u16 + wave, state as u16, found.deltas));
                    }
                }
            }
            _ if !entries.is_empty() => {
                found.queued.extend(entries.iter().map(|&(queue, code)| (queue as u16, code as u16, found.deltas)));
            }
            _ => found.others.push(other(layout, token.shape, word, found.deltas)),
        }
    }
    found
}

/// Noise, stretches that repeat and so never fall into step, and words that look like common tokens.
fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let common = (prop::sample::select(&[0u16, 0, 10, 13, 13][..]), any::<u16>());
    let stretch = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..400),
        (any::<[u8; 2]>(), 0..1500usize).prop_map(|(pair, count)| pair.repeat(count)),
        prop::collection::vec((0..5u8, any::<u16>()), 0..1000).prop_map(|tokens| tokens
            .into_iter()
            .flat_map(|(kind, rest)| [
                [0x02, 0x03, 0x0d, 0x04, 0x14][usize::from(kind)] | rest as u8 & 0xe0,
                1 << (rest >> 13),
                0
            ])
            .collect()),
        // Data tokens of gfx9, gfx10 and gfx12, in their lengths. gfx10's end within a byte, and are padded.
        (
            prop::sample::select(&[(0x0c, 6), (0x06, 7), (0x16, 4), (0x46, 4)][..]),
            prop::collection::vec(any::<u64>(), 0..600)
        )
            .prop_map(|((prefix, length), tokens)| tokens
                .into_iter()
                .flat_map(|bits| (bits & 0x000f_ffff_f1f1_9f80 | prefix).to_le_bytes().into_iter().take(length))
                .collect()),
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
    fn strips_and_vectors_of_any_width_find_the_same_tokens_as_a_plain_walk(
        generation in prop::sample::select(&[0, 0, 1, 2, 3, 4][..]),
        keep in prop::sample::select(&[Keep::Engine, Keep::Waves, Keep::Instructions, Keep::Instructions][..]),
        trace in bytes(),
        start in 0..8usize,
    ) {
        let layout = &LAYOUTS[generation];
        let start = start * usize::from(layout.alignment);
        prop_assume!(start / 2 < trace.len());
        let end = trace.len().min(BLOCK_BYTES);
        let (mut cutter, mut block, mut ends) = (Cutter::new(), Block::new(), Vec::new());
        for (level, prefers_strips) in crate::vectors::levels().into_iter().map(|level| (level, false)).chain([(Level::new(), true)]) {
            crate::vectors::CHOSEN.set(Some(level));
            cutter.prefers_strips = prefers_strips;
            cutter.cut(&trace, (layout, keep), Place::at(start), end, &mut block);
            prop_assert_eq!(contents(layout, &block), expected(&trace, layout, keep, start, end));
            ends.push((block.end, block.cut_token));
            if let Some(starts) = cutter.has_starts.then_some(cutter.starts) {
                let keep = Keep::Instructions;
                cutter.cut_with(&trace, (layout, keep), (Place::at(start), end), Some(&starts), &mut block);
                prop_assert_eq!(contents(layout, &block), expected(&trace, layout, keep, start, end));
            }
        }
        prop_assert!(ends.iter().all(|&end| end == ends[0]));
    }
}

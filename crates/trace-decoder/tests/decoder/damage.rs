use std::ops::ControlFlow;

use proptest::prelude::*;
use trace_decoder::encode::{Happening, Listing};
use trace_decoder::*;

use crate::support::*;

/// Every PC that was given is one that the wave really issued at that time.
fn assert_no_false_pc(decoded: &Decoded, truth: &Encoded) {
    for wave in &decoded.waves {
        let real: Vec<_> =
            truth.waves.iter().filter(|real| real.slot == wave.slot).flat_map(|real| &real.lines).collect();
        for (pc, row) in wave.lines.iter().filter(|(pc, _)| *pc != Pc::UNKNOWN) {
            assert!(real.iter().any(|real| real.0 == *pc && real.1.end() == row.end()), "{pc} at {row:?}");
        }
    }
}

#[test]
fn other_files_are_refused() {
    let decode = |bytes: &[u8]| Decoder::new().decode(bytes, &mut NoCode, &mut Decoded::default());
    assert_eq!(decode(b""), Err(Error::TooShort(0)));
    assert_eq!(decode(b"\x7fELF\x02\x01\x01\x40"), Err(Error::UnknownHeader(0x4001_0102_464c_457f)));
    assert_eq!(decode(&[0; 64]), Err(Error::UnknownHeader(0)));
}

#[test]
fn a_trace_cut_at_any_byte_gives_a_true_prefix_and_says_so() {
    for generation in Generation::ALL {
        let whole = encode(busy(generation, 1, 3), KERNEL);
        let first_start = Tokens::new(&whole.bytes).unwrap().find(|token| token.kind == TokenKind::WaveStart).unwrap();
        let last_end =
            Tokens::new(&whole.bytes).unwrap().filter(|token| token.kind == TokenKind::WaveEnd).last().unwrap();
        let running = first_start.bit_offset as usize / 8 + 5..=last_end.bit_offset as usize / 8;
        for length in Header::SIZE..whole.bytes.len() {
            let decoded = decode(&whole.bytes[..length], KERNEL);
            assert_no_false_pc(&decoded, &whole);
            let is_reported = decoded.kinds().iter().any(|kind| matches!(kind, ProblemKind::UnfinishedWaves { .. }));
            assert!(is_reported || !running.contains(&length), "{generation} cut at {length}");
            let is_whole_lines = (whole.bytes.len() - length).is_multiple_of(32);
            assert!(is_whole_lines || decoded.kinds().contains(&ProblemKind::CutToken), "{generation} cut at {length}");
            assert!(
                decoded
                    .kinds()
                    .iter()
                    .all(|kind| matches!(kind, ProblemKind::UnfinishedWaves { .. } | ProblemKind::CutToken))
            );
        }
        let in_register = decode(&whole.bytes[..Header::SIZE + 21], KERNEL);
        assert_eq!(in_register.kinds(), [ProblemKind::CutToken]);
    }
}

#[test]
fn unwritten_buffer_is_padding() {
    for generation in Generation::ALL {
        let mut encoded = encode(busy(generation, 2, 5), KERNEL);
        let length = encoded.bytes.len();
        encoded.bytes.resize(16 << 20, 0);
        let decoded = decode(&encoded.bytes, KERNEL);
        assert_eq!((decoded.kinds(), &decoded.waves), (vec![], &encoded.waves));
        assert!(decoded.summary.padding.abs_diff(((16 << 20) - length) as u64) < 512);
    }
}

#[test]
fn after_packet_loss_waves_recover_at_their_next_call() {
    for generation in Generation::ALL {
        let mut synthetic = busy(generation, 1, 200);
        synthetic.at(Cycles(5000), Happening::Loss(2000));
        let encoded = encode(synthetic, KERNEL);
        let decoded = decode(&encoded.bytes, KERNEL);
        let [Problem { time, kind: ProblemKind::PacketLoss { since }, .. }] = decoded.problems[..] else {
            panic!("{generation}: {:?}", decoded.problems);
        };
        assert!(time == Cycles(7000) && since <= Cycles(5000) && since > Cycles(4500), "{generation}: {since:?}");
        assert_no_false_pc(&decoded, &encoded);
        for (got, truth) in decoded.waves.iter().zip(&encoded.waves) {
            assert!(got.lines.iter().filter(|(pc, _)| *pc == Pc::UNKNOWN).count() < 12);
            assert_eq!(got.lines.last_chunk::<100>(), truth.lines.last_chunk());
        }
    }
}

#[test]
fn a_lost_end_does_not_join_two_waves() {
    for generation in Generation::ALL {
        let whole = encode(busy(generation, 2, 20), KERNEL);
        let end = whole.waves[0].end.unwrap().time;
        let mut synthetic = busy(generation, 2, 20);
        synthetic.at(Cycles(end.0 - 20), Happening::Loss(21));
        let decoded = decode(&encode(synthetic, KERNEL).bytes, KERNEL);
        assert!(decoded.occupancy.iter().any(|record| (record.slot, record.change) == (HOME, Change::Vanished)));
        assert!(decoded.waves[0].end.unwrap().cut_off);
        assert_eq!(decoded.waves[1], whole.waves[1]);
    }
}

fn noise(length: usize, mut state: u64) -> Vec<u8> {
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 56) as u8
    };
    (0..length).map(|_| next()).collect()
}

#[test]
fn noise_behind_a_header_gives_nothing() {
    for (generation, seed) in
        Generation::ALL.into_iter().flat_map(|generation| (0..8).map(move |seed| (generation, seed)))
    {
        let trace = [&preamble(generation)[..Header::SIZE], &noise(100_000, seed)].concat();
        let decoded = decode(&trace, KERNEL);
        assert_eq!(decoded.kinds()[0], ProblemKind::Garbage { length: 100_000 }, "{generation}");
        assert_eq!((decoded.waves.len(), decoded.occupancy.len(), decoded.words.len()), (0, 0, 0));
    }
}

#[test]
fn waves_before_and_after_a_damaged_stretch_are_kept() {
    for generation in Generation::ALL {
        for filling in [noise(4096, 3), vec![0; 4096], vec![0; 256]] {
            let mut encoded = encode(busy(generation, 60, 10), KERNEL);
            let middle = encoded.bytes.len() / 2 / 256 * 256;
            encoded.bytes[middle..middle + filling.len()].copy_from_slice(&filling);
            let decoded = decode(&encoded.bytes, KERNEL);

            let garbage =
                decoded.problems.iter().find(|problem| matches!(problem.kind, ProblemKind::Garbage { .. })).unwrap();
            assert!((middle - 16..middle + 300).contains(&(garbage.offset as usize)), "{generation}: {garbage:?}");
            // The clock is off after the gap, so compare paths.
            let path = |wave: &WholeWave| wave.lines.iter().map(|(pc, row)| (*pc, row.duration)).collect::<Vec<_>>();
            let is_whole = |wave: &&WholeWave| encoded.waves.iter().any(|truth| path(truth) == path(wave));
            let (before, after): (Vec<_>, Vec<_>) =
                decoded.waves.iter().filter(is_whole).partition(|wave| wave.begin < garbage.time);
            assert!(before.len() >= 55 && after.len() >= 40, "{generation}: {} and {}", before.len(), after.len());
        }
    }
}

#[test]
fn a_sink_can_stop_the_decoder_and_drop_what_is_behind_it() {
    #[derive(Default)]
    struct Impatient(Vec<std::ops::Range<usize>>);
    impl Sink for Impatient {
        fn needs(&self) -> Needs {
            Needs::ALL
        }
        fn progress(&mut self, _: u64) -> ControlFlow<()> {
            ControlFlow::Break(())
        }
        fn release(&mut self, bytes: std::ops::Range<usize>) {
            self.0.push(bytes);
        }
    }
    let (mut decoder, mut sink) = (Decoder::new(), Impatient::default());
    let long = encode(busy(Generation::Gfx9, 1, 12_000), KERNEL).bytes;
    decoder.decode(&long, &mut Listing::new(KERNEL), &mut sink).unwrap();
    assert!(matches!(&sink.0[..], [first] if first.start == 0 && first.end < long.len()));

    // Nothing of the abandoned trace shows in the next.
    let short = straight(Generation::Gfx12, KERNEL);
    let mut decoded = Decoded { needs: Needs::ALL, ..Decoded::default() };
    decoder.decode(&short.bytes, &mut Listing::new(KERNEL), &mut decoded).unwrap();
    assert_eq!((decoded.kinds(), decoded.waves), (vec![], short.waves));
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn no_change_to_a_trace_breaks_the_decoder(
        generation in generations(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..20),
    ) {
        let mut trace = encode(busy(generation, 3, 8), KERNEL).bytes;
        for (index, byte) in edits {
            *index.get_mut(&mut trace[Header::SIZE..]) = byte;
        }
        let decoded = decode(&trace, KERNEL);
        prop_assert!(decoded.waves.iter().all(|wave| wave.end.unwrap().time >= wave.begin));
        prop_assert!(decoded.problems.iter().all(|problem| problem.offset <= trace.len() as u64));
    }
}

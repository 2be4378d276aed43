//! Decoding on several threads, held against decoding on one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;

use proptest::prelude::*;
use trace_decoder::encode::{Happening, Listing, Plan, Script, Synthetic, Timing, Visit};
use trace_decoder::*;

use crate::support::*;

const BY_WAVE: Needs = Needs { shader_data: ShaderDataNeed::WithWaves, ..Needs::ALL };

/// Notes every call with its arguments, in order.
#[derive(Debug, PartialEq)]
struct Log {
    needs: Needs,
    calls: Vec<String>,
    stop_at: u64,
}

impl Log {
    fn new(needs: Needs, stop_at: u64) -> Log {
        Log { needs, calls: Vec::new(), stop_at }
    }

    fn note(&mut self, call: impl std::fmt::Debug) {
        self.calls.push(format!("{call:?}"));
    }
}

impl Sink for Log {
    fn needs(&self) -> Needs {
        self.needs
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let mut rows = DefaultHasher::new();
        for row in segment.rows {
            (row.time, row.duration, row.stall, row.category, program.site(row.site).pc).hash(&mut rows);
        }
        self.note((WaveSegment { rows: &[], ..*segment }, rows.finish()));
    }

    fn occupancy(&mut self, record: &Occupancy) {
        self.note(record);
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        self.note(words);
    }

    fn clock(&mut self, sample: ClockSample) {
        self.note(sample);
    }

    fn counters(&mut self, sample: &CounterSample) {
        self.note(sample);
    }

    fn other_simd(&mut self, records: &[OtherSimd]) {
        self.note(records);
    }

    fn event(&mut self, event: &Event) {
        self.note(event);
    }

    fn problem(&mut self, problem: Problem) {
        self.note(problem);
    }

    fn seam(&mut self) {
        self.note("seam");
    }

    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        self.note(offset);
        if offset < self.stop_at { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

/// Decodes `trace` three times with each decoder. After the first it knows the sites already, and has more threads
/// and smaller chunks.
fn assert_same_calls(trace: &[u8], needs: Needs, stop_at: u64) -> Log {
    let (mut alone, mut ahead) = (Log::new(needs, stop_at), Log::new(needs, stop_at));
    let (mut first, mut second, mut code) = (Decoder::new(), Decoder::new(), Listing::new(KERNEL));
    for (threads, chunk_bytes) in [(2, 300 << 10), (3, 300 << 10), (5, 1)] {
        let pass = Pass { chunk_bytes: Some(chunk_bytes), ..Pass::default() };
        let summary = workers::with_threads(threads, || {
            second.decode_with(trace, vec![Lane { code: &mut code, sink: &mut ahead }], pass)
        });
        assert_eq!(first.decode(trace, &mut code, &mut alone), summary);
    }
    assert!(alone == ahead);
    ahead
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_sink_gets_the_same_calls(
        generation in generations(),
        shader_data in prop::sample::select(&[ShaderDataNeed::Batched, ShaderDataNeed::WithWaves][..]),
        trips in 1..400u64,
        cut: prop::sample::Index,
    ) {
        let mut synthetic = busy(generation, 4, trips);
        synthetic.at(Cycles(40), Happening::Clock(1000));
        synthetic.at(Cycles(3000), Happening::Loss(200));
        let trace = encode(synthetic, KERNEL).bytes;
        for length in [trace.len(), cut.index(trace.len()), 3] {
            assert_same_calls(&trace[..length], Needs { shader_data, ..Needs::ALL }, u64::MAX);
        }
    }
}

/// Chunks start at multiples of this.
const SEAM: usize = 256 << 10;

/// A trace with three seams.
fn with_seams<'a>(generation: Generation, trips: u64) -> Synthetic<'a> {
    let mut synthetic = busy(generation, u64::MAX, trips);
    synthetic.size_limit = 3 * SEAM as u64 + 40_000;
    synthetic
}

/// When the trace of `synthetic` reaches its first seam.
fn time_of_seam(synthetic: Synthetic<'_>) -> Cycles {
    Decoder::new()
        .decode(&encode(synthetic, KERNEL).bytes[..SEAM], &mut NoCode, &mut Log::new(Needs::default(), u64::MAX))
        .unwrap()
        .end
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn damage_at_a_seam_changes_nothing(
        generation in generations(),
        instructions: bool,
        // A repeated byte keeps a wrong guess out of step, and zeros make a hole.
        damage in prop::collection::vec((1..4usize, -9000..100isize, 1..10_000usize, prop::sample::select(&[0u8, 0x33, 0xdd, 0xff][..])), 1..4),
    ) {
        let mut trace = encode(with_seams(generation, 50), KERNEL).bytes;
        for (seam, offset, length, byte) in damage {
            trace[(seam * SEAM).saturating_add_signed(offset)..][..length].fill(byte);
        }
        assert_same_calls(&trace, Needs { instructions, ..Needs::ALL }, u64::MAX);
    }

    #[test]
    fn loss_at_a_seam_changes_nothing(
        generation in generations(),
        trips in prop::sample::select(&[20, u64::MAX][..]),
        before in 0..3000u64,
        length in 1..3000u64,
    ) {
        let mut synthetic = with_seams(generation, trips);
        synthetic.at(Cycles(time_of_seam(with_seams(generation, trips)).0 - before), Happening::Loss(length));
        let log = assert_same_calls(&encode(synthetic, KERNEL).bytes, BY_WAVE, u64::MAX);
        assert!(log.calls.iter().any(|call| call.contains("PacketLoss")));
    }
}

#[test]
fn zeros_can_cover_whole_chunks() {
    let whole = encode(with_seams(Generation::Gfx12, 50), KERNEL).bytes;
    for zeros in [SEAM / 2..3 * SEAM, SEAM / 2..whole.len(), 8..whole.len()] {
        let mut trace = whole.clone();
        trace[zeros].fill(0);
        assert_same_calls(&trace, BY_WAVE, u64::MAX);
    }
}

/// No warm-up can find the last rows of such a wave, so the first guess fails. The end of the chunk before has them if
/// the wave only dozes.
#[test]
fn a_wave_that_sleeps_through_every_warm_up_changes_nothing() {
    struct Sleeper(u32);

    impl Script for Sleeper {
        fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
            (target <= visit.pc) != visit.should_finish
        }

        fn timing(&mut self, _: &Visit<'_>) -> Timing {
            Timing { idle: self.0, ..Timing::default() }
        }
    }

    for (generation, idle) in [(Generation::Gfx9, 400), (Generation::Gfx9, 40_000), (Generation::Gfx12, 40_000)] {
        let mut synthetic = with_seams(generation, 50);
        synthetic.size_limit = 8 * SEAM as u64;
        synthetic.run(Plan::new(Slot::new(HOME.array(), HOME.cu(), HOME.simd(), 5), Listing::ENTRY, Sleeper(idle)));
        assert_same_calls(&encode(synthetic, KERNEL).bytes, BY_WAVE, u64::MAX);
    }
}

#[test]
fn counters_and_the_other_simd_come_along() {
    for (generation, token, record) in [
        (Generation::Gfx9, (14 | 2 << 6 | 5 << 12, 64), "CounterSample"),
        (Generation::Gfx12, (0b010 | 1 << 3 | 190 << 12, 20), "OtherSimd"),
    ] {
        let log = assert_same_calls(&with_tokens(preamble(generation), &[token; 9]), Needs::ALL, u64::MAX);
        assert!(log.calls.iter().any(|call| call.contains(record)));
    }
}

/// Three megabytes, which is more than the decoder may be ahead.
fn long_trace() -> Vec<u8> {
    let mut synthetic = busy(Generation::Gfx9, u64::MAX, 500);
    synthetic.size_limit = 3 << 20;
    encode(synthetic, KERNEL).bytes
}

#[test]
fn a_sink_that_stops_hears_no_more() {
    let log = assert_same_calls(&long_trace(), Needs { instructions: true, ..Needs::default() }, 1);
    assert!(log.calls.last().unwrap().parse::<u64>().is_ok_and(|offset| offset < 2 << 20));
}

#[test]
#[should_panic = "the sink gave up"]
fn a_sink_that_panics_leaves_no_thread_waiting() {
    struct GivesUp;

    impl Sink for GivesUp {
        fn needs(&self) -> Needs {
            Needs::ALL
        }

        fn occupancy(&mut self, _: &Occupancy) {
            panic!("the sink gave up");
        }
    }

    let _ = workers::with_threads(2, || {
        Decoder::new().decode_with(&long_trace(), vec![Lane { code: &mut NoCode, sink: &mut GivesUp }], Pass::default())
    });
}

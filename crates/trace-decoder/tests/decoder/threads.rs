//! Decoding on several threads, held against decoding on one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;

use proptest::prelude::*;
use trace_decoder::encode::{Happening, Listing};
use trace_decoder::*;

use crate::support::*;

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

    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        self.note(offset);
        if offset < self.stop_at { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

/// Decodes `trace` twice with each decoder. The second time it knows the sites already, and has more threads
/// and smaller chunks.
fn assert_same_calls(trace: &[u8], needs: Needs, stop_at: u64) -> Log {
    let (mut alone, mut ahead) = (Log::new(needs, stop_at), Log::new(needs, stop_at));
    let (mut first, mut second, mut code) = (Decoder::new(), Decoder::new(), Listing::new(KERNEL));
    for (threads, chunk_bytes) in [(2, 128 << 10), (5, 8 << 10)] {
        let pass = Pass { chunk_bytes, ..Pass::default() };
        let summary = workers::with_threads(threads, || second.decode_with(trace, &mut code, &mut ahead, pass));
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

proptest! {
    #![proptest_config(seeded(6))]

    /// Threads start at multiples of 128 KiB.
    #[test]
    fn damage_where_threads_meet_changes_nothing(
        generation in generations(),
        instructions: bool,
        // A repeated byte keeps a wrong guess out of step, and zeros make a hole.
        damage in prop::collection::vec((1..4usize, -600..100isize, 1..1000usize, prop::sample::select(&[0u8, 0x33, 0xdd, 0xff][..])), 1..4),
    ) {
        let mut synthetic = busy(generation, u64::MAX, 50);
        synthetic.size_limit = 450 << 10;
        let mut trace = encode(synthetic, KERNEL).bytes;
        for (seam, offset, length, byte) in damage {
            trace[(seam << 17).saturating_add_signed(offset)..][..length].fill(byte);
        }
        assert_same_calls(&trace, Needs { instructions, ..Needs::ALL }, u64::MAX);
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
        Decoder::new().decode_with(&long_trace(), &mut NoCode, &mut GivesUp, Pass::default())
    });
}

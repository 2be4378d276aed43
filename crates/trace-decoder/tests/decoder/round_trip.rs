use proptest::prelude::*;
use trace_decoder::encode::{Interruption, Listing, Plan, Script, Seeded, Timing, Visit};
use trace_decoder::*;

use crate::support::*;

const INSTRUCTIONS: &[&str] = &[
    "v_add_f32 v0, v0, v1",
    "v_fma_f32 v0, v0, v1, v2",
    "s_add_u32 s0, s0, 1",
    "s_load_dword s1, s[4:5], 0x0",
    "global_load_dword v0, v[0:1], off",
    "flat_store_dword v[0:1], v2",
    "ds_read_b32 v2, v0",
    "s_waitcnt vmcnt(0)",
    "s_nop 0",
    "s_delay_alu instid0(VALU_DEP_1)",
    "s_barrier",
    "s_mov_b32 m0, 0x12345678",
    "s_ttracedata",
    "s_ttracedata_imm 0x86",
    "s_cbranch_execz skip",
];

/// A loop around a call, with a forward branch in each function.
fn listings() -> impl Strategy<Value = String> {
    let block = || prop::collection::vec(prop::sample::select(INSTRUCTIONS), 0..12).prop_map(|lines| lines.join("\n"));
    (block(), block(), block()).prop_map(|(first, second, callee)| {
        let callee = callee.replace("skip", "leave");
        format!(
            "top: s_nop 0 \n {first} \n s_call_b64 s[30:31], callee \n {second} \n skip: s_cbranch_scc0 top \n s_endpgm
             callee: s_nop 1 \n {callee} \n leave: s_setpc_b64 s[30:31]"
        )
    })
}

/// Seeded, with every kind of interruption and now and then a very long gap.
struct Eventful(Seeded, u64);

impl Script for Eventful {
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
        self.0.is_taken(visit, target)
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        self.1 += 1;
        let timing = self.0.timing(visit);
        match self.1 % 97 {
            13 => Timing { interruption: Some(Interruption::Trap(300)), ..timing },
            41 => Timing { interruption: Some(Interruption::ContextSwitch(5000)), ..timing },
            67 => Timing { idle: 1_000_000, ..timing },
            step if step % 5 == 0 => Timing { interruption: Some(Interruption::Replay(40)), ..timing },
            _ => timing,
        }
    }

    fn word(&mut self, visit: &Visit<'_>) -> u32 {
        self.0.word(visit)
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn decoding_gives_back_what_was_encoded(
        generation in generations(),
        listing in listings(),
        seed in 0..1000u64,
        slots in prop::collection::btree_set((1..3u8, 0..2u8, 0..10u8), 1..12),
        trips in prop_oneof![2..6u64, Just(120)],
        wave64: bool,
        fillers: bool,
        is_eventful: bool,
    ) {
        let mut synthetic = loaded(generation);
        (synthetic.wave64, synthetic.fillers) = (wave64, fillers);
        for (seed, &(cu, simd, wave)) in (seed..).zip(&slots) {
            let (slot, script) = (Slot::new(0, cu, simd, wave), Seeded::new(seed).with_trips(trips));
            let script: Box<dyn Script> = if is_eventful { Box::new(Eventful(script, seed)) } else { Box::new(script) };
            synthetic.run(Plan { slot, entry: Listing::ENTRY, start: Cycles(seed % 50), waves: 2, script });
        }
        let encoded = encode(synthetic, &listing);
        let mut decoded = decode(&encoded.bytes, &listing);

        prop_assert_eq!(decoded.kinds(), []);
        prop_assert_eq!(decoded.waves.len(), encoded.waves.len());
        for (got, truth) in decoded.waves.iter().zip(&encoded.waves) {
            prop_assert_eq!((got.slot, got.begin, got.end), (truth.slot, truth.begin, truth.end));
            prop_assert_eq!(got.lines.iter().zip(&truth.lines).find(|(got, truth)| got != truth), None);
            prop_assert_eq!(got.lines.len(), truth.lines.len());
        }
        decoded.words.sort_by_key(|word| word.slot);
        prop_assert_eq!(decoded.words, encoded.words);
        let count = |change| decoded.occupancy.iter().filter(|record| record.change == change).count();
        prop_assert_eq!((count(Change::Start), count(Change::End)), (2 * slots.len(), 2 * slots.len()));
        prop_assert_eq!(count(Change::Saved), count(Change::Restored));
    }
}

#[test]
fn skipped_work_changes_nothing_that_is_asked_for() {
    for generation in Generation::ALL {
        let trace = encode(busy(generation, 3, 50), KERNEL).bytes;
        let all = decode(&trace, KERNEL);
        let markers =
            decode_with(Needs { shader_data: ShaderDataNeed::Batched, ..Needs::default() }, &trace, &mut NoCode);
        assert_eq!(markers.words.len(), 3 * 3 * 50);
        assert_eq!((&markers.words, &markers.occupancy, &markers.events), (&all.words, &all.occupancy, &all.events));
        assert_eq!((markers.waves.len(), markers.problems.len()), (0, 0));
        assert_eq!(decode_with(Needs::default(), &trace, &mut NoCode).words, []);
    }
}

#[test]
fn long_waves_come_in_short_segments_with_their_own_words() {
    for (generation, instructions) in
        Generation::ALL.into_iter().flat_map(|generation| [(generation, true), (generation, false)])
    {
        let mut synthetic = busy(generation, 1, 6000);
        synthetic.instructions = instructions;
        let encoded = encode(synthetic, KERNEL);
        let needs = Needs { shader_data: ShaderDataNeed::WithWaves, ..Needs::ALL };
        let decoded = decode_with(needs, &encoded.bytes, &mut Listing::new(KERNEL));
        assert!(decoded.longest_segment < 4000, "{generation}: {}", decoded.longest_segment);
        assert_eq!(decoded.lines().count(), if instructions { 2 * (6000 * 10 + 2) } else { 0 });
        let words: Vec<_> = decoded.waves.iter().flat_map(|wave| &wave.words).chain(&decoded.words).copied().collect();
        assert_eq!(words, encoded.words);
        assert!(decoded.words.iter().all(|word| word.slot == AWAY));

        let mut by_slot = decode_with(Needs { instructions: false, ..needs }, &encoded.bytes, &mut NoCode).words;
        assert!(by_slot.chunk_by(|a, b| a.slot == b.slot).count() < by_slot.len() / 100);
        by_slot.sort_by_key(|word| word.slot);
        assert_eq!(by_slot, encoded.words);
    }
}

#[test]
fn states_add_up_to_the_lifetime() {
    for generation in Generation::ALL {
        let wave = &decode(&encode(busy(generation, 1, 30), KERNEL).bytes, KERNEL).waves[0];
        let rows: Vec<Row> = wave.lines.iter().map(|line| line.1).collect();
        let in_chunks = |size| {
            let (mut states, mut cycles) = (States::new(wave.begin, generation), [0; 5]);
            for (index, chunk) in rows.chunks(size).enumerate() {
                let end = wave.end.filter(|_| index + 1 == rows.len().div_ceil(size));
                states.fold(chunk, end, (), |(), state, length| cycles[state as usize] += length);
            }
            cycles
        };
        assert_eq!(in_chunks(1).iter().sum::<u64>(), wave.end.unwrap().time.since(wave.begin));
        assert_eq!([1, 7].map(in_chunks), [in_chunks(rows.len()); 2]);
    }
}

/// AMD's 0.1.6 gives these states for an `s_barrier_signal` that is held up, and the `s_barrier_wait` after it.
#[test]
fn a_message_that_is_held_up_is_a_stall_on_gfx12() {
    let row =
        |time, stall, category| Row { time: Cycles(time), stall, duration: stall + 1, category, ..Row::default() };
    let (rows, mut found) = ([row(349, 22, Category::Message), row(372, 99, Category::Immediate)], Vec::new());
    States::new(Cycles(349), Generation::Gfx12).fold(&rows, None, (), |(), state, length| found.push((state, length)));
    found.retain(|&(_, length)| length > 0);
    assert_eq!(found, [(State::Stalled, 22), (State::Executing, 1), (State::Waiting, 100)]);
}

#[test]
fn a_context_switch_is_counted_and_keeps_the_wave_whole() {
    for generation in Generation::ALL {
        let mut synthetic = loaded(generation);
        synthetic.run(Plan::new(HOME, Listing::ENTRY, Eventful(Seeded::new(1).with_trips(2), 30)));
        let decoded = decode(&encode(synthetic, KERNEL).bytes, KERNEL);
        let changes: Vec<_> = decoded.occupancy.iter().map(|record| record.change).collect();
        assert_eq!(changes, [Change::Start, Change::Saved, Change::Restored, Change::End]);
        assert_eq!(decoded.context_switches, if generation == Generation::Gfx9 { 1 } else { 2 });
        assert!(decoded.events.iter().any(|event| event.kind == EventKind::SaveContext));
        assert_eq!(decoded.lines().filter(|(pc, _)| *pc == Pc::UNKNOWN).count(), 1);
    }
}

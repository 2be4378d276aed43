//! Tokens spelled out bit by bit, so that the format is pinned apart from the encoder.

use trace_decoder::encode::Listing;
use trace_decoder::*;

use crate::support::*;

fn rows(generation: Generation, tokens: &[(u128, usize)]) -> Vec<(u64, u32, u32, Category)> {
    let decoded = decode(&with_tokens(preamble(generation), tokens), "");
    decoded.lines().map(|(_, row)| (row.time.0, row.stall, row.duration, row.category)).collect()
}

#[test]
fn gfx9_pairs_an_issue_with_a_later_instruction() {
    let tokens = [
        (3 | 1 << 6 | 2 << 10 | 64 << 22, 32), // start: CU 1, wave 2
        (10 << 4, 16),                         // 40 cycles
        (13 | 1 << (8 + 2 * 2), 32),           // wave 2 stalls
        (3 << 4, 16),                          // 12 cycles
        (13 | 2 << (8 + 2 * 2), 32),           // it issues
        (4 << 4, 16),                          // 16 cycles
        (10 | 2 << 5 | 2 << 11, 16),           // that was a vector load
        (25 << 4, 16),                         // 100 cycles
        (13 | 3 << (8 + 2 * 2), 32),           // a wait is over
    ];
    assert_eq!(rows(Generation::Gfx9, &tokens), [(40, 12, 32, Category::Vmem), (72, 100, 100, Category::Immediate)]);
}

#[test]
fn gfx9_counters_mark_their_silences() {
    let interval = 2 | 0x8c << 8 | 0xc342 << 16 | (6 | 1 << 8 | 64 << 12) << 32;
    let sample = |count: u128| (14 | 2 << 6 | 1 << 10 | count << 12, 64);
    let trace =
        with_tokens(preamble(Generation::Gfx9), &[(interval, 64), (25 << 4, 16), sample(5), (250 << 4, 16), sample(7)]);
    let counters = decode(&trace, "").counters;
    assert!(counters.iter().all(|sample| (sample.cu, sample.bank) == (2, 1)));
    let series: Vec<_> = counters.iter().map(|sample| (sample.time.0, sample.counts[0])).collect();
    assert_eq!(series, [(92, 5), (156, 0), (1092, 7), (1156, 0)]);
}

#[test]
fn gfx11_dates_a_stall_a_cycle_before_its_report() {
    let tokens = [
        (0b01100 | 1 << 10 | 3 << 13 | 32 << 25, 32), // start: workgroup processor 1, wave 3
        (0b1000 | 6 << 4, 8),                         // 10 cycles
        (0b10100 | 1 << (8 + 3), 24),                 // ready
        (0b1110 | 2 << 4, 8),                         // an execution token, 2 cycles later
        (0b010 | 3 << 4 | 3 << 8 | 11 << 13, 20),     // a transcendental, 3 cycles later
        (0b011 | 7 << 3 | 3 << 7, 12),                // a vector instruction
        (0b10100 | 1 << (8 + 3), 24),                 // which had stalled for a cycle
        (0b00100 | 5 << 5 | 1 << (8 + 3), 24),        // a wait is over
    ];
    let expected = [(9, 6, 10, Category::Valu), (21, 1, 2, Category::Valu), (23, 4, 5, Category::Immediate)];
    assert_eq!(rows(Generation::Gfx11, &tokens), expected);
}

#[test]
fn gfx12_extensions_and_the_other_simd() {
    let tokens = [
        (0b11100 | 1 << 10 | 4 << 15 | 32 << 25 | 9 << 33, 40), // extended start: wave 4, workgroup 9
        (0, 4),                                                 // padding
        (0xf3, 8),                                              // an extension, though it looks like an instruction
        (0b010 | 2 << 3 | 4 << 7 | 141 << 12, 20),              // a matrix instruction of 16 cycles
        (0b010 | 1 << 3 | 190 << 12, 20),                       // vector memory on the other SIMD
    ];
    let decoded = decode(&with_tokens(preamble(Generation::Gfx12), &tokens), "");
    assert_eq!(rows(Generation::Gfx12, &tokens), [(2, 0, 16, Category::Valu)]);
    assert_eq!(decoded.occupancy[0].launch.workgroup, Some(9));
    assert_eq!(decoded.other_simd, [OtherSimd { time: Cycles(3), cycles: 3, category: Category::Vmem }]);
}

#[test]
fn gfx1250_names_waves_by_rank_and_joins_a_scale_load() {
    let start = |wave: u128| (0b01100 | 1 << 10 | wave << 15 | 32 << 25, 32);
    let instruction = |wave: u128, opcode: u128| (0b0010 | 1 << 4 | wave << 7 | opcode << 12, 24);
    let tokens = [
        (0b101_0001 | 1 << 18 | 5 << 20, 24), // cluster 5 begins
        start(0),
        start(1),
        instruction(0, 10),
        instruction(1, 10),
        (0b011 | (4 + 2) << 4, 8), // the second most recent wave, 3 cycles later
        instruction(1, 183),       // loads scales
        instruction(1, 178),       // for this matrix instruction of 8 cycles
    ];
    let valu = |time, cycles| (time, 0, cycles, Category::Valu);
    assert_eq!(rows(Generation::Gfx1250, &tokens), [valu(1, 1), valu(5, 1), valu(2, 1), valu(6, 9)]);
    assert_eq!(decode(&with_tokens(preamble(Generation::Gfx1250), &tokens), "").occupancy[1].launch.cluster, 5);
}

#[test]
fn a_loss_ends_a_trap_and_orphans_a_late_pc() {
    let instruction = |opcode: u128| (0b010 | 1 << 3 | opcode << 12, 20);
    let (start, valu, loss) = ((0b01100 | 1 << 10 | 32 << 25, 32), instruction(10), (1 | 1 << 8 | 50 << 12, 64));
    let pc = (0b010_0001 | u128::from(Listing::LOAD.base.0 + Listing::ENTRY.address) >> 2 << 16, 72);
    let pcs = |tokens: &[_]| {
        let decoded = decode(&with_tokens(preamble(Generation::Gfx12), tokens), "v_nop");
        decoded.lines().map(|line| line.0).collect::<Vec<_>>()
    };
    assert_eq!(pcs(&[start, instruction(5), loss, pc, valu]), [Pc::UNKNOWN; 2]);
    assert_eq!(
        pcs(&[start, instruction(6), loss, instruction(5), pc, valu]),
        [Pc::UNKNOWN, Pc::UNKNOWN, Listing::ENTRY]
    );
}

#[test]
fn an_end_without_a_start_is_reported() {
    let decoded = decode(&with_tokens(preamble(Generation::Gfx9), &[(6 | 3 << 6, 16)]), "");
    assert_eq!(decoded.occupancy[0].change, Change::EndWithoutStart);
    assert_eq!(decoded.kinds(), [ProblemKind::UnstartedWaves { count: 1 }]);
}

#[test]
fn tokens_describe_themselves() {
    let trace = straight(Generation::Gfx12, "s_ttracedata_imm 0x86 \n s_sendmsg 3 \n s_endpgm").bytes;
    let tokens = Tokens::new(&trace).unwrap().filter(|token| !token.is_filler());
    let lines: Vec<_> = tokens.map(|token| format!("{} {token}", token.time.0)).collect();
    let expected = [
        "100 WaveStart CU 1 SIMD 0 slot 0, 32 threads",
        "101 Immediate slot 0",
        "101 DataByte CU 1 SIMD 0 slot 0, 0x86",
        "102 Instruction slot 0, opcode 9 (message)",
        "104 WaveEnd CU 1 SIMD 0 slot 0",
    ];
    assert_eq!(lines[lines.len() - 5..], expected);
}

/// A timestamp that only lets time pass.
fn delay(generation: Generation, cycles: u128) -> (u128, usize) {
    match generation {
        Generation::Gfx10 => (1 | 1 << 14 | cycles << 16, 64),
        Generation::Gfx11 => (1 | cycles << 12, 48),
        _ => (1 | cycles << 12, 64),
    }
}

/// A whole word from wave 3 of workgroup processor 2.
fn data(generation: Generation, value: u128) -> (u128, usize) {
    match generation {
        Generation::Gfx10 | Generation::Gfx11 => (0b110 | 2 << 11 | 3 << 15 | value << 20, 52),
        _ => (0b110 | 2 << 13 | 3 << 17 | value << 22, 56),
    }
}

const BY_SLOT: Needs = Needs { shader_data: ShaderDataNeed::WithWaves, ..Needs::ALL };

#[test]
fn delays_of_every_length_add_up() {
    let delays: Vec<u128> = (0..35).flat_map(|bits| [(1 << bits) - 1, 1 << bits]).cycle().take(3000).collect();
    for generation in Generation::ALL.into_iter().filter(|&generation| generation != Generation::Gfx9) {
        let tokens = delays.iter().flat_map(|&cycles| [delay(generation, cycles), data(generation, 7)]);
        let trace = with_tokens(preamble(generation), &tokens.collect::<Vec<_>>());
        let times: Vec<_> = decode(&trace, "").words.iter().map(|word| u128::from(word.time.0)).collect();
        let gaps: Vec<_> = times.iter().zip([0].iter().chain(&times)).map(|(time, before)| time - before).collect();
        assert!(gaps == delays, "{generation}");
    }
}

#[test]
fn the_trap_handlers_words_keep_their_place_and_mark_no_others() {
    let flagged = |value: u32| value % 100 == 7;
    let token = |value| data(Generation::Gfx12, u128::from(value) | u128::from(flagged(value)) << 32);
    let trace = with_tokens(preamble(Generation::Gfx12), &(0..1000).map(token).collect::<Vec<_>>());
    for needs in [Needs::ALL, BY_SLOT] {
        let words = decode_with(needs, &trace, &mut NoCode).words;
        let found: Vec<_> = words.iter().map(|word| (word.slot, word.value, word.privileged)).collect();
        assert_eq!(found, (0..1000).map(|value| (Slot::new(0, 2, 0, 3), value, flagged(value))).collect::<Vec<_>>());
    }
}

#[test]
fn an_exec_mask_is_no_word_and_an_impossible_slot_is_damage() {
    let word = |value| data(Generation::Gfx11, value);
    let mut tokens = vec![word(1); 200];
    tokens.extend([(word(2).0 | 1 << 14, 52), word(3), (word(4).0 | 31 << 15, 52)]);
    let trace = with_tokens(preamble(Generation::Gfx11), &tokens);
    for needs in [Needs::ALL, BY_SLOT, Needs::default()] {
        let decoded = decode_with(needs, &trace, &mut NoCode);
        let values: Vec<_> = decoded.words.iter().map(|word| word.value).filter(|&value| value != 1).collect();
        assert_eq!(values, if needs == Needs::default() { vec![] } else { vec![3] });
        assert!(matches!(decoded.kinds()[..], [ProblemKind::Garbage { .. }]), "{needs:?}");
    }
}

#[test]
fn a_wave_whose_start_was_lost_gets_the_words_from_its_first_instruction_on() {
    let word = |value: u128| (0b110 | 1 << 7 | 1 << 13 | value << 22, 56);
    let (loss, valu) = ((1 | 1 << 8 | 50 << 12, 64), (0b010 | 1 << 3 | 10 << 12, 20));
    for before in [0, 5, 250, 300] {
        let tokens = [vec![loss], vec![word(1); before], vec![valu], vec![word(2); 400]].concat();
        let decoded = decode_with(BY_SLOT, &with_tokens(preamble(Generation::Gfx12), &tokens), &mut NoCode);
        let values = |words: &[ShaderData]| words.iter().map(|word| word.value).collect::<Vec<_>>();
        assert_eq!((values(&decoded.words), values(&decoded.waves[0].words)), (vec![1; before], vec![2; 400]));
    }
}

use trace_decoder::encode::Listing;
use trace_decoder::*;

use crate::support::*;

fn indices(decoded: &Decoded) -> Vec<Option<u64>> {
    decoded.lines().map(|(pc, _)| (*pc != Pc::UNKNOWN).then(|| (pc.address - Listing::ENTRY.address) / 4)).collect()
}

fn all_of(count: u64) -> Vec<Option<u64>> {
    (0..count).map(Some).collect()
}

#[test]
fn without_code_rows_keep_their_timing() {
    for generation in Generation::ALL {
        let encoded = encode(busy(generation, 2, 3), KERNEL);
        let decoded = decode_with(Needs::ALL, &encoded.bytes, &mut NoCode);
        assert!(
            decoded.lines().map(|line| line.1).eq(encoded.waves.iter().flat_map(|wave| &wave.lines).map(|line| line.1))
        );
        assert!(decoded.lines().all(|(pc, _)| *pc == Pc::UNKNOWN));
        // Once for the entry, the callee and the return address, not once a wave.
        assert_eq!(decoded.kinds(), [0, 9, 7].map(|index| ProblemKind::MissingCode { pc: Listing::pc(index) }));
    }
}

#[test]
fn other_code_gives_no_pc_even_where_it_matched_by_chance() {
    let ran = "s_nop 0 \n v_add_f32 v0, v0, v0 \n v_add_f32 v0, v0, v0 \n s_mov_b32 s0, 0 \n s_endpgm";
    let given = "s_nop 0 \n v_mul_f32 v0, v0, v0 \n ds_read_b32 v0, v0 \n s_mov_b32 s0, 0 \n s_endpgm";
    for generation in Generation::ALL {
        let trace = straight(generation, ran).bytes;
        let decoded = decode(&trace, given);
        let start = Tokens::new(&trace).unwrap().find(|token| token.kind == TokenKind::WaveStart).unwrap();
        assert_eq!(decoded.problems[0].offset, start.bit_offset / 8);
        assert_eq!(indices(&decoded), [None; 5]);
        assert_eq!(decoded.kinds(), [ProblemKind::CodeMismatch { pc: Listing::pc(2) }]);
        assert_eq!(decoded.problems[0].slot, Some(HOME));
    }
}

#[test]
fn an_unknown_mnemonic_is_placed_by_its_neighbours_and_named() {
    let listing = |middle| format!("s_nop 0 \n {middle} \n v_add_f32 v0, v0, v0 \n ds_read_b32 v0, v0 \n s_endpgm");
    let named = [ProblemKind::UnknownInstruction { pc: Listing::pc(1), mnemonic: "quantum_fold".into() }];
    for generation in Generation::ALL {
        let traced = decode(&straight(generation, &listing("v_nop")).bytes, &listing("quantum_fold v0"));
        assert_eq!((indices(&traced), traced.kinds()), (all_of(5), named.to_vec()));
        let silent = decode(&straight(generation, &listing("s_delay_alu 0")).bytes, &listing("quantum_fold v0"));
        assert_eq!((indices(&silent), silent.kinds()), ([0, 2, 3, 4].map(Some).to_vec(), named.to_vec()));
    }
}

#[test]
fn a_barrier_wait_gets_one_row_with_or_without_its_token() {
    let listing = |wait| format!("s_barrier_signal -1 \n {wait} \n s_nop 0 \n s_nop 0 \n").repeat(3) + "s_endpgm";
    for wait in ["s_barrier_wait -1", "s_delay_alu 0"] {
        let mut trace = straight(Generation::Gfx12, &listing(wait)).bytes;
        trace[7] |= 1 << 3;
        let decoded = decode(&trace, &listing("s_barrier_wait -1"));
        assert_eq!((indices(&decoded), decoded.kinds()), (all_of(13), vec![]), "{wait}");
    }
}

#[test]
fn a_barrier_wait_before_a_long_run_of_vector_instructions_keeps_its_token() {
    let listing =
        format!("s_barrier_signal -1 \n s_barrier_wait -1 \n {} s_mov_b32 s0, 0 \n s_endpgm", "v_nop \n".repeat(40));
    let mut trace = straight(Generation::Gfx12, &listing).bytes;
    trace[7] |= 1 << 3;
    let decoded = decode(&trace, &listing);
    assert_eq!((indices(&decoded), decoded.kinds()), (all_of(44), vec![]));
}

#[test]
fn only_a_hint_may_pass_without_a_token() {
    let listing = |middle| format!("v_nop \n {middle} \n v_nop \n s_mov_b32 s0, 0 \n s_endpgm");
    let trace = straight(Generation::Gfx11, &listing("s_delay_alu 0")).bytes;
    assert_eq!(indices(&decode(&trace, &listing("buffer_gl0_inv"))), [0, 2, 3, 4].map(Some));
    assert_eq!(indices(&decode(&trace, &listing("global_load_b32 v0, v1, s[0:1]"))), [None; 4]);
}

#[test]
fn an_end_or_a_call_in_the_wrong_place_is_a_mismatch() {
    for generation in Generation::ALL {
        let ended =
            decode(&straight(generation, "v_nop \n s_endpgm").bytes, "v_nop \n s_sendmsg 1 \n v_nop \n s_endpgm");
        // Only gfx9's end has a token, which passes for the message.
        let last_match = usize::from(generation == Generation::Gfx9);
        assert_eq!(indices(&ended), [None; 2]);
        assert_eq!(ended.kinds(), [ProblemKind::CodeMismatch { pc: Listing::pc(last_match) }]);
        let listing = |first| format!("{first} \n v_nop \n far: s_endpgm");
        let called =
            decode(&straight(generation, &listing("s_call_b64 s[0:1], far")).bytes, &listing("s_mov_b32 s0, 0"));
        assert_eq!(
            (indices(&called), called.kinds()),
            (vec![None, Some(2)], vec![ProblemKind::CodeMismatch { pc: Listing::pc(0) }])
        );
    }
}

#[test]
fn gfx9_neighbours_that_changed_places_are_put_back() {
    let ran = "s_nop 0 \n v_add_f32 v0, v0, v0 \n s_mov_b32 s0, 0 \n s_endpgm";
    let given = "s_nop 0 \n s_mov_b32 s0, 0 \n v_add_f32 v0, v0, v0 \n s_endpgm";
    let decoded = decode(&straight(Generation::Gfx9, ran).bytes, given);
    assert_eq!(indices(&decoded), all_of(4));
    assert_eq!(decoded.waves[0].lines[1].1.category, Category::Salu);
}

#[test]
fn instructions_with_no_active_lane_match_an_immediate() {
    let listing = |middle| format!("s_mov_b32 exec_lo, 0 \n {middle} \n s_mov_b32 exec_lo, -1 \n s_endpgm");
    let decoded =
        decode(&straight(Generation::Gfx11, &listing("s_nop 0")).bytes, &listing("global_store_b32 v0, v1, s[0:1]"));
    assert_eq!((indices(&decoded), decoded.kinds()), (all_of(4), vec![]));
}

#[test]
fn an_end_without_a_token_gets_its_row_even_without_code() {
    let listing = "v_add_f32 v0, v0, v0 \n s_sendmsg 3 \n s_endpgm";
    for generation in Generation::ALL {
        let trace = straight(generation, listing).bytes;
        assert_eq!(indices(&decode(&trace, listing)), all_of(3));
        assert_eq!(indices(&decode(&trace, "")), [None; 3]);
    }
}

#[test]
fn two_instructions_in_one_token_get_their_cycles() {
    let listing = |name| format!("v_nop \n {name} v0, v1 \n s_endpgm");
    let duration = |generation, name| {
        decode(&straight(generation, &listing("v_nop")).bytes, &listing(name)).waves[0].lines[1].1.duration
    };
    assert_eq!(duration(Generation::Gfx1250, "v_mov_b64"), 2);
    assert_eq!(duration(Generation::Gfx9, "v_mov_b64"), 4);
    // Back to back, the scaled form has no room to grow.
    assert_eq!(duration(Generation::Gfx9, "v_mfma_scale_f32_16x16x128_f8f6f4"), 4);
}

#[test]
fn a_source_of_code_cannot_hang_the_decoder() {
    struct Endless(&'static str);
    impl Code for Endless {
        fn instruction(&mut self, _: Pc, text: &mut String) -> Option<u32> {
            text.push_str(self.0);
            Some(0)
        }
    }
    let trace = encode(busy(Generation::Gfx12, 1, 3), KERNEL).bytes;
    for text in ["s_delay_alu 0", "", "s_branch nowhere", "s_branch -1", "mystery", "s_barrier_wait -1"] {
        assert!(!decode_with(Needs::ALL, &trace, &mut Endless(text)).problems.is_empty(), "{text}");
    }
}

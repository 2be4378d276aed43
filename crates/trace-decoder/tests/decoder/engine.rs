use trace_decoder::encode::{Happening, Listing, Plan, Seeded, Synthetic};
use trace_decoder::*;

use crate::support::*;

fn one_wave<'a>(synthetic: &mut Synthetic<'a>, entry: Pc, start: u64) {
    synthetic.run(Plan { start: Cycles(start), ..Plan::new(HOME, entry, Seeded::new(start)) });
}

fn entries(decoded: &Decoded) -> Vec<Pc> {
    decoded.occupancy.iter().filter(|record| record.change == Change::Start).map(|record| record.launch.entry).collect()
}

/// The listing, whatever object is asked for.
struct Anywhere(Listing);

impl Code for Anywhere {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        self.0.instruction(Pc { object: Listing::LOAD.id, ..pc }, text)
    }
}

#[test]
fn a_load_record_may_come_after_its_waves() {
    for generation in Generation::ALL {
        for from_start in [true, false] {
            let mut synthetic = Synthetic::new(generation, HOME);
            one_wave(&mut synthetic, Listing::ENTRY, 100);
            synthetic.at(Cycles(1_000_000), Happening::Load(Load { from_start, ..Listing::LOAD }));
            let encoded = encode(synthetic, KERNEL);
            let decoded = decode(&encoded.bytes, KERNEL);
            let raw = Pc::raw(GpuAddress(Listing::LOAD.base.0 + Listing::ENTRY.address));
            assert_eq!(entries(&decoded), [if from_start { Listing::ENTRY } else { raw }]);
            assert_eq!(decoded.waves == encoded.waves, from_start);
        }
    }
}

#[test]
fn an_address_belongs_to_whatever_was_loaded_there_last() {
    let second = Load { id: LoadId(1 << 40), from_start: false, ..Listing::LOAD };
    let entry = Pc { object: second.id, ..Listing::ENTRY };
    for generation in Generation::ALL {
        for is_unloaded in [true, false] {
            let mut synthetic = loaded(generation);
            one_wave(&mut synthetic, Listing::ENTRY, 100);
            if is_unloaded {
                synthetic.at(Cycles(50_000), Happening::Unload(Listing::LOAD.id));
            }
            synthetic.at(Cycles(60_000), Happening::Load(second));
            one_wave(&mut synthetic, entry, 70_000);
            let mut code = Anywhere(Listing::new(KERNEL));
            let encoded = encode_with(synthetic, &mut code);
            let decoded = decode_with(Needs::ALL, &encoded.bytes, &mut code);
            assert_eq!((entries(&decoded), &decoded.waves), (vec![Listing::ENTRY, entry], &encoded.waves));
            assert_eq!(decoded.events.iter().any(|event| event.kind == EventKind::Unload(LoadId(1))), is_unloaded);
        }
    }
}

#[test]
fn load_records_count_without_the_greeting() {
    let mut encoded = straight(Generation::Gfx9, KERNEL);
    let greeting = encoded.bytes.windows(4).position(|bytes| bytes == b"\0ROC").unwrap();
    encoded.bytes[greeting + 1] = 0;
    assert_eq!(decode(&encoded.bytes, KERNEL).waves, encoded.waves);
}

#[test]
fn clocks_dispatches_and_events_are_reported() {
    for generation in Generation::ALL {
        let mut synthetic = busy(generation, 1, 2);
        let readings = [(40, 1000), (4000, 1200), (4008, 1200), (80_000, 5 << 32)];
        readings.into_iter().for_each(|(time, value)| synthetic.at(Cycles(time), Happening::Clock(value)));
        synthetic.at(Cycles(90_000), Happening::PartialFlush);
        let decoded = decode(&encode(synthetic, KERNEL).bytes, KERNEL);

        let clocks: Vec<_> = decoded.clocks.iter().map(|sample| (sample.time.0, sample.reference)).collect();
        assert_eq!(clocks, [(40, 1000), (4004, 1200), (80_000, 5 << 32)], "the tie is averaged");
        assert_eq!((decoded.summary.reference_hertz, decoded.summary.end), (Some(100_000_000), Cycles(90_000)));
        let kinds: Vec<_> = decoded.events.iter().map(|event| event.kind).collect();
        let [EventKind::Load(Listing::LOAD), EventKind::Dispatch(dispatch), EventKind::PartialFlush] = kinds[..] else {
            panic!("{generation}: {kinds:?}");
        };
        let threads = if generation == Generation::Gfx9 { 64 } else { 32 };
        assert_eq!((dispatch.entry, dispatch.workgroup_size), (Listing::ENTRY, [threads, 1, 1]));
    }
}

#[test]
fn a_scan_finds_dispatches_across_chunks_and_cuts_them_out() {
    let two_kernels = format!("s_endpgm \n {} {KERNEL}", "s_nop 0 \n".repeat(63));
    for generation in Generation::ALL {
        let mut synthetic = loaded(generation);
        [(0, 100), (64, 20_000), (0, 90_000)]
            .into_iter()
            .for_each(|(index, start)| one_wave(&mut synthetic, Listing::pc(index), start));
        let encoded = encode(synthetic, &two_kernels);
        let starts = Tokens::new(&encoded.bytes).unwrap().filter(|token| token.kind == TokenKind::WaveEnd);
        let cut = starts.map(|token| token.bit_offset as usize).next().unwrap();
        let cut = Tokens::new(&encoded.bytes)
            .unwrap()
            .map(|token| token.bit_offset as usize)
            .find(|&bit| bit >= cut && bit % 8 == 0);
        let (first, second) = encoded.bytes.split_at(cut.unwrap() / 8);

        let mut scanner = Scanner::new(Header::parse(first).unwrap());
        scanner.scan(first, |_| {});
        let (before, mut dispatches) = (scanner.clone(), Vec::new());
        scanner.scan(second, |event| dispatches.push(event));
        let [Event { offset: from, kind: EventKind::Dispatch(dispatch), .. }, Event { offset: to, .. }] =
            dispatches[..]
        else {
            panic!("{generation}: {dispatches:?}");
        };
        assert_eq!(dispatch.entry, Listing::pc(64));

        let alone = decode(&before.standalone(second, from as usize..to as usize + 8), &two_kernels);
        let path = |wave: &WholeWave| wave.lines.iter().map(|(pc, row)| (*pc, row.duration)).collect::<Vec<_>>();
        assert_eq!(alone.waves.iter().map(path).collect::<Vec<_>>(), [path(&encoded.waves[1])], "{generation}");
    }
}

#[test]
fn a_header_says_whether_it_is_double_buffered_and_whether_its_gpu_is_sure() {
    let (mi200, mi300, gfx11, gfx12) = (0x11 | 4 << 13, 0x11 | 5 << 13, 0x11 | 3 << 7, 0x11 | 4 << 7);
    for (word, is_double_buffered, is_certain) in [
        (mi200, false, false),
        (mi300 | 1 << 32, true, true),
        (gfx11 | 1 << 43, false, true),
        (gfx12 | 1 << 32, false, true),
        (gfx12 | 1 << 43, true, true),
    ] {
        let header = Header::parse(&u64::to_le_bytes(word)).unwrap();
        assert_eq!((header.is_double_buffered(), header.is_architecture_certain()), (is_double_buffered, is_certain));
    }
}

#[test]
fn a_decoder_keeps_nothing_of_an_earlier_trace_or_of_forgotten_code() {
    let other = "s_mov_b32 s0, 0 \n ds_read_b32 v2, v0 \n s_endpgm";
    for generation in Generation::ALL {
        let (mut decoder, earlier) = (Decoder::new(), encode(busy(generation, 1, 30), KERNEL).bytes);
        let mut decode_again = |trace: &[u8], listing| {
            let mut decoded = Decoded { needs: Needs::ALL, ..Decoded::default() };
            decoder.forget_code();
            decoder.decode(trace, &mut Listing::new(listing), &mut decoded).unwrap();
            (decoded.waves, decoded.words, decoded.problems)
        };
        decode_again(&earlier[..earlier.len() / 2], KERNEL);
        let trace = straight(generation, other).bytes;
        let fresh = decode(&trace, other);
        assert_eq!(decode_again(&trace, other), (fresh.waves, fresh.words, fresh.problems));
    }
}

#[test]
fn words_keep_their_times_over_many_seconds() {
    const MARKERS: &str = "loop: s_ttracedata \n s_ttracedata \n s_cbranch_scc1 loop \n s_endpgm";
    for generation in Generation::ALL {
        let mut synthetic = loaded(generation);
        synthetic.instructions = false;
        for (cu, start) in (1..).zip([100, 1 << 30, (1 << 31) - 40, 1 << 32, 1 << 35]) {
            let script = Seeded::new(start).with_trips(30);
            synthetic.run(Plan { start: Cycles(start), ..Plan::new(Slot::new(0, cu, 0, 0), Listing::ENTRY, script) });
        }
        let encoded = encode(synthetic, MARKERS);
        let needs = Needs { shader_data: ShaderDataNeed::WithWaves, ..Needs::default() };
        assert!(encoded.words.len() > 100 && encoded.words.iter().any(|word| word.time > Cycles(1 << 35)));
        assert_eq!(decode_with(needs, &encoded.bytes, &mut NoCode).words, encoded.words, "{generation}");
    }
}

//! Runs the files in `tests/cases`. Each holds code, tokens spelled bit by bit, and the records that they must give.
//!
//! Nothing here uses the decoder's tables or the encoder, so a wrong table cannot agree with itself. A file has three
//! parts, and `#` starts a comment:
//!
//! ```text
//! [code]                                       one instruction a line, four bytes each, from address 0x1000
//! s_endpgm
//! [tokens]                                     time, kind, length in bits, then each field as FIRST-LAST=VALUE
//! 0 Header 64: 0-12=0x11 13-15=5
//! 4 WaveEnd 16: 0-3=6 4=1
//! [records]                                    as `records` below prints them
//! ```

use std::fmt::Write;
use std::fs;
use std::path::Path;

use trace_decoder::encode::Listing;
use trace_decoder::*;

use crate::support::decode_with;

/// The hardware writes whole lines of this many bytes.
const LINE_BYTES: usize = 32;

/// A listing at the addresses of a trace without load records.
struct Unloaded(Listing);

impl Code for Unloaded {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        self.0.instruction(Pc { object: Listing::LOAD.id, ..pc }, text)
    }
}

fn part<'a>(case: &'a str, name: &str) -> Vec<&'a str> {
    let lines = case.lines().map(|line| line.split('#').next().unwrap().trim()).filter(|line| !line.is_empty());
    lines.skip_while(|&line| line != name).skip(1).take_while(|line| !line.starts_with('[')).collect()
}

fn number(text: &str) -> u128 {
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ => (text, 10),
    };
    u128::from_str_radix(digits, radix).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// The trace, and each token's time and kind.
fn spell(tokens: &[&str]) -> (Vec<u8>, Vec<String>) {
    let (mut nibbles, mut outlines) = (Vec::new(), Vec::new());
    for token in tokens {
        let (head, fields) = token.split_once(':').unwrap();
        let [time, kind, length] = head.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{token}") };
        let mut bits = 0;
        for (range, value) in fields.split_whitespace().map(|field| field.split_once('=').unwrap()) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last, value) = (number(first), number(last), number(value));
            assert!(value >> (last - first) <= 1 && last < number(length), "{range} of {token}");
            bits |= value << first;
        }
        nibbles.extend((0..number(length) / 4).map(|index| (bits >> (4 * index)) as u8 & 15));
        outlines.push(format!("{time} {kind}"));
    }
    let mut trace: Vec<u8> = nibbles.chunks(2).map(|pair| pair[0] | pair.get(1).unwrap_or(&0) << 4).collect();
    // On gfx9 the profiler puts the header in front of the hardware's lines.
    let first_line = if Header::parse(&trace).unwrap().generation == Generation::Gfx9 { Header::SIZE } else { 0 };
    trace.resize(first_line + (trace.len() - first_line).next_multiple_of(LINE_BYTES), 0);
    (trace, outlines)
}

fn records(trace: &[u8], code: &[&str], with_states: bool) -> String {
    let decoded = decode_with(Needs::ALL, trace, &mut Unloaded(Listing::new(&code.join("\n"))));
    let mut text = String::new();
    let mut line = |line: String| writeln!(text, "{line}").unwrap();
    for event in &decoded.events {
        line(match event.kind {
            EventKind::Dispatch(it) => format!(
                "dispatch at {}: {:?} threads, wave{}, {} vgprs, {} sgprs, {} lds bytes, flags {:#b}",
                event.time.0,
                it.workgroup_size,
                it.wave_size,
                it.vgprs,
                it.sgprs,
                it.lds_bytes(Header::parse(trace).unwrap().architecture()),
                it.flags()
            ),
            kind => format!("event at {}: {kind:?}", event.time.0),
        });
    }
    for wave in &decoded.waves {
        line(format!("wave on {} from {} to {}", wave.slot, wave.begin.0, wave.end.unwrap().time.0));
        for (pc, row) in &wave.lines {
            let index = pc.address.checked_sub(Listing::ENTRY.address).map(|offset| offset as usize / 4);
            let instruction = index.map_or("?", |index| code[index].rsplit(": ").next().unwrap());
            let mnemonic = instruction.split(' ').next().unwrap();
            line(format!("{} {:?} stall {} duration {} {mnemonic}", row.time.0, row.category, row.stall, row.duration));
        }
        if with_states {
            let (rows, mut cycles) = (wave.lines.iter().map(|line| line.1).collect::<Vec<_>>(), [0; 5]);
            let mut states = States::new(wave.begin, Header::parse(trace).unwrap().generation);
            states.fold(&rows, wave.end, (), |(), state, length| cycles[state as usize] += length);
            let [_, idle, executing, waiting, stalled] = cycles;
            line(format!("states: idle {idle} executing {executing} waiting {waiting} stalled {stalled}"));
        }
    }
    for word in &decoded.words {
        line(format!("word {:#x} on {} at {}, flags {:#b}", word.value, word.slot, word.time.0, word.flags()));
    }
    for sample in &decoded.counters {
        line(format!("counts {:?} on CU {} bank {} at {}", sample.counts, sample.cu, sample.bank, sample.time.0));
    }
    decoded.clocks.iter().for_each(|sample| line(format!("reference {} at {}", sample.reference, sample.time.0)));
    for record in &decoded.other_simd {
        line(format!("other SIMD: {:?} for {} at {}", record.category, record.cycles, record.time.0));
    }
    decoded.problems.iter().for_each(|problem| line(format!("problem: {:?}", problem.kind)));
    text
}

#[test]
fn spelled_tokens_give_the_expected_records() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    let mut failures = String::new();
    for path in paths {
        let case = fs::read_to_string(&path).unwrap();
        let (trace, outlines) = spell(&part(&case, "[tokens]"));
        let tokens = Tokens::new(&trace).unwrap().take(outlines.len() - 1);
        let cut: Vec<_> = tokens.map(|token| format!("{} {:?}", token.time.0, token.kind)).collect();
        assert_eq!(cut, outlines[1..], "{}", path.display());

        let found = records(&trace, &part(&case, "[code]"), case.contains("\nstates:"));
        let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        if !found.lines().map(words).eq(part(&case, "[records]").into_iter().map(words)) {
            writeln!(failures, "{} gave:\n{found}", path.display()).unwrap();
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

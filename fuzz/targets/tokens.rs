//! A thread trace, through the token list, the quick scan and the decoder.

#![no_main]

use std::collections::BTreeSet;

use trace_decoder::encode::Listing;
use trace_decoder::{
    Decoder, Generation, Header, Needs, Program, Scanner, ShaderData, ShaderDataNeed, Sink, Slot, States, Tokens,
    WaveSegment,
};

/// Checks what consumers rely on.
struct Checker {
    needs: Needs,
    open: BTreeSet<Slot>,
    rows: usize,
    words: Vec<ShaderData>,
}

impl Sink for Checker {
    fn needs(&self) -> Needs {
        self.needs
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        assert_eq!(self.open.insert(segment.wave.slot), segment.is_first, "a slot's waves come one after the other");
        assert!(segment.rows.iter().all(|row| row.site.index() < program.site_count()));
        States::new(segment.wave.begin, Generation::Gfx9).extend(segment.rows, segment.end, |_, _| {});
        self.rows += segment.rows.len();
        self.words.extend(segment.shader_data);
        if segment.end.is_some() {
            self.open.remove(&segment.wave.slot);
        }
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        self.words.extend(words);
    }
}

libfuzzer_sys::fuzz_target!(|trace: &[u8]| {
    let Ok(header) = Header::parse(trace) else { return };
    assert!(Tokens::new(trace).unwrap().count() <= 2 * trace.len());

    let scanner = Scanner::new(header);
    scanner.clone().scan(trace, |event| assert!(event.offset < trace.len() as u64));
    assert_eq!(Header::parse(&scanner.standalone(trace, trace.len() / 2..trace.len())), Ok(header));

    let mut code = Listing::new(include_str!("kernel.s"));
    let mut decoder = Decoder::new();
    let markers = Needs { shader_data: ShaderDataNeed::Batched, ..Needs::default() };
    let mut in_order = None;
    for needs in [Needs::ALL, Needs { shader_data: ShaderDataNeed::WithWaves, ..Needs::ALL }, markers] {
        let mut checker = Checker { needs, open: BTreeSet::new(), rows: 0, words: Vec::new() };
        decoder.decode(trace, &mut code, &mut checker).unwrap();
        assert!(checker.open.is_empty(), "every wave ends");
        assert!(checker.rows <= 64 * trace.len(), "rows out of proportion to the input");
        if needs.instructions {
            checker.words.sort_by_key(|word| word.slot);
            let first = in_order.get_or_insert_with(|| checker.words.clone());
            assert_eq!(*first, checker.words, "sorting by slot keeps each slot's words, in order");
        }
    }
});

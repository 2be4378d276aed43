//! A thread trace, through the token list, the quick scan, and the decoder on one thread and on several.

#![no_main]

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use trace_decoder::encode::Listing;
use trace_decoder::{
    Decoder, Generation, Header, Lane, Needs, Occupancy, Pass, Problem, Program, Scanner, ShaderData, ShaderDataNeed,
    Sink, Slot, States, Tokens, WaveSegment,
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
        States::new(segment.wave.begin, Generation::Gfx9).fold(segment.rows, segment.end, (), |(), _, _| {});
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

/// Sums up the calls that it gets, in their order.
#[derive(Default)]
struct Digest(DefaultHasher);

impl Sink for Digest {
    fn needs(&self) -> Needs {
        Needs { shader_data: ShaderDataNeed::WithWaves, ..Needs::ALL }
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        (segment.wave.number, segment.end.map(|end| end.time)).hash(&mut self.0);
        for row in segment.rows {
            (row.time, row.duration, row.stall, row.category, program.site(row.site).pc).hash(&mut self.0);
        }
        self.shader_data(segment.shader_data);
    }

    fn occupancy(&mut self, record: &Occupancy) {
        (record.time, record.slot, record.launch.entry).hash(&mut self.0);
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        words.iter().for_each(|word| (word.time, word.slot, word.value).hash(&mut self.0));
    }

    fn problem(&mut self, problem: Problem) {
        (problem.offset, problem.time).hash(&mut self.0);
    }
}

/// Repeats the tokens of `trace` until they fill two chunks, of which the second has two pieces.
fn check_threads(trace: &[u8], code: &mut Listing) {
    const SEAM: usize = 256 << 10;
    let (header, tokens) = trace.split_at(Header::SIZE);
    let long = Vec::from_iter(header.iter().chain(tokens.iter().cycle()).copied().take(3 * SEAM + 9000));
    let (mut alone, mut together) = (Digest::default(), Digest::default());
    let summary = workers::with_threads(3, || {
        let pass = Pass { chunk_bytes: Some(2 * SEAM), ..Pass::default() };
        Decoder::new().decode_with(&long, vec![Lane { code, sink: &mut together }], pass)
    });
    assert_eq!(Decoder::new().decode(&long, code, &mut alone), summary);
    assert_eq!(alone.0.finish(), together.0.finish(), "threads change no call");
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
    // It takes a hundred times as long as the rest.
    if trace.len() % 64 == 63 {
        check_threads(trace, &mut code);
    }
});

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use trace_decoder::encode::{Listing, Plan, Seeded, Synthetic, Truth};
use trace_decoder::*;

pub const HOME: Slot = Slot::new(0, 1, 0, 0);
/// On another compute unit, so not traced.
pub const AWAY: Slot = Slot::new(0, 2, 1, 3);

/// A loop with a load, a wait, a call and markers.
pub const KERNEL: &str = "
    s_load_dword s0, s[4:5], 0x0
    loop: global_load_dword v0, v[0:1], off
    v_add_f32 v1, v1, v1
    s_waitcnt vmcnt(0)
    s_mov_b32 m0, 6
    s_ttracedata
    s_call_b64 s[30:31], helper
    s_cbranch_scc1 loop
    s_endpgm
    helper: ds_read_b32 v2, v0
    v_mul_f32 v2, v2, v2
    s_setpc_b64 s[30:31]";

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn generations() -> impl Strategy<Value = Generation> {
    prop::sample::select(&Generation::ALL[..])
}

/// A row as tests compare it: by address rather than by site.
pub type Line = (Pc, Row);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct WholeWave {
    pub slot: Slot,
    pub begin: Cycles,
    pub lines: Vec<Line>,
    pub words: Vec<ShaderData>,
    pub end: Option<WaveEnd>,
}

#[derive(Debug, Default)]
pub struct Decoded {
    pub needs: Needs,
    /// By slot, then in order.
    pub waves: Vec<WholeWave>,
    pub context_switches: u64,
    pub longest_segment: usize,
    pub occupancy: Vec<Occupancy>,
    pub words: Vec<ShaderData>,
    pub clocks: Vec<ClockSample>,
    pub counters: Vec<CounterSample>,
    pub other_simd: Vec<OtherSimd>,
    pub events: Vec<Event>,
    pub problems: Vec<Problem>,
    pub summary: Summary,
}

impl Decoded {
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.waves.iter().flat_map(|wave| &wave.lines)
    }

    pub fn kinds(&self) -> Vec<ProblemKind> {
        self.problems.iter().map(|problem| problem.kind.clone()).collect()
    }
}

impl Sink for Decoded {
    fn needs(&self) -> Needs {
        self.needs
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let Wave { slot, begin, context_switches, .. } = *segment.wave;
        let is_open = self.waves.iter().any(|wave| wave.slot == slot && wave.end.is_none());
        assert_ne!(is_open, segment.is_first, "a slot's waves never interleave");
        if segment.is_first {
            self.waves.push(WholeWave { slot, begin, ..WholeWave::default() });
        }
        let wave = self.waves.iter_mut().rfind(|wave| wave.slot == slot).unwrap();
        wave.lines
            .extend(segment.rows.iter().map(|row| (program.site(row.site).pc, Row { site: SiteId::UNKNOWN, ..*row })));
        wave.words.extend(segment.shader_data);
        wave.end = segment.end;
        self.context_switches += segment.end.map_or(0, |_| context_switches.into());
        self.longest_segment = self.longest_segment.max(segment.rows.len()).max(segment.shader_data.len());
    }

    fn occupancy(&mut self, record: &Occupancy) {
        self.occupancy.push(*record);
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        self.words.extend(words);
    }

    fn clock(&mut self, sample: ClockSample) {
        self.clocks.push(sample);
    }

    fn counters(&mut self, sample: &CounterSample) {
        self.counters.push(*sample);
    }

    fn other_simd(&mut self, records: &[OtherSimd]) {
        self.other_simd.extend(records);
    }

    fn event(&mut self, event: &Event) {
        self.events.push(*event);
    }

    fn problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }
}

pub fn decode_with(needs: Needs, trace: &[u8], code: &mut dyn Code) -> Decoded {
    let mut decoded = Decoded { needs, ..Decoded::default() };
    decoded.summary = Decoder::new().decode(trace, code, &mut decoded).unwrap();
    assert!(decoded.waves.iter().all(|wave| wave.end.is_some()), "every wave gets a last segment");
    decoded.waves.sort_by_key(|wave| wave.slot);
    decoded
}

pub fn decode(trace: &[u8], listing: &str) -> Decoded {
    decode_with(Needs::ALL, trace, &mut Listing::new(listing))
}

pub struct Encoded {
    pub bytes: Vec<u8>,
    /// The traced waves, by slot and then in order, without their words.
    pub waves: Vec<WholeWave>,
    /// By slot, then in order.
    pub words: Vec<ShaderData>,
}

pub fn encode_with(synthetic: Synthetic<'_>, code: &mut dyn Code) -> Encoded {
    let (mut bytes, mut words) = (Vec::new(), Vec::new());
    let mut slots = BTreeMap::<Slot, Vec<WholeWave>>::new();
    let record = |truth| match truth {
        Truth::Start { slot, time } => {
            slots.entry(slot).or_default().push(WholeWave { slot, begin: time, ..WholeWave::default() })
        }
        Truth::Row { slot, pc, row } => slots.get_mut(&slot).unwrap().last_mut().unwrap().lines.push((pc, row)),
        Truth::End { slot, time } => {
            slots.get_mut(&slot).unwrap().last_mut().unwrap().end = Some(WaveEnd { time, cut_off: false })
        }
        Truth::Word(word) => words.push(word),
    };
    synthetic.write(code, &mut bytes, record).unwrap();
    let header = Header::parse(&bytes).unwrap();
    let mut waves: Vec<_> = slots.into_values().flatten().filter(|wave| header.traces(wave.slot)).collect();
    if header.generation == Generation::Gfx9 {
        waves.iter_mut().flat_map(|wave| &mut wave.end).for_each(|end| end.time = end.time + 4);
    }
    words.sort_by_key(|word| word.slot);
    Encoded { bytes, waves, words }
}

pub fn encode(synthetic: Synthetic<'_>, listing: &str) -> Encoded {
    encode_with(synthetic, &mut Listing::new(listing))
}

pub fn loaded<'a>(generation: Generation) -> Synthetic<'a> {
    let mut synthetic = Synthetic::new(generation, HOME);
    synthetic.load(Listing::LOAD);
    synthetic
}

/// `waves` waves of `trips` trips in each of two traced slots and one other.
pub fn busy<'a>(generation: Generation, waves: u64, trips: u64) -> Synthetic<'a> {
    let mut synthetic = loaded(generation);
    for (seed, slot) in (0..).zip([HOME, Slot::new(0, 1, 0, 7), AWAY]) {
        synthetic.run(Plan { waves, ..Plan::new(slot, Listing::ENTRY, Seeded::new(seed).with_trips(trips)) });
    }
    synthetic
}

/// One wave, with no extra time anywhere and no branch taken.
pub fn straight(generation: Generation, listing: &str) -> Encoded {
    let mut synthetic = loaded(generation);
    synthetic.run(Plan::new(HOME, Listing::ENTRY, |_: &encode::Visit<'_>, _| false));
    encode(synthetic, listing)
}

/// Appends tokens, given as their bits and their width, to `trace`.
pub fn with_tokens(mut trace: Vec<u8>, tokens: &[(u128, usize)]) -> Vec<u8> {
    let mut nibbles: Vec<u8> =
        tokens.iter().flat_map(|&(bits, width)| (0..width / 4).map(move |at| (bits >> (4 * at)) as u8 & 15)).collect();
    nibbles.resize(nibbles.len().next_multiple_of(64), 0);
    trace.extend(nibbles.chunks_exact(2).map(|pair| pair[0] | pair[1] << 4));
    trace
}

/// The header of a trace of [`HOME`], and the load record of the listing.
pub fn preamble(generation: Generation) -> Vec<u8> {
    encode(loaded(generation), "").bytes
}

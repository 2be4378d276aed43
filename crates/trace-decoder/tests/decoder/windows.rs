//! Windows of time, held against the whole pass.

use std::collections::BTreeMap;
use std::ops::Range;

use proptest::prelude::*;
use trace_decoder::encode::{Happening, Listing, Plan, Script, Timing, Visit};
use trace_decoder::*;

use crate::support::*;

#[derive(Default)]
struct Rows {
    needs: Needs,
    /// By the wave's number.
    waves: BTreeMap<u64, (Slot, Cycles, Launch, Vec<Line>)>,
    bytes_read: usize,
}

impl Rows {
    fn within(&self, times: &Range<Cycles>) -> Vec<(u64, Slot, Cycles, Launch, Line)> {
        let waves = self.waves.iter().flat_map(|(&number, &(slot, begin, launch, ref lines))| {
            let lines = lines.iter().filter(|(_, row)| row.time < times.end && row.end() >= times.start);
            lines.map(move |&line| (number, slot, begin, launch, line))
        });
        waves.collect()
    }
}

impl Sink for Rows {
    fn needs(&self) -> Needs {
        self.needs
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let Wave { number, slot, begin, launch, .. } = *segment.wave;
        let lines = segment.rows.iter().map(|row| (program.site(row.site).pc, Row { site: SiteId::UNKNOWN, ..*row }));
        self.waves.entry(number).or_insert((slot, begin, launch, Vec::new())).3.extend(lines);
    }

    fn release(&mut self, bytes: Range<usize>) {
        self.bytes_read += bytes.len();
    }
}

fn whole_pass(trace: &[u8], shader_data: ShaderDataNeed) -> (Rows, Index, Cycles) {
    let (mut rows, mut index) =
        (Rows { needs: Needs { shader_data, ..Needs::ALL }, ..Rows::default() }, Index::default());
    let pass = Pass { index: Some(&mut index), ..Pass::default() };
    let summary = Decoder::new()
        .decode_with(trace, vec![Lane { code: &mut Listing::new(KERNEL), sink: &mut rows }], pass)
        .unwrap();
    (rows, index, summary.end)
}

fn window(trace: &[u8], index: &Index, times: &Range<Cycles>) -> Rows {
    let mut rows = Rows::default();
    Decoder::new().window(trace, index, times.clone(), &mut Listing::new(KERNEL), &mut rows).unwrap();
    rows
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn a_window_has_the_rows_of_the_whole_pass(
        generation in generations(),
        shader_data in prop::sample::select(&[ShaderDataNeed::None, ShaderDataNeed::WithWaves][..]),
        trips in prop::sample::select(&[3, 200, u64::MAX][..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
        windows in prop::collection::vec((any::<prop::sample::Index>(), 1..100_000u64), 6),
    ) {
        let mut synthetic = busy(generation, u64::MAX, trips);
        synthetic.size_limit = 800 << 10;
        synthetic.at(Cycles(300_000), Happening::Loss(500));
        let mut trace = encode(synthetic, KERNEL).bytes;
        for (index, byte) in edits {
            *index.get_mut(&mut trace[Header::SIZE..]) = byte;
        }
        let (whole, index, end) = whole_pass(&trace, shader_data);
        prop_assert!((1..trace.len() / 30).contains(&index.bytes()));
        for (start, length) in windows {
            let start = Cycles(start.index(end.0 as usize) as u64);
            let times = start..start + length;
            prop_assert!(window(&trace, &index, &times).within(&times) == whole.within(&times));
        }
    }
}

/// Its first wait lasts this many cycles.
struct Sleeper(u32);

impl Script for Sleeper {
    fn is_taken(&mut self, _: &Visit<'_>, _: Pc) -> bool {
        false
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        Timing { stall: if visit.text.starts_with("s_waitcnt") { self.0 } else { 0 }, ..Timing::default() }
    }
}

#[test]
fn a_wait_that_spans_the_trace_is_found_without_reading_all_of_it() {
    for generation in [Generation::Gfx9, Generation::Gfx12] {
        let sleeper = Slot::new(0, 1, 0, 3);
        let mut synthetic = busy(generation, 300, 100);
        synthetic.run(Plan::new(sleeper, Listing::ENTRY, Sleeper(50_000_000)));
        let trace = encode(synthetic, KERNEL).bytes;
        let (whole, index, _) = whole_pass(&trace, ShaderDataNeed::None);

        let times = Cycles(2_000_000)..Cycles(2_010_000);
        let rows = window(&trace, &index, &times);
        let found = rows.within(&times);
        assert!(found.iter().any(|&(_, slot, .., (_, row))| slot == sleeper && row.stall >= 50_000_000));
        assert!(found.len() > 100 && found == whole.within(&times));
        assert!(rows.bytes_read < trace.len() / 2, "{} of {}", rows.bytes_read, trace.len());
        assert!(window(&trace, &Index::default(), &times).within(&times) == found);
    }
}

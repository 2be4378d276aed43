//! How much of each instruction's time other work on its SIMD covered, as AMD's header defines it.
//!
//! There are four pipes, ranked matrix, VALU, vector memory, scalar. Any busy pipe hides idle and stalled cycles, and
//! only one of higher rank hides the cycles of issue.

use std::collections::BTreeMap;
use std::ops::Range;

use gpu_table::Class;
use trace_decoder::{Category, OtherSimd, Program, Row, SiteId, Slot, WaveSegment};

use crate::{abi, convert};

/// Highest rank first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pipe {
    Matrix,
    Valu,
    VectorMemory,
    Scalar,
    None,
}

impl Pipe {
    fn of(category: Category, class: Class) -> Pipe {
        match category {
            Category::Valu if class == Class::Matrix => Pipe::Matrix,
            Category::Valu => Pipe::Valu,
            Category::Vmem | Category::Lds | Category::Flat => Pipe::VectorMemory,
            Category::Smem | Category::Salu => Pipe::Scalar,
            _ => Pipe::None,
        }
    }
}

/// The cycles in which some pipe was busy: sorted stretches that do not touch, each with the sum of those before it.
struct Busy(Vec<(Range<u64>, u64)>);

impl Busy {
    fn new(mut stretches: Vec<Range<u64>>) -> Busy {
        stretches.sort_unstable_by_key(|stretch| stretch.start);
        let mut merged: Vec<(Range<u64>, u64)> = Vec::new();
        for stretch in stretches {
            match merged.last_mut() {
                Some((last, _)) if stretch.start <= last.end => last.end = last.end.max(stretch.end),
                Some(&mut (Range { start, end }, before)) => merged.push((stretch, before + (end - start))),
                None => merged.push((stretch, 0)),
            }
        }
        Busy(merged)
    }

    fn within(&self, cycles: Range<u64>) -> u64 {
        let before = |time: u64| {
            let begun = &self.0[..self.0.partition_point(|(stretch, _)| stretch.start < time)];
            begun.last().map_or(0, |(stretch, before)| before + (stretch.end.min(time) - stretch.start))
        };
        before(cycles.end).saturating_sub(before(cycles.start))
    }
}

struct Execution {
    row: Row,
    /// When the wave's instruction before it ended.
    idle_from: u64,
    pipe: Pipe,
}

/// Holds all rows of one trace, since a later wave may hide an earlier one's time.
#[derive(Default)]
pub(crate) struct HiddenLatency {
    by_simd: BTreeMap<u8, Vec<Execution>>,
    other_simd: Vec<Range<u64>>,
    last_ends: BTreeMap<Slot, u64>,
}

impl HiddenLatency {
    pub(crate) fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let last_end = self.last_ends.entry(segment.wave.slot).or_default();
        if segment.is_first {
            *last_end = segment.wave.begin.0;
        }
        self.by_simd.entry(segment.wave.slot.simd()).or_default().extend(segment.rows.iter().map(|&row| Execution {
            row,
            idle_from: std::mem::replace(last_end, row.end().0),
            pipe: Pipe::of(row.category, program.site(row.site).kind.class()),
        }));
    }

    pub(crate) fn other_simd(&mut self, records: &[OtherSimd]) {
        self.other_simd.extend(records.iter().map(|record| record.time.0..record.time.0 + u64::from(record.cycles)));
    }

    /// A record for each SIMD and PC, in that order.
    pub(crate) fn finish(self, program: &Program) -> Vec<abi::HiddenLatency> {
        let mut records = BTreeMap::new();
        for (&simd, executions) in &self.by_simd {
            let issue = |row: &Row| row.issued().0..row.end().0.max(row.issued().0);
            let busy_above = [Pipe::Matrix, Pipe::Valu, Pipe::VectorMemory, Pipe::Scalar, Pipe::None].map(|pipe| {
                let own = executions.iter().filter(|it| it.pipe < pipe).map(|it| issue(&it.row));
                Busy::new(own.chain(self.other_simd.iter().filter(|_| Pipe::VectorMemory < pipe).cloned()).collect())
            });
            let any = &busy_above[Pipe::None as usize];
            for Execution { row, idle_from, pipe } in executions.iter().filter(|it| it.row.site != SiteId::UNKNOWN) {
                let pc = program.site(row.site).pc;
                let record = records.entry((simd, pc)).or_insert_with(|| convert::no_hidden_latency(pc, simd));
                record.idle += any.within(*idle_from..row.time.0);
                record.stall += any.within(row.time.0..row.issued().0);
                record.issue += busy_above[*pipe as usize].within(issue(row));
            }
        }
        records.into_values().collect()
    }
}

//! How a trace is cut into tiles, and what it takes to make them.

use std::io;
use std::ops::Range;

use capture::{Capture, Reader};
use trace_decoder::Cycles;

use super::budget::TILE_ITEMS;
use super::close_up::{CloseUp, Cutout};
use super::columns::Columns;
use super::span_log::{Block, SpanLog};
use super::stretch::{RowOrigin, Stretch};
use super::{document, tile};
use crate::{Error, Result};

/// Waves that meet at a barrier just before a tile's end may leave it this much later.
const LEAD_OUT: u64 = 64;

/// How much a tile holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub instructions: u64,
    pub spans: u64,
}

impl Load {
    pub fn plus(self, other: Load) -> Load {
        Load { instructions: self.instructions + other.instructions, spans: self.spans + other.spans }
    }
}

#[derive(Debug)]
pub(super) struct Tiling {
    /// Tile `n` reaches from `cuts[n]` to `cuts[n + 1]`. There is at least one.
    pub cuts: Vec<u64>,
    pub loads: Vec<Load>,
    origin: RowOrigin,
    blocks: Vec<Block>,
}

impl Tiling {
    /// `counts` has how many instructions, and how many spans, begin in each column.
    pub fn new(mut counts: [Columns<1>; 2], time: Range<u64>, origin: RowOrigin, blocks: Vec<Block>) -> Tiling {
        let (mut cuts, mut loads, mut load) = (vec![time.start], Vec::new(), Load::default());
        let width = counts[0].width().max(counts[1].width());
        counts.iter_mut().for_each(|columns| columns.widen_to(width));
        for column in 0..counts[0].sums().len().max(counts[1].sums().len()) {
            let [instructions, spans] = counts.each_ref().map(|it| it.sums().get(column).map_or(0, |&[count]| count));
            let begin = column as u64 * width;
            if load.instructions + load.spans >= TILE_ITEMS && begin > time.start && begin < time.end {
                cuts.push(begin);
                loads.push(std::mem::take(&mut load));
            }
            load = load.plus(Load { instructions, spans });
        }
        cuts.push(time.end);
        loads.push(load);
        Tiling { cuts, loads, origin, blocks }
    }

    /// The tiles that a stretch of time touches.
    pub fn tiles_of(&self, time: Range<u64>) -> Range<usize> {
        let tile_at = |time| self.cuts[1..self.loads.len()].partition_point(|&cut| cut <= time);
        tile_at(time.start)..tile_at(time.end) + 1
    }
}

/// The tilings of a capture's first traces, by trace index.
pub(super) struct Tiles {
    pub tilings: Vec<Tiling>,
    pub log: SpanLog,
}

impl Tiles {
    /// Makes and packs some tiles of one trace.
    pub fn make(
        &self,
        capture: &Capture,
        reader: &mut Reader,
        trace: usize,
        tiles: Range<usize>,
    ) -> Result<Vec<Vec<u8>>> {
        let Tiling { cuts, origin, blocks, .. } = &self.tilings[trace];
        // The tile before holds the loads that the first waits are for.
        let time = Cycles(cuts[tiles.start.saturating_sub(1)])..Cycles(cuts[tiles.end].saturating_add(LEAD_OUT));
        let stretch = Stretch::read(capture, reader, &capture.traces()[trace], origin, time)?;
        let make = |tile: usize| {
            let time = cuts[tile]..cuts[tile + 1];
            Ok(document::gzip(&tile::encode(&stretch, &self.log.read(blocks, &time)?, &time)))
        };
        tiles.map(make).collect::<io::Result<_>>().map_err(temporary_file_error)
    }

    /// Makes and packs a close-up of one trace.
    pub fn close_up(&self, capture: &Capture, reader: &mut Reader, trace: usize, cutout: Cutout) -> Result<Vec<u8>> {
        let Tiling { origin, blocks, .. } = &self.tilings[trace];
        let (time, mut close_up) = (cutout.time.clone(), CloseUp::new(cutout));
        close_up.add_waves(capture, reader, &capture.traces()[trace], origin)?;
        self.log.for_each(blocks, &time, |slice| close_up.add_slice(slice)).map_err(temporary_file_error)?;
        Ok(document::gzip(&close_up.encode()))
    }
}

pub(super) fn temporary_file_error(cause: io::Error) -> Error {
    Error::Write { path: std::env::temp_dir(), cause }
}

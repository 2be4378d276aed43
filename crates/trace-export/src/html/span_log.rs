//! Every span of a capture, kept so that those of any stretch of time can be read back.
//!
//! Instructions can be decoded again from the middle of a trace. Spans cannot, since they depend on all the markers and
//! calls before. They take a few bytes each, in memory while they are few and then in a temporary file without a name.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::SpooledTempFile;

use super::samples::Slice;
use super::varint::{Reader, Writer};

const MOST_IN_MEMORY: usize = 16 << 20;
const BLOCK_BYTES: usize = 64 << 10;
/// Spans share a block only if their lengths are within this many doublings. Otherwise one long span in each block
/// would make them all reach into every stretch.
const DOUBLINGS: u32 = 4;

pub(super) struct SpanLog(Mutex<SpooledTempFile>);

/// Where some spans of one trace lie in the log.
#[derive(Debug)]
pub(super) struct Block {
    time: Range<u64>,
    bytes: Range<u64>,
}

impl SpanLog {
    pub fn new() -> SpanLog {
        SpanLog(Mutex::new(SpooledTempFile::new(MOST_IN_MEMORY)))
    }

    /// For the spans of one trace.
    pub fn writer(&self) -> LogWriter<'_> {
        LogWriter { log: self, open: Default::default(), blocks: Ok(Vec::new()) }
    }

    /// The spans of `blocks` that touch `time`, by slot, depth and time.
    pub fn read(&self, blocks: &[Block], time: &Range<u64>) -> io::Result<Vec<Slice>> {
        let mut slices = Vec::new();
        self.for_each(blocks, time, |slice| slices.push(slice))?;
        slices.sort_unstable();
        Ok(slices)
    }

    /// The same in no order.
    pub fn for_each(&self, blocks: &[Block], time: &Range<u64>, mut each: impl FnMut(Slice)) -> io::Result<()> {
        for block in blocks.iter().filter(|block| block.time.start <= time.end && block.time.end >= time.start) {
            let mut packed = vec![0; (block.bytes.end - block.bytes.start) as usize];
            let mut file = self.file();
            file.seek(SeekFrom::Start(block.bytes.start))?;
            file.read_exact(&mut packed)?;
            drop(file);

            let bytes = snap::raw::Decoder::new().decompress_vec(&packed)?;
            let (mut reader, mut end) = (Reader(&bytes), 0u64);
            while !reader.0.is_empty() {
                end = end.wrapping_add(reader.signed());
                let [length, slot, depth, scope, flags, trip] = std::array::from_fn(|_| reader.number());
                let (slot, depth, scope, flags) = (slot as u16, depth as u8, scope as u32, flags as u8);
                if end - length <= time.end && end >= time.start {
                    each(Slice { slot, depth, begin: end - length, end, scope, flags, trip });
                }
            }
        }
        Ok(())
    }

    fn append(&self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let packed = snap::raw::Encoder::new().compress_vec(bytes)?;
        let mut file = self.file();
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(&packed)?;
        Ok(start..start + packed.len() as u64)
    }

    fn file(&self) -> MutexGuard<'_, SpooledTempFile> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct LogWriter<'a> {
    log: &'a SpanLog,
    open: [OpenBlock; (u64::BITS / DOUBLINGS) as usize],
    blocks: io::Result<Vec<Block>>,
}

#[derive(Default)]
struct OpenBlock {
    writer: Writer,
    time: Option<Range<u64>>,
    last_end: u64,
}

impl LogWriter<'_> {
    #[inline]
    pub fn push(&mut self, slice: &Slice) {
        let length = slice.end - slice.begin;
        let class = (length.max(1).ilog2() / DOUBLINGS) as usize;
        let OpenBlock { writer, time, last_end } = &mut self.open[class];
        writer.signed(slice.end.wrapping_sub(std::mem::replace(last_end, slice.end)));
        for number in
            [length, slice.slot.into(), slice.depth.into(), slice.scope.into(), slice.flags.into(), slice.trip]
        {
            writer.number(number);
        }
        let time = time.get_or_insert(slice.begin..slice.end);
        *time = time.start.min(slice.begin)..time.end.max(slice.end);
        if writer.0.len() >= BLOCK_BYTES {
            self.close(class);
        }
    }

    fn close(&mut self, class: usize) {
        if let (OpenBlock { writer, time: Some(time), .. }, Ok(blocks)) =
            (std::mem::take(&mut self.open[class]), &mut self.blocks)
        {
            match self.log.append(&writer.0) {
                Ok(bytes) => blocks.push(Block { time, bytes }),
                Err(error) => self.blocks = Err(error),
            }
        }
    }

    pub fn finish(mut self) -> io::Result<Vec<Block>> {
        (0..self.open.len()).for_each(|class| self.close(class));
        self.blocks
    }
}

#[test]
fn gives_back_the_spans_that_touch_a_stretch() {
    let slice = |depth, begin, end| Slice { slot: 3, depth, begin, end, scope: 300, flags: 1, trip: begin / 10 };
    let log = SpanLog::new();
    let mut writer = log.writer();
    (0..100_000).for_each(|call| writer.push(&slice(1, call * 10, call * 10 + 4)));
    writer.push(&slice(0, 0, 1 << 40));
    let blocks = writer.finish().unwrap();
    assert!(blocks.len() > 10);
    let expected = [slice(0, 0, 1 << 40), slice(1, 500_000, 500_004), slice(1, 500_010, 500_014)];
    assert_eq!(log.read(&blocks, &(500_002..500_015)).unwrap(), expected);
}

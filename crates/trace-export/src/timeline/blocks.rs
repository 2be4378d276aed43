//! Passes one trace's part of a timeline on to the file, block by block.

use std::io::{self, Write};

use crate::ordered::Ordered;
use crate::tasks::Tasks;

/// Perfetto takes compressed packets of up to twice this.
pub(super) const BLOCK_BYTES: usize = 256 << 10;
/// Compressing takes longer than all the rest, so it starts only once a part is large.
const PLAIN_BLOCKS: usize = 16;

/// Turns a block into a smaller one that means the same.
pub(super) type Compress = fn(&[u8]) -> io::Result<Vec<u8>>;

pub(super) struct Blocks<'a, W> {
    output: &'a Ordered<W>,
    part: usize,
    count: usize,
    compress: Option<Compress>,
    tasks: Tasks<Vec<u8>>,
}

impl<'a, W: Write> Blocks<'a, W> {
    pub fn new(output: &'a Ordered<W>, part: usize, compress: Option<Compress>) -> Self {
        Blocks { output, part, count: 0, compress, tasks: Tasks::new() }
    }

    /// Empties `block`.
    pub fn add(&mut self, block: &mut Vec<u8>) -> io::Result<()> {
        self.count += 1;
        let Some(compress) = self.compress.filter(|_| self.count > PLAIN_BLOCKS) else {
            return self.output.append(self.part, block.drain(..).as_slice(), false);
        };
        let block = std::mem::replace(block, Vec::with_capacity(block.capacity()));
        let earlier = self.tasks.start(move || compress(&block))?;
        earlier.map_or(Ok(()), |earlier| self.output.append(self.part, &earlier, false))
    }

    pub fn finish(mut self, last: &[u8]) -> io::Result<()> {
        while let Some(block) = self.tasks.oldest()? {
            self.output.append(self.part, &block, false)?;
        }
        self.output.append(self.part, last, true)
    }
}

//! One output that many threads write, in parts whose order does not depend on which thread is faster.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

/// Joins parts 0, 1, 2 and so on. The part whose turn it is goes straight out; later ones wait in a scratch file.
pub(crate) struct Ordered<W>(Mutex<Joiner<W>>);

struct Joiner<W> {
    output: W,
    turn: usize,
    waiting: BTreeMap<usize, Waiting>,
    scratch_folder: PathBuf,
    scratch: Option<File>,
    scratch_length: u64,
}

#[derive(Default)]
struct Waiting {
    /// Offsets and lengths in the scratch file.
    blocks: Vec<(u64, usize)>,
    is_complete: bool,
}

impl<W: Write> Ordered<W> {
    pub fn new(output: W, scratch_folder: PathBuf) -> Self {
        let waiting = BTreeMap::new();
        Ordered(Mutex::new(Joiner { output, turn: 0, waiting, scratch_folder, scratch: None, scratch_length: 0 }))
    }

    /// Adds `bytes` to a part. Every part must get a last block, even an empty one.
    pub fn append(&self, part: usize, bytes: &[u8], is_last: bool) -> io::Result<()> {
        let mut joiner = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if part != joiner.turn {
            return joiner.put_aside(part, bytes, is_last);
        }
        joiner.output.write_all(bytes)?;
        if is_last { joiner.pass_turn() } else { Ok(()) }
    }
}

impl<W: Write> Joiner<W> {
    fn put_aside(&mut self, part: usize, bytes: &[u8], is_last: bool) -> io::Result<()> {
        let scratch = match &mut self.scratch {
            Some(scratch) => scratch,
            none => none.insert(tempfile::tempfile_in(&self.scratch_folder)?),
        };
        scratch.write_all_at(bytes, self.scratch_length)?;
        let waiting = self.waiting.entry(part).or_default();
        waiting.blocks.push((self.scratch_length, bytes.len()));
        waiting.is_complete = is_last;
        self.scratch_length += bytes.len() as u64;
        Ok(())
    }

    fn pass_turn(&mut self) -> io::Result<()> {
        let mut block = Vec::new();
        self.turn += 1;
        while let (Some(part), Some(scratch)) = (self.waiting.remove(&self.turn), &self.scratch) {
            for (offset, length) in part.blocks {
                block.resize(length, 0);
                scratch.read_exact_at(&mut block, offset)?;
                self.output.write_all(&block)?;
            }
            self.turn += usize::from(part.is_complete);
        }
        if self.waiting.is_empty() {
            self.scratch_length = 0;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_come_out_in_order_however_they_arrive() {
        let mut output = Vec::new();
        let ordered = Ordered::new(&mut output, std::env::temp_dir());
        let arrivals = [
            (2, "e", false),
            (1, "c", false),
            (0, "a", false),
            (1, "d", true),
            (4, "h", true),
            (0, "b", true),
            (2, "f", false),
            (3, "g", true),
            (2, "", true),
            (6, "j", true),
            (5, "i", true),
        ];
        for (part, text, is_last) in arrivals {
            ordered.append(part, text.as_bytes(), is_last).unwrap();
        }
        drop(ordered);
        assert_eq!(output, b"abcdefghij");
    }
}

//! JSON files with one list that is too long to hold in memory.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use tempfile::SpooledTempFile;

/// The items of a list, without its brackets.
pub(super) struct List<W: Write> {
    output: BufWriter<W>,
    pub count: u64,
}

impl<W: Write> List<W> {
    #[inline]
    pub fn push(&mut self, item: &impl Serialize) -> io::Result<()> {
        if self.count > 0 {
            self.output.write_all(b",")?;
        }
        self.count += 1;
        Ok(serde_json::to_writer(&mut self.output, item)?)
    }
}

impl List<File> {
    /// Starts a file with `opening`, which ends with the list's bracket.
    pub fn create(path: &Path, opening: &str) -> io::Result<Self> {
        let mut output = BufWriter::with_capacity(64 << 10, File::create_new(path)?);
        output.write_all(opening.as_bytes())?;
        Ok(List { output, count: 0 })
    }

    /// Ends the list, for the caller to write what follows.
    pub fn close(mut self) -> io::Result<BufWriter<File>> {
        self.output.write_all(b"]")?;
        Ok(self.output)
    }
}

/// A list that waits until its place in a file comes.
pub(super) type HeldList = List<SpooledTempFile>;

impl HeldList {
    pub fn held(scratch_folder: &Path) -> Self {
        List { output: BufWriter::new(tempfile::spooled_tempfile_in(256 << 10, scratch_folder)), count: 0 }
    }

    /// Writes `lists` as one list that is a further field of an open object.
    pub fn write_field(output: &mut impl Write, key: &str, lists: impl IntoIterator<Item = Self>) -> io::Result<()> {
        write!(output, "\"{key}\":[")?;
        for (index, list) in lists.into_iter().filter(|list| list.count > 0).enumerate() {
            let mut items = list.output.into_inner()?;
            items.rewind()?;
            output.write_all(if index > 0 { b"," } else { b"" })?;
            io::copy(&mut items, output)?;
        }
        output.write_all(b"]")
    }
}

/// Ends an open object, which has a field already, with the fields of `rest`.
pub(super) fn end_object(output: &mut impl Write, rest: &Value) -> io::Result<()> {
    for (key, value) in rest.as_object().into_iter().flatten() {
        write!(output, ",\"{key}\":{value}")?;
    }
    output.write_all(b"}")
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut output = BufWriter::new(File::create_new(path)?);
    serde_json::to_writer(&mut output, value)?;
    output.flush()
}

//! Parquet tables, laid out so that the exports of many machines form one data set.
//!
//! Each trace has its own file in each table. So workers write side by side, and an export touches no other's files.

mod chunk;
mod file;
mod keys;

use std::io;
use std::path::{Path, PathBuf};

use marker_resolver::{Capture, Trace, Verdict};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use self::chunk::Chunk;
use self::file::TableFile;
use crate::output::OutputFolder;
use crate::pass::{UntilError, run_writing};
use crate::tables::{Batch, Destination, Source, Table, dispatch_rows};
use crate::tasks::Tasks;
use crate::{Error, Result};

/// Adds the capture's tables to the data set in `folder`, in the partition `capture=name`.
pub fn parquet_tables(capture: &Capture, folder: &Path, name: &str) -> Result<Verdict> {
    let source = Source::new(capture, name, &Table::ALL);
    let file_of = |trace: usize| {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        let process = &capture.dispatches()[capture.traces()[trace].dispatch].process;
        let [name, process] = [name, process].map(|value| utf8_percent_encode(value, ESCAPED));
        PathBuf::from(format!("capture={name}/process={process}/{:016x}.parquet", source.ids[trace]))
    };
    OutputFolder::write(folder, |output| {
        let files =
            |trace: usize| TraceFiles { output, file: file_of(trace), files: Default::default(), tasks: Tasks::new() };
        let start = |trace: &Trace| source.visitor(trace, UntilError(Ok(files(trace.index))));
        let mut summaries = Vec::new();
        let verdict = run_writing(capture, 0..capture.traces().len(), folder, start, |_, (written, summary)| {
            summaries.extend(summary);
            written
        })?;
        for (trace, batch) in dispatch_rows(&source, &summaries, verdict.verdict) {
            let mut files = files(trace);
            files.add(batch).and_then(|()| files.finish(&[])).map_err(Error::writing(folder))?;
        }
        Ok(verdict)
    })
}

/// One trace's share of the data set.
struct TraceFiles<'a> {
    output: &'a OutputFolder,
    /// Below a table's folder.
    file: PathBuf,
    /// By table.
    files: [Option<TableFile>; Table::ALL.len()],
    tasks: Tasks<(Table, Vec<Chunk>)>,
}

impl TraceFiles<'_> {
    fn file(&mut self, table: Table) -> io::Result<&mut TableFile> {
        match &mut self.files[table as usize] {
            Some(file) => Ok(file),
            none => {
                let path = self.output.stage(Path::new(table.name()).join(&self.file));
                Ok(none.insert(TableFile::create(&path, table)?))
            }
        }
    }

    fn add(&mut self, batch: Batch) -> io::Result<()> {
        let table = batch.table;
        let encode = self.file(table)?.encoder(batch);
        let done = self.tasks.start(move || Ok((table, encode()?)))?;
        done.map_or(Ok(()), |(table, row_group)| self.file(table)?.append(row_group))
    }

    /// Each of `tables` gets a file even without rows, so that a query finds its columns.
    fn finish(mut self, tables: &[Table]) -> io::Result<()> {
        while let Some((table, row_group)) = self.tasks.oldest()? {
            self.file(table)?.append(row_group)?;
        }
        tables.iter().try_for_each(|&table| self.file(table).map(drop))?;
        self.files.into_iter().flatten().try_for_each(TableFile::finish)
    }
}

impl Destination for UntilError<TraceFiles<'_>> {
    type Output = io::Result<()>;
    /// A batch is a row group, and this is the most that [`keys`] can number.
    const BATCH_ROWS: usize = 1 << 16;

    fn accept(&mut self, batch: Batch) {
        self.write(|files| files.add(batch));
    }

    fn is_open(&self) -> bool {
        self.0.is_ok()
    }

    /// A trace that is not selected gets no files, so that it leaves an earlier export of other kernels alone.
    fn finish(self, is_selected: bool) -> io::Result<()> {
        let during_pass: Vec<_> = Table::ALL.into_iter().filter(|&it| is_selected && it != Table::Dispatches).collect();
        self.0?.finish(&during_pass)
    }
}

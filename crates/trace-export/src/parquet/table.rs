//! One Parquet file, written row by row in bounded memory.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, Type};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

const ROWS_PER_GROUP: usize = 1 << 17;

/// One value of a row.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cell<'a> {
    Null,
    Flag(bool),
    Number(u64),
    /// Cloned for each row, which only counts a reference.
    Text(&'a ByteArray),
}

impl From<Option<u64>> for Cell<'_> {
    fn from(number: Option<u64>) -> Self {
        number.map_or(Cell::Null, Cell::Number)
    }
}

impl<'a> From<Option<&'a ByteArray>> for Cell<'a> {
    fn from(text: Option<&'a ByteArray>) -> Self {
        text.map_or(Cell::Null, Cell::Text)
    }
}

/// A column's values since the last row group. Only the list of its type is used.
#[derive(Default)]
struct Column {
    flags: Vec<bool>,
    numbers: Vec<i64>,
    texts: Vec<ByteArray>,
    /// 1 for a value and 0 for a null.
    levels: Vec<i16>,
}

pub(super) struct Table {
    writer: SerializedFileWriter<File>,
    columns: Vec<Column>,
}

impl Table {
    /// `fields` is in Parquet's schema language, with the types `boolean`, `int64` and `binary`.
    pub fn create(path: &Path, fields: &str) -> io::Result<Table> {
        Table::new(File::create_new(path)?, fields).map_err(io_error)
    }

    fn new(file: File, fields: &str) -> Result<Table> {
        let schema = Arc::new(parse_message_type(&format!("message row {{ {fields} }}"))?);
        let descriptor = SchemaDescriptor::new(schema.clone());
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        // Times and addresses move in small steps, and deltas cost far less to write than a dictionary.
        for column in descriptor.columns().iter().filter(|column| column.physical_type() == Type::INT64) {
            properties = properties
                .set_column_dictionary_enabled(column.path().clone(), false)
                .set_column_encoding(column.path().clone(), Encoding::DELTA_BINARY_PACKED);
        }
        let writer = SerializedFileWriter::new(file, schema, Arc::new(properties.build()))?;
        Ok(Table { writer, columns: descriptor.columns().iter().map(|_| Column::default()).collect() })
    }

    /// Adds a row, given as runs of neighbouring cells.
    #[inline]
    pub fn push(&mut self, row: &[&[Cell<'_>]]) -> io::Result<()> {
        debug_assert_eq!(row.concat().len(), self.columns.len());
        for (column, cell) in self.columns.iter_mut().zip(row.iter().copied().flatten()) {
            column.levels.push(i16::from(!matches!(cell, Cell::Null)));
            match *cell {
                Cell::Null => {}
                Cell::Flag(flag) => column.flags.push(flag),
                Cell::Number(number) => column.numbers.push(number.cast_signed()),
                Cell::Text(text) => column.texts.push(text.clone()),
            }
        }
        if self.columns[0].levels.len() < ROWS_PER_GROUP { Ok(()) } else { self.write_group().map_err(io_error) }
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for column in &mut self.columns {
            let Some(mut writer) = group.next_column()? else { break };
            let levels = Some(column.levels.as_slice());
            match writer.untyped() {
                ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(&column.flags, levels, None),
                ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&column.numbers, levels, None),
                ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(&column.texts, levels, None),
                _ => unreachable!("our schemas have three types"),
            }?;
            writer.close()?;
            column.flags.clear();
            column.numbers.clear();
            column.texts.clear();
            column.levels.clear();
        }
        group.close().map(drop)
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.columns[0].levels.is_empty() {
            self.write_group().map_err(io_error)?;
        }
        self.writer.close().map(drop).map_err(io_error)
    }
}

/// Unwraps the system's error, whose message says more without the library's prefix.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

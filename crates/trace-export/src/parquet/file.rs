//! One Parquet file, with a row group for each batch.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, Type as PhysicalType};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, Type};

use super::chunk::{self, Chunk};
use crate::tables::{Batch, Column, Kind, Table};

pub(super) struct TableFile(SerializedFileWriter<File>);

impl TableFile {
    pub fn create(path: &Path, table: Table) -> io::Result<TableFile> {
        let file = File::create_new(path)?;
        let create = || {
            let fields = table.stored_columns().map(field).collect::<Result<_>>()?;
            let schema = Type::group_type_builder("row").with_fields(fields).build()?;
            SerializedFileWriter::new(file, Arc::new(schema), Arc::default())
        };
        create().map(TableFile).map_err(io_error)
    }

    /// The work of turning `batch` into a row group, for any thread to do.
    pub fn encoder(&self, batch: Batch) -> impl FnOnce() -> io::Result<Vec<Chunk>> + use<> {
        let columns: Vec<ColumnDescPtr> = self.0.schema_descr().columns().to_vec();
        move || {
            let encode = |((descriptor, column), values): ((_, &Column), _)| {
                chunk::encode(descriptor, column.kind, values, batch.rows)
            };
            columns
                .into_iter()
                .zip(batch.table.columns())
                .zip(&batch.columns)
                .map(encode)
                .collect::<Result<_>>()
                .map_err(io_error)
        }
    }

    pub fn append(&mut self, row_group: Vec<Chunk>) -> io::Result<()> {
        let append = || {
            let mut group = self.0.next_row_group()?;
            row_group.into_iter().try_for_each(|(pages, about)| group.append_column(&pages, about))?;
            group.close().map(drop)
        };
        append().map_err(io_error)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.close().map(drop).map_err(io_error)
    }
}

fn field(column: &Column) -> Result<Arc<Type>> {
    let (physical, logical) = match column.kind {
        Kind::Bool => (PhysicalType::BOOLEAN, None),
        Kind::Int32 => (PhysicalType::INT32, None),
        Kind::Int64 => (PhysicalType::INT64, None),
        Kind::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let repetition = if column.is_nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let field = Type::primitive_type_builder(column.name, physical).with_repetition(repetition);
    field.with_logical_type(logical).build().map(Arc::new)
}

/// Unwraps the system's error, whose message says more without the library's prefix.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

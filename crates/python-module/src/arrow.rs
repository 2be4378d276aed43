//! The tables of `trace-export` as Arrow's types. Numbers are moved, not copied.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, DictionaryArray, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use trace_export::tables::{Batch, Column, Data, Kind, Table, Values};

pub fn schema(table: Table) -> Schema {
    let field = |column: &Column| {
        let data_type = match column.kind {
            Kind::Bool => DataType::Boolean,
            Kind::Int32 => DataType::Int32,
            Kind::Int64 => DataType::Int64,
            Kind::Text => DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8)),
        };
        Field::new(column.name, data_type, column.is_nullable)
    };
    Schema::new(table.columns().iter().map(field).collect::<Vec<_>>())
}

pub fn record_batch(schema: &SchemaRef, batch: Batch) -> Result<RecordBatch, ArrowError> {
    RecordBatch::try_new(Arc::clone(schema), batch.columns.into_iter().map(array).collect::<Result<_, _>>()?)
}

fn array(Values { data, valid }: Values) -> Result<ArrayRef, ArrowError> {
    let nulls = valid.map(|valid| NullBuffer::new(bits(&valid)));
    Ok(match data {
        Data::Bool(flags) => Arc::new(BooleanArray::new(bits(&flags), nulls)),
        Data::Int32(numbers) => Arc::new(Int32Array::try_new(numbers.into(), nulls)?),
        Data::Int64(numbers) => Arc::new(Int64Array::try_new(numbers.into(), nulls)?),
        Data::Text { keys, dictionary } => {
            let texts = Arc::new(StringArray::from_iter_values(&dictionary));
            Arc::new(DictionaryArray::try_new(Int32Array::try_new(keys.into(), nulls)?, texts)?)
        }
    })
}

fn bits(flags: &[bool]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(flags.len(), |index| flags[index])
}

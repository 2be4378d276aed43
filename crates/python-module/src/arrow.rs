//! The tables of `trace-export` as Arrow's types.

use std::sync::Arc;

use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, PrimitiveArray, RecordBatch, StringArray,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use trace_export::tables::{Batch, Cell, Cells, Column, Kind, Table, Texts, Values};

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

/// Converts the batches of one table. What stays the same from one to the next shares its memory.
pub struct Converter {
    pub schema: SchemaRef,
    columns: Vec<ColumnConverter>,
}

struct ColumnConverter {
    kind: Kind,
    /// The last array whose rows all had one cell.
    constant: Option<(Cell, ArrayRef)>,
    dictionary: Option<(Texts, ArrayRef)>,
}

impl Converter {
    pub fn new(table: Table) -> Converter {
        let column = |column: &Column| ColumnConverter { kind: column.kind, constant: None, dictionary: None };
        Converter { schema: Arc::new(schema(table)), columns: table.columns().iter().map(column).collect() }
    }

    pub fn convert(&mut self, batch: Batch) -> Result<RecordBatch, ArrowError> {
        let arrays =
            self.columns.iter_mut().zip(batch.columns).map(|(column, values)| column.array(values, batch.rows));
        RecordBatch::try_new(Arc::clone(&self.schema), arrays.collect::<Result<_, _>>()?)
    }
}

impl ColumnConverter {
    fn array(&mut self, values: Values, rows: usize) -> Result<ArrayRef, ArrowError> {
        let cell = match &values.cells {
            Cells::Runs(runs) if runs.len() == 1 => runs[0].0,
            Cells::Lookup { table, .. } if table.iter().all(Option::is_none) => None,
            _ => return self.expand(values, rows),
        };
        let array = match self.constant.take() {
            Some((known, array)) if known == cell && array.len() >= rows => array,
            _ => self.expand(Values { cells: Cells::Runs(vec![(cell, rows)]), ..values }, rows)?,
        };
        Ok(self.constant.insert((cell, array)).1.slice(0, rows))
    }

    fn expand(&mut self, Values { cells, texts }: Values, rows: usize) -> Result<ArrayRef, ArrowError> {
        let nulls = cells.validity().map(|bits| NullBuffer::new(BooleanBuffer::new(bits.into(), 0, rows)));
        Ok(match (self.kind, cells) {
            (Kind::Bool, cells) => Arc::new(BooleanArray::new(cells.expand(rows, |number| number != 0).into(), nulls)),
            (Kind::Int32, cells) => Arc::new(numbers::<Int32Type>(&cells, rows, nulls)),
            (Kind::Int64, Cells::Plain { numbers, .. }) => {
                Arc::new(PrimitiveArray::<Int64Type>::new(Buffer::from_vec(numbers).into(), nulls))
            }
            (Kind::Int64, cells) => Arc::new(numbers::<Int64Type>(&cells, rows, nulls)),
            (Kind::Text, cells) => {
                self.dictionary.take_if(|(known, _)| !Arc::ptr_eq(known, &texts));
                let strings = |texts: &Texts| Arc::new(StringArray::from_iter_values(texts.iter())) as ArrayRef;
                let (_, dictionary) = self.dictionary.get_or_insert_with(|| (texts.clone(), strings(&texts)));
                Arc::new(keyed(&cells, rows, nulls, dictionary.clone())?)
            }
        })
    }
}

/// Checks each different key once, where the library would check every row's.
#[allow(unsafe_code)]
fn keyed(
    cells: &Cells,
    rows: usize,
    nulls: Option<NullBuffer>,
    dictionary: ArrayRef,
) -> Result<DictionaryArray<Int32Type>, ArrowError> {
    let (count, mut is_sound) = (dictionary.len().min(i32::MAX as usize) as u64, true);
    let keys = cells.expand(rows, |key| {
        is_sound &= key < count;
        key as i32
    });
    let keys = PrimitiveArray::new(keys.into(), nulls);
    if !is_sound {
        // The rows may all be null.
        return DictionaryArray::try_new(keys, dictionary);
    }
    // SAFETY: every key came from the closure above, and so lies within the dictionary.
    Ok(unsafe { DictionaryArray::new_unchecked(keys, dictionary) })
}

fn numbers<T: ArrowPrimitiveType>(cells: &Cells, rows: usize, nulls: Option<NullBuffer>) -> PrimitiveArray<T> {
    PrimitiveArray::new(cells.expand(rows, |number| T::Native::usize_as(number as usize)).into(), nulls)
}

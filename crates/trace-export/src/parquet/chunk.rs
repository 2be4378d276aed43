//! Encodes one column of a batch as a Parquet column chunk, in memory, so that any thread can do it.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::{ColumnCloseResult, get_column_writer, get_typed_column_writer};
use parquet::data_type::{BoolType, DataType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::keys::{Keyed, levels};
use crate::tables::{Cells, Kind, Values};

/// The pages of a column chunk, and what the file's footer says of them.
pub(super) type Chunk = (Bytes, ColumnCloseResult);

pub(super) fn encode(column: ColumnDescPtr, kind: Kind, values: &Values, rows: usize) -> Result<Chunk> {
    let mut sink = TrackedWrite::new(Vec::new());
    let writer = Writer { pages: SerializedPageWriter::new(&mut sink), column, cells: &values.cells, rows };
    let closed = match (kind, Keyed::new(&values.cells, values.texts.len())) {
        (Kind::Bool, _) => writer.by_library::<BoolType>(|number| number != 0, Encoding::PLAIN),
        (Kind::Int32, Some(keyed)) => {
            writer.numbers(&keyed, |number| number as i32, i32::to_le_bytes, Statistics::int32)
        }
        (Kind::Int64, Some(keyed)) => writer.numbers(&keyed, u64::cast_signed, i64::to_le_bytes, Statistics::int64),
        (Kind::Int32, None) => writer.by_library::<Int32Type>(|number| number as i32, Encoding::DELTA_BINARY_PACKED),
        (Kind::Int64, None) => writer.by_library::<Int64Type>(u64::cast_signed, Encoding::DELTA_BINARY_PACKED),
        (Kind::Text, keyed) => writer.text(&keyed.expect("texts always get keys"), &values.texts),
    }?;
    Ok((sink.into_inner()?.into(), closed))
}

/// Takes the least and the largest value, the counts of different values and of nulls, and whether it is the old form.
type Summarize<T> = fn(Option<T>, Option<T>, Option<u64>, Option<u64>, bool) -> Statistics;

struct Writer<'a> {
    pages: SerializedPageWriter<'a, Vec<u8>>,
    column: ColumnDescPtr,
    cells: &'a Cells,
    rows: usize,
}

impl Writer<'_> {
    fn numbers<T: Ord, const BYTES: usize>(
        self,
        keyed: &Keyed,
        convert: fn(u64) -> T,
        to_bytes: fn(T) -> [u8; BYTES],
        summarize: Summarize<T>,
    ) -> Result<ColumnCloseResult> {
        let values = || keyed.values.iter().copied().map(convert);
        let statistics = summarize(values().min(), values().max(), None, Some(keyed.nulls as u64), false);
        self.with_dictionary(&Vec::from_iter(values().flat_map(to_bytes)), keyed, statistics)
    }

    fn text(self, keyed: &Keyed, texts: &[Arc<str>]) -> Result<ColumnCloseResult> {
        let mut dictionary = Vec::new();
        for text in keyed.values.iter().map(|&key| &texts[key as usize]) {
            dictionary.extend_from_slice(&(text.len() as u32).to_le_bytes());
            dictionary.extend_from_slice(text.as_bytes());
        }
        self.with_dictionary(
            &dictionary,
            keyed,
            Statistics::byte_array(None, None, None, Some(keyed.nulls as u64), false),
        )
    }

    fn by_library<T: DataType>(self, convert: impl Fn(u64) -> T::T, encoding: Encoding) -> Result<ColumnCloseResult> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_dictionary_enabled(false)
            .set_encoding(encoding);
        let mut present = self.cells.expand(self.rows, convert);
        let levels = (self.column.max_def_level() > 0).then(|| {
            let Some(bits) = self.cells.validity() else { return vec![1; self.rows] };
            let levels = Vec::from_iter((0..self.rows).map(|row| i16::from(bits[row / 8] >> (row % 8) & 1)));
            let mut each = levels.iter();
            present.retain(|_| each.next() == Some(&1));
            levels
        });
        let writer = get_column_writer(self.column, Arc::new(properties.build()), Box::new(self.pages));
        let mut writer = get_typed_column_writer::<T>(writer);
        writer.write_batch(&present, levels.as_deref(), None)?;
        writer.close()
    }

    /// `dictionary` holds the values of `keyed` in the plain encoding.
    fn with_dictionary(
        mut self,
        dictionary: &[u8],
        keyed: &Keyed,
        statistics: Statistics,
    ) -> Result<ColumnCloseResult> {
        let mut data = if self.column.max_def_level() > 0 { levels(self.cells, self.rows) } else { Vec::new() };
        data.extend_from_slice(&keyed.keys);

        let (num_values, encoding) = (keyed.values.len() as u32, Encoding::PLAIN);
        let page = Page::DictionaryPage { buf: compress(dictionary)?, num_values, encoding, is_sorted: false };
        let first = self.pages.write_page(CompressedPage::new(page, dictionary.len()))?;
        let page = Page::DataPage {
            buf: compress(&data)?,
            num_values: self.rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let second = self.pages.write_page(CompressedPage::new(page, data.len()))?;
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset(Some(first.offset as i64))
            .set_data_page_offset(second.offset as i64)
            .set_total_compressed_size((first.compressed_size + second.compressed_size) as i64)
            .set_total_uncompressed_size((first.uncompressed_size + second.uncompressed_size) as i64)
            .set_statistics(statistics)
            .build()?;
        Ok(ColumnCloseResult {
            bytes_written: first.bytes_written + second.bytes_written,
            rows_written: self.rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        })
    }
}

fn compress(bytes: &[u8]) -> Result<Bytes> {
    snap::raw::Encoder::new().compress_vec(bytes).map(Bytes::from).map_err(ParquetError::from)
}

//! Encodes one column of a batch as a Parquet column chunk, in memory, so that any thread can do it.
//!
//! Most columns have few different values, and are best written with a dictionary. The library would find each value
//! in it by hashing, which takes many times as long as decoding the trace. Here a value is its own index in a table.

use std::borrow::Cow;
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

use crate::tables::{Data, Values};

/// The pages of a column chunk, and what the file's footer says of them.
pub(super) type Chunk = (Bytes, ColumnCloseResult);

pub(super) fn encode(column: ColumnDescPtr, values: &Values, rows: usize) -> Result<Chunk> {
    let mut sink = TrackedWrite::new(Vec::new());
    let writer = Writer { pages: SerializedPageWriter::new(&mut sink), column, valid: values.valid.as_deref(), rows };
    let closed = match &values.data {
        Data::Bool(flags) => writer.by_library::<BoolType>(flags, Encoding::PLAIN),
        Data::Int32(numbers) => writer.numbers::<Int32Type, _>(numbers, i32::to_le_bytes, Statistics::int32),
        Data::Int64(numbers) => writer.numbers::<Int64Type, _>(numbers, i64::to_le_bytes, Statistics::int64),
        Data::Text { keys, dictionary } => writer.text(keys, dictionary),
    }?;
    Ok((sink.into_inner()?.into(), closed))
}

/// Takes the least and the largest value, the counts of different values and of nulls, and whether it is the old form.
type Summarize<T> = fn(Option<T>, Option<T>, Option<u64>, Option<u64>, bool) -> Statistics;

struct Writer<'a> {
    pages: SerializedPageWriter<'a, Vec<u8>>,
    column: ColumnDescPtr,
    valid: Option<&'a [bool]>,
    rows: usize,
}

impl Writer<'_> {
    /// Parquet stores no value for a null.
    fn present<'v, T: Clone>(&self, values: &'v [T]) -> Cow<'v, [T]> {
        match self.valid {
            Some(valid) => {
                let (mut present, mut count) = (values.to_vec(), 0);
                for (value, &is_valid) in values.iter().zip(valid) {
                    present[count] = value.clone();
                    count += usize::from(is_valid);
                }
                present.truncate(count);
                present.into()
            }
            None => values.into(),
        }
    }

    /// Numbers that differ in more than their low 16 bits, as times do, are written as differences.
    fn numbers<T: DataType<T: Copy + Ord + Into<i64>>, const BYTES: usize>(
        self,
        numbers: &[T::T],
        to_bytes: fn(T::T) -> [u8; BYTES],
        summarize: Summarize<T::T>,
    ) -> Result<ColumnCloseResult> {
        let present = self.present(numbers);
        // The bits in which the numbers differ. Unlike their range, these are found many numbers at a time.
        let first = present.first().map_or(0, |&first| first.into());
        let varying = present.iter().fold(0, |bits, &number| bits | (number.into() ^ first)).cast_unsigned();
        if varying > u16::MAX.into() {
            return self.by_library::<T>(numbers, Encoding::DELTA_BINARY_PACKED);
        }
        let range = (varying as usize + 1).next_power_of_two();
        let (keys, used) = renumber(&present, range, |number| number.into() as usize & (range - 1));
        let (least, most) = (used.iter().copied().min(), used.iter().copied().max());
        let dictionary: Vec<_> = used.iter().flat_map(|&number| to_bytes(number)).collect();
        let statistics = summarize(least, most, None, Some((self.rows - present.len()) as u64), false);
        self.with_dictionary(&dictionary, used.len(), &keys, statistics)
    }

    fn text(self, keys: &[i32], texts: &[Arc<str>]) -> Result<ColumnCloseResult> {
        let present = self.present(keys);
        let (keys, used) = renumber(&present, texts.len(), |key| key as usize);
        let mut dictionary = Vec::new();
        for text in used.iter().map(|&key| &texts[key as usize]) {
            dictionary.extend_from_slice(&(text.len() as u32).to_le_bytes());
            dictionary.extend_from_slice(text.as_bytes());
        }
        let statistics = Statistics::byte_array(None, None, None, Some((self.rows - present.len()) as u64), false);
        self.with_dictionary(&dictionary, used.len(), &keys, statistics)
    }

    fn by_library<T: DataType>(self, values: &[T::T], encoding: Encoding) -> Result<ColumnCloseResult> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_dictionary_enabled(false)
            .set_encoding(encoding);
        let levels = (self.column.max_def_level() > 0).then(|| match self.valid {
            Some(valid) => valid.iter().map(|&is_valid| i16::from(is_valid)).collect(),
            None => vec![1; self.rows],
        });
        let present = self.present(values);
        let writer = get_column_writer(self.column, Arc::new(properties.build()), Box::new(self.pages));
        let mut writer = get_typed_column_writer::<T>(writer);
        writer.write_batch(&present, levels.as_deref(), None)?;
        writer.close()
    }

    /// `dictionary` holds `entries` values in the plain encoding, and `keys` a place in it for each row that has a value.
    fn with_dictionary(
        mut self,
        dictionary: &[u8],
        entries: usize,
        keys: &[u16],
        statistics: Statistics,
    ) -> Result<ColumnCloseResult> {
        let mut data = Vec::new();
        if self.column.max_def_level() > 0 {
            let levels = match self.valid {
                Some(valid) => packed_flags(valid),
                None => repeated(1, self.rows),
            };
            data.extend((levels.len() as u32).to_le_bytes().into_iter().chain(levels));
        }
        // Whole bytes, so that compression finds the trips of a loop to be alike.
        match entries {
            ..=1 => data.extend([8].into_iter().chain(repeated(0, keys.len()))),
            2..=256 => packed_keys(&mut data, keys, |key| [key as u8]),
            _ => packed_keys(&mut data, keys, u16::to_le_bytes),
        }

        let (num_values, encoding) = (entries as u32, Encoding::PLAIN);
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

/// Numbers the different `values` in the order in which they come. Returns each value's number, and each number's
/// value. `index` gives a value's place below `range`. A batch has no more rows than 16 bits can number.
fn renumber<T: Copy>(values: &[T], range: usize, index: impl Fn(T) -> usize) -> (Vec<u16>, Vec<T>) {
    if let (1, [only, ..]) = (range, values) {
        return (vec![0; values.len()], vec![*only]);
    }
    let (mut numbers, mut used) = (vec![u32::MAX; range], Vec::new());
    let mut keys = vec![0; values.len()];
    for (key, &value) in keys.iter_mut().zip(values) {
        let number = &mut numbers[index(value)];
        if *number == u32::MAX {
            *number = used.len() as u32;
            used.push(value);
        }
        *key = *number as u16;
    }
    (keys, used)
}

/// The head of a run in Parquet's hybrid of run-length encoding and bit-packing.
fn run_header(length: usize, is_packed: bool) -> Vec<u8> {
    let mut header = Vec::new();
    crate::varint::push(&mut header, (length as u64) << 1 | u64::from(is_packed));
    header
}

fn repeated(value: u8, count: usize) -> Vec<u8> {
    [run_header(count, false), vec![value]].concat()
}

fn packed_flags(flags: &[bool]) -> Vec<u8> {
    let mut run = run_header(flags.len().div_ceil(8), true);
    run.extend(flags.chunks(8).map(|eight| eight.iter().rev().fold(0, |byte, &flag| byte << 1 | u8::from(flag))));
    run
}

/// Appends the width of a key in bits, then the keys in groups of eight.
fn packed_keys<const BYTES: usize>(data: &mut Vec<u8>, keys: &[u16], to_bytes: impl Fn(u16) -> [u8; BYTES]) {
    let groups = keys.len().div_ceil(8);
    data.extend([8 * BYTES as u8].into_iter().chain(run_header(groups, true)));
    let start = data.len();
    data.resize(start + groups * 8 * BYTES, 0);
    data[start..].as_chunks_mut().0.iter_mut().zip(keys).for_each(|(bytes, &key)| *bytes = to_bytes(key));
}

fn compress(bytes: &[u8]) -> Result<Bytes> {
    snap::raw::Encoder::new().compress_vec(bytes).map(Bytes::from).map_err(ParquetError::from)
}

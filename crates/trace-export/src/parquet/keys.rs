//! Turns a column into a dictionary and keys, in Parquet's hybrid of run-length encoding and bit-packing.
//!
//! Most columns have few different values. The library would find each row's value in its dictionary by hashing, which
//! takes many times as long as decoding the trace. Here a row is its own index in a table.

use rustc_hash::FxHashMap;

use crate::tables::{Cell, Cells};

pub(super) struct Keyed {
    /// The different values.
    pub values: Vec<u64>,
    /// The width of a key in bits, then a key for each row that has a value.
    pub keys: Vec<u8>,
    pub nulls: usize,
}

impl Keyed {
    /// `None` for numbers that differ in more than their low 16 bits, as times do, unless they number `texts` texts.
    pub fn new(cells: &Cells, texts: usize) -> Option<Keyed> {
        match cells {
            Cells::Plain { numbers, valid: None } => of_numbers(numbers, texts),
            Cells::Plain { numbers, valid: Some(valid) } => {
                let present = present(numbers.iter().zip(valid).map(|(&number, is_valid)| is_valid.then_some(number)));
                Some(Keyed { nulls: numbers.len() - present.len(), ..of_numbers(&present, texts)? })
            }
            Cells::Narrow(numbers) => of_numbers(numbers, texts),
            Cells::Runs(runs) => Some(of_runs(runs)),
            Cells::Lookup { indices, table } => {
                Some(of_rows(indices, table.len(), |index| index as usize, |index| table[index]))
            }
        }
    }
}

/// Parquet stores no value for a null.
fn present<T: Copy + Default>(cells: impl ExactSizeIterator<Item = Option<T>>) -> Vec<T> {
    let (mut present, mut count) = (vec![T::default(); cells.len()], 0);
    for cell in cells {
        present[count] = cell.unwrap_or_default();
        count += usize::from(cell.is_some());
    }
    present.truncate(count);
    present
}

/// Gives each different value a key. A batch has no more rows than 16 bits can number.
#[derive(Default)]
struct Numbering {
    values: Vec<u64>,
    keys: FxHashMap<u64, u16>,
}

impl Numbering {
    fn key(&mut self, value: u64) -> u16 {
        *self.keys.entry(value).or_insert_with(|| {
            self.values.push(value);
            (self.values.len() - 1) as u16
        })
    }
}

fn of_numbers<T: Copy + Into<u64>>(numbers: &[T], texts: usize) -> Option<Keyed> {
    // The bits in which the numbers differ. Unlike their range, these are found many numbers at a time.
    let first = numbers.first().map(|&first| first.into());
    let varying = numbers.iter().fold(0, |bits, &number| bits | (number.into() ^ first.unwrap_or(0)));
    if varying == 0 {
        return Some(of_runs(&[(first, numbers.len())]));
    }
    let mask = (varying <= u16::MAX.into() || texts > 0).then(|| usize::MAX >> varying.leading_zeros())?;
    let common = first? & !(mask as u64);
    Some(of_rows(numbers, mask + 1, |number| number.into() as usize & mask, |index| Some(common | index as u64)))
}

fn of_runs(runs: &[(Cell, usize)]) -> Keyed {
    let (mut numbering, mut keys, mut nulls) = (Numbering::default(), vec![16], 0);
    for &(cell, rows) in runs {
        if let Some(value) = cell {
            push_run_header(&mut keys, rows, false);
            keys.extend(numbering.key(value).to_le_bytes());
        } else {
            nulls += rows;
        }
    }
    Keyed { values: numbering.values, keys, nulls }
}

/// A row's `cell` follows from its `index`, which is below `range`.
fn of_rows<T: Copy>(rows: &[T], range: usize, index: impl Fn(T) -> usize, cell: impl Fn(usize) -> Cell) -> Keyed {
    let mut is_used = vec![false; range];
    rows.iter().for_each(|&row| is_used[index(row)] = true);
    let (mut numbering, mut has_null) = (Numbering::default(), false);
    let known = (0..range).map(|index| {
        let value = is_used[index].then(|| cell(index))?;
        has_null |= value.is_none();
        value.map(|value| numbering.key(value))
    });
    let known = Vec::from_iter(known);
    let keys = rows.iter().map(|&row| known[index(row)]);
    let keys = if has_null { present(keys) } else { keys.map(Option::unwrap_or_default).collect() };
    // Whole bytes, so that compression finds the trips of a loop to be alike.
    let is_narrow = numbering.values.len() <= 256;
    let packed = if is_narrow { packed(&keys, |key| [key as u8]) } else { packed(&keys, u16::to_le_bytes) };
    Keyed { values: numbering.values, keys: packed, nulls: rows.len() - keys.len() }
}

/// Keys go in groups of eight.
fn packed<const BYTES: usize>(keys: &[u16], to_bytes: impl Fn(u16) -> [u8; BYTES]) -> Vec<u8> {
    let (mut data, groups) = (vec![8 * BYTES as u8], keys.len().div_ceil(8));
    push_run_header(&mut data, groups, true);
    let start = data.len();
    data.resize(start + groups * 8 * BYTES, 0);
    data[start..].as_chunks_mut().0.iter_mut().zip(keys).for_each(|(bytes, &key)| *bytes = to_bytes(key));
    data
}

/// The definition levels of a column that may have nulls, after their length.
pub(super) fn levels(cells: &Cells, rows: usize) -> Vec<u8> {
    let mut levels = Vec::new();
    let mut add_run = |is_valid: bool, rows| {
        push_run_header(&mut levels, rows, false);
        levels.push(is_valid.into());
    };
    if let Cells::Runs(runs) = cells {
        for alike in runs.chunk_by(|a, b| a.0.is_some() == b.0.is_some()) {
            add_run(alike[0].0.is_some(), alike.iter().map(|&(_, rows)| rows).sum());
        }
    } else if let Some(bits) = cells.validity() {
        push_run_header(&mut levels, bits.len(), true);
        levels.extend(bits);
    } else {
        add_run(true, rows);
    }
    [&(levels.len() as u32).to_le_bytes()[..], &levels].concat()
}

fn push_run_header(data: &mut Vec<u8>, length: usize, is_packed: bool) {
    crate::varint::push(data, (length as u64) << 1 | u64::from(is_packed));
}

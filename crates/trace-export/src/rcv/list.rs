//! JSON files with one list that may be too long to hold in memory.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

const HELD_BYTES: usize = 128 << 10;
const MOST_DIGITS: usize = u64::MAX.ilog10() as usize + 1;

/// Text that stays in memory until it is long, and then goes to a file.
pub(super) struct Buffer {
    path: PathBuf,
    /// `path` is then a folder, in which the file has no name.
    is_scratch: bool,
    file: Option<File>,
    bytes: Vec<u8>,
}

impl Buffer {
    fn spill(&mut self) -> io::Result<&mut File> {
        let file = match &mut self.file {
            Some(file) => file,
            none if self.is_scratch => none.insert(tempfile::tempfile_in(&self.path)?),
            none => none.insert(File::create_new(&self.path)?),
        };
        file.write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(file)
    }

    /// Whether it is all in memory, so that many can wait to be saved without holding a file open.
    pub fn is_short(&self) -> bool {
        self.file.is_none()
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Completes the file.
    pub fn save(mut self) -> io::Result<()> {
        self.spill().map(drop)
    }
}

impl Write for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() >= HELD_BYTES {
            self.spill()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The items of a list, without its brackets.
pub(super) struct List {
    text: Buffer,
    pub count: u64,
}

impl List {
    /// Starts the file at `path` with `opening`, which ends with the list's bracket.
    pub fn create(path: PathBuf, opening: &str) -> List {
        let mut bytes = Vec::with_capacity(4 << 10);
        bytes.extend_from_slice(opening.as_bytes());
        List { text: Buffer { path, is_scratch: false, file: None, bytes }, count: 0 }
    }

    /// A list that waits until its place in a file comes.
    pub fn held(scratch_folder: &Path) -> List {
        let text = Buffer { path: scratch_folder.to_owned(), is_scratch: true, file: None, bytes: Vec::new() };
        List { text, count: 0 }
    }

    pub fn push(&mut self, item: &impl Serialize) -> io::Result<()> {
        self.push_text(|bytes| Ok(serde_json::to_writer(bytes, item)?))
    }

    /// Adds a list of numbers. It is written in one piece, several times as fast as by [`push`](Self::push).
    #[inline(always)]
    pub fn push_numbers<const N: usize>(&mut self, numbers: [u64; N]) -> io::Result<()> {
        self.push_text(|bytes| {
            // With its room made at once, the end of the text stays in a register.
            let (start, mut end) = (bytes.len(), 0);
            bytes.resize(start + N * (1 + MOST_DIGITS) + 1, 0);
            let room = &mut bytes[start..];
            for (index, number) in numbers.into_iter().enumerate() {
                room[end] = if index == 0 { b'[' } else { b',' };
                end += 1 + write_decimal(&mut room[end + 1..], number);
            }
            room[end] = b']';
            bytes.truncate(start + end + 1);
            Ok(())
        })
    }

    #[inline(always)]
    fn push_text(&mut self, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
        if self.count > 0 {
            self.text.bytes.push(b',');
        }
        self.count += 1;
        write(&mut self.text.bytes)?;
        if self.text.len() < HELD_BYTES { Ok(()) } else { self.text.spill().map(drop) }
    }

    /// Ends the list, for the caller to write what follows and to save it.
    pub fn close(mut self) -> Buffer {
        self.text.bytes.push(b']');
        self.text
    }

    /// Writes held `lists` as one list that is a further field of an open object.
    pub fn write_field(output: &mut impl Write, key: &str, lists: impl IntoIterator<Item = List>) -> io::Result<()> {
        write!(output, "\"{key}\":[")?;
        for (index, list) in lists.into_iter().filter(|list| list.count > 0).enumerate() {
            output.write_all(if index > 0 { b"," } else { b"" })?;
            if let Some(mut file) = list.text.file {
                file.rewind()?;
                io::copy(&mut file, output)?;
            }
            output.write_all(&list.text.bytes)?;
        }
        output.write_all(b"]")
    }
}

/// By a number: its last four digits.
static DIGITS: [[u8; 4]; 10_000] = {
    let (mut digits, mut index) = ([[0; 4]; _], 0);
    while index < 4 * digits.len() {
        digits[index / 4][index % 4] = b'0' + (index / 4 / [1000, 100, 10, 1][index % 4] % 10) as u8;
        index += 1;
    }
    digits
};

/// Returns how many digits it wrote. Lengths come at random, so they are found without a branch, four digits at a time.
#[inline(always)]
fn write_decimal(room: &mut [u8], number: u64) -> usize {
    let write_leading = |room: &mut [u8], number: u64| {
        let digits = u32::from_le_bytes(DIGITS[number as usize]);
        let zeros = (digits ^ u32::from_le_bytes(*b"000\0")).trailing_zeros() / u8::BITS;
        room[..4].copy_from_slice(&(digits >> (u8::BITS * zeros)).to_le_bytes());
        4 - zeros as usize
    };
    match number {
        ..10_000 => write_leading(room, number),
        10_000..100_000_000 => {
            let length = write_leading(room, number / 10_000);
            room[length..][..4].copy_from_slice(&DIGITS[(number % 10_000) as usize]);
            length + 4
        }
        _ => {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(number).as_bytes();
            room[..digits.len()].copy_from_slice(digits);
            digits.len()
        }
    }
}

/// Ends an open object, which has a field already, with the fields of the object `rest`.
pub(super) fn end_object(output: &mut impl Write, rest: &impl Serialize) -> io::Result<()> {
    let mut text = serde_json::to_vec(rest)?;
    text[0] = b',';
    output.write_all(&text)
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut output = BufWriter::new(File::create_new(path)?);
    serde_json::to_writer(&mut output, value)?;
    output.flush()
}

#[test]
fn numbers_of_every_length_read_as_the_standard_library_writes_them() {
    let powers = (0..20).flat_map(|digits| [10u64.pow(digits) - 1, 10u64.pow(digits)]);
    for number in (0..10_000).flat_map(|part| [part, part * 10_001]).chain(powers) {
        let mut list = List::held(Path::new(""));
        list.push_numbers([number, u64::MAX, number]).unwrap();
        assert_eq!(list.text.bytes, format!("[{number},{},{number}]", u64::MAX).as_bytes());
    }
}

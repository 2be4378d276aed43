//! Clang's offload bundles: one file per GPU target behind a table, with or without compression.

use file_bytes::Bytes;

use crate::decompress::{Method, decompress};
use crate::{Error, Result};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const SHORT_HEADER: Error = Error::DamagedBundle("it ends inside its header");

pub(crate) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

pub(crate) struct Bundle {
    /// The files inside, in order. The host's entry is usually empty, and empty entries are left out.
    pub(crate) entries: Vec<Bytes>,
    /// How much of the input the bundle takes: executables hold one after another.
    pub(crate) size: usize,
}

/// Reads the bundle that `bytes` starts with.
pub(crate) fn read(bytes: &Bytes) -> Result<Bundle> {
    let Some(mut input) = bytes.strip_prefix(COMPRESSED_MAGIC) else { return read_plain(bytes) };
    let header = CompressedHeader::read(&mut input)?;
    let plain = decompress(header.method, &mut input, header.plain_size)?;
    Ok(Bundle { entries: read_plain(&plain.into())?.entries, size: bytes.len() - input.len() })
}

fn read_plain(bytes: &Bytes) -> Result<Bundle> {
    let mut table = bytes.strip_prefix(MAGIC).ok_or(Error::DamagedBundle("its signature is missing"))?;
    let mut entries = Vec::new();
    let mut end = 0;
    let mut total = 0;
    for _ in 0..read_u64(&mut table)? {
        let (offset, size, name_size) = (read_u64(&mut table)?, read_u64(&mut table)?, read_u64(&mut table)?);
        // The entry's name repeats what its ELF header says.
        table = usize::try_from(name_size).ok().and_then(|size| table.get(size..)).ok_or(SHORT_HEADER)?;
        if size == 0 {
            continue;
        }
        let entry = bytes.slice(offset, size).ok_or(Error::DamagedBundle("an entry lies past its end"))?;
        total += entry.len();
        if total > bytes.len() {
            return Err(Error::DamagedBundle("its entries overlap"));
        }
        end = end.max(offset as usize + entry.len());
        entries.push(entry);
    }
    Ok(Bundle { entries, size: end.max(bytes.len() - table.len()) })
}

struct CompressedHeader {
    method: Method,
    plain_size: u64,
}

impl CompressedHeader {
    fn read(input: &mut &[u8]) -> Result<Self> {
        let version = u16::from_le_bytes(take(input).ok_or(SHORT_HEADER)?);
        let method = match u16::from_le_bytes(take(input).ok_or(SHORT_HEADER)?) {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => return Err(Error::Decompression(format!("the bundle uses the unknown method {other}"))),
        };
        // From version 2 the bundle's own size comes first. The stream marks its end anyway.
        let plain_size = match version {
            1 => read_u32(input)?,
            2 => read_u32(input).and_then(|_| read_u32(input))?,
            3 => read_u64(input).and_then(|_| read_u64(input))?,
            other => return Err(Error::Decompression(format!("the bundle has the unknown version {other}"))),
        };
        let _hash = read_u64(input)?;
        Ok(Self { method, plain_size })
    }
}

fn read_u32(input: &mut &[u8]) -> Result<u64> {
    take(input).map(|bytes| u32::from_le_bytes(bytes).into()).ok_or(SHORT_HEADER)
}

fn read_u64(input: &mut &[u8]) -> Result<u64> {
    take(input).map(u64::from_le_bytes).ok_or(SHORT_HEADER)
}

/// Takes `N` bytes from the front of `input`.
fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = input.split_first_chunk()?;
    *input = rest;
    Some(*head)
}

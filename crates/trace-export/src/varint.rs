//! Numbers in seven bits a byte, as protobuf and Parquet write them.

/// Set in every byte but the last.
pub(crate) const MORE: u8 = 0x80;

#[inline(always)]
pub(crate) fn push(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= MORE.into() {
        bytes.push(value as u8 | MORE);
        value >>= 7;
    }
    bytes.push(value as u8);
}

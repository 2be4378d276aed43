//! Numbers in as few bytes as they need: seven bits a byte, the lowest first.

#[derive(Debug, Default)]
pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    #[inline]
    pub fn number(&mut self, value: u64) {
        crate::varint::push(&mut self.0, value);
    }

    /// Takes a wrapping difference. The sign goes into the lowest bit, so that small negative numbers stay short.
    #[inline]
    pub fn signed(&mut self, value: u64) {
        self.number(value << 1 ^ (value as i64 >> 63) as u64);
    }

    /// A count, then each item.
    pub fn list<T>(&mut self, items: impl ExactSizeIterator<Item = T>, mut write: impl FnMut(&mut Writer, T)) {
        self.number(items.len() as u64);
        items.for_each(|item| write(self, item));
    }

    pub fn text(&mut self, text: &str) {
        self.number(text.len() as u64);
        self.0.extend_from_slice(text.as_bytes());
    }

    pub fn column(&mut self, values: impl Iterator<Item = u64>) {
        values.for_each(|value| self.signed(value));
    }
}

pub(super) struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    #[inline]
    pub fn number(&mut self) -> u64 {
        let (mut value, mut shift) = (0, 0);
        while let Some(&byte) = self.0.split_off_first() {
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
            shift += 7;
        }
        value
    }

    #[inline]
    pub fn signed(&mut self) -> u64 {
        let value = self.number();
        value >> 1 ^ (value & 1).wrapping_neg()
    }
}

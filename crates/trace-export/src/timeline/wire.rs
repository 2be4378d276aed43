//! Writes protobuf fields straight into a buffer.
//!
//! A timeline can have a billion small messages. Building each as a value and measuring it before it is written, as
//! protobuf libraries do, takes several times as long.

use crate::varint::{self, MORE};

const VARINT: u64 = 0;
const LENGTH_DELIMITED: u64 = 2;

/// The fields of one message, appended to a buffer.
pub(super) struct Message<'a>(pub &'a mut Vec<u8>);

impl Message<'_> {
    #[inline(always)]
    pub fn number(&mut self, field: u64, value: impl Into<u64>) {
        varint::push(self.0, field << 3 | VARINT);
        varint::push(self.0, value.into());
    }

    pub fn text(&mut self, field: u64, text: &str) {
        self.bytes(field, text.as_bytes());
    }

    pub fn bytes(&mut self, field: u64, bytes: &[u8]) {
        self.message(field, |content| content.0.extend_from_slice(bytes));
    }

    #[inline(always)]
    pub fn message(&mut self, field: u64, fill: impl FnOnce(&mut Self)) {
        varint::push(self.0, field << 3 | LENGTH_DELIMITED);
        // Nearly every length fits this one byte.
        let place = self.0.len();
        self.0.push(0);
        fill(self);
        match self.0.len() - place - 1 {
            length if length < MORE.into() => self.0[place] = length as u8,
            length => self.lengthen(place, length),
        }
    }

    #[cold]
    fn lengthen(&mut self, place: usize, length: usize) {
        let mut bytes = Vec::new();
        varint::push(&mut bytes, length as u64);
        self.0.splice(place..=place, bytes);
    }
}

#[test]
fn numbers_and_lengths_of_any_size() {
    let mut bytes = Vec::new();
    Message(&mut bytes).message(3, |inner| inner.number(1, 150u32));
    Message(&mut bytes).number(16, u64::MAX);
    assert_eq!(bytes, [&[0x1a, 3, 0x08, 0x96, 1, 0x80, 1][..], &[0xff; 9], &[1]].concat());

    for (length, header) in [(127, &[0x0a, 0x81, 1, 0x12, 127][..]), (128, &[0x0a, 0x83, 1, 0x12, 0x80, 1])] {
        let (mut bytes, text) = (Vec::new(), "x".repeat(length));
        Message(&mut bytes).message(1, |inner| inner.text(2, &text));
        assert_eq!(bytes, [header, text.as_bytes()].concat());
    }
}

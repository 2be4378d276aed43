//! Packs tokens into bytes.

use crate::Header;
use crate::registers::RegisterWrite;
use crate::token::Kind;
use crate::token::kind::Shape;
use crate::token::layout::Layout;

/// A trace under construction.
#[derive(Debug)]
pub(crate) struct Bits {
    pub(crate) layout: &'static Layout,
    /// The first shape of each kind.
    shapes: [Option<Shape>; 32],
    pub(crate) bytes: Vec<u8>,
    /// A nibble that waits for the other half of its byte.
    spare: Option<u8>,
}

impl Bits {
    pub(crate) fn new(header: Header) -> Bits {
        let layout = Layout::of(header.generation);
        let mut shapes = [None; 32];
        layout.shapes.iter().rev().for_each(|&shape| shapes[shape.kind as usize] = Some(shape));
        Bits { layout, shapes, bytes: header.to_bytes().to_vec(), spare: None }
    }

    /// # Panics
    /// If this generation has no such token.
    pub(crate) fn shape(&self, kind: Kind) -> Shape {
        self.shapes[kind as usize].unwrap_or_else(|| panic!("{} has no {kind:?} token", self.layout.generation))
    }

    /// Appends a token. `fields` holds everything but its prefix and its delta.
    pub(crate) fn token(&mut self, kind: Kind, delta: u64, fields: u128) {
        let shape = self.shape(kind);
        let mut bits = fields | u128::from(shape.delta.put(delta) | u64::from(shape.prefix));
        let mut nibbles = usize::from(shape.length);
        if let Some(spare) = self.spare.take() {
            (bits, nibbles) = (bits << 4 | u128::from(spare), nibbles + 1);
        }
        let bytes = bits.to_le_bytes();
        self.bytes.extend_from_slice(&bytes[..nibbles / 2]);
        self.spare = (nibbles % 2 == 1).then(|| bytes[nibbles / 2] & 15);
    }

    /// Pads the last byte, if it is half full.
    pub(crate) fn fill_byte(&mut self) {
        self.bytes.extend(self.spare.take());
    }

    pub(crate) fn register(&mut self, write: RegisterWrite) {
        let (kind, fields) = write.token(self.layout);
        self.token(kind, 0, fields.into());
    }

    pub(crate) fn into_bytes(mut self) -> Vec<u8> {
        self.bytes.extend(self.spare);
        self.bytes
    }
}

//! Recognises a kind of token without a table, as vector code must.

use crate::bits::Field;
use crate::token::Kind;
use crate::token::layout::Layout;

/// The tokens whose first byte has these `bits` under `mask`.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    pub(super) kind: Kind,
    pub(super) mask: u16,
    pub(super) bits: u16,
    pub(super) delta: Field,
}

impl Pattern {
    pub(super) const NEVER: Pattern = Pattern { kind: Kind::Invalid, mask: 0, bits: 1, delta: Field::ABSENT };

    /// [`NEVER`](Pattern::NEVER) for a kind that the generation lacks.
    pub(super) const fn of(layout: &Layout, kind: Kind) -> Pattern {
        let (mut pattern, mut byte, mut count) = (Pattern::NEVER, 0, 0);
        while byte < layout.shapes.len() {
            if layout.shapes[byte].kind as u8 == kind as u8 {
                if count == 0 {
                    pattern = Pattern { kind, mask: 0xff, bits: byte as u16, delta: layout.shapes[byte].delta };
                }
                (pattern.mask, count) = (pattern.mask & !(pattern.bits ^ byte as u16), count + 1);
            }
            byte += 1;
        }
        assert!(count == 0 || count << pattern.mask.count_ones() == layout.shapes.len(), "one mask finds the kind");
        pattern
    }
}

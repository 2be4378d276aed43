//! What the findings need to know of an instruction beyond its class.

use gpu_table::split;

/// The bytes that each lane of a memory instruction moves; `None` if its name does not say.
pub(super) fn access_bytes(text: &str) -> Option<u32> {
    let mnemonic = split(text).0;
    let width = |part: &str| match part {
        "byte" | "ubyte" | "sbyte" => Some(1),
        "short" | "ushort" | "sshort" => Some(2),
        "dword" => Some(4),
        _ => match part.strip_prefix("dwordx") {
            Some(words) => Some(4 * words.parse::<u32>().ok()?),
            None => Some(part.strip_prefix(['b', 'u', 'i', 'f'])?.parse::<u32>().ok()? / 8),
        },
    };
    // In `ds_read_b64_tr_b8` the second width is that of an element.
    let bytes = mnemonic.split('_').find_map(width)?;
    let addresses = if ["read2", "write2", "2addr"].iter().any(|pair| mnemonic.contains(pair)) { 2 } else { 1 };
    Some(bytes * addresses)
}

pub(super) fn is_store(text: &str) -> bool {
    ["store", "write"].iter().any(|verb| split(text).0.contains(verb))
}

/// Tells a function's accesses to scratch memory, which holds spilled registers and indexed private arrays.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scratch {
    /// Before gfx940 and gfx11, LLVM reaches scratch through the buffer descriptor in `s[0:3]`.
    uses_buffers: bool,
}

impl Scratch {
    pub fn new<'a>(has_scratch: bool, mut texts: impl Iterator<Item = &'a str>) -> Scratch {
        Scratch { uses_buffers: has_scratch && !texts.any(|text| text.starts_with("scratch_")) }
    }

    pub fn is_accessed_by(self, text: &str) -> bool {
        text.starts_with("scratch_") || (self.uses_buffers && text.starts_with("buffer_") && text.contains(" s[0:3],"))
    }
}

/// What a VALU instruction is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum VectorWork {
    Integer,
    Conversion,
    Copy,
    /// Transcendentals, divisions and doubles, which take several passes.
    Slow,
    Float,
}

impl VectorWork {
    pub fn of(text: &str) -> VectorWork {
        let mnemonic = split(text).0;
        let has = |parts: &[&str]| mnemonic.split('_').any(|part| parts.contains(&part));
        if has(&["cvt", "perm", "pack"]) {
            VectorWork::Conversion
        } else if has(&["mov", "accvgpr", "readlane", "writelane", "swap"]) {
            VectorWork::Copy
        } else if has(&["exp", "log", "rcp", "rsq", "sqrt", "sin", "cos", "tanh", "div", "f64"]) {
            VectorWork::Slow
        } else if has(&["f32", "f16", "bf16"]) {
            VectorWork::Float
        } else {
            VectorWork::Integer
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_are_read_from_every_style_of_name() {
        for (text, bytes) in [
            ("ds_read_u8 v1, v0", 1),
            ("ds_read_u16_d16_hi v1, v0", 2),
            ("ds_read2st64_b32 v[1:2], v0", 8),
            ("ds_load_2addr_b64 v[1:4], v0", 16),
            ("ds_read_b64_tr_b8 v[2:3], v0", 8),
            ("ds_load_tr16_b128 v[0:3], v0", 16),
            ("global_load_d16_u8 v1, v0, s[0:1]", 1),
            ("global_load_ushort v1, v0, s[0:1]", 2),
            ("buffer_load_dwordx3 v[1:3], v0, s[0:3], 0 offen", 12),
            ("global_store_b128 v0, v[4:7], s[0:1]", 16),
        ] {
            assert_eq!(access_bytes(text), Some(bytes), "{text}");
        }
        assert_eq!(access_bytes("buffer_inv sc1"), None);
    }

    #[test]
    fn a_buffer_is_scratch_only_in_code_that_has_no_better_way() {
        let (buffer, flat) = ("buffer_store_dword v1, off, s[0:3], 0 offset:4", "scratch_load_dword v1, off, off");
        assert!(Scratch::new(true, [buffer].into_iter()).is_accessed_by(buffer));
        assert!(!Scratch::new(false, [buffer].into_iter()).is_accessed_by(buffer));
        assert!(!Scratch::new(true, [buffer, flat].into_iter()).is_accessed_by(buffer));
    }
}

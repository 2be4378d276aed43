//! Putting the funcmap into the object file.
//!
//! It is assembly and not a global, because only so can its section be flagged to survive `--gc-sections`.

use std::fmt::Write;

use marker_format::{Funcmap, SECTION};

use crate::{Unit, llvm::shim};

/// Defined by each unit that counts its IDs from 1. Linking two of them fails, and the linker prints this name.
const GUARD: &str = "\"sqtt: these units' marker IDs would collide; compile each with SQTT_IDS=hash\"";
const END: &str = ".popsection\n";

fn start() -> String {
    format!(".pushsection {SECTION},\"aR\",@progbits\n")
}

/// Replaces any funcmap that the module has, and marks it finished.
pub fn write(unit: &Unit<'_, '_>, funcmap: &Funcmap, guarded: bool) {
    let rows = funcmap.to_string();
    let old = shim::module_assembly(unit.module);
    let start = start();
    let mut pieces = old.split(&start);
    let mut assembly = pieces.next().unwrap_or_default().to_owned();
    assembly.extend(pieces.map(|piece| piece.split_once(END).map_or(piece, |(_, rest)| rest)));
    if !rows.is_empty() || guarded {
        assembly += &start;
        if guarded {
            _ = writeln!(assembly, ".globl {GUARD}\n.hidden {GUARD}\n{GUARD}:");
        }
        for row in rows.split_inclusive('\n') {
            _ = writeln!(assembly, ".ascii \"{}\"", quoted(row));
        }
        assembly += ".byte 0\n";
        assembly += END;
    }
    unit.module.set_inline_assembly(&assembly);
    unit.finish(&rows);
}

fn quoted(row: &str) -> String {
    row.bytes().fold(String::new(), |mut text, byte| {
        match byte {
            b'"' | b'\\' | ..b' ' | 0x7f.. => _ = write!(text, "\\{byte:03o}"),
            _ => text.push(byte.into()),
        }
        text
    })
}

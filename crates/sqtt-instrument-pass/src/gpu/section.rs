//! Putting the funcmap into the object file.
//!
//! It is assembly and not a global, because only so can its section be flagged to survive `--gc-sections`.

use std::fmt::Write;

use inkwell::{GlobalVisibility, module::Module};
use marker_format::{Funcmap, SECTION};

use crate::{Unit, llvm::shim};

/// Defined by each unit that counts its IDs from 1. Linking two of them fails, and the linker prints this name.
const GUARD: &str = "sqtt: these units' marker IDs would collide; compile each with SQTT_IDS=hash";
const CONSTANT_ADDRESS_SPACE: u16 = 4;
const END: &str = ".popsection\n";

fn start() -> String {
    format!(".pushsection {SECTION},\"aR\",@progbits\n")
}

/// Replaces any funcmap that the module has, and marks it finished.
pub fn write(unit: &Unit<'_, '_>, funcmap: &Funcmap) {
    let rows = funcmap.to_string();
    let old = shim::module_assembly(unit.module);
    let start = start();
    let mut pieces = old.split(&start);
    let mut assembly = pieces.next().unwrap_or_default().to_owned();
    assembly.extend(pieces.map(|piece| piece.split_once(END).map_or(piece, |(_, rest)| rest)));
    if !rows.is_empty() {
        assembly += &start;
        // AMD's reader drops a row that directly follows the NUL of the unit before.
        assembly += ".byte 10\n";
        for row in rows.split_inclusive('\n') {
            _ = writeln!(assembly, ".ascii \"{}\"", quoted(row));
        }
        assembly += ".byte 0\n";
        assembly += END;
    }
    unit.module.set_inline_assembly(&assembly);
    unit.finish(&rows);
}

/// Stops this unit from being linked with another whose IDs are compact too.
///
/// It is a global and not assembly, which would be copied into each partition of a parallel LTO link.
pub fn guard(module: &Module<'_>) {
    if module.get_global(GUARD).is_none() {
        let byte = module.get_context().i8_type();
        let guard = module.add_global(byte, Some(CONSTANT_ADDRESS_SPACE.into()), GUARD);
        guard.set_initializer(&byte.const_zero());
        guard.set_constant(true);
        guard.set_visibility(GlobalVisibility::Hidden);
    }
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

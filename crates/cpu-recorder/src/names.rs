//! Gives a marker its ID, and writes its name, the first time that it runs.
//!
//! IDs are unique in the capture, so it does not matter which unit, library or process a marker is in. Two threads
//! that meet a new marker at once both name it, and readers merge the two.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use cpu_writer::clock;
use marker_format::MarkerKind;
use marker_format::cpu::layout::{HEAD_BYTES, Head, MAX_BLOCK_BYTES};
use marker_format::cpu::word::MAX_OPERAND;
use marker_runtime::abi::Site;

use crate::thread::Thread;

/// A name or a source location is cut here, so that both fit a block.
const LONGEST_TEXT: usize = (MAX_BLOCK_BYTES - HEAD_BYTES) / 2;

#[inline(always)]
pub fn id_of_site(thread: &Thread, site: &Site, kind: MarkerKind) -> Option<u32> {
    match site.id.load(Relaxed) {
        0 => define(thread, &site.id, kind, site.partial != 0, site.name(), site.source()),
        id => Some(id),
    }
}

/// The ID for a marker that the program identifies by a number, which it may compute as it runs.
pub fn id_of_number(thread: &Thread, number: u32, kind: MarkerKind) -> Option<u32> {
    const SLOT_BITS: u32 = 16;
    const PROBES: usize = 16;
    static SLOTS: [(AtomicU64, AtomicU32); (1 << SLOT_BITS) + PROBES] =
        [const { (AtomicU64::new(0), AtomicU32::new(0)) }; (1 << SLOT_BITS) + PROBES];

    let key = (kind as u64 + 1) << 32 | u64::from(number);
    let first = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize;
    let slot = SLOTS[first..][..PROBES]
        .iter()
        .find(|(held, _)| held.load(Relaxed) == key || held.compare_exchange(0, key, Relaxed, Relaxed).is_ok());
    // With no slot left the number is named again at each use, which is slow but right.
    let spare = AtomicU32::new(0);
    let id = slot.map_or(&spare, |(_, id)| id);
    match id.load(Relaxed) {
        0 => {
            let mut name = io::Cursor::new([0; 24]);
            write!(name, "marker {number}").ok()?;
            define(thread, id, kind, false, &name.get_ref()[..name.position() as usize], &[])
        }
        id => Some(id),
    }
}

#[cold]
fn define(
    thread: &Thread,
    cell: &AtomicU32,
    kind: MarkerKind,
    partial: bool,
    name: &[u8],
    source: &[u8],
) -> Option<u32> {
    let [name, source] = [name, source].map(|text| &text[..text.len().min(LONGEST_TEXT)]);
    thread.with_file(|file| {
        let id = file.new_marker_id();
        if id > MAX_OPERAND {
            return Err(io::Error::from_raw_os_error(libc::EOVERFLOW));
        }
        file.append(&Head::marker(clock::reading(), id, kind, partial, name, source), [name, source])?;
        // The first ID stands, because a function's exit finds its enter by ID.
        Ok(cell.compare_exchange(0, id, Relaxed, Relaxed).map_or_else(|first| first, |_| id))
    })
}

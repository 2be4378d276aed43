//! The payload of an address trace: where each lane of one memory operation pointed.
//!
//! After its point marker come the two halves of EXEC, then the words of its [`Space`]. Every lane is written, active
//! or not.

use crate::{Marker, MarkerKind};

const EXEC_WORDS: u32 = 2;

/// What an operation addresses, which decides the words that follow EXEC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// Global or flat memory: low and high word for each lane.
    Global,
    /// LDS: one byte offset for each lane.
    Lds,
    /// A raw buffer: two descriptor words and the scalar offset, then each lane's offset.
    Buffer,
    /// A structured buffer: as [`Space::Buffer`], then each lane's index.
    StructBuffer,
    /// Other lanes, through the LDS crossbar: four times a lane number for each lane.
    Lanes,
}

/// What an operation does there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    /// Reads; among lanes, `ds_bpermute`.
    Load,
    /// Writes; among lanes, `ds_permute`.
    Store,
    /// Reads and writes at once.
    Atomic,
}

const NAMES: [(&str, Space, Access); 14] = [
    ("addr_trace_load", Space::Global, Access::Load),
    ("addr_trace_store", Space::Global, Access::Store),
    ("addr_trace_atomic", Space::Global, Access::Atomic),
    ("addr_trace_lds_load", Space::Lds, Access::Load),
    ("addr_trace_lds_store", Space::Lds, Access::Store),
    ("addr_trace_lds_atomic", Space::Lds, Access::Atomic),
    ("addr_trace_buffer_load", Space::Buffer, Access::Load),
    ("addr_trace_buffer_store", Space::Buffer, Access::Store),
    ("addr_trace_buffer_atomic", Space::Buffer, Access::Atomic),
    ("addr_trace_struct_buffer_load", Space::StructBuffer, Access::Load),
    ("addr_trace_struct_buffer_store", Space::StructBuffer, Access::Store),
    ("addr_trace_struct_buffer_atomic", Space::StructBuffer, Access::Atomic),
    ("addr_trace_ds_bpermute", Space::Lanes, Access::Load),
    ("addr_trace_ds_permute", Space::Lanes, Access::Store),
];

/// The layout of one traced operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AddressTrace {
    /// What it addresses.
    pub space: Space,
    /// What it does there.
    pub access: Access,
    /// 32 or 64.
    pub lanes: u32,
}

impl AddressTrace {
    /// The layout behind a funcmap row, if that row is an address trace. The lane count comes from the row's own
    /// payload size, which stays right where a code object mixes wave sizes.
    pub fn of(marker: &Marker) -> Option<Self> {
        let &(_, space, access) = NAMES.iter().find(|(name, ..)| *name == marker.name)?;
        let mut layouts = [32, 64].into_iter().map(|lanes| Self { space, access, lanes });
        layouts.find(|trace| marker.kind == MarkerKind::Point && trace.payload_words() == marker.payload_words)
    }

    /// Its name in a funcmap; `None` for an atomic among lanes, which no GPU has.
    pub fn name(self) -> Option<&'static str> {
        NAMES.iter().find(|&&(_, space, access)| (space, access) == (self.space, self.access)).map(|&(name, ..)| name)
    }

    /// How many words follow the marker.
    pub const fn payload_words(self) -> u32 {
        let (shared, per_lane) = match self.space {
            Space::Global => (0, 2),
            Space::Lds | Space::Lanes => (0, 1),
            Space::Buffer => (3, 1),
            Space::StructBuffer => (3, 2),
        };
        EXEC_WORDS + shared + per_lane * self.lanes
    }

    /// The number and byte address of each active lane, or `None` if `payload` has the wrong length.
    ///
    /// A buffer's address is its base plus both offsets plus index times stride. The descriptor's upper half is not
    /// traced, so swizzling and range checks are not applied.
    pub fn active_lanes(self, payload: &[u32]) -> Option<impl Iterator<Item = (u32, u64)>> {
        if payload.len() != self.payload_words() as usize {
            return None;
        }
        let word = move |index: u32| u64::from(payload[index as usize]);
        let pair = move |index| word(index) | word(index + 1) << 32;
        let buffer = move |lane| (pair(2) & ((1 << 48) - 1)) + word(4) + word(5 + lane);
        let address = move |lane| match self.space {
            Space::Global => pair(EXEC_WORDS + 2 * lane),
            Space::Lds | Space::Lanes => word(EXEC_WORDS + lane),
            Space::Buffer => buffer(lane),
            Space::StructBuffer => buffer(lane) + word(5 + self.lanes + lane) * (word(3) >> 16 & 0x3fff),
        };
        Some((0..self.lanes).filter(move |lane| pair(0) >> lane & 1 == 1).map(move |lane| (lane, address(lane))))
    }
}

#[cfg(test)]
mod tests {
    use alloc::{vec, vec::Vec};

    use super::*;

    fn trace(name: &str, payload_words: u32) -> Option<AddressTrace> {
        AddressTrace::of(&Marker { kind: MarkerKind::Point, name: name.into(), source: None, payload_words })
    }

    #[test]
    fn the_payload_size_gives_the_wave_size() {
        for (name, words, lanes) in [
            ("addr_trace_load", 130, 64),
            ("addr_trace_load", 66, 32),
            ("addr_trace_lds_store", 66, 64),
            ("addr_trace_buffer_load", 69, 64),
            ("addr_trace_struct_buffer_atomic", 69, 32),
            ("addr_trace_ds_permute", 34, 32),
        ] {
            let trace = trace(name, words).unwrap();
            assert_eq!((trace.name(), trace.lanes), (Some(name), lanes));
        }
        assert_eq!(trace("addr_trace_load", 1), None);
    }

    #[test]
    fn only_active_lanes_have_addresses() {
        let trace = trace("addr_trace_store", 130).unwrap();
        let mut payload = vec![0b10, 1 << 31];
        payload.extend((0..64).flat_map(|lane| [4 * lane, 7]));
        let lanes: Vec<_> = trace.active_lanes(&payload).unwrap().collect();
        assert_eq!(lanes, [(1, 0x7_0000_0004), (63, 0x7_0000_00fc)]);
        assert!(trace.active_lanes(&payload[1..]).is_none());
    }

    #[test]
    fn buffer_addresses_add_up() {
        // Lane 2 only; base 0x1_0000_1000, stride 16, scalar offset 0x100.
        let mut payload = vec![0b100, 0, 0x1000, 16 << 16 | 1, 0x100];
        payload.extend(0..32);
        let raw = trace("addr_trace_buffer_load", 37).unwrap();
        assert_eq!(raw.active_lanes(&payload).unwrap().collect::<Vec<_>>(), [(2, 0x1_0000_1102)]);
        payload.extend(1..33);
        let structured = trace("addr_trace_struct_buffer_load", 69).unwrap();
        assert_eq!(structured.active_lanes(&payload).unwrap().collect::<Vec<_>>(), [(2, 0x1_0000_1132)]);
    }
}

//! Which records a handle's caller wants, and how soon.

use crate::abi::{self, Record, Result, Status};

/// The flag of a request for records one at a time.
const IMMEDIATE: u32 = 1;

/// Two sets of record types, with a bit for each type's number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Filter {
    wanted: u32,
    immediate: u32,
}

impl Default for Filter {
    /// Every type before the markers, in batches.
    fn default() -> Filter {
        Filter { wanted: (1 << abi::Marker::TYPE) - 1, immediate: 0 }
    }
}

impl Filter {
    pub(crate) const NOTHING: Filter = Filter { wanted: 0, immediate: 0 };

    /// Refuses unknown types and flags, and a second request for one type.
    pub(crate) fn add(&mut self, request: &abi::RecordRequest) -> Result {
        let batched = [abi::Occupancy::TYPE, abi::ShaderData::TYPE, abi::Realtime::TYPE, abi::Marker::TYPE];
        let allowed_flags = if batched.contains(&request.kind) { IMMEDIATE } else { 0 };
        if request.kind > abi::Marker::TYPE || self.wants(request.kind) || request.flags & !allowed_flags != 0 {
            return Err(Status::INVALID_ARGUMENT);
        }
        self.wanted |= 1 << request.kind;
        self.immediate |= request.flags << request.kind;
        Ok(())
    }

    #[inline]
    pub(crate) fn wants(self, kind: u32) -> bool {
        self.wanted >> kind & 1 == 1
    }

    #[inline]
    pub(crate) fn is_immediate(self, kind: u32) -> bool {
        self.immediate >> kind & 1 == 1
    }
}

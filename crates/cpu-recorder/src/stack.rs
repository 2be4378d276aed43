//! A thread's open scopes, kept so that exits can be matched and abandoned scopes noticed.
#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, Ordering::Relaxed};

use cpu_writer::sys;

/// Scopes nested deeper than this are recorded, but their exits are taken on trust.
pub const TRACKED_DEPTH: u32 = 1 << 20;

/// Slot 0 stands for "no scope" and stays vacant.
type Slots = [Slot; TRACKED_DEPTH as usize + 1];

/// One open scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Open {
    /// The machine frame that it cannot outlive.
    pub frame: usize,
    pub id: u32,
    pub is_function: bool,
}

impl Open {
    /// What a slot holds while its scope opens or closes. No frame is above it, so a signal handler leaves it alone.
    pub const VACANT: Self = Self { frame: usize::MAX, id: 0, is_function: false };
}

struct Slot {
    /// Inverted, so that untouched memory is vacant.
    frame: AtomicUsize,
    id_and_kind: AtomicU32,
}

/// Zeros are a stack that has no memory yet, in which every slot is vacant.
pub struct Stack(AtomicPtr<Slots>);

impl Stack {
    pub fn allocate(&self) -> io::Result<()> {
        if self.0.load(Relaxed).is_null() {
            self.0.store(sys::reserve(size_of::<Slots>())?.cast(), Relaxed);
        }
        Ok(())
    }

    /// Only for the end of the thread, when no marker is under way.
    pub fn free(&self) {
        let slots = self.0.swap(std::ptr::null_mut(), Relaxed);
        if !slots.is_null() {
            // SAFETY: `allocate` mapped this, and `slot` lends it only for the length of a call.
            unsafe { sys::unmap(slots.cast(), size_of::<Slots>()) };
        }
    }

    #[inline(always)]
    fn slot(&self, depth: u32) -> Option<&Slot> {
        // SAFETY: the pointer is null or to mapped slots, for which zeros are valid.
        unsafe { self.0.load(Relaxed).as_ref() }?.get(depth as usize)
    }

    /// The innermost scope when `depth` are open.
    #[inline(always)]
    pub fn get(&self, depth: u32) -> Open {
        self.slot(depth).map_or(Open::VACANT, |slot| {
            let id_and_kind = slot.id_and_kind.load(Relaxed);
            Open { frame: !slot.frame.load(Relaxed), id: id_and_kind >> 1, is_function: id_and_kind & 1 != 0 }
        })
    }

    #[inline(always)]
    pub fn set(&self, depth: u32, open: Open) {
        if let Some(slot) = self.slot(depth) {
            slot.frame.store(!open.frame, Relaxed);
            slot.id_and_kind.store(open.id << 1 | u32::from(open.is_function), Relaxed);
        }
    }
}

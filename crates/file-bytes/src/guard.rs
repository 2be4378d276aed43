//! A SIGBUS handler that puts zeros in place of the lost pages of our mappings, and passes every other fault on.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

/// The addresses of one mapping. The handler may take no lock, so entries form a list that only grows, and are reused.
struct Entry {
    start: AtomicUsize,
    /// Zero while the entry is free. It is set last and cleared first.
    end: AtomicUsize,
    has_faulted: AtomicBool,
    next: Option<&'static Entry>,
}

static ENTRIES: AtomicPtr<Entry> = AtomicPtr::new(ptr::null_mut());
/// Its lock is also held while the list or the handler changes.
static FREE: Mutex<Vec<&'static Entry>> = Mutex::new(Vec::new());
/// What SIGBUS did before. It is taken when a fault is passed on, so that two handlers cannot pass one to and fro.
static PREVIOUS: AtomicPtr<libc::sigaction> = AtomicPtr::new(ptr::null_mut());
static PAGE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Watches over one mapping until it is dropped.
pub(crate) struct Guard(&'static Entry);

impl Guard {
    pub fn new(mapping: &[u8]) -> Guard {
        let mut free = FREE.lock().unwrap_or_else(PoisonError::into_inner);
        install();
        let entry = free.pop().unwrap_or_else(|| {
            let (start, end, has_faulted) = Default::default();
            let entry: &Entry = Box::leak(Box::new(Entry { start, end, has_faulted, next: first_entry() }));
            ENTRIES.store(ptr::from_ref(entry).cast_mut(), SeqCst);
            entry
        });
        entry.has_faulted.store(false, SeqCst);
        entry.start.store(mapping.as_ptr_range().start.addr(), SeqCst);
        entry.end.store(mapping.as_ptr_range().end.addr(), SeqCst);
        Guard(entry)
    }

    pub fn has_faulted(&self) -> bool {
        self.0.has_faulted.load(SeqCst)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.end.store(0, SeqCst);
        FREE.lock().unwrap_or_else(PoisonError::into_inner).push(self.0);
    }
}

fn first_entry() -> Option<&'static Entry> {
    // SAFETY: the pointer is null or comes from a leaked box.
    unsafe { ENTRIES.load(SeqCst).as_ref() }
}

/// Done for each mapping, since a host such as Python may have put in a handler of its own since the last.
fn install() {
    let handler = on_bus_error as extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) as libc::sighandler_t;
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        PAGE_BYTES.store(libc::sysconf(libc::_SC_PAGESIZE) as usize, SeqCst);
        let (mut ours, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        (ours.sa_sigaction, ours.sa_flags) = (handler, libc::SA_SIGINFO | libc::SA_ONSTACK);
        if libc::sigaction(libc::SIGBUS, &ours, &mut previous) == 0 && previous.sa_sigaction != handler {
            PREVIOUS.store(Box::leak(Box::new(previous)), SeqCst);
        }
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which has an address if its code says that it is a fault.
    let fault = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr().addr()) };
    if fault.is_some_and(supply_zeros) {
        return;
    }
    // SAFETY: these calls are safe in a handler, and `PREVIOUS` is null or comes from a leaked box. On return, a fault
    // happens again by itself, under the earlier action.
    unsafe {
        let default: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, PREVIOUS.swap(ptr::null_mut(), SeqCst).as_ref().unwrap_or(&default), ptr::null_mut());
        if fault.is_none() {
            libc::raise(signal);
        }
    }
}

/// Replaces the rest of the mapping that holds `address`, if it is one of ours.
fn supply_zeros(address: usize) -> bool {
    std::iter::successors(first_entry(), |entry| entry.next).any(|entry| {
        let (end, start) = (entry.end.load(SeqCst), entry.start.load(SeqCst));
        // The end is read again, in case the entry went to another mapping in between.
        if !(start..end).contains(&address) || entry.end.load(SeqCst) != end {
            return false;
        }
        entry.has_faulted.store(true, SeqCst);
        let page = address - address % PAGE_BYTES.load(SeqCst);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: these pages belong to a mapping that the faulting thread keeps alive, and stay read-only.
        unsafe {
            libc::mmap(ptr::without_provenance_mut(page), end - page, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED
        }
    })
}

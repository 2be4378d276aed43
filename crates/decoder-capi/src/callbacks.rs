//! The caller's three callbacks, behind safe types.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null_mut, without_provenance_mut};

use trace_decoder::{Code, Pc};

use crate::abi::{self, Record, Result, Status};
use crate::convert;
use crate::filter::Filter;

pub(crate) type TraceFn = unsafe extern "C" fn(u32, *mut c_void, u64, *mut c_void) -> Status;
pub(crate) type IsaFn = unsafe extern "C" fn(*mut c_char, *mut u64, *mut u64, abi::Pc, *mut c_void) -> Status;
pub(crate) type DataFn = unsafe extern "C" fn(*mut *mut u8, *mut u64, *mut c_void) -> u64;

const FIRST_TEXT_CAPACITY: usize = 256;
/// A callback that asks for more room than this is taken to have failed.
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// The shortest instruction, assumed when a callback reports less.
const MIN_INSTRUCTION_BYTES: u64 = 4;

/// A function and the pointer that it wants back.
#[derive(Clone, Copy)]
pub(crate) struct Callback<F> {
    function: F,
    userdata: *mut c_void,
}

// SAFETY: the pointer is only handed back. The header says that a callback runs on whichever thread calls the parser.
unsafe impl<F: Send> Send for Callback<F> {}

impl<F> Callback<F> {
    /// # Safety
    /// While the result lives, `function` must be callable with `userdata` and keep the header's contract for it.
    pub(crate) unsafe fn new(function: Option<F>, userdata: *mut c_void) -> Option<Self> {
        function.map(|function| Self { function, userdata })
    }
}

/// The caller's bytes.
///
/// # Safety
/// Unless it is null, `data` must point to `size` bytes that stay unchanged for `'a`.
pub(crate) unsafe fn bytes<'a>(data: *const u8, size: u64) -> Result<&'a [u8]> {
    match isize::try_from(size) {
        Ok(0) => Ok(&[]),
        // SAFETY: the pointer is not null and the size is possible; the caller vouches for the rest.
        Ok(size) if !data.is_null() => Ok(unsafe { std::slice::from_raw_parts(data, size.unsigned_abs()) }),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

/// The caller's filter.
///
/// # Safety
/// `filter` must be at least as long as its `size` says, and so must each of the requests that it counts.
pub(crate) unsafe fn filter(filter: *const abi::RecordFilter) -> Result<Filter> {
    // SAFETY: as the caller promises.
    let abi::RecordFilter { mut records, record_count, .. } = unsafe { sized(filter) }?;
    let mut wanted = Filter::NOTHING;
    for _ in 0..record_count {
        // SAFETY: as the caller promises.
        let request = unsafe { sized(records) }?;
        wanted.add(&request)?;
        records = records.wrapping_byte_add(request.size as usize);
    }
    Ok(wanted)
}

/// A struct that starts with its size, and that later versions may lengthen.
///
/// # Safety
/// Unless it is null, `pointer` must be valid for 8 bytes and for as many as they say. Any bits must be a valid `T`.
unsafe fn sized<T>(pointer: *const T) -> Result<T> {
    // SAFETY: the pointer is not null, and the whole is read only once its size is known to cover a `T`.
    unsafe {
        let is_whole = !pointer.is_null() && pointer.cast::<u64>().read_unaligned() >= size_of::<T>() as u64;
        is_whole.then(|| pointer.read_unaligned()).ok_or(Status::INVALID_ARGUMENT)
    }
}

impl Callback<DataFn> {
    /// The next trace, which is valid until the next call.
    pub(crate) fn next_trace(&mut self) -> Result<Option<&[u8]>> {
        let (mut data, mut size) = (null_mut(), 0);
        // SAFETY: both pointers are to locals, and `new` covers the call.
        let remaining = unsafe { (self.function)(&mut data, &mut size, self.userdata) };
        if remaining == 0 || size == 0 || data.is_null() {
            return Ok(None);
        }
        // SAFETY: the callback's contract keeps the buffer until it is called again, which the borrow rules out.
        unsafe { bytes(data, size) }.map(Some)
    }
}

/// The trace callback. After its first failure it hears nothing more.
pub(crate) struct Consumer {
    callback: Callback<TraceFn>,
    pub(crate) filter: Filter,
    status: Status,
}

impl Consumer {
    pub(crate) fn new(callback: Callback<TraceFn>, filter: Filter) -> Self {
        Self { callback, filter, status: Status::SUCCESS }
    }

    pub(crate) fn result(&self) -> Result {
        if self.status == Status::SUCCESS { Ok(()) } else { Err(self.status) }
    }

    /// Sends records unless the filter leaves their type out. They are mutable because the callback's pointer is.
    pub(crate) fn send<R: Record>(&mut self, records: &mut [R]) {
        if self.filter.wants(R::TYPE) {
            self.send_unfiltered(records);
        }
    }

    pub(crate) fn send_unfiltered<R: Record>(&mut self, records: &mut [R]) {
        for batch in records.chunks_mut(if self.filter.is_immediate(R::TYPE) { 1 } else { usize::MAX }) {
            self.call(R::TYPE, batch.as_mut_ptr().cast(), batch.len() as u64);
        }
    }

    pub(crate) fn send_gfxip(&mut self, major: u8) {
        if self.filter.wants(abi::GFXIP_RECORD) {
            self.call(abi::GFXIP_RECORD, without_provenance_mut(major.into()), 0);
        }
    }

    fn call(&mut self, record_type: u32, records: *mut c_void, count: u64) {
        if self.status == Status::SUCCESS {
            // SAFETY: both callers pass `count` records of that type, and `new` covers the call.
            self.status = unsafe { (self.callback.function)(record_type, records, count, self.callback.userdata) };
        }
    }
}

/// Instructions from the ISA callback.
pub(crate) struct CallbackCode {
    callback: Callback<IsaFn>,
    buffer: Vec<u8>,
}

impl CallbackCode {
    pub(crate) fn new(callback: Callback<IsaFn>) -> Self {
        Self { callback, buffer: vec![0; FIRST_TEXT_CAPACITY] }
    }

    /// Returns the status, the length of the text and the size of the instruction.
    fn ask(&mut self, pc: Pc) -> (Status, u64, u64) {
        let (mut size, mut length) = (0, self.buffer.len() as u64);
        let Callback { function, userdata } = self.callback;
        // SAFETY: `length` is that of the buffer, and `Callback::new` covers the call.
        let status =
            unsafe { function(self.buffer.as_mut_ptr().cast(), &mut size, &mut length, convert::pc(pc), userdata) };
        (status, length, size)
    }
}

impl Code for CallbackCode {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        let mut answer = self.ask(pc);
        if let (Status::OUT_OF_RESOURCES, needed @ ..=MAX_TEXT_BYTES, _) = answer {
            self.buffer.resize(self.buffer.len().max(needed as usize), 0);
            answer = self.ask(pc);
        }
        let (Status::SUCCESS, length, size) = answer else { return None };
        let mut line = self.buffer.get(..usize::try_from(length).ok()?)?;
        // Some callbacks count a terminator, and some leave the length as they found it.
        if line.last() == Some(&0) || line.len() == self.buffer.len() {
            line = CStr::from_bytes_until_nul(line).map_or(line, CStr::to_bytes);
        }
        let line = line.trim_ascii();
        if line.is_ascii() {
            // SAFETY: ASCII is UTF-8. On a short trace this function is hot, and full validation shows.
            text.push_str(unsafe { str::from_utf8_unchecked(line) });
        } else {
            text.push_str(&String::from_utf8_lossy(line));
        }
        size.max(MIN_INSTRUCTION_BYTES).try_into().ok()
    }
}

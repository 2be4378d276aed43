//! The system calls. They bypass libc's wrappers, which the program may have replaced with marked functions of its
//! own, and which are points where a thread can be cancelled.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_long};
use std::io::{self, IoSlice};
use std::ptr;

use marker_format::cpu::layout::THREAD_NAME_BYTES;

fn checked(result: c_long) -> io::Result<c_long> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// An open file.
pub(crate) struct Descriptor(c_int);

impl Descriptor {
    pub fn open(path: &CStr) -> io::Result<Self> {
        Self::open_for(path, libc::O_RDWR)
    }

    fn open_for(path: &CStr, access: c_int) -> io::Result<Self> {
        // SAFETY: the path ends in a zero.
        let result =
            unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), access | libc::O_CLOEXEC) };
        Ok(Self(checked(result)? as c_int))
    }

    /// A copy with a number above those that programs and shells choose for themselves.
    pub fn out_of_the_way(&self) -> io::Result<Self> {
        // SAFETY: no memory is involved.
        let result = unsafe { libc::syscall(libc::SYS_fcntl, self.0, libc::F_DUPFD_CLOEXEC, 900usize) };
        Ok(Self(checked(result)? as c_int))
    }

    pub fn status(&self) -> io::Result<libc::stat> {
        // SAFETY: zeros are a valid `stat`, and the kernel fills no more than one.
        unsafe {
            let mut status = std::mem::zeroed();
            checked(libc::syscall(libc::SYS_fstat, self.0, &raw mut status))?;
            Ok(status)
        }
    }

    pub fn write_all_at(&self, mut parts: &mut [IoSlice<'_>], mut offset: u64) -> io::Result<()> {
        while !parts.is_empty() {
            // SAFETY: `IoSlice` has the layout of `iovec`.
            let result = unsafe { libc::syscall(libc::SYS_pwritev, self.0, parts.as_ptr(), parts.len(), offset, 0u64) };
            match checked(result)? {
                0 => return Err(io::Error::from_raw_os_error(libc::ENOSPC)),
                written => {
                    IoSlice::advance_slices(&mut parts, written as usize);
                    offset += written as u64;
                }
            }
        }
        Ok(())
    }

    /// Maps `bytes` at any `offset`, shared with the file, and returns the address of that offset.
    pub fn map(&self, offset: u64, bytes: usize) -> io::Result<*mut u8> {
        let lead = offset as usize % page_size();
        let pages = map(lead + bytes, libc::MAP_SHARED, self.0, offset - lead as u64)?;
        // Taking the page faults in one call is several times cheaper. Kernels before 5.14 refuse, harmlessly.
        // SAFETY: the range was just mapped.
        unsafe { libc::syscall(libc::SYS_madvise, pages, lead + bytes, libc::MADV_POPULATE_WRITE) };
        Ok(pages.wrapping_add(lead))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: this value owns the descriptor.
        unsafe { libc::syscall(libc::SYS_close, self.0) };
    }
}

/// Zeroed memory, which costs nothing until it is touched.
pub fn reserve(bytes: usize) -> io::Result<*mut u8> {
    let memory = map(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0)?;
    // SAFETY: the range was just mapped. A huge page would cost each thread megabytes for the few bytes it uses.
    unsafe { libc::syscall(libc::SYS_madvise, memory, bytes, libc::MADV_NOHUGEPAGE) };
    Ok(memory)
}

/// As [`reserve`], and the child of a fork finds it zeroed again, on Linux 4.14 and later.
pub fn reserve_per_process(bytes: usize) -> io::Result<*mut u8> {
    let memory = reserve(bytes)?;
    // SAFETY: the range was just mapped.
    unsafe { libc::syscall(libc::SYS_madvise, memory, bytes, libc::MADV_WIPEONFORK) };
    Ok(memory)
}

fn map(bytes: usize, flags: c_int, descriptor: c_int, offset: u64) -> io::Result<*mut u8> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: without MAP_FIXED no existing memory is affected.
    let result = unsafe {
        libc::syscall(libc::SYS_mmap, 0usize, bytes, c_long::from(access), c_long::from(flags), descriptor, offset)
    };
    Ok(ptr::with_exposed_provenance_mut(checked(result)? as usize))
}

/// Gives memory back.
///
/// # Safety
/// `start` and `bytes` must describe one mapping of this module, which nothing uses afterwards.
pub unsafe fn unmap(start: *mut u8, bytes: usize) {
    let lead = start.addr() % page_size();
    // SAFETY: the caller gives the mapping up.
    unsafe { libc::syscall(libc::SYS_munmap, start.wrapping_sub(lead), lead + bytes) };
}

fn page_size() -> usize {
    // SAFETY: reads a value that the kernel passed at start-up.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// The offset past which a write would raise SIGXFSZ and so kill the program.
pub(crate) fn file_size_limit() -> u64 {
    let mut limits = [u64::MAX; 2];
    // SAFETY: the kernel writes the soft and the hard limit.
    unsafe { libc::syscall(libc::SYS_prlimit64, 0, libc::RLIMIT_FSIZE, 0usize, &raw mut limits) };
    limits[0]
}

#[inline(never)]
pub(crate) fn monotonic_nanos() -> u64 {
    nanos(libc::CLOCK_MONOTONIC)
}

fn nanos(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid. This one goes through libc, which answers without entering the kernel.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// How long ago this process began. The kernel keeps the start in hundredths of a second.
pub fn process_age_nanos() -> Option<u64> {
    const FIELDS_FROM_NAME_TO_START: usize = 20;
    let file = Descriptor::open_for(c"/proc/self/stat", libc::O_RDONLY).ok()?;
    let mut line = [0u8; 512];
    // SAFETY: the kernel fills no more than the buffer.
    checked(unsafe { libc::syscall(libc::SYS_read, file.0, line.as_mut_ptr(), line.len()) }).ok()?;
    let start = line.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(FIELDS_FROM_NAME_TO_START)?;
    nanos(libc::CLOCK_BOOTTIME).checked_sub(str::from_utf8(start).ok()?.parse::<u64>().ok()? * 10_000_000)
}

/// The process ID and the thread ID.
pub fn ids() -> (u32, u32) {
    // SAFETY: neither call takes arguments or fails.
    unsafe { (libc::syscall(libc::SYS_getpid) as u32, libc::syscall(libc::SYS_gettid) as u32) }
}

/// The calling thread's name, padded with zeros.
pub fn thread_name() -> [u8; THREAD_NAME_BYTES] {
    let mut name = [0; THREAD_NAME_BYTES];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::syscall(libc::SYS_prctl, libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

/// The addresses of the alternate signal stack, if a handler is running on it.
pub fn signal_stack_in_use() -> Option<std::ops::Range<usize>> {
    let mut stack = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: the pointer is valid, and a null first argument changes nothing.
    unsafe { libc::syscall(libc::SYS_sigaltstack, 0usize, &raw mut stack) };
    (stack.ss_flags & libc::SS_ONSTACK != 0).then(|| stack.ss_sp.addr()..stack.ss_sp.addr() + stack.ss_size)
}

/// Runs `work` with signals held back, and leaves `errno` as the program had it.
pub fn unnoticed<R>(work: impl FnOnce() -> R) -> R {
    let set_mask = |mask: u64| {
        let mut before = 0u64;
        // SAFETY: the kernel's signal sets are 8 bytes long.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const mask, &raw mut before, 8usize) };
        before
    };
    // SAFETY: the address of `errno` is valid for the life of the thread.
    let errno = unsafe { *libc::__errno_location() };
    let mask = set_mask(u64::MAX);
    let result = work();
    set_mask(mask);
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    result
}

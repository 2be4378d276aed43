//! Appends blocks to the capture, side by side with other threads and processes.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io::{self, IoSlice};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use marker_format::cpu::layout::{self, Body, HEAD_BYTES, Head, header};

use crate::clock;
use crate::sys::{self, Descriptor};

/// The longest block that [`CaptureFile::append`] can pad.
pub const LARGEST_BLOCK: usize = 512 << 10;

static ZEROS: [u8; 32 << 10] = [0; 32 << 10];

/// An open capture. It is opened anew for each write, since programs close descriptors that they do not know.
pub struct CaptureFile {
    path: [u8; libc::PATH_MAX as usize],
    identity: (libc::dev_t, libc::ino_t),
    header: *mut u8,
    /// For when the path no longer opens: the program has given up its rights, or has run out of descriptors.
    spare: Option<Descriptor>,
}

// SAFETY: the mapped header is used only through atomics.
unsafe impl Sync for CaptureFile {}
// SAFETY: as above.
unsafe impl Send for CaptureFile {}

impl CaptureFile {
    /// Joins a capture of this version, and adopts its clock.
    pub fn open(path: &CStr) -> io::Result<Self> {
        let descriptor = Descriptor::open(path)?;
        let status = descriptor.status()?;
        if status.st_size < HEAD_BYTES as libc::off_t {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let header = descriptor.map(0, HEAD_BYTES)?;
        let spare = descriptor.out_of_the_way().ok();
        let mut file =
            Self { path: [0; libc::PATH_MAX as usize], identity: (status.st_dev, status.st_ino), header, spare };
        // The kernel opened the path, so it fits.
        file.path[..path.count_bytes()].copy_from_slice(path.to_bytes());
        // SAFETY: the header is mapped, and nobody changes its first bytes.
        let magic = unsafe { header.cast::<[u8; 8]>().read() };
        if !layout::is_capture(&magic) || file.field(header::VERSION).load(Relaxed) != layout::VERSION {
            return Err(io::ErrorKind::InvalidData.into());
        }
        clock::select(file.field(header::CLOCK).load(Relaxed));
        Ok(file)
    }

    fn field(&self, offset: usize) -> &AtomicU32 {
        assert!(offset < HEAD_BYTES && offset.is_multiple_of(4));
        // SAFETY: the header's fields are aligned and stay mapped as long as `self`.
        unsafe { AtomicU32::from_ptr(self.header.add(offset).cast()) }
    }

    /// The absolute path.
    pub fn path(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.path).unwrap_or_default()
    }

    /// Adds to one of the [`header`]'s counts.
    pub fn count(&self, field: usize, change: i32) {
        self.field(field).fetch_add(change.cast_unsigned(), Relaxed);
    }

    /// A marker ID that no other process of the capture has.
    pub fn new_marker_id(&self) -> u32 {
        self.field(header::LAST_MARKER).fetch_add(1, Relaxed).wrapping_add(1)
    }

    /// A number for a thread or a process; never 0.
    pub fn new_serial(&self) -> u32 {
        self.field(header::LAST_SERIAL).fetch_add(1, Relaxed).wrapping_add(1)
    }

    /// Tells readers that something could not be recorded. The header is there already, so this works on a full disk.
    pub fn report(&self, error: &io::Error) {
        self.field(header::ERRNO).store(error.raw_os_error().unwrap_or(libc::EIO).cast_unsigned(), Relaxed);
    }

    /// Appends a block that is all head.
    pub fn note(&self, body: Body) -> io::Result<()> {
        self.append(&Head::bare(clock::reading(), body), [&[], &[]]).inspect_err(|error| self.report(error))
    }

    /// Appends a block, padded with zeros.
    pub fn append(&self, head: &Head, payload: [&[u8]; 2]) -> io::Result<()> {
        self.with_descriptor(|descriptor| self.write(descriptor, head, payload)).map(drop)
    }

    /// As [`Self::append`], and maps the block.
    pub fn append_mapped(&self, head: &Head, payload: [&[u8]; 2]) -> io::Result<*mut u8> {
        self.with_descriptor(|descriptor| descriptor.map(self.write(descriptor, head, payload)?, head.bytes as usize))
    }

    fn with_descriptor<R>(&self, work: impl FnOnce(&Descriptor) -> io::Result<R>) -> io::Result<R> {
        // Another capture may have taken the name, and another file the spare's number.
        let is_ours =
            |descriptor: &Descriptor| descriptor.status().is_ok_and(|file| (file.st_dev, file.st_ino) == self.identity);
        match Descriptor::open(self.path()) {
            Ok(opened) if is_ours(&opened) => work(&opened),
            failed => match self.spare.as_ref().filter(|spare| is_ours(spare)) {
                Some(spare) => work(spare),
                None => Err(failed.err().unwrap_or_else(|| io::Error::from_raw_os_error(libc::ESTALE))),
            },
        }
    }

    /// Returns the block's offset. Writing the zeros makes a full disk an error here, rather than a SIGBUS when a
    /// mapping is first touched.
    fn write(&self, descriptor: &Descriptor, head: &Head, payload: [&[u8]; 2]) -> io::Result<u64> {
        // SAFETY: as in `field`.
        let end = unsafe { AtomicU64::from_ptr(self.header.add(header::END).cast()) };
        let offset = end.fetch_add(head.bytes.into(), Relaxed);
        if offset + u64::from(head.bytes) > sys::file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }

        let encoded = head.encode();
        let mut parts = [IoSlice::new(&[]); 3 + LARGEST_BLOCK / ZEROS.len()];
        let mut content = [&encoded[..], payload[0], payload[1]].into_iter();
        let mut left = head.bytes as usize;
        for part in &mut parts {
            *part = IoSlice::new(content.next().unwrap_or(&ZEROS[..left.min(ZEROS.len())]));
            left -= part.len();
        }
        descriptor.write_all_at(&mut parts, offset)?;
        Ok(offset)
    }
}

impl Drop for CaptureFile {
    fn drop(&mut self) {
        // SAFETY: references into the header borrow `self`.
        unsafe { sys::unmap(self.header, HEAD_BYTES) };
    }
}

//! A lock that survives `fork`.
//!
//! A child inherits an ordinary mutex in whatever state it was, without the thread that would unlock it. This one
//! records its holder's process, so to a child it is free.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

static HOLDER: AtomicU32 = AtomicU32::new(0);

pub(crate) struct Lock(());

impl Lock {
    pub(crate) fn take() -> Self {
        let process = std::process::id();
        while HOLDER.swap(process, Ordering::Acquire) == process {
            std::thread::sleep(Duration::from_micros(100));
        }
        Self(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        HOLDER.store(0, Ordering::Release);
    }
}

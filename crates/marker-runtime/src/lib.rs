//! Marks scopes and points in a Rust program, for `sqtt record`.
//!
//! ```
//! use marker_runtime::{point, scope};
//!
//! fn solve(steps: u32) {
//!     scope!("solve");
//!     for step in 0..steps {
//!         scope!("step");
//!         point!("number", step);
//!     }
//! }
//! solve(3);
//! ```
//!
//! ```text
//! sqtt record -o capture -- target/release/solver
//! sqtt report capture
//! ```
//!
//! The crate has no dependencies and holds no recorder. `sqtt record` loads one into the program, where Rust markers
//! share their stacks with instrumented C and C++. Without it a marker is a load and a branch, and nothing is written.
//!
//! The header for C, C++, HIP and OpenCL is `include/sqtt.h`.

pub mod abi;

use std::marker::PhantomData;

use abi::{Recorder, Site};

/// Marks the rest of the enclosing block as a scope with this constant name.
#[macro_export]
macro_rules! scope {
    ($name:expr) => {
        let _scope = $crate::marker!($name).enter();
    };
}

/// Marks an instant with this constant name, and with a `u32` value if one is given.
#[macro_export]
macro_rules! point {
    ($name:expr) => {
        $crate::marker!($name).point()
    };
    ($name:expr, $value:expr) => {
        $crate::marker!($name).data($value)
    };
}

/// A `&'static` [`Marker`] with this constant name, located at the line of the call.
#[macro_export]
macro_rules! marker {
    ($name:expr) => {{
        static MARKER: $crate::Marker = $crate::Marker::new($name, concat!(file!(), ":", line!()));
        &MARKER
    }};
}

/// A name and a place in the source. [`scope!`] and [`point!`] cover the usual uses.
///
/// ```
/// let loading = marker_runtime::marker!("load").enter();
/// // ...
/// drop(loading);
/// ```
#[derive(Debug)]
pub struct Marker {
    // A site has one ID, and an ID one kind.
    scope: Site,
    point: Site,
}

impl Marker {
    /// A marker called `name`. `source` is `file:line`, or empty.
    pub const fn new(name: &'static str, source: &'static str) -> Self {
        Self { scope: Site::new(name, source), point: Site::new(name, source) }
    }

    /// Opens a scope, which lasts until the guard is dropped.
    #[inline]
    pub fn enter(&self) -> Scope {
        let recorder = Recorder::loaded();
        if let Some(recorder) = recorder {
            (recorder.enter_scope)(&self.scope, abi::NO_FRAME);
        }
        Scope { recorder, same_thread: PhantomData }
    }

    /// Marks an instant.
    #[inline]
    pub fn point(&self) {
        if let Some(recorder) = Recorder::loaded() {
            (recorder.point)(&self.point, abi::NO_FRAME);
        }
    }

    /// Marks an instant with a value.
    #[inline]
    pub fn data(&self, value: u32) {
        if let Some(recorder) = Recorder::loaded() {
            (recorder.data)(&self.point, abi::NO_FRAME, value);
        }
    }
}

/// Closes its thread's innermost scope when dropped. Scopes nest, so do not hold one across an `await`.
#[derive(Debug)]
#[must_use = "the scope closes when this guard is dropped"]
pub struct Scope {
    recorder: Option<&'static Recorder>,
    same_thread: PhantomData<*const ()>,
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        if let Some(recorder) = self.recorder {
            (recorder.exit_scope)(abi::NO_FRAME);
        }
    }
}

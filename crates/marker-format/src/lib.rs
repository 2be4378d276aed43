//! The formats that instrumented code writes and the tools read, each defined once.
//!
//! A wave writes a 32-bit [`Word`] into its thread trace at each marker. The word holds an ID, and the code object's
//! [`Funcmap`] says what the ID stands for and how many raw payload words follow it. [`address`] lays out the payload
//! of an address trace, and [`options`] lists the settings of the compiler plugin. The GPU formats are AMD's, so each
//! side's tools read the other's binaries.
//!
//! ```
//! use marker_format::{Funcmap, Lookup, MarkerId, Word};
//!
//! let map = Funcmap::parse(b"F:1:_Z4stepv@solver.hip:12\nK:solve\n\0");
//! let word = map.decode(6);
//! assert_eq!(word, Word::enter(MarkerId(1)));
//! let Lookup::Found(marker) = map.lookup(word.id) else { unreachable!() };
//! assert_eq!(marker.source.as_deref(), Some("solver.hip:12"));
//! ```
#![no_std]

extern crate alloc;
#[cfg(unix)]
extern crate std;

pub mod address;
pub mod cpu;
mod funcmap;
pub mod options;
mod word;

pub use funcmap::{Funcmap, Kernel, Lookup, Marker, MarkerKind, SECTION};
pub use word::{ClockLayout, MarkerId, Word};

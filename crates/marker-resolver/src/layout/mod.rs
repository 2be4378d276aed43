//! Lays a function's instructions out in nested regions, from its code alone. A wave's PCs then select the spans.
//!
//! [`functions`] gives each instruction the inlined calls that it came through, with the [`user`]'s scopes over source
//! lines between them. Scopes over addresses, then [`loops`] and their [`phases`], go as deep into those chains as they
//! can while all their instructions agree on what is outside. So every region gets exactly the time of its
//! instructions, and a loop is one span even where the compiler has moved foreign code into it. [`markers`] decides
//! which regions enclose a marker's scope, and [`gather`] orders the code of each basic block.

mod functions;
mod gather;
mod library;
mod loops;
mod markers;
mod phases;
mod region;
mod user;

pub(crate) use self::functions::derives_frames;
pub(crate) use self::library::{Detail, Layout, Library, Placement};
pub(crate) use self::region::Region;

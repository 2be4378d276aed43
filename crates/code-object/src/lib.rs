//! Reads GPU code objects: their functions, source lines and instructions.
//!
//! [`CodeObject`] is one ELF file, for an AMD GPU, an Intel GPU (a zebin) or a CPU. [`Objects`] finds all of them in a
//! file that may also be an offload bundle or a HIP executable. Opening an object reads its section headers and no
//! more: symbols, DWARF and the disassembler are each set up on first use. Objects can be shared between threads.
//!
//! Every address is a virtual address of the ELF file. The sections of an object that is not linked yet all start at
//! zero, so they are given addresses of their own, which [`Function::origin`] undoes for display.
//!
//! ```
//! use code_object::Objects;
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/zebins/saxpy.dg2.zebin");
//! for object in Objects::open(path)? {
//!     let object = object?;
//!     for function in object.functions() {
//!         println!("{} for {}", function.demangled(), object.target());
//!         for instruction in object.disassemble(function) {
//!             println!("  {}  {}", instruction.text, object.source_text(instruction.address));
//!         }
//!     }
//! }
//! # Ok::<(), code_object::Error>(())
//! ```

mod amd;
mod bundle;
mod code_object;
mod decompress;
mod demangle;
mod dwarf;
mod elf;
mod error;
mod functions;
mod instruction;
mod intel;
mod line_files;
mod listing;
mod location;
mod objects;
mod relocate;
mod split_dwarf;

pub use amd::{KernelMetadata, Resources};
pub use code_object::{CodeObject, Vendor};
pub use decompress::MAX_BUNDLE_BYTES;
pub use demangle::{bare_name, demangle};
pub use dwarf::{Frame, FrameId};
pub use error::{Error, Result};
pub use functions::Function;
pub use instruction::Instruction;
pub use line_files::{Checksum, RecordedFile};
pub use listing::Listing;
pub use location::{Location, file_name};
pub use objects::Objects;
pub use split_dwarf::SplitFiles;

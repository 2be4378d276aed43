//! Compiles kernels and writes synthetic rocprofv3 captures of them, for tests and benchmarks.
//!
//! ```
//! use synthetic_capture::{Capture, Compile};
//! use trace_decoder::Slot;
//! use trace_decoder::encode::{Plan, Seeded};
//!
//! let kernel = Compile::opencl("kernel void fill(global int* out) { *out = 1; }").run("gfx942")?;
//! let folder = tempfile::tempdir()?;
//! let mut trace = kernel.trace();
//! trace.run(Plan::new(Slot::default(), kernel.entry("fill")?, Seeded::new(1)));
//! Capture::create(folder.path(), &kernel)?.add(1, 0, trace, |_| {})?;
//! # Ok::<(), anyhow::Error>(())
//! ```

mod compile;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use code_object::{CodeObject, Function};
pub use compile::{Compile, plugin};
use gpu_table::Gpu;
use trace_decoder::encode::{Synthetic, Truth};
use trace_decoder::{Code, Dispatch, Generation, GpuAddress, Load, LoadId, Pc, Slot};

const LOAD_ID: LoadId = LoadId(1);
const LOAD_BASE: GpuAddress = GpuAddress(0x7f00_0000_0000);
/// rocprofv3 starts its file names with the process ID, and names the GPU by a handle.
const PROCESS: u32 = 1000;
const AGENT: u32 = 1;
const LINE_BYTES: u64 = 32;

/// A code object with kernels to run.
pub struct Kernel {
    /// The object.
    pub object: CodeObject,
    /// Its GPU.
    pub gpu: &'static Gpu,
    /// The trace format of its GPU.
    pub generation: Generation,
}

impl Kernel {
    /// From the bytes of an AMD code object.
    pub fn parse(bytes: Vec<u8>) -> Result<Kernel> {
        let object = CodeObject::parse(bytes)?;
        let gpu = object.gpu().context("this is no code for a known AMD GPU")?;
        let generation = gpu.generation().context("this GPU has no thread trace")?;
        Ok(Kernel { object, gpu, generation })
    }

    /// The first instruction of the function with this symbol.
    pub fn entry(&self, symbol: &str) -> Result<Pc> {
        let function = self.object.function_named(symbol).with_context(|| format!("there is no function {symbol}"))?;
        Ok(Pc { object: LOAD_ID, address: function.address })
    }

    /// The record that puts the object into memory.
    pub fn load(&self) -> Load {
        Load { id: LOAD_ID, base: LOAD_BASE, size: self.object.address_range().end, from_start: true }
    }

    /// How `function` is launched with no dynamic LDS and one wave a workgroup; `None` if it is no kernel.
    pub fn dispatch(&self, function: &Function) -> Option<Dispatch> {
        let resources = self.object.resources(function)?;
        Some(Dispatch {
            entry: Pc { object: LOAD_ID, address: function.address },
            vgprs: resources.vgprs,
            sgprs: resources.sgprs.unwrap_or_default(),
            lds_blocks: resources.lds_bytes.div_ceil(self.gpu.architecture.lds.block_bytes),
            scratch: resources.scratch_bytes > 0,
            ..Dispatch::default()
        })
    }

    /// An empty trace of CU 0 and, from gfx10 on, only its SIMD 0, with the object loaded.
    pub fn trace<'a>(&self) -> Synthetic<'a> {
        let mut trace = Synthetic::new(self.generation, Slot::default());
        trace.name_architecture(self.gpu.architecture);
        trace.load(self.load());
        self.object.functions().iter().filter_map(|function| self.dispatch(function)).for_each(|it| trace.describe(it));
        trace
    }
}

impl Code for &Kernel {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        let instruction = self.object.instruction(pc.address).ok().filter(|_| pc.object == LOAD_ID)?;
        text.push_str(&instruction.text);
        Some(instruction.size)
    }
}

/// A folder laid out as rocprofv3 does.
pub struct Capture<'a> {
    folder: PathBuf,
    /// Of the traces so far.
    sizes: Mutex<BTreeSet<u64>>,
    kernel: &'a Kernel,
}

impl<'a> Capture<'a> {
    /// Makes `folder`, with the code object in it.
    pub fn create(folder: &Path, kernel: &'a Kernel) -> Result<Capture<'a>> {
        fs::create_dir_all(folder)?;
        let name = format!("{PROCESS}_{}_code_object_id_{}.out", kernel.object.target(), LOAD_ID.0);
        fs::write(folder.join(name), kernel.object.bytes())?;
        Ok(Capture { folder: folder.to_owned(), sizes: Mutex::default(), kernel })
    }

    /// Runs `trace` as one engine's part of a dispatch, tells `truth` what happened, and returns the file.
    pub fn add(&self, dispatch: u64, engine: u32, trace: Synthetic<'_>, truth: impl FnMut(Truth)) -> Result<PathBuf> {
        let path = self.folder.join(format!("{PROCESS}_{AGENT}_shader_engine_{engine}_{dispatch}.att"));
        let mut file = File::create(&path)?;
        trace.write(&mut { self.kernel }, &mut file, truth)?;
        // One plan gives the same bytes each time, and copies of a trace count once. Unfilled lines set them apart.
        let mut sizes = self.sizes.lock().unwrap_or_else(PoisonError::into_inner);
        while !sizes.insert(file.metadata()?.len()) {
            file.set_len(file.metadata()?.len() + LINE_BYTES)?;
        }
        Ok(path)
    }
}

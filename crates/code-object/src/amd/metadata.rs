//! What the compiler notes about each kernel beside its descriptor, in an ELF note of MessagePack.

use object::LittleEndian as LE;
use object::read::elf::NoteIterator;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::CodeObject;
use crate::elf::Header;

const NT_AMDGPU_METADATA: u32 = 32;

/// The compiler's notes on one AMD kernel. Hand-written assembly may leave out any of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct KernelMetadata {
    /// The symbol of its descriptor.
    #[serde(rename = ".symbol")]
    symbol: String,
    /// Vector registers per lane that it uses, accumulation registers included.
    #[serde(rename = ".vgpr_count")]
    pub vgprs: Option<u32>,
    /// Accumulation registers per lane.
    #[serde(rename = ".agpr_count")]
    pub agprs: Option<u32>,
    /// Vector registers that did not fit.
    #[serde(rename = ".vgpr_spill_count")]
    pub spilled_vgprs: Option<u32>,
    /// Scalar registers that did not fit.
    #[serde(rename = ".sgpr_spill_count")]
    pub spilled_sgprs: Option<u32>,
    /// The most threads that a workgroup may have.
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_workgroup_size: Option<u32>,
    /// The threads that it must have in x, y and z.
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_workgroup_size: Option<[u32; 3]>,
}

#[derive(Deserialize)]
struct Note {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelMetadata>,
}

impl CodeObject {
    /// The notes on all AMD kernels, by the kernel's symbol. Each call reads them anew, and passes over damaged ones.
    pub fn kernel_metadata(&self) -> FxHashMap<String, KernelMetadata> {
        let bytes = self.elf().and_then(|elf| elf.section(".note")).map_or(&[][..], |section| &section.bytes);
        let notes = NoteIterator::<Header>::new(LE, 4, bytes).into_iter().flatten().map_while(Result::ok);
        let notes = notes.filter(|note| note.name() == b"AMDGPU" && note.n_type(LE).0 == NT_AMDGPU_METADATA);
        let kernels =
            notes.filter_map(|note| rmp_serde::from_slice::<Note>(note.desc()).ok()).flat_map(|it| it.kernels);
        kernels.filter_map(|kernel| Some((kernel.symbol.strip_suffix(".kd")?.to_owned(), kernel))).collect()
    }
}

//! Code that is known only as text, as in the folders that rocprofv3 writes for AMD's viewer.

use std::collections::BTreeMap;
use std::ops::Range;

use gpu_table::{Gpu, has_branch_offset, split};
use rustc_hash::FxHashMap;

use crate::functions::Functions;
use crate::{Frame, FrameId, Function, Instruction, Location};

const WORD_BYTES: u64 = 4;
/// A larger step from one address to the next is a hole in the listing.
const LONGEST_INSTRUCTION_BYTES: u64 = 20;

/// The functions and instructions of one AMD code object, for [`CodeObject::from_listing`](crate::CodeObject).
#[derive(Debug, Default)]
pub struct Listing {
    /// By address: a function's symbol, and whether it is a kernel.
    pub symbols: BTreeMap<u64, (String, bool)>,
    /// By address: an instruction's text, and its inline stack, innermost first.
    pub instructions: BTreeMap<u64, (String, Vec<Location>)>,
    /// The contents of other sections, by name.
    pub sections: BTreeMap<&'static str, Vec<u8>>,
}

pub(crate) struct ListedCode {
    pub gpu: &'static Gpu,
    pub listing: Listing,
    /// The instructions of each function as one text, by its address.
    pub texts: BTreeMap<u64, String>,
    /// A number for each inlined instance: its function, and the calls that lead to it.
    instances: FxHashMap<(u64, Vec<Location>), usize>,
}

impl ListedCode {
    pub(crate) fn new(gpu: &'static Gpu, listing: Listing) -> ListedCode {
        let (mut instances, mut texts) = (FxHashMap::default(), BTreeMap::<u64, String>::new());
        for (&address, (text, stack)) in &listing.instructions {
            let function = listing.symbols.range(..=address).next_back().map_or(0, |(&start, _)| start);
            texts.entry(function).or_default().extend([text, "\n"]);
            for depth in 1..stack.len() {
                let next = instances.len();
                instances.entry((function, stack[depth..].to_vec())).or_insert(next);
            }
        }
        ListedCode { gpu, listing, texts, instances }
    }

    pub(crate) fn address_range(&self) -> Range<u64> {
        let addresses = || self.listing.symbols.keys().chain(self.listing.instructions.keys()).copied();
        addresses().min().unwrap_or(0)..addresses().max().map_or(0, |last| last.saturating_add(WORD_BYTES))
    }

    pub(crate) fn functions(&self) -> Functions {
        let function = |(&address, (name, is_kernel)): (&u64, &(String, bool))| {
            let next = self.listing.symbols.range(address..).nth(1).map_or(u64::MAX, |(&next, _)| next);
            let last = self.instructions(address..next).next_back().map(|last| (last.address, last.size.into()));
            let (last, size) = last.unwrap_or((address, WORD_BYTES));
            let size = last.saturating_add(size).min(next) - address;
            Function { name: name.clone(), address, size, is_kernel: *is_kernel, entry: address, origin: 0 }
        };
        Functions { list: self.listing.symbols.iter().map(function).collect(), ..Functions::default() }
    }

    /// The instructions that start in `range`.
    pub(crate) fn instructions(&self, range: Range<u64>) -> impl DoubleEndedIterator<Item = Instruction> {
        self.listing.instructions.range(range).map(|(&address, (text, _))| {
            let step = self.listing.instructions.range(address..).nth(1).map(|(next, _)| next - address);
            let size = step.filter(|&step| step <= LONGEST_INSTRUCTION_BYTES).unwrap_or(WORD_BYTES) as u32;
            // The operand is printed as 16 bits without a sign, and counts words from the next instruction.
            let words = split(text).1.rsplit(' ').next().and_then(|operand| operand.parse::<i32>().ok());
            let words = words.filter(|_| has_branch_offset(text)).map(|words| i64::from(words as i16));
            let branch_target = words.and_then(|words| address.checked_add_signed(4 + 4 * words));
            Instruction { address, size, text: text.clone(), branch_target }
        })
    }

    /// A listing has no names for inlined functions, so they get that of `function`, as in Triton's debug information.
    pub(crate) fn frames(&self, address: u64, function: &Function) -> Vec<Frame> {
        let Some((_, stack)) = self.listing.instructions.get(&address) else { return Vec::new() };
        let frame = |(depth, location): (usize, &Location)| {
            let instance = self.instances.get(&(function.address, stack[depth + 1..].to_vec()));
            Frame {
                id: instance.map_or(FrameId::of_symbol(function.address), |&number| FrameId::of_entry(None, number)),
                name: function.demangled().into(),
                location: Some(location.clone()),
                call_site: stack.get(depth + 1).cloned(),
                declaration: None,
                inlined: instance.is_some(),
            }
        };
        stack.iter().enumerate().map(frame).collect()
    }

    /// The lines of `file` that have code, each with one of its addresses.
    pub(crate) fn lines_of(&self, file: &str) -> BTreeMap<u32, u64> {
        let places = self
            .listing
            .instructions
            .iter()
            .flat_map(|(&address, (_, stack))| stack.iter().map(move |at| (at, address)));
        places.filter(|(at, _)| *at.file == *file).map(|(at, address)| (at.line, address)).collect()
    }

    pub(crate) fn has_lines(&self) -> bool {
        self.listing.instructions.values().any(|(_, stack)| !stack.is_empty())
    }
}

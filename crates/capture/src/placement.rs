//! Finds the code object behind a PC: by load ID, by a given address, or by inference from where waves began.

use std::sync::{Arc, OnceLock};

use code_object::{CodeObject, Function};
use gpu_table::Architecture;
use trace_decoder::{Code, Generation, Header, LoadId, Pc};

use crate::inference::Inferred;
use crate::library::CodeSet;
use crate::{Capture, Findings, ObjectId, Place, Trace, diagnosis};

/// A kernel with preloaded arguments begins with this many bytes for older firmware, which newer firmware skips.
pub(crate) const PRELOAD_HEADER: u64 = 256;

/// The code of one dispatch.
#[derive(Debug)]
pub(crate) struct DispatchCode {
    set: Arc<CodeSet>,
    /// The traces of the dispatch, whether or not they are in the part that is read.
    pub witnesses: Vec<Trace>,
    /// Worked out at the first PC that names and addresses do not explain.
    inferred: OnceLock<Inferred>,
}

impl DispatchCode {
    pub fn new(set: Arc<CodeSet>, witnesses: Vec<Trace>) -> DispatchCode {
        DispatchCode { set, witnesses, inferred: OnceLock::new() }
    }

    /// The objects that were placed without the user's word or a file name's, each with whether a traced wave ran it.
    pub fn guesses(&self) -> impl Iterator<Item = (ObjectId, bool)> {
        self.inferred
            .get()
            .into_iter()
            .flat_map(|inferred| &inferred.guessed)
            .map(|(&object, &is_traced)| (object, is_traced))
    }

    /// Whether every PC that was looked up in `self` means the same in `other`.
    pub fn agrees_with(&self, other: &DispatchCode) -> bool {
        std::ptr::eq(self, other) || Arc::ptr_eq(&self.set, &other.set) && self.inferred.get().is_none()
    }
}

/// What the address at which a wave began says about it.
#[derive(Clone, Debug)]
pub struct LaunchedKernel<'a> {
    /// Its code object and function, if a kernel begins there.
    pub function: Option<(ObjectId, &'a Function)>,
    /// Demangled, or made up from the address.
    pub name: Arc<str>,
    /// The capture has code at that address, whether or not it is a kernel.
    pub has_code: bool,
    /// [`Options::kernel`](crate::Options) lets its waves through.
    pub is_selected: bool,
}

/// Why a PC has no [`Place`].
pub(crate) enum Absence<'a> {
    NoFile,
    Unusable(ObjectId),
    Ambiguous,
    /// This object has a kernel there, but did not run, as the text shows.
    RuledOut(ObjectId, &'a str),
    NoneFits,
}

/// The code of one trace.
#[derive(Clone, Copy, Debug)]
pub struct CodeMap<'a> {
    /// The capture that it is in.
    pub capture: &'a Capture,
    pub(crate) dispatch: usize,
    /// `None` where there is no GPU code to look for.
    pub(crate) generation: Option<Generation>,
}

impl<'a> CodeMap<'a> {
    /// Where a PC is, if its code is in the capture.
    pub fn locate(&self, pc: Pc) -> Option<Place> {
        if pc == Pc::UNKNOWN || self.generation.is_none() {
            return None;
        }
        let at = |object| self.code(object).map(|_| Place { object, address: pc.address });
        if pc.object != LoadId::NONE {
            return at(*self.own().set.numbered.get(&pc.object).or_else(|| self.inferred().by_load.get(&pc.object))?);
        }
        let inside = |(object, base): (ObjectId, u64)| {
            let address = pc.address.checked_sub(base)?;
            self.code(object)?.address_range().contains(&address).then_some(Place { object, address })
        };
        self.own()
            .set
            .addresses(self.capture)
            .find_map(inside)
            .or_else(|| self.inferred().by_address.iter().copied().find_map(inside))
    }

    /// The kernel whose waves began at `entry` in `trace`. What there is to say about it is added to `found`.
    pub fn kernel(&self, entry: Pc, trace: &Trace, found: &mut Findings) -> LaunchedKernel<'a> {
        let (capture, located) = (self.capture, self.locate(entry));
        let place = located.filter(|place| starts_kernel(capture.code(place.object), place.address));
        let function =
            place.and_then(|place| Some((place.object, capture.code(place.object).function_at(place.address)?)));
        let (name, symbol): (Arc<str>, _) = match function {
            Some((_, function)) => (function.demangled().into(), function.name.as_str()),
            None if entry == Pc::UNKNOWN => ("[unknown kernel]".into(), ""),
            None => (format!("[unknown kernel at {entry}]").into(), ""),
        };
        let is_selected =
            capture.options.kernel.as_ref().is_none_or(|part| name.contains(part) || symbol.contains(part));
        if !is_selected {
            found.other_kernels.insert(name.clone());
        }
        match function {
            Some((object, _)) => {
                found.entered.extend(is_selected.then_some(object));
                if let Some(note) = capture.code(object).disassembly_note() {
                    found.add(diagnosis::newer_gpu(capture.object(object).path(), note));
                }
            }
            None if located.is_some() => {
                found.add(diagnosis::wrong_code(&trace.path, entry, self, "waves began where no kernel does in"));
            }
            None => {}
        }
        LaunchedKernel { function, name, has_code: located.is_some(), is_selected }
    }

    /// The architecture that recorded a trace with this header, if the header or the capture's code says.
    pub fn architecture(&self, header: Header) -> Option<&'static Architecture> {
        let set = &self.own().set;
        let gpus = set.objects().filter_map(|object| self.capture.object(object).gpu());
        let mut fitting = gpus.filter(|gpu| gpu.generation() == Some(header.generation)).map(|gpu| gpu.architecture);
        let only = fitting.next().filter(|&first| fitting.all(|other| other == first));
        only.or(header.is_architecture_certain().then(|| header.architecture()))
    }

    pub(crate) fn absence(&self, pc: Pc) -> Absence<'a> {
        let set = &self.own().set;
        match (set.numbered.get(&pc.object), &set.loose[..]) {
            (Some(&object), _) => Absence::Unusable(object),
            (None, []) => Absence::NoFile,
            (None, &[only]) if self.code(only).is_none() => Absence::Unusable(only),
            _ if self.inferred().ambiguous.contains(&pc) => Absence::Ambiguous,
            _ => {
                let of_load = self.inferred().ruled_out.iter().filter(|(entry, _)| entry.object == pc.object);
                let nearest = of_load.min_by_key(|(entry, _)| entry.address.abs_diff(pc.address));
                nearest.map_or(Absence::NoneFits, |(_, (object, reason))| Absence::RuledOut(*object, reason))
            }
        }
    }

    fn own(&self) -> &'a DispatchCode {
        &self.capture.code[self.dispatch]
    }

    fn code(&self, object: ObjectId) -> Option<&'a CodeObject> {
        self.capture.object(object).code_for(self.generation?)
    }

    fn inferred(&self) -> &'a Inferred {
        let own = self.own();
        own.inferred.get_or_init(|| Inferred::new(self.capture, &own.set, &own.witnesses))
    }
}

impl Code for CodeMap<'_> {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        let place = self.locate(pc)?;
        let instruction = self.capture.code(place.object).instruction(place.address).ok()?;
        text.push_str(&instruction.text);
        Some(instruction.size)
    }
}

/// Whether a wave may begin at `address`.
pub fn starts_kernel(code: &CodeObject, address: u64) -> bool {
    code.function_at(address).is_some_and(|function| {
        matches!(address - function.address, 0 | PRELOAD_HEADER) && (function.is_kernel || lacks_descriptors(code))
    })
}

/// Some runtimes launch bare assembly, in which any function may be a kernel.
pub(crate) fn lacks_descriptors(code: &CodeObject) -> bool {
    !code.functions().iter().any(|function| function.is_kernel)
}

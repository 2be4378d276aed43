//! Finds the code object behind a PC: by load ID, by a given address, or by inference from where waves began.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use code_object::CodeObject;
use gpu_table::Architecture;
use trace_decoder::{
    Code, Decoder, Event, EventKind, Generation, Header, Load, LoadId, Needs, NoCode, Occupancy, Pc, Sink,
};

use crate::library::CodeSet;
use crate::mapped::Mapped;
use crate::{Capture, ObjectId, Place, Trace};

/// Loaders place code objects on page boundaries.
const PAGE: u64 = 4096;
/// Garbage could otherwise supply any number of entry points and loads.
const MAX_EVIDENCE: usize = 4096;

/// The code of one dispatch.
#[derive(Debug, Default)]
pub(crate) struct DispatchCode {
    set: Arc<CodeSet>,
    /// The traces of the dispatch, whether or not they are in the part that is read.
    witnesses: Vec<Trace>,
    /// Worked out at the first PC that names and addresses do not explain.
    inferred: OnceLock<Inferred>,
}

impl DispatchCode {
    pub fn new(set: Arc<CodeSet>, witnesses: Vec<Trace>) -> DispatchCode {
        DispatchCode { set, witnesses, inferred: OnceLock::new() }
    }

    /// Whether every PC that was looked up in `self` means the same in `other`.
    pub fn agrees_with(&self, other: &DispatchCode) -> bool {
        std::ptr::eq(self, other) || Arc::ptr_eq(&self.set, &other.set) && self.inferred.get().is_none()
    }
}

#[derive(Debug, Default)]
struct Inferred {
    by_load: BTreeMap<LoadId, ObjectId>,
    /// Objects with their load addresses.
    by_address: Vec<(ObjectId, u64)>,
    /// Entry points that more than one object or address would explain.
    ambiguous: BTreeSet<Pc>,
}

/// Why a PC has no [`Place`].
pub(crate) enum Absence {
    NoFile,
    Unusable(ObjectId),
    Ambiguous,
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
        self.given().find_map(inside).or_else(|| self.inferred().by_address.iter().copied().find_map(inside))
    }

    /// The architecture that recorded a trace with this header, if the header or the capture's code says.
    pub fn architecture(&self, header: Header) -> Option<&'static Architecture> {
        let set = &self.own().set;
        let gpus = set.numbered.values().chain(&set.loose).filter_map(|&object| self.capture.object(object).gpu());
        let mut fitting = gpus.filter(|gpu| gpu.generation() == Some(header.generation)).map(|gpu| gpu.architecture);
        let only = fitting.next().filter(|&first| fitting.all(|other| other == first));
        only.or(header.is_architecture_certain().then(|| header.architecture()))
    }

    pub(crate) fn absence(&self, pc: Pc) -> Absence {
        let set = &self.own().set;
        match (set.numbered.get(&pc.object), &set.loose[..]) {
            (Some(&object), _) => Absence::Unusable(object),
            (None, []) => Absence::NoFile,
            (None, &[only]) if self.code(only).is_none() => Absence::Unusable(only),
            _ if self.inferred().ambiguous.contains(&pc) => Absence::Ambiguous,
            _ => Absence::NoneFits,
        }
    }

    fn own(&self) -> &'a DispatchCode {
        &self.capture.code[self.dispatch]
    }

    fn code(&self, object: ObjectId) -> Option<&'a CodeObject> {
        self.capture.object(object).code_for(self.generation?)
    }

    fn given(&self) -> impl Iterator<Item = (ObjectId, u64)> {
        self.own().set.loose.iter().filter_map(|&object| Some((object, self.capture.object(object).address?.0)))
    }

    fn inferred(&self) -> &'a Inferred {
        self.own().inferred.get_or_init(|| {
            // The first megabyte of each trace nearly always settles it.
            let (inferred, is_complete) = self.infer(true);
            if is_complete { inferred } else { self.infer(false).0 }
        })
    }

    /// Also says whether reading on could place nothing more.
    fn infer(&self, only_beginnings: bool) -> (Inferred, bool) {
        let set = &self.own().set;
        let mut inferred = Inferred::default();
        if set.loose.is_empty() && set.numbered.is_empty() {
            return (inferred, true);
        }
        let evidence = Evidence::collect(self.capture, self.dispatch, only_beginnings);
        // Numbered objects were loaded somewhere too, but only a trace without load records does not say where.
        let numbered = set.numbered.values().filter(|_| evidence.loads.is_empty());
        let mut unplaced: Vec<(ObjectId, &CodeObject)> = Vec::new();
        for &object in set.loose.iter().chain(numbered) {
            let Some(code) = self.capture.object(object).code_for(evidence.generation) else { continue };
            if unplaced.iter().all(|(_, other)| other.bytes() != code.bytes()) {
                unplaced.push((object, code));
            }
        }
        self.match_loads(&evidence, &mut unplaced, &mut inferred);
        unplaced.retain(|&(object, _)| self.capture.object(object).address.is_none());
        let is_explained = |address: u64| {
            let inside = |(object, base): (ObjectId, u64)| {
                Some(self.code(object)?.address_range().contains(&address.checked_sub(base)?))
            };
            self.given().any(|given| inside(given) == Some(true))
        };
        let raw = evidence.entries.iter().filter(|(pc, _)| pc.object == LoadId::NONE && !is_explained(pc.address));
        match_addresses(raw.map(|(pc, &traced)| (pc.address, traced)).collect(), &mut unplaced, &mut inferred);
        (inferred, unplaced.is_empty() || evidence.is_whole)
    }

    /// A load that has no file is the object with a kernel at each of its entry points.
    fn match_loads(&self, evidence: &Evidence, unplaced: &mut Vec<(ObjectId, &CodeObject)>, inferred: &mut Inferred) {
        let without_file = evidence.loads.values().filter(|load| !self.own().set.numbered.contains_key(&load.id));
        for load in without_file {
            let entries: Vec<Pc> = evidence.entries.keys().copied().filter(|pc| pc.object == load.id).collect();
            let mut fitting = unplaced.clone();
            fitting.retain(|&(object, code)| match self.capture.object(object).address {
                Some(address) => address == load.base,
                None => !entries.is_empty() && entries.iter().all(|pc| starts_kernel(code, pc.address)),
            });
            if fitting.len() > 1 {
                inferred.ambiguous.extend(&entries);
                fitting.retain(|(_, code)| code.address_range().end.div_ceil(PAGE) == load.size.div_ceil(PAGE));
            }
            if let [(object, _)] = fitting[..] {
                inferred.by_load.insert(load.id, object);
            }
        }
        unplaced.retain(|(object, _)| !inferred.by_load.values().any(|placed| placed == object));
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
    // A kernel with preloaded arguments begins with 256 bytes for older firmware, which newer firmware skips.
    const PRELOAD_HEADER: u64 = 256;
    code.function_at(address).is_some_and(|function| {
        matches!(address - function.address, 0 | PRELOAD_HEADER) && (function.is_kernel || lacks_descriptors(code))
    })
}

/// Some runtimes launch bare assembly, in which any function may be a kernel.
fn lacks_descriptors(code: &CodeObject) -> bool {
    !code.functions().iter().any(|function| function.is_kernel)
}

/// Places, again and again, the object whose kernels explain the most entry points, until two would do equally well.
/// Each entry is an address and whether a traced wave began there.
fn match_addresses(
    mut entries: Vec<(u64, bool)>,
    unplaced: &mut Vec<(ObjectId, &CodeObject)>,
    inferred: &mut Inferred,
) {
    loop {
        let mut scores = BTreeMap::<(usize, u64), (u32, u32)>::new();
        for (index, (_, code)) in unplaced.iter().enumerate() {
            let takes_any = lacks_descriptors(code);
            for kernel in code.functions().iter().filter(|function| function.is_kernel || takes_any) {
                for &(entry, traced) in &entries {
                    if let Some(base) = entry.checked_sub(kernel.address).filter(|base| base % PAGE == 0) {
                        let score = scores.entry((index, base)).or_default();
                        *score = (score.0 + u32::from(traced), score.1 + 1);
                    }
                }
            }
        }
        let Some(best) = scores.values().max().copied() else { return };
        scores.retain(|_, score| *score == best);
        let (Some(((index, base), _)), true) = (scores.pop_first(), scores.is_empty()) else {
            inferred.ambiguous.extend(entries.iter().map(|&(address, _)| Pc { object: LoadId::NONE, address }));
            return;
        };
        let (object, code) = unplaced.remove(index);
        entries.retain(|(entry, _)| !code.address_range().contains(&entry.wrapping_sub(base)));
        inferred.by_address.push((object, base));
    }
}

/// What the traces of a dispatch say about its code.
struct Evidence {
    generation: Generation,
    /// Where waves began, and whether any of those was traced.
    entries: BTreeMap<Pc, bool>,
    loads: BTreeMap<LoadId, Load>,
    is_whole: bool,
}

impl Evidence {
    fn collect(capture: &Capture, dispatch: usize, only_beginnings: bool) -> Evidence {
        let mut evidence =
            Evidence { generation: Generation::Gfx9, entries: BTreeMap::new(), loads: BTreeMap::new(), is_whole: true };
        let mut decoder = Decoder::new();
        for trace in &capture.code[dispatch].witnesses {
            let Ok(crate::OpenTrace { bytes, header, .. }) = trace.open() else { continue };
            evidence.generation = header.generation;
            let mut witness = Witness { evidence: &mut evidence, bytes: &bytes, only_beginnings };
            // The run itself reports what is wrong with a trace.
            let _ = decoder.decode(&bytes, &mut NoCode, &mut witness);
        }
        evidence
    }
}

struct Witness<'a> {
    evidence: &'a mut Evidence,
    bytes: &'a Mapped,
    only_beginnings: bool,
}

impl Sink for Witness<'_> {
    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn occupancy(&mut self, record: &Occupancy) {
        if record.launch.entry != Pc::UNKNOWN && self.evidence.entries.len() < MAX_EVIDENCE {
            *self.evidence.entries.entry(record.launch.entry).or_default() |= record.traced;
        }
    }

    fn event(&mut self, event: &Event) {
        if let (EventKind::Load(load), true) = (event.kind, self.evidence.loads.len() < MAX_EVIDENCE) {
            self.evidence.loads.insert(load.id, load);
        }
    }

    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        if self.only_beginnings && offset < self.bytes.len() as u64 {
            self.evidence.is_whole = false;
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn release(&mut self, bytes: std::ops::Range<usize>) {
        self.bytes.release(bytes);
    }
}

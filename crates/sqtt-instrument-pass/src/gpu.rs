//! Making instructions and a funcmap of the placeholders, and adding the markers that need none.

mod addresses;
mod automatic;
mod emit;
mod leader;
mod link;
mod section;
mod text;

use inkwell::{
    module::Module,
    values::{FunctionValue, InstructionOpcode as Op, InstructionValue},
};
pub use link::renumber;
use marker_format::{Funcmap, Kernel, Marker, MarkerId, MarkerKind, Word};
use rustc_hash::FxHashMap;

use self::{
    addresses::TracedAccess,
    emit::{Mark, Writer},
    text::Dialect,
};
use crate::{
    Unit,
    ledger::Ledger,
    llvm::{self, FunctionExt, InstructionExt, Result, Value, shim},
    placeholder::{NUMERIC, Site},
    plan::{
        config::Ids,
        number::{self, Numbering},
        target::Gpu,
    },
    survey,
};

/// All that goes into one function.
struct Work<'s, 'c> {
    function: FunctionValue<'c>,
    sites: &'s [Site<'c>],
    /// The name of each automatic point, with the instruction that it goes in front of.
    points: Vec<(InstructionValue<'c>, &'static str)>,
    accesses: Vec<TracedAccess<'c>>,
}

impl<'c> Work<'_, 'c> {
    fn first_instruction(&self) -> Option<InstructionValue<'c>> {
        let sites = self.sites.iter().map(|site| site.call);
        sites.chain(self.points.iter().map(|point| point.0)).chain(self.accesses.iter().map(|access| access.at)).next()
    }
}

/// The IDs that go into the trace.
#[derive(Default)]
struct Assigned {
    by_ledger_id: FxHashMap<MarkerId, MarkerId>,
    points: FxHashMap<&'static str, MarkerId>,
    accesses: Vec<MarkerId>,
}

/// The GPU that `module` is compiled for. Library functions name none, so the first that does decides.
pub fn processor(module: &Module<'_>) -> Option<String> {
    llvm::definitions(module).find_map(|function| function.setting("target-cpu").filter(|name| !name.is_empty()))
}

pub fn lower<'c>(unit: &Unit<'_, 'c>, ledger: &Ledger, sites: &[Site<'c>]) -> Result {
    let processor = processor(unit.module);
    let gpu = processor.as_deref().and_then(Gpu::named);
    let mut work = gather(unit, gpu, sites);
    work.retain(|work| work.first_instruction().is_some());

    match plan(unit, gpu, ledger, &work) {
        Ok(Some((dialect, assigned, funcmap))) => {
            let mut access_ids = assigned.accesses.iter().copied();
            for work in &work {
                emit_function(unit, dialect, ledger, &assigned, work, &mut access_ids)?;
            }
            section::write(unit, &funcmap);
            if !work.is_empty() && !hashes_ids(unit) {
                section::guard(unit.module);
            }
        }
        Ok(None) => unit.finish(""),
        Err((Some(at), message)) => shim::error_at(at, &message),
        Err((None, message)) => shim::error(unit.module, &message),
    }
    sites.iter().for_each(|site| site.call.erase_from_basic_block());
    Ok(())
}

fn gather<'s, 'c>(unit: &Unit<'_, 'c>, gpu: Option<Gpu>, sites: &'s [Site<'c>]) -> Vec<Work<'s, 'c>> {
    let by_function = sites.chunk_by(|one, next| one.call.function() == next.call.function());
    let sites: FxHashMap<_, _> = by_function.map(|sites| (sites[0].call.function(), sites)).collect();
    let features = |function: FunctionValue<'c>| {
        function.setting("target-features").filter(|features| features.contains("wavefrontsize"))
    };
    let usual_features = llvm::definitions(unit.module).find_map(features);
    let gather = |function: FunctionValue<'c>| {
        let lanes =
            || gpu.map_or(64, |gpu| gpu.lanes(&features(function).or(usual_features.clone()).unwrap_or_default()));
        Work {
            function,
            sites: sites.get(&function).copied().unwrap_or_default(),
            points: automatic::points(function, &unit.config),
            accesses: addresses::find(function, unit.config.addresses, lanes),
        }
    };
    llvm::definitions(unit.module).map(gather).collect()
}

/// A message for the user, and the instruction that it is about.
type Refusal<'c> = (Option<InstructionValue<'c>>, String);

/// `None` for an unknown GPU on which there is nothing to do.
fn plan<'c>(
    unit: &Unit<'_, 'c>,
    gpu: Option<Gpu>,
    ledger: &Ledger,
    work: &[Work<'_, 'c>],
) -> std::result::Result<Option<(Dialect, Assigned, Funcmap)>, Refusal<'c>> {
    let Some(gpu) = gpu else {
        let Some(at) = work.first().and_then(Work::first_instruction) else { return Ok(None) };
        let cause = match processor(unit.module) {
            Some(name) => format!("markers are not supported on {name}"),
            None => "markers need to know the GPU, and none is named (-mcpu or --offload-arch)".into(),
        };
        return Err((Some(at), format!("{cause}; AMD's gfx9 to gfx12 are supported")));
    };
    // Other GPUs ignore the setting, so that one build can serve several.
    let dialect = Dialect { gpu, clock: unit.config.clock.filter(|_| gpu >= Gpu::Gfx12) };
    let sites = || work.iter().flat_map(|work| work.sites);
    let accesses = || work.iter().flat_map(|work| &work.accesses);

    let has_payload = |site: &&Site<'c>| ledger.get(site.word.id).is_some_and(|entry| entry.marker.payload_words > 0);
    let with_payload = sites().find(has_payload).map(|site| site.call).or(accesses().next().map(|access| access.at));
    if dialect.clock.is_some() && with_payload.is_some() {
        return Err((with_payload, "data markers and address traces need SQTT_SHADER_CLOCK_BITS=0".into()));
    }

    let hashed = hashes_ids(unit);
    let mut numbering = Numbering::new(
        dialect.clock,
        hashed.then(|| unit.module.get_source_file_name().to_string_lossy().into_owned()),
    );
    for site in sites().filter(|site| site.word.id == NUMERIC) {
        numbering.avoid(site.data.and_then(|word| Value::of(word).constant()));
    }
    let mut funcmap = Funcmap::default();
    let has_markers = !work.is_empty();
    if has_markers {
        link::avoid_foreign_words(unit.module, &mut numbering);
    }
    let mut assign = |marker: Marker| {
        let id = numbering.assign(&marker).ok_or((None, link::OUT_OF_IDS.to_owned()))?;
        funcmap.insert(id, marker);
        Ok(id)
    };

    let mut assigned = Assigned::default();
    for id in number::busiest_first(sites().filter(|site| !site.word.exit).map(|site| site.word.id)) {
        if let Some(entry) = ledger.get(id) {
            // Other units have the same name on other lines, and must come to the same row.
            let source = entry.marker.source.clone().filter(|_| !hashed || entry.marker.kind == MarkerKind::Function);
            assigned.by_ledger_id.insert(id, assign(Marker { source, ..entry.marker.clone() })?);
        }
    }
    for name in automatic::names(&unit.config).filter(|_| has_markers) {
        assigned.points.insert(
            name,
            assign(Marker { kind: MarkerKind::Point, name: name.into(), source: None, payload_words: 0 })?,
        );
    }
    assigned.accesses = accesses().map(|access| assign(access.marker())).collect::<std::result::Result<_, _>>()?;

    for (&id, access) in assigned.accesses.iter().zip(accesses()) {
        funcmap.access_bytes.extend(access.bytes.map(|bytes| (id, bytes)));
    }
    funcmap.clock = dialect.clock.filter(|_| has_markers);
    funcmap.wave_size = accesses().map(|access| access.layout.lanes).max();
    let kernels = llvm::definitions(unit.module).filter(|&function| survey::is_kernel(function));
    funcmap.kernels =
        kernels.map(|kernel| Kernel { name: kernel.name().into_owned(), source: kernel.source() }).collect();
    Ok(Some((dialect, assigned, funcmap)))
}

/// Whether this unit's IDs must stay clear of those of units that it cannot see.
fn hashes_ids(unit: &Unit<'_, '_>) -> bool {
    // Nothing in the IR tells of -fgpu-rdc, but clang has HIP's symbols internalised just when it is off.
    let is_relocatable_hip = || {
        unit.module.get_globals().any(|global| global.get_name().to_bytes().starts_with(b"__hip_cuid_"))
            && !shim::option_was_given("amdgpu-internalize-symbols")
    };
    // Before LLVM 20 the pipeline does not tell of LTO, but clang sets this flag for it.
    let is_for_lto = || unit.part_of_lto || unit.module.get_flag("EnableSplitLTOUnit").is_some();
    match unit.config.ids {
        Ids::Auto => is_for_lto() || is_relocatable_hip(),
        Ids::Compact => false,
        Ids::Hash => true,
    }
}

fn emit_function<'c>(
    unit: &Unit<'_, 'c>,
    dialect: Dialect,
    ledger: &Ledger,
    assigned: &Assigned,
    work: &Work<'_, 'c>,
    access_ids: &mut impl Iterator<Item = MarkerId>,
) -> Result {
    let is_function =
        |site: &Site<'c>| ledger.get(site.word.id).is_some_and(|entry| entry.marker.kind == MarkerKind::Function);
    let is_users = |site: &Site<'c>| !is_function(site);
    let is_named = |site: &Site<'c>| is_users(site) && site.word.id != NUMERIC;
    let fusable: Vec<_> = (work.sites.windows(2))
        .map(|pair| {
            pair.iter().all(is_named) && pair[0].word.exit && pair[1].word.enter && adjacent(pair[0].call, pair[1].call)
        })
        .collect();

    let writer = Writer::new(unit, dialect, work.function)?;
    let leaders = leader::elect(&unit.emit, work.function, work.sites, is_users)?;
    for &(before, name) in &work.points {
        writer.mark(before, Mark::Listed(Word::point(assigned.points[name]), None), None)?;
    }
    let mut exit_pending = false;
    for (index, site) in work.sites.iter().enumerate() {
        let leader = leaders.get(&site.call).copied();
        if fusable.get(index) == Some(&true) && leader == leaders.get(&work.sites[index + 1].call).copied() {
            exit_pending = true;
            continue;
        }
        let mark = match (site.word, site.data) {
            (Word { id: NUMERIC, .. }, Some(word)) => Mark::Numeric(word),
            (Word { exit: true, .. }, _) => Mark::Listed(Word::EXIT, None),
            (Word { id, enter, .. }, data) => {
                let word = Word { id: assigned.by_ledger_id[&id], enter, exit: std::mem::take(&mut exit_pending) };
                Mark::Listed(word, data.filter(|_| ledger.get(id).is_some_and(|entry| entry.marker.payload_words > 0)))
            }
        };
        writer.mark(site.call, mark, leader)?;
    }
    // Backwards, because splitting a block takes time for each instruction after the split.
    let traced: Vec<_> = work.accesses.iter().zip(access_ids).collect();
    traced.into_iter().rev().try_for_each(|(access, id)| access.emit(&writer, id))
}

/// Whether nothing lies between two instructions but what an unoptimised call of a header's function leaves.
fn adjacent<'c>(first: InstructionValue<'c>, second: InstructionValue<'c>) -> bool {
    let is_idle = |instruction: &InstructionValue<'c>| match instruction.get_opcode() {
        Op::Load => survey::is_on_stack(instruction.operand(0)),
        Op::Store => survey::is_on_stack(instruction.operand(1)),
        Op::AddrSpaceCast => true,
        _ => instruction.intrinsic().is_some_and(|name| name.starts_with("lifetime.") || name.starts_with("dbg.")),
    };
    let mut following =
        std::iter::successors(first.get_next_instruction(), |instruction| instruction.get_next_instruction());
    following.find(|instruction| !is_idle(instruction)) == Some(second)
}

//! Making instructions and a funcmap of the placeholders, and adding the markers that need none.

mod addresses;
mod assign;
mod automatic;
mod emit;
mod leader;
mod link;
mod section;
mod text;

use gpu_table::{Generation, Gpu};
use inkwell::{
    module::Module,
    values::{FunctionValue, InstructionValue},
};
pub use link::renumber;
use marker_format::{Funcmap, Word};
use rustc_hash::FxHashMap;

use self::{
    addresses::TracedAccess,
    assign::Assigned,
    emit::{Mark, Writer},
    text::Dialect,
};
use crate::{
    Unit,
    ledger::Ledger,
    llvm::{self, FunctionExt, InstructionExt, Op, Result, shim},
    placeholder::{NUMERIC, Site},
    plan::{scopes::Effect, target},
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

    fn first_payload(&self, ledger: &Ledger) -> Option<InstructionValue<'c>> {
        let data = self.sites.iter().filter(|site| ledger.has_payload(site.word.id)).map(|site| site.call);
        data.chain(self.accesses.iter().map(|access| access.at)).next()
    }
}

/// The GPU that `module` is compiled for. Library functions name none, so the first that does decides.
pub fn processor(module: &Module<'_>) -> Option<String> {
    let named =
        llvm::definitions(module).find_map(|function| function.setting("target-cpu").filter(|name| !name.is_empty()));
    named.or_else(|| target::named_by_triple(&module.get_triple().as_str().to_string_lossy()))
}

pub fn target(module: &Module<'_>) -> Option<&'static Gpu> {
    Gpu::named(&processor(module)?)
}

/// Replaces every placeholder, and gives the funcmap that the module then has.
pub fn lower<'c>(unit: &Unit<'_, 'c>, ledger: &Ledger, sites: &[Site<'c>]) -> Result<Funcmap> {
    let gpu = target(unit.module);
    let work = gather(unit, gpu, sites);
    let mut funcmap = Funcmap::default();
    match (gpu.and_then(Gpu::generation), work.first().and_then(Work::first_instruction)) {
        // Older GPUs ignore the clock setting, so that one build can serve several.
        (Some(generation), _) => {
            let clock = unit.config.clock.filter(|_| generation >= Generation::Gfx12);
            funcmap = emit_all(unit, Dialect { generation, clock }, ledger, &work)?;
        }
        (None, None) => unit.finish(""),
        (None, Some(at)) => {
            let cause = match processor(unit.module) {
                Some(name) => format!("markers are not supported on {name}"),
                None => "markers need to know the GPU, and none is named (-mcpu or --offload-arch)".into(),
            };
            shim::error_at(at, &format!("{cause}; AMD's gfx9 to gfx12 are supported"));
        }
    }
    let mut blocks: Vec<_> = sites.iter().filter_map(|site| site.call.get_parent()).collect();
    blocks.dedup();
    sites.iter().for_each(|site| site.call.erase_from_basic_block());
    blocks.into_iter().for_each(shim::bypass_if_empty);
    Ok(funcmap)
}

/// The functions that get any marker.
fn gather<'s, 'c>(unit: &Unit<'_, 'c>, gpu: Option<&Gpu>, sites: &'s [Site<'c>]) -> Vec<Work<'s, 'c>> {
    let by_function = sites.chunk_by(|one, next| one.call.function() == next.call.function());
    let sites: FxHashMap<_, _> = by_function.map(|sites| (sites[0].call.function(), sites)).collect();
    let features = |function: FunctionValue<'c>| {
        function.setting("target-features").filter(|features| features.contains("wavefrontsize"))
    };
    let usual_features = llvm::definitions(unit.module).find_map(features);
    let gather = |function: FunctionValue<'c>| {
        let lanes = || {
            gpu.map_or(64, |gpu| target::lanes(gpu, &features(function).or(usual_features.clone()).unwrap_or_default()))
        };
        Work {
            function,
            sites: sites.get(&function).copied().unwrap_or_default(),
            points: automatic::points(function, unit.config),
            accesses: addresses::find(function, unit.config.addresses, lanes),
        }
    };
    llvm::definitions(unit.module).map(gather).filter(|work| work.first_instruction().is_some()).collect()
}

fn emit_all<'c>(unit: &Unit<'_, 'c>, dialect: Dialect, ledger: &Ledger, work: &[Work<'_, 'c>]) -> Result<Funcmap> {
    if let Some(at) = dialect.clock.and_then(|_| work.iter().find_map(|work| work.first_payload(ledger))) {
        shim::error_at(at, "data markers and address traces need SQTT_SHADER_CLOCK_BITS=0");
        return Ok(Funcmap::default());
    }
    let assigned = match assign::assign(unit, dialect, ledger, work) {
        Ok(assigned) => assigned,
        Err(message) => {
            shim::error(unit.module, message);
            return Ok(Funcmap::default());
        }
    };
    let is_users = |site: &Site<'c>| !ledger.is_function(site.word.id);
    let holders = work.iter().filter(|work| work.sites.iter().any(is_users)).map(|work| work.function).collect();
    let wrappers =
        survey::scope_effects(unit.module, &holders, |call| Site::read(call).filter(is_users).map(|site| site.word));
    for work in work {
        emit_function(unit, dialect, ledger, &assigned, &wrappers, work)?;
    }
    section::write(unit, &assigned.funcmap);
    if !work.is_empty() && !assign::hashes_ids(unit) {
        section::guard(unit.module);
    }
    Ok(assigned.funcmap)
}

fn emit_function<'c>(
    unit: &Unit<'_, 'c>,
    dialect: Dialect,
    ledger: &Ledger,
    assigned: &Assigned<'c>,
    wrappers: &FxHashMap<FunctionValue<'c>, Effect>,
    work: &Work<'_, 'c>,
) -> Result {
    let is_fusable = |pair: &[Site<'c>]| {
        let are_listed = pair.iter().all(|site| site.word.id != NUMERIC);
        are_listed && pair[0].word.exit && pair[1].word.enter && adjacent(pair[0].call, pair[1].call)
    };
    let fusable: Vec<_> = work.sites.windows(2).map(is_fusable).collect();

    let writer = Writer::new(unit, dialect, work.function)?;
    let leaders = leader::elect(&unit.emit, work.function, work.sites, ledger, wrappers)?;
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
            (Word { id: NUMERIC, .. }, word) => Mark::Numeric(word),
            (Word { exit: true, .. }, _) => Mark::Listed(Word::EXIT, None),
            (Word { id, enter, .. }, data) => {
                let word = Word { id: assigned.by_ledger_id[&id], enter, exit: std::mem::take(&mut exit_pending) };
                Mark::Listed(word, ledger.has_payload(id).then_some(data))
            }
        };
        writer.mark(site.call, mark, leader)?;
    }
    // Backwards, because splitting a block takes time for each instruction after the split.
    work.accesses.iter().rev().try_for_each(|access| access.emit(&writer, assigned.accesses[&access.at]))
}

/// Whether nothing lies between two instructions but addresses, and what an unoptimised call of a header's function leaves.
fn adjacent<'c>(first: InstructionValue<'c>, second: InstructionValue<'c>) -> bool {
    let is_idle = |instruction: &InstructionValue<'c>| match instruction.opcode() {
        Op::Load => survey::is_on_stack(instruction.operand(0)),
        Op::Store => survey::is_on_stack(instruction.operand(1)),
        Op::AddrSpaceCast | Op::GetElementPtr => true,
        _ => instruction.intrinsic().is_some_and(|name| {
            ["lifetime.", "dbg.", "experimental.noalias"].iter().any(|idle| name.starts_with(idle))
        }),
    };
    let mut following =
        std::iter::successors(first.get_next_instruction(), |instruction| instruction.get_next_instruction());
    following.find(|instruction| !is_idle(instruction)) == Some(second)
}

//! Cuts a loop into phases at its barriers. A barrier ends its phase, since it waits for other waves to finish that.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use code_object::{CodeObject, Location};
use gpu_table::{Class, Kind, split};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::FunctionCode;
use crate::scope::{Anchor, Scope, ScopeKind};

/// The phases of the loop `index`, whose instructions are `members`, each with its own. A loop of one phase has none.
pub(super) fn of_loop(
    object: &CodeObject,
    code: &FunctionCode,
    index: usize,
    members: &[usize],
) -> Vec<(Scope, Vec<usize>)> {
    let mut phases: Vec<Vec<usize>> = Vec::new();
    let does_work = |stretch: &[usize]| stretch.iter().any(|&at| work(code, at).is_some());
    for stretch in stretches(code, index, members) {
        match phases.last_mut() {
            // Counting and branching are not worth a phase.
            Some(last) if !does_work(last) || !does_work(&stretch) => last.extend(stretch),
            _ => phases.push(stretch),
        }
    }
    if phases.len() < 2 {
        return Vec::new();
    }
    phases.into_iter().zip(1..).map(|(members, number)| (scope(object, code, number, &members), members)).collect()
}

/// The instructions after the header and after each barrier, in the order in which a wave meets them. An inner loop is
/// never cut.
fn stretches(code: &FunctionCode, index: usize, members: &[usize]) -> Vec<Vec<usize>> {
    let mut unvisited: FxHashSet<usize> = members.iter().copied().collect();
    let (mut stretches, mut next) = (vec![Vec::new()], vec![(code.nest.loops[index].header, 0)]);
    // The stretch of each inner loop, by its index.
    let mut inner_loops = FxHashMap::default();
    while let Some((at, mut stretch)) = next.pop() {
        if !unvisited.remove(&at) {
            continue;
        }
        let inner = code.nest.around(at).take_while(|&around| around != index).last();
        if let Some(inner) = inner {
            stretch = *inner_loops.entry(inner).or_insert(stretch);
        }
        stretches[stretch].push(at);
        if inner.is_none() && matches!(code.kinds[at], Kind::Barrier | Kind::BarrierWait) {
            stretch = stretches.len();
            stretches.push(Vec::new());
        }
        // The next instruction is visited first, so what follows a barrier that some waves skip is after it.
        next.extend(code.nest.successors(at).rev().map(|to| (to, stretch)));
    }
    stretches.retain(|stretch| !stretch.is_empty());
    stretches
}

/// What an instruction does, and roughly how many cycles it keeps a wave busy.
fn work(code: &FunctionCode, at: usize) -> Option<(&'static str, u32)> {
    let mnemonic = split(&code.instructions[at].text).0;
    let reads = mnemonic.contains("read") || mnemonic.contains("load");
    let writes = mnemonic.contains("write") || mnemonic.contains("store");
    Some(match code.kinds[at].class() {
        Class::Matrix => ("matrix", 32),
        Class::Vmem if reads => ("global loads", 64),
        Class::Vmem if writes => ("global stores", 64),
        Class::Vmem => ("global memory", 64),
        Class::Lds if reads => ("LDS reads", 16),
        Class::Lds if writes => ("LDS writes", 16),
        Class::Lds => ("LDS", 16),
        Class::Valu => ("VALU", 4),
        Class::Smem => ("scalar loads", 4),
        Class::Wait => ("waiting", 8),
        Class::Salu | Class::Branch | Class::Barrier | Class::Other => return None,
    })
}

/// `phase 2: LDS reads at gemm.py:97`: the work that it has most of, and the line that has most of that.
fn scope(object: &CodeObject, code: &FunctionCode, number: u32, members: &[usize]) -> Scope {
    let works = || members.iter().filter_map(|&at| Some((at, work(code, at)?)));
    let main = heaviest(works().map(|(_, work)| work)).unwrap_or_default();
    let line = |at: usize| object.frames(code.instructions[at].address).first()?.location.as_ref()?.whole_line();
    let source: Option<Location> =
        heaviest(works().filter(|(_, work)| work.0 == main).filter_map(|(at, work)| Some((line(at)?, work.1))));
    let address = code.instructions[members[0]].address;
    let place = source.as_ref().map_or_else(|| format!("{address:#x}"), Location::short);
    let name = format!("phase {number}: {main} at {place}");
    Scope { anchor: Some(Anchor { build: code.build, address }), ..Scope::new(ScopeKind::Phase, &name, source) }
}

fn heaviest<K: Ord>(weights: impl Iterator<Item = (K, u32)>) -> Option<K> {
    let mut sums = BTreeMap::<K, u64>::new();
    weights.for_each(|(key, weight)| *sums.entry(key).or_default() += u64::from(weight));
    sums.into_iter().min_by_key(|&(_, sum)| Reverse(sum)).map(|(key, _)| key)
}

//! Tables of address traces: for each source line, how its lanes use memory.

mod pattern;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use marker_format::address::{Access, AddressTrace, Space};
use marker_resolver::{Actor, Context, Ending, Location, Needs, Point, Visitor};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::explain::ratio;
use pattern::{Lane, Memory};

/// The width of an access whose funcmap does not give one.
const ASSUMED_BYTES: u32 = 4;
/// A line with more distinct strides than this is scattered, and the later ones are not told apart.
const MOST_STRIDES: usize = 64;

/// The traced accesses of one kind on one source line.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AddressRow {
    /// `file:line`, innermost.
    pub source: Option<Location>,
    /// Such as "global load" or "LDS store".
    pub access: String,
    /// Per lane. `None` if the code object does not say; the figures below then take it as 4.
    pub bytes: Option<u32>,
    /// How often a wave made the access.
    pub executions: u64,
    /// 32 or 64.
    pub wave_size: u32,
    /// Mean lanes that took part.
    pub active_lanes: f64,
    /// Bytes from one lane to the next, if most neighbours agree on it.
    pub stride: Option<i64>,
    /// The fraction of neighbours that do.
    pub stride_share: f64,
    /// Cache lines touched. Not for LDS.
    pub cache_lines: Option<Demand>,
    /// Passes through the banks. For LDS only.
    pub lds_passes: Option<Demand>,
}

/// What an access takes of something, against what it would take if it were laid out perfectly.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Demand {
    /// Per execution.
    pub mean: f64,
    /// The least that would serve the same lanes.
    pub ideal: f64,
    /// In the worst execution.
    pub max: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    source: Option<Location>,
    space: Space,
    access: Access,
    bytes: Option<u32>,
    wave_size: u32,
}

#[derive(Debug, Default)]
struct Sums {
    executions: u64,
    lanes: u64,
    neighbours: u64,
    strides: Vec<(i64, u64)>,
    /// Cache lines or LDS passes.
    demand: u64,
    ideal: u64,
    max: u64,
}

impl Sums {
    fn count_stride(&mut self, stride: i64, neighbours: u64) {
        if let Some(index) = self.strides.iter().position(|&(other, _)| other == stride) {
            self.strides[index].1 += neighbours;
            // Frequent strides drift to the front, away from the place that newcomers take.
            if index > 0 && self.strides[index].1 > self.strides[index - 1].1 {
                self.strides.swap(index, index - 1);
            }
        } else {
            self.strides.truncate(MOST_STRIDES - 1);
            self.strides.push((stride, neighbours));
        }
    }

    fn merge(&mut self, other: Sums) {
        self.executions += other.executions;
        self.lanes += other.lanes;
        self.neighbours += other.neighbours;
        other.strides.into_iter().for_each(|(stride, neighbours)| self.count_stride(stride, neighbours));
        self.demand += other.demand;
        self.ideal += other.ideal;
        self.max = self.max.max(other.max);
    }
}

/// The address traces of some traces.
#[derive(Debug, Default)]
pub struct Addresses(BTreeMap<Key, Sums>);

impl Addresses {
    /// Adds another trace.
    pub fn merge(&mut self, other: Addresses) {
        other.0.into_iter().for_each(|(key, sums)| self.0.entry(key).or_default().merge(sums));
    }

    /// The line that wastes the most cache lines or LDS passes comes first.
    pub fn into_rows(self) -> Vec<AddressRow> {
        let mut lines: Vec<_> = self.0.into_iter().collect();
        lines.sort_by_key(|(_, sums)| Reverse(sums.demand.saturating_sub(sums.ideal)));
        let row = |(key, sums): (Key, Sums)| {
            let each = |total| ratio(total, sums.executions);
            let demand = Demand { mean: each(sums.demand), ideal: each(sums.ideal), max: sums.max };
            let commonest = sums.strides.iter().max_by_key(|(_, count)| count).filter(|it| 2 * it.1 > sums.neighbours);
            AddressRow {
                access: describe(key.space, key.access),
                source: key.source,
                bytes: key.bytes,
                executions: sums.executions,
                wave_size: key.wave_size,
                active_lanes: each(sums.lanes),
                stride: commonest.map(|&(stride, _)| stride),
                stride_share: commonest.map_or(0.0, |&(_, count)| ratio(count, sums.neighbours)),
                cache_lines: (!matches!(key.space, Space::Lds | Space::Lanes)).then_some(demand),
                lds_passes: (key.space == Space::Lds).then_some(demand),
            }
        };
        lines.into_iter().map(row).collect()
    }
}

fn describe(space: Space, access: Access) -> String {
    let space = match space {
        Space::Global => "global",
        Space::Lds => "LDS",
        Space::Buffer | Space::StructBuffer => "buffer",
        Space::Lanes => return if access == Access::Load { "bpermute" } else { "permute" }.to_owned(),
    };
    let access = match access {
        Access::Load => "load",
        Access::Store => "store",
        Access::Atomic => "atomic",
    };
    format!("{space} {access}")
}

#[derive(Debug)]
struct Traced {
    layout: AddressTrace,
    memory: Memory,
    key: Key,
    sums: Sums,
}

/// Gathers the [`Addresses`] of one trace.
#[derive(Debug, Default)]
pub struct AddressVisitor {
    /// By the address of the funcmap row, since two accesses on one line share a scope. `None` for other markers.
    markers: FxHashMap<usize, Option<usize>>,
    traced: Vec<Traced>,
    lanes: Vec<Lane>,
    addresses: Vec<u64>,
    words: Vec<(u64, u64, u64)>,
}

impl Visitor for AddressVisitor {
    type Output = Addresses;

    const ONLY_SUMS: bool = true;

    fn needs(&self) -> Needs {
        Needs { points: true, ..Needs::default() }
    }

    fn point(&mut self, _: &Actor, point: &Point<'_>, cx: &Context<'_>) {
        let (Some(marker), Some(object), [_, _, ..]) = (point.marker, point.object, point.payload) else { return };
        let index = *self.markers.entry(std::ptr::from_ref(marker).addr()).or_insert_with(|| {
            let layout @ AddressTrace { space, access, lanes } = AddressTrace::of(marker)?;
            let source = cx.scope(point.scope).source.clone();
            let funcmap = cx.capture().object(object).markers().funcmap();
            let id = funcmap.markers().find(|&(_, other)| std::ptr::eq(other, marker)).map(|(id, _)| id);
            let bytes = id.and_then(|id| funcmap.access_bytes.get(&id).copied()).filter(|&bytes| bytes > 0);
            let key = Key { source, space, access, bytes, wave_size: lanes };
            let memory = Memory(cx.capture().code(object).gpu()?.architecture);
            self.traced.push(Traced { layout, memory, key, sums: Sums::default() });
            Some(self.traced.len() - 1)
        });
        let Some(Traced { layout, memory, key, sums }) = index.map(|index| &mut self.traced[index]) else { return };
        self.lanes.clear();
        self.lanes.extend(layout.active_lanes(point.payload).into_iter().flatten());

        let bytes = key.bytes.unwrap_or(ASSUMED_BYTES).into();
        let (demand, ideal) = match key.space {
            Space::Lds => memory.lds_passes(&self.lanes, bytes, key.access, &mut self.words),
            Space::Lanes => (0, 0),
            _ => memory.cache_lines(&self.lanes, bytes, &mut self.addresses),
        };
        let lanes = self.lanes.len() as u64;
        sums.merge(Sums {
            executions: 1,
            lanes,
            neighbours: lanes.saturating_sub(1),
            strides: Vec::new(),
            demand,
            ideal,
            max: demand,
        });
        pattern::strides(&self.lanes).flatten().for_each(|stride| sums.count_stride(stride, 1));
    }

    /// Only a few strides are counted, and a new one displaces another.
    fn depends_on_order(&self) -> bool {
        !self.traced.is_empty()
    }

    fn finish(self, _: &Ending<'_>, _: &Context<'_>) -> Addresses {
        let mut addresses = Addresses::default();
        self.traced.into_iter().for_each(|traced| addresses.0.entry(traced.key).or_default().merge(traced.sums));
        addresses
    }
}

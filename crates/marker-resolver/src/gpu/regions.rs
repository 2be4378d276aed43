//! The [`Layout`]s of the functions that a worker has met, flattened into tables that a row's site indexes.

use std::ops::Range;
use std::sync::Arc;

use capture::{Error, Place};
use rustc_hash::FxHashMap;
use trace_decoder::{Flow, SiteId};

use crate::emitter::Emitter;
use crate::layout::{Detail, Layout, Placement, Region};
use crate::loops::{LoopId, LoopTable};
use crate::scope::{Scope, ScopeId};
use crate::span::Origin;
use crate::visitor::{Sites, Visitor};

/// A stall this long stays where it happened: gathering never moves it.
const LONG_STALL: u32 = 256;

/// A [`Region`] in a [`RegionTable`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RegionId(u32);

impl RegionId {
    /// Code of no known function.
    pub const NONE: RegionId = RegionId(0);
    /// Instructions without a PC.
    pub const UNKNOWN: RegionId = RegionId(1);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The regions around some instructions, outermost first, in a [`RegionTable`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ChainId(u32);

impl ChainId {
    pub const UNKNOWN: ChainId = ChainId(1);
}

/// A basic block. Its first run's chain stands for it, and the chains of its other runs follow that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct BlockId(u32);

impl BlockId {
    /// Code of no known function.
    pub const NONE: BlockId = BlockId(0);
    /// Instructions without a PC.
    pub const UNKNOWN: BlockId = BlockId(1);

    #[inline]
    pub fn chain(self, run: usize) -> ChainId {
        ChainId(self.0 + run as u32)
    }
}

/// What an instruction does to the course of a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Not looked up yet. It also stands for the instruction before a wave's first.
    Unresolved,
    Plain,
    /// Ends what may be gathered, and says nothing about whose loop it is in: a long stall, or a branch without a line.
    Boundary,
    Branch,
    Call,
    IndirectJump,
    /// Writes a marker. A scope that it opens lies within this many regions of its chain.
    Marker(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SiteRegions {
    pub block: BlockId,
    /// Within the block.
    pub run: u32,
    pub role: Role,
}

#[derive(Clone, Debug)]
struct Chain {
    /// In [`RegionTable::links`].
    links: Range<usize>,
    function: RegionId,
    long_stall: u32,
}

/// A function's layout, and where its parts lie in the tables.
#[derive(Debug)]
struct Entered {
    layout: Arc<Layout>,
    first_region: u32,
    blocks: Vec<BlockId>,
}

#[derive(Debug)]
pub(super) struct RegionTable {
    regions: Vec<Region>,
    /// By region: its scope in the current trace, or [`ScopeId::UNRESOLVED`].
    scopes: Vec<ScopeId>,
    chains: Vec<Chain>,
    links: Vec<(RegionId, Origin)>,
    by_site: Vec<SiteRegions>,
    /// By their first instructions.
    functions: FxHashMap<Place, Entered>,
    pub loops: LoopTable,
    /// By loop: its region, or [`RegionId::NONE`] if it is not shown.
    loop_regions: Vec<RegionId>,
}

impl Default for RegionTable {
    fn default() -> RegionTable {
        let none = Chain { links: 0..0, function: RegionId::NONE, long_stall: u32::MAX };
        let unknown = Chain { links: 0..1, function: RegionId::UNKNOWN, long_stall: u32::MAX };
        RegionTable {
            regions: vec![Region { scope: Scope::unknown(), origin: Origin::Gap }; 2],
            scopes: vec![ScopeId::UNRESOLVED; 2],
            chains: vec![none, unknown],
            links: vec![(RegionId::UNKNOWN, Origin::Gap)],
            by_site: Vec::new(),
            functions: FxHashMap::default(),
            loops: LoopTable::default(),
            loop_regions: Vec::new(),
        }
    }
}

impl RegionTable {
    pub fn begin_trace(&mut self) {
        self.scopes.fill(ScopeId::UNRESOLVED);
    }

    #[inline]
    pub fn region_count(&self) -> usize {
        self.regions.len()
    }

    /// The real function that a chain is in.
    #[inline]
    pub fn function(&self, chain: ChainId) -> RegionId {
        self.chains[chain.0 as usize].function
    }

    /// From how many cycles a stall in `block` is too long to be moved.
    #[inline]
    pub fn long_stall(&self, block: BlockId) -> u32 {
        self.chains[block.0 as usize].long_stall
    }

    #[inline]
    pub fn chain(&self, chain: ChainId) -> &[(RegionId, Origin)] {
        &self.links[self.chains[chain.0 as usize].links.clone()]
    }

    /// A chain, and a way to name its regions.
    #[inline]
    pub fn named_chain(&mut self, chain: ChainId) -> (&[(RegionId, Origin)], Names<'_>) {
        let links = &self.links[self.chains[chain.0 as usize].links.clone()];
        (links, Names { regions: &self.regions, scopes: &mut self.scopes })
    }

    /// The region of a loop that is shown.
    #[inline]
    pub fn loop_region(&mut self, id: LoopId) -> Option<RegionId> {
        while let Some(found) = self.loops.loops().get(self.loop_regions.len()) {
            let entered = self.functions.get(&Place { object: found.object, address: found.code.function.address });
            let region = entered.and_then(|it| Some(RegionId(it.first_region + it.layout.loops.get(found.index)?)));
            self.loop_regions.push(region.unwrap_or(RegionId::NONE));
        }
        Some(self.loop_regions[id.index()]).filter(|&region| region != RegionId::NONE)
    }

    /// By site, as far as they have been looked up.
    #[inline(always)]
    pub fn known_sites(&self) -> &[SiteRegions] {
        &self.by_site
    }

    #[inline(always)]
    pub fn site<V: Visitor>(&mut self, site: SiteId, sites: &Sites<'_>, out: &mut Emitter<'_, V>) -> SiteRegions {
        match self.by_site.get(site.index()) {
            Some(&known) if known.role != Role::Unresolved => known,
            _ => self.resolve(site, sites, out),
        }
    }

    #[cold]
    #[inline(never)]
    fn resolve<V: Visitor>(&mut self, site: SiteId, sites: &Sites<'_>, out: &mut Emitter<'_, V>) -> SiteRegions {
        let plain = |block| SiteRegions { block, run: 0, role: Role::Plain };
        let found = match sites.place(site) {
            Some(place) => {
                let described = self.describe(place, sites.program.site(site).flow, out);
                described.map_err(|error| out.fail(error)).unwrap_or(None).unwrap_or(plain(BlockId::NONE))
            }
            None => plain(BlockId::UNKNOWN),
        };
        let unresolved = SiteRegions { role: Role::Unresolved, ..found };
        self.by_site.resize(self.by_site.len().max(site.index() + 1), unresolved);
        self.by_site[site.index()] = found;
        found
    }

    fn describe<V>(&mut self, place: Place, flow: Flow, out: &Emitter<'_, V>) -> Result<Option<SiteRegions>, Error> {
        let Some(code) = out.cx.function_at(place) else { return Ok(None) };
        let start = Place { address: code.function.address, ..place };
        if !self.functions.contains_key(&start) {
            let detail = Detail { lines: out.needs.lines, trips: out.needs.trips };
            let entered = self.add(out.cx.library.layout(place.object, &code, detail)?);
            self.functions.insert(start, entered);
        }
        let Entered { layout, blocks, .. } = &self.functions[&start];
        // Data in the middle of a function can put the listing out of step with what ran.
        let after = code.instructions.partition_point(|instruction| instruction.address <= place.address);
        let Some(&Placement { block, run, has_line, around_marker }) = layout.placements[..after].last() else {
            return Ok(None);
        };
        let role = match flow {
            Flow::Call => Role::Call,
            Flow::IndirectJump => Role::IndirectJump,
            Flow::Branch { .. } if layout.is_plain => Role::Plain,
            Flow::Branch { .. } if has_line => Role::Branch,
            Flow::Branch { .. } => Role::Boundary,
            Flow::Next | Flow::End => around_marker.map_or(Role::Plain, Role::Marker),
        };
        Ok(Some(SiteRegions { block: blocks[block as usize], run, role }))
    }

    fn add(&mut self, layout: Arc<Layout>) -> Entered {
        let first_region = self.regions.len() as u32;
        self.regions.extend_from_slice(&layout.regions);
        self.scopes.resize(self.regions.len(), ScopeId::UNRESOLVED);
        let link = |&region: &u32| (RegionId(first_region + region), layout.regions[region as usize].origin);
        let mut blocks = Vec::new();
        for runs in &layout.blocks {
            blocks.push(BlockId(self.chains.len() as u32));
            // Nothing moves in a block of one run.
            let long_stall = if runs.len() > 1 { LONG_STALL } else { u32::MAX };
            for chain in runs {
                let start = self.links.len();
                self.links.extend(chain.iter().map(link));
                self.chains.push(Chain {
                    links: start..self.links.len(),
                    function: RegionId(first_region),
                    long_stall,
                });
            }
        }
        Entered { layout, first_region, blocks }
    }
}

/// Gives regions their scopes in the current trace.
pub(super) struct Names<'a> {
    regions: &'a [Region],
    scopes: &'a mut [ScopeId],
}

impl Names<'_> {
    #[inline]
    pub fn scope<V: Visitor>(&mut self, region: RegionId, out: &mut Emitter<'_, V>) -> ScopeId {
        let scope = &mut self.scopes[region.index()];
        if *scope == ScopeId::UNRESOLVED {
            *scope = out.intern(self.regions[region.index()].scope.clone());
        }
        *scope
    }
}

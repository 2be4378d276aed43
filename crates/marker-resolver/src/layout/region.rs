//! The regions of one function, and the chain of them around each instruction.

use std::ops::Range;

use crate::scope::Scope;
use crate::span::Origin;

/// Instructions whose time makes spans: the function itself, an inlined call, a loop, its trips, a phase, a user's
/// scope or a source line. They need not be next to each other.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub scope: Scope,
    pub origin: Origin,
}

/// The regions around an instruction, outermost first, by their places in [`Regions::list`].
pub(crate) type Chain = Vec<u32>;

#[derive(Debug, Default)]
pub(super) struct Regions {
    pub list: Vec<Region>,
    /// For each instruction.
    pub chains: Vec<Chain>,
}

impl Regions {
    pub fn add(&mut self, scope: Scope, origin: Origin) -> u32 {
        self.list.push(Region { scope, origin });
        self.list.len() as u32 - 1
    }

    pub fn origin(&self, region: u32) -> Origin {
        self.list[region as usize].origin
    }

    /// How many regions enclose all of the instructions `members`.
    pub fn common_depth(&self, members: &[usize]) -> usize {
        let Some(first) = members.first().map(|&first| &self.chains[first]) else { return 0 };
        let shared = |&at: &usize| first.iter().zip(&self.chains[at]).take_while(|(a, b)| a == b).count();
        members.iter().map(shared).min().unwrap_or(0)
    }

    /// Puts `regions` into the chains of `members`, below the first `depth` regions of each.
    pub fn insert(&mut self, regions: Range<u32>, depth: usize, members: &[usize]) {
        for &at in members {
            self.chains[at].splice(depth..depth, regions.clone());
        }
    }
}

//! What held each wave, instruction by instruction: waits for memory, barriers and stalls.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace_decoder::Slot;

use super::*;
use crate::execution::{Id, Link};
use crate::isa::Class;

impl<'a> Explainer<'a> {
    /// The instructions of `class` that ran.
    fn of_class(&self, class: Class) -> impl Iterator<Item = (&Item<'a>, CodeSite)> {
        let items = self.items().filter(move |item| item.class == class);
        items.filter_map(|item| item.code.map(|(function, at)| (item, self.site(function, at))))
    }

    pub(super) fn awaited_access(&self, access: Id, link: Link) -> Option<AwaitedAccess> {
        let Link { count, cycles, ahead } = link;
        Some(AwaitedAccess { site: self.site_of(access)?, count, cycles, ahead: ratio(ahead, count) })
    }

    pub(super) fn waits(&self) -> Vec<Wait> {
        let mut accesses: BTreeMap<Id, Vec<AwaitedAccess>> = BTreeMap::new();
        for item in self.items() {
            for &(wait, link) in item.tally.causes.iter().flat_map(|causes| &causes.awaited_by) {
                accesses.entry(wait).or_default().extend(self.awaited_access(item.id, link));
            }
        }
        let wait = |(Item { id, tally, charges, .. }, site): (&Item, CodeSite)| {
            let mut accesses = accesses.remove(id).unwrap_or_default();
            accesses.sort_by_key(|access| (Reverse(access.cycles), access.site.place));
            Wait {
                site,
                hits: tally.hits,
                cycles: tally.waited,
                exposed: charges.exposed.min(tally.waited),
                ambiguous: tally.causes.as_ref().map_or(0, |causes| causes.ambiguous),
                accesses,
            }
        };
        let mut waits: Vec<_> = self.of_class(Class::Wait).map(wait).collect();
        waits.sort_by_key(|wait| (Reverse(wait.cycles), wait.site.place));
        waits
    }

    pub(super) fn awaited_lines(&self) -> Vec<AwaitedLine> {
        let mut lines: BTreeMap<_, u64> = BTreeMap::new();
        for item in self.items() {
            let cycles: u64 = item.tally.causes.iter().flat_map(|it| &it.awaited_by).map(|(_, link)| link.cycles).sum();
            if cycles > 0 {
                let source = self.site_of(item.id).and_then(|site| site.source);
                let line = source.map(|source| code_object::Location { column: 0, ..source });
                *lines.entry((line, item.class)).or_default() += cycles;
            }
        }
        let mut lines: Vec<_> =
            lines.into_iter().map(|((source, class), cycles)| AwaitedLine { source, class, cycles }).collect();
        lines.sort_by_key(|line| Reverse(line.cycles));
        lines
    }

    pub(super) fn barriers(&self) -> Vec<Barrier> {
        let barrier = |(item, site): (&Item, CodeSite)| {
            let (mut last_waves, mut delays, mut partner) = (Vec::new(), Vec::new(), None);
            if let Some(causes) = &item.tally.causes {
                let wave = |&(slot, cycles): &(Slot, u64)| LastWave { simd: slot.simd(), slot: slot.wave(), cycles };
                last_waves.extend(causes.last_waves.iter().map(wave));
                let delay = |&(id, cycles): &(Id, u64)| Some(Delay { site: self.site_of(id)?, cycles });
                delays.extend(causes.delays.iter().filter_map(delay));
                let usual = causes.partners.iter().find(|(_, meetings)| *meetings > item.tally.hits / 2);
                partner = usual.and_then(|&(id, _)| self.items().find(|other| other.id == id));
            }
            last_waves.sort_by_key(|wave| (Reverse(wave.cycles), wave.simd, wave.slot));
            delays.sort_by_key(|delay| (Reverse(delay.cycles), delay.site.place));
            let loop_of = |item: &Item| {
                let (function, at) = item.code?;
                Some(function.loops().start + function.code.nest.innermost[at]?)
            };
            Barrier {
                site,
                hits: item.tally.hits,
                cycles: item.tally.waited,
                exposed: item.charges.exposed.min(item.tally.waited),
                untraced: item.tally.waited.saturating_sub(last_waves.iter().map(|wave| wave.cycles).sum()),
                last_waves,
                delays,
                meets: partner.and_then(|partner| Some(partner.place()?.address)),
                ping_pong: partner.is_some_and(|partner| loop_of(item).is_some() && loop_of(item) == loop_of(partner)),
            }
        };
        let waited_at = self.of_class(Class::Barrier).filter(|(item, _)| item.tally.waited > 0);
        let mut barriers: Vec<_> = waited_at.map(barrier).collect();
        barriers.sort_by_key(|barrier| (Reverse(barrier.cycles), barrier.site.place));
        barriers
    }

    pub(super) fn stalls(&self) -> Vec<Stall> {
        let stall = |class: Class| {
            let stalled =
                || self.items().filter(move |it| it.class == class && it.code.is_some() && it.tally.stalled > 0);
            let worst = stalled().max_by_key(|item| (item.tally.stalled, Reverse(item.place())))?;
            let cycles = stalled().map(|item| item.tally.stalled).sum();
            Some(Stall { class, cycles, worst: self.site_of(worst.id)?, worst_cycles: worst.tally.stalled })
        };
        let mut stalls: Vec<_> = Class::ALL.into_iter().filter_map(stall).collect();
        stalls.sort_by_key(|stall| Reverse(stall.cycles));
        stalls
    }
}

//! Turns the causes of idle cycles into findings: what is at stake, the instructions behind it, and what to try.

mod advice;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use code_object::Location;
use schemars::JsonSchema;
use serde::Serialize;

use super::{AwaitedAccess, Cause, CodeSite, Explainer, Item, KernelExplanation, UnitAccount, ratio};
use crate::pipeline::SimdUnit;

/// Less than this share of the time is no finding.
const SMALLEST_SHARE: f64 = 0.05;
/// Compute units never end at quite the same time, so a tail must be larger.
const SMALLEST_TAIL: f64 = 0.1;
/// The waits that more waves would fill.
const LATENCIES: [Cause; 4] = [Cause::GlobalLatency, Cause::LdsLatency, Cause::ScalarLatency, Cause::UnknownWait];
/// A gap of more cycles is no wait for an ALU result.
const LONG_GAP: f64 = 100.0;
const MOST_EVIDENCE: usize = 4;
const MOST_ADDRESSES: usize = 64;

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    /// Too few waves fit to fill each other's waits.
    Occupancy,
    /// Waits for vector memory.
    GlobalLatency,
    /// Vector memory instructions that queue to issue.
    GlobalIssue,
    /// LDS instructions and the waits for them.
    Lds,
    /// Waits for scalar memory.
    ScalarLatency,
    /// Accesses to scratch memory.
    Spills,
    /// VALU instructions.
    VectorWork,
    /// Scalar instructions and branches.
    ScalarWork,
    /// Waits at barriers that nothing else explains.
    Barrier,
    /// Instructions that wait for the results of earlier ones, or to be fetched.
    Dependencies,
    /// Sleeps and no-ops.
    Sleep,
    /// The launch and the end of waves.
    ShortWaves,
    /// Compute units that are done while others are not.
    Tail,
    /// Waits and barriers in code that the capture lacks.
    UnknownWaits,
}

impl FindingKind {
    /// Its name in a heading.
    pub fn name(self) -> &'static str {
        match self {
            FindingKind::Occupancy => "Occupancy",
            FindingKind::GlobalLatency => "Global latency",
            FindingKind::GlobalIssue => "Global memory issue",
            FindingKind::Lds => "LDS",
            FindingKind::ScalarLatency => "Scalar latency",
            FindingKind::Spills => "Spills",
            FindingKind::VectorWork => "Vector work",
            FindingKind::ScalarWork => "Scalar work",
            FindingKind::Barrier => "Barriers",
            FindingKind::Dependencies => "Dependencies",
            FindingKind::Sleep => "Sleeps and no-ops",
            FindingKind::ShortWaves => "Launch and drain",
            FindingKind::Tail => "Tail",
            FindingKind::UnknownWaits => "Waits in missing code",
        }
    }

    fn of(cause: Cause) -> FindingKind {
        match cause {
            Cause::GlobalLatency => FindingKind::GlobalLatency,
            Cause::VmemIssue => FindingKind::GlobalIssue,
            Cause::LdsLatency | Cause::LdsIssue => FindingKind::Lds,
            Cause::ScalarLatency => FindingKind::ScalarLatency,
            Cause::Scratch => FindingKind::Spills,
            Cause::Valu => FindingKind::VectorWork,
            Cause::Scalar => FindingKind::ScalarWork,
            Cause::Barrier => FindingKind::Barrier,
            Cause::Matrix | Cause::Gaps => FindingKind::Dependencies,
            Cause::Sleep => FindingKind::Sleep,
            Cause::Launch | Cause::Drain => FindingKind::ShortWaves,
            Cause::UnknownWait => FindingKind::UnknownWaits,
        }
    }
}

/// One reason why a kernel is not at peak.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// The fraction of the kernel's time that is at stake.
    pub share: f64,
    /// How many times as fast the kernel would be without that time, if nothing else changed.
    pub gain: f64,
    /// What was seen.
    pub message: String,
    /// A change to try.
    pub advice: String,
    /// The addresses of the instructions in `evidence`, and of the accesses that its waits are for.
    pub addresses: Vec<u64>,
    /// `file:line` of the first evidence or, for a wait, of the access that it is for.
    pub source: Option<Location>,
    /// The text of that line, if the file was found.
    pub source_text: Option<Arc<str>>,
    /// The instructions behind it, the most telling first.
    pub evidence: Vec<Evidence>,
}

impl Finding {
    fn new(kind: FindingKind, share: f64, (message, advice): (String, String), evidence: Vec<Evidence>) -> Finding {
        let sites = |evidence: &Evidence| {
            let awaited = evidence.awaited.iter().map(|access| access.site.place.address);
            Vec::from_iter(evidence.addresses.iter().copied().chain(awaited))
        };
        let mut addresses = Vec::new();
        for address in evidence.iter().flat_map(sites) {
            if addresses.len() < MOST_ADDRESSES && !addresses.contains(&address) {
                addresses.push(address);
            }
        }
        let site = evidence.first().map(Evidence::subject);
        let (source, source_text) = site.map(|it| (it.source.clone(), it.source_text.clone())).unwrap_or_default();
        // A kernel that does next to nothing would otherwise promise any gain at all.
        let gain = 1.0 / (1.0 - share).max(0.001);
        Finding { kind, share, gain, message, advice, addresses, source, source_text, evidence }
    }
}

/// The instructions of one mnemonic and source line that have a part in a finding.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Evidence {
    /// The costliest of them.
    #[serde(flatten)]
    pub site: CodeSite,
    /// How many of them run at least half as often as that one.
    pub instructions: usize,
    /// The fraction of the kernel's time that is charged to them.
    pub share: f64,
    /// For waits: the access that the costliest one is mostly for.
    pub awaited: Option<AwaitedAccess>,
    /// The addresses of all of them, in the code object of `site`.
    #[serde(skip)]
    pub addresses: Vec<u64>,
}

impl Evidence {
    /// The instruction to change: for a wait, the access.
    pub fn subject(&self) -> &CodeSite {
        self.awaited.as_ref().map_or(&self.site, |access| &access.site)
    }
}

/// An instruction, and the idle cycles that it is charged with for one cause.
#[derive(Clone, Copy)]
struct Charge<'a> {
    item: &'a Item<'a>,
    cause: Cause,
    cycles: u64,
}

impl Charge<'_> {
    fn is_long_gap(&self) -> bool {
        self.cause == Cause::Gaps && ratio(self.cycles, self.item.tally.hits) > LONG_GAP
    }
}

/// What the findings of one kernel are drawn from.
struct Finder<'a> {
    explainer: &'a Explainer<'a>,
    kernel: &'a KernelExplanation,
    unit: SimdUnit,
    account: &'a UnitAccount,
}

impl Explainer<'_> {
    /// `kernel` has everything but its findings.
    pub(super) fn findings(&self, kernel: &KernelExplanation) -> Vec<Finding> {
        let tail = self.longest_launch().and_then(|launch| {
            let measured = launch.tail().filter(|&share| share >= SMALLEST_TAIL)?;
            let (share, words) = advice::tail(measured, launch, kernel);
            Some(Finding::new(FindingKind::Tail, share, words, Vec::new()))
        });
        let mut findings = Vec::from_iter(tail);
        if let Some(bound) = kernel.bound.as_ref().filter(|bound| !bound.near_limit)
            && let Some(account) = kernel.units.get(bound.unit)
        {
            let finder = Finder { explainer: self, kernel, unit: bound.unit, account };
            findings.extend(finder.findings());
        }
        findings.sort_by(|one, other| other.share.total_cmp(&one.share).then(one.kind.cmp(&other.kind)));
        findings
    }
}

impl<'a> Finder<'a> {
    fn findings(&self) -> Vec<Finding> {
        let mut charges: BTreeMap<FindingKind, Vec<Charge>> = BTreeMap::new();
        for item in self.explainer.items() {
            let (own, gap) = (item.charges.idle[self.unit as usize], item.charges.idle_before[self.unit as usize]);
            for (cause, cycles) in [(item.cause, own), (Cause::Gaps, gap)] {
                if cycles > 0 {
                    charges.entry(FindingKind::of(cause)).or_default().push(Charge { item, cause, cycles });
                }
            }
        }
        let gaps = charges.get_mut(&FindingKind::Dependencies);
        let (holder, unfilled) = gaps.and_then(|gaps| self.take_unfilled(gaps)).unwrap_or((Cause::Gaps, 0));
        let mut findings = Vec::new();
        for (kind, mut charges) in charges {
            charges.sort_by_key(|charge| (Reverse(charge.cycles), charge.item.place()));
            let gained = if kind == FindingKind::of(holder) { unfilled } else { 0 };
            let share = self.share(sum(&charges) + gained);
            if share >= SMALLEST_SHARE {
                let (message, advice) = self.describe(kind, &mut charges);
                let message = [message].into_iter().chain(self.remarks(kind, &charges, gained)).collect::<Vec<_>>();
                findings.push(Finding::new(kind, share, (message.join(" "), advice), self.evidence(&charges)));
            }
        }
        let occupancy = self
            .occupancy(if LATENCIES.contains(&holder) { unfilled } else { 0 })
            .filter(|(share, _)| *share >= SMALLEST_SHARE);
        findings.extend(occupancy.map(|(share, words)| Finding::new(FindingKind::Occupancy, share, words, Vec::new())));
        findings
    }

    fn share(&self, cycles: u64) -> f64 {
        ratio(cycles, self.account.cycles)
    }

    fn idle(&self, cause: Cause) -> u64 {
        self.account.idle.get(&cause).copied().unwrap_or(0)
    }

    /// With many waves, the one that issues next is most often just in a short gap between two instructions. Closing
    /// those cannot gain more than their share of a wave's own time. The rest is idle because the other waves were
    /// held. Takes those cycles out of `charges`, and returns them with the cause that held waves longest.
    fn take_unfilled(&self, charges: &mut [Charge]) -> Option<(Cause, u64)> {
        let mut held: BTreeMap<Cause, u64> = BTreeMap::new();
        for item in self.explainer.items().filter(|item| !matches!(item.cause, Cause::Launch | Cause::Matrix)) {
            *held.entry(item.cause).or_default() += item.charges.exposed;
        }
        let (holder, _) = held.into_iter().filter(|it| it.1 > 0).max_by_key(|it| it.1)?;
        let is_short = |charge: &Charge| charge.cause == Cause::Gaps && !charge.is_long_gap();
        let short: u64 = charges.iter().filter(|charge| is_short(charge)).map(|charge| charge.cycles).sum();
        let kept = (ratio(self.kernel.time.idle, self.kernel.cycles) / self.share(short)).min(1.0);
        let mut taken = 0;
        for charge in charges.iter_mut().filter(|charge| is_short(charge)) {
            let cycles = (charge.cycles as f64 * (1.0 - kept)) as u64;
            (charge.cycles, taken) = (charge.cycles.saturating_sub(cycles), taken + cycles);
        }
        Some((holder, taken))
    }

    /// Groups `charges` by mnemonic and source line, in the order of each group's first.
    fn evidence(&self, charges: &[Charge]) -> Vec<Evidence> {
        let mut groups: Vec<(_, Vec<Charge>)> = Vec::new();
        let mut places = BTreeMap::new();
        for &charge in charges {
            let Some(site) = self.explainer.site_of(charge.item.id) else { continue };
            // A wait is told apart by what it waits for, which says more than its own line.
            let subject = charge.item.awaited.filter(|_| charge.cause != Cause::Gaps);
            let subject = subject.and_then(|(id, _)| self.explainer.site_of(id));
            let key = subject.as_ref().unwrap_or(&site);
            let line = key.source.as_ref().map(Location::to_string);
            let key = (site.place.object, subject.is_some(), key.mnemonic().to_owned(), line);
            let index = *places.entry(key).or_insert(groups.len());
            if index == groups.len() {
                groups.push((site, Vec::new()));
            }
            groups[index].1.push(charge);
        }
        // The first group stays first, since the message may be about it.
        if let Some(others) = groups.get_mut(1..) {
            others.sort_by_key(|(_, charges)| Reverse(sum(charges)));
        }
        let evidence = |(site, charges): (CodeSite, Vec<Charge>)| {
            let mut addresses: Vec<_> = charges.iter().filter_map(|it| Some(it.item.place()?.address)).collect();
            addresses.sort_unstable();
            addresses.dedup();
            let awaited = charges[0].item.awaited.filter(|_| charges[0].cause != Cause::Gaps);
            let awaited = awaited.and_then(|(id, link)| self.explainer.awaited_access(id, link));
            // A pipelined loop has copies of its body before and after it.
            let hot = charges.iter().filter(|charge| 2 * charge.item.tally.hits >= charges[0].item.tally.hits);
            let instructions = BTreeSet::from_iter(hot.map(|charge| charge.item.id)).len();
            Evidence { site, instructions, share: self.share(sum(&charges)), awaited, addresses }
        };
        let total = sum(charges);
        let matters =
            |(index, (_, charges)): &(usize, (CodeSite, Vec<Charge>))| *index == 0 || sum(charges) > total / 20;
        groups.into_iter().enumerate().filter(matters).take(MOST_EVIDENCE).map(|(_, group)| evidence(group)).collect()
    }
}

fn sum(charges: &[Charge]) -> u64 {
    charges.iter().map(|charge| charge.cycles).sum()
}

//! The words of each finding: what was seen, and a change to try.

use std::collections::BTreeMap;

use super::{Charge, Finder, FindingKind, LATENCIES, sum};
use crate::execution::Launch;
use crate::explain::operands::{VectorWork, access_bytes, is_store};
use crate::explain::{Cause, Item, KernelExplanation, Limiter, ratio};
use crate::isa::{Class, split};
use crate::pipeline::SimdUnit;
use crate::wording::{amount, count, counted, percentage};

/// A message and its advice.
type Words = (String, String);

/// Memory takes well under this to answer, unless requests queue.
const QUEUEING_CYCLES: f64 = 1000.0;

fn words(message: impl Into<String>, advice: impl Into<String>) -> Words {
    (message.into(), advice.into())
}

fn cycles(mean: f64) -> String {
    counted(mean.round() as u64, "cycle")
}

fn sum_where(charges: &[Charge], keeps: impl Fn(&Charge) -> bool) -> u64 {
    charges.iter().filter(|charge| keeps(charge)).map(|charge| charge.cycles).sum()
}

fn mostly(charges: &[Charge], keeps: impl Fn(&Charge) -> bool) -> bool {
    2 * sum_where(charges, keeps) > sum(charges)
}

/// Moves to the front the charges that the message is about, and keeps the order otherwise.
fn lead_with(charges: &mut [Charge], keeps: impl Fn(&Charge) -> bool) {
    charges.sort_by_key(|charge| !keeps(charge));
}

/// Many accesses that each move little.
struct Narrow<'a> {
    mnemonic: &'a str,
    sentence: String,
}

impl<'a> Finder<'a> {
    /// `charges` come costliest first, and are left in the order of the evidence.
    pub(super) fn describe(&self, kind: FindingKind, charges: &mut [Charge<'a>]) -> Words {
        match kind {
            FindingKind::GlobalLatency => self.global_latency(charges),
            FindingKind::GlobalIssue => self.global_issue(charges),
            FindingKind::Lds => self.lds(charges),
            FindingKind::ScalarLatency => words(
                self.wait(charges[0].item, "scalar memory"),
                "Load arguments and other uniform values once, early and outside loops, and pass fewer pointers to \
                 pointers.",
            ),
            FindingKind::Spills => self.spills(),
            FindingKind::VectorWork => self.vector_work(charges),
            FindingKind::ScalarWork => words(
                format!(
                    "Scalar instructions and branches{} hold up the wave.",
                    self.each_trip(|it| it.cause == Cause::Scalar)
                ),
                "Unroll the loop, step pointers rather than recompute them, and hoist uniform arithmetic out of it.",
            ),
            FindingKind::Barrier => self.barrier(charges),
            FindingKind::UnknownWaits => words(
                "Waves wait for memory, at barriers or in sleeps; without the code, the trace does not say which.",
                "Add the kernel's code object with --code-object.",
            ),
            FindingKind::Dependencies => self.dependencies(charges),
            FindingKind::Sleep => words(
                "Waves sit in s_sleep, s_nop and the like.",
                "Shorten the sleeps. Where the compiler put s_nop between dependent instructions, give it \
                 independent ones to put there.",
            ),
            FindingKind::ShortWaves if mostly(charges, |it| it.cause == Cause::Drain) => words(
                "Waves that are done wait for their last stores, and no other wave has work meanwhile.",
                "Store results earlier and in wider pieces, or give each workgroup several tiles, so that the stores \
                 of one overlap the work on the next.",
            ),
            FindingKind::ShortWaves | FindingKind::Occupancy | FindingKind::Tail => words(
                format!(
                    "Waves live for only {}, so the wait for their first instruction counts.",
                    cycles(ratio(self.kernel.cycles, self.kernel.waves))
                ),
                "Give each wave more work, or fuse the kernel with its neighbours.",
            ),
        }
    }

    /// The sentences that say how cycles came to a finding from elsewhere.
    pub(super) fn remarks(&self, kind: FindingKind, charges: &[Charge], unfilled_gaps: u64) -> Vec<String> {
        let own = charges.iter().filter(|charge| kind != FindingKind::Barrier && charge.cause != Cause::Gaps);
        let via_barrier: u64 = own.map(|charge| charge.item.charges.via_barrier[self.unit as usize]).sum();
        let parts = [
            (via_barrier, "other waves waiting for it at a barrier"),
            (unfilled_gaps, "gaps that the held waves would have filled"),
        ];
        let large = parts.into_iter().filter(|&(cycles, _)| cycles > sum(charges) / 5);
        large.map(|(cycles, what)| format!("This includes {} in {what}.", percentage(self.share(cycles)))).collect()
    }

    /// How often the main loop runs these instructions in a trip.
    fn per_trip(&self, keeps: impl Fn(&Item) -> bool) -> Option<f64> {
        let main = self.kernel.main_loop().filter(|main| main.share >= 0.25)?;
        let inside = self.explainer.items().filter(|item| self.explainer.is_in(item, main) && keeps(item));
        Some(ratio(inside.map(|item| item.tally.hits).sum(), main.iterations)).filter(|&count| count > 0.0)
    }

    fn is_limited_by(&self, limiter: Limiter) -> bool {
        self.kernel.occupancy.as_ref().is_some_and(|it| it.limit.limiters == [limiter])
    }

    fn each_trip(&self, keeps: impl Fn(&Item) -> bool) -> String {
        self.per_trip(keeps).map(|count| format!(", {} in each trip,", amount(count))).unwrap_or_default()
    }

    fn wait(&self, wait: &Item, otherwise: &str) -> String {
        let each = cycles(ratio(wait.tally.waited, wait.tally.hits));
        match wait.awaited.and_then(|(id, link)| self.explainer.awaited_access(id, link)) {
            Some(access) => {
                let (mnemonic, ahead) = (access.site.mnemonic(), cycles(access.ahead));
                format!("The costliest wait lasts {each}, for {mnemonic}, which was issued {ahead} before it.")
            }
            None => format!("The costliest wait for {otherwise} lasts {each}."),
        }
    }

    fn global_latency(&self, charges: &[Charge]) -> Words {
        let wait = charges[0].item;
        let access = wait.awaited.and_then(|(id, link)| self.explainer.awaited_access(id, link));
        let (ahead, each) = (access.as_ref().map_or(0.0, |it| it.ahead), ratio(wait.tally.waited, wait.tally.hits));
        let advice = if access.is_some_and(|access| is_store(&access.site.text)) {
            "Issue the stores after the loads that the wave still needs, or drop the fence or barrier that waits for them."
        } else if self.is_limited_by(Limiter::Slots) && ahead + each > QUEUEING_CYCLES {
            "Every slot is full, so the loads queue behind each other. Load less: reuse data through LDS or a larger \
             tile for each thread. Then issue the next trip's loads before this trip's work."
        } else if ahead > each {
            "The load is already issued early. Prefetch one stage deeper (num_stages in Triton), wait only for the \
             oldest loads, or order the tiles so that more loads hit in L2."
        } else {
            "Issue the load earlier: fetch the next trip's data before working on this trip's, and start all \
             independent loads before using any."
        };
        words(self.wait(wait, "vector memory"), advice)
    }

    /// The costliest mnemonic that moves no more than a word a lane, and makes a quarter of the accesses of `class`.
    fn narrow(&self, class: Class, charges: &[Charge]) -> Option<Narrow<'a>> {
        let accesses =
            || self.explainer.items().filter(move |item| item.class == class && item.cause != Cause::Scratch);
        let all: u64 = accesses().map(|item| item.tally.hits).sum();
        let mut by_mnemonic: BTreeMap<_, (u64, usize)> = BTreeMap::new();
        // A permutation or an atomic has no wider form.
        let is_plain = |mnemonic: &str| is_store(mnemonic) || mnemonic.contains("load") || mnemonic.contains("read");
        for (mnemonic, hits) in accesses().filter_map(|item| Some((split(item.text()?).0, item.tally.hits))) {
            if let Some(bytes) = access_bytes(mnemonic).filter(|&bytes| bytes <= 4 && is_plain(mnemonic)) {
                let (sum, instructions) = by_mnemonic.entry((mnemonic, bytes)).or_default();
                (*sum, *instructions) = (*sum + hits, *instructions + 1);
            }
        }
        by_mnemonic.retain(|&(_, bytes), &mut (hits, instructions)| 4 * hits >= all && (instructions > 1 || bytes < 4));
        let cost = |mnemonic| sum_where(charges, |charge| charge.item.has_mnemonic(mnemonic));
        let ((mnemonic, bytes), (hits, _)) =
            by_mnemonic.into_iter().max_by_key(|&((mnemonic, _), _)| cost(mnemonic))?;
        let in_trip = self.per_trip(|item| item.text().is_some_and(|text| split(text).0 == mnemonic));
        let (name, bytes) = (class.name(), counted(bytes.into(), "byte"));
        let part = match in_trip.zip(self.per_trip(|item| item.class == class)) {
            Some((narrow, all)) => {
                format!("{} of the {} {name} instructions in each trip", amount(narrow), amount(all))
            }
            None => format!("{} of the {name} instructions", percentage(ratio(hits, all))),
        };
        let verb = if is_store(mnemonic) { "writes" } else { "reads" };
        Some(Narrow {
            mnemonic,
            sentence: format!("Narrow {verb}: {part} are {mnemonic}, which moves {bytes} a lane."),
        })
    }

    fn stalls(&self, charges: &[Charge], class: Class) -> String {
        let tallies = || charges.iter().filter(|it| it.item.class == class).map(|it| it.item.tally);
        let each = ratio(tallies().map(|it| it.stalled).sum(), tallies().map(|it| it.hits).sum());
        let trip = self.each_trip(|item| item.class == class);
        format!("{} instructions{trip} stall for {} each before they issue.", class.name(), cycles(each))
    }

    fn global_issue(&self, charges: &mut [Charge]) -> Words {
        let stalls = self.stalls(charges, Class::Vmem);
        match self
            .narrow(Class::Vmem, charges)
            .filter(|narrow| mostly(charges, |it| it.item.has_mnemonic(narrow.mnemonic)))
        {
            Some(narrow) => {
                lead_with(charges, |charge| charge.item.has_mnemonic(narrow.mnemonic));
                words(
                    format!("{} {stalls}", narrow.sentence),
                    "Move 16 bytes a lane: give each thread neighbouring elements, and tell the compiler that they are \
                     aligned (a vector type, or tl.multiple_of in Triton).",
                )
            }
            None if self.unit == SimdUnit::Matrix => words(
                format!("The memory pipeline is full: {stalls}"),
                "Spread the accesses among the matrix operations instead of issuing them in one burst, and check that \
                 each wave's lanes touch whole cache lines. A larger tile needs fewer for the same work.",
            ),
            None if self.is_limited_by(Limiter::Grid) => words(
                format!("The memory pipeline is full: {stalls}"),
                "Check that neighbouring lanes touch neighbouring addresses. If they do, spread the accesses over more \
                 workgroups: this grid is too small to reach the memory's bandwidth.",
            ),
            None => words(
                format!("The memory pipeline is full: {stalls}"),
                "Check that neighbouring lanes touch neighbouring addresses. If they do, the kernel is at the memory's \
                 bandwidth, and only moving fewer bytes helps: reuse data, narrow its type or fuse kernels.",
            ),
        }
    }

    fn lds(&self, charges: &mut [Charge]) -> Words {
        const WIDEN: &str = "Lay the data out in LDS so that each lane's values lie side by side, and move 8 or 16 \
                             bytes at a time.";
        let narrow = self.narrow(Class::Lds, charges);
        if mostly(charges, |charge| charge.cause == Cause::LdsLatency) {
            lead_with(charges, |charge| charge.cause == Cause::LdsLatency);
            let wait = self.wait(charges[0].item, "LDS");
            let advice = "Read from LDS earlier, into registers of their own, so that other work lies between a read \
                          and its use.";
            return match narrow {
                Some(narrow) => words(format!("{wait} {}", narrow.sentence), format!("{advice} {WIDEN}")),
                None => words(wait, advice),
            };
        }
        match narrow {
            Some(narrow) => {
                lead_with(charges, |charge| charge.item.has_mnemonic(narrow.mnemonic));
                words(narrow.sentence, WIDEN)
            }
            None => words(
                self.stalls(charges, Class::Lds),
                "Look for bank conflicts (SQTT_TRACE_ADDRESSES shows them), and pad or swizzle the layout. If there \
                 are none, read less: keep a larger tile in registers.",
            ),
        }
    }

    fn spills(&self) -> Words {
        let resources = self.kernel.resources;
        let spilled = resources.and_then(|it| it.spilled_vgprs).filter(|&count| count > 0);
        let what = match (spilled, resources.and_then(|it| it.scratch_bytes).filter(|&bytes| bytes > 0)) {
            (Some(spilled), _) => format!("The compiler spilled {} to scratch memory", counted(spilled.into(), "VGPR")),
            (None, Some(bytes)) => format!("Each lane keeps {} B in scratch memory", count(bytes.into())),
            (None, None) => "The kernel keeps values in scratch memory".to_owned(),
        };
        let place = match self.per_trip(|item| item.class == Class::Vmem && item.cause == Cause::Scratch) {
            Some(count) => format!(", and the main loop goes there {} times in each trip", amount(count)),
            None if self.per_trip(|_| true).is_some() => ", but not in the main loop".to_owned(),
            None => String::new(),
        };
        words(
            format!("{what}{place}."),
            "Keep fewer values alive (a smaller tile, less unrolling), or allow more registers (__launch_bounds__, \
             waves_per_eu). A private array lands in scratch too, unless all its indices are constants.",
        )
    }

    fn vector_work(&self, charges: &mut [Charge]) -> Words {
        let work_of = |charge: &Charge| charge.item.text().map(VectorWork::of);
        let mut by_work: BTreeMap<_, u64> = BTreeMap::new();
        charges.iter().for_each(|charge| *by_work.entry(work_of(charge)).or_default() += charge.cycles);
        let work = by_work.into_iter().max_by_key(|it| it.1).and_then(|it| it.0);
        lead_with(charges, |charge| work_of(charge) == work);
        let (name, advice) = match work {
            Some(VectorWork::Integer) => (
                "integer and address arithmetic",
                "Hoist address arithmetic out of the loop: keep one 32-bit offset for each lane, step a scalar base, \
                 and unroll so that the rest becomes constant offsets.",
            ),
            Some(VectorWork::Conversion) => (
                "conversions and packing",
                "Store the data in the type and layout in which it is used, or convert it once, before the loop.",
            ),
            Some(VectorWork::Copy) => (
                "copies between registers",
                "Unroll so that buffers swap by name and not by copying, and keep accumulators where they are used.",
            ),
            Some(VectorWork::Slow) => (
                "transcendentals, divisions and doubles",
                "Use the fast forms (exp2, a reciprocal computed once, single precision), and interleave them with \
                 independent work.",
            ),
            Some(VectorWork::Float) | None => (
                "arithmetic",
                "Interleave it with independent work, such as the next tile's, and use packed instructions where the \
                 type allows.",
            ),
        };
        let trip = self.each_trip(|item| item.class == Class::Valu);
        let verb = if self.unit == SimdUnit::Valu { "stall on earlier ones" } else { "run while the unit is idle" };
        let kind = if work.is_some() { format!(" Most of that time is {name}.") } else { String::new() };
        words(format!("VALU instructions{trip} {verb}.{kind}"), advice)
    }

    fn barrier(&self, charges: &[Charge]) -> Words {
        let place = charges[0].item.place();
        let barrier = self.kernel.barriers.iter().find(|barrier| Some(barrier.site.place) == place);
        let each = cycles(ratio(charges[0].item.tally.waited, charges[0].item.tally.hits));
        match barrier {
            Some(barrier) if barrier.ping_pong => words(
                format!("Two groups of waves take turns at barriers (ping-pong), and one waits {each} for the other."),
                "Balance the two halves of the trip, so that one group's memory work lasts as long as the other's \
                 arithmetic.",
            ),
            Some(barrier) if barrier.untraced > barrier.cycles / 2 => words(
                format!("Waves wait {each} at the costliest barrier, for a wave that the trace does not show."),
                "Use fewer barriers (a second LDS buffer saves one in each trip), or smaller workgroups, so that \
                 another workgroup runs meanwhile.",
            ),
            _ => words(
                format!("Waves wait {each} at the costliest barrier, for a wave that has more of the same work."),
                "Divide the work between two barriers evenly among the waves, or use fewer barriers.",
            ),
        }
    }

    fn dependencies(&self, charges: &mut [Charge]) -> Words {
        if mostly(charges, |charge| charge.item.class == Class::Matrix) {
            lead_with(charges, |charge| charge.item.class == Class::Matrix);
            words(
                "Matrix operations wait for earlier results, although the unit is free.",
                "Alternate between independent accumulators, and compute each operand well before it is used.",
            )
        } else if mostly(charges, |charge| charge.is_long_gap()) {
            lead_with(charges, |charge| charge.is_long_gap());
            words(
                "Waves have no instruction ready for long stretches, as when one misses the instruction cache or must \
                 overwrite a register that a store still reads.",
                "Shrink the code (less unrolling and inlining), and do not reuse a store's registers straight after it.",
            )
        } else if mostly(charges, |charge| matches!(charge.item.class, Class::Vmem | Class::Lds)) {
            words(
                "Waves pause before memory instructions, as they do for an address or straight after another one.",
                "Use fewer and wider accesses, and compute their addresses earlier.",
            )
        } else {
            words(
                "Waves pause between instructions, as they do for the result of the one before or after a branch.",
                "Interleave independent chains of arithmetic, for example by giving each thread more elements.",
            )
        }
    }

    /// The share at stake if more waves were resident to fill the waits.
    pub(super) fn occupancy(&self, unfilled_gaps: u64) -> Option<(f64, Words)> {
        let (occupancy, resources) = (self.kernel.occupancy.as_ref()?, self.kernel.resources.as_ref()?);
        let (limit, fit) = (&occupancy.limit, occupancy.limit.limit?);
        let waiting = self.share(LATENCIES.into_iter().map(|cause| self.idle(cause)).sum::<u64>() + unfilled_gaps);
        let seen =
            format!("Waits leave the unit idle {} of the time, and no other wave fills them.", percentage(waiting));
        if limit.limiters == [Limiter::Grid] {
            let launched = format!("{} on {}", counted(occupancy.waves, "wave"), counted(occupancy.simds, "SIMD"));
            let message = format!("{seen} The traced engines got {launched}, where {} would fit each.", amount(fit));
            let advice = "Launch more workgroups: use smaller tiles, split the reduction (split-K), or batch problems.";
            let now = ratio(occupancy.waves, occupancy.simds);
            return Some((waiting * (1.0 - now / fit), words(message, advice)));
        }
        let next = limit.next_limit?;
        // Matrix kernels trade waves for registers on purpose, and hide their waits by prefetching.
        let starved = if self.unit == SimdUnit::Matrix { 1.0 } else { limit.limits.get(&Limiter::Slots)? / 4.0 };
        let share = if fit <= starved { waiting } else { waiting * (1.0 - fit / next) };
        let how = match (limit.next_needs.contains_key(&Limiter::Lds), limit.next_needs.contains_key(&Limiter::Vgprs)) {
            (true, _) => "a smaller tile, or fewer stages in LDS",
            (false, true) => "a smaller tile, less unrolling, or a bound such as waves_per_eu",
            (false, false) => "fewer arguments and uniform values alive at once",
        };
        Some((share, words(format!("{seen} {}", limit.message), format!("Use {}: {how}.", limit.needs(resources)))))
    }
}

/// The share at stake in a dispatch whose compute units were done for the `measured` share of their time.
pub(super) fn tail(measured: f64, launch: &Launch, kernel: &KernelExplanation) -> (f64, Words) {
    let waves = kernel.resources.and_then(|it| it.waves_per_workgroup()).filter(|&waves| waves > 0);
    let done = format!("done, and wait for the last one, for {} of their time", percentage(measured));
    let (size, noun) = waves.map_or((1, "wave"), |waves| (u64::from(waves), "workgroup"));
    let counts = Vec::from_iter(launch.units_by_waves.iter().map(|(waves, &units)| (waves / size, units)));
    match counts[..] {
        // A round is what a compute unit holds at once: some workgroups, or some waves if their size is not known.
        [(fewer, early), (more, late)] if more > fewer && fewer.is_multiple_of(more - fewer) => {
            let rounds = more / (more - fewer);
            // A last round that has the GPU to itself runs faster, so the measured share can be the smaller one.
            let empty = ratio(early, (early + late) * rounds);
            let message = format!(
                "Of the traced compute units, {} ran {} and {} ran {more}, which leaves {} of {} empty. They are {done}.",
                count(early),
                counted(fewer, noun),
                count(late),
                percentage(empty),
                counted(rounds, "round"),
            );
            let advice = "Choose a tile size that makes the grid a multiple of the compute units, or share out the \
                          last round (stream-K, split-K or a persistent kernel).";
            (measured.max(empty.min(2.0 * measured)), words(message, advice))
        }
        _ => {
            let advice = "Even out the work of the workgroups, or make them smaller, so that a compute unit that is \
                          done can take another.";
            (measured, words(format!("Compute units are {done}."), advice))
        }
    }
}

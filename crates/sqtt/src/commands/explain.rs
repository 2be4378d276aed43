//! `sqtt explain`: one screen on where a kernel's time goes.

use std::io::{self, Write};
use std::process::ExitCode;

use trace_analysis::explain::{
    Barrier, CodeSite, KernelExplanation, Loop, OccupancyProfile, Stall, TimeSplit, Wait, explain,
};
use trace_analysis::printable;

use crate::capture_args::CaptureArgs;
use crate::gpu_only::require_gpu;
use crate::output::{self, Format};
use crate::table::{Column, Table, count, counted, percent, shorten};
use crate::wording::{amount, short_source};

/// Parts of less than one in this many cycles are left out, unless everything is asked for.
const NEGLIGIBLE: u64 = 500;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    capture: CaptureArgs,
    /// Show every kernel, loop, wait and barrier, and every access that a wait covered
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let capture = args.capture.open()?;
    require_gpu(&capture, "explain")?;
    let explanation = explain(&capture)?;
    args.format.print(&explanation, |out| {
        if explanation.kernels.is_empty() {
            return writeln!(out, "No waves.");
        }
        let (shown, others) = explanation.kernels.split_at(if args.all {
            explanation.kernels.len()
        } else {
            explanation.kernels.len().min(1)
        });
        for (index, kernel) in shown.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            Screen { kernel, all: args.all }.write(out)?;
        }
        write_others(out, others, explanation.kernels.iter().map(|kernel| kernel.cycles).sum())
    })?;
    output::warn_unless_ok(&explanation.verdict);
    Ok(ExitCode::SUCCESS)
}

fn write_others(out: &mut dyn Write, others: &[KernelExplanation], all_cycles: u64) -> io::Result<()> {
    const MOST: usize = 4;
    if others.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{} (choose with --kernel, or see --all)", counted(others.len() as u64, "other kernel"))?;
    let mut table = Table::new(&[Column::right("time"), Column::right("waves"), Column::left("kernel")]);
    for kernel in others.iter().take(MOST) {
        table.row([percent(kernel.cycles, all_cycles), count(kernel.waves), shorten(&kernel.name, 84).into()]);
    }
    table.write(out)
}

struct Screen<'a> {
    kernel: &'a KernelExplanation,
    all: bool,
}

impl Screen<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_summary(out)?;
        self.write_loops(out)?;
        self.write_waits(out)?;
        self.write_barriers(out)?;
        self.write_stalls(out)?;
        self.kernel.occupancy.as_ref().map_or(Ok(()), |occupancy| write_occupancy(out, occupancy))
    }

    fn share(&self, cycles: u64) -> String {
        percent(cycles, self.kernel.cycles)
    }

    /// The first few of `items`, which come costliest first.
    fn chosen<'b, T>(&self, items: &'b [T], most: usize, cycles: impl Fn(&T) -> u64) -> &'b [T] {
        let matter = items.iter().take(most).take_while(|item| cycles(item) > self.kernel.cycles / NEGLIGIBLE).count();
        if self.all { items } else { &items[..matter] }
    }

    /// Writes a section's heading, if it has anything to show, and returns what it shows.
    fn section<'b, T>(
        &self,
        out: &mut dyn Write,
        title: &str,
        (items, most): (&'b [T], usize),
        cycles: impl Fn(&T) -> u64,
    ) -> io::Result<&'b [T]> {
        let shown = self.chosen(items, most, cycles);
        match shown.len() {
            0 => {}
            all if all == items.len() => writeln!(out, "\n{title}")?,
            some => writeln!(out, "\n{title} ({some} of {})", count(items.len() as u64))?,
        }
        Ok(shown)
    }

    fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let kernel = self.kernel;
        let mut facts: Vec<_> = kernel.target.iter().cloned().collect();
        if let Some(resources) = kernel.resources {
            facts.push(counted(resources.vgprs.into(), "VGPR"));
            let bytes = [(resources.static_lds_bytes, "static LDS"), (resources.scratch_bytes, "scratch")];
            facts.extend(
                bytes.iter().filter(|it| it.0 > 0).map(|(bytes, of)| format!("{} B {of}", count((*bytes).into()))),
            );
        }
        if kernel.dispatches > 1 {
            facts.push(format!("{} dispatches", count(kernel.dispatches as u64)));
        }
        let facts = if facts.is_empty() { String::new() } else { format!("  ({})", facts.join(", ")) };
        writeln!(out, "{}{facts}", printable(&shorten(&kernel.name, if self.all { usize::MAX } else { 160 })))?;
        if kernel.waves == 0 {
            return writeln!(out, "  The trace holds none of its instructions.");
        }
        let each = if kernel.waves == 1 { "" } else { " each" };
        writeln!(
            out,
            "  {} of {} cycles{each}",
            counted(kernel.waves, "traced wave"),
            count(kernel.cycles / kernel.waves)
        )?;
        writeln!(out, "  {}", split(&kernel.time))?;
        let waited = kernel.exposed + kernel.hidden;
        if waited > 0 {
            writeln!(
                out,
                "  {}{} of waiting is exposed, the rest hidden by other waves; no wave was ready {} of the time",
                if kernel.estimated > waited / NEGLIGIBLE { "an estimated " } else { "" },
                percent(kernel.exposed, waited),
                percent(kernel.simd_waiting_cycles, kernel.simd_cycles),
            )?;
        }
        Ok(())
    }

    fn write_loops(&self, out: &mut dyn Write) -> io::Result<()> {
        let loops = self.section(out, "Loops", (&self.kernel.loops, 3), |it| it.cycles)?;
        let numbers = ["time", "trips", "cycles/trip", "p50", "p90", "p99"].map(Column::right);
        let mut table = Table::new(&[&numbers[..], &[Column::left("loop")]].concat());
        for found in loops {
            let (pace, [first, last]) = (found.cycles_per_iteration, found.addresses);
            let nested = if found.depth > 0 { format!("  (depth {})", found.depth + 1) } else { String::new() };
            let name = format!("{first:#x}-{last:#x}  {}{nested}", short_source(found.source.as_deref()));
            let [p50, p90, p99] = [pace.p50, pace.p90, pace.p99].map(count);
            table.row([
                self.share(found.cycles),
                amount(found.trips),
                amount(pace.mean),
                p50,
                p90,
                p99,
                name.trim_end().into(),
            ]);
        }
        if loops.is_empty() {
            return Ok(());
        }
        table.write(out)?;
        loops
            .iter()
            .take(if self.all { usize::MAX } else { 1 })
            .try_for_each(|found| write_loop(out, found, loops.len() > 1))
    }

    fn write_waits(&self, out: &mut dyn Write) -> io::Result<()> {
        let waits = self.section(out, "Waits for memory", (&self.kernel.waits, 3), |it| it.cycles)?;
        if waits.is_empty() {
            return Ok(());
        }
        let mut table = cost_table("wait");
        for wait in waits {
            self.add_cost(&mut table, &wait.site, [wait.cycles, wait.exposed, wait.hits]);
            self.causes_of_wait(wait).into_iter().for_each(|cause| add_detail(&mut table, cause));
        }
        table.write(out)?;
        let lines = self.chosen(&self.kernel.awaited_lines, 3, |it| it.cycles).iter().map(|line| {
            format!("{} {} {}", self.share(line.cycles), line.class.name(), short_source(line.source.as_deref()))
        });
        let lines: Vec<_> = lines.map(|line| line.trim_end().to_owned()).collect();
        if self.kernel.waits.len() > 1 && !lines.is_empty() {
            writeln!(out, "  all together: {}", printable(&lines.join(", ")))?;
        }
        Ok(())
    }

    fn causes_of_wait(&self, wait: &Wait) -> Vec<String> {
        let charged = wait.accesses.iter().take(2).take_while(|access| access.cycles > wait.cycles / 20).count();
        let (shown, rest) = wait.accesses.split_at(if self.all { wait.accesses.len() } else { charged });
        let mut causes = Vec::new();
        for access in shown {
            let lead = match access.cycles {
                0 => "after".to_owned(),
                // Their shares are only an even split.
                _ if wait.ambiguous > wait.cycles / 2 => "maybe for".to_owned(),
                all if all == wait.cycles => "for".to_owned(),
                part => format!("{} for", percent(part, wait.cycles)),
            };
            causes.push(format!(
                "{lead} {}, issued {} earlier",
                brief(&access.site),
                counted(access.ahead.round() as u64, "cycle")
            ));
        }
        if wait.ambiguous > wait.cycles / NEGLIGIBLE {
            let how_much =
                if wait.ambiguous == wait.cycles { String::new() } else { percent(wait.ambiguous, wait.cycles) + " " };
            let suspects = wait.accesses.iter().filter(|access| access.cycles > 0).count();
            causes.push(format!("{how_much}ambiguous: {suspects} accesses can return out of order"));
        } else if shown.is_empty() && !rest.is_empty() {
            causes.push(format!("for {} different accesses", rest.len()));
        }
        causes
    }

    fn write_barriers(&self, out: &mut dyn Write) -> io::Result<()> {
        let barriers = self.section(out, "Barriers", (&self.kernel.barriers, 2), |it| it.cycles)?;
        let mut table = cost_table("barrier");
        for barrier in barriers {
            self.add_cost(&mut table, &barrier.site, [barrier.cycles, barrier.exposed, barrier.hits]);
            causes_of_barrier(barrier).into_iter().for_each(|cause| add_detail(&mut table, cause));
        }
        if barriers.is_empty() { Ok(()) } else { table.write(out) }
    }

    fn add_cost(&self, table: &mut Table, site: &CodeSite, [cycles, exposed, hits]: [u64; 3]) {
        let instruction = format!("{:#x}  {}  {}", site.place.address, site.text, short_source(site.source.as_deref()));
        table.row([
            self.share(cycles),
            self.share(exposed),
            count(cycles / hits.max(1)),
            instruction.trim_end().into(),
        ]);
    }

    fn write_stalls(&self, out: &mut dyn Write) -> io::Result<()> {
        let stalls = self.chosen(&self.kernel.stalls, 4, |it| it.cycles);
        if !stalls.is_empty() {
            let units: Vec<_> =
                stalls.iter().map(|it| format!("{} {}", self.share(it.cycles), it.class.name())).collect();
            writeln!(out, "\nStalls on a busy unit: {}", units.join(", "))?;
        }
        stalls.iter().take(if self.all { usize::MAX } else { 1 }).try_for_each(
            |Stall { class, worst, worst_cycles, .. }| {
                writeln!(out, "  worst {}: {} at {}", class.name(), self.share(*worst_cycles), printable(&brief(worst)))
            },
        )
    }
}

fn cost_table(what: &'static str) -> Table {
    Table::new(&[Column::right("time"), Column::right("exposed"), Column::right("cycles/hit"), Column::left(what)])
}

fn add_detail(table: &mut Table, text: String) {
    table.row([String::new(), String::new(), String::new(), format!("  {text}")]);
}

/// An instruction without its operands.
fn brief(site: &CodeSite) -> String {
    let mnemonic = site.text.split(' ').next().unwrap_or_default();
    let name = if mnemonic == "s_waitcnt" { &site.text } else { mnemonic };
    format!("{:#x} {name} {}", site.place.address, short_source(site.source.as_deref())).trim_end().to_owned()
}

fn split(time: &TimeSplit) -> String {
    let total: u64 = time.named().iter().map(|(_, cycles)| cycles).sum();
    let parts = time.named().into_iter().filter(|&(_, cycles)| cycles > total / NEGLIGIBLE);
    parts.map(|(name, cycles)| format!("{} {name}", percent(cycles, total))).collect::<Vec<_>>().join(", ")
}

fn write_loop(out: &mut dyn Write, found: &Loop, is_one_of_several: bool) -> io::Result<()> {
    if is_one_of_several {
        writeln!(out, "  the loop at {:#x}:", found.addresses[0])?;
    }
    let phases = [
        (found.prologue, "before it"),
        (found.cycles, "in it"),
        (found.between, "between visits"),
        (found.epilogue, "after it"),
    ];
    let phases = phases
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(cycles, when)| format!("{} {when}", count(cycles / found.waves.max(1))));
    writeln!(out, "  cycles per wave: {}", phases.collect::<Vec<_>>().join(", "))?;
    let mix: Vec<_> = found.mix.iter().map(|(class, each)| format!("{} {}", amount(*each), class.name())).collect();
    writeln!(out, "  each trip: {}", mix.join(", "))?;
    writeln!(out, "  its time: {}", split(&found.time))
}

fn causes_of_barrier(barrier: &Barrier) -> Vec<String> {
    let share = |cycles| percent(cycles, barrier.cycles);
    let waves =
        barrier.last_waves.iter().take(2).map(|it| format!("SIMD {} slot {} ({})", it.simd, it.slot, share(it.cycles)));
    let mut last: Vec<_> = waves.collect();
    if barrier.untraced > barrier.cycles / 10 {
        last.insert(0, format!("an untraced wave ({})", share(barrier.untraced)));
    }
    let mut causes = vec![format!("last to arrive: {}", last.join(", "))];
    let delay = barrier.delays.first().filter(|delay| delay.cycles > 0);
    causes.extend(delay.map(|delay| format!("held longest by {} ({})", brief(&delay.site), share(delay.cycles))));
    causes
}

fn write_occupancy(out: &mut dyn Write, occupancy: &OccupancyProfile) -> io::Result<()> {
    let bar = |waves: &f64| BARS[((waves / occupancy.peak as f64 * 8.0).round() as usize).min(8)];
    writeln!(out, "\nOccupancy: {:.1} waves per SIMD on average, {} at most", occupancy.mean, occupancy.peak)?;
    writeln!(
        out,
        "  |{}|  {} on {}, {} cycles",
        occupancy.curve.iter().map(bar).collect::<String>(),
        counted(occupancy.waves, "wave"),
        counted(occupancy.simds, "SIMD"),
        count(occupancy.duration),
    )
}

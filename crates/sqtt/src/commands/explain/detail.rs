//! What follows the answer: units, loops, waits, barriers, stalls, occupancy and counters.

use std::io::{self, Write};

use trace_analysis::explain::{Barrier, CodeSite, KernelExplanation, Loop, OccupancyProfile, Stall, TimeSplit, Wait};
use trace_analysis::printable;
use trace_analysis::wording::percentage;

use crate::extent::Extent;
use crate::table::{Column, Table, count, counted, cut_end, percent};
use crate::terminal::Style;
use crate::wording::{amount, best_matrix_use, loop_place, mix, paragraph, prose_width, short_source};

/// Parts of less than one in this many cycles are left out, unless more is asked for.
const NEGLIGIBLE: u64 = 500;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn write(out: &mut dyn Write, kernel: &KernelExplanation, extent: Extent) -> io::Result<()> {
    let screen = Screen { kernel, extent, all: extent == Extent::All };
    if kernel.waves > 0 {
        screen.write_units(out)?;
        screen.write_waves(out)?;
    }
    screen.write_loops(out)?;
    screen.write_waits(out)?;
    screen.write_barriers(out)?;
    screen.write_stalls(out)?;
    kernel.occupancy.as_ref().map_or(Ok(()), |occupancy| write_occupancy(out, occupancy))?;
    screen.write_counters(out)
}

fn heading(out: &mut dyn Write, title: &str, rest: &str) -> io::Result<()> {
    writeln!(out, "\n{}{rest}", Style::Heading.paint(title))
}

struct Screen<'a> {
    kernel: &'a KernelExplanation,
    extent: Extent,
    all: bool,
}

impl Screen<'_> {
    fn share(&self, cycles: u64) -> String {
        percent(cycles, self.kernel.cycles)
    }

    /// The first few of `items`, which come costliest first.
    fn chosen<'b, T>(&self, items: &'b [T], most: usize, cycles: impl Fn(&T) -> u64) -> &'b [T] {
        let matter = items.iter().take(most).take_while(|item| cycles(item) > self.kernel.cycles / NEGLIGIBLE).count();
        &items[..if self.extent == Extent::Usual { matter } else { items.len().min(self.extent.most(most)) }]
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
            all if all == items.len() => heading(out, title, "")?,
            some => heading(out, title, &format!(" ({some} of {})", count(items.len() as u64)))?,
        }
        Ok(shown)
    }

    fn write_units(&self, out: &mut dyn Write) -> io::Result<()> {
        let KernelExplanation { units, simd_cycles, simd_waiting_cycles, .. } = self.kernel;
        let none = percent(*simd_waiting_cycles, *simd_cycles);
        heading(out, "Units", &format!(": {} SIMD cycles, {none} with none busy", count(*simd_cycles)))?;
        let mut table = Table::new(&[Column::right("busy"), Column::left("unit"), Column::left("idle for")]);
        for (unit, account) in units.used() {
            let causes = account.causes().into_iter().take(self.extent.most(4));
            let causes = causes.map(|(cause, cycles)| format!("{} {}", percent(cycles, account.cycles), cause.name()));
            table.row([percentage(account.usage()), unit.name().to_owned(), Vec::from_iter(causes).join(", ")]);
        }
        if units.used().next().is_some() { table.write(out) } else { Ok(()) }
    }

    fn write_waves(&self, out: &mut dyn Write) -> io::Result<()> {
        let KernelExplanation { waves, cycles, time, exposed, hidden, estimated, .. } = self.kernel;
        let each = if *waves == 1 { "" } else { " each" };
        heading(
            out,
            "Waves",
            &format!(": {} of {} cycles{each}", counted(*waves, "traced wave"), count(cycles / waves)),
        )?;
        paragraph(out, 2, &split(time))?;
        let waited = exposed + hidden;
        if waited == 0 {
            return Ok(());
        }
        let lead = if *estimated > waited / NEGLIGIBLE { "an estimated " } else { "" };
        let share = percent(*exposed, waited);
        paragraph(out, 2, &format!("{lead}{share} of waiting is exposed; during the rest, the SIMD did other work"))
    }

    fn write_counters(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.kernel.counters.is_empty() {
            return Ok(());
        }
        heading(out, "Counters", "")?;
        let mut table = Table::new(&[Column::right("sum"), Column::left("counter")]);
        self.kernel.counters.iter().for_each(|(name, sum)| table.row([count(*sum), name.clone()]));
        table.write(out)
    }

    fn write_loops(&self, out: &mut dyn Write) -> io::Result<()> {
        let loops = self.section(out, "Loops", (&self.kernel.loops, 3), |it| it.cycles)?;
        let numbers = ["time", "trips", "cycles/trip"].map(Column::right);
        let spread = ["p50", "p90", "p99"].map(|title| Column::right(title).optional());
        let mut table = Table::new(&[&numbers[..], &spread, &[Column::right("matrix"), Column::left("loop")]].concat());
        for found in loops {
            let pace = found.cycles_per_iteration;
            let [p50, p90, p99] = [pace.p50, pace.p90, pace.p99].map(count);
            table.row([
                self.share(found.cycles),
                amount(found.trips),
                amount(pace.mean),
                p50,
                p90,
                p99,
                found.matrix.map(|matrix| percent(matrix.busy, matrix.cycles)).unwrap_or_default(),
                loop_place(found.addresses, found.source.as_ref(), found.depth),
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
            format!("{} {} {}", self.share(line.cycles), line.class.name(), short_source(line.source.as_ref()))
        });
        let lines: Vec<_> = lines.map(|line| line.trim_end().to_owned()).collect();
        if self.kernel.waits.len() > 1 && !lines.is_empty() {
            paragraph(out, 2, &format!("all together: {}", lines.join(", ")))?;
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
        let instruction = format!("{:#x}  {}  {}", site.place.address, site.text, short_source(site.source.as_ref()));
        table.row([
            self.share(cycles),
            self.share(exposed),
            count(cycles / hits.max(1)),
            instruction.trim_end().into(),
        ]);
        table.paint(0, Style::heat(cycles, self.kernel.cycles));
        if let Some(text) = &site.source_text {
            add_detail(table, cut_end(text, prose_width().saturating_sub(32)));
            table.paint_row(Style::Faint);
        }
    }

    fn write_stalls(&self, out: &mut dyn Write) -> io::Result<()> {
        let stalls = self.chosen(&self.kernel.stalls, 4, |it| it.cycles);
        if !stalls.is_empty() {
            let units: Vec<_> =
                stalls.iter().map(|it| format!("{} {}", self.share(it.cycles), it.class.name())).collect();
            heading(out, "Stalls on a busy unit", &format!(": {}", units.join(", ")))?;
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
    let name = if site.mnemonic() == "s_waitcnt" { &site.text } else { site.mnemonic() };
    format!("{:#x} {name} {}", site.place.address, short_source(site.source.as_ref())).trim_end().to_owned()
}

fn split(time: &TimeSplit) -> String {
    let total: u64 = time.named().iter().map(|(_, cycles)| cycles).sum();
    let parts = time.named().into_iter().filter(|&(_, cycles)| cycles > total / NEGLIGIBLE);
    parts.map(|(name, cycles)| format!("{} {name}", percent(cycles, total))).collect::<Vec<_>>().join(", ")
}

fn write_loop(out: &mut dyn Write, found: &Loop, is_one_of_several: bool) -> io::Result<()> {
    if is_one_of_several {
        writeln!(out, "  the loop at {:#x}:", found.header.place.address)?;
    }
    if let Some(text) = &found.source_text {
        writeln!(out, "  {}", Style::Faint.paint(cut_end(&printable(text), prose_width().saturating_sub(2))))?;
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
    paragraph(out, 2, &format!("each trip: {}", mix(&found.mix, found.scratch_accesses)))?;
    found.best_matrix_use.map_or(Ok(()), |best| paragraph(out, 2, &best_matrix_use(best)))?;
    paragraph(out, 2, &format!("its time: {}", split(&found.time)))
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
    let how = if barrier.ping_pong { " (ping-pong)" } else { "" };
    causes.extend(barrier.meets.map(|address| format!("meets the barrier at {address:#x}{how}")));
    causes
}

fn write_occupancy(out: &mut dyn Write, occupancy: &OccupancyProfile) -> io::Result<()> {
    let bar = |waves: &f64| BARS[((waves / occupancy.peak as f64 * 8.0).round() as usize).min(8)];
    let tail = occupancy
        .tail
        .filter(|&tail| tail >= 0.01)
        .map(|tail| format!("; compute units are done {} of the time", percentage(tail)));
    let (mean, peak, tail) = (occupancy.mean, occupancy.peak, tail.unwrap_or_default());
    heading(out, "Occupancy", &format!(": {mean:.1} waves per SIMD on average, {peak} at most{tail}"))?;
    writeln!(
        out,
        "  |{}|  {} on {}, {} cycles",
        occupancy.curve.iter().map(bar).collect::<String>(),
        counted(occupancy.waves, "wave"),
        counted(occupancy.simds, "SIMD"),
        count(occupancy.duration),
    )
}

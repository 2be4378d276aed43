//! `sqtt report`

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use marker_resolver::time::StateCycles;
use marker_resolver::{Build, Location, Origin, ProblemKind, ScopeKind, Unit};
use trace_analysis::{FunctionRow, PointRow, Report, printable};

use crate::capture_args::CaptureArgs;
use crate::output::{self, Format};
use crate::table::{Column, Table, count, counted, percent, shorten};
use crate::terminal::{self, Style};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    capture: CaptureArgs,

    /// The column to sort by
    #[arg(long, value_enum, value_name = "COLUMN", default_value = "self")]
    sort: Order,

    /// Show only the first N functions and points
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,

    /// Show names and paths in full
    #[arg(long)]
    wide: bool,

    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    #[value(name = "self")]
    Own,
    Total,
    Calls,
    Name,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let capture = args.capture.open()?;
    let mut report = trace_analysis::report(&capture)?;
    let has_run =
        |name: &str| report.functions.iter().any(|it| it.origins.contains(&Origin::User) && *it.name == *name);
    for scope in capture.options().scopes.iter().filter(|scope| !has_run(&scope.name)) {
        output::note(format_args!("scope `{scope}` has no row, since no traced wave ran its instructions"));
    }
    match args.sort {
        Order::Own => {}
        Order::Total => report.functions.sort_by_key(|row| Reverse(row.total)),
        Order::Calls => report.functions.sort_by_key(|row| Reverse(row.calls)),
        Order::Name => report.functions.sort_by(|a, b| a.name.cmp(&b.name)),
    }
    let builds = report.ambiguous_builds();
    let top = args.top.map_or(usize::MAX, NonZeroUsize::get);
    report.functions.truncate(top);
    report.points.truncate(top);
    if args.wide {
        terminal::ignore_width();
    }
    let printed =
        args.format.print(&report, |out| Layout { report: &report, builds: &builds, is_wide: args.wide }.write(out));
    output::show_notes(&report.verdict, |kind| kind == ProblemKind::NoDebugInfo);
    output::warn_unless_ok(&report.verdict);
    printed.map(|()| ExitCode::SUCCESS)
}

struct Layout<'a> {
    report: &'a Report,
    /// Those whose rows say which they are.
    builds: &'a BTreeSet<Build>,
    is_wide: bool,
}

impl Layout<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Report { functions, points, other_waves, unit, .. } = self.report;
        match unit {
            _ if functions.is_empty() => writeln!(out, "No functions or scopes.")?,
            Unit::Cycles => writeln!(out, "{} cycles, summed over waves\n", count(self.report.time))?,
            Unit::Nanoseconds => writeln!(out, "{}, summed over threads\n", self.time(self.report.time))?,
        }
        if !functions.is_empty() {
            self.functions().write(out)?;
        }
        let notes = self.footnotes();
        if !notes.is_empty() || !other_waves.is_empty() {
            writeln!(out)?;
        }
        notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
        if !other_waves.is_empty() {
            let waves = counted(other_waves.iter().map(|other| other.waves).sum(), "wave");
            let of = if let [only] = &other_waves[..] {
                format!(" of {}", printable(&shorten(&only.kernel, if self.is_wide { usize::MAX } else { 60 })))
            } else {
                String::new()
            };
            writeln!(out, "Not counted: {waves}{of} with neither instructions nor markers in the trace.")?;
        }
        if !points.is_empty() {
            writeln!(out)?;
            self.points(points).write(out)?;
        }
        crate::address_table::write(out, &self.report.addresses)
    }

    fn functions(&self) -> Table {
        const NAME: usize = 12;
        let [own_share, total_share, own, total, calls] =
            ["self%", "total%", "self", "total", "calls"].map(Column::right);
        let times = [own_share, total_share, own.wanted(), total.wanted(), calls];
        let calls = ["p50", "p99"].map(|title| Column::right(title).optional());
        let states = ["exec", "stall", "wait", "idle"].map(|title| Column::right(title).all_or_none());
        let names = [Column::left("from").optional(), Column::name("function"), Column::left("source").last_to_go()];
        let mut table = self.table(&[&times[..], &calls, &states, &names].concat());
        // A loop's phases leave it no self time, so its share shows only in its total.
        let has_loops = self.report.functions.iter().any(|row| matches!(row.kind, ScopeKind::Loop | ScopeKind::Phase));
        for row in &self.report.functions {
            let estimate = if row.has_estimated_calls() {
                "~"
            } else if row.calls_partial {
                "≥"
            } else {
                ""
            };
            let calls = format!("{estimate}{}", count(row.calls));
            let [own, total, p50, p99] = [row.own, row.total, row.p50, row.p99].map(|time| self.time(time));
            let origins: Vec<_> = row.origins.iter().map(|origin| origin.name()).collect();
            let origins = if self.report.unit == Unit::Cycles { origins.join("+") } else { String::new() };
            let own_share = percent(row.own, self.report.time);
            let total_share = if has_loops { percent(row.total, self.report.time) } else { String::new() };
            let times = [own_share, total_share, own, total, calls, p50, p99];
            table.row(times.into_iter().chain(shares(row.own_states)).chain([
                origins,
                row.name.to_string(),
                self.source(row.source.as_ref()),
            ]));
            if let Some(build) = row.build.filter(|build| self.builds.contains(build)) {
                table.append(NAME, &format!(" (build {build})"));
            }
            table.append(NAME, if row.too_short { " *" } else { "" });
            table.append(NAME, if row.cut_off > 0 { " (cut off)" } else { "" });
            table.paint(0, Style::heat(row.own, self.report.time));
        }
        table
    }

    fn footnotes(&self) -> Vec<&'static str> {
        let any = |test: fn(&FunctionRow) -> bool| self.report.functions.iter().any(test);
        let is_derived =
            |row: &FunctionRow| row.origins.iter().any(|origin| matches!(origin, Origin::Call | Origin::Inline));
        let notes = [
            (any(|row| row.own_states.is_some()), "exec, stall, wait and idle split the self time of traced waves."),
            (
                any(FunctionRow::has_estimated_calls),
                "~ Calls of inlined code and of named scopes are estimated; their cycles are exact.",
            ),
            (
                any(|row| row.calls_partial),
                "≥ There may have been more calls: the compiler made a loop of some, or marked the function in only some units.",
            ),
            (
                !self.builds.is_empty(),
                "(build ...) Different builds share a name, and their kernels, loops and phases have a row each.",
            ),
            (
                any(|row| {
                    row.kind == ScopeKind::Function && row.origins == [Origin::Marker] && row.own_states.is_some()
                }) && !any(is_derived),
                "Functions without markers count for their callers; --frames all shows them too.",
            ),
            (any(|row| row.too_short), "* Too short to measure reliably: its own markers are much of its time."),
            (
                any(|row| row.cut_off > 0),
                "(cut off) Some calls were not seen to end, and count only up to the last that was seen.",
            ),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }

    fn points(&self, points: &[PointRow]) -> Table {
        let numbers = ["count", "min", "mean", "max"].map(Column::right);
        let mut table = self.table(&[&numbers[..], &[Column::name("point"), Column::left("source")]].concat());
        for row in points {
            let values = row
                .values
                .map(|values| [values.min.to_string(), format!("{:.1}", values.mean), values.max.to_string()]);
            let names = [row.name.to_string(), self.source(row.source.as_ref())];
            table.row([count(row.count)].into_iter().chain(values.unwrap_or_default()).chain(names));
        }
        table
    }

    fn time(&self, time: u64) -> String {
        match (self.report.unit, time) {
            (Unit::Cycles, _) => count(time),
            (_, ..1_000) => format!("{time} ns"),
            (_, ..1_000_000) => format!("{:.2} us", time as f64 / 1e3),
            (_, ..1_000_000_000) => format!("{:.2} ms", time as f64 / 1e6),
            _ => format!("{:.3} s", time as f64 / 1e9),
        }
    }

    fn table(&self, columns: &[Column]) -> Table {
        let mut table = Table::new(columns);
        if self.is_wide {
            table.keep_names_whole();
        }
        table
    }

    fn source(&self, source: Option<&Location>) -> String {
        source.map(|source| if self.is_wide { source.to_string() } else { source.short() }).unwrap_or_default()
    }
}

fn shares(states: Option<StateCycles>) -> [String; 4] {
    let Some(states) = states.filter(|states| states.sum() > 0) else { return Default::default() };
    let parts = [states.executing, states.stalled, states.waiting, states.idle];
    parts.map(|part| format!("{:.0}%", part as f64 * 100.0 / states.sum() as f64))
}

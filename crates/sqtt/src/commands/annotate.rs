//! `sqtt annotate`: source lines with their instructions and costs.

use std::cell::RefCell;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::bail;
use marker_resolver::{Sources, Verdict};
use schemars::JsonSchema;
use serde::Serialize;
use trace_analysis::annotate::{
    Annotation, Annotator, ListedFunction, ListedInstruction, ListedLine, Order, TopLine, annotate, top_lines,
};
use trace_analysis::{Cost, file_name, printable};

use crate::capture_args::CaptureArgs;
use crate::gpu_only::require_gpu;
use crate::objects::{lacks_traces, open_objects};
use crate::output::{self, Format};
use crate::table::{Column, Table, count, counted, percent, shorten};
use crate::terminal::Style;

const TAB: &str = "    ";
/// Generated sources have lines of megabytes, and a listing by address repeats them.
const WIDEST_LINE: usize = 240;

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.value_name("CAPTURE|OBJECT").help(
    "A capture; or a code object, zebin, bundle or HIP executable, or a folder of them"
)))]
pub struct Args {
    #[command(flatten)]
    capture: CaptureArgs,

    /// List instructions in the order of their addresses
    #[arg(long)]
    by_address: bool,

    /// Show only the N source lines with the most time or, without a trace, the most instructions
    #[arg(long, value_name = "N", conflicts_with = "by_address")]
    top: Option<usize>,

    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let opened = args.capture.open_without_scopes();
    let bare = |_| Arc::new(Sources::new(args.capture.selection.sources.paths()));
    let sources = opened.as_ref().map_or_else(bare, |capture| capture.sources().clone());
    let mut annotator = Annotator::new(sources, if args.by_address { Order::Address } else { Order::Source });
    match opened {
        Ok(capture) => {
            require_gpu(&capture, "annotate")?;
            let Annotation { functions, total, wave_cycles, verdict } = annotate(&capture, &mut annotator)?;
            print(&args, functions.into_iter(), Some(Traced { total, wave_cycles, verdict: &verdict }))?;
            output::warn_unless_ok(&verdict);
        }
        Err(error) if lacks_traces(&error) => {
            let objects = open_objects(&args.capture.paths)?;
            let wanted = args.capture.selection.kernel.as_deref().unwrap_or_default();
            let all = objects.iter().flat_map(|(path, code)| code.functions().iter().map(move |it| (code, path, it)));
            let mut chosen =
                all.filter(|(.., it)| it.name.contains(wanted) || it.demangled().contains(wanted)).peekable();
            match chosen.peek() {
                None if wanted.is_empty() => {
                    bail!("{}: the code has no function symbols", args.capture.paths[0].display())
                }
                None => bail!("no function's name contains `{wanted}`"),
                Some(_) => print(&args, chosen.map(|(code, path, it)| annotator.function(code, path, it)), None)?,
            }
        }
        Err(error) => return Err(error),
    }
    annotator.notes().into_iter().for_each(output::note);
    Ok(ExitCode::SUCCESS)
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
struct Traced<'a> {
    /// The sum over all instructions.
    total: Cost,
    /// The lifetimes of the traced waves, of which each `time` is a share.
    wave_cycles: u64,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

/// A library has millions of instructions, so functions are listed and written one at a time.
#[derive(JsonSchema)]
#[schemars(with = "Vec<ListedFunction>", bound = "")]
struct Streamed<I>(RefCell<I>);

impl<I: Iterator<Item = ListedFunction>> Serialize for Streamed<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Body<F> {
    /// The listing.
    Functions(F),
    /// With --top, the costliest source lines.
    Lines(Vec<TopLine>),
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Document<'a, F> {
    #[serde(flatten)]
    body: Body<F>,
    #[serde(flatten)]
    traced: Option<Traced<'a>>,
}

fn print(
    args: &Args,
    functions: impl Iterator<Item = ListedFunction>,
    traced: Option<Traced<'_>>,
) -> anyhow::Result<()> {
    let body = match args.top {
        Some(most) => Body::Lines(top_lines(functions, most)),
        None => Body::Functions(Streamed(RefCell::new(functions))),
    };
    let (document, whole) = (Document { body, traced }, traced.map_or(0, |traced| traced.wave_cycles));
    args.format.print(&document, |out| match &document.body {
        _ if traced.is_some_and(|traced| traced.total.hits == 0) => {
            writeln!(out, "No traced instruction has an address.")
        }
        Body::Lines(lines) => write_top(out, lines, whole),
        Body::Functions(functions) => {
            functions.0.borrow_mut().by_ref().enumerate().try_for_each(|(index, function)| {
                out.write_all(if index == 0 { b"" } else { b"\n" })?;
                write_function(out, &function, whole, args.by_address)
            })
        }
    })
}

const COST_COLUMNS: [Column; 5] = [
    Column::right("time"),
    Column::right("hits").wanted(),
    Column::right("latency").wanted(),
    Column::right("stall").wanted(),
    Column::right("idle").wanted(),
];

/// Zeros are left blank, so that the eye finds what costs.
fn cost_cells(cost: Option<Cost>, whole: u64) -> [String; 5] {
    let cost = cost.unwrap_or_default();
    let [hits, latency, stall, idle] = [cost.hits, cost.latency, cost.stall, cost.idle]
        .map(|number| if number == 0 { String::new() } else { count(number) });
    let matters = cost.time > 0 && cost.time >= whole / 2000;
    [if matters { percent(cost.time, whole) } else { String::new() }, hits, latency, stall, idle]
}

fn place(line: &ListedLine) -> String {
    match (&line.key.file, line.key.line) {
        _ if line.key.prologue => "[prologue]".to_owned(),
        (Some(file), Some(number)) => format!("{}:{number}", file_name(file)),
        (Some(file), None) => format!("[no line, {}]", file_name(file)),
        (None, _) => "[no line]".to_owned(),
    }
}

fn source_text(line: &ListedLine) -> String {
    line.text.as_deref().unwrap_or_default().chars().take(WIDEST_LINE).collect::<String>().replace('\t', TAB)
}

fn write_top(out: &mut dyn Write, lines: &[TopLine], whole: u64) -> io::Result<()> {
    let rest = [
        // Without a trace, the lines are ranked by this.
        if whole == 0 { Column::right("instructions") } else { Column::right("instructions").optional() },
        Column::left("line"),
        Column::left("in").optional(),
        Column::left("GPU"),
        Column::left("source"),
    ];
    let mut table = Table::new(&[&COST_COLUMNS[..], &rest].concat());
    let is_one_function = lines.iter().all(|top| top.function == lines[0].function);
    let is_one_target = lines.iter().all(|top| top.target == lines[0].target);
    for TopLine { function, target, instruction_count, line } in lines {
        let target = if is_one_target { String::new() } else { target.clone() };
        let function = if is_one_function { String::new() } else { shorten(function, 40).into() };
        let (place, text) = match (line.key.line, &line.instructions[..]) {
            (None, [alone]) if line.cost.is_some() => (format!("{:#06x}", alone.address), alone.text.clone()),
            _ => (place(line), source_text(line).trim_start().to_owned()),
        };
        let rest = [count(*instruction_count as u64), place, function, target, text];
        table.row(cost_cells(line.cost, whole).into_iter().chain(rest));
    }
    table.write(out)
}

fn write_function(out: &mut dyn Write, function: &ListedFunction, whole: u64, by_address: bool) -> io::Result<()> {
    let instructions = function.lines.iter().map(|line| line.instructions.len() as u64).sum();
    let kind = if function.is_kernel { "kernel" } else { "function" };
    let (size, file) = (counted(instructions, "instruction"), printable(file_name(&function.path)));
    writeln!(out, "{}  ({} {kind} in {file}, {size})", printable(&function.name), function.target)?;

    // Without costs, the table is this column alone, and its title a blank line.
    let mut table = Table::new(&[&COST_COLUMNS[..], &[Column::left("")]].concat());
    let mut add = |cost: Option<Cost>, text: String| {
        table.row(cost_cells(cost, whole).into_iter().chain([text]));
        match cost {
            Some(cost) if cost.hits == 0 => table.paint_row(Style::Faint),
            cost => table.paint(0, Style::heat(cost.unwrap_or_default().time, whole)),
        }
    };
    if function.cost.is_some() {
        add(function.cost, "total".to_owned());
    }
    let mut file = None;
    for line in &function.lines {
        if !by_address && line.key.line.is_some() && line.key.file != file {
            file = line.key.file.clone();
            add(None, format!("--- {}", file.as_deref().unwrap_or_default()));
        }
        // A line's own cost would repeat that of a short run of instructions.
        add(line.cost.filter(|_| !by_address), format!("{}  {}", place(line), source_text(line)));
        let mut inlined = &[][..];
        for instruction in &line.instructions {
            if instruction.inlined != inlined {
                inlined = &instruction.inlined;
                let calls = inlined.iter().map(|it| {
                    format!("{} at {}", shorten(&it.function, 48), it.at.as_ref().map_or("?".into(), |at| at.short()))
                });
                let chain = if inlined.is_empty() {
                    "not inlined".to_owned()
                } else {
                    format!("inlined: {}", calls.collect::<Vec<_>>().join(", in "))
                };
                add(None, format!("{TAB}({chain})"));
            }
            add(
                instruction.cost,
                format!("{TAB}{:#06x}  {}{}", instruction.address, instruction.text, branch_note(instruction)),
            );
        }
    }
    table.write(out)
}

fn branch_note(instruction: &ListedInstruction) -> String {
    let Some(target) = instruction.branch_target else { return String::new() };
    match instruction
        .cost
        .filter(|cost| cost.hits > 0 && gpu_table::Kind::of(&instruction.text) == gpu_table::Kind::ConditionalBranch)
    {
        Some(cost) => format!("  -> {target:#06x}, taken {}", percent(cost.taken, cost.hits)),
        None => format!("  -> {target:#06x}"),
    }
}

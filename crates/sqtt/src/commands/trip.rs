//! `sqtt trip`: one trip of a loop, with a column for each wave of its SIMD.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use trace_analysis::trip::{ChosenTrip, Gap, Trip, TripRow, trip};
use trace_analysis::{Class, printable};

use crate::capture_args::CaptureArgs;
use crate::gpu_only::require_gpu;
use crate::output::{self, Format};
use crate::table::{Column, Table, count, counted, cut_end, percent, shorten};
use crate::terminal::{self, Style};
use crate::trip_args::TripArgs;

/// Of an instruction with its address. Other waves are left out rather than cut to less than the narrowest.
const WIDEST_CELL: usize = 48;
const NARROWEST_CELL: usize = 26;
/// What the columns before the waves need.
const MARGIN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    capture: CaptureArgs,

    /// Show every wave and whole instructions, however wide that is
    #[arg(long)]
    wide: bool,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    choice: TripArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let capture = args.capture.open_without_scopes()?;
    require_gpu(&capture, "trip")?;
    let trip = trip(&capture, args.choice.choice().unwrap_or_default())?;
    if args.wide {
        terminal::ignore_width();
    }
    let printed = args.format.print(&trip, |out| {
        write_heading(out, &trip)?;
        write_rows(out, &trip, if args.wide { usize::MAX } else { WIDEST_CELL })
    });
    output::warn_unless_ok(&trip.verdict);
    printed.map(|()| ExitCode::SUCCESS)
}

fn write_heading(out: &mut dyn Write, Trip { chosen, matrix, .. }: &Trip) -> io::Result<()> {
    let ChosenTrip { r#loop: found, trip, wave, cycles, .. } = chosen;
    let source = found.source.as_ref().map(|source| format!(" ({})", source.short())).unwrap_or_default();
    let title = format!("Trip {trip} of the loop at {:#x}{source} in {}", found.address, shorten(&found.function, 60));
    writeln!(out, "{}", Style::Heading.paint(printable(&title)))?;
    let (median, max, trips) = (count(found.median), count(found.max), counted(found.trips, "trip"));
    writeln!(out, "  {} cycles; of {trips}, the median takes {median} and the slowest {max}", count(*cycles))?;
    let dispatch = chosen.dispatch.map(|id| format!("dispatch {id}, ")).unwrap_or_default();
    let engine = chosen.engine.map(|engine| format!("SE {engine} ")).unwrap_or_default();
    writeln!(
        out,
        "  {dispatch}wave {wave} on {engine}{}, from cycle {} of its trace",
        chosen.slot,
        count(chosen.time)
    )?;
    if let Some(matrix) = matrix {
        let longest = matrix.gaps.iter().min_by_key(|gap| Reverse(gap.cycles)).map(|gap| {
            format!("; its longest gap is {} cycles, from {}", count(gap.cycles), count(gap.time - chosen.time))
        });
        writeln!(out, "  the matrix unit is busy {}{}", percent(matrix.busy, *cycles), longest.unwrap_or_default())?;
    }
    writeln!(out)
}

/// The waves with their slots: the one that makes the trip, then the others by how much they ran.
fn waves(trip: &Trip) -> Vec<(u64, u8)> {
    let mut counts = BTreeMap::<_, usize>::new();
    trip.rows.iter().for_each(|row| *counts.entry((row.wave, row.slot)).or_default() += 1);
    let mut waves: Vec<_> = counts.keys().copied().collect();
    waves.sort_by_key(|wave| (wave.0 != trip.chosen.wave, Reverse(counts[wave])));
    waves
}

/// One line of the table: what begins in one cycle.
struct Line<'a> {
    time: u64,
    /// By column.
    rows: Vec<Option<&'a TripRow>>,
}

fn lines<'a>(trip: &'a Trip, waves: &[(u64, u8)], gaps: &[Gap]) -> Vec<Line<'a>> {
    let empty = |time| Line { time, rows: vec![None; waves.len()] };
    let (mut lines, mut gaps) = (Vec::<Line<'_>>::new(), gaps.iter().peekable());
    for row in &trip.rows {
        let Some(column) = waves.iter().position(|&(wave, _)| wave == row.wave) else { continue };
        while let Some(gap) = gaps.next_if(|gap| gap.time <= row.time) {
            lines.push(empty(gap.time));
        }
        if lines.last().is_none_or(|line| line.time != row.time || line.rows[column].is_some()) {
            lines.push(empty(row.time));
        }
        lines.last_mut().into_iter().for_each(|line| line.rows[column] = Some(row));
    }
    lines.extend(gaps.map(|gap| empty(gap.time)));
    lines
}

fn write_rows(out: &mut dyn Write, trip: &Trip, cell_width: usize) -> io::Result<()> {
    const FIRST_WAVE: usize = 2;
    let mut waves = waves(trip);
    let fitting = terminal::width().map_or(usize::MAX, |width| width.saturating_sub(MARGIN) / NARROWEST_CELL).max(1);
    let hidden = waves.split_off(fitting.min(waves.len())).len();

    let mut columns = vec![Column::right("cycle"), Column::left("matrix")];
    columns.extend(waves.iter().map(|_| Column::code("")).chain([Column::code("source").optional()]));
    let mut table = Table::new(&columns);
    for (column, (wave, slot)) in (FIRST_WAVE..).zip(&waves) {
        table.set_title(column, format!("wave {wave}, slot {slot}"));
    }
    let (begin, gaps) = (trip.chosen.time, trip.matrix.as_ref().map_or(&[][..], |matrix| &matrix.gaps));
    let (mut last_source, mut last_gap) = (None, None);
    for Line { time, rows } in lines(trip, &waves, gaps) {
        let gap =
            gaps[gaps.partition_point(|gap| gap.time + gap.cycles <= time)..].first().filter(|gap| gap.time <= time);
        let (matrix, style) = match gap {
            _ if trip.matrix.is_none() || !(begin..begin + trip.chosen.cycles).contains(&time) => {
                (String::new(), Style::Plain)
            }
            Some(gap) if last_gap.replace(gap) != Some(gap) => {
                (format!("idle {}", count(gap.cycles)), Style::heat(gap.cycles, trip.chosen.cycles))
            }
            Some(_) => ("·".to_owned(), Style::Faint),
            None => ("█".to_owned(), Style::Good),
        };
        let cycle = if time < begin { format!("-{}", count(begin - time)) } else { count(time - begin) };
        let source = rows[0].and_then(|row| row.source.as_ref()).filter(|&it| last_source.replace(it) != Some(it));
        let texts = rows.iter().map(|row| row.map(|row| cut_end(&text(row), cell_width)).unwrap_or_default());
        table.row([cycle, matrix].into_iter().chain(texts).chain(source.map(|source| source.short())));
        table.paint(1, style);
        for (column, row) in (FIRST_WAVE..).zip(rows).filter_map(|(column, row)| Some((column, row?))) {
            if row.stall > 0 {
                table.append(column, &format!(" +{}", count(row.stall.into())));
            }
            table.paint(
                column,
                match Style::heat(row.stall.into(), trip.chosen.cycles) {
                    Style::Plain if row.unit == Class::Matrix.name() => Style::Good,
                    style => style,
                },
            );
        }
    }
    table.write(out)?;
    writeln!(out, "\nAn instruction stands where it was first tried; +N is how long it then stalled or waited.")?;
    if hidden > 0 {
        writeln!(out, "Not shown: {} of this SIMD, which --wide adds.", counted(hidden as u64, "more wave"))?;
    }
    Ok(())
}

fn text(row: &TripRow) -> String {
    row.address.map_or_else(|| format!("[unknown {}]", row.unit), |address| format!("{address:#x} {}", row.text))
}

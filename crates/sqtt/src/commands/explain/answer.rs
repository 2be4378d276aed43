//! The first screen: the distance from peak, and the findings.

use std::io::{self, Write};

use trace_analysis::explain::{Evidence, Finding, KernelExplanation};
use trace_analysis::printable;
use trace_analysis::wording::{percentage, times};

use crate::extent::Extent;
use crate::table::{count, cut_end, percent};
use crate::terminal::Style;
use crate::wording::{paragraph, prose_width, resource_facts, short_source};

const MOST_FINDINGS: usize = 3;
const MOST_EVIDENCE: usize = 3;
const MOST_CAUSES: usize = 6;

pub fn write(out: &mut dyn Write, kernel: &KernelExplanation, name: &str, extent: Extent) -> io::Result<()> {
    let mut facts =
        Vec::from_iter(kernel.target.iter().cloned().chain(kernel.resources.iter().flat_map(resource_facts)));
    if kernel.dispatches > 1 {
        facts.push(format!("{} dispatches", count(kernel.dispatches as u64)));
    }
    write_title(out, name, &facts)?;
    match kernel.bound.as_ref().and_then(|bound| Some((bound, kernel.units.get(bound.unit)?))) {
        Some((bound, account)) => {
            paragraph(out, 2, &bound.message)?;
            let causes = account.causes().into_iter().take(extent.most(MOST_CAUSES).max(MOST_CAUSES));
            let causes = causes.filter(|&(_, cycles)| extent == Extent::All || cycles > account.cycles / 100);
            let causes = Vec::from_iter(
                causes.map(|(cause, cycles)| format!("{} {}", percent(cycles, account.cycles), cause.name())),
            );
            if !causes.is_empty() {
                paragraph(out, 2, &format!("Idle for: {}.", causes.join(", ")))?;
            }
        }
        None => paragraph(out, 2, "The trace holds none of its instructions.")?,
    }
    if kernel.lacks_code {
        paragraph(out, 2, "Its code is missing or wrong, so matrix operations count as VALU work.")?;
    }
    if let Some(limit) = kernel.occupancy.as_ref().map(|it| &it.limit).filter(|limit| limit.limit.is_some()) {
        paragraph(out, 2, &limit.message)?;
    }
    let turns = kernel.barriers.iter().filter(|barrier| barrier.ping_pong);
    if let Some((one, other)) = turns.filter_map(|barrier| Some((barrier.site.place.address, barrier.meets?))).next() {
        paragraph(
            out,
            2,
            &format!(
                "Two groups of waves take turns (ping-pong): the barrier at {one:#x} meets the one at {other:#x}."
            ),
        )?;
    }

    let (shown, others) = kernel.findings.split_at(kernel.findings.len().min(extent.most(MOST_FINDINGS)));
    (1..).zip(shown).try_for_each(|(number, finding)| write_finding(out, number, finding, extent))?;
    if !others.is_empty() {
        let others = Vec::from_iter(others.iter().map(|it| format!("{} {}", it.kind.name(), percentage(it.share))));
        writeln!(out)?;
        paragraph(out, 0, &format!("Smaller findings (see --all): {}", others.join(", ")))?;
    } else if shown.is_empty() && kernel.bound.is_some() {
        writeln!(out, "\nNo findings.")?;
    }
    Ok(())
}

/// The facts follow the name if the line has room.
pub fn write_title(out: &mut dyn Write, name: &str, facts: &[String]) -> io::Result<()> {
    let (name, facts) = (printable(name), facts.join(", "));
    let gap = if name.len() + facts.len() + "  ()".len() > prose_width() { "\n  " } else { "  " };
    let facts = if facts.is_empty() { facts } else { format!("{gap}({facts})") };
    writeln!(out, "{}{facts}", Style::Heading.paint(name))
}

fn write_finding(out: &mut dyn Write, number: usize, finding: &Finding, extent: Extent) -> io::Result<()> {
    let title = Style::Heading.paint(format_args!("{number}. {}", finding.kind.name()));
    let stake = if finding.share >= 0.2 { Style::Bad } else { Style::Notable }.paint(percentage(finding.share));
    writeln!(out, "\n{title}: {stake} of the time; up to {} as fast without it", times(finding.gain))?;
    paragraph(out, 3, &finding.message)?;
    let evidence = &finding.evidence[..finding.evidence.len().min(extent.most(MOST_EVIDENCE))];
    let cells: Vec<_> =
        evidence.iter().map(|it| [instructions(it), short_source(it.subject().source.as_ref())]).collect();
    let [first, second] = [0, 1].map(|column| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for (evidence, [instructions, source]) in evidence.iter().zip(&cells) {
        let text = evidence.subject().source_text.as_deref().unwrap_or_default();
        let line = format!("   {:>6}  {instructions:first$}  {source:second$}  {text}", percentage(evidence.share));
        writeln!(out, "{}", cut_end(&printable(line.trim_end()), prose_width()))?;
    }
    paragraph(out, 3, &format!("Try: {}", finding.advice))
}

fn instructions(evidence: &Evidence) -> String {
    let (Evidence { site, instructions, .. }, subject) = (evidence, evidence.subject());
    let what = match (&evidence.awaited, *instructions) {
        (Some(_), 1) => "wait for ".to_owned(),
        (Some(_), waits) => format!("{waits} waits for "),
        (None, 1) => String::new(),
        (None, many) => format!("{many} x "),
    };
    format!("{:#x}  {what}{}", site.place.address, subject.mnemonic())
}

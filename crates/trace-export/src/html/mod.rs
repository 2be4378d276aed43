//! One HTML page that opens offline.
//!
//! The page holds a view of the whole capture, and one each for as many dispatches as its [`budget`] allows. All
//! figures are computed here; the scripts in web/page only draw them.

mod budget;
mod code;
mod columns;
mod data;
mod document;
mod scopes;
mod sketch;
mod slices;
mod source;
mod timeline;
mod view;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use marker_resolver::{Capture, Problem, Unit, Verdict};
use rustc_hash::FxHashMap;
use trace_analysis::annotate::{Annotator, Order};
use trace_analysis::{CodeCache, Sources};

use self::budget::{Budget, clipped};
use self::data::{PackedView, Page};
use self::view::Viewer;
use crate::output::OutputFile;
use crate::survey::{Survey, device_name, lanes};
use crate::text::grouped;
use crate::{Error, Result};

/// Writes the page to `path`. It holds the lines of `sources` around the code that ran.
pub fn html_page(capture: &Capture, path: &Path, title: &str, sources: Sources) -> Result<Verdict> {
    OutputFile::write(path, |file| {
        let survey = Survey::take(capture)?;
        let annotator = Annotator::new(sources, Order::Address);
        let mut viewer = Viewer { survey: &survey, lanes: lanes(capture), cache: CodeCache::default(), annotator };
        let pack = |label, view| {
            Ok::<_, Error>(PackedView { label, packed: document::pack(&view).map_err(Error::writing(path))? })
        };

        let count = capture.dispatches().len();
        let (whole, verdict) = viewer.view(0..count, Budget::for_one_of(1))?;
        let what = if capture.unit() == Unit::Cycles { "dispatches" } else { "processes" };
        let first =
            pack(if count == 1 { label(&survey, 0) } else { format!("All {} {what}", grouped(count as u64)) }, whole)?;

        let (mut bytes, mut detailed) = (first.packed.len(), BTreeMap::new());
        let wanted = if count > 1 { by_interest(&survey) } else { Vec::new() };
        let budget = Budget::for_one_of(count.min(budget::DISPATCHES));
        for index in wanted.into_iter().take(budget::DISPATCHES) {
            let view = pack(label(&survey, index), viewer.view(index..index + 1, budget)?.0)?;
            bytes += view.packed.len();
            if bytes > budget::PAGE_BYTES {
                break;
            }
            detailed.insert(index, view);
        }

        let mut notes: Vec<_> = verdict.notes.iter().map(advised).collect();
        if count > 1 && detailed.len() < count {
            let (shown, all) = (detailed.len(), grouped(count as u64));
            let others = if capture.unit() == Unit::Cycles { " For others, use --dispatch." } else { "" };
            notes.push(format!(
                "The first view sums up all {all} {what}. The {shown} longest by kernel have their own.{others}"
            ));
        }
        let views = [first].into_iter().chain(detailed.into_values()).collect();
        document::write(&page(title, capture.unit(), &verdict, notes, views), file).map_err(Error::writing(path))?;
        Ok(verdict)
    })
}

fn page(title: &str, unit: Unit, verdict: &Verdict, notes: Vec<String>, views: Vec<PackedView>) -> Page {
    let mut problems: Vec<_> = verdict.problems.iter().map(advised).collect();
    problems.extend((verdict.omitted > 0).then(|| format!("{} more are not listed.", grouped(verdict.omitted))));
    let mut facts = vec![
        ("traced waves", verdict.waves),
        ("instructions", verdict.instructions),
        ("without a PC", verdict.instructions - verdict.stitched),
        ("markers", verdict.markers),
    ];
    facts.retain(|&(_, count)| count > 0);
    Page { title: clipped(title), unit, verdict: verdict.verdict, facts, problems, notes, views }
}

fn advised(problem: &Problem) -> String {
    format!("{} → {}", clipped(&problem.to_string()), problem.advice)
}

fn length(survey: &Survey<'_>, dispatch: usize) -> u64 {
    survey.busy(&survey.capture.dispatches()[dispatch], |_, time| time).map_or(0, |busy| busy.end - busy.start)
}

fn label(survey: &Survey<'_>, index: usize) -> String {
    let (capture, all) = (survey.capture, survey.capture.dispatches());
    let has_one_device = all.iter().all(|other| (&other.process, other.agent) == (&all[0].process, all[0].agent));
    let mut label = survey.title(&all[index]);
    if let Some((end, _)) = label.char_indices().nth(100) {
        label.replace_range(end.., "…");
    }
    if !has_one_device && capture.unit() == Unit::Cycles {
        label += &format!(" on {}", device_name(capture, &all[index]));
    }
    format!("{label} ({} {})", grouped(length(survey, index)), capture.unit())
}

/// The longest dispatch of each kernel, then the second longest of each, and so on.
fn by_interest(survey: &Survey<'_>) -> Vec<usize> {
    let mut order: Vec<_> = (0..survey.capture.dispatches().len()).collect();
    order.sort_by_cached_key(|&index| Reverse(length(survey, index)));
    let mut seen = FxHashMap::<_, usize>::default();
    let mut rank = |index: usize| {
        let count = seen.entry(survey.kernel(&survey.capture.dispatches()[index])).or_default();
        std::mem::replace(count, *count + 1)
    };
    let mut ranked: Vec<_> = order.into_iter().map(|index| (rank(index), index)).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, index)| index).collect()
}

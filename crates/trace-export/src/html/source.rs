//! The source panel: the lines that code or scopes point to, with some lines around them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use marker_resolver::Sources;
use rustc_hash::FxHashMap;
use trace_analysis::file_name;

use super::budget::clipped;
use super::data::{Line, View};
use crate::text::SourceLine;

/// Lines shown before and after each marked one.
const CONTEXT: u32 = 12;

/// Marked lines by file, each with its time and the scope that it belongs to.
#[derive(Default)]
pub(super) struct Marks<'a>(BTreeMap<&'a str, BTreeMap<u32, (u64, Option<usize>)>>);

/// The row of each line that is shown.
pub(super) type Rows<'a> = FxHashMap<SourceLine<'a>, usize>;

impl<'a> Marks<'a> {
    /// A line keeps the first scope that it is given.
    pub fn add(&mut self, (file, line): SourceLine<'a>, time: u64, scope: Option<usize>) {
        if line != 0 {
            let mark = self.0.entry(file).or_default().entry(line).or_default();
            *mark = (mark.0.saturating_add(time), mark.1.or(scope));
        }
    }

    /// Fills the panel, costliest file first.
    pub fn lay_out(self, sources: &Sources, most_lines: usize, view: &mut View) -> Rows<'a> {
        let mut files: Vec<_> = self.0.into_iter().collect();
        files.sort_by_cached_key(|(_, marks)| {
            Reverse(marks.values().fold(0u64, |sum, mark| sum.saturating_add(mark.0)))
        });
        let mut rows = Rows::default();
        for (file, marks) in files {
            let source = sources.find(file);
            let text = source.shareable().map(|file| file.lines.clone());
            view.source_files.extend(source.shareable().map(|file| file.path.display().to_string()));
            let length = text.as_ref().map_or(0, |text| text.len() as u32);
            let around = |&line: &u32| {
                (line.saturating_sub(CONTEXT).max(1)..=line.saturating_add(CONTEXT).min(length)).chain([line])
            };
            let numbers: BTreeSet<u32> = marks.keys().flat_map(around).collect();
            let heading = |text: String| Line { text, ..Line::default() };
            view.lines.push(heading(
                source.note().map_or_else(|| clipped(file), |note| format!("{} ({note})", clipped(file))),
            ));

            let mut previous = None;
            for number in numbers {
                if view.lines.len() >= most_lines {
                    view.notes.code.push("The source with the least time is left out.".to_owned());
                    return rows;
                }
                if text.is_some() && previous.replace(number).is_some_and(|previous| number - previous > 1) {
                    view.lines.push(heading("⋯".to_owned()));
                }
                let (time, scope) = marks.get(&number).copied().unwrap_or_default();
                let text = text
                    .as_ref()
                    .and_then(|text| text.get(number as usize - 1))
                    .map_or_else(String::new, |text| clipped(text));
                rows.insert((file, number), view.lines.len());
                view.lines.push(Line {
                    number,
                    text,
                    place: format!("{}:{number}", clipped(file_name(file))),
                    time,
                    scope,
                });
            }
        }
        rows
    }
}

//! The scopes that the user names: which instructions each has, whether they nest, and whether each has any.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex, PoisonError};

use capture::{Capture, Error, Extent, NamedScope, ObjectId, Verdict};
use code_object::{Location, file_name};
use rustc_hash::FxHashMap;

use super::region::{Chain, Regions};
use crate::code::FunctionCode;
use crate::diagnosis;
use crate::once_map::OnceMap;
use crate::scope::{Scope, ScopeKind};
use crate::span::Origin;

/// How many files or functions an error names.
const MOST_NAMED: usize = 6;

/// A scope over some lines of one file.
#[derive(Clone, Debug)]
struct LineScope {
    named: NamedScope,
    lines: RangeInclusive<u32>,
    is_comment: bool,
}

/// Outer scopes come before those inside them.
type FileScopes = Arc<[LineScope]>;

/// What the functions that waves entered are made of.
#[derive(Debug, Default)]
struct Seen {
    /// By file and code object, the lines that have instructions.
    lines: BTreeMap<(Arc<str>, ObjectId), BTreeSet<u32>>,
    /// Their first and last addresses.
    addresses: BTreeSet<(u64, u64)>,
    /// The scopes over addresses or labels that have instructions, by their place in the options.
    matched: BTreeSet<usize>,
    labels: BTreeSet<String>,
}

/// The scopes of a whole run.
#[derive(Debug)]
pub(super) struct UserScopes<'a> {
    capture: &'a Capture,
    /// Two builds may come from different versions of one file.
    files: OnceMap<(ObjectId, Arc<str>), Result<FileScopes, Error>>,
    seen: Mutex<Seen>,
}

impl<'a> UserScopes<'a> {
    pub fn new(capture: &'a Capture) -> UserScopes<'a> {
        UserScopes { capture, files: OnceMap::default(), seen: Mutex::default() }
    }

    pub fn in_function<'f>(&'f self, object: ObjectId, code: &'f FunctionCode) -> FunctionScopes<'f, 'a> {
        let (files, by_lines) = Default::default();
        FunctionScopes { all: self, object, code, files, by_lines }
    }

    fn in_file(&self, object: ObjectId, file: &Arc<str>) -> Result<FileScopes, Error> {
        self.files.get((object, file.clone()), || {
            let options = self.capture.options();
            let text = (!options.ignore_scope_comments).then(|| self.capture.source_of(object, file).lines()).flatten();
            let comments = text.map_or(Ok(Vec::new()), |text| NamedScope::in_comments(file, &text))?;
            let given = options.scopes.iter().cloned().map(|named| (named, false));
            let all = given.chain(comments.into_iter().map(|named| (named, true)));
            let in_file = all.filter_map(|(named, is_comment)| {
                Some(LineScope { lines: named.extent.lines_of(file)?, named, is_comment })
            });
            let mut scopes: Vec<_> = in_file.collect();
            scopes.sort_by_key(|scope| (*scope.lines.start(), Reverse(*scope.lines.end())));
            // A scope that is given twice is one scope.
            scopes.dedup_by(|a, b| (&a.named.name, &a.lines) == (&b.named.name, &b.lines));
            check_lines_nest(&scopes).map(|()| scopes.into())
        })
    }

    /// A pair of comments without instructions gets only a note, since a file holds code that not every build has.
    pub fn check_matched(&self, verdict: &mut Verdict) -> Result<(), Error> {
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        for (index, named) in self.capture.options().scopes.iter().enumerate() {
            if let Some(reason) = why_unmatched(&seen, index, &named.extent) {
                return Err(Error::Scope(format!("scope `{named}` matches no instruction: {reason}")));
            }
        }
        // A pair is in use if any build fills it. One outside the lines that ran is another kernel's.
        let mut is_empty = BTreeMap::<(&str, String), bool>::new();
        for ((file, object), lines) in &seen.lines {
            for scope in self.in_file(*object, file)?.iter().filter(|scope| scope.is_comment) {
                let (first, last) = (Some(scope.lines.start()), Some(scope.lines.end()));
                if lines.first() <= last && first <= lines.last() {
                    *is_empty.entry((file, scope.named.to_string())).or_insert(true) &=
                        lines.range(scope.lines.clone()).next().is_none();
                }
            }
        }
        let empty = is_empty.into_iter().filter(|&(_, is_empty)| is_empty);
        verdict.notes.extend(empty.map(|((file, scope), _)| diagnosis::empty_scope(file, &scope)));
        Ok(())
    }
}

fn check_lines_nest(scopes: &[LineScope]) -> Result<(), Error> {
    let mut open: Vec<&LineScope> = Vec::new();
    for scope in scopes {
        while open.pop_if(|outer| outer.lines.end() < scope.lines.start()).is_some() {}
        if let Some(outer) = open.last().filter(|outer| outer.lines.end() < scope.lines.end()) {
            let shared = format!("lines {}-{}", scope.lines.start(), outer.lines.end());
            return Err(overlap(&outer.named, &scope.named, &shared));
        }
        open.push(scope);
    }
    Ok(())
}

fn overlap(first: &NamedScope, second: &NamedScope, shared: &str) -> Error {
    Error::Scope(format!(
        "scopes `{first}` and `{second}` overlap without nesting: they share {shared}, but neither holds all of the other"
    ))
}

fn why_unmatched(seen: &Seen, index: usize, extent: &Extent) -> Option<String> {
    if seen.addresses.is_empty() {
        return Some("the selected traces hold no instruction whose code is known".to_owned());
    }
    match extent {
        Extent::Lines { file, lines: wanted } => {
            let files = seen.lines.iter().filter(|((recorded, _), _)| extent.lines_of(recorded).is_some());
            let lines: BTreeSet<u32> = files.flat_map(|(_, lines)| lines).copied().collect();
            if seen.lines.is_empty() {
                Some("the code that ran has no source lines; compile with -g, or give addresses".to_owned())
            } else if lines.is_empty() {
                let mut files: Vec<_> = seen.lines.keys().map(|(recorded, _)| recorded).collect();
                files.dedup();
                files.sort_by_key(|recorded| file_name(recorded) != file_name(file));
                Some(format!("none of the code that ran comes from {file}; it comes from {}", some_of(files)))
            } else if lines.range(wanted.clone()).next().is_none() {
                let nearest = [lines.range(..wanted.start()).next_back(), lines.range(wanted.end()..).next()];
                Some(format!("those lines have none; the nearest with any: {}", some_of(nearest.into_iter().flatten())))
            } else {
                None
            }
        }
        _ if seen.matched.contains(&index) => None,
        Extent::Addresses(wanted) if seen.addresses.iter().any(|it| (it.0..=it.1).contains(wanted.start())) => {
            Some("those addresses lie inside one; `sqtt annotate` shows where each begins".to_owned())
        }
        Extent::Addresses(_) => {
            let ranges = seen.addresses.iter().map(|(first, last)| format!("{first:#x}-{last:#x}"));
            Some(format!("the code that ran lies at {}", some_of(ranges)))
        }
        Extent::Labels { from, to } => Some(match [from, to].into_iter().find(|label| !seen.labels.contains(*label)) {
            Some(label) => {
                format!("the code that ran has no symbol `{label}`; assemblers drop labels that start with .L")
            }
            None => format!("no code that ran lies after `{from}` and before `{to}`"),
        }),
    }
}

fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let first = Vec::from_iter(items.by_ref().take(MOST_NAMED).map(|item| item.to_string())).join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// A source file, as one function uses it.
struct UsedFile {
    scopes: FileScopes,
    /// For each of those, its place in [`FunctionScopes::by_lines`] once it has an instruction.
    found: Vec<Option<usize>>,
    lines: BTreeSet<u32>,
}

/// A scope with its instructions in one function, by rising index.
struct Found {
    named: NamedScope,
    members: Vec<usize>,
}

/// Adds the user's scopes to the regions of one function.
pub(super) struct FunctionScopes<'f, 'a> {
    all: &'f UserScopes<'a>,
    object: ObjectId,
    code: &'f FunctionCode,
    files: FxHashMap<Arc<str>, UsedFile>,
    /// With their regions.
    by_lines: Vec<(u32, Found)>,
}

impl FunctionScopes<'_, '_> {
    /// The next instruction, whose `chain` has come to a function, stands at `line` there or is inlined from there.
    pub fn add_around_line(&mut self, line: &Location, chain: &mut Chain, regions: &mut Regions) -> Result<(), Error> {
        let file = match self.files.get_mut(&line.file) {
            Some(file) => file,
            None => {
                let scopes = self.all.in_file(self.object, &line.file)?;
                let file = UsedFile { found: vec![None; scopes.len()], scopes, lines: BTreeSet::new() };
                self.files.entry(line.file.clone()).or_insert(file)
            }
        };
        file.lines.insert(line.line);
        for (scope, found) in file.scopes.iter().zip(&mut file.found).filter(|it| it.0.lines.contains(&line.line)) {
            let found = *found.get_or_insert_with(|| {
                let source = Location { line: *scope.lines.start(), ..line.clone() };
                let region = regions.add(Scope::new(ScopeKind::Scope, &scope.named.name, Some(source)), Origin::User);
                self.by_lines.push((region, Found { named: scope.named.clone(), members: Vec::new() }));
                self.by_lines.len() - 1
            });
            let (region, found) = &mut self.by_lines[found];
            // A scope can hold both a call and the function that it calls.
            if !chain.contains(region) {
                chain.push(*region);
                found.members.push(regions.chains.len());
            }
        }
        Ok(())
    }

    /// Adds the scopes over addresses and labels, once every instruction has its chain.
    pub fn finish(self, regions: &mut Regions) -> Result<(), Error> {
        let mut seen = self.all.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let mut by_addresses: Vec<Found> = Vec::new();
        for (index, named) in self.all.capture.options().scopes.iter().enumerate() {
            let members = self.members(&named.extent, &mut seen.labels).unwrap_or_default();
            seen.matched.extend((!members.is_empty()).then_some(index));
            if !members.is_empty() && by_addresses.iter().all(|it| it.named != *named) {
                by_addresses.push(Found { named: named.clone(), members: members.collect() });
            }
        }
        let mut addresses = self.code.instructions.iter().map(|instruction| instruction.address);
        seen.addresses.extend(addresses.clone().next().zip(addresses.next_back()));
        for (file, used) in self.files {
            seen.lines.entry((file, self.object)).or_default().extend(used.lines);
        }
        drop(seen);

        by_addresses.sort_by_key(|found| Reverse(found.members.len()));
        for (position, found) in by_addresses.iter().enumerate() {
            let mut others = by_addresses[..position].iter().chain(self.by_lines.iter().map(|(_, found)| found));
            others.try_for_each(|other| check_members_nest(found, other, self.code))?;
            let region = regions.add(Scope::new(ScopeKind::Scope, &found.named.name, None), Origin::User);
            regions.insert(region..region + 1, regions.common_depth(&found.members), &found.members);
        }
        Ok(())
    }

    /// The instructions of a scope over addresses or labels. The labels that the object has are added to `labels`.
    fn members(&self, extent: &Extent, labels: &mut BTreeSet<String>) -> Option<Range<usize>> {
        let mut address_of = |label: &String| {
            let address = self.all.capture.code(self.object).symbol_address(label)?;
            labels.insert(label.clone());
            Some(address)
        };
        let addresses = match extent {
            Extent::Lines { .. } => return None,
            Extent::Addresses(addresses) => *addresses.start()..addresses.end().saturating_add(1),
            Extent::Labels { from, to } => address_of(from).zip(address_of(to)).map(|(from, to)| from..to)?,
        };
        let index = |address| self.code.instructions.partition_point(|instruction| instruction.address < address);
        Some(index(addresses.start)..index(addresses.end))
    }
}

/// `stretch` has no holes.
fn check_members_nest(stretch: &Found, other: &Found, code: &FunctionCode) -> Result<(), Error> {
    let before = |at: usize| other.members.partition_point(|&member| member < at);
    let shared = &other.members[before(stretch.members[0])..before(stretch.members[0] + stretch.members.len())];
    match shared {
        [first, ..] if shared.len() < stretch.members.len().min(other.members.len()) => {
            let shared = format!("the instruction at {:#x}", code.instructions[*first].address);
            Err(overlap(&other.named, &stretch.named, &shared))
        }
        _ => Ok(()),
    }
}

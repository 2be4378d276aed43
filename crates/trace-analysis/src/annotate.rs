//! Lists functions as source lines with their instructions, with costs if there is a trace.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use code_object::{CodeObject, Function, Instruction};
use gpu_table::{Kind, split};
use marker_resolver::{Capture, Error, FrameNames, Location, ObjectId, Place, Source, Sources, Verdict, symbol_name};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Cost, Costs};

/// Up to this many lines without code are shown between two that have some.
const MOST_LINES_BETWEEN: u32 = 4;
/// A function of this many instructions with nine in ten on one line has lost its lines to a macro or a generator.
const CROWDED_FROM: usize = 32;
/// How many files or functions a note names.
const MOST_NAMED: usize = 3;

/// How a listing groups instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Each line once, with all of its instructions. The function's own file comes first.
    #[default]
    Source,
    /// Instructions as they lie in memory. A line comes again wherever the code returns to it.
    Address,
}

/// A kernel, or a function that is not inlined.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedFunction {
    /// Demangled.
    pub name: String,
    /// Whether the host can launch it.
    pub is_kernel: bool,
    /// The GPU.
    pub target: String,
    /// The file that holds it.
    pub path: String,
    /// Its code object, if it is from a capture.
    #[serde(skip)]
    pub object: Option<ObjectId>,
    /// The sum over its lines.
    #[serde(flatten)]
    pub cost: Option<Cost>,
    /// Every instruction is in exactly one of these, but for the padding after the code.
    pub lines: Vec<ListedLine>,
}

/// A source line and its instructions, of which it may have none.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedLine {
    /// What the instructions have in common.
    #[serde(flatten)]
    pub key: LineKey,
    /// The line itself, if the file can be read.
    pub text: Option<String>,
    /// The sum over its instructions.
    #[serde(flatten)]
    pub cost: Option<Cost>,
    /// In source order, they are sorted by where they were inlined, then by address.
    pub instructions: Vec<ListedInstruction>,
}

/// Where instructions come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct LineKey {
    /// The path as the compiler recorded it.
    pub file: Option<Arc<str>>,
    /// `None` for code that the compiler made up or merged from several lines.
    pub line: Option<u32>,
    /// The code that loads an Intel thread's payload. Its recorded lines are arbitrary, so it gets none.
    pub prologue: bool,
}

/// One instruction.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedInstruction {
    /// As the vendor's disassembler shows it. In a capture, that is the address in the code object.
    pub address: u64,
    /// In bytes.
    pub size: u32,
    /// Its text.
    pub text: String,
    /// Where a direct branch or call goes.
    pub branch_target: Option<u64>,
    /// The inlined calls that it came through, innermost first.
    pub inlined: Vec<InlinedCall>,
    /// Over all traced waves.
    #[serde(flatten)]
    pub cost: Option<Cost>,
}

/// One level of inlining.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct InlinedCall {
    /// The function that was inlined.
    pub function: Arc<str>,
    /// `file:line` of the call.
    pub at: Option<Location>,
}

/// The listing of a capture.
#[derive(Debug)]
pub struct Annotation {
    /// Those that waves entered, the costliest first.
    pub functions: Vec<ListedFunction>,
    /// The sum over them.
    pub total: Cost,
    /// The lifetimes of the traced waves, of which each `time` is a share.
    pub wave_cycles: u64,
    /// Whether anything is missing.
    pub verdict: Verdict,
}

/// Reads a capture and lists the code that ran.
pub fn annotate(capture: &Capture, annotator: &mut Annotator) -> Result<Annotation, Error> {
    let (costs, verdict) = Costs::of(capture)?;
    let functions = annotator.capture(capture, &costs);
    Ok(Annotation {
        total: sum(functions.iter().map(|function| function.cost)).unwrap_or_default(),
        wave_cycles: costs.wave_cycles,
        functions,
        verdict,
    })
}

/// Lists functions one at a time, and gathers what the reader should be told about all of them.
#[derive(Debug)]
pub struct Annotator {
    sources: Arc<Sources>,
    order: Order,
    notes: BTreeSet<String>,
    missing: BTreeSet<String>,
    edited: BTreeSet<String>,
    too_short: BTreeSet<String>,
    crowded: BTreeSet<String>,
}

impl Annotator {
    /// For listings in `order`.
    pub fn new(sources: Arc<Sources>, order: Order) -> Annotator {
        let [notes, missing, edited, too_short, crowded] = Default::default();
        Annotator { sources, order, notes, missing, edited, too_short, crowded }
    }

    /// The functions that waves entered, the costliest first. Their costs add up to `costs`.
    pub fn capture(&mut self, capture: &Capture, costs: &Costs) -> Vec<ListedFunction> {
        let mut entered: BTreeMap<(ObjectId, Option<u64>), Vec<u64>> = BTreeMap::new();
        for place in costs.by_place.keys() {
            let start = capture.code(place.object).function_at(place.address).map(|function| function.address);
            entered.entry((place.object, start)).or_default().push(place.address);
        }
        let mut functions = Vec::new();
        for ((object, start), addresses) in entered {
            let (code, path) = (capture.code(object), capture.object(object).path());
            let function = start.and_then(|start| code.function_at(start));
            let mut instructions = function.map(|function| code.disassemble(function)).unwrap_or_default();
            // Waves can run code that no symbol covers, or that data in the middle of a function puts out of step.
            let is_missing = |address: &u64| instructions.binary_search_by_key(address, |it| it.address).is_err();
            let strays: Vec<_> = addresses.into_iter().filter(is_missing).flat_map(|at| code.instruction(at)).collect();
            instructions.extend(strays);
            instructions.sort_by_key(|instruction| instruction.address);

            let cost = |address| Some(costs.by_place.get(&Place { object, address }).copied().unwrap_or_default());
            functions
                .push(ListedFunction { object: Some(object), ..self.list(code, path, function, instructions, &cost) });
        }
        functions.sort_by_key(|function| Reverse(function.cost.map(|cost| cost.time)));
        functions
    }

    /// One function of a bare code object, which lies in the file at `path`.
    pub fn function(&mut self, code: &CodeObject, path: &Path, function: &Function) -> ListedFunction {
        self.list(code, path, Some(function), code.disassemble(function), &|_| None)
    }

    fn list(
        &mut self,
        code: &CodeObject,
        path: &Path,
        function: Option<&Function>,
        mut instructions: Vec<Instruction>,
        cost: &dyn Fn(u64) -> Option<Cost>,
    ) -> ListedFunction {
        let name = function.map_or_else(|| "[no symbol]".to_owned(), |function| symbol_name(code, function));
        let (entry, origin) = function.map_or((0, 0), |function| (function.entry, function.origin));
        self.notes.extend(code.disassembly_note());
        if instructions.iter().all(|instruction| instruction.text.starts_with('.')) {
            self.notes.extend(code.check_disassembler().err().map(|error| error.to_string()));
        }

        drop_padding(&mut instructions, |address| cost(address).is_some_and(|cost| cost.hits > 0));

        let names = FrameNames::default();
        let (mut own_file, mut listed) = (None, Vec::with_capacity(instructions.len()));
        for Instruction { address, size, text, branch_target } in instructions {
            let prologue = address < entry;
            let frames = if prologue { Vec::new() } else { names.frames(code, path, &self.sources, address) };
            own_file = own_file.or_else(|| Some(frames.last()?.location.as_ref()?.file.clone()));
            let location = frames.first().and_then(|frame| frame.location.as_ref());
            let line = location.map(|location| location.line).filter(|&line| line != 0);
            let key = LineKey { file: location.map(|location| location.file.clone()), line, prologue };
            let inlined = frames
                .iter()
                .filter(|frame| frame.inlined)
                .map(|frame| InlinedCall { function: frame.name.clone(), at: frame.call_site.clone() });
            let (inlined, cost) = (inlined.collect(), cost(address));
            let (address, branch_target) = (address - origin, branch_target.map(|target| target.wrapping_sub(origin)));
            listed.push((key, ListedInstruction { address, size, text, branch_target, inlined, cost }));
        }
        self.check_lines(code, path, &name, &listed);
        if self.order == Order::Source {
            let rank = |key: &LineKey| (!key.prologue, key.line.is_none(), key.file != own_file);
            listed.sort_by(|(a, x), (b, y)| (rank(a), a, &x.inlined).cmp(&(rank(b), b, &y.inlined)));
        }

        let lines = self.group(code, path, listed);
        ListedFunction {
            name,
            is_kernel: function.is_some_and(|function| function.is_kernel),
            target: code.target().to_owned(),
            path: path.display().to_string(),
            object: None,
            cost: sum(lines.iter().map(|line| line.cost)),
            lines,
        }
    }

    fn check_lines(&mut self, code: &CodeObject, path: &Path, name: &str, listed: &[(LineKey, ListedInstruction)]) {
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        for (key, _) in listed {
            if let Some(file) = &key.file {
                *counts.entry((file, key.line)).or_default() += 1;
            }
        }
        let own = listed.iter().filter(|(key, _)| !key.prologue).count();
        match counts.values().max() {
            None => {
                self.notes.extend(code.check_debug_info().err().map(|error| format!("{}: {error}", path.display())))
            }
            Some(most) if own >= CROWDED_FROM && most * 10 >= own * 9 => self.crowded.extend([name.to_owned()]),
            Some(_) => {}
        }
    }

    fn group(&mut self, code: &CodeObject, path: &Path, listed: Vec<(LineKey, ListedInstruction)>) -> Vec<ListedLine> {
        let mut lines: Vec<ListedLine> = Vec::new();
        for (key, instruction) in listed {
            let previous = lines.last().map(|line| line.key.clone());
            if previous.as_ref() != Some(&key) {
                let above = previous.filter(|previous| self.order == Order::Source && previous.file == key.file);
                let line = self.line(code, path, key);
                if let (Some(above), Some(number), Some(_)) = (above.and_then(|it| it.line), line.key.line, &line.text)
                    && number - above <= MOST_LINES_BETWEEN + 1
                {
                    lines.extend(
                        (above + 1..number)
                            .map(|it| self.line(code, path, LineKey { line: Some(it), ..line.key.clone() })),
                    );
                }
                lines.push(line);
            }
            if let Some(line) = lines.last_mut() {
                line.cost = sum([line.cost, instruction.cost]);
                line.instructions.push(instruction);
            }
        }
        lines
    }

    fn line(&mut self, code: &CodeObject, path: &Path, key: LineKey) -> ListedLine {
        let text = key.file.as_ref().zip(key.line).and_then(|(file, line)| {
            let lines = match self.sources.find_for(code, path, file) {
                Source::Found(found) => found.lines.clone(),
                Source::Edited { path, chosen } => {
                    self.edited.insert(path.display().to_string());
                    chosen?
                }
                Source::Missing => {
                    self.missing.insert(file.to_string());
                    return None;
                }
            };
            let text = lines.get(line as usize - 1).cloned();
            self.too_short.extend(text.is_none().then(|| file.to_string()));
            text
        });
        ListedLine { key, text, cost: None, instructions: Vec::new() }
    }

    /// What was missing or doubtful in the listings so far, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        let named = |names: &BTreeSet<String>| {
            let first = names.iter().take(MOST_NAMED).cloned().collect::<Vec<_>>().join(", ");
            match names.len() {
                0 => None,
                1..=MOST_NAMED => Some(first),
                count => Some(format!("{first} and {} more", count - MOST_NAMED)),
            }
        };
        let mut notes: Vec<_> = self.notes.iter().cloned().collect();
        notes.extend(named(&self.missing).map(|it| format!("cannot read {it}; point --source-dir at the sources")));
        notes.extend(named(&self.edited).map(|it| {
            format!(
                "{it}: edited since the build, so its lines no longer match the code; point --source-dir at the version that was compiled"
            )
        }));
        notes.extend(named(&self.too_short).map(|it| format!("{it}: fewer lines than when the code was compiled")));
        notes.extend(named(&self.crowded).map(|it| {
            format!("nearly all instructions of {it} map to one line, as after a macro or a code generator; --by-address reads better")
        }));
        notes
    }
}

fn sum(costs: impl IntoIterator<Item = Option<Cost>>) -> Option<Cost> {
    costs.into_iter().flatten().reduce(|mut total, cost| {
        total += cost;
        total
    })
}

/// A symbol without a size reaches to the end of its section, which is filled with `s_code_end` or, on gfx9, `s_nop`.
fn drop_padding(instructions: &mut Vec<Instruction>, has_run: impl Fn(u64) -> bool) {
    let fills = |it: &Instruction| matches!(split(&it.text).0, "s_code_end" | "s_nop") && !has_run(it.address);
    let Some(last) = instructions.iter().rposition(|it| !fills(it)) else { return };
    if matches!(Kind::of(&instructions[last].text), Kind::End | Kind::Jump | Kind::IndirectJump) {
        instructions.truncate(last + 1);
    }
}

/// A line in a ranking. An instruction that ran and has no line is ranked alone.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TopLine {
    /// The function whose code it is part of.
    pub function: Arc<str>,
    /// The GPU.
    pub target: String,
    /// How many instructions the line has. It lists only its costliest: as many as there are lines in the ranking.
    pub instruction_count: usize,
    /// The line.
    #[serde(flatten)]
    pub line: ListedLine,
}

/// The `count` lines with the most time or, without costs, the most instructions.
pub fn top_lines(functions: impl Iterator<Item = ListedFunction>, count: usize) -> Vec<TopLine> {
    let weight = |top: &TopLine| top.line.cost.map_or(top.instruction_count as u64, |cost| cost.time);
    let cut = |top: &mut Vec<TopLine>| {
        top.sort_by_key(|top| Reverse(weight(top)));
        top.truncate(count);
    };
    let mut top = Vec::new();
    for ListedFunction { name, target, lines, .. } in functions {
        let function = Arc::<str>::from(name);
        let ranked = lines.into_iter().flat_map(rankable).map(|mut line| {
            let instruction_count = line.instructions.len();
            line.instructions.sort_by_key(|instruction| Reverse(instruction.cost.map(|cost| cost.time)));
            line.instructions.truncate(count);
            TopLine { function: function.clone(), target: target.clone(), instruction_count, line }
        });
        top.extend(ranked.filter(|top| weight(top) > 0));
        if top.len() / 2 > count {
            cut(&mut top);
        }
    }
    cut(&mut top);
    top
}

/// Code without lines would be one entry, which says nothing.
fn rankable(line: ListedLine) -> Vec<ListedLine> {
    if line.key.line.is_some() || line.cost.is_none() {
        return vec![line];
    }
    let alone = |instruction: ListedInstruction| ListedLine {
        key: line.key.clone(),
        text: None,
        cost: instruction.cost,
        instructions: vec![instruction],
    };
    line.instructions.into_iter().map(alone).collect()
}

//! Generated programs give the same output with markers as without, and the calls that a model predicts. They keep
//! their tail calls, and with every function pruned they have the instructions of a plain build.
//!
//! Any function may call any other, itself included, while a shared fuel lasts.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;

use super::{Recorded, cc, succeed, text};

const FUNCTIONS: usize = 7;
const UNITS: usize = 3;
const INCLUDE: &str = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../marker-runtime/include");

#[derive(Clone, Debug)]
enum Statement {
    Mix(u32),
    Call(usize),
    TailCall(usize),
    /// Calls this instance of a template that every unit has.
    Instance(u32),
    /// A lambda that a template calls so many times.
    Unrolled(u32, Vec<Statement>),
    Repeat(u32, Vec<Statement>),
    IfBit(u32, Vec<Statement>),
    ReturnIfBit(u32),
    Scope(Vec<Statement>),
}

#[derive(Clone, Debug)]
struct Function {
    unit: usize,
    attribute: &'static str,
    body: Vec<Statement>,
}

fn function() -> impl Strategy<Value = Function> {
    let simple = prop_oneof![
        1 => any::<u32>().prop_map(Statement::Mix),
        3 => (0..FUNCTIONS).prop_map(Statement::Call),
        3 => (0..FUNCTIONS).prop_map(Statement::TailCall),
        1 => (0..3u32).prop_map(Statement::Instance),
        1 => (8..16u32).prop_map(Statement::ReturnIfBit),
    ];
    let statement = simple.prop_recursive(2, 8, 3, |inner| {
        let block = || prop::collection::vec(inner.clone(), 1..3);
        prop_oneof![
            (1..4u32, block()).prop_map(|(count, body)| Statement::Repeat(count, body)),
            (8..16u32, block()).prop_map(|(bit, body)| Statement::IfBit(bit, body)),
            (1..3u32, block()).prop_map(|(count, body)| Statement::Unrolled(count, body)),
            block().prop_map(Statement::Scope),
        ]
    });
    let attribute = prop::sample::select(&["", "__attribute__((noinline))", "__attribute__((always_inline))"][..]);
    (0..UNITS, attribute, prop::collection::vec(statement, 1..5)).prop_map(|(unit, attribute, body)| Function {
        unit,
        attribute,
        body,
    })
}

const PRELUDE: &str = r#"
#include <sqtt.h>
extern unsigned state, fuel;
static volatile int pad;
static void mix(unsigned by) { state = state * 31 + by; }
template <int N, class F> inline void unrolled(F body) { if constexpr (N > 0) { body(); unrolled<N - 1>(body); } }
template <unsigned N> void t() { INSTANCE_PADDING mix(N); }
"#;

const MAIN: &str = r#"
#include <stdio.h>
#include <stdlib.h>
unsigned state = 12345, fuel;
int main(int, char **arguments) {
  fuel = atoi(arguments[1]);
  for (int i = 0; i < 3; ++i) f0(), f1(), f2();
  printf("%u\n", state);
}
"#;

/// The functions of the units that `holds` admits, each starting with `padding`.
fn source(functions: &[Function], padding: &str, holds: impl Fn(usize) -> bool) -> String {
    let mut text = PRELUDE.to_owned();
    (0..FUNCTIONS).for_each(|index| writeln!(text, "extern \"C\" void f{index}();").unwrap());
    for (index, function) in functions.iter().enumerate().filter(|(_, function)| holds(function.unit)) {
        let body = statements(&function.body);
        writeln!(text, "{} void f{index}() {{ {padding} mix({index});\n{body}}}", function.attribute).unwrap();
    }
    text
}

fn statements(list: &[Statement]) -> String {
    let one = |statement: &Statement| match statement {
        Statement::Mix(by) => format!("mix({by}u);\n"),
        Statement::Call(callee) => format!("if (fuel) {{ --fuel; f{callee}(); }}\n"),
        Statement::TailCall(callee) => format!("if (fuel) {{ --fuel; return f{callee}(); }}\n"),
        Statement::Instance(number) => format!("t<{number}>();\n"),
        Statement::Unrolled(count, body) => format!("unrolled<{count}>([] {{\n{}}});\n", statements(body)),
        Statement::Repeat(count, body) => format!("for (int i = 0; i < {count}; ++i) {{\n{}}}\n", statements(body)),
        Statement::IfBit(bit, body) => format!("if (state >> {bit} & 1) {{\n{}}}\n", statements(body)),
        Statement::ReturnIfBit(bit) => format!("if (state >> {bit} & 1) return;\n"),
        Statement::Scope(body) => format!("{{ SQTT_SCOPE(\"s\");\n{}}}\n", statements(body)),
    };
    list.iter().map(one).collect()
}

/// A call, or a named scope.
struct Span {
    name: String,
    parent: Option<usize>,
    /// Its parent did nothing after it, and so may be shown as ending before it.
    is_last: bool,
}

struct Model<'a> {
    functions: &'a [Function],
    state: u32,
    fuel: u32,
    /// In the order in which they start.
    spans: Vec<Span>,
    open: Option<usize>,
    /// The span that has just ended, until more happens.
    ended: Option<usize>,
}

impl Model<'_> {
    fn work(&mut self) {
        if let Some(span) = self.ended.take() {
            self.spans[span].is_last = false;
        }
    }

    fn mix(&mut self, by: u32) {
        self.work();
        self.state = self.state.wrapping_mul(31).wrapping_add(by);
    }

    fn span<R>(&mut self, name: String, inside: impl FnOnce(&mut Self) -> R) -> R {
        self.work();
        let (span, parent) = (self.spans.len(), self.open);
        self.spans.push(Span { name, parent, is_last: true });
        self.open = Some(span);
        let result = inside(self);
        (self.open, self.ended) = (parent, Some(span));
        result
    }

    fn call(&mut self, index: usize) {
        self.span(format!("f{index}"), |model| {
            model.mix(index as u32);
            model.run(&model.functions[index].body)
        });
    }

    fn call_if_fuelled(&mut self, index: usize) -> bool {
        self.fuel.checked_sub(1).map(|left| self.fuel = left).map(|()| self.call(index)).is_some()
    }

    /// Returns false once the function or lambda has returned.
    fn run(&mut self, list: &[Statement]) -> bool {
        list.iter().all(|statement| {
            match statement {
                Statement::Mix(by) => self.mix(*by),
                Statement::Call(callee) => _ = self.call_if_fuelled(*callee),
                Statement::Instance(number) => self.span(format!("_Z1tILj{number}EEvv"), |model| model.mix(*number)),
                Statement::Unrolled(count, body) => (0..*count).for_each(|_| _ = self.run(body)),
                Statement::TailCall(callee) => return !self.call_if_fuelled(*callee),
                Statement::Repeat(count, body) => return (0..*count).all(|_| self.run(body)),
                Statement::IfBit(bit, body) => return self.state >> bit & 1 == 0 || self.run(body),
                Statement::ReturnIfBit(bit) => return self.state >> bit & 1 == 0,
                Statement::Scope(body) => return self.span("s".to_owned(), |model| model.run(body)),
            }
            true
        })
    }
}

/// The name and parent of each span in a tree such as `a(b() c())`.
fn spans_of(tree: &str) -> Vec<(&str, Option<usize>)> {
    let (mut spans, mut open) = (Vec::new(), Vec::new());
    for piece in tree.split_inclusive(['(', ')']) {
        if let Some(name) = piece.trim().strip_suffix('(') {
            spans.push((name, open.last().copied()));
            open.push(spans.len() - 1);
        } else {
            assert_eq!(piece, ")", "{tree}");
            open.pop().unwrap();
        }
    }
    spans
}

/// Whether `program` gets through so many calls with so large a stack.
fn survives(program: &Path, calls: u32, stack_kib: u32) -> bool {
    let script = format!("ulimit -c 0; ulimit -s {stack_kib}; exec \"$0\" {calls}");
    Command::new("sh").args(["-c", &script]).arg(program).output().unwrap().status.success()
}

fn instructions(object: &Path) -> Vec<String> {
    let listing = succeed(Command::new("llvm-objdump-22").args(["--disassemble", "--no-show-raw-insn"]).arg(object));
    listing.lines().skip_while(|line| !line.starts_with("Disassembly")).map(str::to_owned).collect()
}

#[test]
fn tail_calls_between_units_survive_where_only_the_linker_finds_them() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let function = |(unit, callee)| Function { unit, attribute: "", body: vec![Statement::TailCall(callee)] };
    let functions = [(0, 1), (1, 2), (2, 0)].map(function);
    for unit in 0..UNITS {
        let text = source(&functions, "", |holder| holder == unit) + if unit == 0 { MAIN } else { "" };
        fs::write(folder.join(format!("{unit}.cpp")), text).unwrap();
    }
    for link in ["-flto", "-flto=thin"] {
        let compiler = format!("clang++-22 -O1 {link} -fuse-ld=lld -DINSTANCE_PADDING= 0.cpp 1.cpp 2.cpp -o marked");
        succeed(&mut cc(folder, "--include-functions f0,f1,f2", &compiler));
        assert!(survives(&folder.join("marked"), 1_000_000, 4096), "{link}");
    }
}

fn runs_as_predicted(functions: &[Function], level: u32, link: &str, threshold: u32) -> Result<(), TestCaseError> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // With 40 volatile stores, a function is above every threshold tried.
    let padding = "pad=0;".repeat(40);
    let mut flags = format!("-O{level} {link} -DINSTANCE_PADDING={padding}");
    for unit in 0..UNITS {
        let text = source(functions, &padding, |holder| holder == unit) + if unit == 0 { MAIN } else { "" };
        fs::write(folder.join(format!("{unit}.cpp")), text).unwrap();
        write!(flags, " {unit}.cpp").unwrap();
    }
    let options = format!("--instrument-functions {threshold} --exclude-functions main,unrolled,lambda");
    succeed(&mut cc(folder, &options, &format!("clang++-22 {flags} -fverify-intermediate-code -o marked")));
    succeed(
        Command::new("clang++-22").current_dir(folder).args(flags.split_whitespace()).args([INCLUDE, "-o", "plain"]),
    );
    let [plain, marked] = ["plain", "marked"].map(|name| folder.join(name));

    let mut model = Model { functions, state: 12345, fuel: 300, spans: Vec::new(), open: None, ended: None };
    (0..9).for_each(|turn| model.call(turn % 3));
    let expected = format!("{}\n", model.state);
    let recorded = Recorded::of(&marked, &["300".as_ref()]);
    prop_assert_eq!(&succeed(Command::new(&plain).arg("300")), &expected);
    prop_assert_eq!(&succeed(Command::new(&marked).arg("300")), &expected);
    prop_assert_eq!(text(&recorded.output.stdout), &expected);

    let tree = recorded.trees().concat();
    let seen = spans_of(&tree);
    prop_assert_eq!(seen.len(), model.spans.len());
    for (mut span, &(name, parent)) in model.spans.iter().zip(&seen) {
        prop_assert_eq!(name, &span.name);
        // An optimised build may leave a function before its tail call.
        while span.parent != parent {
            prop_assert!(level > 0 && span.is_last && span.parent.is_some(), "{name} is misplaced in {tree}");
            span = &model.spans[span.parent.unwrap()];
        }
    }
    // A frame for each of so many calls would overflow even the larger stack.
    prop_assert!(!survives(&plain, 1_000_000, 64) || survives(&marked, 1_000_000, 4096));
    Ok(())
}

/// At -O0 clang leaves `optnone` off such a function, and the recursion is deeper than tail calls nest.
#[test]
fn an_always_inline_function_keeps_its_last_call_inside_it_at_o0() {
    let functions = [
        Function { unit: 0, attribute: "", body: vec![Statement::Call(1), Statement::Mix(1)] },
        Function { unit: 1, attribute: "__attribute__((always_inline))", body: vec![Statement::TailCall(0)] },
        Function { unit: 2, attribute: "", body: vec![Statement::Mix(2)] },
    ];
    for link in ["", "-flto -fuse-ld=lld", "-flto=thin -fuse-ld=lld"] {
        runs_as_predicted(&functions, 0, link, 23).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, max_shrink_iters: 60, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn output_and_calls_are_as_predicted_and_tail_calls_survive(
        functions in prop::collection::vec(function(), FUNCTIONS),
        level in 0..=3u32,
        link in prop::sample::select(&["", "", "-flto -fuse-ld=lld", "-flto=thin -fuse-ld=lld"][..]),
        threshold in 15..40u32,
    ) {
        runs_as_predicted(&functions, level, link, threshold)?;
    }

    #[test]
    fn with_everything_pruned_the_instructions_are_those_of_a_plain_build(
        functions in prop::collection::vec(function(), FUNCTIONS),
        level in prop::sample::select(&["1", "2", "3", "s"][..]),
        target in prop::sample::select(&["", "", "gfx942", "gfx1201"][..]),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        // Every function is above the threshold as it is written, and far below it once this is folded.
        let padding = format!("{{ unsigned x = state; {} state = x; }}", "x = x * 3 + 1;".repeat(500));
        let program = source(&functions, &padding, |_| true).replace("SQTT_SCOPE(\"s\");", "");
        fs::write(folder.join("all.cpp"), program).unwrap();
        let gpu = if target.is_empty() { String::new() } else { format!("--target=amdgcn-amd-amdhsa -nogpulib -mcpu={target}") };
        let flags = format!("-O{level} {gpu} -DINSTANCE_PADDING= -c all.cpp");
        let compiled = cc(folder, "--explain --instrument-functions 999", &format!("clang++-22 {flags} -o pruned.o")).output().unwrap();
        let explanation = text(&compiled.stderr);
        prop_assert!(compiled.status.success() && explanation.contains("after optimisation"), "{explanation}");
        // Inlining can make a function large after all.
        prop_assume!(explanation.contains(": 0 marked"));
        succeed(Command::new("clang++-22").current_dir(folder).args(flags.split_whitespace()).args([INCLUDE, "-o", "plain.o"]));
        prop_assert_eq!(instructions(&folder.join("pruned.o")), instructions(&folder.join("plain.o")));
    }
}

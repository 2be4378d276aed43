//! Generated programs give the same output with markers as without, and exactly the call tree that a model predicts.
//!
//! Any function may call any other, itself included, while a shared fuel lasts.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use proptest::prelude::*;

use super::{Recorded, cc, succeed, text};

const FUNCTIONS: usize = 7;
const UNITS: usize = 3;

#[derive(Clone, Debug)]
enum Statement {
    Mix(u32),
    Call(usize),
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
        1 => (8..16u32).prop_map(Statement::ReturnIfBit),
    ];
    let statement = simple.prop_recursive(2, 8, 3, |inner| {
        let block = || prop::collection::vec(inner.clone(), 1..3);
        prop_oneof![
            (1..4u32, block()).prop_map(|(count, body)| Statement::Repeat(count, body)),
            (8..16u32, block()).prop_map(|(bit, body)| Statement::IfBit(bit, body)),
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

/// Every `f` has 40 volatile stores, so it is above every threshold tried; `mix` is below them all.
fn source(functions: &[Function], unit: usize) -> String {
    let mut text =
        "#include <sqtt.h>\n#include <stdio.h>\nextern unsigned state, fuel;\nstatic volatile int pad;\n".to_owned();
    text += "static void mix(unsigned by) { state = state * 31 + by; }\n";
    (0..FUNCTIONS).for_each(|index| writeln!(text, "extern \"C\" void f{index}();").unwrap());
    for (index, function) in functions.iter().enumerate().filter(|(_, function)| function.unit == unit) {
        let body = statements(&function.body);
        writeln!(text, "{} void f{index}() {{ {} mix({index});\n{body}}}", function.attribute, "pad = 0;".repeat(40))
            .unwrap();
    }
    if unit == 0 {
        text += "unsigned state = 12345, fuel = 300;\n";
        text += "int main() { for (int i = 0; i < 3; ++i) f0(), f1(), f2(); printf(\"%u\\n\", state); }\n";
    }
    text
}

fn statements(list: &[Statement]) -> String {
    let one = |statement: &Statement| match statement {
        Statement::Mix(by) => format!("mix({by}u);\n"),
        Statement::Call(callee) => format!("if (fuel) {{ --fuel; f{callee}(); }}\n"),
        Statement::Repeat(count, body) => format!("for (int i = 0; i < {count}; ++i) {{\n{}}}\n", statements(body)),
        Statement::IfBit(bit, body) => format!("if (state >> {bit} & 1) {{\n{}}}\n", statements(body)),
        Statement::ReturnIfBit(bit) => format!("if (state >> {bit} & 1) return;\n"),
        Statement::Scope(body) => format!("{{ SQTT_SCOPE(\"s\");\n{}}}\n", statements(body)),
    };
    list.iter().map(one).collect()
}

struct Model<'a> {
    functions: &'a [Function],
    state: u32,
    fuel: u32,
    tree: String,
}

impl Model<'_> {
    fn call(&mut self, index: usize) {
        write!(self.tree, "f{index}(").unwrap();
        self.run(&[Statement::Mix(index as u32)]);
        self.run(&self.functions[index].body);
        self.tree.push(')');
    }

    /// Returns false once the function has returned.
    fn run(&mut self, list: &[Statement]) -> bool {
        list.iter().all(|statement| match statement {
            Statement::Mix(by) => {
                self.state = self.state.wrapping_mul(31).wrapping_add(*by);
                true
            }
            Statement::Call(callee) => {
                if self.fuel > 0 {
                    self.fuel -= 1;
                    self.call(*callee);
                }
                true
            }
            Statement::Repeat(count, body) => (0..*count).all(|_| self.run(body)),
            Statement::IfBit(bit, body) => self.state >> bit & 1 == 0 || self.run(body),
            Statement::ReturnIfBit(bit) => self.state >> bit & 1 == 0,
            Statement::Scope(body) => {
                self.tree.push_str("s(");
                let goes_on = self.run(body);
                self.tree.push(')');
                goes_on
            }
        })
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 60, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn output_and_call_tree_are_as_predicted(
        functions in prop::collection::vec(function(), FUNCTIONS),
        level in 0..=3,
        link in prop::sample::select(&["", "", "-flto -fuse-ld=lld", "-flto=thin -fuse-ld=lld"][..]),
        threshold in 15..40,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let mut flags = format!("-O{level} {link}");
        for unit in 0..UNITS {
            fs::write(folder.join(format!("{unit}.cpp")), source(&functions, unit)).unwrap();
            write!(flags, " {unit}.cpp").unwrap();
        }
        let options = format!("--instrument-functions {threshold} --exclude-functions main");
        succeed(&mut cc(folder, &options, &format!("clang++-22 {flags} -o marked")));
        let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../marker-runtime/include");
        succeed(Command::new("clang++-22").current_dir(folder).args(flags.split_whitespace()).args([include, "-o", "plain"]));

        let mut model = Model { functions: &functions, state: 12345, fuel: 300, tree: String::new() };
        (0..9).for_each(|turn| model.call(turn % 3));
        let expected = format!("{}\n", model.state);
        let recorded = Recorded::of(&folder.join("marked"), &[]);
        prop_assert_eq!(&succeed(&mut Command::new(folder.join("plain"))), &expected);
        prop_assert_eq!(&succeed(&mut Command::new(folder.join("marked"))), &expected);
        prop_assert_eq!(text(&recorded.output.stdout), &expected);
        prop_assert_eq!(recorded.trees().concat().replace(' ', ""), model.tree);
    }
}

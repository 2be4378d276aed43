//! Names lambdas by where they stand.

use code_object::Location;

pub(super) const CALL_OPERATOR: &str = "operator()";

/// The name to show for a function that the compiler calls `demangled` and that is defined at `source`:
/// `lambda at gemm.hip:12` for a C++ lambda, whose own name is its enclosing function's and a number.
pub fn function_name(demangled: &str, source: Option<&Location>) -> String {
    match source {
        Some(source) if is_lambda(demangled) => lambda_at(source),
        _ => demangled.to_owned(),
    }
}

pub(super) fn lambda_at(source: &Location) -> String {
    format!("lambda at {}", source.short())
}

/// Whether a name ends as `::{lambda(int)#1}::operator()<T>(int) const` or `::$_0::operator()(int)` do.
pub(super) fn is_lambda(name: &str) -> bool {
    let class = || {
        let name = before_brackets(name.trim_end_matches(" const"), '(', ')')?;
        before_brackets(name, '<', '>').unwrap_or(name).strip_suffix(CALL_OPERATOR)?.strip_suffix("::")
    };
    class().is_some_and(|class| match before_brackets(class, '{', '}') {
        Some(outer) => class[outer.len()..].starts_with("{lambda"),
        None => class.trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with("$_"),
    })
}

/// `text` without the pair of brackets that it ends with.
fn before_brackets(text: &str, open: char, close: char) -> Option<&str> {
    let mut depth = 1;
    let closes_pair = |&(_, letter): &(usize, char)| {
        depth += i32::from(letter == close) - i32::from(letter == open);
        depth == 0
    };
    text.strip_suffix(close)?.char_indices().rev().find(closes_pair).map(|(at, _)| &text[..at])
}

#[test]
fn only_the_call_operator_of_a_closure_is_a_lambda() {
    for name in [
        "k(float*)::{lambda(float)#1}::operator()(float) const",
        "auto k(float*)::{lambda(auto:1)#1}::operator()<std::pair<int, int> >(float) const",
        "k()::{lambda()#1}::operator()() const::{lambda(int)#2}::operator()(int)",
        "main::$_12::operator()(int) const",
    ] {
        assert!(is_lambda(name), "{name}");
    }
    for name in [
        "Functor::operator()(float) const",
        "operator()",
        "float apply<k(float*)::{lambda(float)#1}>(k(float*)::{lambda(float)#1}, float)",
        "k()::{lambda()#1}::operator()() const::Local::run()",
        "k()::{unnamed type#1}::operator()() const",
    ] {
        assert!(!is_lambda(name), "{name}");
    }
}

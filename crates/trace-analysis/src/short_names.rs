//! Long names, cut down to what tells them apart.
//!
//! A name is split into tokens, each with a [`Rank`]. The short form holds as many of the first ranks as fit. Where two
//! names would then read the same, the tokens at which they part are moved to the front.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

/// Short forms of a set of names. Different names have different short forms.
///
/// ```
/// let names = ["void ck::gemm<ck::Tile<256, 128, 32>, float>(int)", "void ck::gemm<ck::Tile<256, 128, 64>, float>(int)"];
/// let short = trace_analysis::ShortNames::new(names, 26);
/// assert_eq!(short.get(names[0]), "gemm<Tile<…32>, float>(…)");
/// assert_eq!(short.get(names[1]), "gemm<Tile<…64>, float>(…)");
/// ```
#[derive(Debug, Default)]
pub struct ShortNames {
    /// Only the names that are too long.
    short: FxHashMap<String, String>,
}

impl ShortNames {
    /// Cuts each of `names` to at most `width` characters.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>, width: usize) -> ShortNames {
        let (whole, long): (FxHashSet<_>, FxHashSet<_>) = names.into_iter().partition(|name| fits(name, width));
        let mut long: Vec<_> = long.into_iter().map(|name| (shorten(name, width), name)).collect();
        long.sort_unstable();

        let mut taken: FxHashSet<_> = whole.into_iter().map(str::to_owned).collect();
        let mut short = FxHashMap::default();
        for alike in long.chunk_by(|a, b| a.0 == b.0) {
            let mut tokens: Vec<_> = alike.iter().map(|(_, name)| tokenize(name)).collect();
            promote_differences(&mut tokens);
            let mut number = 1;
            for ((_, name), tokens) in alike.iter().zip(&tokens) {
                let form = fit(tokens, width);
                let mut unique = form.clone();
                // Even the differences do not fit.
                while !taken.insert(unique.clone()) {
                    number += 1;
                    let suffix = format!(" #{number}");
                    unique = cut(&form, width.saturating_sub(suffix.len())) + &suffix;
                }
                short.insert((*name).to_owned(), unique);
            }
        }
        ShortNames { short }
    }

    /// The short form of one of the names. Any other is returned whole.
    pub fn get<'a>(&'a self, name: &'a str) -> &'a str {
        self.short.get(name).map_or(name, String::as_str)
    }
}

/// One name in at most `width` characters. The return type and namespaces go first, then parameters, then template
/// arguments from the innermost out.
pub fn shorten(name: &str, width: usize) -> Cow<'_, str> {
    if fits(name, width) { Cow::Borrowed(name) } else { Cow::Owned(fit(&tokenize(name), width)) }
}

fn fits(text: &str, width: usize) -> bool {
    text.chars().nth(width).is_none()
}

/// How much a token says: the first ranks are the last to go. Within a rank, `at` makes a name lose its end first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// The name's first word, and what tells it from another name.
    Essential,
    /// The name itself, at depth 0, and its template arguments.
    Name {
        depth: usize,
        at: usize,
    },
    Parameter {
        depth: usize,
        at: usize,
    },
    /// This rank and the next go all at once, and leave no ellipsis.
    Namespace,
    /// A `void` before the name, and a lambda's signature and call operator.
    Boilerplate,
}

#[derive(Debug)]
struct Token<'a> {
    text: &'a str,
    rank: Rank,
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn tokenize(name: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token<'_>> = Vec::new();
    // For each open bracket, its own rank and that of what it holds.
    let mut open: Vec<(Rank, Rank)> = Vec::new();
    let mut rest = name;
    while !rest.is_empty() {
        let (depth, at) = (open.len(), tokens.len());
        let here = match open.last() {
            Some((_, Rank::Boilerplate)) => Rank::Boilerplate,
            Some((_, Rank::Parameter { .. })) => Rank::Parameter { depth, at },
            _ => Rank::Name { depth, at },
        };
        let before = &name[..name.len() - rest.len()];
        let (length, rank) = match dispensable(before, rest, depth) {
            Some((length, rank)) => (length, rank.max(here)),
            None => (token_length(rest, depth), here),
        };
        let (text, after) = rest.split_at(length);
        let rank = match text {
            "(" if before.ends_with("{lambda") || tokens.last().is_some_and(|it| it.text == CALL_OPERATOR) => {
                open.push((Rank::Boilerplate, Rank::Boilerplate));
                Rank::Boilerplate
            }
            "(" | "<" => {
                open.push((rank, if text == "(" { rank.max(Rank::Parameter { depth, at }) } else { rank }));
                rank
            }
            ")" | ">" => open.pop().map_or(rank, |(bracket, _)| bracket),
            _ => rank,
        };
        tokens.push(Token { text, rank });
        rest = after;
    }
    if let Some(first) = tokens.iter_mut().find(|token| token.rank < Rank::Namespace) {
        first.rank = Rank::Essential;
    }
    tokens
}

const CALL_OPERATOR: &str = "::operator()";

/// The length and rank of the namespace or boilerplate that `rest` starts with.
fn dispensable(before: &str, rest: &str, depth: usize) -> Option<(usize, Rank)> {
    let boilerplate = [
        ("void ", before.is_empty()),
        ("(anonymous namespace)::", true),
        (CALL_OPERATOR, before.ends_with('}')),
        (" const", before.ends_with(')')),
        (" ", before.ends_with('>') && rest.starts_with(" >")),
    ];
    if let Some((text, _)) = boilerplate.iter().find(|(text, applies)| *applies && rest.starts_with(text)) {
        return Some((text.len(), Rank::Boilerplate));
    }
    if before.ends_with(is_word) {
        return None;
    }
    let word = rest.find(|letter| !is_word(letter)).filter(|&end| end > 0 && rest[end..].starts_with("::"))?;
    // A capital marks a class, without which `Run` or `operator()` would say nothing.
    let is_class = depth == 0 && rest.starts_with(char::is_uppercase);
    (!is_class).then_some((word + "::".len(), Rank::Namespace))
}

fn token_length(rest: &str, depth: usize) -> usize {
    if let Some(symbol) = rest.strip_prefix("operator").filter(|symbol| !symbol.starts_with(is_word)) {
        let length =
            if symbol.starts_with("()") { 2 } else { symbol.bytes().take_while(|it| b"<>=-".contains(it)).count() };
        return "operator".len() + length;
    }
    if rest.starts_with(", ") || rest.starts_with("->") || rest.starts_with("::") {
        return 2;
    }
    let mut letters = rest.char_indices();
    let first = letters.next().map_or(' ', |(_, letter)| letter);
    // Generated kernels, such as Tensile's, list their settings between underscores.
    let ends = |&(_, letter): &(usize, char)| !is_word(first) || !is_word(letter) || depth == 0 && letter == '_';
    letters.find(ends).map_or(rest.len(), |(end, _)| end)
}

/// Makes essential the word at which each name parts from each other one.
fn promote_differences(names: &mut [Vec<Token<'_>>]) {
    fn text<'a>(name: &[Token<'a>], at: usize) -> Option<&'a str> {
        name.get(at).map(|token| token.text)
    }
    let mut groups = vec![((0..names.len()).collect::<Vec<_>>(), 0)];
    while let Some((mut group, from)) = groups.pop() {
        let longest = group.iter().map(|&name| names[name].len()).max().unwrap_or(0);
        let differs = |&at: &usize| group.iter().any(|&name| text(&names[name], at) != text(&names[group[0]], at));
        let Some(at) = (from..longest).find(differs) else { continue };
        for &name in &group {
            if let Some(word) = names[name].iter_mut().skip(at).find(|token| token.text.starts_with(is_word)) {
                word.rank = Rank::Essential;
            }
        }
        group.sort_by_key(|&name| text(&names[name], at));
        let branches = group.chunk_by(|&a, &b| text(&names[a], at) == text(&names[b], at));
        groups.extend(branches.map(|branch| (branch.to_vec(), at + 1)));
    }
}

fn fit(tokens: &[Token<'_>], width: usize) -> String {
    let mut ranks: Vec<_> = tokens.iter().map(|token| token.rank).collect();
    ranks.sort_unstable();
    ranks.dedup();
    let fitting = ranks.partition_point(|&last| fits(&join(tokens, last), width));
    cut(&join(tokens, fitting.checked_sub(1).map_or(Rank::Essential, |last| ranks[last])), width)
}

/// The tokens up to the rank `last`, with an ellipsis for each run of the others.
fn join(tokens: &[Token<'_>], last: Rank) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.rank <= last {
            text += token.text;
        } else if token.rank < Rank::Namespace && !text.ends_with('…') {
            text.push('…');
        }
    }
    text
}

/// Takes out the middle.
fn cut(text: &str, width: usize) -> String {
    if fits(text, width) {
        return text.to_owned();
    }
    let (letters, kept): (Vec<_>, _) = (text.chars().collect(), width.saturating_sub(1));
    letters[..kept - kept / 2].iter().chain(&['…']).chain(&letters[letters.len() - kept / 2..]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_loses_what_says_least_first() {
        let name = "void ns::run<ns::Tile<float, 16>, 4>(Args<int>)";
        assert_eq!(shorten(name, 47), name);
        assert_eq!(shorten(name, 46), "ns::run<ns::Tile<float, 16>, 4>(Args<int>)");
        assert_eq!(shorten(name, 40), "run<Tile<float, 16>, 4>(Args<int>)");
        assert_eq!(shorten(name, 26), "run<Tile<float, 16>, 4>(…)");
        assert_eq!(shorten(name, 20), "run<Tile<…>, 4>(…)");
        assert_eq!(shorten(name, 10), "run<…>(…)");
        assert_eq!(shorten("abcdefghij", 6), "abc…ij");
        assert_eq!(shorten("ck::Gemm::operator<(ck::Gemm const&) const", 18), "Gemm::operator<(…)");
    }

    #[test]
    fn a_lambda_keeps_its_number() {
        let name =
            "at::copy(at::Iterator&)::{lambda()#3}::operator()() const::{lambda(float)#1}::operator()(float) const";
        assert_eq!(shorten(name, 32), "copy(…)::{lambda#3}::{lambda#1}");
    }

    #[test]
    fn generated_names_keep_the_setting_that_differs() {
        let names =
            ["128x64", "256x64"].map(|tile| format!("Cijk_Ailk_Bljk_BBS_BH_UserArgs_MT{tile}_MI16x16_SN_LDSB0"));
        let short = ShortNames::new(names.iter().map(String::as_str), 25);
        assert_eq!(short.get(&names[0]), "Cijk_Ailk_Bljk…_MT128x64…");
        assert_eq!(short.get(&names[1]), "Cijk_Ailk_Bljk…_MT256x64…");
    }

    proptest! {
        #[test]
        fn short_names_fit_and_stay_apart(
            names in prop::collection::hash_set("(void |a|B|é|_|<|>|\\(|\\)|, |::|\\{lambda|#1\\}|operator){0,24}", 0..20),
            width in 8..40usize,
        ) {
            let short = ShortNames::new(names.iter().map(String::as_str), width);
            let forms: FxHashSet<_> = names.iter().map(|name| short.get(name)).collect();
            prop_assert_eq!(forms.len(), names.len());
            prop_assert!(forms.iter().all(|form| form.chars().count() <= width), "{forms:?}");
        }
    }
}

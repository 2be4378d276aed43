//! Including and excluding functions by name or file.

use cpp_demangle::{DemangleOptions, Symbol};
use wildmatch::WildMatch;

/// Patterns to include and patterns to exclude.
struct Patterns([Vec<WildMatch>; 2]);

impl Patterns {
    fn new(lists: [String; 2]) -> Self {
        Self(
            lists.map(|list| {
                list.split(',').map(str::trim).filter(|text| !text.is_empty()).map(WildMatch::new).collect()
            }),
        )
    }

    fn admit(&self, spellings: impl FnOnce() -> Vec<String>) -> bool {
        let [include, exclude] = &self.0;
        if include.is_empty() && exclude.is_empty() {
            return true;
        }
        let spellings = spellings();
        let matches =
            |list: &[WildMatch]| list.iter().any(|pattern| spellings.iter().any(|text| pattern.matches(text)));
        (include.is_empty() || matches(include)) && !matches(exclude)
    }
}

/// The user's choice of functions. A function must pass by both name and file.
pub struct Filter {
    names: Patterns,
    files: Patterns,
}

impl Filter {
    /// Each pair is a comma-separated list to include, then one to exclude.
    pub fn new(names: [String; 2], files: [String; 2]) -> Self {
        Self { names: Patterns::new(names), files: Patterns::new(files) }
    }

    pub fn has_includes(&self) -> bool {
        !self.names.0[0].is_empty() || !self.files.0[0].is_empty()
    }

    pub fn needs_files(&self) -> bool {
        self.files.0.iter().any(|list| !list.is_empty())
    }

    /// `source` is `file:line`.
    pub fn admits(&self, symbol: &str, source: Option<&str>) -> bool {
        let file = source.and_then(|source| source.rsplit_once(':'));
        self.names.admit(|| name_spellings(symbol))
            && self.files.admit(|| file.map_or(Vec::new(), |(file, _)| tails(file, "/").collect()))
    }
}

/// `text`, and what follows each separator in it.
fn tails<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = String> {
    let starts = text.match_indices(separator).map(|(at, _)| at + separator.len());
    [0].into_iter().chain(starts).map(|start| text[start..].to_owned())
}

fn demangled(symbol: &str, options: DemangleOptions) -> Option<String> {
    // The demangler would read a C function called `f` as the type `float`.
    Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?.demangle_with_options(&options).ok()
}

/// The name as the user wrote it, with its parameters.
pub fn readable(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new()).unwrap_or_else(|| symbol.to_owned())
}

fn qualified(symbol: &str) -> Option<String> {
    demangled(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// The name without parameters or template arguments, such as `ns::Tile::load`, or `ns::Tile::load::lambda` for any
/// lambda inside it.
pub fn short(symbol: &str) -> String {
    let Some(name) = qualified(symbol) else { return symbol.to_owned() };
    let name = outside(&outside(&name, ['<', '>']).replace("operator()", "operator\0"), ['(', ')']).replace('\0', "()");
    let parts: Vec<_> =
        name.split("::").filter(|part| !part.is_empty()).map(|part| part.trim_end_matches(" const")).collect();
    match parts.iter().position(|part| part.starts_with("{lambda") || part.starts_with("$_")) {
        Some(lambda) => [&parts[..lambda], &["lambda"]].concat().join("::"),
        None => parts.join("::"),
    }
}

/// A short pattern that matches `symbol`, and perhaps its namesakes.
pub fn pattern(symbol: &str) -> String {
    let name = short(symbol);
    let mut shortest_first = tails(&name, "::").collect::<Vec<_>>().into_iter().rev();
    shortest_first.find(|tail| tail != "lambda" && tail != "operator()").unwrap_or(name).replace(',', "?")
}

/// Whether `symbol` is a lambda, or a template with one among its arguments.
pub fn involves_lambda(symbol: &str) -> bool {
    match qualified(symbol) {
        // Clang calls a lambda that no other unit can see `$_0`.
        Some(name) => name.contains("{lambda(") || name.contains("$_"),
        // Nested lambdas are what the demangler gives up on.
        None => symbol.starts_with("_Z") && symbol.contains("Ul"),
    }
}

fn name_spellings(symbol: &str) -> Vec<String> {
    let mut spellings = vec![symbol.to_owned(), readable(symbol)];
    if let Some(qualified) = qualified(symbol) {
        spellings.extend(tails(&outside(&qualified, ['<', '>']), "::"));
        spellings.extend(tails(&short(symbol), "::"));
        spellings.push(qualified);
    }
    spellings
}

/// `name` without what stands in these brackets.
fn outside(name: &str, [open, close]: [char; 2]) -> String {
    let mut depth = 0;
    let is_outside = |&character: &char| {
        depth += i32::from(character == open);
        let keep = depth == 0;
        depth -= i32::from(character == close && depth > 0);
        keep
    };
    name.chars().filter(is_outside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `float ns::Tile<4>::load<float>(int)`
    const LOAD: &str = "_ZN2ns4TileILi4EE4loadIfEET_i";

    fn filter(lists: [&str; 4]) -> Filter {
        let [a, b, c, d] = lists.map(String::from);
        Filter::new([a, b], [c, d])
    }

    #[test]
    fn a_name_matches_as_a_user_would_write_it() {
        for pattern in ["load", "Tile::load", "ns::*", "ns::Tile<4>::load<float>", "*(int)", LOAD, "other, lo?d"] {
            assert!(filter([pattern, "", "", ""]).admits(LOAD, None), "{pattern}");
            assert!(!filter(["", pattern, "", ""]).admits(LOAD, None), "{pattern}");
        }
        for pattern in ["oad", "Tile", "Load"] {
            assert!(!filter([pattern, "", "", ""]).admits(LOAD, None), "{pattern}");
        }
        assert_eq!(readable("f"), "f");
    }

    #[test]
    fn a_lambda_is_named_after_the_function_around_it() {
        for (symbol, name, wanted) in [
            (LOAD, "ns::Tile::load", "load"),
            ("_ZZN2ns4stepEiENKUliE_clEi", "ns::step::lambda", "step::lambda"),
            ("_ZZ4mainENK3$_0clEv", "main::lambda", "main::lambda"),
            ("_ZNK12_GLOBAL__N_13AddclEi", "Add::operator()", "Add::operator()"),
        ] {
            assert_eq!((short(symbol).as_str(), pattern(symbol).as_str()), (name, wanted));
            assert!(filter([wanted, "", "", ""]).admits(symbol, None), "{wanted}");
            assert_eq!(involves_lambda(symbol), name.ends_with("lambda"));
        }
    }

    #[test]
    fn a_file_matches_from_any_folder_down() {
        let source = Some("/src/lib/tile.h:7");
        for (pattern, matches) in [("tile.h", true), ("lib/*", true), ("/src/*", true), ("ile.h", false)] {
            assert_eq!(filter(["", "", pattern, ""]).admits("f", source), matches, "{pattern}");
        }
        assert!(!filter(["", "", "*", ""]).admits("f", None) && filter(["", "", "", "*"]).admits("f", None));
    }

    #[test]
    fn excluding_wins() {
        assert!(!filter(["f", "", "*.h", "tile.*"]).admits("f", Some("tile.h:1")));
    }
}

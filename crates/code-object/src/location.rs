//! Places in source files.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// Joins the places of an inline stack in rocprofv3's listings and in funcmaps.
const CHAIN_SEPARATOR: &str = " -> ";

/// A place in the source. It is shown, and written to JSON, as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct Location {
    /// The path as the compiler saw it, joined to the directory that it ran in.
    pub file: Arc<str>,
    /// Counted from 1. Zero marks code that the compiler made up or merged from several lines.
    pub line: u32,
    /// Counted from 1, or zero if unknown.
    pub column: u32,
}

impl Location {
    /// Reads `file:line`, as other tools store it. Any other text is a file without a line.
    pub fn parse(text: &str) -> Location {
        let numbered = text.rsplit_once(':').and_then(|(file, line)| match line {
            "?" => Some((file, 0)),
            _ => Some((file, line.parse().ok()?)),
        });
        let (file, line) = numbered.unwrap_or((text, 0));
        Location { file: file.into(), line, column: 0 }
    }

    /// Reads an inline stack such as `inner.h:3 -> kernel.hip:9`, innermost first.
    pub fn parse_chain(text: &str) -> impl Iterator<Item = Location> {
        text.split(CHAIN_SEPARATOR).filter(|place| !place.is_empty()).map(Location::parse)
    }

    /// The text that [`parse_chain`](Self::parse_chain) reads.
    pub fn chain_text<'a>(chain: impl IntoIterator<Item = &'a Location>) -> String {
        chain.into_iter().map(Location::to_string).collect::<Vec<_>>().join(CHAIN_SEPARATOR)
    }

    /// The same line without a column, or `None` for code that has no line.
    pub fn whole_line(&self) -> Option<Location> {
        (self.line != 0).then(|| Location { column: 0, ..self.clone() })
    }

    /// The file and the line, as a key.
    pub fn file_line(&self) -> (&str, u32) {
        (&self.file, self.line)
    }

    /// `file:line` without the folders.
    pub fn short(&self) -> String {
        Location { file: file_name(&self.file).into(), ..*self }.to_string()
    }
}

/// The last part of a path that a compiler recorded, perhaps on Windows.
pub fn file_name(recorded: &str) -> &str {
    recorded.rsplit(['/', '\\']).next().unwrap_or(recorded)
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}:?", self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[test]
fn a_place_splits_at_its_last_colon() {
    let chain: Vec<_> = Location::parse_chain(r"C:\src\k.hip:12 -> /a/b.h:? -> a:b").collect();
    let places: Vec<_> = chain.iter().map(Location::file_line).collect();
    assert_eq!(places, [(r"C:\src\k.hip", 12), ("/a/b.h", 0), ("a:b", 0)]);
    assert_eq!(chain[0].short(), "k.hip:12");
}

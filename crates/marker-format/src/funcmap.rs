//! The table, kept as text in each code object, that gives marker IDs their meaning.

mod text;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};

use crate::{ClockLayout, MarkerId, Word};

/// The ELF section that holds the funcmap.
pub const SECTION: &str = ".sqtt_funcmap";

/// What a marker stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MarkerKind {
    /// A function, entered and left (`F:`). Its name is a symbol, possibly mangled.
    Function,
    /// A scope that the source opens and closes by name (`U:`).
    Scope,
    /// An instant: a named point, a barrier, a memory operation or an address trace (`P:`).
    Point,
}

/// The meaning of one ID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Marker {
    /// Function, scope or point.
    pub kind: MarkerKind,
    /// A symbol, or the name given in the source.
    pub name: String,
    /// `file:line`. An address trace lists its chain of inlined calls, innermost first, joined by ` -> `.
    pub source: Option<String>,
    /// How many of the wave's next words are data and not markers (`R:`).
    pub payload_words: u32,
}

/// A kernel (`K:`). It has no ID, since a wave's start and end already bound it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Its symbol.
    pub name: String,
    /// `file:line` of its definition.
    pub source: Option<String>,
}

/// What a funcmap knows about an ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup<'a> {
    /// No row has it: a numeric marker, or other shader data.
    Unknown,
    /// Its one meaning.
    Found(&'a Marker),
    /// Units that were numbered apart gave it these meanings, and a trace cannot tell them apart.
    Ambiguous(&'a [Marker]),
}

impl Lookup<'_> {
    /// How many words of payload follow the marker; `None` if its meanings disagree.
    pub fn payload_words(self) -> Option<u32> {
        match self {
            Lookup::Unknown => Some(0),
            Lookup::Found(marker) => Some(marker.payload_words),
            Lookup::Ambiguous(meanings) => {
                let words = meanings.first()?.payload_words;
                meanings.iter().all(|meaning| meaning.payload_words == words).then_some(words)
            }
        }
    }
}

/// The markers and kernels of a code object. `Display` writes the text, without the closing NUL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Funcmap {
    markers: BTreeMap<MarkerId, Vec<Marker>>,
    /// The kernels, in the order of their rows.
    pub kernels: Vec<Kernel>,
    /// The bytes that each lane of an address trace moves. AMD's pass does not record them, and its tools skip them.
    pub access_bytes: BTreeMap<MarkerId, u32>,
    /// The functions of which some calls may pass no marker, so that their counts are lower bounds. AMD's tools skip this.
    pub partial: BTreeSet<MarkerId>,
    /// Lanes per address trace (`W:`); the largest, if linked units differ.
    pub wave_size: Option<u32>,
    /// The clock that words carry (`M:`); the first, if linked units differ.
    pub clock: Option<ClockLayout>,
    /// Linked units with markers disagree on the clock, so some words will be misread.
    pub mixed_clocks: bool,
    /// Rows that could not be read. Rows of a kind unknown to this version are skipped and not listed.
    pub malformed_rows: Vec<String>,
}

impl Funcmap {
    /// Reads a section: one NUL-terminated map for each unit that was linked. Whatever is sound is kept.
    pub fn parse(section: &[u8]) -> Self {
        text::parse(&String::from_utf8_lossy(section))
    }

    /// Gives `id` a meaning. A second, different meaning makes it ambiguous.
    pub fn insert(&mut self, id: MarkerId, marker: Marker) {
        let meanings = self.markers.entry(id).or_default();
        if let Err(place) = meanings.binary_search(&marker) {
            meanings.insert(place, marker);
        }
    }

    /// What `id` stands for.
    pub fn lookup(&self, id: MarkerId) -> Lookup<'_> {
        match self.markers.get(&id).map(Vec::as_slice) {
            None => Lookup::Unknown,
            Some([marker]) => Lookup::Found(marker),
            Some(meanings) => Lookup::Ambiguous(meanings),
        }
    }

    /// Every meaning of every ID, by rising ID.
    pub fn markers(&self) -> impl Iterator<Item = (MarkerId, &Marker)> {
        self.markers.iter().flat_map(|(&id, meanings)| meanings.iter().map(move |marker| (id, marker)))
    }

    /// The IDs with more than one meaning.
    pub fn collisions(&self) -> impl Iterator<Item = (MarkerId, &[Marker])> {
        self.markers.iter().filter(|(_, meanings)| meanings.len() > 1).map(|(&id, meanings)| (id, meanings.as_slice()))
    }

    /// The word in a value from the trace that is not payload.
    pub fn decode(&self, value: u32) -> Word {
        self.unpack(value).map_or(Word::from_bits(value), |(word, _)| word)
    }

    /// The word and clock sample in `value`, if it carries a clock. Exits and listed IDs do; numeric markers do not.
    pub fn unpack(&self, value: u32) -> Option<(Word, u32)> {
        let (word, clock) = self.clock?.unpack(value);
        (word == Word::EXIT || self.markers.contains_key(&word.id)).then_some((word, clock))
    }
}

#[cfg(test)]
mod tests {
    use alloc::{borrow::ToOwned, string::ToString};

    use super::*;

    fn marker(kind: MarkerKind, name: &str, source: Option<&str>, payload_words: u32) -> Marker {
        Marker { kind, name: name.to_owned(), source: source.map(str::to_owned), payload_words }
    }

    #[test]
    fn every_kind_of_row_is_read_and_written() {
        let text = "M:shader_clock_bits=12;shader_clock_shift=4\nW:64\nF:1:_Z1fv@a.hip:3\nR:1:calls=partial\nU:2:ns::phase\n\
                    P:3:addr_trace_load@a.h:5 -> a.hip:9\nR:3:extra_payload_count=130;access_bytes=16\nK:k\n\
                    K:main@a.hip:8\nK:bare\n";
        let map = Funcmap::parse(text.as_bytes());
        assert_eq!(map.lookup(MarkerId(1)), Lookup::Found(&marker(MarkerKind::Function, "_Z1fv", Some("a.hip:3"), 0)));
        assert_eq!(map.lookup(MarkerId(2)), Lookup::Found(&marker(MarkerKind::Scope, "ns::phase", None, 0)));
        let trace = marker(MarkerKind::Point, "addr_trace_load", Some("a.h:5 -> a.hip:9"), 130);
        assert_eq!(map.lookup(MarkerId(3)), Lookup::Found(&trace));
        assert_eq!(map.lookup(MarkerId(4)), Lookup::Unknown);
        assert_eq!(map.partial, [MarkerId(1)].into());
        assert_eq!(map.access_bytes[&MarkerId(3)], 16);
        assert_eq!((map.wave_size, map.clock), (Some(64), ClockLayout::new(12, 4)));
        assert_eq!(map.to_string(), text);
    }

    #[test]
    fn awkward_names_survive() {
        for name in ["a\nF:9:b", "me@host", "a:b", "nul\0", "end ", "\r", "\\x40", "\\x5c@", "C:\\xyz", "é\\", "\\x"] {
            let mut map = Funcmap::default();
            map.insert(MarkerId(1), marker(MarkerKind::Scope, name, Some(name), 0));
            map.kernels.push(Kernel { name: name.to_owned(), source: None });
            let text = map.to_string();
            assert_eq!(text.lines().count(), 2, "{text:?}");
            assert_eq!(Funcmap::parse(text.as_bytes()), map, "{text:?}");
        }
    }

    #[test]
    fn text_that_is_no_escape_is_left_alone() {
        let text = "U:1:a\\n \\x41 50%@C:\\x86\\me@home.c:1\n";
        let map = Funcmap::parse(text.as_bytes());
        let expected = marker(MarkerKind::Scope, "a\\n \\x41 50%", Some("C:\\x86\\me@home.c:1"), 0);
        assert_eq!(map.lookup(MarkerId(1)), Lookup::Found(&expected));
        assert_eq!(map.to_string(), text);
    }

    #[test]
    fn linked_units_collide_only_where_they_differ() {
        let map = Funcmap::parse(b"F:1:a\nU:2:same\nP:3:p\n\0\0F:1:b\nU:2:same\nR:3:extra_payload_count=1\nP:3:p\n\0");
        let collisions: Vec<_> = map.collisions().map(|(id, meanings)| (id.0, meanings.len())).collect();
        assert_eq!(collisions, [(1, 2), (3, 2)]);
        assert!(matches!(map.lookup(MarkerId(1)), Lookup::Ambiguous(_)));
        assert!(matches!(map.lookup(MarkerId(2)), Lookup::Found(_)));
    }

    #[test]
    fn a_repeated_map_reads_as_one() {
        assert_eq!(Funcmap::parse(b"F:1:a\nK:k\n\0F:1:a\nK:k\n\0"), Funcmap::parse(b"F:1:a\nK:k\n\0"));
    }

    #[test]
    fn units_may_disagree_on_the_clock() {
        let packed = "M:shader_clock_bits=8;shader_clock_shift=4\nF:1:a\n\0";
        let mixed = |other: &str| Funcmap::parse([packed, other].concat().as_bytes()).mixed_clocks;
        assert!(mixed("F:2:b\n\0"));
        assert!(!mixed(packed) && !mixed("K:k\n\0"));
    }

    #[test]
    fn bad_rows_are_listed_and_the_rest_kept() {
        let bad = [
            "F:x:a",
            "F:0:a",
            "F:1073741824:a",
            "U:4:",
            "M:shader_clock_bits=8",
            "W:7",
            "R:1:extra_payload_count=",
            "?",
        ];
        let map = Funcmap::parse([&bad.join("\n"), "\nZ:later\nR:1:later=2\nF:1:ok \r\n"].concat().as_bytes());
        assert_eq!(map.malformed_rows, bad);
        assert_eq!(map.to_string(), "F:1:ok\n");
    }

    #[test]
    fn numeric_markers_carry_no_clock() {
        let map = Funcmap::parse(b"M:shader_clock_bits=12;shader_clock_shift=4\nF:1:f\n");
        assert_eq!(map.unpack(0xabc0_0006), Some((Word::enter(MarkerId(1)), 0xabc0)));
        assert_eq!(map.decode(0xabc0_0001), Word::EXIT);
        assert_eq!(map.decode(0xabc0_000a), Word::enter(MarkerId(0x2af0_0002)));
    }
}

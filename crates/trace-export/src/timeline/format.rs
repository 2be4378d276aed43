//! What a timeline is made of, whatever its file format.

use serde::Serialize;

use super::TimeUnit;
use super::blocks::Compress;

/// One level of the tree of tracks.
#[derive(Clone, Debug)]
pub(super) struct Level {
    /// Unique in the timeline and never 0. Siblings are shown in the order of their IDs.
    pub id: u32,
    pub name: String,
    /// What stands for it in the name of a track below it. It may be empty.
    pub brief: String,
}

impl Level {
    pub fn new(id: u32, name: String) -> Level {
        Level { id, brief: name.clone(), name }
    }
}

/// What a track holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Slices,
    Counter,
}

/// A declared track.
#[derive(Clone, Copy, Debug)]
pub(super) struct Track {
    pub id: u32,
    pub parent: u32,
}

/// What the events of one function, scope or point have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct Label<'a> {
    pub name: &'a str,
    pub category: &'a str,
    /// `file:line`.
    pub source: Option<&'a marker_resolver::Location>,
}

impl<'a> Label<'a> {
    pub fn new(name: &'a str, category: &'a str) -> Self {
        Label { name, category, source: None }
    }
}

/// Counts the labels of one [`Format`] from 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct LabelId(pub u32);

/// A fact about one event. A slice has those of its beginning and those of its end.
pub(super) type Detail<'a> = (&'static str, Value<'a>);

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Value<'a> {
    Number(u64),
    Text(&'a str),
    Words(&'a [u32]),
}

/// Encodes one part of a timeline. Parts are independent, and joined between a prologue and an epilogue.
///
/// Times are nanoseconds, or cycles that pose as such.
pub(super) trait Format: Send {
    const COMPRESS: Option<Compress>;

    fn prologue(unit: TimeUnit) -> Vec<u8>;
    fn epilogue() -> &'static [u8];

    fn new(part: usize) -> Self;
    /// What has been encoded so far, for the caller to drain.
    fn bytes(&mut self) -> &mut Vec<u8>;

    /// Declares the last of `levels`, of which there are at least two, and the groups above it.
    fn track(&mut self, levels: &[Level], content: Content);
    fn label(&mut self, label: Label<'_>) -> LabelId;

    fn begin(&mut self, track: Track, time: u64, label: LabelId, details: &[Detail<'_>]);
    /// Begins a slice named `trip NUMBER`. A loop can have millions, so they get no labels.
    fn begin_trip(&mut self, track: Track, time: u64, number: u32);
    /// Ends the innermost open slice.
    fn end(&mut self, track: Track, time: u64, details: &[Detail<'_>]);
    fn instant(&mut self, track: Track, time: u64, label: LabelId, details: &[Detail<'_>]);
    /// From `time` on, the counter that `label` names has `value`, in `unit`.
    fn count(&mut self, track: Track, time: u64, label: LabelId, unit: &'static str, value: u32);
}

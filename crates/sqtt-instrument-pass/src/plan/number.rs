//! Choosing the IDs that go into the trace.

use std::cmp::Reverse;

use marker_format::{ClockLayout, Marker, MarkerId, Word};
use rustc_hash::FxHashSet;

pub const OUT_OF_IDS: &str = "there are more markers than IDs: lower SQTT_SHADER_CLOCK_BITS";

/// The distinct IDs in `emissions`, busiest first and then by ID. The first 63 fit `s_ttracedata_imm`.
pub fn busiest_first(emissions: impl Iterator<Item = MarkerId>) -> Vec<MarkerId> {
    let mut ids: Vec<_> = emissions.collect();
    ids.sort_unstable();
    let mut runs: Vec<_> = ids.chunk_by(PartialEq::eq).collect();
    runs.sort_by_key(|run| Reverse(run.len()));
    runs.into_iter().map(|run| run[0]).collect()
}

/// Hands out IDs that no other marker has.
///
/// Small IDs are compact ones and the user's numeric markers. The upper half is for hashed IDs, and for compact ones
/// when the user's numbers are not known until the program runs.
pub struct Numbering {
    /// One more than the largest ID.
    end: u32,
    next: u32,
    taken: FxHashSet<u32>,
    /// Hashes keep markers apart from those of other units; this name keeps apart two that look alike in this one.
    unit: Option<String>,
}

impl Numbering {
    /// Counts from 1, or hashes if given the name of a unit that will be linked with others.
    pub fn new(clock: Option<ClockLayout>, unit: Option<String>) -> Self {
        let end = 1 << clock.map_or(MarkerId::BITS, ClockLayout::id_bits);
        Self { end, next: 1, taken: FxHashSet::default(), unit }
    }

    /// Keeps clear of a numeric marker, given its word if that is a constant.
    pub fn avoid(&mut self, word: Option<u32>) {
        match word {
            // A reader cannot tell the upper bits of a numeric ID from a clock.
            Some(word) => _ = self.taken.insert(Word::from_bits(word).id.0 % self.end),
            None => self.next = self.end / 2,
        }
    }

    /// The ID for the row of `marker`; `None` when they have run out.
    pub fn assign(&mut self, marker: &Marker, access_bytes: Option<u32>) -> Option<MarkerId> {
        let id = match &self.unit {
            None => {
                let id = (self.next..self.end).find(|id| !self.taken.contains(id))?;
                self.next = id + 1;
                id
            }
            Some(unit) => {
                let half = self.end / 2;
                let source = marker.source.as_deref().unwrap_or_default();
                let (kind, words, bytes) = (marker.kind as u8, marker.payload_words, access_bytes.unwrap_or(0));
                let key = format!("{kind}\0{}\0{source}\0{words}\0{bytes}", marker.name);
                let shared = half + hash(&key) % half;
                // Memory operations on one line look alike, so clashes are common and must not cost a search.
                let own = hash(&format!("{key}\0{unit}\0{}", self.taken.len())) % half;
                let others = (0..half).map(|step| half + (own + step) % half);
                [shared].into_iter().chain(others).find(|id| !self.taken.contains(id))?
            }
        };
        self.taken.insert(id);
        Some(MarkerId(id))
    }
}

/// FNV-1a, folded. It is spelled out because units built by different versions of the plugin should agree.
fn hash(text: &str) -> u32 {
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    (hash ^ (hash >> 32)) as u32
}

#[cfg(test)]
mod tests {
    use marker_format::MarkerKind;

    use super::*;

    fn assign(numbering: &mut Numbering, names: &[&str]) -> Vec<Option<u32>> {
        let marker = |name: &str| Marker { kind: MarkerKind::Scope, name: name.into(), source: None, payload_words: 0 };
        names.iter().map(|name| numbering.assign(&marker(name), None).map(|id| id.0)).collect()
    }

    #[test]
    fn ties_keep_their_order() {
        let order = busiest_first([9, 4, 7, 2, 7, 9, 7].into_iter().map(MarkerId));
        assert_eq!(order, [7, 9, 2, 4].map(MarkerId));
    }

    #[test]
    fn compact_ids_step_around_numeric_markers() {
        let mut numbering = Numbering::new(None, None);
        numbering.avoid(Some(Word::enter(MarkerId(2)).to_bits()));
        assert_eq!(assign(&mut numbering, &["a", "b"]), [Some(1), Some(3)]);
    }

    #[test]
    fn a_number_known_only_at_run_time_gets_the_lower_half() {
        let mut numbering = Numbering::new(None, None);
        numbering.avoid(None);
        assert_eq!(assign(&mut numbering, &["a"]), [Some(1 << 29)]);
    }

    #[test]
    fn units_agree_on_a_hash_and_differ_on_its_repeats() {
        let one = assign(&mut Numbering::new(None, Some("a.hip".into())), &["x", "y", "y"]);
        let other = assign(&mut Numbering::new(None, Some("b.hip".into())), &["z", "y", "y"]);
        assert_eq!(one[1], other[1]);
        let distinct: FxHashSet<_> = one.iter().chain(&other).map(|id| id.unwrap()).collect();
        assert!(distinct.len() == 5 && distinct.iter().all(|id| (1 << 29..1 << 30).contains(id)));
    }

    #[test]
    fn a_wide_clock_leaves_few_ids() {
        let clock = ClockLayout::new(28, 0);
        let mut numbering = Numbering::new(clock, None);
        numbering.avoid(Some(Word::point(MarkerId(4 + 2)).to_bits()));
        assert_eq!(assign(&mut numbering, &["a", "b", "c"]), [Some(1), Some(3), None]);
        assert_eq!(assign(&mut Numbering::new(clock, Some("a".into())), &["a", "b", "c"])[2], None);
    }
}

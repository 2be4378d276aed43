//! Which functions get markers before optimisation, and which keep them after it.

use super::{filter, growth::Growth};

/// What the early stage did with a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Placeholders that the optimiser must respect.
    Firm,
    /// Probes that the optimiser ignores, for a function that will probably be pruned.
    Tentative,
    /// Nothing yet: it is never inlined, so its markers can wait.
    Deferred,
    TooSmall,
    Filtered,
    Musttail,
    /// Naked, or a coroutine: its code is not entered and left like a function's.
    NoFrame,
    /// It opens or closes a scope for its caller, so markers of its own would not nest.
    PassesScope,
    /// See [`folds_away`].
    FoldsAway,
    /// It calls a variant of itself: see [`are_variants`].
    Forwards,
}

impl Placement {
    /// Indexed by discriminant, for the ledger.
    pub const ALL: [Self; 10] = [
        Self::Firm,
        Self::Tentative,
        Self::Deferred,
        Self::TooSmall,
        Self::Filtered,
        Self::Musttail,
        Self::NoFrame,
        Self::PassesScope,
        Self::FoldsAway,
        Self::Forwards,
    ];

    /// Whether the late stage has a decision to make.
    pub fn is_candidate(self) -> bool {
        matches!(self, Self::Firm | Self::Tentative | Self::Deferred)
    }
}

/// Whether `symbol` is behind HIP's or OpenCL's thread indices or barriers. These are large only because they switch on
/// an argument that is always constant; once inlined they are an instruction or two, and not worth a marker.
pub fn folds_away(symbol: &str) -> bool {
    const OPENCL_QUERIES: [&str; 8] = [
        "_Z13get_global_idj",
        "_Z15get_global_sizej",
        "_Z17get_global_offsetj",
        "_Z12get_local_idj",
        "_Z14get_local_sizej",
        "_Z23get_enqueued_local_sizej",
        "_Z12get_group_idj",
        "_Z14get_num_groupsj",
    ];
    symbol.starts_with("__ockl_get_")
        || OPENCL_QUERIES.contains(&symbol)
        || ["atomic_work_item_fence", "work_group_barrier"].iter().any(|sync| symbol.contains(sync))
}

/// Whether two symbols are one C++ constructor or destructor, which the ABI splits into `C1` and `C2`, or `D0` to `D2`.
/// They share a name and a line, so marking one that calls another would count each call twice.
pub fn are_variants(one: &str, other: &str) -> bool {
    let (left, right) = (one.as_bytes(), other.as_bytes());
    let Some(at) = left.iter().zip(right).position(|(left, right)| left != right) else { return false };
    one.starts_with("_Z")
        && matches!(left[..at], [.., b'C' | b'D'] | [.., b'C', b'I'])
        && left[at + 1..] == right[at + 1..]
        && filter::readable(one) == filter::readable(other)
}

/// What the optimiser will do with a function's own body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It stays, and is copied nowhere.
    NeverInlined,
    /// It stays for other units to call, and may be copied too.
    Exported,
    /// It goes if every call is inlined.
    MayVanish,
    /// Every call is inlined, and then it goes.
    Vanishes,
}

/// Chooses the least disturbing way to mark a function that could be kept.
///
/// On a CPU, counts are those of the source, so nothing is left to the optimiser's mercy.
pub fn place(size: u32, growth: Growth, fate: Fate, limit: u32, on_gpu: bool) -> Placement {
    match fate {
        Fate::NeverInlined if on_gpu => Placement::Deferred,
        _ if size > limit => Placement::Firm,
        Fate::Vanishes => Placement::TooSmall,
        _ if growth.at_most <= limit => Placement::TooSmall,
        Fate::Exported if growth.likely > limit => Placement::Firm,
        _ if on_gpu => Placement::Tentative,
        _ => Placement::Firm,
    }
}

/// The size that a function is judged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// It was inlined everywhere, so only its size before optimisation is known.
    BeforeInlining(u32),
    /// It survives. Clones share their markers, so the smallest one decides for all.
    Optimised(u32),
}

impl Size {
    /// Takes note of a surviving copy.
    pub fn with_survivor(self, size: u32) -> Self {
        match self {
            Self::BeforeInlining(_) => Self::Optimised(size),
            Self::Optimised(smallest) => Self::Optimised(smallest.min(size)),
        }
    }

    pub fn exceeds(self, limit: u32) -> bool {
        let (Self::BeforeInlining(size) | Self::Optimised(size)) = self;
        size > limit
    }
}

#[cfg(test)]
mod tests {
    use super::{Fate::*, Placement::*, *};

    #[test]
    fn only_likely_keepers_get_in_the_optimisers_way() {
        for (size, likely, at_most, fate, on_gpu, on_cpu) in [
            (11, 11, 11, Vanishes, Firm, Firm),
            (10, 10, 10, Exported, TooSmall, TooSmall),
            (10, 99, 99, Vanishes, TooSmall, TooSmall),
            (5, 5, 99, Exported, Tentative, Firm),
            (5, 99, 99, MayVanish, Tentative, Firm),
            (5, 99, 99, Exported, Firm, Firm),
            (99, 99, 99, NeverInlined, Deferred, Firm),
        ] {
            let placed = [true, false].map(|gpu| place(size, Growth { likely, at_most }, fate, 10, gpu));
            assert_eq!(placed, [on_gpu, on_cpu], "{size} {likely} {at_most} {fate:?}");
        }
    }

    #[test]
    fn survivors_are_judged_after_optimisation_and_clones_together() {
        assert!(Size::BeforeInlining(11).exceeds(10) && !Size::BeforeInlining(10).exceeds(10));
        assert!(Size::BeforeInlining(1).with_survivor(11).exceeds(10));
        assert!(!Size::BeforeInlining(99).with_survivor(10).exceeds(10));
        assert!(!Size::BeforeInlining(99).with_survivor(4).with_survivor(50).exceeds(10));
    }

    #[test]
    fn only_the_runtimes_own_functions_fold_away() {
        for symbol in
            ["__ockl_get_local_size", "_Z13get_global_idj", "__atomic_work_item_fence", "_ZL20__work_group_barrierj"]
        {
            assert!(folds_away(symbol), "{symbol}");
        }
        for symbol in ["__ocml_exp_f32", "get_local_tile", "_Z14get_local_tilePfj", "_Z16get_global_indexj"] {
            assert!(!folds_away(symbol), "{symbol}");
        }
    }

    #[test]
    fn variants_differ_only_in_their_abi_code() {
        assert!(are_variants("_ZN1DD0Ev", "_ZN1DD2Ev") && are_variants("_ZN1DC1Ei", "_ZN1DC2Ei"));
        assert!(
            !are_variants("_ZN1DD2Ev", "_ZN1BD2Ev")
                && !are_variants("_Z2D0v", "_Z2D1v")
                && !are_variants("_Z1fv", "_Z1fv")
        );
    }

    #[test]
    fn placements_are_listed_in_order() {
        assert!(Placement::ALL.iter().enumerate().all(|(index, &placement)| placement as usize == index));
    }
}

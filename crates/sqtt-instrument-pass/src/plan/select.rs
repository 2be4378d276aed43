//! Which functions get markers, and why the others do not.

use super::filter;

/// What the early stage did with a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Marked,
    TooSmall,
    /// `auto` found it not worth marking.
    TellsLittle,
    /// `auto` would have marked it, but for the cost.
    OverBudget,
    Filtered,
    /// It is `no_instrument_function`.
    OptedOut,
    Musttail,
    /// On a GPU, it ends in an indirect call that has to stay a jump.
    Dispatches,
    /// Naked, or a coroutine: its code is not entered and left like a function's.
    NoFrame,
    /// It opens or closes a scope for its caller, so markers of its own would not nest.
    PassesScope,
    /// See [`folds_away`].
    FoldsAway,
    /// It calls a variant of itself: see [`are_variants`].
    Forwards,
}

impl Outcome {
    /// Indexed by discriminant, for the ledger.
    pub const ALL: [Self; 12] = [
        Self::Marked,
        Self::TooSmall,
        Self::TellsLittle,
        Self::OverBudget,
        Self::Filtered,
        Self::OptedOut,
        Self::Musttail,
        Self::Dispatches,
        Self::NoFrame,
        Self::PassesScope,
        Self::FoldsAway,
        Self::Forwards,
    ];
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

/// The size that a function is judged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    BeforeInlining(u32),
    Optimised(u32),
}

impl Size {
    /// `optimised` gives the size in a plain build, if the function survives there.
    ///
    /// A function that is `shared` with other units is as large in each before optimisation, whatever becomes of it
    /// then. So if that size passes the limit it decides, and every unit marks the function.
    pub fn judged(before: u32, limit: u32, shared: bool, optimised: impl FnOnce() -> Option<u32>) -> Self {
        let is_settled = before > limit && (shared || limit == 0);
        if is_settled { None } else { optimised() }.map_or(Self::BeforeInlining(before), Self::Optimised)
    }

    pub fn value(self) -> u32 {
        let (Self::BeforeInlining(size) | Self::Optimised(size)) = self;
        size
    }

    pub fn exceeds(self, limit: u32) -> bool {
        self.value() > limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_survivor_is_judged_after_optimisation_unless_other_units_must_agree() {
        for (before, optimised, shared, marked) in [
            (11, None, false, true),
            (10, None, false, false),
            (1, Some(11), false, true),
            (99, Some(10), false, false),
            (99, Some(10), true, true),
            (1, Some(11), true, true),
        ] {
            assert_eq!(
                Size::judged(before, 10, shared, || optimised).exceeds(10),
                marked,
                "{before} {optimised:?} {shared}"
            );
        }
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
    fn outcomes_are_listed_in_order() {
        assert!(Outcome::ALL.iter().enumerate().all(|(index, &outcome)| outcome as usize == index));
    }
}

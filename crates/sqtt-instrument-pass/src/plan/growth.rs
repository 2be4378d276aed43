//! How large a function may become once it is optimised.
//!
//! A function that cannot reach the threshold needs no trial compilation to say so.

use super::graph;

/// Unrolling and vectorising multiply a function by about this much at most...
const LOOP_FACTOR: u32 = 32;
/// ...and stop at about this many instructions a loop.
const LOOP_LIMIT: u32 = 4000;
/// The inliner copies nothing much larger than this, unless the copy replaces the original.
const INLINE_LIMIT: u32 = 1000;

/// When calls to a function are inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    Never,
    IfSmall,
    /// It is `always_inline`, or has one caller.
    AtAnySize,
}

/// A function before optimisation.
pub struct Shape {
    pub size: u32,
    /// Loops, and indirect calls, which may turn into any amount of code.
    pub loops: u32,
    /// One index for each call to a function of the same module.
    pub callees: Vec<usize>,
    pub inlining: Inlining,
}

/// For each function, its size with its callees inlined and its loops unrolled.
pub fn largest_sizes(shapes: &[Shape]) -> Vec<u32> {
    let mut known: Vec<Option<u32>> = vec![None; shapes.len()];
    for function in graph::callees_first(&shapes.iter().map(|shape| &shape.callees).collect::<Vec<_>>()) {
        let shape = &shapes[function];
        let (mut size, mut loops) = (shape.size, shape.loops);
        for &callee in &shape.callees {
            let limit = match shapes[callee].inlining {
                Inlining::Never => 0,
                Inlining::IfSmall => INLINE_LIMIT,
                Inlining::AtAnySize => u32::MAX,
            };
            // A callee not yet known is on a cycle with this function, and recursion may become a loop.
            loops += u32::from(known[callee].is_none());
            size = size.saturating_add(known[callee].unwrap_or(shapes[callee].size).min(limit));
        }
        known[function] =
            Some(size.saturating_mul(LOOP_FACTOR).min(size.saturating_add(loops.saturating_mul(LOOP_LIMIT))));
    }
    known.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(size: u32, loops: u32, callees: &[usize], inlining: Inlining) -> Shape {
        Shape { size, loops, callees: callees.to_vec(), inlining }
    }

    #[test]
    fn a_function_grows_by_what_can_be_inlined_and_unrolled() {
        let shapes = [
            shape(3, 0, &[1, 1, 2, 3], Inlining::IfSmall),
            shape(10, 1, &[], Inlining::IfSmall),
            shape(500, 0, &[], Inlining::Never),
            shape(5000, 0, &[], Inlining::IfSmall),
        ];
        assert_eq!(largest_sizes(&shapes), [1643, 320, 500, 5000]);
    }

    #[test]
    fn recursion_counts_as_a_loop() {
        assert_eq!(largest_sizes(&[shape(5, 0, &[0], Inlining::Never)]), [160]);
    }

    #[test]
    fn a_deep_doubling_chain_neither_overflows_nor_recurses() {
        let mut shapes: Vec<_> = (1..100_000).map(|next| shape(1, 0, &[next, next], Inlining::AtAnySize)).collect();
        shapes.push(shape(1, 0, &[], Inlining::AtAnySize));
        assert_eq!(largest_sizes(&shapes)[0], u32::MAX);
    }
}

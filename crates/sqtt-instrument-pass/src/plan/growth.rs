//! How large a function may become once it is optimised.
//!
//! Functions are marked before optimisation but judged after it, and a marker that is later removed has already been in
//! the optimiser's way. So a function that cannot reach the threshold is best not marked at all.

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

/// Estimates of a function's size after optimisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Growth {
    /// With its callees inlined.
    pub likely: u32,
    /// With its loops unrolled as well.
    pub at_most: u32,
}

/// Every function after those that it calls, as far as recursion allows.
pub fn callees_first(callees: &[&[usize]]) -> Vec<usize> {
    let mut order = Vec::with_capacity(callees.len());
    let mut seen = vec![false; callees.len()];
    for root in 0..callees.len() {
        if std::mem::replace(&mut seen[root], true) {
            continue;
        }
        let mut path = vec![(root, callees[root].iter())];
        while let Some((function, unvisited)) = path.last_mut() {
            match unvisited.find(|&&callee| !std::mem::replace(&mut seen[callee], true)) {
                Some(&callee) => path.push((callee, callees[callee].iter())),
                None => {
                    order.push(*function);
                    path.pop();
                }
            }
        }
    }
    order
}

/// The estimates for each function.
pub fn estimate(shapes: &[Shape]) -> Vec<Growth> {
    let mut known: Vec<Option<Growth>> = vec![None; shapes.len()];
    for function in callees_first(&shapes.iter().map(|shape| &shape.callees[..]).collect::<Vec<_>>()) {
        let shape = &shapes[function];
        let (mut likely, mut at_most, mut loops) = (shape.size, shape.size, shape.loops);
        for &callee in &shape.callees {
            let limit = match shapes[callee].inlining {
                Inlining::Never => 0,
                Inlining::IfSmall => INLINE_LIMIT,
                Inlining::AtAnySize => u32::MAX,
            };
            // A callee not yet known is on a cycle with this function, and recursion may become a loop.
            loops += u32::from(known[callee].is_none());
            let size = shapes[callee].size;
            let callee = known[callee].unwrap_or(Growth { likely: size, at_most: size });
            likely = likely.saturating_add(callee.likely.min(limit));
            at_most = at_most.saturating_add(callee.at_most.min(limit));
        }
        let unrolled =
            at_most.saturating_mul(LOOP_FACTOR).min(at_most.saturating_add(loops.saturating_mul(LOOP_LIMIT)));
        known[function] = Some(Growth { likely, at_most: unrolled });
    }
    known.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(size: u32, loops: u32, callees: &[usize], inlining: Inlining) -> Shape {
        Shape { size, loops, callees: callees.to_vec(), inlining }
    }

    fn sizes(shapes: &[Shape]) -> Vec<(u32, u32)> {
        estimate(shapes).iter().map(|growth| (growth.likely, growth.at_most)).collect()
    }

    #[test]
    fn a_function_grows_by_what_can_be_inlined_and_unrolled() {
        let shapes = [
            shape(3, 0, &[1, 1, 2, 3], Inlining::IfSmall),
            shape(10, 1, &[], Inlining::IfSmall),
            shape(500, 0, &[], Inlining::Never),
            shape(5000, 0, &[], Inlining::IfSmall),
        ];
        assert_eq!(sizes(&shapes), [(1023, 1643), (10, 320), (500, 500), (5000, 5000)]);
    }

    #[test]
    fn recursion_counts_as_a_loop() {
        assert_eq!(sizes(&[shape(5, 0, &[0], Inlining::Never)]), [(5, 160)]);
    }

    #[test]
    fn a_deep_doubling_chain_neither_overflows_nor_recurses() {
        let mut shapes: Vec<_> = (1..100_000).map(|next| shape(1, 0, &[next, next], Inlining::AtAnySize)).collect();
        shapes.push(shape(1, 0, &[], Inlining::AtAnySize));
        assert_eq!(sizes(&shapes)[0], (u32::MAX, u32::MAX));
    }
}

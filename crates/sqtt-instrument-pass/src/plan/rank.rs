//! Which functions tell the most about a kernel, for `auto`.

use std::cmp::Reverse;

use super::{filter, graph, growth::Shape, listing::ASSUMED_TRIPS};

/// A function that does less than this, in the units of `cost:N`, is hardly longer than its markers.
const LEAST_WORK: u32 = 50;
/// A recorded call costs a CPU about as much as this many instructions.
const LEAST_SIZE_ON_CPU: u32 = 100;

/// What a function is to the reader of a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Kernel,
    Named,
    /// A lambda, or a template that only runs one, such as an unrolled `for`.
    Lambda,
    /// It cannot be marked, or is the runtime's.
    Unmarked,
}

impl Role {
    pub fn of_symbol(symbol: &str) -> Self {
        let name = filter::short(symbol);
        if name.starts_with("__") || name.starts_with("std::") {
            Self::Unmarked
        } else if filter::involves_lambda(symbol) {
            Self::Lambda
        } else {
            Self::Named
        }
    }
}

/// For each function that is worth marking, its place in the order of preference, from 0.
///
/// Named functions come before lambdas, and those that do more work before those that do less, which puts callers
/// before their callees. A lambda counts only outside all others, and no function that is nearly all of its one caller.
pub fn ranks(shapes: &[Shape], roles: &[Role]) -> Vec<Option<u32>> {
    let order = graph::callees_first(&shapes.iter().map(|shape| &shape.callees).collect::<Vec<_>>());
    let mut work = vec![0u32; shapes.len()];
    for &function in &order {
        let shape = &shapes[function];
        let once = shape.callees.iter().fold(shape.size, |sum, &callee| sum.saturating_add(work[callee]));
        work[function] = once.saturating_mul(if shape.loops > 0 { ASSUMED_TRIPS } else { 1 });
    }

    // The most work of any candidate that directly encloses each function, or MAX if some call has none around it.
    let mut enclosing: Vec<Option<u32>> = vec![None; shapes.len()];
    let mut candidates = Vec::new();
    for &function in order.iter().rev() {
        let (around, own) = (enclosing[function].unwrap_or(u32::MAX), work[function]);
        let is_candidate = own >= LEAST_WORK
            && match roles[function] {
                Role::Named => own < around / 10 * 9 || around == u32::MAX,
                Role::Lambda => around == u32::MAX,
                Role::Kernel | Role::Unmarked => false,
            };
        candidates.extend(is_candidate.then_some(function));
        let passed_on = if is_candidate { own.min(u32::MAX - 1) } else { around };
        for &callee in &shapes[function].callees {
            enclosing[callee] = enclosing[callee].max(Some(passed_on));
        }
    }
    candidates.sort_by_key(|&function| (roles[function] == Role::Lambda, Reverse(work[function])));
    let mut ranks = vec![None; shapes.len()];
    candidates.into_iter().zip(0..).for_each(|(function, rank)| ranks[function] = Some(rank));
    ranks
}

/// On a CPU, which has no budget, only a function's own body decides, so that all units agree.
pub fn suits_cpu(shape: &Shape, role: Role) -> bool {
    role == Role::Named && (shape.loops > 0 || shape.size > LEAST_SIZE_ON_CPU)
}

#[cfg(test)]
mod tests {
    use super::{Role::*, *};
    use crate::plan::growth::Inlining;

    fn ranked(functions: &[(Role, u32, &[usize])]) -> Vec<Option<u32>> {
        let shape = |&(_, size, callees): &(Role, u32, &[usize])| Shape {
            size,
            loops: 0,
            callees: callees.to_vec(),
            inlining: Inlining::IfSmall,
        };
        ranks(&functions.iter().map(shape).collect::<Vec<_>>(), &functions.iter().map(|f| f.0).collect::<Vec<_>>())
    }

    #[test]
    fn outer_named_functions_come_first_and_inner_lambdas_never() {
        let functions: [(Role, u32, &[usize]); 6] = [
            (Kernel, 5, &[1, 2]),
            (Lambda, 900, &[]),
            (Named, 5, &[3]),
            (Lambda, 5, &[4, 4, 5]),
            (Named, 60, &[]),
            (Named, 9, &[]),
        ];
        assert_eq!(ranked(&functions), [None, Some(2), Some(0), None, Some(1), None]);
    }

    #[test]
    fn the_body_of_a_thin_wrapper_tells_nothing_more() {
        assert_eq!(ranked(&[(Kernel, 5, &[1]), (Named, 3, &[2]), (Named, 200, &[])]), [None, Some(0), None]);
        assert_eq!(ranked(&[(Kernel, 5, &[1, 2]), (Named, 3, &[2]), (Named, 200, &[])]), [None, Some(0), Some(1)]);
    }
}

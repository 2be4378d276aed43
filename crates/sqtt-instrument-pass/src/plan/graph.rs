//! Walks over a call graph, given as the callees of each function.

/// Every function after those that it calls, as far as recursion allows.
pub fn callees_first(callees: &[impl AsRef<[usize]>]) -> Vec<usize> {
    let mut order = Vec::with_capacity(callees.len());
    let mut seen = vec![false; callees.len()];
    for root in 0..callees.len() {
        if std::mem::replace(&mut seen[root], true) {
            continue;
        }
        let mut path = vec![(root, callees[root].as_ref().iter())];
        while let Some((function, unvisited)) = path.last_mut() {
            match unvisited.find(|&&callee| !std::mem::replace(&mut seen[callee], true)) {
                Some(&callee) => path.push((callee, callees[callee].as_ref().iter())),
                None => {
                    order.push(*function);
                    path.pop();
                }
            }
        }
    }
    order
}

/// A number for each function, which two share just if each can reach the other. This is Kosaraju's algorithm.
pub fn components(callees: &[Vec<usize>]) -> Vec<usize> {
    let mut callers = vec![Vec::new(); callees.len()];
    for (caller, callees) in callees.iter().enumerate() {
        callees.iter().for_each(|&callee| callers[callee].push(caller));
    }
    let mut components = vec![None; callees.len()];
    for root in callees_first(callees).into_iter().rev() {
        let mut pending = vec![root];
        while let Some(function) = pending.pop() {
            if components[function].is_none() {
                components[function] = Some(root);
                pending.extend(&callers[function]);
            }
        }
    }
    components.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_on_one_cycle_share_a_component() {
        let found = components(&[vec![1], vec![2, 4], vec![1, 3], vec![3], vec![]]);
        let together = |one: usize| (0..5).filter(|&other| found[other] == found[one]).collect::<Vec<_>>();
        assert_eq!([0, 1, 3, 4].map(together), [vec![0], vec![1, 2], vec![3], vec![4]]);
    }
}

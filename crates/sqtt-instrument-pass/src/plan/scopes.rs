//! Pairing a function's enters with its exits.
//!
//! The source balances its scopes for each lane, but a trace follows the wave, which runs every arm that any lane takes.
//! One enter with one exit is balanced for the wave too. A scope with more of either is not.

/// A marker, with the caller's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Enter(usize),
    Exit(usize),
}

/// A basic block. The first is the entry.
#[derive(Default)]
pub struct Block {
    pub steps: Vec<Step>,
    pub successors: Vec<usize>,
    pub returns: bool,
}

/// What a call does to its caller's scopes: it closes some, then opens some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    pub closes: usize,
    pub opens: usize,
}

/// The result of [`pair`].
#[derive(Debug, PartialEq, Eq)]
pub struct Pairing {
    /// `None` if it depends on the path taken.
    pub effect: Option<Effect>,
    /// The markers of each scope that has several enters or exits, by number. Empty if paths disagree on what is open.
    pub forked: Vec<Vec<usize>>,
}

/// Union-find over marker numbers.
struct Groups(Vec<usize>);

impl Groups {
    fn root(&mut self, mut marker: usize) -> usize {
        while self.0[marker] != marker {
            self.0[marker] = self.0[self.0[marker]];
            marker = self.0[marker];
        }
        marker
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one.max(other)] = one.min(other);
    }
}

/// The scopes at one point of a path.
#[derive(Clone, Default)]
struct Open {
    closed_for_caller: usize,
    enters: Vec<usize>,
}

impl Open {
    fn effect(&self) -> Effect {
        Effect { closes: self.closed_for_caller, opens: self.enters.len() }
    }
}

/// Pairs the markers, which are numbered below `count`.
pub fn pair(blocks: &[Block], count: usize) -> Pairing {
    let leads_to_marker = leads_to(blocks, |block| !block.steps.is_empty());
    let leads_to_return = leads_to(blocks, |block| block.returns);
    let mut groups = Groups((0..count).collect());
    let mut on_entry: Vec<Option<Open>> = vec![None; blocks.len()];
    let (mut effect, mut same_effect) = (None, true);
    let mut pending = vec![(0, Open::default())];
    while let Some((index, mut open)) = pending.pop() {
        if let Some(first) = &on_entry[index] {
            if first.effect() != open.effect() {
                if leads_to_marker[index] {
                    return Pairing { effect: None, forked: Vec::new() };
                }
                same_effect &= !leads_to_return[index];
            } else if leads_to_marker[index] {
                first.enters.iter().zip(&open.enters).for_each(|(&one, &other)| groups.join(one, other));
            }
            continue;
        }
        on_entry[index] = Some(open.clone());
        for &step in &blocks[index].steps {
            match step {
                Step::Enter(enter) => open.enters.push(enter),
                Step::Exit(exit) => match open.enters.pop() {
                    Some(enter) => groups.join(enter, exit),
                    None => open.closed_for_caller += 1,
                },
            }
        }
        if blocks[index].returns {
            same_effect &= *effect.get_or_insert(open.effect()) == open.effect();
        }
        pending.extend(blocks[index].successors.iter().map(|&next| (next, open.clone())));
    }
    let mut forked = vec![Vec::new(); count];
    (0..count).for_each(|marker| forked[groups.root(marker)].push(marker));
    forked.retain(|group| group.len() > 2);
    Pairing { effect: same_effect.then(|| effect.unwrap_or_default()), forked }
}

/// For each block, whether it is or can reach a `goal`.
fn leads_to(blocks: &[Block], goal: impl Fn(&Block) -> bool) -> Vec<bool> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        block.successors.iter().for_each(|&next| predecessors[next].push(index));
    }
    let mut leads = vec![false; blocks.len()];
    let mut pending: Vec<_> = (0..blocks.len()).filter(|&index| goal(&blocks[index])).collect();
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut leads[index], true) {
            pending.extend(&predecessors[index]);
        }
    }
    leads
}

/// What calling a function does to the caller's scopes, as well as can be told.
///
/// Where paths differ, one that both enters and exits is taken to do so under matching conditions.
pub fn likely_effect(blocks: &[Block], count: usize) -> Effect {
    pair(blocks, count).effect.unwrap_or_else(|| {
        let any = |wanted: fn(&Step) -> bool| blocks.iter().flat_map(|block| &block.steps).any(wanted);
        let (enters, exits) = (any(|step| matches!(step, Step::Enter(_))), any(|step| matches!(step, Step::Exit(_))));
        Effect { closes: usize::from(!enters), opens: usize::from(!exits) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Blocks apart by spaces: `(` enters, `)` exits, a digit is a successor and `r` returns.
    fn parse(function: &str) -> (Vec<Block>, usize) {
        let mut count = 0;
        let block = |text: &str| {
            let mut block = Block::default();
            for character in text.chars() {
                match character {
                    '(' => block.steps.push(Step::Enter(count)),
                    ')' => block.steps.push(Step::Exit(count)),
                    'r' => block.returns = true,
                    _ => block.successors.extend(character.to_digit(10).map(|digit| digit as usize)),
                }
                count += usize::from("()".contains(character));
            }
            block
        };
        (function.split(' ').map(block).collect(), count)
    }

    fn paired(function: &str) -> (Option<(usize, usize)>, Vec<Vec<usize>>) {
        let (blocks, count) = parse(function);
        let pairing = pair(&blocks, count);
        (pairing.effect.map(|effect| (effect.closes, effect.opens)), pairing.forked)
    }

    #[test]
    fn nested_pairs_around_branches_and_loops_are_not_forked() {
        assert_eq!(paired("(12 ()13 3 )r"), (Some((0, 0)), vec![]));
    }

    #[test]
    fn several_exits_or_enters_fork_a_scope() {
        assert_eq!(paired("(12 )r ())r"), (Some((0, 0)), vec![vec![0, 1, 4]]));
        assert_eq!(paired("12 (3 (3 )r"), (Some((0, 0)), vec![vec![0, 1, 2]]));
    }

    #[test]
    fn a_path_that_traps_may_leave_a_scope_open() {
        assert_eq!(paired("13 (23 )r x"), (Some((0, 0)), vec![]));
    }

    #[test]
    fn a_return_from_inside_a_scope_spoils_only_the_effect() {
        assert_eq!(paired("(123 )3 )3 r"), (None, vec![vec![0, 1, 2]]));
    }

    #[test]
    fn scopes_under_matching_conditions_are_left_alone() {
        let function = "12 (2 34 )4 r";
        assert_eq!(paired(function), (None, vec![]));
        let (blocks, count) = parse(function);
        assert_eq!(likely_effect(&blocks, count), Effect::default());
    }

    #[test]
    fn a_wrapper_changes_its_callers_scopes() {
        assert_eq!(paired(")(r").0, Some((1, 1)));
        let (blocks, count) = parse("12 (2 r");
        assert_eq!(likely_effect(&blocks, count), Effect { closes: 0, opens: 1 });
    }
}

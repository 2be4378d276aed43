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
    /// The markers of each scope that has several enters or exits, by number. Scopes that are open on some paths into
    /// a block and not on others cannot be told apart, and come as one group.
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
///
/// Each block is followed with the scopes of the first path that reaches it. If another path brings more or fewer, all
/// of both are tangled; scopes opened after that are still on top for every lane, and pair as usual.
pub fn pair(blocks: &[Block], count: usize) -> Pairing {
    let leads_to_marker = leads_to(blocks, |index| !blocks[index].steps.is_empty());
    let leads_to_return = leads_to(blocks, |index| blocks[index].returns);
    let mut groups = Groups((0..count).collect());
    let mut on_entry: Vec<Option<Open>> = vec![None; blocks.len()];
    let (mut effect, mut same_effect) = (None, true);
    let (mut tangled, mut unmatched_exits) = (None, Vec::new());
    let mut pending = vec![(0, Open::default())];
    while let Some((index, mut open)) = pending.pop() {
        if let Some(first) = &on_entry[index] {
            let agree = first.effect() == open.effect();
            same_effect &= agree || !leads_to_return[index];
            if leads_to_marker[index] && agree {
                first.enters.iter().zip(&open.enters).for_each(|(&one, &other)| groups.join(one, other));
            } else if leads_to_marker[index] {
                tangled.get_or_insert_with(Vec::new).extend(first.enters.iter().chain(&open.enters));
            }
            continue;
        }
        on_entry[index] = Some(open.clone());
        for &step in &blocks[index].steps {
            match step {
                Step::Enter(enter) => open.enters.push(enter),
                Step::Exit(exit) => match open.enters.pop() {
                    Some(enter) => groups.join(enter, exit),
                    None => {
                        open.closed_for_caller += 1;
                        unmatched_exits.push(exit);
                    }
                },
            }
        }
        if blocks[index].returns {
            same_effect &= *effect.get_or_insert(open.effect()) == open.effect();
        }
        pending.extend(blocks[index].successors.iter().map(|&next| (next, open.clone())));
    }

    let tangled: Vec<usize> = tangled.map(|enters| [enters, unmatched_exits].concat()).unwrap_or_default();
    tangled.windows(2).for_each(|pair| groups.join(pair[0], pair[1]));
    let mut forked = vec![Vec::new(); count];
    (0..count).for_each(|marker| forked[groups.root(marker)].push(marker));
    // Under matching conditions, one enter and one exit still balance unless a loop can repeat them.
    let is_tangled = |group: &[usize]| tangled.first().is_some_and(|marker| group.contains(marker));
    forked
        .retain(|group| group.len() > 2 || (is_tangled(group) && group.iter().any(|&marker| repeats(blocks, marker))));
    Pairing { effect: same_effect.then(|| effect.unwrap_or_default()), forked }
}

fn repeats(blocks: &[Block], marker: usize) -> bool {
    let holds = |index: usize| blocks[index].steps.iter().any(|&(Step::Enter(step) | Step::Exit(step))| step == marker);
    let leads_back = leads_to(blocks, holds);
    (0..blocks.len()).any(|index| holds(index) && blocks[index].successors.iter().any(|&next| leads_back[next]))
}

/// For each block, whether it is or can reach a `goal`.
fn leads_to(blocks: &[Block], goal: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        block.successors.iter().for_each(|&next| predecessors[next].push(index));
    }
    let mut leads = vec![false; blocks.len()];
    let mut pending: Vec<_> = (0..blocks.len()).filter(|&index| goal(index)).collect();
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
    fn a_tangle_takes_in_only_the_scopes_that_are_open_there() {
        assert_eq!(paired("()(12 (2 ()34 )4 )()r"), (None, vec![vec![2, 3, 6, 7]]));
        assert_eq!(paired("1 23 (3 45 )5 16 r"), (None, vec![vec![0, 1]]));
    }

    #[test]
    fn a_wrapper_changes_its_callers_scopes() {
        assert_eq!(paired(")(r").0, Some((1, 1)));
        let (blocks, count) = parse("12 (2 r");
        assert_eq!(likely_effect(&blocks, count), Effect { closes: 0, opens: 1 });
    }
}

//! The words that a trace has used, by their bits.
//!
//! IDs count from 1, or from 2^29, or are hashes. Their low bits tell them apart in each case, so those index the table
//! and most words are found with one comparison.

use marker_format::Word;

use super::marker_table::Action;
use crate::scope::ScopeId;

/// A word is in one of so many entries from its own on, or else is not kept.
const PROBES: usize = 4;
/// Words that open scopes share their two lowest bits, so they can use only a quarter of the entries.
const ENTRIES_PER_WORD: usize = 32;
const MOST_ENTRIES: usize = 1 << 18;

/// A word that has been met. Empty entries stand for the word 0, which does nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct KnownWord {
    bits: u32,
    /// The scope that it opens, if it is plain; else [`ScopeId::UNRESOLVED`].
    pub scope: ScopeId,
    /// It has no payload, and does just what its flags say: with neither, it is a point.
    is_plain: bool,
    /// In [`KnownWords::actions`].
    action: u32,
}

impl KnownWord {
    const EMPTY: KnownWord = KnownWord { bits: 0, scope: ScopeId::UNRESOLVED, is_plain: false, action: 0 };
}

#[derive(Debug)]
pub(super) struct KnownWords<'a> {
    /// A power of two of them.
    entries: Vec<KnownWord>,
    /// By entry: its bits and its scope if it is plain, and else bits that are never looked for there.
    plain: Vec<(u32, ScopeId)>,
    actions: Vec<Action<'a>>,
}

impl Default for KnownWords<'_> {
    fn default() -> Self {
        let mut known = KnownWords { entries: Vec::new(), plain: Vec::new(), actions: vec![Action::NOTHING] };
        known.resize(ENTRIES_PER_WORD);
        known
    }
}

impl<'a> KnownWords<'a> {
    #[inline(always)]
    pub fn get(&self, bits: u32) -> Option<&KnownWord> {
        let entry = self.first_try(bits)?;
        if entry.bits == bits { Some(entry) } else { self.find(bits, bits).map(|index| &self.entries[index]) }
    }

    /// Gives the [scope](KnownWord::scope) of a word, if that is plain.
    #[inline(always)]
    pub fn plain_scopes(&self) -> impl Fn(u32) -> Option<ScopeId> {
        let last = self.plain.len() - 1;
        let plain = &self.plain[..=last];
        #[inline(always)]
        move |bits| match plain[bits as usize & last] {
            (found, scope) if found == bits => Some(scope),
            _ => Some(self.displaced_plain(bits)?.scope),
        }
    }

    #[cold]
    #[inline(never)]
    fn displaced_plain(&self, bits: u32) -> Option<&KnownWord> {
        self.get(bits).filter(|entry| entry.is_plain)
    }

    #[inline(always)]
    fn first_try(&self, bits: u32) -> Option<&KnownWord> {
        self.entries.get(bits as usize & self.entries.len().wrapping_sub(1))
    }

    #[inline(always)]
    pub fn action(&self, word: &KnownWord) -> Action<'a> {
        self.actions[word.action as usize]
    }

    /// The first of the entries that `bits` may be in which holds `wanted`.
    #[inline(always)]
    fn find(&self, bits: u32, wanted: u32) -> Option<usize> {
        let index = |probe| (bits as usize + probe) & (self.entries.len() - 1);
        (0..PROBES).map(index).find(|&index| self.entries[index].bits == wanted)
    }

    /// Keeps a word that [`get`](Self::get) lacks, if there is room.
    pub fn insert(&mut self, word: Word, action: Action<'a>) {
        let wanted = (ENTRIES_PER_WORD * self.actions.len()).next_power_of_two().min(MOST_ENTRIES);
        if wanted > self.entries.len() {
            self.resize(wanted);
        }
        let is_as_flagged = action.opens == word.enter && action.marks == (!word.enter && !word.exit);
        let (is_plain, index) = (is_as_flagged && action.payload_words == 0, self.actions.len() as u32);
        let scope = if is_plain && action.opens { action.scope } else { ScopeId::UNRESOLVED };
        if self.place(KnownWord { bits: word.to_bits(), scope, is_plain, action: index }) {
            self.actions.push(action);
        }
    }

    fn resize(&mut self, count: usize) {
        self.plain = (1..=count as u32).map(|other_bits| (other_bits, ScopeId::UNRESOLVED)).collect();
        for word in std::mem::replace(&mut self.entries, vec![KnownWord::EMPTY; count]) {
            self.place(word);
        }
    }

    fn place(&mut self, word: KnownWord) -> bool {
        let empty = KnownWord::EMPTY.bits;
        let Some(index) = self.find(word.bits, empty).filter(|_| word.bits != empty) else { return false };
        self.entries[index] = word;
        if word.is_plain {
            self.plain[index] = (word.bits, word.scope);
        }
        true
    }
}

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
    /// Its bits if it is plain, and else [`no_word`]. A plain word has no payload, and does just what its flags say:
    /// with neither, it is a point.
    plain_bits: u32,
    /// In [`KnownWords::actions`].
    action: u32,
}

impl KnownWord {
    const EMPTY: u32 = 0;

    /// `count` empty entries.
    fn table(count: usize) -> Vec<KnownWord> {
        let (bits, scope) = (KnownWord::EMPTY, ScopeId::UNRESOLVED);
        (0..count).map(|index| KnownWord { bits, scope, plain_bits: no_word(index), action: 0 }).collect()
    }
}

/// The bits of a word that is never looked for in the entry at `index`.
fn no_word(index: usize) -> u32 {
    index as u32 + 1
}

#[derive(Debug)]
pub(super) struct KnownWords<'a> {
    /// A power of two of them.
    entries: Vec<KnownWord>,
    actions: Vec<Action<'a>>,
}

impl Default for KnownWords<'_> {
    fn default() -> Self {
        KnownWords { entries: KnownWord::table(ENTRIES_PER_WORD), actions: vec![Action::NOTHING] }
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
        let last = self.entries.len() - 1;
        let entries = &self.entries[..=last];
        #[inline(always)]
        move |bits| match &entries[bits as usize & last] {
            entry if entry.plain_bits == bits => Some(entry.scope),
            _ => Some(self.displaced_plain(bits)?.scope),
        }
    }

    #[cold]
    #[inline(never)]
    fn displaced_plain(&self, bits: u32) -> Option<&KnownWord> {
        self.get(bits).filter(|entry| entry.plain_bits == bits)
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
            for known in std::mem::replace(&mut self.entries, KnownWord::table(wanted)) {
                self.place(known.bits, known.scope, known.plain_bits == known.bits, known.action);
            }
        }
        let is_as_flagged = action.opens == word.enter && action.marks == (!word.enter && !word.exit);
        let (is_plain, index) = (is_as_flagged && action.payload_words == 0, self.actions.len() as u32);
        let scope = if is_plain && action.opens { action.scope } else { ScopeId::UNRESOLVED };
        if self.place(word.to_bits(), scope, is_plain, index) {
            self.actions.push(action);
        }
    }

    fn place(&mut self, bits: u32, scope: ScopeId, is_plain: bool, action: u32) -> bool {
        let Some(index) = self.find(bits, KnownWord::EMPTY).filter(|_| bits != KnownWord::EMPTY) else { return false };
        self.entries[index] =
            KnownWord { bits, scope, plain_bits: if is_plain { bits } else { no_word(index) }, action };
        true
    }
}

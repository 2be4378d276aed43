//! The instructions that waves have run, as a graph that stitching can follow by index.

use gpu_table::Kind;
use rustc_hash::FxHashMap;

use crate::classify::{self, Class};
use crate::{Category, Code, Generation, Pc};

/// Compilers emit an untraced instruction or two in a row; a source that never stops must not hang us.
const LONGEST_UNTRACED_RUN: usize = 256;
/// A damaged trace can name any number of addresses that hold no code.
const REMEMBERED_FAILURES: usize = 1 << 16;
/// Instructions are whole words, whatever a source says.
const SMALLEST_INSTRUCTION: u32 = 4;

/// An instruction's index in a [`Program`]: dense, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::NoUninit)]
#[repr(transparent)]
pub struct SiteId(u32);

impl SiteId {
    /// Stands for "not stitched". Its site has [`Pc::UNKNOWN`].
    pub const UNKNOWN: SiteId = SiteId(0);

    /// For tables of [`Program::site_count`] entries.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(crate) fn plus(self, count: usize) -> SiteId {
        SiteId(self.0 + count as u32)
    }
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next one.
    Next,
    /// To `target` if the row's category is [`Jump`](crate::Category::Jump), else to the next one.
    Branch {
        /// [`Pc::UNKNOWN`] if the instruction's text does not say.
        target: Pc,
    },
    /// Into a function, which returns to the next instruction.
    Call,
    /// To an address in registers: a return, a tail call or a long jump.
    IndirectJump,
    /// Nowhere.
    End,
}

/// One instruction that leaves a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// Its address.
    pub pc: Pc,
    /// Its size in bytes.
    pub size: u32,
    /// What it is.
    pub kind: Kind,
    /// What follows it.
    pub flow: Flow,
}

/// All that the inner loop of stitching reads of a site.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// The next site if no branch is taken, and if one is; unknown until a wave has gone that way.
    pub(crate) next: [SiteId; 2],
    /// The categories that match, as a mask.
    pub(crate) accepts: u16,
    pub(crate) class: Class,
}

impl Link {
    fn new(class: Class, generation: Generation) -> Link {
        Link { next: [SiteId::UNKNOWN; 2], accepts: class.accepts(generation), class }
    }
}

/// The instructions that a [`Decoder`](crate::Decoder) has met so far.
#[derive(Debug)]
pub struct Program {
    sites: Vec<Site>,
    links: Vec<Link>,
    /// By site: its `accepts` if control falls through to it from the site before it in the list, else 0. Sites are
    /// listed in the order in which they first ran, so most rows can be matched by walking along this array.
    fall_throughs: Vec<u16>,
    /// The first traced instruction at or after an address, or where the code ran out.
    found: FxHashMap<Pc, Result<SiteId, Pc>>,
    unknown_mnemonics: FxHashMap<SiteId, String>,
    generation: Generation,
    text: String,
}

impl Default for Program {
    fn default() -> Program {
        Program {
            sites: vec![Site { pc: Pc::UNKNOWN, size: 0, kind: Kind::Unknown, flow: Flow::Next }],
            links: vec![Link::new(Class::Untraced, Generation::Gfx9)],
            fall_throughs: vec![0],
            found: FxHashMap::default(),
            unknown_mnemonics: FxHashMap::default(),
            generation: Generation::Gfx9,
            text: String::new(),
        }
    }
}

impl Program {
    /// One site.
    #[inline]
    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.index()]
    }

    /// Every site, by [`SiteId::index`]. The list only grows.
    #[inline]
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// One more than the largest [`SiteId::index`] so far.
    #[inline]
    pub fn site_count(&self) -> usize {
        self.sites.len()
    }

    pub(crate) fn links(&self) -> &[Link] {
        &self.links
    }

    pub(crate) fn fall_throughs(&self) -> &[u16] {
        &self.fall_throughs
    }

    pub(crate) fn unknown_mnemonic(&self, id: SiteId) -> String {
        self.unknown_mnemonics.get(&id).cloned().unwrap_or_default()
    }

    pub(crate) fn clear(&mut self) {
        self.sites.truncate(1);
        self.links.truncate(1);
        self.fall_throughs.truncate(1);
        self.found.clear();
        self.unknown_mnemonics.clear();
    }

    pub(crate) fn set_generation(&mut self, generation: Generation) {
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.links.iter_mut().for_each(|link| *link = Link::new(link.class, generation));
            self.fall_throughs.fill(0);
        }
    }

    /// The first instruction from `pc` on that leaves a token. This is for rows that another decoder has stitched.
    pub fn first_site_from(&mut self, pc: Pc, code: &mut dyn Code) -> Option<SiteId> {
        self.find(pc, code).ok()
    }

    /// The first instruction from `pc` on that leaves a token, or the address that `code` could not read.
    pub(crate) fn find(&mut self, pc: Pc, code: &mut dyn Code) -> Result<SiteId, Pc> {
        self.find_within(pc, code, LONGEST_UNTRACED_RUN)
    }

    fn find_within(&mut self, pc: Pc, code: &mut dyn Code, reach: usize) -> Result<SiteId, Pc> {
        if let Some(&found) = self.found.get(&pc) {
            return found;
        }
        self.text.clear();
        let size = (pc != Pc::UNKNOWN && reach > 0).then(|| code.instruction(pc, &mut self.text)).flatten();
        let found = size.ok_or(pc).and_then(|size| {
            let size = size.max(SMALLEST_INSTRUCTION);
            let kind = Kind::of(&self.text);
            let class = classify::classify(kind);
            if class == Class::Untraced {
                return self.find_within(pc.offset(size.into()), code, reach - 1);
            }
            let id = SiteId(u32::try_from(self.sites.len()).or(Err(pc))?);
            if class == Class::Unknown {
                let mnemonic =
                    Some(gpu_table::split(&self.text).0).filter(|mnemonic| !mnemonic.is_empty()).ok_or(pc)?;
                self.unknown_mnemonics.insert(id, mnemonic.to_owned());
            }
            self.sites.push(Site { pc, size, kind, flow: classify::flow(pc, &self.text, kind) });
            self.links.push(Link::new(class, self.generation));
            self.fall_throughs.push(0);
            Ok(id)
        });
        if found.is_ok() || self.found.len() < 2 * self.sites.len() + REMEMBERED_FAILURES {
            self.found.insert(pc, found);
        }
        found
    }

    /// The site after `from`. `None` where the code does not say: after an indirect jump, or at the end.
    pub(crate) fn follow(&mut self, from: SiteId, jumped: bool, code: &mut dyn Code) -> Option<Result<SiteId, Pc>> {
        let known = self.links[from.index()].next[usize::from(jumped)];
        if known != SiteId::UNKNOWN {
            return Some(Ok(known));
        }
        let site = self.sites[from.index()];
        let pc = match site.flow {
            Flow::Branch { target: Pc::UNKNOWN } if jumped => return Some(Err(site.pc)),
            Flow::Branch { target } if jumped => target,
            Flow::Next | Flow::Branch { .. } => site.pc.offset(site.size.into()),
            Flow::Call | Flow::IndirectJump | Flow::End => return None,
        };
        Some(self.find(pc, code).inspect(|&next| {
            self.links[from.index()].next[usize::from(jumped)] = next;
            if !jumped && next == from.plus(1) {
                // A taken branch ends a straight run, so it is left to the links.
                self.fall_throughs[next.index()] = self.links[next.index()].accepts & !(1 << Category::Jump as u16);
            }
        }))
    }
}

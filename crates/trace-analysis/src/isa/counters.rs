//! The dependency counters: which instruction raises which, and what a wait asks of them.
//!
//! The rules are those of "Data Dependency Resolution" in AMD's CDNA manuals and, from gfx10 on, of LLVM's
//! `SIInsertWaitcnts`. docs/analysis.md has them as a table.

use gpu_table::Kind;
use trace_decoder::Generation;

use super::{Class, immediate, starts_with_any};

/// Named as on gfx12. Before that, `Load` is `vmcnt`, `Store` is `vscnt` and `Lds` is `lgkmcnt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counter {
    Load,
    Store,
    Lds,
    Scalar,
    Sample,
    Bvh,
    Export,
    Async,
    Tensor,
}

impl Counter {
    pub const COUNT: usize = Counter::Tensor as usize + 1;

    fn named(name: &str) -> Option<Counter> {
        Some(match name {
            "vmcnt" | "loadcnt" => Counter::Load,
            "vscnt" | "storecnt" => Counter::Store,
            "lgkmcnt" | "dscnt" => Counter::Lds,
            "kmcnt" => Counter::Scalar,
            "samplecnt" => Counter::Sample,
            "bvhcnt" => Counter::Bvh,
            "expcnt" => Counter::Export,
            "asynccnt" => Counter::Async,
            "tensorcnt" => Counter::Tensor,
            _ => return None,
        })
    }
}

/// Accesses of one stream complete in the order of their issue, except for `Unordered`. Streams overtake each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Unordered,
    Vector,
    Sample,
    Bvh,
    Lds,
    Gds,
    Message,
    AsyncStore,
}

impl Stream {
    pub const COUNT: usize = Stream::AsyncStore as usize + 1;
}

/// An instruction that completes some time after its issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    /// A flat access raises two counters, and a prefetch none.
    pub counters: [Option<Counter>; 2],
    pub stream: Stream,
    /// By how much it raises them.
    pub weight: u8,
}

impl Access {
    pub(super) fn of(kind: Kind, mnemonic: &str, operands: &str, generation: Generation) -> Option<Access> {
        let is = |prefixes: &[&str]| starts_with_any(mnemonic, prefixes);
        let has = |flag: &str| operands.split(' ').any(|word| word == flag);
        let on = |counter, stream| Access { counters: [Some(counter), None], stream, weight: 1 };
        let scalar = if generation >= Generation::Gfx12 { Counter::Scalar } else { Counter::Lds };

        let access = match kind {
            Kind::Vmem | Kind::Flat | Kind::Bvh | Kind::CacheControl => {
                let returns = has("glc") || operands.contains("_RETURN");
                let (counter, stream) = vector_counter(mnemonic, returns, generation);
                let flat = Access { counters: [Some(counter), Some(Counter::Lds)], ..on(counter, Stream::Unordered) };
                if kind == Kind::Flat { flat } else { on(counter, stream) }
            }
            Kind::Lds if is(&["lds_", "ds_param", "ds_direct"]) => on(Counter::Export, Stream::Lds),
            Kind::Lds if is(&["ds_atomic_async"]) => on(Counter::Async, Stream::Lds),
            Kind::Lds if mnemonic != "ds_nop" => on(Counter::Lds, if has("gds") { Stream::Gds } else { Stream::Lds }),
            _ if kind == Kind::Smem || mnemonic == "s_get_barrier_state" => {
                let is_narrow = ["dword", "b32", "16", "8"].contains(&mnemonic.rsplit(['_', 'i', 'u']).next()?);
                Access { weight: if is_narrow { 1 } else { 2 }, ..on(scalar, Stream::Unordered) }
            }
            Kind::Message => on(scalar, Stream::Message),
            _ => return None,
        };
        Some(if mnemonic.contains("prefetch") { Access { counters: [None; 2], ..access } } else { access })
    }
}

fn vector_counter(mnemonic: &str, returns: bool, generation: Generation) -> (Counter, Stream) {
    let is = |prefixes: &[&str]| starts_with_any(mnemonic, prefixes);
    let own_counter = |counter| if generation >= Generation::Gfx12 { counter } else { Counter::Load };
    let writes = mnemonic.contains("store") || is(&["global_wb"]) || (mnemonic.contains("atomic") && !returns);
    if generation == Generation::Gfx9 {
        (Counter::Load, Stream::Vector)
    } else if is(&["tensor_"]) {
        (Counter::Tensor, Stream::Vector)
    } else if mnemonic.contains("_async_") {
        (Counter::Async, if writes { Stream::AsyncStore } else { Stream::Vector })
    } else if writes {
        (Counter::Store, Stream::Vector)
    } else if is(&["image_bvh"]) {
        (own_counter(Counter::Bvh), Stream::Bvh)
    } else if is(&["image_sample", "image_gather", "image_get_lod", "image_msaa"]) {
        (own_counter(Counter::Sample), Stream::Sample)
    } else {
        (Counter::Load, Stream::Vector)
    }
}

/// How far each counter must fall before a wait ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    limits: [u8; Counter::COUNT],
    /// A bit for each counter that has a limit.
    limited: u16,
}

impl Limits {
    const ALL_ZERO: Limits = Limits { limits: [0; Counter::COUNT], limited: (1 << Counter::COUNT) - 1 };

    pub(super) fn of(mnemonic: &str, operands: &str, generation: Generation) -> Option<Limits> {
        let mut limits = Limits { limited: 0, ..Limits::ALL_ZERO };
        let mut set = |name: &str, value: Option<i64>| {
            if let (Some(counter), Some(value @ 0..255)) = (Counter::named(name), value) {
                limits.limits[counter as usize] = value as u8;
                limits.limited |= 1 << counter as u8;
            }
        };
        match mnemonic.strip_prefix("s_wait")? {
            "_idle" => return Some(Limits::ALL_ZERO),
            "cnt" if generation >= Generation::Gfx12 => return Some(Limits::ALL_ZERO),
            "cnt" => {
                for (name, value) in operands.split(' ').filter_map(|field| field.strip_suffix(')')?.split_once('(')) {
                    set(name, immediate(value));
                }
            }
            "_loadcnt_dscnt" | "_storecnt_dscnt" => {
                let both = immediate(operands);
                set(mnemonic.split('_').nth(2)?, both.map(|both| both >> 8 & 63));
                set("dscnt", both.map(|both| both & 63));
            }
            // With a register in place of `null`, the limit is not in the text, and the wait is charged to nothing.
            rest if rest.ends_with("cnt") => {
                set(rest.rsplit('_').next()?, immediate(operands.strip_prefix("null,").unwrap_or(operands)));
            }
            _ => return None,
        }
        Some(limits)
    }

    /// The class of the slowest accesses that it can be waiting for.
    pub fn slowest(&self) -> Class {
        let is_limited = |counter: Counter| self.limited & 1 << counter as u8 != 0;
        let local = [Counter::Lds, Counter::Scalar, Counter::Export].map(|counter| counter as usize);
        if self.iter().any(|(counter, _)| !local.contains(&counter)) || self.iter().next().is_none() {
            Class::Vmem
        } else if is_limited(Counter::Scalar) {
            Class::Smem
        } else {
            Class::Lds
        }
    }

    /// The limited counter and its limit, if there is no other.
    #[inline(always)]
    pub fn only(&self) -> Option<(usize, usize)> {
        self.iter().next().filter(|_| self.limited & self.limited.wrapping_sub(1) == 0)
    }

    /// Each limited counter, by its number, with its limit.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut left = self.limited;
        std::iter::from_fn(move || {
            let counter = left.trailing_zeros() as usize;
            left &= left.wrapping_sub(1);
            Some((counter, usize::from(*self.limits.get(counter)?)))
        })
    }
}

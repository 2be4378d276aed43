//! Sums spans and points by their scope: the streaming half of a [`Report`](crate::Report).

use std::collections::BTreeMap;
use std::hint::select_unpredictable;

use marker_format::address::AddressTrace;
use marker_resolver::{Actor, Call, Context, Ending, Needs, Origin, Point, Scope, ScopeId, Span, SpanStates, Visitor};

use crate::Histogram;

/// The spans of one scope. Sums wrap, since a damaged trace can claim any time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans {
    /// What the total is more than `own`. For most spans, that is nothing.
    nested: u64,
    pub own: u64,
    /// One value for each call.
    pub durations: Histogram,
    pub cut_off: u64,
    /// Some calls may have passed no marker.
    pub partial: bool,
    /// One bit for each [`Origin`].
    pub origins: u16,
    pub states: Option<SpanStates>,
}

impl Spans {
    /// The time in all calls, but for those inside another of the same scope.
    pub fn total(&self) -> u64 {
        self.own.wrapping_add(self.nested)
    }

    #[inline(always)]
    fn add(&mut self, span: &Span<'_>) {
        let duration = span.duration();
        self.nested =
            self.nested.wrapping_add(select_unpredictable(span.recursive, 0, duration)).wrapping_sub(span.own);
        self.own = self.own.wrapping_add(span.own);
        // A trip only passes its own time on to its loop.
        if span.origin != Origin::Trip {
            self.origins |= 1 << span.origin as u8;
            self.cut_off += u64::from(span.cut_off);
        }
        match (span.resumed, span.origin) {
            (_, Origin::Trip) => {}
            (false, _) => self.durations.add(duration),
            // The call was counted in the process that forked.
            (true, Origin::Marker) => {}
            (true, _) => self.durations.raise(span.earlier, span.earlier + duration),
        }
        if let Some(states) = span.states {
            self.add_states(&SpanStates {
                total: if span.recursive { Default::default() } else { states.total },
                ..*states
            });
        }
    }

    #[inline]
    fn add_states(&mut self, more: &SpanStates) {
        let states = self.states.get_or_insert_default();
        states.total += more.total;
        states.own += more.own;
    }

    pub fn merge(&mut self, other: &Spans) {
        self.nested = self.nested.wrapping_add(other.nested);
        self.own = self.own.wrapping_add(other.own);
        self.durations.merge(&other.durations);
        self.cut_off += other.cut_off;
        self.partial |= other.partial;
        self.origins |= other.origins;
        other.states.iter().for_each(|states| self.add_states(states));
    }
}

/// What [`Call`]s add to [`Spans`], in one cache line.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Calls {
    total: u64,
    own: u64,
    durations: Histogram,
}

/// The points of one scope.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Points {
    pub count: u64,
    pub payload_words: usize,
    /// The count, least, largest and sum of payloads of one word.
    pub values: Option<(u64, u32, u32, u128)>,
}

impl Points {
    #[inline]
    fn merge(&mut self, other: &Points) {
        self.count += other.count;
        self.payload_words = self.payload_words.max(other.payload_words);
        self.values = match (self.values, other.values) {
            (Some(a), Some(b)) => Some((a.0 + b.0, a.1.min(b.1), a.2.max(b.2), a.3 + b.3)),
            (a, b) => a.or(b),
        };
    }
}

/// What a [`ReportVisitor`] found, in any number of traces.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(crate) spans: BTreeMap<Scope, Spans>,
    /// Waves with neither instructions nor markers, by kernel.
    pub(crate) bare: BTreeMap<Scope, Spans>,
    pub(crate) points: BTreeMap<Scope, Points>,
}

impl Profile {
    /// Adds what was found in other traces.
    pub fn merge(&mut self, other: Profile) {
        other.spans.into_iter().for_each(|(scope, spans)| self.spans.entry(scope).or_default().merge(&spans));
        other.bare.into_iter().for_each(|(scope, spans)| self.bare.entry(scope).or_default().merge(&spans));
        other.points.into_iter().for_each(|(scope, points)| self.points.entry(scope).or_default().merge(&points));
    }
}

/// Collects the [`Profile`] of one trace. It must not share a pass with a visitor that needs `lines`.
#[derive(Debug, Default)]
pub struct ReportVisitor {
    spans: Vec<Spans>,
    calls: Vec<Calls>,
    bare: Vec<Spans>,
    points: Vec<Points>,
}

impl Visitor for ReportVisitor {
    type Output = Profile;

    const ONLY_SUMS: bool = true;

    fn needs(&self) -> Needs {
        Needs { spans: true, points: true, ..Needs::default() }
    }

    #[inline(always)]
    fn span(&mut self, _: &Actor, span: &Span<'_>, _: &Context<'_>) {
        entry(if span.bare { &mut self.bare } else { &mut self.spans }, span.scope).add(span);
    }

    #[inline(always)]
    fn call(&mut self, call: &Call) {
        let calls = entry(&mut self.calls, call.scope);
        calls.total = calls.total.wrapping_add(select_unpredictable(call.recursive, 0, call.duration));
        calls.own = calls.own.wrapping_add(call.own);
        calls.durations.add(call.duration);
    }

    #[inline(always)]
    fn point(&mut self, _: &Actor, point: &Point<'_>, _: &Context<'_>) {
        let points = entry(&mut self.points, point.scope);
        match *point.payload {
            [] => points.count += 1,
            [value] => {
                points.merge(&Points { count: 1, payload_words: 1, values: Some((1, value, value, value.into())) })
            }
            _ if point.marker.is_some_and(|marker| AddressTrace::of(marker).is_some()) => {}
            _ => points.merge(&Points { count: 1, payload_words: point.payload.len(), values: None }),
        }
    }

    fn finish(mut self, _: &Ending<'_>, cx: &Context<'_>) -> Profile {
        cx.partial_scopes().iter().for_each(|&scope| entry(&mut self.spans, scope).partial = true);
        self.spans.resize_with(self.spans.len().max(self.calls.len()), Spans::default);
        for (spans, Calls { total, own, durations }) in self.spans.iter_mut().zip(self.calls) {
            let origins = u16::from(durations.count() > 0) << Origin::Marker as u8;
            spans.merge(&Spans { nested: total.wrapping_sub(own), own, durations, origins, ..Spans::default() });
        }
        fn named<T>(cx: &Context<'_>, table: Vec<T>, is_used: impl Fn(&T) -> bool) -> BTreeMap<Scope, T> {
            cx.scopes()
                .iter()
                .zip(table)
                .filter(|(_, row)| is_used(row))
                .map(|(scope, row)| (scope.clone(), row))
                .collect()
        }
        Profile {
            spans: named(cx, self.spans, |spans| spans.origins != 0),
            bare: named(cx, self.bare, |spans| spans.origins != 0),
            points: named(cx, self.points, |points| points.count > 0),
        }
    }
}

#[inline(always)]
fn entry<T: Default>(table: &mut Vec<T>, scope: ScopeId) -> &mut T {
    #[cold]
    #[inline(never)]
    fn lengthen<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
        table.resize_with(index + 1, T::default);
        &mut table[index]
    }

    if scope.index() < table.len() { &mut table[scope.index()] } else { lengthen(table, scope.index()) }
}

//! The open spans of one actor.

use std::ops::Range;

use capture::{Error, limits};

use crate::emitter::Emitter;
use crate::scope::{PathId, ScopeId};
use crate::span::{Actor, Entry, Origin, Span, SpanStates, Track};
use crate::visitor::Visitor;

/// How a span opens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Opening {
    pub scope: ScopeId,
    pub origin: Origin,
    pub resumed: bool,
    pub trip: u32,
}

impl Opening {
    #[inline(always)]
    pub fn new(scope: ScopeId, origin: Origin) -> Opening {
        Opening { scope, origin, resumed: false, trip: 0 }
    }
}

/// How a span closes. The fields are those of [`Span`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Closing<'a> {
    pub cut_off: bool,
    pub earlier: u64,
    pub trip: u32,
    pub gathered: bool,
    pub bare: bool,
    pub states: Option<&'a SpanStates>,
}

impl Closing<'_> {
    #[inline(always)]
    pub fn cut_off(cut_off: bool) -> Self {
        Closing { cut_off, ..Closing::default() }
    }
}

#[derive(Clone, Copy, Debug)]
struct Open {
    begin: u64,
    /// [`Stack::accounted`] when it opened.
    accounted: u64,
    scope: ScopeId,
    path: PathId,
    origin: Origin,
    recursive: bool,
    resumed: bool,
}

#[derive(Debug)]
pub(crate) struct Stack {
    pub actor: Actor,
    open: Vec<Open>,
    /// The own time of all closed spans. What it gains while a span is open is the time of that span's children.
    accounted: u64,
    /// By scope: whether it is open.
    active: Vec<bool>,
}

impl Stack {
    pub fn new(actor: Actor) -> Stack {
        Stack { actor, open: Vec::new(), accounted: 0, active: Vec::new() }
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn innermost(&self) -> Option<ScopeId> {
        self.open.last().map(|open| open.scope)
    }

    /// Times must not fall from one call of `push` or `pop` to the next. Past the limits, the run fails and this
    /// returns `false`.
    #[inline(always)]
    pub fn push<V: Visitor>(&mut self, opening: Opening, begin: u64, out: &mut Emitter<'_, V>) -> bool {
        let has_room = self.has_room(opening.scope) || self.grow(opening.scope, out);
        if has_room {
            self.push_in_room(opening, begin, out.needs.paths, out);
        }
        has_room
    }

    #[inline(always)]
    pub fn has_room(&self, scope: ScopeId) -> bool {
        self.open.len() != self.open.capacity() && scope.index() < self.active.len()
    }

    /// For a scope that it [`has_room`](Self::has_room) for.
    #[inline(always)]
    pub fn is_open(&self, scope: ScopeId) -> bool {
        self.active[scope.index()]
    }

    /// For a scope that it [`has_room`](Self::has_room) for. `paths` is what `out` needs, for loops that hold it constant.
    #[inline(always)]
    pub fn push_in_room<V: Visitor>(&mut self, opening: Opening, begin: u64, paths: bool, out: &mut Emitter<'_, V>) {
        let recursive = std::mem::replace(&mut self.active[opening.scope.index()], true);
        let open = self.announce(opening, begin, paths, out);
        self.open.push(Open { recursive, ..open });
    }

    /// A marker's span with nothing inside, as most are, of a scope that is not open. It never has to be on the stack.
    #[inline(always)]
    pub fn leaf<V: Visitor>(&mut self, scope: ScopeId, time: Range<u64>, paths: bool, out: &mut Emitter<'_, V>) {
        let open = self.announce(Opening::new(scope, Origin::Marker), time.start, paths, out);
        self.report(open, time.end, Closing::default(), out);
    }

    #[inline(always)]
    fn announce<V: Visitor>(&self, opening: Opening, begin: u64, paths: bool, out: &mut Emitter<'_, V>) -> Open {
        let Opening { scope, origin, resumed, trip } = opening;
        let path = match origin {
            _ if !paths => PathId::NONE,
            Origin::Trip => self.path(),
            _ => out.cx.paths.child(self.path(), scope),
        };
        let depth = self.open.len() as u32;
        out.visitor.enter(&self.actor, &Entry { scope, origin, begin, depth, resumed, trip }, &out.cx);
        Open { begin, accounted: self.accounted, scope, path, origin, recursive: false, resumed }
    }

    /// Closes the innermost span and returns its duration.
    #[inline(always)]
    pub fn pop<V: Visitor>(&mut self, end: u64, closing: Closing<'_>, out: &mut Emitter<'_, V>) -> u64 {
        let Some(open) = self.open.pop() else { return 0 };
        self.close(open, end, closing, out)
    }

    /// The same for a span that a GPU marker opened, which the visitor's code can then be specialised for.
    #[inline(always)]
    pub fn pop_marker<V: Visitor>(&mut self, end: u64, out: &mut Emitter<'_, V>) {
        if let Some(open) = self.open.pop() {
            self.close(Open { origin: Origin::Marker, resumed: false, ..open }, end, Closing::default(), out);
        }
    }

    #[inline(always)]
    fn close<V: Visitor>(&mut self, open: Open, end: u64, closing: Closing<'_>, out: &mut Emitter<'_, V>) -> u64 {
        self.active[open.scope.index()] = open.recursive;
        self.report(open, end, closing, out)
    }

    #[inline(always)]
    fn report<V: Visitor>(&mut self, open: Open, end: u64, closing: Closing<'_>, out: &mut Emitter<'_, V>) -> u64 {
        let Open { begin, accounted, scope, path, origin, recursive, resumed } = open;
        let Closing { cut_off, earlier, trip, gathered, bare, states } = closing;
        let (own, depth) = ((end - begin) - (self.accounted - accounted), self.open.len() as u32);
        self.accounted += own;
        let span = Span {
            scope,
            origin,
            begin,
            end,
            own,
            depth,
            path,
            cut_off,
            recursive,
            resumed,
            earlier,
            trip,
            gathered,
            bare,
            states,
        };
        out.visitor.span(&self.actor, &span, &out.cx);
        end - begin
    }

    /// The begin of each open span, with [`Stack::accounted`] at that time; and then that figure now.
    pub fn history(&self) -> (impl Iterator<Item = (u64, u64)>, u64) {
        (self.open.iter().map(|open| (open.begin, open.accounted)), self.accounted)
    }

    /// When the open span at `depth` began.
    #[inline]
    pub fn begin_at(&self, depth: usize) -> Option<u64> {
        self.open.get(depth).map(|open| open.begin)
    }

    /// Takes the spans above `floor` off, as if they had never opened. First `each` gets every span's depth, its scope, its
    /// begin, and the time in its children that have closed.
    #[inline]
    pub fn lift(&mut self, floor: usize, mut each: impl FnMut(usize, ScopeId, u64, u64)) {
        for (depth, open) in self.open.iter().enumerate() {
            self.active[open.scope.index()] &= (depth < floor) | open.recursive;
            let later = self.open.get(depth + 1).map_or(self.accounted, |child| child.accounted);
            each(depth, open.scope, open.begin, later - open.accounted);
        }
        self.accounted = self.open.get(floor).map_or(self.accounted, |open| open.accounted);
        self.open.truncate(floor);
    }

    /// Counts `time` in closed spans, which the caller has reported, as that of the innermost span's children.
    #[inline]
    pub fn add_closed(&mut self, time: u64) {
        self.accounted += time;
    }

    /// Readies an empty stack for the slot's next wave.
    pub fn restart(&mut self, actor: Actor) {
        (self.actor, self.accounted) = (actor, 0);
    }

    /// Gives back the memory of a stack that was once deep, since its slot lives on.
    pub fn shrink<V>(&mut self, out: &mut Emitter<'_, V>) {
        if self.open.is_empty() && self.open.capacity() > 64 {
            out.stack_room -= std::mem::take(&mut self.open).capacity();
        }
    }

    #[inline(always)]
    pub fn path(&self) -> PathId {
        self.open.last().map_or(PathId::NONE, |open| open.path)
    }

    #[cold]
    #[inline(never)]
    fn grow<V: Visitor>(&mut self, scope: ScopeId, out: &mut Emitter<'_, V>) -> bool {
        self.active.resize(self.active.len().max(scope.index() + 1), false);
        let room = self.open.capacity();
        if self.open.len() < room {
            return true;
        }
        let (deepest, in_trace) = match self.actor.track {
            Track::Thread { .. } => (limits::THREAD_DEPTH, limits::THREAD_DEPTH),
            _ => (limits::DEPTH, limits::OPEN_SCOPES),
        };
        let wanted = (room * 2).clamp(8, deepest);
        // Doubling leaves a stack at least half full, so this is never reached below the limit.
        if wanted == room || out.stack_room > 2 * in_trace {
            if out.failure.is_none() {
                let scope = out.cx.scope(scope).name.chars().take(100).collect();
                out.fail(Error::TooDeep { path: out.cx.trace.path.clone(), scope });
            }
            return false;
        }
        self.open.reserve_exact(wanted - room);
        out.stack_room += self.open.capacity() - room;
        true
    }
}

//! A quick pass that follows only registers and events, to find dispatches in a long trace and cut them out.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::cut::{BLOCK_BYTES, Block, Cutter, Keep, Place};
use crate::encode::Bits;
use crate::profiler::{self, Loads};
use crate::registers::{Registers, status_events};
use crate::token::clock::Stamp;
use crate::token::layout::Layout;
use crate::token::{self, FIRST_TOKEN, Kind, Position};
use crate::walk::STRIDE;
use crate::{Cycles, Event, EventKind, Header, Sink};

/// The state of a shader engine between two chunks of its trace. Chunks must be cut between tokens, as the
/// hardware's buffers are. A clone taken before a chunk can later cut slices out of that chunk.
#[derive(Clone, Debug)]
pub struct Scanner {
    header: Header,
    registers: Registers,
}

impl Scanner {
    /// The state before the first chunk of a trace.
    pub fn new(header: Header) -> Scanner {
        Scanner { header, registers: Registers::new(header) }
    }

    /// The header of its trace.
    pub fn header(&self) -> Header {
        self.header
    }

    /// Reports the events of `chunk`, with offsets into it and time 0. The chunk may start with the trace's header.
    pub fn scan(&mut self, chunk: &[u8], emit: impl FnMut(Event)) {
        self.advance(chunk, &mut self.start_of(chunk), chunk.len(), &mut (Cutter::new(), Block::new()), emit);
    }

    /// A trace that decodes alone: the header, the registers and code objects as they stand at the start of `bytes`,
    /// and the tokens of `chunk` that start in `bytes`. Its clock starts anew, it knows of no running wave,
    /// and it is reported as cut, which it is.
    pub fn standalone(&self, chunk: &[u8], bytes: Range<usize>) -> Vec<u8> {
        let end = bytes.end.min(chunk.len());
        let (mut state, mut place) = (self.clone(), self.start_of(chunk));
        state.advance(chunk, &mut place, bytes.start.min(end), &mut (Cutter::new(), Block::new()), |_| {});

        let mut out = Bits::new(self.header);
        state.registers.replay().into_iter().for_each(|write| out.register(write));
        let mut out = out.into_bytes();
        let first = out.len();
        out.extend_from_slice(chunk.get(place.position / 2..end).unwrap_or_default());
        if let (1, Some(byte)) = (place.position % 2, out.get_mut(first)) {
            // The slice starts in the middle of a byte: the half before it becomes padding.
            *byte &= 0xf0;
        }
        out
    }

    fn start_of(&self, chunk: &[u8]) -> Place {
        Place::at(if chunk.starts_with(&self.header.to_bytes()) { FIRST_TOKEN } else { 0 })
    }

    /// Takes in the tokens that start before the byte `end`.
    fn advance(
        &mut self,
        trace: &[u8],
        place: &mut Place,
        end: usize,
        (cutter, block): &mut (Box<Cutter>, Block),
        mut emit: impl FnMut(Event),
    ) {
        let layout = Layout::of(self.header.generation);
        while place.position < 2 * end {
            let limit = end.min(place.position / 2 + BLOCK_BYTES);
            cutter.cut(trace, (layout, Keep::Engine), *place, limit, block);
            for token in block.others.iter() {
                self.apply(layout, token.kind(layout), trace, block.origin() + usize::from(token.position), &mut emit);
            }
            *place = block.end;
        }
    }

    fn apply(&mut self, layout: &Layout, kind: Kind, trace: &[u8], position: Position, mut emit: impl FnMut(Event)) {
        let (word, time, offset) = (token::bits_at(trace, position) as u64, Cycles(0), position as u64 / 2);
        if kind == Kind::Timestamp && !layout.is_gfx9() && matches!(Stamp::read(layout, word), Stamp::Loss(_)) {
            emit(Event::packet_loss(time, offset));
        }
        match kind {
            Kind::Status => status_events(layout, word, (time, offset), emit),
            _ => self.registers.apply(layout, kind, word, (time, offset)).into_iter().for_each(emit),
        }
    }
}

/// The code objects that were loaded before `trace` began. Their records can stand anywhere in it.
pub(crate) fn early_loads(trace: &[u8], header: Header, sink: &mut dyn Sink) -> Loads {
    // Most traces that lack a record have none at all, which a search for its last note shows far sooner than a walk.
    let note = u64::from(profiler::NOTES) | u64::from(profiler::CODE_OBJECT) << 16;
    let (whole, shifted) = (note.to_le_bytes(), (note >> 4).to_le_bytes());
    let finders = [Finder::new(&whole[..6]), Finder::new(&shifted[..5])];
    let mut end = 0;
    for start in (0..trace.len()).step_by(STRIDE) {
        let stride = start..trace.len().min(start + STRIDE + whole.len());
        if finders.iter().any(|finder| finder.find(&trace[stride.clone()]).is_some()) {
            end = trace.len().min(stride.end + BLOCK_BYTES);
        }
        sink.release(stride);
    }

    let mut loads = Loads::default();
    let mut walk = None;
    for start in (0..end).step_by(STRIDE) {
        let (scanner, place, buffers) =
            walk.get_or_insert_with(|| (Scanner::new(header), Place::at(FIRST_TOKEN), (Cutter::new(), Block::new())));
        let stride = start..end.min(start + STRIDE);
        scanner.advance(trace, place, stride.end, buffers, |event| match event.kind {
            EventKind::Load(load) if load.from_start => loads.insert(load),
            _ => {}
        });
        sink.release(stride);
    }
    loads
}

//! Where an engine's records go.

use crate::parallel::Recorder;
use crate::segments::{RawSegment, Stitching};
use crate::{Code, Header, Sink};

pub(crate) enum Output<'a> {
    /// To a sink, at once.
    Direct { sink: &'a mut dyn Sink, code: &'a mut dyn Code, stitching: &'a mut Stitching },
    /// Into a batch, to be stitched and delivered later.
    Recorded(Recorder<'a>),
}

impl Output<'_> {
    /// Takes all records but segments.
    #[inline(always)]
    pub(crate) fn sink(&mut self) -> &mut dyn Sink {
        match self {
            Output::Direct { sink, .. } => *sink,
            Output::Recorded(recorder) => recorder,
        }
    }

    pub(super) fn segment(&mut self, header: Header, segment: RawSegment<'_>) {
        match self {
            Output::Direct { sink, code, stitching } => stitching.deliver(header, segment, *code, *sink),
            Output::Recorded(recorder) => recorder.segment(&segment),
        }
    }
}

//! What the code says about one instruction, for a row that must be readable alone.

use gpu_table::{Class, Kind};
use marker_resolver::{Capture, Location, Place};

/// One instruction of a capture's code.
#[derive(Clone, Debug)]
pub struct Description {
    /// Where it is.
    pub place: Place,
    /// Its disassembly.
    pub text: String,
    /// Its innermost place in the source.
    pub source: Option<Location>,
}

impl Description {
    /// Disassembles it and reads its debug information, so callers keep the result.
    pub fn of(capture: &Capture, place: Place) -> Description {
        let code = capture.code(place.object);
        Description {
            place,
            text: code.instruction(place.address).map(|found| found.text).unwrap_or_default(),
            source: code.frames(place.address).into_iter().next().and_then(|frame| frame.location),
        }
    }

    /// The kind of work that it does.
    pub fn class(&self) -> Class {
        Kind::of(&self.text).class()
    }

    /// Its source line, unless the compiler gave it none.
    pub fn line(&self) -> Option<Location> {
        self.source.as_ref().and_then(Location::whole_line)
    }
}

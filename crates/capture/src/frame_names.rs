//! Better names for the inline frames that compilers name badly.

use code_object::Frame;

use crate::{Capture, Place};

impl Capture {
    /// The inline stack at `place`, innermost first, under the names that every output shows.
    pub fn frames(&self, place: Place) -> Vec<Frame> {
        let mut frames = self.code(place.object).frames(place.address);
        if let [inlined @ .., function] = &mut frames[..] {
            // Triton names all that it inlines after the kernel, which cannot call itself.
            let is_kernel = self.code(place.object).function_at(place.address).is_some_and(|it| it.is_kernel);
            for frame in inlined.iter_mut().filter(|frame| is_kernel && frame.name == function.name) {
                if let Some(call) = &frame.call_site {
                    frame.name = format!("[inlined at line {}]", call.line).into();
                    frame.declaration = Some(call.clone());
                }
            }
        }
        frames
    }
}

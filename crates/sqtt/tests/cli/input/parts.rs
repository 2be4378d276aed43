//! A capture that is split by trace, as Python does for a cluster.

use marker_resolver::{Grade, Options};
use trace_decoder::Slot;

use super::*;
use crate::fixture::UNTRACED;

#[test]
fn parts_add_up_although_some_engines_trace_no_wave() {
    let (kernel, folder) = (Compile::opencl(SOURCE).run("gfx942").unwrap(), tempfile::tempdir().unwrap());
    let capture = Capture::create(folder.path(), &kernel).unwrap();
    let dispatches: [&[Slot]; 2] = [&[TRACED, UNTRACED], &[UNTRACED, UNTRACED]];
    for (id, slots) in (1..).zip(dispatches) {
        for (engine, &slot) in (0..).zip(slots) {
            let mut trace = kernel.trace();
            trace.run(Plan::new(slot, kernel.entry("mix").unwrap(), Seeded::new(1).with_trips(20)));
            capture.add(id, engine, trace, drop).unwrap();
        }
    }
    let report = |part| {
        let capture = marker_resolver::Capture::open(&Options { part, ..Options::new(folder.path()) }).unwrap();
        trace_analysis::report(&capture).unwrap()
    };
    let (whole, parts) = (report(None), [0, 1, 2, 3].map(|index| report(Some(index..index + 1))));
    assert_eq!(parts.each_ref().map(|part| part.time), [whole.time, 0, 0, 0]);
    assert_eq!(parts.iter().flat_map(|part| &part.other_waves).map(|it| it.waves).sum::<u64>(), 3);
    // Only the second dispatch has no traced wave at all.
    assert_eq!(parts.map(|part| part.verdict.verdict), [Grade::Ok, Grade::Ok, Grade::Empty, Grade::Empty]);
}

//! Writes synthetic traces and a CPU capture into `corpus/`, for the fuzzers to start from.

use std::fs;

use marker_format::cpu::{Builder, MarkerKind, Record};
use trace_decoder::encode::{Happening, Listing, Plan, Seeded, Synthetic};
use trace_decoder::{Cycles, Generation, Slot};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for (generation, trips) in Generation::ALL.into_iter().flat_map(|generation| [(generation, 2), (generation, 20)]) {
        let mut trace = Synthetic::new(generation, Slot::default());
        trace.load(Listing::LOAD);
        trace.at(Cycles(200), Happening::Clock(1000));
        trace.at(Cycles(3000), Happening::Loss(100));
        trace.at(Cycles(5000), Happening::Unload(Listing::LOAD.id));
        for slot in [Slot::new(0, 0, 0, 0), Slot::new(0, 0, 0, 1), Slot::new(0, 1, 2, 3)] {
            trace.run(Plan { waves: 2, ..Plan::new(slot, Listing::ENTRY, Seeded::new(trips).with_trips(trips)) });
        }
        let mut file = fs::File::create(format!("corpus/tokens/{generation}-{trips}"))?;
        trace.write(&mut Listing::new(include_str!("../targets/kernel.s")), &mut file, |_| {})?;
    }

    let mut capture = Builder::default();
    let function = capture.marker(MarkerKind::Function, "_Z4workv", "a.cpp:3");
    let point = capture.marker(MarkerKind::Point, "step", "");
    let records =
        [Record::Enter(function), Record::Data(point, 7), Record::Enter(function), Record::Exit, Record::Unwind(0)];
    capture.thread(1, 1, "main", (0..).step_by(1 << 20).zip(records));
    Ok(fs::write("corpus/cpu_traces/calls", capture.finish())?)
}

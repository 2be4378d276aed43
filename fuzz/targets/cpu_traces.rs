//! A CPU capture.

#![no_main]

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use marker_format::cpu::layout::{self, Body, HEAD_BYTES, Head, Owner, ProcessEnd, Reading};
use marker_format::cpu::{Capture, Event, MarkerKind};

fn replay(file: &[u8]) {
    let Ok(capture) = Capture::open(file) else { return };
    for thread in &capture.threads {
        let (mut now, mut depth, mut events) = (0, 0usize, 0);
        capture.replay(file, thread, |time, event| {
            assert!(time >= now, "time never runs backwards");
            (now, events) = (time, events + 1);
            assert!(events <= file.len(), "events out of proportion to the input");
            match event {
                Event::Enter { marker } | Event::Resume { marker } | Event::Point { marker, .. } => {
                    assert!((marker as usize) < capture.markers.len());
                    depth += usize::from(!matches!(event, Event::Point { .. }));
                }
                Event::Exit(_) => depth = depth.checked_sub(1).expect("an exit has an entry"),
            }
        });
        assert_eq!(depth, 0, "an entry has an exit");
    }
}

/// Appends a block of any content with valid checksums, which mutation alone would never find.
fn append_block(input: &mut Unstructured<'_>, file: &mut Vec<u8>) -> Result<()> {
    let at = Reading { ticks: input.arbitrary()?, nanos: input.arbitrary()? };
    let [a, b, c, d]: [u32; 4] = input.arbitrary()?;
    let body = match input.int_in_range(0..=4)? {
        0 => Body::Start,
        1 => Body::Marker { id: a, kind: MarkerKind::Function, name_bytes: b, source_bytes: c, partial: d % 2 == 1 },
        2 => Body::Events { owner: Owner { thread: a, process: b, pid: b, tid: a }, sequence: c, depth: d },
        3 => Body::ProcessEnd {
            process: a,
            end: *input.choose(&[ProcessEnd::Own, ProcessEnd::Observed, ProcessEnd::Withdrawn])?,
        },
        _ => Body::Finish { signal: a, left_running: b },
    };
    let length = input.arbitrary::<u8>()?;
    let payload = input.bytes(length.into())?;
    let bytes = HEAD_BYTES + payload.len().next_multiple_of(HEAD_BYTES);
    let end = file.len() + bytes;
    let seal = if input.arbitrary()? { 0 } else { layout::seal(payload) };
    file.extend(Head { bytes: bytes as u32, at, body, seal }.encode());
    file.extend(payload);
    file.resize(end, 0);
    Ok(())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    replay(data);

    let mut file = layout::file_header(0).to_vec();
    let mut input = Unstructured::new(data);
    while !input.is_empty() && append_block(&mut input, &mut file).is_ok() {}
    let end = file.len() as u64;
    file[layout::header::END..][..8].copy_from_slice(&end.to_le_bytes());
    replay(&file);
});

use alloc::vec;
use alloc::vec::Vec;

use proptest::prelude::*;

use super::layout::HEAD_BYTES;
use super::*;

fn read(file: &[u8]) -> (Vec<(u64, Event)>, Vec<Problem>) {
    let capture = Capture::open(file).unwrap();
    let (mut events, mut problems) = (Vec::new(), capture.problems.clone());
    for thread in &capture.threads {
        let (mut depth, mut now) = (0u32, 0);
        problems.extend(capture.replay(file, thread, |time, event| {
            assert!(time >= now);
            now = time;
            match event {
                Event::Enter { marker } | Event::Resume { marker } => {
                    assert!((marker as usize) < capture.markers.len());
                    depth += 1;
                }
                Event::Exit(_) => depth = depth.checked_sub(1).expect("an exit without an enter"),
                Event::Point { .. } => {}
            }
            events.push((time, event));
        }));
        assert_eq!(depth, 0);
    }
    (events, problems)
}

/// `outer` calling `inner` this many times, 10 ns apart.
fn calls(count: u64) -> Vec<u8> {
    let mut builder = Builder::default();
    let outer = builder.marker(MarkerKind::Function, "outer", "a.c:1");
    let inner = builder.marker(MarkerKind::Function, "inner", "");
    let inside = (1..=count).flat_map(|call| [(call * 10, Record::Enter(inner)), (call * 10 + 4, Record::Exit)]);
    builder.thread(
        1,
        1,
        "t",
        [(0, Record::Enter(outer))].into_iter().chain(inside).chain([(count * 11, Record::Exit)]),
    );
    builder.finish()
}

#[test]
fn every_record_survives_at_every_size_of_gap() {
    for gap in [0, 1, 0xffff, 0x1_0000, (1 << 29) - 1, 1 << 29, 1 << 50] {
        let mut builder = Builder::default();
        let ids: Vec<u32> = (0..1 << 14).map(|_| builder.marker(MarkerKind::Scope, "s", "")).collect();
        let (short, long) = (ids[0], ids[ids.len() - 1]);
        let records = [
            Record::Resume(short),
            Record::Enter(short),
            Record::Enter(long),
            Record::Point(long),
            Record::Data(short, u32::MAX),
            Record::Data(short, 0),
            Record::Exit,
            Record::Unwind(1),
        ];
        builder.thread(1, 2, "t", (1..).map(|step| step * gap).zip(records));
        let expected = [
            Event::Resume { marker: 0 },
            Event::Enter { marker: 0 },
            Event::Enter { marker: 0 },
            Event::Point { marker: 0, value: None },
            Event::Point { marker: 0, value: Some(u32::MAX) },
            Event::Point { marker: 0, value: Some(0) },
            Event::Exit(Closed::Returned),
            Event::Exit(Closed::Unwound),
        ];
        let mut expected: Vec<_> = (1..).map(|step| step * gap).zip(expected).collect();
        expected.push((8 * gap, Event::Exit(Closed::CutOff)));
        assert_eq!(read(&builder.finish()), (expected, vec![Problem::EndUnknown(2)]));
    }
}

#[test]
fn a_clock_that_steps_back_stands_still() {
    let mut builder = Builder::default();
    let id = builder.marker(MarkerKind::Point, "p", "");
    builder.thread(1, 1, "t", [500, 490, 510].map(|time| (time, Record::Point(id))));
    let times: Vec<u64> = read(&builder.finish()).0.iter().map(|&(time, _)| time).collect();
    assert_eq!(times, [500, 500, 510]);
}

#[test]
fn a_damaged_block_is_left_out_and_the_rest_is_read() {
    let mut file = calls(100_000);
    file[300_000] ^= 0x10;
    let (events, problems) = read(&file);
    assert!(matches!(problems[..], [Problem::Damaged(_)]));
    assert!(events.iter().any(|&(_, event)| event == Event::Exit(Closed::CutOff)));
    assert_eq!(events.last(), Some(&(1_000_004, Event::Exit(Closed::Returned))));
}

#[test]
fn a_truncated_file_gives_what_is_left() {
    let file = calls(1000);
    let (events, problems) = read(&file[..file.len() / 2]);
    assert_eq!(problems, [Problem::Unfinished, Problem::Truncated]);
    assert!(events.len() > 900);
}

#[test]
fn a_hole_is_stepped_over_but_unwritten_space_ends_a_block() {
    let with_zeros = |words: usize| {
        let mut builder = Builder::default();
        let id = builder.marker(MarkerKind::Point, "p", "");
        builder.thread(1, 1, "t", (0..100).map(|time| (time, Record::Point(id))));
        let mut file = builder.finish();
        let block = 4 * HEAD_BYTES;
        file[block + layout::SEAL_OFFSET..][..8].fill(0);
        // A point takes two words, so this starts at the eleventh.
        file[block + HEAD_BYTES + layout::THREAD_NAME_BYTES + 4 * 20..][..4 * words].fill(0);
        let events = read(&file).0;
        (events.len(), events[events.len() - 1].0)
    };
    assert_eq!(with_zeros(1), (99, 99));
    assert_eq!(with_zeros(40), (10, 9));
}

#[test]
fn foreign_and_newer_files_are_refused() {
    assert_eq!(Capture::open(&b"SQTTCPU\0"[..]).unwrap_err(), Error::NotACapture);
    assert_eq!(Capture::open(&[7; 200][..]).unwrap_err(), Error::NotACapture);
    let mut file = calls(1);
    file[layout::header::VERSION] = 2;
    assert_eq!(Capture::open(&file[..]).unwrap_err(), Error::Version(2));
}

/// A real recording, made with the cycle counter. Never make it again: it proves that old captures still open.
#[test]
fn version_1_stays_readable() {
    let file = include_bytes!("version-1.sqtt");
    let markers = Capture::open(&file[..]).unwrap().markers;
    let index = |name| markers.iter().position(|marker| marker.name == name).unwrap() as u32;
    assert_eq!(markers[index("leave") as usize].source.as_deref(), Some("v1.c:7"));

    let (events, problems) = read(file);
    let expected = [
        Event::Enter { marker: index("main") },
        Event::Enter { marker: index("leave") },
        Event::Exit(Closed::Unwound),
        Event::Enter { marker: index("sleep") },
        Event::Exit(Closed::Returned),
        Event::Point { marker: index("done"), value: None },
        Event::Exit(Closed::Returned),
        Event::Resume { marker: index("main") },
        Event::Point { marker: index("child"), value: Some(4_000_000_000) },
        Event::Exit(Closed::ProcessExit),
    ];
    assert_eq!(events.iter().map(|&(_, event)| event).collect::<Vec<_>>(), expected);
    assert_eq!((events[4].0 - events[3].0) / 1_000_000, 400, "the program slept for 400 ms");
    assert_eq!(problems, []);
}

proptest! {
    #[test]
    fn one_changed_byte_is_reported_or_changes_nothing(place: prop::sample::Index, change in 1..=255u8) {
        let mut file = calls(40);
        let (clean, _) = read(&file);
        let offset = HEAD_BYTES + place.index(file.len() - HEAD_BYTES);
        file[offset] ^= change;
        let (events, problems) = read(&file);
        prop_assert!(events == clean || !problems.is_empty());
    }

    #[test]
    fn any_words_replay_balanced(words: Vec<u32>, cut in 0..200usize) {
        let mut builder = Builder::default();
        let id = builder.marker(MarkerKind::Scope, "s", "");
        builder.thread(1, 1, "t", (0..120).map(|time| (time, Record::Enter(id))));
        let mut file = builder.finish();
        let block = 4 * HEAD_BYTES;
        file[block + layout::SEAL_OFFSET..][..8].fill(0);
        for (slot, word) in file[block + HEAD_BYTES..].as_chunks_mut().0.iter_mut().zip(words) {
            *slot = word.to_le_bytes();
        }
        read(&file[..file.len() - cut]);
    }
}

//! Chrome's trace-event JSON. It has two levels, so a track is a thread and all groups above it are one process.

use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::json;

use super::TimeUnit;
use super::blocks::Compress;
use super::format::{Content, Detail, Format, Label, LabelId, Level, Track, Value};

#[derive(Default)]
pub(super) struct Chrome {
    bytes: Vec<u8>,
    declared: FxHashSet<u32>,
    labels: Vec<EncodedLabel>,
}

/// A label's fields as JSON, escaped once rather than for each event.
struct EncodedLabel {
    fields: String,
    source: String,
}

fn push_json(bytes: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(bytes, value).expect("numbers and text serialize, and memory takes all writes");
}

impl Chrome {
    /// `kind` is `process` or `thread`.
    fn declare(&mut self, kind: &str, process: u32, id: u32, name: &str) {
        if !self.declared.insert(id) {
            return;
        }
        for (key, value) in [("name", json!(name)), ("sort_index", json!(id))] {
            let event =
                json!({"ph": "M", "pid": process, "tid": id, "name": format!("{kind}_{key}"), "args": {key: value}});
            self.bytes.extend(b",\n");
            push_json(&mut self.bytes, &event);
        }
    }

    /// `head` holds the fields that say what kind of event it is.
    fn event(&mut self, head: &str, track: Track, time: u64, label: Option<LabelId>, details: &[Detail<'_>]) {
        let bytes = &mut self.bytes;
        bytes.extend(b",\n{");
        bytes.extend(head.as_bytes());
        for (key, number) in
            [(",\"pid\":", track.parent.into()), (",\"tid\":", track.id.into()), (",\"ts\":", time / 1000)]
        {
            bytes.extend(key.as_bytes());
            push_json(bytes, &number);
        }
        // Microseconds, in digits: a float would lose nanoseconds.
        bytes.push(b'.');
        bytes.extend([100, 10, 1].map(|place| b'0' + (time / place % 10) as u8));

        let label = label.map(|label| &self.labels[label.0 as usize]);
        let (fields, source) = label.map_or(("", ""), |label| (&label.fields, &label.source));
        bytes.extend(fields.as_bytes());
        if !source.is_empty() || !details.is_empty() {
            bytes.extend(b",\"args\":{");
            bytes.extend(source.as_bytes());
            for (index, (name, value)) in details.iter().enumerate() {
                if index > 0 || !source.is_empty() {
                    bytes.push(b',');
                }
                push_json(bytes, name);
                bytes.push(b':');
                push_json(bytes, value);
            }
            bytes.push(b'}');
        }
        bytes.push(b'}');
    }
}

impl Format for Chrome {
    const COMPRESS: Option<Compress> = None;

    fn prologue(unit: TimeUnit) -> Vec<u8> {
        // The list opens with an event, so that every later one can start with a comma.
        let other_data = json!({"time_unit": if unit == TimeUnit::Cycles { "cycles" } else { "ns" }});
        let first = json!({"ph": "M", "pid": 0, "name": "process_name", "args": {"name": "sqtt"}});
        format!("{{\"displayTimeUnit\":\"ns\",\"otherData\":{other_data},\"traceEvents\":[\n{first}").into_bytes()
    }

    fn epilogue() -> &'static [u8] {
        b"\n]}\n"
    }

    fn new(_: usize) -> Self {
        Chrome::default()
    }

    fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    fn track(&mut self, levels: &[Level], content: Content) {
        let [groups @ .., parent, track] = levels else { return };
        // Viewers cut off the end of a name, which is where tracks differ.
        let above = groups.iter().map(|level| &*level.brief).filter(|brief| !brief.is_empty());
        self.declare("process", parent.id, parent.id, &above.chain([&*parent.name]).collect::<Vec<_>>().join(" / "));
        if content == Content::Slices {
            self.declare("thread", parent.id, track.id, &track.name);
        }
    }

    fn label(&mut self, label: Label<'_>) -> LabelId {
        self.labels.push(EncodedLabel {
            fields: format!(",\"name\":{},\"cat\":{}", json!(label.name), json!(label.category)),
            source: label.source.map_or_else(String::new, |source| format!("\"source\":{}", json!(source))),
        });
        LabelId(self.labels.len() as u32 - 1)
    }

    fn begin(&mut self, track: Track, time: u64, label: LabelId, details: &[Detail<'_>]) {
        self.event(r#""ph":"B""#, track, time, Some(label), details);
    }

    fn begin_trip(&mut self, track: Track, time: u64, number: u32) {
        self.event(&format!(r#""ph":"B","name":"trip {number}","cat":"trip""#), track, time, None, &[]);
    }

    fn end(&mut self, track: Track, time: u64, details: &[Detail<'_>]) {
        self.event(r#""ph":"E""#, track, time, None, details);
    }

    fn instant(&mut self, track: Track, time: u64, label: LabelId, details: &[Detail<'_>]) {
        self.event(r#""ph":"i","s":"t""#, track, time, Some(label), details);
    }

    fn count(&mut self, track: Track, time: u64, label: LabelId, unit: &'static str, value: u32) {
        self.event(r#""ph":"C""#, track, time, Some(label), &[(unit, Value::Number(value.into()))]);
    }
}

//! What an engine records beside the traced waves: occupancy, events, shader data, counters and the other SIMD.

use std::io;

use marker_resolver::{Context, Ending, Needs, ScopeId, Visitor};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use trace_decoder::{Change, CounterSample, Event, EventKind, Generation, Occupancy, OtherSimd, ShaderData, Slot};

use super::Engine;
use super::list::{List, end_object};
use crate::pass::UntilError;

pub(super) const OCCUPANCY_FIELDS: [&str; 11] =
    ["time", "cu", "simd", "wave_id", "start", "kernel_id", "me_id", "pipe_id", "is_ext", "workgroup_id", "cluster_id"];

/// A file with the first and last time in it.
pub(super) type FileEntry = (String, u64, u64);

/// An engine's share of the files that all engines have in common.
pub(super) struct EngineRecords {
    pub generation: Option<Generation>,
    /// The starts that the trace missed, then its records.
    pub occupancy: [List; 2],
    pub events: List,
    pub shader_data: Option<FileEntry>,
    pub other_simd: Option<FileEntry>,
    /// How many counters it has readings of.
    pub counter_count: usize,
    pub clock: Vec<(u64, u64)>,
    pub reference_hertz: Option<u64>,
}

pub(super) struct Records<'a>(UntilError<Writer<'a>>);

struct Writer<'a> {
    engine: Engine<'a>,
    seen: FxHashSet<Slot>,
    missed_starts: List,
    occupancy: List,
    events: List,
    shader_data: TimedFile<'a>,
    other_simd: TimedFile<'a>,
    counters: TimedFile<'a>,
    counter_count: usize,
}

/// A file of rows that begin with their time. Without rows, there is no file.
struct TimedFile<'a> {
    engine: Engine<'a>,
    name: String,
    /// The name of the list.
    key: &'static str,
    open: Option<(List, u64, u64)>,
}

impl TimedFile<'_> {
    #[inline]
    fn push<const N: usize>(&mut self, row: [u64; N]) -> io::Result<()> {
        let time = row[0];
        let (list, first, last) = match &mut self.open {
            Some(open) => open,
            none => {
                let opening = format!("{{\"{}\":[", self.key);
                none.insert((List::create(self.engine.folder.join(&self.name), &opening), time, time))
            }
        };
        (*first, *last) = (time.min(*first), time.max(*last));
        list.push_numbers(row)
    }

    fn finish(self, mut fields: Value) -> io::Result<Option<FileEntry>> {
        let Some((list, first, last)) = self.open else { return Ok(None) };
        fields[format!("{}_count", self.key)] = list.count.into();
        (fields["begin_time"], fields["end_time"]) = (first.into(), last.into());
        let mut file = list.close();
        end_object(&mut file, &fields)?;
        file.save()?;
        Ok(Some((self.name, first, last)))
    }
}

impl<'a> Records<'a> {
    pub fn new(engine: Engine<'a>) -> Self {
        let (number, file) = (engine.number, |name, key| TimedFile { engine, name, key, open: None });
        Records(UntilError(Ok(Writer {
            engine,
            seen: FxHashSet::default(),
            missed_starts: List::held(engine.folder),
            occupancy: List::held(engine.folder),
            events: List::held(engine.folder),
            shader_data: file(format!("shaderdata_{number}_0.json"), "records"),
            other_simd: file(format!("other_simd_se{number}_0.json"), "instructions"),
            counters: file(format!("se{number}_perfcounter.json"), "data"),
            counter_count: 0,
        })))
    }
}

impl Writer<'_> {
    fn occupancy(&mut self, record: &Occupancy) -> io::Result<()> {
        let (slot, launch, kernel) = (record.slot, record.launch, self.engine.kernels.number(record.launch.entry));
        let row = |time: u64, is_start: bool| {
            let (is_ext, workgroup) = (u8::from(launch.workgroup.is_some()), launch.workgroup.unwrap_or(0));
            let (me, pipe, start) = (launch.queue.engine, launch.queue.pipe, u8::from(is_start));
            (
                time,
                slot.cu_number(),
                slot.simd(),
                slot.wave(),
                start,
                kernel,
                me,
                pipe,
                is_ext,
                workgroup,
                launch.cluster,
            )
        };
        // The viewer pairs starts with ends. Only a slot's first wave can have run since the trace began.
        match (record.change, self.seen.insert(slot)) {
            (Change::EndWithoutStart, true) => self.missed_starts.push(&row(0, true))?,
            (Change::EndWithoutStart, false) => return Ok(()),
            _ => {}
        }
        self.occupancy.push(&row(record.time.0, matches!(record.change, Change::Start | Change::Restored)))
    }

    fn event(&mut self, event: &Event, cx: &Context<'_>) -> io::Result<()> {
        let mut record = match event.kind {
            EventKind::Dispatch(launch) => {
                let kernel = self.engine.kernels.number(launch.entry);
                // The viewer needs a size, so an unknown GPU is taken for what its header says.
                let architecture = cx.architecture().or(cx.header().map(|header| header.architecture()));
                let [x, y, z] = launch.workgroup_size;
                json!({
                    "kind": "dispatch", "kernel_id": kernel, "kernel_name": self.engine.kernels.names[kernel],
                    "entry_point": {"address": launch.entry.address, "code_object_id": launch.entry.object.0},
                    "vgprs": launch.vgprs, "sgprs": launch.sgprs, "user_sgprs": launch.user_sgprs,
                    "lds_size": architecture.map(|it| launch.lds_bytes(it)), "thread_dim_x": x, "thread_dim_y": y, "thread_dim_z": z,
                    "dispatch_pkt_addr": launch.packet.0, "flags": launch.flags(),
                })
            }
            kind => json!({"kind": "event", "type": kind.number(), "flags": event.flags(), "payload": kind.payload()}),
        };
        let queue = event.queue.unwrap_or_default();
        (record["time"], record["byte_offset"]) = (event.time.0.into(), event.offset.into());
        (record["me_id"], record["pipe_id"]) = (queue.engine.into(), queue.pipe.into());
        self.events.push(&record)
    }
}

impl Visitor for Records<'_> {
    type Output = io::Result<EngineRecords>;

    fn needs(&self) -> Needs {
        Needs { shader_data: true, hardware: true, ..Needs::default() }
    }

    fn occupancy(&mut self, record: &Occupancy, _: ScopeId, _: &Context<'_>) {
        self.0.write(|writer| writer.occupancy(record));
    }

    fn event(&mut self, event: &Event, cx: &Context<'_>) {
        self.0.write(|writer| writer.event(event, cx));
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        for word @ &ShaderData { time, value, slot, .. } in words {
            let [cu, simd, wave, flags] = [slot.cu_number(), slot.simd(), slot.wave(), word.flags()].map(u64::from);
            self.0.write(|writer| writer.shader_data.push([time.0, value.into(), cu, simd, wave, flags]));
        }
    }

    fn counters(&mut self, &CounterSample { time, counts, cu, bank }: &CounterSample) {
        let [a, b, c, d] = counts.map(u64::from);
        self.0.write(|writer| {
            writer.counter_count = writer.counter_count.max(4 * (usize::from(bank) + 1));
            writer.counters.push([time.0, a, b, c, d, cu.into(), bank.into()])
        });
    }

    fn other_simd(&mut self, records: &[OtherSimd]) {
        for &OtherSimd { time, cycles, category } in records {
            self.0.write(|writer| writer.other_simd.push([time.0, cycles.into(), category as u64]));
        }
    }

    fn wants_more(&self) -> bool {
        self.0.0.is_ok()
    }

    fn finish(self, ending: &Ending<'_>, cx: &Context<'_>) -> Self::Output {
        let writer = self.0.0?;
        let words = ["time", "value", "cu", "simd", "wave_id", "flags"];
        let (rows, unit) = (["time", "duration", "category"], cx.header().map(|header| header.traced().cu()));
        writer.counters.finish(json!({}))?;
        Ok(EngineRecords {
            generation: cx.header().map(|header| header.generation),
            occupancy: [writer.missed_starts, writer.occupancy],
            events: writer.events,
            counter_count: writer.counter_count,
            shader_data: writer.shader_data.finish(json!({"records_schema": words}))?,
            other_simd: writer.other_simd.finish(json!({"instructions_schema": rows, "wgp": unit}))?,
            clock: ending.samples.iter().map(|sample| (sample.time.0, sample.reference)).collect(),
            reference_hertz: ending.reference_hertz,
        })
    }
}

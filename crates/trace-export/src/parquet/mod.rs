//! Parquet tables, laid out so that the exports of many machines form one data set.
//!
//! Each trace has its own file in each table. So workers write side by side, and an export touches no other's files.

mod events;
mod schema;
mod table;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use marker_resolver::{Capture, Grade, Place, Trace, Verdict};
use parquet::data_type::ByteArray;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_analysis::{CostVisitor, Costs};
use twox_hash::XxHash64;

use self::events::{Events, Facts};
use self::schema::Schema;
use self::table::Cell::{Number, Text};
use self::table::Table;
use crate::output::OutputFolder;
use crate::pass::run_writing;
use crate::{Error, Result};

/// Adds the capture's tables to the data set in `folder`, in the partition `capture=name`.
pub fn parquet_tables(capture: &Capture, folder: &Path, name: &str) -> Result<Verdict> {
    OutputFolder::write(folder, |output| {
        let mut taken = FxHashSet::default();
        let parts: Vec<_> =
            capture.traces().iter().map(|trace| Part::new(output, capture, trace, name, &mut taken)).collect();
        let mut descriptions = FxHashMap::default();
        let mut all_facts = Vec::new();
        let start = |trace: &Trace| (Events::new(&parts[trace.index]), CostVisitor::default());
        let verdict = run_writing(capture, 0..parts.len(), folder, start, |trace, (facts, costs)| {
            let Some(mut facts) = facts? else { return Ok(()) };
            parts[trace.index].write_sites(capture, &std::mem::take(&mut facts.sites), &costs, &mut descriptions)?;
            all_facts.push((&capture.traces()[trace.index], facts));
            Ok(())
        })?;
        for (trace, facts) in &all_facts {
            parts[trace.index]
                .write_dispatch(capture, trace, facts, verdict.verdict)
                .map_err(Error::writing(folder))?;
        }
        Ok(verdict)
    })
}

/// One trace's share of the data set.
struct Part<'a> {
    output: &'a OutputFolder,
    /// Unique in the data set, and the same each time that the trace is exported.
    trace: u64,
    /// Below a table's folder.
    file: PathBuf,
}

/// What the code object says about a site. Traces mostly run the same code, so it is looked up once.
struct Description {
    instruction: ByteArray,
    function: Option<ByteArray>,
    source: Option<(ByteArray, u64)>,
}

impl<'a> Part<'a> {
    fn new(output: &'a OutputFolder, capture: &Capture, trace: &Trace, name: &str, taken: &mut FxHashSet<u64>) -> Self {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        let process = &capture.dispatches()[trace.dispatch].process;
        let file_name = trace.path.file_name().unwrap_or_default().to_string_lossy();
        let mut identity = format!("{name}\0{process}\0{file_name}\0{}\0", trace.size).into_bytes();
        // Names repeat from run to run; the timing in the first bytes does not. The verdict names an unreadable file.
        let _ = File::open(&trace.path).and_then(|file| file.take(256 << 10).read_to_end(&mut identity));
        let mut id = XxHash64::oneshot(0, &identity) >> 2;
        while !taken.insert(id) {
            id += 1;
        }
        let [name, process] = [name, process].map(|value| utf8_percent_encode(value, ESCAPED));
        Part { output, trace: id, file: format!("capture={name}/process={process}/{id:016x}.parquet").into() }
    }

    fn create(&self, schema: &Schema) -> io::Result<Table> {
        Table::create(&self.output.stage(Path::new(schema.name).join(&self.file)), schema.fields)
    }

    fn write_sites(
        &self,
        capture: &Capture,
        sites: &[Place],
        costs: &Costs,
        descriptions: &mut FxHashMap<Place, Description>,
    ) -> io::Result<()> {
        let mut table = self.create(&schema::SITES)?;
        for (number, &place) in sites.iter().enumerate() {
            let Description { instruction, function, source } =
                descriptions.entry(place).or_insert_with(|| describe(capture, place));
            let cost = costs.by_place.get(&place).copied().unwrap_or_default();
            table.push(&[
                &[self.trace, number as u64, capture.object(place.object).load_id().0, place.address].map(Number),
                &[Text(instruction), function.as_ref().into()],
                &[source.as_ref().map(|(file, _)| file).into(), source.as_ref().map(|&(_, line)| line).into()],
                &[cost.hits, cost.latency, cost.stall, cost.idle].map(Number),
            ])?;
        }
        table.finish()
    }

    fn write_dispatch(&self, capture: &Capture, trace: &Trace, facts: &Facts, grade: Grade) -> io::Result<()> {
        let text = |text: &dyn ToString| ByteArray::from(text.to_string().into_bytes());
        let dispatch = &capture.dispatches()[trace.dispatch];
        let gpu = facts.generation.map(|generation| text(&generation));
        let thread_name = trace.thread_name.as_ref().map(|name| text(name));
        let mut table = self.create(&schema::DISPATCHES)?;
        table.push(&[
            &[Number(self.trace), Number(schema::VERSION)],
            &[Text(&text(&trace.path.file_name().unwrap_or_default().display())), gpu.as_ref().into()],
            &[dispatch.agent, dispatch.id, trace.engine.map(u64::from), facts.thread.map(u64::from)].map(Into::into),
            &[thread_name.as_ref().into(), Text(&text(&capture.unit()))],
            &[Number(facts.duration), facts.nanoseconds.into(), Text(&text(&grade))],
        ])?;
        table.finish()
    }
}

fn describe(capture: &Capture, place: Place) -> Description {
    let code = capture.code(place.object);
    let location = code.frames(place.address).into_iter().next().and_then(|frame| frame.location);
    Description {
        instruction: code.instruction(place.address).map(|found| found.text).unwrap_or_default().into_bytes().into(),
        function: code.function_at(place.address).map(|function| (*function.demangled()).into()),
        source: location.map(|location| ((*location.file).into(), location.line.into())),
    }
}

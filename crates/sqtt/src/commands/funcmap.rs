//! `sqtt funcmap`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use code_object::{CodeObject, Objects, Vendor, demangle};
use marker_resolver::{Location, Markers, Scope, ScopeKind};
use schemars::JsonSchema;
use serde::Serialize;

use crate::output::{self, Format};
use crate::table::{Column, Table, counted};

#[derive(clap::Args)]
pub struct Args {
    /// A code object, offload bundle or HIP executable
    file: PathBuf,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    /// The GPU objects in the file.
    code_objects: Vec<ObjectListing>,
}

#[derive(Serialize, JsonSchema)]
struct ObjectListing {
    /// The GPU, such as gfx942.
    target: String,
    /// Lanes per wave, if the funcmap says.
    wave_size: Option<u32>,
    /// How many bits of the shader clock each marker word holds.
    shader_clock_bits: Option<u32>,
    /// The clock's lowest bit among them.
    shader_clock_shift: Option<u32>,
    /// The functions, scopes and points that have an ID.
    markers: Vec<Row>,
    /// The kernels that the funcmap names.
    kernels: Vec<Row>,
    /// IDs that more than one marker has.
    colliding_ids: Vec<u32>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    /// The marker's ID; null for a kernel.
    id: Option<u32>,
    /// What it marks.
    kind: ScopeKind,
    /// Demangled.
    name: Arc<str>,
    /// As the funcmap has it.
    symbol: String,
    /// Where it is defined.
    source: Option<Location>,
    /// The calls that lead out from `source`, innermost first.
    inlined_at: Option<String>,
    /// How many words follow each of its marker words.
    payload_words: u32,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let path = || args.file.display().to_string();
    let mut listing = Listing { code_objects: Vec::new() };
    for code in Objects::open(&args.file).with_context(path)? {
        let code = code.with_context(path)?;
        let markers = Markers::read(&code, &args.file)?;
        markers
            .problems(&args.file)
            .iter()
            .for_each(|problem| output::say("warning", format_args!("{problem}. {}", problem.advice)));
        let object = list(&code, &markers);
        if code.vendor() != Vendor::Cpu || !object.markers.is_empty() {
            listing.code_objects.push(object);
        }
    }
    anyhow::ensure!(
        !listing.code_objects.is_empty(),
        "{}: holds no GPU machine code; after -fgpu-rdc give the linked program, and for CPU markers use `sqtt report`",
        path()
    );
    args.format.print(&listing, |out| write(out, &listing))?;
    if listing.code_objects.iter().all(|object| object.markers.is_empty()) {
        let advice = match listing.code_objects.iter().any(|object| !object.kernels.is_empty()) {
            true => "lower --instrument-functions; `sqtt cc --explain` says what was pruned",
            false => "compile it with `sqtt cc --instrument-functions N`, or mark scopes in its source",
        };
        output::note(format_args!("{} has no markers; {advice}", path()));
    }
    Ok(ExitCode::SUCCESS)
}

fn list(code: &CodeObject, markers: &Markers) -> ObjectListing {
    let funcmap = markers.funcmap();
    let row = |id, scope: Scope, symbol: &str, payload_words| {
        let Scope { kind, name, source, inlined_at, .. } = scope;
        let inlined_at = (!inlined_at.is_empty()).then(|| Location::chain_text(&inlined_at));
        Row { id, kind, name, symbol: symbol.to_owned(), source, inlined_at, payload_words }
    };
    let kernels = funcmap.kernels.iter().map(|kernel| {
        let source = kernel.source.as_deref().map(Location::parse);
        row(None, Scope::new(ScopeKind::Kernel, &demangle(&kernel.name), source), &kernel.name, 0)
    });
    ObjectListing {
        target: code.target().to_owned(),
        wave_size: funcmap.wave_size,
        shader_clock_bits: funcmap.clock.map(|clock| clock.bits()),
        shader_clock_shift: funcmap.clock.map(|clock| clock.shift()),
        markers: funcmap
            .markers()
            .map(|(id, marker)| row(Some(id.0), Scope::of_marker(markers, marker), &marker.name, marker.payload_words))
            .collect(),
        kernels: kernels.collect(),
        colliding_ids: funcmap.collisions().map(|(id, _)| id.0).collect(),
    }
}

fn write(out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
    for (index, object) in listing.code_objects.iter().enumerate() {
        write!(
            out,
            "{}{}: {}",
            if index > 0 { "\n" } else { "" },
            object.target,
            counted(object.markers.len() as u64, "marker")
        )?;
        if let (Some(bits), Some(shift)) = (object.shader_clock_bits, object.shader_clock_shift) {
            write!(out, ", carrying {bits} bits of the shader clock from bit {shift}")?;
        }
        writeln!(out)?;
        let columns = [
            Column::right("id"),
            Column::left("kind"),
            Column::right("payload"),
            Column::left("name"),
            Column::left("source"),
        ];
        let mut table = Table::new(&columns);
        for row in object.markers.iter().chain(&object.kernels) {
            let id = row.id.map(|id| id.to_string()).unwrap_or_default();
            let payload = if row.payload_words > 0 { row.payload_words.to_string() } else { String::new() };
            let source: Vec<_> = row.source.iter().map(Location::to_string).chain(row.inlined_at.clone()).collect();
            table.row([id, row.kind.name().to_owned(), payload, row.name.to_string(), source.join(" -> ")]);
        }
        if !object.markers.is_empty() || !object.kernels.is_empty() {
            table.write(out)?;
        }
    }
    Ok(())
}

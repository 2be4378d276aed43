//! Turns code.json into a listing for each code object, and finds where each kernel begins.

use std::collections::{BTreeMap, BTreeSet};

use code_object::{Listing, Location, demangle};
use marker_format::{Funcmap, Marker, MarkerId, MarkerKind};
use rustc_hash::FxHashMap;
use serde_json::Value;
use trace_decoder::{LoadId, Pc};

use super::json::{CodeFile, OccupancyFile};
use crate::placement::PRELOAD_HEADER;

/// What the other files mean by the number of a row or of a kernel.
#[derive(Debug, Default)]
pub(super) struct Code {
    /// The instruction in each row. Row 0 is a label, and stands for an instruction without a PC.
    pub rows: FxHashMap<u64, Pc>,
    entries: BTreeMap<u64, Pc>,
}

impl Code {
    pub fn new(file: CodeFile, occupancy: &OccupancyFile) -> (Code, BTreeMap<LoadId, Listing>) {
        let (mut code, mut listings) = (Code::default(), BTreeMap::<LoadId, Listing>::new());
        let mut by_name = FxHashMap::default();
        for row in file.code.iter().flatten() {
            let [text, _, number, source, object, address, ..] = &row[..] else { continue };
            let (text, source) = (text.as_str().unwrap_or_default().trim(), source.as_str().unwrap_or_default());
            let pc = Pc { object: LoadId(object.as_u64().unwrap_or(0)), address: address.as_u64().unwrap_or(0) };
            if pc == Pc::UNKNOWN || text.is_empty() {
                continue;
            }
            let listing = listings.entry(pc.object).or_default();
            if let Some(symbol) = text.strip_prefix(';').map(str::trim) {
                listing.symbols.insert(pc.address, (symbol.to_owned(), false));
                // The label's source is its name as AMD's demangler writes it.
                by_name.extend([symbol, source, &demangle(symbol)].map(|name| (name.to_owned(), pc)));
            } else {
                listing.instructions.insert(pc.address, (text.to_owned(), Location::parse_chain(source).collect()));
                code.rows.extend(number.as_u64().map(|number| (number, pc)));
            }
        }
        let funcmap_rows = file.sqtt_funcmap.as_deref().unwrap_or_default();
        add_funcmaps(funcmap_rows, &mut listings);

        // A kernel that no traced wave ran has a name but no code. It becomes a bare symbol in the object whose funcmap
        // has it, or else in one more object.
        let spare = LoadId(listings.last_key_value().map_or(0, |(id, _)| id.0).saturating_add(1 << 32));
        let in_funcmap = |row: &Vec<Value>| match &row[..] {
            [object, _, kind, name, ..] if kind == "K" => {
                Some((demangle(name.as_str()?).into_owned(), LoadId(object.as_u64()?)))
            }
            _ => None,
        };
        let owners: FxHashMap<String, LoadId> = funcmap_rows.iter().filter_map(in_funcmap).collect();
        let launched: BTreeSet<u64> = occupancy.records.values().flatten().map(|row| row.kernel).collect();
        for (&number, name) in occupancy.kernels.iter().filter(|(number, _)| launched.contains(number)) {
            let entry = parse_address(name).or_else(|| by_name.get(name).copied()).unwrap_or_else(|| {
                let object = owners.get(&*demangle(name)).copied().unwrap_or(spare);
                let Listing { symbols, instructions, .. } = listings.entry(object).or_default();
                let last = symbols.keys().next_back().max(instructions.keys().next_back());
                let address = last.copied().unwrap_or(0).saturating_add(2 * PRELOAD_HEADER);
                symbols.insert(address, (name.clone(), true));
                Pc { object, address }
            });
            let symbols = listings.get_mut(&entry.object).into_iter();
            let symbol = symbols
                .flat_map(|it| it.symbols.range_mut(entry.address.saturating_sub(PRELOAD_HEADER)..=entry.address))
                .next_back();
            if let Some((_, (_, is_kernel))) = symbol {
                *is_kernel = true;
            }
            code.entries.insert(number, entry);
        }
        (code, listings)
    }

    /// Where the waves of the kernel with this number begin.
    pub fn entry(&self, kernel: u64) -> Pc {
        self.entries.get(&kernel).copied().unwrap_or(Pc::UNKNOWN)
    }
}

/// Reads `4 / 0x1800`, which stands for a kernel whose waves begin where no symbol does.
fn parse_address(name: &str) -> Option<Pc> {
    let (object, address) = name.split_once(" / 0x")?;
    Some(Pc { object: LoadId(object.parse().ok()?), address: u64::from_str_radix(address, 16).ok()? })
}

fn add_funcmaps(rows: &[Vec<Value>], listings: &mut BTreeMap<LoadId, Listing>) {
    let parse = |row: &Vec<Value>| {
        let [object, id, kind, name, source, ..] = &row[..] else { return None };
        let kind = match kind.as_str()? {
            "F" => MarkerKind::Function,
            "U" => MarkerKind::Scope,
            "P" => MarkerKind::Point,
            _ => return None,
        };
        let source = source.as_str().filter(|source| !source.is_empty()).map(str::to_owned);
        let marker = Marker { kind, name: name.as_str()?.to_owned(), source, payload_words: 0 };
        Some((LoadId(object.as_u64()?), MarkerId(id.as_u64()?.try_into().ok()?), marker))
    };
    let mut funcmaps = BTreeMap::<LoadId, Funcmap>::new();
    for (object, id, marker) in rows.iter().filter_map(parse) {
        funcmaps.entry(object).or_default().insert(id, marker);
    }
    for (object, funcmap) in funcmaps {
        listings
            .entry(object)
            .or_default()
            .sections
            .insert(marker_format::SECTION, format!("{funcmap}\0").into_bytes());
    }
}

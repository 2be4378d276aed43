//! Funcmap rows as text.
//!
//! AMD's format has no escapes. We write `\xHH` for just the characters that would break a row, so every name that
//! AMD's tools can hold is spelled as they spell it.

use alloc::{
    borrow::ToOwned,
    collections::{BTreeMap, BTreeSet},
    string::String,
    vec::Vec,
};
use core::fmt::{self, Write};

use super::{Funcmap, Kernel, Marker, MarkerKind};
use crate::{ClockLayout, MarkerId};

const ESCAPES: [(char, &str); 7] = [
    ('\0', "\\x00"),
    ('\t', "\\x09"),
    ('\n', "\\x0a"),
    ('\r', "\\x0d"),
    (' ', "\\x20"),
    ('@', "\\x40"),
    ('\\', "\\x5c"),
];

/// Readers drop these from the end of a row.
const PADDING: [char; 3] = [' ', '\t', '\r'];

fn leading_escape(text: &str) -> Option<(char, &str)> {
    ESCAPES.iter().find_map(|&(plain, escape)| Some((plain, text.strip_prefix(escape)?)))
}

fn unescape(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some(backslash) = text.find('\\') {
        plain.push_str(&text[..backslash]);
        let (character, rest) = leading_escape(&text[backslash..]).unwrap_or(('\\', &text[backslash + 1..]));
        plain.push(character);
        text = rest;
    }
    plain + text
}

fn write_escaped(f: &mut fmt::Formatter<'_>, text: &str, is_name: bool) -> fmt::Result {
    for (at, character) in text.char_indices() {
        let breaks_row = match character {
            '@' => is_name,
            ' ' | '\t' => at + 1 == text.len(),
            '\\' => leading_escape(&text[at..]).is_some(),
            _ => true,
        };
        match ESCAPES.iter().find(|(plain, _)| breaks_row && *plain == character) {
            Some((_, escape)) => f.write_str(escape)?,
            None => f.write_char(character)?,
        }
    }
    Ok(())
}

fn write_name(f: &mut fmt::Formatter<'_>, name: &str, source: Option<&str>) -> fmt::Result {
    write_escaped(f, name, true)?;
    if let Some(source) = source {
        f.write_char('@')?;
        write_escaped(f, source, false)?;
    }
    f.write_char('\n')
}

impl fmt::Display for Funcmap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(clock) = self.clock {
            writeln!(f, "M:shader_clock_bits={};shader_clock_shift={}", clock.bits(), clock.shift())?;
        }
        if let Some(lanes) = self.wave_size {
            writeln!(f, "W:{lanes}")?;
        }
        for (id, marker) in self.markers() {
            let letter = match marker.kind {
                MarkerKind::Function => 'F',
                MarkerKind::Scope => 'U',
                MarkerKind::Point => 'P',
            };
            write!(f, "{letter}:{id}:")?;
            write_name(f, &marker.name, marker.source.as_deref())?;
            if self.partial.contains(&id) {
                writeln!(f, "R:{id}:calls=partial")?;
            }
            if marker.payload_words > 0 {
                write!(f, "R:{id}:extra_payload_count={}", marker.payload_words)?;
                if let Some(bytes) = self.access_bytes.get(&id) {
                    write!(f, ";access_bytes={bytes}")?;
                }
                f.write_char('\n')?;
            }
        }
        self.kernels.iter().try_for_each(|kernel| {
            f.write_str("K:")?;
            write_name(f, &kernel.name, kernel.source.as_deref())
        })
    }
}

/// The rows of one unit. Its `R:` and `M:` rows say nothing about other units.
#[derive(Default)]
struct Unit {
    markers: Vec<(MarkerId, Marker)>,
    payload_words: BTreeMap<MarkerId, u32>,
    clock: Option<ClockLayout>,
}

pub(super) fn parse(section: &str) -> Funcmap {
    let mut map = Funcmap::default();
    let mut first_clock = None;
    for text in section.split('\0') {
        let mut unit = Unit::default();
        for row in text.lines().map(|row| row.trim_end_matches(PADDING)).filter(|row| !row.is_empty()) {
            if read_row(row, &mut unit, &mut map).is_none() {
                map.malformed_rows.push(row.to_owned());
            }
        }
        if unit.clock.is_some() || !unit.markers.is_empty() {
            map.mixed_clocks |= *first_clock.get_or_insert(unit.clock) != unit.clock;
            map.clock = map.clock.or(unit.clock);
        }
        for (id, marker) in unit.markers {
            map.insert(id, Marker { payload_words: unit.payload_words.get(&id).copied().unwrap_or(0), ..marker });
        }
    }
    // A parallel LTO link repeats the whole map in each partition.
    let mut seen = BTreeSet::new();
    map.kernels.retain(|kernel| seen.insert(kernel.name.clone()));
    map
}

fn read_row(row: &str, unit: &mut Unit, map: &mut Funcmap) -> Option<()> {
    let (letter, body) = row.split_once(':')?;
    match letter {
        "F" => unit.markers.push(read_marker(MarkerKind::Function, body)?),
        "U" => unit.markers.push(read_marker(MarkerKind::Scope, body)?),
        "P" => unit.markers.push(read_marker(MarkerKind::Point, body)?),
        "K" => map.kernels.push(read_name(body).map(|(name, source)| Kernel { name, source })?),
        "W" => map.wave_size = map.wave_size.max(Some(body.parse().ok().filter(|lanes| matches!(lanes, 32 | 64))?)),
        "R" => {
            let (id, fields) = read_id(body)?;
            if let Some(count) = field(fields, "extra_payload_count") {
                unit.payload_words.insert(id, count.parse().ok()?);
            }
            map.partial.extend((field(fields, "calls") == Some("partial")).then_some(id));
            if let Some(bytes) = field(fields, "access_bytes") {
                map.access_bytes.insert(id, bytes.parse().ok()?);
            }
        }
        "M" => {
            let number = |key| field(body, key)?.parse::<u32>().ok();
            let bits = number("shader_clock_bits")?;
            if bits > 0 {
                unit.clock = Some(ClockLayout::new(bits, number("shader_clock_shift")?)?);
            }
        }
        _ => return matches!(letter.as_bytes(), [b'A'..=b'Z']).then_some(()),
    }
    Some(())
}

fn read_marker(kind: MarkerKind, body: &str) -> Option<(MarkerId, Marker)> {
    let (id, rest) = read_id(body)?;
    let (name, source) = read_name(rest)?;
    Some((id, Marker { kind, name, source, payload_words: 0 }))
}

fn read_id(body: &str) -> Option<(MarkerId, &str)> {
    let (id, rest) = body.split_once(':')?;
    Some((MarkerId(id.parse().ok().filter(|id| (1..1 << MarkerId::BITS).contains(id))?), rest))
}

fn read_name(text: &str) -> Option<(String, Option<String>)> {
    let (name, source) = text.split_once('@').unwrap_or((text, ""));
    (!name.is_empty()).then(|| (unescape(name), (!source.is_empty()).then(|| unescape(source))))
}

fn field<'a>(fields: &'a str, key: &str) -> Option<&'a str> {
    fields.split(';').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
}

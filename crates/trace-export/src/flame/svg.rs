//! A flame graph as one SVG file. It is a complete picture without its script, which adds zoom and search.

use std::io::{self, Write};

use marker_resolver::{ScopeKind, Unit};
use trace_analysis::wording::count;
use trace_analysis::{ShortNames, file_name};

use super::graph::Graph;
use crate::text::markup;

const STYLE: &str = include_str!("../../web/flame/flame.css");
const SCRIPT: &str = include_str!("../../web/flame/flame.js");

const ROW: usize = 20;
const HEADER: usize = 56;
/// Browsers grow slow with more. The narrowest frames then stay part of their callers.
const MOST_FRAMES: usize = 20_000;
/// Of a frame's label. Its tooltip has the whole name.
const LABEL_WIDTH: usize = 80;

/// A colour for a name, in degrees, so that a function looks the same in every picture.
fn hue(name: &str) -> u16 {
    let hash = name.bytes().fold(0u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x9e37_79b1).rotate_left(13));
    25 + (hash % 290) as u16
}

pub(super) fn write(graph: &Graph, title: &str, unit: Unit, output: &mut impl Write) -> io::Result<()> {
    let whole = graph.total();
    let least = graph.least_weight_for(MOST_FRAMES);
    let frames = || graph.placed(least);
    let height = HEADER + ROW * frames().map(|frame| frame.depth + 1).max().unwrap_or(0) + ROW;
    let title = markup(title);
    let mut summary = format!("{} {unit}", count(whole));
    if least > 1 {
        summary += &format!("; frames under {} {unit} count towards their callers", count(least));
    }
    write!(
        output,
        r#"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="{height}">
<title>{title}</title>
<style><![CDATA[{STYLE}]]></style>
<rect id="paper" width="100%" height="100%"/>
<text id="heading" x="1%" y="22">{title}</text>
<text id="status" x="1%" y="44">{summary}</text>
<svg id="frames" x="1%" y="{HEADER}" width="98%">
"#
    )?;
    let percent = |weight: u64| weight as f64 * 100.0 / whole as f64;
    let labels = ShortNames::new(frames().map(|frame| &*frame.scope.name), LABEL_WIDTH);
    for frame in frames() {
        let (name, width) = (markup(&frame.scope.name), percent(frame.total));
        let is_line = frame.scope.kind == ScopeKind::Line;
        let label = markup(if is_line { file_name(&frame.scope.name) } else { labels.get(&frame.scope.name) });
        // A nested viewport clips its label, at any window size.
        writeln!(
            output,
            concat!(
                r#"<svg class="{}" x="{:.9}%" y="{}" width="{:.9}%" height="{}" style="--hue:{}">"#,
                r#"<title>{}: {} {} ({:.2}%), {} self</title>"#,
                r#"<rect width="100%" height="100%"/><text x="5" y="14">{}</text></svg>"#,
            ),
            if is_line { "frame line" } else { "frame" },
            percent(frame.start),
            frame.depth * ROW,
            width,
            ROW,
            hue(&frame.scope.name),
            name,
            count(frame.total),
            unit,
            width,
            count(frame.own),
            label,
        )?;
    }
    writeln!(output, "</svg>\n<script><![CDATA[{SCRIPT}]]></script>\n</svg>")
}

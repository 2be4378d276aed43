//! Joins the page's files and its data into one HTML document.

use std::io::{self, BufWriter, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};

use super::data::{Page, View};

const TEMPLATE: &str = include_str!("../../web/page/page.html");
const STYLE: &str = include_str!("../../web/page/page.css");
const PLACE: &str = "<!-- style, modules and data -->";

macro_rules! modules {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../web/page/", $name, ".js")))),*] };
}

/// Each is imported as `#name`. An import map resolves that in the browser, so nothing needs bundling.
const MODULES: &[(&str, &str)] = &modules![
    "code",
    "dom",
    "flame",
    "functions",
    "lanes",
    "main",
    "painter",
    "selection",
    "states",
    "table",
    "timeline"
];

/// A view as gzip and base64.
pub(super) fn pack(view: &View) -> io::Result<String> {
    // Higher levels take several times as long on these numbers, for a tenth of the size.
    let mut packer = BufWriter::with_capacity(256 << 10, GzEncoder::new(Vec::new(), Compression::new(2)));
    serde_json::to_writer(&mut packer, view)?;
    Ok(BASE64_STANDARD.encode(packer.into_inner()?.finish()?))
}

pub(super) fn write(page: &Page, output: &mut impl Write) -> io::Result<()> {
    let address =
        |text: &str| Value::from(format!("data:text/javascript;charset=utf-8;base64,{}", BASE64_STANDARD.encode(text)));
    let imports: Map<_, _> = MODULES.iter().map(|&(name, text)| (format!("#{name}"), address(text))).collect();
    // In JSON a `<` can only be within a string, and without one no text can end the script element.
    let data = serde_json::to_string(page)?.replace('<', "\\u003c");
    let inserted = format!(
        "<style>\n{STYLE}</style>\n<script type=\"importmap\">{}</script>\n\
         <script id=\"data\" type=\"application/json\">{data}</script>",
        json!({"imports": imports}),
    );
    output.write_all(TEMPLATE.replacen(PLACE, &inserted, 1).as_bytes())
}

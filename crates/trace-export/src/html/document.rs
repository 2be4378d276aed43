//! Joins the page's files and its data into one HTML document.

use std::collections::BTreeMap;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::data::{Page, View};

const TEMPLATE: &str = include_str!("../../web/page/page.html");
const STYLE: &str = include_str!("../../web/page/page.css");
const PLACE: &str = "<!-- policy, style, modules and data -->";
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:";
/// More than the document takes without its parts.
const OWN_BYTES: usize = 250_000;
const IN_MEMORY: &str = "writing plain data into memory cannot fail";

macro_rules! modules {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../web/page/", $name, ".js")))),*] };
}

/// Each is imported as `#name`. An import map resolves that in the browser, so nothing needs bundling.
const MODULES: &[(&str, &str)] = &modules![
    "main",
    "panels/findings",
    "panels/flame",
    "panels/functions",
    "panels/header",
    "panels/inspector",
    "panels/listings",
    "panels/loops-and-waits",
    "panels/results",
    "panels/tabs",
    "parts",
    "search",
    "selection",
    "state",
    "timeline/describe",
    "timeline/lanes",
    "timeline/occurrences",
    "timeline/overview",
    "timeline/paint",
    "timeline/paint-header",
    "timeline/paint-marks",
    "timeline/palette",
    "timeline/raster",
    "timeline/scene",
    "timeline/tile",
    "timeline/tiles",
    "timeline/timeline",
    "timeline/viewport",
    "ui/columns",
    "ui/dom",
    "ui/numbers",
    "ui/splitters",
    "ui/table",
];

/// The views and tiles of a file, as base64, by the paths that a server has for them.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct Parts {
    by_path: BTreeMap<String, String>,
    #[serde(skip)]
    bytes: usize,
}

impl Parts {
    pub fn add(&mut self, path: String, packed: &[u8]) {
        self.add_within(usize::MAX, path, packed);
    }

    /// Adds a part unless the document would then be larger than `limit`.
    pub fn add_within(&mut self, limit: usize, path: String, packed: &[u8]) -> bool {
        let text = BASE64_STANDARD.encode(packed);
        let bytes = self.bytes + path.len() + text.len() + r#""":"","#.len();
        let fits = OWN_BYTES + bytes <= limit;
        if fits {
            self.bytes = bytes;
            self.by_path.insert(path, text);
        }
        fits
    }
}

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    // Higher levels take several times as long on these numbers, for a tenth of the size.
    let mut packer = GzEncoder::new(Vec::new(), Compression::new(2));
    packer.write_all(bytes).and_then(|()| packer.finish()).expect(IN_MEMORY)
}

/// A view as JSON and gzip.
pub(super) fn pack(view: &View) -> Vec<u8> {
    gzip(&serde_json::to_vec(view).expect(IN_MEMORY))
}

pub(super) fn text(page: &Page) -> String {
    let address =
        |text: &str| Value::from(format!("data:text/javascript;charset=utf-8;base64,{}", BASE64_STANDARD.encode(text)));
    let imports: Map<_, _> = MODULES.iter().map(|&(name, text)| (format!("#{name}"), address(text))).collect();
    // In JSON a `<` can only be within a string, and without one no text can end the script element.
    let data = serde_json::to_string(page).expect(IN_MEMORY).replace('<', "\\u003c");
    let server = if page.parts.is_none() { "; connect-src 'self'" } else { "" };
    let inserted = format!(
        "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}{server}\">\n\
         <style>\n{STYLE}</style>\n<script type=\"importmap\">{}</script>\n\
         <script id=\"data\" type=\"application/json\">{data}</script>",
        json!({"imports": imports}),
    );
    TEMPLATE.replacen(PLACE, &inserted, 1)
}

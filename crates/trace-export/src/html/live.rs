//! The page for a server to hand out, for a capture of any size.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use capture::Reader;
use marker_resolver::{Capture, Unit, Verdict};
use serde_json::json;

use super::budget::Budget;
use super::close_up::Cutout;
use super::data::Page;
use super::document;
use super::tiling::Tiles;
use super::view::Viewer;
use crate::Result;

/// A smaller capture is read before a preview of it could be looked at.
const LEAST_PREVIEWED_BYTES: u64 = 16 << 20;

/// The page of one capture, whose parts are made when a browser asks for them.
///
/// One thread calls [`read`](Self::read), while others answer requests with [`get`](Self::get).
pub struct LivePage {
    capture: Capture,
    title: String,
    viewer: Mutex<Viewer>,
    /// Those that no request is using.
    readers: Mutex<Vec<Reader>>,
    /// `None` for a capture that gets no preview.
    preview: OnceLock<Option<Overview>>,
    whole: OnceLock<Overview>,
    bytes_read: Arc<AtomicU64>,
}

struct Overview {
    view: Vec<u8>,
    tiles: Tiles,
}

/// The answer to a request.
#[derive(Debug)]
pub struct Resource {
    /// For the `Content-Type` header.
    pub media_type: &'static str,
    /// The body.
    pub bytes: Vec<u8>,
}

impl LivePage {
    /// `progress` takes the place of the capture's own [`on_progress`](Capture::on_progress).
    pub fn new(mut capture: Capture, title: &str, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        let bytes_read = Arc::<AtomicU64>::default();
        let reported = bytes_read.clone();
        capture.on_progress(move |done, total| {
            reported.store(done, Ordering::Relaxed);
            progress(done, total);
        });
        let (readers, preview, whole) = Default::default();
        let viewer = Mutex::new(Viewer::new(&capture));
        LivePage { capture, title: title.to_owned(), viewer, readers, preview, whole, bytes_read }
    }

    /// Reads the start of a large capture, and then all of it. If that fails, requests for what it was to give are
    /// never answered, so the server should end.
    pub fn read(&self) -> Result<Verdict> {
        let mut viewer = self.viewer.lock().unwrap_or_else(PoisonError::into_inner);
        let has_preview = self.capture.unit() == Unit::Cycles && self.size() >= LEAST_PREVIEWED_BYTES;
        let preview = has_preview.then(|| viewer.preview(&self.capture)).transpose()?;
        self.bytes_read.store(0, Ordering::Relaxed);
        self.preview.get_or_init(|| preview.map(|(view, tiles)| Overview { view: document::pack(&view), tiles }));
        let (view, tiles, verdict) = viewer.whole(&self.capture)?;
        self.whole.get_or_init(|| Overview { view: document::pack(&view), tiles });
        Ok(verdict)
    }

    /// What lies at a path below the page's own; `None` if nothing does. It waits for what is not read yet.
    /// No path names a file, so nothing but the page and the capture can be had.
    pub fn get(&self, path: &str) -> Result<Option<Resource>> {
        let preview = || self.preview.wait().as_ref().unwrap_or_else(|| self.whole.wait());
        let bytes = match path.split('/').collect::<Vec<_>>()[..] {
            [""] => {
                let bytes = document::text(&Page::new(&self.capture, &self.title)).into_bytes();
                return Ok(Some(Resource { media_type: "text/html; charset=utf-8", bytes }));
            }
            ["progress"] => {
                let done = if self.preview.get().is_some() { self.bytes_read.load(Ordering::Relaxed) } else { 0 };
                let progress = json!({"done": done, "total": self.size(), "isComplete": self.whole.get().is_some()});
                return Ok(Some(Resource { media_type: "application/json", bytes: progress.to_string().into_bytes() }));
            }
            ["preview"] => Some(preview().view.clone()),
            ["preview", kind @ ("tiles" | "close-ups"), trace, ref rest @ ..] => {
                self.detail(&preview().tiles, kind, trace, rest)?
            }
            ["views", "all"] => Some(self.whole.wait().view.clone()),
            ["views", number] => self.dispatch(number)?,
            [kind @ ("tiles" | "close-ups"), trace, ref rest @ ..] => {
                self.detail(&self.whole.wait().tiles, kind, trace, rest)?
            }
            _ => None,
        };
        Ok(bytes.map(|bytes| Resource { media_type: "application/gzip", bytes }))
    }

    fn size(&self) -> u64 {
        self.capture.traces().iter().map(|trace| trace.size).sum()
    }

    fn dispatch(&self, number: &str) -> Result<Option<Vec<u8>>> {
        let Some(number) = index_below(number, self.capture.dispatches().len()) else { return Ok(None) };
        self.whole.wait();
        let mut viewer = self.viewer.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Some(document::pack(&viewer.dispatch(&self.capture, number, Budget::for_one_of(1))?)))
    }

    /// A tile or a close-up.
    fn detail(&self, tiles: &Tiles, kind: &str, trace: &str, rest: &[&str]) -> Result<Option<Vec<u8>>> {
        let Some(trace) = index_below(trace, tiles.tilings.len()) else { return Ok(None) };
        let readers = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut reader = readers().pop().unwrap_or_default();
        let made = match (kind, rest) {
            ("tiles", [tile]) => index_below(tile, tiles.tilings[trace].loads.len())
                .map(|tile| Ok(tiles.make(&self.capture, &mut reader, trace, tile..tile + 1)?.swap_remove(0))),
            ("tiles", _) => None,
            _ => Cutout::parse(rest).map(|cutout| tiles.close_up(&self.capture, &mut reader, trace, cutout)),
        };
        readers().push(reader);
        made.transpose()
    }
}

fn index_below(text: &str, count: usize) -> Option<usize> {
    text.parse().ok().filter(|&index| index < count)
}

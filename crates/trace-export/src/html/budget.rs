//! How much of each kind of thing a view may hold, which is what bounds the page.

/// No further dispatch gets a view once the views take this many bytes.
pub(super) const PAGE_BYTES: usize = 14 << 20;
/// Dispatches with a view of their own.
pub(super) const DISPATCHES: usize = 32;
/// Rows of nested scopes in a track.
pub(super) const DEPTH: u32 = 16;
/// Loops, waits and lost stretches, each.
pub(super) const LIST: usize = 500;
pub(super) const OCCUPANCY_COLUMNS: u64 = 2048;

#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub functions: usize,
    pub frames: usize,
    pub tracks: usize,
    pub slices: usize,
    pub state_columns: usize,
    pub instructions: usize,
    pub lines: usize,
}

impl Budget {
    /// For one of `views` that share the page. The first few have all that a browser draws with ease.
    pub fn for_one_of(views: usize) -> Budget {
        let share = |whole: usize| whole * 3 / views.max(3);
        Budget {
            functions: share(10_000),
            frames: share(20_000),
            tracks: share(4_096),
            slices: share(100_000),
            state_columns: share(400_000),
            instructions: share(100_000),
            lines: share(50_000),
        }
    }
}

/// Cuts a name or a line of source to a length that nobody reads past.
pub(super) fn clipped(text: &str) -> String {
    match text.char_indices().nth(500) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

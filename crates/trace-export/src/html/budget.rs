//! How much of each kind of thing a view or a file may hold, which is what bounds the page.

/// The size of a file, unless its first view alone is larger.
pub(super) const FILE_BYTES: usize = 10_000_000;
/// The executed instructions in a file.
pub(super) const FILE_INSTRUCTIONS: u64 = 2_000_000;
/// The spans in a file, beyond two for each instruction.
pub(super) const FILE_SPANS: u64 = 500_000;
/// The dispatches that have a view of their own in a file.
pub(super) const DISPATCHES: usize = 32;
/// The instructions and spans of a tile, about.
pub(super) const TILE_ITEMS: u64 = 32_000;
/// The traces that one view draws.
pub(super) const TRACES: usize = 1024;
/// Once the traces that are drawn have this many slots together, only those with more than lifetimes to show follow.
pub(super) const SLOTS: usize = 50_000;
/// Rows of nested scopes in a track. Points lie in the row below.
pub(super) const DEPTH: u32 = 32;
/// Loops, waits and a trace's lost stretches, each.
pub(super) const LIST: usize = 500;
/// The characters of a name where there is little room.
pub(super) const SHORT_NAME: usize = 48;

#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub functions: usize,
    pub frames: usize,
    pub slices: usize,
    /// Of wave states and unit use, over all tracks.
    pub columns: usize,
    /// Of occupancy, and of each counter.
    pub series_columns: usize,
    pub instructions: usize,
    pub lines: usize,
}

impl Budget {
    /// For one of `views` that share a file. The first few have all that a browser draws with ease.
    pub fn for_one_of(views: usize) -> Budget {
        let share = |whole: usize| whole * 3 / views.max(3);
        Budget {
            functions: share(10_000),
            frames: share(20_000),
            slices: share(100_000),
            columns: share(600_000),
            series_columns: share(30_000),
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

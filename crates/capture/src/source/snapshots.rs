//! The copies of source files that rocprofv3 leaves in its `ui_output_*` folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::input::{Files, InputFile};
use crate::viewer::{SNAPSHOTS, SOURCE_COPY, read_json};

/// The copies for one process. Another process may have run another build of the same files.
#[derive(Debug)]
pub(crate) struct Snapshots {
    /// The paths of its code objects.
    pub objects: BTreeSet<PathBuf>,
    /// The folder of each dispatch, with its snapshots.json: a tree of recorded paths whose leaves name the copies.
    folders: Vec<(PathBuf, OnceLock<Value>)>,
}

impl Snapshots {
    pub fn new(objects: BTreeSet<PathBuf>) -> Snapshots {
        Snapshots { objects, folders: Vec::new() }
    }

    pub fn add_folder(&mut self, folder: PathBuf) {
        self.folders.push((folder, OnceLock::new()));
    }

    /// The copies of `recorded`, each with whether it is a file of its own, and not a link to one of the reader's.
    pub(super) fn copies<'a>(
        &'a self,
        files: &'a Files,
        recorded: &'a str,
    ) -> impl Iterator<Item = (Arc<InputFile>, bool)> {
        self.folders.iter().filter_map(move |(folder, tree)| {
            let tree = tree.get_or_init(|| read_json(files, &folder.join(SNAPSHOTS)).unwrap_or_default());
            let name = leaf(tree, recorded).filter(|name| name.starts_with(SOURCE_COPY) && !name.contains('/'))?;
            let file = files.find(&folder.join(name))?;
            let is_own = !file.path.is_symlink();
            Some((file, is_own))
        })
    }
}

fn leaf<'a>(tree: &'a Value, recorded: &str) -> Option<&'a str> {
    // Recorded paths have lost their `.` parts, which the tree may still have.
    let with_dots = |node: &'a Value| std::iter::successors(Some(node), |node| node.get("."));
    let mut nodes = vec![tree];
    for part in Path::new(recorded) {
        let part = part.to_str()?;
        nodes = nodes.into_iter().flat_map(with_dots).filter_map(|node| node.get(part)).collect();
    }
    nodes.into_iter().find_map(Value::as_str)
}

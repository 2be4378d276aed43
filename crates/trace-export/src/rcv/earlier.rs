//! Tells the files of an earlier export from those that somebody else put there.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::index::{FILENAMES, Files, WRITER};

const FIXED_NAMES: [&str; 5] = [FILENAMES, "code.json", "occupancy.json", "realtime.json", "snapshots.json"];

/// The names of the files that sqtt wrote into `folder`. `None` if the folder is not one of ours: rocprofv3's copies
/// of the source may be the only ones left.
pub(super) fn files(folder: &Path) -> Option<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Signed {
        written_by: String,
    }
    read::<Signed>(&folder.join(FILENAMES)).filter(|signed| signed.written_by == WRITER)?;
    let listed = read::<Files>(&folder.join(FILENAMES))?;
    let mut names: BTreeSet<_> = listed.into_names().chain(FIXED_NAMES.map(String::from)).collect();

    // No list has these.
    let present = fs::read_dir(folder).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names.extend(present.filter(|name| engine_of_counters(name).is_some()));

    let mut branches = Vec::from_iter(read::<Value>(&folder.join("snapshots.json")));
    while let Some(branch) = branches.pop() {
        match branch {
            Value::Object(below) => branches.extend(below.into_values()),
            Value::String(copy) => drop(names.insert(copy)),
            _ => {}
        }
    }
    Some(names)
}

fn engine_of_counters(name: &str) -> Option<u32> {
    name.strip_prefix("se")?.strip_suffix("_perfcounter.json")?.parse().ok()
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()
}

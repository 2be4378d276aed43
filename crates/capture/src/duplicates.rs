//! Finds the files that hold one trace under several names.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use file_bytes::Bytes;

use crate::file_name::TraceName;
use crate::input::InputFile;
use crate::{Problem, diagnosis};

/// Two runs differ in their timing long before this.
const TELLING_BYTES: usize = 4096;

/// Keeps one name for each of `files`, which come with their sizes, and returns a note on each other one.
///
/// Engines that recorded nothing may well write equal files, so a copy is one only if it `holds_records`. Of several
/// names, the one that is kept `has_code` if any does.
pub(crate) fn remove(
    files: &mut Vec<(Arc<InputFile>, u64)>,
    holds_records: impl Fn(&Bytes) -> bool,
    has_code: impl Fn(&InputFile) -> bool,
) -> Vec<Problem> {
    let mut by_size = BTreeMap::<u64, Vec<usize>>::new();
    for (index, (_, size)) in files.iter().enumerate() {
        by_size.entry(*size).or_default().push(index);
    }
    let mut original_of = BTreeMap::new();
    for mut same_size in by_size.into_values().filter(|indices| indices.len() > 1) {
        same_size.sort_by_cached_key(|&index| {
            let file = &files[index].0;
            let is_renamed = TraceName::of(&file.plain_path()).dispatch.is_none();
            (is_renamed, !has_code(file), file.path.is_symlink(), file.path.as_os_str().len())
        });
        let mut by_sample = BTreeMap::<u64, Vec<usize>>::new();
        for index in same_size {
            let Ok(bytes) = files[index].0.bytes() else { continue };
            let kept = by_sample.entry(sample(&bytes)).or_default();
            let is_original = |&other: &usize| {
                let (file, other) = (&files[index].0, &files[other].0);
                is_same_name(file, other) || other.bytes().is_ok_and(|other| are_equal(&bytes, &other))
            };
            match kept.iter().copied().find(is_original) {
                Some(other) if is_same_name(&files[index].0, &files[other].0) || holds_records(&bytes) => {
                    original_of.insert(index, other);
                }
                Some(_) => {}
                None => kept.push(index),
            }
        }
    }
    let pairs = original_of.iter().map(|(&copy, &original)| (&files[copy].0, &files[original].0));
    let pairs = pairs.filter(|(copy, original)| !is_same_name(copy, original));
    let notes = pairs.map(|(copy, original)| diagnosis::duplicate(&copy.path, &original.path)).collect();
    let mut indices = 0..;
    files.retain(|_| indices.next().is_some_and(|index| !original_of.contains_key(&index)));
    notes
}

/// A hash of the beginning, the middle and the end.
fn sample(bytes: &[u8]) -> u64 {
    use std::hash::BuildHasher;
    let part = |start: usize| &bytes[start..bytes.len().min(start + TELLING_BYTES)];
    rustc_hash::FxBuildHasher.hash_one([0, bytes.len() / 2, bytes.len().saturating_sub(TELLING_BYTES)].map(part))
}

/// Whether two paths are one name in one folder, as when a file is given both by itself and with its folder.
fn is_same_name(a: &InputFile, b: &InputFile) -> bool {
    let folder = |file: &InputFile| fs::canonicalize(crate::input::folder_of(&file.path)).ok();
    a.path == b.path || a.path.file_name() == b.path.file_name() && folder(a).is_some_and(|it| Some(it) == folder(b))
}

fn are_equal(a: &Bytes, b: &Bytes) -> bool {
    const STEP: usize = 4 << 20;
    a.len() == b.len()
        && (0..a.len()).step_by(STEP).all(|start| {
            let part = start..a.len().min(start + STEP);
            let is_equal = a[part.clone()] == b[part.clone()];
            [a, b].iter().for_each(|bytes| bytes.release(part.clone()));
            is_equal
        })
}

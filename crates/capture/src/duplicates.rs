//! Finds the files that hold one trace under several names.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::BuildHasher;
use std::sync::Arc;

use file_bytes::Bytes;

use crate::file_name::TraceName;
use crate::input::{InputFile, folder_of};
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
    remove_repeated_names(files);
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
        // By a sample of their bytes: the files that are kept, and whether they hold records, once that is asked.
        let mut alike = BTreeMap::<u64, (Vec<usize>, OnceCell<bool>)>::new();
        for index in same_size {
            let file = &files[index].0;
            let Ok(bytes) = file.bytes() else { continue };
            let (kept, has_records) = alike.entry(sample(&bytes)).or_default();
            let is_original = |&other: &usize| files[other].0.bytes().is_ok_and(|other| are_equal(&bytes, &other));
            let can_be_copy = !kept.is_empty() && *has_records.get_or_init(|| holds_records(&bytes));
            match kept.iter().copied().filter(|_| can_be_copy).find(is_original) {
                Some(other) => original_of.extend([(index, other)]),
                None if can_be_copy || kept.is_empty() => kept.push(index),
                None => {}
            }
        }
    }
    let pairs = original_of.iter().map(|(&copy, &original)| (&files[copy].0, &files[original].0));
    let notes = pairs.map(|(copy, original)| diagnosis::duplicate(&copy.path, &original.path)).collect();
    let mut indices = 0..;
    files.retain(|_| indices.next().is_some_and(|index| !original_of.contains_key(&index)));
    notes
}

/// A hash of the beginning, the middle and the end.
fn sample(bytes: &[u8]) -> u64 {
    let part = |start: usize| &bytes[start..bytes.len().min(start + TELLING_BYTES)];
    rustc_hash::FxBuildHasher.hash_one([0, bytes.len() / 2, bytes.len().saturating_sub(TELLING_BYTES)].map(part))
}

/// Drops a file that is reached twice, as when it is given both by itself and with its folder. That needs no note.
fn remove_repeated_names(files: &mut Vec<(Arc<InputFile>, u64)>) {
    let (mut real_folders, mut seen) = (BTreeMap::new(), BTreeSet::new());
    files.retain(|(file, _)| {
        let folder = real_folders.entry(folder_of(&file.path).to_owned());
        let folder = folder.or_insert_with_key(|folder| fs::canonicalize(folder).unwrap_or_else(|_| folder.clone()));
        seen.insert(folder.join(file.path.file_name().unwrap_or_default()))
    });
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

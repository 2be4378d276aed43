//! One spelling for each source file.

use std::path::{Component, Path, PathBuf};

/// `name` as seen from `directory`, without `.` and `..`. The disk is not asked, so `-ffile-prefix-map` still holds.
pub fn whole_path(directory: &str, name: &str) -> String {
    let mut path = PathBuf::new();
    for component in Path::new(directory).join(name).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => _ = path.pop(),
            _ => path.push(component),
        }
    }
    path.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_file_agree() {
        for (directory, name) in
            [("/p", "./inc/h.h"), ("/p", "x/../inc/h.h"), ("/q", "/p/inc/h.h"), ("/p/x", "../inc/h.h")]
        {
            assert_eq!(whole_path(directory, name), "/p/inc/h.h");
        }
        assert_eq!(whole_path(".", "../../h.h"), "../../h.h");
    }
}

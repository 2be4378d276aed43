//! The bytes of a source file, as lines and as a checksum.

use std::borrow::Cow;
use std::sync::Arc;

use code_object::Checksum;
use file_bytes::Bytes;
use md5::{Digest, Md5};

use crate::input::InputFile;
use crate::limits;

pub(super) struct Text(Bytes);

impl Text {
    pub fn new(bytes: Bytes) -> Text {
        Text(bytes)
    }

    /// Only a copy that came with the capture can have been compressed with it.
    pub fn read(file: &InputFile, is_copy: bool) -> Option<Text> {
        if is_copy { file.bytes() } else { file.stored() }
            .ok()
            .filter(|bytes| bytes.len() <= limits::SOURCE_BYTES)
            .map(Text)
    }

    pub fn decoded(&self) -> Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.0).0
    }

    pub fn lines(&self) -> Arc<[String]> {
        // Compilers count a lone carriage return as the end of a line too.
        self.decoded().lines().flat_map(|line| line.split('\r')).map(str::to_owned).collect()
    }

    /// Whether it has one of `checksums`, as it is or as a checkout on another system would have saved the same lines.
    pub fn has_any(&self, checksums: &[Checksum]) -> bool {
        let is_listed = |parts: &[&[u8]]| {
            let digest = parts.iter().fold(Md5::new(), |digest, part| digest.chain_update(part)).finalize();
            checksums.contains(&digest.into())
        };
        let is_listed_with = |ending: &str| {
            let text = self.lines().join(ending);
            let mut frames = ["", "\u{feff}"].into_iter().flat_map(|mark| [(mark, ending), (mark, "")]);
            frames.any(|(mark, last)| is_listed(&[mark, &text, last].map(str::as_bytes)))
        };
        is_listed(&[&self.0]) || ["\n", "\r\n"].into_iter().any(is_listed_with)
    }
}

#[test]
fn lines_and_checksum_survive_any_way_of_saving() {
    // What md5sum gives for "a\n\nb\n".
    let compiled = 0x3b89023ba6b3412d0f14ed0ae351b868_u128.to_be_bytes();
    let saved: [&[u8]; 5] =
        [b"a\n\nb", b"a\r\n\r\nb\r\n", b"a\r\rb", b"\xef\xbb\xbfa\n\nb\n", b"\xff\xfea\0\n\0\n\0b\0"];
    for text in saved.map(|bytes| Text(bytes.to_vec().into())) {
        assert_eq!(*text.lines(), ["a", "", "b"], "{:?}", &*text.0);
        assert!(text.has_any(&[compiled]), "{:?}", &*text.0);
    }
    assert!(!Text(b"a\nb\n".to_vec().into()).has_any(&[compiled]));
    assert_eq!(*Text(b"// \xe9\nb".to_vec().into()).lines(), ["// \u{fffd}", "b"]);
}

//! Users' text, made safe to show.

use std::borrow::Cow;

/// `text` with its control characters, newlines included, spelled as escapes.
///
/// ```
/// assert_eq!(trace_analysis::printable("a\n\x1b[2Jé"), r"a\n\u{1b}[2Jé");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    // These reorder the text around them, which can make one name pass for another.
    let is_hidden =
        |letter: char| letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for letter in text.chars() {
        if is_hidden(letter) { escaped.extend(letter.escape_default()) } else { escaped.push(letter) }
    }
    Cow::Owned(escaped)
}

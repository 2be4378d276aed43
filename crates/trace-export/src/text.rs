//! Users' names and paths, made fit for the places that they are written to.

use std::fmt::{self, Display, Write};

/// A file and a line in it.
pub(crate) type SourceLine<'a> = (&'a str, u32);

/// Shows text with `replace` applied, and with line breaks and other control characters spelled out.
fn escaped<'a>(text: &'a str, replace: fn(char) -> Option<&'static str>) -> impl Display + 'a {
    struct Escaped<'a>(&'a str, fn(char) -> Option<&'static str>);
    impl Display for Escaped<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.chars().try_for_each(|c| match self.1(c) {
                Some(replacement) => f.write_str(replacement),
                // XML has no way to write the last two.
                None if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}') => {
                    c.escape_default().fmt(f)
                }
                None => f.write_char(c),
            })
        }
    }
    Escaped(text, replace)
}

/// For the text and quoted attributes of HTML and SVG.
pub(crate) fn markup(text: &str) -> impl Display {
    escaped(text, |c| match c {
        '&' => Some("&amp;"),
        '<' => Some("&lt;"),
        '>' => Some("&gt;"),
        '"' => Some("&quot;"),
        _ => None,
    })
}

/// For one frame of a folded stack. That format has no escape for its separator.
pub(crate) fn folded(text: &str) -> impl Display {
    escaped(text, |c| (c == ';').then_some(":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let name = "</script>\"a\";&\n\x1b[2J";
        assert_eq!(markup(name).to_string(), r"&lt;/script&gt;&quot;a&quot;;&amp;\n\u{1b}[2J");
        assert_eq!(folded(name).to_string(), r#"</script>"a":&\n\u{1b}[2J"#);
    }
}

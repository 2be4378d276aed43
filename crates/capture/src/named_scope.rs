//! Scopes that the user names when a capture is read: on the command line, in a file, or by comments in the source.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use crate::error::Error;

const FORMS: &str = "expected NAME=FILE:FIRST-LAST, NAME=0xFROM-0xTO or NAME=LABEL..LABEL";
/// Code may have been compiled on Windows.
const SEPARATORS: [char; 2] = ['/', '\\'];

/// Some instructions and their name. It reads and prints as `NAME=EXTENT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedScope {
    /// What its spans are called.
    pub name: String,
    /// Which instructions it has.
    pub extent: Extent,
}

/// The instructions of a [`NamedScope`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Those of some source lines, with the code that was inlined at them.
    Lines {
        /// The path that the compiler recorded, or an end of it.
        file: String,
        /// Counted from 1.
        lines: RangeInclusive<u32>,
    },
    /// Those that start at these addresses of a code object.
    Addresses(RangeInclusive<u64>),
    /// Those from one symbol up to another.
    Labels {
        /// The label of the first instruction.
        from: String,
        /// The label after the last one.
        to: String,
    },
}

impl Extent {
    /// Its lines, if it is in the file that a compiler recorded as `recorded`.
    pub fn lines_of(&self, recorded: &str) -> Option<RangeInclusive<u32>> {
        fn from_end(path: &str) -> impl Iterator<Item = &str> {
            path.rsplit(SEPARATORS).filter(|part| !matches!(*part, "" | "."))
        }
        let Extent::Lines { file, lines } = self else { return None };
        let mut recorded = from_end(recorded);
        from_end(file).all(|part| recorded.next() == Some(part)).then(|| lines.clone())
    }
}

impl FromStr for Extent {
    type Err = String;

    fn from_str(text: &str) -> Result<Extent, String> {
        let hexadecimal = |text: &str| u64::from_str_radix(text.to_ascii_lowercase().strip_prefix("0x")?, 16).ok();
        if let Some((file, lines)) = text.rsplit_once(':') {
            let lines = range(lines, "line", |text| text.parse().ok().filter(|&line| line > 0))?;
            let file = Some(file.trim()).filter(|file| !file.trim_matches(['/', '.']).is_empty()).ok_or(FORMS)?;
            Ok(Extent::Lines { file: file.to_owned(), lines })
        } else if text.starts_with(|letter: char| letter.is_ascii_digit()) {
            range(text, "hexadecimal address, such as 0x1f40", hexadecimal).map(Extent::Addresses)
        } else {
            match text.split_once("..").map(|(from, to)| (from.trim(), to.trim())) {
                None | Some(("", _) | (_, "")) => Err(FORMS.to_owned()),
                Some((from, to)) => Ok(Extent::Labels { from: from.to_owned(), to: to.to_owned() }),
            }
        }
    }
}

/// Reads `FIRST-LAST`, or one number that is both.
fn range<N: Ord>(text: &str, what: &str, number: impl Fn(&str) -> Option<N>) -> Result<RangeInclusive<N>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number = |text: &str| number(text.trim()).ok_or_else(|| format!("`{}` is no {what}; {FORMS}", text.trim()));
    Some(number(first)?..=number(last)?)
        .filter(|range| !range.is_empty())
        .ok_or(format!("{text} ends before it begins"))
}

impl FromStr for NamedScope {
    type Err = String;

    fn from_str(text: &str) -> Result<NamedScope, String> {
        let (name, extent) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or(FORMS)?;
        Ok(NamedScope { name: name.trim().to_owned(), extent: extent.trim().parse()? })
    }
}

impl fmt::Display for NamedScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match &self.extent {
            Extent::Lines { file, lines } => write!(f, "{name}={file}:{}-{}", lines.start(), lines.end()),
            Extent::Addresses(addresses) => write!(f, "{name}={:#x}-{:#x}", addresses.start(), addresses.end()),
            Extent::Labels { from, to } => write!(f, "{name}={from}..{to}"),
        }
    }
}

impl NamedScope {
    /// Reads a file with a scope on each line. A `#` at the start of a line or after a space begins a comment.
    pub fn read_file(path: &Path) -> Result<Vec<NamedScope>, Error> {
        let bytes = std::fs::read(path).map_err(|error| Error::file(path, error))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut scopes = Vec::new();
        for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
            let is_comment = |&(at, _): &(usize, _)| line[..at].chars().next_back().is_none_or(char::is_whitespace);
            let line = line.match_indices('#').find(is_comment).map_or(line, |(at, _)| &line[..at]).trim();
            if !line.is_empty() {
                scopes.push(line.parse().map_err(|why| Error::file(path, format!("line {number}: {why}")))?);
            }
        }
        Ok(scopes)
    }

    /// The scopes between the comments `sqtt: begin NAME` and `sqtt: end` in the `lines` of the source `file`.
    pub fn in_comments(file: &str, lines: &[String]) -> Result<Vec<NamedScope>, Error> {
        let fault = |line: u32, what: String| {
            Error::Scope(format!("{file}:{line}: {what}; --no-scope-comments reads the capture without such comments"))
        };
        let (mut scopes, mut open) = (Vec::new(), Vec::<(&str, u32)>::new());
        for (line, number) in lines.iter().zip(1..) {
            match scope_comment(line) {
                None => {}
                Some(Comment::Begin("")) => return Err(fault(number, "`sqtt: begin` needs a name".to_owned())),
                Some(Comment::Begin(name)) => open.push((name, number)),
                Some(Comment::End(name)) => match open.pop() {
                    None => return Err(fault(number, "`sqtt: end` has no `sqtt: begin` before it".to_owned())),
                    Some((inner, begin)) if !name.is_empty() && name != inner => {
                        let what = format!(
                            "scope `{name}` ends while `{inner}`, from line {begin}, is open; scopes must nest"
                        );
                        return Err(fault(number, what));
                    }
                    Some((name, begin)) => {
                        let extent = Extent::Lines { file: file.to_owned(), lines: begin..=number };
                        scopes.push(NamedScope { name: name.to_owned(), extent });
                    }
                },
            }
        }
        open.pop().map_or(Ok(scopes), |(name, begin)| Err(fault(begin, format!("scope `{name}` has no `sqtt: end`"))))
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Comment<'a> {
    Begin(&'a str),
    End(&'a str),
}

/// The word `sqtt:` must be the first in its comment, so that prose can mention it.
fn scope_comment(line: &str) -> Option<Comment<'_>> {
    const OPENERS: [&str; 8] = ["#", "//", "/*", ";", "--", "!", "%", "(*"];
    let (before, after) = line.split_once("sqtt:")?;
    let code = OPENERS.iter().find_map(|opener| before.trim_end().strip_suffix(opener))?;
    let text = ["*/", "*)"].iter().find_map(|closer| after.split_once(closer)).map_or(after, |(text, _)| text).trim();
    let (verb, name) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    match verb {
        _ if code.ends_with(['"', '\'', '`']) => None,
        "begin" => Some(Comment::Begin(name.trim())),
        "end" => Some(Comment::End(name.trim())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_reads_and_prints() {
        for (given, printed) in [
            ("load A = src/k.py : 3 - 9", "load A=src/k.py:3-9"),
            (r"one=C:\k.hip:7", r"one=C:\k.hip:7-7"),
            ("up=../k.py:1-2", "up=../k.py:1-2"),
            ("main=0X1F40-0x25cc", "main=0x1f40-0x25cc"),
            ("body=top..label_end", "body=top..label_end"),
        ] {
            assert_eq!(given.parse::<NamedScope>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn a_bad_form_says_what_is_wrong() {
        for (given, cause) in [
            ("k.py:1-2", "expected NAME="),
            ("=k.py:1-2", "expected NAME="),
            ("a=k.py", "expected NAME="),
            ("a=:1-2", "expected NAME="),
            ("a=top..", "expected NAME="),
            ("a=k.py:0-2", "`0` is no line"),
            ("a=k.py:9-2", "9-2 ends before it begins"),
            ("a=100-200", "`100` is no hexadecimal address"),
        ] {
            assert!(given.parse::<NamedScope>().is_err_and(|error| error.contains(cause)), "{given}");
        }
    }

    #[test]
    fn a_file_matches_by_whole_names_from_the_end() {
        let is_in =
            |file: &str| Extent::Lines { file: file.to_owned(), lines: 1..=2 }.lines_of("/app/ops/gemm.py").is_some();
        assert_eq!(["gemm.py", "./ops/gemm.py", "/app/ops/gemm.py"].map(is_in), [true; 3]);
        assert_eq!(["emm.py", "app/gemm.py", "/old/app/ops/gemm.py"].map(is_in), [false; 3]);
    }

    #[test]
    fn comments_of_any_language_count_but_prose_and_strings_do_not() {
        for line in [
            "  # sqtt: begin load A",
            "x = 1; //sqtt:begin load A ",
            "/* sqtt: begin load A */ x;",
            "; sqtt: begin\tload A",
        ] {
            assert_eq!(scope_comment(line), Some(Comment::Begin("load A")), "{line}");
        }
        for line in
            ["# write sqtt: begin NAME", "print('# sqtt: begin a')", "// sqtt: beginners, see below", "sqtt::end()"]
        {
            assert_eq!(scope_comment(line), None, "{line}");
        }
    }
}

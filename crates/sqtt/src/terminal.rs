//! The width and colours of standard output.

use std::fmt::Display;
use std::io;
use std::sync::{LazyLock, OnceLock};

use anstyle::AnsiColor;

static WIDTH: OnceLock<Option<usize>> = OnceLock::new();

/// Follows NO_COLOR, CLICOLOR_FORCE and TERM.
static HAS_COLOUR: LazyLock<bool> =
    LazyLock::new(|| anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never);

/// How many columns a line may fill: COLUMNS, or else the terminal's. `None` for a file or a pipe.
pub fn width() -> Option<usize> {
    *WIDTH.get_or_init(|| {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|&width| width > 0);
        asked.or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()))
    })
}

/// Lets lines be of any length. To be called before anything is printed.
pub fn ignore_width() {
    WIDTH.get_or_init(|| None);
}

/// What a piece of text is to its reader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Plain,
    Heading,
    /// There for reference.
    Faint,
    Good,
    Notable,
    Bad,
}

impl Style {
    const PAINTED: [Style; 5] = [Style::Heading, Style::Faint, Style::Good, Style::Notable, Style::Bad];

    /// For a cost: the larger its share, the more it stands out.
    pub fn heat(part: u64, whole: u64) -> Style {
        match part as f64 / whole.max(1) as f64 {
            0.2.. => Style::Bad,
            0.05.. => Style::Notable,
            _ => Style::Plain,
        }
    }

    /// `text` in this style, if standard output has colours.
    pub fn paint(self, text: impl Display) -> String {
        let ansi = if *HAS_COLOUR { self.ansi() } else { anstyle::Style::new() };
        format!("{ansi}{text}{ansi:#}")
    }

    fn ansi(self) -> anstyle::Style {
        match self {
            Style::Plain => anstyle::Style::new(),
            Style::Heading => anstyle::Style::new().bold(),
            Style::Faint => anstyle::Style::new().dimmed(),
            Style::Good => AnsiColor::Green.on_default(),
            Style::Notable => AnsiColor::Yellow.on_default(),
            Style::Bad => AnsiColor::Red.on_default(),
        }
    }
}

/// Whether `text` starts with an escape sequence that [`Style::paint`] writes.
pub fn starts_with_paint(text: &str) -> bool {
    static SEQUENCES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let starts = Style::PAINTED.iter().map(|style| style.ansi().to_string());
        starts.chain([anstyle::Reset.to_string()]).collect()
    });
    *HAS_COLOUR && SEQUENCES.iter().any(|sequence| text.starts_with(sequence))
}

/// Breaks the lines of `text` that are wider than `width` between words. What is carried over is indented further.
pub fn wrap(text: &str, width: usize) -> String {
    let wrap_line = |line: &str| {
        if textwrap::core::display_width(line) <= width {
            return line.to_owned();
        }
        let indent = line.len() - line.trim_start_matches(' ').len();
        let indent = " ".repeat((indent + 2).min(width / 2));
        let options = textwrap::Options::new(width).subsequent_indent(&indent);
        textwrap::fill(line, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
    };
    text.split('\n').map(wrap_line).collect::<Vec<_>>().join("\n")
}

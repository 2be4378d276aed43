//! The `SQTT_*` settings, checked.

use marker_format::{
    ClockLayout,
    options::{self, PluginOption, switch},
};

use super::{filter::Filter, runs::RunLimits};

/// How large a function must be to be marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold {
    /// A function is marked if its size is above this.
    pub limit: u32,
    /// Memory and matrix operations count for more than one.
    pub weighted: bool,
}

/// How functions are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    Above(Threshold),
    /// Those that tell the most, within a budget.
    Auto,
}

/// How much of an explanation is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Short,
    Whole,
}

/// What keeps memory operations from moving across a marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    None,
    /// A memory clobber, which binds the compiler only.
    Clobber,
    /// A fence on LDS.
    Fence,
}

/// How IDs are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ids {
    /// Hashed if the unit is known to be one of several, else compact.
    Auto,
    Compact,
    Hash,
}

/// Which memory operations have their addresses traced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traced {
    pub memory: bool,
    pub lds: bool,
}

/// Every setting.
pub struct Config {
    /// `None` if functions are not marked.
    pub selection: Option<Selection>,
    pub filter: Filter,
    pub barriers: bool,
    pub memory: Option<RunLimits>,
    pub addresses: Traced,
    /// The waves, SIMDs, compute units and workgroups that write markers.
    pub masks: [u32; 4],
    pub boundary: Boundary,
    pub clock: Option<ClockLayout>,
    pub ids: Ids,
    pub host: bool,
    pub explain: Option<Length>,
    /// Under a threshold, the user is told when markers cost much.
    cost_warnings: bool,
}

impl Config {
    /// Reads each setting from AMD's `-mllvm` flag for it, or else from its variable. The error is for the user.
    pub fn read(
        flag: impl Fn(&str) -> Option<String>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let given = |option: PluginOption| {
            let name = format!("{}{}", options::LLVM_FLAG_PREFIX, option.flag);
            let (name, value) = match flag(&name) {
                Some(value) => (format!("-{name}"), value),
                None => (option.variable.to_owned(), variable(option.variable).unwrap_or_default()),
            };
            (name, if value.trim().is_empty() { option.default } else { value.trim() }.to_owned())
        };
        let text = |option| given(option).1;
        macro_rules! setting {
            ($name:ident, $parse:expr) => {{
                let (name, value) = given(options::$name);
                $parse(value.to_ascii_lowercase().as_str()).ok_or_else(|| {
                    format!("{name}={value} is not valid: expected {}", options::$name.value.unwrap_or("0|1"))
                })?
            }};
        }

        let filter = Filter::new(
            [text(options::INCLUDE_FUNCTIONS), text(options::EXCLUDE_FUNCTIONS)],
            [text(options::INCLUDE_FILES), text(options::EXCLUDE_FILES)],
        );
        let selection = setting!(INSTRUMENT_FUNCTIONS, selection);
        let is_off = matches!(selection, Selection::Above(Threshold { limit: 0, .. }));
        let (bits, shift) = (setting!(SHADER_CLOCK_BITS, number), setting!(SHADER_CLOCK_SHIFT, number));
        let config = Self {
            // Naming functions to include is asking for them to be marked.
            selection: (!is_off || filter.has_includes()).then_some(selection),
            filter,
            barriers: setting!(INSTRUMENT_BARRIERS, switch),
            memory: setting!(INSTRUMENT_MEMORY, run_limits),
            addresses: setting!(TRACE_ADDRESSES, traced),
            masks: [
                setting!(SCOPE_WAVE, mask),
                setting!(SCOPE_SIMD, mask),
                setting!(SCOPE_CU, mask),
                setting!(SCOPE_WG, mask),
            ],
            boundary: setting!(MEM_BARRIER, boundary),
            clock: ClockLayout::new(bits, shift),
            ids: setting!(IDS, ids),
            host: setting!(HOST, switch),
            explain: setting!(EXPLAIN_ALL, switch)
                .then_some(Length::Whole)
                .or(setting!(EXPLAIN, switch).then_some(Length::Short)),
            cost_warnings: !is_off && !setting!(NO_COST_WARNINGS, switch),
        };
        if bits > 0 && config.clock.is_none() {
            return Err(format!(
                "SQTT_SHADER_CLOCK_BITS={bits} with SQTT_SHADER_CLOCK_SHIFT={shift} is not valid: \
                 expected at most 29 bits, and at most 32 with the shift"
            ));
        }
        if config.memory.is_some() && config.addresses != Traced::default() {
            return Err("SQTT_INSTRUMENT_MEMORY and SQTT_TRACE_ADDRESSES exclude each other: \
                        an address trace already marks its memory operation"
                .into());
        }
        Ok(config)
    }

    /// Whether sizes count memory and matrix operations for more than one.
    pub fn is_weighted(&self) -> bool {
        matches!(self.selection, Some(Selection::Auto | Selection::Above(Threshold { weighted: true, .. })))
    }

    /// Whether what the markers of functions cost on a GPU has to be known.
    pub fn watches_cost(&self) -> bool {
        self.selection == Some(Selection::Auto) || self.cost_warnings
    }
}

fn number(text: &str) -> Option<u32> {
    text.parse().ok()
}

fn selection(text: &str) -> Option<Selection> {
    if text == "auto" {
        return Some(Selection::Auto);
    }
    let cost = text.strip_prefix("cost:");
    Some(Selection::Above(Threshold { limit: number(cost.unwrap_or(text))?, weighted: cost.is_some() }))
}

fn run_limits(text: &str) -> Option<Option<RunLimits>> {
    if switch(text) == Some(false) {
        return Some(None);
    }
    let (length, gap) = text.split_once(':')?;
    Some(Some(RunLimits { length: number(length).filter(|&length| length > 0)?, gap: number(gap)? }))
}

fn traced(text: &str) -> Option<Traced> {
    if switch(text) == Some(false) {
        return Some(Traced::default());
    }
    text.split(',').try_fold(Traced::default(), |traced, kind| match kind.trim() {
        "memory" => Some(Traced { memory: true, ..traced }),
        "lds" => Some(Traced { lds: true, ..traced }),
        _ => None,
    })
}

/// A C integer literal, which is how AMD's pass reads a mask.
fn mask(text: &str) -> Option<u32> {
    match text.as_bytes() {
        b"-1" => Some(u32::MAX),
        [b'0', b'x', ..] => u32::from_str_radix(&text[2..], 16).ok(),
        [b'0', b'b', ..] => u32::from_str_radix(&text[2..], 2).ok(),
        [b'0', ..] => u32::from_str_radix(text, 8).ok(),
        _ => number(text),
    }
}

fn boundary(text: &str) -> Option<Boundary> {
    match text {
        "0" | "none" | "off" => Some(Boundary::None),
        "1" | "asm" | "compiler" | "clobber" => Some(Boundary::Clobber),
        "2" | "fence" | "on" | "hw" => Some(Boundary::Fence),
        _ => None,
    }
}

fn ids(text: &str) -> Option<Ids> {
    match text {
        "auto" => Some(Ids::Auto),
        "compact" => Some(Ids::Compact),
        "hash" => Some(Ids::Hash),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(settings: &str) -> Result<Config, String> {
        let value =
            |name: &str| settings.split(';').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()));
        Config::read(|flag| value(&format!("-{flag}")), value)
    }

    #[test]
    fn the_defaults_mark_nothing_and_keep_to_two_compute_units() {
        let config = read("SQTT_SCOPE_CU=").unwrap();
        assert_eq!((config.selection, config.memory, config.clock), (None, None, None));
        assert_eq!((config.masks, config.boundary), ([u32::MAX, 0xf, 0x3, u32::MAX], Boundary::None));
        assert!(!config.barriers && !config.host && config.addresses == Traced::default());
    }

    #[test]
    fn values_are_read_in_each_spelling() {
        let config = read(
            "SQTT_INSTRUMENT_FUNCTIONS=cost:50;SQTT_SCOPE_WAVE=0XF0;SQTT_SCOPE_SIMD=010;SQTT_SCOPE_CU=-1;SQTT_SCOPE_WG=0b11;\
             SQTT_MEM_BARRIER=Clobber;SQTT_TRACE_ADDRESSES=lds, memory;SQTT_INSTRUMENT_BARRIERS=YES\r;SQTT_SHADER_CLOCK_BITS=12",
        )
        .unwrap();
        assert_eq!(config.selection, Some(Selection::Above(Threshold { limit: 50, weighted: true })));
        assert_eq!((config.masks, config.boundary), ([0xf0, 8, u32::MAX, 3], Boundary::Clobber));
        assert_eq!((config.addresses, config.clock), (Traced { memory: true, lds: true }, ClockLayout::new(12, 4)));
        assert!(config.barriers);
    }

    #[test]
    fn an_include_pattern_turns_function_markers_on() {
        assert_eq!(
            read("SQTT_INCLUDE_FILES=*.hip").unwrap().selection,
            Some(Selection::Above(Threshold { limit: 0, weighted: false }))
        );
        assert_eq!(read("SQTT_EXCLUDE_FILES=*.hip").unwrap().selection, None);
    }

    #[test]
    fn a_malformed_value_is_named() {
        for setting in [
            "SQTT_INSTRUMENT_FUNCTIONS=ten",
            "SQTT_INSTRUMENT_FUNCTIONS=cost:",
            "SQTT_INSTRUMENT_FUNCTIONS=-3",
            "SQTT_INSTRUMENT_BARRIERS=maybe",
            "SQTT_INSTRUMENT_MEMORY=4",
            "SQTT_INSTRUMENT_MEMORY=0:4",
            "SQTT_TRACE_ADDRESSES=memory,cache",
            "SQTT_SCOPE_CU=0x100000000",
            "SQTT_MEM_BARRIER=3",
            "SQTT_SHADER_CLOCK_BITS=30",
            "SQTT_IDS=random",
            "-sqtt-marker-scope-cu=all",
        ] {
            assert!(read(setting).err().unwrap().starts_with(setting), "{setting}");
        }
        assert!(
            read("SQTT_INSTRUMENT_MEMORY=1:0;SQTT_TRACE_ADDRESSES=lds").err().unwrap().contains("exclude each other")
        );
    }
}

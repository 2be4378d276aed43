//! The settings of the compiler plugin. It reads them from the environment, and `sqtt cc` offers each as a flag.

/// One setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PluginOption {
    /// The environment variable.
    pub variable: &'static str,
    /// The long flag of `sqtt cc`, without its dashes.
    pub flag: &'static str,
    /// The form of the value; `None` for a switch, which `1` turns on.
    pub value: Option<&'static str>,
    /// What holds when the variable is unset or empty.
    pub default: &'static str,
    /// One line of help.
    pub help: &'static str,
}

/// AMD's pass takes a setting as `-mllvm -`, then this, then [`PluginOption::flag`].
pub const LLVM_FLAG_PREFIX: &str = "sqtt-marker-";

/// Set to 1, this variable says that `-finstrument-function-entry-bare` was given only so that the plugin can tell
/// which functions are `no_instrument_function`. The plugin then removes the hooks.
pub const BORROWED_HOOKS: &str = "SQTT_BORROWED_HOOKS";

/// Reads the value of a switch; `None` if it is neither on nor off.
pub fn switch(value: &str) -> Option<bool> {
    let among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(value.trim()));
    let is_on = among(["1", "y", "yes", "true", "on"]);
    (is_on || among(["0", "n", "no", "false", "off"])).then_some(is_on)
}

macro_rules! options {
    ($($name:ident: $flag:literal, $value:expr, $default:literal, $help:literal;)*) => {
        $(
            #[doc = $help]
            pub const $name: PluginOption = PluginOption {
                variable: concat!("SQTT_", stringify!($name)),
                flag: $flag,
                value: $value,
                default: $default,
                help: $help,
            };
        )*
        /// Every setting, in the order that help lists them.
        pub const ALL: &[PluginOption] = &[$($name),*];
    };
}

options! {
    INSTRUMENT_FUNCTIONS: "instrument-functions", Some("auto|N|cost:N"), "0",
        "Mark the functions that tell the most within a budget, or those of more than N IR instructions, or of a weighted cost above N; 0 is off";
    INCLUDE_FUNCTIONS: "include-functions", Some("PATTERNS"), "",
        "Mark only functions whose name matches one of these comma-separated patterns (* and ?)";
    EXCLUDE_FUNCTIONS: "exclude-functions", Some("PATTERNS"), "",
        "Never mark functions whose name matches one of these patterns";
    INCLUDE_FILES: "include-files", Some("PATTERNS"), "",
        "Mark only functions defined in files that match one of these patterns";
    EXCLUDE_FILES: "exclude-files", Some("PATTERNS"), "",
        "Never mark functions defined in files that match one of these patterns";
    INSTRUMENT_BARRIERS: "instrument-barriers", None, "0",
        "Put a point at each workgroup barrier";
    INSTRUMENT_MEMORY: "instrument-memory", Some("N:M"), "off",
        "Put a point after every N global loads or stores that are at most M instructions apart";
    TRACE_ADDRESSES: "trace-addresses", Some("memory|lds|memory,lds"), "off",
        "Record the address of every lane at each memory operation of these kinds";
    SCOPE_WAVE: "scope-wave", Some("MASK"), "-1",
        "The wave slots that write markers, one bit each; -1 is all";
    SCOPE_SIMD: "scope-simd", Some("MASK"), "0xF",
        "The SIMDs that write markers";
    SCOPE_CU: "scope-cu", Some("MASK"), "0x3",
        "The compute units (WGPs on RDNA) that write markers";
    SCOPE_WG: "scope-wg", Some("MASK"), "-1",
        "The workgroup slots that write markers";
    MEM_BARRIER: "mem-barrier", Some("none|asm|fence"), "none",
        "What else keeps memory operations on their own side of a marker; fence makes it wait for LDS";
    SHADER_CLOCK_BITS: "shader-clock-bits", Some("N"), "0",
        "On gfx12, carry N bits of the shader clock in each marker, for exact times; 0 is off";
    SHADER_CLOCK_SHIFT: "shader-clock-shift", Some("N"), "4",
        "The lowest shader clock bit that markers carry";
    IDS: "ids", Some("auto|compact|hash"), "auto",
        "Number markers from 1, or by a hash of their names so that separately compiled GPU objects can be linked";
    HOST: "host", None, "0",
        "Instrument CPU code too, for `sqtt record`";
    EXPLAIN: "explain", None, "0",
        "Say on standard error what markers cost, and which functions were marked or pruned";
    EXPLAIN_ALL: "explain-all", None, "0",
        "The same, with every loop and function, and whole names";
    NO_COST_WARNINGS: "no-cost-warnings", None, "0",
        "Under a threshold, do not check what markers cost, which saves compiling GPU code twice more";
}

//! Files that people send for a capture, and that hold none which sqtt can read.

use std::path::Path;

use crate::Error;
use crate::input::{has_extension, plain_path};

/// The most telling come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Foreign {
    Archive,
    NestedArchive,
    Rgp,
    Rocprofv2,
    PartOfViewerFolder,
    Stats,
    OtherRocprofv3,
}

impl Foreign {
    pub fn by_name(path: &Path) -> Option<Foreign> {
        let path = plain_path(path);
        let name = path.file_name()?.to_str()?;
        let is_csv = has_extension(&path, &["csv"]);
        let others = [
            "_results.db",
            "_results.json",
            "_results.pftrace",
            "_kernel_trace.csv",
            "_kernel_stats.csv",
            "_agent_info.csv",
        ];
        match name {
            _ if has_extension(&path, &["rgp"]) => Some(Self::Rgp),
            _ if name.strip_suffix("_kernel.txt").is_some_and(is_rocprofv2_prefix) => Some(Self::Rocprofv2),
            _ if crate::viewer::is_wave_file(name) || name == "code.json" => Some(Self::PartOfViewerFolder),
            _ if is_csv && (name.starts_with("stats_ui_output") || name.starts_with("att_output")) => Some(Self::Stats),
            _ if others.iter().any(|end| name.ends_with(end)) => Some(Self::OtherRocprofv3),
            _ => None,
        }
    }

    pub fn by_contents(bytes: &[u8]) -> Option<Foreign> {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
        let line = start.lines().find(|line| !line.trim_matches(['\u{feff}', ' ']).is_empty())?;
        match bytes {
            // The second is the container of newer versions.
            _ if bytes.starts_with(b"B00P") || bytes.starts_with(b"AMD_RDF ") => Some(Self::Rgp),
            _ if line.contains("Instruction") && line.contains("Hitcount") => Some(Self::Stats),
            _ => None,
        }
    }

    pub fn error(self, path: &Path) -> Error {
        let (what, advice) = match self {
            Self::Archive => ("an archive, which is opened only if it is named", "give its own path"),
            Self::NestedArchive => ("an archive inside another", "unpack the outer one, and give this one's path"),
            Self::Rgp => (
                "a Radeon GPU Profiler (RGP) capture, whose container sqtt does not read",
                "open it in RGP, or trace the kernel with `rocprofv3 --att`",
            ),
            Self::Rocprofv2 => (
                "part of rocprofv2's output, without its traces",
                "give its *_seN.att files with --code-object FILE, or capture again with `rocprofv3 --att`",
            ),
            Self::PartOfViewerFolder => {
                ("part of a ui_output_* folder from rocprofv3", "give the whole folder, with its filenames.json")
            }
            Self::Stats => (
                "rocprof's stats CSV, which has totals for each instruction but no waves",
                "give the .att and .out files of that run, or its ui_output_* folder",
            ),
            Self::OtherRocprofv3 => (
                "output of rocprofv3 that holds no thread trace",
                "give the .att and .out files of that run, or capture again with `rocprofv3 --att`",
            ),
        };
        Error::file(path, format!("this is {what}; {advice}"))
    }
}

/// rocprofv2 begins the files of a dispatch with `KERNEL_vN`.
pub(crate) fn is_rocprofv2_prefix(prefix: &str) -> bool {
    prefix.rsplit_once("_v").is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}

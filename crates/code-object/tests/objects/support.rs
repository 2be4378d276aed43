use std::path::{Path, PathBuf};
use std::process::Command;

use code_object::CodeObject;
use tempfile::TempDir;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A file in a temporary folder.
pub struct Built {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Built {
    /// Runs a command that takes `-o FILE`.
    pub fn by(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("output.o");
        run(command.arg("-o").arg(&path));
        Self { path, _folder: folder }
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.path).unwrap()
    }
}

pub fn kernels(gpu: &str, flags: &[&str]) -> Built {
    let mut clang = Command::new("clang-22");
    clang.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-O2"]).arg(format!("-mcpu={gpu}"));
    Built::by(clang.args(flags).arg(fixture("sources/kernels.cl")))
}

pub fn assemble(gpu: &str, source: &str) -> CodeObject {
    let file = tempfile::Builder::new().suffix(".s").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let mut clang = Command::new("clang-22");
    let built = Built::by(clang.args(["--target=amdgcn-amd-amdhsa", &format!("-mcpu={gpu}"), "-g"]).arg(file.path()));
    CodeObject::parse(built.bytes()).unwrap()
}

pub fn hip(kernel: &str, flags: &[&str]) -> Built {
    let mut clang = Command::new("clang++-22");
    clang.args(["-nogpulib", "-nogpuinc", "-fhip-new-launch-api", "-O2", "--offload-arch=gfx942,gfx1100"]);
    Built::by(clang.arg(format!("-DKERNEL={kernel}")).args(flags).arg(fixture("sources/unit.hip")))
}

/// The offset of the only occurrence of `part`.
pub fn position(bytes: &[u8], part: &[u8]) -> usize {
    let mut found = bytes.windows(part.len()).enumerate().filter(|(_, window)| *window == part);
    let (offset, _) = found.next().unwrap();
    assert!(found.next().is_none());
    offset
}

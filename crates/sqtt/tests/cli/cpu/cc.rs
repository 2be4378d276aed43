//! `sqtt cc`: its options, the compilers that it wraps, and CMake.

use std::fs;
use std::path::Path;
use std::process::Command;

use marker_format::options;

use super::{Recorded, cc, fails_with, program, sqtt, succeed, text};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/mandelbrot.cpp");
const HIP: &str = "-x hip --offload-arch=gfx942 --offload-device-only -nogpuinc -nogpulib -O2";

fn assembly(command: &mut Command) -> String {
    succeed(command.args(["--", "clang-22", "-O2", "-S", "-o", "-"]).arg(program("threads.c")))
}

#[test]
fn help_lists_every_option_and_its_variable() {
    let help = succeed(sqtt().args(["cc", "--help"]));
    for option in options::ALL {
        assert!(help.contains(&format!("--{}", option.flag)) && help.contains(option.variable), "{option:?}");
    }
}

#[test]
fn host_code_is_untouched_unless_asked_for() {
    assert!(!assembly(sqtt().args(["cc", "--instrument-functions", "1"])).contains("sqtt_"));
    assert!(!assembly(sqtt().arg("cc").env("SQTT_HOST", "0")).contains("sqtt_"));
    assert!(assembly(sqtt().arg("cc").env("SQTT_HOST", "1")).contains("__sqtt_enter_scope"));
}

#[test]
fn a_flag_overrides_its_variable() {
    let with_variable = || {
        let mut command = sqtt();
        command.args(["cc", "--host"]).env("SQTT_INSTRUMENT_FUNCTIONS", "1");
        command
    };
    assert!(assembly(&mut with_variable()).contains("__sqtt_enter_function"));
    assert!(!assembly(with_variable().args(["--instrument-functions", "9999"])).contains("__sqtt_enter_function"));
}

#[test]
fn no_step_of_a_build_warns_and_failures_are_passed_on() {
    let folder = tempfile::tempdir().unwrap();
    let step = |arguments: &str| cc(folder.path(), "--scope-cu -1", &format!("clang-22 -Werror -Wall {arguments}"));
    fs::write(folder.path().join("empty.s"), ".section .note.GNU-stack\n").unwrap();
    succeed(step("-E").arg(program("threads.c")));
    succeed(step("-c empty.s").args(["threads.c", "other_unit.c"].map(program)));
    succeed(&mut step("threads.o other_unit.o empty.o"));
    assert_eq!(step("absent.c").output().unwrap().status.code(), Some(1));
}

#[test]
fn an_unsuitable_compiler_is_explained_in_a_line() {
    let folder = tempfile::tempdir().unwrap();
    let compile = |compiler: &str| cc(folder.path(), "", compiler);
    let for_22 = synthetic_capture::plugin();
    fails_with(
        compile("clang-19 -c a.c").env("SQTT_PLUGIN", for_22),
        "is LLVM 19.1 but the plugin was built for LLVM 22.1",
    );
    fails_with(&mut compile("gcc -c a.c"), "gcc does not call itself clang");
    fails_with(&mut compile("no-such-compiler"), "cannot run no-such-compiler");
    fails_with(&mut compile("clang-22 -static a.c"), "statically linked");
    fails_with(compile("clang-22 -c a.c").env("SQTT_PLUGIN", "absent.so"), "cannot read the plugin");
    fails_with(compile("clang-22 -c a.c").env("SQTT_PLUGIN", EXAMPLE), "is not a plugin of this sqtt");
}

#[test]
fn the_clang_behind_a_wrapper_is_what_counts() {
    let folder = tempfile::tempdir().unwrap();
    let rocm = folder.path().join("rocm/llvm/bin");
    fs::create_dir_all(&rocm).unwrap();
    fs::write(rocm.join("clang"), "").unwrap();
    let wrapped = |version: &str, bin: &Path| {
        let mut command = cc(folder.path(), "", "");
        command.arg(program("hipcc.sh")).arg("-c").arg(program("threads.c"));
        command.env("CLANG_VERSION", version).env("HIP_CLANG_PATH", bin);
        command
    };
    succeed(&mut wrapped("22.1.8", "/usr/lib/llvm-22/bin".as_ref()));
    assert!(succeed(Command::new("nm").arg(folder.path().join("threads.o"))).contains("__sqtt_enter_scope"));
    fails_with(&mut wrapped("22.0.0git", &rocm), "the headers of LLVM 22.0");
    fails_with(&mut wrapped("22.0.0git", &rocm), "install rocm-llvm-dev");
    fails_with(&mut wrapped("17.0.0", &rocm), "is LLVM 17.0, and the plugin needs");
}

#[test]
fn a_plugin_is_made_once_for_another_clang_even_in_a_parallel_build() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    // Neither cargo nor rustc is in these folders.
    let in_new_cache = |mut command: Command| {
        command.env("XDG_CACHE_HOME", &cache).env("PATH", "/usr/lib/llvm-19/bin:/bin");
        command
    };
    let compile = |job| {
        let compiler = format!("clang++ {HIP} --no-gpu-bundle-output {EXAMPLE} -o {job}.co");
        in_new_cache(cc(folder.path(), "--instrument-functions 10", &compiler)).spawn().unwrap()
    };
    for (job, mut compiler) in [0, 1, 2].map(compile).into_iter().enumerate() {
        assert!(compiler.wait().unwrap().success());
        assert!(succeed(sqtt().arg("funcmap").arg(folder.path().join(format!("{job}.co")))).contains("escape_steps"));
    }
    let entries = fs::read_dir(cache.join("sqtt")).unwrap().map(|entry| entry.unwrap().path().join("libsqtt.so"));
    let plugins: Vec<_> = entries.filter(|plugin| plugin.exists()).collect();
    let printed = succeed(in_new_cache(sqtt()).args(["plugin", "clang-19"]));
    assert_eq!(plugins, [Path::new(printed.trim_end())]);

    // hiprtc has LLVM among its own dependencies, so that no other library sees its symbols.
    let load = "import ctypes, sys; ctypes.CDLL('libLLVM.so.19.1', ctypes.RTLD_LOCAL); ctypes.CDLL(sys.argv[1])";
    succeed(Command::new("python3").args(["-c", load]).arg(&plugins[0]));
}

#[test]
fn amds_flags_are_taken_in_each_spelling() {
    let flag = "-sqtt-marker-instrument-functions=1";
    for words in ["-mllvm FLAG", "-mllvm=FLAG", "-Xclang -mllvm -Xclang FLAG", "-Xclang -mllvm=FLAG"] {
        let mut command = sqtt();
        command.args(["cc", "--host", "--", "clang-22", "-S", "-o", "-", "-mllvm", "-x86-asm-syntax=intel"]);
        let assembly = succeed(command.args(words.replace("FLAG", flag).split(' ')).arg(program("threads.c")));
        assert!(assembly.contains("__sqtt_enter_function") && assembly.contains(".intel_syntax"), "{words}");
    }
}

#[test]
fn no_instrument_function_is_honoured_and_the_users_own_hooks_stay() {
    let folder = tempfile::tempdir().unwrap();
    let quiet = "__attribute__((no_instrument_function)) int quiet(int x) { return x * x + 1; }\n";
    fs::write(folder.path().join("only.c"), quiet).unwrap();
    fs::write(folder.path().join("both.c"), format!("{quiet} int loud(int x) {{ return quiet(x) + 1; }}")).unwrap();
    let assembly = |arguments: &str| {
        succeed(&mut cc(folder.path(), "--instrument-functions 1", &format!("clang-22 -g0 -S -o - {arguments}")))
    };
    assert!(!assembly("only.c").contains("sqtt"));
    for (flags, has_hooks) in [("-O0", false), ("-O2", false), ("-O2 -finstrument-functions", true)] {
        let assembly = assembly(&format!("{flags} both.c"));
        assert!(assembly.contains("\"loud\"") && !assembly.contains("\"quiet\""), "{flags}");
        assert_eq!(assembly.contains("__cyg_profile"), has_hooks, "{flags}");
    }
    // IR that was made without hooks says nothing about the attribute.
    succeed(Command::new("clang-22").current_dir(&folder).args(["-S", "-emit-llvm", "both.c"]));
    assert!(assembly("both.ll").contains("\"loud\""));
}

#[test]
fn assembly_finds_its_macros() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.s"), ".include \"sqtt.inc\"\nsqtt_marker_point \"here\"\ns_endpgm\n").unwrap();
    succeed(&mut cc(folder.path(), "", "clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx942 -Werror k.s -o k.co"));
    assert!(succeed(sqtt().arg("funcmap").arg(folder.path().join("k.co"))).contains("here"));
    assert!(Path::new(succeed(sqtt().args(["plugin", "--include"])).trim_end()).join("sqtt.inc").exists());
}

#[test]
fn explain_gives_the_instructions_that_markers_add() {
    let folder = tempfile::tempdir().unwrap();
    let explain = |options: &str| {
        let compiler = format!("clang++-22 {HIP} --no-gpu-bundle-output {EXAMPLE} -o kernel.co");
        let output = cc(folder.path(), options, &compiler).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        let object = code_object::CodeObject::open(folder.path().join("kernel.co")).unwrap();
        (text(&output.stderr).to_owned(), object.disassemble(&object.functions()[0]).len())
    };
    let (table, marked) = explain("--explain --instrument-functions 10");
    let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../marker-runtime/include");
    let mut plain = Command::new("clang++-22");
    succeed(plain.current_dir(&folder).args(HIP.split(' ')).args([
        include,
        "--no-gpu-bundle-output",
        EXAMPLE,
        "-o",
        "plain.co",
    ]));
    let plain = code_object::CodeObject::open(folder.path().join("plain.co")).unwrap();
    let added = marked - plain.disassemble(&plain.functions()[0]).len();

    let row = table.lines().find(|line| line.starts_with("  render(int*):")).expect(&table);
    assert!(added > 0 && row.contains(&format!("{marked} instructions (+{added})")), "{table}");
    assert!(table.contains("escape_steps"), "{table}");
}

#[test]
fn it_serves_as_a_cmake_launcher() {
    let folder = tempfile::tempdir().unwrap();
    let project =
        format!("cmake_minimum_required(VERSION 3.21)\nproject(demo CXX)\nadd_executable(demo \"{EXAMPLE}\")\n");
    fs::write(folder.path().join("CMakeLists.txt"), project).unwrap();
    let sqtt = sqtt();
    let launcher = format!("-DCMAKE_CXX_COMPILER_LAUNCHER={};cc;--host;--", Path::new(sqtt.get_program()).display());
    let cmake = |arguments: &[&str]| {
        let cache = sqtt.get_envs().filter_map(|(name, value)| Some((name, value?)));
        succeed(Command::new("cmake").current_dir(&folder).envs(cache).args(arguments))
    };
    cmake(&[".", "-DCMAKE_CXX_COMPILER=clang++-22", &launcher]);
    cmake(&["--build", "."]);
    assert_eq!(Recorded::of(&folder.path().join("demo"), &[]).calls(), super::counts([("row", 192)]));
}

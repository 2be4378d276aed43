//! Loops, phases and the user's scopes as spans.

use std::collections::BTreeMap;
use std::fs;

use trace_decoder::encode::Seeded;

use super::*;
use crate::fixture::{figures, kinds, names, row, self_sum};

/// Lines 6 to 17 of kernel.s.
const PHASED: &str = "s_mov_b32 s0, 0
    top: global_load_dword v0, v[2:3], off
    global_load_dword v1, v[2:3], off
    s_barrier
    read: ds_read_b32 v0, v0
    ds_read_b32 v1, v1
    add: v_add_f32 v0, v0, v1
    s_barrier
    s_add_u32 s0, s0, 1
    s_cbranch_scc1 top
    done: s_mov_b32 s1, 0
    s_endpgm";

/// Two chains of arithmetic, which the scheduler interleaves, and a helper that both use.
const INTERLEAVED: &str = "__attribute__((always_inline)) static float twist(float x) {
    return x * x + 3.f;
}
kernel void mix(global float* out, global float* a, global float* b, float x, float y, int steps) {
    _Pragma(\"nounroll\") do {
        x = twist(a[steps] * x);
        x = (x * 5.f + 1.f) * x;
        y = twist(b[steps] * y);
        y = (y * 7.f + 2.f) * y;
    } while (--steps);
    *out = x + y;
}";

fn phased() -> Scene {
    let kernel = assemble("gfx942", PHASED);
    Scene::new(&kernel, [Plan { waves: 2, ..wave(&kernel, 0, 0, Seeded::new(1).with_trips(5)) }])
}

fn interleaved(source: &str, folder: &Path) -> (Kernel, Scene) {
    let kernel = Compile::opencl(source).in_folder(folder).args(&["-fno-slp-vectorize"]).run("gfx942").unwrap();
    let plan = Plan::new(Slot::default(), kernel.entry("mix").unwrap(), Seeded::new(1).with_trips(30));
    let scene = Scene::new(&kernel, [plan]);
    (kernel, scene)
}

fn report(scene: &Scene, arguments: &[&str]) -> Value {
    sqtt([&["report", "--json"], arguments].concat()).arg(scene.path()).ok().json()
}

/// The self time of each stack in the flame graph.
pub fn folded_stacks(scene: &Scene, arguments: &[&str]) -> BTreeMap<String, u64> {
    let file = scene.path().join("stacks.folded");
    sqtt([&["flamegraph"], arguments, &["-o"]].concat()).arg(&file).arg(scene.path()).ok();
    let folded = fs::read_to_string(file).unwrap();
    let stacks = folded.lines().filter_map(|line| line.rsplit_once(' '));
    stacks.map(|(stack, cycles)| (stack.to_owned(), cycles.parse().unwrap())).collect()
}

/// The scripted time of the instructions whose address `is_in`. gfx9's follow each other, so each has the time since the
/// one before it ended.
fn scripted(scene: &Scene, is_in: impl Fn(u64) -> bool) -> u64 {
    let (mut sum, mut reached) = (0, None);
    for truth in &scene.truths {
        match truth {
            Truth::Row { pc, row, .. } => {
                let cycles = row.end().since(reached.replace(row.end()).unwrap_or(row.time));
                sum += if is_in(pc.address) { cycles } else { 0 };
            }
            Truth::Start { .. } => reached = None,
            _ => {}
        }
    }
    sum
}

/// The address of each instruction of a straight run through the code.
fn addresses(scene: &Scene) -> Vec<u64> {
    Vec::from_iter(std::collections::BTreeSet::from_iter(scene.rows().map(|(_, address, _)| address)))
}

#[test]
fn a_kernel_without_functions_shows_its_loop_and_phases() {
    let scene = phased();
    let (shown, hidden, at) = (report(&scene, &[]), report(&scene, &["--loops", "none"]), addresses(&scene));
    let time = |first: usize, last: usize| scripted(&scene, |address| (at[first]..=at[last]).contains(&address));
    let [load, read] = ["phase 1: global loads at kernel.s:7", "phase 2: LDS reads at kernel.s:10"];
    assert_eq!(names(&shown), ["kernel", "loop at kernel.s:15", load, read]);
    assert_eq!(figures(&shown, "loop at kernel.s:15"), [2, time(1, 9), 0]);
    assert_eq!(figures(&shown, load), [10, time(1, 3), time(1, 3)]);
    assert_eq!(figures(&shown, read), [10, time(4, 9), time(4, 9)]);
    assert_eq!([&row(&shown, "loop at kernel.s:15")["kind"], &row(&shown, load)["kind"]], ["loop", "phase"]);
    assert_eq!(row(&shown, "loop at kernel.s:15")["address"], at[1]);

    assert_eq!(names(&hidden), ["kernel"]);
    assert_eq!(figures(&shown, "kernel")[..2], figures(&hidden, "kernel")[..2]);
    assert_eq!(self_sum(&shown), self_sum(&hidden));
    assert_eq!(row(&shown, "kernel")["total_states"], row(&hidden, "kernel")["total_states"]);
}

#[test]
fn loops_among_functions_are_shown_on_request_and_change_no_function() {
    let source = "#define INLINE __attribute__((always_inline)) static
        INLINE void nap(void) { __asm__ volatile(\"s_sleep 1 \\n s_sleep 1 \\n s_sleep 1\"); }
        INLINE void rest(int n) {
            _Pragma(\"nounroll\") do nap(); while (--n);
        }
        kernel void solve(int n, int steps) {
            _Pragma(\"nounroll\") do rest(n); while (--steps);
        }";
    let kernel = Compile::opencl(source).run("gfx1100").unwrap();
    let plan = Plan::new(Slot::default(), kernel.entry("solve").unwrap(), Seeded::new(1).with_trips(3));
    let scene = Scene::new(&kernel, [plan]);
    let (plain, all) = (report(&scene, &[]), report(&scene, &["--loops", "all"]));
    assert_eq!(names(&plain), ["nap", "rest", "solve"]);
    assert_eq!(["loop at kernel.cl:7", "loop at kernel.cl:4"].map(|name| figures(&all, name)[0]), [1, 3]);
    for name in names(&plain) {
        assert_eq!(figures(&all, name)[..2], figures(&plain, name)[..2], "{name}");
    }
}

#[test]
fn a_scope_over_interleaved_lines_has_exactly_the_time_of_its_instructions() {
    let folder = tempfile::tempdir().unwrap();
    let (kernel, scene) = interleaved(INTERLEAVED, folder.path());
    let scopes = BTreeMap::from([("x", 6..=7), ("y", 8..=9), ("both", 6..=9), ("helper", 2..=2)]);
    let is_in = |address, name: &str| {
        let lines = kernel.object.frames(address).into_iter().filter_map(|frame| frame.location);
        lines.map(|location| location.line).any(|line| scopes[name].contains(&line))
    };
    let in_x: Vec<_> = addresses(&scene).into_iter().map(|address| is_in(address, "x")).collect();
    assert!(in_x.chunk_by(|a, b| a == b).count() > 5, "the compiler did not interleave");

    let given =
        scopes.iter().map(|(name, lines)| format!("--scope={name}=kernel.cl:{}-{}", lines.start(), lines.end()));
    let given: Vec<_> = given.collect();
    for more in ["--loops=all", "--loops=none", "--frames=none"] {
        let report = report(&scene, &Vec::from_iter(given.iter().map(String::as_str).chain([more])));
        for name in scopes.keys() {
            assert_eq!(figures(&report, name)[1], scripted(&scene, |address| is_in(address, name)), "{name} {more}");
        }
        assert_eq!([figures(&report, "x")[0], figures(&report, "both")[2]], [30, 0]);
        assert_eq!(self_sum(&report), figures(&report, "mix")[1]);
    }
}

#[test]
fn comments_name_scopes_as_options_do() {
    let folder = tempfile::tempdir().unwrap();
    let source = INTERLEAVED
        .replace("] * x);", "] * x); // sqtt: begin first chain")
        .replace("1.f) * x;", "1.f) * x; /* sqtt: end first chain */")
        .replace("+ y;\n}", "+ y;\n // sqtt: begin unused\n // sqtt: end\n}");
    let (_, scene) = interleaved(&source, folder.path());
    let commented = report(&scene, &[]);
    let given = report(&scene, &["--no-scope-comments", "--scope", "first chain=kernel.cl:6-7"]);
    assert_eq!(commented["functions"], given["functions"]);
    assert_eq!((&commented["verdict"], kinds(&commented["notes"])), (&"ok".into(), vec!["empty-scope"]));
    sqtt(["report", "--scope", "a=kernel.cl:7-8"]).arg(scene.path()).fails("overlap without nesting");
}

#[test]
fn comments_that_do_not_pair_up_are_an_error_that_names_the_line() {
    let folder = tempfile::tempdir().unwrap();
    for (comments, cause) in [
        ("// sqtt: begin a", "kernel.cl:13: scope `a` has no `sqtt: end`"),
        ("// sqtt: end", "kernel.cl:13: `sqtt: end` has no `sqtt: begin`"),
        ("// sqtt: begin", "kernel.cl:13: `sqtt: begin` needs a name"),
        ("// sqtt: begin a\n// sqtt: begin b\n// sqtt: end a", "kernel.cl:15: scope `a` ends while `b`, from line 14"),
    ] {
        let (_, scene) = interleaved(&format!("{INTERLEAVED}\n{comments}"), folder.path());
        sqtt(["report"]).arg(scene.path()).fails(cause);
        report(&scene, &["--no-scope-comments"]);
    }
}

#[test]
fn addresses_and_labels_name_code_in_and_around_loops() {
    let scene = phased();
    let at = addresses(&scene);
    let by_address = format!("reads={:#x}-{:#x}", at[4], at[5]);
    let report = report(&scene, &["--scope", &by_address, "--scope", "main=top..done", "--scope", "same=read..add"]);
    let reads = scripted(&scene, |address| address == at[4] || address == at[5]);
    assert_eq!([figures(&report, "reads"), figures(&report, "same")], [[10, reads, 0], [10, reads, reads]]);
    assert_eq!(figures(&report, "main"), [2, figures(&report, "loop at kernel.s:15")[1], 0]);
}

#[test]
fn a_file_of_scopes_gives_what_options_do_however_it_is_saved() {
    let (scene, folder) = (phased(), tempfile::tempdir().unwrap());
    let file = folder.path().join("scopes.txt");
    let expected = report(&scene, &["--scope", "loads=kernel.s:7-8", "--scope", "LDS reads=read..add"]);
    fs::write(&file, "\u{feff}# For CI\r\nloads = kernel.s:7-8  # both\r\n\r\n  LDS reads=read..add").unwrap();
    assert_eq!(report(&scene, &["--scope-file", file.to_str().unwrap()]), expected);
    fs::write(&file, "a=top..done\n\nb kernel.s:3").unwrap();
    sqtt(["report", "--scope-file"]).arg(&file).arg(scene.path()).fails("scopes.txt: line 3: expected NAME=");
}

#[test]
fn a_scope_that_matches_nothing_or_does_not_nest_is_an_error_that_says_why() {
    let scene = phased();
    let cases: [(&[&str], &str); 8] = [
        (&["a=other.s:1-9"], "none of the code that ran comes from other.s; it comes from "),
        (
            &["a=kernel.s:1-4"],
            "`a=kernel.s:1-4` matches no instruction: those lines have none; the nearest with any: 6",
        ),
        (&["a=0x10-0x20"], "the code that ran lies at 0x"),
        (&["a=top..missing"], "no symbol `missing`"),
        (&["a=done..top"], "no code that ran lies after `done` and before `top`"),
        (&["a=kernel.s:7-10", "b=kernel.s:9-12"], "overlap without nesting: they share lines 9-10"),
        (&["a=top..add", "b=read..done"], "overlap without nesting: they share the instruction at 0x"),
        (&["a=kernel.s:7-10", "b=read..done"], "`a=kernel.s:7-10` and `b=read..done` overlap"),
    ];
    for (scopes, cause) in cases {
        let arguments = scopes.iter().flat_map(|scope| ["--scope", scope]);
        sqtt(["report"].into_iter().chain(arguments)).arg(scene.path()).fails(cause);
    }
    let kernel = Compile::assembly(PHASED).args(&["-g0"]).run("gfx942").unwrap();
    let bare = Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default())]);
    sqtt(["report", "--scope", "a=kernel.s:7"]).arg(bare.path()).fails("compile with -g");
}

#[test]
fn scopes_nest_with_markers_and_keep_their_exact_time() {
    // Marker 1 lies within lines 6 to 12, and marker 2 opens there but closes later.
    let body = "v_nop \n s_sleep 1 \n s_ttracedata_imm 6 \n s_sleep 2 \n s_ttracedata_imm 1 \n s_ttracedata_imm 10 \n s_sleep 3
        s_sleep 4 \n s_ttracedata_imm 1 \n s_endpgm";
    let kernel = assemble("gfx1100", body);
    let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default().stall("s_sleep", 1000))]);
    let stacks = folded_stacks(&scene, &["--scope", "a=kernel.s:6-12"]);
    let naps = stacks.iter().filter(|&(_, &cycles)| cycles >= 1000).map(|(stack, _)| stack);
    assert_eq!(Vec::from_iter(naps), ["kernel;a", "kernel;a;marker 1", "kernel;marker 2", "kernel;marker 2;a"]);
}

#[test]
fn two_builds_of_a_kernel_keep_their_rows_and_the_report_says_so() {
    let folder = tempfile::tempdir().unwrap();
    for (name, body, waves) in [("a", "s_nop 0", 1), ("b", "s_nop 1", 2), ("b again", "s_nop 1", 3)] {
        let kernel = Compile::assembly(&format!("{body} \n s_endpgm")).in_folder(folder.path()).run("gfx942").unwrap();
        let mut trace = kernel.trace();
        trace.run(Plan { waves, ..wave(&kernel, 0, 0, Rules::default()) });
        Capture::create(&folder.path().join(name), &kernel).unwrap().add(1, 0, trace, |_| {}).unwrap();
    }
    let report = sqtt(["report", "--json"]).arg(folder.path()).ok().json();
    let rows = items(&report["functions"]);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| number(&row["calls"]))), [5, 1]);
    let text = sqtt(["report", "--top", "1"]).arg(folder.path()).ok().stdout;
    assert!(text.contains(&format!("kernel (build {})", rows[0]["build"].as_str().unwrap())), "{text}");
    assert!(!sqtt(["report"]).arg(folder.path().join("a")).ok().stdout.contains("build"));
}

#[test]
fn a_command_that_shows_no_scopes_says_so() {
    let kernel = assemble("gfx942", "v_rcp_f32 v0, v0 \n s_endpgm");
    let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default())]);
    let notes = |command| sqtt([command, "--scope", "root=kernel.s:6-6"]).arg(scene.path()).ok().stderr;
    assert_eq!(["explain", "annotate", "report"].map(|it| notes(it).contains("shows no scopes")), [true, true, false]);
}

#[test]
fn a_scope_without_time_says_why() {
    let kernel = assemble("gfx942", "s_branch over \n v_nop \n over: s_endpgm");
    let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default())]);
    let report = |scope: &str| sqtt(["report", "--scope", scope]).arg(scene.path());
    assert!(report("skipped=kernel.s:7-7").ok().stderr.contains("no traced wave ran"));
    assert!(!report("taken=kernel.s:6-7").ok().stderr.contains("no traced wave ran"));
    let entry = kernel.entry("kernel").unwrap().address;
    report(&format!("inside={:#x}-{:#x}", entry + 1, entry + 2)).fails("lie inside one");
}

#[test]
fn tables_fit_a_narrow_terminal() {
    let kernel = assemble("gfx942", "top: v_rcp_f32 v0, v0 \n s_cbranch_scc1 top \n s_endpgm");
    let rules = Rules::default().trips("s_cbranch", 2000).stall("v_rcp", 10_000);
    let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, rules)]);
    for (command, expected) in [("report", "loop at kernel.s:7"), ("annotate", "v_rcp_f32_e32 v0, v0")] {
        let text = sqtt([command]).arg(scene.path()).env("COLUMNS", "60").ok().stdout;
        assert!(text.lines().all(|line| line.chars().count() <= 60) && text.contains(expected), "{text}");
    }
}

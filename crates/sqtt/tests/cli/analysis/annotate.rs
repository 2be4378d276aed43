//! `sqtt annotate`, for captures and for bare AMD and Intel code.

use std::fs;

use code_object::CodeObject;
use trace_decoder::encode::Seeded;

use super::*;

const ZEBINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../code-object/tests/zebins");

const SOURCE: &str = "static float square(float x) {
    return x * x; // \u{1b}[2J
}
__attribute__((noinline)) float twice(float x) { return x + x; }
kernel void sum(global float* data, int n) {
    float total = 0;
    _Pragma(\"nounroll\") do {
        total += twice(square(data[n]));
    } while (--n);
    data[0] = total;
}
kernel void unused(global int* out) { *out = 1; }
";

fn compiled_in(folder: &Path, source: &str) -> (Kernel, Scene) {
    let kernel = Compile::opencl(source).in_folder(folder).run("gfx942").unwrap();
    let plan = Plan::new(Slot::default(), kernel.entry("sum").unwrap(), Seeded::new(1));
    let scene = Scene::new(&kernel, [Plan { waves: 3, ..plan }]);
    (kernel, scene)
}

fn lines(function: &Value) -> impl Iterator<Item = &Value> {
    items(&function["lines"]).iter()
}

fn instructions(function: &Value) -> impl Iterator<Item = &Value> {
    lines(function).flat_map(|line| items(&line["instructions"]))
}

/// Each of the listing's functions must hold exactly the instructions that it has in `code`.
fn assert_each_instruction_once(listing: &Value, code: &CodeObject) {
    for listed in items(&listing["functions"]) {
        let function = code.functions().iter().find(|it| listed["name"] == *it.demangled()).unwrap();
        let expected = code.disassemble(function).into_iter().map(|it| (it.address - function.origin, it.text));
        let mut found: Vec<_> =
            instructions(listed).map(|it| (number(&it["address"]), it["text"].as_str().unwrap().to_owned())).collect();
        found.sort();
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

fn text_of_line(listing: &Value, number: u64) -> &Value {
    &items(&listing["functions"]).iter().flat_map(lines).find(|line| line["line"] == number).unwrap()["text"]
}

#[test]
fn every_instruction_of_entered_code_comes_once_in_either_order_and_totals_equal_those_of_stats() {
    let sources = tempfile::tempdir().unwrap();
    let (kernel, scene) = compiled_in(sources.path(), SOURCE);
    let stats = sqtt(["stats"]).arg(scene.path()).ok().stdout;
    // Hitcount, Latency, Stall and Idle stand between the quoted instruction and the quoted source.
    let counts =
        |row: &str| row.split('"').nth(2).unwrap().split(',').filter_map(|it| it.parse().ok()).collect::<Vec<u64>>();
    let rows: Vec<_> = stats.lines().skip(1).map(counts).collect();
    for order in [&[][..], &["--by-address"]] {
        let listing = sqtt([&["annotate", "--json"], order].concat()).arg(scene.path()).ok().json();
        let functions = items(&listing["functions"]);
        assert_eq!(functions.iter().map(|it| it["name"].as_str().unwrap()).collect::<Vec<_>>(), ["sum", "twice"]);
        assert_each_instruction_once(&listing, &kernel.object);
        for (column, field) in ["hits", "latency", "stall", "idle"].into_iter().enumerate() {
            let sum = |of: Vec<&Value>| of.iter().filter_map(|it| it[field].as_u64()).sum::<u64>();
            let sums = [
                functions.iter().flat_map(instructions).collect(),
                functions.iter().flat_map(lines).collect(),
                vec![&listing["total"]],
            ];
            let expected: u64 = rows.iter().map(|row| row[column]).sum();
            assert!(expected > 0 && sums.map(sum) == [expected; 3], "{field}");
        }
        assert_eq!(instructions(&functions[0]).is_sorted_by_key(|it| number(&it["address"])), !order.is_empty());
    }
}

#[test]
fn the_text_has_sources_inline_chains_and_branches_but_no_control_characters() {
    let sources = tempfile::tempdir().unwrap();
    let run = sqtt(["annotate"]).arg(compiled_in(sources.path(), SOURCE).1.path()).ok();
    for expected in
        ["kernel.cl:2      return x * x; // \\u{1b}[2J", "(inlined: square at kernel.cl:8)", ", taken 75.0%"]
    {
        assert!(run.stdout.contains(expected), "{expected}\n{}", run.stdout);
    }
    assert_eq!(run.stderr, "");
}

#[test]
fn the_top_lines_are_the_costliest() {
    let kernel = assemble("gfx1100", "v_mov_b32 v0, 0 \n v_rcp_f32 v0, v0 \n v_sqrt_f32 v0, v0 \n s_endpgm");
    let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default().stall("v_rcp", 100).stall("v_sqrt", 200))]);
    let top = sqtt(["annotate", "--json", "--top", "2"]).arg(scene.path()).ok().json();
    let found: Vec<_> =
        lines(&top).map(|line| (number(&line["line"]) - ASSEMBLY_HEAD, number(&line["stall"]))).collect();
    assert_eq!(found, [(3, 200), (2, 100)]);
    assert_eq!(sqtt(["annotate", "--top", "2"]).arg(scene.path()).ok().stdout.lines().count(), 3);
}

#[test]
fn the_times_of_overlapping_instructions_and_the_launch_add_up_to_the_lifetime() {
    let kernel = assemble("gfx1201", &("v_rcp_f32 v0, v0 \n v_mov_b32 v1, 0 \n".repeat(20) + "s_endpgm"));
    let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, Seeded::new(1))]);
    let (listing, report) = (scene.json("annotate"), scene.json("report"));
    let times: u64 = instructions(&listing["functions"][0]).map(|it| number(&it["time"])).sum();
    let launch = scene.rows().next().unwrap().2.time.0 - 100;
    assert_eq!([times + launch, number(&listing["wave_cycles"])], [number(&report["time"]); 2]);
}

#[test]
fn top_bounds_the_json_and_ranks_instructions_where_there_are_no_lines() {
    let body = ".rept 50 \n v_mov_b32 v0, 0 \n .endr \n v_rcp_f32 v0, v0 \n s_endpgm";
    let top = |flag| {
        let kernel = Compile::assembly(body).args(&[flag]).run("gfx1100").unwrap();
        let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default().stall("v_rcp", 30))]);
        sqtt(["annotate", "--json", "--top", "2"]).arg(scene.path()).ok().json()["lines"][0].take()
    };
    let (line, alone) = (top("-g"), top("-g0"));
    assert_eq!((number(&line["instruction_count"]), items(&line["instructions"]).len()), (50, 2));
    assert_eq!(alone["instructions"][0]["text"], "v_rcp_f32_e32 v0, v0");
}

#[test]
fn padding_is_not_listed() {
    for (target, filler) in [("gfx942", "s_nop 0"), ("gfx1201", "s_code_end")] {
        let kernel = assemble(target, &format!("s_nop 0 \n s_endpgm \n .rept 9 \n {filler} \n .endr"));
        let listing = Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default())]).json("annotate");
        assert_eq!(
            Vec::from_iter(instructions(&listing["functions"][0]).map(|it| &it["text"])),
            ["s_nop 0", "s_endpgm"]
        );
    }
}

#[test]
fn moved_sources_are_found_and_missing_or_short_ones_lose_no_instruction() {
    let (old, new) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (kernel, scene) = compiled_in(old.path(), SOURCE);
    fs::remove_file(old.path().join("kernel.cl")).unwrap();
    let annotate = |arguments: &[&str]| sqtt([&["annotate", "--json"], arguments].concat()).arg(scene.path()).ok();
    let missing = annotate(&[]);
    assert!(missing.stderr.contains("--source-dir") && missing.stderr.lines().count() == 1, "{}", missing.stderr);
    assert_each_instruction_once(&missing.json(), &kernel.object);

    let as_windows_saves_it = [b"\xef\xbb\xbf/* \xe9 */", SOURCE.replace('\n', "\r\n").as_bytes()].concat();
    fs::write(new.path().join("kernel.cl"), as_windows_saves_it).unwrap();
    let (folder, map) = (new.path().to_str().unwrap(), format!("{}={}", old.path().display(), new.path().display()));
    for arguments in [["--source-dir", folder], ["--prefix-map", &map]] {
        assert_eq!(text_of_line(&annotate(&arguments).json(), 10), "    data[0] = total;");
    }

    fs::write(new.path().join("kernel.cl"), "one\ntwo\n").unwrap();
    let short = annotate(&["--source-dir", folder]);
    assert!(short.stderr.contains("fewer lines") && text_of_line(&short.json(), 10).is_null(), "{}", short.stderr);
    assert_each_instruction_once(&short.json(), &kernel.object);
}

#[test]
fn a_bare_object_is_listed_without_costs_and_notes_say_what_its_lines_lack() {
    let folder = tempfile::tempdir().unwrap();
    let annotate = |source: &str, flags: &[&str], arguments: &[&str]| {
        let kernel = Compile::opencl(source).in_folder(folder.path()).args(flags).run("gfx1201").unwrap();
        fs::write(folder.path().join("k.hsaco"), kernel.object.bytes()).unwrap();
        let run = sqtt([&["annotate", "--json"], arguments].concat()).arg(folder.path().join("k.hsaco")).ok();
        assert_each_instruction_once(&run.json(), &kernel.object);
        run
    };
    let plain = annotate(SOURCE, &[], &["--kernel", "unused"]);
    assert!(plain.stderr.is_empty() && !plain.stdout.contains("hits") && !plain.stdout.contains("twice"), "{plain:#?}");
    assert!(annotate(SOURCE, &["-g0"], &[]).stderr.contains("compile with -g"));
    let generated = format!("kernel void k(volatile global int* p) {{ {} }}", "*p += 1;".repeat(40));
    assert!(annotate(&generated, &[], &[]).stderr.contains("map to one line"));
}

#[test]
fn every_zebin_is_listed_whole_with_the_lines_of_its_reference_listing() {
    let references = fs::read_dir(format!("{ZEBINS}/listings")).unwrap().map(|entry| entry.unwrap().path());
    let references: Vec<_> = references.collect();
    assert_eq!(references.len(), 15);
    for reference in references {
        let zebin = Path::new(ZEBINS).join(reference.file_stem().unwrap());
        let run = sqtt(["annotate", "--json", "--by-address", "--source-dir", ZEBINS]).arg(&zebin).ok();
        let listing = run.json();
        assert!(!run.stderr.contains("cannot"), "{}", run.stderr);
        assert_each_instruction_once(&listing, &CodeObject::open(&zebin).unwrap());

        // Rows are offset, text and frames, innermost first.
        let reference = fs::read_to_string(reference).unwrap();
        let mut rows = reference.lines().filter_map(|row| row.rsplit_once('\t')).map(|(_, frames)| frames);
        for line in items(&listing["functions"]).iter().flat_map(lines) {
            let place =
                line["file"].as_str().map(|file| format!("@{}:{}", file.rsplit('/').next().unwrap(), line["line"]));
            for _ in items(&line["instructions"]) {
                let innermost = rows.next().unwrap().split(' ').next().unwrap();
                match &place {
                    Some(place) if line["text"].is_string() => {
                        assert!(innermost.ends_with(place), "{zebin:?}: {line:#}")
                    }
                    _ => assert!(line["prologue"] == true || line["line"].is_null(), "{zebin:?}: {line:#}"),
                }
            }
        }
        assert_eq!(rows.next(), None, "{zebin:?}");
    }
}

#[test]
fn a_folder_of_modules_keeps_kernels_of_one_name_apart() {
    let folder = tempfile::tempdir().unwrap();
    sqtt(["annotate"]).arg(folder.path()).fails("no trace and no GPU code");
    for (from, to) in
        [("saxpy.pvc.zebin", "module-2.zebin"), ("saxpy.dg2.zebin", "module-1.zebin"), ("saxpy.cl", "saxpy.cl")]
    {
        fs::copy(Path::new(ZEBINS).join(from), folder.path().join(to)).unwrap();
    }
    let text = sqtt(["annotate", "--source-dir"]).arg(folder.path()).arg(folder.path()).ok().stdout;
    let headings: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("saxpy  (")?.split(',').next()).collect();
    assert_eq!(headings, ["Xe-HPG kernel in module-1.zebin", "Xe-HPC kernel in module-2.zebin"]);
    assert_eq!(text.matches("[prologue]").count(), 2);
    let top = sqtt(["annotate", "--top", "20"]).arg(folder.path()).ok().stdout;
    assert!(top.contains("Xe-HPG") && top.contains("Xe-HPC"), "{top}");
}

#[test]
fn input_with_no_gpu_code_gets_one_line() {
    let folder = tempfile::tempdir().unwrap();
    sqtt(["annotate", crate::support::BINARY]).fails("holds no GPU code");
    let zebin = fs::read(format!("{ZEBINS}/saxpy.dg2.zebin")).unwrap();
    let files: [(&[u8], &str); 3] = [
        (b"CTNI and then some", "patch-token"),
        (&zebin[..500], "cut short"),
        (b"plain text, long enough", "not a thread trace"),
    ];
    for (bytes, cause) in files {
        fs::write(folder.path().join("file"), bytes).unwrap();
        sqtt(["annotate"]).arg(folder.path().join("file")).fails(cause);
    }
    fs::write(folder.path().join("cpu.sqtt"), marker_format::cpu::Builder::default().finish()).unwrap();
    for command in ["annotate", "explain"] {
        sqtt([command]).arg(folder.path()).fails("a CPU capture has no instructions");
    }
}

//! Every trace is read, and read once.

use super::{Run, gist};
use crate::support::sqtt;

#[test]
fn a_trace_is_read_however_it_is_stored() {
    let expected = Run::new().output(&["stats"], "run").lines().count();
    for script in [
        "gzip $SE1; zstd -q --rm $SE2",
        "gzip -r run",
        "gzip $SE1; mv $SE1.gz $SE1",
        "head -c 1000 $SE1 | gzip > $SE1.gz; tail -c +1001 $SE1 | gzip >> $SE1.gz; rm $SE1",
        "mv $SE1 ${SE1%att}ATT; for code in run/host/*.out; do mv $code ${code%out}OUT; done",
        "mv run/host elsewhere; ln -s ../elsewhere run/host",
        "ln -s . run/host/loop; ln -s host run/again; ln -s .. run/up; cp $SE0 neighbour.att",
    ] {
        let run = Run::new();
        run.shell(script);
        assert_eq!(gist(&run.check("run")), ("ok", 7, vec![]), "{script}");
        assert_eq!(run.output(&["stats"], "run").lines().count(), expected, "{script}");
    }
}

#[test]
fn a_trace_under_two_names_counts_once() {
    for script in [
        "cp $SE2 run/host/copy.att",
        "cp $SE2 run/host/1000_1_shader_engine_9_1.att",
        "ln $SE2 run/host/1000_1_shader_engine_2_5.att",
        "mkdir run/a; ln -s ../../$SE2 run/a/",
        "gzip -k $SE2",
    ] {
        let run = Run::new();
        run.shell(script);
        let verdict = run.check("run");
        assert_eq!(gist(&verdict), ("ok", 7, vec!["duplicate"]), "{script}");
        assert!(
            verdict["notes"][0]["message"].as_str().unwrap().contains("host/1000_1_shader_engine_2_1.att,"),
            "{verdict}"
        );
        assert!(sqtt(["report"]).arg(run.path("run")).ok().stderr.contains("counts once"));
    }
}

#[test]
fn files_that_only_resemble_each_other_are_all_read() {
    let run = Run::new();
    // Two engines that recorded nothing, and a trace that differs from another in its last byte alone.
    run.shell("for n in 7 8; do head -c 8 $SE0 > run/host/1000_1_shader_engine_${n}_1.att; done");
    run.shell("head -c 64 /dev/zero >> $SE1; head -c -1 $SE1 > run/host/other.att; printf x >> run/host/other.att");
    let verdict = run.check("run");
    assert!(verdict["waves"] == 9 && !gist(&verdict).2.contains(&"duplicate"), "{verdict:#}");
}

#[test]
fn a_file_that_cannot_be_opened_is_named_and_the_rest_is_kept() {
    for (script, cause) in [
        ("rm $SE1; ln -s nowhere $SE1", "No such file"),
        ("rm $SE1; ln -s $PWD/$SE1 $SE1", "Too many levels"),
        ("rm $SE1; mkfifo $SE1", "not a regular file"),
        ("rm $SE1; printf '\\375\\067zXZ\\0 and more' > $SE1.xz", "compressed with xz"),
        ("gzip $SE1; printf 'spoilt' | dd of=$SE1.gz bs=1 seek=200 conv=notrunc", "damaged"),
    ] {
        let run = Run::new();
        run.shell(script);
        let verdict = run.check("run");
        assert_eq!(gist(&verdict), ("damaged", 5, vec!["unreadable"]), "{script}");
        let problem = verdict["problems"][0].to_string();
        assert!(problem.contains("engine_1_1.att") && problem.contains(cause), "{problem}");
    }
}

#[test]
fn what_is_passed_by_is_noted() {
    let run = Run::new();
    run.shell("ln -s unmounted run/host2; tar cf run/more.tar run/host");
    assert_eq!(gist(&run.check("run")), ("ok", 7, vec!["skipped", "skipped"]));
    run.shell("rm -r run/host");
    sqtt(["report"]).arg(run.path("run")).fails("more.tar: this is an archive");
}

#[test]
fn other_profilers_files_are_named_with_what_to_do() {
    let run = Run::new();
    run.shell(
        r#"mkdir csv rgp v2 db ui part
        printf '"CodeObj","Vaddr","Instruction","Hitcount","Latency"\n' > csv/stats_ui_output_agent_1_dispatch_1.csv
        printf '\357\273\277\r\nCodeObj, Vaddr, Instruction, Hitcount, Latency\r\n' > renamed.txt
        printf 'B00P\1\0\0\0' > rgp/frame.rgp; cp rgp/frame.rgp frame.bin
        echo 'mix: mix' > v2/mix_v0_kernel.txt; echo > db/1000_results.db
        echo '{"wave_filenames": {}}' > ui/filenames.json; echo '{}' > part/se0_sm0_sl0_wv0.json"#,
    );
    for (name, cause) in [
        ("csv", "stats CSV"),
        ("csv/stats_ui_output_agent_1_dispatch_1.csv", "stats CSV"),
        ("renamed.txt", "stats CSV"),
        ("rgp", "Radeon GPU Profiler"),
        ("frame.bin", "Radeon GPU Profiler"),
        ("v2", "rocprofv2"),
        ("ui", "rocprofv2"),
        ("db/1000_results.db", "rocprofv3 --att"),
        ("part", "give the whole folder"),
    ] {
        sqtt(["report"]).arg(run.path(name)).fails(cause);
    }
    run.shell("cp $SE0 v2/mix_v0_se0.att");
    assert_eq!(gist(&run.check("v2")), ("partial", 1, vec!["missing-code", "rocprofv2"]));
}

use synthetic_capture::{Capture, Compile};
use trace_decoder::Slot;
use trace_decoder::encode::{Plan, Visit};

use crate::support::sqtt;

#[test]
fn tokens_and_records_of_one_wave() {
    let folder = tempfile::tempdir().unwrap();
    let kernel = Compile::assembly("v_nop \n s_ttracedata_imm 0x86 \n s_endpgm").run("gfx1201").unwrap();
    let mut trace = kernel.trace();
    trace.run(Plan::new(Slot::default(), kernel.entry("kernel").unwrap(), |_: &Visit<'_>, _| false));
    let file = Capture::create(folder.path(), &kernel).unwrap().add(1, 0, trace, |_| {}).unwrap();

    let tokens = sqtt(["dump"]).arg(&file).ok().stdout;
    assert!(
        tokens.contains("gfx12, tracing from CU 0") && tokens.contains("DataByte CU 0 SIMD 0 slot 0, 0x86"),
        "{tokens}"
    );
    assert!(!tokens.contains("Padding") && sqtt(["dump", "--all"]).arg(&file).ok().stdout.contains("Padding"));

    let records = sqtt(["dump", "--records", "--json"]).arg(&file).ok().stdout;
    let records: Vec<serde_json::Value> = records.lines().map(|line| line.parse().unwrap()).collect();
    let rows: Vec<_> = records.iter().filter(|record| record["kind"] == "row").collect();
    assert_eq!((rows.len(), &rows[0]["time"]), (3, &101.into()));
    assert_eq!(rows[0]["text"], "wave 0, Valu, stall 0, duration 1");
}

#[test]
fn other_files_get_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("notes.att");
    sqtt(["dump"]).arg(&file).fails("notes.att: No such file");
    sqtt(["dump"]).arg(folder.path()).fails("is a folder");
    std::fs::write(&file, "").unwrap();
    sqtt(["dump"]).arg(&file).fails("too short");
    std::fs::write(&file, "not a trace at all").unwrap();
    sqtt(["dump"]).arg(&file).fails("not an SQTT thread trace");
}

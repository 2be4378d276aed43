//! The address tables of `sqtt report`.

use super::*;

/// Writes markers as the plugin does, with the payloads that the script supplies.
fn traced(funcmap: &str, accesses: &[(u32, Vec<u32>)]) -> Scene {
    struct Words(std::vec::IntoIter<u32>);
    impl Script for Words {
        fn is_taken(&mut self, _: &Visit<'_>, _: Pc) -> bool {
            false
        }
        fn word(&mut self, _: &Visit<'_>) -> u32 {
            self.0.next().unwrap()
        }
    }
    let point = |id| marker_format::Word::point(marker_format::MarkerId(id)).to_bits();
    let words: Vec<u32> = accesses.iter().flat_map(|(id, payload)| [&[point(*id)], &payload[..]].concat()).collect();
    let section = format!(".pushsection .sqtt_funcmap, \"aR\" \n .asciz {funcmap:?} \n .popsection \n");
    let kernel = assemble("gfx942", &(section + &"s_ttracedata \n".repeat(words.len()) + "s_endpgm"));
    Scene::new(&kernel, [wave(&kernel, 0, 0, Words(words.into_iter()))])
}

fn lds(mask: u64, stride: u32) -> Vec<u32> {
    [mask as u32, (mask >> 32) as u32].into_iter().chain((0..64).map(|lane| lane * stride)).collect()
}

fn global(mask: u64, offset: impl Fn(u32) -> u32) -> Vec<u32> {
    [mask as u32, (mask >> 32) as u32].into_iter().chain((0..64).flat_map(|lane| [offset(lane), 0x7f00])).collect()
}

#[test]
fn each_line_gets_its_lanes_stride_cache_lines_and_bank_conflicts() {
    let funcmap = "P:1:addr_trace_load@k.hip:3\nR:1:extra_payload_count=130;access_bytes=4\n\
        P:2:addr_trace_store@k.hip:4\nR:2:extra_payload_count=130;access_bytes=4\n\
        P:3:addr_trace_lds_load@tile.h:7 -> k.hip:5\nR:3:extra_payload_count=66;access_bytes=4\n\
        P:4:addr_trace_lds_store@k.hip:6\nR:4:extra_payload_count=66;access_bytes=16\n";
    let all = u64::MAX;
    let accesses = [
        (1, global(all, |lane| 512 * lane)),
        (1, global(0xffff, |lane| 512 * lane)),
        (2, global(all, |lane| 4 * (lane * lane % 61))),
        (3, lds(all, 16)),
        (4, lds(all, 16)),
    ];
    let scene = traced(funcmap, &accesses);
    let report = scene.json("report");
    let summary = |row: &Value| {
        let demand =
            if row["access"].as_str().unwrap().starts_with("LDS") { &row["lds_passes"] } else { &row["cache_lines"] };
        let fields = [
            &row["source"],
            &row["access"],
            &row["executions"],
            &row["active_lanes"],
            &row["stride"],
            &demand["mean"],
            &demand["ideal"],
        ];
        fields.map(Value::to_string).join(" ").replace('"', "")
    };
    let expected = [
        "k.hip:3 global load 2 40.0 512 40.0 1.5",
        "tile.h:7 LDS load 1 64.0 16 8.0 2.0",
        "k.hip:4 global store 1 64.0 null 2.0 1.0",
        "k.hip:6 LDS store 1 64.0 16 8.0 8.0",
    ];
    assert_eq!(items(&report["addresses"]).iter().map(summary).collect::<Vec<_>>(), expected);
    let text = scene.text("report");
    assert!(
        ["40/64", "4-way", "varies", "40 (best 1.5)"].iter().all(|it| text.contains(it)) && !text.contains('?'),
        "{text}"
    );
}

#[test]
fn a_width_that_the_funcmap_lacks_is_said_to_be_assumed() {
    let scene = traced("P:1:addr_trace_lds_load@k.hip:3\nR:1:extra_payload_count=66\n", &[(1, lds(u64::MAX, 8))]);
    assert!(scene.json("report")["addresses"][0]["bytes"].is_null());
    assert!(scene.text("report").contains("assume 4 bytes"));
}

#[test]
fn the_plugin_gives_each_access_its_line_and_width() {
    let source = "kernel void copy(global float4* to, global float4* from) {
        to[__builtin_amdgcn_workitem_id_x()] =
            from[__builtin_amdgcn_workitem_id_x()];
    }";
    let options = [("SQTT_TRACE_ADDRESSES", "memory"), ("SQTT_SCOPE_CU", "-1"), ("SQTT_SCOPE_SIMD", "-1")];
    let kernel = Compile::opencl(source).with_plugin(&options).run("gfx942").unwrap();
    // The walker does not count, so the script sends the loop over the lanes round.
    let script = trace_decoder::encode::Seeded::new(1).with_trips(64);
    let report =
        Scene::new(&kernel, [Plan::new(Slot::default(), kernel.entry("copy").unwrap(), script)]).json("report");
    let summary = |row: &Value| {
        format!("{} {} {}", row["source"].as_str().unwrap().rsplit(':').next().unwrap(), row["access"], row["bytes"])
    };
    let mut found: Vec<_> = items(&report["addresses"]).iter().map(summary).collect();
    found.sort();
    assert_eq!(found, ["2 \"global store\" 16", "3 \"global load\" 16"]);
}

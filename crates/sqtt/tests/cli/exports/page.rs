//! The scenarios are in the export crate's web/tests.

use std::fs;

use serde_json::json;
use trace_decoder::encode::Happening;

use super::captures::{HOSTILE, Sample, browse};

#[test]
fn shows_the_figures_of_the_commands_and_links_its_panels() {
    let sample = Sample::kernel("gfx942", 2, 6);
    let second = sample.sqtt(&["report", "--json", "--dispatch", "2"]).ok().json();
    let expected = json!({"whole": sample.json("report"), "second": second, "stats": sample.json("stats")});
    browse("kernel", &sample.export(&["html"], "page.html"), &expected);
}

#[test]
fn names_and_source_stay_text() {
    let sample = Sample::cpu(3);
    browse("hostileNames", &sample.export(&["html"], "page.html"), &json!({"name": HOSTILE}));
}

#[test]
fn the_verdict_comes_first() {
    let sample = Sample::markers(|_| vec![(2000, Happening::Loss(1000))]);
    let page = sample.export(&["html"], "page.html");
    browse("partial", &page, &json!({"problem": sample.sqtt(&["check", "--json"]).run().json()["problems"][0]}));
}

#[test]
fn ten_times_the_calls_make_no_larger_page_and_it_says_why() {
    let samples = [150_000, 1_500_000].map(Sample::cpu);
    let pages = samples.each_ref().map(|sample| sample.export(&["html"], "page.html"));
    let [fewer, more] = pages.each_ref().map(|page| fs::metadata(page).unwrap().len());
    assert!(more < 2 * fewer && more < 1 << 20, "{fewer} and {more} bytes");
    browse("aggregated", &pages[1], &json!({"calls": "1,500,000"}));
}

#[test]
fn of_many_dispatches_some_have_their_own_view() {
    browse("manyDispatches", &Sample::kernel("gfx1100", 40, 2).export(&["html"], "page.html"), &json!({}));
}

#[test]
fn a_wave_without_instructions_has_no_states() {
    browse("markersOnly", &Sample::markers_only().export(&["html"], "page.html"), &json!({}));
}

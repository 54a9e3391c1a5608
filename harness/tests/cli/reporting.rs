//! `report.html` and the histogram logs, as files. `peers/report.rs` opens the page in a browser.

use std::fs;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use serde_json::Value;

use crate::support::Sandbox;
use crate::support::synthetic::Synthetic;

const LIMIT_BYTES: usize = 5_000_000;

fn page(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.path("out/report.html")).unwrap()
}

/// The data behind each variant's charts.
fn charts(page: &str) -> Vec<Value> {
    let scripts = page.split(r#"<script type="application/json">"#).skip(1);
    let parse = |rest: &str| serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    scripts.map(parse).collect()
}

fn bounded_page(run: Synthetic) -> String {
    let sandbox = Sandbox::new();
    run.save(&sandbox.path("out"));
    let started = Instant::now();
    sandbox.lockstorm(&["report", "out"]).exits(0);
    let page = page(&sandbox);
    println!("{} holds: {} bytes in {:?}", run.holds, page.len(), started.elapsed());
    assert!(page.len() < LIMIT_BYTES, "{} bytes", page.len());
    page
}

fn has_a_hundred_violations_in_detail(page: &str) {
    let timeline = &charts(page)[0]["timeline"];
    let violations = timeline["violations"].as_array().unwrap();
    assert_eq!(violations.len(), 100);
    let bars: Vec<[Option<u64>; 7]> =
        serde_json::from_value(timeline["lanes"]["bars"].clone()).unwrap();
    for hold in violations.iter().flat_map(|violation| violation["holds"].as_array().unwrap()) {
        let is_its_bar = |&[lane, due, wait, ..]: &[Option<u64>; 7]| {
            lane == hold["client"].as_u64() && hold["enter"] == due.unwrap() + wait.unwrap()
        };
        assert!(bars.iter().any(is_its_bar), "no bar for {hold}");
    }
    assert!(timeline["lanes"]["whole"].is_array(), "the page is not told that it is thinned");
}

#[test]
fn a_run_has_a_report_and_rendering_it_again_gives_the_same() {
    let sandbox = Sandbox::new();
    let scenario = "
        duration = '600ms'
        fault = [{ kind = 'pause', target = 'worker:1', at = '100ms', for = '100ms' }]
        [[variant]]
        name = 'locked'
        [[variant]]
        name = 'bare'
        lock.driver = 'none'";
    sandbox.run(scenario, &[]).exits(1).says("out/report.html");
    let first = page(&sandbox);
    for words in [
        "1 of 2 variants failed the gate",
        "locked</bdi> wins: it alone stayed safe",
        "pause</b> struck worker 1 from 0.",
        "the driver takes no lock",
        "before any fault",
        "lock.driver=none",
    ] {
        assert!(first.contains(words), "no {words:?}");
    }
    fs::remove_file(sandbox.path("out/report.html")).unwrap();
    sandbox.lockstorm(&["report", "out"]).exits(0).says("out/report.html");
    assert!(first == page(&sandbox));
}

#[test]
fn a_variant_that_met_a_milder_fault_is_not_the_winner() {
    let sandbox = Sandbox::new();
    let scenario = "
        duration = '300ms'
        fault = [{ kind = 'latency', delay = '20ms' }]
        variant = [{ name = 'mild', fault.0.delay = '1ms' }, { name = 'harsh' }]";
    let variants = sandbox.run(scenario, &[]).variants();
    assert_eq!(variants[0]["settings"]["fault.0.delay"], r#""1ms""#);
    let page = page(&sandbox);
    assert!(
        page.contains("No winner: the variants met different faults") && !page.contains(" wins")
    );
}

#[test]
fn a_run_that_could_not_start_has_a_report_too() {
    let sandbox = Sandbox::new();
    sandbox.run("lock.driver = { command = ['false'] }", &["--junit", "junit.xml"]).exits(4);
    let junit = std::fs::read_to_string(sandbox.path("junit.xml")).unwrap();
    assert!(junit.contains("It did not run.") && junit.contains("exited with status 1"), "{junit}");
    let page = page(&sandbox);
    assert!(page.contains("too little evidence to tell") && page.contains("It did not run."));
}

#[test]
fn a_history_that_was_cut_short_is_drawn_as_far_as_it_goes() {
    let sandbox = Sandbox::new();
    Synthetic { holds: 10_000, ..Synthetic::ONE }.save(&sandbox.path("out"));
    let path = sandbox.path("out/v0/history.jsonl.zst");
    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..whole.len() / 2]).unwrap();
    sandbox.lockstorm(&["report", "out"]).exits(0);
    let page = page(&sandbox);
    assert!(page.contains("cut short") && page.contains("<title>inconclusive"));
    assert!((1..10_000).contains(&charts(&page)[0]["shares"]["total"].as_u64().unwrap()));
}

#[test]
fn a_folder_without_a_run_is_refused() {
    Sandbox::new().lockstorm(&["report", "tmp"]).exits(2).says("not the folder of a run");
}

#[test]
fn the_histograms_and_the_curves_of_all_repetitions_add_up_to_the_result() {
    let sandbox = Sandbox::new();
    let scenario = "warmup = '100ms'\nduration = '1200ms'\nload = { rate = 200, hold = '10ms' }";
    let variant = &sandbox.run(scenario, &["--repeat", "2"]).exits(0).variants()[0];
    let page = page(&sandbox);
    assert!(page.contains("Repetition 1 of 2"));
    for tag in ["wait", "hold", "handoff"] {
        let mut all = Histogram::<u64>::new(3).unwrap();
        for number in 1..=2 {
            let path = format!("out/1-scenario/1-default/repetition-{number}/histograms.hlog");
            for entry in IntervalLogIterator::new(&fs::read(sandbox.path(path)).unwrap()) {
                let LogEntry::Interval(interval) = entry.unwrap() else { continue };
                if interval.tag().unwrap().as_str() == tag {
                    let bytes = BASE64_STANDARD.decode(interval.encoded_histogram()).unwrap();
                    all += Deserializer::new().deserialize::<u64, _>(&mut &bytes[..]).unwrap();
                }
            }
        }
        let figures = &variant[format!("{tag}_ms")];
        assert_eq!(figures["count"], all.len(), "{tag}");
        assert_eq!(figures["count"], charts(&page)[0]["curves"][tag]["samples"], "{tag}");
        let longest = (figures["max"].as_f64().unwrap() * 1e6).round() as u64;
        assert!(all.equivalent(all.max(), longest), "{tag}");
    }
}

#[test]
fn a_long_history_is_thinned_around_its_first_hundred_violations() {
    let page = bounded_page(Synthetic { holds: 60_000, overlaps: 60, ..Synthetic::ONE });
    has_a_hundred_violations_in_detail(&page);
    assert!(charts(&page)[0]["timeline"]["lanes"]["bars"].as_array().unwrap().len() <= 40_000);
}

#[test]
#[ignore = "a measurement: cargo test --release --test cli ten_million -- --ignored --nocapture"]
fn ten_million_holds_stay_under_five_megabytes() {
    let run = Synthetic { holds: 10_000_000, overlaps: 1_000, ..Synthetic::ONE };
    has_a_hundred_violations_in_detail(&bounded_page(run));
}

#[test]
fn ten_thousand_clients_get_a_bounded_number_of_lanes_and_bars() {
    let page = bounded_page(Synthetic { clients: 10_000, holds: 10_000, ..Synthetic::ONE });
    let charts = &charts(&page)[0];
    assert_eq!(charts["timeline"]["lanes"]["clients"].as_array().unwrap().len(), 48);
    assert!(charts["shares"]["bars"].as_array().unwrap().len() <= 96);
}

#[test]
fn five_hundred_variants_are_all_in_the_table_and_some_have_charts() {
    let page = bounded_page(Synthetic {
        variants: 500,
        ran: 20,
        holds: 20,
        overlaps: 1,
        ..Synthetic::ONE
    });
    assert!(page.contains("the charts of 8 variants"));
    assert_eq!(page.matches(r#"<th scope="row">"#).count(), 500);
}

#[test]
fn scenarios_that_do_not_fit_are_left_out_and_the_page_says_so() {
    let run = Synthetic { scenarios: 8_000, holds: 20, ..Synthetic::ONE };
    assert!(bounded_page(run).contains("To keep this file small it leaves out"));
}

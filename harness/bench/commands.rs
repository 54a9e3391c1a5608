//! The commands that read files, on small and large input, and a scrape.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;
use std::time::Instant;

use crate::runs::measure;
use crate::support::Sandbox;
use crate::support::synthetic::Synthetic;
use crate::table::Target::AtMost;
use crate::table::{self, judge, show};
use crate::{Plan, median};

/// A log from 64 owners over 10,000 keys, out of order.
fn write_log(sandbox: &Sandbox, holds: u64) {
    let mut log = BufWriter::new(File::create(sandbox.path("log")).unwrap());
    // A prime that does not divide the count, so this visits every hold once.
    for hold in (0..holds).map(|line| line * 7_919 % holds) {
        let (key, owner, enter) = (hold % 10_000, hold % 64, hold * 1_000);
        let names = format!(r#""key":"order:{key}","owner":"pod/{owner}""#);
        let exit = enter + 900;
        writeln!(log, r#"{{{names},"enter_ns":{enter},"exit_ns":{exit},"token":{hold}}}"#).unwrap();
    }
    log.flush().unwrap();
}

pub fn check(plan: Plan) {
    let sandboxes = [1_000_000, 10_000_000].map(|holds| {
        let (sandbox, holds) = (Sandbox::new(), plan.count(holds));
        Synthetic { holds, ..Synthetic::ONE }.save(&sandbox.path("run"));
        write_log(&sandbox, holds);
        (sandbox, holds)
    });
    table::figures();
    for input in ["run", "log"] {
        let [small_seconds, small_peak, seconds, peak] = plan.medians(|| {
            let [small, large] = sandboxes.each_ref().map(|(sandbox, holds)| {
                let checked = measure(sandbox, &["check", input, "--json"]);
                assert_eq!(checked.variant().figures.acquired, *holds);
                checked
            });
            [small.seconds, small.peak_megabytes, large.seconds, large.peak_megabytes]
        });
        let [few, many] = sandboxes.each_ref().map(|(_, holds)| holds);
        show(&format!("A {input} of {few} holds, s"), small_seconds);
        show("Its peak memory, MB", small_peak);
        judge(&format!("A {input} of {many} holds, s"), seconds, AtMost(10.0));
        judge("Its peak memory, MB", peak, AtMost(1000.0));
    }
}

pub fn others(plan: Plan) {
    let sandbox = Sandbox::new();
    Synthetic::ONE.save(&sandbox.path("100-holds"));
    let holds = plan.count(1_000_000);
    Synthetic { holds, overlaps: 1000, ..Synthetic::ONE }.save(&sandbox.path("a-million-holds"));
    let wide = Synthetic { scenarios: 20, variants: 10, ran: 200, holds: 1000, ..Synthetic::ONE };
    wide.save(&sandbox.path("200-variants"));
    sandbox.write("1-variant.toml", "seed = 1");
    let seeds: Vec<u32> = (0..500).collect();
    sandbox.write("500-variants.toml", format!("[matrix]\nseed = {seeds:?}"));

    table::figures();
    let time = |arguments: &[&str]| {
        let [seconds] = plan.medians(|| [measure(&sandbox, arguments).seconds]);
        show(&format!("`{}`, ms", arguments.join(" ")), seconds * 1e3);
    };
    for run in ["100-holds", "a-million-holds", "200-variants"] {
        time(&["report", run]);
    }
    sandbox.write("repeated.toml", "duration = '100ms'\nmatrix.seed = [1, 2, 3, 4]");
    measure(&sandbox, &["run", "repeated.toml", "--repeat", "5", "--out", "20-runs"]);
    time(&["compare", "20-runs", "20-runs"]);
    time(&["validate", "1-variant.toml"]);
    time(&["validate", "500-variants.toml"]);
    show("A scrape during a run, ms", scrape_ms(&sandbox));
}

fn scrape_ms(sandbox: &Sandbox) -> f64 {
    sandbox.write("scraped.toml", "duration = '2s'\nload = { keys = 100, hold = '1ms' }");
    let mut command = sandbox.command(&["run", "scraped.toml", "--metrics", "0"]);
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(run.stderr.take().unwrap()).lines();
    let announcement = said.next().unwrap().unwrap();
    let url = announcement.split_whitespace().last().unwrap();
    let scrapes = median(std::iter::from_fn(|| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        let began = Instant::now();
        ureq::get(url).call().ok()?.body_mut().read_to_string().ok()?;
        Some(began.elapsed().as_secs_f64() * 1e3)
    }));
    run.wait().unwrap();
    scrapes
}

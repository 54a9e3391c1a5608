//! The commands that read files, on small and large input, and a scrape.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use crate::runs::measure;
use crate::support::Sandbox;
use crate::support::synthetic::Synthetic;
use crate::table::{self, show};
use crate::{Plan, median};

/// `validate` reads a file of measured durations, and does little else.
pub fn measured(plan: Plan) {
    let sandbox = Sandbox::new();
    table::figures();
    for rows in [100, plan.count(1_000_000)] {
        let row = |job: u64| format!("job-{job},{:.2}\n", rand::random_range(0.0..7.0_f64).exp());
        sandbox.write("jobs.csv", format!("id,took\n{}", String::from_iter((0..rows).map(row))));
        for variants in [1, 100] {
            let hold = "load.hold = { file = 'jobs.csv', column = 'took', unit = 'ms' }";
            let seeds = Vec::from_iter(0..variants);
            sandbox.write("scenario.toml", format!("{hold}\nmatrix.seed = {seeds:?}"));
            let [seconds] =
                plan.medians(|| [measure(&sandbox, &["validate", "scenario.toml"]).seconds]);
            let what =
                format!("`validate` on {rows} measured durations and {variants} variant(s), ms");
            show(&what, seconds * 1e3);
        }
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

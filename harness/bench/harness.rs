//! The harness's own accuracy, memory and reach.

use std::time::Duration;

use crate::table::Target::AtMost;
use crate::table::{self, judge, show};
use crate::{Plan, runs};

const NO_WARMUP: Duration = Duration::ZERO;

pub fn timing(plan: Plan) {
    let figures = |load: &str| {
        let settings = format!("lock.driver = 'none'\nload = {{ workers = 1, {load} }}");
        runs::run(NO_WARMUP, plan.time(400), &settings).variant().figures
    };
    table::figures();
    for asked_us in [200_u32, 1000, 10_000] {
        let (asked, load) = (f64::from(asked_us), format!("clients = 1, hold = '{asked_us}us'"));
        let [hold_us] = plan.medians(|| [figures(&load).hold_ms.unwrap().p50 * 1e3]);
        let target = AtMost((asked * 0.02).max(100.0));
        judge(&format!("A hold of {asked} µs is off by, µs"), (hold_us - asked).abs(), target);
    }
    for rate in [100, 10_000] {
        // With no lock, a wait is only how late its arrival was.
        let load = format!("clients = 512, rate = {rate}, hold = '0s'");
        let [late_us] = plan.medians(|| [figures(&load).wait_ms.unwrap().p50 * 1e3]);
        judge(&format!("Arrivals at {rate} a second are late by, µs"), late_us, AtMost(100.0));
    }
}

pub fn long_run(plan: Plan) {
    let load = "load = { workers = 2, clients = 16, keys = 100, hold = '0s' }";
    let [short, long] =
        [1500, 15_000].map(|duration| runs::run(NO_WARMUP, plan.time(duration), load));
    table::figures();
    for run in [&short, &long] {
        let figures = run.variant().figures;
        let what =
            format!("Peak memory for {} s and {} holds, MB", figures.duration_s, figures.acquired);
        show(&what, run.peak_megabytes);
    }
    judge("The second over the first", long.peak_megabytes / short.peak_megabytes, AtMost(1.2));
}

pub fn scale(plan: Plan) {
    let load = "load = { workers = 4, clients = 2500, keys = 1000000, hold = '1ms' }";
    let large = runs::run(NO_WARMUP, plan.time(3000), load);
    let variant = large.variant();
    table::figures();
    let what = format!("10,000 clients and a million keys ({}), holds a second", variant.verdict);
    show(&what, variant.figures.throughput);
    show("Its peak memory, MB", large.peak_megabytes);
    let [start_ms] = plan.medians(|| {
        let spawned_ms = jiff::Timestamp::now().as_millisecond();
        let setting = runs::run(NO_WARMUP, plan.time(300), "").variant().setting.unwrap();
        [(setting.started_unix_ms - spawned_ms) as f64 + setting.measured_from_ns as f64 / 1e6]
    });
    judge("From the command to the start of its load, ms", start_ms, AtMost(200.0));
}

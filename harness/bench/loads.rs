//! Four loads, on the native lock and on each peer at the best of its settings.

use std::time::Duration;

use lockstorm_model::result::{Figures, VariantResult, Verdict};

use crate::table::Target::{AtLeast, AtMost};
use crate::table::{self, judge, number, show};
use crate::{Plan, median, proxy, runs};

pub const MANY_KEYS: &str = "load = { workers = 1, clients = 256, keys = 1000000, hold = '0s' }";
const LATENCY: &str = "fault = [{ kind = 'latency', delay = '500us' }]";
pub const ONE_WAY_DELAY: Duration = Duration::from_micros(500);
const LONG_WARMUP_MS: u64 = 40_000;
/// Its place in [`DRIVERS`].
const REDISSON: usize = 1;

/// Each driver's `lock.options` to try. The native lock gets only its defaults.
const DRIVERS: [(&str, &[&str]); 4] = [
    ("native", &[""]),
    (
        "redisson",
        &[
            "",
            "netty_threads = 2, check_replicas = false",
            "netty_threads = 2, check_replicas = false, kind = 'spin', retry_delay = '1ms'",
        ],
    ),
    (
        "redsync",
        &[
            "",
            "retry_delay = '1ms'",
            "retry_delay = '100us'",
            "retry_delay = '1ms', pool_size = 256",
        ],
    ),
    (
        "rslock",
        &[
            "",
            "retry_delay = '1ms', no_delay = true",
            "retry_delay = '1ms', no_delay = true, threads = 1",
        ],
    ),
];

/// A driver's medians under one load.
struct Standing {
    throughput: f64,
    longest_wait_ms: f64,
    fairness: f64,
}

pub fn hot_key(plan: Plan) {
    let load = format!("load = {{ workers = 4, clients = 16, hold = '1ms' }}\n{LATENCY}");
    let native = contend(plan, &load, 2.0);
    judge("Share of the limit of 1/hold", native.throughput / 1000.0, AtLeast(0.8));
}

pub fn hot_key_no_hold(plan: Plan) {
    contend(plan, "load = { workers = 4, clients = 16, hold = '0s' }", 4.0);
}

pub fn one_client_each(plan: Plan) {
    let load = format!("load = {{ workers = 8, clients = 1, hold = '0s' }}\n{LATENCY}");
    let native = contend(plan, &load, 1.2);
    let [round_trip_us] = plan.medians(|| [proxy::delayed_round_trip_us(plan, ONE_WAY_DELAY)]);
    show("A PING over that link, µs", round_trip_us);
    let share = native.throughput * round_trip_us / 1e6;
    judge("Share of the limit of one such round trip a hand-off", share, AtLeast(0.9));
}

pub fn many_keys(plan: Plan) {
    let [native, redisson, _, rslock] = race(plan, MANY_KEYS);
    table::figures();
    judge("Throughput over Redisson's", native.throughput / redisson.throughput, AtLeast(2.0));
    judge("Throughput over rslock's", native.throughput / rslock.throughput, AtLeast(1.0));
}

/// Judges what the loads on one key have in common, and returns the native lock's standing.
fn contend(plan: Plan, load: &str, lead: f64) -> Standing {
    let [native, peers @ ..] = race(plan, load);
    let fastest = peers.iter().max_by(|one, other| one.throughput.total_cmp(&other.throughput));
    let fastest = fastest.unwrap();
    // Only the proxy counts commands, and it would slow a load that needs none.
    let counted = run(plan, &format!("redis.proxy = true\n{load}"), "native", "", 1000);
    table::figures();
    let throughput = native.throughput / fastest.throughput;
    judge("Throughput over the fastest peer's", throughput, AtLeast(lead));
    let wait = native.longest_wait_ms / fastest.longest_wait_ms;
    judge("Longest wait over that peer's", wait, AtMost(0.2));
    judge("Fairness", native.fairness, AtLeast(0.95));
    judge("Commands an acquisition", counted.figures.commands_per_acquire.unwrap(), AtMost(2.2));
    native
}

fn race(plan: Plan, load: &str) -> [Standing; 4] {
    let entrants = DRIVERS.map(|(driver, settings)| (driver, best(plan, load, driver, settings)));
    let round = |_| entrants.map(|(driver, options)| run(plan, load, driver, options, 2000));
    let rounds: Vec<[VariantResult; 4]> = (0..plan.rounds).map(round).collect();
    table::head(&[
        "Driver",
        "Options",
        "Holds a second",
        "Range",
        "Longest wait, ms",
        "Fairness",
        "Verdict",
    ]);
    let mut standings: [Standing; 4] = std::array::from_fn(|place| {
        let (driver, options) = entrants[place];
        stand(driver, options, &rounds.iter().map(|round| &round[place]).collect::<Vec<_>>())
    });
    // A warm JVM in every round would take most of an hour, so Redisson gets one more run.
    let (driver, options) = entrants[REDISSON];
    let warm = run_after(plan, LONG_WARMUP_MS, load, driver, options, 2000);
    let warm = stand("redisson, one run after a long warm-up", options, &[&warm]);
    if warm.throughput > standings[REDISSON].throughput {
        standings[REDISSON] = warm;
    }
    standings
}

/// Sums up a driver's runs, and prints its row.
fn stand(label: &str, options: &str, runs: &[&VariantResult]) -> Standing {
    let all = |figure: fn(&Figures) -> f64| runs.iter().map(move |run| figure(&run.figures));
    let standing = Standing {
        throughput: median(all(|run| run.throughput)),
        longest_wait_ms: median(all(|run| run.wait_ms.map_or(f64::NAN, |wait| wait.max))),
        fairness: median(all(|run| run.fairness.unwrap_or(f64::NAN))),
    };
    let [lowest, highest] =
        [f64::min, f64::max].map(|pick| all(|run| run.throughput).fold(f64::NAN, pick));
    println!(
        "| {label} | {} | {:.0} | {lowest:.0} to {highest:.0} | {} | {:.2} | {} |",
        if options.is_empty() { "Defaults" } else { options },
        standing.throughput,
        number(standing.longest_wait_ms),
        standing.fairness,
        Verdict::worst(runs.iter().map(|run| run.verdict)),
    );
    standing
}

/// The setting with the most throughput in one trial of each.
fn best(plan: Plan, load: &str, driver: &str, settings: &[&'static str]) -> &'static str {
    if let [only] = settings {
        return only;
    }
    let trials = settings.iter().map(|&options| {
        let throughput = run(plan, load, driver, options, 1000).figures.throughput;
        eprintln!("Trial of {driver} {{{options}}}: {throughput:.0} holds a second");
        (throughput, options)
    });
    trials.max_by(|one, other| one.0.total_cmp(&other.0)).unwrap().1
}

fn run(plan: Plan, load: &str, driver: &str, options: &str, duration_ms: u64) -> VariantResult {
    let warmup_ms = if driver == "redisson" { 6000 } else { 500 };
    run_after(plan, warmup_ms, load, driver, options, duration_ms)
}

fn run_after(
    plan: Plan,
    warmup_ms: u64,
    load: &str,
    driver: &str,
    options: &str,
    duration_ms: u64,
) -> VariantResult {
    let lock =
        format!("lock = {{ driver = '{driver}', expiry = 'lease', options = {{ {options} }} }}");
    runs::run(plan.time(warmup_ms), plan.time(duration_ms), &format!("{lock}\n{load}")).variant()
}

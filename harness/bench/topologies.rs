//! Each topology, beside the peers that need no long warm-up.

use crate::{Plan, runs, table};

/// Each peer's name, its options, and the topologies that it has no driver for.
const PEERS: [(&str, &str, &[&str]); 2] = [
    ("rslock", "retry_delay = '1ms', no_delay = true", &["sentinel"]),
    ("redsync", "retry_delay = '1ms'", &[]),
];

pub fn topologies(plan: Plan) {
    table::head(&[
        "Topology",
        "Keys",
        "Holds a second",
        PEERS[0].0,
        PEERS[1].0,
        "Set-up and teardown, s",
    ]);
    for topology in ["single", "replicated", "sentinel", "cluster", "quorum"] {
        for keys in [1, 1_000_000] {
            row(plan, topology, keys);
        }
    }
}

fn row(plan: Plan, topology: &str, keys: u64) {
    let (warmup, duration) = (plan.time(200), plan.time(700));
    let run = |driver: &str, options: &str| {
        let settings = format!(
            "redis.topology = '{topology}'
            lock = {{ driver = '{driver}', expiry = 'lease', options = {{ {options} }} }}
            load = {{ workers = 2, clients = 16, keys = {keys}, hold = '0s' }}"
        );
        runs::run(warmup, duration, &settings)
    };
    let throughput = |run: runs::Measured| run.variant().figures.throughput;
    let [own, first, second, rest] = plan.medians(|| {
        let own = run(if topology == "quorum" { "redlock" } else { "native" }, "");
        let rest = own.seconds - (warmup + duration).as_secs_f64();
        let [first, second] = PEERS.map(|(driver, options, lacks)| {
            if lacks.contains(&topology) { f64::NAN } else { throughput(run(driver, options)) }
        });
        [throughput(own), first, second, rest]
    });
    let [first, second] = [first, second]
        .map(|peer| if peer.is_nan() { String::new() } else { format!("{peer:.0}") });
    println!("| {topology} | {keys} | {own:.0} | {first} | {second} | {rest:.2} |");
}

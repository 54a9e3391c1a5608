//! The topologies that no other section has, each beside its fastest peer that needs no long warm-up.

use crate::{Plan, runs, table};

const RSLOCK: (&str, &str) = ("rslock", "retry_delay = '1ms', no_delay = true");
/// For Sentinel, which rslock lacks.
const REDSYNC: (&str, &str) = ("redsync", "retry_delay = '1ms'");

pub fn topologies(plan: Plan) {
    table::head(&[
        "Topology",
        "Keys",
        "Holds a second",
        "Peer",
        "Its holds",
        "Set-up and teardown, s",
    ]);
    for (topology, peer) in [("replicated", RSLOCK), ("sentinel", REDSYNC), ("quorum", RSLOCK)] {
        for keys in [1, 1_000_000] {
            row(plan, topology, keys, peer);
        }
    }
}

fn row(plan: Plan, topology: &str, keys: u64, (peer, options): (&str, &str)) {
    let (warmup, duration) = (plan.time(150), plan.load_time(500));
    let run = |driver: &str, options: &str| {
        let settings = format!(
            "redis.topology = '{topology}'
            lock = {{ driver = '{driver}', expiry = 'lease', options = {{ {options} }} }}
            load = {{ workers = 2, clients = 16, keys = {keys}, hold = '0s' }}"
        );
        runs::run(warmup, duration, &settings)
    };
    let throughput = |run: runs::Measured| run.variant().figures.throughput;
    let [own, theirs, rest] = plan.medians(|| {
        let own = run(if topology == "quorum" { "redlock" } else { "native" }, "");
        let rest = own.seconds - (warmup + duration).as_secs_f64();
        [throughput(own), throughput(run(peer, options)), rest]
    });
    println!("| `{topology}` | {keys} | {own:.0} | `{peer}` | {theirs:.0} | {rest:.2} |");
}

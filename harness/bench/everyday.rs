//! Loads as services have them: many processes, many names, and little or uneven contention.
//!
//! Every library runs under its watchdog, as the lock does by default. The targets are set against the
//! better of rslock and redsync at their defaults.

use crate::Plan;
use crate::comparison::{
    ADVISORY, BARE_SET_NX, Comparison, Contender, EAGER_RSLOCK, NATIVE, REDSYNC, RSLOCK,
    STEADY_SET_NX, Summary, fastest,
};
use crate::loads::judge_against_all;
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{self, judge, show};

const OWN_KEYS: &str = "load = { workers = 16, clients = 1, keys = 1000000, hold = '0s' }";
const SKEWED_KEYS: &str =
    "load = { workers = 8, clients = 8, keys = 10000, key_distribution = 'zipf', hold = '2ms' }";
const CLUSTER: &str = "redis.topology = 'cluster'
    load = { workers = 2, clients = 32, keys = 1000000, hold = '0s' }";
const LEAD: &str = "Throughput over the better of rslock and redsync at their defaults";

pub fn skewed_keys(plan: Plan) {
    let (native, peer) = against_all(plan, SKEWED_KEYS, BARE_SET_NX);
    judge(LEAD, native.throughput / peer.throughput, AtLeast(1.5));
    judge(
        "Longest wait over that one's",
        native.longest_wait_ms / peer.longest_wait_ms,
        AtMost(0.2),
    );
}

pub fn try_once(plan: Plan) {
    let load = "lock.acquire = 'try_lock'
        load = { workers = 4, clients = 16, keys = 100, hold = '1ms' }";
    let (native, peer) = against_all(plan, load, STEADY_SET_NX);
    judge(LEAD, native.throughput / peer.throughput, AtLeast(1.3));
}

pub fn one_key(plan: Plan) {
    let load = "load = { workers = 32, clients = 1, keys = 1, hold = '1ms' }";
    let (native, peer) = against_all(plan, load, BARE_SET_NX);
    let (lead, share) = (native.throughput / peer.throughput, native.throughput / 1000.0);
    show(LEAD, lead);
    show("Share of the limit of 1/hold", share);
    judge("The greater of that lead, and that share over 0.9", lead.max(share / 0.9), AtLeast(1.0));
    judge("Fairness", native.fairness, AtLeast(0.95));
}

pub fn own_keys(plan: Plan) {
    let (native, peer) = against_all(plan, OWN_KEYS, STEADY_SET_NX);
    judge(LEAD, native.throughput / peer.throughput, AtLeast(1.0));
}

pub fn cluster(plan: Plan) {
    let load = format!("redis.replicas = 0\n{CLUSTER}");
    let [native, others @ ..] =
        under_watchdog(plan, &load).run([NATIVE, RSLOCK, REDSYNC, EAGER_RSLOCK, STEADY_SET_NX]);
    table::figures();
    judge(LEAD, native.throughput / fastest(&others[..2]).throughput, AtLeast(1.0));
    judge_against_all(native, &others);
}

/// Only the lock and Redisson wait for the replicas.
pub fn cluster_with_replicas(plan: Plan) {
    let comparison = under_watchdog(plan, CLUSTER);
    let [native, _] = comparison.run([NATIVE, EAGER_RSLOCK]);
    let redisson = comparison.run_redisson("netty_threads = 2");
    table::figures();
    judge("Throughput over Redisson's", native.throughput / redisson.throughput, AtLeast(3.0));
}

/// A lock that takes turns by process is fair only while every process has as many clients.
pub fn uneven_fleets(plan: Plan) {
    for (clients, hold) in [(&[32, 1, 1, 1][..], "1ms"), (&[16, 8, 4, 2, 1, 1], "0s")] {
        println!("\nWorkers of {clients:?} clients, one key, and holds of {hold}:");
        let workers = clients.len();
        let load =
            format!("load = {{ workers = {workers}, clients = {clients:?}, hold = '{hold}' }}");
        let [native, ..] = under_watchdog(plan, &load).run([NATIVE, STEADY_SET_NX, ADVISORY]);
        table::figures();
        judge("Jain's index over the clients", native.fairness, AtLeast(0.95));
    }
}

/// On these, `set-nx` releases with one command and no script.
pub fn other_servers(plan: Plan) {
    for server in ["redis-8-server", "valkey-server"] {
        let version = std::process::Command::new(server).arg("--version").output().unwrap().stdout;
        let version = String::from_utf8(version).unwrap();
        for (what, load) in [("skewed keys", SKEWED_KEYS), ("16 processes, own keys", OWN_KEYS)] {
            println!("\n{}, {what}:", version.split(" sha=").next().unwrap());
            Comparison { server, ..under_watchdog(plan, load) }.run([NATIVE, STEADY_SET_NX]);
        }
    }
}

fn under_watchdog(plan: Plan, load: &str) -> Comparison<'_> {
    Comparison { expiry: "watchdog", ..Comparison::new(plan, load) }
}

/// Returns the summary of the lock, and that of the peer which its target is set against.
fn against_all(plan: Plan, load: &str, set_nx: Contender) -> (Summary, Summary) {
    let [native, others @ ..] =
        under_watchdog(plan, load).run([NATIVE, RSLOCK, REDSYNC, EAGER_RSLOCK, set_nx, ADVISORY]);
    table::figures();
    judge_against_all(native, &others);
    (native, fastest(&others[..2]))
}

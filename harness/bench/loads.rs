//! Four loads that each press on one limit. Each peer has the best setting that was found for the load.
//!
//! Postgres is in none that has a delay, since the proxy stands only in front of Redis.

use std::time::Duration;

use crate::comparison::{
    ADVISORY, BARE_SET_NX, Comparison, Contender, EAGER_RSLOCK, NATIVE, REDSYNC, RSLOCK,
    STEADY_SET_NX, Summary, fastest,
};
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{self, judge, show};
use crate::{Plan, proxy};

pub const MANY_KEYS: &str = "load = { workers = 1, clients = 256, keys = 1000000, hold = '0s' }";
const LATENCY: &str = "fault = [{ kind = 'latency', delay = '500us' }]";
pub const ONE_WAY_DELAY: Duration = Duration::from_micros(500);
const LEAN_REDISSON: &str = "netty_threads = 2, check_replicas = false";
const EAGER_REDSYNC: Contender =
    Contender::new("redsync", &["retry_delay = '1ms', pool_size = 256"]);

pub fn hot_key(plan: Plan) {
    let load = format!("load = {{ workers = 4, clients = 16, hold = '1ms' }}\n{LATENCY}");
    let comparison = Comparison::new(plan, &load);
    let [native, rslock, redsync, set_nx] =
        comparison.run([NATIVE, EAGER_RSLOCK, REDSYNC, BARE_SET_NX]);
    let peers = [rslock, redsync, comparison.run_redisson(LEAN_REDISSON)];
    contend(&comparison, native, &peers, &[set_nx], 2.5);
    judge("Share of the limit of 1/hold", native.throughput / 1000.0, AtLeast(0.8));
}

pub fn hot_key_no_hold(plan: Plan) {
    let comparison = Comparison::new(plan, "load = { workers = 4, clients = 16, hold = '0s' }");
    let [native, rslock, redsync, others @ ..] =
        comparison.run([NATIVE, RSLOCK, REDSYNC, BARE_SET_NX, ADVISORY]);
    contend(&comparison, native, &[rslock, redsync], &others, 4.0);
}

pub fn one_client_each(plan: Plan) {
    let load = format!("load = {{ workers = 8, clients = 1, hold = '0s' }}\n{LATENCY}");
    let comparison = Comparison::new(plan, &load);
    let [native, peers @ .., set_nx] =
        comparison.run([NATIVE, EAGER_RSLOCK, EAGER_REDSYNC, BARE_SET_NX]);
    contend(&comparison, native, &peers, &[set_nx], 1.2);
    let [round_trip_us] = plan.medians(|| [proxy::delayed_round_trip_us(plan, ONE_WAY_DELAY)]);
    show("A PING over that link, µs", round_trip_us);
    let share = native.throughput * round_trip_us / 1e6;
    judge("Share of the limit of one such round trip a hand-off", share, AtLeast(0.9));
}

pub fn many_keys(plan: Plan) {
    let comparison = Comparison::new(plan, MANY_KEYS);
    let rslock = Contender::new("rslock", &["retry_delay = '1ms', no_delay = true"]);
    let [native, rslock, others @ ..] =
        comparison.run([NATIVE, rslock, EAGER_REDSYNC, STEADY_SET_NX, ADVISORY]);
    let redisson = comparison.run_redisson(LEAN_REDISSON);
    table::figures();
    judge("Throughput over Redisson's", native.throughput / redisson.throughput, AtLeast(2.0));
    judge("Throughput over rslock's", native.throughput / rslock.throughput, AtLeast(2.0));
    judge_against_all(native, &[&others[..], &[rslock, redisson]].concat());
}

pub fn judge_against_all(native: Summary, others: &[Summary]) {
    let lead = native.throughput / fastest(others).throughput;
    judge("Throughput over that of the fastest other row", lead, AtLeast(1.0));
}

/// Judges what the loads on one key have in common. `peers` are the libraries.
fn contend(
    comparison: &Comparison<'_>,
    native: Summary,
    peers: &[Summary],
    others: &[Summary],
    lead: f64,
) {
    let (peer, commands) = (fastest(peers), comparison.commands_per_acquire());
    table::figures();
    let throughput = native.throughput / peer.throughput;
    judge("Throughput over the fastest library's", throughput, AtLeast(lead));
    let wait = native.longest_wait_ms / peer.longest_wait_ms;
    judge("Longest wait over that library's", wait, AtMost(0.2));
    judge_against_all(native, &[peers, others].concat());
    judge("Fairness", native.fairness, AtLeast(0.95));
    judge("Commands an acquisition", commands, AtMost(2.2));
}

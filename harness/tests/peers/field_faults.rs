//! What is known to go wrong with the peers in the field goes wrong here too, and nothing else does.
//! Each scenario's gate says what it expects.

use crate::support::Sandbox;

#[track_caller]
fn pass(names: &[&str]) {
    // These scenarios mostly wait, so their variants can share the machine, but JVMs are slow to start.
    let jobs = if names[0].starts_with("redisson") { "1" } else { "4" };
    let names: Vec<String> = names.iter().map(|name| format!("peers/{name}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    Sandbox::new().lockstorm(&[&["run", "--json", "--jobs", jobs], &*names].concat()).exits(0);
}

#[test]
fn a_renewed_lock_survives_what_leaves_its_key_alone() {
    pass(&["survive"]);
}

#[test]
fn a_holder_outlives_its_lease() {
    pass(&["lease", "partition", "pause"]);
}

#[test]
fn a_server_forgets_a_lock() {
    pass(&["forgotten"]);
}

#[test]
fn a_failover_loses_a_grant_that_no_replica_saw() {
    pass(&["failover"]);
}

#[test]
fn a_key_without_a_holder_blocks_for_a_ttl() {
    pass(&["crash", "lost-reply"]);
}

#[test]
fn a_timed_wait_overruns_when_replies_stall() {
    pass(&["stalled-replies"]);
}

#[test]
fn a_lease_turns_redissons_watchdog_off() {
    pass(&["redisson-lease-vs-watchdog"]);
}

#[test]
fn redissons_fenced_lock_drops_the_lease_that_it_is_given() {
    pass(&["redisson-fenced-lease"]);
}

#[test]
fn redisson_renews_a_cancelled_acquire() {
    pass(&["redisson-cancelled-acquire"]);
}

#[test]
fn a_dead_waiter_blocks_redissons_fair_lock() {
    pass(&["redisson-fair-dead-waiter"]);
}

#[test]
fn redissons_fencing_counters_never_expire() {
    pass(&["redisson-fence-counters"]);
}

#[test]
fn redisson_counts_a_resent_acquire_twice() {
    pass(&["redisson-resent-acquire"]);
}

#[test]
fn what_explore_found_in_rslock_and_redis_semaphore_stays_found() {
    pass(&["rslock-failed-renewal", "rslock-cancelled-acquire", "redis-semaphore-renewal"]);
}

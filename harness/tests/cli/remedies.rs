//! The settings that a run suggests make its gate pass. `peers` has the causes that need Python
//! or libfaketime.

use crate::support::Sandbox;
use crate::support::remedies::works;
use crate::untested::altered;

const TWO: &str = "load = { workers = 2, clients = 1 }";

fn of_built_in(name: &str, variant: &str, cause: &str) {
    // Some expect the flaw's figures, and not only its violation.
    works(&Sandbox::new(), &[name, "--variant", variant, "--set=gate.thresholds=[]"], cause);
}

fn of_scenario(scenario: &str, hold: &str, cause: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("lock.toml", format!("{TWO}\n{scenario}"));
    works(&sandbox, &["lock.toml", "--set", &format!("load.hold={hold}")], cause);
}

macro_rules! built_in {
    ($($test:ident: $name:literal $variant:literal $cause:literal,)*) => {$(
        #[test]
        fn $test() {
            of_built_in($name, $variant, $cause);
        }
    )*};
}

built_in! {
    a_watchdog_keeps_a_lease: "lease-vs-watchdog" "lease" "lease_ran_out",
    a_longer_ttl_outlasts_a_pause: "pause" "unfenced" "holder_paused",
    stopping_at_the_loss_survives_a_partition: "partition" "carries-on" "renewals_blocked",
    a_checked_release_spares_others: "broken-blind-release" "blind" "released_by_another",
    a_fence_refuses_a_late_write: "late-commit" "commit-after-release" "write_after_release",
    syncing_every_write_survives_a_restart: "restart" "no-persistence" "server_forgot",
    a_server_that_never_evicts_keeps_its_locks: "eviction" "volatile-lru" "server_forgot",
    a_deadline_bounds_a_wait: "deadline" "setnx" "redis_unreachable",
    a_finally_releases_failed_work: "broken-no-finally" "no-finally" "never_released",
    a_guard_releases_forgotten_work: "forgotten-release" "watchdog" "never_released",
    an_expiry_frees_a_dead_holders_lock: "broken-no-ttl" "no-ttl" "holder_killed",
    a_release_after_an_unknown_outcome_leaks_nothing: "lost-reply" "setnx" "grant_unclaimed",
    a_lock_ships_once: "ship-once" "no-lock" "no_lock",
    waiting_for_a_replica_survives_a_failover: "topologies/failover" "no-replica-wait, topology=sentinel" "failover",
    waiting_for_a_replica_survives_a_split_brain: "topologies/split-brain" "no-replica-wait" "split_brain",
}

#[test]
fn a_longer_ttl_keeps_the_lease_of_a_lock_with_no_watchdog() {
    let scenario = "duration = '900ms'
        lock = { driver = 'setnx', expiry = 'lease', ttl = '300ms', options.retry_delay = '10ms' }";
    of_scenario(scenario, "700ms", "lease_ran_out");
}

#[test]
fn a_longer_ttl_outlasts_a_late_grant() {
    // Both first acquires are struck, since either may be the one that wins.
    let scenario = "duration = '1500ms'
        lock = { driver = 'setnx', expiry = 'lease', ttl = '1s', options.retry_delay = '10ms' }
        fault = [{ kind = 'delay_reply', op = 'acquire', count = 2, delay = '800ms' }]";
    of_scenario(scenario, "600ms", "grant_came_late");
}

#[test]
fn a_release_that_is_sent_again_leaks_nothing() {
    let scenario = "duration = '500ms'
        lock = { driver = 'setnx', expiry = 'lease', options.retry_delay = '10ms' }
        fault = [{ kind = 'error_reply', op = 'release' }]";
    of_scenario(scenario, "20ms", "release_failed");
}

#[test]
fn a_long_lease_stands_in_for_a_watchdog_that_never_renews() {
    let driver =
        altered("native", r#"s/"watchdog"/"lease"/"#, "").replace("= 'lease'", "= 'watchdog'");
    of_scenario(
        &format!("duration = '1200ms'\nlock.ttl = '800ms'\n{driver}"),
        "1200ms",
        "not_renewed",
    );
}

#[test]
fn a_lock_that_keeps_trying_waits_for_as_long_as_it_was_told() {
    let driver = altered("native", r#"s/"wait_ns":8000000000/"wait_ns":200000000/"#, "");
    let scenario =
        format!("duration = '800ms'\nlock.acquire = 'try_lock'\nlock.wait = '8s'\n{driver}");
    of_scenario(&scenario, "800ms", "gave_up_early");
}

#[test]
fn syncing_every_write_brings_no_released_lock_back() {
    // A backup that goes through the disk leaves a snapshot, in which the only hold still has its lock.
    let scenario = "duration = '2500ms'
        redis.config.repl-diskless-sync = false
        lock = { driver = 'setnx', expiry = 'lease', acquire = 'try_lock', options.tries = 1 }
        fault = [
            { kind = 'backup', at = '300ms' },
            { kind = 'crash', target = 'primary', at = '1900ms', for = '100ms' },
        ]";
    let sandbox = Sandbox::new();
    sandbox.write("lock.toml", format!("load = {{ hold = '1200ms', think = '1m' }}\n{scenario}"));
    works(&sandbox, &["lock.toml"], "old_snapshot");
}

#[test]
fn the_terminal_shows_the_flags_and_says_when_a_run_was_lucky() {
    let sandbox = Sandbox::new();
    sandbox
        .lockstorm(&["run", "late-commit", "--variant=commit-after-release"])
        .says("Try: --set resource.fenced=true --set 'gate.expect_violated=[]'");
    let scenario = "duration = '700ms'
        lock = { expiry = 'lease', ttl = '2500ms' }
        load.hold.durations = ['50ms x 1000000', '2300ms']
        fault = [{ kind = 'pause', target = 'worker:0', at = '100ms', for = '400ms' }]";
    sandbox.write("lucky.toml", scenario);
    let finished = sandbox.lockstorm(&["run", "lucky.toml"]).exits(0).says("least lease left");
    finished.says("This run was lucky").says("would have to be over 2.70 s");
}

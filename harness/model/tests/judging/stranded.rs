//! Acquires that do not return though they could have, beside those that are right to wait.

use lockstorm_model::history::{LeftLock, Note, Step};
use lockstorm_model::result::Verdict::{self, *};

use crate::histories::History;

const PARTITION: &str = "fault = [{ kind = 'partition' }]\n";

/// With a ttl of 2 s. Client 0 has had the key, and client 1 waits for it from 1 s on.
fn waiting(settings: &[&str]) -> History {
    History::new(&format!("lock.ttl = '2s'\n{}", settings.concat()))
        .contested()
        .hold(0, 1, 5, 1)
        .ask(1, 1000)
}

impl History {
    /// The load stops at `at`, and a second later the servers have these keys.
    fn stopped(self, at: u64, keys: &[u64]) -> Self {
        let locks = keys.iter().map(|&key| LeftLock { key, expires: true }).collect();
        let leftovers = Note::Leftovers { locks, permanent_keys: 0, channels: None };
        self.note(at, Note::Stopped).note(at + 1000, leftovers)
    }

    fn cancelled(self, at: u64) -> Verdict {
        self.stopped(at, &[]).step(1, at + 1, Step::Cancelled).judge().verdict
    }

    /// The history goes on until `at`.
    fn lasting(self, at: u64) -> Self {
        self.note(at, Note::Usage { commands: None, server_cpu_ns: None })
    }
}

#[test]
fn an_acquire_of_a_free_lock_that_outlasts_the_drain_is_no_pass() {
    let healed = |keys| waiting(&[PARTITION]).fault(0, &[1], 500, 3000).stopped(3000, keys);
    let result = healed(&[]).lasting(33_000).judge();
    assert_eq!(result.verdict, Inconclusive);
    let reason = "Worker 1 client 0 asked for key 0 at 1.000000 s, and the acquire never returned";
    assert!(result.reasons[0].starts_with(reason), "{:?}", result.reasons);
    assert_eq!(healed(&[]).step(1, 32_000, Step::Cancelled).lasting(33_000).judge().verdict, Pass);
}

#[test]
fn only_a_gate_that_expects_a_stuck_lock_passes_one_that_outlasts_the_drain() {
    let verdict = |gate| waiting(&[gate]).stopped(3000, &[]).lasting(33_000).judge().verdict;
    assert_eq!(verdict("gate.thresholds = ['stuck_max > 1s']"), Pass);
    assert_eq!(verdict("gate.thresholds = ['stuck_max < 9s']"), Inconclusive);
}

#[test]
fn a_wait_is_right_behind_a_lock_that_is_still_there_or_a_server_that_is_gone() {
    let tolerant = || waiting(&["gate.tolerate = ['no_leak']"]);
    let ends = [
        tolerant().stopped(20_000, &[0]),
        tolerant().note(20_000, Note::Stopped),
        tolerant().stopped(20_000, &[7]),
    ];
    assert_eq!(ends.map(|end| end.lasting(60_000).judge().verdict), [Pass, Pass, Inconclusive]);
}

#[test]
fn a_try_lock_that_never_returns_is_left_to_bounded_wait() {
    let late = waiting(&["lock.acquire = 'try_lock'\ngate.expect_violated = ['bounded_wait']"]);
    assert_eq!(late.stopped(3000, &[]).lasting(33_000).judge().verdict, Pass);
}

#[test]
fn a_wait_for_a_key_with_no_holder_may_last_a_ttl_and_ten_seconds() {
    assert_eq!([13_000, 13_001].map(|end| waiting(&[]).cancelled(end)), [Pass, Inconclusive]);
}

#[test]
fn that_time_counts_from_the_last_hold() {
    let overtaken = |exit| waiting(&[]).hold(2, 2000, exit, 2).cancelled(20_000);
    assert_eq!([9000, 7000].map(overtaken), [Pass, Inconclusive]);
}

#[test]
fn that_time_counts_from_the_last_heal() {
    let healed = |at| waiting(&[PARTITION]).fault(0, &[1], 500, at).cancelled(20_000);
    assert_eq!([20_001, 9000, 7000].map(healed), [Pass, Pass, Inconclusive]);
}

#[test]
fn a_fault_on_commands_is_over_with_its_last_unless_it_leaves_a_silence() {
    let struck = |keys: &str| {
        let fault = format!("fault = [{{ kind = 'drop_reply', {keys} }}]");
        let history = waiting(&[&fault]).fault(0, &[1], 500, 20_001);
        history.note(1001, Note::FaultStruck { fault: 0 }).cancelled(20_000)
    };
    let of_acquire = |keys| struck(&format!("op = 'acquire', {keys}"));
    assert_eq!(
        ["count = 1", "count = 2", "close = false"].map(of_acquire),
        [Inconclusive, Pass, Pass]
    );
    assert_eq!(struck("op = 'notify', close = false"), Inconclusive);
}

#[test]
fn a_server_that_stays_dead_excuses_a_wait_and_a_worker_does_not() {
    let crashed = |workers| {
        waiting(&["fault = [{ kind = 'crash' }]"]).fault(0, workers, 500, 20_001).cancelled(20_000)
    };
    assert_eq!([crashed(&[]), crashed(&[2])], [Pass, Inconclusive]);
}

#[test]
fn a_threshold_that_is_missed_still_fails_and_one_on_stuck_max_decides_alone() {
    let gated = |text| waiting(&[&format!("gate.thresholds = ['{text}']")]).cancelled(20_000);
    let thresholds = ["acquired > 5", "acquired > 0", "stuck_max < 5s", "stuck_max < 60s"];
    assert_eq!(thresholds.map(gated), [Fail, Inconclusive, Fail, Pass]);
}

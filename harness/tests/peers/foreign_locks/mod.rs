//! Small programs that use a lock library as its users do, and know nothing of lockstorm. Each
//! gives an account of what it did, with which an observer's findings can be compared.

mod programs;

pub use programs::{Account, BULLMQ, PYTHON_REDIS_LOCK, Program, Run, SHEDLOCK};

use crate::support::own_redis::OwnRedis;

/// Also checks the keys of the account, which the programs derive, against the server's traffic.
#[track_caller]
fn account_of(program: &Program, run: Run) -> Account {
    let server =
        OwnRedis::start("redis-server", "slowlog-log-slower-than 0\nslowlog-max-len 100000", &[]);
    let account = program.run(&server.address(), run);
    let commands = format!("{:?}", server.ask::<redis::Value>(0, "SLOWLOG GET -1"));
    for key in &account.keys {
        assert!(commands.contains(key), "{key} never reached the server");
    }
    account
}

#[test]
fn shedlock_runs_one_job_at_a_time_and_skips_the_others() {
    let account = account_of(&SHEDLOCK, Run::WithinLease);
    assert_eq!(account.keys, ["job-lock:default:report"]);
    assert!(account.granted > 1 && account.refused > 0, "{account:?}");
    assert_eq!((account.outlived, account.overlaps), (0, 0));
}

#[test]
fn shedlocks_late_release_frees_the_next_holders_lock() {
    let account = account_of(&SHEDLOCK, Run::OutlivedLease);
    // The lease explains one overlap. The other is the third job, which the release let in.
    assert_eq!((account.granted, account.outlived, account.overlaps), (3, 1, 2));
}

#[test]
fn python_redis_lock_gives_its_waiters_their_turns() {
    let account = account_of(&PYTHON_REDIS_LOCK, Run::WithinLease);
    assert_eq!(account.keys, ["lock:invoice:42"]);
    assert!(account.refused > 0, "{account:?}");
    assert_eq!((account.granted, account.outlived, account.overlaps), (20, 0, 0));
}

#[test]
fn python_redis_lock_rejects_a_late_release() {
    let account = account_of(&PYTHON_REDIS_LOCK, Run::OutlivedLease);
    assert_eq!((account.granted, account.outlived, account.overlaps), (2, 1, 1));
}

#[test]
fn python_redis_lock_renews_a_hold_past_its_ttl() {
    let account = account_of(&PYTHON_REDIS_LOCK, Run::AutoRenewal);
    assert_eq!((account.granted, account.held_past_ttl), (2, 1));
    assert_eq!((account.outlived, account.overlaps), (0, 0));
}

#[test]
fn bullmq_locks_each_job_once_and_renews_the_long_one() {
    let account = account_of(&BULLMQ, Run::WithinLease);
    assert_eq!((account.keys.len(), account.granted), (11, 11));
    assert_eq!((account.held_past_ttl, account.outlived), (1, 0));
}

#[test]
fn bullmq_processes_a_job_again_that_outlived_its_lock() {
    let account = account_of(&BULLMQ, Run::OutlivedLease);
    assert_eq!((account.keys.len(), account.granted), (11, 12));
    assert_eq!((account.held_past_ttl, account.outlived), (1, 1));
}

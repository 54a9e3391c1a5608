//! What a watch sees of a program, against the program's own account.

use std::collections::BTreeSet;

use lockstorm_model::history::{Event, LockEvent, Note};
use serde_json::{Value, json};

use crate::foreign_locks::{Account, BULLMQ, PYTHON_REDIS_LOCK, Program, Run, SHEDLOCK};
use crate::support::own_redis::OwnRedis;
use crate::support::watching::{TRAFFIC_FOLDER, Watching};

struct Watched {
    account: Account,
    /// The only one that was listed.
    family: Value,
    evidence: String,
}

/// Checks what holds for every library: the one family, its keys, its grants and expiries, and the status.
#[track_caller]
fn watch(program: &Program, run: Run, pattern: &str) -> Watched {
    program.build();
    let server = OwnRedis::start("redis-server", "", &[]);
    let watching = Watching::start(&format!("redis://{}", server.address()), &["--json"]);
    let account = program.run(&server.address(), run);
    let (finished, sandbox) = watching.stop();

    let result = finished.variants()[0].clone();
    let case = format!("{account:?} against {result}");
    let [family] = &result["locks"].as_array().unwrap()[..] else { panic!("{case}") };
    assert_eq!(family["pattern"], pattern, "{case}");
    let counts = [&family["acquired"], &family["expired"]];
    assert_eq!(counts, [account.granted, account.outlived], "{case}");
    let keys = sandbox.events(TRAFFIC_FOLDER).filter_map(granted_key);
    assert_eq!(BTreeSet::from_iter(keys), BTreeSet::from_iter(account.keys.clone()));
    let names_owners = family["violations"]["lease_kept"].is_u64();
    finished.exits(match account.outlived {
        0 => 0,
        _ if names_owners => 1,
        _ => 3,
    });
    Watched { account, family: family.clone(), evidence: result["evidence"].to_string() }
}

fn granted_key(event: Event) -> Option<String> {
    let Event::Note { note, .. } = event else { return None };
    let Note::Lock { event: LockEvent::Granted { lock, .. }, .. } = *note else { return None };
    Some(lock.key.to_string())
}

impl Watched {
    /// For a library whose release names its owner.
    #[track_caller]
    fn has_outlived(&self, holds: u64) {
        assert_eq!(self.account.outlived, holds);
        assert_eq!(self.family["violations"], json!({"lease_kept": holds}));
        // How near a hold comes to a short ttl depends on the machine's load.
        let risks = self.family["risks"].as_object().unwrap();
        assert!(risks.keys().all(|risk| risk == "near_ttl"), "{risks:?}");
    }
}

const JOB: &str = "job-lock:default:report";
const INVOICES: &str = "lock:invoice:*";
const EMAILS: &str = "bull:emails:*:lock";

#[test]
fn shedlocks_releases_are_unchecked_with_a_rival_and_without() {
    for (run, has_rival) in [(Run::WithinLease, true), (Run::Alone, false)] {
        let Watched { account, family, .. } = watch(&SHEDLOCK, run, JOB);
        assert_eq!((account.refused > 0, account.outlived, account.overlaps), (has_rival, 0, 0));
        assert_eq!(family["refused"], account.refused);
        assert_eq!(family["risks"], json!({"unchecked_release": account.granted}));
        assert_eq!(family["violations"], json!({}));
    }
}

#[test]
fn shedlocks_late_release_is_a_risk_since_it_names_no_owner() {
    let Watched { account, family, .. } = watch(&SHEDLOCK, Run::OutlivedLease, JOB);
    // The lease explains one overlap. The other is the third job, which the release let in.
    assert_eq!((account.granted, account.outlived, account.overlaps), (3, 1, 2));
    assert_eq!(family["refused"], account.refused);
    assert_eq!(family["risks"], json!({"unchecked_release": 2, "late_release": 1}));
    assert_eq!(family["violations"], json!({}));
}

#[test]
fn python_redis_locks_waiters_take_their_turns_and_raise_nothing() {
    let watched = watch(&PYTHON_REDIS_LOCK, Run::WithinLease, INVOICES);
    watched.has_outlived(0);
    let Watched { account, family, .. } = watched;
    assert_eq!((account.granted, account.overlaps), (20, 0));
    // The server also refuses the tries inside a blocking call.
    assert!(account.refused > 0 && family["refused"].as_u64() >= Some(account.refused), "{family}");
    assert_eq!(family["risks"], json!({}));
}

#[test]
fn python_redis_locks_late_release_is_a_violation_with_a_successor() {
    let watched = watch(&PYTHON_REDIS_LOCK, Run::OutlivedLease, INVOICES);
    watched.has_outlived(1);
    assert_eq!((watched.account.granted, watched.account.overlaps), (2, 1));
    assert!(watched.evidence.contains("Meanwhile 127.0.0.1:"), "{}", watched.evidence);
}

#[test]
fn python_redis_locks_renewals_keep_a_hold_past_its_ttl() {
    let watched = watch(&PYTHON_REDIS_LOCK, Run::AutoRenewal, INVOICES);
    watched.has_outlived(0);
    let Watched { account, family, .. } = watched;
    assert_eq!((account.granted, account.held_past_ttl, account.overlaps), (2, 1, 0));
    assert!(family["renewals"].as_u64() > Some(0), "{family}");
    assert!(family["hold_ms"]["max"].as_f64() > family["ttl_ms"].as_f64(), "{family}");
}

#[test]
fn a_healthy_bullmq_queue_has_a_lock_for_each_job_and_no_violation() {
    let watched = watch(&BULLMQ, Run::WithinLease, EMAILS);
    watched.has_outlived(0);
    let Watched { account, family, .. } = watched;
    assert_eq!((account.keys.len(), account.granted, account.held_past_ttl), (11, 11, 1));
    assert_eq!(family["refused"], account.refused);
    assert!(family["renewals"].as_u64() > Some(0), "{family}");
}

#[test]
fn a_bullmq_job_that_blocks_its_renewals_outlives_its_lease() {
    let watched = watch(&BULLMQ, Run::OutlivedLease, EMAILS);
    watched.has_outlived(1);
    let Watched { account, family, evidence } = watched;
    assert_eq!((account.keys.len(), account.granted), (11, 12));
    assert_eq!(family["refused"], account.refused);
    assert!(evidence.contains("bull:emails:11:lock"), "{evidence}");
}

//! No run calls a faulty lock safe, and `driver test` says what is wrong with it. `locks.py` has
//! the locks, and two sound ones that show that the same runs and checks can be passed.

use std::path::Path;

use lockstorm_model::scenario::DriverName;
use serde_json::Value;

use crate::support::remedies::works;
use crate::support::{Finished, Sandbox};

/// Two processes contend for a key, with no threshold that could catch a lock in a run's place.
const CONTENDED: &str = r#"
    duration = "2s"
    lock = { acquire = "try_lock", expiry = "lease" }
    load = { workers = 2, clients = 4, hold = "50ms", think = "5ms..15ms" }
"#;
const HELD_PAST_THE_TTL: &str = r#"
    duration = "3s"
    lock.ttl = "2s"
    load = { workers = 2, clients = 1, hang_ratio = 1 }
"#;
const TIMED_WAITS: &str = r#"
    duration = "3s"
    lock = { acquire = "try_lock", wait = "2s" }
    load = { workers = 2, clients = 1, hang_ratio = 1 }
    gate.wait_tolerance = "1s"
"#;

struct Lock {
    sandbox: Sandbox,
    command: Vec<String>,
}

impl Lock {
    /// It runs on the Python and the `protocol.py` of the redis-py driver.
    fn named(name: &str) -> Self {
        let (sandbox, driver) = (
            Sandbox::new(),
            lockstorm_drivers::peer(DriverName::RedisPy).unwrap().command(None).unwrap(),
        );
        let protocol = Path::new(&driver[1]).with_file_name("protocol.py");
        std::fs::copy(protocol, sandbox.path("protocol.py")).unwrap();
        sandbox.write("locks.py", include_str!("locks.py"));
        Self { sandbox, command: vec![driver[0].clone(), "locks.py".into(), name.into()] }
    }

    fn run(&self, scenario: &str) -> Finished {
        self.sandbox.write("scenario.toml", scenario);
        let driver = format!("lock.driver={{ command = {:?} }}", self.command);
        self.sandbox.lockstorm(&["run", "scenario.toml", "--json", "--set", &driver])
    }

    /// The run fails, for this invariant.
    #[track_caller]
    fn breaks(&self, invariant: &str, scenario: &str) -> &Self {
        let variant: Value = self.run(scenario).exits(1).variants().remove(0);
        assert!(variant["violations"][invariant].as_u64() > Some(0), "{}", variant["reasons"]);
        self
    }

    /// The run has two holders, for this cause alone.
    #[track_caller]
    fn overlaps_for(&self, cause: &str, scenario: &str) -> &Self {
        assert_eq!(self.run(scenario).exits(1).causes("mutual_exclusion"), [cause]);
        self
    }

    fn test(&self) -> Finished {
        let command = self.command.iter().map(String::as_str);
        let arguments = ["driver", "test", "--jobs", "8", "--"].into_iter().chain(command);
        self.sandbox.lockstorm(&Vec::from_iter(arguments))
    }

    /// `driver test` fails, and its last line starts with these words.
    #[track_caller]
    fn is_told(&self, words: &str) {
        let told = self.test().exits(1).stdout;
        assert!(told.lines().last().unwrap().starts_with(words), "{told}");
    }
}

#[test]
fn a_sound_lock_passes_the_runs_and_the_checks() {
    let lock = Lock::named("Sound");
    for scenario in [CONTENDED, HELD_PAST_THE_TTL, TIMED_WAITS] {
        lock.run(scenario).exits(0);
    }
    lock.test().exits(0);
}

#[test]
fn a_sound_lock_that_also_locks_inside_its_process_passes_the_checks() {
    Lock::named("SoundWithLocalLock").test().exits(0).says("pass          watchdog");
}

#[test]
fn no_lock_is_caught() {
    let lock = Lock::named("NoLock");
    let uncontended = "duration = '500ms'\nload.keys = 1_000_000_000";
    lock.run(uncontended).exits(3).says("No two clients ever wanted one key");
    lock.breaks("mutual_exclusion", CONTENDED).is_told("It takes no lock");
}

#[test]
fn a_lock_in_memory_is_caught() {
    let lock = Lock::named("InMemory");
    lock.run("duration = '500ms'\nload.workers = 1").exits(3).says("only inside a process");
    lock.breaks("mutual_exclusion", CONTENDED).is_told("It locks only inside its own process");
}

#[test]
fn a_lock_with_one_owner_for_a_whole_process_is_caught() {
    Lock::named("OneOwner")
        .overlaps_for("shared_owner", CONTENDED)
        .is_told("It excludes other processes, but not the clients of its own");
}

#[test]
fn the_driver_that_is_suggested_for_one_owner_has_an_owner_for_each_acquire() {
    let lock = Lock::named("OneOwner");
    lock.sandbox.write("scenario.toml", CONTENDED);
    let driver = format!("--set=lock.driver.command={:?}", lock.command);
    works(&lock.sandbox, &["scenario.toml", &driver], "shared_owner");
}

#[test]
fn a_lock_that_is_unsafe_one_time_in_a_hundred_is_caught() {
    Lock::named("RarelyUnsafe")
        .breaks("mutual_exclusion", &CONTENDED.replace("2s", "4s"))
        .is_told("It sometimes lets a second client in");
}

#[test]
fn a_lock_that_never_releases_is_caught() {
    Lock::named("NeverReleases").breaks("no_leak", CONTENDED).is_told("It does not release");
}

#[test]
fn a_lock_that_never_releases_a_key_with_a_prefix_is_caught() {
    let lock = Lock::named("NeverReleasesPrefixedKey");
    lock.breaks("no_leak", CONTENDED).is_told("It does not release");
}

#[test]
fn a_lock_that_never_releases_a_key_without_the_locks_name_is_caught() {
    let lock = Lock::named("NeverReleasesHashedKey");
    lock.run(CONTENDED).exits(3).says("The lock granted nothing");
    lock.is_told("It does not release");
}

#[test]
fn a_lock_whose_key_cannot_be_found_does_not_pass_the_checks() {
    Lock::named("HashesItsKey").is_told("Its lock cannot be found on the server");
}

#[test]
fn a_lock_that_never_releases_in_another_database_is_caught() {
    let lock = Lock::named("NeverReleasesInOtherDatabase");
    lock.breaks("no_leak", CONTENDED).is_told("It does not release");
}

#[test]
fn a_lock_whose_release_fails_is_sent_to_its_errors() {
    Lock::named("FailsToRelease").is_told("It leaves locks behind when its calls fail");
}

#[test]
fn a_lock_that_counts_in_whole_seconds_is_told_to_round_up() {
    Lock::named("RoundsTtlDown").test().exits(4).says("with a ttl of 700 ms");
    Lock::named("RoundsWaitDown").test().exits(1).says("Its wait is 500 ms. If the library counts");
    Lock::named("RoundsUp").test().exits(0);
}

#[test]
fn a_lock_that_never_renews_is_caught() {
    Lock::named("NeverRenews")
        .overlaps_for("not_renewed", HELD_PAST_THE_TTL)
        .is_told("It does not renew");
}

#[test]
fn no_lease_is_said_to_be_left_where_an_unreported_watchdog_died() {
    let lock = Lock::named("WatchdogDies");
    let driver = format!("lock.driver={{ command = {:?} }}", lock.command);
    let fault = "fault = [{ kind = 'error_reply', op = 'renew', at = '0s', for = '1s' }]";
    lock.sandbox.write("scenario.toml", format!("{HELD_PAST_THE_TTL}{fault}"));
    let finished = lock.sandbox.lockstorm(&["run", "scenario.toml", "--set", &driver]).exits(1);
    let row = finished.stdout.lines().find(|line| line.contains("least lease left"));
    assert!(row.is_some_and(|row| row.contains("unknown")), "{}", finished.stdout);
}

#[test]
fn a_lock_that_never_expires_is_caught() {
    let crash = format!("{HELD_PAST_THE_TTL}fault = [{{ kind = 'crash', target = 'holder' }}]");
    Lock::named("NeverExpires").breaks("no_leak", &crash).is_told("Its lease does not run out");
}

#[test]
fn a_lock_that_releases_with_a_plain_del_is_caught() {
    Lock::named("ReleasesUnchecked").is_told("Its release frees the next holder's lock");
}

#[test]
fn a_lock_that_stops_working_is_caught() {
    let lock = Lock::named("StopsWorking");
    lock.run(CONTENDED).exits(3).says("the pool is exhausted");
    lock.is_told("It stops working");
}

#[test]
fn a_lock_that_is_always_busy_is_caught() {
    let lock = Lock::named("AlwaysBusy");
    lock.run(CONTENDED).exits(4).says("scratch key");
    lock.is_told("It is always busy");
}

#[test]
fn a_lock_that_is_always_busy_after_its_first_cycle_is_caught() {
    let lock = Lock::named("BusyAfterItsFirstCycle");
    lock.run(CONTENDED).exits(3).says("Nothing was acquired");
    lock.is_told("It is always busy");
}

#[test]
fn a_lock_that_gives_up_early_is_caught() {
    Lock::named("GivesUpEarly").breaks("bounded_wait", TIMED_WAITS).is_told("It gives up early");
}

#[test]
fn a_lock_that_starves_most_clients_is_caught() {
    let lock = Lock::named("Starves");
    // Locks that poll starve clients too, so a run counts them, and a threshold fails it.
    let scenario = r#"
        duration = "4s"
        load = { workers = 1, clients = 4, hold = "0s" }
        gate.thresholds = ["fairness > 0.6"]
    "#;
    let variants = lock.run(scenario).exits(1).variants();
    assert_eq!(variants[0]["starved"], 3, "of {} grants", variants[0]["acquired"]);
    lock.is_told("It starves clients");
}

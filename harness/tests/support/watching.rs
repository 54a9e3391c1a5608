//! Runs `lockstorm watch`, and holds what it sees against the harness's own history.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::Stdio;

use lockstorm_model::history::{Event, HoldEnd, LockEvent, Note, Step};
use lockstorm_model::scenario::DriverName;
use rustix::process::Signal;

use super::own_redis::OwnRedis;
use super::processes::Started;
use super::{Finished, Sandbox, VARIANT_FOLDER, eventually};

/// Where [`Watching`] puts the history.
pub const TRAFFIC_FOLDER: &str = "out/traffic";
const WORKERS: usize = 2;
const TTL_MS: u64 = 600;
/// In the name of a lock that a worker takes before the load, to learn which commands the server has.
const PROBE: &str = ":probe-";
const PAUSE_MS: u64 = 2 * TTL_MS;

pub struct Watching {
    pub process: Started,
    pub sandbox: Sandbox,
}

impl Watching {
    /// Returns once it reads every primary. It saves into `out`.
    pub fn start(url: &str, more: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&["watch", "--redis", url, "--out", "out"]);
        let stderr = File::create(sandbox.path("stderr")).unwrap();
        let process = Started::new(command.args(more).stdout(Stdio::piped()).stderr(stderr));
        let watching = Self { process, sandbox };
        eventually("the watch to start", || {
            let said = watching.said();
            assert!(!said.contains("error:"), "{said}");
            said.contains("Ctrl-C ends it").then_some(())
        });
        watching
    }

    pub fn said(&self) -> String {
        fs::read_to_string(self.sandbox.path("stderr")).unwrap()
    }

    /// Waits until the history on disk has this many such notes.
    #[track_caller]
    pub fn await_notes(&self, count: usize, is_it: fn(&Note) -> bool) {
        let is_wanted = |event: &Event| matches!(event, Event::Note { note, .. } if is_it(note));
        let found = || self.sandbox.events(TRAFFIC_FOLDER).filter(is_wanted).count();
        eventually("a note in the history", || (found() >= count).then_some(()));
    }

    pub fn stop(self) -> (Finished, Sandbox) {
        self.process.signal(Signal::INT);
        let finished = self.process.finish();
        let stderr = fs::read_to_string(self.sandbox.path("stderr")).unwrap();
        (Finished { stderr, ..finished }, self.sandbox)
    }
}

/// With a lease, and with a watchdog if the driver has one, on servers of its own.
pub fn sees_what_the_harness_saw(driver: DriverName) {
    let has_watchdog = driver.abilities().renewal_margin.is_some();
    let check = |expiry| {
        let count = if driver == DriverName::Redlock { 3 } else { 1 };
        let servers = Vec::from_iter((0..count).map(|_| OwnRedis::start("redis-server", "", &[])));
        let scheme = if count == 1 { "redis" } else { "redis+quorum" };
        let addresses = Vec::from_iter(servers.iter().map(OwnRedis::address)).join(",");
        matches_the_history(&format!("{scheme}://{addresses}"), driver, expiry);
    };
    // One after the other, since four JVMs that start at once on a busy machine miss the handshake.
    check("lease");
    if has_watchdog {
        check("watchdog");
    }
}

/// Each hold of a run, in order, is a grant of the watch, and outlives its lease in both or in neither.
pub fn matches_the_history(url: &str, driver: DriverName, expiry: &str) {
    // A watchdog's hold needs a renewal, and a lease's does not.
    let hold_ms = if expiry == "lease" { TTL_MS / 4 } else { TTL_MS * 9 / 10 };
    let name = driver.name();
    // That library counts a lease from a call's first try, so a call that waits would lose its lock early.
    let options = if name == "node-redlock" { "tries_per_call = 1" } else { "" };
    let scenario = format!(
        r#"
        duration = "2500ms"
        lock = {{ driver = "{name}", expiry = "{expiry}", ttl = "{TTL_MS}ms", options = {{ {options} }} }}
        load = {{ workers = {WORKERS}, clients = 1, hold = "{hold_ms}ms", think = "20ms" }}
        fault = [{{ kind = "pause", target = "holder", at = "400ms", for = "{PAUSE_MS}ms" }}]
        "#
    );
    let (watching, run) = (Watching::start(url, &["--json"]), Sandbox::new());
    let ran = run.run(&scenario, &["--redis", url]);
    assert!(matches!(ran.status, 0 | 1 | 3), "{name}: {}", ran.stderr);
    let (watched, sandbox) = watching.stop();
    let abilities = driver.abilities();
    if !abilities.takes_lock {
        watched.exits(3).says("No lock was seen");
        return;
    }

    let (seen, early): (Vec<_>, Vec<_>) =
        holds_of_watch(&sandbox).into_iter().partition(|hold| hold.key.ends_with(":0"));
    let late_early = late_before_the_load(name, &early);
    let held = holds_of_run(&run);
    // A release that names no owner shows only that the lease ran out.
    let is_named = abilities.releases_safely;
    // Not every library tells its caller of a loss, but no lease outlasts the pause.
    let is_outlived = |hold: &Hold| {
        abilities.expires && (hold.length > PAUSE_MS * 1_000_000 || (is_named && hold.was_told))
    };
    let held = Vec::from_iter(held.iter().map(is_outlived));
    let (returns, expiries): (Vec<bool>, Vec<bool>) =
        seen.iter().map(|hold| (hold.came_back_after.is_some(), hold.has_expired)).unzip();
    let case = format!("{name} with a {expiry}: {held:?} against {returns:?} and {expiries:?}");
    assert_eq!(held.contains(&true), abilities.expires, "{case}");
    let seen = if is_named { &returns } else { &expiries };
    // A driver gives back the grants that come after the end of the load.
    let (matched, given_back) = seen.split_at_checked(held.len()).expect(&case);
    assert_eq!(matched, held, "{case}");
    assert!(given_back.len() <= WORKERS && !given_back.contains(&true), "{case}");

    let outlived = if is_named { held.iter().filter(|&&outlived| outlived).count() } else { 0 };
    let outlived = outlived + late_early;
    let status = if is_named { (outlived > 0).into() } else { 3 };
    let result = &watched.exits(status).variants()[0];
    assert_eq!(result["violations"]["lease_kept"].as_u64(), is_named.then_some(outlived as u64));
    // A library's other keys are not listed. A driver may take real locks of its own to probe it.
    let patterns = result["locks"].as_array().unwrap().iter().map(|one| one["pattern"].to_string());
    let patterns = Vec::from_iter(patterns.filter(|pattern| !pattern.contains(PROBE)));
    assert_eq!(patterns.len(), 1, "{name}: {patterns:?}");
}

/// How many of the holds that no history records were late. A cold JVM on a busy machine can take
/// longer than the ttl over its first release, and the run allows that.
fn late_before_the_load(driver: &str, holds: &[SeenHold]) -> usize {
    let case = format!("{driver}: {holds:?}");
    let late = Vec::from_iter(holds.iter().filter(|hold| hold.came_back_after.is_some()));
    let is_past_ttl = |hold: &&SeenHold| hold.came_back_after > Some(TTL_MS * 1_000_000);
    assert!(late.iter().all(|hold| hold.has_expired && is_past_ttl(hold)), "{case}");
    // Each worker has one cycle on a scratch key. Spring's also probes, until a probe is not late.
    for worker in 1..=WORKERS {
        let cycles = holds.iter().filter(|hold| hold.key.ends_with(&format!(":{worker}")));
        assert_eq!(cycles.count(), 1, "{case}");
    }
    let probers = if driver == "spring-integration" { WORKERS } else { 0 };
    let late_probes = late.iter().filter(|hold| hold.key.contains(PROBE)).count();
    assert_eq!(holds.len(), WORKERS + probers + late_probes, "{case}");
    late.len()
}

struct Hold {
    entered: u64,
    length: u64,
    /// That its lock was gone.
    was_told: bool,
}

fn holds_of_run(sandbox: &Sandbox) -> Vec<Hold> {
    let (mut holds, mut latest) = (Vec::<Hold>::new(), BTreeMap::new());
    for event in sandbox.events(VARIANT_FOLDER) {
        let Event::Step { at, client, step } = event else { continue };
        if let Step::Enter { .. } = step {
            latest.insert(client, holds.len());
            holds.push(Hold { entered: at, length: 0, was_told: false });
        }
        let Some(hold) = latest.get(&client).map(|&place| &mut holds[place]) else { continue };
        match step {
            Step::Exit | Step::Abort => hold.length = at - hold.entered,
            Step::Lost | Step::NotOwner => hold.was_told = true,
            _ => {}
        }
    }
    holds
}

#[derive(Debug)]
struct SeenHold {
    key: String,
    has_expired: bool,
    /// If its owner came back after its end, how long after the grant.
    came_back_after: Option<u64>,
}

fn holds_of_watch(sandbox: &Sandbox) -> Vec<SeenHold> {
    let mut holds = BTreeMap::new();
    for event in sandbox.events(TRAFFIC_FOLDER) {
        let Event::Note { note, .. } = event else { continue };
        let Note::Lock { event, when } = *note else { continue };
        match event {
            LockEvent::Granted { hold, lock, .. } => {
                let key = lock.key.to_string();
                holds.insert(hold, SeenHold { key, has_expired: false, came_back_after: None });
            }
            LockEvent::Ended { hold, how: HoldEnd::Withdrawn } => _ = holds.remove(&hold),
            LockEvent::Ended { hold, how: HoldEnd::Expired } => {
                holds.get_mut(&hold).expect("an expiry follows its grant").has_expired = true
            }
            LockEvent::Returned(late) => {
                holds.get_mut(&late.hold).expect("a return follows its grant").came_back_after =
                    Some(when - late.granted)
            }
            _ => {}
        }
    }
    holds.into_values().collect()
}

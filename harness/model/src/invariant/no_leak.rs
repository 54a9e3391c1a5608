//! `no_leak`: no lock key outlives the last release. A killed worker's may, if it expires.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::{Evidence, Violation, Wording};
use crate::attempt::{Attempt, Change, Outcome, Release};
use crate::cause::Cause;
use crate::diagnosis::{Blame, Diagnosis, Flaw};
use crate::history::{Client, Key, LeftLock, Note};
use crate::time::{Nanos, Window};
use crate::timeline::{ServerEvent, ServerEventKind};

pub const DECLARATION: Declaration = Declaration {
    broken_when: "A lock key is still there 1 s after the last heal and the last release",
    tested_when: "The lock's key is known, and a primary is up at the end",
    headline: "A lock was left behind",
    kept: "left no lock behind",
    scope: Scope::Servers,
    for_run: |_, is_expected| Some(Box::new(NoLeak { is_expected, ..NoLeak::default() })),
    for_log: || None,
};

/// By this long after a kill, the worker's last request has run, unless a fault held it up.
const LAST_REQUEST_NS: Nanos = 200_000_000;

#[derive(Default)]
struct NoLeak {
    /// For each worker, the keys that it may have owned without being seen to release them.
    in_doubt: FxHashMap<usize, FxHashSet<Key>>,
    /// The keys that a worker may have owned when it was killed.
    orphans: FxHashMap<Key, Orphan>,
    /// When each of those workers was first killed.
    kills: FxHashMap<usize, Nanos>,
    traces: FxHashMap<Key, Trace>,
    /// Whose release of each key failed, until another client gets it. Its own later grants may be re-entries.
    failed_releases: FxHashMap<Key, Client>,
    /// When each key that has been granted since the servers first went back was last asked for.
    regranted: FxHashMap<Key, Nanos>,
    saw_leftovers: bool,
    /// Why a lock that was left could not have been found.
    blind: Option<&'static str>,
    /// A gate that expects a leak asks whether one can be found, so finding none is an answer.
    is_expected: bool,
}

struct Orphan {
    killed: Nanos,
    /// Whether an attempt that came after all of the dead worker's has had the key.
    is_succeeded: bool,
}

/// The last that was seen of a key, if that was not a clean release.
#[derive(Clone, Copy)]
enum Trace {
    /// A hold ended, and its release did not happen.
    Unreleased(Cause),
    /// Attempts have ended without it, starting with this one.
    Missed { worker: usize, asked: Nanos },
}

impl NoLeak {
    fn judge(&self, at: Nanos, lock: &LeftLock, state: &CheckState) -> Option<Violation> {
        let LeftLock { key, expires } = *lock;
        (!(expires && self.may_be_orphaned(at, key, state))).then(|| {
            Violation::new(Invariant::NoLeak, at, key, self.cause(at, key, state), Leak { expires })
        })
    }

    fn cause(&self, at: Nanos, key: Key, state: &CheckState) -> Cause {
        // A later grant shows that the key was free, whatever the servers had brought back.
        let is_last = |event: &&ServerEvent| {
            self.regranted.get(&key).is_none_or(|&asked| asked < event.during.until)
        };
        match (self.traces.get(&key), rollback(state).filter(is_last).map(|event| event.kind)) {
            (Some(&Trace::Unreleased(cause @ (Cause::NeverReleased | Cause::HolderKilled))), _) => {
                cause
            }
            (_, Some(ServerEventKind::Restart(_))) => Cause::OldSnapshot,
            (Some(&Trace::Unreleased(cause)), _) => cause,
            (_, Some(takeover)) => Cause::of_server_event(takeover),
            (Some(&Trace::Missed { worker, asked }), None)
                if state.causes.disturbed_acquires(worker, Window { from: asked, until: at }) =>
            {
                Cause::GrantUnclaimed
            }
            _ if self.failed_releases.contains_key(&key) => Cause::ReleaseFailed,
            _ => Cause::Unknown,
        }
    }

    /// A fault can deliver a dead worker's acquire late, or bring its lock back.
    fn may_be_orphaned(&self, at: Nanos, key: Key, state: &CheckState) -> bool {
        let was_disturbed = |(&worker, &killed): (&usize, &Nanos)| {
            state.causes.disturbed_acquires(worker, Window { from: killed, until: at })
        };
        (self.orphans.get(&key))
            .is_some_and(|orphan| !orphan.is_succeeded || self.kills.iter().any(was_disturbed))
    }

    fn trace(&mut self, change: Change, &Attempt { key, client, worker, asked, .. }: &Attempt) {
        if change == Change::Released(Release::Error) {
            self.failed_releases.insert(key, client);
        } else if change == Change::Answered(Outcome::Acquired)
            && self.failed_releases.get(&key).is_some_and(|&other| other != client)
        {
            self.failed_releases.remove(&key);
        }
        let cause = match change {
            Change::Released(Release::Kept) => Cause::NeverReleased,
            Change::Released(Release::Error) => Cause::ReleaseFailed,
            Change::Released(Release::Cut) => Cause::HolderKilled,
            // The key was free since whatever came before.
            Change::Answered(Outcome::Acquired) | Change::Released(Release::Clean) => {
                self.traces.remove(&key);
                return;
            }
            Change::Answered(_) => {
                self.traces.entry(key).or_insert(Trace::Missed { worker, asked });
                return;
            }
            _ => return,
        };
        self.traces.insert(key, Trace::Unreleased(cause));
    }
}

impl Check for NoLeak {
    fn change(
        &mut self,
        _: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        _: &mut Vec<Violation>,
    ) {
        self.trace(change, attempt);
        if change == Change::Answered(Outcome::Acquired) && rollback(state).is_some() {
            self.regranted.insert(attempt.key, attempt.asked);
        }
        if change == Change::Answered(Outcome::Acquired)
            && let Some(orphan) = self.orphans.get_mut(&attempt.key)
        {
            orphan.is_succeeded |= attempt.asked.saturating_sub(orphan.killed) > LAST_REQUEST_NS;
        }
        // A refusal is in doubt too: a waiter that gives up may be granted the key as it leaves.
        if matches!(
            change,
            Change::Answered(Outcome::Refused | Outcome::Cancelled | Outcome::Error)
                | Change::Released(Release::Error | Release::Kept | Release::Cut)
        ) {
            self.in_doubt.entry(attempt.worker).or_default().insert(attempt.key);
        }
    }

    fn note(&mut self, at: Nanos, note: &Note, state: &CheckState, found: &mut Vec<Violation>) {
        match note {
            Note::Killed { worker } => {
                self.kills.entry(*worker).or_insert(at);
                let keys = self.in_doubt.remove(worker).unwrap_or_default().into_iter();
                self.orphans
                    .extend(keys.map(|key| (key, Orphan { killed: at, is_succeeded: false })));
            }
            Note::Unused { is_all: true, .. } => {
                self.blind = Some("The lock wrote nothing to Redis.")
            }
            Note::KeyNotFound => {
                self.blind.get_or_insert(
                    "The lock's key was not found while it was held. Its driver must declare \
                     `key_prefix`, and use the database in `setup`.",
                );
            }
            Note::Leftovers { locks, .. } => {
                self.saw_leftovers = true;
                found.extend(locks.iter().filter_map(|lock| self.judge(at, lock, state)));
            }
            _ => {}
        }
    }

    fn coverage(&self, _: &CheckState) -> Coverage {
        let searched =
            Coverage::given(self.saw_leftovers, "The servers could not be searched at the end.");
        self.blind.filter(|_| !self.is_expected).map_or(searched, Coverage::Untested)
    }
}

fn rollback(state: &CheckState) -> Option<&ServerEvent> {
    state.causes.timeline()?.servers.rollback()
}

struct Leak {
    expires: bool,
}

impl Evidence for Leak {
    fn lines(&self, wording: &Wording<'_>) -> Vec<String> {
        let expiry = if self.expires { "" } else { ", with no expiry" };
        vec![format!("Key {} was still locked 1 s after the last release{expiry}.", wording.key)]
    }

    fn diagnose(&self, violation: &Violation, blame: &Blame<'_>) -> Option<Diagnosis> {
        Some(if self.expires {
            blame.of_expiring_leak(violation.key, violation.cause)
        } else {
            Flaw::NoExpiry.into()
        })
    }
}

//! `no_leak`: no lock key outlives the last release. A killed worker's may, if it expires.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cause, Check, Coverage, Finding, Scene, Sighting};
use crate::attempt::{Attempt, Change, Outcome, Release};
use crate::history::{Key, LeftLock, Note};
use crate::invariant::Invariant;
use crate::scenario::Gate;
use crate::time::{Nanos, Window};

/// By this long after a kill, the worker's last request has run, unless a fault held it up.
const LAST_REQUEST_NS: Nanos = 200_000_000;

#[derive(Default)]
pub struct NoLeak {
    /// For each worker, the keys that it may have owned without being seen to release them.
    in_doubt: FxHashMap<usize, FxHashSet<Key>>,
    /// The keys that a worker may have owned when it was killed.
    orphans: FxHashMap<Key, Orphan>,
    /// When each of those workers was first killed.
    kills: FxHashMap<usize, Nanos>,
    traces: FxHashMap<Key, Trace>,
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
    pub fn new(gate: &Gate) -> Self {
        Self { is_expected: gate.expect_violated.contains(&Invariant::NoLeak), ..Self::default() }
    }

    fn judge(&self, at: Nanos, lock: &LeftLock, scene: &Scene) -> Option<Finding> {
        let LeftLock { key, expires } = *lock;
        let cause = match self.traces.get(&key) {
            Some(&Trace::Unreleased(cause)) => cause,
            Some(&Trace::Missed { worker, asked })
                if scene
                    .circumstances
                    .disturbed_acquires(worker, Window { from: asked, until: at }) =>
            {
                Cause::GrantUnclaimed
            }
            _ => Cause::Unknown,
        };
        (!(expires && self.may_be_orphaned(at, key, scene))).then_some(Finding {
            at,
            key,
            cause,
            sighting: Sighting::Leak { expires },
        })
    }

    /// A fault can deliver a dead worker's acquire late, or bring its lock back.
    fn may_be_orphaned(&self, at: Nanos, key: Key, scene: &Scene) -> bool {
        let was_disturbed = |(&worker, &killed): (&usize, &Nanos)| {
            scene.circumstances.disturbed_acquires(worker, Window { from: killed, until: at })
        };
        (self.orphans.get(&key))
            .is_some_and(|orphan| !orphan.is_succeeded || self.kills.iter().any(was_disturbed))
    }

    fn trace(&mut self, change: Change, &Attempt { key, worker, asked, .. }: &Attempt) {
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
    fn invariant(&self) -> Invariant {
        Invariant::NoLeak
    }

    fn change(
        &mut self,
        _: Nanos,
        change: Change,
        attempt: &Attempt,
        _: &Scene,
    ) -> Option<Finding> {
        self.trace(change, attempt);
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
        None
    }

    fn note(&mut self, at: Nanos, note: &Note, scene: &Scene) -> Vec<Finding> {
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
                return locks.iter().filter_map(|lock| self.judge(at, lock, scene)).collect();
            }
            _ => {}
        }
        Vec::new()
    }

    fn coverage(&self, _: &Scene) -> Coverage {
        let searched =
            Coverage::given(self.saw_leftovers, "The servers could not be searched at the end.");
        self.blind.filter(|_| !self.is_expected).map_or(searched, Coverage::Untested)
    }
}

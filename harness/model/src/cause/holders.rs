//! What the clients' steps and commands show: confirmed renewals, and deletes that may hit another's lock.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::attempt::{Attempt, Change, Outcome, Release};
use crate::by_key::ByKey;
use crate::history::Key;
use crate::settings::{Expiry, Lock};
use crate::time::{Nanos, nanos};

/// The last two moments at which a holder learned that it had a fresh lease.
#[derive(Clone, Copy)]
pub struct Confirmations {
    pub latest: Nanos,
    /// The latest renewal was sent after this, so the server still had the lock then.
    pub previous: Option<Nanos>,
}

#[derive(Default)]
pub struct Holders {
    /// By entry, while the hold lasts.
    renewals: FxHashMap<u64, Confirmations>,
    /// By worker, the most that a lease had left at a renewal.
    margins: FxHashMap<usize, Nanos>,
    /// The unreleased holds, by entry, that are known to have lost their lock.
    dispossessed: FxHashSet<u64>,
    /// The calls under way that may delete a key, by their client.
    deleting: ByKey<Attempt>,
    /// For each key, when the latest call that may have deleted another's lock returned.
    stray_deletes: FxHashMap<Key, Nanos>,
    /// For each key, the latest moment at which a delete from a worker with no hold to release
    /// may have run.
    unheld_deletes: FxHashMap<Key, Nanos>,
    /// The workers that sent such a delete, until their call returns.
    deleting_unheld: FxHashSet<(Key, usize)>,
}

impl Holders {
    pub fn change(&mut self, lock: &Lock, at: Nanos, change: Change, attempt: &Attempt) {
        match change {
            Change::Renewed { margin } => {
                let most = self.margins.entry(attempt.worker).or_default();
                *most = margin.max(*most);
                let previous = Some(self.confirmations(attempt).latest);
                self.renewals.insert(attempt.entry, Confirmations { latest: at, previous });
            }
            Change::Answered(outcome) => {
                let has_deleted = self.deleting_unheld.remove(&(attempt.key, attempt.worker));
                if has_deleted && outcome != Outcome::Acquired {
                    self.unheld_deletes.insert(attempt.key, at);
                }
            }
            Change::Exited(_) => {
                self.renewals.remove(&attempt.entry);
                self.deleting.add(attempt.key, attempt.client.into(), *attempt);
            }
            Change::Released(release) => {
                self.deleting.remove(attempt.key, attempt.client.into());
                // A release that says "not the owner" checked first, and deleted nothing.
                if release == Release::Clean && self.may_stray(lock, attempt, at) {
                    self.stray_deletes.insert(attempt.key, at);
                }
                self.dispossessed.remove(&attempt.entry);
            }
            _ => {}
        }
    }

    /// Takes a delete that the proxy saw. One that belongs to a release is judged with that release.
    pub fn deleted(&mut self, at: Nanos, worker: usize, key: Key) {
        if !self.releases(key).any(|call| call.worker == worker) {
            self.unheld_deletes.insert(key, at);
            self.deleting_unheld.insert((key, worker));
        }
    }

    pub fn dispossess(&mut self, hold: &Attempt) {
        self.dispossessed.insert(hold.entry);
    }

    /// Takes back all that followed from [`Self::dispossess`].
    pub fn forget_strays(&mut self) {
        self.dispossessed.clear();
        self.stray_deletes.clear();
    }

    pub fn margin_of(&self, worker: usize) -> Option<Nanos> {
        self.margins.get(&worker).copied()
    }

    pub fn confirmations(&self, hold: &Attempt) -> Confirmations {
        let entry = Confirmations { latest: hold.answered, previous: None };
        self.renewals.get(&hold.entry).copied().unwrap_or(entry)
    }

    /// Whether someone who did not own the lock may have deleted it between these two entries.
    /// The entrant can be stamped before that call returns.
    pub fn saw_stray_delete(&self, lock: &Lock, holder: &Attempt, entrant: &Attempt) -> bool {
        // Where clients delete what they never held, a grant can be lost before its holder hears of it.
        let since = if self.unheld_deletes.contains_key(&holder.key) {
            holder.asked.min(entrant.asked)
        } else {
            holder.answered
        };
        self.saw_unheld_delete(holder.key, since)
            || self.stray_deletes.get(&holder.key).is_some_and(|&at| at > since)
            || self
                .releases(holder.key)
                .filter(|call| call.client != entrant.client)
                .any(|call| self.may_stray(lock, call, entrant.answered))
    }

    fn saw_unheld_delete(&self, key: Key, since: Nanos) -> bool {
        self.unheld_deletes.get(&key).is_some_and(|&at| at > since)
    }

    fn releases(&self, key: Key) -> impl Iterator<Item = &Attempt> {
        self.deleting.upwards(key, 0).map(|(_, call)| call)
    }

    /// Whether a call that is under way at `at` comes from a client that may not own the key.
    fn may_stray(&self, lock: &Lock, call: &Attempt, at: Nanos) -> bool {
        if lock.driver_of(call.worker).abilities().releases_safely {
            return false;
        }
        let has_expired = match lock.expiry {
            Expiry::Lease(ttl) => at.saturating_sub(call.answered) >= nanos(ttl),
            // Renewal stops at the release.
            Expiry::Watchdog(ttl) => at.saturating_sub(call.exit) >= nanos(ttl),
        };
        has_expired
            || self.dispossessed.contains(&call.entry)
            || self.saw_unheld_delete(call.key, call.asked)
            || self.stray_deletes.get(&call.key).is_some_and(|&at| at > call.answered)
    }
}

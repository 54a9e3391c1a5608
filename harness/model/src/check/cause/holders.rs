//! What the holders' own steps show: confirmed renewals, and releases that may hit another's lock.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::attempt::{Attempt, Change, Outcome, Release};
use crate::history::{Client, Key};
use crate::scenario::{Acquire, Expiry, Lock};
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
    /// The unreleased holds, by entry, that are known to have lost their lock.
    dispossessed: FxHashSet<u64>,
    /// The calls under way that may delete a key.
    deleting: BTreeMap<(Key, Client), Attempt>,
    /// For each key, when the latest call that may have deleted another's lock returned.
    stray_deletes: FxHashMap<Key, Nanos>,
}

impl Holders {
    pub fn change(&mut self, lock: &Lock, at: Nanos, change: Change, attempt: &Attempt) {
        let call = (attempt.key, attempt.client);
        match change {
            Change::Renewed { .. } => {
                let previous = Some(self.confirmations(attempt).latest);
                self.renewals.insert(attempt.entry, Confirmations { latest: at, previous });
            }
            Change::Asked if lock.acquire != Acquire::Lock && is_blind(lock, attempt) => {
                self.deleting.insert(call, *attempt);
            }
            Change::Answered(outcome) if is_blind(lock, attempt) => {
                self.deleting.remove(&call);
                if outcome != Outcome::Acquired {
                    self.stray_deletes.insert(attempt.key, at);
                }
            }
            Change::Exited(_) => {
                self.renewals.remove(&attempt.entry);
                self.deleting.insert(call, *attempt);
            }
            Change::Released(release) => {
                self.deleting.remove(&call);
                // A release that says "not the owner" checked first, and deleted nothing.
                if release == Release::Clean && self.may_stray(lock, attempt, at) {
                    self.stray_deletes.insert(attempt.key, at);
                }
                self.dispossessed.remove(&attempt.entry);
            }
            _ => {}
        }
    }

    pub fn dispossess(&mut self, hold: &Attempt) {
        self.dispossessed.insert(hold.entry);
    }

    pub fn confirmations(&self, hold: &Attempt) -> Confirmations {
        let entry = Confirmations { latest: hold.answered, previous: None };
        self.renewals.get(&hold.entry).copied().unwrap_or(entry)
    }

    /// Whether someone who did not own the lock may have deleted it between these two entries.
    /// The entrant can be stamped before that call returns.
    pub fn saw_stray_delete(&self, lock: &Lock, holder: &Attempt, entrant: &Attempt) -> bool {
        // Such a lock can lose a grant before its holder has even heard of it.
        let since =
            if is_blind(lock, holder) { holder.asked.min(entrant.asked) } else { holder.answered };
        let under_way = self.deleting.range((holder.key, 0)..=(holder.key, Client::MAX));
        self.stray_deletes.get(&holder.key).is_some_and(|&at| at > since)
            || under_way
                .filter(|(_, call)| call.client != entrant.client)
                .any(|(_, call)| self.may_stray(lock, call, entrant.answered))
    }

    /// Whether a call that is under way at `at` comes from a client that may not own the key.
    fn may_stray(&self, lock: &Lock, call: &Attempt, at: Nanos) -> bool {
        let has_expired = match lock.expiry {
            Expiry::Lease(ttl) => at.saturating_sub(call.answered) >= nanos(ttl),
            // Renewal stops at the release.
            Expiry::Watchdog(ttl) => at.saturating_sub(call.exit) >= nanos(ttl),
        };
        has_expired || self.dispossessed.contains(&call.entry) || is_blind(lock, call)
    }
}

/// Whether its driver is known to delete without looking. Of any other, a refusal shows nothing.
fn is_blind(lock: &Lock, attempt: &Attempt) -> bool {
    lock.driver_of(attempt.worker).is_named("broken-blind-release")
}

//! Whether a history gave an invariant a chance to break. Only then is it reported as held.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::attempt::{Attempt, Change, Outcome};
use crate::history::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Tested,
    /// A faulty lock would have kept it too. The sentences say why, and what to change.
    Untested(&'static str),
    /// It is about something that this lock does not have, such as tokens.
    Irrelevant,
}

impl Coverage {
    pub(super) fn given(had_chance: bool, otherwise: &'static str) -> Self {
        if had_chance { Self::Tested } else { Self::Untested(otherwise) }
    }

    /// Tested only if both are. The first that is not gives the reason.
    pub(super) fn and(self, other: Self) -> Self {
        if self == Self::Tested { other } else { self }
    }
}

/// Looks for two clients that want one key at once, each from its ask to its refusal or exit.
#[derive(Default)]
pub struct Contention {
    /// Emptied once there is nothing more to find, so a contended run pays almost nothing.
    wanted: FxHashMap<Key, Wanted>,
    is_one_worker: bool,
    pub between_clients: bool,
    between_workers: bool,
    pub saw_entry: bool,
    /// The acquires that failed, less those that entered.
    excess_errors: i64,
}

struct Wanted {
    clients: u32,
    first_worker: usize,
}

impl Contention {
    pub fn new(workers: usize) -> Self {
        Self { is_one_worker: workers == 1, ..Self::default() }
    }

    pub fn change(&mut self, change: Change, attempt: &Attempt) {
        self.saw_entry |= change == Change::Answered(Outcome::Acquired);
        self.excess_errors += i64::from(change == Change::Answered(Outcome::Error))
            - i64::from(change == Change::Answered(Outcome::Acquired));
        if self.between_workers || (self.between_clients && self.is_one_worker) {
            return self.wanted.clear();
        }
        match change {
            Change::Asked => {
                let first = Wanted { clients: 0, first_worker: attempt.worker };
                let wanted = self.wanted.entry(attempt.key).or_insert(first);
                wanted.clients += 1;
                self.between_clients |= wanted.clients > 1;
                self.between_workers |= wanted.first_worker != attempt.worker;
            }
            Change::Answered(Outcome::Refused | Outcome::Cancelled | Outcome::Error)
            | Change::Exited(_) => {
                if let Entry::Occupied(mut wanted) = self.wanted.entry(attempt.key) {
                    wanted.get_mut().clients -= 1;
                    if wanted.get().clients == 0 {
                        wanted.remove();
                    }
                }
            }
            _ => {}
        }
    }

    /// As [`Coverage::given`], but no change of the load helps clients whose acquires fail.
    pub fn given(&self, had_chance: bool, otherwise: &'static str) -> Coverage {
        let failing =
            "Most acquires ended in an error. Remove its cause: the clients' errors name it.";
        Coverage::given(had_chance, if self.excess_errors > 0 { failing } else { otherwise })
    }

    pub fn of_entries(&self) -> Coverage {
        Coverage::given(self.saw_entry, "Nothing was acquired.")
    }

    pub fn of_exclusion(&self) -> Coverage {
        self.of_entries().and(self.given(
            self.between_clients,
            "No two clients ever wanted one key at once. Lower `keys`, or raise `clients` or `hold`.",
        ))
    }

    /// A lock that lives in one process's memory passes without this.
    pub fn of_exclusion_between_workers(&self) -> Coverage {
        self.given(
            self.between_workers,
            "No two workers ever wanted one key at once. Give 2 or more `workers` the same keys.",
        )
    }
}

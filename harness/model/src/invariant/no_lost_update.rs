//! `no_lost_update`: the protected resource accepts no write made from a stale read.
//!
//! The resource is modelled: each hold reads it at `enter` and writes it at `exit` or, with
//! `commit_delay`, that long after its release.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::{Evidence, Violation, Wording};
use crate::attempt::{Attempt, Change, Ending, Outcome, Release};
use crate::cause::Cause;
use crate::diagnosis::{Blame, Diagnosis};
use crate::history::{Key, Note};
use crate::settings::{Resource, ResourceKind};
use crate::time::{Nanos, nanos};

pub const DECLARATION: Declaration = Declaration {
    broken_when: "The protected resource accepts a write made from a stale read",
    tested_when: "The same, and some work finished",
    headline: "An update was lost",
    kept: "lost no update",
    scope: Scope::Order,
    for_run: |setup, _| Some(Box::new(NoLostUpdate::new(setup.resource))),
    for_log: || None,
};

pub struct NoLostUpdate {
    resource: Resource,
    /// The keys that have holds which mean to write.
    open: FxHashMap<Key, Open>,
    /// The version that each of those holds read, by its entry.
    reads: FxHashMap<u64, u64>,
    /// The newest token that a fenced resource has seen.
    fences: FxHashMap<Key, u64>,
    /// The keys of a `once` resource whose work is done.
    done: FxHashSet<Key>,
    /// The writes of holds that have been released, in the order that they land.
    uncommitted: VecDeque<Write>,
    saw_write: bool,
}

#[derive(Default)]
struct Open {
    readers: usize,
    version: u64,
    last_write: Option<Box<Write>>,
}

#[derive(Clone, Copy)]
struct Write {
    hold: Attempt,
    at: Nanos,
    /// Why its hold overlapped another, if it did.
    overlap: Option<Cause>,
}

impl NoLostUpdate {
    pub fn new(resource: Resource) -> Self {
        let (open, reads, fences, done, uncommitted) = Default::default();
        Self { resource, open, reads, fences, done, uncommitted, saw_write: false }
    }

    /// Shows the hold's token to the resource, and says whether that lets it through.
    fn passes_fence(&mut self, hold: &Attempt) -> bool {
        let Some(token) = hold.token.filter(|_| self.resource.fenced) else { return true };
        let newest = self.fences.entry(hold.key).or_default();
        *newest = token.max(*newest);
        token == *newest
    }

    fn read(&mut self, hold: &Attempt) {
        if self.passes_fence(hold) && !self.done.contains(&hold.key) {
            let open = self.open.entry(hold.key).or_default();
            open.readers += 1;
            self.reads.insert(hold.entry, open.version);
        }
    }

    /// Ends a hold's use of the resource. Returns the write that it overwrote without having read it.
    fn finish(&mut self, write: Write, is_written: bool) -> Option<Write> {
        let hold = &write.hold;
        self.saw_write |= is_written;
        let read = self.reads.remove(&hold.entry)?;
        let accepted = is_written && self.passes_fence(hold);
        if accepted && self.resource.kind == ResourceKind::Once {
            self.done.insert(hold.key);
        }
        let Entry::Occupied(mut entry) = self.open.entry(hold.key) else { return None };
        let open = entry.get_mut();
        let overwritten =
            open.last_write.as_deref().copied().filter(|_| accepted && read != open.version);
        open.readers -= 1;
        if open.readers == 0 {
            entry.remove();
        } else if accepted {
            open.version += 1;
            open.last_write = Some(Box::new(write));
        }
        overwritten
    }

    fn commit(&mut self, write: Write, found: &mut Vec<Violation>) {
        let Some(overwritten) = self.finish(write, true) else { return };
        let (first, second) = (overwritten.hold, write.hold);
        let cause = match self.resource.commit_delay {
            Some(_) if first.exit <= second.answered || second.exit <= first.answered => {
                Cause::WriteAfterRelease
            }
            _ => write.overlap.unwrap_or(Cause::Unknown),
        };
        let evidence = StaleWrite {
            holds: [first, second],
            written: [overwritten.at, write.at],
            kind: self.resource.kind,
        };
        found.push(Violation::new(Invariant::NoLostUpdate, write.at, second.key, cause, evidence));
    }

    fn commit_due(&mut self, now: Nanos, found: &mut Vec<Violation>) {
        while let Some(&write) = self.uncommitted.front().filter(|write| write.at <= now) {
            self.uncommitted.pop_front();
            self.commit(write, found);
        }
    }
}

impl Check for NoLostUpdate {
    fn coverage(&self, state: &CheckState) -> Coverage {
        let why = "No hold finished its work, so nothing was written.";
        state.contention.of_exclusion().and(Coverage::given(self.saw_write, why))
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        self.commit_due(at, found);
        let write = |at| Write { hold: *attempt, at, overlap: state.overlap_of(attempt) };
        match (change, self.resource.commit_delay) {
            (Change::Answered(Outcome::Acquired), _) => self.read(attempt),
            (Change::Exited(Ending::Finished), None) => self.commit(write(at), found),
            (Change::Exited(Ending::Finished), Some(_)) => self.saw_write = true,
            (Change::Exited(_), _) | (Change::Released(Release::Cut), Some(_)) => {
                _ = self.finish(write(at), false)
            }
            (Change::Released(_), Some(delay)) if self.reads.contains_key(&attempt.entry) => {
                self.uncommitted.push_back(write(at.saturating_add(nanos(delay))));
            }
            _ => {}
        }
    }

    fn note(&mut self, at: Nanos, note: &Note, _: &CheckState, found: &mut Vec<Violation>) {
        self.commit_due(if *note == Note::Ended { Nanos::MAX } else { at }, found);
        // A transaction dies with its process.
        if let Note::Killed { worker } = *note {
            let (dead, alive) =
                self.uncommitted.drain(..).partition(|write| write.hold.worker == worker);
            self.uncommitted = alive;
            dead.into_iter().for_each(|write| _ = self.finish(write, false));
        }
    }
}

/// The first wrote after the second had read.
struct StaleWrite {
    holds: [Attempt; 2],
    written: [Nanos; 2],
    kind: ResourceKind,
}

impl Evidence for StaleWrite {
    fn holds(&self) -> &[Attempt] {
        &self.holds
    }

    fn lines(&self, wording: &Wording<'_>) -> Vec<String> {
        let (Wording { names, key, .. }, [overwritten, writer]) = (wording, &self.holds);
        let (first, second) = (names.owner(overwritten), names.owner(writer));
        let [read, wrote, overwrote] =
            [writer.answered, self.written[0], self.written[1]].map(|at| names.moment(at));
        match self.kind {
            ResourceKind::Counter => vec![
                format!("{second} read key {key}'s resource at {read}."),
                format!("{first} wrote it at {wrote}."),
                format!("{second} wrote over that at {overwrote}, from its stale read."),
            ],
            ResourceKind::Once => vec![
                format!("{second} found key {key}'s work not yet done at {read}."),
                format!("{first} finished it at {wrote}."),
                format!("{second} finished it too at {overwrote}, so it was done twice."),
            ],
        }
    }

    fn diagnose(&self, _: &Violation, _: &Blame<'_>) -> Option<Diagnosis> {
        // It takes an overlap, which is seen as such, or a late commit, which is the application's doing.
        None
    }
}

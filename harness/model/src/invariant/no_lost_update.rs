//! `no_lost_update`: the protected resource accepts no write made from a stale read.
//!
//! The resource is modelled: each hold reads it at `enter` and writes it at `exit`.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::{Evidence, Violation, Wording};
use crate::attempt::{Attempt, Change, Ending, Outcome};
use crate::cause::Cause;
use crate::diagnosis::{Blame, Diagnosis};
use crate::history::{Client, Key};
use crate::settings::{Resource, ResourceKind};
use crate::time::Nanos;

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
    /// The version that each of those holds read.
    reads: FxHashMap<Client, u64>,
    /// The newest token that a fenced resource has seen.
    fences: FxHashMap<Key, u64>,
    /// The keys of a `once` resource whose work is done.
    done: FxHashSet<Key>,
    saw_write: bool,
}

#[derive(Default)]
struct Open {
    readers: usize,
    version: u64,
    last_writer: Option<Box<Attempt>>,
}

impl NoLostUpdate {
    pub fn new(resource: Resource) -> Self {
        Self {
            resource,
            open: FxHashMap::default(),
            reads: FxHashMap::default(),
            fences: FxHashMap::default(),
            done: FxHashSet::default(),
            saw_write: false,
        }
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
            self.reads.insert(hold.client, open.version);
        }
    }

    /// Returns the hold whose write this one overwrote without having read it.
    fn write(&mut self, hold: &Attempt, ending: Ending) -> Option<Attempt> {
        self.saw_write |= ending == Ending::Finished;
        let read = self.reads.remove(&hold.client)?;
        let accepted = ending == Ending::Finished && self.passes_fence(hold);
        if accepted && self.resource.kind == ResourceKind::Once {
            self.done.insert(hold.key);
        }
        let Entry::Occupied(mut entry) = self.open.entry(hold.key) else { return None };
        let open = entry.get_mut();
        let overwritten =
            open.last_writer.as_deref().copied().filter(|_| accepted && read != open.version);
        open.readers -= 1;
        if open.readers == 0 {
            entry.remove();
        } else if accepted {
            open.version += 1;
            open.last_writer = Some(Box::new(*hold));
        }
        overwritten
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
        match change {
            Change::Answered(Outcome::Acquired) => self.read(attempt),
            Change::Exited(ending) => {
                found.extend(self.write(attempt, ending).map(|overwritten| {
                    let cause = state.overlap_of(attempt).unwrap_or(Cause::Unknown);
                    Violation::new(
                        Invariant::NoLostUpdate,
                        at,
                        attempt.key,
                        cause,
                        StaleWrite([overwritten, *attempt]),
                    )
                }))
            }
            _ => {}
        }
    }
}

/// The first wrote after the second had read.
struct StaleWrite([Attempt; 2]);

impl Evidence for StaleWrite {
    fn holds(&self) -> &[Attempt] {
        &self.0
    }

    fn lines(&self, wording: &Wording<'_>) -> Vec<String> {
        let (Wording { names, key, .. }, [overwritten, writer]) = (wording, &self.0);
        vec![
            format!(
                "{} read key {key}'s resource at {}.",
                names.owner(writer),
                names.moment(writer.answered)
            ),
            format!("{} wrote it at {}.", names.owner(overwritten), names.moment(overwritten.exit)),
            format!(
                "{} wrote over that at {}, from its stale read.",
                names.owner(writer),
                names.moment(writer.exit)
            ),
        ]
    }

    fn diagnose(&self, _: &Violation, _: &Blame<'_>) -> Option<Diagnosis> {
        // It takes an overlap, and a repeated token if the resource is fenced. Both are seen as such.
        None
    }
}

//! `verified`: the user's own `verify` finds an app's data right.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::{Evidence, Violation, Wording};
use crate::attempt::{Attempt, Change};
use crate::cause::Cause;
use crate::diagnosis::{Blame, Diagnosis, Flaw};
use crate::history::{HoldEnd, HoldId, Key, LockEvent, Note};
use crate::time::Nanos;

pub const DECLARATION: Declaration = Declaration {
    broken_when: "An [app](app.md#the-verdict)'s `verify` finds the data wrong",
    tested_when: "It ran, and a lock was refused or was granted again after its lease had ended",
    headline: "The data is wrong",
    kept: "kept its data right",
    scope: Scope::Data,
    for_run: |setup, _| {
        let has_verify = setup.app.as_ref()?.verify.is_some();
        has_verify.then(|| Box::<Verified>::default() as _)
    },
    for_log: || None,
};

const EXPIRED_LIMIT: usize = 10_000;

#[derive(Default)]
struct Verified {
    has_run: bool,
    was_contended: bool,
    /// The names of the open holds and of the expired ones, until there is contention.
    open: FxHashMap<HoldId, Arc<str>>,
    expired: FxHashSet<Arc<str>>,
}

impl Check for Verified {
    fn change(&mut self, _: Nanos, _: Change, _: &Attempt, _: &CheckState, _: &mut Vec<Violation>) {
    }

    fn note(&mut self, at: Nanos, note: &Note, _: &CheckState, found: &mut Vec<Violation>) {
        match note {
            Note::Lock { event, .. } if !self.was_contended => self.follow(event),
            Note::Verified { is_right, output, .. } => {
                self.has_run = true;
                // Only the user knows what the output means, so no cause is given.
                let wrong = || {
                    Violation::new(
                        Invariant::Verified,
                        at,
                        Key::MAX,
                        Cause::Unknown,
                        Said(output.clone()),
                    )
                };
                found.extend((!is_right).then(wrong));
            }
            _ => {}
        }
    }

    fn coverage(&self, _: &CheckState) -> Coverage {
        Coverage::given(self.has_run, "`verify` gave no verdict.").and(Coverage::given(
            self.was_contended,
            "No lock was ever wanted twice at once, so the app would have passed with no lock. \
             Raise `key_repeat` or `workers`, or lower `keys`.",
        ))
    }
}

impl Verified {
    fn follow(&mut self, event: &LockEvent) {
        match event {
            LockEvent::Granted { hold, lock, .. } => {
                self.was_contended = self.expired.contains(&lock.key);
                self.open.insert(*hold, lock.key.clone());
            }
            LockEvent::Refused { .. } | LockEvent::Ended { how: HoldEnd::Withdrawn, .. } => {
                self.was_contended = true
            }
            LockEvent::Ended { hold, how } => {
                let is_kept = *how == HoldEnd::Expired && self.expired.len() < EXPIRED_LIMIT;
                self.expired.extend(self.open.remove(hold).filter(|_| is_kept));
            }
            _ => {}
        }
    }
}

struct Said(String);

impl Evidence for Said {
    fn lines(&self, _: &Wording<'_>) -> Vec<String> {
        match self.0.as_str() {
            "" => vec!["`verify` exited with 1, and printed nothing.".into()],
            output => output.lines().map(String::from).collect(),
        }
    }

    fn diagnose(&self, _: &Violation, _: &Blame<'_>) -> Option<Diagnosis> {
        Some(Flaw::WrongData.into())
    }
}

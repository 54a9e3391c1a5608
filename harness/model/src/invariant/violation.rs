//! One violation of an invariant, and what shows it.

use std::rc::Rc;

use super::Invariant;
use crate::attempt::Attempt;
use crate::cause::Cause;
use crate::diagnosis::{Blame, Diagnosis};
use crate::history::Key;
use crate::time::{Nanos, show};

#[derive(Clone)]
pub struct Violation {
    pub invariant: Invariant,
    pub at: Nanos,
    pub key: Key,
    pub cause: Cause,
    pub(crate) evidence: Rc<dyn Evidence>,
}

impl Violation {
    pub(super) fn new(
        invariant: Invariant,
        at: Nanos,
        key: Key,
        cause: Cause,
        evidence: impl Evidence + 'static,
    ) -> Self {
        Self { invariant, at, key, cause, evidence: Rc::new(evidence) }
    }

    /// The holds that it is about, the one at fault last.
    pub fn holds(&self) -> &[Attempt] {
        self.evidence.holds()
    }
}

/// What was seen to go wrong.
pub(crate) trait Evidence {
    fn holds(&self) -> &[Attempt] {
        &[]
    }

    /// What happened, in plain sentences.
    fn lines(&self, wording: &Wording<'_>) -> Vec<String>;

    /// What `explore` makes of it. Nothing, if it only follows from another violation.
    fn diagnose(&self, violation: &Violation, blame: &Blame<'_>) -> Option<Diagnosis>;
}

/// What the people who read a result call its owners, keys and moments.
pub trait Names {
    fn owner(&self, attempt: &Attempt) -> String;
    fn key(&self, key: Key) -> String;
    fn moment(&self, at: Nanos) -> String;
}

pub struct Wording<'a> {
    pub names: &'a dyn Names,
    pub key: &'a str,
    /// The violation's holds, with all that became known of them later.
    pub holds: &'a [Attempt],
}

impl Wording<'_> {
    /// Of two holds that overlap.
    pub(super) fn overlap(&self) -> Vec<String> {
        let (Self { names, key, .. }, holder, entrant) = (self, &self.holds[0], &self.holds[1]);
        let (from, until) = (names.moment(holder.answered), names.moment(holder.exit));
        let shared = show(holder.exit.min(entrant.exit).saturating_sub(entrant.answered));
        let entered = names.moment(entrant.answered);
        vec![
            format!("{} held key {key} from {from} to {until}.", names.owner(holder)),
            format!(
                "{} entered at {entered}, and both held it for {shared}.",
                names.owner(entrant)
            ),
        ]
    }
}

//! `bounded_wait`: a `try_lock` returns within its wait and a tolerance, pauses aside, and does not
//! say "busy" well before its wait is over.

use std::time::Duration;

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::{Evidence, Violation, Wording};
use crate::attempt::{Attempt, Change, Outcome};
use crate::cause::Cause;
use crate::diagnosis::{Blame, Diagnosis, Flaw};
use crate::history::Note;
use crate::settings::Acquire;
use crate::setup::Setup;
use crate::time::{Nanos, Window, nanos, show};

pub const DECLARATION: Declaration = Declaration {
    broken_when: "A `try_lock` returns later than its wait plus `gate.wait_tolerance`, or says \"busy\" well before its wait is over",
    tested_when: "A `try_lock` met another client or a fault",
    headline: "A try_lock did not keep to its wait",
    kept: "always kept to its wait",
    scope: Scope::Client,
    for_run: |setup, _| match setup.lock.acquire {
        Acquire::TryLock { wait } => Some(Box::new(BoundedWait::new(setup, wait))),
        Acquire::Lock => None,
    },
    for_log: || None,
};

/// A refusal may come a tenth of the wait early, or this much if that is more.
const EARLY_TOLERANCE: Duration = Duration::from_millis(250);

struct BoundedWait {
    wait: Nanos,
    /// The wait plus the tolerance.
    limit: Nanos,
    /// For each worker, how soon it may refuse.
    earliest: Vec<Nanos>,
    saw_fault: bool,
}

impl BoundedWait {
    fn new(setup: &Setup, wait: Duration) -> Self {
        let lock = &setup.lock;
        // A lock that polls may stop when its next try would come too late.
        let slack =
            EARLY_TOLERANCE.max(wait / 10).saturating_add(lock.retry_delay().unwrap_or_default());
        let earliest =
            |worker| nanos(wait.saturating_sub(slack).min(lock.tries_last(worker).unwrap_or(wait)));
        Self {
            wait: nanos(wait),
            limit: nanos(wait + setup.wait_tolerance),
            earliest: (0..setup.load.workers).map(earliest).collect(),
            saw_fault: false,
        }
    }
}

impl Check for BoundedWait {
    fn coverage(&self, state: &CheckState) -> Coverage {
        Coverage::given(
            state.contention.between_clients || self.saw_fault,
            "No `try_lock` met a busy key or a fault.",
        )
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        let Change::Answered(outcome) = change else { return };
        // From the call, not from when it was due: a queue in front of the lock is not its doing.
        let wait = Window { from: attempt.asked, until: at };
        let mut report = |cause, is_late, bound| {
            let evidence = MissedWait { attempt: *attempt, is_late, bound };
            found.push(Violation::new(Invariant::BoundedWait, at, attempt.key, cause, evidence));
        };
        if outcome == Outcome::Refused && wait.length() < self.earliest[attempt.worker] {
            report(Cause::GaveUpEarly, false, self.wait);
        } else if wait.length() > self.limit {
            let paused =
                state.causes.timeline().map_or(0, |timeline| timeline.paused(attempt.worker, wait));
            let excess = wait.length().saturating_sub(paused).saturating_sub(self.limit);
            if excess > 0 {
                report(state.causes.of_late_return(attempt, excess), true, self.limit);
            }
        }
    }

    fn note(&mut self, _: Nanos, note: &Note, _: &CheckState, _: &mut Vec<Violation>) {
        self.saw_fault |= matches!(note, Note::FaultHealed { touched: 1.., .. });
    }
}

struct MissedWait {
    attempt: Attempt,
    is_late: bool,
    /// The limit that it was later than, or the wait that it cut short.
    bound: Nanos,
}

impl Evidence for MissedWait {
    fn lines(&self, wording: &Wording<'_>) -> Vec<String> {
        let (Wording { names, key, .. }, attempt) = (wording, &self.attempt);
        let (waited, bound) = (show(attempt.answered - attempt.asked), show(self.bound));
        vec![
            format!(
                "{} called try_lock on key {key} at {}.",
                names.owner(attempt),
                names.moment(attempt.asked)
            ),
            match self.is_late {
                true => format!(
                    "It had no answer for {waited}; its wait and the tolerance allow {bound}."
                ),
                false => format!(
                    "It was told that the lock was busy after {waited} of a wait of {bound}."
                ),
            },
        ]
    }

    fn diagnose(&self, violation: &Violation, _: &Blame<'_>) -> Option<Diagnosis> {
        Some(match violation.cause {
            excuse @ (Cause::MachineStalled | Cause::WorkerBlocked) => excuse.into(),
            _ => Flaw::DeadlineMissed.into(),
        })
    }
}

//! `lease_kept`: no owner comes back, to renew or release, after its lock has ended.

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::{Evidence, Violation, Wording};
use crate::attempt::{Attempt, Change, NOT_YET};
use crate::diagnosis::{Blame, Diagnosis};
use crate::history::{HoldEnd, LockEvent, Note, Return, worker_named};
use crate::time::{Nanos, show};

pub const DECLARATION: Declaration = Declaration {
    broken_when: "An owner comes back to renew or release after its lock has ended. Counted once for each hold",
    tested_when: "A [watch](watch.md) or an [app](app.md) saw a release that named its owner",
    headline: "A holder outlived its lease",
    kept: "kept every lease",
    scope: Scope::Traffic,
    for_run: |_, _| Some(Box::<LeaseKept>::default()),
    for_log: || Some(Box::<LeaseKept>::default()),
};

#[derive(Default)]
struct LeaseKept {
    saw_owner: bool,
}

impl Check for LeaseKept {
    fn change(&mut self, _: Nanos, _: Change, _: &Attempt, _: &CheckState, _: &mut Vec<Violation>) {
    }

    fn note(&mut self, _: Nanos, note: &Note, state: &CheckState, found: &mut Vec<Violation>) {
        match *note {
            Note::Lock { event: LockEvent::Ended { how: HoldEnd::Released, .. }, .. } => {
                self.saw_owner = true
            }
            Note::Lock { when, event: LockEvent::Returned(ref returned) } => {
                let cause = state.causes.of_return(returned, when);
                let hold = Attempt {
                    worker: worker_named(&returned.client).unwrap_or_default(),
                    key: returned.hold,
                    entry: returned.hold,
                    answered: returned.granted,
                    lost: NOT_YET,
                    exit: when,
                    ..Attempt::default()
                };
                let evidence = Outlived([hold], (**returned).clone());
                found.push(Violation::new(Invariant::LeaseKept, when, hold.key, cause, evidence));
            }
            _ => {}
        }
    }

    fn coverage(&self, _: &CheckState) -> Coverage {
        Coverage::given(
            self.saw_owner,
            "No release named its owner, so a holder that came back late could not be told from another client.",
        )
    }
}

/// The hold, which ends when its owner came back.
struct Outlived([Attempt; 1], Return);

impl Evidence for Outlived {
    fn holds(&self) -> &[Attempt] {
        &self.0
    }

    fn lines(&self, Wording { names, key, .. }: &Wording<'_>) -> Vec<String> {
        let Self([hold], Return { client, granted, ended, how, successor, .. }) = self;
        let end = match how {
            HoldEnd::Expired => "Its lease ran out",
            HoldEnd::Deleted => "Another connection deleted the key",
            HoldEnd::Flushed => "The database was flushed",
            _ => "The key was found gone",
        };
        vec![
            format!("{client} was granted {key} at {}.", names.moment(*granted)),
            format!(
                "{end} after {}, and the holder came back {} later.",
                show(ended.saturating_sub(*granted)),
                show(hold.exit.saturating_sub(*ended))
            ),
            match successor {
                Some((other, at)) => {
                    format!(
                        "Meanwhile {other} had been granted the lock, at {}.",
                        names.moment(*at)
                    )
                }
                None => "Nobody else had been granted the lock meanwhile.".into(),
            },
        ]
    }

    fn diagnose(&self, violation: &Violation, blame: &Blame<'_>) -> Option<Diagnosis> {
        (!blame.has_verify()).then(|| violation.cause.into())
    }
}

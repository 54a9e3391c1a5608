//! The checker: one fold for each invariant, over attempts in the order of their stamps.

mod violations;

use std::collections::BTreeMap;

pub use violations::Violations;

use crate::attempt::{Attempt, Change};
use crate::cause::{Cause, Causes};
use crate::history::Note;
use crate::invariant::{Check, CheckState, Clocks, Coverage, Invariant, Skew, Violation};
use crate::scenario::Variant;
use crate::time::Nanos;
use crate::timeline::Timeline;

pub type Checks = BTreeMap<Invariant, Box<dyn Check>>;

pub struct Checker {
    state: CheckState,
    checks: Vec<(Invariant, Box<dyn Check>)>,
    /// What the checks have just found.
    found: Vec<Violation>,
    violations: Violations,
    /// A log has no asks, so only its reader can tell what it tested.
    log_coverage: Option<Coverage>,
}

/// The checks that apply to a run of this variant.
pub fn checks_of(variant: &Variant) -> Checks {
    let setup = variant.setup();
    let check = |invariant: Invariant| {
        let is_expected = variant.gate.expect_violated.contains(&invariant);
        Some((invariant, (invariant.declaration().for_run)(&setup, is_expected)?))
    };
    Invariant::of_run(variant.app.is_some()).filter_map(check).collect()
}

/// The checks that need no scenario: those of a server's traffic, or else those of a log.
fn unplanned_checks(is_traffic: bool) -> Checks {
    let invariants = Invariant::all().filter(|one| one.is_of_traffic() == is_traffic);
    invariants.filter_map(|one| Some((one, (one.declaration().for_log)()?))).collect()
}

impl Checker {
    pub fn for_run(checks: Checks, clocks: Box<dyn Clocks>, timeline: Timeline) -> Self {
        let workers = timeline.setup.load.workers;
        Self::new(checks, CheckState::new(clocks, Causes::new(timeline), workers))
    }

    /// For bare holds, whose stamps may differ from each other's by up to `skew`.
    /// Each must have its `exit` already when it enters.
    pub fn for_log(skew: Nanos) -> Self {
        let state = CheckState::new(Box::new(Skew(skew)), Causes::default(), 0);
        Self { log_coverage: Some(Coverage::Tested), ..Self::new(unplanned_checks(false), state) }
    }

    /// For the notes of a watch.
    pub fn for_traffic() -> Self {
        Self::new(unplanned_checks(true), CheckState::new(Box::new(Skew(0)), Causes::default(), 0))
    }

    pub fn has_check(&self, invariant: Invariant) -> bool {
        self.checks.iter().any(|(own, _)| *own == invariant)
    }

    /// Whether it judges an app.
    pub fn has_app(&self) -> bool {
        self.state.causes.timeline().is_some_and(|timeline| timeline.setup.app.is_some())
    }

    fn new(checks: Checks, state: CheckState) -> Self {
        let checks = checks.into_iter().collect();
        Self {
            state,
            checks,
            found: Vec::new(),
            violations: Violations::default(),
            log_coverage: None,
        }
    }

    /// For a log that could not have broken any invariant.
    pub fn leave_untested(&mut self, why: &'static str) {
        self.log_coverage = Some(Coverage::Untested(why));
    }

    pub fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        tell: impl FnMut(&Violation),
    ) {
        self.state.before_checks(change, attempt);
        for (_, check) in &mut self.checks {
            check.change(at, change, attempt, &self.state, &mut self.found);
        }
        self.take_found(tell);
        self.violations.follow(change, attempt);
        self.state.after_checks(at, change, attempt);
    }

    pub fn note(&mut self, at: Nanos, note: &Note, tell: impl FnMut(&Violation)) {
        self.state.causes.note(at, note);
        for (_, check) in &mut self.checks {
            check.note(at, note, &self.state, &mut self.found);
        }
        self.take_found(tell);
        // Only the whole run shows whether the lock kept other workers out.
        if *note == Note::Ended
            && (self.state.causes.rules_out_shared_owner()
                || self.between_workers() != Coverage::Tested)
        {
            self.violations.withdraw(Cause::SharedOwner);
        }
    }

    pub fn violations(&self) -> &Violations {
        &self.violations
    }

    pub fn causes(&self) -> &Causes {
        &self.state.causes
    }

    /// Whether this history gave the invariant a chance to break.
    pub fn coverage(&self, invariant: Invariant) -> Coverage {
        let check = self.checks.iter().find(|(own, _)| *own == invariant);
        match check.map(|(_, check)| check.coverage(&self.state)) {
            None | Some(Coverage::Irrelevant) => Coverage::Irrelevant,
            Some(coverage) => self.log_coverage.unwrap_or(coverage),
        }
    }

    /// The same, for the part of `mutual_exclusion` that is between processes.
    pub fn between_workers(&self) -> Coverage {
        match self.log_coverage {
            Some(_) => Coverage::Irrelevant,
            None => self.state.contention.of_exclusion_between_workers(),
        }
    }

    fn take_found(&mut self, mut tell: impl FnMut(&Violation)) {
        for violation in self.found.drain(..) {
            tell(&violation);
            self.violations.add(violation);
        }
    }
}

//! Looks on as a trial is judged, and sums up what it showed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::space::{FAILING_WORK, SLOW_WORK, slow_hold};
use super::stuck::{IdleTail, patience};
use crate::attempt::{Attempt, Change, Ending, Release};
use crate::diagnosis::{Blame, Diagnosis, EndedHold, Flaw};
use crate::history::Note;
use crate::invariant::{Invariant, Scope, Violation};
use crate::judge::{Judge, Observer};
use crate::result::{VariantResult, Verdict};
use crate::scenario::Variant;
use crate::time::{Nanos, nanos, show};

/// What a scenario's gate catches a flaw by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Criterion {
    Of(Invariant),
    /// A threshold on that figure.
    StuckMax,
}

impl fmt::Display for Criterion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Of(invariant) => invariant.fmt(formatter),
            Self::StuckMax => formatter.write_str("stuck_max"),
        }
    }
}

/// What one trial showed.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The first of each diagnosis and criterion, in the order of their diagnoses.
    pub violations: Vec<TrialViolation>,
    pub violated: BTreeSet<Invariant>,
    /// The kinds of fault that touched something.
    pub applied: BTreeSet<&'static str>,
    pub acquired: u64,
    pub inconclusive_reasons: Vec<String>,
    /// It ended with nobody served for most of a ttl, but too soon to call the lock stuck.
    pub may_be_stuck: bool,
}

#[derive(Clone, Debug)]
pub struct TrialViolation {
    pub diagnosis: Diagnosis,
    pub criterion: Criterion,
    /// How long the load had to run for it.
    pub after: Nanos,
    pub lines: Vec<String>,
}

/// Keeps every hold and violation, which a trial's few seconds bound.
pub struct TrialObserver {
    variant: Variant,
    idle_tail: IdleTail,
    started: Nanos,
    violations: Vec<Violation>,
    holds: Vec<EndedHold>,
    /// By entry.
    failed: BTreeSet<u64>,
    inconclusive_reasons: Vec<String>,
}

impl Observer for TrialObserver {
    fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        self.idle_tail.change(at, change);
        match change {
            Change::Exited(Ending::Failed) => _ = self.failed.insert(attempt.entry),
            Change::Released(release) => self.holds.push(EndedHold {
                hold: *attempt,
                released: if release == Release::Kept { attempt.exit } else { at },
                was_abandoned_on_failure: release == Release::Kept
                    && self.failed.contains(&attempt.entry),
            }),
            _ => {}
        }
    }

    fn note(&mut self, at: Nanos, note: &Note) {
        self.idle_tail.note(at, note, &self.variant);
        match note {
            Note::Started => self.started = at,
            Note::Inconclusive { text } => self.inconclusive_reasons.push(text.clone()),
            _ => {}
        }
    }

    fn violation(&mut self, violation: &Violation) {
        self.violations.push(violation.clone());
    }
}

impl TrialObserver {
    pub fn new(variant: &Variant) -> Self {
        Self {
            variant: variant.clone(),
            idle_tail: IdleTail::default(),
            started: 0,
            violations: Vec::new(),
            holds: Vec::new(),
            failed: BTreeSet::new(),
            inconclusive_reasons: Vec::new(),
        }
    }

    /// `judge` has judged the same history.
    pub fn conclude(self, judge: &Judge) -> Observation {
        let (result, blame) = (&judge.result(), Blame::new(judge.timeline(), &self.holds));
        // The run was void.
        if result.setting.is_none() {
            return Observation {
                inconclusive_reasons: result.reasons.clone(),
                ..Observation::default()
            };
        }
        let mut violations = BTreeMap::new();
        for violation in &self.violations {
            let Some(diagnosis) = violation.evidence.diagnose(violation, &blame) else { continue };
            let sum_up = || self.sum_up(violation, diagnosis, &blame, result);
            violations
                .entry((diagnosis, Criterion::Of(violation.invariant)))
                .or_insert_with(sum_up);
        }
        violations.extend(self.stuck(result).map(|one| ((one.diagnosis, one.criterion), one)));
        let faults = self.variant.faults.iter().zip(&result.faults);
        let touched =
            faults.filter(|(_, result)| result.occurrences.iter().any(|one| one.touched > 0));
        let overran = |ended: &EndedHold| ended.hold.exit - ended.hold.answered > self.ttl();
        let is_slow = self.variant.load.hold == slow_hold(self.variant.lock.expiry.ttl());
        let work = [
            (FAILING_WORK, !self.failed.is_empty()),
            (SLOW_WORK, is_slow && self.holds.iter().any(overran)),
        ];
        let work = work.into_iter().filter_map(|(name, happened)| happened.then_some(name));
        Observation {
            violations: violations.into_values().collect(),
            violated: self.violations.iter().map(|violation| violation.invariant).collect(),
            applied: touched.map(|(fault, _)| fault.kind.name()).chain(work).collect(),
            acquired: result.figures.acquired,
            may_be_stuck: self.variant.app.is_none()
                && (self.ttl() * 3 / 4..nanos(patience(&self.variant)))
                    .contains(&self.idle_tail.length),
            inconclusive_reasons: match result.verdict {
                Verdict::Inconclusive if result.app.is_some() => result.reasons.clone(),
                _ => self.inconclusive_reasons,
            },
        }
    }

    /// The figure must agree, since only it knows that live clients wanted the lock all that time.
    fn stuck(&self, result: &VariantResult) -> Option<TrialViolation> {
        let patience = patience(&self.variant);
        let is_stuck = self.idle_tail.length >= nanos(patience)
            && result.figures.stuck_max_ms? >= patience.as_millis() as f64;
        is_stuck.then(|| TrialViolation {
            diagnosis: Flaw::Stuck.into(),
            criterion: Criterion::StuckMax,
            after: (self.idle_tail.since + nanos(patience)).saturating_sub(self.started),
            lines: vec![format!(
                "Clients waited, and none entered in the {} from the last fault or hold to the end.",
                show(self.idle_tail.length)
            )],
        })
    }

    fn sum_up(
        &self,
        violation: &Violation,
        diagnosis: Diagnosis,
        blame: &Blame<'_>,
        result: &VariantResult,
    ) -> TrialViolation {
        let Violation { invariant, at, key, .. } = *violation;
        let told =
            result.evidence.iter().find(|told| (told.invariant, told.at_ns) == (invariant, at));
        let mut lines = told.map(|told| told.lines.clone()).unwrap_or_default();
        if let Some(app) = result.app.as_ref().filter(|_| invariant == Invariant::Verified) {
            lines = app.lines().collect();
        }
        if let ([holder, entrant], Diagnosis::Flaw(Flaw::ReleasedByAnother)) =
            (violation.holds(), diagnosis)
        {
            lines.extend(blame.late_release_line(holder, entrant));
        }
        let moment = match (violation.holds().last(), blame.last_hold(key)) {
            (Some(entrant), _) => entrant.answered,
            (None, Some(last)) if invariant.declaration().scope == Scope::Servers => last.hold.exit,
            (None, _) => at,
        };
        TrialViolation {
            diagnosis,
            criterion: Criterion::Of(invariant),
            after: moment.saturating_sub(self.started),
            lines,
        }
    }

    fn ttl(&self) -> Nanos {
        nanos(self.variant.lock.expiry.ttl())
    }
}

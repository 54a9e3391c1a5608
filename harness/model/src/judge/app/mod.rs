//! What a history shows of an app: its locks as its traffic has them, its jobs, and their story.

mod story;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use story::Story;

use super::Observer;
use super::faults::{FaultEvidence, SeenHold};
use crate::attempt::Outcome;
use crate::cause::Cause;
use crate::check::Checker;
use crate::gate::NOTHING_ACQUIRED;
use crate::history::{HoldEnd, HoldId, LockEvent, Note, worker_named};
use crate::invariant::{Coverage, Invariant, Names};
use crate::result::{Figures, JobFigures, VariantResult, Verdict};
use crate::scenario::{App, Variant};
use crate::stats::Stats;
use crate::time::{Nanos, Window};
use crate::traffic::{self, Locks, Measure};

/// More than the checker keeps as evidence.
const RETURNS_KEPT: usize = 1000;

pub struct AppEvidence {
    app: App,
    locks: Locks,
    jobs: JobFigures,
    errors: u64,
    has_succeeded: bool,
    story: Story,
    /// The lock and the client of each hold whose owner came back late.
    returns: FxHashMap<HoldId, (Arc<str>, Arc<str>)>,
}

/// Passes the measures of all families on alike.
struct Relay<'a, O>(&'a mut O, &'a mut Stats);

impl<O: Observer> traffic::Observer for Relay<'_, O> {
    fn measure(&mut self, _: usize, _: &str, measure: Measure) {
        self.0.measure(measure);
        if let Measure::Held(length) = measure {
            self.1.held(length);
        }
    }
}

impl AppEvidence {
    pub fn of(variant: &Variant) -> Option<Self> {
        let (locks, jobs, errors, has_succeeded, story, returns) = Default::default();
        Some(Self { app: variant.app.clone()?, locks, jobs, errors, has_succeeded, story, returns })
    }

    /// The names of the lock and the owner in a violation of `lease_kept`.
    pub fn names_of(&self, hold: HoldId) -> (&str, &str) {
        self.returns.get(&hold).map_or(("", ""), |(key, client)| (key, client))
    }

    pub fn note(
        &mut self,
        at: Nanos,
        note: &Note,
        stats: &mut Stats,
        faults: &mut FaultEvidence,
        observer: &mut impl Observer,
    ) -> Result<(), String> {
        let (window, is_measured) = (stats.window(), at >= stats.window().from);
        self.story.note(at, note, &self.locks);
        match *note {
            Note::Lock { when, ref event } => {
                self.follow(when, event, faults, window);
                if !self.app.takes_jobs() && is_measured && at <= window.until {
                    count_attempt(at, event, stats);
                }
            }
            Note::Answered(delivery) => {
                self.has_succeeded |= delivery.answer.is_success();
                if let Some((outcome, wait)) = delivery.measure(at, window) {
                    stats.answered(at, outcome, wait, Some(delivery.worker));
                }
                if is_measured && delivery.due.is_some() {
                    self.jobs.ended += 1;
                    self.jobs.succeeded += u64::from(delivery.answer.is_success());
                    self.errors += u64::from(delivery.answer.is_error());
                    *self.jobs.answers.entry(delivery.answer.to_string()).or_default() += 1;
                }
            }
            Note::Redelivered { .. } => self.jobs.redelivered += u64::from(is_measured),
            _ => {}
        }
        self.locks.is_warming_up = !is_measured;
        self.locks.note(at, note, &mut Relay(observer, stats))
    }

    /// `of_attempts` are the run's own figures, whose attempts are the jobs.
    pub fn figures(&self, of_attempts: Figures) -> Figures {
        let (of_locks, takes_jobs) = (self.locks.figures(), self.app.takes_jobs());
        let per = |count: u64, total: u64| (total > 0).then(|| count as f64 / total as f64);
        Figures {
            duration_s: of_attempts.duration_s,
            throughput: of_attempts.throughput,
            wait_ms: of_attempts.wait_ms.filter(|_| takes_jobs),
            dropped: of_attempts.dropped,
            errors: self.errors,
            error_ratio: per(self.errors, self.jobs.ended),
            commands: of_attempts.commands,
            commands_per_acquire: of_attempts
                .commands
                .and_then(|count| per(count, of_locks.acquired)),
            server_cpu_s: of_attempts.server_cpu_s,
            jobs: takes_jobs.then(|| self.jobs.clone()),
            ..of_locks
        }
    }

    /// Why finding nothing wrong says nothing about the app.
    pub fn inconclusive_reasons(&self, variant: &Variant, checker: &Checker) -> Vec<String> {
        let mut reasons = Vec::new();
        if self.app.takes_jobs() && !self.has_succeeded {
            let answers = self
                .jobs
                .answers
                .iter()
                .map(|(answer, count)| format!(" {count} ended with {answer}."));
            reasons.push(format!(
                "No job succeeded, with a status of 2xx or an exit of 0.{} Check how `[app]` sends jobs, and the workers' logs.",
                String::from_iter(answers)
            ));
        }
        if self.locks.are_none() {
            let cause = match self.app.takes_jobs() {
                true => "Check that the jobs take a lock",
                false => {
                    "With no `request` or `job`, the app was sent no jobs. Check that it takes a lock within `duration`"
                }
            };
            reasons.push(format!(
                "No lock was seen. {cause}, and that its lock's client connects to REDIS_URL."
            ));
        }
        if reasons.is_empty() {
            reasons.extend(self.lack_of_chance(variant, checker));
        }
        reasons
    }

    pub fn complete(&self, result: &mut VariantResult, variant: &Variant, names: &impl Names) {
        if self.locks.are_none() {
            result.reasons.retain(|reason| reason != NOTHING_ACQUIRED);
            result.untested.clear();
        }
        let phases = result
            .faults
            .iter_mut()
            .flat_map(|fault| [&mut fault.before, &mut fault.during, &mut fault.after]);
        phases.flatten().filter(|_| !self.app.takes_jobs()).for_each(|phase| phase.wait_ms = None);
        result
            .periods
            .iter_mut()
            .filter(|_| !self.app.takes_jobs())
            .for_each(|period| period.wait_ms = None);
        self.locks.complete(result);
        // Its data withstood the leases that it lost.
        if self.story.is_right() && result.verdict == Verdict::Pass {
            result.remedies.clear();
        }
        result.app = Some(self.story.tell(result, variant, names));
    }

    fn lack_of_chance(&self, variant: &Variant, checker: &Checker) -> Option<String> {
        let (has_verify, gate) = (self.app.verify.is_some(), &variant.gate);
        let judged_by = if has_verify { Invariant::Verified } else { Invariant::LeaseKept };
        if checker.violations().count(judged_by) > 0 || (has_verify && !self.story.has_verdict()) {
            return None;
        }
        let may_lapse = [&gate.tolerate, &gate.expect_violated]
            .iter()
            .any(|listed| listed.contains(&Invariant::LeaseKept));
        match checker.coverage(judged_by) {
            _ if has_verify && !may_lapse && self.story.had_only_unused_lapses() => Some(
                "A holder outlived its lease, but nobody else was granted that lock meanwhile, so `verify` had \
                 nothing to find. Set `redeliver_after` between the lease and the fault's `for`, or raise `key_repeat`."
                    .into(),
            ),
            _ if !has_verify && !self.locks.gaps().is_empty() => Some(
                "The traffic has a gap, in which a lost lock would not have been seen. Add a `verify`.".into(),
            ),
            Coverage::Untested(why) if !variant.asks_more_than_exclusion() => {
                Some(if has_verify { why.into() } else { format!("{why} Add a `verify`.") })
            }
            _ => self.locks.inconclusive_reason().filter(|_| !has_verify && !may_lapse),
        }
    }

    fn follow(
        &mut self,
        when: Nanos,
        event: &LockEvent,
        faults: &mut FaultEvidence,
        window: Window,
    ) {
        match *event {
            LockEvent::Ended { hold, how } if how != HoldEnd::Withdrawn => {
                let Some(holder) = self.locks.holder(hold) else { return };
                let (worker, during) =
                    (worker_named(&holder.client), Window { from: holder.since, until: when });
                let was_released = matches!(how, HoldEnd::Released | HoldEnd::Deleted);
                faults.see(SeenHold { worker, during, was_released }, window);
            }
            LockEvent::Returned(ref late) => {
                let violation =
                    Measure::Violation(Invariant::LeaseKept, Cause::of_hold_end(late.how));
                self.locks.measure_lock(&late.lock, violation, &mut ());
                if self.returns.len() < RETURNS_KEPT {
                    self.returns.insert(late.hold, (late.lock.key.clone(), late.client.clone()));
                }
            }
            _ => {}
        }
    }
}

/// An app that drives itself has only its grants and refusals to show how a fault changed it.
fn count_attempt(at: Nanos, event: &LockEvent, stats: &mut Stats) {
    match event {
        LockEvent::Granted { client, .. } => {
            stats.answered(at, Outcome::Acquired, 0, worker_named(client))
        }
        LockEvent::Refused { .. } => stats.answered(at, Outcome::Refused, 0, None),
        _ => {}
    }
}

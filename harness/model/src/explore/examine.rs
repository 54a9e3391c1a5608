//! Looks on as a trial is judged, and then says of each violation whose fault it is.
//!
//! The checker's cause is the likeliest story. A flaw needs more: proof that a sound lock, in the same
//! weather, could not have done the same.

use std::collections::{BTreeMap, BTreeSet};

use super::stuck::{Lull, patience};
use super::trouble::{FAILING_WORK, SLOW_WORK, slow_hold};
use super::weather::Weather;
use super::{Breach, Diagnosis};
use crate::attempt::{Attempt, Change, Ending, Release};
use crate::check::{Cause, Finding, Sighting};
use crate::history::{Key, Note};
use crate::invariant::Invariant;
use crate::judge::Observer;
use crate::result::VariantResult;
use crate::scenario::{Expiry, OnLoss, Topology, Variant};
use crate::time::{Nanos, nanos, show};

/// With a ttl up to this, a key that `no_leak` finds a second after the end has been kept alive.
const OUTLIVED_TTL_NS: Nanos = 800_000_000;

/// What one trial showed.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The first of each diagnosis and breach, in the order of their diagnoses.
    pub symptoms: Vec<Symptom>,
    pub violated: BTreeSet<Invariant>,
    /// The kinds of trouble that touched something.
    pub landed: BTreeSet<&'static str>,
    pub acquired: u64,
    pub doubts: Vec<String>,
    /// It ended with nobody served for over a lease, but too soon to call the lock stuck.
    pub may_be_stuck: bool,
}

#[derive(Clone, Debug)]
pub struct Symptom {
    pub diagnosis: Diagnosis,
    pub breach: Breach,
    /// How long the load had to run for it.
    pub after: Nanos,
    pub lines: Vec<String>,
}

/// A hold that is over, release and all.
struct Past {
    hold: Attempt,
    released: Nanos,
    was_abandoned_on_failure: bool,
}

/// Keeps every hold and violation, which a trial's few seconds bound.
pub struct Examiner {
    variant: Variant,
    weather: Weather,
    lull: Lull,
    started: Nanos,
    findings: Vec<Finding>,
    past: Vec<Past>,
    /// By entry.
    failed: BTreeSet<u64>,
    doubts: Vec<String>,
}

impl Observer for Examiner {
    fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        self.lull.change(at, change);
        match change {
            Change::Exited(Ending::Failed) => _ = self.failed.insert(attempt.entry),
            Change::Released(release) => self.past.push(Past {
                hold: *attempt,
                released: if release == Release::Kept { attempt.exit } else { at },
                was_abandoned_on_failure: release == Release::Kept
                    && self.failed.contains(&attempt.entry),
            }),
            _ => {}
        }
    }

    fn note(&mut self, at: Nanos, note: &Note) {
        self.weather.note(at, note);
        self.lull.note(at, note, &self.variant);
        match note {
            Note::Started => self.started = at,
            Note::Doubt { text } => self.doubts.push(text.clone()),
            _ => {}
        }
    }

    fn violation(&mut self, finding: &Finding) {
        self.findings.push(finding.clone());
    }
}

impl Examiner {
    pub fn new(variant: &Variant) -> Self {
        Self {
            variant: variant.clone(),
            weather: Weather::new(variant),
            lull: Lull::default(),
            started: 0,
            findings: Vec::new(),
            past: Vec::new(),
            failed: BTreeSet::new(),
            doubts: Vec::new(),
        }
    }

    /// `result` is the judge's, of the same history.
    pub fn conclude(self, result: &VariantResult) -> Observation {
        let mut symptoms = BTreeMap::new();
        for finding in &self.findings {
            let Some(diagnosis) = self.diagnose(finding) else { continue };
            symptoms
                .entry((diagnosis, Breach::Of(finding.invariant())))
                .or_insert_with(|| self.symptom(diagnosis, finding, result));
        }
        symptoms.extend(self.stuck(result).map(|one| ((one.diagnosis, one.breach), one)));
        let faults = self.variant.faults.iter().zip(&result.faults);
        let touched =
            faults.filter(|(_, result)| result.occurrences.iter().any(|one| one.touched > 0));
        let overran = |past: &Past| past.hold.exit - past.hold.answered > self.ttl();
        let is_slow = self.variant.load.hold == slow_hold(self.variant.lock.expiry.ttl());
        let work = [
            (FAILING_WORK, !self.failed.is_empty()),
            (SLOW_WORK, is_slow && self.past.iter().any(overran)),
        ];
        let work = work.into_iter().filter_map(|(name, happened)| happened.then_some(name));
        Observation {
            symptoms: symptoms.into_values().collect(),
            violated: self.findings.iter().map(Finding::invariant).collect(),
            landed: touched.map(|(fault, _)| fault.kind.name()).chain(work).collect(),
            acquired: result.figures.acquired,
            may_be_stuck: (self.ttl() * 5 / 4..nanos(patience(&self.variant)))
                .contains(&self.lull.length),
            doubts: self.doubts,
        }
    }

    /// The figure must agree, since only it knows that live clients wanted the lock all that time.
    fn stuck(&self, result: &VariantResult) -> Option<Symptom> {
        let patience = patience(&self.variant);
        let is_stuck = self.lull.length >= nanos(patience)
            && result.figures.stuck_max_ms? >= patience.as_millis() as f64;
        is_stuck.then(|| Symptom {
            diagnosis: Diagnosis::Stuck,
            breach: Breach::StuckMax,
            after: (self.lull.since + nanos(patience)).saturating_sub(self.started),
            lines: vec![format!(
                "Clients waited, and none entered in the {} from the last fault or hold to the end.",
                show(self.lull.length)
            )],
        })
    }

    fn diagnose(&self, finding: &Finding) -> Option<Diagnosis> {
        Some(match &finding.sighting {
            // It takes an overlap, and a repeated token if the resource is fenced. Both are seen as such.
            Sighting::StaleWrite { .. } => return None,
            Sighting::Overlap { holder, entrant } => self.of_overlap(holder, entrant),
            Sighting::Untold { holder, entrant } => match self.of_overlap(holder, entrant) {
                flaw @ (Diagnosis::ReleasedByAnother | Diagnosis::TwoHolders) => flaw,
                // Each holder may have had a server that took its release.
                excuse @ (Diagnosis::ServerForgot | Diagnosis::FailedOver)
                    if self.variant.redis.topology != Topology::Single =>
                {
                    excuse
                }
                _ => Diagnosis::LossUntold,
            },
            Sighting::Token { .. } if self.weather.clock_jumped => Diagnosis::ServerForgot,
            Sighting::Token { entrant, .. } => {
                self.stale_entry(entrant).unwrap_or(Diagnosis::TokenFell)
            }
            Sighting::LateReturn { .. } if finding.cause == Cause::MachineStalled => {
                Diagnosis::MachineStalled
            }
            Sighting::LateReturn { .. } => Diagnosis::DeadlineMissed,
            Sighting::Leak { expires: false } => Diagnosis::NoExpiry,
            Sighting::Leak { expires: true } => self.of_expiring_leak(finding.key),
        })
    }

    fn of_overlap(&self, holder: &Attempt, entrant: &Attempt) -> Diagnosis {
        let (weather, lock, at) = (&self.weather, &self.variant.lock, entrant.answered);
        let granted = weather.granted_after(holder).min(weather.granted_after(entrant));
        if let Some(excuse) = weather.upheaval(granted, at).or_else(|| self.stale_entry(entrant)) {
            excuse
        } else if weather.is_within_lease(holder, at) {
            self.late_release(holder, at)
                .map_or(Diagnosis::TwoHolders, |_| Diagnosis::ReleasedByAnother)
        } else if weather.was_frozen(holder, at) {
            Diagnosis::LeaseRanOut
        } else if matches!(lock.expiry, Expiry::Watchdog(_))
            && weather.let_renewals_through(holder, at)
        {
            Diagnosis::WatchdogStopped
        } else if lock.on_loss == OnLoss::Abort {
            Diagnosis::LateSignal
        } else {
            Diagnosis::LeaseRanOut
        }
    }

    /// The excuse of a hold whose lease may have been over before it entered.
    fn stale_entry(&self, entrant: &Attempt) -> Option<Diagnosis> {
        let was_frozen = self.weather.was_frozen(entrant, entrant.answered);
        (!self.weather.is_within_lease(entrant, entrant.answered)).then_some(if was_frozen {
            Diagnosis::LeaseRanOut
        } else {
            Diagnosis::LateGrant
        })
    }

    /// Another's release, under way between the holder's grant and `at`, that outlasted its own lease.
    fn late_release(&self, holder: &Attempt, at: Nanos) -> Option<&Past> {
        let is_renewed = matches!(self.variant.lock.expiry, Expiry::Watchdog(_));
        // A library may give up its own key when a renewal fails.
        if is_renewed && self.weather.was_troubled(holder, at) {
            return None;
        }
        self.past.iter().find(|Past { hold, released, .. }| {
            (hold.key == holder.key && hold.entry < holder.entry)
                && (hold.exit <= at && *released >= self.weather.granted_after(holder))
                && !self.weather.is_within_lease(hold, *released)
                && (!is_renewed || self.weather.was_troubled(hold, *released))
        })
    }

    fn of_expiring_leak(&self, key: Key) -> Diagnosis {
        if self.last_hold(key).is_some_and(|past| past.was_abandoned_on_failure) {
            Diagnosis::NoReleaseOnFailure
        } else if self.weather.upheaval(0, Nanos::MAX).is_some() {
            Diagnosis::ServerForgot
        } else if self.ttl() <= OUTLIVED_TTL_NS || self.weather.was_calm() {
            Diagnosis::KeyLeft
        } else {
            Diagnosis::OrphanExpires
        }
    }

    fn symptom(&self, diagnosis: Diagnosis, finding: &Finding, result: &VariantResult) -> Symptom {
        let invariant = finding.invariant();
        let told = result
            .evidence
            .iter()
            .find(|told| (told.invariant, told.at_ns) == (invariant, finding.at));
        let mut lines = told.map(|told| told.lines.clone()).unwrap_or_default();
        let moment = match &finding.sighting {
            Sighting::Overlap { holder, entrant } | Sighting::Untold { holder, entrant } => {
                let release = self.late_release(holder, entrant.answered);
                lines.extend(
                    release
                        .filter(|_| diagnosis == Diagnosis::ReleasedByAnother)
                        .map(|past| self.tell(past)),
                );
                entrant.answered
            }
            Sighting::Leak { .. } => {
                self.last_hold(finding.key).map_or(finding.at, |past| past.hold.exit)
            }
            _ => finding.at,
        };
        Symptom {
            diagnosis,
            breach: Breach::Of(invariant),
            after: moment.saturating_sub(self.started),
            lines,
        }
    }

    fn tell(&self, Past { hold, released, .. }: &Past) -> String {
        let (held, releasing) = (hold.exit - hold.answered, released - hold.exit);
        if held >= self.ttl() {
            format!(
                "Just before, an earlier owner released after {}, with its lease over: the release does not check the owner.",
                show(held)
            )
        } else {
            format!(
                "An earlier owner's release took {} and outlasted its lease: it does not check the owner and delete in one step.",
                show(releasing)
            )
        }
    }

    fn last_hold(&self, key: Key) -> Option<&Past> {
        self.past.iter().filter(|past| past.hold.key == key).max_by_key(|past| past.hold.entry)
    }

    fn ttl(&self) -> Nanos {
        nanos(self.variant.lock.expiry.ttl())
    }
}

//! Says of a violation whose fault it is.
//!
//! The checker's cause is the likeliest story. A flaw needs more: proof that a sound lock, in the same
//! weather, could not have done the same.

use super::Diagnosis;
use super::weather::Weather;
use crate::attempt::Attempt;
use crate::check::{Cause, Finding, Sighting};
use crate::history::Key;
use crate::scenario::{Expiry, OnLoss, Topology, Variant};
use crate::time::{Nanos, nanos, show};

/// With a ttl up to this, a key that `no_leak` finds a second after the end has been kept alive.
const OUTLIVED_TTL_NS: Nanos = 800_000_000;

/// A hold that is over, release and all.
pub struct Past {
    pub hold: Attempt,
    pub released: Nanos,
    pub was_abandoned_on_failure: bool,
}

pub struct Blame<'a> {
    pub variant: &'a Variant,
    pub weather: &'a Weather,
    pub past: &'a [Past],
}

impl Blame<'_> {
    pub fn diagnose(&self, finding: &Finding) -> Option<Diagnosis> {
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
            Sighting::LateReturn { .. } | Sighting::EarlyRefusal { .. } => {
                Diagnosis::DeadlineMissed
            }
            Sighting::Leak { expires: false } => Diagnosis::NoExpiry,
            Sighting::Leak { expires: true } => self.of_expiring_leak(finding.key),
        })
    }

    fn of_overlap(&self, holder: &Attempt, entrant: &Attempt) -> Diagnosis {
        let (weather, lock, at) = (self.weather, &self.variant.lock, entrant.answered);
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

    /// The words for a late release, if one explains this overlap.
    pub fn tell(&self, holder: &Attempt, entrant: &Attempt) -> Option<String> {
        let Past { hold, released, .. } = self.late_release(holder, entrant.answered)?;
        let (held, releasing) = (hold.exit - hold.answered, released - hold.exit);
        Some(if held >= self.ttl() {
            format!(
                "Just before, an earlier owner released after {}, with its lease over: the release does not check the owner.",
                show(held)
            )
        } else {
            format!(
                "An earlier owner's release took {} and outlasted its lease: it does not check the owner and delete in one step.",
                show(releasing)
            )
        })
    }

    pub fn last_hold(&self, key: Key) -> Option<&Past> {
        self.past.iter().filter(|past| past.hold.key == key).max_by_key(|past| past.hold.entry)
    }

    fn ttl(&self) -> Nanos {
        nanos(self.variant.lock.expiry.ttl())
    }
}

//! Whether a holder's lease ran out before someone else entered, and what let it.

use super::holders::Confirmations;
use super::timeline::{SLACK, Timeline};
use super::{Cause, Suspect};
use crate::attempt::Attempt;
use crate::scenario::{Expiry, OnLoss, Operation, Spread};
use crate::time::{Nanos, Window, nanos};

/// A holder's lease, as it stood when another client entered.
pub struct Lease<'a> {
    pub timeline: &'a Timeline,
    pub holder: &'a Attempt,
    pub confirmed: Confirmations,
    pub now: Nanos,
}

impl Lease<'_> {
    pub fn may_have_run_out(&self) -> bool {
        // A stamp follows its grant or renewal by an unknown time, so count from the one before.
        self.since(self.confirmed.previous.unwrap_or(self.holder.asked)).length()
            >= self.timeline.ttl()
    }

    /// Whether it ends if this much more time passes on the server with no renewal.
    pub fn ends_after(&self, time: Nanos) -> bool {
        let ttl = self.timeline.ttl();
        match self.timeline.variant.lock.expiry {
            Expiry::Lease(_) => self.age().saturating_add(time) >= nearly(ttl),
            Expiry::Watchdog(_) => time >= nearly(ttl / 3 * 2),
        }
    }

    pub fn suspects(&self) -> Vec<Suspect> {
        if !self.may_have_run_out() {
            return Vec::new();
        }
        let suspect = self.caught_frozen().or_else(|| match self.timeline.variant.lock.expiry {
            Expiry::Lease(_) => self.outlived(),
            Expiry::Watchdog(_) => self.unrenewed(),
        });
        let is_first_lease = self.confirmed.previous.is_none();
        let late = late_entry(self.timeline, self.holder, self.now).filter(|_| is_first_lease);
        // Work that outlasts any lease needs no other explanation.
        let blame = |cause| if self.always_outlives() { Cause::LeaseRanOut } else { cause };
        suspect.into_iter().chain(late.map(|cause| Suspect::Possible(blame(cause)))).collect()
    }

    /// The holder would have left in time, but was frozen from then until the other's entry.
    fn caught_frozen(&self) -> Option<Suspect> {
        let (lock, ttl) = (&self.timeline.variant.lock, self.timeline.ttl());
        let by_warning = (lock.on_loss == OnLoss::Abort).then_some(ttl / 10);
        let by_work = (matches!(lock.expiry, Expiry::Lease(_)) && !self.always_outlives())
            .then(|| ttl.saturating_sub(self.work().1));
        let margin = by_warning.max(by_work).filter(|_| self.age() >= nearly(ttl))?.max(1);
        let last = self.since(self.now.saturating_sub(margin + SLACK).max(self.holder.answered));
        let paused = self.timeline.paused(self.holder.worker, last);
        if paused >= nearly(margin) {
            Some(Suspect::Sure(Cause::HolderPaused))
        } else {
            (paused + self.timeline.stalled(last) >= nearly(margin))
                .then_some(Suspect::Possible(Cause::MachineStalled))
        }
    }

    fn outlived(&self) -> Option<Suspect> {
        let ttl = self.timeline.ttl();
        if self.age() >= ttl {
            return Some(Suspect::Sure(Cause::LeaseRanOut));
        }
        (self.age() >= nearly(ttl)).then_some(Suspect::Possible(Cause::LeaseRanOut))
    }

    fn unrenewed(&self) -> Option<Suspect> {
        let (timeline, worker) = (self.timeline, self.holder.worker);
        let window = self.since(self.confirmed.previous.unwrap_or(self.holder.answered));
        let (paused, stalled) = (timeline.paused(worker, window), timeline.stalled(window));
        let blocked = timeline.obstruction(worker, window, Operation::Renew);
        let is_old = self.age() >= nearly(timeline.ttl());
        if self.ends_after(paused) {
            Some(Suspect::Sure(Cause::HolderPaused))
        } else if is_old && self.ends_after(blocked.delay) {
            Some(Suspect::Sure(Cause::RenewalsBlocked))
        } else if stalled > 0 && self.ends_after(stalled + paused + blocked.delay) {
            Some(Suspect::Possible(Cause::MachineStalled))
        } else {
            (is_old && blocked.may_fail).then_some(Suspect::Possible(Cause::RenewalsBlocked))
        }
    }

    fn always_outlives(&self) -> bool {
        let lock = &self.timeline.variant.lock;
        matches!(lock.expiry, Expiry::Lease(ttl) if self.work().0 >= nanos(ttl))
            && lock.on_loss == OnLoss::Continue
    }

    /// The shortest and the longest that a hold is meant to last.
    fn work(&self) -> (Nanos, Nanos) {
        match self.timeline.variant.load.hold {
            Spread::Fixed(length) => (nanos(length), nanos(length)),
            Spread::Uniform { low, high } => (nanos(low), nanos(high)),
            Spread::LogNormal { max: Some(max), .. } => (0, nanos(max)),
            Spread::LogNormal { .. } | Spread::Exponential { .. } => (0, Nanos::MAX),
        }
    }

    fn age(&self) -> Nanos {
        self.since(self.confirmed.latest).length()
    }

    fn since(&self, from: Nanos) -> Window {
        Window { from, until: self.now }
    }
}

/// What may have kept a grant from its client for so long that its lease was over by `now`.
pub fn late_entry(timeline: &Timeline, hold: &Attempt, now: Nanos) -> Option<Cause> {
    let ttl = timeline.ttl();
    let left = ttl.checked_sub(now - hold.answered)?;
    let needed = nearly(left).max(ttl / 10);
    let from = hold.answered.saturating_sub(left + SLACK).max(hold.asked);
    let last = Window { from, until: hold.answered };
    let (paused, stalled) = (timeline.paused(hold.worker, last), timeline.stalled(last));
    let delayed = timeline.obstruction(hold.worker, last, Operation::Acquire).delay;
    if paused >= needed {
        Some(Cause::HolderPaused)
    } else if delayed >= needed {
        Some(Cause::GrantCameLate)
    } else {
        (stalled > 0 && stalled + paused + delayed >= needed).then_some(Cause::MachineStalled)
    }
}

/// Less a tenth, for the time between an event and its stamp.
fn nearly(length: Nanos) -> Nanos {
    length - length / 10
}

//! Whether a holder's lease ran out before someone else entered, and what let it.

use super::Cause;
use super::candidate::Candidate;
use super::holders::Confirmations;
use crate::attempt::Attempt;
use crate::fault::Operation;
use crate::settings::{Expiry, OnLoss};
use crate::time::{Nanos, Window, nanos};
use crate::timeline::{SLACK, Timeline};

/// A holder's lease, as it stood when another client entered.
pub struct Lease<'a> {
    pub timeline: &'a Timeline,
    pub holder: &'a Attempt,
    pub confirmed: Confirmations,
    /// The most that a lease of this worker was seen to have left at a renewal.
    pub seen_margin: Option<Nanos>,
    pub now: Nanos,
}

impl Lease<'_> {
    pub fn may_have_run_out(&self) -> bool {
        // A stamp follows its grant or renewal by an unknown time, so count from the one before.
        self.since(self.confirmed.previous.unwrap_or(self.holder.asked)).length() >= self.ttl()
    }

    /// Whether it ends if this much more time passes on the server with no renewal.
    pub fn ends_after(&self, time: Nanos) -> bool {
        match self.timeline.setup.lock.expiry {
            Expiry::Lease(_) => self.age().saturating_add(time) >= nearly(self.ttl()),
            Expiry::Watchdog(_) => time >= nearly(self.margin()),
        }
    }

    pub fn candidates(&self) -> Vec<Candidate> {
        if !self.may_have_run_out() {
            return Vec::new();
        }
        let candidate = self.caught_frozen().or_else(|| match self.timeline.setup.lock.expiry {
            Expiry::Lease(_) => self.outlived(),
            Expiry::Watchdog(_) => self.unrenewed(),
        });
        let late = self.confirmed.previous.is_none().then(|| self.entered_late(self.holder));
        candidate.into_iter().chain(late.flatten()).collect()
    }

    /// Why this hold may have been granted so long before it entered that its lease is over now.
    pub fn entered_late(&self, hold: &Attempt) -> Option<Candidate> {
        let may_be_over = self.since(hold.asked).length() >= self.ttl();
        let is_within_slack = self.since(hold.answered).length() + SLACK >= self.ttl();
        let late = late_entry(self.timeline, hold, self.now);
        // Work that outlasts any lease needs no other explanation.
        let outlives = self.always_outlives() && may_be_over && (is_within_slack || late.is_some());
        outlives.then_some(Cause::LeaseRanOut).or(late).map(Candidate::Possible)
    }

    /// What the watchdog's own doing explains, when nothing else does.
    pub fn watchdog_failure(&self) -> Option<Cause> {
        let (setup, worker, ttl) = (&self.timeline.setup, self.holder.worker, self.ttl());
        let Expiry::Watchdog(_) = setup.lock.expiry else { return None };
        let blockage = |from| self.timeline.blockage(worker, self.since(from), Operation::Renew);
        // A library that is otherwise sound may give its key up when a renewal fails.
        if setup.lock.driver_of(worker).abilities().is_peer
            && blockage(self.confirmed.latest).may_fail
        {
            return Some(Cause::RenewalsBlocked);
        }
        // Of a driver that reports no renewals, only the end of the first lease is known.
        let is_over =
            self.age() >= nearly(ttl) && (self.seen_margin.is_some() || self.age() <= 2 * ttl);
        let last_half = self.since(self.confirmed.latest + ttl / 2);
        let lost = blockage(last_half.from).delay
            + self.timeline.silent(worker, last_half)
            + self.timeline.paused(worker, last_half);
        let was_free =
            lost < ttl / 10 && !blockage(self.confirmed.latest.saturating_sub(ttl)).may_fail;
        (is_over && was_free).then_some(Cause::NotRenewed)
    }

    /// The holder would have left in time, but was frozen from then until the other's entry.
    fn caught_frozen(&self) -> Option<Candidate> {
        let (timeline, ttl) = (self.timeline, self.ttl());
        let lock = &timeline.setup.lock;
        let by_warning = (lock.on_loss == OnLoss::Abort).then_some(ttl / 10);
        let by_work = (matches!(lock.expiry, Expiry::Lease(_)) && !self.always_outlives())
            .then(|| ttl.saturating_sub(nanos(timeline.setup.load.hold.bounds().1)));
        let margin = by_warning.max(by_work).filter(|_| self.age() >= nearly(ttl))?.max(1);
        let last = self.since(self.now.saturating_sub(margin + SLACK).max(self.holder.answered));
        let paused = timeline.paused(self.holder.worker, last);
        if paused >= nearly(margin) {
            Some(Candidate::Sure(Cause::HolderPaused))
        } else if paused + timeline.stalled(last) >= nearly(margin) {
            Some(Candidate::Possible(Cause::MachineStalled))
        } else {
            // With work that may outlast the lease anyway, a short silence proves nothing.
            let is_blocked =
                timeline.silent(self.holder.worker, last) >= nearly(margin.max(ttl / 10));
            is_blocked.then_some(Candidate::Sure(Cause::WorkerBlocked))
        }
    }

    fn outlived(&self) -> Option<Candidate> {
        if self.age() >= self.ttl() {
            return Some(Candidate::Sure(Cause::LeaseRanOut));
        }
        (self.age() >= nearly(self.ttl())).then_some(Candidate::Possible(Cause::LeaseRanOut))
    }

    fn unrenewed(&self) -> Option<Candidate> {
        let (timeline, worker) = (self.timeline, self.holder.worker);
        let window = self.since(self.confirmed.previous.unwrap_or(self.holder.answered));
        let (paused, stalled) = (timeline.paused(worker, window), timeline.stalled(window));
        let blocked = timeline.blockage(worker, window, Operation::Renew);
        let is_old = self.age() >= nearly(self.ttl());
        if self.ends_after(paused) {
            Some(Candidate::Sure(Cause::HolderPaused))
        } else if is_old && self.ends_after(blocked.delay) {
            Some(Candidate::Sure(Cause::RenewalsBlocked))
        } else if stalled > 0 && self.ends_after(stalled + paused + blocked.delay) {
            Some(Candidate::Possible(Cause::MachineStalled))
        } else if is_old && self.ends_after(timeline.silent(worker, window)) {
            Some(Candidate::Sure(Cause::WorkerBlocked))
        } else {
            (is_old && blocked.may_fail).then_some(Candidate::Possible(Cause::RenewalsBlocked))
        }
    }

    /// What a lease has left when its watchdog renews it.
    fn margin(&self) -> Nanos {
        let declared =
            self.timeline.setup.lock.driver_of(self.holder.worker).abilities().renewal_margin;
        let share = |share: f64| (self.ttl() as f64 * share) as Nanos;
        // A renewal that was held up says little about the next.
        self.seen_margin
            .map_or(share(declared.unwrap_or(2.0 / 3.0)), |seen| seen.max(self.ttl() / 10))
    }

    fn always_outlives(&self) -> bool {
        let setup = &self.timeline.setup;
        matches!(setup.lock.expiry, Expiry::Lease(ttl) if setup.load.hold.bounds().0 >= ttl)
            && setup.lock.on_loss == OnLoss::Continue
    }

    fn ttl(&self) -> Nanos {
        self.timeline.setup.ttl()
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
    let ttl = timeline.setup.ttl();
    let left = ttl.checked_sub(now - hold.answered)?;
    let needed = nearly(left).max(ttl / 10);
    let from = hold.answered.saturating_sub(left + SLACK).max(hold.asked);
    let last = Window { from, until: hold.answered };
    let (paused, stalled) = (timeline.paused(hold.worker, last), timeline.stalled(last));
    let delayed = timeline.blockage(hold.worker, last, Operation::Acquire).delay;
    if paused >= needed {
        Some(Cause::HolderPaused)
    } else if delayed >= needed {
        Some(Cause::GrantCameLate)
    } else if stalled > 0 && stalled + paused + delayed >= needed {
        Some(Cause::MachineStalled)
    } else {
        (timeline.silent(hold.worker, last) >= needed).then_some(Cause::WorkerBlocked)
    }
}

/// Less a tenth, for the time between an event and its stamp.
fn nearly(length: Nanos) -> Nanos {
    length - length / 10
}

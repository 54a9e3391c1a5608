//! Says of a violation whose fault it is.
//!
//! A cause is the likeliest story. A flaw needs more: proof that a sound lock could not have done the same.
//! So wherever the timeline leaves room, this assumes the worst, and the lock gets the benefit.

use std::cmp::Reverse;

use super::{Diagnosis, Flaw};
use crate::attempt::{Attempt, NOT_YET};
use crate::cause::Cause;
use crate::fault::{Fault, Obstacle, Risk};
use crate::history::{Key, Restored};
use crate::settings::{Expiry, OnLoss, Topology};
use crate::time::{Nanos, Window, show};
use crate::timeline::{Obstruction, ServerEvent, ServerEventKind, Timeline};

/// With a ttl up to this, a key that `no_leak` finds a second after the end has been kept alive.
const OUTLIVED_TTL_NS: Nanos = 800_000_000;
const MOST_SLACK_NS: Nanos = 500_000_000;
const WHOLE_RUN: Window = Window { from: 0, until: NOT_YET };

/// A hold that is over, release and all.
pub struct EndedHold {
    pub hold: Attempt,
    pub released: Nanos,
    pub was_abandoned_on_failure: bool,
}

/// Of a history that has ended.
pub struct Blame<'a> {
    timeline: &'a Timeline,
    holds: &'a [EndedHold],
    /// Those that were released after their first lease may have ended.
    overdue: Vec<&'a EndedHold>,
}

/// How something may have held a worker or its replies up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delay {
    /// The worker does not run.
    Frozen,
    /// The replies that it holds up all arrive at its end.
    Blocked,
    /// Any reply in it may be old.
    Slowed,
    /// One command fails at once.
    OneError,
}

impl<'a> Blame<'a> {
    pub fn new(timeline: &'a Timeline, holds: &'a [EndedHold]) -> Self {
        let all = Self { timeline, holds, overdue: Vec::new() };
        let overdue = holds
            .iter()
            .filter(|ended| !all.is_within_lease(&ended.hold, ended.released))
            .collect();
        Self { overdue, ..all }
    }

    pub fn of_overlap(&self, holder: &Attempt, entrant: &Attempt) -> Diagnosis {
        let (lock, at) = (&self.timeline.setup.lock, entrant.answered);
        let held =
            Window { from: self.granted_after(holder).min(self.granted_after(entrant)), until: at };
        let events: Vec<&ServerEvent> = self.timeline.servers.events_in(held).collect();
        let excuse = events.iter().find(|event| !self.was_planned(event)).map(|event| event.kind);
        if let Some(excuse) =
            excuse.map(Cause::of_server_event).or_else(|| self.stale_entry(entrant))
        {
            excuse.into()
        } else if self.is_within_lease(holder, at) {
            match self.late_release(holder, at) {
                Some(_) => Flaw::ReleasedByAnother.into(),
                None if events.is_empty() => Flaw::TwoHolders.into(),
                None => Flaw::UnsafeFailover.into(),
            }
        } else if self.was_frozen(holder, at) {
            Cause::LeaseRanOut.into()
        } else if matches!(lock.expiry, Expiry::Watchdog(_))
            && self.let_renewals_through(holder, at)
        {
            Flaw::WatchdogStopped.into()
        } else if lock.on_loss == OnLoss::Abort {
            Flaw::LateSignal.into()
        } else {
            Cause::LeaseRanOut.into()
        }
    }

    /// Of an overlap of which neither holder was told.
    pub fn of_untold_loss(&self, holder: &Attempt, entrant: &Attempt) -> Diagnosis {
        use Cause::{ClockJumped, Failover, ServerForgot, SplitBrain};
        let has_one_server = self.timeline.setup.redis.topology == Topology::Single;
        match self.of_overlap(holder, entrant) {
            flaw @ Diagnosis::Flaw(
                Flaw::ReleasedByAnother | Flaw::TwoHolders | Flaw::UnsafeFailover,
            ) => flaw,
            // Each holder may have had a server that took its release.
            excuse @ Diagnosis::Excused(ServerForgot | ClockJumped | Failover | SplitBrain)
                if !has_one_server =>
            {
                excuse
            }
            _ => Flaw::LossUntold.into(),
        }
    }

    /// Of a token that did not rise.
    pub fn of_token(&self, entrant: &Attempt) -> Diagnosis {
        let jumped =
            (self.timeline.servers.clock_swing(WHOLE_RUN) != (0, 0)).then_some(Cause::ClockJumped);
        jumped
            .or_else(|| self.stale_entry(entrant))
            .map_or(Flaw::TokenFell.into(), Diagnosis::Excused)
    }

    /// Of a key that was left with an expiry, for that `cause`.
    pub fn of_expiring_leak(&self, key: Key, cause: Cause) -> Diagnosis {
        let setup = &self.timeline.setup;
        let loses_nothing = |one: Obstruction| {
            matches!(one.obstacle, Obstacle::None | Obstacle::Latency(_) | Obstacle::Cancellation)
        };
        let was_calm = |worker| self.timeline.obstructions(worker, WHOLE_RUN).all(loses_nothing);
        if self.last_hold(key).is_some_and(|last| last.was_abandoned_on_failure) {
            Flaw::NoReleaseOnFailure.into()
        } else if let Some(event) = self.timeline.servers.events_in(WHOLE_RUN).next() {
            let is_planned = |fault: &Fault| fault.kind.risk() == Risk::PlannedTakeover;
            match event.kind {
                _ if self.was_planned(event) && setup.faults.iter().all(is_planned) => {
                    Flaw::LeftByFailover.into()
                }
                ServerEventKind::Restart(Restored::Snapshot) => Cause::OldSnapshot.into(),
                kind => Cause::of_server_event(kind).into(),
            }
        } else if setup.ttl() <= OUTLIVED_TTL_NS || (0..setup.load.workers).all(was_calm) {
            Flaw::KeyLeft.into()
        } else if cause == Cause::ReleaseFailed {
            cause.into()
        } else {
            Cause::GrantUnclaimed.into()
        }
    }

    /// The words for a late release, if one explains this overlap.
    pub fn late_release_line(&self, holder: &Attempt, entrant: &Attempt) -> Option<String> {
        let EndedHold { hold, released, .. } = self.late_release(holder, entrant.answered)?;
        let (held, releasing) = (hold.exit - hold.answered, released - hold.exit);
        Some(if held >= self.timeline.setup.ttl() {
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

    /// Whether an app's own `verify` judges what a lost lease did.
    pub fn has_verify(&self) -> bool {
        self.timeline.setup.app.as_ref().is_some_and(|app| app.verify.is_some())
    }

    pub fn last_hold(&self, key: Key) -> Option<&EndedHold> {
        self.holds.iter().filter(|ended| ended.hold.key == key).max_by_key(|ended| ended.hold.entry)
    }

    /// Whether it is a takeover that an operator ordered, with nothing else wrong with the servers so far.
    fn was_planned(&self, event: &ServerEvent) -> bool {
        let so_far = Window { from: 0, until: event.during.until };
        let risks: Vec<Risk> =
            self.timeline.on_nodes(so_far).map(|(fault, _)| fault.kind.risk()).collect();
        event.is_takeover()
            && !risks.is_empty()
            && risks.iter().all(|&risk| risk == Risk::PlannedTakeover)
    }

    /// The excuse of a hold whose lease may have been over before it entered.
    fn stale_entry(&self, entrant: &Attempt) -> Option<Cause> {
        let was_frozen = self.was_frozen(entrant, entrant.answered);
        let excuse = if was_frozen { Cause::LeaseRanOut } else { Cause::GrantCameLate };
        (!self.is_within_lease(entrant, entrant.answered)).then_some(excuse)
    }

    /// Another's release, under way between the holder's grant and `at`, that outlasted its own lease.
    fn late_release(&self, holder: &Attempt, at: Nanos) -> Option<&EndedHold> {
        let is_renewed = matches!(self.timeline.setup.lock.expiry, Expiry::Watchdog(_));
        let was_delayed = |hold, until| !self.since_grant(hold, until).is_empty();
        // A library may give up its own key when a renewal fails.
        if is_renewed && was_delayed(holder, at) {
            return None;
        }
        let granted = self.granted_after(holder);
        self.overdue.iter().copied().find(|EndedHold { hold, released, .. }| {
            (hold.key == holder.key && hold.entry < holder.entry)
                && (hold.exit <= at && *released >= granted)
                && (!is_renewed || was_delayed(hold, *released))
        })
    }

    /// The earliest that this hold's lease can have begun.
    fn granted_after(&self, hold: &Attempt) -> Nanos {
        // Room for a busy machine between a grant and its stamp. A longer wait shows as a silence.
        let slack = (self.timeline.setup.ttl() / 3).min(MOST_SLACK_NS);
        let mut earliest = hold.answered.saturating_sub(slack);
        // Latest end first, since one delay can hand a reply on to the next.
        let mut delays = self.delays(hold.worker, hold.answered);
        delays.sort_by_key(|(_, during)| Reverse(during.until));
        for (delay, during) in delays {
            // The end of a fault is stamped a moment after what it held has been let go.
            let was_over = during.until <= hold.answered.saturating_add(slack / 2);
            if during.until >= earliest && (was_over || delay != Delay::Blocked) {
                earliest = earliest.min(during.from.saturating_sub(slack));
            }
        }
        earliest.max(hold.asked)
    }

    /// Whether this hold's first lease certainly still ran at `at`.
    fn is_within_lease(&self, hold: &Attempt, at: Nanos) -> bool {
        let ttl = self.timeline.setup.ttl();
        let is_within = |granted: Nanos| at < granted + ttl - ttl / 10;
        is_within(hold.asked) || is_within(self.granted_after(hold))
    }

    fn was_frozen(&self, hold: &Attempt, until: Nanos) -> bool {
        self.since_grant(hold, until).contains(&Delay::Frozen)
    }

    /// Whether nothing stood in a renewal's way but one prompt error. However short anything else is,
    /// it may have met the only renewal of a library that renews late in the lease.
    fn let_renewals_through(&self, hold: &Attempt, until: Nanos) -> bool {
        matches!(self.since_grant(hold, until)[..], [] | [Delay::OneError])
    }

    fn since_grant(&self, hold: &Attempt, until: Nanos) -> Vec<Delay> {
        let (granted, delays) = (self.granted_after(hold), self.delays(hold.worker, until));
        delays
            .into_iter()
            .filter(|(_, during)| during.until >= granted)
            .map(|(delay, _)| delay)
            .collect()
    }

    /// Those that had begun by `until`.
    fn delays(&self, worker: usize, until: Nanos) -> Vec<(Delay, Window)> {
        let so_far = Window { from: 0, until };
        let obstructed =
            self.timeline.obstructions(worker, so_far).filter_map(|one| match one.obstacle {
                Obstacle::None | Obstacle::Cancellation => None,
                Obstacle::Hold if !one.is_on_node => Some((Delay::Blocked, one.during)),
                // A client of several servers can get its answer while one of them is silent.
                Obstacle::Hold | Obstacle::Latency(_) | Obstacle::Slowdown => {
                    Some((Delay::Slowed, one.during))
                }
                // A library's pauses before it reconnects do not shrink with the ttl.
                Obstacle::Outage | Obstacle::Interruption => {
                    Some((Delay::Slowed, Window { until: NOT_YET, ..one.during }))
                }
                Obstacle::Error => Some((Delay::OneError, one.during)),
            });
        self.timeline
            .freezes(worker, so_far)
            .map(|during| (Delay::Frozen, during))
            .chain(obstructed)
            .collect()
    }
}

//! Gathers the suspects for each kind of violation.

use super::expiry::{Lease, late_entry};
use super::holders::Holders;
use super::timeline::{SLACK, Timeline};
use super::{Cause, Suspect, settle};
use crate::attempt::{Attempt, Change};
use crate::history::Note;
use crate::scenario::{Acquire, FaultKind, Operation, Topology, Variant};
use crate::time::{Nanos, Window, nanos};

/// Everything besides the holds themselves that can explain a violation.
#[derive(Default)]
pub struct Circumstances {
    /// A bare log has none, and so no causes.
    timeline: Option<Timeline>,
    holders: Holders,
}

impl Circumstances {
    pub fn of(variant: &Variant) -> Self {
        Self { timeline: Some(Timeline::of(variant)), holders: Holders::default() }
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        if let Some(timeline) = &mut self.timeline {
            timeline.note(at, note);
        }
        if let Note::Deleted { worker, key } = *note {
            self.holders.deleted(at, worker, key);
        }
    }

    pub fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        if let Some(timeline) = &self.timeline {
            self.holders.change(&timeline.variant.lock, at, change, attempt);
        }
    }

    /// How long the worker was paused within `window`.
    pub fn paused(&self, worker: usize, window: Window) -> Nanos {
        self.timeline.as_ref().map_or(0, |timeline| timeline.paused(worker, window))
    }

    pub fn longest_pause(&self, worker: usize, window: Window) -> Nanos {
        self.timeline.as_ref().map_or(0, |timeline| timeline.longest_pause(worker, window))
    }

    /// Whether a release that returned at `at` can have been held up, or sent twice.
    pub fn disturbed_release(&self, hold: &Attempt, at: Nanos) -> bool {
        let call = Window { from: hold.exit, until: at };
        self.timeline.as_ref().is_some_and(|timeline| {
            let blocked = timeline.obstruction(hold.worker, call, Operation::Release);
            blocked.may_fail || call.length() >= SLACK.min(timeline.ttl() / 10)
        })
    }

    /// Why `entrant` could enter while `holder` held.
    pub fn of_overlap(&mut self, holder: &Attempt, entrant: &Attempt) -> Cause {
        let Some(timeline) = &self.timeline else { return Cause::Unknown };
        let lock = &timeline.variant.lock;
        if [holder, entrant].iter().any(|attempt| lock.driver_of(attempt.worker).is_none()) {
            return Cause::NoLock;
        }
        let confirmed = self.holders.confirmations(holder);
        let lease = Lease { timeline, holder, confirmed, now: entrant.answered };
        // Entry order is not grant order: the entrant's may be the grant that was lost.
        let may_be_reversed =
            holder.token.zip(entrant.token).is_none_or(|(first, second)| second < first);
        let asked = if may_be_reversed { holder.asked.min(entrant.asked) } else { holder.asked };
        let mut suspects = server_suspects(&lease, asked);
        if !lock.driver_of(holder.worker).is_named("broken-no-ttl") {
            suspects.extend(lease.suspects());
        }
        if may_be_reversed {
            suspects.extend(late_entry(timeline, entrant, lease.now).map(Suspect::Possible));
        }
        if self.holders.saw_stray_delete(lock, holder, entrant) {
            suspects.push(Suspect::Possible(Cause::ReleasedByAnother));
        }
        let cause = settle(&suspects);
        if cause != Cause::Unknown {
            self.holders.dispossess(holder);
        }
        cause
    }

    /// Why this hold's token did not rise.
    pub fn of_token(&self, entrant: &Attempt) -> Cause {
        let Some(timeline) = &self.timeline else { return Cause::Unknown };
        let so_far = Window { from: 0, until: entrant.answered };
        let forgot = timeline.forgetting(so_far).next().map(|_| Cause::ServerForgot);
        // A token that comes from the clock outlasts a lost counter, unless the clock goes back.
        let went_back = (timeline.clock_swing(so_far).1 > 0).then_some(Cause::ClockJumped);
        let on_servers = went_back.or(timeline.takeover(so_far)).or(forgot);
        let late = late_entry(timeline, entrant, entrant.answered);
        settle(&late.into_iter().chain(on_servers).map(Suspect::Possible).collect::<Vec<_>>())
    }

    /// Why a `try_lock` returned `excess` later than it may.
    pub fn of_late_return(&self, attempt: &Attempt, excess: Nanos) -> Cause {
        let Some(timeline) = &self.timeline else { return Cause::Unknown };
        let Acquire::TryLock { wait } = timeline.variant.lock.acquire else {
            return Cause::Unknown;
        };
        let call = Window { from: attempt.asked, until: attempt.answered };
        // A stall in mid-wait moves no deadline. One at the call comes before the deadline is set.
        let at_the_call = timeline.stalled(Window { until: call.from + SLACK / 10, ..call }) > 0;
        let from = if at_the_call { call.from } else { call.from + nanos(wait) };
        let blocked = timeline.obstruction(attempt.worker, call, Operation::Acquire);
        let overdue = Window { from: call.from + nanos(wait), ..call };
        let blocked_overdue = timeline.obstruction(attempt.worker, overdue, Operation::Acquire);
        if blocked_overdue.delay > nanos(timeline.variant.gate.wait_tolerance) {
            Cause::RedisUnreachable
        } else if timeline.stalled(Window { from, ..call }) >= excess {
            Cause::MachineStalled
        } else if blocked.may_fail || blocked.delay >= excess {
            Cause::RedisUnreachable
        } else {
            Cause::Unknown
        }
    }

    /// Whether a fault in `window` can have parted one of this worker's acquires from its grant.
    pub fn disturbed_acquires(&self, worker: usize, window: Window) -> bool {
        self.timeline.as_ref().is_some_and(|timeline| {
            let blocked = timeline.obstruction(worker, window, Operation::Acquire);
            blocked.may_fail
                || blocked.delay >= SLACK
                || timeline.strikes(window).any(|strike| strike.fault.kind == FaultKind::Cancel)
        })
    }
}

/// What the servers may have done to a lock that was granted after `asked`.
fn server_suspects(lease: &Lease<'_>, asked: Nanos) -> Vec<Suspect> {
    let Lease { timeline, holder, confirmed, now } = *lease;
    let granted = holder.answered.saturating_sub(SLACK).max(asked);
    let held = Window { from: granted, until: now };
    // A renewal shows that the lock outlasted all before it, but in a quorum only on some nodes.
    let is_quorum = matches!(timeline.variant.redis.topology, Topology::Quorum { .. });
    let at_risk =
        Window { from: confirmed.previous.filter(|_| !is_quorum).unwrap_or(granted), until: now };

    let mut suspects: Vec<Suspect> = timeline.forgetting(at_risk).collect();
    let (gained, _) = timeline.clock_swing(at_risk);
    if gained > 0 && lease.ends_after(gained) {
        suspects.push(Suspect::Possible(Cause::ClockJumped));
    }
    if let Some(cause) = timeline.takeover(held) {
        // A replica that had the lock keeps it for the rest of its lease.
        let was_lost = timeline.was_unreplicated(held) || !lease.may_have_run_out();
        let is_sure = was_lost && timeline.forgetting(held).next().is_none();
        suspects.push(if is_sure { Suspect::Sure(cause) } else { Suspect::Possible(cause) });
    }
    suspects
}

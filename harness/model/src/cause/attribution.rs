//! Gathers the candidates for the cause of each kind of violation.

use super::Cause;
use super::candidate::{Candidate, settle};
use super::holders::Holders;
use super::lease::{Lease, late_entry};
use crate::attempt::{Attempt, Change};
use crate::fault::{Obstacle, Operation};
use crate::history::{HoldEnd, Note, Restored, Return, worker_named};
use crate::settings::{Acquire, Expiry, Topology};
use crate::time::{Nanos, Window, nanos};
use crate::timeline::{SLACK, ServerEventKind, Timeline};

/// Everything besides the holds themselves that can explain a violation.
#[derive(Default)]
pub struct Causes {
    /// A bare log has none, and so no causes.
    timeline: Option<Timeline>,
    holders: Holders,
    shared_owner: SharedOwner,
}

/// A lock that excludes nobody also lets two clients of one worker in, until it lets another worker in too.
#[derive(Clone, Copy, Default, PartialEq)]
enum SharedOwner {
    #[default]
    Unseen,
    Suspected,
    RuledOut,
}

impl Causes {
    pub fn new(timeline: Timeline) -> Self {
        Self { timeline: Some(timeline), ..Self::default() }
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        self.timeline.as_ref()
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
            self.holders.change(&timeline.setup.lock, at, change, attempt);
        }
    }

    pub fn rules_out_shared_owner(&self) -> bool {
        self.shared_owner == SharedOwner::RuledOut
    }

    /// Why `entrant` could enter while `holder` held.
    pub fn of_overlap(&mut self, holder: &Attempt, entrant: &Attempt) -> Cause {
        let Some(timeline) = &self.timeline else { return Cause::Unknown };
        let lock = &timeline.setup.lock;
        let abilities = |attempt: &Attempt| lock.driver_of(attempt.worker).abilities();
        if !(abilities(holder).takes_lock && abilities(entrant).takes_lock) {
            return Cause::NoLock;
        }
        let (confirmed, seen_margin) =
            (self.holders.confirmations(holder), self.holders.margin_of(holder.worker));
        let lease = Lease { timeline, holder, confirmed, seen_margin, now: entrant.answered };
        // Entry order is not grant order: the entrant's may be the grant that was lost.
        let may_be_reversed =
            holder.token.zip(entrant.token).is_none_or(|(first, second)| second < first);
        let asked = if may_be_reversed { holder.asked.min(entrant.asked) } else { holder.asked };
        let mut candidates = on_servers(&lease, asked);
        if abilities(holder).expires {
            candidates.extend(lease.candidates());
            candidates.extend(lease.entered_late(entrant).filter(|_| may_be_reversed));
        }
        if self.holders.saw_stray_delete(lock, holder, entrant) {
            let is_shared = self.shared_owner == SharedOwner::Suspected;
            candidates.push(Candidate::Possible(if is_shared {
                Cause::SharedOwner
            } else {
                Cause::ReleasedByAnother
            }));
        }
        let cause = match lease.watchdog_failure() {
            _ if !candidates.is_empty() => settle(&candidates),
            Some(cause) => cause,
            None => self.of_overlap_within_lease(holder, entrant),
        };
        if cause != Cause::Unknown {
            self.holders.dispossess(holder);
        }
        cause
    }

    /// Why an owner that came back at `at` found its lock gone. Only an app's run knows what it met.
    pub fn of_return(&self, returned: &Return, at: Nanos) -> Cause {
        let known = self.timeline.as_ref().zip(worker_named(&returned.client));
        let Some((timeline, worker)) = known.filter(|_| returned.how == HoldEnd::Expired) else {
            return Cause::of_hold_end(returned.how);
        };
        let (hold, lateness) =
            (Window { from: returned.granted, until: at }, at.saturating_sub(returned.ended));
        let blockage = timeline.blockage(worker, hold, Operation::Release);
        if timeline.servers.clock_swing(hold).0 > 0 {
            Cause::ClockJumped
        } else if timeline.paused(worker, hold) > lateness {
            Cause::HolderPaused
        } else if blockage.delay > lateness {
            Cause::RedisUnreachable
        } else if timeline.stalled(hold) > lateness {
            Cause::MachineStalled
        } else if timeline.obstructions(worker, hold).next().is_some() {
            Cause::Unknown
        } else {
            Cause::LeaseRanOut
        }
    }

    /// Why this hold's token did not rise.
    pub fn of_token(&self, entrant: &Attempt) -> Cause {
        let Some(timeline) = &self.timeline else { return Cause::Unknown };
        let (servers, so_far) = (&timeline.servers, Window { from: 0, until: entrant.answered });
        // A token that comes from the clock outlasts a lost counter, unless the clock goes back.
        let went_back = (servers.clock_swing(so_far).1 > 0).then_some(Cause::ClockJumped);
        let latest_loss = servers.events_in(so_far).find_map(|event| match event.kind {
            ServerEventKind::ClockStep { .. } => None,
            ServerEventKind::Restart(Restored::Snapshot) => Some(Cause::OldSnapshot),
            kind => Some(Cause::of_server_event(kind)),
        });
        let late = late_entry(timeline, entrant, entrant.answered);
        settle(&Vec::from_iter(
            late.into_iter().chain(went_back.or(latest_loss)).map(Candidate::Possible),
        ))
    }

    /// Why a `try_lock` returned `excess` later than it may.
    pub fn of_late_return(&self, attempt: &Attempt, excess: Nanos) -> Cause {
        let Some(timeline) = &self.timeline else { return Cause::Unknown };
        let Acquire::TryLock { wait } = timeline.setup.lock.acquire else { return Cause::Unknown };
        let call = Window { from: attempt.asked, until: attempt.answered };
        // A stall in mid-wait moves no deadline. One at the call comes before the deadline is set.
        let at_the_call = timeline.stalled(Window { until: call.from + SLACK / 10, ..call }) > 0;
        let overdue = Window { from: call.from + nanos(wait), ..call };
        let blockage = |window| timeline.blockage(attempt.worker, window, Operation::Acquire);
        if blockage(overdue).delay > nanos(timeline.setup.wait_tolerance) {
            Cause::RedisUnreachable
        } else if timeline.stalled(if at_the_call { call } else { overdue }) >= excess {
            Cause::MachineStalled
        } else if blockage(call).may_fail || blockage(call).delay >= excess {
            Cause::RedisUnreachable
        } else if timeline.silent(attempt.worker, overdue) >= excess {
            Cause::WorkerBlocked
        } else {
            Cause::Unknown
        }
    }

    /// Whether a release that returned at `at` can have been held up, or sent twice.
    pub fn disturbed_release(&self, hold: &Attempt, at: Nanos) -> bool {
        let call = Window { from: hold.exit, until: at };
        self.timeline.as_ref().is_some_and(|timeline| {
            timeline.blockage(hold.worker, call, Operation::Release).may_fail
                || call.length() >= SLACK.min(timeline.setup.ttl() / 10)
        })
    }

    /// Whether something in `window` can have parted one of this worker's acquires from its grant.
    pub fn disturbed_acquires(&self, worker: usize, window: Window) -> bool {
        self.timeline.as_ref().is_some_and(|timeline| {
            let blockage = timeline.blockage(worker, window, Operation::Acquire);
            blockage.may_fail
                || blockage.delay >= SLACK
                || timeline
                    .obstructions(worker, window)
                    .any(|one| one.obstacle == Obstacle::Cancellation)
        })
    }

    /// Nothing was seen to take the holder's lock away.
    fn of_overlap_within_lease(&mut self, holder: &Attempt, entrant: &Attempt) -> Cause {
        if holder.worker == entrant.worker && !self.rules_out_shared_owner() {
            self.shared_owner = SharedOwner::Suspected;
            // The release of either frees the lock of both.
            self.holders.dispossess(entrant);
            return Cause::SharedOwner;
        }
        if std::mem::replace(&mut self.shared_owner, SharedOwner::RuledOut)
            == SharedOwner::Suspected
        {
            self.holders.forget_strays();
        }
        Cause::Unknown
    }
}

/// What the servers may have done to a lock that was granted after `asked`.
fn on_servers(lease: &Lease<'_>, asked: Nanos) -> Vec<Candidate> {
    let Lease { timeline, holder, confirmed, now, .. } = *lease;
    let is_quorum = matches!(timeline.setup.redis.topology, Topology::Quorum { .. });
    // One node of a quorum may grant long before the last one answers.
    let earlier = if is_quorum { timeline.setup.ttl() } else { SLACK };
    let held = Window { from: holder.answered.saturating_sub(earlier).max(asked), until: now };
    // A renewal shows that the lock outlasted all before it, but in a quorum only on some nodes.
    let at_risk =
        Window { from: confirmed.previous.filter(|_| !is_quorum).unwrap_or(held.from), until: now };
    let candidate = |kind, is_sure| {
        let cause = Cause::of_server_event(kind);
        if is_sure { Candidate::Sure(cause) } else { Candidate::Possible(cause) }
    };
    let mut candidates = Vec::new();
    for event in timeline.servers.events_in(at_risk) {
        if let ServerEventKind::Restart(_) | ServerEventKind::Eviction = event.kind {
            candidates.push(candidate(event.kind, confirmed.latest < event.certain_before));
        }
    }
    let has_forgotten = !candidates.is_empty();
    let (gained, _) = timeline.servers.clock_swing(at_risk);
    if gained > 0 && lease.ends_after(gained) {
        candidates.push(Candidate::Possible(Cause::ClockJumped));
    }
    // The first decided what became of the lock.
    if let Some(takeover) =
        timeline.servers.events_in(held).filter(|event| event.is_takeover()).last()
    {
        // A replica that had the lock keeps it for the rest of its lease.
        // Of a driver that reports no renewals, it is enough that they could reach only the old primary.
        let renewed_in_vain = lease.seen_margin.is_none()
            && takeover.kind == ServerEventKind::SplitBrain
            && matches!(timeline.setup.lock.expiry, Expiry::Watchdog(_))
            && timeline.was_cut_off_with_primary(holder.worker, held);
        let was_lost =
            timeline.was_unreplicated(held) || !lease.may_have_run_out() || renewed_in_vain;
        let is_sure = was_lost && !has_forgotten && holder.answered < takeover.certain_before;
        candidates.push(candidate(takeover.kind, is_sure));
    }
    candidates
}

//! One client's whole state for one name. Tell it what happened, then [`LockState::poll`] it.

use std::time::Duration;

use super::acquiring::{Acquiring, PAUSE_MIN};
use super::holding::Holding;
use super::local_hand_off::LocalHandOff;
use super::releasing::Releasing;
use super::waiters::{Waiter, Waiters};
use super::{CallerId, Claim, Context, Effect, Grant, Operation, Reply, Request, Time, earliest};
use crate::Error;

#[derive(Debug, Default)]
enum Stage {
    #[default]
    Idle,
    Acquiring(Acquiring),
    Holding(Holding),
}

#[derive(Debug, Default)]
pub(crate) struct LockState {
    waiters: Waiters,
    stage: Stage,
    /// Earlier claims. A new one does not wait for them, so it costs no extra round trip.
    releases: Vec<Releasing>,
}

impl LockState {
    pub fn join(&mut self, context: &Context, waiter: Waiter) {
        self.waiters.join(context, waiter);
    }

    /// The caller has gone, whether it was waiting, holding or had lost the lock. If the outcome
    /// is `awaited`, an [`Effect::Settle`] follows sooner or later.
    pub fn leave(&mut self, context: &mut Context, caller: CallerId, awaited: bool) {
        if let Stage::Holding(holding) = &mut self.stage
            && holding.is_held_by(caller)
        {
            if !holding.leave(context, &mut self.waiters, awaited) {
                self.retire(context);
            }
            return;
        }
        self.waiters.remove(caller);
        self.retire_if_useless(context);
        if awaited {
            context.effects.push(Effect::Settle { call: caller, outcome: Err(Error::Lost) });
        }
    }

    /// Takes the lock back from a caller that did not enter, because nothing polls it. Those behind
    /// it may be no better off, so each must show that it runs.
    pub fn revoke(&mut self, context: &mut Context, caller: CallerId) {
        while let Some(Waiter { caller, .. }) = self.waiters.pop() {
            context.effects.push(Effect::Rejoin { caller });
        }
        self.leave(context, caller, false);
    }

    pub fn extend(
        &mut self,
        context: &mut Context,
        caller: CallerId,
        call: CallerId,
        ttl: Duration,
    ) {
        match &mut self.stage {
            Stage::Holding(holding) if holding.is_held_by(caller) => {
                holding.extend(context, call, ttl)
            }
            _ => context.effects.push(Effect::Settle { call, outcome: Err(Error::Lost) }),
        }
    }

    /// Redis says that a hand-off granted the lock to `claim`.
    pub fn handed(&mut self, context: &Context, claim: u64, grant: Grant) {
        if let Stage::Acquiring(acquiring) = &mut self.stage
            && acquiring.claim.id == claim
        {
            acquiring.granted(context, grant);
        }
    }

    /// The lock may have come free, or be on offer.
    pub fn wake(&mut self, context: &Context) {
        if let Stage::Acquiring(acquiring) = &mut self.stage {
            acquiring.wake(context.now);
        }
    }

    /// A connection broke, so notifications may have been missed, and the next one may lead to a
    /// server that has restarted or taken over.
    pub fn disconnected(&mut self, context: &Context) {
        self.wake(context);
        if let Stage::Holding(holding) = &mut self.stage {
            holding.suspect(context.now);
        }
        self.releases.iter_mut().for_each(|releasing| releasing.disconnected(context.now));
    }

    pub fn answered(&mut self, context: &mut Context, request: &Request, reply: Reply) {
        if let Operation::Acquire { queue, .. } = request.operation
            && let Some(claim) = self.claim_mut(request.claim)
        {
            // A quorum that says "busy" may still have given us a minority.
            claim.note_acquire(queue.is_some() || context.is_quorum, &reply);
        }
        match &mut self.stage {
            Stage::Acquiring(acquiring) if acquiring.claim.id == request.claim => {
                let is_busy = matches!(reply, Reply::Busy { .. });
                let is_ahead = matches!(request.operation, Operation::Acquire { ahead: true, .. });
                if let Reply::Failed(failure) = &reply
                    && failure.is_final()
                {
                    self.waiters.refuse_all(context, &failure.error);
                }
                acquiring.answered(context, request, reply);
                let may_be_ours = !acquiring.is_spent && is_busy && !is_ahead;
                if may_be_ours && self.releases.iter().any(Releasing::may_block) {
                    acquiring.doubt_busy(context.now);
                }
                self.retire_if_useless(context);
            }
            Stage::Holding(holding) if holding.claim.id == request.claim => {
                holding.answered(context, request, reply);
            }
            _ if matches!(request.operation, Operation::Release { .. }) => {
                let is_its = |releasing: &&mut Releasing| releasing.claim.id == request.claim;
                if let Some(releasing) = self.releases.iter_mut().find(is_its) {
                    releasing.answered(context, reply);
                }
            }
            _ => {}
        }
    }

    /// Does what is due, and says when to be polled next if nothing else happens.
    pub fn poll(&mut self, context: &mut Context) -> Option<Time> {
        self.advance(context);
        if self.waiters.have_deadlines() {
            self.turn_away(context);
        }
        self.retire_if_useless(context);
        let stage_due = match &mut self.stage {
            Stage::Idle => None,
            Stage::Acquiring(Acquiring { follows: Some(earlier), .. })
                if self.releases.iter().any(|one| one.claim.id == *earlier && one.may_block()) =>
            {
                // A release that gives up does so without an answer that would end this wait.
                Some(context.now + PAUSE_MIN)
            }
            Stage::Acquiring(acquiring) => acquiring.poll(context, &self.waiters),
            Stage::Holding(holding) => holding.poll(context),
        };
        let releases_due = earliest(self.releases.iter_mut().map(|one| one.poll(context)));
        self.releases.retain(|releasing| !releasing.is_done());
        earliest([stage_due, releases_due, self.waiters.next_deadline()])
    }

    /// Whether Redis has yet to take the release of a lock that nobody here holds.
    pub fn is_releasing(&self, now: Time) -> bool {
        self.releases.iter().any(|releasing| releasing.is_pending(now))
    }

    /// After a poll: nothing is left to do or to remember.
    pub fn is_idle(&self) -> bool {
        matches!(self.stage, Stage::Idle) && self.releases.is_empty()
    }

    /// Whether it never had a long line, and so has allocated little.
    pub fn is_small(&self) -> bool {
        self.waiters.capacity() + self.releases.capacity() <= 16
    }

    fn advance(&mut self, context: &mut Context) {
        match &mut self.stage {
            Stage::Idle if self.waiters.is_empty() => {}
            Stage::Idle => self.stage = Stage::Acquiring(Acquiring::new(context)),
            Stage::Acquiring(acquiring) => {
                if let Some(first) = self.waiters.first()
                    && let Some(grant) = acquiring.take_grant(context, first)
                    && let Some(first) = self.waiters.pop()
                {
                    let hand_off = LocalHandOff::new(self.waiters.len());
                    let holding = Holding::begin(context, acquiring.claim, grant, &first, hand_off);
                    self.stage = Stage::Holding(holding);
                }
            }
            Stage::Holding(holding) => {
                if !holding.advance(context) {
                    self.retire(context);
                }
            }
        }
    }

    fn turn_away(&mut self, context: &mut Context) {
        match &self.stage {
            Stage::Acquiring(acquiring) if !acquiring.is_busy(context) => {
                self.waiters.expire(context, || acquiring.error());
            }
            _ => {
                self.waiters.expire(context, || Error::Busy);
                self.waiters.refuse_overdue(context);
            }
        }
    }

    /// Gives up a claim under which nobody will enter.
    fn retire_if_useless(&mut self, context: &mut Context) {
        if let Stage::Acquiring(acquiring) = &self.stage
            && (acquiring.is_spent || self.waiters.is_empty())
        {
            self.retire(context);
        }
    }

    /// Starts to release the claim at hand, and makes the next if anybody waits.
    fn retire(&mut self, context: &mut Context) {
        let is_wanted = !self.waiters.is_empty();
        let next = match std::mem::take(&mut self.stage) {
            Stage::Idle => None,
            Stage::Acquiring(spent) => {
                self.releases.push(Releasing::unused(context, spent.claim, spent.ttl_max));
                is_wanted.then(|| spent.successor(context))
            }
            Stage::Holding(holding) => {
                self.releases.push(holding.end(context));
                is_wanted.then(|| Acquiring::after_hold(context))
            }
        };
        self.stage = next.map_or(Stage::Idle, Stage::Acquiring);
    }

    fn claim_mut(&mut self, id: u64) -> Option<&mut Claim> {
        let current = match &mut self.stage {
            Stage::Idle => None,
            Stage::Acquiring(acquiring) => Some(&mut acquiring.claim),
            Stage::Holding(holding) => Some(&mut holding.claim),
        };
        let earlier = self.releases.iter_mut().map(|releasing| &mut releasing.claim);
        current.into_iter().chain(earlier).find(|claim| claim.id == id)
    }
}

#[cfg(test)]
mod tests;

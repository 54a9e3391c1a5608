//! One client's whole state for one name. Tell it what happened, then [`Seat::poll`] it.

use std::time::Duration;

use super::asking::{Asking, HEARTBEAT};
use super::parting::Parting;
use super::passing::{PROMPT_RETURN, Passing};
use super::tenure::Tenure;
use super::waiters::{Waiter, Waiters};
use super::{CallerId, Claim, Context, Effect, Grant, Operation, Reply, Request, Time, earliest};
use crate::Error;

#[derive(Debug, Default)]
enum Stage {
    #[default]
    Idle,
    Asking(Asking),
    Holding(Tenure),
}

#[derive(Debug, Default)]
pub(crate) struct Seat {
    waiters: Waiters,
    stage: Stage,
    /// Earlier claims. A new one does not wait for them, so it costs no extra round trip.
    partings: Vec<Parting>,
    /// When it answered brief holders. It stays for a turn, to see whether they come back.
    recalling_since: Option<Time>,
}

impl Seat {
    pub fn join(&mut self, waiter: Waiter) {
        self.waiters.push(waiter);
    }

    /// The caller has gone, whether it was waiting, holding or had lost the lock. If the outcome
    /// is `awaited`, an [`Effect::Settle`] follows sooner or later.
    pub fn leave(&mut self, context: &mut Context, caller: CallerId, awaited: bool) {
        if let Stage::Holding(tenure) = &mut self.stage
            && tenure.is_held_by(caller)
        {
            if !tenure.leave(context, &mut self.waiters, awaited) {
                self.retire(context);
            }
            return;
        }
        self.waiters.remove(caller);
        self.retire_if_unwanted(context);
        if awaited {
            context.effects.push(Effect::Settle { call: caller, outcome: Err(Error::Lost) });
        }
    }

    pub fn extend(
        &mut self,
        context: &mut Context,
        caller: CallerId,
        call: CallerId,
        ttl: Duration,
    ) {
        match &mut self.stage {
            Stage::Holding(tenure) if tenure.is_held_by(caller) => {
                tenure.extend(context, call, ttl)
            }
            _ => context.effects.push(Effect::Settle { call, outcome: Err(Error::Lost) }),
        }
    }

    /// Redis says that a release made `claim` the owner.
    pub fn handed(&mut self, context: &Context, claim: u64, grant: Grant) {
        if let Stage::Asking(asking) = &mut self.stage
            && asking.claim.id == claim
        {
            asking.offer(context.now, grant);
        }
    }

    /// The lock may have come free.
    pub fn wake(&mut self, context: &Context) {
        if let Stage::Asking(asking) = &mut self.stage {
            asking.wake(context.now);
        }
    }

    /// The answer to an [`Effect::Recall`].
    pub fn recalled(&mut self, context: &mut Context) {
        let is_served = match &mut self.stage {
            Stage::Idle => false,
            Stage::Asking(_) => true,
            Stage::Holding(tenure) => {
                tenure.passing.recalled();
                !tenure.passing.is_lingering()
            }
        };
        let Some(since) = self.recalling_since.take() else { return };
        let is_back =
            (is_served || !self.waiters.is_empty()) && context.now < since + PROMPT_RETURN;
        context.returns = if is_back { context.returns.saturating_add(1) } else { 0 };
    }

    fn recall(&mut self, context: &mut Context) {
        self.recalling_since = Some(context.now);
        context.effects.push(Effect::Recall);
    }

    /// A connection broke, so notifications may have been missed and Redis may have restarted.
    pub fn disconnected(&mut self, context: &Context) {
        self.wake(context);
        if let Stage::Holding(tenure) = &mut self.stage {
            tenure.suspect(context.now);
        }
    }

    pub fn answered(&mut self, context: &mut Context, request: &Request, reply: Reply) {
        if let Operation::Acquire { joins, .. } = request.operation
            && let Some(claim) = self.claim_mut(request.claim)
        {
            // A quorum that says "busy" may still have given us a minority.
            claim.note_acquire(joins || !context.queues, &reply);
        }
        match &mut self.stage {
            Stage::Asking(asking) if asking.claim.id == request.claim => {
                let is_busy = matches!(reply, Reply::Busy { .. });
                let is_ahead = matches!(request.operation, Operation::Acquire { ahead: true, .. });
                if let Reply::Failed(failure) = &reply
                    && failure.is_final()
                {
                    self.waiters.refuse_all(context, &failure.error);
                }
                asking.answered(context, request, reply);
                // An acquire in doubt may yet arrive, and make anew a key that was lost meanwhile. On a
                // quorum, asking again under its claim would keep a minority from those who reach more nodes.
                if asking.claim.in_doubt || (is_busy && !context.queues) {
                    let successor = asking.successor(context);
                    self.retire(context);
                    self.stage = Stage::Asking(successor);
                } else if is_busy && !is_ahead && self.partings.iter().any(Parting::may_block) {
                    asking.doubt_busy(context.now);
                }
            }
            Stage::Holding(tenure) if tenure.claim.id == request.claim => {
                tenure.answered(context, request, reply);
                if tenure.passing.is_last_hold_proven() {
                    self.recall(context);
                }
            }
            _ if matches!(request.operation, Operation::Release { .. }) => {
                if let Some(parting) = self.parting_mut(request.claim) {
                    parting.answered(context, reply);
                    if parting.counts_returns && parting.is_done() {
                        self.recall(context);
                    }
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
        self.retire_if_unwanted(context);
        let stage_due = match &mut self.stage {
            Stage::Idle => None,
            Stage::Asking(Asking { follows: Some(earlier), .. })
                if self.partings.iter().any(|one| one.claim.id == *earlier && !one.is_done()) =>
            {
                // A parting that gives up does so without an answer to wake this seat.
                Some(context.now + HEARTBEAT)
            }
            Stage::Asking(asking) => asking.poll(context, &self.waiters),
            Stage::Holding(tenure) => tenure.poll(context),
        };
        let partings_due = earliest(self.partings.iter_mut().map(|parting| parting.poll(context)));
        self.partings.retain(|parting| !parting.is_done());
        earliest([stage_due, partings_due, self.waiters.next_deadline()])
    }

    /// Whether Redis has yet to take the release of a lock that nobody here holds.
    pub fn is_parting(&self) -> bool {
        !self.partings.is_empty()
            || matches!(&self.stage, Stage::Holding(tenure) if tenure.passing.is_lingering())
    }

    /// After a poll: nothing is left to do or to remember.
    pub fn is_idle(&self) -> bool {
        matches!(self.stage, Stage::Idle)
            && self.partings.is_empty()
            && self.recalling_since.is_none()
    }

    /// Whether it never had a long line, and so has allocated little.
    pub fn is_small(&self) -> bool {
        self.waiters.capacity() + self.partings.capacity() <= 16
    }

    fn advance(&mut self, context: &mut Context) {
        match &mut self.stage {
            Stage::Idle if self.waiters.is_empty() => {}
            Stage::Idle => self.stage = Stage::Asking(Asking::new(context)),
            Stage::Asking(asking) => {
                if let Some(first) = self.waiters.first()
                    && let Some(grant) = asking.take_grant(context.now, first)
                    && let Some(first) = self.waiters.pop()
                {
                    let passing = Passing::new(context.now, self.waiters.len(), asking.round_trip);
                    let tenure = Tenure::begin(context, asking.claim, grant, &first, passing);
                    self.stage = Stage::Holding(tenure);
                }
            }
            Stage::Holding(tenure) => {
                if !tenure.advance(context, &mut self.waiters) {
                    self.retire(context);
                }
            }
        }
    }

    fn turn_away(&mut self, context: &mut Context) {
        match &self.stage {
            Stage::Asking(asking) if !asking.is_busy(context) => {
                self.waiters.expire(context, || asking.trouble());
            }
            _ => {
                self.waiters.expire(context, || Error::Busy);
                self.waiters.refuse_overdue(context);
            }
        }
    }

    fn retire_if_unwanted(&mut self, context: &mut Context) {
        if self.waiters.is_empty() && matches!(self.stage, Stage::Asking(_)) {
            self.retire(context);
        }
    }

    fn retire(&mut self, context: &mut Context) {
        match std::mem::take(&mut self.stage) {
            Stage::Idle => {}
            Stage::Asking(asking) => {
                self.partings.push(Parting::new(context.now, asking.claim, asking.ttl_max, 0));
            }
            Stage::Holding(tenure) => {
                let (had_holder, was_brief) =
                    (!tenure.passing.is_lingering(), tenure.passing.last_hold_was_brief);
                self.partings.push(tenure.end(context));
                if !self.waiters.is_empty() {
                    self.stage = Stage::Asking(match had_holder {
                        true => Asking::after_tenure(context, was_brief),
                        false => Asking::new(context),
                    });
                }
            }
        }
    }

    fn parting_mut(&mut self, id: u64) -> Option<&mut Parting> {
        self.partings.iter_mut().find(|parting| parting.claim.id == id)
    }

    fn claim_mut(&mut self, id: u64) -> Option<&mut Claim> {
        let current = match &mut self.stage {
            Stage::Idle => None,
            Stage::Asking(asking) => Some(&mut asking.claim),
            Stage::Holding(tenure) => Some(&mut tenure.claim),
        };
        let earlier = self.partings.iter_mut().map(|parting| &mut parting.claim);
        current.into_iter().chain(earlier).find(|claim| claim.id == id)
    }
}

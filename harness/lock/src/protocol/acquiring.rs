//! A claim's first stage: asking until there is a grant that is safe to enter on.

use std::time::Duration;

use super::backoff::Backoff;
use super::local_hand_off::{self, TOKENS_MAX};
use super::waiters::{Waiter, Waiters};
use super::{
    CallerId, Claim, Context, Effect, Grant, Operation, QueueTerms, Reply, Request, Time,
    entry_delay_max, warning,
};
use crate::Error;

/// A waiter asks again after this pause, which doubles while nothing wakes it. That shows Redis
/// that it is alive, and bounds the cost of a lost notification.
pub(super) const PAUSE_MIN: Duration = Duration::from_millis(300);
const PAUSE_MAX: Duration = Duration::from_secs(8);
/// A waiter that pauses for longer than this has to be woken when the lock changes hands.
const PAUSE_IDLE: Duration = Duration::from_secs(1);
/// Redis skips a waiter that is this late.
const LATENESS_MAX: Duration = Duration::from_secs(1);
/// No claim stays in the queue for longer than this after its last acquire.
pub(super) const SILENCE_MAX: Duration = PAUSE_MAX.saturating_add(LATENESS_MAX);
/// A waiter that freezes while it is ready for an outright grant costs the others its whole ttl, as
/// does one that freezes with its acquire on the way. So it is ready for only three round trips.
const READY_MAX: Duration = Duration::from_millis(10);

/// The last thing learned about the lock.
#[derive(Clone, Debug)]
enum Status {
    Unknown,
    Busy,
    Failing(Error),
}

#[derive(Debug)]
pub(super) struct Acquiring {
    pub claim: Claim,
    /// The longest lease that Redis may have given this claim.
    pub ttl_max: Duration,
    /// Nobody will enter under this claim, so whatever it got must be given back.
    pub is_spent: bool,
    /// A spent claim. This one waits until that has given back what it got.
    pub follows: Option<u64>,
    status: Status,
    /// The caller whose place in the queue the last acquire asked for.
    queued_for: Option<CallerId>,
    ask_at: Time,
    pause: Duration,
    backoff: Backoff,
    /// The next acquire follows a hold of our own, whose release has yet to be sent.
    ahead: bool,
    /// A wake-up came while an acquire was in flight, so its answer may be out of date.
    woken: bool,
    grant: Option<Grant>,
    /// The highest token of any grant so far. A grant that arrives out of order is ignored.
    token: u64,
    /// A quorum has yet to store the grant's tokens.
    needs_confirming: bool,
    confirming: bool,
    /// A grant was turned down for being stale, and the next comes straight from asking again.
    refreshed: bool,
}

impl Acquiring {
    pub fn new(context: &mut Context) -> Self {
        Self {
            claim: context.new_claim(),
            ttl_max: Duration::ZERO,
            is_spent: false,
            follows: None,
            status: Status::Unknown,
            queued_for: None,
            ask_at: context.now,
            pause: PAUSE_MIN,
            backoff: Backoff::default(),
            ahead: false,
            woken: false,
            grant: None,
            token: 0,
            needs_confirming: false,
            confirming: false,
            refreshed: false,
        }
    }

    /// For callers that have been waiting behind a local holder.
    pub fn after_hold(context: &mut Context) -> Self {
        Self { status: Status::Busy, ahead: !context.is_quorum, ..Self::new(context) }
    }

    /// Starts over under a new claim, at the time when this one would have asked again.
    pub fn successor(&self, context: &mut Context) -> Self {
        let (status, ask_at) = (self.status.clone(), self.ask_at);
        let has_failed = matches!(status, Status::Failing(_));
        let backoff = if has_failed { self.backoff } else { Backoff::default() };
        let follows = has_failed.then_some(self.claim.id);
        Self { status, ask_at, backoff, follows, ..Self::new(context) }
    }

    pub fn is_busy(&self, context: &Context) -> bool {
        let is_late = |asked_at| context.now.saturating_sub(asked_at) > context.attempt_timeout;
        matches!(self.status, Status::Busy) && !self.claim.asked_at.is_some_and(is_late)
    }

    /// Why a caller that leaves now has not got the lock, if not because it is busy.
    pub fn error(&self) -> Error {
        match &self.status {
            Status::Failing(error) => error.clone(),
            _ => Error::silent(),
        }
    }

    pub fn wake(&mut self, now: Time) {
        (self.ask_at, self.pause, self.woken) = (now, PAUSE_MIN, true);
    }

    /// Doubts a "busy", because the holder may be an earlier claim of ours.
    pub fn doubt_busy(&mut self, now: Time) {
        if self.grant.is_none() {
            self.status = Status::Unknown;
            self.ask_at = self.ask_at.min(now + self.backoff.next(self.ttl_max));
        }
    }

    pub fn granted(&mut self, context: &Context, grant: Grant) {
        self.claim.left_trace = true;
        if grant.token > self.token {
            self.grant = Some(Grant { since: grant.since.min(context.now), ..grant });
            (self.token, self.needs_confirming) = (grant.token, context.is_quorum);
        }
        self.ask_at = context.now;
    }

    pub fn answered(&mut self, context: &mut Context, request: &Request, reply: Reply) {
        let since = request.sent;
        self.confirming = false;
        if !matches!(reply, Reply::Failed(_)) {
            context.note_round_trip(context.now.saturating_sub(since));
        }
        match (&request.operation, reply) {
            (&Operation::Acquire { ttl, tokens, .. }, Reply::Granted { token }) => {
                // This acquire has replaced the lease of any grant before it. If its token is no
                // higher, Redis has lost count, and a new claim starts afresh.
                self.grant = None;
                self.granted(context, Grant { since, ttl, token, tokens });
                self.is_spent |= self.grant.is_none();
            }
            (&Operation::Acquire { ttl, queue, .. }, Reply::Busy { free_in, announced }) => {
                (self.status, self.refreshed) = (Status::Busy, false);
                // On a quorum, asking again under this claim would keep its minority from those who
                // reach more nodes.
                self.is_spent |= context.is_quorum;
                if announced {
                    context.effects.push(Effect::Listen);
                    // Not every foreign holder does announce its release.
                    self.pause = PAUSE_MIN;
                }
                let mut pause =
                    if self.pause > PAUSE_IDLE { self.pause } else { self.pause.min(ttl) };
                // A key lives through the millisecond in which its ttl reads zero.
                pause = free_in.map_or(pause, |left| pause.min(left + Duration::from_millis(1)));
                if self.woken || self.grant.is_some() || (!context.is_quorum && queue.is_none()) {
                    pause = Duration::ZERO;
                } else {
                    self.pause = PAUSE_MAX.min(self.pause * 2);
                }
                self.ask_at = context.now + pause;
                if pause == PAUSE_MAX {
                    // On a whole second, so that many idle waiters share one request.
                    self.ask_at = Duration::from_secs(self.ask_at.as_secs());
                }
            }
            (Operation::Confirm { .. }, Reply::Held(held)) => {
                // Once its lease may have ended, the key may be a later grant's, with a higher token.
                let grant = self.grant.filter(|grant| held && context.now < grant.ends());
                self.grant = grant.map(|grant| Grant { since, ..grant });
                self.needs_confirming = false;
                if grant.is_none() {
                    let cause = "a majority did not keep the grant until it was confirmed";
                    self.fail(context, Error::Unavailable(cause.into()));
                }
            }
            (_, Reply::Failed(failure)) => self.fail(context, failure.error),
            _ => {}
        }
    }

    fn fail(&mut self, context: &Context, error: Error) {
        (self.status, self.is_spent) = (Status::Failing(error), true);
        self.ask_at = context.now + self.backoff.next(self.ttl_max);
    }

    /// The grant, if `waiter` may enter on it. One that was made for another ttl, or has lost much
    /// of its lease on the way, is asked for again, which starts the lease afresh.
    pub fn take_grant(&mut self, context: &Context, waiter: &Waiter) -> Option<Grant> {
        // An acquire that ran during the hold could hide a loss, by making the key anew.
        let grant =
            self.grant.take_if(|_| !self.needs_confirming && self.claim.asked_at.is_none())?;
        let (ttl, left) = (waiter.ttl(), grant.ends().saturating_sub(context.now));
        self.ask_at = context.now;
        if !(ttl..=ttl + local_hand_off::padding(ttl)).contains(&grant.ttl) {
            return None;
        }
        let delay_max = (entry_delay_max(ttl) + context.round_trip() * 2).min(ttl / 3);
        // A link that is slow twice in a row will give no better lease.
        let was_refreshed = std::mem::replace(&mut self.refreshed, true);
        if left > if was_refreshed { warning(ttl) } else { ttl - delay_max } {
            return Some(grant);
        }
        if was_refreshed {
            let cause = format!("its replies take too long for a ttl of {ttl:?}: raise the ttl");
            self.fail(context, Error::Unavailable(cause));
        }
        None
    }

    pub fn poll(&mut self, context: &mut Context, waiters: &Waiters) -> Option<Time> {
        let first = waiters.first()?;
        if self.claim.asked_at.is_some() || self.confirming {
            return None;
        }
        // The next caller must not keep the place of one that gave up.
        if self.ask_at > context.now && self.queued_for.is_none_or(|queued| queued == first.caller)
        {
            return Some(self.ask_at);
        }
        if let Some(grant) = self.grant {
            self.confirming = true;
            let last_token = grant.last_token();
            context.send(&self.claim, Operation::Confirm { ttl: grant.ttl, last_token });
            return None;
        }
        // The spare tokens are for callers that come before the grant does. Every token is set
        // aside, so many more would take the tokens ahead of the server's clock.
        let (tokens, ttl) = match waiters.patient().min(waiters.alike(TOKENS_MAX / 2)) {
            0 | 1 => (1, first.ttl()),
            callers => (2 * callers as u32, first.ttl() + local_hand_off::padding(first.ttl())),
        };
        if self.queued_for != Some(first.caller) {
            // Redis does not move an idle waiter back.
            self.pause = PAUSE_MIN;
        }
        let queue = (!context.is_quorum && waiters.patient() > 0).then(|| QueueTerms {
            waited: context.now.saturating_sub(first.since),
            ready_for: READY_MAX.min(context.link_round_trip.unwrap_or_default() * 3),
            silent_after: self.pause + LATENESS_MAX,
            is_idle: self.pause > PAUSE_IDLE,
        });
        self.queued_for = queue.map(|_| first.caller);
        let ahead = std::mem::take(&mut self.ahead);
        context.send(&self.claim, Operation::Acquire { ttl, tokens, queue, ahead });
        self.claim.asked_at = Some(context.now);
        self.ttl_max = self.ttl_max.max(ttl);
        self.woken = false;
        None
    }
}

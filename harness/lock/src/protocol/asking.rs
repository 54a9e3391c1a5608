//! A claim's first stage: asking until there is a grant that is safe to enter on.

use std::time::Duration;

use super::backoff::Backoff;
use super::waiters::{Waiter, Waiters};
use super::{Claim, Context, Effect, Grant, Operation, Reply, Request, TOKENS_MAX, Time, warning};
use crate::Error;

/// A waiter asks this often. Redis skips it after a second of silence, and a lost notification
/// costs no more than this.
pub(super) const HEARTBEAT: Duration = Duration::from_millis(300);

/// The longest that one grant is passed among local callers.
const PASSING_MAX: Duration = Duration::from_millis(50);

/// The last thing learned about the lock.
#[derive(Clone, Debug)]
enum Standing {
    Unknown,
    Busy,
    Failing(Error),
}

#[derive(Debug)]
pub(super) struct Asking {
    pub claim: Claim,
    /// The longest lease that Redis may have given this claim.
    pub ttl_max: Duration,
    standing: Standing,
    ask_at: Time,
    backoff: Backoff,
    /// The next acquire follows a tenure of our own, whose release has yet to be sent.
    ahead: bool,
    /// Its last hold was brief, so that holder may be back before the grant.
    expects_company: bool,
    /// How long the last answer took.
    pub round_trip: Duration,
    /// A wake-up came while an acquire was in flight, so its answer may be out of date.
    woken: bool,
    grant: Option<Grant>,
    confirming: bool,
    /// A grant was already turned down once for being stale.
    refreshed: bool,
    /// A claim whose acquire is in doubt. This one waits until that has given back what it got.
    pub follows: Option<u64>,
}

impl Asking {
    pub fn new(context: &mut Context) -> Self {
        Self {
            claim: context.new_claim(),
            ttl_max: Duration::ZERO,
            standing: Standing::Unknown,
            ask_at: context.now,
            backoff: Backoff::default(),
            ahead: false,
            expects_company: false,
            round_trip: Duration::ZERO,
            woken: false,
            grant: None,
            confirming: false,
            refreshed: false,
            follows: None,
        }
    }

    /// For callers that have been waiting behind a local holder.
    pub fn after_tenure(context: &mut Context, expects_company: bool) -> Self {
        Self {
            standing: Standing::Busy,
            ahead: context.queues,
            expects_company,
            ..Self::new(context)
        }
    }

    /// Starts over under a new claim, at the time when this one would have asked again.
    pub fn successor(&self, context: &mut Context) -> Self {
        let (standing, ask_at) = (self.standing.clone(), self.ask_at);
        let has_failed = matches!(standing, Standing::Failing(_));
        let backoff = if has_failed { self.backoff } else { Backoff::default() };
        let follows = has_failed.then_some(self.claim.id);
        Self { standing, ask_at, backoff, follows, ..Self::new(context) }
    }

    pub fn is_busy(&self, context: &Context) -> bool {
        let is_late = |asked_at| context.now.saturating_sub(asked_at) > context.attempt_timeout;
        matches!(self.standing, Standing::Busy) && !self.claim.asked_at.is_some_and(is_late)
    }

    /// Why a caller that leaves now has not got the lock, if not because it is busy.
    pub fn trouble(&self) -> Error {
        match &self.standing {
            Standing::Failing(error) => error.clone(),
            _ if self.confirming => Error::Unavailable(
                "the grant was not acknowledged in time by a replica (see `replicas`) or a quorum"
                    .into(),
            ),
            _ => Error::silent(),
        }
    }

    pub fn wake(&mut self, now: Time) {
        self.ask_at = now;
        self.woken = true;
    }

    /// Doubts a "busy", because the holder may be an earlier claim of ours.
    pub fn doubt_busy(&mut self, now: Time) {
        if self.grant.is_none() {
            self.standing = Standing::Unknown;
            self.ask_at = now + self.backoff.next(self.ttl_max);
        }
    }

    pub fn offer(&mut self, now: Time, grant: Grant) {
        self.claim.left_trace = true;
        if self.grant.is_none_or(|known| known.token < grant.token) {
            self.grant = Some(Grant { since: grant.since.min(now), ..grant });
            self.ask_at = now;
        }
    }

    pub fn answered(&mut self, context: &mut Context, request: &Request, reply: Reply) {
        let since = request.sent;
        self.round_trip = context.now.saturating_sub(since);
        self.confirming &= !matches!(request.operation, Operation::Confirm { .. });
        match (&request.operation, reply) {
            (&Operation::Acquire { ttl, tokens, .. }, Reply::Granted { token, confirmed }) => {
                self.offer(context.now, Grant { since, ttl, token, tokens, confirmed });
            }
            (&Operation::Acquire { ttl, joins, .. }, Reply::Busy { free_in, announced }) => {
                self.standing = Standing::Busy;
                if announced {
                    context.effects.push(Effect::Watch);
                }
                // A key lives through the millisecond in which its ttl reads zero.
                let free_in = free_in.map_or(HEARTBEAT, |left| left + Duration::from_millis(1));
                let asks_now = self.woken || self.grant.is_some() || (context.queues && !joins);
                let pause = if asks_now { Duration::ZERO } else { free_in.min(HEARTBEAT).min(ttl) };
                self.ask_at = context.now + pause;
            }
            (&Operation::Confirm { last_token, .. }, Reply::Held(held)) => {
                self.ask_at = context.now;
                if let Some(grant) = self.grant.filter(|grant| grant.last_token() == last_token) {
                    // Once its lease may have ended, the key may be a later grant's, with a higher token.
                    let held = held && context.now < grant.ends();
                    self.grant = held.then_some(Grant { since, confirmed: true, ..grant });
                }
            }
            (_, Reply::Failed(failure)) => {
                self.standing = Standing::Failing(failure.error);
                self.ask_at = context.now + self.backoff.next(self.ttl_max);
            }
            _ => {}
        }
    }

    /// The grant, if `waiter` may enter on it. One that has lost much of its lease on the way is
    /// asked for again, which starts the lease afresh.
    pub fn take_grant(&mut self, now: Time, waiter: &Waiter) -> Option<Grant> {
        // An acquire that ran during the tenure could hide a loss, by making the key anew.
        let is_settled = self.claim.asked_at.is_none();
        let grant = self.grant.take_if(|grant| grant.confirmed && is_settled)?;
        let (ttl, left) = (waiter.ttl(), grant.ends().saturating_sub(now));
        let needed = if self.refreshed { warning(ttl) } else { ttl * 2 / 3 };
        if grant.ttl >= ttl && left > needed {
            return Some(grant);
        }
        if self.refreshed && grant.ttl >= ttl {
            let cause = format!("its replies take too long for a ttl of {ttl:?}: raise the ttl");
            self.standing = Standing::Failing(Error::Unavailable(cause));
        }
        self.refreshed = true;
        self.ask_at = now;
        None
    }

    pub fn poll(&mut self, context: &mut Context, waiters: &Waiters) -> Option<Time> {
        let first = waiters.first()?;
        if self.claim.asked_at.is_some() || self.confirming {
            return None;
        }
        if self.ask_at > context.now {
            return Some(self.ask_at);
        }
        if let Some(grant) = self.grant {
            self.confirming = true;
            let last_token = grant.last_token();
            context.send(&self.claim, Operation::Confirm { ttl: grant.ttl, last_token });
            return None;
        }
        let (tokens, padding) = match waiters.patient() + usize::from(self.expects_company) {
            0 | 1 => (1, Duration::ZERO),
            // A quorum sets every token aside, so spare ones would take its tokens ahead of the clock.
            patient => {
                let wanted = if context.queues { u32::MAX } else { 2 * patient as u32 };
                (wanted.min(TOKENS_MAX), PASSING_MAX.min(first.ttl() / 10))
            }
        };
        let ttl = first.ttl() + Duration::from_millis(padding.as_millis() as u64);
        let acquire = Operation::Acquire {
            ttl,
            tokens,
            joins: context.queues && waiters.patient() > 0,
            waited: context.now.saturating_sub(first.since),
            ahead: std::mem::take(&mut self.ahead),
        };
        context.send(&self.claim, acquire);
        self.claim.asked_at = Some(context.now);
        self.ttl_max = self.ttl_max.max(ttl);
        self.woken = false;
        None
    }
}

//! A claim's second stage: holding the lock, renewing it, and passing it among local callers.

use std::time::Duration;

use super::backoff::Backoff;
use super::parting::Parting;
use super::waiters::{Waiter, Waiters};
use super::{
    CallerId, Claim, Context, Effect, Grant, Operation, Reply, Request, Time, earliest, warning,
};
use crate::{Error, Expiry};

/// After a hold shorter than this, the whole tenure will probably end sooner than Redis could answer.
const BRIEF_HOLD: Duration = Duration::from_micros(100);
/// So its holder's question waits this long for the release, which answers it too.
const QUESTION_PAUSE: Duration = Duration::from_millis(1);

#[derive(Debug)]
struct Holder {
    caller: CallerId,
    entered: Time,
    token: u64,
    expiry: Expiry,
    /// The earliest moment at which its lease can end.
    expires: Time,
    capped_at: Time,
    /// The loss signal has fired. It is never taken back.
    warned: bool,
}

impl Holder {
    fn enter(context: &mut Context, waiter: &Waiter, token: u64, lease_ends: Time) -> Self {
        let cap = waiter.options.max_hold.unwrap_or(Duration::MAX);
        let holder = Self {
            caller: waiter.caller,
            entered: context.now,
            token,
            expiry: waiter.options.expiry,
            expires: lease_ends.min(context.now + waiter.ttl()),
            capped_at: context.now.saturating_add(cap),
            warned: false,
        };
        let valid_until = holder.valid_until();
        context.effects.push(Effect::Enter { caller: waiter.caller, token, valid_until });
        holder
    }

    fn valid_until(&self) -> Time {
        self.expires.saturating_sub(warning(self.expiry.ttl())).min(self.capped_at)
    }

    fn ends(&self) -> Time {
        self.valid_until() + warning(self.expiry.ttl())
    }

    /// A third into the lease, moved back onto a grid so that many locks share one request.
    fn renewal_due(&self) -> Option<Time> {
        let Expiry::Watchdog(ttl) = self.expiry else { return None };
        let due = self.expires.saturating_sub(ttl * 2 / 3);
        let grid_micros = (ttl.as_micros() as u64 / 100).clamp(1, 100_000);
        let due_micros = due.as_micros() as u64;
        Some(Duration::from_micros(due_micros - due_micros % grid_micros))
    }
}

#[derive(Debug)]
pub(super) struct Tenure {
    pub claim: Claim,
    grant: Grant,
    holder: Holder,
    /// Only those who were waiting when the grant came are served under it.
    passes_left: usize,
    /// Redis said that the claim does not hold the lock.
    gone: bool,
    renewing: bool,
    verifying: bool,
    /// Something happened at this time that may have cost us the lock.
    suspect_since: Option<Time>,
    retry_at: Time,
    backoff: Backoff,
    /// Calls of `extend`, with the moment that each wants the lease to reach.
    extensions: Vec<(CallerId, Time)>,
    /// Holders that passed the lock on, and when. Each is told that its hold was sound only once
    /// Redis has shown that the claim outlasted it.
    unverified: Vec<(CallerId, Time)>,
    last_hold_was_brief: bool,
}

impl Tenure {
    pub fn begin(
        context: &mut Context,
        claim: Claim,
        grant: Grant,
        first: &Waiter,
        others: usize,
    ) -> Self {
        Self {
            claim,
            grant,
            holder: Holder::enter(context, first, grant.token, grant.since + grant.ttl),
            passes_left: others,
            gone: false,
            renewing: false,
            verifying: false,
            suspect_since: None,
            retry_at: Time::ZERO,
            backoff: Backoff::default(),
            extensions: Vec::new(),
            unverified: Vec::new(),
            last_hold_was_brief: false,
        }
    }

    pub fn is_held_by(&self, caller: CallerId) -> bool {
        self.holder.caller == caller
    }

    pub fn is_over(&self, now: Time) -> bool {
        self.gone || now >= self.holder.ends()
    }

    pub fn suspect(&mut self, now: Time) {
        self.suspect_since = Some(now);
        self.passes_left = 0;
    }

    pub fn extend(&mut self, context: &mut Context, call: CallerId, ttl: Duration) {
        self.extensions.push((call, context.now + ttl));
        self.passes_left = 0;
        self.warn_if_due(context);
    }

    /// Notes that the holder has left, and lets the next waiter in if it can have a fresh token
    /// and a full lease. If not, the tenure must end.
    pub fn pass(&mut self, context: &mut Context, waiters: &mut Waiters, awaited: bool) -> bool {
        self.unverified.extend(awaited.then_some((self.holder.caller, context.now)));
        self.last_hold_was_brief = context.now < self.holder.entered + BRIEF_HOLD;
        let lease_ends = self.grant.since + self.grant.ttl;
        let ttl = self.holder.expiry.ttl();
        let passes = self.passes_left > 0
            && !self.holder.warned
            && self.holder.token < self.grant.last_token()
            && context.now + ttl <= lease_ends
            && waiters.first().is_some_and(|next| next.ttl() == ttl);
        if passes && let Some(next) = waiters.pop() {
            self.passes_left -= 1;
            self.holder = Holder::enter(context, &next, self.holder.token + 1, lease_ends);
        }
        passes
    }

    pub fn answered(&mut self, context: &mut Context, request: &Request, reply: Reply) {
        match request.operation {
            Operation::Renew { .. } => self.renewing = false,
            Operation::Verify => self.verifying = false,
            _ => return,
        }
        match reply {
            Reply::Held(true) => self.confirmed(context, request),
            Reply::Held(false) => self.gone = true,
            _ => {
                self.passes_left = 0;
                self.retry_at = context.now + self.backoff.next(self.holder.expiry.ttl());
            }
        }
        self.warn_if_due(context);
    }

    fn confirmed(&mut self, context: &mut Context, request: &Request) {
        self.backoff = Backoff::default();
        self.suspect_since.take_if(|since| *since <= request.sent);
        let sound = self.unverified.extract_if(.., |(_, left_at)| *left_at <= request.sent);
        context.effects.extend(sound.map(|(call, _)| Effect::Settle { call, outcome: Ok(()) }));

        // A renewal that is confirmed too late is no use: the holder may have seen the time run out.
        self.warn_if_due(context);
        if let (Operation::Renew { ttl }, false) = (&request.operation, self.holder.warned) {
            let margin = self.holder.expires.saturating_sub(context.now);
            let expires = self.holder.expires.max(request.sent + *ttl);
            self.holder.expires = expires;
            let (caller, valid_until) = (self.holder.caller, self.holder.valid_until());
            context.effects.push(Effect::Renewed { caller, valid_until, margin });
            let reached = self.extensions.extract_if(.., |(_, wanted)| *wanted <= expires);
            context
                .effects
                .extend(reached.map(|(call, _)| Effect::Settle { call, outcome: Ok(()) }));
        }
    }

    pub fn warn_if_due(&mut self, context: &mut Context) {
        if !self.holder.warned && (self.gone || context.now >= self.holder.valid_until()) {
            self.holder.warned = true;
            context.effects.push(Effect::Lost { caller: self.holder.caller });
        }
        if self.holder.warned {
            self.fail_extensions(context);
        }
    }

    fn fail_extensions(&mut self, context: &mut Context) {
        let failed = self.extensions.drain(..);
        context
            .effects
            .extend(failed.map(|(call, _)| Effect::Settle { call, outcome: Err(Error::Lost) }));
    }

    pub fn poll(&mut self, context: &mut Context) -> Option<Time> {
        if self.holder.warned {
            return Some(self.holder.ends());
        }
        let wanted = self.extensions.iter().map(|(_, wanted)| *wanted).max();
        let due = |time: Option<Time>| time.map(|time| time.max(self.retry_at));
        let mut renew_at = due(wanted.map(|_| context.now).or(self.holder.renewal_due()))
            .filter(|_| !self.renewing);
        let pause = if self.last_hold_was_brief { QUESTION_PAUSE } else { Duration::ZERO };
        let question_at = self.unverified.first().map(|(_, left_at)| *left_at + pause);
        let mut verify_at = due(self.suspect_since.or(question_at)).filter(|_| !self.verifying);

        if renew_at.take_if(|time| *time <= context.now).is_some() {
            let ttl = wanted.map_or(self.holder.expiry.ttl(), |wanted| {
                let left = wanted.saturating_sub(context.now);
                Duration::from_millis(left.as_nanos().div_ceil(1_000_000).max(1) as u64)
            });
            context.send(&self.claim, Operation::Renew { ttl });
            self.renewing = true;
        }
        if verify_at.take_if(|time| *time <= context.now).is_some() {
            context.send(&self.claim, Operation::Verify);
            self.verifying = true;
        }
        earliest([Some(self.holder.valid_until()), renew_at, verify_at])
    }

    pub fn end(mut self, context: &mut Context) -> Parting {
        self.fail_extensions(context);
        let mut parting = Parting::new(context.now, self.claim, self.grant.ttl, self.holder.token);
        parting.passed = self.holder.token > self.grant.token;
        parting.outlast(self.holder.expires + self.grant.ttl);
        let calls = self.unverified.iter().map(|(call, _)| *call).collect();
        let settle_by = if self.gone { context.now } else { self.holder.ends() };
        parting.report_to(calls, settle_by, self.holder.warned);
        parting
    }
}

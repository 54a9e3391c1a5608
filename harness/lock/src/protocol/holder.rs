//! The caller that has the lock, and the times that bound its hold.

use std::time::Duration;

use super::waiters::Waiter;
use super::{CallerId, Context, Effect, Time, warning};
use crate::Expiry;

/// A caller that nothing polls keeps the lock from the others for this long.
const ENTRY_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Holder {
    pub caller: CallerId,
    /// When to see that the caller has entered, unless that was done.
    pub entry_due: Option<Time>,
    pub token: u64,
    pub expiry: Expiry,
    /// The earliest moment at which its lease can end.
    pub expires: Time,
    capped_at: Time,
    warning: Duration,
    /// The loss signal has fired. It is never taken back.
    pub warned: bool,
}

impl Holder {
    pub fn enter(context: &mut Context, waiter: &Waiter, token: u64, lease_ends: Time) -> Self {
        let cap = waiter.options.max_hold.unwrap_or(Duration::MAX);
        let holder = Self {
            caller: waiter.caller,
            entry_due: Some(context.now + ENTRY_WAIT),
            token,
            expiry: waiter.options.expiry,
            expires: lease_ends.min(context.now + waiter.ttl()),
            capped_at: context.now.saturating_add(cap),
            warning: warning(waiter.ttl()),
            warned: false,
        };
        let valid_until = holder.valid_until();
        context.effects.push(Effect::Enter { caller: waiter.caller, token, valid_until });
        holder
    }

    pub fn valid_until(&self) -> Time {
        self.expires.saturating_sub(self.warning).min(self.capped_at)
    }

    pub fn ends(&self) -> Time {
        self.valid_until() + self.warning
    }

    /// A third into a lease that ends at `expires`, moved back onto a grid so that many locks share
    /// one request.
    pub fn renewal_due(&self, expires: Time) -> Option<Time> {
        let Expiry::Watchdog(ttl) = self.expiry else { return None };
        let due = expires.saturating_sub(ttl * 2 / 3);
        let grid_micros = (ttl.as_micros() as u64 / 100).clamp(1, 100_000);
        let due_micros = due.as_micros() as u64;
        Some(Duration::from_micros(due_micros - due_micros % grid_micros))
    }
}

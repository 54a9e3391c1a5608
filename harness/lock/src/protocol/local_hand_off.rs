//! Local hand-off: one grant serves, in turn, the callers that were waiting for it.
//!
//! A caller that has handed the lock off locally has not talked to Redis, so its release waits until
//! some later request shows that the claim still held the lock.

use std::time::Duration;

use super::{CallerId, Context, Effect, Time};

/// The most holders that one grant serves.
pub(super) const TOKENS_MAX: usize = 256;

/// What a grant for several callers adds to their ttl. It is handed off only while that lasts,
/// so that each of them has a full lease.
pub(super) fn padding(ttl: Duration) -> Duration {
    Duration::from_millis((ttl.as_millis() as u64 / 10).min(50))
}

#[derive(Debug)]
pub(super) struct LocalHandOff {
    hand_offs_left: usize,
    /// Releases that await proof that the claim outlasted their holds, and when each hold ended.
    unproven: Vec<(CallerId, Time)>,
}

impl LocalHandOff {
    pub fn new(waiting: usize) -> Self {
        Self { hand_offs_left: waiting, unproven: Vec::new() }
    }

    /// The lease is in doubt or was extended, so nobody else may have it.
    pub fn stop(&mut self) {
        self.hand_offs_left = 0;
    }

    /// Says whether one more caller may be served, and if so counts it.
    pub fn admit(&mut self) -> bool {
        self.hand_offs_left.checked_sub(1).map(|left| self.hand_offs_left = left).is_some()
    }

    pub fn await_proof(&mut self, call: CallerId, now: Time) {
        self.unproven.push((call, now));
    }

    /// Since when a release has been waiting for its proof.
    pub fn unproven_since(&self) -> Option<Time> {
        self.unproven.first().map(|(_, left_at)| *left_at)
    }

    /// A request that was `sent` then found that the claim held the lock.
    pub fn proven(&mut self, context: &mut Context, sent: Time) {
        let sound = self.unproven.partition_point(|(_, left_at)| *left_at <= sent);
        let calls = self.unproven.drain(..sound);
        context.effects.extend(calls.map(|(call, _)| Effect::Settle { call, outcome: Ok(()) }));
    }

    /// The releases that the claim's own must answer.
    pub fn end(self) -> Vec<CallerId> {
        self.unproven.into_iter().map(|(call, _)| call).collect()
    }
}

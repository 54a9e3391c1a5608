//! The lock's protocol as a state machine, with no clock, socket or task.
//!
//! A client has one [`Seat`] for each name that it uses. The seat lines up the local callers and
//! makes one *claim* at a time on their behalf. A claim is a number that is never used again; with
//! the client's id it forms the owner that Redis sees. It goes through three stages:
//! [`asking`] for the lock, a [`tenure`] of one or more holders, and a [`parting`] that removes
//! whatever Redis may still have of it.

mod asking;
mod backoff;
mod holder;
mod message;
mod parting;
mod passing;
mod seat;
#[cfg(test)]
pub(crate) mod simulation;
mod tally;
mod tenure;
mod waiters;

use std::time::Duration;

pub(crate) use message::{Effect, Failure, Grant, Operation, Reply, Request};
pub(crate) use seat::Seat;
pub(crate) use tally::{Vote, tally};
pub(crate) use waiters::Waiter;

/// A moment on the client's monotonic clock, counted from when the client was made.
pub(crate) type Time = Duration;

/// One call of `lock` or `try_lock`, from its wait to the end of its hold. Ids rise.
pub(crate) type CallerId = u64;

/// The most holders that one grant serves.
pub(crate) const TOKENS_MAX: u32 = 256;

/// What the seats of one client share, and where they put what they want done.
#[derive(Debug)]
pub(crate) struct Context {
    pub now: Time,
    pub effects: Vec<Effect>,
    /// How long a caller whose wait is shorter than this still waits for a first answer.
    attempt_timeout: Duration,
    /// False on a quorum, whose nodes could not agree on a queue.
    queues: bool,
    claims: u64,
    /// How often in a row brief holders asked again as soon as their releases returned.
    returns: u8,
}

impl Context {
    pub fn new(attempt_timeout: Duration, queues: bool) -> Self {
        Self {
            now: Time::ZERO,
            effects: Vec::new(),
            attempt_timeout,
            queues,
            claims: 0,
            returns: 0,
        }
    }

    fn send(&mut self, claim: &Claim, operation: Operation) {
        self.effects.push(Effect::Send(Request { claim: claim.id, sent: self.now, operation }));
    }

    fn new_claim(&mut self) -> Claim {
        self.claims += 1;
        Claim { id: self.claims, ..Claim::default() }
    }
}

/// What is known of a claim's traces in Redis, whatever its stage.
#[derive(Clone, Copy, Debug, Default)]
struct Claim {
    id: u64,
    /// When the acquire that is in flight was sent. There is never more than one.
    asked_at: Option<Time>,
    /// Redis may have it as the holder or in the queue.
    left_trace: bool,
    /// An acquire was given up on, and may yet arrive.
    in_doubt: bool,
}

impl Claim {
    fn note_acquire(&mut self, joins: bool, reply: &Reply) {
        self.asked_at = None;
        self.in_doubt |= matches!(reply, Reply::Failed(failure) if failure.may_have_run);
        self.left_trace |= match reply {
            Reply::Busy { .. } => joins,
            Reply::Failed(_) => self.in_doubt,
            _ => true,
        };
    }
}

/// How long before the end of a lease its holder is told: a tenth of the ttl, plus Redlock's
/// allowance for clocks that drift and timers that are coarse.
fn warning(ttl: Duration) -> Duration {
    ttl / 10 + ttl / 100 + Duration::from_millis(2)
}

fn earliest(times: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    times.into_iter().flatten().min()
}

//! The lock's protocol as state machines, with no clock, socket or task.
//!
//! A client has one [`LockState`] for each name that it uses. It lines up the local callers and
//! makes one *claim* at a time on their behalf. A claim is a number that is never used again; with
//! the client's id it forms the owner that Redis sees. It goes through three stages: [`acquiring`]
//! the lock, [`holding`] it for one or more callers, and [`releasing`] whatever Redis may still have
//! of it. For each primary, [`Replicas`] says how many replicas must acknowledge a write. For a
//! quorum, [`Ballots`] turns the nodes' replies into one.

mod acquiring;
mod backoff;
mod ballots;
mod holder;
mod holding;
mod local_hand_off;
mod message;
mod receipts;
mod releasing;
mod replicas;
#[cfg(test)]
pub(crate) mod simulation;
mod state;
mod tally;
mod waiters;

use std::time::Duration;

pub(crate) use ballots::{Ballots, Mark, STRAGGLER_PAUSE};
pub(crate) use message::{
    Effect, Execution, Failure, Grant, Operation, QueueTerms, Reply, Request,
};
pub(crate) use receipts::RECEIPT_LIFE;
use receipts::Receipts;
pub(crate) use releasing::WITHDRAWAL_LIFE;
pub(crate) use replicas::{Endorsement, ReplicaReport, Replicas, SHORTFALL_MIN};
pub(crate) use state::LockState;
pub(crate) use waiters::Waiter;

/// A moment on the client's monotonic clock, counted from when the client was made.
pub(crate) type Time = Duration;

/// One call of `lock` or `try_lock`, from its wait to the end of its hold. Ids rise.
pub(crate) type CallerId = u64;

/// What the lock states of one client share, and where they put what they want done.
#[derive(Debug)]
pub(crate) struct Context {
    pub now: Time,
    pub effects: Vec<Effect>,
    pub receipts: Receipts,
    /// How long a caller whose wait is shorter than this still waits for a first answer.
    attempt_timeout: Duration,
    /// A quorum's nodes could not agree on a queue, and each grant takes a second request.
    is_quorum: bool,
    claims: u64,
    /// How long the last two acquires took.
    round_trips: [Duration; 2],
    /// The least that one has taken lately, which a busy machine does not stretch.
    link_round_trip: Option<Duration>,
}

impl Context {
    pub fn new(attempt_timeout: Duration, is_quorum: bool) -> Self {
        Self {
            now: Time::ZERO,
            effects: Vec::new(),
            receipts: Receipts::default(),
            attempt_timeout,
            is_quorum,
            claims: 0,
            round_trips: [Duration::ZERO; 2],
            link_round_trip: None,
        }
    }

    fn send(&mut self, claim: &Claim, operation: Operation) {
        self.effects.push(Effect::Send(Request { claim: claim.id, sent: self.now, operation }));
    }

    fn new_claim(&mut self) -> Claim {
        self.claims += 1;
        Claim { id: self.claims, ..Claim::default() }
    }

    fn note_round_trip(&mut self, took: Duration) {
        self.round_trips = [self.round_trips[1], took];
        // It creeps up, so that it follows a link that has become slower.
        self.link_round_trip =
            Some(self.link_round_trip.map_or(took, |known| took.min(known * 9 / 8)));
    }

    /// How long Redis usually takes to answer. One slow answer does not move it.
    fn round_trip(&self) -> Duration {
        self.round_trips[0].min(self.round_trips[1])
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
        self.left_trace |= match reply {
            Reply::Busy { .. } => joins,
            Reply::Failed(failure) => {
                self.in_doubt |= failure.execution == Execution::Unknown;
                failure.may_have_run()
            }
            _ => true,
        };
    }
}

/// How long before the end of a lease its holder is told: a tenth of the ttl, plus Redlock's
/// allowance for clocks that drift and timers that are coarse.
fn warning(ttl: Duration) -> Duration {
    ttl / 10 + ttl / 100 + Duration::from_millis(2)
}

/// How much of a lease may pass, beyond the time on the link, before its caller enters.
pub(crate) fn entry_delay_max(ttl: Duration) -> Duration {
    (ttl / 10).min(Duration::from_millis(250))
}

fn earliest(times: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    times.into_iter().flatten().min()
}

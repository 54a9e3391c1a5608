//! A held lock.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tracing::Instrument;

use crate::engine::{Command, Handle, Hold, Outcome};
use crate::options::checked_ttl;
use crate::protocol::{CallerId, Time};
use crate::{Error, Event};

/// How long finished work waits for Redis to say whether its lock was held to the end.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(2);

/// One call's place with the engine, from the start of its wait. Dropping it gives up whatever the
/// call has by then, so cancelling a wait and releasing a lock are the same thing and cannot race.
pub(crate) struct Ticket {
    pub handle: Arc<Handle>,
    pub name: Arc<str>,
    pub caller: CallerId,
    pub stage: Stage,
}

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Waiting { since: Time },
    Holding { since: Time },
    Gone,
}

impl Ticket {
    fn leave(&mut self, outcome: Option<Outcome<()>>) {
        let since = |start: Time| self.handle.event_time().saturating_sub(start);
        let event = match std::mem::replace(&mut self.stage, Stage::Gone) {
            Stage::Waiting { since: start } => Event::Cancelled { waited: since(start) },
            Stage::Holding { since: start } => Event::Released { held: since(start) },
            Stage::Gone => return,
        };
        self.handle.send(Command::Leave { name: self.name.clone(), caller: self.caller, outcome });
        self.handle.observers.tell(&self.name, event);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave(None);
    }
}

struct Held {
    ticket: Ticket,
    hold: Arc<Hold>,
}

/// Proof of holding a lock. Dropping it, also in a panic, releases the lock in the background.
/// Call [`release`](Self::release) to learn whether the lock was held to the end.
#[must_use = "the lock is released as soon as its guard is dropped"]
pub struct Guard(Arc<Held>);

impl Guard {
    pub(crate) fn new(ticket: Ticket, hold: Arc<Hold>) -> Self {
        Self(Arc::new(Held { ticket, hold }))
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        &self.0.ticket.name
    }

    /// The fencing token: higher than that of any earlier hold of this name. Send it with each
    /// write, and have the resource refuse a token lower than one it has seen.
    pub fn token(&self) -> u64 {
        self.0.hold.token
    }

    /// The time until the loss signal, unless a renewal comes first. It does not ask Redis.
    pub fn remaining(&self) -> Duration {
        self.0.hold.remaining(self.0.ticket.handle.now())
    }

    /// Whether the lock can still be relied on. It does not ask Redis.
    pub fn is_held(&self) -> bool {
        !self.remaining().is_zero()
    }

    /// How many guards share this hold: one, and one more for each [`reenter`](Self::reenter).
    pub fn hold_count(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    /// The loss signal. It completes at least a tenth of the ttl before the lease can run out, or as
    /// soon as Redis is found to have forgotten the lock. It is safe to cancel and to await again.
    pub async fn lost(&self) {
        let signal = self.0.hold.signal();
        if self.is_held() {
            signal.await;
        }
    }

    /// Another guard on the same hold, with the same token. The lock is released with the last.
    ///
    /// Tasks have no identity, so this is the only way to re-enter: a second `lock` of the same name
    /// waits like anyone else's.
    pub fn reenter(&self) -> Result<Self, Error> {
        if self.is_held() { Ok(Self(self.0.clone())) } else { Err(Error::Lost) }
    }

    /// Makes the lease last at least `ttl` from now. It never shortens it, does not lift
    /// [`max_hold`](crate::Options::max_hold), and keeps trying until the lock is lost.
    pub async fn extend(&self, ttl: Duration) -> Result<(), Error> {
        let Ticket { handle, name, caller, .. } = &self.0.ticket;
        let (name, caller, call, ttl) = (name.clone(), *caller, handle.new_id(), checked_ttl(ttl)?);
        handle.call(|outcome| Command::Extend { name, caller, call, ttl, outcome }).await
    }

    /// Runs `work` with the fencing token, and releases the lock.
    ///
    /// At the loss signal the work is dropped where it next awaits, and the result is
    /// [`Error::Lost`]. So it is if the work finished but the lock turns out to have been lost
    /// meanwhile. Work that finished under a valid lease counts even if Redis cannot be reached
    /// afterwards: the release then goes on in the background.
    pub async fn run<F: Future>(self, work: impl FnOnce(u64) -> F) -> Result<F::Output, Error> {
        let span = tracing::debug_span!("hold", lock = self.name(), token = self.token());
        let output = tokio::select! {
            biased;
            () = self.lost() => return Err(Error::Lost),
            output = async { work(self.token()).await }.instrument(span) => output,
        };
        let was_held = self.is_held();
        match tokio::time::timeout(VERDICT_TIMEOUT, self.release()).await {
            Ok(Ok(())) => Ok(output),
            Ok(Err(Error::Lost)) => Err(Error::Lost),
            _ if was_held => Ok(output),
            _ => Err(Error::Lost),
        }
    }

    /// Releases this guard, and the lock if it is the last.
    ///
    /// [`Error::Lost`] means that the lock was not held to the end, so somebody else may have
    /// entered. In an outage this keeps trying until the lease is over, and then gives
    /// [`Error::Unavailable`]. Dropping the future stops the waiting, not the release.
    pub async fn release(self) -> Result<(), Error> {
        let was_held = self.is_held();
        let Some(Held { mut ticket, hold }) = Arc::into_inner(self.0) else {
            return if was_held { Ok(()) } else { Err(Error::Lost) };
        };
        let (outcome, receiver) = tokio::sync::oneshot::channel();
        ticket.leave(Some(outcome));
        let outcome = receiver.await.unwrap_or_else(|_| Err(Error::stopped()));
        if outcome == Err(Error::Lost) {
            hold.lose(&ticket.name, &ticket.handle.observers);
        }
        outcome
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Guard")
            .field("name", &self.name())
            .field("token", &self.token())
            .field("remaining", &self.remaining())
            .finish()
    }
}

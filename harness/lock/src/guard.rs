//! A held lock.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tracing::Instrument;

use crate::call::{Call, Held};
use crate::engine::{Command, Hold};
use crate::options::checked_ttl;
use crate::{Error, reentry};

/// How long finished work waits for Redis to say whether its lock was held to the end.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(6);

/// Proof of holding a lock. Dropping it, also in a panic, releases the lock in the background.
/// Call [`release`](Self::release) to learn whether the lock was held to the end.
///
/// **A guard does not stop the work when its lock is lost.** Use [`run`](Self::run), or await
/// [`lost`](Self::lost). Under a watchdog, a guard that is leaked or whose work hangs keeps the lock
/// for as long as the process lives, unless [`max_hold`](crate::Options::max_hold) caps it.
#[must_use = "the lock is released as soon as its guard is dropped"]
pub struct Guard(pub(crate) Arc<Held>);

impl Guard {
    pub(crate) fn new(call: Call, hold: Arc<Hold>) -> Self {
        Self(Arc::new(Held { call, hold }))
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        &self.0.call.name
    }

    /// The fencing token: higher than that of any earlier hold of this name. Send it with each
    /// write, and have the resource refuse a token lower than one it has seen.
    pub fn token(&self) -> u64 {
        self.0.hold.token
    }

    /// The time until the loss signal, unless a renewal comes first. It does not ask Redis.
    pub fn remaining(&self) -> Duration {
        let Held { call, hold } = &*self.0;
        let remaining = hold.valid_until().saturating_sub(call.handle.now());
        if remaining.is_zero() {
            // A renewal that is being confirmed right now must not take this back.
            hold.lose(&call.name, &call.handle.observers);
        }
        remaining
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
        self.0.hold.lost(|| self.is_held()).await;
    }

    /// Another guard on the same hold, with the same token. The lock is released with the last.
    ///
    /// Work under [`run`](Self::run) re-enters by asking for the name again. Code that only owns a
    /// guard must use this: there, a second `lock` of the name waits for ever.
    pub fn reenter(&self) -> Result<Self, Error> {
        if self.is_held() { Ok(Self(self.0.clone())) } else { Err(Error::Lost) }
    }

    /// Makes the lease last at least `ttl` from now. It never shortens it, does not lift
    /// [`max_hold`](crate::Options::max_hold), and keeps trying until the lock is lost.
    pub async fn extend(&self, ttl: Duration) -> Result<(), Error> {
        let Call { handle, name, caller, .. } = &self.0.call;
        let (name, caller, call, ttl) = (name.clone(), *caller, handle.new_id(), checked_ttl(ttl)?);
        handle.call(|outcome| Command::Extend { name, caller, call, ttl, outcome }).await
    }

    /// Runs `work` with the fencing token, and releases the lock. If the work asks this client for
    /// the same name, it re-enters. A task that the work spawns does not, and waits its turn.
    ///
    /// At the loss signal the work is dropped where it next awaits, and the result is
    /// [`Error::Lost`]. So it is if the work finished but the lock turns out to have been lost
    /// meanwhile. Work that finished under a valid lease counts even if Redis cannot be reached
    /// afterwards: the release then goes on in the background.
    ///
    /// **`Lost` does not mean that the work had no effect.** It may have stopped halfway, and what it
    /// spawned or had already sent goes on. Work that blocks keeps its lock, but cannot be stopped
    /// until it awaits.
    pub async fn run<F: Future>(self, work: impl FnOnce(u64) -> F) -> Result<F::Output, Error> {
        let work = async { work(self.token()).await }.instrument(self.span());
        let output = tokio::select! {
            biased;
            () = self.lost() => return Err(Error::Lost),
            output = reentry::run_under(&self.0, work) => output,
        };
        self.release_after_work().await.map(|()| output)
    }

    pub(crate) fn span(&self) -> tracing::Span {
        tracing::debug_span!("hold", lock = self.name(), token = self.token())
    }

    /// Says whether the lock covered the work that has just ended.
    pub(crate) async fn release_after_work(self) -> Result<(), Error> {
        let (was_held, handle) = (self.is_held(), self.0.call.handle.clone());
        match handle.timeout(RELEASE_TIMEOUT, self.release()).await {
            Ok(outcome @ (Ok(()) | Err(Error::Lost))) => outcome,
            _ if was_held => Ok(()),
            _ => Err(Error::Lost),
        }
    }

    /// Releases this guard, and the lock if it is the last. `Ok` then means that the lock is free or
    /// has gone to the next in line, so the process may exit.
    ///
    /// [`Error::Lost`] means that the lock was not held to the end, so somebody else may have
    /// entered. In an outage this waits until the lease is over, or for 30 s, and then gives
    /// [`Error::Unavailable`]. Neither that nor dropping the future stops the release itself.
    pub async fn release(self) -> Result<(), Error> {
        let was_held = self.is_held();
        let Some(Held { mut call, hold }) = Arc::into_inner(self.0) else {
            return if was_held { Ok(()) } else { Err(Error::Lost) };
        };
        let (outcome, receiver) = tokio::sync::oneshot::channel();
        call.leave(Some(outcome));
        let outcome = receiver.await.unwrap_or_else(|_| Err(Error::stopped()));
        if outcome == Err(Error::Lost) {
            hold.lose(&call.name, &call.handle.observers);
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

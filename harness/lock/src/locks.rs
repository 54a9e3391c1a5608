//! The client.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tracing::Instrument;

use crate::call::Call;
use crate::engine::{Command, Handle};
use crate::protocol::{Operation, Reply};
use crate::reentry::Style;
use crate::transport::{Mode, check_cluster_name};
use crate::{Error, Guard, Options, reentry};

/// Longer waits count as having no limit, which keeps deadlines within any clock's range.
pub(crate) const WAIT_MAX: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// How long, and how often, an operator's question is put to a Redis that does not answer.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(3);
const QUESTION_PAUSE: Duration = Duration::from_millis(50);

/// A client for any number of locks. Make one for each process and clone it: the clones share their
/// connections, their place in each queue, and the thread on which the client runs.
///
/// Its futures need no particular runtime. Code that is not async has the `blocking_` calls.
#[derive(Clone)]
pub struct Locks {
    handle: Arc<Handle>,
    mode: Mode,
}

impl Locks {
    pub(crate) fn new(handle: Handle, mode: Mode) -> Self {
        Self { handle: Arc::new(handle), mode }
    }

    /// Waits for the lock, first come first served, through any outage. Dropping the future gives
    /// up the wait and leaves nothing behind.
    ///
    /// Inside [`with_lock`](Self::with_lock), [`Guard::run`] or `#[locked]` on the same name, every
    /// async way of asking re-enters that hold at once, and its own `options` are not used.
    pub async fn lock(
        &self,
        name: impl AsRef<str>,
        options: impl Into<Options>,
    ) -> Result<Guard, Error> {
        self.acquire(name.as_ref(), None, options.into(), Style::Async).await
    }

    /// Waits for the lock for at most `wait`, whatever Redis does, and then gives [`Error::Busy`] or
    /// [`Error::Unavailable`]. Even a zero wait makes one attempt, which may take up to
    /// [`attempt_timeout`](crate::Builder::attempt_timeout). Dropping the future is safe.
    pub async fn try_lock(
        &self,
        name: impl AsRef<str>,
        wait: Duration,
        options: impl Into<Options>,
    ) -> Result<Guard, Error> {
        self.acquire(name.as_ref(), Some(wait), options.into(), Style::Async).await
    }

    /// Waits for the lock, runs `work` with its fencing token, and releases it, however the work
    /// ends. See [`Guard::run`].
    pub async fn with_lock<F: Future>(
        &self,
        name: impl AsRef<str>,
        options: impl Into<Options>,
        work: impl FnOnce(u64) -> F,
    ) -> Result<F::Output, Error> {
        self.lock(name, options).await?.run(work).await
    }

    /// Whether anybody holds the lock. That can change at once, so do not act on it as if it were a lock.
    pub async fn is_locked(&self, name: impl AsRef<str>) -> Result<bool, Error> {
        Ok(self.holder(name.as_ref()).await?.is_some())
    }

    /// Takes the lock from whoever holds it, and says whether anybody did. For operators: the holder
    /// learns of it only at its next renewal or its release, and works on until then. A key that
    /// is not a lock of this library or of Redisson is left alone, with [`Error::Invalid`].
    pub async fn force_release(&self, name: impl AsRef<str>) -> Result<bool, Error> {
        let name = name.as_ref();
        // Naming the owner keeps a resend from taking the lock from the next one too.
        match self.holder(name).await? {
            None => Ok(false),
            Some(owner) if owner.is_empty() => Err(Error::Invalid(format!(
                "the key {name:?} is not a lock of this library or of Redisson, so it is left alone"
            ))),
            Some(owner) => self.ask(name, Operation::Force { owner }).await.map(|_| true),
        }
    }

    /// Waits until Redis has taken the releases of all dropped guards and cancelled waits. **Call it
    /// before the process exits**, or those locks stay taken until they expire. Live guards are not
    /// touched. After `limit` it gives [`Error::Unavailable`].
    pub async fn drain(&self, limit: Duration) -> Result<(), Error> {
        let drained = self.handle.timeout(limit, self.handle.call(Command::Drain)).await;
        drained.unwrap_or_else(|_| {
            Err(Error::Unavailable(format!("releases were still pending after {limit:?}")))
        })
    }

    pub(crate) async fn acquire(
        &self,
        name: &str,
        wait: Option<Duration>,
        options: Options,
        style: Style,
    ) -> Result<Guard, Error> {
        let (name, options) = (self.checked(name)?, options.checked()?);
        let wait = wait.filter(|wait| *wait < WAIT_MAX);
        match reentry::enclosing(&self.handle, &name) {
            Some((outer, Style::Async)) if style == Style::Async => return Guard(outer).reenter(),
            Some(_) if wait.is_none() => {
                return Err(Error::Invalid(format!(
                    "this thread already holds {name:?}, and would wait for itself: blocking code \
                     re-enters with `Guard::reenter`"
                )));
            }
            _ => {}
        }
        let span = tracing::debug_span!("acquire", lock = &*name, token = tracing::field::Empty);
        let call = Call::acquire(self.handle.clone(), name, wait, options);
        let (call, hold) = call.instrument(span.clone()).await?;
        span.record("token", hold.token);
        Ok(Guard::new(call, hold))
    }

    async fn holder(&self, name: &str) -> Result<Option<String>, Error> {
        match self.ask(name, Operation::Inspect).await? {
            Reply::Holder(owner) => Ok(owner),
            other => Err(Error::Unavailable(format!("an unexpected reply came: {other:?}"))),
        }
    }

    async fn ask(&self, name: &str, operation: Operation) -> Result<Reply, Error> {
        let name = self.checked(name)?;
        let mut error = Error::silent();
        let tries = async {
            loop {
                let (name, call, operation) =
                    (name.clone(), self.handle.new_id(), operation.clone());
                match self
                    .handle
                    .call(|outcome| Command::Ask { name, call, operation, outcome })
                    .await?
                {
                    Reply::Failed(failure) if failure.is_final() => return Err(failure.error),
                    Reply::Failed(failure) => error = failure.error,
                    reply => return Ok(reply),
                }
                let _ = self.handle.timeout(QUESTION_PAUSE, std::future::pending::<()>()).await;
            }
        };
        self.handle.timeout(QUESTION_TIMEOUT, tries).await.unwrap_or(Err(error))
    }

    fn checked(&self, name: &str) -> Result<Arc<str>, Error> {
        if name.is_empty() {
            return Err(Error::Invalid(
                "the lock's name is empty: name what it protects, such as \"order:17\"".into(),
            ));
        }
        if self.mode.has_slots() {
            check_cluster_name(name)?;
        }
        Ok(name.into())
    }
}

impl fmt::Debug for Locks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Locks").field("mode", &self.mode).finish_non_exhaustive()
    }
}

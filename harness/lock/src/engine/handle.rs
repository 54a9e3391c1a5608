//! The callers' side of the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, mpsc, oneshot};

use crate::observer::Observers;
use crate::protocol::{CallerId, Operation, Reply, Time, Waiter};
use crate::{Error, Event};

pub(crate) type Outcome<T> = oneshot::Sender<Result<T, Error>>;

pub(crate) enum Command {
    Join {
        name: Arc<str>,
        waiter: Waiter,
        entry: Outcome<Arc<Hold>>,
    },
    Leave {
        name: Arc<str>,
        caller: CallerId,
        outcome: Option<Outcome<()>>,
    },
    Extend {
        name: Arc<str>,
        caller: CallerId,
        call: CallerId,
        ttl: Duration,
        outcome: Outcome<()>,
    },
    /// An operation that belongs to no claim. It is sent once.
    Ask {
        name: Arc<str>,
        call: CallerId,
        operation: Operation,
        outcome: Outcome<Reply>,
    },
    Drain(Outcome<()>),
}

/// Held by every `Locks` and `Guard`. When the last one goes, the engine finishes its releases and ends.
pub(crate) struct Handle {
    pub(super) commands: mpsc::UnboundedSender<Command>,
    pub(super) epoch: Instant,
    pub(super) last_id: AtomicU64,
    pub observers: Arc<Observers>,
}

impl Handle {
    pub fn now(&self) -> Time {
        self.epoch.elapsed()
    }

    /// The time for an [`Event`], which is not worth reading if nobody will hear of it.
    pub fn event_time(&self) -> Time {
        if self.observers.is_empty() { Time::ZERO } else { self.now() }
    }

    pub fn new_id(&self) -> CallerId {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn send(&self, command: Command) {
        // If the engine is gone, so is the command's outcome, and whoever awaits that is told.
        let _ = self.commands.send(command);
    }

    /// Sends the command now, not when the future is first polled.
    pub fn call<T, F>(&self, command: F) -> impl Future<Output = Result<T, Error>> + use<T, F>
    where
        F: FnOnce(Outcome<T>) -> Command,
    {
        let (outcome, receiver) = oneshot::channel();
        self.send(command(outcome));
        async { receiver.await.unwrap_or_else(|_| Err(Error::stopped())) }
    }
}

/// What the engine tells a holder.
#[derive(Debug)]
pub(crate) struct Hold {
    pub token: u64,
    valid_until_micros: AtomicU64,
    lost: AtomicBool,
    signal: Notify,
}

impl Hold {
    pub(super) fn new(token: u64, valid_until: Time) -> Self {
        let valid_until_micros = AtomicU64::new(valid_until.as_micros() as u64);
        Self { token, valid_until_micros, lost: AtomicBool::new(false), signal: Notify::new() }
    }

    pub(super) fn renew(&self, valid_until: Time) {
        self.valid_until_micros.store(valid_until.as_micros() as u64, Ordering::Release);
    }

    pub fn lose(&self, name: &str, observers: &Observers) {
        if self.signal_loss() {
            tracing::warn!(lock = name, token = self.token, "the lock is lost");
            observers.tell(name, Event::Lost);
        }
    }

    /// Fires the loss signal, and says whether this was the first time.
    pub(super) fn signal_loss(&self) -> bool {
        let was_lost = self.lost.swap(true, Ordering::SeqCst);
        self.signal.notify_waiters();
        !was_lost
    }

    /// Read from the clock, so it is right even if the engine has not run since a pause.
    pub fn remaining(&self, now: Time) -> Duration {
        if self.lost.load(Ordering::SeqCst) {
            return Duration::ZERO;
        }
        Duration::from_micros(self.valid_until_micros.load(Ordering::Acquire)).saturating_sub(now)
    }

    /// Completes once [`Self::lose`] is called, provided that it was made before.
    pub fn signal(&self) -> impl Future<Output = ()> {
        self.signal.notified()
    }
}

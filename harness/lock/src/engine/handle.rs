//! The callers' side of the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Timeout;

use super::Hold;
use crate::Error;
use crate::observer::Observers;
use crate::protocol::{CallerId, Operation, Reply, Time, Waiter};
use crate::transport::Settings;

pub(crate) type Outcome<T> = oneshot::Sender<Result<T, Error>>;

pub(crate) enum Command {
    Join {
        name: Arc<str>,
        waiter: Waiter,
        /// Gets no hold if the caller is to join again.
        entry: Outcome<Option<Arc<Hold>>>,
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
    commands: mpsc::UnboundedSender<Command>,
    runtime: runtime::Handle,
    epoch: Instant,
    last_id: AtomicU64,
    pub observers: Arc<Observers>,
}

impl Handle {
    pub(super) fn new(
        commands: mpsc::UnboundedSender<Command>,
        runtime: runtime::Handle,
        settings: &Settings,
    ) -> Self {
        let (epoch, observers) = (settings.epoch, settings.observers.clone());
        Self { commands, runtime, epoch, last_id: 0.into(), observers }
    }

    pub fn now(&self) -> Time {
        self.epoch.elapsed()
    }

    /// The time for an [`Event`](crate::Event), which is not worth reading if nobody will hear of it.
    pub fn event_time(&self) -> Time {
        if self.observers.is_empty() { Time::ZERO } else { self.now() }
    }

    /// A timeout on the engine's timers, so that the caller needs none of its own.
    pub fn timeout<F: Future>(&self, limit: Duration, work: F) -> Timeout<F> {
        let _entered = self.runtime.enter();
        tokio::time::timeout(limit, work)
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

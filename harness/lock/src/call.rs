//! One call of `lock` or `try_lock`, from the start of its wait to the end of its hold.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::{Command, Handle, Hold, Outcome};
use crate::protocol::{CallerId, Time, Waiter, entry_delay_max};
use crate::{Error, Event, Options};

/// A busy runtime takes this long to wake a task, whatever the ttl.
const WAKE_UP_MAX: Duration = Duration::from_millis(20);

/// Dropping it gives up whatever the call has by then, so cancelling a wait and releasing a lock are
/// the same thing and cannot race.
pub(crate) struct Call {
    pub handle: Arc<Handle>,
    pub name: Arc<str>,
    pub caller: CallerId,
    stage: Stage,
}

/// A call that has its lock. All the guards of one hold share it.
pub(crate) struct Held {
    pub call: Call,
    pub hold: Arc<Hold>,
}

#[derive(Clone, Copy)]
enum Stage {
    Waiting { since: Time },
    Holding { since: Time },
    Gone,
}

impl Call {
    pub async fn acquire(
        handle: Arc<Handle>,
        name: Arc<str>,
        wait: Option<Duration>,
        options: Options,
    ) -> Result<(Self, Arc<Hold>), Error> {
        let (caller, since) = (handle.new_id(), handle.now());
        let waiter = Waiter { caller, options, since, deadline: wait.map(|wait| since + wait) };
        let mut call = Self { handle, name, caller, stage: Stage::Waiting { since } };
        call.tell(Event::Waiting);
        let entry = call.enter(waiter).await;

        let now = call.handle.event_time();
        let waited = now.saturating_sub(since);
        match entry {
            Ok(hold) => {
                call.stage = Stage::Holding { since: now };
                call.tell(Event::Acquired { waited });
                Ok((call, hold))
            }
            Err(error) => {
                call.stage = Stage::Gone;
                tracing::debug!(%error, "not acquired");
                call.tell(Event::Failed { waited, error: &error });
                Err(error)
            }
        }
    }

    /// The lease runs while this future waits to be polled. If that took long, it asks afresh.
    async fn enter(&self, waiter: Waiter) -> Result<Arc<Hold>, Error> {
        let mut delay_max = entry_delay_max(waiter.options.expiry.ttl()).max(WAKE_UP_MAX);
        loop {
            let join = |entry| Command::Join { name: self.name.clone(), waiter, entry };
            let (hold, now) = (self.handle.call(join).await?, self.handle.now());
            if let Some(hold) = hold {
                let is_fresh = now.saturating_sub(hold.granted_at) <= delay_max;
                if is_fresh && now < hold.valid_until() && hold.enter() {
                    return Ok(hold);
                }
                self.send_leave(None);
            }
            // A runtime that is slow twice in a row will do no better.
            let was_late = std::mem::replace(&mut delay_max, Duration::MAX) == Duration::MAX;
            if was_late && waiter.deadline.is_some_and(|deadline| deadline <= now) {
                let cause = "the lock was granted, but its caller was not polled in time to enter";
                return Err(Error::Unavailable(cause.into()));
            }
        }
    }

    pub fn leave(&mut self, outcome: Option<Outcome<()>>) {
        let since = |start: Time| self.handle.event_time().saturating_sub(start);
        let event = match std::mem::replace(&mut self.stage, Stage::Gone) {
            Stage::Waiting { since: start } => Event::Cancelled { waited: since(start) },
            Stage::Holding { since: start } => Event::Released { held: since(start) },
            Stage::Gone => return,
        };
        self.send_leave(outcome);
        self.tell(event);
    }

    fn send_leave(&self, outcome: Option<Outcome<()>>) {
        self.handle.send(Command::Leave { name: self.name.clone(), caller: self.caller, outcome });
    }

    fn tell(&self, event: Event<'_>) {
        self.handle.observers.tell(&self.name, event);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.leave(None);
    }
}

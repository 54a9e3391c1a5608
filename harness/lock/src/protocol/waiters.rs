//! The local callers that wait for one name, in order of arrival, and their deadlines.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::{CallerId, Context, Effect, Time};
use crate::{Error, Options};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiter {
    pub caller: CallerId,
    pub options: Options,
    pub since: Time,
    pub deadline: Option<Time>,
}

impl Waiter {
    pub(super) fn ttl(&self) -> Duration {
        self.options.expiry.ttl()
    }
}

#[derive(Debug, Default)]
pub(super) struct Waiters {
    line: VecDeque<Waiter>,
    deadlines: BTreeSet<(Time, CallerId)>,
    /// Callers whose wait is over, and who stay only for Redis's first answer.
    overdue: BTreeSet<CallerId>,
}

impl Waiters {
    pub fn push(&mut self, waiter: Waiter) {
        self.deadlines.extend(waiter.deadline.map(|deadline| (deadline, waiter.caller)));
        let place = self.line.partition_point(|other| other.caller < waiter.caller);
        self.line.insert(place, waiter);
    }

    pub fn remove(&mut self, caller: CallerId) -> Option<Waiter> {
        let place = self.line.binary_search_by_key(&caller, |waiter| waiter.caller).ok()?;
        let waiter = self.line.remove(place)?;
        if let Some(deadline) = waiter.deadline {
            self.deadlines.remove(&(deadline, caller));
            self.overdue.remove(&caller);
        }
        Some(waiter)
    }

    pub fn first(&self) -> Option<&Waiter> {
        self.line.front()
    }

    pub fn pop(&mut self) -> Option<Waiter> {
        self.remove(self.first()?.caller)
    }

    pub fn len(&self) -> usize {
        self.line.len()
    }

    pub fn capacity(&self) -> usize {
        self.line.capacity()
    }

    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    /// How many would go on waiting if told that the lock is busy.
    pub fn patient(&self) -> usize {
        self.line.len() - self.overdue.len()
    }

    pub fn have_deadlines(&self) -> bool {
        !self.deadlines.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// Turns away those whose time is up, with `reason`. Unless that is [`Error::Busy`], each is
    /// first given the time for one attempt.
    pub fn expire(&mut self, context: &mut Context, reason: impl Fn() -> Error) {
        while let Some(&(deadline, caller)) = self.deadlines.first()
            && deadline <= context.now
            && let Some(mut waiter) = self.remove(caller)
        {
            let last_moment = waiter.since.saturating_add(context.attempt_timeout);
            if last_moment > context.now {
                waiter.deadline = Some(last_moment);
                self.push(waiter);
                self.overdue.insert(caller);
            } else {
                context.effects.push(Effect::Refuse { caller, error: reason() });
            }
        }
    }

    pub fn refuse_overdue(&mut self, context: &mut Context) {
        while let Some(caller) = self.overdue.pop_first() {
            self.remove(caller);
            context.effects.push(Effect::Refuse { caller, error: Error::Busy });
        }
    }

    pub fn refuse_all(&mut self, context: &mut Context, error: &Error) {
        while let Some(Waiter { caller, .. }) = self.pop() {
            context.effects.push(Effect::Refuse { caller, error: error.clone() });
        }
    }
}

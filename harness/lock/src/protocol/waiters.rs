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

#[derive(Debug)]
struct Waiting {
    waiter: Waiter,
    /// When the time for its first answer is over, until the last part of that time has begun.
    attempt_ends: Option<Time>,
}

#[derive(Debug, Default)]
pub(super) struct Waiters {
    line: VecDeque<Waiting>,
    deadlines: BTreeSet<(Time, CallerId)>,
    /// Callers whose wait is over, and who stay only for Redis's first answer.
    overdue: BTreeSet<CallerId>,
}

impl Waiters {
    pub fn join(&mut self, context: &Context, waiter: Waiter) {
        self.insert(Waiting { waiter, attempt_ends: Some(context.now + context.attempt_timeout) });
    }

    fn insert(&mut self, waiting: Waiting) {
        let Waiter { caller, deadline, .. } = waiting.waiter;
        self.deadlines.extend(deadline.map(|deadline| (deadline, caller)));
        let place = self.line.partition_point(|other| other.waiter.caller < caller);
        self.line.insert(place, waiting);
    }

    pub fn remove(&mut self, caller: CallerId) -> Option<Waiter> {
        self.take(caller).map(|waiting| waiting.waiter)
    }

    fn take(&mut self, caller: CallerId) -> Option<Waiting> {
        let place = self.line.binary_search_by_key(&caller, |one| one.waiter.caller).ok()?;
        let waiting = self.line.remove(place)?;
        if let Some(deadline) = waiting.waiter.deadline {
            self.deadlines.remove(&(deadline, caller));
            self.overdue.remove(&caller);
        }
        Some(waiting)
    }

    pub fn first(&self) -> Option<&Waiter> {
        self.line.front().map(|waiting| &waiting.waiter)
    }

    /// How many at the front, up to `limit`, want the same ttl.
    pub fn alike(&self, limit: usize) -> usize {
        let ttl = self.first().map(Waiter::ttl);
        self.line.iter().take(limit).take_while(|one| Some(one.waiter.ttl()) == ttl).count()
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

    /// Turns away those whose time is up, with `reason`, once each has had the time for one attempt.
    pub fn expire(&mut self, context: &mut Context, reason: impl Fn() -> Error) {
        while let Some(&(deadline, caller)) = self.deadlines.first()
            && deadline <= context.now
            && let Some(mut waiting) = self.take(caller)
        {
            let last_part = context.attempt_timeout / 8;
            let deadline = match waiting.attempt_ends.filter(|ends| *ends > deadline) {
                None => {
                    context.effects.push(Effect::Refuse { caller, error: reason() });
                    continue;
                }
                Some(ends) if ends - last_part > context.now => ends - last_part,
                // The last part counts from when it is noticed, so that a process which was
                // stalled gets to read the answer that came meanwhile.
                Some(_) => {
                    waiting.attempt_ends = None;
                    context.now + last_part
                }
            };
            waiting.waiter.deadline = Some(deadline);
            self.insert(waiting);
            self.overdue.insert(caller);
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

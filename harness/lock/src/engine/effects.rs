//! Carries out what the lock states want done: requests for Redis, and answers for the callers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Hold, Outcome};
use crate::observer::Observers;
use crate::protocol::{CallerId, Context, Effect, LockState, Reply};
use crate::transport::{Envelope, Transport};
use crate::{Error, Event};

/// A lock state, and what the engine keeps beside it.
pub(super) struct Entry {
    pub name: Arc<str>,
    pub state: LockState,
    pub holder: Option<(CallerId, Arc<Hold>)>,
    /// Its timer, in nanoseconds, which compare faster than a `Time`.
    pub due_ns: Option<u64>,
    pub is_touched: bool,
    pub is_listening: bool,
    pub is_releasing: bool,
}

impl Entry {
    pub fn new(name: &Arc<str>, spare: Option<Box<Self>>) -> Box<Self> {
        if let Some(mut entry) = spare {
            (entry.name, entry.is_listening) = (name.clone(), false);
            return entry;
        }
        Box::new(Self {
            name: name.clone(),
            state: LockState::default(),
            holder: None,
            due_ns: None,
            is_touched: false,
            is_listening: false,
            is_releasing: false,
        })
    }

    pub fn take_hold(&mut self, caller: CallerId) -> Option<Arc<Hold>> {
        self.holder.take_if(|(holder, _)| *holder == caller).map(|(_, hold)| hold)
    }
}

/// With the engine gone nothing is renewed, and no timer is left to say so later.
impl Drop for Entry {
    fn drop(&mut self) {
        if let Some((_, hold)) = &self.holder {
            hold.end();
        }
    }
}

pub(super) struct Effects {
    pub transport: Transport,
    pub outbox: Vec<Envelope>,
    /// Callers that did not enter in time, and the places of their states.
    pub revoked: Vec<(usize, CallerId)>,
    pub entries: FxHashMap<CallerId, Outcome<Option<Arc<Hold>>>>,
    pub outcomes: FxHashMap<CallerId, Outcome<()>>,
    pub questions: FxHashMap<CallerId, Outcome<Reply>>,
    observers: Arc<Observers>,
}

impl Effects {
    pub fn new(transport: Transport, observers: Arc<Observers>) -> Self {
        Self {
            transport,
            outbox: Vec::new(),
            revoked: Vec::new(),
            entries: FxHashMap::default(),
            outcomes: FxHashMap::default(),
            questions: FxHashMap::default(),
            observers,
        }
    }

    pub fn apply(&mut self, place: usize, entry: &mut Entry, context: &mut Context) {
        for effect in context.effects.drain(..) {
            match effect {
                Effect::Send(request) => {
                    self.outbox.push(Envelope::new(entry.name.clone(), request, place));
                }
                Effect::Listen => {
                    entry.is_listening = true;
                    self.transport.listen(&entry.name, true);
                }
                Effect::Enter { caller, token, valid_until } => {
                    let hold = Arc::new(Hold::new(token, context.now, valid_until));
                    entry.holder = Some((caller, hold.clone()));
                    answer(&mut self.entries, caller, Ok(Some(hold)));
                }
                Effect::EntryDue { caller } => {
                    if entry
                        .holder
                        .take_if(|(holder, hold)| *holder == caller && hold.revoke())
                        .is_some()
                    {
                        self.revoked.push((place, caller));
                    }
                }
                Effect::Rejoin { caller } => answer(&mut self.entries, caller, Ok(None)),
                Effect::Refuse { caller, error } => answer(&mut self.entries, caller, Err(error)),
                Effect::Renewed { caller, valid_until, margin } => {
                    let holder = entry.holder.as_ref().filter(|(holder, _)| *holder == caller);
                    holder.inspect(|(_, hold)| hold.renew(valid_until));
                    tracing::trace!(lock = &*entry.name, ?margin, "renewed");
                    self.observers.tell(&entry.name, Event::Renewed { margin });
                }
                Effect::Lost { caller } => {
                    entry.take_hold(caller).inspect(|hold| hold.lose(&entry.name, &self.observers));
                }
                Effect::Settle { call, outcome } => answer(&mut self.outcomes, call, outcome),
            }
        }
    }
}

/// A caller that has stopped listening has also sent `Leave`, which undoes whatever it was given.
pub(super) fn answer<T>(
    outcomes: &mut FxHashMap<CallerId, Outcome<T>>,
    call: CallerId,
    outcome: Result<T, Error>,
) {
    if let Some(sender) = outcomes.remove(&call) {
        let _ = sender.send(outcome);
    }
}

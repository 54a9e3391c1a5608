//! The application: callers that come, wait, enter and leave, as `call.rs` has them do.

use std::time::Duration;

use super::client::ClientEvent;
use super::ms;
use super::world::{Event, World};
use crate::protocol::{CallerId, Effect, Time, Waiter, entry_delay_max};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    Waiting,
    /// It was given the lock then, and has not been polled since.
    Granted(Time),
    Inside,
    /// It must join again when it is next polled.
    Outside,
}

#[derive(Clone, Debug)]
pub(super) struct Hold {
    pub owner: String,
    pub valid_until: Time,
    pub is_lost: bool,
}

#[derive(Debug)]
pub(super) struct Caller {
    pub client: usize,
    pub waiter: Waiter,
    pub stage: Stage,
    pub hold: Option<Hold>,
    pub joined_at: Time,
    /// Nothing polls its future before this.
    pub polled_from: Time,
}

impl World<'_> {
    pub fn new_caller(&mut self) {
        let (scenario, now) = (self.scenario, self.now);
        if now >= scenario.duration {
            return;
        }
        let pause_max_ms = self.rng.pick(&[2, 30, 300]);
        let pause = self.rng.ms(0..pause_max_ms);
        self.after(pause, Event::NewCaller);
        let client = self.rng.below(self.clients.len());
        if self.callers.len() >= scenario.callers_max || self.clients[client].frozen.is_some() {
            return;
        }
        let (caller, options) = (self.new_id(), self.rng.pick(&scenario.options));
        let deadline = self.rng.pick(&scenario.waits).map(|wait| now + wait);
        let waiter = Waiter { caller, options, since: now, deadline };
        let is_unpolled = self.rng.percent(scenario.unpolled_percent);
        let polled_from = now + if is_unpolled { self.rng.ms(0..10_000) } else { ms(0) };
        let stage = Stage::Waiting;
        self.callers.insert(
            caller,
            Caller { client, waiter, stage, hold: None, joined_at: now, polled_from },
        );
        if self.rng.percent(scenario.cancel_percent) {
            let patience_ms = self.rng.pick(&[2, 500]);
            let patience = self.rng.ms(0..patience_ms);
            self.tell_after(patience, client, ClientEvent::Leave(caller));
        }
        self.tell(client, |state, context| state.join(context, waiter));
    }

    pub fn tell_caller(&mut self, client: usize, effect: Effect) {
        match effect {
            Effect::Enter { caller, valid_until, .. } => {
                let (owner, _) = self.nodes.key(self.now).expect("the entry was checked");
                let hold = Hold { owner: owner.into(), valid_until, is_lost: false };
                self.caller(caller).hold = Some(hold);
                self.wake_caller(caller, Stage::Granted(self.now));
            }
            Effect::EntryDue { caller } => {
                if let Some(late) = self.callers.get_mut(&caller)
                    && matches!(late.stage, Stage::Granted(_))
                    && late.hold.take_if(|hold| !hold.is_lost).is_some()
                {
                    late.stage = Stage::Outside;
                    self.saw("revocations");
                    self.tell(client, |state, context| state.revoke(context, caller));
                }
            }
            Effect::Rejoin { caller } => {
                self.saw("callers told to join again");
                self.wake_caller(caller, Stage::Outside);
            }
            Effect::Refuse { caller, .. } => {
                self.saw("refusals");
                self.callers.remove(&caller);
            }
            Effect::Renewed { caller, valid_until, .. } => {
                self.saw("renewals");
                self.hold(caller).valid_until = valid_until;
            }
            Effect::Lost { caller } => {
                self.saw("losses");
                // A caller that was late for its grant may have left it in this very turn.
                let hold = self.callers.get_mut(&caller).and_then(|caller| caller.hold.as_mut());
                hold.into_iter().for_each(|hold| hold.is_lost = true);
            }
            Effect::Settle { .. } | Effect::Send(_) | Effect::Listen => {}
        }
    }

    fn caller(&mut self, caller: CallerId) -> &mut Caller {
        self.callers.get_mut(&caller).expect("an effect is for a caller that has gone")
    }

    fn hold(&mut self, caller: CallerId) -> &mut Hold {
        self.caller(caller).hold.as_mut().expect("an effect is for a caller that has no hold")
    }

    fn wake_caller(&mut self, caller: CallerId, stage: Stage) {
        self.caller(caller).stage = stage;
        let Caller { client, polled_from, .. } = *self.caller(caller);
        let delay = polled_from.saturating_sub(self.now).max(Duration::from_micros(20));
        self.tell_after(delay, client, ClientEvent::Run(caller));
    }

    pub fn run_caller(&mut self, id: CallerId) {
        let (now, Some(caller)) = (self.now, self.callers.get_mut(&id)) else { return };
        let (client, waiter) = (caller.client, caller.waiter);
        if let (Stage::Granted(granted_at), Some(hold)) = (caller.stage, &caller.hold)
            && now - granted_at <= entry_delay_max(waiter.ttl())
            && now < hold.valid_until
            && !hold.is_lost
        {
            caller.stage = Stage::Inside;
            let hold_max_ms = self.rng.pick(&self.scenario.holds_ms);
            let hold = self.rng.ms(0..hold_max_ms);
            if self.rng.percent(self.scenario.extend_percent) {
                self.tell_after(hold / 2, client, ClientEvent::Extend(id));
            }
            return self.tell_after(hold, client, ClientEvent::Leave(id));
        }
        let was_granted = caller.hold.take().is_some();
        (caller.stage, caller.joined_at) = (Stage::Waiting, now);
        self.tell(client, |state, context| {
            if was_granted {
                state.leave(context, id, false);
            }
            state.join(context, waiter);
        });
    }

    pub fn extend(&mut self, caller: CallerId) {
        let Some(&Caller { client, .. }) = self.callers.get(&caller) else { return };
        let call = self.new_id();
        self.checks.unsettled.insert(call, None);
        self.tell(client, |state, context| state.extend(context, caller, call, ms(1000)));
    }

    pub fn leave(&mut self, caller: CallerId) {
        let Some(Caller { client, stage, hold, .. }) = self.callers.remove(&caller) else { return };
        if stage != Stage::Inside {
            self.checks.gave_up_at.insert(client, self.now);
        }
        let awaited = stage == Stage::Inside && self.rng.percent(70);
        if awaited {
            self.checks.unsettled.insert(caller, hold.map(|hold| hold.owner));
        }
        self.tell(client, |state, context| state.leave(context, caller, awaited));
    }
}

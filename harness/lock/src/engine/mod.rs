//! The thin shell around the protocol: one task per client, which gives the lock states their
//! commands, replies and time, and carries out their effects. Whatever is ready at once goes out together.

mod effects;
mod handle;
mod hold;
mod thread;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use slab::Slab;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;

use crate::Error;
use crate::protocol::{Context, Operation, Request, Time};
use crate::transport::{self, Envelope, Notice, Settings, Transport};
use effects::{Effects, Entry, answer};
pub(crate) use handle::{Command, Handle, Outcome};
pub(crate) use hold::Hold;
pub(crate) use thread::start;

/// The most commands, events or timers taken in one turn, so that none of them starves the others.
const TURN_MAX: usize = 1024;
const SPARES_MAX: usize = 256;

struct Engine {
    epoch: Instant,
    context: Context,
    states: Slab<Box<Entry>>,
    /// Idle entries, kept for the room that they have allocated.
    #[allow(clippy::vec_box, reason = "the box is part of that room")]
    spares: Vec<Box<Entry>>,
    /// Names may come from outside, so they keep the hasher that resists collisions. Ids are ours.
    places: HashMap<Arc<str>, usize>,
    touched: Vec<usize>,
    timers: BTreeSet<(u64, usize)>,
    /// How many of the states have a release that `drain` waits for.
    releasing: usize,
    drains: Vec<Outcome<()>>,
    first_needed_page: watch::Sender<u64>,
    effects: Effects,
}

impl Engine {
    fn new(transport: Transport, settings: &Settings, context: Context) -> Self {
        Self {
            epoch: settings.epoch,
            context,
            states: Slab::new(),
            spares: Vec::new(),
            places: HashMap::new(),
            touched: Vec::new(),
            timers: BTreeSet::new(),
            releasing: 0,
            drains: Vec::new(),
            first_needed_page: settings.first_needed_page.clone(),
            effects: Effects::new(transport, settings.observers.clone()),
        }
    }

    async fn run(
        mut self,
        mut commands: UnboundedReceiver<Command>,
        mut events: UnboundedReceiver<transport::Event>,
    ) {
        let (mut new_commands, mut new_events) = (Vec::new(), Vec::new());
        let alarm = tokio::time::sleep(Duration::ZERO);
        tokio::pin!(alarm);
        let (mut alarm_at, mut is_open) = (None, true);
        while is_open || !self.states.is_empty() {
            tokio::select! {
                biased;
                count = commands.recv_many(&mut new_commands, TURN_MAX), if is_open => is_open = count > 0,
                _ = events.recv_many(&mut new_events, TURN_MAX) => {}
                () = &mut alarm, if alarm_at.is_some() => alarm_at = None,
            }
            new_commands.extend(std::iter::from_fn(|| commands.try_recv().ok()).take(TURN_MAX));
            new_events.extend(std::iter::from_fn(|| events.try_recv().ok()).take(TURN_MAX));
            self.context.now = self.epoch.elapsed();
            new_events.drain(..).for_each(|event| self.hear(event));
            new_commands.drain(..).for_each(|command| self.apply_command(command));
            self.settle();
            while let Some((place, caller)) = self.effects.revoked.pop() {
                self.tell_at(place, |entry, context| entry.state.revoke(context, caller));
                self.settle();
            }
            let receipts_due = self.give_up_receipts().map(nanoseconds);
            // Moving the alarm is dear, so it is only brought forward. Ringing early does no harm.
            if let Some(due) =
                self.timers.first().map(|(due, _)| *due).into_iter().chain(receipts_due).min()
                && alarm_at.is_none_or(|set| due < set)
            {
                alarm_at = Some(due);
                alarm.as_mut().reset((self.epoch + Duration::from_nanos(due)).into());
            }
        }
    }

    /// Tells the links which receipts to delete, and says when there may be more.
    fn give_up_receipts(&mut self) -> Option<Time> {
        let receipts = &mut self.context.receipts;
        let before = receipts.first_needed();
        let due = receipts.poll(self.context.now);
        if receipts.first_needed() > before {
            self.first_needed_page.send_replace(receipts.first_needed());
        }
        due
    }

    fn apply_command(&mut self, command: Command) {
        match command {
            Command::Join { name, waiter, entry } => {
                self.effects.entries.insert(waiter.caller, entry);
                let state =
                    |name: &Arc<str>| self.states.insert(Entry::new(name, self.spares.pop()));
                let place = *self.places.entry(name).or_insert_with_key(state);
                self.tell_at(place, |entry, context| entry.state.join(context, waiter));
            }
            Command::Leave { name, caller, outcome } => {
                self.effects.entries.remove(&caller);
                let awaited = outcome.is_some();
                self.effects.outcomes.extend(outcome.map(|outcome| (caller, outcome)));
                let leave = |entry: &mut Entry, context: &mut Context| {
                    entry.take_hold(caller);
                    entry.state.leave(context, caller, awaited);
                };
                if !self.tell(&name, leave) {
                    answer(&mut self.effects.outcomes, caller, Err(Error::Lost));
                }
            }
            Command::Extend { name, caller, call, ttl, outcome } => {
                self.effects.outcomes.insert(call, outcome);
                if !self
                    .tell(&name, |entry, context| entry.state.extend(context, caller, call, ttl))
                {
                    answer(&mut self.effects.outcomes, call, Err(Error::Lost));
                }
            }
            Command::Ask { name, call, operation, outcome } => {
                self.effects.questions.insert(call, outcome);
                let request = Request { claim: call, sent: self.context.now, operation };
                self.effects.outbox.push(Envelope::new(name, request, 0));
            }
            Command::Drain(outcome) => {
                self.drains.retain(|earlier| !earlier.is_closed());
                self.drains.push(outcome);
            }
        }
    }

    fn hear(&mut self, event: transport::Event) {
        match self.effects.transport.absorb(event) {
            None => {}
            Some(Notice::Replies(replies)) => {
                for (Envelope { request, place, .. }, reply) in replies {
                    if let Operation::Inspect | Operation::Force { .. } = request.operation {
                        answer(&mut self.effects.questions, request.claim, Ok(reply));
                    } else {
                        // If the place has gone to another state, that one knows no such claim.
                        self.tell_at(place, |entry, context| {
                            entry.state.answered(context, &request, reply)
                        });
                    }
                }
            }
            Some(Notice::Handed { name, claim, grant }) => {
                self.tell(&name, |entry, context| entry.state.handed(context, claim, grant));
            }
            Some(Notice::Wake(name)) => {
                self.tell(&name, |entry, context| entry.state.wake(context));
            }
            Some(Notice::Disconnected) => {
                for place in self.places.values().copied().collect::<Vec<_>>() {
                    self.tell_at(place, |entry, context| entry.state.disconnected(context));
                }
            }
        }
    }

    /// Tells the state of `name` something, and says whether there is one.
    fn tell(&mut self, name: &str, change: impl FnOnce(&mut Entry, &mut Context)) -> bool {
        let place = self.places.get(name).copied();
        place.map(|place| self.tell_at(place, change)).is_some()
    }

    fn tell_at(&mut self, place: usize, change: impl FnOnce(&mut Entry, &mut Context)) {
        let Some(entry) = self.states.get_mut(place) else { return };
        change(entry, &mut self.context);
        self.effects.apply(place, entry, &mut self.context);
        if !std::mem::replace(&mut entry.is_touched, true) {
            self.touched.push(place);
        }
    }

    /// Polls the states that heard something or whose time has come, and sends what they ask for.
    fn settle(&mut self) {
        for _ in 0..TURN_MAX {
            let now_ns = nanoseconds(self.context.now);
            let Some(&(_, place)) = self.timers.first().filter(|(due, _)| *due <= now_ns) else {
                break;
            };
            self.timers.pop_first();
            self.states[place].due_ns = None;
            self.touched.push(place);
        }
        for place in self.touched.drain(..) {
            let Some(entry) = self.states.get_mut(place) else { continue };
            entry.is_touched = false;
            let due = entry.state.poll(&mut self.context).map(nanoseconds);
            self.effects.apply(place, entry, &mut self.context);
            // A timer is only brought forward, like the alarm. An idle state's goes with it.
            let is_sooner = due.is_some_and(|due| entry.due_ns.is_none_or(|set| due < set));
            if is_sooner || entry.state.is_idle() {
                if let Some(old) = std::mem::replace(&mut entry.due_ns, due) {
                    self.timers.remove(&(old, place));
                }
                self.timers.extend(due.map(|due| (due, place)));
            }
            let is_releasing = entry.state.is_releasing(self.context.now);
            let was_releasing = std::mem::replace(&mut entry.is_releasing, is_releasing);
            self.releasing =
                self.releasing + usize::from(entry.is_releasing) - usize::from(was_releasing);
            if entry.state.is_idle() {
                if entry.is_listening {
                    self.effects.transport.listen(&entry.name, false);
                }
                let entry = self.states.remove(place);
                self.places.remove(&entry.name);
                if self.spares.len() < SPARES_MAX && entry.state.is_small() {
                    self.spares.push(entry);
                }
            }
        }
        if !self.effects.outbox.is_empty() {
            self.effects.transport.send(self.effects.outbox.drain(..).collect());
        }
        if self.releasing == 0 {
            self.drains.drain(..).for_each(|drain| drop(drain.send(Ok(()))));
        }
        // The room that a burst of names took is given back.
        if self.places.capacity() > 4 * TURN_MAX.max(self.places.len()) {
            self.places.shrink_to_fit();
            self.states.shrink_to_fit();
            self.touched.shrink_to_fit();
            self.effects.outbox.shrink_to_fit();
            self.effects.entries.shrink_to_fit();
            self.effects.outcomes.shrink_to_fit();
        }
    }
}

fn nanoseconds(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

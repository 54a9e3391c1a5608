//! The thin shell around the protocol: one task per client, which gives the seats their commands,
//! replies and time, and carries out their effects. Whatever is ready at once goes out together.

mod handle;
mod world;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use slab::Slab;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::Error;
use crate::observer::Observers;
use crate::protocol::{Context, Operation, Request};
use crate::transport::{self, Envelope, News, Transport};
pub(crate) use handle::{Command, Handle, Hold, Outcome};
use world::{Entry, World, answer};

/// The most commands, events or timers taken in one turn, so that none of them starves the others.
const TURN_MAX: usize = 1024;
const SPARES_MAX: usize = 256;

struct Engine {
    epoch: Instant,
    context: Context,
    seats: Slab<Box<Entry>>,
    /// Idle entries, kept for the room that they have allocated.
    #[allow(clippy::vec_box, reason = "the box is part of that room")]
    spares: Vec<Box<Entry>>,
    /// Names may come from outside, so they keep the hasher that resists collisions. Ids are ours.
    places: HashMap<Arc<str>, usize>,
    touched: Vec<usize>,
    timers: BTreeSet<(u64, usize)>,
    partings: usize,
    drains: Vec<Outcome<()>>,
    world: World,
}

pub(crate) fn start(
    transport: Transport,
    events: UnboundedReceiver<transport::Event>,
    context: Context,
    observers: Observers,
) -> Handle {
    let (epoch, observers) = (Instant::now(), Arc::new(observers));
    let world = World::new(transport, observers.clone());
    let engine = Engine {
        epoch,
        context,
        seats: Slab::new(),
        spares: Vec::new(),
        places: HashMap::new(),
        touched: Vec::new(),
        timers: BTreeSet::new(),
        partings: 0,
        drains: Vec::new(),
        world,
    };
    let (commands, receiver) = mpsc::unbounded_channel();
    tokio::spawn(engine.run(receiver, events));
    Handle { commands, epoch, last_id: 0.into(), observers }
}

impl Engine {
    async fn run(
        mut self,
        mut commands: UnboundedReceiver<Command>,
        mut events: UnboundedReceiver<transport::Event>,
    ) {
        let (mut new_commands, mut new_events) = (Vec::new(), Vec::new());
        let alarm = tokio::time::sleep(Duration::ZERO);
        tokio::pin!(alarm);
        let (mut alarm_at, mut is_open) = (None, true);
        while is_open || !self.seats.is_empty() {
            let recalls = std::mem::take(&mut self.world.recalls);
            tokio::select! {
                biased;
                () = tokio::task::yield_now(), if !recalls.is_empty() => {}
                count = commands.recv_many(&mut new_commands, TURN_MAX), if is_open => is_open = count > 0,
                _ = events.recv_many(&mut new_events, TURN_MAX) => {}
                () = &mut alarm, if alarm_at.is_some() => alarm_at = None,
            }
            new_commands.extend(std::iter::from_fn(|| commands.try_recv().ok()).take(TURN_MAX));
            new_events.extend(std::iter::from_fn(|| events.try_recv().ok()).take(TURN_MAX));
            self.context.now = self.epoch.elapsed();
            new_events.drain(..).for_each(|event| self.hear(event));
            new_commands.drain(..).for_each(|command| self.obey(command));
            recalls.into_iter().for_each(|place| {
                self.tell_at(place, |entry, context| entry.seat.recalled(context))
            });
            self.settle();
            // Moving the alarm is dear, so it is only brought forward. Ringing early does no harm.
            if let Some(&(due, _)) = self.timers.first()
                && alarm_at.is_none_or(|set| due < set)
            {
                alarm_at = Some(due);
                alarm.as_mut().reset((self.epoch + Duration::from_nanos(due)).into());
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Join { name, waiter, entry } => {
                self.world.entries.insert(waiter.caller, entry);
                let seat = |name: &Arc<str>| self.seats.insert(Entry::new(name, self.spares.pop()));
                let place = *self.places.entry(name).or_insert_with_key(seat);
                self.tell_at(place, |entry, _| entry.seat.join(waiter));
            }
            Command::Leave { name, caller, outcome } => {
                self.world.entries.remove(&caller);
                let awaited = outcome.is_some();
                self.world.outcomes.extend(outcome.map(|outcome| (caller, outcome)));
                let leave = |entry: &mut Entry, context: &mut Context| {
                    entry.take_hold(caller);
                    entry.seat.leave(context, caller, awaited);
                };
                if !self.tell(&name, leave) {
                    answer(&mut self.world.outcomes, caller, Err(Error::Lost));
                }
            }
            Command::Extend { name, caller, call, ttl, outcome } => {
                self.world.outcomes.insert(call, outcome);
                if !self.tell(&name, |entry, context| entry.seat.extend(context, caller, call, ttl))
                {
                    answer(&mut self.world.outcomes, call, Err(Error::Lost));
                }
            }
            Command::Ask { name, call, operation, outcome } => {
                self.world.questions.insert(call, outcome);
                let request = Request { claim: call, sent: self.context.now, operation };
                self.world.outbox.push(Envelope::new(name, request, 0));
            }
            Command::Drain(outcome) => {
                self.drains.retain(|earlier| !earlier.is_closed());
                self.drains.push(outcome);
            }
        }
    }

    fn hear(&mut self, event: transport::Event) {
        match self.world.transport.absorb(event) {
            None => {}
            Some(News::Replies(replies)) => {
                for (Envelope { request, seat: place, .. }, reply) in replies {
                    if let Operation::Inspect | Operation::Force { .. } = request.operation {
                        answer(&mut self.world.questions, request.claim, Ok(reply));
                    } else {
                        // If the place has gone to another seat, that one knows no such claim.
                        self.tell_at(place, |entry, context| {
                            entry.seat.answered(context, &request, reply)
                        });
                    }
                }
            }
            Some(News::Handed { name, claim, grant }) => {
                self.tell(&name, |entry, context| entry.seat.handed(context, claim, grant));
            }
            Some(News::Wake(name)) => {
                self.tell(&name, |entry, context| entry.seat.wake(context));
            }
            Some(News::Disconnected) => {
                for place in self.places.values().copied().collect::<Vec<_>>() {
                    self.tell_at(place, |entry, context| entry.seat.disconnected(context));
                }
            }
        }
    }

    /// Tells the seat of `name` something, and says whether there is one.
    fn tell(&mut self, name: &str, news: impl FnOnce(&mut Entry, &mut Context)) -> bool {
        let place = self.places.get(name).copied();
        place.map(|place| self.tell_at(place, news)).is_some()
    }

    fn tell_at(&mut self, place: usize, news: impl FnOnce(&mut Entry, &mut Context)) {
        let Some(entry) = self.seats.get_mut(place) else { return };
        news(entry, &mut self.context);
        self.world.apply(place, entry, &mut self.context);
        if !std::mem::replace(&mut entry.is_touched, true) {
            self.touched.push(place);
        }
    }

    /// Polls the seats that heard something or whose time has come, and sends what they ask for.
    fn settle(&mut self) {
        for _ in 0..TURN_MAX {
            let now_ns = nanoseconds(self.context.now);
            let Some(&(_, place)) = self.timers.first().filter(|(due, _)| *due <= now_ns) else {
                break;
            };
            self.timers.pop_first();
            self.seats[place].due_ns = None;
            self.touched.push(place);
        }
        for place in self.touched.drain(..) {
            let Some(entry) = self.seats.get_mut(place) else { continue };
            entry.is_touched = false;
            let due = entry.seat.poll(&mut self.context).map(nanoseconds);
            self.world.apply(place, entry, &mut self.context);
            // A timer is moved only forward, like the alarm. An idle seat's goes with it.
            let is_sooner = due.is_some_and(|due| entry.due_ns.is_none_or(|set| due < set));
            if is_sooner || entry.seat.is_idle() {
                if let Some(old) = std::mem::replace(&mut entry.due_ns, due) {
                    self.timers.remove(&(old, place));
                }
                self.timers.extend(due.map(|due| (due, place)));
            }
            let was_parting = std::mem::replace(&mut entry.is_parting, entry.seat.is_parting());
            self.partings =
                self.partings + usize::from(entry.is_parting) - usize::from(was_parting);
            if entry.seat.is_idle() {
                if entry.is_watching {
                    self.world.transport.watch(&entry.name, false);
                }
                let entry = self.seats.remove(place);
                self.places.remove(&entry.name);
                if self.spares.len() < SPARES_MAX && entry.seat.is_small() {
                    self.spares.push(entry);
                }
            }
        }
        if !self.world.outbox.is_empty() {
            self.world.transport.send(self.world.outbox.drain(..).collect());
        }
        if self.partings == 0 {
            self.drains.drain(..).for_each(|drain| drop(drain.send(Ok(()))));
        }
        // The room that a burst of names took is given back.
        if self.places.capacity() > 4 * TURN_MAX.max(self.places.len()) {
            self.places.shrink_to_fit();
            self.seats.shrink_to_fit();
            self.touched.shrink_to_fit();
            self.world.outbox.shrink_to_fit();
            self.world.entries.shrink_to_fit();
            self.world.outcomes.shrink_to_fit();
        }
    }
}

fn nanoseconds(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

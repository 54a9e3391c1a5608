//! The thin shell around the protocol: one task per client, which gives the seats their commands,
//! replies and time, and carries out their effects. Whatever is ready at once goes out together.

mod handle;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::observer::Observers;
use crate::protocol::{CallerId, Context, Effect, Operation, Reply, Request, Seat, Time};
use crate::transport::{self, Envelope, News, Transport};
use crate::{Error, Event};
pub(crate) use handle::{Command, Handle, Hold, Outcome};

/// The most commands, events or timers taken in one turn, so that none of them starves the others.
const TURN_MAX: usize = 1024;

struct Entry {
    name: Arc<str>,
    seat: Seat,
    due: Option<Time>,
    is_touched: bool,
    is_watching: bool,
    is_parting: bool,
}

struct Engine {
    epoch: Instant,
    context: Context,
    /// Names may come from outside, so they keep the hasher that resists collisions. Ids are ours.
    seats: HashMap<Arc<str>, Box<Entry>>,
    touched: Vec<Arc<str>>,
    timers: BTreeSet<(Time, Arc<str>)>,
    partings: usize,
    drains: Vec<Outcome<()>>,
    world: World,
}

/// Where effects go.
struct World {
    transport: Transport,
    outbox: Vec<Envelope>,
    entries: FxHashMap<CallerId, Outcome<Arc<Hold>>>,
    holds: FxHashMap<CallerId, Arc<Hold>>,
    outcomes: FxHashMap<CallerId, Outcome<()>>,
    questions: FxHashMap<CallerId, Outcome<Reply>>,
    observers: Arc<Observers>,
}

pub(crate) fn start(
    transport: Transport,
    events: UnboundedReceiver<transport::Event>,
    context: Context,
    observers: Observers,
) -> Handle {
    let (epoch, observers) = (Instant::now(), Arc::new(observers));
    let world = World {
        transport,
        outbox: Vec::new(),
        entries: FxHashMap::default(),
        holds: FxHashMap::default(),
        outcomes: FxHashMap::default(),
        questions: FxHashMap::default(),
        observers: observers.clone(),
    };
    let engine = Engine {
        epoch,
        context,
        seats: HashMap::new(),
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
            tokio::select! {
                count = commands.recv_many(&mut new_commands, TURN_MAX), if is_open => is_open = count > 0,
                _ = events.recv_many(&mut new_events, TURN_MAX) => {}
                () = &mut alarm, if alarm_at.is_some() => alarm_at = None,
            }
            new_commands.extend(std::iter::from_fn(|| commands.try_recv().ok()).take(TURN_MAX));
            new_events.extend(std::iter::from_fn(|| events.try_recv().ok()).take(TURN_MAX));
            self.context.now = self.epoch.elapsed();
            new_events.drain(..).for_each(|event| self.hear(event));
            new_commands.drain(..).for_each(|command| self.obey(command));
            self.settle();
            // Moving the alarm is dear, so it is only brought forward. Ringing early does no harm.
            if let Some(&(due, _)) = self.timers.first()
                && alarm_at.is_none_or(|set| due < set)
            {
                alarm_at = Some(due);
                alarm.as_mut().reset((self.epoch + due).into());
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Join { name, waiter, entry } => {
                self.world.entries.insert(waiter.caller, entry);
                self.seats.entry(name.clone()).or_insert_with(|| Entry::new(name.clone()));
                self.tell(&name, |seat, _| seat.join(waiter));
            }
            Command::Leave { name, caller, outcome } => {
                self.world.entries.remove(&caller);
                self.world.holds.remove(&caller);
                let awaited = outcome.is_some();
                self.world.outcomes.extend(outcome.map(|outcome| (caller, outcome)));
                if !self.tell(&name, |seat, context| seat.leave(context, caller, awaited)) {
                    answer(&mut self.world.outcomes, caller, Err(Error::Lost));
                }
            }
            Command::Extend { name, caller, call, ttl, outcome } => {
                self.world.outcomes.insert(call, outcome);
                if !self.tell(&name, |seat, context| seat.extend(context, caller, call, ttl)) {
                    answer(&mut self.world.outcomes, call, Err(Error::Lost));
                }
            }
            Command::Ask { name, call, operation, outcome } => {
                self.world.questions.insert(call, outcome);
                let request = Request { claim: call, sent: self.context.now, operation };
                self.world.outbox.push(Envelope::new(name, request));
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
                for (Envelope { name, request, .. }, reply) in replies {
                    if let Operation::Inspect | Operation::Force { .. } = request.operation {
                        answer(&mut self.world.questions, request.claim, Ok(reply));
                    } else {
                        self.tell(&name, |seat, context| seat.answered(context, &request, reply));
                    }
                }
            }
            Some(News::Handed { name, claim, grant }) => {
                self.tell(&name, |seat, context| seat.handed(context, claim, grant));
            }
            Some(News::Wake(name)) => {
                self.tell(&name, |seat, context| seat.wake(context));
            }
            Some(News::Disconnected) => {
                for name in self.seats.keys().cloned().collect::<Vec<_>>() {
                    self.tell(&name, |seat, context| seat.disconnected(context));
                }
            }
        }
    }

    /// Tells the seat of `name` something, and says whether there is one.
    fn tell(&mut self, name: &str, news: impl FnOnce(&mut Seat, &mut Context)) -> bool {
        let Some(entry) = self.seats.get_mut(name) else { return false };
        news(&mut entry.seat, &mut self.context);
        self.world.apply(entry, &mut self.context);
        if !std::mem::replace(&mut entry.is_touched, true) {
            self.touched.push(entry.name.clone());
        }
        true
    }

    /// Polls the seats that heard something or whose time has come, and sends what they ask for.
    fn settle(&mut self) {
        let due = self.timers.iter().take_while(|(due, _)| *due <= self.context.now);
        self.touched.extend(due.take(TURN_MAX).map(|(_, name)| name.clone()));
        for name in self.touched.drain(..) {
            let Some(entry) = self.seats.get_mut(&name) else { continue };
            entry.is_touched = false;
            let due = entry.seat.poll(&mut self.context);
            self.world.apply(entry, &mut self.context);
            if due != entry.due {
                if let Some(old) = std::mem::replace(&mut entry.due, due) {
                    self.timers.remove(&(old, name.clone()));
                }
                self.timers.extend(due.map(|due| (due, name.clone())));
            }
            let was_parting = std::mem::replace(&mut entry.is_parting, entry.seat.is_parting());
            self.partings =
                self.partings + usize::from(entry.is_parting) - usize::from(was_parting);
            if entry.seat.is_idle() {
                if entry.is_watching {
                    self.world.transport.watch(&name, false);
                }
                self.seats.remove(&name);
            }
        }
        if !self.world.outbox.is_empty() {
            self.world.transport.send(std::mem::take(&mut self.world.outbox));
        }
        if self.partings == 0 {
            self.drains.drain(..).for_each(|drain| drop(drain.send(Ok(()))));
        }
        // The room that a burst of names took is given back.
        if self.seats.capacity() > 4 * TURN_MAX.max(self.seats.len()) {
            self.seats.shrink_to_fit();
            self.touched.shrink_to_fit();
            self.world.entries.shrink_to_fit();
            self.world.holds.shrink_to_fit();
            self.world.outcomes.shrink_to_fit();
        }
    }
}

impl Entry {
    fn new(name: Arc<str>) -> Box<Self> {
        Box::new(Self {
            name,
            seat: Seat::default(),
            due: None,
            is_touched: false,
            is_watching: false,
            is_parting: false,
        })
    }
}

impl World {
    fn apply(&mut self, entry: &mut Entry, context: &mut Context) {
        let name = &entry.name;
        for effect in context.effects.drain(..) {
            match effect {
                Effect::Send(request) => self.outbox.push(Envelope::new(name.clone(), request)),
                Effect::Watch => {
                    entry.is_watching = true;
                    self.transport.watch(name, true);
                }
                Effect::Enter { caller, token, valid_until } => {
                    let hold = Arc::new(Hold::new(token, valid_until));
                    self.holds.insert(caller, hold.clone());
                    answer(&mut self.entries, caller, Ok(hold));
                }
                Effect::Refuse { caller, error } => answer(&mut self.entries, caller, Err(error)),
                Effect::Renewed { caller, valid_until, margin } => {
                    self.holds.get(&caller).inspect(|hold| hold.renew(valid_until));
                    tracing::trace!(lock = &**name, ?margin, "renewed");
                    self.observers.tell(name, Event::Renewed { margin });
                }
                Effect::Lost { caller } => {
                    self.holds.remove(&caller).inspect(|hold| hold.lose(name, &self.observers));
                }
                Effect::Settle { call, outcome } => answer(&mut self.outcomes, call, outcome),
            }
        }
    }
}

/// With the runtime gone nothing is renewed, and no timer is left to say so later.
impl Drop for World {
    fn drop(&mut self) {
        for hold in self.holds.values() {
            hold.signal_loss();
        }
    }
}

/// A caller that has stopped listening has also sent `Leave`, which undoes whatever it was given.
fn answer<T>(
    outcomes: &mut FxHashMap<CallerId, Outcome<T>>,
    call: CallerId,
    outcome: Result<T, Error>,
) {
    if let Some(sender) = outcomes.remove(&call) {
        let _ = sender.send(outcome);
    }
}

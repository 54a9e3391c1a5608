//! One client's engine: it gives the real [`LockState`] its news, and carries out its effects.

use std::time::Duration;

use super::link::Link;
use super::ms;
use super::network::Answer;
use super::scenario::Topology;
use super::server::Message;
use super::world::World;
use crate::protocol::{
    Ballots, CallerId, Context, Effect, LockState, Mark, Operation, Reply, Request,
    STRAGGLER_PAUSE, Time, earliest,
};

pub(super) const ATTEMPT_TIMEOUT: Duration = ms(175);
/// Whatever comes within a turn is taken in before the state is polled.
const TURN_MAX: Duration = Duration::from_micros(200);

#[derive(Debug)]
pub(super) enum ClientEvent {
    Poll,
    /// The caller's future is polled.
    Run(CallerId),
    Extend(CallerId),
    Leave(CallerId),
    Answer {
        link: usize,
        connection: usize,
        answer: Answer,
    },
    Message {
        link: usize,
        connection: usize,
        message: Message,
    },
    Closed {
        link: usize,
        connection: usize,
    },
    Dialed {
        link: usize,
    },
    Alarm {
        link: usize,
    },
    Look {
        link: usize,
    },
    Resend {
        link: usize,
        mark: Mark,
        request: Request,
    },
    /// The Sentinels, or the host name, now give this node.
    Named(usize),
}

pub(super) struct Client {
    pub state: LockState,
    pub links: Vec<Link>,
    pub is_listening: bool,
    pub is_cut_off: bool,
    /// While it is frozen, the events that wait for it.
    pub frozen: Option<Vec<ClientEvent>>,
    pub thawed_at: Time,
    /// It was cut off, and may take until then to replace its connections.
    pub reconnects_by: Time,
    /// When it last sent an acquire.
    pub asked_at: Time,
    /// How long its last acquire or confirmation was under way.
    pub round_trip: Duration,
    context: Context,
    ballots: Option<Ballots>,
    outbox: Vec<Request>,
    due: Option<Time>,
}

impl Client {
    pub fn new(topology: Topology) -> Self {
        let nodes = if let Topology::Quorum { nodes } = topology { Some(nodes) } else { None };
        Self {
            state: LockState::default(),
            links: (0..nodes.unwrap_or(1)).map(Link::to).collect(),
            is_listening: false,
            is_cut_off: false,
            frozen: None,
            thawed_at: Time::ZERO,
            reconnects_by: Time::ZERO,
            asked_at: Time::ZERO,
            round_trip: Duration::ZERO,
            context: Context::new(ATTEMPT_TIMEOUT, nodes.is_some()),
            ballots: nodes.map(Ballots::new),
            outbox: Vec::new(),
            due: None,
        }
    }

    pub fn is_sound(&self, now: Time) -> bool {
        self.frozen.is_none() && !self.is_cut_off && now >= self.reconnects_by
    }

    /// Whether it has nothing under way, and nothing to do just now.
    pub fn is_resting(&self, now: Time) -> bool {
        self.links.iter().all(Link::is_idle) && self.due.is_none_or(|due| due > now + TURN_MAX)
    }

    pub fn is_idle(&self) -> bool {
        self.state.is_idle() && self.links.iter().all(Link::is_idle)
    }

    pub fn remembers_ballots(&self) -> bool {
        self.ballots.as_ref().is_some_and(|ballots| !ballots.is_empty())
    }
}

impl World<'_> {
    pub fn handle(&mut self, client: usize, event: ClientEvent) {
        let Client { frozen, links, .. } = &mut self.clients[client];
        if let Some(events) = frozen {
            return events.push(event);
        }
        match event {
            ClientEvent::Answer { link, connection, .. }
            | ClientEvent::Message { link, connection, .. }
            | ClientEvent::Closed { link, connection }
                if links[link].connection != Some(connection) => {}
            ClientEvent::Answer { link, answer, .. } => self.received(client, link, answer),
            ClientEvent::Message { link, message: Message::Handed { claim, grant }, .. }
                if links[link].replicas.required(self.now) == 0 =>
            {
                self.tell(client, |state, context| state.handed(context, claim, grant));
            }
            ClientEvent::Message { .. } => self.tell(client, |state, context| state.wake(context)),
            ClientEvent::Closed { link, .. } => self.disconnect(client, link),
            ClientEvent::Dialed { link } => self.dialed(client, link),
            ClientEvent::Alarm { link } => self.check_silence(client, link),
            ClientEvent::Look { link } => self.flush(client, link),
            ClientEvent::Resend { link, mark, request } => {
                self.send(client, link, vec![(mark, request)]);
            }
            ClientEvent::Named(node) => {
                let is_news = std::mem::replace(&mut links[0].named, node) != node;
                // Nobody tells a client that a host name has moved.
                if is_news && matches!(self.topology, Topology::Sentinels { .. }) {
                    self.disconnect(client, 0);
                }
            }
            ClientEvent::Poll => self.poll(client),
            ClientEvent::Run(caller) => self.run_caller(caller),
            ClientEvent::Extend(caller) => self.extend(caller),
            ClientEvent::Leave(caller) => self.leave(caller),
        }
    }

    /// Takes one node's reply.
    pub fn answered(
        &mut self,
        client: usize,
        link: usize,
        mark: Mark,
        request: Request,
        reply: Reply,
    ) {
        let mut decision = Some(reply);
        if let Some(ballots) = &mut self.clients[client].ballots
            && let Some(reply) = decision.take()
        {
            let jitter = self.rng.ms(1..21);
            let count = ballots.count(link, mark, &request, reply, || jitter);
            decision = count.decision;
            if let Some((mark, request)) = count.resend {
                self.tell_after(
                    STRAGGLER_PAUSE,
                    client,
                    ClientEvent::Resend { link, mark, request },
                );
                self.saw("releases resent to one node");
            }
        }
        let Some(reply) = decision else { return };
        match (&request.operation, &reply) {
            (Operation::Acquire { .. } | Operation::Confirm { .. }, _) => {
                self.clients[client].round_trip = self.now - request.sent;
            }
            (_, Reply::Unreplicated { .. }) => self.saw("unreplicated releases"),
            (Operation::Release { entered: true, resent: true, .. }, _) => {
                self.saw("resent releases")
            }
            _ => {}
        }
        self.tell(client, |state, context| state.answered(context, &request, reply));
    }

    pub fn tell(&mut self, client: usize, news: impl FnOnce(&mut LockState, &mut Context)) {
        let Client { state, context, .. } = &mut self.clients[client];
        context.now = self.now;
        news(state, context);
        let turn = self.rng.time(Duration::ZERO..TURN_MAX);
        self.poll_at(client, self.now + turn);
        self.apply_effects(client);
    }

    fn poll_at(&mut self, client: usize, time: Time) {
        if self.clients[client].due.is_none_or(|due| time < due) {
            self.clients[client].due = Some(time);
            self.tell_after(time - self.now, client, ClientEvent::Poll);
        }
    }

    /// A state is polled only after news or when it asked to be, so a timer that is missing shows.
    fn poll(&mut self, client: usize) {
        let Client { state, context, due, is_listening, .. } = &mut self.clients[client];
        if due.take_if(|due| *due <= self.now).is_none() {
            return;
        }
        context.now = self.now;
        let due = earliest([state.poll(context), context.receipts.poll(self.now)]);
        // No deletion could come sooner than this, so one that comes too soon shows.
        let first_needed = context.receipts.first_needed();
        for node in &mut self.nodes.all {
            node.server.forget_receipts(client, first_needed);
        }
        *is_listening &= !state.is_idle();
        if let Some(due) = due {
            assert!(due > self.now, "a state asks to be polled in the past");
            self.poll_at(client, due);
        }
        self.apply_effects(client);

        let Client { ballots, outbox, links, .. } = &mut self.clients[client];
        let mut outgoing = vec![Vec::new(); links.len()];
        for request in outbox.drain(..) {
            match ballots.as_mut().map(|ballots| ballots.open(&request)) {
                Some((mark, nodes)) => {
                    nodes.for_each(|node| outgoing[node].push((mark, request.clone())))
                }
                None => outgoing[0].push((Mark::default(), request)),
            }
        }
        for (link, requests) in outgoing.into_iter().enumerate().filter(|(_, all)| !all.is_empty())
        {
            self.send(client, link, requests);
        }
    }

    fn apply_effects(&mut self, client: usize) {
        for effect in std::mem::take(&mut self.clients[client].context.effects) {
            self.check_effect(client, &effect);
            match effect {
                Effect::Send(request) => {
                    if let Operation::Acquire { .. } = request.operation {
                        self.clients[client].asked_at = self.now;
                    }
                    self.clients[client].outbox.push(request);
                }
                Effect::Listen => {
                    // A new subscription wakes, since the release may have come just before it.
                    if !std::mem::replace(&mut self.clients[client].is_listening, true) {
                        self.tell(client, |state, context| state.wake(context));
                    }
                }
                effect => self.tell_caller(client, effect),
            }
        }
    }
}

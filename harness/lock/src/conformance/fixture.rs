//! Short words for the named cases. They are all about the first lock.

use std::time::Duration;

use super::{CLIENTS, START, Snapshot, Subject};
use crate::protocol::simulation::server::{Message, Sender, Subscribers, owner};
use crate::protocol::{Operation, QueueTerms, Reply, Request, Time};

pub(super) const TTL: Duration = Duration::from_secs(3600);
pub(super) const TERMS: QueueTerms = QueueTerms {
    waited: Duration::ZERO,
    ready_for: Duration::from_millis(10),
    silent_after: Duration::from_secs(2),
    is_idle: false,
};

pub(super) struct Fixture {
    pub subject: Box<dyn Subject>,
    /// The settings of every client.
    pub sender: Sender,
    /// The claim under which every client asks.
    pub claim: u64,
    /// What the last request made Redis publish, and to which client.
    pub heard: Vec<(usize, Message)>,
    subscribers: Subscribers,
    now: Time,
}

impl Fixture {
    pub fn new(subject: impl Subject + 'static, is_quorum: bool) -> Self {
        let mut fixture = Self {
            subject: Box::new(subject),
            sender: Sender { is_quorum, ..Sender::default() },
            claim: 1,
            heard: Vec::new(),
            subscribers: Subscribers::default(),
            now: Time::ZERO,
        };
        fixture.pass(Duration::ZERO);
        fixture.subscribe(|subscribers| subscribers.inboxes.extend(0..CLIENTS));
        fixture
    }

    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        self.subject.set_clock(START + self.now);
    }

    pub fn subscribe<T>(&mut self, change: impl FnOnce(&mut Subscribers) -> T) {
        change(&mut self.subscribers);
        self.subject.set_subscribers(&self.subscribers);
    }

    pub fn send(&mut self, client: usize, operation: Operation) -> Reply {
        let request = Request { claim: self.claim, sent: self.now, operation };
        let (mut replies, deliveries) =
            self.subject.call(Sender { client, ..self.sender }, &[(0, request)]);
        self.heard = deliveries.iter().map(|one| (one.client, one.message)).collect();
        replies.remove(0)
    }

    /// Asks without joining the queue.
    pub fn attempt(&mut self, client: usize) -> Reply {
        self.send(client, Operation::Acquire { ttl: TTL, tokens: 1, queue: None, ahead: false })
    }

    /// Gets the lock, and gives the first token.
    pub fn take(&mut self, client: usize, ttl: Duration, tokens: u32) -> u64 {
        match self.send(client, Operation::Acquire { ttl, tokens, queue: None, ahead: false }) {
            Reply::Granted { token } => token,
            other => panic!("client {client} got {other:?}"),
        }
    }

    pub fn join(&mut self, client: usize, terms: QueueTerms) {
        let acquire = Operation::Acquire { ttl: TTL, tokens: 1, queue: Some(terms), ahead: false };
        let reply = self.send(client, acquire);
        assert!(matches!(reply, Reply::Busy { .. }), "client {client} got {reply:?}");
    }

    pub fn release(&mut self, client: usize) -> Reply {
        self.send(client, release(true, false, false))
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.subject.snapshot(0)
    }

    /// The client that has the key, and for how long.
    pub fn holder(&mut self) -> Option<(usize, Duration)> {
        let Snapshot { owner, time_left, .. } = self.snapshot();
        Some((client_of(&owner?), time_left.expect("our keys expire")))
    }

    pub fn queue(&mut self) -> Vec<usize> {
        self.snapshot().queue.iter().map(|owner| client_of(owner)).collect()
    }
}

pub(super) fn release(entered: bool, withdraws: bool, resent: bool) -> Operation {
    Operation::Release { entered, page: 0, withdraws, resent }
}

fn client_of(text: &str) -> usize {
    (0..CLIENTS).find(|client| owner(*client, 1) == text).expect("the owner is one of the clients")
}

//! One run: its parts, its clock and its queue of events.

use std::collections::BTreeMap;
use std::time::Duration;

use super::callers::Caller;
use super::checks::Checks;
use super::client::{Client, ClientEvent};
use super::faults::Change;
use super::ms;
use super::network::Connection;
use super::nodes::Nodes;
use super::rng::SeededRng;
use super::scenario::{Scenario, Topology};
use crate::protocol::{CallerId, Time};

/// Enough for the longest wait, and for a withdrawal to be given up.
const WIND_DOWN_MAX: Duration = ms(300_000);
const EVENTS_MAX: u64 = 2_000_000;

#[derive(Debug)]
pub(super) enum Event {
    NewCaller,
    /// It waits while the client is frozen.
    Client(usize, ClientEvent),
    /// A server attends to this connection.
    Serve(usize),
    /// This replica catches up.
    Replicate(usize),
    NewFault,
    Change(Change),
}

pub(super) struct World<'a> {
    pub scenario: &'a Scenario,
    pub topology: Topology,
    pub now: Time,
    pub rng: SeededRng,
    pub nodes: Nodes,
    pub connections: Vec<Connection>,
    pub clients: Vec<Client>,
    pub callers: BTreeMap<CallerId, Caller>,
    pub checks: Checks,
    /// Connections break at random.
    pub is_lossy: bool,
    seed: u64,
    events: BTreeMap<(Time, u64), Event>,
    last_id: u64,
    seen: BTreeMap<&'static str, usize>,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, topology: Topology, seed: u64) -> Self {
        let mut rng = SeededRng::new(seed);
        Self {
            scenario,
            topology,
            now: Time::ZERO,
            nodes: Nodes::new(topology, &mut rng),
            rng,
            connections: Vec::new(),
            clients: (0..scenario.clients).map(|_| Client::new(topology)).collect(),
            callers: BTreeMap::new(),
            checks: Checks::default(),
            is_lossy: false,
            seed,
            events: BTreeMap::new(),
            last_id: 0,
            seen: BTreeMap::new(),
        }
    }

    /// Runs until every caller has been served and every client has forgotten the lock. Gives how
    /// often each kind of event happened.
    pub fn run(mut self) -> BTreeMap<&'static str, usize> {
        for client in 0..self.clients.len() {
            (0..self.clients[client].links.len()).for_each(|link| self.dial(client, link));
        }
        self.after(ms(100), Event::NewCaller);
        self.after(ms(2000), Event::NewFault);
        while !self.is_over() {
            let ((now, _), event) = self.events.pop_first().expect("links always have a next look");
            self.now = now;
            assert!(self.last_id < EVENTS_MAX, "the clients talk without end");
            assert!(now < self.scenario.duration + WIND_DOWN_MAX, "somebody is never served");
            self.check_state();
            match event {
                Event::NewCaller => self.new_caller(),
                Event::Client(client, event) => self.handle(client, event),
                Event::Serve(connection) => self.serve(connection),
                Event::Replicate(replica) => self.nodes.replicate(replica),
                Event::NewFault => self.new_fault(),
                Event::Change(change) => self.change(change),
            }
            self.check_state();
        }
        self.check_end();
        std::mem::take(&mut self.seen)
    }

    fn is_over(&self) -> bool {
        let is_routine = |event: &Event| {
            !matches!(event, Event::Change(_) | Event::Client(_, ClientEvent::Resend { .. }))
        };
        self.now > self.scenario.duration
            && self.callers.is_empty()
            && self.clients.iter().all(Client::is_idle)
            && self.events.values().all(is_routine)
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn after(&mut self, delay: Duration, event: Event) {
        let id = self.new_id();
        self.events.insert((self.now + delay, id), event);
    }

    pub fn tell_after(&mut self, delay: Duration, client: usize, event: ClientEvent) {
        self.after(delay, Event::Client(client, event));
    }

    pub fn saw(&mut self, kind: &'static str) {
        *self.seen.entry(kind).or_default() += 1;
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("with seed {} on {:?}, at {:?}", self.seed, self.topology, self.now);
            self.callers.values().for_each(|caller| println!("{caller:?}"));
            self.clients.iter().for_each(|client| println!("{:?}", client.state));
        }
    }
}

//! Connections as the network and the servers see them: each keeps its order, and may break.

use std::collections::VecDeque;
use std::time::Duration;

use super::client::ClientEvent;
use super::link::Batch;
use super::ms;
use super::nodes::Role;
use super::scenario::Topology;
use super::server::{Delivery, Message, Sender, Subscribers};
use super::world::{Event, World};
use crate::protocol::{Operation, Reply, Time};

/// One way.
const LATENCY_MAX: Duration = ms(1);
const WAIT_TIMEOUT: Duration = ms(500);

/// A server's answer to a batch.
#[derive(Debug)]
pub(super) struct Answer {
    pub replies: Vec<Reply>,
    pub acknowledgements: u32,
    /// The text of INFO, if the batch asked.
    pub info: Option<String>,
}

#[derive(Default)]
pub(super) struct Connection {
    pub client: usize,
    pub link: usize,
    pub node: usize,
    /// The server has not learned of its end.
    pub is_subscribed: bool,
    /// Something on it was dropped, so nothing more gets through.
    is_silent: bool,
    /// Batches on their way, and when each arrives.
    upstream: VecDeque<(Time, Batch)>,
    downstream_until: Time,
    /// The replies to the first batch, while it is in a WAIT that began then.
    waiting: Option<(Vec<Reply>, Time)>,
    /// WAIT vouches for nothing later.
    last_write: u64,
}

impl World<'_> {
    pub fn latency(&mut self) -> Duration {
        self.rng.time(LATENCY_MAX / 20..LATENCY_MAX)
    }

    pub fn reaches(&self, client: usize, node: usize) -> bool {
        self.clients[client].is_cut_off == self.nodes.all[node].is_cut_off
    }

    pub fn connect(&mut self, client: usize, link: usize, node: usize) -> usize {
        let connection =
            Connection { client, link, node, is_subscribed: true, ..Connection::default() };
        self.connections.push(connection);
        self.connections.len() - 1
    }

    pub fn transmit(&mut self, number: usize, batch: Batch) {
        let arrives = self.now + self.latency();
        let Connection { client, link, upstream, .. } = &mut self.connections[number];
        let (client, link) = (*client, *link);
        let arrives = upstream.back().map_or(arrives, |(earlier, _)| arrives.max(*earlier));
        upstream.push_back((arrives, batch));
        self.after(arrives - self.now, Event::Serve(number));
        if self.is_lossy && self.rng.percent(15) {
            let delay = self.latency() + self.latency();
            self.tell_after(delay, client, ClientEvent::Closed { link, connection: number });
        }
    }

    /// The client has given a connection up. What it had sent is lost, or arrives much later.
    pub fn abandon(&mut self, number: usize) {
        let Connection { client, node, .. } = self.connections[number];
        let (is_heard, delay) = (self.reaches(client, node), self.rng.ms(0..1500));
        let connection = &mut self.connections[number];
        connection.is_subscribed &= !is_heard;
        if connection.upstream.is_empty() || connection.waiting.is_some() || self.rng.percent(40) {
            return connection.upstream.clear();
        }
        connection.upstream.iter_mut().for_each(|(arrives, _)| *arrives = self.now + delay);
        self.after(delay, Event::Serve(number));
        self.saw("late requests");
    }

    /// The server has stopped, or has become a replica.
    pub fn close_all(&mut self, node: usize) {
        for number in 0..self.connections.len() {
            let Connection { link, node: its_node, .. } = self.connections[number];
            if its_node == node {
                self.send_down(number, ClientEvent::Closed { link, connection: number });
                let connection = &mut self.connections[number];
                (connection.is_silent, connection.is_subscribed) = (true, false);
            }
        }
    }

    pub fn serve(&mut self, number: usize) {
        while self.carries(number)
            && let upstream = &mut self.connections[number].upstream
            && upstream.front().is_some_and(|(arrives, _)| *arrives <= self.now)
            && let Some((_, batch)) = upstream.pop_front()
        {
            let waiting = self.connections[number].waiting.take();
            let (replies, began) =
                waiting.unwrap_or_else(|| (self.execute(number, &batch), self.now));
            let Connection { link, node, last_write, .. } = self.connections[number];
            let acknowledgements = self.nodes.acknowledgements(node, last_write);
            let waited = self.now - began;
            if batch.waits && acknowledgements < batch.required && waited < WAIT_TIMEOUT {
                let connection = &mut self.connections[number];
                connection.upstream.push_front((self.now, batch));
                connection.waiting = Some((replies, began));
                return self.after(
                    waited.max(LATENCY_MAX).min(WAIT_TIMEOUT - waited),
                    Event::Serve(number),
                );
            }
            let info = batch.looks.then(|| self.nodes.info(node));
            let answer = Answer { replies, acknowledgements, info };
            self.send_down(number, ClientEvent::Answer { link, connection: number, answer });
        }
    }

    fn carries(&mut self, number: usize) -> bool {
        let Connection { client, node, .. } = self.connections[number];
        self.connections[number].is_silent |= !self.reaches(client, node);
        !self.connections[number].is_silent
    }

    fn send_down(&mut self, number: usize, event: ClientEvent) {
        if self.carries(number) {
            let arrives = self.now + self.latency();
            let Connection { client, downstream_until, .. } = &mut self.connections[number];
            *downstream_until = arrives.max(*downstream_until);
            let (client, delay) = (*client, *downstream_until - self.now);
            self.tell_after(delay, client, event);
        }
    }

    fn execute(&mut self, number: usize, batch: &Batch) -> Vec<Reply> {
        let Connection { client, node: place, .. } = self.connections[number];
        let is_quorum = matches!(self.topology, Topology::Quorum { .. });
        let sender =
            Sender { client, is_quorum, is_replicated: batch.required > 0, shares_counter: false };
        let subscribed = |one: &&Connection| one.node == place && one.is_subscribed;
        let inboxes = self.connections.iter().filter(subscribed).map(|one| one.client);
        let listeners = inboxes.clone().filter(|client| self.clients[*client].is_listening);
        let subscribers =
            Subscribers { inboxes: inboxes.collect(), listeners: listeners.collect() };

        let replicas: Vec<_> = self.nodes.replicas(place).collect();
        let node = &mut self.nodes.all[place];
        assert!(node.role == Role::Primary && !node.is_down);
        let before = (!replicas.is_empty()).then(|| node.server.clone());
        let (mut replies, mut deliveries) = (Vec::new(), Vec::new());
        for (_, request) in &batch.requests {
            let now = node.clock(self.now);
            let (reply, messages) =
                node.server.call(now, sender, &subscribers, &[(0, request.clone())]);
            replies.extend(reply);
            deliveries.extend(messages);
        }
        if before.is_none_or(|before| before != node.server) {
            node.offset += 1;
            self.connections[number].last_write = node.offset;
            for (replica, _) in replicas {
                let lag = self.latency() * 2;
                self.after(lag, Event::Replicate(replica));
            }
        }
        for ((_, request), reply) in batch.requests.iter().zip(&replies) {
            if let (Operation::Acquire { .. }, Reply::Busy { free_in: None, .. }) =
                (&request.operation, reply)
            {
                self.saw("withdrawn acquires");
            }
        }
        deliveries.into_iter().for_each(|delivery| self.publish(place, delivery));
        replies
    }

    fn publish(&mut self, node: usize, Delivery { client, message, .. }: Delivery) {
        self.saw(match message {
            Message::Wake => "wake-ups",
            Message::Handed { .. } => "outright grants",
            Message::Announcement => "announcements",
        });
        let is_its = |one: &Connection| one.client == client && one.node == node;
        if let Some(connection) = self.connections.iter().rposition(is_its) {
            let link = self.connections[connection].link;
            self.send_down(connection, ClientEvent::Message { link, connection, message });
        }
    }
}

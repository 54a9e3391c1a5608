//! The simulated server as a subject of the suite.

use std::time::Duration;

use super::{Snapshot, Subject};
use crate::protocol::simulation::server::{Delivery, Sender, Server, ServerTime, Subscribers};
use crate::protocol::{Reply, Request};

#[derive(Default)]
pub(super) struct Simulated {
    server: Server,
    subscribers: Subscribers,
    now: ServerTime,
}

impl Subject for Simulated {
    fn set_clock(&mut self, now: ServerTime) {
        self.now = now;
        self.server.expire(now);
    }

    fn set_subscribers(&mut self, subscribers: &Subscribers) {
        self.subscribers = subscribers.clone();
    }

    fn set_key(&mut self, lock: usize, owner: &str, ttl: Option<Duration>) {
        self.server.locks[lock].set(self.now, owner, ttl);
    }

    fn set_floor(&mut self, token: u64) {
        self.server.floor = token;
    }

    fn call(
        &mut self,
        sender: Sender,
        requests: &[(usize, Request)],
    ) -> (Vec<Reply>, Vec<Delivery>) {
        let (replies, mut deliveries) =
            self.server.call(self.now, sender, &self.subscribers, requests);
        deliveries.sort_by_key(|delivery| delivery.client);
        (replies, deliveries)
    }

    fn snapshot(&mut self, lock: usize) -> Snapshot {
        let keys = &self.server.locks[lock];
        let owner = keys.live(self.now).map(|key| key.owner.clone());
        Snapshot { owner, time_left: keys.time_left(self.now), queue: keys.queue() }
    }
}

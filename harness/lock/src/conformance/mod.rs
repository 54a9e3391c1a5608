//! One suite for the real scripts and for the simulated server that stands in for them.
//!
//! The scripts run unchanged on a real `redis-server`, behind the real encoder and decoder. Only their
//! clock is the test's, so that times and tokens can be compared exactly on a machine of any speed.

mod cases;
mod fixture;
mod random;
mod real;
mod simulated;
#[allow(dead_code, unused_imports, reason = "only the server is needed here")]
#[path = "../../tests/redis/support/mod.rs"]
mod support;

use std::time::Duration;

use crate::protocol::simulation::server::{Delivery, Sender, ServerTime, Subscribers};
use crate::protocol::{Reply, Request};

/// In the year 2096.
const START: ServerTime = Duration::from_secs(4_000_000_000);
const CLIENTS: usize = 4;
const REDISSON_OWNER: &str = "0b0e9d2c-58a4-4f0e-9c53-1f6a7f3b2d11:42";

/// What Redis has for one lock.
#[derive(Debug, PartialEq)]
struct Snapshot {
    /// It is empty for a key that is not a hash.
    owner: Option<String>,
    time_left: Option<Duration>,
    queue: Vec<String>,
}

trait Subject {
    /// The clock may also go back. Whatever has expired by then is gone.
    fn set_clock(&mut self, now: ServerTime);

    fn set_subscribers(&mut self, subscribers: &Subscribers);

    /// Overwrites a lock's key, as another program might.
    fn set_key(&mut self, lock: usize, owner: &str, ttl: Option<Duration>);

    fn set_floor(&mut self, token: u64);

    /// One script call. The deliveries are sorted by client, and each client's are in order.
    fn call(
        &mut self,
        sender: Sender,
        requests: &[(usize, Request)],
    ) -> (Vec<Reply>, Vec<Delivery>);

    fn snapshot(&mut self, lock: usize) -> Snapshot;
}

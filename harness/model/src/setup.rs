//! What the checks know of a run besides its history.

use std::time::Duration;

use crate::fault::Fault;
use crate::settings::{App, Load, Lock, Redis, Resource};
use crate::time::{Nanos, nanos};

#[derive(Clone)]
pub struct Setup {
    pub duration: Duration,
    pub redis: Redis,
    pub lock: Lock,
    pub app: Option<App>,
    pub load: Load,
    pub resource: Resource,
    pub faults: Vec<Fault>,
    pub wait_tolerance: Duration,
}

impl Setup {
    pub fn ttl(&self) -> Nanos {
        nanos(self.lock.expiry.ttl())
    }
}

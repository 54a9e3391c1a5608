//! The locks under test, and the [`protocol`] by which the harness drives them.
//!
//! [`worker`] runs the drivers that are written here. [`peers`] builds those of other libraries, from
//! the sources in the folders beside this one.

pub mod peers;
pub mod protocol;
pub mod worker;

use lockstorm_model::scenario::DriverName;
use peers::Peer;
use worker::Worker;

pub enum Implementation {
    Worker(Worker),
    Peer(&'static Peer),
}

pub fn implementation(name: DriverName) -> Implementation {
    use DriverName::*;
    match name {
        Native | Redlock => Implementation::Worker(worker::NATIVE),
        None => Implementation::Worker(worker::NO_LOCK),
        Setnx | BrokenGetDel | BrokenBlindRelease | BrokenNoFinally | BrokenNoTtl => {
            Implementation::Worker(worker::SETNX)
        }
        Redisson => Implementation::Peer(&peers::REDISSON),
        RedisPy => Implementation::Peer(&peers::REDIS_PY),
        Redsync => Implementation::Peer(&peers::REDSYNC),
        RedisSemaphore => Implementation::Peer(&peers::REDIS_SEMAPHORE),
        Rslock => Implementation::Peer(&peers::RSLOCK),
        NodeRedlock => Implementation::Peer(&peers::NODE_REDLOCK),
        SpringIntegration => Implementation::Peer(&peers::SPRING_INTEGRATION),
    }
}

pub fn peer(name: DriverName) -> Option<&'static Peer> {
    if let Implementation::Peer(peer) = implementation(name) { Some(peer) } else { None }
}

pub fn all_peers() -> impl Iterator<Item = &'static Peer> {
    DriverName::all().filter_map(peer)
}

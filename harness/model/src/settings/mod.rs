//! The tables of a scenario that say what runs: the servers, the lock, the load and the resource.

mod driver;
mod load;
mod lock;
mod measurements;
mod pace;
mod redis;
mod resource;
mod spread;
mod topology;

pub use driver::{Driver, DriverName};
pub use load::{KeyChoice, Load, Work};
pub use lock::{Acquire, Expiry, Lock, OnLoss};
pub use pace::{Arrivals, Pace};
pub use redis::Redis;
pub use resource::{Resource, ResourceKind};
pub use spread::Spread;
pub use topology::Topology;

//! The tables of a scenario that say what runs: the servers, the lock, the load, the resource
//! and the app.

pub mod app;
mod command;
mod driver;
mod load;
mod lock;
mod measurements;
mod pace;
mod placeholder;
mod redis;
mod resource;
mod spread;
mod topology;

pub use app::{App, Request};
pub use driver::{Driver, DriverName};
pub use load::{KeyChoice, Load, Work};
pub use lock::{Acquire, Expiry, Lock, OnLoss};
pub use pace::{Arrivals, Pace};
pub use placeholder::{Placeholder, fill};
pub use redis::Redis;
pub use resource::{Resource, ResourceKind};
pub use spread::Spread;
pub use topology::Topology;

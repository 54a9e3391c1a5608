//! A fair, fenced Redis lock that tells its holder when it is lost.
//!
//! ```no_run
//! use lockstorm_lock::{Locks, Options};
//!
//! # async fn ship(order: u64, token: u64) {}
//! # async fn example() -> Result<(), lockstorm_lock::Error> {
//! let locks = Locks::connect("redis://127.0.0.1:6379").await?;
//! locks.with_lock("order:17", Options::default(), |token| ship(17, token)).await?;
//! # Ok(())
//! # }
//! ```
//!
//! - [`Locks`] is the client. [`Locks::builder`] takes any of the [`Servers`]: one server, Sentinel,
//!   Cluster, shards behind one endpoint, or a Redlock quorum. It needs Redis 7.0 or later, or Valkey.
//! - [`Options`] choose between a fixed lease and a watchdog that renews it.
//! - A [`Guard`] has the fencing token and the loss signal, and releases when it is dropped.
//! - [`Error`] tells a busy lock from an unavailable Redis and from a lock that was lost.
//! - An [`Observer`] hears of waits, holds, renewals and losses.
//!
//! Cargo features: `macros` (on by default) has the `#[locked]` attribute, `tls` allows `rediss://`
//! servers, and `prometheus` has the `Metrics` observer.
//!
//! A lock is a hash at its bare name, as Redisson's `RLock` is. The two were tested to exclude and wake
//! each other with Redisson 4.8. Redisson's other kinds of lock are not woken by this one, and under
//! a `nameMapper` there is no exclusion unless this lock is given the mapped name.
//!
//! # What no lease lock can promise
//!
//! A holder that is paused past its ttl, or whose Redis forgets the key or jumps its clock, overlaps
//! with the next holder before anything can tell it. Where that must do no harm, send
//! [`Guard::token`] with each write and have the resource refuse lower ones.
//!
//! # Before production
//!
//! - Set `maxmemory-policy noeviction`. Every other policy can evict a held lock, and most hosted
//!   services default to one of them.
//! - Call [`Locks::drain`] before the process exits, or dropped guards may leave their locks taken.
//! - A primary that has lost all its replicas grants again after a few seconds, and a failover can
//!   then lose its locks. Alert on [`Event::Unreplicated`], or forbid it with [`Builder::replicas`].
//! - Each client has a thread, which does not survive a `fork`. Connect after it.
//!
//! # Inside
//!
//! `protocol` is a state machine with no clock or socket, `scripts` is its other half in Redis,
//! `transport` carries requests between them, and `engine` is the thread that joins the three.

#![warn(missing_docs)]

// The tests that start Redis share their support with those outside the crate, which name it so.
#[cfg(test)]
extern crate self as lockstorm_lock;

mod blocking;
mod builder;
mod call;
#[cfg(test)]
mod conformance;
mod engine;
mod error;
#[cfg(feature = "macros")]
#[doc(hidden)]
pub mod expansion;
mod guard;
mod locks;
#[cfg(feature = "prometheus")]
mod metrics;
mod observer;
mod options;
mod protocol;
mod reentry;
mod servers;
mod transport;

pub use builder::Builder;
pub use error::Error;
pub use guard::Guard;
pub use locks::Locks;
/// # Examples
///
/// ```no_run
/// use lockstorm_lock::{Error, Locks, locked};
///
/// struct Order {
///     id: u64,
/// }
///
/// #[locked(key = "order:{order.id}", wait = "2s", token = token)]
/// async fn ship(locks: &Locks, order: &Order) -> Result<(), Error> {
///     println!("shipping order {} under token {token}", order.id);
///     Ok(())
/// }
/// ```
///
/// A function whose caller could not tell that the lock was busy does not compile:
///
/// ```compile_fail,E0277
/// #[lockstorm_lock::locked(key = "report")]
/// async fn report(locks: &lockstorm_lock::Locks) -> Option<u32> {
///     Some(1)
/// }
/// ```
///
/// Nor does one that asks for both kinds of expiry:
///
/// ```compile_fail
/// #[lockstorm_lock::locked(key = "report", lease = "5s", watchdog = "30s")]
/// async fn report(locks: &lockstorm_lock::Locks) -> Result<(), lockstorm_lock::Error> {
///     Ok(())
/// }
/// ```
#[cfg(feature = "macros")]
pub use lockstorm_macros::locked;
#[cfg(feature = "prometheus")]
pub use metrics::Metrics;
pub use observer::{Event, Observer};
pub use options::{Expiry, Options};
/// The version of the `redis` crate whose connection settings [`Servers`] takes.
pub use redis;
pub use servers::Servers;

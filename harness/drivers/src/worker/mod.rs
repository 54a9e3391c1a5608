//! The drivers that are written in Rust: `lockstorm worker NAME`.

mod client;
mod native;
mod none;
pub mod orders;
mod reporter;
mod setnx;

use anyhow::Result;
use lockstorm_model::scenario::DriverName;
use lockstorm_model::schedule::Behaviour;
use redis::RedisConnectionInfo;
use reporter::Reporter;

use crate::protocol::{Capability, Hello, LockSetup, RedisSetup, Setup, VERSION};

/// A driver that this binary runs itself, and what it can tell before it is started.
pub struct Worker {
    pub hello: fn(DriverName) -> Hello,
    /// Refuses the settings that the driver would refuse in its `setup`.
    pub vet: fn(&LockSetup) -> Result<()>,
    /// Speaks the protocol on standard input and output.
    pub serve: fn(DriverName) -> Result<()>,
}

pub(crate) const NATIVE: Worker = Worker::of::<native::Native>();
pub(crate) const NO_LOCK: Worker = Worker::of::<none::NoLock>();
pub(crate) const SETNX: Worker = Worker::of::<setnx::SetNx>();

impl Worker {
    const fn of<L: Lock>() -> Self {
        Self { hello: L::hello, vet: L::vet, serve: client::serve::<L> }
    }
}

/// A lock under test. The stamps, the hold and the reports are the same for all.
trait Lock: Sized + 'static {
    type Held;

    fn hello(name: DriverName) -> Hello;

    /// Reads the settings as `connect` does, with no server.
    fn vet(_lock: &LockSetup) -> Result<()> {
        Ok(())
    }

    async fn connect(name: DriverName, setup: &Setup, reporter: &Reporter) -> Result<Self>;

    /// When `cancel` resolves, it gives up as soon as it can without leaving a grant behind.
    async fn acquire(
        &self,
        request: &Request<'_>,
        cancel: impl Future<Output = ()>,
    ) -> Answer<Self::Held>;

    /// Resolves if the library says that the lock is gone.
    async fn lost(&self, _held: &Self::Held) {
        std::future::pending().await
    }

    async fn release(&self, request: &Request<'_>, held: Self::Held) -> Released;

    /// Lets go of the handle without releasing.
    fn forget(&self, held: Self::Held) {
        std::mem::forget(held);
    }
}

struct Request<'a> {
    client: u32,
    name: &'a str,
    depth: u32,
    work: Behaviour,
}

enum Answer<Held> {
    Acquired { held: Held, token: Option<u64> },
    Refused,
    Cancelled,
    Failed(String),
}

enum Released {
    Clean,
    NotOwner,
    /// The calling code never got as far as its release.
    Skipped,
    Failed(String),
}

/// The `hello` of a driver that is built with lockstorm, and so has its version.
pub fn hello(
    name: impl ToString,
    can: &[Capability],
    topologies: &[&str],
    options: &[&str],
) -> Hello {
    let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect();
    Hello {
        protocol: VERSION,
        driver: name.to_string(),
        version: env!("CARGO_PKG_VERSION").into(),
        can: can.iter().copied().collect(),
        topologies: owned(topologies),
        options: owned(options),
        key_prefix: String::new(),
        wire: None,
    }
}

fn login(redis: &RedisSetup) -> RedisConnectionInfo {
    let login = RedisConnectionInfo::default().set_db(redis.database);
    let login = redis.username.iter().fold(login, RedisConnectionInfo::set_username);
    redis.password.iter().fold(login, RedisConnectionInfo::set_password)
}

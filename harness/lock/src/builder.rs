//! How a client is set up and connected.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use redis::IntoConnectionInfo;
use tokio::sync::mpsc;

use crate::locks::WAIT_MAX;
use crate::observer::Observers;
use crate::protocol::Context;
use crate::transport::{Dialer, Mode, Settings};
use crate::{Error, Event, Locks, Observer, Servers, engine};

/// Sets up a [`Locks`]. Made by [`Locks::builder`].
#[must_use]
pub struct Builder {
    servers: Servers,
    replicas: Option<u32>,
    shared_counter: bool,
    scope: String,
    attempt_timeout: Duration,
    address_map: Vec<(String, String)>,
    dialer: Dialer,
    observers: Observers,
}

impl Locks {
    /// Connects to one server, such as `redis://user:password@host:6379/0`, with the defaults.
    pub async fn connect(url: impl IntoConnectionInfo) -> Result<Self, Error> {
        let server = url.into_connection_info().map_err(|error| {
            Error::Invalid(format!("the Redis URL cannot be used ({error}): write redis://host:port, or rediss://host:port with the `tls` feature"))
        })?;
        Self::builder(Servers::Single(server)).connect().await
    }

    /// Sets up a client for any topology.
    pub fn builder(servers: Servers) -> Builder {
        Builder::new(servers)
    }
}

impl Builder {
    fn new(servers: Servers) -> Self {
        Self {
            servers,
            replicas: None,
            shared_counter: false,
            scope: String::new(),
            attempt_timeout: Duration::from_millis(175),
            address_map: Vec::new(),
            dialer: Dialer::default(),
            observers: Observers::default(),
        }
    }

    /// How many replicas must acknowledge each grant and renewal.
    ///
    /// By default all that keep up must, and one that has left is done without after a few seconds,
    /// even the last. A count that is given here never changes. If it is lower than the number of
    /// replicas, a failover to one that did not acknowledge can give a held lock to a second client.
    pub fn replicas(mut self, count: u32) -> Self {
        self.replicas = Some(count);
        self
    }

    /// Takes tokens from the counter of Redisson's `RFencedLock`, so that both form one sequence.
    ///
    /// That counter never expires, and starts again from one if Redis loses it. Every client of a
    /// name must make the same choice.
    pub fn shared_counter(mut self, shared: bool) -> Self {
        self.shared_counter = shared;
        self
    }

    /// Puts `scope` in the names of the keys that locks share, which guard tokens against a clock
    /// that goes back and record releases. It keeps tenants of one server apart, for an ACL or a
    /// clean-up. Every client of a name must give the same one.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scope = scope.into();
        self
    }

    /// How long a `try_lock` with a shorter wait, or none, waits for Redis's answer to its one
    /// attempt. The default is 175 ms; raise it if Redis is further away than that.
    pub fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.attempt_timeout = timeout.min(WAIT_MAX);
        self
    }

    /// Pairs of `host:port`: an address as it is given or as Sentinels and cluster nodes announce
    /// it, and the address to dial in its place. For NAT, tunnels and proxies.
    pub fn address_map<A: ToString, B: ToString>(
        mut self,
        pairs: impl IntoIterator<Item = (A, B)>,
    ) -> Self {
        self.address_map.extend(
            pairs
                .into_iter()
                .map(|(announced, dialed)| (announced.to_string(), dialed.to_string())),
        );
        self
    }

    /// A private certificate authority, a client certificate, or both, for `rediss://` servers.
    /// Without this the system's roots are trusted.
    #[cfg(feature = "tls")]
    pub fn certificates(mut self, certificates: redis::TlsCertificates) -> Self {
        self.dialer.certificates = Some(certificates);
        self
    }

    /// The name that `rediss://` servers' certificates must be for, in place of the host that is
    /// dialed. For nodes that announce IP addresses under a certificate for a name, and for tunnels.
    #[cfg(feature = "tls")]
    pub fn tls_name(mut self, name: impl Into<String>) -> Self {
        self.dialer.tls_name = Some(name.into());
        self
    }

    /// Takes the user and password for the data nodes from `provider`, for tokens that expire.
    ///
    /// Each connection subscribes to it. The stream must give the current credentials first, and
    /// each later item is sent on the open connection. It is polled on the client's own thread, so
    /// it must not block.
    pub fn credentials(
        mut self,
        provider: impl redis::StreamingCredentialsProvider + 'static,
    ) -> Self {
        self.dialer.credentials = Some(Arc::new(provider));
        self
    }

    /// Adds an observer.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.observers.0.push(Box::new(observer));
        self
    }

    /// Adds an observer that hears only of confirmed renewals: the lock's name, and what was left
    /// of the old lease.
    pub fn on_renewal(self, hook: impl Fn(&str, Duration) + Send + Sync + 'static) -> Self {
        self.observer(move |name: &str, event: Event<'_>| {
            if let Event::Renewed { margin } = event {
                hook(name, margin);
            }
        })
    }

    /// Starts the client's thread and connects. It tries once, so that a wrong address or password
    /// shows at start-up; from then on the client reconnects by itself. Whatever the server will never
    /// allow is [`Error::Rejected`] here, with the command and any setting that gets round it.
    pub async fn connect(mut self) -> Result<Locks, Error> {
        for (announced, dialed) in &self.address_map {
            self.dialer.address_map.insert(announced.parse()?, dialed.parse()?);
        }
        let mode = match self.servers {
            Servers::Single(_) | Servers::Sentinel { .. } => Mode::Single,
            Servers::Cluster(_) => Mode::Cluster,
            Servers::Sharded(_) => Mode::Sharded,
            Servers::Quorum(_) => Mode::Quorum,
        };
        if self.shared_counter && mode == Mode::Quorum {
            return Err(Error::Invalid(
                "a quorum has no one counter to share: turn `shared_counter` off".into(),
            ));
        }
        let (events, event_receiver) = mpsc::unbounded_channel();
        let settings = Settings {
            client: client_id(),
            scope: self.scope,
            mode,
            replicas: self.replicas,
            shared_counter: self.shared_counter,
            dialer: self.dialer,
            epoch: Instant::now(),
            observers: Arc::new(self.observers),
            events,
            first_needed_page: Default::default(),
        };
        let context = Context::new(self.attempt_timeout, mode == Mode::Quorum);
        let handle = engine::start(self.servers, settings, event_receiver, context).await?;
        Ok(Locks::new(handle, mode))
    }
}

/// 128 bits under the keys that the standard library draws from the operating system.
fn client_id() -> String {
    let half = || RandomState::new().hash_one((std::process::id(), SystemTime::now()));
    format!("lockstorm.{:016x}{:016x}", half(), half())
}

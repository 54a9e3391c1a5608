//! The fault proxy: links to servers, and faults on those links. `docs/proxy.md` says what each does.
//!
//! A [`Link`] accepts connections. Each `connection` is a thin shell around a `relay`, which has no socket
//! or clock: bytes are cut into `frame`s, the `tracker` applies command faults to them, and they wait
//! in a `pipe` for as long as the link's `conditions` say.

mod conditions;
mod connection;
mod deletes;
mod effect;
mod frame;
mod link;
mod pipe;
mod relay;
mod shared;
mod shared_listener;
mod socket;
mod subscriptions;
mod tap;
#[cfg(test)]
mod tests;
mod thread;
mod tls;
#[cfg_attr(not(feature = "toxiproxy"), path = "toxiproxy/absent.rs")]
mod toxiproxy;
mod tracker;
mod upstream;
mod wire;

use std::net::IpAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
pub use deletes::Delete;
use effect::Effect;
pub use link::Link;
use lockstorm_model::scenario::{CommandFault, FaultKind};
use lockstorm_system::locked;
pub use socket::reserve_port;
pub use tap::{Seen, Tap};
use thread::Thread;
pub use tls::{Identity, Trust};
use toxiproxy::Toxiproxy;
pub use toxiproxy::remove_from_toxiproxy;
use upstream::Upstream;
pub use upstream::late_refusal;
pub use wire::Wire;

pub const INSTALL_TOXIPROXY_FEATURE: &str =
    "cargo install --locked --path . --features toxiproxy    # in lockstorm's checkout";

/// What a link carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// RESP from a worker: framed, counted, and open to command faults.
    Commands,
    /// Replication, the cluster bus or Sentinel: only bytes.
    Opaque,
}

/// A fault that is in place. It stays until it is given to [`Proxy::heal`].
#[derive(Debug)]
#[must_use = "a fault stays in place until it is healed"]
pub struct Injection {
    effect: Arc<Effect>,
    links: Vec<Link>,
}

/// All the links of one run. Dropping it resets their connections and frees their ports.
pub struct Proxy {
    thread: Thread,
    seed: u64,
    next_id: AtomicUsize,
    links: Mutex<Vec<Link>>,
    /// With it, links only watch and count, and it applies the faults.
    toxiproxy: Option<Toxiproxy>,
}

impl Proxy {
    /// Starts the built-in proxy. `seed` fixes each link's sequence of jitter.
    pub fn embedded(seed: u64) -> Result<Self> {
        Ok(Self {
            thread: Thread::start().context("cannot start the proxy's thread")?,
            seed,
            next_id: AtomicUsize::new(0),
            links: Mutex::default(),
            toxiproxy: None,
        })
    }

    /// Has faults applied by the Toxiproxy whose API is at `address`, which must share this machine's
    /// loopback. [`remove_from_toxiproxy`], with the same arguments, cleans up after a killed harness.
    pub async fn toxiproxy(address: &str, run_id: &str) -> Result<Self> {
        let toxiproxy = Some(Toxiproxy::connect(address, run_id).await?);
        Ok(Self { toxiproxy, ..Self::embedded(0)? })
    }

    /// Opens a link to `upstream`, a `host:port` that need not be listening yet, on a free loopback port.
    pub async fn open(&self, upstream: &str, traffic: Traffic) -> Result<Link> {
        self.open_to(Upstream::plain(upstream)?, traffic).await
    }

    /// The same for a server on loopback, which sees all of the link's connections come from `source`.
    pub async fn open_from(
        &self,
        upstream: &str,
        traffic: Traffic,
        source: IpAddr,
    ) -> Result<Link> {
        self.open_to(Upstream { source: Some(source), ..Upstream::plain(upstream)? }, traffic).await
    }

    /// Opens a link that is plain on loopback and TLS to `upstream`, which must prove that it has this
    /// `identity`. It tries one handshake, so that a bad certificate is an error here and not a reset later.
    pub async fn open_tls(
        &self,
        upstream: &str,
        traffic: Traffic,
        identity: &Identity,
    ) -> Result<Link> {
        let upstream = Upstream { tls: Some(identity.clone()), ..Upstream::plain(upstream)? };
        upstream.dial().await?.close();
        self.open_to(upstream, traffic).await
    }

    async fn open_to(&self, mut upstream: Upstream, traffic: Traffic) -> Result<Link> {
        let id = self.next_id.fetch_add(1, Relaxed);
        if let Some(toxiproxy) = &self.toxiproxy {
            upstream.address = toxiproxy.open(id, &upstream.address).await?.to_string();
        }
        let seed = self.seed.rotate_left(32) ^ id as u64;
        let link = Link::open(id, upstream, traffic, seed, &self.thread.runtime)
            .context("cannot open a loopback port for the proxy")?;
        locked(&self.links).push(link.clone());
        Ok(link)
    }

    /// Whether this proxy can apply `kind`, and if not, why not.
    pub fn supports(&self, kind: FaultKind) -> Result<(), String> {
        let name = kind.name();
        match kind {
            _ if !kind.acts_on_links() => Err(format!("`{name}` does not act on a link")),
            FaultKind::Bandwidth { bytes_per_second: 0, .. } => {
                Err("`bandwidth` needs a rate above 0. For silence, use `partition`".into())
            }
            _ => self.toxiproxy.as_ref().map_or(Ok(()), |toxiproxy| toxiproxy.supports(kind)),
        }
    }

    /// Puts a fault on `links`, for their open connections and later ones. It is in place on return.
    pub async fn inject(&self, links: &[Link], kind: FaultKind) -> Result<Injection> {
        self.supports(kind).map_err(anyhow::Error::msg)?;
        if let Some(CommandFault { operation, .. }) = kind.command() {
            let knows = |link: &Link| {
                link.shared.traffic == Traffic::Commands
                    && link.shared.conditions().wire.knows(operation)
            };
            ensure!(
                links.iter().any(knows),
                "`{}` cannot tell which commands are `{operation}` on its links. Aim it at a worker whose driver \
                 declares `wire`",
                kind.name(),
            );
        }
        let mut links = links.to_vec();
        links.sort_by_key(|link| link.id);
        links.dedup_by_key(|link| link.id);
        let effect = Arc::new(Effect::new(kind));
        for link in &links {
            match &self.toxiproxy {
                Some(toxiproxy) => toxiproxy.apply(link, &effect).await?,
                None => link.apply(&effect).await?,
            }
        }
        Ok(Injection { effect, links })
    }

    /// Takes a fault away, and returns how many chunks, commands or connections it touched.
    ///
    /// A command that it has delayed stays delayed. A connection that it has silenced is closed.
    pub async fn heal(&self, injection: Injection) -> Result<u64> {
        let Injection { effect, links } = injection;
        effect.heal();
        for link in &links {
            match &self.toxiproxy {
                Some(toxiproxy) => toxiproxy.lift(link, &effect).await?,
                None => link.lift(&effect).await?,
            }
        }
        Ok(effect.touched())
    }

    /// The clock's reading at a command fault's next strike. Strikes queue until they are asked for, and
    /// with none to come this never resolves. It is cancel-safe, and borrows nothing.
    pub fn struck(&self, injection: &Injection) -> impl Future<Output = u64> + Send + use<> {
        let effect = Arc::clone(&injection.effect);
        async move { effect.next_strike().await }
    }

    /// The commands that clients have sent so far, over all [`Traffic::Commands`] links.
    pub fn commands(&self) -> u64 {
        locked(&self.links).iter().map(|link| link.shared.commands.load(Relaxed)).sum()
    }

    /// The connections that `link` has accepted so far.
    pub fn connections(&self, link: &Link) -> u64 {
        link.shared.connections.load(Relaxed)
    }

    /// Why the latest connection on `link` did not reach its server. Its client saw only a reset.
    pub fn failure(&self, link: &Link) -> Option<String> {
        link.shared.conditions().failure.clone()
    }

    /// Says how the operations on `link` look, for command faults.
    pub fn recognise(&self, link: &Link, wire: Wire) {
        link.shared.conditions().wire = wire;
    }

    /// Takes the plain deletes that `link` has carried up to that reading of the clock.
    pub fn take_deletes(&self, link: &Link, until_ns: u64) -> Vec<Delete> {
        link.shared.conditions().deletes.take(until_ns)
    }

    /// Starts to record the commands on `link`.
    pub fn tap(&self, link: &Link) -> Tap {
        link.shared.conditions().taps.open()
    }

    /// Like dropping it, but reports a failure to clean up in Toxiproxy.
    pub async fn close(self) -> Result<()> {
        drop(self.thread);
        match self.toxiproxy {
            Some(toxiproxy) => toxiproxy.close().await,
            None => Ok(()),
        }
    }
}

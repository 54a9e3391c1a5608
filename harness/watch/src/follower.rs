//! Keeps a monitor on each primary, through failovers, lost connections and Ctrl-Z.

use std::collections::BTreeMap;
use std::future::pending;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::{join_all, try_join_all};
use lockstorm_model::time::Nanos;
use lockstorm_system::{BadInput, Interrupt};
use lockstorm_testbed::external::{External, Form, Primary, Url};
use rustix::process::{Signal, getpid, kill_process};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::monitor::Monitor;
use crate::queue::{Message, Sender};

const RETRY_PERIOD: Duration = Duration::from_millis(250);
/// How often the Sentinels or the cluster are asked for the primaries, while all are being read.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(2);
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(3);

/// What was found when the watch began.
#[derive(Clone)]
pub struct Deployment {
    pub primaries: Vec<String>,
    /// Such as `redis 7.0.15`.
    pub version: String,
    /// The servers' time, unless they do not give it.
    pub clock: Option<Nanos>,
    /// How many servers there are, if a lock needs a majority of them.
    pub quorum: Option<usize>,
}

pub struct Follower {
    external: Arc<External>,
    sender: Sender,
    /// Every server that has been a primary, by its address.
    servers: BTreeMap<String, Server>,
    stop: watch::Sender<bool>,
    discovered: Instant,
    /// When the latest discovery that succeeded began.
    confirmed: Instant,
    is_whole: bool,
}

/// Caught from before the first `MONITOR`.
pub struct Signals {
    interrupt: Interrupt,
    suspensions: unix::Signal,
}

struct Server {
    number: usize,
    reader: Option<JoinHandle<()>>,
    /// As it was found when its reader began.
    primary: Arc<Primary>,
    /// The Sentinels name another in its place, but it has not been told yet.
    is_replaced: bool,
}

impl Server {
    fn is_read(&self) -> bool {
        self.reader.as_ref().is_some_and(|reader| !reader.is_finished())
    }

    /// Returns once its connection is closed.
    async fn leave(&mut self, sender: &Sender, reason: String) {
        let Some(reader) = self.reader.take() else { return };
        reader.abort();
        sender.send(Message::Lost { server: self.number, reason });
        let _ = reader.await;
    }
}

impl Follower {
    pub async fn start(url: Url, sender: Sender) -> Result<(Self, Signals, Deployment)> {
        let external = Arc::new(External::discover(url).await?);
        external.check_scheme().await?;
        let primaries = Vec::from_iter(external.primaries().await?.into_iter().map(Arc::new));
        let clocks = join_all(primaries.iter().map(|primary| primary.clock())).await;
        let deployment = Deployment {
            primaries: primaries.iter().map(|primary| primary.address.clone()).collect(),
            version: primaries[0].version().await?,
            clock: clocks.into_iter().min().flatten(),
            quorum: (external.url.form == Form::Quorum).then_some(primaries.len()),
        };
        let suspensions = unix::signal(SignalKind::from_raw(Signal::TSTP.as_raw()))?;
        let signals = Signals { interrupt: Interrupt::listen()?, suspensions };
        let mut follower = Self {
            external,
            sender,
            servers: BTreeMap::new(),
            stop: watch::Sender::new(false),
            discovered: Instant::now(),
            confirmed: Instant::now(),
            is_whole: true,
        };
        let monitors = try_join_all(primaries.iter().map(|one| follower.connect(one))).await?;
        primaries
            .iter()
            .zip(monitors)
            .for_each(|(primary, monitor)| follower.read(primary, monitor));
        Ok((follower, signals, deployment))
    }

    pub async fn follow(mut self, signals: Signals, length: Option<Duration>) {
        let Signals { interrupt, mut suspensions } = signals;
        let mut end = pin!(async {
            match length {
                Some(length) => sleep(length).await,
                None => pending().await,
            }
        });
        loop {
            tokio::select! {
                () = &mut end => break,
                () = interrupt.raised() => break,
                _ = suspensions.recv() => self.suspend().await,
                () = self.mend() => {}
            }
        }
        self.stop.send_replace(true);
        join_all(self.servers.into_values().filter_map(|server| server.reader)).await;
    }

    /// A stopped process reads nothing, and the server would buffer all its traffic.
    async fn suspend(&mut self) {
        for server in self.servers.values_mut() {
            server.leave(&self.sender, "the watch was suspended".into()).await;
        }
        self.is_whole = false;
        // A tunnel for TLS closes its side on a thread of its own.
        sleep(RETRY_PERIOD).await;
        let _ = kill_process(getpid(), Signal::STOP);
    }

    async fn mend(&mut self) {
        sleep(RETRY_PERIOD).await;
        for server in self.servers.values_mut().filter(|server| !server.is_read()) {
            self.is_whole &= server.reader.take().is_none();
        }
        if self.is_whole && self.discovered.elapsed() < DISCOVERY_PERIOD {
            return;
        }
        let Some(primaries) = self.discover().await else { return };
        let unread_for = mem::replace(&mut self.confirmed, self.discovered).elapsed();
        let is_read = |servers: &BTreeMap<String, Server>, primary: &Primary| {
            servers.get(&primary.address).is_some_and(Server::is_read)
        };
        let found = primaries.iter().find(|primary| !is_read(&self.servers, primary));
        if let Some(primary) = found.filter(|_| self.is_whole) {
            self.is_whole = false;
            let reason = format!("{} became a primary", primary.address);
            self.sender.send(Message::Missed { unread_for, reason });
        }
        self.leave_all_but(&primaries).await;
        let unread: Vec<_> = primaries.iter().filter(|one| !is_read(&self.servers, one)).collect();
        // A reader may have ended, and begun a gap, while the servers were being asked.
        self.is_whole &= unread.is_empty();
        if !self.sender.is_drained() {
            return;
        }
        let monitors = join_all(unread.iter().map(|primary| self.connect(primary))).await;
        for (primary, monitor) in unread.into_iter().zip(monitors) {
            monitor.into_iter().for_each(|monitor| self.read(primary, monitor));
        }
        if !self.is_whole && primaries.iter().all(|primary| is_read(&self.servers, primary)) {
            self.is_whole = true;
            self.sender.send(Message::Whole);
        }
    }

    async fn leave_all_but(&mut self, primaries: &[Arc<Primary>]) {
        let has_roles = self.has_roles();
        let has_sentinels = matches!(self.external.url.form, Form::Sentinel { .. });
        for (address, server) in self.servers.iter_mut().filter(|(_, server)| server.is_read()) {
            let named = primaries.iter().find(|primary| primary.address == *address);
            let is_primary = match named {
                // A URL with no topology goes on naming a server that has stepped down.
                Some(primary) => has_roles || !primary.is_replica().await,
                // Sentinels demote the old primary seconds later, and its clients use it until then.
                None => has_sentinels && !server.primary.is_replica().await,
            };
            let was_replaced = mem::replace(&mut server.is_replaced, named.is_none());
            let reason = format!("{address} is no longer a primary");
            if !is_primary {
                self.is_whole = false;
                server.leave(&self.sender, reason).await;
            } else if server.is_replaced && !was_replaced {
                // Its present holders may renew or release on the new primary.
                self.is_whole = false;
                self.sender.send(Message::Lost { server: server.number, reason });
            }
        }
    }

    /// Whether Sentinels or a cluster say which servers are primaries.
    fn has_roles(&self) -> bool {
        matches!(self.external.url.form, Form::Sentinel { .. } | Form::Cluster)
    }

    /// A discovery fails while a server is down and not yet known to be. Those found before may know enough.
    async fn discover(&mut self) -> Option<Vec<Arc<Primary>>> {
        self.discovered = Instant::now();
        if self.has_roles() {
            let discovery = External::discover(self.external.url.clone());
            if let Ok(Ok(external)) = timeout(DISCOVERY_PATIENCE, discovery).await {
                self.external = Arc::new(external);
            }
        }
        let primaries = timeout(DISCOVERY_PATIENCE, self.external.primaries()).await.ok()?.ok()?;
        Some(primaries.into_iter().map(Arc::new).collect())
    }

    async fn connect(&self, primary: &Primary) -> Result<Monitor> {
        if primary.is_replica().await {
            bail!(BadInput(format!(
                "{} is a replica, which sees neither refusals nor late holders. Watch its primary",
                primary.address
            )));
        }
        Monitor::connect(primary, &self.external.url).await
    }

    fn read(&mut self, primary: &Arc<Primary>, monitor: Monitor) {
        let address = primary.address.clone();
        let number = self.servers.get(&address).map_or(self.servers.len(), |known| known.number);
        let (sender, stop, tunnels) =
            (self.sender.clone(), self.stop.subscribe(), self.external.clone());
        let reader = tokio::spawn(async move {
            let _tunnels = tunnels;
            if let Err(error) = monitor.read(number, &sender, stop).await {
                let reason = format!("{address}: {error:#}");
                sender.send(Message::Lost { server: number, reason });
            }
        });
        let server =
            Server { number, reader: Some(reader), primary: primary.clone(), is_replaced: false };
        self.servers.insert(primary.address.clone(), server);
    }
}

//! A link: one listening port, the connections that came through it, and the faults on them.

use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fmt, io};

use anyhow::{Context, Result};
use lockstorm_model::scenario::FaultKind;
use lockstorm_system::{clock, descriptors};
use rustix::net::{Shutdown, SocketFlags, sockopt};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::effect::Effect;
use super::shared::Shared;
use super::socket::{Socket, reserve_port};
use super::upstream::Upstream;
use super::{Traffic, connection};

pub const BACKLOG: i32 = 4096;
const ACCEPT_REST: Duration = Duration::from_millis(10);

/// Follows an error in accepting, which is nearly always a lack of file descriptors.
pub async fn rest_after(error: &io::Error) {
    descriptors::note(error);
    clock::sleep(ACCEPT_REST).await;
}

/// A way to one server. It stays open as long as its proxy.
#[derive(Clone)]
pub struct Link {
    /// Counts from 0 in each proxy.
    pub id: usize,
    /// What to dial instead of the server.
    pub address: SocketAddr,
    pub(super) shared: Arc<Shared>,
    orders: mpsc::Sender<Order>,
    /// Connections that a shared listener has accepted for it.
    adopted: mpsc::Sender<Socket>,
}

/// Tells the port to listen or not, as the faults now say, and perhaps to reset its connections.
struct Order {
    resets: bool,
    /// How many it reset.
    done: oneshot::Sender<io::Result<u64>>,
}

impl Link {
    /// Listens at once, and serves on `runtime`.
    pub(super) fn open(
        id: usize,
        upstream: Upstream,
        traffic: Traffic,
        seed: u64,
        runtime: &Handle,
    ) -> io::Result<Self> {
        let shared = Arc::new(Shared::new(upstream, traffic, seed));
        let reserved = reserve_port()?;
        let mut port = Port {
            link: Arc::clone(&shared),
            socket: reserved.as_fd().try_clone_to_owned()?,
            listener: None,
            connections: JoinSet::new(),
        };
        let _entered = runtime.enter();
        port.listen()?;
        let (orders, inbox) = mpsc::channel(1);
        let (adopted, arrivals) = mpsc::channel(BACKLOG as usize);
        runtime.spawn(port.run(inbox, arrivals));
        Ok(Self { id, address: reserved.local_addr()?, shared, orders, adopted })
    }

    /// Takes a connection that came to another port. With too many waiting, it is reset.
    pub(super) fn adopt(&self, client: Socket) {
        let _ = self.adopted.try_send(client);
    }

    pub(super) async fn apply(&self, effect: &Arc<Effect>) -> Result<()> {
        self.shared.conditions().effects.push(Arc::clone(effect));
        self.shared.changes.send_replace(());
        if matches!(effect.kind, FaultKind::Reset | FaultKind::Refuse) {
            effect.touch(self.order(true).await?);
        }
        Ok(())
    }

    pub(super) async fn lift(&self, effect: &Arc<Effect>) -> Result<()> {
        self.shared.conditions().remove(effect);
        self.shared.changes.send_replace(());
        if effect.kind == FaultKind::Refuse {
            self.order(false).await?;
        }
        Ok(())
    }

    async fn order(&self, resets: bool) -> Result<u64> {
        let (done, outcome) = oneshot::channel();
        // If the port is gone the order is dropped, which the next line reports.
        let _ = self.orders.send(Order { resets, done }).await;
        let outcome = outcome.await.context("the proxy has stopped")?;
        outcome.with_context(|| format!("cannot open or close the proxy's port {}", self.address))
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "link {} on {}", self.id, self.address)
    }
}

/// The task that accepts a link's connections and owns them.
struct Port {
    link: Arc<Shared>,
    /// Stays bound while it does not listen, so that nobody else gets the port.
    socket: OwnedFd,
    listener: Option<TcpListener>,
    connections: JoinSet<()>,
}

impl Port {
    async fn run(mut self, mut inbox: mpsc::Receiver<Order>, mut adopted: mpsc::Receiver<Socket>) {
        loop {
            let accept = async { Some(self.listener.as_ref()?.accept().await) };
            tokio::select! {
                Some(accepted) = accept => match accepted {
                    Ok((client, _)) => self.serve(Socket::new(client)),
                    Err(error) => {
                        let failure = format!("cannot accept a connection: {error}");
                        self.link.conditions().failure = Some(failure);
                        rest_after(&error).await;
                    }
                },
                // While the link refuses, dropping an adopted connection resets it.
                Some(client) = adopted.recv() => if self.listener.is_some() { self.serve(client) },
                Some(_) = self.connections.join_next() => {}
                order = inbox.recv() => {
                    let Some(Order { resets, done }) = order else { return };
                    let _ = done.send(self.obey(resets).await);
                }
            }
        }
    }

    fn serve(&mut self, client: Socket) {
        self.link.connections.fetch_add(1, Relaxed);
        self.connections.spawn(connection::serve(Arc::clone(&self.link), client));
    }

    async fn obey(&mut self, resets: bool) -> io::Result<u64> {
        let mut count = if resets { self.reset_backlog() } else { 0 };
        if !self.link.conditions().refuses() {
            self.listen()?;
        } else if self.listener.take().is_some() {
            rustix::net::shutdown(&self.socket, Shutdown::Read)?;
        }
        if resets {
            self.connections.abort_all();
            while let Some(ended) = self.connections.join_next().await {
                count += u64::from(ended.is_err());
            }
        }
        Ok(count)
    }

    fn listen(&mut self) -> io::Result<()> {
        if self.listener.is_none() {
            rustix::net::listen(&self.socket, BACKLOG)?;
            self.listener = Some(TcpListener::from_std(self.socket.try_clone()?.into())?);
        }
        Ok(())
    }

    /// Resets connections that are open to their clients but not accepted yet.
    fn reset_backlog(&self) -> u64 {
        let accept = |_| rustix::net::accept_with(&self.socket, SocketFlags::CLOEXEC).ok();
        let reset = |client| sockopt::set_socket_linger(client, Some(Duration::ZERO)).ok();
        let count = (0..BACKLOG).map_while(accept).filter_map(reset).count() as u64;
        self.link.connections.fetch_add(count, Relaxed);
        count
    }
}

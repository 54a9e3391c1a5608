//! Toxiproxy as the back end for link faults.
//!
//! Toxiproxy cannot say what a fault touched, and a run does not pass without that. So clients still dial
//! one of our links, which applies nothing, counts what meets each fault, and leads on to Toxiproxy.

mod api;
mod toxics;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Error, Result};
use api::Api;
use lockstorm_model::scenario::FaultKind;
use lockstorm_system::locked;
use tokio::net::TcpSocket;
use tokio::task::spawn_blocking;
use toxiproxy_rust::toxic::ToxicPack;

use super::Link;
use super::effect::Effect;
use super::socket::reserve_port;

/// Dropping it deletes the run's proxies, as far as that can be done.
pub struct Toxiproxy {
    /// The mutex keeps one fault's toxics together in a chain.
    api: Arc<Mutex<Api>>,
    /// Kept bound, so that nobody takes a port while its proxy is disabled.
    ports: Mutex<Vec<TcpSocket>>,
    closed: bool,
}

impl Toxiproxy {
    pub async fn connect(address: &str, run_id: &str) -> Result<Self> {
        let (address, run_id) = (address.to_owned(), run_id.to_owned());
        let api = spawn_blocking(move || Api::connect(&address, &run_id)).await??;
        Ok(Self { api: Arc::new(Mutex::new(api)), ports: Mutex::default(), closed: false })
    }

    /// Makes the proxy for link `id`, and returns where it listens.
    pub async fn open(&self, id: usize, upstream: &str) -> Result<SocketAddr> {
        let port = reserve_port().context("cannot reserve a loopback port for Toxiproxy")?;
        let (listen, upstream) = (port.local_addr()?, upstream.to_owned());
        locked(&self.ports).push(port);
        self.call(move |api| api.create(id, listen, &upstream)).await?;
        Ok(listen)
    }

    pub fn supports(&self, kind: FaultKind) -> Result<(), String> {
        toxics::toxics(kind, "").map(drop)
    }

    pub async fn apply(&self, link: &Link, effect: &Arc<Effect>) -> Result<()> {
        let (link, effect) = (link.clone(), Arc::clone(effect));
        self.call(move |api| {
            api.add(link.id, &toxics_of(&effect)?)?;
            // Counted from after the toxics are in place, and from before the connections are closed.
            link.shared.conditions().witnessed.push(Arc::clone(&effect));
            if effect.kind == FaultKind::Refuse { api.set_enabled(link.id, false) } else { Ok(()) }
        })
        .await
    }

    pub async fn lift(&self, link: &Link, effect: &Arc<Effect>) -> Result<()> {
        let (link, effect) = (link.clone(), Arc::clone(effect));
        self.call(move |api| {
            link.shared.conditions().remove(&effect);
            api.remove(link.id, &toxics_of(&effect)?)?;
            let reopens = effect.kind == FaultKind::Refuse && !link.shared.conditions().refuses();
            if reopens { api.set_enabled(link.id, true) } else { Ok(()) }
        })
        .await
    }

    pub async fn close(mut self) -> Result<()> {
        self.closed = true;
        self.call(Api::delete_all).await
    }

    async fn call(&self, work: impl FnOnce(&Api) -> Result<()> + Send + 'static) -> Result<()> {
        let api = Arc::clone(&self.api);
        spawn_blocking(move || work(&locked(&api))).await?
    }
}

impl Drop for Toxiproxy {
    fn drop(&mut self) {
        if !self.closed {
            let _ = outside_the_runtime(|| locked(&self.api).delete_all());
        }
    }
}

/// Deletes the proxies of the run `run_id`, and no others, from the Toxiproxy at `address`. It blocks.
pub fn remove_from_toxiproxy(address: &str, run_id: &str) -> Result<()> {
    outside_the_runtime(|| Api::connect(address, run_id)?.delete_all())
}

/// The blocking HTTP client panics on a thread that is running async code.
fn outside_the_runtime(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let outcome = std::thread::scope(|scope| scope.spawn(work).join());
    outcome.ok().context("the Toxiproxy client failed")?
}

fn toxics_of(effect: &Effect) -> Result<Vec<ToxicPack>> {
    let label = format!("{}-{}", effect.kind.name(), effect.id);
    toxics::toxics(effect.kind, &label).map_err(Error::msg)
}

//! Blocking calls to Toxiproxy's API, on one run's proxies only, each checked by reading its result back.
//!
//! `toxiproxy_rust` never looks at a status. It also cannot name a toxic or remove a single one, panics if
//! adding one fails, and cannot list proxies that have attributes it does not expect. Those three calls
//! are plain requests.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use reqwest::blocking::{RequestBuilder, Response};
use serde::de::IgnoredAny;
use toxiproxy_rust::client::Client;
use toxiproxy_rust::proxy::{Proxy, ProxyPack};
use toxiproxy_rust::toxic::ToxicPack;

const ANSWER_LIMIT: Duration = Duration::from_secs(5);

pub struct Api {
    address: SocketAddr,
    /// The run's proxies are named this and a number.
    prefix: String,
    client: Client,
    http: reqwest::blocking::Client,
}

impl Api {
    pub fn connect(address: &str, run_id: &str) -> Result<Self> {
        ensure!(
            run_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)),
            "a run's id may have only letters, digits, - and _, unlike {run_id:?}"
        );
        let candidates =
            address.trim_start_matches("http://").trim_end_matches('/').to_socket_addrs();
        let mut candidates = candidates.with_context(|| {
            format!("cannot resolve Toxiproxy's address {address:?} as host:port")
        })?;
        let absent = || {
            format!("no Toxiproxy answers at {address}. Start toxiproxy-server, or check the port")
        };
        let listens = |address: &_| TcpStream::connect_timeout(address, ANSWER_LIMIT).is_ok();
        let address = candidates.find(listens).with_context(absent)?;
        // Built first: where this returns an error, `Client::new` would panic.
        let http = reqwest::blocking::Client::builder().build()?;
        let prefix = format!("lockstorm-{run_id}-");
        let api = Self { address, prefix, client: Client::new(address), http };
        api.own_links().with_context(absent)?;
        Ok(api)
    }

    pub fn create(&self, link: usize, listen: SocketAddr, upstream: &str) -> Result<()> {
        let wanted = ProxyPack::new(self.name(link), listen.to_string(), upstream.to_owned());
        let created = self.client.populate(vec![wanted]).map_err(Error::msg);
        created.with_context(|| format!("Toxiproxy did not open a proxy on {listen}"))?;
        let found = self.find(link)?.proxy_pack;
        ensure!(
            found.enabled && found.listen == listen.to_string() && found.upstream == upstream,
            "Toxiproxy opened {found:?} instead of a proxy from {listen} to {upstream}"
        );
        TcpStream::connect_timeout(&listen, ANSWER_LIMIT).map(drop).with_context(|| {
            format!(
                "cannot reach Toxiproxy's port {listen}. It must share this process's loopback: run both \
                 on one host, or in one network namespace (`network_mode: service:toxiproxy` in Compose)"
            )
        })
    }

    pub fn set_enabled(&self, link: usize, enabled: bool) -> Result<()> {
        let proxy = self.find(link)?;
        if enabled { proxy.enable() } else { proxy.disable() }.map_err(Error::msg)?;
        let verb = if enabled { "enable" } else { "disable" };
        let found = self.find(link)?.proxy_pack;
        ensure!(found.enabled == enabled, "Toxiproxy did not {verb} {}", found.name);
        Ok(())
    }

    pub fn add(&self, link: usize, toxics: &[ToxicPack]) -> Result<()> {
        for toxic in toxics {
            send(self.http.post(self.toxics_url(link)).json(toxic))?;
        }
        let found = self.find(link)?.proxy_pack.toxics;
        for toxic in toxics {
            let is_there = found.iter().any(|other| is_same(toxic, other));
            ensure!(is_there, "Toxiproxy was given {toxic:?} but has {found:?}");
        }
        Ok(())
    }

    /// A toxic that is already gone is an error: the fault did not last as long as the run says.
    pub fn remove(&self, link: usize, toxics: &[ToxicPack]) -> Result<()> {
        for toxic in toxics {
            send(self.http.delete(format!("{}/{}", self.toxics_url(link), toxic.name)))?;
        }
        let mut left = self.find(link)?.proxy_pack.toxics;
        left.retain(|other| toxics.iter().any(|toxic| toxic.name == other.name));
        ensure!(left.is_empty(), "Toxiproxy did not remove {left:?}");
        Ok(())
    }

    pub fn delete_all(&self) -> Result<()> {
        for link in self.own_links()? {
            // A failure shows in the list below, after the others have had their turn.
            let _ = self.find(link).map(|proxy| proxy.delete());
        }
        let left: Vec<_> = self.own_links()?.into_iter().map(|link| self.name(link)).collect();
        ensure!(
            left.is_empty(),
            "Toxiproxy kept {}. Remove them with toxiproxy-cli",
            left.join(", ")
        );
        Ok(())
    }

    fn own_links(&self) -> Result<Vec<usize>> {
        let request = self.http.get(format!("http://{}/proxies", self.address));
        let all: BTreeMap<String, IgnoredAny> = send(request.timeout(ANSWER_LIMIT))?.json()?;
        Ok(all.keys().filter_map(|name| name.strip_prefix(&self.prefix)?.parse().ok()).collect())
    }

    fn find(&self, link: usize) -> Result<Proxy> {
        let name = self.name(link);
        let found = self.client.find_proxy(&name);
        found.map_err(|error| anyhow!("cannot read {name} back from Toxiproxy: {error}"))
    }

    fn name(&self, link: usize) -> String {
        format!("{}{link}", self.prefix)
    }

    fn toxics_url(&self, link: usize) -> String {
        format!("http://{}/proxies/{}/toxics", self.address, self.name(link))
    }
}

fn send(request: RequestBuilder) -> Result<Response> {
    request.send().and_then(Response::error_for_status).context("a request to Toxiproxy failed")
}

fn is_same(one: &ToxicPack, other: &ToxicPack) -> bool {
    (&one.name, &one.r#type, &one.stream, one.toxicity, &one.attributes)
        == (&other.name, &other.r#type, &other.stream, other.toxicity, &other.attributes)
}

//! Finds all the servers of a user's deployment, from the ones in its URL.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::future::{join_all, try_join_all};
use lockstorm_model::scenario::Topology;
use lockstorm_proxy::{Proxy, Traffic, Trust, late_refusal};
use lockstorm_system::BadInput;
use redis::{IntoConnectionInfo, RedisConnectionInfo};

use super::scheme;
use super::url::{Form, Url};
use crate::admin::Admin;
use crate::endpoint::{Endpoint, Endpoints};
use crate::members::members;
use crate::roles::primary_of;

pub struct Discovery<'a> {
    url: &'a Url,
    /// Ends TLS for the harness's own connections.
    tunnels: &'a Proxy,
    /// Present if the servers speak TLS.
    trust: Option<Trust>,
}

impl<'a> Discovery<'a> {
    pub fn new(url: &'a Url, tunnels: &'a Proxy) -> Result<Self> {
        let trust = match &url.options.tls_certificate {
            Some(file) => Some(Trust::pinned(file).map_err(|error| {
                BadInput(format!("cannot read the tls_certificate {}: {error}", file.display()))
            })?),
            None => url.tls.then(Trust::system).transpose()?,
        };
        Ok(Self { url, tunnels, trust })
    }

    pub async fn run(&self) -> Result<(Topology, Endpoints)> {
        let given = async || {
            let nodes = self.url.addresses.iter().map(|address| self.node(vec![address.clone()]));
            anyhow::Ok(Endpoints { nodes: try_join_all(nodes).await?, ..Endpoints::default() })
        };
        Ok(match &self.url.form {
            Form::Single => (Topology::Single, given().await?),
            Form::Quorum => (Topology::Quorum { nodes: self.url.addresses.len() }, given().await?),
            Form::Cluster => self.cluster().await?,
            Form::Sentinel { primary_name } => self.sentinel(primary_name).await?,
        })
    }

    async fn cluster(&self) -> Result<(Topology, Endpoints)> {
        let ask = async |seed: &String| {
            let node = self.node(vec![seed.clone()]).await?;
            let view = members(&node.admin).await;
            if view.is_err() {
                scheme::check(&self.url.form, &node).await?;
            }
            Ok((seed.clone(), view.with_context(|| format!("{seed} refuses CLUSTER NODES"))?))
        };
        let views = answers(join_all(self.url.addresses.iter().map(ask)).await)?;
        let (seed, mut view) = views.into_iter().next().context("the URL has no host")?;
        view.retain(|member| member.is_sound());
        view.retain(|member| member.primary.is_some() || !member.slots.is_empty());
        view.sort_by_key(|member| member.slots.first().map_or(u16::MAX, |range| *range.start()));
        let primaries = view.iter().filter(|member| member.primary.is_none()).count();
        let replicas = (view.len() - primaries).checked_div(primaries);
        let replicas = replicas.with_context(|| format!("the cluster at {seed} serves no slot"))?;
        let nodes = view.into_iter().map(|member| {
            // A certificate is more often for the name than for the address.
            let own = member.address.starts_with(':').then(|| seed.clone());
            self.node(member.alias.into_iter().chain(own).chain([member.address]).collect())
        });
        let endpoints = Endpoints { nodes: try_join_all(nodes).await?, ..Endpoints::default() };
        Ok((Topology::Cluster { primaries, replicas }, endpoints))
    }

    async fn sentinel(&self, name: &str) -> Result<(Topology, Endpoints)> {
        let ask = async |address: String| {
            let sentinel = self.sentinel_at(&address).await?;
            let primary = primary_of(&sentinel.admin, name).await;
            if primary.is_err() {
                scheme::check(&self.url.form, &sentinel).await?;
            }
            let primary = primary.with_context(|| format!("{address} is no Sentinel for us"))?;
            let unknown = || BadInput(format!("the Sentinel {address} has no primary `{name}`"));
            Ok((primary.ok_or_else(unknown)?, sentinel))
        };
        let mut found = answers(join_all(self.url.addresses.iter().cloned().map(ask)).await)?;
        // The second round learns the name by which the others know the first.
        for _ in 0..2 {
            let mut named = Vec::new();
            for (_, sentinel) in &found {
                named.extend(listed(&sentinel.admin, "SENTINELS", name).await?);
            }
            named.sort();
            named.dedup();
            named.retain(|address| !found.iter().any(|(_, known)| known.is_named(address)));
            found.extend(join_all(named.into_iter().map(ask)).await.into_iter().flatten());
        }
        let newest = found.iter().max_by_key(|((epoch, _), _)| epoch);
        let ((_, primary), sentinel) = newest.context("the URL has no host")?;
        let mut replicas = listed(&sentinel.admin, "REPLICAS", name).await?;
        replicas.retain(|replica| replica != primary);
        replicas.sort();
        // A scenario cannot say that there is none.
        let topology = Topology::Sentinel { replicas: replicas.len().max(1) };
        let nodes = [primary.clone()].into_iter().chain(replicas);
        let nodes = try_join_all(nodes.map(|address| self.node(vec![address]))).await?;
        let sentinels = found.into_iter().map(|(_, sentinel)| sentinel).collect();
        Ok((topology, Endpoints { nodes, sentinels, primary_name: Some(name.into()) }))
    }

    /// A Sentinel gets the URL's login only if it asks for one.
    async fn sentinel_at(&self, address: &str) -> Result<Endpoint> {
        let open = self.endpoint(vec![address.into()], RedisConnectionInfo::default()).await?;
        let endpoint = match open.admin.ping().await {
            Err(error) if error.code() == Some("NOAUTH") => {
                self.endpoint(open.names, self.login()).await?
            }
            _ => open,
        };
        greet(endpoint).await
    }

    async fn node(&self, names: Vec<String>) -> Result<Endpoint> {
        let endpoint = self.endpoint(names, self.login().set_db(self.url.database)).await?;
        let address = endpoint.upstream.clone();
        let greeted = greet(endpoint).await;
        // A Sentinel has a login of its own, and neither it nor a cluster has databases.
        if greeted.as_ref().is_err_and(|error| error.is::<BadInput>())
            && self.url.addresses.contains(&address)
            && let Ok(endpoint) = self.sentinel_at(&address).await
        {
            scheme::check(&self.url.form, &endpoint).await?;
        }
        greeted
    }

    /// It is dialed by the first of its names.
    async fn endpoint(&self, names: Vec<String>, login: RedisConnectionInfo) -> Result<Endpoint> {
        let (host, port) = names[0].rsplit_once(':').context("a server has no port")?;
        let host = host.trim_matches(['[', ']']);
        let upstream =
            if host.contains(':') { format!("[{host}]:{port}") } else { names[0].clone() };
        let name = self.url.options.tls_name.as_deref().unwrap_or(host);
        let tls = self.trust.as_ref().map(|trust| trust.identity(name)).transpose();
        let tls = tls.map_err(BadInput::error)?;
        let dialed = if let Some(identity) = &tls {
            let tunnel = self.tunnels.open_tls(&upstream, Traffic::Opaque, identity).await?;
            (tunnel.address.ip().to_string(), tunnel.address.port())
        } else {
            (host.to_owned(), port.parse()?)
        };
        let admin = Admin::new(dialed.into_connection_info()?.set_redis_settings(login));
        Ok(Endpoint { upstream, tls, names, admin })
    }

    fn login(&self) -> RedisConnectionInfo {
        let mut login = RedisConnectionInfo::default();
        if let Some(username) = &self.url.username {
            login = login.set_username(username);
        }
        self.url.password.iter().fold(login, RedisConnectionInfo::set_password)
    }
}

/// Checks that it answers, and takes the login.
async fn greet(endpoint: Endpoint) -> Result<Endpoint> {
    let address = &endpoint.upstream;
    match endpoint.admin.ping().await {
        Err(error) if error.code() == Some("NOAUTH") => {
            bail!(BadInput(format!("{address} wants a password. Put one in the URL")))
        }
        Err(error) if error.kind() == redis::ErrorKind::AuthenticationFailed => {
            bail!(BadInput(format!("{address} refuses the user or the password in the URL")))
        }
        Err(error) if error.is_io_error() && !error.is_connection_refusal() => {
            let cause = match &endpoint.tls {
                Some(identity) => {
                    late_refusal(address, identity).await.unwrap_or(anyhow!("{error}"))
                }
                None => anyhow!("{error}. If it speaks TLS, use rediss"),
            };
            Err(cause.context(format!("cannot connect to {address}")))
        }
        Err(error)
            if error.code() == Some("ERR") && endpoint.admin.info.redis_settings().db() != 0 =>
        {
            bail!(BadInput(format!("{address} refuses the database in the URL: {error}")))
        }
        Err(error) if error.code() != Some("NOPERM") => {
            Err(anyhow!("cannot connect to {address}: {error}"))
        }
        _ => Ok(endpoint),
    }
}

/// The `host:port` of each replica or other Sentinel that a Sentinel can reach.
async fn listed(sentinel: &Admin, kind: &str, name: &str) -> Result<Vec<String>> {
    let all: Vec<HashMap<String, String>> =
        sentinel.query(redis::cmd("SENTINEL").arg(kind).arg(name)).await?;
    let address = |state: HashMap<String, String>| {
        let is_up = !state.get("flags")?.contains("_down");
        is_up.then_some(format!("{}:{}", state.get("ip")?, state.get("port")?))
    };
    Ok(all.into_iter().filter_map(address).collect())
}

/// Some seeds may be down. If all are, the first one's error says why.
fn answers<T>(outcomes: Vec<Result<T>>) -> Result<Vec<T>> {
    if outcomes.iter().any(Result::is_ok) {
        return Ok(outcomes.into_iter().flatten().collect());
    }
    outcomes.into_iter().collect()
}

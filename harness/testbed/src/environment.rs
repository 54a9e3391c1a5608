//! What the testbeds of one run are built from, checked against every variant before anything starts.

use std::path::PathBuf;

use anyhow::Result;
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_proxy::Proxy;
use lockstorm_system::{BadInput, descriptors};

use super::external::{External, Url};
use super::reaper::{Reaper, Registration, Resource};
use super::{drivers, find_faketime, find_program};

/// The environment variable that stands in for `--redis`.
pub const URL_VARIABLE: &str = "LOCKSTORM_REDIS_URL";

/// Not `Debug`, so that the password cannot reach a log.
#[derive(clap::Args)]
#[group(skip)]
pub struct ServerFlags {
    /// The server program [default: redis-server or valkey-server on PATH]
    #[arg(long, value_name = "BIN")]
    redis_server: Option<PathBuf>,
    /// Run on your own Redis: redis://, rediss://, redis+sentinel://, redis+cluster:// or redis+quorum://
    // Plain text, since clap would quote a value that it cannot parse.
    #[arg(long, value_name = "URL", env = URL_VARIABLE, hide_env_values = true)]
    redis: Option<String>,
    /// Have the Toxiproxy with its API at this address apply the link faults
    #[arg(long, value_name = "ADDR")]
    toxiproxy: Option<String>,
}

pub struct Environment {
    pub servers: Servers,
    pub reaper: Reaper,
    toxiproxy: Option<String>,
}

pub enum Servers {
    /// Each testbed starts its own, with this program.
    Private(PathBuf),
    External(Box<External>),
}

impl ServerFlags {
    /// Private servers behind the embedded proxy, whatever the environment says.
    pub fn private(redis_server: Option<PathBuf>) -> Self {
        Self { redis_server, redis: None, toxiproxy: None }
    }

    /// Finds every program and server. The variants are changed to say how they will really run.
    pub async fn prepare(&self, scenarios: &mut [Scenario]) -> Result<Environment> {
        let url = self.redis.as_ref().map(|text| text.parse::<Url>()).transpose();
        let url = url.map_err(BadInput::error)?;
        if let Some(url) = &url {
            if self.redis_server.is_some() {
                return Err(BadInput::error(format!(
                    "--redis-server is for private servers, so it cannot go with --redis or {URL_VARIABLE}"
                )));
            }
            admit(scenarios, |variant| url.incompatibility(variant))?;
        }
        admit(scenarios, |variant| {
            let why = "Toxiproxy would hide which instance of the app took a lock. Run it without --toxiproxy";
            (variant.app.is_some() && self.toxiproxy.is_some()).then(|| why.into())
        })?;
        // It is the proxy that ends TLS.
        if self.toxiproxy.is_some() || url.as_ref().is_some_and(|url| url.tls) {
            scenarios.iter_mut().for_each(Scenario::proxy_all);
        }
        let proxy = match &self.toxiproxy {
            Some(address) => Proxy::toxiproxy(address, &random_id()).await?,
            None => Proxy::embedded(0)?,
        };
        admit(scenarios, |variant| {
            let kinds = variant.faults.iter().map(|fault| fault.kind);
            kinds.filter(|kind| kind.acts_on_links()).find_map(|kind| proxy.supports(kind).err())
        })?;
        proxy.close().await?;

        descriptors::raise_limit();
        let servers = match url {
            Some(url) => {
                let external = External::discover(url).await?;
                admit(scenarios, |variant| external.adapt(variant))?;
                external.check().await?;
                Servers::External(Box::new(external))
            }
            None => Servers::Private(find_program(self.redis_server.as_deref())?),
        };
        for variant in scenarios.iter().flat_map(|scenario| &scenario.variants) {
            find_faketime(variant)?;
            variant
                .lock
                .drivers
                .iter()
                .try_for_each(|driver| drivers::command(driver).map(drop))?;
        }
        let (reaper, toxiproxy) = (Reaper::start()?, self.toxiproxy.clone());
        Ok(Environment { servers, reaper, toxiproxy })
    }
}

impl Environment {
    /// A testbed's proxy, and the reaper's promise to take its links out of Toxiproxy.
    pub(super) async fn proxy(&self, seed: u64) -> Result<(Proxy, Option<Registration>)> {
        let Some(address) = self.toxiproxy.clone() else {
            return Ok((Proxy::embedded(seed)?, None));
        };
        let run_id = random_id();
        let proxy = Proxy::toxiproxy(&address, &run_id).await?;
        Ok((proxy, Some(self.reaper.register(Resource::Proxies { address, run_id })?)))
    }
}

pub fn random_id() -> String {
    format!("{:012x}", rand::random::<u64>() >> 16)
}

/// Refuses the first variant about which there is a complaint.
pub fn admit(
    scenarios: &mut [Scenario],
    complain: impl Fn(&mut Variant) -> Option<String>,
) -> Result<()> {
    for Scenario { name, variants, .. } in scenarios {
        for variant in variants {
            if let Some(complaint) = complain(variant) {
                let variant = &variant.name;
                return Err(BadInput::error(format!(
                    "cannot run {name}, variant {variant}: {complaint}"
                )));
            }
        }
    }
    Ok(())
}

//! The drivers `native` and `redlock`: `lockstorm-lock`, called as an application would call it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lockstorm_lock::{Builder, Error, Guard, Locks, Options, Servers};
use lockstorm_model::scenario::DriverName;
use lockstorm_system::{BadInput, clock, locked};
use redis::{IntoConnectionInfo, RedisConnectionInfo};
use serde_json::json;

use super::{Answer, Lock, Released, Reporter, Request};
use crate::protocol::{
    Capability, Detail, ExpiryName, Hello, LockSetup, RedisSetup, Setup, StepName,
};

pub struct Native {
    locks: Locks,
    wait: Option<Duration>,
    options: Options,
    is_renewed: bool,
    holders: Holders,
}

/// Which client holds each name under the watchdog, since a renewal names only the lock.
#[derive(Clone, Default)]
struct Holders(Arc<Mutex<HashMap<String, u32>>>);

impl Holders {
    fn get(&self) -> MutexGuard<'_, HashMap<String, u32>> {
        locked(&self.0)
    }
}

pub struct Held {
    outer: Guard,
    inner: Vec<Guard>,
}

impl Lock for Native {
    type Held = Held;

    fn hello(name: DriverName) -> Hello {
        use Capability::{Cancel, LossNotice, Reentry, Tokens, Watchdog};
        let wire = json!({
            "acquire": {"argument": "acquire"},
            "renew": {"argument": "renew"},
            "release": {"argument": "release"},
        });
        let can = [Tokens, Watchdog, LossNotice, Cancel, Reentry];
        let topologies: &[&str] = match name {
            DriverName::Redlock => &["single", "quorum"],
            _ => &["single", "replicated", "sentinel", "cluster"],
        };
        let options = ["replicas", "shared_counter", "attempt_timeout", "max_hold"];
        Hello { wire: Some(wire), ..super::hello(name, &can, topologies, &options) }
    }

    fn vet(lock: &LockSetup) -> Result<()> {
        configure(Locks::builder(Servers::Quorum(Vec::new())), lock).map(drop)
    }

    async fn connect(name: DriverName, setup: &Setup, reporter: &Reporter) -> Result<Self> {
        let (holders, reporter) = (Holders::default(), reporter.clone());
        let renewed = holders.clone();
        let is_renewed = setup.lock.expiry == ExpiryName::Watchdog;
        let mut builder = Locks::builder(servers(name, &setup.redis)?)
            .scope(&setup.prefix)
            .address_map(&setup.redis.address_map);
        if is_renewed {
            builder = builder.on_renewal(move |name, margin| {
                if let Some(&client) = renewed.get().get(name) {
                    reporter.step(client, StepName::Renewed, Detail::Number(clock::nanos(margin)));
                }
            });
        }
        let (builder, options) = configure(builder, &setup.lock)?;
        Ok(Self {
            options,
            locks: builder.connect().await.map_err(blame)?,
            wait: setup.lock.wait_ns.map(Duration::from_nanos),
            is_renewed,
            holders,
        })
    }

    async fn acquire(
        &self,
        request: &Request<'_>,
        cancel: impl Future<Output = ()>,
    ) -> Answer<Held> {
        let acquire = async {
            let outer = match self.wait {
                None => self.locks.lock(request.name, self.options).await?,
                Some(wait) => self.locks.try_lock(request.name, wait, self.options).await?,
            };
            let inner = (1..request.depth).map(|_| outer.reenter()).collect::<Result<_, _>>()?;
            Ok(Held { outer, inner })
        };
        let acquired: Result<Held, Error> = tokio::select! {
            biased;
            acquired = acquire => acquired,
            () = cancel => return Answer::Cancelled,
        };
        match acquired {
            Ok(held) => {
                if self.is_renewed {
                    self.holders.get().insert(request.name.into(), request.client);
                }
                Answer::Acquired { token: Some(held.outer.token()), held }
            }
            Err(Error::Busy) => Answer::Refused,
            Err(error) => Answer::Failed(error.to_string()),
        }
    }

    async fn lost(&self, held: &Held) {
        held.outer.lost().await;
    }

    async fn release(&self, request: &Request<'_>, Held { outer, inner }: Held) -> Released {
        if self.holders.get().get(request.name) == Some(&request.client) {
            self.holders.get().remove(request.name);
        }
        let mut released = Ok(());
        for guard in inner.into_iter().rev().chain([outer]) {
            released = released.and(guard.release().await);
        }
        match released {
            Ok(()) => Released::Clean,
            Err(Error::Lost) => Released::NotOwner,
            Err(error) => Released::Failed(error.to_string()),
        }
    }
}

fn configure(mut builder: Builder, lock: &LockSetup) -> Result<(Builder, Options)> {
    let ttl = Duration::from_millis(lock.ttl_ms);
    let is_renewed = lock.expiry == ExpiryName::Watchdog;
    let mut options = if is_renewed { Options::watchdog(ttl) } else { Options::lease(ttl) };
    for (key, value) in &lock.options {
        let wrong = |example| {
            BadInput::error(format!("`lock.options.{key}` cannot be {value}: write {example}"))
        };
        let time = || {
            let time = value.as_f64().and_then(|ms| Duration::try_from_secs_f64(ms / 1e3).ok());
            time.ok_or_else(|| wrong("a time such as \"500ms\""))
        };
        let count = value.as_u64().and_then(|count| u32::try_from(count).ok());
        match key.as_str() {
            "replicas" => {
                builder = builder.replicas(count.ok_or_else(|| wrong("a count such as 1"))?)
            }
            "shared_counter" => {
                builder =
                    builder.shared_counter(value.as_bool().ok_or_else(|| wrong("true or false"))?)
            }
            "attempt_timeout" => builder = builder.attempt_timeout(time()?),
            "max_hold" => options = options.max_hold(time()?),
            _ => bail!("the driver was given the option `{key}`, which it did not offer"),
        }
    }
    Ok((builder, options.checked().map_err(blame)?))
}

fn blame(error: Error) -> anyhow::Error {
    match error {
        Error::Invalid(message) => BadInput::error(message),
        other => other.into(),
    }
}

fn servers(driver: DriverName, redis: &RedisSetup) -> Result<Servers> {
    let login = super::login(redis);
    // A Sentinel without a password accepts any, but none knows the primary's named users.
    let sentinel_login =
        if redis.username.is_none() { login.clone().set_db(0) } else { Default::default() };
    let scheme = if redis.tls { "rediss" } else { "redis" };
    let nodes = |login: &RedisConnectionInfo| -> Result<Vec<_>> {
        let node = |address| {
            Ok(format!("{scheme}://{address}")
                .into_connection_info()?
                .set_redis_settings(login.clone()))
        };
        redis.addresses.iter().map(node).collect()
    };
    Ok(match (driver, redis.topology.as_str()) {
        (DriverName::Redlock, _) => Servers::Quorum(nodes(&login)?),
        (_, "cluster") => Servers::Cluster(nodes(&login)?),
        (_, "sentinel") => Servers::Sentinel {
            sentinels: nodes(&sentinel_login)?,
            service: redis.primary_name.clone().context("`setup` has no `primary_name`")?,
            primary: login,
        },
        _ => Servers::Single(nodes(&login)?.into_iter().next().context("`setup` has no address")?),
    })
}

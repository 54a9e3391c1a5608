//! The driver `native`: `lockstorm-lock`, called as an application would call it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use lockstorm_lock::{Error, Expiry, Guard, Locks, Servers};
use redis::IntoConnectionInfo;
use serde_json::json;

use super::{Answer, Lock, Released, Reporter, Request};
use crate::clock;
use crate::protocol::{Capability, Detail, ExpiryName, Hello, Setup, StepName};

pub struct Native {
    locks: Locks,
    wait: Option<Duration>,
    expiry: Expiry,
    holders: Holders,
}

/// Which client holds each name under the watchdog, since a renewal names only the lock.
#[derive(Clone, Default)]
struct Holders(Arc<Mutex<HashMap<String, u32>>>);

impl Holders {
    fn get(&self) -> MutexGuard<'_, HashMap<String, u32>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Held {
    outer: Guard,
    inner: Vec<Guard>,
}

impl Lock for Native {
    type Held = Held;

    fn hello(name: &str) -> Hello {
        use Capability::{Cancel, LossNotice, Reentry, Tokens, Watchdog};
        let wire = json!({
            "acquire": {"argument": "acquire"},
            "renew": {"argument": "renew"},
            "release": {"argument": "release"},
        });
        Hello {
            wire: Some(wire),
            ..super::hello(name, &[Tokens, Watchdog, LossNotice, Cancel, Reentry], &["single"], &[])
        }
    }

    async fn connect(_: &str, setup: &Setup, reporter: &Reporter) -> Result<Self> {
        let address = setup.redis.addresses.first().context("`setup` has no address")?;
        let servers = Servers::Single(format!("redis://{address}").into_connection_info()?);
        let (holders, reporter) = (Holders::default(), reporter.clone());
        let renewed = holders.clone();
        let builder = Locks::builder(servers).on_renewal(move |name, margin| {
            if let Some(&client) = renewed.get().get(name) {
                reporter.step(client, StepName::Renewed, Detail::Number(clock::nanos(margin)));
            }
        });
        let ttl = Duration::from_millis(setup.lock.ttl_ms);
        Ok(Self {
            locks: builder.connect().await?,
            wait: setup.lock.wait_ns.map(Duration::from_nanos),
            expiry: match setup.lock.expiry {
                ExpiryName::Lease => Expiry::Lease(ttl),
                ExpiryName::Watchdog => Expiry::Watchdog(ttl),
            },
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
                None => self.locks.lock(request.name, self.expiry).await?,
                Some(wait) => self.locks.try_lock(request.name, wait, self.expiry).await?,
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
                if matches!(self.expiry, Expiry::Watchdog(_)) {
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

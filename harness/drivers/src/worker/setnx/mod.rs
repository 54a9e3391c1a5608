//! The driver `setnx`, which is the lock that people write by hand, and its classic mistakes.

mod connection;
mod polling;

use std::cell::Cell;
use std::pin::pin;

use anyhow::Result;
use connection::Connection;
use futures_util::FutureExt;
use lockstorm_model::scenario::DriverName;
use lockstorm_model::schedule::Behaviour;
use lockstorm_system::clock;
use polling::Polling;
use redis::{AsyncCommands, RedisResult, Script};
use serde_json::json;

use super::{Answer, Lock, Released, Reporter, Request};
use crate::protocol::{Capability, Hello, LockSetup, Setup};

pub struct SetNx {
    /// Which mistake it makes, if any.
    driver: DriverName,
    connection: Connection,
    polling: Polling,
    ttl_ms: u64,
    release: Script,
    /// With the count of attempts, it makes each attempt's value unique.
    identity: u64,
    attempts: Cell<u64>,
}

impl Lock for SetNx {
    /// The value that it set.
    type Held = String;

    fn hello(name: DriverName) -> Hello {
        let release = match name {
            DriverName::BrokenGetDel => "GET",
            DriverName::BrokenBlindRelease => "DEL",
            _ => "EVAL",
        };
        Hello {
            wire: Some(json!({"acquire": {"command": "SET"}, "release": {"command": release}})),
            ..super::hello(name, &[Capability::Cancel], &["single", "replicated"], Polling::OPTIONS)
        }
    }

    fn vet(lock: &LockSetup) -> Result<()> {
        Polling::read(lock).map(drop)
    }

    async fn connect(name: DriverName, setup: &Setup, _: &Reporter) -> Result<Self> {
        Ok(Self {
            driver: name,
            connection: Connection::to(&setup.redis)?,
            polling: Polling::read(&setup.lock)?,
            ttl_ms: setup.lock.ttl_ms,
            release: Script::new(include_str!("release.lua")),
            identity: rand::random(),
            attempts: Cell::new(0),
        })
    }

    async fn acquire(
        &self,
        request: &Request<'_>,
        cancel: impl Future<Output = ()>,
    ) -> Answer<String> {
        let attempt = self.attempts.replace(self.attempts.get() + 1);
        let value = format!("{:016x}:{attempt}", self.identity);
        let answer = self.poll(request.name, &value, cancel).await;
        let answer = answer.unwrap_or_else(|error| Answer::Failed(error.to_string()));
        if self.driver == DriverName::BrokenBlindRelease
            && !matches!(answer, Answer::Acquired { .. })
        {
            // The caller hears of the acquire, not of its `finally`.
            let _ = self.delete(request.name, &value).await;
        }
        answer
    }

    async fn release(&self, request: &Request<'_>, value: String) -> Released {
        if self.driver == DriverName::BrokenNoFinally && request.work == Behaviour::Fail {
            return Released::Skipped;
        }
        match self.delete(request.name, &value).await {
            Ok(true) => Released::Clean,
            Ok(false) => Released::NotOwner,
            Err(error) => Released::Failed(error.to_string()),
        }
    }
}

impl SetNx {
    async fn poll(
        &self,
        name: &str,
        value: &str,
        cancel: impl Future<Output = ()>,
    ) -> RedisResult<Answer<String>> {
        let (mut cancel, began_ns) = (pin!(cancel), clock::now());
        let mut tries = 0;
        while !self.set(name, value).await? {
            tries += 1;
            let Some(next_ns) = self.polling.next_try(began_ns, clock::now(), tries) else {
                return Ok(Answer::Refused);
            };
            tokio::select! {
                biased;
                () = &mut cancel => return Ok(Answer::Cancelled),
                () = clock::sleep_until(next_ns) => {}
            }
        }
        if cancel.now_or_never().is_some() {
            self.delete(name, value).await?;
            return Ok(Answer::Cancelled);
        }
        Ok(Answer::Acquired { held: value.into(), token: None })
    }

    async fn set(&self, name: &str, value: &str) -> RedisResult<bool> {
        let mut set = redis::cmd("SET");
        set.arg(name).arg(value).arg("NX");
        if self.driver != DriverName::BrokenNoTtl {
            set.arg("PX").arg(self.ttl_ms);
        }
        set.query_async(&mut self.connection.get().await?).await
    }

    /// Returns whether, as far as this lock can tell, the key was the caller's.
    async fn delete(&self, name: &str, value: &str) -> RedisResult<bool> {
        let mut server = self.connection.get().await?;
        let seems_ours = match self.driver {
            DriverName::BrokenBlindRelease => true,
            DriverName::BrokenGetDel => {
                server.get::<_, Option<String>>(name).await?.is_some_and(|owner| owner == value)
            }
            _ => return self.release.key(name).arg(value).invoke_async(&mut server).await,
        };
        if seems_ours {
            server.del::<_, ()>(name).await?;
        }
        Ok(seems_ours)
    }
}

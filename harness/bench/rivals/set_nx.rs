//! `SET NX PX` and a release that checks the owner, with as little around them as can be.
//!
//! It has no token, queue or watchdog, and waits for no replica. Unlike the driver `setnx`, it
//! routes on a cluster, and releases without a script where the server has a command for that.

use std::fmt::Write;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use lockstorm_drivers::protocol::{RedisSetup, Setup};
use lockstorm_system::clock;
use redis::Value;

use super::pipeline::Pipeline;
use super::worker::Lock;

pub const RELEASE: &str = include_str!("../../drivers/src/worker/setnx/release.lua");
const SLOTS: u16 = 16_384;

pub struct SetNx {
    shards: Rc<[Shard]>,
    prefix: String,
    ttl_ms: String,
    retry_delay: Duration,
    identity: u64,
    attempts: u64,
    name: String,
    value: String,
    shard: usize,
}

struct Shard {
    last_slot: u16,
    pipeline: Rc<Pipeline>,
    release: Release,
}

enum Release {
    /// With its digest.
    Script(String),
    /// Redis 8.4 has it.
    DelEx,
    /// Valkey 9 has it.
    DelIfEq,
}

impl Lock for SetNx {
    const TOPOLOGIES: &[&str] = &["single", "replicated", "cluster"];
    const OPTIONS: &[&str] = &["retry_delay"];

    async fn connect(setup: &Setup) -> Result<Vec<Self>> {
        let mut shards = Vec::new();
        for (last_slot, address) in primaries(&setup.redis)? {
            let (release, pipeline) = (Release::of(&address)?, Pipeline::open(&address).await?);
            shards.push(Shard { last_slot, pipeline, release });
        }
        let shards: Rc<[Shard]> = shards.into();
        let delay_ms = setup.lock.options.get("retry_delay").and_then(|delay| delay.as_f64());
        let retry_delay = Duration::from_secs_f64(delay_ms.context("set `retry_delay`")? / 1e3);
        let client = |_| Self {
            shards: Rc::clone(&shards),
            prefix: setup.prefix.clone(),
            ttl_ms: setup.lock.ttl_ms.to_string(),
            retry_delay,
            identity: rand::random(),
            attempts: 0,
            name: String::new(),
            value: String::new(),
            shard: 0,
        };
        Ok((0..setup.clients).map(client).collect())
    }

    async fn acquire(&mut self, key: u64, may_wait: bool) -> Result<bool> {
        self.attempts += 1;
        self.name.clear();
        self.value.clear();
        write!(self.name, "{}{key}", self.prefix)?;
        write!(self.value, "{:x}:{}", self.identity, self.attempts)?;
        if self.shards.len() > 1 {
            let slot = crc16::State::<crc16::XMODEM>::calculate(self.name.as_bytes()) % SLOTS;
            self.shard = self.shards.partition_point(|shard| shard.last_slot < slot);
        }
        let set = ["SET", &self.name, &self.value, "NX", "PX", &self.ttl_ms];
        let is_set = self.shards[self.shard].pipeline.call(&set).await?;
        if may_wait && !is_set {
            // At random, or the waiters would keep trying at one moment.
            clock::sleep(self.retry_delay.mul_f64(rand::random())).await;
        }
        Ok(is_set)
    }

    async fn release(&mut self, _: u64) -> Result<bool> {
        let (Shard { pipeline, release, .. }, name, value) =
            (&self.shards[self.shard], &self.name, &self.value);
        match release {
            Release::Script(digest) => pipeline.call(&["EVALSHA", digest, "1", name, value]).await,
            Release::DelEx => pipeline.call(&["DELEX", name, "IFEQ", value]).await,
            Release::DelIfEq => pipeline.call(&["DELIFEQ", name, value]).await,
        }
    }
}

impl Release {
    fn of(address: &str) -> Result<Self> {
        let has = |command| {
            ask::<Vec<Value>>(address, &["COMMAND", "INFO", command]).map(|it| it != [Value::Nil])
        };
        Ok(if has("DELEX")? {
            Self::DelEx
        } else if has("DELIFEQ")? {
            Self::DelIfEq
        } else {
            Self::Script(ask(address, &["SCRIPT", "LOAD", RELEASE])?)
        })
    }
}

/// The last slot of each range, with its primary's address, in order.
fn primaries(redis: &RedisSetup) -> Result<Vec<(u16, String)>> {
    let seed = &redis.addresses[0];
    if redis.topology != "cluster" {
        return Ok(vec![(SLOTS - 1, seed.clone())]);
    }
    let mut primaries = Vec::new();
    for range in ask::<Vec<Vec<Value>>>(seed, &["CLUSTER", "SLOTS"])? {
        let node: Vec<Value> = redis::from_redis_value_ref(&range[2])?;
        let host: String = redis::from_redis_value_ref(&node[0])?;
        let named = format!("{host}:{}", redis::from_redis_value_ref::<u16>(&node[1])?);
        let address = redis.address_map.get(&named).unwrap_or(&named).clone();
        primaries.push((redis::from_redis_value_ref(&range[1])?, address));
    }
    primaries.sort();
    Ok(primaries)
}

fn ask<T: redis::FromRedisValue>(address: &str, words: &[&str]) -> Result<T> {
    let mut connection = redis::Client::open(format!("redis://{address}"))?.get_connection()?;
    Ok(redis::Cmd::new().arg(words).query(&mut connection)?)
}

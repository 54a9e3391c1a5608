//! rslock's LockManager. Replace `connect`, `acquire` and `release` to test your own code.

mod protocol;

use std::num::{NonZeroU32, NonZeroUsize};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use protocol::{Attempt, Locks, Server, Setup, bad_input};
use redis::cluster::ClusterClient;
use redis::io::tcp::TcpSettings;
use redis::{Client, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo};
use rslock::{Lock, LockError, LockManager};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio::time::{timeout, timeout_at};

/// The library's defaults, which its one setter makes us repeat.
const TRIES: u32 = 3;
const RETRY_DELAY_MS: f64 = 200.0;
/// How long a try that is under way at the end of a wait may go on.
const LAST_TRY: Duration = Duration::from_millis(150);

fn main() -> Result<()> {
    let (_, locked) = include_str!("Cargo.lock").split_once("name = \"rslock\"").unwrap();
    let hello = json!({
        "driver": "rslock",
        "version": locked.split('"').nth(1),
        "can": ["watchdog", "loss_notice", "cancel"],
        "topologies": ["single", "replicated", "cluster", "quorum"],
        "options": ["retry_delay", "tries", "no_delay", "threads"],
    });
    protocol::serve(hello, Rslock::new)
}

fn connect(server: &Server, tcp: TcpSettings) -> Result<LockManager> {
    let mut account = RedisConnectionInfo::default().set_db(server.database);
    if let Some(username) = &server.username {
        account = account.set_username(username);
    }
    if let Some(password) = &server.password {
        account = account.set_password(password);
    }
    let scheme = if server.tls { "rediss" } else { "redis" };
    let mut nodes: Vec<ConnectionInfo> = Vec::new();
    for address in &server.addresses {
        let node = format!("{scheme}://{address}").into_connection_info()?;
        nodes.push(node.set_redis_settings(account.clone()).set_tcp_settings(tcp.clone()));
    }
    if server.topology == "cluster" {
        let map = server.address_map.iter().map(|(named, to)| Ok((named.parse()?, to.parse()?)));
        let builder = ClusterClient::builder(nodes).node_address_map(map.collect::<Result<_>>()?);
        return Ok(LockManager::from_cluster_client(builder.tcp_settings(tcp).build()?));
    }
    Ok(LockManager::from_clients(nodes.into_iter().map(Client::open).collect::<Result<_, _>>()?))
}

struct Rslock {
    manager: LockManager,
    ttl: Duration,
    watchdog: bool,
    wait: Option<Duration>,
    tries: Option<u32>,
    retry_delay: Duration,
}

impl Rslock {
    fn new(setup: &Setup) -> Result<(Runtime, Self)> {
        const COUNT: &str = "a whole number from 1 up";
        const DELAY: &str = "a duration from \"1ms\" up";
        let lock = &setup.lock;
        let mut runtime = Builder::new_multi_thread();
        if let Some(threads) = lock.option::<NonZeroUsize>("threads", COUNT) {
            runtime.worker_threads(threads.get());
        }
        let no_delay = lock.option("no_delay", "true or false").unwrap_or(false);
        let retry_delay_ms = lock.option("retry_delay", DELAY).unwrap_or(RETRY_DELAY_MS);
        if retry_delay_ms < 1.0 {
            bad_input("retry_delay", DELAY);
        }
        let locks = Self {
            manager: connect(&setup.redis, TcpSettings::default().set_nodelay(no_delay))?,
            ttl: Duration::from_millis(lock.ttl_ms),
            watchdog: lock.expiry == "watchdog",
            wait: lock.wait_ns.map(Duration::from_nanos),
            tries: lock.wait_ns.and(lock.option("tries", COUNT).map(NonZeroU32::get)),
            retry_delay: Duration::try_from_secs_f64(retry_delay_ms / 1e3)?,
        };
        Ok((runtime.enable_all().build()?, locks))
    }

    /// The loop of `LockManager::acquire`, which has no limit of its own. The last delays shrink
    /// to fit the wait, so that the timeout around it abandons a command only when Redis stalls.
    async fn take(&self, attempt: &Attempt) -> Result<Option<Lock>> {
        let deadline = self.wait.map(|wait| Instant::now() + wait);
        let left = || deadline.map_or(Duration::MAX, |at| at.duration_since(Instant::now()));
        let mut manager = self.manager.clone();
        loop {
            let tries = if left().is_zero() { 1 } else { self.tries.unwrap_or(TRIES) };
            let delay = self.retry_delay.min(left() / (tries - 1).max(1));
            manager.set_retry(tries, delay.max(Duration::from_millis(1)));
            let is_last = || self.tries.is_some() || left().is_zero() || attempt.is_stopped();
            match manager.lock(attempt.name.as_bytes(), self.ttl).await {
                Ok(lock) => return Ok(Some(lock)),
                Err(LockError::Unavailable) if is_last() => return Ok(None),
                Err(error) if is_last() => return Err(error.into()),
                Err(_) => {}
            }
        }
    }
}

impl Locks for Rslock {
    type Held = (Lock, AbortHandle);

    async fn acquire(&self, attempt: &Arc<Attempt>) -> Result<Option<Self::Held>> {
        let taken = match self.wait.filter(|wait| !wait.is_zero()) {
            // A refusal, as the library itself reports a server that does not answer.
            Some(wait) => timeout(wait + LAST_TRY, self.take(attempt)).await.unwrap_or(Ok(None)),
            None => self.take(attempt).await,
        };
        let Some(lock) = taken? else { return Ok(None) };
        let mut copy = Lock {
            resource: lock.resource.clone(),
            val: lock.val.clone(),
            validity_time: lock.validity_time,
            lock_manager: self.manager.clone(),
        };
        // `extend` unlocks after a failed try, so further tries would only delay the loss notice.
        copy.lock_manager.set_retry(1, self.retry_delay);
        let watcher = watch(copy, Instant::now(), self.ttl, self.watchdog, attempt.clone());
        Ok(Some((lock, tokio::spawn(watcher).abort_handle())))
    }

    async fn release(&self, (lock, watcher): Self::Held) -> Result<bool> {
        watcher.abort();
        // The library does not say whether the lock was still this client's.
        self.manager.unlock(&lock).await;
        Ok(true)
    }
}

/// Warns a tenth of the ttl before `validity_time` is over, and renews if it is asked to. The
/// library renews only inside `using`, which can neither limit the wait nor let work go on.
async fn watch(
    mut lock: Lock,
    mut at: Instant,
    ttl: Duration,
    renews: bool,
    attempt: Arc<Attempt>,
) {
    loop {
        let expires = at + Duration::from_millis(lock.validity_time as u64);
        let mut renewal = pin!(async move {
            if !renews {
                std::future::pending::<()>().await;
            }
            tokio::time::sleep(ttl / 3).await;
            lock.lock_manager.extend(&lock, ttl).await
        });
        let extended = match timeout_at((expires - ttl / 10).into(), &mut renewal).await {
            Ok(extended) => extended,
            Err(_) => {
                attempt.lost();
                renewal.await
            }
        };
        let Ok(extended) = extended else { return attempt.lost() };
        (lock, at) = (extended, Instant::now());
        attempt.renewed(expires.duration_since(at));
    }
}

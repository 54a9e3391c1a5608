//! Bare loops over the library: against bare round trips, and against the harness.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use lockstorm_lock::{Error, Locks, Options, locked};
use tokio::task::JoinSet;

use crate::rivals::set_nx::RELEASE;
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{self, judge, show};
use crate::{Plan, block_on, loads, proxy, runs, server};

const LEASE: Duration = Duration::from_secs(30);
/// The least that a lock must do to exclude and to wake Redisson's, with no token, queue or proof.
const TAKE_A_HASH: &str = "if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
    redis.call('HSET', KEYS[1], ARGV[1], '1') return redis.call('PEXPIRE', KEYS[1], '30000')";
const FREE_A_HASH: &str =
    "return redis.call('HDEL', KEYS[1], ARGV[1]) == 1 and redis.call('PUBLISH', 'freed', '0')";

pub async fn cycle(locks: &Locks, name: &str) {
    locks.lock(name, Options::lease(LEASE)).await.unwrap().release().await.unwrap();
}

#[locked(key = "order:{id}", lease = "30s", wait = "forever")]
async fn under_the_attribute(locks: &Locks, id: u32) -> Result<(), Error> {
    Ok(())
}

async fn mean_us(duration: Duration, mut step: impl AsyncFnMut()) -> f64 {
    let (began, mut steps) = (Instant::now(), 0.0);
    while began.elapsed() < duration {
        step().await;
        steps += 1.0;
    }
    began.elapsed().as_secs_f64() * 1e6 / steps
}

/// Two PINGs; SET NX and a script; Redisson's layout; the lock; the lock under its attribute.
async fn cycles_us(address: &str, duration: Duration) -> [f64; 5] {
    let url = format!("redis://{address}");
    let locks = Locks::connect(url.as_str()).await.unwrap();
    let client = redis::Client::open(url.as_str()).unwrap();
    let mut connection = client.get_multiplexed_async_connection().await.unwrap();
    let mut script = async |text: &str, key: &str| {
        let hash: String =
            redis::cmd("SCRIPT").arg("LOAD").arg(text).query_async(&mut connection).await.unwrap();
        redis::cmd("EVALSHA").arg(&[&hash, "1", key, "owner"]).clone()
    };
    let set = redis::cmd("SET").arg(&["string", "owner", "NX", "PX", "30000"]).clone();
    let pairs = [
        [redis::cmd("PING"), redis::cmd("PING")],
        [set, script(RELEASE, "string").await],
        [script(TAKE_A_HASH, "hash").await, script(FREE_A_HASH, "hash").await],
    ];
    let mut times = [0.0; 5];
    for (time, [take, free]) in times.iter_mut().zip(&pairs) {
        *time = mean_us(duration, async || {
            take.exec_async(&mut connection).await.unwrap();
            free.exec_async(&mut connection).await.unwrap();
        })
        .await;
    }
    times[3] = mean_us(duration, async || cycle(&locks, "order:1").await).await;
    times[4] = mean_us(duration, async || under_the_attribute(&locks, 1).await.unwrap()).await;
    times
}

pub fn one_client(plan: Plan) {
    let (server, _) = server::start();
    // Many short rounds, because the machine's speed drifts within a second.
    let plan = Plan { rounds: plan.rounds * 5, ..plan };
    // On a thread of its own, since a link is opened inside a runtime.
    let measure = |address: &str| {
        let cycles = || block_on(cycles_us(address, plan.time(80)));
        std::thread::scope(|scope| scope.spawn(cycles).join().unwrap())
    };
    let on_loopback = plan.medians(|| measure(&server.address()));
    let on_a_link =
        plan.medians(|| proxy::through_a_link(&server.address(), loads::ONE_WAY_DELAY, measure));
    table::figures();
    for (link, times) in [("Loopback", on_loopback), ("1 ms to Redis and back", on_a_link)] {
        let [pings, string, hash, native, attribute] = times;
        show(&format!("{link}: two PINGs, µs"), pings);
        show("SET NX and a release script, µs", string);
        show("A hash with an expiry, and an announced release, µs", hash);
        show("`lock` and `release`, µs", native);
        show("A call under `#[locked]`, µs", attribute);
        judge("`lock` and `release` over two PINGs", native / pings, AtMost(1.1));
    }
}

/// Cycles a second, on one thread as in a worker.
async fn bare_loop(clients: usize, keys: u64, warmup: Duration, duration: Duration) -> f64 {
    let (_server, url) = server::start();
    let (locks, cycles) = (Locks::connect(url).await.unwrap(), Arc::new(AtomicU64::new(0)));
    let mut tasks = JoinSet::new();
    for _ in 0..clients {
        let (locks, cycles) = (locks.clone(), cycles.clone());
        tasks.spawn(async move {
            loop {
                cycle(&locks, &format!("order:{}", rand::random_range(0..keys))).await;
                cycles.fetch_add(1, Relaxed);
            }
        });
    }
    tokio::time::sleep(warmup).await;
    let (began, before) = (Instant::now(), cycles.load(Relaxed));
    tokio::time::sleep(duration).await;
    let rate = (cycles.load(Relaxed) - before) as f64 / began.elapsed().as_secs_f64();
    tasks.shutdown().await;
    rate
}

/// Cycles a second, with a thread for each client.
fn blocking_loop(clients: usize, keys: u64, duration: Duration) -> f64 {
    let (_server, url) = server::start();
    let (locks, began) = (Locks::blocking_connect(url).unwrap(), Instant::now());
    let cycles = AtomicU64::new(0);
    let client = || {
        while began.elapsed() < duration {
            let name = format!("order:{}", rand::random_range(0..keys));
            locks.blocking_lock(name, Options::lease(LEASE)).unwrap().blocking_release().unwrap();
            cycles.fetch_add(1, Relaxed);
        }
    };
    std::thread::scope(|scope| (0..clients).for_each(|_| drop(scope.spawn(client))));
    cycles.into_inner() as f64 / began.elapsed().as_secs_f64()
}

pub fn blocking(plan: Plan) {
    let duration = plan.time(400);
    table::head(&["Clients", "Keys", "Async tasks, holds a second", "Blocking threads"]);
    for (clients, keys) in [(1, 1), (64, 1), (64, 1_000_000)] {
        let [tasks, threads] = plan.medians(|| {
            let tasks = block_on(bare_loop(clients, keys, Duration::ZERO, duration));
            [tasks, blocking_loop(clients, keys, duration)]
        });
        println!("| {clients} | {keys} | {tasks:.0} | {threads:.0} |");
    }
}

pub fn overhead(plan: Plan) {
    let (warmup, duration) = (plan.time(300), plan.time(1000));
    table::figures();
    for (what, clients, keys, load) in [
        ("One client", 1, 1, "load = { workers = 1, clients = 1, hold = '0s' }"),
        ("256 clients, a million keys", 256, 1_000_000, loads::MANY_KEYS),
    ] {
        let settings = format!("lock.expiry = 'lease'\n{load}");
        let [bare, harnessed] = plan.medians(|| {
            [
                block_on(bare_loop(clients, keys, warmup, duration)),
                runs::run(warmup, duration, &settings).variant().figures.throughput,
            ]
        });
        show(&format!("{what}: a bare loop, holds a second"), bare);
        judge(&format!("{what}: the harness's share of that"), harnessed / bare, AtLeast(0.7));
    }
}

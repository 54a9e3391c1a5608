//! What the lock costs Redis while nothing happens: waiters that only wait, and releases that are over.

use std::thread::sleep;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use lockstorm_lock::{Locks, Options, Servers};
use redis::{InfoDict, IntoConnectionInfo};

use crate::support::eventually;
use crate::support::own_redis::{OwnRedis, reserve_port};
use crate::table::Target::AtMost;
use crate::table::{self, judge, show};
use crate::{Plan, block_on, cycles, server, usage};

const WAITERS: u64 = 10_000;
const RELEASES: u64 = 200_000;
const IN_FLIGHT: u64 = 250;

/// The holders and the waiters have the default watchdog. Each case has a server of its own, so all are
/// measured at once, over two periods of renewal.
pub fn idle_waiters(plan: Plan) {
    let count = plan.count(WAITERS);
    let [holders, apart, together] = block_on(async {
        let mut cases = Vec::new();
        for (names, waiters) in [(count, 0), (count, count), (1, count)] {
            let (server, url) = server::start();
            let holder = Locks::connect(url.as_str()).await.unwrap();
            let waiter = Locks::connect(url).await.unwrap();
            let name = |number: u64| format!("order:{}", number % names);
            let grants = (0..names).map(|number| holder.lock(name(number), Options::default()));
            let guards = try_join_all(grants).await.unwrap();
            for name in (0..waiters).map(name) {
                let waiter = waiter.clone();
                tokio::spawn(async move { drop(waiter.lock(name, Options::default()).await) });
            }
            cases.push((guards, holder, server));
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
        let processes = [0, 1, 2].map(|case| server::process_of(&cases[case].2));
        let measure = move || usage::cpu_percent(processes, plan.time(20_000));
        let percent = tokio::task::spawn_blocking(measure).await.unwrap();
        let waiting = tokio::runtime::Handle::current().metrics().num_alive_tasks() as u64;
        assert!(waiting >= 2 * count, "only {waiting} callers are still waiting");
        percent
    });
    table::figures();
    show(&format!("{count} held names with no waiter, % of a Redis core"), holders);
    judge("What a waiter on each adds, % of a core", apart - holders, AtMost(2.0));
    judge(
        &format!("{count} waiters of one process on one name, % of a core"),
        together,
        AtMost(2.0),
    );
}

/// The primary has every slot, so it keeps what the primaries of a larger cluster would share.
pub fn after_releases(plan: Plan) {
    let (_reserved, bus) = reserve_port();
    let config = format!("cluster-enabled yes\ncluster-port {bus}");
    let server = OwnRedis::start("redis-server", &config, &[]);
    server.ask::<()>(0, "CLUSTER ADDSLOTSRANGE 0 16383");
    let serves = || server.ask::<String>(0, "CLUSTER INFO").contains("state:ok").then_some(());
    eventually("the cluster", serves);
    let megabytes =
        || server.ask::<InfoDict>(0, "INFO memory").get::<f64>("used_memory").unwrap() / 1e6;
    let seed = format!("redis://{}", server.address()).into_connection_info().unwrap();
    let locks = Locks::builder(Servers::Cluster(vec![seed])).blocking_connect().unwrap();
    let (before, releases) = (megabytes(), plan.count(RELEASES));
    let client = async |first: u64| {
        for number in (first..releases).step_by(IN_FLIGHT as usize) {
            cycles::cycle(&locks, &format!("order:{number}")).await;
        }
    };
    block_on(join_all((0..IN_FLIGHT).map(client)));
    sleep(Duration::from_secs(2));
    table::figures();
    let what = format!("Memory that a cluster's primary keeps 2 s after {releases} releases, MB");
    show(&what, megabytes() - before);
    judge(
        "Keys that it keeps, of which each slot has one for its tokens",
        server.ask(0, "DBSIZE"),
        AtMost(0.0),
    );
}

//! What it costs to keep many locks under the watchdog.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures_util::future::try_join_all;
use lockstorm_lock::{Guard, Locks, Options};
use lockstorm_model::scenario::DriverName;

use crate::support::own_redis::OwnRedis;
use crate::table::Target::AtMost;
use crate::table::{self, judge, show};
use crate::{Plan, block_on, server, usage};

const LOCKS: u64 = 100_000;
/// Shorter than both libraries' default of 30 s, so that a few rounds of renewals take less time.
const TTL: Duration = Duration::from_secs(12);
const IN_FLIGHT: usize = 500;

/// Both hold their locks at once, each on its own server. The figures are medians over whole periods of
/// renewal, after one ttl has passed.
pub fn watchdog(plan: Plan) {
    let count = plan.count(LOCKS);
    let [(own_server, own_url), (their_server, their_url)] = [(); 2].map(|()| server::start());
    let mut java = redisson(their_url, count);
    let locks = Locks::blocking_connect(own_url).unwrap();
    let guards = block_on(native(&locks, count));
    let [own, their] = [&own_server, &their_server].map(server::process_of);
    let processes = [std::process::id(), own, java.id(), their];
    std::thread::sleep(TTL / plan.divisor);
    let [client, server, redisson_client, redisson_server] =
        plan.medians(|| usage::cpu_percent(processes, TTL / 3));
    let lost =
        |server: &OwnRedis| count as f64 - server.ask::<Vec<String>>(0, "KEYS held:*").len() as f64;
    let warned = guards.iter().filter(|guard| !guard.is_held()).count();
    let (native_lost, redisson_lost) = (lost(&own_server).max(warned as f64), lost(&their_server));
    // This closes its input first.
    java.wait().unwrap();
    table::figures();
    show("native: the client's CPU, % of a core", client);
    show("native: Redis's CPU, % of a core", server);
    show("Redisson: the client's CPU, % of a core", redisson_client);
    show("Redisson: Redis's CPU, % of a core", redisson_server);
    show("Redisson: locks lost", redisson_lost);
    judge("native: locks lost", native_lost, AtMost(0.0));
    judge("The client's CPU over Redisson's", client / redisson_client, AtMost(0.5));
}

async fn native(locks: &Locks, count: u64) -> Vec<Guard> {
    let names: Vec<String> = (0..count).map(|number| format!("held:{number}")).collect();
    let mut guards = Vec::new();
    for names in names.chunks(IN_FLIGHT) {
        let grants = names.iter().map(|name| locks.lock(name, Options::watchdog(TTL)));
        guards.extend(try_join_all(grants).await.unwrap());
    }
    guards
}

/// Returns once it holds them all.
fn redisson(url: String, count: u64) -> Child {
    // The driver's command, with our class in place of its own.
    let mut words = lockstorm_drivers::peer(DriverName::Redisson).unwrap().command(None).unwrap();
    *words.last_mut().unwrap() =
        concat!(env!("CARGO_MANIFEST_DIR"), "/harness/bench/Held.java").into();
    words.extend([url, count.to_string(), TTL.as_millis().to_string()]);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut java = command.spawn().unwrap();
    let said = BufReader::new(java.stdout.as_mut().unwrap()).lines().next();
    assert_eq!(said.transpose().unwrap().as_deref(), Some("held"));
    java
}

//! What it costs to keep many locks under the watchdog.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use lockstorm_lock::{Locks, Options};
use lockstorm_model::scenario::DriverName;

use crate::support::own_redis::OwnRedis;
use crate::table::Target::AtMost;
use crate::table::{self, judge, show};
use crate::{Plan, block_on, cycles};

const LOCKS: u64 = 100_000;
/// Shorter than both libraries' default of 30 s, so that a few rounds of renewals take less time.
const TTL: Duration = Duration::from_secs(12);
const IN_FLIGHT: usize = 500;
/// Linux reports CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

struct Cost {
    client_percent: f64,
    server_percent: f64,
    lost: f64,
}

pub fn watchdog(plan: Plan) {
    let count = plan.count(LOCKS);
    let (mut native_lost, mut redisson_lost) = (0.0, 0.0);
    let [client, server, redisson_client, redisson_server] = plan.medians(|| {
        let (native, redisson) = (block_on(native(plan, count)), redisson(plan, count));
        native_lost += native.lost;
        redisson_lost += redisson.lost;
        [native, redisson]
            .map(|cost| [cost.client_percent, cost.server_percent])
            .as_flattened()
            .try_into()
            .unwrap()
    });
    table::figures();
    show("native: the client's CPU, % of a core", client);
    show("native: Redis's CPU, % of a core", server);
    show("Redisson: the client's CPU, % of a core", redisson_client);
    show("Redisson: Redis's CPU, % of a core", redisson_server);
    show("Redisson: locks lost", redisson_lost);
    judge("native: locks lost", native_lost, AtMost(0.0));
    judge("The client's CPU over Redisson's", client / redisson_client, AtMost(0.5));
}

async fn native(plan: Plan, count: u64) -> Cost {
    let (server, url) = cycles::redis();
    let locks = Locks::connect(url).await.unwrap();
    let names: Vec<String> = (0..count).map(|number| format!("held:{number}")).collect();
    let mut guards = Vec::new();
    for names in names.chunks(IN_FLIGHT) {
        let grants = names.iter().map(|name| locks.lock(name, Options::watchdog(TTL)));
        guards.extend(try_join_all(grants).await.unwrap());
    }
    let watching = move || (watch(plan, &server, std::process::id(), count), server);
    let (cost, _server) = tokio::task::spawn_blocking(watching).await.unwrap();
    let warned = guards.iter().filter(|guard| !guard.is_held()).count();
    Cost { lost: cost.lost.max(warned as f64), ..cost }
}

fn redisson(plan: Plan, count: u64) -> Cost {
    let (server, url) = cycles::redis();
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
    let cost = watch(plan, &server, java.id(), count);
    // This closes its input first.
    java.wait().unwrap();
    cost
}

/// Lets one ttl pass, and then takes the median over whole periods of renewal.
fn watch(plan: Plan, server: &OwnRedis, client: u32, count: u64) -> Cost {
    let information: redis::InfoDict = server.ask(0, "INFO server");
    let processes = [client, information.get("process_id").unwrap()];
    std::thread::sleep(TTL / plan.divisor);
    let [client_percent, server_percent] = plan.medians(|| {
        let (began, before) = (Instant::now(), processes.map(cpu_seconds));
        std::thread::sleep(TTL / 3);
        let (seconds, after) = (began.elapsed().as_secs_f64(), processes.map(cpu_seconds));
        [0, 1].map(|place| (after[place] - before[place]) / seconds * 100.0)
    });
    let alive = server.ask::<Vec<String>>(0, "KEYS held:*").len();
    Cost { client_percent, server_percent, lost: count as f64 - alive as f64 }
}

fn cpu_seconds(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let user_and_system = status.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

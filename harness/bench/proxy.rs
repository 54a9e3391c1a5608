//! Round trips through the embedded proxy and through Toxiproxy.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use lockstorm_model::scenario::{Direction, FaultKind};
use lockstorm_proxy::{Proxy, Traffic};
use serde_json::json;

use crate::support::own_redis::reserve_port;
use crate::support::processes::Started;
use crate::support::{Sandbox, eventually};
use crate::table::Target::AtMost;
use crate::table::{self, judge, show};
use crate::{Plan, block_on, median, server};

const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";

fn median_us(plan: Plan, mut sample: impl FnMut() -> Duration) -> f64 {
    let ends = Instant::now() + plan.time(250);
    median(std::iter::from_fn(|| (Instant::now() < ends).then(|| sample().as_secs_f64() * 1e6)))
}

/// The median PING, on one blocking connection.
fn round_trip_us(plan: Plan, address: &str) -> f64 {
    let mut stream = eventually("a listener", || TcpStream::connect(address).ok());
    stream.set_nodelay(true).unwrap();
    median_us(plan, || {
        let (began, mut reply) = (Instant::now(), [0; 7]);
        stream.write_all(PING).unwrap();
        stream.read_exact(&mut reply).unwrap();
        assert_eq!(&reply, b"+PONG\r\n");
        began.elapsed()
    })
}

/// Measures through an embedded link to `upstream` with `delay` each way. Zero is a link with no fault.
pub fn through_a_link<T>(upstream: &str, delay: Duration, measure: impl FnOnce(&str) -> T) -> T {
    block_on(async {
        let proxy = Proxy::embedded(1).unwrap();
        let links = [proxy.open(upstream, Traffic::Commands).await.unwrap()];
        if !delay.is_zero() {
            let (jitter, direction) = (Duration::ZERO, Direction::Both);
            let latency = FaultKind::Latency { delay, jitter, direction };
            drop(proxy.inject(&links, latency).await.unwrap());
        }
        measure(&links[0].address.to_string())
    })
}

pub fn delayed_round_trip_us(plan: Plan, delay: Duration) -> f64 {
    let (server, _) = server::start();
    through_a_link(&server.address(), delay, |link| round_trip_us(plan, link))
}

/// The median time from a write to `address` until `listener` has read it. The writer rests first.
fn one_way_us(plan: Plan, address: &str, listener: &TcpListener, rest: Duration) -> f64 {
    let mut writer = TcpStream::connect(address).unwrap();
    writer.set_nodelay(true).unwrap();
    let (mut reader, _) = listener.accept().unwrap();
    let (arrivals, arrived) = std::sync::mpsc::sync_channel(1);
    std::thread::spawn(move || {
        while reader.read_exact(&mut [0; PING.len()]).is_ok() {
            arrivals.send(Instant::now()).unwrap();
        }
    });
    median_us(plan, || {
        std::thread::sleep(rest);
        let began = Instant::now();
        writer.write_all(PING).unwrap();
        arrived.recv().unwrap() - began
    })
}

/// What the proxy takes beyond `delay`, one way, over a direct write to a reader that has been idle
/// as long. That reader is slow to wake, which it would also be at the end of a real link.
fn own_lateness_us(plan: Plan, delay: Duration) -> f64 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let delayed_us =
        through_a_link(&address, delay, |link| one_way_us(plan, link, &listener, Duration::ZERO));
    delayed_us - delay.as_secs_f64() * 1e6 - one_way_us(plan, &address, &listener, delay)
}

pub fn added_latency(plan: Plan) {
    let ((server, _), sandbox, (_reserved, port)) =
        (server::start(), Sandbox::new(), reserve_port());
    let listen = format!("127.0.0.1:{port}");
    let proxies =
        json!([{"name": "redis", "listen": listen, "upstream": server.address(), "enabled": true}]);
    sandbox.write("proxies.json", proxies.to_string());
    let mut command = Command::new("toxiproxy-server");
    command.args(["-host", "127.0.0.1", "-port", "0", "-config"]).arg(sandbox.path("proxies.json"));
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let _toxiproxy = Started::new(&mut command);

    // Many short rounds, because the machine's speed drifts by more than the margin within a second.
    let plan = Plan { rounds: plan.rounds * 10, divisor: plan.divisor * 3 };
    let [direct, embedded, toxiproxy] = plan.medians(|| {
        [
            round_trip_us(plan, &server.address()),
            through_a_link(&server.address(), Duration::ZERO, |link| round_trip_us(plan, link)),
            round_trip_us(plan, &listen),
        ]
    });
    table::figures();
    show("A direct PING, µs", direct);
    show("The embedded proxy adds, µs", embedded - direct);
    show("Toxiproxy adds, µs", toxiproxy - direct);
    judge("The first over the second", (embedded - direct) / (toxiproxy - direct), AtMost(0.5));
}

pub fn delays(plan: Plan) {
    table::figures();
    for asked_us in [200_u32, 500, 1000, 10_000] {
        let (asked, delay) = (f64::from(asked_us), Duration::from_micros(asked_us.into()));
        let [delayed_us, prompt_us, own_us] = plan.medians(|| {
            [
                delayed_round_trip_us(plan, delay),
                delayed_round_trip_us(plan, Duration::ZERO),
                own_lateness_us(plan, delay),
            ]
        });
        let target = AtMost((asked * 0.02).max(100.0));
        let off_us = (delayed_us - prompt_us) / 2.0 - asked;
        show(&format!("A PING with {asked} µs each way, µs"), delayed_us);
        judge("Each way is off by, against a busy link with no fault, µs", off_us.abs(), target);
        judge(
            "One way is off by, against a direct write after as long a rest, µs",
            own_us.abs(),
            target,
        );
    }
}

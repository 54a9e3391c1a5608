//! Round trips through the embedded proxy and through Toxiproxy.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use lockstorm::proxy::{Proxy, Traffic};
use lockstorm_model::scenario::{Direction, FaultKind};
use serde_json::json;

use crate::support::own_redis::reserve_port;
use crate::support::{Sandbox, eventually};
use crate::table::Target::AtMost;
use crate::table::{self, judge, show};
use crate::{Plan, block_on, cycles, median};

/// The median PING, on one blocking connection.
fn round_trip_us(plan: Plan, address: &str) -> f64 {
    let mut stream = eventually("a listener", || TcpStream::connect(address).ok());
    stream.set_nodelay(true).unwrap();
    let ends = Instant::now() + plan.time(500);
    median(std::iter::from_fn(|| {
        let (began, mut reply) = (Instant::now(), [0; 7]);
        (began < ends).then(|| {
            stream.write_all(b"*1\r\n$4\r\nPING\r\n").unwrap();
            stream.read_exact(&mut reply).unwrap();
            assert_eq!(&reply, b"+PONG\r\n");
            began.elapsed().as_secs_f64() * 1e6
        })
    }))
}

/// Through the embedded proxy, with `delay` each way. Zero is a link with no fault.
pub fn delayed_round_trip_us(plan: Plan, delay: Duration) -> f64 {
    let (server, _) = cycles::redis();
    block_on(async {
        let proxy = Proxy::embedded(1).unwrap();
        let links = [proxy.open(&server.address(), Traffic::Commands).await.unwrap()];
        if !delay.is_zero() {
            let (jitter, direction) = (Duration::ZERO, Direction::Both);
            let latency = FaultKind::Latency { delay, jitter, direction };
            drop(proxy.inject(&links, latency).await.unwrap());
        }
        round_trip_us(plan, &links[0].address.to_string())
    })
}

struct Toxiproxy(Child);

impl Drop for Toxiproxy {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn added_latency(plan: Plan) {
    let ((server, _), sandbox, (_reserved, port)) =
        (cycles::redis(), Sandbox::new(), reserve_port());
    let listen = format!("127.0.0.1:{port}");
    let proxies =
        json!([{"name": "redis", "listen": listen, "upstream": server.address(), "enabled": true}]);
    sandbox.write("proxies.json", proxies.to_string());
    let mut command = Command::new("toxiproxy-server");
    command.args(["-host", "127.0.0.1", "-port", "0", "-config"]).arg(sandbox.path("proxies.json"));
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let _toxiproxy = Toxiproxy(command.spawn().expect("put toxiproxy-server on PATH"));

    let [direct, embedded, toxiproxy] = plan.medians(|| {
        [
            round_trip_us(plan, &server.address()),
            delayed_round_trip_us(plan, Duration::ZERO),
            round_trip_us(plan, &listen),
        ]
    });
    table::figures();
    show("A direct PING, µs", direct);
    show("The embedded proxy adds, µs", embedded - direct);
    show("Toxiproxy adds, µs", toxiproxy - direct);
    judge("The first over the second", (embedded - direct) / (toxiproxy - direct), AtMost(0.5));
}

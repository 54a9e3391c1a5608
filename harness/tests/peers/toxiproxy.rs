//! `--toxiproxy`: whole runs through a real Toxiproxy.

use std::process::{Command, Stdio};

use serde_json::{Map, Value};

use crate::support::own_redis::reserve_port;
use crate::support::processes::Started;
use crate::support::{Sandbox, eventually};

const SLOW: &str = r#"
    duration = "1s"
    load = { workers = 1, clients = 1, hold = "1ms" }
    fault = [{ kind = "latency", delay = "20ms" }]
    gate.thresholds = ["wait_p50 >= 40ms"]
"#;

struct Toxiproxy {
    _process: Started,
    address: String,
}

impl Toxiproxy {
    fn start() -> Self {
        let (_reserved, port) = reserve_port();
        let mut command = Command::new("toxiproxy-server");
        command.args(["-host", "127.0.0.1", "-port", &port.to_string()]).stdout(Stdio::null());
        let server =
            Self { _process: Started::new(&mut command), address: format!("127.0.0.1:{port}") };
        eventually("Toxiproxy to answer", || server.proxies());
        server
    }

    fn proxies(&self) -> Option<Map<String, Value>> {
        reqwest::blocking::get(format!("http://{}/proxies", self.address)).ok()?.json().ok()
    }
}

#[test]
fn a_run_meets_its_fault_in_toxiproxy_and_leaves_no_proxy() {
    let toxiproxy = Toxiproxy::start();
    Sandbox::new().run(SLOW, &["--toxiproxy", &toxiproxy.address]).exits(0);
    assert_eq!(toxiproxy.proxies(), Some(Map::new()));
}

#[test]
fn a_killed_run_leaves_no_proxy() {
    let (toxiproxy, sandbox) = (Toxiproxy::start(), Sandbox::new());
    let run = sandbox.start(&SLOW.replace("1s", "50s"), &["--toxiproxy", &toxiproxy.address]);
    let is_slow = |proxy: &Value| proxy["toxics"][0]["attributes"]["latency"] == 20;
    eventually("the toxic", || toxiproxy.proxies()?.values().any(is_slow).then_some(()));
    drop(run);
    eventually("the proxies to go", || toxiproxy.proxies().filter(Map::is_empty));
}

#[test]
fn a_fault_that_toxiproxy_cannot_express_is_refused_before_any_variant_runs() {
    let (toxiproxy, sandbox) = (Toxiproxy::start(), Sandbox::new());
    let scenario = "variant = [{ name = 'fine' }, { name = 'last', fault = [{ kind = 'reset' }] }]";
    let finished = sandbox.run(scenario, &["--toxiproxy", &toxiproxy.address]);
    finished.exits(2).says("variant last: Toxiproxy cannot apply `reset`");
    assert!(!sandbox.path("out").exists());
}

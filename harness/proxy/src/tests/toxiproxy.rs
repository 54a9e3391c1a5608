//! What only the Toxiproxy back end does, against a real `toxiproxy-server`.

use std::process::Command;
use std::time::Duration;

use lockstorm_model::scenario::Direction::{Both, Replies};
use lockstorm_model::scenario::{CommandAction, FaultKind, Operation};
use lockstorm_test_redis::{Server, reserve_port};
use serde_json::{Value, json};

use super::fixture::{Client, Fixture, latency, on, partition};
use super::tls::secure_server;
use crate::{Proxy, Traffic, remove_from_toxiproxy};

const INSTALL: &str = "go install github.com/Shopify/toxiproxy/v2/cmd/server@v2.11.0, \
                       then put `server` on PATH as toxiproxy-server";

fn start() -> Server {
    let ((reserved, port), mut command) = (reserve_port(), Command::new("toxiproxy-server"));
    command.args(["-host", "127.0.0.1", "-port", &port.to_string()]);
    Server::other(reserved, command)
        .unwrap_or_else(|error| panic!("toxiproxy-server: {error}. Install it: {INSTALL}"))
}

async fn proxy(server: &Server, run_id: &str) -> Proxy {
    Proxy::toxiproxy(&server.address().to_string(), run_id).await.unwrap()
}

pub async fn fixture() -> (Server, Fixture) {
    let server = start();
    let fixture = Fixture::new(proxy(&server, "run").await).await;
    (server, fixture)
}

async fn get(server: &Server, path: &str) -> Value {
    reqwest::get(format!("http://{}/{path}", server.address())).await.unwrap().json().await.unwrap()
}

async fn post(server: &Server, path: &str, body: Value) {
    let request = reqwest::Client::new().post(format!("http://{}/{path}", server.address()));
    request.json(&body).send().await.unwrap().error_for_status().unwrap();
}

async fn names(server: &Server) -> Vec<String> {
    get(server, "proxies").await.as_object().unwrap().keys().cloned().collect()
}

#[tokio::test]
async fn toxiproxy_itself_applies_the_fault_and_a_heal_leaves_no_toxic() {
    let (server, fixture) = fixture().await;
    let fault = fixture.inject(latency(Duration::from_millis(7), Replies)).await;
    let toxics = get(&server, "proxies/lockstorm-run-0/toxics").await;
    assert_eq!(toxics[0]["stream"], "downstream");
    assert_eq!(toxics[0]["attributes"], json!({"latency": 7, "jitter": 0}));
    assert!(fixture.link.shared.conditions().effects.is_empty());
    fixture.heal(fault).await;
    assert_eq!(get(&server, "proxies/lockstorm-run-0/toxics").await, json!([]));
}

#[tokio::test]
async fn closing_dropping_and_cleaning_up_each_remove_only_that_runs_proxies() {
    let (server, fixture) = fixture().await;
    let upstream = fixture.redis.address().to_string();
    post(
        &server,
        "proxies",
        json!({"name": "theirs", "listen": "127.0.0.1:0", "upstream": upstream}),
    )
    .await;
    let toxic = json!({"type": "latency", "attributes": {"latency": -1}});
    post(&server, "proxies/theirs/toxics", toxic).await;
    let (dropped, killed) = (proxy(&server, "run-1").await, proxy(&server, "killed").await);
    for proxy in [&dropped, &killed] {
        proxy.open(&upstream, Traffic::Opaque).await.unwrap();
    }

    fixture.proxy.close().await.unwrap();
    assert_eq!(names(&server).await, ["lockstorm-killed-0", "lockstorm-run-1-0", "theirs"]);
    drop(dropped);
    assert_eq!(names(&server).await, ["lockstorm-killed-0", "theirs"]);
    remove_from_toxiproxy(&server.address().to_string(), "killed").unwrap();
    assert_eq!(names(&server).await, ["theirs"]);
    assert_eq!(get(&server, "proxies/theirs/toxics").await[0]["attributes"]["latency"], -1);
}

#[tokio::test]
async fn what_it_cannot_express_is_refused_by_name() {
    let server = start();
    let proxy = proxy(&server, "run").await;
    for kind in [
        latency(Duration::from_micros(1_500), Both),
        FaultKind::Bandwidth { bytes_per_second: 1_024, direction: Both },
        FaultKind::Reset,
        on(Operation::Acquire, CommandAction::DropReply { close: true }),
    ] {
        let refusal = proxy.supports(kind).unwrap_err();
        assert!(
            refusal.contains(&format!("Toxiproxy cannot apply `{}`", kind.name())),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_fault_that_somebody_else_removed_is_an_error() {
    let (server, fixture) = fixture().await;
    let fault = fixture.inject(partition(Both)).await;
    post(&server, "reset", json!({})).await;
    assert!(format!("{:#}", fixture.proxy.heal(fault).await.unwrap_err()).contains("404"));
}

#[tokio::test]
async fn a_toxiproxy_that_dies_gives_errors_and_no_panic() {
    let (mut server, fixture) = fixture().await;
    let fault = fixture.inject(partition(Both)).await;
    server.kill();
    let links = [fixture.link.clone()];
    let errors = [
        fixture.proxy.inject(&links, partition(Both)).await.unwrap_err(),
        fixture.proxy.inject(&links, FaultKind::Refuse).await.unwrap_err(),
        fixture
            .proxy
            .open(&fixture.redis.address().to_string(), Traffic::Opaque)
            .await
            .unwrap_err(),
        fixture.proxy.heal(fault).await.unwrap_err(),
        fixture.proxy.close().await.unwrap_err(),
    ];
    for error in errors {
        assert!(error.to_string().contains("Toxiproxy"), "{error:#}");
    }
}

#[tokio::test]
async fn a_wrong_address_is_named() {
    let (silent, _) = reserve_port();
    let redis = Server::redis("redis-server", "", &[]);
    for address in
        [silent.local_addr().unwrap().to_string(), redis.address().to_string(), "8474".into()]
    {
        let error = Proxy::toxiproxy(&address, "run").await.err().unwrap().to_string();
        assert!(error.contains(&address) && error.contains("Toxiproxy"), "{error}");
    }
}

#[tokio::test]
async fn tls_passes_through_it() {
    let server = start();
    let proxy = proxy(&server, "run").await;
    let (redis, trust, _folder) = secure_server();
    let localhost = trust.identity("localhost").unwrap();
    let link =
        proxy.open_tls(&redis.address().to_string(), Traffic::Commands, &localhost).await.unwrap();
    assert_eq!(Client::connect(link.address).await.call("PING").await, "+PONG");
}

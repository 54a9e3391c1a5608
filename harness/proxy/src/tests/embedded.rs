//! What the embedded proxy does to connections, beyond what every back end does.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use lockstorm_model::scenario::Direction::{Both, Replies, Requests};
use lockstorm_model::scenario::ErrorKind as RedisError;
use lockstorm_model::scenario::{CommandAction, FaultKind, Operation};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::fixture::{Client, Fixture, QUIET, encode, eventually, latency, on, partition};
use crate::{Proxy, Traffic};

#[tokio::test]
async fn a_delay_below_a_millisecond_is_applied() {
    let fixture = Fixture::embedded().await;
    let mut client = fixture.client().await;
    let _fault = fixture.inject(latency(Duration::from_micros(400), Both)).await;
    for _ in 0..50 {
        let start = Instant::now();
        client.call("PING").await;
        assert!(start.elapsed() >= Duration::from_micros(800));
    }
}

#[tokio::test]
async fn a_reset_is_a_real_one_on_both_sides_and_spares_later_connections() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = Proxy::embedded(1).unwrap();
    let link =
        proxy.open(&server.local_addr().unwrap().to_string(), Traffic::Opaque).await.unwrap();
    let mut client = Client::connect(link.address).await;
    client.stream.write_u8(1).await.unwrap();
    let (mut far_end, _) = server.accept().await.unwrap();
    far_end.read_u8().await.unwrap();

    let fault = proxy.inject(std::slice::from_ref(&link), FaultKind::Reset).await.unwrap();
    assert_eq!(client.next().await, Err(ErrorKind::ConnectionReset));
    assert_eq!(far_end.read_u8().await.unwrap_err().kind(), ErrorKind::ConnectionReset);

    Client::connect(link.address).await.stream.write_u8(2).await.unwrap();
    assert_eq!(server.accept().await.unwrap().0.read_u8().await.unwrap(), 2);
    assert_eq!(proxy.heal(fault).await.unwrap(), 1);
}

#[tokio::test]
async fn a_refusal_is_a_real_one_and_the_link_keeps_its_port() {
    let fixture = Fixture::embedded().await;
    for _ in 0..3 {
        let fault = fixture.inject(FaultKind::Refuse).await;
        let refused = Client::try_connect(fixture.link.address).await.err().unwrap();
        assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
        let intruder = tokio::net::TcpSocket::new_v4().unwrap();
        assert_eq!(intruder.bind(fixture.link.address).unwrap_err().kind(), ErrorKind::AddrInUse);
        fixture.heal(fault).await;
        fixture.client().await;
    }
}

#[tokio::test]
async fn a_partition_holds_new_connections_in_either_direction() {
    let mut fixture = Fixture::embedded().await;
    for direction in [Requests, Replies] {
        fixture.until_server_connections(0).await;
        let fault = fixture.inject(partition(direction)).await;
        let mut client = Client::connect(fixture.link.address).await;
        client.send("PING").await;
        assert!(client.hears_nothing().await);
        assert_eq!(fixture.server_connections().await, 0);
        assert_eq!(fixture.heal(fault).await, 1);
        assert_eq!(client.reply().await, "+PONG");
    }
}

#[tokio::test]
async fn a_partition_holds_closes() {
    let mut fixture = Fixture::embedded().await;
    let (leaving, mut staying) = (fixture.client().await, fixture.client().await);
    let fault = fixture.inject(partition(Both)).await;
    drop(leaving);
    tokio::time::sleep(QUIET).await;
    assert_eq!(fixture.direct.call("CLIENT KILL TYPE normal").await, ":2");
    assert!(staying.hears_nothing().await);
    fixture.heal(fault).await;
    assert_eq!(staying.next().await, Err(ErrorKind::UnexpectedEof));
}

#[tokio::test]
async fn a_request_from_a_client_that_was_reset_still_arrives() {
    let mut fixture = Fixture::embedded().await;
    let mut client = fixture.client().await;
    let fault = fixture.inject(partition(Both)).await;
    client.send("SET key 1").await;
    client.stream.set_zero_linger().unwrap();
    drop(client);
    tokio::time::sleep(QUIET).await;
    fixture.heal(fault).await;
    fixture.until_server_has("key").await;
    fixture.until_server_connections(0).await;
}

#[tokio::test]
async fn a_full_link_pushes_back_and_loses_nothing() {
    let mut fixture = Fixture::embedded().await;
    let mut client = fixture.client().await;
    let fault = fixture.inject(partition(Requests)).await;
    let command = encode(&format!("APPEND key {}", "x".repeat(100_000)));
    let mut sent = 0;
    while let Ok(count) =
        timeout(QUIET, client.stream.write(&command[sent % command.len()..])).await
    {
        sent += count.unwrap();
        assert!(sent < 100 << 20, "the proxy never pushed back");
    }
    fixture.heal(fault).await;
    client.stream.write_all(&command[sent % command.len()..]).await.unwrap();
    let commands = sent / command.len() + 1;
    client.replies(commands).await;
    assert_eq!(fixture.direct.call("STRLEN key").await, format!(":{}", commands * 100_000));
}

#[tokio::test]
async fn a_server_that_is_down_resets_the_client_and_the_link_says_why() {
    let mut fixture = Fixture::embedded().await;
    fixture.redis.kill();
    let ended = match Client::try_connect(fixture.link.address).await {
        Ok(mut client) => client.next().await.unwrap_err(),
        Err(error) => error.kind(),
    };
    assert_eq!(ended, ErrorKind::ConnectionReset);
    assert!(fixture.proxy.failure(&fixture.link).unwrap().contains("refused"));
}

#[tokio::test]
async fn what_is_not_resp_passes() {
    let fixture = Fixture::embedded().await;
    let mut client = fixture.client().await;
    client.stream.write_all(b"ECHO inline\r\n").await.unwrap();
    assert_eq!(client.reply().await, "$6 inline");
    assert_eq!(client.call("PING").await, "+PONG");
}

#[tokio::test]
async fn dropping_the_proxy_ends_its_connections_and_ports() {
    let fixture = Fixture::embedded().await;
    let mut client = fixture.client().await;
    drop(fixture.proxy);
    assert!(client.next().await.is_err());
    eventually("the port closes", async || {
        Client::try_connect(fixture.link.address).await.is_err()
    })
    .await;
}

#[tokio::test]
async fn traffic_flows_while_the_callers_thread_is_blocked() {
    let fixture = Fixture::embedded().await;
    let client = redis::Client::open(format!("redis://{}", fixture.link.address)).unwrap();
    let reply: String = redis::cmd("PING").query(&mut client.get_connection().unwrap()).unwrap();
    assert_eq!(reply, "PONG");
}

#[tokio::test]
async fn what_cannot_be_done_is_refused_by_name() {
    let fixture = Fixture::embedded().await;
    let refusal = async |kind| {
        fixture
            .proxy
            .inject(std::slice::from_ref(&fixture.link), kind)
            .await
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(FaultKind::Pause).await.contains("`pause`"));
    assert!(
        refusal(on(Operation::Renew, CommandAction::ErrorReply(RedisError::Err)))
            .await
            .contains("`renew`")
    );
    let stopped = FaultKind::Bandwidth { bytes_per_second: 0, direction: Both };
    assert!(refusal(stopped).await.contains("`bandwidth`"));
    let error =
        fixture.proxy.open("redis://:secret@127.0.0.1:1", Traffic::Opaque).await.unwrap_err();
    assert_eq!(format!("{error:#}"), "a server's address must be host:port");
}

#[cfg(not(feature = "toxiproxy"))]
#[tokio::test]
async fn asking_for_toxiproxy_without_the_feature_gives_the_install_line() {
    let error = Proxy::toxiproxy("127.0.0.1:0", "run").await.err().unwrap();
    assert!(error.to_string().contains("--features toxiproxy"));
}

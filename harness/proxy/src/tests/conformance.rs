//! What every back end must do, seen from the client's side and from the server's.

use std::time::{Duration, Instant};

use lockstorm_model::scenario::Direction::{Both, Replies, Requests};
use lockstorm_model::scenario::FaultKind;
use tokio::io::AsyncWriteExt;

use super::fixture::{Client, Fixture, HOUR, encode, latency, partition};
use crate::Traffic;

const DELAY: Duration = Duration::from_millis(100);

/// Makes each claim a test for each back end.
macro_rules! claims {
    ($(async fn $name:ident($fixture:ident) $body:block)*) => {
        $(async fn $name($fixture: &mut Fixture) $body)*

        mod embedded {
            $(#[tokio::test]
            async fn $name() {
                super::$name(&mut super::Fixture::embedded().await).await;
            })*
        }

        #[cfg(feature = "toxiproxy")]
        mod toxiproxy {
            $(#[tokio::test]
            async fn $name() {
                let (_server, mut fixture) = crate::tests::toxiproxy::fixture().await;
                super::$name(&mut fixture).await;
                fixture.proxy.close().await.unwrap();
            })*
        }
    };
}

async fn round_trip(client: &mut Client) -> Duration {
    let start = Instant::now();
    assert_eq!(client.call("PING").await, "+PONG");
    start.elapsed()
}

claims! {
    async fn a_link_carries_commands_and_counts_them(fixture) {
        let mut client = fixture.client().await;
        client.send("SET key 1; INCR key; GET key").await;
        assert_eq!(client.replies(3).await, ["+OK", ":2", "$1 2"]);
        let opaque = fixture.another_link(Traffic::Opaque).await;
        assert_eq!(Client::connect(opaque.address).await.call("INCR key").await, ":3");
        assert_eq!(fixture.proxy.commands(), 4);
        assert_eq!(fixture.proxy.connections(&fixture.link), 1);
        assert_eq!(fixture.proxy.connections(&opaque), 1);
    }

    async fn latency_is_added_in_each_direction_and_latencies_add_up(fixture) {
        let mut client = fixture.client().await;
        let first = fixture.inject(latency(DELAY, Both)).await;
        assert!(round_trip(&mut client).await >= 2 * DELAY);
        let second = fixture.inject(latency(DELAY, Replies)).await;
        assert!(round_trip(&mut client).await >= 3 * DELAY);
        assert_eq!(fixture.heal(first).await, 4);
        assert!(round_trip(&mut client).await >= DELAY);
        assert!(fixture.heal(second).await >= 2);
    }

    async fn latency_on_replies_lets_the_command_run_and_a_heal_frees_the_reply(fixture) {
        let mut client = fixture.client().await;
        let fault = fixture.inject(latency(HOUR, Replies)).await;
        client.send("SET key 1").await;
        fixture.until_server_has("key").await;
        assert!(client.hears_nothing().await);
        assert!(fixture.heal(fault).await > 0);
        assert_eq!(client.reply().await, "+OK");
    }

    async fn jitter_keeps_order_and_a_delay_is_no_stall(fixture) {
        let mut client = fixture.client().await;
        let delay = 4 * DELAY;
        let _fault = fixture.inject(FaultKind::Latency { delay, jitter: DELAY, direction: Both }).await;
        // One after another, these would take far longer than anyone waits.
        for _ in 0..100 {
            client.send("INCR key").await;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let replies = tokio::time::timeout(super::fixture::PATIENCE, client.replies(100)).await.unwrap();
        assert_eq!(replies, (1..=100).map(|count| format!(":{count}")).collect::<Vec<_>>());
    }

    async fn a_partition_holds_a_request_and_delivers_it_on_heal(fixture) {
        let mut client = fixture.client().await;
        let fault = fixture.inject(partition(Requests)).await;
        client.send("SET key 1").await;
        assert!(client.hears_nothing().await);
        assert!(!fixture.server_has("key").await);
        assert_eq!(fixture.heal(fault).await, 1);
        assert_eq!(client.reply().await, "+OK");
        assert_eq!(client.call("GET key").await, "$1 1");
    }

    async fn a_partition_of_replies_lets_the_command_run(fixture) {
        let mut client = fixture.client().await;
        let fault = fixture.inject(partition(Replies)).await;
        client.send("SET key 1").await;
        fixture.until_server_has("key").await;
        assert!(client.hears_nothing().await);
        assert_eq!(fixture.heal(fault).await, 1);
        assert_eq!(client.reply().await, "+OK");
    }

    async fn a_request_from_a_client_that_has_since_closed_still_arrives(fixture) {
        let mut old = fixture.client().await;
        let fault = fixture.inject(partition(Both)).await;
        let mut new = Client::connect(fixture.link.address).await;
        old.send("SET old 1").await;
        new.send("SET new 1").await;
        assert!(new.hears_nothing().await);
        drop((old, new));
        tokio::time::sleep(super::fixture::QUIET).await;
        assert_eq!(fixture.direct.call("EXISTS old new").await, ":0");
        fixture.heal(fault).await;
        fixture.until_server_has("old").await;
        fixture.until_server_has("new").await;
        fixture.until_server_connections(0).await;
    }

    async fn a_partition_outlasts_the_faults_that_overlap_it(fixture) {
        let mut client = fixture.client().await;
        let first = fixture.inject(partition(Both)).await;
        client.send("SET early 1").await;
        assert!(client.hears_nothing().await);
        let slow = fixture.inject(latency(DELAY, Both)).await;
        let second = fixture.inject(partition(Both)).await;
        fixture.heal(first).await;
        fixture.heal(slow).await;
        assert!(client.hears_nothing().await);
        assert!(!fixture.server_has("early").await);
        fixture.heal(second).await;
        assert_eq!(client.reply().await, "+OK");
    }

    async fn a_fault_spares_other_links_and_without_traffic_touches_nothing(fixture) {
        let other = fixture.another_link(Traffic::Commands).await;
        let fault = fixture.inject(partition(Both)).await;
        assert_eq!(Client::connect(other.address).await.call("PING").await, "+PONG");
        assert_eq!(fixture.heal(fault).await, 0);
    }

    async fn bandwidth_throttles_until_it_heals(fixture) {
        let mut client = fixture.client().await;
        let throttle = |bytes_per_second| FaultKind::Bandwidth { bytes_per_second, direction: Requests };
        let fault = fixture.inject(throttle(50_000)).await;
        let start = Instant::now();
        assert_eq!(client.call(&format!("SET key {}", "x".repeat(20_000))).await, "+OK");
        assert!(start.elapsed() >= Duration::from_millis(380));
        assert!(fixture.heal(fault).await > 0);

        let fault = fixture.inject(throttle(1_000)).await;
        client.send(&format!("SET large {}", "x".repeat(100_000))).await;
        assert!(client.hears_nothing().await);
        assert!(!fixture.server_has("large").await);
        fixture.heal(fault).await;
        assert_eq!(client.reply().await, "+OK");
    }

    async fn refuse_ends_open_connections_and_lets_no_new_one_through(fixture) {
        let mut open = fixture.client().await;
        let first = fixture.inject(FaultKind::Refuse).await;
        assert!(open.next().await.is_err());
        fixture.until_server_connections(0).await;
        let second = fixture.inject(FaultKind::Refuse).await;
        assert_eq!(fixture.heal(first).await, 1);
        if let Ok(mut new) = Client::try_connect(fixture.link.address).await {
            let _ = new.stream.write_all(&encode("SET key 1")).await;
            assert!(new.next().await.is_err());
        }
        fixture.heal(second).await;
        assert_eq!(fixture.client().await.call("EXISTS key").await, ":0");
    }

    async fn a_close_by_either_side_reaches_the_other(fixture) {
        drop(fixture.client().await);
        fixture.until_server_connections(0).await;
        let mut client = fixture.client().await;
        assert_eq!(fixture.direct.call("CLIENT KILL TYPE normal").await, ":1");
        assert!(client.next().await.is_err());
    }
}

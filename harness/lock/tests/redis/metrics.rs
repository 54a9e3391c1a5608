//! The `prometheus` feature.

use lockstorm_lock::{Metrics, Options};
use prometheus::{Registry, TextEncoder};

use crate::support::*;

#[tokio::test]
async fn every_series_starts_at_zero_and_counts_what_happened() {
    let (server, registry) = (Server::start(), Registry::new());
    let locks =
        server.builder().observer(Metrics::register(&registry).unwrap()).connect().await.unwrap();
    let assert_shows = |lines: &[&str]| {
        let page = TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        lines.iter().for_each(|line| {
            assert!(page.contains(&format!("\nlockstorm_{line}\n")), "{line} in {page}")
        });
    };
    assert_shows(&[
        "attempts_total{outcome=\"error\"} 0",
        "losses_total 0",
        "renewal_margin_seconds_count 0",
    ]);

    let guard = hold(&locks, "job").await;
    try_now(&locks, "job").await.unwrap_err();
    let mut waiting = Box::pin(locks.lock("job", Options::default()));
    tokio::time::timeout(ms(1), &mut waiting).await.unwrap_err();
    assert_shows(&["waiters 1", "holders 1"]);

    drop(waiting);
    guard.extend(ms(60_000)).await.unwrap();
    server.run("DEL job");
    guard.release().await.unwrap_err();
    assert_shows(&[
        "attempts_total{outcome=\"acquired\"} 1",
        "attempts_total{outcome=\"refused\"} 1",
        "attempts_total{outcome=\"cancelled\"} 1",
        "waiters 0",
        "holders 0",
        "wait_seconds_count 3",
        "hold_seconds_count 1",
        "renewals_total 1",
        "renewal_margin_seconds_count 1",
        "losses_total 1",
    ]);
}

#[tokio::test]
async fn a_primary_that_grants_without_its_replica_is_counted_until_the_client_has_gone() {
    let (primary, registry) = (Server::start(), Registry::new());
    let mut replica = replica_of(&primary).await;
    let locks = primary.builder().observer(Metrics::register(&registry).unwrap()).connect().await;
    let shows = |count: u32| {
        let page = TextEncoder::new().encode_to_string(&registry.gather()).unwrap();
        page.contains(&format!("\nlockstorm_unreplicated_primaries {count}\n"))
    };
    assert!(shows(0));
    replica.kill();
    until("it is counted", || shows(1)).await;
    drop(locks);
    until("it no longer is", || shows(0)).await;
}

//! The lock library's own metrics, which name no run, on the contention dashboard and in alerts.

use std::collections::BTreeSet;
use std::time::Duration;

use lockstorm_lock::{Event, Metrics, Observer};
use prometheus::{Registry, TextEncoder};

use super::dashboard::{Chosen, Dashboard};
use super::prometheus::Stack;
use crate::support::metrics::scraped_run;
use crate::support::{eventually, serve_http};

fn page(registry: &Registry) -> String {
    TextEncoder::new().encode_to_string(&registry.gather()).unwrap()
}

/// Serves the library's metrics. Between two scrapes one hold is renewed late, then lost.
fn serve_troubled_service(address: &str) {
    let registry = Registry::new();
    let metrics = Metrics::register(&registry).unwrap();
    let scrape = async move || {
        let (page, length) = (page(&registry), Duration::from_millis(20));
        for event in [
            Event::Waiting,
            Event::Acquired { waited: length },
            Event::Renewed { margin: length },
            Event::Lost,
            Event::Released { held: length },
        ] {
            metrics.observe("order:17", event);
        }
        page
    };
    serve_http(address, axum::Router::new().route("/metrics", axum::routing::get(scrape)));
}

#[test]
fn a_service_fills_the_first_row_of_the_contention_dashboard_and_raises_alerts() {
    let stack = Stack::with_prometheus();
    serve_troubled_service(&stack.moved("127.0.0.1:9464"));
    let alerts = eventually("two alerts", || {
        Some(stack.query("ALERTS{alertstate='firing'}")).filter(|alerts| alerts.len() >= 2)
    });
    let names = alerts.iter().map(|alert| alert["metric"]["alertname"].as_str().unwrap());
    assert_eq!(names.collect::<BTreeSet<_>>(), ["LockLost", "LockRenewalsLate"].into());
    stack.await_scrape();

    let contention = Dashboard::named("lockstorm-contention");
    let first_row = contention.panels()[1..].iter().take_while(|panel| panel["type"] != "row");
    assert_eq!(first_row.clone().count(), 9);
    first_row.for_each(|panel| contention.assert_panel_full(&stack, panel, &Chosen(None)));
}

#[test]
fn the_harness_exports_every_metric_that_the_library_has_on_locks_with_the_same_buckets() {
    let registry = Registry::new();
    Metrics::register(&registry).unwrap();
    let (_, pages) = scraped_run("duration = '100ms'", &[]);
    // A line without the harness's own labels. Every value is zero.
    let shape = |line: &str| {
        let words = line.split(['{', ',', '}', ' ']).filter(|word| !word.is_empty());
        let own =
            |word: &&str| ["run=", "scenario=", "variant="].iter().any(|it| word.starts_with(it));
        words.filter(|word| !own(word)).collect::<Vec<_>>().join(" ")
    };
    let exported: BTreeSet<String> = pages[0].lines().map(shape).collect();
    // That one is about the library's servers, of which a driver reports nothing.
    for line in page(&registry).lines().filter(|line| !line.contains("unreplicated_primaries")) {
        assert!(exported.contains(&shape(line)), "{line}");
    }
}

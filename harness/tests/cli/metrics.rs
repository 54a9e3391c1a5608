//! `--metrics` and `--remote-write`, as far as they can be tried without Prometheus.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;

use crate::comparing::{STEADY, with_baseline};
use crate::support::metrics::{CHAOS, Samples, judged, parse, scraped_run};
use crate::support::{Finished, Sandbox, serve_http};

const BRIEF: &str = "duration = '200ms'\nload.hold = '1ms'";

#[test]
fn every_series_starts_at_zero_moves_during_the_run_and_ends_at_the_result() {
    let (finished, pages) = scraped_run(CHAOS, &[]);
    let scrapes: Vec<Samples> = pages.iter().map(|page| parse(page)).collect();
    let (first, last) = (&scrapes[0], scrapes.last().unwrap());

    assert!(first.0.iter().all(|(_, value)| *value == 0.0), "{}", pages[0]);
    let labels =
        |samples: &Samples| samples.0.iter().map(|(labels, _)| labels.clone()).collect::<Vec<_>>();
    assert_eq!(labels(first), labels(last));

    let paused = [("variant", "paused")];
    assert!(scrapes.iter().any(|scrape| {
        ["running", "faults_active", "waiters", "holders", "attempts_total"]
            .iter()
            .all(|name| scrape.sum(name, &paused) > 0.0)
    }));

    last.assert_equal_to(&judged(&finished));
    for name in ["violations_total", "renewals_total", "dropped_arrivals_total"] {
        assert!(last.sum(name, &[]) > 0.0, "{name}");
    }
}

#[test]
fn what_was_not_tested_is_a_series() {
    let scenario = "duration = '300ms'\nload = { workers = 1, clients = 2, hold = '20ms' }";
    let last = parse(scraped_run(scenario, &[]).1.last().unwrap());
    let untested = |name| last.sum("result_untested", &[("name", name)]);
    assert_eq!(["mutual_exclusion", "no_leak", "wait_p50"].map(untested), [0.0; 3]);
    assert_eq!(["exclusion_between_processes", "bounded_wait", "hold_p99"].map(untested), [1.0; 3]);
}

#[test]
fn repetitions_that_run_at_once_add_up_under_the_name_of_their_folder() {
    let (finished, pages) = scraped_run(BRIEF, &["--repeat", "3", "--jobs", "2"]);
    let last = parse(pages.last().unwrap());
    last.assert_equal_to(&judged(&finished));
    finished.says(&format!("Saved in lockstorm-runs/{}", last.0[0].0["run"]));
}

#[test]
fn a_regression_from_the_baseline_is_in_the_verdict() {
    let earlier = with_baseline("3");
    let baseline = format!("--baseline={}", earlier.path("base").display());
    let slower = [&baseline, "--set=load.hold=800ms", "--allow-different=load.hold,redis.proxy"];
    let (finished, pages) = scraped_run(STEADY, &slower);
    assert_eq!(finished.exits(1).variants()[0]["verdict"], "pass");
    let last = parse(pages.last().unwrap());
    assert_eq!(last.sum("verdict", &[("verdict", "fail")]), 1.0);
    assert_eq!(last.sum("verdict", &[]), 1.0);
}

#[test]
fn killed_workers_and_work_that_goes_wrong_add_up() {
    let scenario = r#"
        duration = "2s"
        lock = { expiry = "lease", ttl = "100ms" }
        load = { workers = 2, clients = 2, hold = "10ms", fail_ratio = 0.4, forget_ratio = 0.4 }
        fault = [{ kind = "crash", target = "holder", at = "300ms", for = "200ms" }]
        gate.tolerate = ["mutual_exclusion", "no_lost_update", "rising_tokens", "loss_reported"]
    "#;
    let (finished, pages) = scraped_run(scenario, &[]);
    let last = parse(pages.last().unwrap());
    last.assert_equal_to(&judged(&finished));
    assert!(last.sum("holds_total", &[("ending", "failed")]) > 0.0);
    assert!(last.sum("releases_total", &[("result", "kept")]) > 0.0);
}

#[test]
fn a_taken_port_is_refused_before_anything_starts() {
    let (sandbox, taken) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    sandbox
        .run(BRIEF, &["--metrics", &format!(":{}", address.port())])
        .exits(4)
        .says(&format!("cannot serve metrics on {address}"));
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_run_that_nobody_scrapes_says_so_and_goes_on() {
    let arguments = ["--metrics", "0", "--scrape-wait", "100ms"];
    Sandbox::new().run(BRIEF, &arguments).exits(0).says("No scrape came");
}

/// A receiver whose answer depends on how many requests came before. Returns its address, and each
/// request's headers, body and time.
fn receiver<T: IntoResponse + 'static>(
    answer: fn(usize) -> T,
) -> (String, Arc<Mutex<Vec<Request>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let receive = async move |headers: HeaderMap, body: Bytes| {
        let mut seen = seen.lock().unwrap();
        seen.push((headers, body, Instant::now()));
        answer(seen.len() - 1).into_response()
    };
    let routes = axum::Router::new().route("/api/v1/write", axum::routing::post(receive));
    (serve_http("127.0.0.1:0", routes), requests)
}

type Request = (HeaderMap, Bytes, Instant);

#[test]
fn a_batch_that_meets_a_passing_error_is_sent_again() {
    let (address, requests) = receiver(|earlier| match earlier {
        0 => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::NO_CONTENT,
    });
    let finished = Sandbox::new().run(BRIEF, &["--remote-write", &format!("http://{address}")]);
    assert!(!finished.exits(0).stderr.contains("warning"));
    let requests = requests.lock().unwrap();
    assert_eq!(requests[0].1, requests[1].1);
    assert_ne!(requests[1].1, requests[2].1);
}

#[test]
fn an_outage_of_seconds_loses_no_batch_and_the_backoff_keeps_growing() {
    let (address, requests) = receiver(|earlier| match earlier {
        0..5 => StatusCode::BAD_GATEWAY,
        _ => StatusCode::NO_CONTENT,
    });
    let finished = Sandbox::new().run(BRIEF, &["--remote-write", &format!("http://{address}")]);
    assert!(!finished.exits(0).says("502").stderr.contains("did not reach"));
    let requests = requests.lock().unwrap();
    assert_eq!(requests[0].1, requests[5].1);
    assert!(requests[5].2 - requests[4].2 >= Duration::from_millis(1600));
}

#[test]
fn a_receiver_is_left_alone_for_as_long_as_it_asks() {
    let (address, requests) = receiver(|earlier| match earlier {
        0 => (StatusCode::TOO_MANY_REQUESTS, [("Retry-After", "2")]),
        _ => (StatusCode::NO_CONTENT, [("Retry-After", "0")]),
    });
    Sandbox::new().run(BRIEF, &["--remote-write", &format!("http://{address}")]).exits(0);
    let requests = requests.lock().unwrap();
    assert!(requests[1].2 - requests[0].2 >= Duration::from_secs(2));
}

#[test]
fn headers_reach_the_receiver_and_no_output() {
    let (address, requests) = receiver(|_| StatusCode::FORBIDDEN);
    let (sandbox, url) = (Sandbox::new(), format!("http://{address}"));
    sandbox.write("scenario.toml", BRIEF);
    let mut command = sandbox.command(&["run", "scenario.toml", "--remote-write", &url]);
    let lines = "Authorization: Bearer s3cret\r\nX-Scope-OrgID:team\n";
    let refused = command.env("LOCKSTORM_REMOTE_WRITE_HEADER", lines).output().unwrap();
    assert!(!Finished::from(refused).exits(0).says("403").stderr.contains("s3cret"));
    let headers = requests.lock().unwrap()[0].0.clone();
    assert_eq!([&headers["authorization"], &headers["x-scope-orgid"]], ["Bearer s3cret", "team"]);

    for (user, header) in [("", "Bearer s3cret"), ("me:pw@", "Authorization: s3cret")] {
        let url = format!("http://{user}{address}");
        let flags = ["--remote-write", &url, "--remote-write-header", header];
        assert!(!Sandbox::new().run(BRIEF, &flags).exits(2).stderr.contains("s3cret"));
    }
}

#[test]
fn a_receiver_that_is_down_is_reported_and_leaves_the_verdict_alone() {
    // Bound and not listening, so the port refuses connections and nobody else can take it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/api/v1/write", closed.local_addr().unwrap());
    Sandbox::new()
        .run(BRIEF, &["--remote-write", &url])
        .exits(0)
        .says(&format!("cannot write metrics to {url}: Connection refused"))
        .says("batches of metrics did not reach");
}

#[test]
fn credentials_reach_the_receiver_and_no_output() {
    let (address, requests) = receiver(|_| StatusCode::UNAUTHORIZED);
    let url = format!("http://me:s3cret%2F@{address}/?token=s3cret");
    let refused = Sandbox::new().run(BRIEF, &["--remote-write", &url]).exits(0).says("401");
    assert!(!refused.stderr.contains("s3cret"), "{}", refused.stderr);
    let requests = requests.lock().unwrap();
    assert_eq!(requests[0].0["authorization"], "Basic bWU6czNjcmV0Lw==");
    assert_ne!(requests[0].1, requests[1].1, "a refusal is not retried");

    for url in ["me:s3cret@ADDRESS", "http://me:s3cret/@ADDRESS", "http://ADDRESS/s3cret@ADDRESS"] {
        let url = url.replace("ADDRESS", &address);
        let wrong = Sandbox::new().run(BRIEF, &["--remote-write", &url]).exits(2);
        assert!(!wrong.says("--remote-write: ").stderr.contains("s3cret"));
    }
}

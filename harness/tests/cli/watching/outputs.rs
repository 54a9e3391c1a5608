//! What a watch prints, saves and exports.

use std::fs;

use crate::support::application::{Application, server};
use crate::support::watching::{TRAFFIC_FOLDER, Watching};
use crate::support::{Finished, LOCKSTORM, Sandbox, eventually, serve_http};

const HOSTILE: &str = "<script>\"\u{1b}[2J\n'é:7";

#[test]
fn a_watch_is_saved_as_a_run_with_no_value_and_its_names_as_text() {
    let (server, url) = server();
    let watching = Watching::start(&url, &["--scenario", "seen.toml"]);
    let mut app = Application::of(&server);
    app.send::<()>(&["SET", "secret-card:1", &"secret".repeat(200_000)]);
    assert!(app.acquire("secret-cache:1", "secret-page", 60_000));
    app.outlive(HOSTILE);
    app.hold("order:1");

    let (finished, sandbox) = watching.stop();
    let finished =
        finished.exits(1).says("slows a busy server").says("had been granted the lock, at");
    let read = |name: &str| fs::read_to_string(sandbox.path(name)).unwrap();
    let history = format!("{:?}", Vec::from_iter(sandbox.events(TRAFFIC_FOLDER)));
    let [result, report, scenario] = ["out/result.json", "out/report.html", "seen.toml"].map(read);
    for text in [&finished.stdout, &finished.stderr, &history, &result, &report, &scenario] {
        assert!(!text.contains("secret") && !text.contains('\u{1b}'), "{text}");
    }
    assert!(
        report.contains("A holder outlived its lease once") && report.contains("&lt;script&gt;")
    );
    assert!(!report.contains("<script>"));
    assert_eq!(
        sandbox.lockstorm(&["check", "out", "--json"]).exits(1).json(),
        sandbox.saved_result()
    );
    sandbox.lockstorm(&["report", "out"]).exits(0);
    assert_eq!(read("out/report.html"), report);
    sandbox.lockstorm(&["compare", "out", "out"]).exits(2).says("is a watch");
    assert!(scenario.contains("ttl = \"1m\"") || scenario.contains("ttl = \"60s\""), "{scenario}");
    let run = ["run", "seen.toml", "--set", "duration=300ms", "--set", "load.rate=100", "--json"];
    let ran = sandbox.lockstorm(&run).variants();
    assert!(ran.len() == 2 && ran.iter().all(|one| one["acquired"].as_u64() > Some(0)), "{ran:?}");
    assert!(!ran[0].to_string().contains("lease_kept"));
    sandbox
        .lockstorm(&["watch", "--redis", &url, "--scenario", "seen.toml"])
        .exits(2)
        .says("a new file");
}

#[test]
fn its_metrics_are_by_family_and_move_while_it_watches() {
    let (server, url) = server();
    let watching = Watching::start(&url, &["--metrics", "0", "--scrape-wait", "0s"]);
    let said = watching.said();
    let page_url = said.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    let mut app = Application::of(&server);
    app.outlive("order:1");
    app.hold("order:2");
    assert!(app.send::<bool>(&["SETNX", "order:3", "stuck"]));

    let has = |page: &str, name: &str, label: &str, value: u8| {
        let is_it = |line: &&str| {
            line.starts_with(&format!("lockstorm_watch_{name}{{")) && line.contains(label)
        };
        page.lines().find(is_it).is_some_and(|line| line.ends_with(&format!("}} {value}")))
    };
    let page = eventually("the lock with no ttl", || {
        let page = ureq::get(page_url).call().unwrap().body_mut().read_to_string().unwrap();
        has(&page, "risks_total", "no_ttl", 1).then_some(page)
    });
    for (name, label, value) in [
        ("reading", "", 1),
        ("holders", "family=\"order:*\"", 1),
        ("attempts_total", "acquired", 3),
        ("attempts_total", "refused", 1),
        ("holds_total", "expired", 1),
        ("hold_seconds_count", "", 3),
        ("violations_total", "lease_ran_out", 1),
    ] {
        assert!(has(&page, name, label, value), "{name} {label}:\n{page}");
    }
    assert!(!page.contains("order:1"));
    watching.stop().0.exits(1);
}

#[test]
fn its_last_values_reach_a_remote_write_receiver() {
    let ((server, url), (sender, batches)) = (server(), std::sync::mpsc::channel());
    let receive = move |body: axum::body::Bytes| async move { sender.send(body).unwrap() };
    let routes = axum::Router::new().route("/api/v1/write", axum::routing::post(receive));
    let receiver = format!("http://{}", serve_http("127.0.0.1:0", routes));
    let watching = Watching::start(&url, &["--remote-write", &receiver]);
    Application::of(&server).hold("order:1");

    let finished = watching.stop().0.exits(0);
    assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
    // Snappy leaves the first use of a text as it is.
    let last = batches.try_iter().last().unwrap();
    assert!(String::from_utf8_lossy(&last).contains("rder:*"));
}

#[test]
fn on_a_terminal_it_shows_holders_and_findings_as_they_come() {
    let ((server, url), sandbox) = (server(), Sandbox::new());
    let watch = format!("stty rows 40 cols 80; {LOCKSTORM} watch --redis {url} --for 2s");
    let mut command = sandbox.program("script", &["--quiet", "--return", "--command", &watch]);
    let screen = std::thread::spawn(move || command.env("TERM", "xterm").output().unwrap());
    eventually("the monitor", || {
        server.ask::<String>(0, "CLIENT LIST").contains("flags=O").then_some(())
    });
    let mut app = Application::of(&server);
    app.outlive("order:1");
    assert!(app.acquire("order:2", "holder", 60_000));

    let finished = Finished::from(screen.join().unwrap()).exits(1);
    let (view, summary) = finished.stdout.rsplit_once("1 held now").unwrap();
    assert!(view.contains("lease left") && view.contains("was granted"), "{view}");
    assert!(view.contains("ttl") && !view.contains('…'), "{view}");
    assert!(summary.contains("order:2") && summary.contains("Verdict"), "{summary}");
}

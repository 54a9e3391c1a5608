//! A watch lets go of a server that it cannot read, and says so.

use lockstorm_model::history::Note;
use rustix::process::Signal;

use crate::support::application::{Application, server};
use crate::support::own_redis::{LOGIN, OwnRedis, assert_no_password, reserve_port};
use crate::support::processes::process;
use crate::support::watching::Watching;
use crate::support::{Sandbox, eventually};

fn monitors(server: &OwnRedis) -> usize {
    server.ask::<String>(0, "CLIENT LIST").matches("flags=O").count()
}

#[test]
fn nothing_is_claimed_across_a_lost_connection_or_a_suspension() {
    let (server, url) = server();
    let watching = Watching::start(&url, &[]);
    server.ask::<()>(0, "CLIENT KILL TYPE normal");
    watching.await_notes(1, |note| *note == Note::GapEnded);

    let mut app = Application::of(&server);
    assert!(app.acquire("order:1", "renewed", 400));
    app.hold("order:2");
    watching.await_notes(3, |note| matches!(note, Note::Lock { .. }));
    watching.process.signal(Signal::TSTP);
    eventually("it to stop", || (process(watching.process.id())?.state == 'T').then_some(()));
    assert_eq!(monitors(&server), 0);
    app.outlive("order:3");
    watching.process.signal(Signal::CONT);
    watching.await_notes(2, |note| *note == Note::GapEnded);
    assert!(!app.release("order:3", "secret-slow"));

    let (finished, sandbox) = watching.stop();
    finished
        .exits(0)
        .says("closed the connection")
        .says("nothing is claimed: the watch was suspended");
    let result = &sandbox.saved_result()["scenarios"][0]["variants"][0];
    assert_eq!(result["acquired"], 2);
    assert_eq!(result["gaps"].as_array().unwrap().len(), 2);
}

#[test]
fn it_lets_go_of_a_server_whose_replies_are_late() {
    let server = OwnRedis::start("redis-server", "enable-debug-command yes", &[]);
    let watching = Watching::start(&format!("redis://{}", server.address()), &[]);
    server.ask::<()>(0, "DEBUG SLEEP 3");
    watching.await_notes(1, |note| *note == Note::GapEnded);
    assert_eq!(monitors(&server), 1);
    watching.stop().0.exits(3).says("no reply came for 2s");
}

#[test]
fn a_server_is_not_read_while_it_is_a_replica() {
    let ((server, url), (_reserved, port)) = (server(), reserve_port());
    let watching = Watching::start(&url, &[]);
    server.ask::<()>(0, &format!("REPLICAOF 127.0.0.1 {port}"));
    watching.await_notes(1, |note| matches!(note, Note::GapBegan { .. }));
    server.ask::<()>(0, "REPLICAOF NO ONE");
    watching.await_notes(1, |note| *note == Note::GapEnded);
    watching.stop().0.exits(3).says("is no longer a primary");
}

#[test]
fn a_server_that_refuses_monitor_or_is_a_replica_is_named() {
    let watch = |url: &str| Sandbox::new().lockstorm(&["watch", "--redis", url, "--for", "1s"]);
    let guarded = OwnRedis::with_user("redis-server", "", "~* +@all -monitor");
    watch(&guarded.url(0)).exits(2).says("refuses MONITOR").says("+monitor");
    let hosted = OwnRedis::start("redis-server", "rename-command MONITOR \"\"", &[]);
    watch(&format!("redis://{}", hosted.address())).exits(4).says("Some hosted servers");
    hosted.ask::<()>(0, &format!("REPLICAOF 127.0.0.1 {}", guarded.port));
    watch(&format!("redis://{}", hosted.address())).exits(2).says("Watch its primary");
    watch("cache:6379").exits(2).says("has no scheme");
}

#[test]
fn over_tls_it_needs_no_right_but_monitor_and_writes_nothing() {
    let files = Sandbox::new();
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    files.write("certificate.pem", made.cert.pem());
    files.write("key.pem", made.signing_key.serialize_pem());
    let (certificate, key) = (files.path("certificate.pem"), files.path("key.pem"));
    let (_reserved, port) = reserve_port();
    let config = format!(
        "tls-port {port}\ntls-auth-clients no\ntls-cert-file {certificate:?}\ntls-key-file {key:?}"
    );
    let server = OwnRedis::with_user("redis-server", &config, "+monitor");
    let url =
        format!("rediss://{LOGIN}@localhost:{port}?tls_certificate={}", certificate.display());
    let watching = Watching::start(&url, &["--json"]);
    assert!(
        server.ask::<String>(0, "INFO persistence").contains("rdb_changes_since_last_save:0\r")
    );
    Application::of(&server).outlive("order:1");

    let (finished, sandbox) = watching.stop();
    assert_no_password(&sandbox, &finished);
    assert_eq!(finished.exits(1).variants()[0]["acquired"], 2);
    eventually("it to let go", || (monitors(&server) == 0).then_some(()));
}

//! `--redis` with TLS: which certificates are accepted, and what is said of the others.

use std::collections::HashMap;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use tokio::net::TcpSocket;

use crate::support::own_redis::{LITTERING, OwnRedis, reserve_port};
use crate::support::{Finished, Sandbox, eventually};

struct Secure {
    server: OwnRedis,
    port: u16,
    _reserved: TcpSocket,
}

/// Writes `NAME.pem` and `NAME.key`. The certificate is its own authority.
fn certify(sandbox: &Sandbox, name: &str, change: impl FnOnce(&mut CertificateParams)) {
    let mut parameters = CertificateParams::new(["cache.example.com".into()]).unwrap();
    parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
    change(&mut parameters);
    let key = KeyPair::generate().unwrap();
    sandbox.write(&format!("{name}.pem"), parameters.self_signed(&key).unwrap().pem());
    sandbox.write(&format!("{name}.key"), key.serialize_pem());
}

/// As `openssl req -x509` makes it.
fn as_authority(parameters: &mut CertificateParams) {
    parameters.subject_alt_names.clear();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

impl Secure {
    fn start(sandbox: &Sandbox, name: &str, more: &str, arguments: &[&str]) -> Self {
        let [certificate, key] = ["pem", "key"].map(|kind| sandbox.path(format!("{name}.{kind}")));
        let (_reserved, port) = reserve_port();
        let config = format!(
            "tls-port {port}\ntls-auth-clients no\ntls-cert-file {certificate:?}\n\
             tls-key-file {key:?}\ntls-ca-cert-file {certificate:?}\n{more}"
        );
        Self { server: OwnRedis::start("redis-server", &config, arguments), port, _reserved }
    }

    fn url(&self, scheme: &str, ending: &str) -> String {
        format!("{scheme}://127.0.0.1:{}{ending}", self.port)
    }
}

/// A run that trusts the authority in `trusted.pem`.
fn run(sandbox: &Sandbox, url: &str) -> Finished {
    sandbox.write("scenario.toml", LITTERING);
    let mut command = sandbox.command(&["run", "scenario.toml", "--redis", url]);
    command.env("SSL_CERT_FILE", "trusted.pem").env_remove("SSL_CERT_DIR").output().unwrap().into()
}

#[test]
fn a_certificate_is_verified_against_the_name_that_the_url_gives() {
    let sandbox = Sandbox::new();
    certify(&sandbox, "trusted", |_| {});
    certify(&sandbox, "stranger", |_| {});
    let [ours, theirs] = ["trusted", "stranger"].map(|name| Secure::start(&sandbox, name, "", &[]));
    let run = |server: &Secure, ending| run(&sandbox, &server.url("rediss", ending));

    run(&ours, "")
        .exits(4)
        .says("is for cache.example.com, and not for 127.0.0.1")
        .says("?tls_name=");
    run(&ours, "?tls_name=other.example.com").exits(4).says("and not for other.example.com");
    run(&ours, "?tls_name=*.example.com").exits(2).says("is no host name");
    run(&theirs, "?tls_name=cache.example.com").exits(4).says("not signed by an authority");
    run(&ours, "/1?tls_name=cache.example.com").exits(0);
    assert!(ours.server.keys(1).is_empty());
}

#[test]
fn a_pinned_certificate_is_accepted_and_no_other_is() {
    let sandbox = Sandbox::new();
    certify(&sandbox, "own", as_authority);
    certify(&sandbox, "trusted", |_| {});
    let [own, other] = ["own", "trusted"].map(|name| Secure::start(&sandbox, name, "", &[]));
    let run = |server: &Secure, ending| run(&sandbox, &server.url("rediss", ending));

    run(&own, "?tls_certificate=own.pem").exits(0);
    assert!(own.server.keys(0).is_empty());
    run(&other, "?tls_certificate=own.pem&tls_name=cache.example.com")
        .exits(4)
        .says("is not in the file");
    run(&own, "?tls_certificate=own.key").exits(2).says("own.key: it has no certificate");
    run(&own, "?tls_certificate=absent.pem").exits(2).says("absent.pem");
}

#[test]
fn the_keys_of_a_killed_run_are_removed_through_a_pinned_certificate() {
    let sandbox = Sandbox::new();
    certify(&sandbox, "own", as_authority);
    let own = Secure::start(&sandbox, "own", "", &[]);
    let url = own.url("rediss", "?tls_certificate=own.pem");
    let run = sandbox.start(&LITTERING.replace("400ms", "50s"), &["--redis", &url]);
    eventually("keys to be left", || (own.server.keys(0).len() > 20).then_some(()));
    run.signal(rustix::process::Signal::KILL);
    run.finish();
    eventually("the keys to go", || own.server.keys(0).is_empty().then_some(()));
}

#[test]
fn a_failed_handshake_names_its_cause_and_does_not_blame_a_trusted_authority() {
    type Change = fn(&mut CertificateParams);
    let cases: [(Change, &str, &str); 6] = [
        (as_authority, "", "?tls_certificate=FILE"),
        (|made| made.subject_alt_names.clear(), "", "it has no subjectAltName"),
        (|made| made.not_after = date_time_ymd(2001, 2, 3), "", "expired at 2001-02-03"),
        (|made| made.not_before = date_time_ymd(3001, 2, 3), "", "not valid before 3001-02-03"),
        (|_| {}, "tls-auth-clients yes", "wants a client certificate"),
        (|_| {}, "tls-auth-clients yes\ntls-protocols TLSv1.2", "wants a client certificate"),
    ];
    for (change, config, cause) in cases {
        let sandbox = Sandbox::new();
        certify(&sandbox, "trusted", change);
        let server = Secure::start(&sandbox, "trusted", config, &[]);
        let url = server.url("rediss", "?tls_name=cache.example.com");
        assert!(!run(&sandbox, &url).exits(4).says(cause).stderr.contains("SSL_CERT_FILE"));
    }
}

#[test]
fn a_scheme_that_is_wrong_about_tls_is_told_the_other() {
    let sandbox = Sandbox::new();
    certify(&sandbox, "trusted", |_| {});
    let secure = Secure::start(&sandbox, "trusted", "", &[]);
    run(&sandbox, &secure.url("redis", "")).exits(4).says("If it speaks TLS, use rediss");
    let plain_port = format!("rediss://{}", secure.server.address());
    run(&sandbox, &plain_port).exits(4).says("use redis in place of rediss");
}

#[test]
fn one_name_serves_a_cluster_whose_nodes_announce_addresses() {
    let sandbox = Sandbox::new();
    let localhost = CertificateParams::new(["localhost".into()]).unwrap().subject_alt_names;
    certify(&sandbox, "trusted", |made| made.subject_alt_names = localhost);
    let buses = [reserve_port(), reserve_port()];
    let nodes = buses.each_ref().map(|(_, bus)| {
        let config = format!("cluster-enabled yes\ncluster-port {bus}\ntls-cluster yes");
        Secure::start(&sandbox, "trusted", &config, &[])
    });
    let [first, second] = &nodes;
    first.server.ask::<()>(0, "CLUSTER ADDSLOTSRANGE 0 8191");
    second.server.ask::<()>(0, "CLUSTER ADDSLOTSRANGE 8192 16383");
    first.server.ask::<()>(0, &format!("CLUSTER MEET 127.0.0.1 {} {}", second.port, buses[1].1));
    let serves = |node: &Secure| node.server.ask::<String>(0, "CLUSTER INFO").contains("state:ok");
    eventually("the cluster", || nodes.iter().all(serves).then_some(()));

    let url = format!("rediss+cluster://localhost:{}", first.port);
    run(&sandbox, &url).exits(4).says("is for localhost, and not for 127.0.0.1");
    sandbox.write(
        "scenario.toml",
        "duration = '500ms'\nload = { keys = 32, clients = 16, hold = '1ms' }",
    );
    let url = format!("{url}?tls_name=localhost");
    let mut command = sandbox.command(&["run", "scenario.toml", "--redis", &url]);
    Finished::from(command.env("SSL_CERT_FILE", "trusted.pem").output().unwrap()).exits(0);
    for node in &nodes {
        assert!(node.server.ask::<String>(0, "INFO commandstats").contains("cmdstat_evalsha"));
        assert!(node.server.keys(0).is_empty());
    }
}

#[test]
fn one_name_serves_a_sentinel_and_the_primary_that_it_gives_by_address() {
    let sandbox = Sandbox::new();
    certify(&sandbox, "trusted", |_| {});
    let primary = Secure::start(&sandbox, "trusted", "", &[]);
    let config =
        format!("tls-replication yes\nsentinel monitor orders 127.0.0.1 {} 1", primary.port);
    let sentinel = Secure::start(&sandbox, "trusted", &config, &["--sentinel"]);
    eventually("the Sentinel to reach the primary", || {
        let state: HashMap<String, String> = sentinel.server.ask(0, "SENTINEL MASTER orders");
        (state["flags"] == "master").then_some(())
    });
    let plain = sentinel.url("rediss", "?tls_name=cache.example.com");
    run(&sandbox, &plain).exits(2).says("Start the URL with rediss+sentinel://");
    let url = sentinel.url("rediss+sentinel", "/orders?tls_name=cache.example.com");
    sandbox.write("scenario.toml", "duration = '300ms'\nlock.options.replicas = 0");
    let mut command = sandbox.command(&["run", "scenario.toml", "--redis", &url]);
    Finished::from(command.env("SSL_CERT_FILE", "trusted.pem").output().unwrap()).exits(0);
}

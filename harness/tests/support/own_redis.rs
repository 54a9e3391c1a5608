//! A Redis that a user might have, started by the test, and what must hold on any release of it.

use std::path::Path;

use lockstorm_test_redis::Server;
pub use lockstorm_test_redis::reserve_port;
use redis::{Connection, FromRedisValue};

use super::{Finished, Sandbox};

/// It has characters that a URL, JSON and a shell each escape.
pub const PASSWORD: &str = r#"open"se\same/ä@42"#;
pub const LOGIN: &str = "app:open%22se%5Csame%2F%C3%A4%4042";

/// Leaves keys with no expiry behind, unless the harness removes them.
pub const LITTERING: &str = r#"
    duration = "400ms"
    lock = { driver = "broken-no-ttl", acquire = "try_lock", expiry = "lease" }
    load = { keys = 50, hold = "1ms", think = "5ms", forget_ratio = 0.5 }
    gate = { expect_violated = ["no_leak"], tolerate = ["bounded_wait"], thresholds = ["keys_left > 0"] }
"#;

pub struct OwnRedis {
    pub port: u16,
    pub server: Server,
}

impl OwnRedis {
    pub fn start(program: &str, config: &str, arguments: &[&str]) -> Self {
        let server = Server::redis(program, config, arguments);
        Self { port: server.address().port(), server }
    }

    /// The default user is the test's own. `app` has the password, and these rights.
    pub fn with_user(program: &str, config: &str, rights: &str) -> Self {
        let server = Self::start(program, config, &[]);
        server.add_user(rights);
        server
    }

    pub fn add_user(&self, rights: &str) {
        self.ask::<()>(0, &format!("ACL SETUSER app on >{PASSWORD} {rights}"));
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, database: u8) -> String {
        format!("redis://{LOGIN}@{}/{database}", self.address())
    }

    #[track_caller]
    pub fn ask<T: FromRedisValue>(&self, database: u8, words: &str) -> T {
        let mut command = redis::Cmd::new();
        command.arg(words.split(' ').collect::<Vec<_>>());
        command.query(&mut self.connect(database).unwrap()).unwrap()
    }

    pub fn keys(&self, database: u8) -> Vec<String> {
        self.ask(database, "KEYS *")
    }

    pub fn connect(&self, database: u8) -> redis::RedisResult<Connection> {
        redis::Client::open(format!("redis://{}/{database}", self.address()))?.get_connection()
    }
}

/// Looks for a part of the password that no escaping changes, in both streams and every saved file.
#[track_caller]
pub fn assert_no_password(sandbox: &Sandbox, finished: &Finished) {
    fn search(path: &Path) {
        if path.is_dir() {
            return path.read_dir().unwrap().for_each(|entry| search(&entry.unwrap().path()));
        }
        let mut bytes = std::fs::read(path).unwrap_or_default();
        if path.extension().is_some_and(|extension| extension == "zst") {
            bytes = zstd::decode_all(&bytes[..]).unwrap();
        }
        assert_clean(&String::from_utf8_lossy(&bytes));
    }
    fn assert_clean(text: &str) {
        let is_leak = |line: &&str| ["same/", "same%2F"].iter().any(|part| line.contains(part));
        assert_eq!(text.lines().find(is_leak), None);
    }
    assert_clean(&finished.stdout);
    assert_clean(&finished.stderr);
    search(&sandbox.path("out"));
}

/// The user may touch only the run's keys, so the server itself would report any other.
pub fn a_run_uses_its_own_keys_and_removes_them(program: &str) {
    let rights = "~*lockstorm:* &*lockstorm:* +@all -@dangerous +info";
    let server = OwnRedis::with_user(program, "", rights);
    server.ask::<()>(3, "SET lockstorm:another-run:0 precious");
    for scenario in [LITTERING, "duration = '300ms'\ngate.thresholds = ['channels_left <= 0']"] {
        let sandbox = Sandbox::new();
        let finished = sandbox.run(scenario, &["--redis", &server.url(3)]).exits(0);
        assert_no_password(&sandbox, &finished);
        assert_eq!(server.keys(3), ["lockstorm:another-run:0"]);
        assert!(server.keys(0).is_empty());
    }
    assert_eq!(server.ask::<Vec<redis::Value>>(0, "ACL LOG"), []);
}

pub fn faults_reach_a_tls_server_whose_certificate_is_trusted(program: &str) {
    let sandbox = Sandbox::new();
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    sandbox.write("certificate.pem", made.cert.pem());
    sandbox.write("key.pem", made.signing_key.serialize_pem());
    let (certificate, key) = (sandbox.path("certificate.pem"), sandbox.path("key.pem"));
    let (_reserved, port) = reserve_port();
    let config = format!(
        "tls-port {port}\ntls-auth-clients no\ntls-cert-file {certificate:?}\ntls-key-file {key:?}"
    );
    let server = OwnRedis::with_user(program, &config, "~* &* +@all");
    let fault = "[[fault]]\nkind = 'delay_reply'\nop = 'acquire'\ndelay = '5ms'";
    sandbox.write("scenario.toml", format!("{LITTERING}\n{fault}"));
    let mut command = sandbox.command(&["run", "scenario.toml"]);
    command.env("LOCKSTORM_REDIS_URL", format!("rediss://{LOGIN}@localhost:{port}"));

    Finished::from(command.output().unwrap()).exits(4).says("SSL_CERT_FILE");
    Finished::from(command.env("SSL_CERT_FILE", certificate).output().unwrap()).exits(0);
    assert!(server.keys(0).is_empty());
}

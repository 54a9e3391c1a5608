//! A real redis-server on a free loopback port, stopped when it is dropped.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use lockstorm_lock::{Builder, Locks, Servers};
use redis::{ConnectionInfo, FromRedisValue, IntoConnectionInfo, RedisResult};
use tempfile::TempDir;

use super::{PATIENCE, ms, until};

pub struct Server {
    pub port: u16,
    process: Child,
    folder: TempDir,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Server {
    pub fn start() -> Self {
        Self::with("")
    }

    /// `config` is in the form of redis.conf, with `SPARE_PORT` standing for another free port.
    pub fn with(config: &str) -> Self {
        // Somebody else may take a port between our finding it free and the server binding it.
        for _ in 0..5 {
            let (port, folder) = (free_port(), TempDir::new().unwrap());
            let config = config.replace("SPARE_PORT", &free_port().to_string());
            let common = "bind 127.0.0.1\nsave \"\"\nrepl-diskless-sync-delay 0";
            std::fs::write(
                folder.path().join("redis.conf"),
                format!("port {port}\n{common}\n{config}\n"),
            )
            .unwrap();
            let mut server = Self { port, process: spawn(&folder), folder };
            if server.becomes_ready() {
                return server;
            }
        }
        panic!("redis-server does not start with: {config}");
    }

    fn becomes_ready(&mut self) -> bool {
        let began = Instant::now();
        while self.process.try_wait().unwrap().is_none() && began.elapsed() < PATIENCE {
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap();
            if log.contains("Ready to accept") || log.contains("+monitor") {
                return true;
            }
            std::thread::sleep(ms(5));
        }
        false
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Starts again on the same port, with whatever its config kept.
    pub fn restart(&mut self) {
        self.kill();
        self.process = spawn(&self.folder);
        assert!(self.becomes_ready(), "redis-server did not restart");
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn info(&self) -> ConnectionInfo {
        format!("redis://{}", self.address()).into_connection_info().unwrap()
    }

    pub fn builder(&self) -> Builder {
        // No test may depend on a quick answer, except those that set this themselves.
        Locks::builder(Servers::Single(self.info())).attempt_timeout(PATIENCE)
    }

    pub async fn client(&self) -> Locks {
        self.builder().connect().await.unwrap()
    }

    pub fn connection(&self) -> redis::Connection {
        redis::Client::open(self.info()).unwrap().get_connection().unwrap()
    }

    /// Runs a command whose words are parted by spaces.
    pub fn try_call<T: FromRedisValue>(&self, command: &str) -> RedisResult<T> {
        let mut connection = redis::Client::open(self.info())?.get_connection()?;
        redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).query(&mut connection)
    }

    pub fn call<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_call(command).unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    pub fn run(&self, command: &str) {
        self.call::<()>(command);
    }

    pub fn has(&self, key: &str) -> bool {
        self.call(&format!("EXISTS {key}"))
    }

    /// Leaves the floor that a clock far ahead of this server's would have left.
    pub fn set_floor(&self, token: u64) {
        self.run(&format!("SET lockstorm:floor: +{token}"));
    }

    pub fn queue_length(&self, name: &str) -> usize {
        self.call(&format!("ZCARD lockstorm:order:{{{name}}}"))
    }

    pub async fn until_queued(&self, name: &str, count: usize) {
        until("the queue has its length", || self.queue_length(name) == count).await;
    }
}

fn spawn(folder: &TempDir) -> Child {
    let is_sentinel = std::fs::read_to_string(folder.path().join("redis.conf"))
        .unwrap()
        .contains("sentinel monitor");
    Command::new("redis-server")
        .arg("redis.conf")
        .args(is_sentinel.then_some("--sentinel"))
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(std::fs::File::create(folder.path().join("log")).unwrap())
        .spawn()
        .expect("redis-server must be on PATH")
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

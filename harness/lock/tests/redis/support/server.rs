//! A real redis-server, and short ways to connect to it and to ask it things.

use lockstorm_lock::{Builder, Locks, Servers};
use lockstorm_test_redis::{Signal, reserve_port};
use redis::{ConnectionInfo, FromRedisValue, IntoConnectionInfo, RedisResult};
use tokio::net::TcpSocket;

use super::{PATIENCE, until};

pub struct Server {
    pub port: u16,
    process: lockstorm_test_redis::Server,
    _spare_port: TcpSocket,
}

impl Server {
    pub fn start() -> Self {
        Self::with("")
    }

    /// `config` is in the form of redis.conf, with `SPARE_PORT` standing for another free port.
    pub fn with(config: &str) -> Self {
        let (reserved, spare_port) = reserve_port();
        let config = config.replace("SPARE_PORT", &spare_port.to_string());
        let config = format!("repl-diskless-sync-delay 0\n{config}");
        let mode = config.contains("sentinel monitor").then_some("--sentinel");
        let process = lockstorm_test_redis::Server::redis("redis-server", &config, mode.as_slice());
        Self { port: process.address().port(), process, _spare_port: reserved }
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Stops the process, so that its connections stay open and silent.
    pub fn freeze(&self) {
        self.process.signal(Signal::STOP);
    }

    pub fn restart(&mut self) {
        self.process.restart();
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

    /// Every key and its PTTL, at one moment.
    pub fn keys(&self) -> Vec<(String, i64)> {
        let script = "local keys = redis.call('KEYS', '*')
            for place, key in ipairs(keys) do keys[place] = { key, redis.call('PTTL', key) } end
            return keys";
        redis::cmd("EVAL").arg(script).arg(0).query(&mut self.connection()).unwrap()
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

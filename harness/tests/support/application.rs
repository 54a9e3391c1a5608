//! An application with a home-made lock.

use redis::{Connection, FromRedisValue};

use super::eventually;
use super::own_redis::OwnRedis;

const RELEASE: &str =
    "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0";

pub struct Application(Connection);

pub fn server() -> (OwnRedis, String) {
    let server = OwnRedis::start("redis-server", "", &[]);
    let url = format!("redis://{}", server.address());
    (server, url)
}

impl Application {
    pub fn of(server: &OwnRedis) -> Self {
        Self(server.connect(0).unwrap())
    }

    #[track_caller]
    pub fn send<T: FromRedisValue>(&mut self, words: &[&str]) -> T {
        redis::Cmd::new().arg(words).query(&mut self.0).unwrap()
    }

    #[track_caller]
    pub fn run(&mut self, script: &str, key: &str, arguments: &[&str]) {
        self.send::<()>(&[&["EVAL", script, "1", key], arguments].concat());
    }

    pub fn acquire(&mut self, key: &str, owner: &str, ttl_ms: u32) -> bool {
        self.send(&["SET", key, owner, "NX", "PX", &ttl_ms.to_string()])
    }

    pub fn release(&mut self, key: &str, owner: &str) -> bool {
        self.send(&["EVAL", RELEASE, "1", key, owner])
    }

    pub fn await_expiry(&mut self, key: &str) {
        eventually("the key to expire", || (!self.send::<bool>(&["EXISTS", key])).then_some(()));
    }

    /// One grant, and no violation.
    #[track_caller]
    pub fn hold(&mut self, key: &str) {
        assert!(self.acquire(key, "secret-owner", 60_000) && self.release(key, "secret-owner"));
    }

    /// Two grants, a refusal and a violation.
    #[track_caller]
    pub fn outlive(&mut self, key: &str) {
        assert!(self.acquire(key, "secret-slow", 50));
        self.await_expiry(key);
        assert!(self.acquire(key, "secret-next", 60_000) && !self.acquire(key, "secret-third", 50));
        assert!(!self.release(key, "secret-slow") && self.release(key, "secret-next"));
    }
}

//! A Redis server for one measurement.

use crate::support::own_redis::OwnRedis;

/// Also returns its URL.
pub fn start() -> (OwnRedis, String) {
    let server = OwnRedis::start("redis-server", "", &[]);
    let url = format!("redis://{}", server.address());
    (server, url)
}

pub fn process_of(server: &OwnRedis) -> u32 {
    server.ask::<redis::InfoDict>(0, "INFO server").get("process_id").unwrap()
}

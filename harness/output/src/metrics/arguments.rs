//! The flags of `lockstorm run` and `watch` that export metrics.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use lockstorm_model::scenario::parse_duration;

#[derive(clap::Args)]
#[group(id = "metrics_export")]
pub struct Arguments {
    /// Serve Prometheus metrics here. A bare port binds loopback, and port 0 picks a free one
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    pub(super) metrics: Option<SocketAddr>,
    /// Wait this long at most for a scrape before a run, and for one after a run or a watch
    #[arg(long, value_name = "DURATION", default_value = "5s", requires = "metrics", value_parser = parse_duration)]
    pub(super) scrape_wait: Duration,
    /// Send metrics to this Prometheus remote-write receiver, such as http://localhost:9090
    // Parsed later, because clap quotes a value that it refuses, password and all.
    #[arg(long, value_name = "URL")]
    pub(super) remote_write: Option<String>,
    /// Add a header to remote writes, such as "Authorization: Bearer TOKEN" or "X-Scope-OrgID: TENANT".
    /// Repeat the flag, or give the variable one on each line
    #[arg(long, value_name = "NAME: VALUE", value_delimiter = '\n')]
    #[arg(env = "LOCKSTORM_REMOTE_WRITE_HEADER", hide_env_values = true)]
    pub(super) remote_write_header: Vec<String>,
}

impl Arguments {
    pub fn are_wanted(&self) -> bool {
        self.metrics.is_some() || self.remote_write.is_some()
    }
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    // `localhost` has both kinds of address, and scrapers are usually given 127.0.0.1.
    let address = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    address.ok_or_else(|| "give a port, such as 9464, or an address, such as 0.0.0.0:9464".into())
}

#[cfg(test)]
mod tests {
    use super::parse_address;

    #[test]
    fn only_an_explicit_address_leaves_loopback() {
        let parsed = ["9464", ":9464", "localhost:9464", "[::1]:9464", "0.0.0.0:9464"]
            .map(|text| parse_address(text).unwrap().to_string());
        let loopback = "127.0.0.1:9464";
        assert_eq!(parsed, [loopback, loopback, loopback, "[::1]:9464", "0.0.0.0:9464"]);
        for wrong in ["", ":", "65536", "127.0.0.1", "127.0.0.1:port"] {
            assert!(parse_address(wrong).is_err(), "{wrong}");
        }
    }
}

//! `backup`: a client asks for a full copy, and counts as a replica until it has that.

use std::collections::BTreeMap;
use std::io;

use anyhow::Result;
use lockstorm_testbed::Server;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{Injection, server};

const DELAY: &str = "repl-diskless-sync-delay";
/// Redis's default, which private servers that have replicas do without.
const STOCK_DELAY_S: u32 = 5;
/// What `redis-cli --rdb` sends. Redis refuses `SYNC` while it owes a reply, so they go one by one.
const REQUESTS: [&str; 3] = ["REPLCONF capa eof\r\n", "REPLCONF rdb-only 1\r\n", "SYNC\r\n"];

pub async fn apply(injection: &Injection<'_>) -> Result<u64> {
    let run = injection.run;
    let Some(node) = injection.targets.nodes.first().map(|&node| &run.testbed.nodes[node]) else {
        return Ok(0);
    };
    let mut before: Option<(BTreeMap<String, String>,)> = None;
    if !run.variant().redis.config.contains_key(DELAY) {
        let mut swap = redis::pipe();
        swap.cmd("CONFIG")
            .arg("GET")
            .arg(DELAY)
            .cmd("CONFIG")
            .arg("SET")
            .arg(DELAY)
            .arg(STOCK_DELAY_S)
            .ignore();
        before = server::ask(node, &swap).await?;
    }
    let touched = injection.until_done(async { copy(node).await.unwrap_or(false) }).await;
    if let Some((setting,)) = before {
        server::ask::<()>(node, redis::pipe().cmd("CONFIG").arg("SET").arg(setting)).await?;
    }
    Ok(touched)
}

/// Returns whether it got the copy. Another fault may kill the server meanwhile.
async fn copy(node: &Server) -> io::Result<bool> {
    let mut stream = BufReader::new(TcpStream::connect(node.address()).await?);
    let mut line = String::new();
    for request in REQUESTS {
        stream.write_all(request.as_bytes()).await?;
        line.clear();
        // Blank lines keep the connection alive until the copy begins.
        while line.trim().is_empty() {
            if stream.read_line(&mut line).await? == 0 {
                return Ok(false);
            }
        }
    }
    // The server closes the connection after the copy.
    Ok(line.trim_start().starts_with('$')
        && tokio::io::copy(&mut stream, &mut tokio::io::sink()).await? > 0)
}

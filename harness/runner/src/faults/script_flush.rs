//! `script_flush`: the server forgets its scripts, as it does in a restart or a failover.

use anyhow::Result;
use redis::InfoDict;

use super::{Injection, server};

/// Touches the scripts that were cached.
pub async fn apply(injection: &Injection<'_>) -> Result<u64> {
    let mut flush = redis::pipe();
    flush.cmd("INFO").arg("memory").cmd("SCRIPT").arg("FLUSH").ignore();
    server::on_each(injection, async |server| {
        let before: Option<(InfoDict,)> = server::ask(server, &flush).await?;
        Ok(before.and_then(|(info,)| info.get("number_of_cached_scripts")).unwrap_or(0))
    })
    .await
}

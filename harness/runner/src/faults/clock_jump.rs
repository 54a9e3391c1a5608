//! `clock_jump`: a server's wall clock steps, which shortens or lengthens every lease on it.
//! With `for`, it then steps back.

use anyhow::{Context, Result};

use super::Injection;

/// Touches the servers that were up.
pub async fn apply(injection: &Injection<'_>, by_ms: i64) -> Result<u64> {
    let servers = || injection.targets.nodes.iter().map(|&node| &injection.run.testbed.nodes[node]);
    let step = |by_ms: i64| {
        servers().try_for_each(|server| {
            server.clock.get().context("the server runs on the machine's own clock")?.step(by_ms)
        })
    };
    step(by_ms)?;
    let touched = servers().filter(|server| server.is_up()).count() as u64;
    injection.lasts().await;
    if injection.fault.lasts.is_some() {
        step(-by_ms)?;
    }
    Ok(touched)
}

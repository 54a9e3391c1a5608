//! `client_kill`: the server closes its clients' connections, subscribers' too, but not replicas'.

use anyhow::Result;

use super::{Injection, server};

/// Touches connections.
pub async fn apply(injection: &Injection<'_>) -> Result<u64> {
    let mut kill = redis::pipe();
    for kind in ["normal", "pubsub"] {
        kill.cmd("CLIENT").arg("KILL").arg("TYPE").arg(kind).arg("USER").arg("default");
    }
    server::on_each(injection, async |server| {
        let closed: Option<Vec<u64>> = server::ask(server, &kill).await?;
        Ok(closed.into_iter().flatten().sum())
    })
    .await
}

//! `failover`: an operator has a replica take over.

use std::time::Duration;

use anyhow::Result;

use super::Injection;

const RETRY_DELAY: Duration = Duration::from_millis(200);

/// A replica, as its target, stands for its primary.
pub async fn apply(injection: &Injection<'_>) -> Result<u64> {
    let (testbed, targets) = (injection.run.testbed, &injection.targets.nodes);
    let sets = testbed.replica_sets().await?;
    let is_aimed = |node| targets.contains(node);
    let Some(set) =
        sets.iter().find(|set| is_aimed(&set.primary) || set.replicas.iter().any(is_aimed))
    else {
        return Ok(0);
    };
    let persist = async {
        // The servers refuse while another fault keeps the replicas away.
        while testbed.fail_over(set).await.is_err() {
            tokio::time::sleep(RETRY_DELAY).await;
        }
        true
    };
    Ok(injection.until_done(persist).await)
}

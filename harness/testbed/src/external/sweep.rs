//! Removes a run's keys from a user's Redis.

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, bail};
use futures_util::future::join_all;
use lockstorm_system::{BadInput, secret};

use super::{External, Url};
use crate::admin::if_allowed;
use crate::endpoint::Endpoint;
use crate::leftovers::{Scan, pattern};
use crate::{PREFIX_STEM, new_prefix};

/// A command that was on its way when its worker died may still run during the first pass.
const PASSES: usize = 4;

/// For a clean-up that has no caller left to tell. Standard error may be closed by then.
pub fn report(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "{}", secret::hide(format!("error: {error:#}")));
}

/// It blocks. It finds the servers anew, since the reaper knows only the URL.
pub fn remove_keys(url: &Url, prefix: &str) -> Result<()> {
    let remove = async { sweep(&External::discover(url.clone()).await?, prefix).await };
    block_on(remove).with_context(|| cannot_remove(prefix))
}

pub async fn sweep(external: &External, prefix: &str) -> Result<()> {
    let sweeps = primaries(external).await?.into_iter().map(|node| sweep_node(node, prefix));
    // One node's failure must not cut the others short.
    join_all(sweeps).await.into_iter().collect()
}

pub fn cannot_remove(prefix: &str) -> String {
    format!("cannot remove the run's keys from your Redis. Delete `{}`", pattern(prefix))
}

pub fn block_on<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work);
    // A runtime cannot be started on a thread that is running one.
    let outcome = std::thread::scope(|scope| scope.spawn(run).join());
    outcome.unwrap_or_else(|_| Err(anyhow!("the clean-up failed")))
}

/// Tries each command of a sweep, on a key that does not exist.
pub async fn rehearse(external: &External) -> Result<()> {
    let key = format!("{}0", new_prefix());
    for node in primaries(external).await? {
        for words in [&["SCAN", "0", "MATCH", &key][..], &["PTTL", &key], &["DEL", &key]] {
            let reply = node.admin.query::<()>(redis::cmd(words[0]).arg(&words[1..])).await;
            match if_allowed(reply) {
                Ok(Some(())) => {}
                // A cluster redirects only after it has checked the rights.
                Err(error) if error.redirect_node().is_some() => {}
                Ok(None) => bail!(BadInput(format!(
                    "{} does not allow {}, without which a run's keys could not be found and \
                     removed. Give the user the rights +scan +pttl +del ~*{PREFIX_STEM}*",
                    node.upstream, words[0]
                ))),
                Err(error) => bail!("{} refuses {}: {error}", node.upstream, words[0]),
            }
        }
    }
    Ok(())
}

pub async fn primaries(External { topology, endpoints, .. }: &External) -> Result<Vec<&Endpoint>> {
    let all: Vec<usize> = (0..endpoints.nodes.len()).collect();
    let sets = endpoints.replica_sets(*topology, &all).await?;
    anyhow::ensure!(!sets.is_empty(), "no primary answers");
    Ok(sets.iter().map(|set| &endpoints.nodes[set.primary]).collect())
}

async fn sweep_node(node: &Endpoint, prefix: &str) -> Result<()> {
    let mut connection = node.admin.connect().await?;
    for _ in 0..PASSES {
        let (mut scan, mut found_any) = (Scan::new(prefix), false);
        while let Some(names) = scan.next(&mut connection).await? {
            // One key a command, as a cluster demands.
            let mut deletions = redis::pipe();
            names.iter().for_each(|name| _ = deletions.cmd("DEL").arg(name));
            deletions.exec_async(&mut connection).await?;
            found_any = true;
        }
        if !found_any {
            return Ok(());
        }
    }
    bail!("something keeps writing them on {}", node.upstream)
}

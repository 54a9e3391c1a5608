//! Removes a run's keys from a user's Redis, however the run ends.

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, bail};
use futures_util::future::join_all;
use lockstorm_system::{BadInput, runtime, secret};

use super::{External, Url};
use crate::admin::if_allowed;
use crate::endpoint::Endpoint;
use crate::leftovers::{Scan, pattern};
use crate::reaper::{Reaper, Registration, Resource};
use crate::{PREFIX_STEM, new_prefix};

/// A command that was on its way when its worker died may still run during the first pass.
const PASSES: usize = 4;

/// Removes the keys when it is finished or dropped, or else has the reaper do it.
pub struct KeyCleanup {
    url: Url,
    prefix: String,
    registration: Option<Registration>,
}

impl KeyCleanup {
    pub fn register(url: &Url, prefix: &str, reaper: &Reaper) -> Result<Self> {
        let registration =
            reaper.register(Resource::Keys { url: url.text.clone(), prefix: prefix.into() })?;
        Ok(Self { url: url.clone(), prefix: prefix.into(), registration: Some(registration) })
    }

    pub fn finish(&mut self) -> Result<()> {
        let Some(_registration) = self.registration.take() else { return Ok(()) };
        remove_keys(&self.url, &self.prefix)
    }
}

impl Drop for KeyCleanup {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            report(&error);
        }
    }
}

impl External {
    /// Removes every key that has `prefix` in its name.
    pub async fn remove_keys(&self, prefix: &str) -> Result<()> {
        let removals =
            self.primary_nodes().await?.into_iter().map(|node| remove_keys_from(node, prefix));
        // One node's failure must not cut the others short.
        join_all(removals).await.into_iter().collect()
    }

    /// Tries each command of a clean-up, on a key that does not exist.
    pub(super) async fn check_cleanup_rights(&self) -> Result<()> {
        let key = format!("{}0", new_prefix());
        for node in self.primary_nodes().await? {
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
}

/// For a clean-up that has no caller left to tell. Standard error may be closed by then.
pub fn report(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "{}", secret::hide(format!("error: {error:#}")));
}

/// It blocks. It finds the servers anew, since the reaper knows only the URL.
pub fn remove_keys(url: &Url, prefix: &str) -> Result<()> {
    let remove = async { External::discover(url.clone()).await?.remove_keys(prefix).await };
    block_on(remove).with_context(|| cannot_remove(prefix))
}

pub fn cannot_remove(prefix: &str) -> String {
    format!("cannot remove the run's keys from your Redis. Delete `{}`", pattern(prefix))
}

pub fn block_on<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run = || runtime()?.block_on(work);
    // A runtime cannot be started on a thread that is running one.
    let outcome = std::thread::scope(|scope| scope.spawn(run).join());
    outcome.unwrap_or_else(|_| Err(anyhow!("the clean-up failed")))
}

async fn remove_keys_from(node: &Endpoint, prefix: &str) -> Result<()> {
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

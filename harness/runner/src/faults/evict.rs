//! `evict`: for a moment the server is over its memory limit, and evicts all that its policy allows.
//!
//! Lowering the limit, rather than filling memory up to it, leaves nothing to the server's sampling:
//! a lock that the policy can evict always goes, and one that it protects always stays.

use std::collections::BTreeMap;

use anyhow::Result;
use lockstorm_testbed::{Naming, Server};

use super::{Injection, server};
use crate::run::Run;

/// One byte, and no time limit on making room.
const PRESSURE: [(&str, &str); 2] = [("maxmemory-eviction-tenacity", "100"), ("maxmemory", "1")];

/// Touches the lock keys that met the pressure, whether the policy let them go or kept them.
pub async fn apply(injection: &Injection<'_>) -> Result<u64> {
    let Run { naming, app, .. } = injection.run;
    server::on_each(injection, async |server| {
        let held = app.as_ref().map(|app| app.holders.borrow().starts().count());
        let Some(names) = squeeze(server, naming).await? else { return Ok(0) };
        Ok(held.unwrap_or_else(|| names.iter().filter_map(|name| naming.lock_of(name)).count())
            as u64)
    })
    .await
}

/// Returns the run's keys as they were just before, or nothing if the server did not answer.
async fn squeeze(server: &Server, naming: &Naming) -> Result<Option<Vec<Vec<u8>>>> {
    let mut read = redis::pipe();
    read.cmd("CONFIG").arg("GET").arg(&PRESSURE.map(|(name, _)| name));
    let Some((settings,)) = server::ask::<(BTreeMap<String, String>,)>(server, &read).await? else {
        return Ok(None);
    };
    // In one write, which the server runs with no client in between, so that the limit is restored
    // whatever becomes of this connection. It makes room before each command.
    let mut squeeze = redis::pipe();
    squeeze.cmd("KEYS").arg(naming.pattern());
    squeeze.cmd("CONFIG").arg("SET").arg(&PRESSURE).ignore();
    squeeze.cmd("CONFIG").arg("SET").arg(settings).ignore();
    Ok(server::ask(server, &squeeze).await?.map(|(keys,)| keys))
}

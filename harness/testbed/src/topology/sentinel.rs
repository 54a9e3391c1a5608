//! A primary and its replicas, watched by three Sentinels.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use super::{Builder, End, Folder, Server, config, endpoint, eventually, log, start};

const SENTINELS: usize = 3;
const QUORUM: usize = 2;
const PRIMARY_NAME: &str = "lockstorm";
/// The last is slower, so that it does not stand for election and its vote breaks a tie.
const DOWN_AFTER_MS: [u64; SENTINELS] = [1500, 1500, 4000];
const CALM_DOWN_AFTER_MS: u64 = 30_000;
/// The time for each step of a failover. One that is given up is tried again after twice this.
const FAILOVER_TIMEOUT_MS: u64 = 3000;
const TUNING: [(&str, u64); 4] = [
    // A new primary is first pinged after one period, which must come before it is thought down.
    ("ping-period", 500),
    // The Sentinels find each other in one period.
    ("publish-period", 200),
    // A deposed primary that is back stays a primary until its next INFO.
    ("info-period", 1000),
    // A stall of the machine must not put them out of action for 30 s.
    ("tilt-trigger", 60_000),
];

impl Builder<'_> {
    pub(super) async fn sentinel(&mut self) -> Result<()> {
        let sentinels: Vec<End> = (0..SENTINELS).map(End::Sentinel).collect();
        // First, so that a Sentinel finds the replicas in its first INFO.
        let primary = self.replicated(&[self.nodes(), sentinels.clone()].concat()).await?;
        let (host, port) = (primary.ip(), primary.port());
        for (number, &own) in sentinels.iter().enumerate() {
            let down_after =
                if self.expects_failover() { DOWN_AFTER_MS[number] } else { CALM_DOWN_AFTER_MS };
            let (reserved, announced) = self.port_for(own, &sentinels).await?;
            let mut config = config([
                ("sentinel announce-ip", &announced.ip()),
                ("sentinel announce-port", &announced.port()),
                ("sentinel monitor", &format!("{PRIMARY_NAME} {host} {port} {QUORUM}")),
                ("sentinel down-after-milliseconds", &format!("{PRIMARY_NAME} {down_after}")),
                ("sentinel failover-timeout", &format!("{PRIMARY_NAME} {FAILOVER_TIMEOUT_MS}")),
            ]);
            config.extend(self.source(own));
            let rename =
                |(name, other)| (format!("sentinel rename-command {PRIMARY_NAME} {name}"), other);
            config.extend(self.hidden().renames().map(rename));
            let log = log::path_in(self.logs, &format!("sentinel-{number}"));
            let folder = Folder::in_memory(self.reaper)?;
            let mut sentinel =
                Server::prepare(self.program, reserved, folder, &config, log, self.reaper)?;
            sentinel.is_sentinel = true;
            self.built.endpoints.sentinels.push(endpoint(&sentinel, Some(announced)));
            self.built.sentinels.push(sentinel);
        }
        self.built.endpoints.primary_name = Some(PRIMARY_NAME.into());
        start(&self.built.sentinels).await?;
        let replicas = self.built.nodes.len() - 1;
        try_join_all(self.built.sentinels.iter().map(|sentinel| ready(sentinel, replicas))).await?;
        Ok(())
    }
}

/// Waits until it could lead a failover: it has heard from every replica and every other Sentinel.
async fn ready(sentinel: &Server, replicas: usize) -> Result<()> {
    let sentinel = sentinel.admin();
    sentinel.query::<()>(redis::cmd("SENTINEL").arg("DEBUG").arg(&TUNING)).await?;
    let count = async |kind: &str, wanted: &[(&str, &str)]| {
        let all: Vec<HashMap<String, String>> =
            sentinel.query(redis::cmd("SENTINEL").arg(kind).arg(PRIMARY_NAME)).await?;
        let is_well = |state: &&HashMap<String, String>| {
            wanted.iter().all(|&(field, value)| state.get(field).is_some_and(|has| has == value))
        };
        anyhow::Ok(all.iter().filter(is_well).count())
    };
    eventually(async || {
        let known = count("REPLICAS", &[("flags", "slave"), ("master-link-status", "ok")]).await?;
        ensure!(known == replicas, "a Sentinel knows {known} of {replicas} replicas");
        let others = count("SENTINELS", &[("flags", "sentinel")]).await?;
        ensure!(others == SENTINELS - 1, "a Sentinel knows only {others} others");
        Ok(())
    })
    .await
}

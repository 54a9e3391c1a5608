//! Starts a variant's servers and drivers once, to learn what its trials can ask of them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use lockstorm_drivers::protocol::Capability;
use lockstorm_model::scenario::{Fault, FaultKind, Load, Target, Variant};
use lockstorm_testbed::{self as testbed, Environment, Testbed};

pub struct Probe {
    /// Whether a driver takes `retry_delay`.
    pub polls: bool,
    /// The kinds of fault that cannot be had, and why.
    pub impossible: BTreeMap<&'static str, String>,
    /// How long the drivers took to be ready.
    pub start_up: Duration,
}

/// Fails as `run` would, if the variant's lock cannot run at all.
pub async fn probe(variant: &Variant, environment: &Environment, logs: &Path) -> Result<Probe> {
    let load =
        Load { workers: variant.lock.drivers.len(), clients: vec![1], ..variant.load.clone() };
    let mut variant = Variant { load, faults: Vec::new(), ..variant.clone() };
    let testbed = Testbed::start(&variant, environment, None, logs).await?;
    let began = Instant::now();
    let ready_workers = testbed.start_workers().await?;
    let start_up = began.elapsed();
    let hellos: Vec<_> = ready_workers.into_iter().map(|ready| ready.hello).collect();
    testbed.close().await?;

    let mut impossible: BTreeMap<_, _> = FaultKind::impossible_on(variant.redis.topology)
        .map(|(kind, why)| (kind, why.to_owned()))
        .collect();
    if let Some(hello) = hellos.iter().find(|hello| !hello.can.contains(&Capability::Cancel)) {
        let why = format!("the driver `{}` cannot cancel an acquire", hello.driver);
        impossible.insert(FaultKind::Cancel.name(), why);
    }
    let kind = FaultKind::ClockJump { by_ms: 1 };
    variant.faults.push(Fault::new(kind, Target::All));
    if let Err(why) = testbed::find_faketime(&variant) {
        impossible.insert(kind.name(), why.to_string());
    }
    let polls =
        hellos.iter().any(|hello| hello.options.iter().any(|option| option == "retry_delay"));
    Ok(Probe { polls, impossible, start_up })
}

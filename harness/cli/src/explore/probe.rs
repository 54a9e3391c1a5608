//! Starts a variant's servers and workers once, to learn what its trials can ask of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lockstorm_drivers::protocol::Capability;
use lockstorm_model::explore::{FAILING_WORK, SLOW_WORK};
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::scenario::{Expiry, FaultKind, Gate, Load, NO_CANCEL, Scenario, Variant};
use lockstorm_runner::Runner;
use lockstorm_testbed::{self as testbed, Environment, Testbed};

pub struct Probe {
    /// Whether a driver takes `retry_delay`.
    pub polls: bool,
    /// The kinds of fault that cannot be had, and why.
    pub impossible: BTreeMap<&'static str, String>,
    /// How long the drivers took to be ready.
    pub start_up: Duration,
    /// An app's lease, as its traffic shows it.
    pub expiry: Option<Expiry>,
}

/// Fails as `run` would, if the variant's lock cannot run at all.
pub async fn probe(variant: &Variant, environment: &Environment, logs: &Path) -> Result<Probe> {
    let load =
        Load { workers: variant.lock.drivers.len(), clients: vec![1], ..variant.load.clone() };
    let variant = Variant { load, faults: Vec::new(), ..variant.clone() };
    let testbed = Testbed::start(&variant, environment, None, logs).await?;
    let began = Instant::now();
    let ready_workers = testbed.start_workers().await?;
    let start_up = began.elapsed();
    let hellos: Vec<_> = ready_workers.into_iter().map(|ready| ready.hello).collect();
    testbed.close().await?;

    let mut impossible = impossible_on_servers(&variant);
    if let Some(hello) = hellos.iter().find(|hello| !hello.can.contains(&Capability::Cancel)) {
        let why = format!("the driver `{}` cannot cancel an acquire", hello.driver);
        impossible.insert(FaultKind::Cancel.name(), why);
    }
    let polls =
        hellos.iter().any(|hello| hello.options.iter().any(|option| option == "retry_delay"));
    Ok(Probe { polls, impossible, start_up, expiry: None })
}

/// Runs an app once with no faults. Fails if that shows nothing, since no trial would.
pub async fn probe_app(
    scenario: &Scenario,
    variant: &Variant,
    runner: &Runner,
    logs: &Path,
) -> Result<Probe> {
    let (began, variant) = (Instant::now(), Variant { gate: Gate::default(), ..variant.clone() });
    fs::create_dir_all(logs)?;
    let result = runner
        .run_variant(scenario, &variant, logs.into(), LiveOutputs(Vec::new()))
        .await?
        .context("interrupted")?;
    let has_worked = result.figures.jobs.as_ref().is_none_or(|jobs| jobs.succeeded > 0);
    let lacks_verdict = variant.app.as_ref().is_some_and(|app| app.verify.is_some())
        && result.app.as_ref().is_none_or(|app| app.verify_output.is_none());
    let Some(busiest) =
        result.locks.iter().flatten().next().filter(|_| has_worked && !lacks_verdict)
    else {
        bail!("a run with no faults shows nothing. {}", result.reasons.join(" "));
    };
    let expiry = if busiest.renewals > 0 { Expiry::Watchdog } else { Expiry::Lease };
    let mut impossible = impossible_on_servers(&variant);
    impossible.insert(FaultKind::Cancel.name(), NO_CANCEL.into());
    impossible
        .extend([FAILING_WORK, SLOW_WORK].map(|kind| (kind, "an app does its own work".into())));
    Ok(Probe {
        polls: false,
        impossible,
        start_up: began.elapsed().saturating_sub(variant.warmup + variant.duration),
        expiry: busiest.ttl_ms.map(|ttl_ms| expiry(Duration::from_millis(ttl_ms.ceil() as u64))),
    })
}

fn impossible_on_servers(variant: &Variant) -> BTreeMap<&'static str, String> {
    let by_topology =
        FaultKind::impossible_on(variant.redis.topology).map(|(kind, why)| (kind, why.to_owned()));
    let jump = FaultKind::ClockJump { by_ms: 1 };
    by_topology
        .chain(testbed::faketime_library().err().map(|why| (jump.name(), why.to_string())))
        .collect()
}

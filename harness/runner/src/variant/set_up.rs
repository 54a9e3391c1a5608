//! Starts a variant's servers and its workers or app, and describes them for the history.

use std::path::Path;

use anyhow::Result;
use lockstorm_drivers::protocol::Capability;
use lockstorm_model::history::{DriverInfo, FORMAT, Header, Note};
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_system::clock;
use lockstorm_testbed::{ReadyWorker, Testbed};

use crate::Runner;
use crate::run::{Ready, ReadyApp};

pub async fn set_up(
    runner: &Runner,
    scenario: &Scenario,
    variant: &Variant,
    folder: &Path,
) -> Result<(Header, Ready, Vec<Note>, Testbed)> {
    clock::prepare()?;
    let testbed =
        Testbed::start(variant, &runner.environment, runner.coordinator.begin_variant(), folder)
            .await?;
    let started = async {
        if let Some(app) = &variant.app {
            let info =
                DriverInfo { name: "app".into(), version: app.command.join(" "), tokens: false };
            let ready = Ready::App(ReadyApp::start(&testbed).await?);
            return Ok((
                header(scenario, &testbed, vec![info; variant.load.workers]).await?,
                ready,
                Vec::new(),
            ));
        }
        let ready_workers = testbed.start_workers().await?;
        let is_hidden = ready_workers.iter().any(|ready| ready.affixes.is_empty());
        let notes =
            testbed.unused_nodes().await?.into_iter().chain(is_hidden.then_some(Note::KeyNotFound));
        let header = header(scenario, &testbed, drivers(&testbed, &ready_workers)).await?;
        anyhow::Ok((header, Ready::Drivers(ready_workers), notes.collect()))
    };
    match started.await {
        Ok((header, ready, notes)) => Ok((header, ready, notes, testbed)),
        Err(error) => Err(
            match testbed.maxclients_reached().await.map(String::from).or(testbed.full_folder()) {
                Some(cause) => error.context(cause),
                None => error,
            },
        ),
    }
}

/// One for each worker of the run.
fn drivers(testbed: &Testbed, ready_workers: &[ReadyWorker]) -> Vec<DriverInfo> {
    let driver = |ReadyWorker { hello, .. }: &ReadyWorker| DriverInfo {
        name: hello.driver.clone(),
        version: hello.version.clone(),
        tokens: hello.can.contains(&Capability::Tokens),
    };
    let ready_of =
        |worker| &ready_workers[testbed.workers().position(|own| own == worker).unwrap_or(0)];
    (0..testbed.variant.load.workers).map(ready_of).map(driver).collect()
}

async fn header(
    scenario: &Scenario,
    testbed: &Testbed,
    drivers: Vec<DriverInfo>,
) -> Result<Header> {
    Ok(Header {
        format: FORMAT,
        lockstorm: env!("CARGO_PKG_VERSION").into(),
        scenario: scenario.name.clone(),
        description: scenario.description.clone(),
        variant: testbed.variant.to_toml(),
        server: testbed.server_version().await?,
        drivers,
        started_unix_ms: jiff::Timestamp::now().as_millisecond(),
        monitored: true,
        part: None,
        fleet: None,
    })
}

//! Runs one variant: set-up, load and faults, drain, a last look, verdict.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use lockstorm_drivers::protocol::Capability;
use lockstorm_model::attempt::State;
use lockstorm_model::history::{DriverInfo, FORMAT, Header, Note};
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::result::{VariantResult, Verdict};
use lockstorm_model::scenario::{Acquire, Scenario, Variant};
use lockstorm_model::time::{Nanos, nanos, show};
use lockstorm_saved as saved;
use lockstorm_shards::Coordinator;
use lockstorm_system::{Interrupt, clock, descriptors, secret};
use lockstorm_testbed::{Breakdown, Leftovers, ReadyWorker, Testbed};

use crate::Runner;
use crate::faults::Scheduled;
use crate::run::{Ready, ReadyApp, Run};

/// How long a lock key may stay after the last release.
const LEAK_GRACE: Duration = Duration::from_secs(1);
const LEAK_POLL: Duration = Duration::from_millis(20);
/// Waits that a driver cannot cancel are given up on once nothing has moved for this long.
const QUIET: Duration = Duration::from_secs(2);
/// How long an interrupted run waits for its faults to heal and its workers' last reports.
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(2);

/// Runs a variant, with its history and logs in `folder`. Returns nothing if it was interrupted
/// before its load could start.
pub async fn run(
    runner: &Runner,
    scenario: &Scenario,
    variant: &Variant,
    folder: &Path,
    outputs: LiveOutputs,
) -> Result<Option<VariantResult>> {
    let Runner { coordinator, interrupt, .. } = runner;
    let files = descriptors::Watch::start();
    let (mut header, ready, notes, testbed) = tokio::select! {
        ready = files.over(set_up(runner, scenario, variant, folder)) => ready?,
        () = interrupt.raised() => return Ok(None),
    };

    let origin_ns = clock::now();
    header.part = coordinator.record_clock(&folder.join(saved::CLOCK), origin_ns)?;
    let (run, receiver) =
        Run::new(&testbed, ready, header, origin_ns, &folder.join(saved::HISTORY), outputs)?;
    notes.into_iter().for_each(|note| run.note(note));
    let variant_run = VariantRun {
        run: &run,
        coordinator,
        interrupt,
        files,
        inconclusive_reasons: RefCell::default(),
    };
    let ended = tokio::select! {
        broken = run.listen(receiver) => broken.map(|text| variant_run.inconclusive(text)),
        never = run.monitor(coordinator.is_first()) => match never {},
        never = run.serve_app() => match never {},
        finished = variant_run.go_through() => finished,
        _ = run.until(|| variant_run.lack_of_files()) => Ok(()),
        () = async { interrupt.raised().await; tokio::time::sleep(INTERRUPT_PATIENCE).await } => Ok(()),
    };
    run.end_traffic();
    let end = run.now();
    if interrupt.is_raised() {
        variant_run
            .inconclusive("The run was interrupted, so it is judged only as far as it got.".into());
    }
    let notes = match variant_run.shortage(&ended).await {
        Some(text) => vec![Note::Void { text: format!("{text}.") }],
        None => {
            ended?;
            variant_run
                .inconclusive_reasons
                .take()
                .into_iter()
                .map(|text| Note::Inconclusive { text })
                .collect()
        }
    };
    let result = run.finish(end, notes)?;
    coordinator.end_recording().await;
    let is_down = result.verdict != Verdict::Pass && testbed.has_lost_external_server().await;
    match testbed.close().await {
        Ok(()) => Ok(Some(result)),
        Err(cause) if is_down => Err(cause.context(ServerDown).context(Judged(result))),
        Err(cause) => Err(cause.context(Judged(result))),
    }
}

/// On the error of a variant whose result stands all the same.
#[derive(Debug, thiserror::Error)]
#[error("it was judged, but its clean-up failed")]
pub struct Judged(pub VariantResult);

/// On the error of a clean-up that could not have worked.
#[derive(Debug, thiserror::Error)]
#[error("a server is down")]
pub struct ServerDown;

async fn set_up(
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

struct VariantRun<'a> {
    run: &'a Run<'a>,
    coordinator: &'a Coordinator,
    interrupt: &'a Interrupt,
    files: descriptors::Watch,
    inconclusive_reasons: RefCell<Vec<String>>,
}

impl VariantRun<'_> {
    async fn go_through(&self) -> Result<()> {
        self.run.look_at_servers().await;
        let faults = Scheduled::all(self.run);
        tokio::try_join!(try_join_all(faults.iter().map(Scheduled::run)), self.load(&faults))?;
        tokio::select! {
            biased;
            () = self.interrupt.raised() => {}
            () = self.drain() => {}
        }
        self.run.testbed.bypass().await.into_iter().for_each(|text| self.inconclusive(text));
        self.run.note_unserved().await;
        self.run.note_last_usage();
        self.run.catch_up().await;
        Ok(())
    }

    async fn load(&self, faults: &[Scheduled<'_>]) -> Result<()> {
        let run = self.run;
        let whole = async {
            run.until(|| (!faults.iter().any(Scheduled::holds_up_load)).then_some(())).await;
            self.coordinator.start_together().await?;
            run.testbed.forget_usage();
            run.start_load();
            let window = run.window().await;
            if !run.variant().warmup.is_zero() {
                run.sleep_until(window.from).await;
                run.testbed.forget_usage();
            }
            run.sleep_until(window.until).await;
            anyhow::Ok(())
        };
        tokio::select! {
            whole = whole => whole?,
            () = self.interrupt.raised() => {}
        }
        run.stop_load();
        Ok(())
    }

    /// Lets holds and releases finish, then looks at what is left on the servers.
    async fn drain(&self) {
        if let Some(app) = &self.run.app {
            return self
                .run
                .end_app(app)
                .await
                .into_iter()
                .for_each(|text| self.inconclusive(text));
        }
        let (run, drain) = (self.run, self.run.variant().drain);
        let deadline = run.now() + nanos(drain);
        // An acquire that its caller gave up on can still take the key when it arrives.
        match run.delayed_until.get() {
            arrival if arrival <= deadline => run.sleep_until(arrival + nanos(LEAK_POLL)).await,
            _ => self.inconclusive(
                "A delayed request had not reached its server when the run ended, so what it \
                 does is not known. Shorten `delay`, or raise `drain`."
                    .into(),
            ),
        }
        loop {
            run.catch_up().await;
            tokio::select! {
                biased;
                () = self.drained() => {}
                () = run.sleep_until(deadline) => {
                    self.inconclusive(self.not_drained().await);
                    return;
                }
            }
            let changes = run.changes();
            // A worker that read `stop` late may have started one more attempt, which is no leak.
            let is_still = async {
                run.catch_up().await;
                run.changes() == changes
            };
            match self.coordinator.observe_together(self.survey(), is_still).await {
                Ok(None) => {}
                Ok(Some((leftovers, hung))) => {
                    return self.conclude(leftovers, hung, deadline).await;
                }
                Err(why) => return self.inconclusive(format!("No leaks were looked for: {why}.")),
            }
        }
    }

    /// What is left on the servers, and the words for a worker that waits for a free lock.
    async fn survey(&self) -> (Option<Leftovers>, Option<String>) {
        // One search serves all shards, but one that still waits must see if its key is free.
        let searches = self.coordinator.is_first() || !self.run.running(State::Waiting).is_empty();
        let leftovers = if searches { self.look_for_leftovers().await } else { None };
        let hung = self.hung_worker(leftovers.as_ref()).await;
        (leftovers, hung)
    }

    async fn conclude(&self, leftovers: Option<Leftovers>, hung: Option<String>, deadline: Nanos) {
        let found = leftovers.iter().filter(|_| self.coordinator.is_first());
        found.for_each(|leftovers| self.run.note(leftovers.note()));
        match (hung, leftovers) {
            (Some(text), _) => self.inconclusive(text),
            (None, Some(leftovers)) => self.outwait(&leftovers, deadline).await,
            (None, None) => {}
        }
    }

    async fn drained(&self) {
        let run = self.run;
        let quiet = match run.variant().lock.acquire {
            Acquire::Lock => QUIET,
            Acquire::TryLock { wait } => QUIET + wait + run.variant().gate.wait_tolerance,
        };
        let mut last_change = (run.changes(), run.now());
        let is_drained = || {
            if run.changes() != last_change.0 {
                last_change = (run.changes(), run.now());
            }
            let is_quiet = run.now() - last_change.1 > nanos(quiet);
            let none_at = |state| run.running(state).is_empty();
            (none_at(State::Holding)
                && none_at(State::Releasing)
                && (is_quiet || none_at(State::Waiting)))
            .then_some(())
        };
        run.until(is_drained).await;
    }

    async fn not_drained(&self) -> String {
        let (run, drain) = (self.run, show(nanos(self.run.variant().drain)));
        match run.running(State::Releasing).iter().min_by_key(|attempt| attempt.exit) {
            Some(stuck) if run.now() - stuck.exit > nanos(QUIET) => {
                let what = format!(
                    "hung: its release of key {} had not returned {drain} after the end",
                    stuck.key
                );
                run.explain(stuck.worker, Breakdown::Misbehaved(what)).await
            }
            _ => format!("Attempts were still open {drain} after the run's end. Raise `drain`."),
        }
    }

    /// A library may take long to get over a fault, so its acquires of free locks have the whole
    /// drain to return. The judge does not pass one that takes longer.
    async fn outwait(&self, leftovers: &Leftovers, deadline: Nanos) {
        let run = self.run;
        let is_over = || {
            !run.variant().lock.waits_for_ever()
                || run.running(State::Waiting).iter().all(|wait| leftovers.has_lock(wait.key))
        };
        tokio::select! {
            () = run.until(|| is_over().then_some(())) => {}
            () = run.sleep_until(deadline) => {}
        }
    }

    /// Names a worker that still waits for a free lock, with no fault to get over.
    async fn hung_worker(&self, leftovers: Option<&Leftovers>) -> Option<String> {
        let run = self.run;
        let leftovers = leftovers.filter(|_| run.variant().faults.is_empty())?;
        let waits = run.running(State::Waiting);
        let wait = waits.iter().find(|wait| !leftovers.has_lock(wait.key))?;
        // The lock may only just have expired, and a client that polls needs time to notice.
        run.sleep_until(run.now() + nanos(QUIET)).await;
        let what = format!(
            "hung: its acquire of key {} never returned, though the lock was free",
            wait.key
        );
        Some(run.explain(wait.worker, Breakdown::Misbehaved(what)).await)
    }

    /// What the run has shown stands, even if the servers cannot be searched.
    async fn look_for_leftovers(&self) -> Option<Leftovers> {
        let deadline = self.run.now() + nanos(LEAK_GRACE);
        loop {
            // A survey takes time, so only one that begins after the grace may report a lock.
            let is_last = self.run.now() >= deadline;
            let leftovers = self.run.testbed.leftovers(&self.run.naming).await;
            let give_up = |error: &anyhow::Error| {
                descriptors::note(error.as_ref());
                self.inconclusive(format!(
                    "No leaks were looked for: {}.",
                    secret::hide(format!("{error:#}"))
                ));
            };
            let leftovers = leftovers.inspect_err(give_up).ok()?;
            if is_last || !leftovers.as_ref().is_some_and(|leftovers| leftovers.may_still_go()) {
                return leftovers;
            }
            tokio::time::sleep(LEAK_POLL).await;
        }
    }

    /// What the machine lacked, if connections or servers may have failed for want of it.
    async fn shortage(&self, ended: &Result<()>) -> Option<String> {
        let testbed = self.run.testbed;
        let _ = ended.as_ref().inspect_err(|error| descriptors::note(error.as_ref()));
        let maxclients_reached = testbed
            .maxclients_reached()
            .await
            .filter(|_| ended.is_err() || !testbed.limits_clients());
        // The reason about a worker that died has its last words.
        self.inconclusive_reasons.borrow().iter().for_each(|text| self.run.hear_error(text));
        self.lack_of_files()
            .or(maxclients_reached.map(Into::into))
            .or_else(|| testbed.full_folder())
    }

    fn lack_of_files(&self) -> Option<String> {
        let of_worker = || self.run.is_starved.get().then(|| descriptors::advice("A worker"));
        self.files.shortage().or_else(of_worker)
    }

    fn inconclusive(&self, text: String) {
        self.inconclusive_reasons.borrow_mut().push(text);
    }
}

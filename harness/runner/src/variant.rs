//! Takes one variant through its course: set-up, load and faults, drain, a last look, verdict.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use lockstorm_drivers::protocol::Capability;
use lockstorm_model::attempt::Stage as Step;
use lockstorm_model::history::{DriverInfo, FORMAT, Header, Note};
use lockstorm_model::live::Watchers;
use lockstorm_model::result::{VariantResult, Verdict};
use lockstorm_model::scenario::{Acquire, Scenario, Variant};
use lockstorm_model::time::{Nanos, nanos, show};
use lockstorm_saved as saved;
use lockstorm_shards::Coordinator;
use lockstorm_system::{Interrupt, clock, descriptors, secret};
use lockstorm_testbed::{Breakdown, Lab, Leftovers, Recruit};

use crate::Runner;
use crate::faults::Scheduled;
use crate::run::Stage;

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
    watchers: Watchers,
) -> Result<Option<VariantResult>> {
    let Runner { coordinator, interrupt, .. } = runner;
    let files = descriptors::Watch::start();
    let (mut header, recruits, notes, lab) = tokio::select! {
        ready = files.over(set_up(runner, scenario, variant, folder)) => ready?,
        () = interrupt.raised() => return Ok(None),
    };

    let origin_ns = clock::now();
    header.part = coordinator.record_clock(&folder.join(saved::CLOCK), origin_ns)?;
    let (stage, inbox) =
        Stage::new(&lab, recruits, header, origin_ns, &folder.join(saved::HISTORY), watchers)?;
    notes.into_iter().for_each(|note| stage.note(note));
    let course =
        Course { stage: &stage, coordinator, interrupt, files, doubts: RefCell::default() };
    let ended = tokio::select! {
        broken = stage.listen(inbox) => broken.map(|text| course.doubt(text)),
        performed = course.perform() => performed,
        _ = stage.until(|| course.lack_of_files()) => Ok(()),
        () = async { interrupt.raised().await; tokio::time::sleep(INTERRUPT_PATIENCE).await } => Ok(()),
    };
    let end = stage.now();
    if interrupt.is_raised() {
        course.doubt("The run was interrupted, so it is judged only as far as it got.".into());
    }
    let flaws = match course.shortage(&ended).await {
        Some(text) => vec![Note::Void { text: format!("{text}.") }],
        None => {
            ended?;
            course.doubts.take().into_iter().map(|text| Note::Doubt { text }).collect()
        }
    };
    let result = stage.finish(end, flaws)?;
    coordinator.end_recording().await;
    let is_down = result.verdict != Verdict::Pass && lab.has_lost_external_server().await;
    match lab.close().await {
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
) -> Result<(Header, Vec<Recruit>, Vec<Note>, Lab)> {
    clock::prepare()?;
    let lab =
        Lab::start(variant, &runner.equipment, runner.coordinator.begin_variant(), folder).await?;
    let cast = async {
        let recruits = lab.recruit_all().await?;
        let is_hidden = recruits.iter().any(|recruit| recruit.affixes.is_empty());
        let notes =
            lab.unused_nodes().await?.into_iter().chain(is_hidden.then_some(Note::KeyNotFound));
        anyhow::Ok((header(scenario, &lab, &recruits).await?, recruits, notes.collect()))
    };
    match cast.await {
        Ok((header, recruits, notes)) => Ok((header, recruits, notes, lab)),
        Err(error) => Err(match lab.crowding().await.map(String::from).or(lab.full_folder()) {
            Some(cause) => error.context(cause),
            None => error,
        }),
    }
}

async fn header(scenario: &Scenario, lab: &Lab, recruits: &[Recruit]) -> Result<Header> {
    let driver = |Recruit { hello, .. }: &Recruit| DriverInfo {
        name: hello.driver.clone(),
        version: hello.version.clone(),
        tokens: hello.can.contains(&Capability::Tokens),
    };
    let recruit_of = |worker| &recruits[lab.workers().position(|own| own == worker).unwrap_or(0)];
    Ok(Header {
        format: FORMAT,
        lockstorm: env!("CARGO_PKG_VERSION").into(),
        scenario: scenario.name.clone(),
        description: scenario.description.clone(),
        variant: lab.variant.to_toml(),
        server: lab.server_version().await?,
        drivers: (0..lab.variant.load.workers).map(recruit_of).map(driver).collect(),
        started_unix_ms: jiff::Timestamp::now().as_millisecond(),
        part: None,
        fleet: None,
    })
}

struct Course<'a> {
    stage: &'a Stage<'a>,
    coordinator: &'a Coordinator,
    interrupt: &'a Interrupt,
    files: descriptors::Watch,
    doubts: RefCell<Vec<String>>,
}

impl Course<'_> {
    async fn perform(&self) -> Result<()> {
        let faults = Scheduled::all(self.stage);
        tokio::try_join!(try_join_all(faults.iter().map(Scheduled::run)), self.load(&faults))?;
        tokio::select! {
            biased;
            () = self.interrupt.raised() => {}
            () = self.wind_down() => {}
        }
        self.stage.lab.bypass().await.into_iter().for_each(|text| self.doubt(text));
        self.stage.note_unserved().await;
        self.stage.note_last_usage();
        self.stage.catch_up().await;
        Ok(())
    }

    async fn load(&self, faults: &[Scheduled<'_>]) -> Result<()> {
        let stage = self.stage;
        let whole = async {
            stage.until(|| (!faults.iter().any(Scheduled::holds_up_load)).then_some(())).await;
            self.coordinator.start_together().await?;
            stage.lab.forget_usage();
            stage.start_load();
            let window = stage.window().await;
            if !stage.variant().warmup.is_zero() {
                stage.sleep_until(window.from).await;
                stage.lab.forget_usage();
            }
            stage.sleep_until(window.until).await;
            anyhow::Ok(())
        };
        tokio::select! {
            whole = whole => whole?,
            () = self.interrupt.raised() => {}
        }
        stage.stop_load();
        Ok(())
    }

    /// Lets holds and releases finish, then looks at what is left on the servers.
    async fn wind_down(&self) {
        let (stage, drain) = (self.stage, self.stage.variant().drain);
        let deadline = stage.now() + nanos(drain);
        // An acquire that its caller gave up on can still take the key when it arrives.
        match stage.delayed_until.get() {
            arrival if arrival <= deadline => stage.sleep_until(arrival + nanos(LEAK_POLL)).await,
            _ => self.doubt(
                "A delayed request had not reached its server when the run ended, so what it \
                 does is not known. Shorten `delay`, or raise `drain`."
                    .into(),
            ),
        }
        loop {
            stage.catch_up().await;
            tokio::select! {
                biased;
                () = self.drained() => {}
                () = stage.sleep_until(deadline) => {
                    self.doubt(self.not_drained().await);
                    return;
                }
            }
            let changes = stage.changes();
            // A worker that read `stop` late may have started one more attempt, which is no leak.
            let is_still = async {
                stage.catch_up().await;
                stage.changes() == changes
            };
            match self.coordinator.observe_together(self.survey(), is_still).await {
                Ok(None) => {}
                Ok(Some((leftovers, hung))) => {
                    return self.conclude(leftovers, hung, deadline).await;
                }
                Err(why) => return self.doubt(format!("No leaks were looked for: {why}.")),
            }
        }
    }

    /// What is left on the servers, and the words for a worker that waits for a free lock.
    async fn survey(&self) -> (Option<Leftovers>, Option<String>) {
        // One search serves all shards, but one that still waits must see if its key is free.
        let searches = self.coordinator.is_first() || !self.stage.running(Step::Waiting).is_empty();
        let leftovers = if searches { self.look_for_leftovers().await } else { None };
        let hung = self.hung_worker(leftovers.as_ref()).await;
        (leftovers, hung)
    }

    async fn conclude(&self, leftovers: Option<Leftovers>, hung: Option<String>, deadline: Nanos) {
        let found = leftovers.iter().filter(|_| self.coordinator.is_first());
        found.for_each(|leftovers| self.stage.note(leftovers.note()));
        match (hung, leftovers) {
            (Some(text), _) => self.doubt(text),
            (None, Some(leftovers)) => self.outwait(&leftovers, deadline).await,
            (None, None) => {}
        }
    }

    async fn drained(&self) {
        let stage = self.stage;
        let quiet = match stage.variant().lock.acquire {
            Acquire::Lock => QUIET,
            Acquire::TryLock { wait } => QUIET + wait + stage.variant().gate.wait_tolerance,
        };
        let mut last_change = (stage.changes(), stage.now());
        let is_drained = || {
            if stage.changes() != last_change.0 {
                last_change = (stage.changes(), stage.now());
            }
            let is_quiet = stage.now() - last_change.1 > nanos(quiet);
            let none_at = |step| stage.running(step).is_empty();
            (none_at(Step::Holding)
                && none_at(Step::Releasing)
                && (is_quiet || none_at(Step::Waiting)))
            .then_some(())
        };
        stage.until(is_drained).await;
    }

    async fn not_drained(&self) -> String {
        let (stage, drain) = (self.stage, show(nanos(self.stage.variant().drain)));
        match stage.running(Step::Releasing).iter().min_by_key(|attempt| attempt.exit) {
            Some(stuck) if stage.now() - stuck.exit > nanos(QUIET) => {
                let what = format!(
                    "hung: its release of key {} had not returned {drain} after the end",
                    stuck.key
                );
                stage.explain(stuck.worker, Breakdown::Misbehaved(what)).await
            }
            _ => format!("Attempts were still open {drain} after the run's end. Raise `drain`."),
        }
    }

    /// A library may take long to get over a fault, so its acquires of free locks have the whole
    /// drain to return. The judge does not pass one that takes longer.
    async fn outwait(&self, leftovers: &Leftovers, deadline: Nanos) {
        let stage = self.stage;
        let is_over = || {
            !stage.variant().lock.waits_for_ever()
                || stage.running(Step::Waiting).iter().all(|wait| leftovers.has_lock(wait.key))
        };
        tokio::select! {
            () = stage.until(|| is_over().then_some(())) => {}
            () = stage.sleep_until(deadline) => {}
        }
    }

    /// Names a worker that still waits for a free lock, with no fault to get over.
    async fn hung_worker(&self, leftovers: Option<&Leftovers>) -> Option<String> {
        let stage = self.stage;
        let leftovers = leftovers.filter(|_| stage.variant().faults.is_empty())?;
        let waits = stage.running(Step::Waiting);
        let wait = waits.iter().find(|wait| !leftovers.has_lock(wait.key))?;
        // The lock may only just have expired, and a client that polls needs time to notice.
        stage.sleep_until(stage.now() + nanos(QUIET)).await;
        let what = format!(
            "hung: its acquire of key {} never returned, though the lock was free",
            wait.key
        );
        Some(stage.explain(wait.worker, Breakdown::Misbehaved(what)).await)
    }

    /// What the run has shown stands, even if the servers cannot be searched.
    async fn look_for_leftovers(&self) -> Option<Leftovers> {
        let deadline = self.stage.now() + nanos(LEAK_GRACE);
        loop {
            // A survey takes time, so only one that begins after the grace may report a lock.
            let is_last = self.stage.now() >= deadline;
            let leftovers = self.stage.lab.leftovers(&self.stage.naming).await;
            let doubt = |error: &anyhow::Error| {
                descriptors::note(error.as_ref());
                self.doubt(format!(
                    "No leaks were looked for: {}.",
                    secret::hide(format!("{error:#}"))
                ));
            };
            let leftovers = leftovers.inspect_err(doubt).ok()?;
            if is_last || !leftovers.as_ref().is_some_and(|leftovers| leftovers.may_still_go()) {
                return leftovers;
            }
            tokio::time::sleep(LEAK_POLL).await;
        }
    }

    /// What the machine lacked, if connections or servers may have failed for want of it.
    async fn shortage(&self, ended: &Result<()>) -> Option<String> {
        let lab = self.stage.lab;
        let _ = ended.as_ref().inspect_err(|error| descriptors::note(error.as_ref()));
        let crowding = lab.crowding().await.filter(|_| ended.is_err() || !lab.limits_clients());
        // The doubt about a worker that died has its last words.
        self.doubts.borrow().iter().for_each(|text| self.stage.hear_error(text));
        self.lack_of_files().or(crowding.map(Into::into)).or_else(|| lab.full_folder())
    }

    fn lack_of_files(&self) -> Option<String> {
        let of_worker = || self.stage.is_starved.get().then(|| descriptors::advice("A worker"));
        self.files.shortage().or_else(of_worker)
    }

    fn doubt(&self, text: String) {
        self.doubts.borrow_mut().push(text);
    }
}

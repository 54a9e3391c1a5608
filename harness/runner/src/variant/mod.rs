//! Runs one variant: set-up, load and faults, drain, a last look, verdict.

mod drain;
mod set_up;

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use lockstorm_model::history::Note;
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::result::{VariantResult, Verdict};
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_saved as saved;
use lockstorm_shards::Coordinator;
use lockstorm_system::{Interrupt, clock, descriptors};

use self::set_up::set_up;
use crate::Runner;
use crate::faults::Scheduled;
use crate::run::Run;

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

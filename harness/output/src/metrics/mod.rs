//! Prometheus metrics: served for scraping, sent by remote write, or both.
//!
//! Each variant has its [`Series`], which a [`Meter`] updates while it runs. The `listener` and the
//! `remote` writer read them from threads of their own, so neither they nor the run wait for the
//! other.

mod arguments;
mod export;
mod listener;
mod meter;
mod outcome;
mod registrar;
mod remote;
mod series;
mod traffic;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use arguments::Arguments;
use export::{Export, Exports};
use listener::Listener;
use lockstorm_model::live::LiveOutput;
use lockstorm_model::result::RunResult;
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_saved::Pacing;
use lockstorm_system::Interrupt;
use meter::Meter;
use outcome::Judgement;
use remote::{Pace, Receiver, Remote};
use series::Series;
pub use traffic::TrafficMeter;
use traffic::TrafficSeries;

use super::ranking;

/// How long an interrupted run still waits for its last values to be delivered.
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(2);

/// By the names of the scenario and the variant. Those that share both, as repeats do, add up.
type AllSeries = BTreeMap<(String, String), Arc<Series>>;

/// The metrics of one run. Without `--metrics` and `--remote-write` it does nothing.
#[derive(Default)]
pub struct Metrics {
    series: AllSeries,
    listener: Option<Listener>,
    remote: Option<Remote>,
    is_repeated: bool,
}

impl Metrics {
    /// Creates every series at zero, and takes the listener's port.
    pub fn open(
        arguments: &Arguments,
        run: &str,
        scenarios: &[Scenario],
        pacing: Pacing,
    ) -> Result<Self> {
        if !arguments.are_wanted() {
            return Ok(Self::default());
        }
        let mut series = AllSeries::new();
        for scenario in scenarios {
            for variant in &scenario.variants {
                series
                    .entry((scenario.name.clone(), variant.name.clone()))
                    .or_insert_with(|| Arc::new(Series::new(run, &scenario.name, &variant.name)))
                    .expect(variant);
            }
        }
        let exports = series.values().map(|one| one.clone() as Arc<dyn Export>).collect();
        let metrics = Self::export(arguments, run, Arc::new(exports), Pace::RUN)?;
        Ok(Self { series, is_repeated: pacing.repetitions > 1, ..metrics })
    }

    /// Those of a watch of `server`, and what counts for them.
    pub fn of_traffic(
        arguments: &Arguments,
        run: &str,
        server: &str,
    ) -> Result<(Self, TrafficMeter)> {
        if !arguments.are_wanted() {
            return Ok(Default::default());
        }
        let series = Arc::new(TrafficSeries::new(run, server));
        let metrics = Self::export(arguments, run, Arc::new(vec![series.clone()]), Pace::WATCH)?;
        Ok((metrics, TrafficMeter::new(series)))
    }

    fn export(arguments: &Arguments, run: &str, series: Exports, pace: Pace) -> Result<Self> {
        let receiver = |url| Receiver::new(url, &arguments.remote_write_header);
        let receiver = arguments.remote_write.as_deref().map(receiver).transpose()?;
        let listen = |address| Listener::start(address, arguments.scrape_wait, series.clone());
        let listener = arguments.metrics.map(listen).transpose()?;
        if let Some(listener) = &listener {
            say(&format!("Metrics of run {run} are at http://{}/metrics", listener.address()));
        }
        if let Some(receiver) = &receiver {
            say(&format!("Metrics of run {run} go to {receiver}"));
        }
        let remote = receiver.map(|receiver| Remote::start(receiver, series.clone(), pace));
        Ok(Self { listener, remote, ..Self::default() })
    }

    /// Lets Prometheus see the zeros: `increase()` misses whatever precedes the first sample.
    pub async fn begin(&self, interrupt: &Interrupt) {
        let Some(listener) = &self.listener else { return };
        tokio::select! {
            () = listener.await_first_scrape() => {}
            () = interrupt.raised() => {}
        }
    }

    /// The output of a variant that is about to start.
    pub fn meter(&self, scenario: &Scenario, variant: &Variant) -> Option<Box<dyn LiveOutput>> {
        let series = self.series.get(&(scenario.name.clone(), variant.name.clone()))?;
        let outbox = self.remote.as_ref().map(Remote::outbox);
        Some(Box::new(Meter::new(series.clone(), variant, outbox, self.is_repeated)))
    }

    /// Publishes the run's last word on each variant, and waits, bounded, until it is delivered.
    pub async fn end(self, result: &RunResult, interrupt: &Interrupt) {
        self.publish(result);
        let impatience = async || {
            interrupt.raised().await;
            tokio::time::sleep(INTERRUPT_PATIENCE).await;
        };
        let scraped = async {
            let Some(listener) = self.listener else { return };
            tokio::select! {
                () = listener.close() => {}
                () = impatience() => {}
            }
        };
        let written = async {
            if let Some(remote) = self.remote {
                remote.close(impatience()).await;
            }
        };
        tokio::join!(scraped, written);
    }

    fn publish(&self, result: &RunResult) {
        let mut outcomes = Vec::new();
        for scenario in &result.scenarios {
            let winner = ranking::winner(&scenario.variants).map(|winner| &winner.name);
            for variant in &scenario.variants {
                let compared = result.comparison.iter().flat_map(|comparison| &comparison.variants);
                let verdict = compared
                    .filter(|one| one.scenario == scenario.name && one.name == variant.name)
                    .fold(variant.verdict, |worst, one| worst.max(one.verdict));
                let judgement = Judgement { verdict, is_winner: winner == Some(&variant.name) };
                outcomes.push(((scenario.name.clone(), variant.name.clone()), variant, judgement));
            }
        }
        // Where two scenarios share a name, the worse verdict is the one that stays.
        outcomes.sort_by_key(|(.., judgement)| judgement.verdict);
        for (names, variant, judgement) in outcomes {
            if let Some(series) = self.series.get(&names) {
                series.outcome.publish(variant, judgement);
            }
        }
    }
}

fn say(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

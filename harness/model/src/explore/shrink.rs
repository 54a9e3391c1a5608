//! Cuts a failing trial down: its faults, its clients, and its duration.
//!
//! A run is not deterministic, so a cut stands only if the flaw shows in every one of a few runs.

use std::time::Duration;

use crate::scenario::{Fault, Trigger, Variant};
use crate::time::Nanos;

const RUNS_PER_CUT: usize = 2;
const ROUNDS: usize = 6;
/// How long the load runs on after the flaw has shown.
const MARGIN_MS: u64 = 300;

#[derive(Clone, Debug, PartialEq)]
enum Cut {
    Fault(Fault),
    Workers,
    Clients,
    Keys,
    Depth,
    FailingWork,
    /// Moves a fault to the start.
    Delay(Fault),
    Duration(Duration),
}

impl Cut {
    /// Nothing, if it would leave the variant as it is or make it invalid.
    fn apply(&self, variant: &Variant) -> Option<Variant> {
        let mut cut = variant.clone();
        let place = |fault: &Fault| variant.faults.iter().position(|other| other == fault);
        match self {
            Self::Fault(fault) => _ = cut.faults.remove(place(fault)?),
            Self::Workers => {
                cut.load.workers =
                    cut.load.workers.min(cut.lock.drivers.len().max(cut.load.clients.len()).max(2))
            }
            Self::Clients => cut.load.clients = vec![1],
            Self::Keys => cut.load.keys = 1,
            Self::Depth => cut.load.depth = 1,
            Self::FailingWork => cut.load.work.fail = 0.0,
            Self::Delay(fault) => cut.faults[place(fault)?].at = Duration::ZERO,
            Self::Duration(duration) => {
                cut.duration = cut.duration.min(*duration);
                for fault in cut.faults.iter_mut().filter(|fault| fault.outlasts(cut.duration)) {
                    fault.lasts = None;
                }
            }
        }
        (cut != *variant && cut.faults.iter().all(|fault| fault.at < cut.duration)).then_some(cut)
    }
}

/// Returns ever smaller variants that showed the flaw, the start first.
///
/// `after` is how long the start's load had run when it did, and `run` says the same of each variant
/// that it is given, or nothing if the flaw did not show.
pub fn shrink(
    start: Variant,
    mut after: Nanos,
    mut run: impl FnMut(&[Variant]) -> Vec<Option<Nanos>>,
) -> Vec<Variant> {
    let mut holds_up = |variants: &[Variant]| -> Vec<Option<Nanos>> {
        let runs =
            variants.iter().flat_map(|variant| std::iter::repeat_n(variant.clone(), RUNS_PER_CUT));
        let latest = |runs: &[Option<Nanos>]| {
            runs.iter().try_fold(0, |latest, after| Some(latest.max((*after)?)))
        };
        run(&runs.collect::<Vec<_>>()).chunks(RUNS_PER_CUT).map(latest).collect()
    };
    let (mut current, mut chain, mut refuted) = (start.clone(), vec![start], Vec::new());
    for _ in 0..ROUNDS {
        let open = cuts(&current, after).into_iter().filter(|cut| !refuted.contains(cut));
        let (cuts, variants): (Vec<Cut>, Vec<Variant>) =
            open.filter_map(|cut| cut.apply(&current).map(|variant| (cut, variant))).unzip();
        let mut good = Vec::new();
        for ((cut, shown), variant) in cuts.into_iter().zip(holds_up(&variants)).zip(variants) {
            match shown {
                Some(after) => good.push((cut, variant, after)),
                None => refuted.push(cut),
            }
        }
        let Some((_, first, first_after)) = good.first().cloned() else { break };
        // Cuts that hold one by one mostly hold together, which saves a round for each.
        let together = good[1..]
            .iter()
            .fold(first.clone(), |variant, (cut, ..)| cut.apply(&variant).unwrap_or(variant));
        let shown =
            (together != first).then(|| holds_up(std::slice::from_ref(&together))[0]).flatten();
        (current, after) = shown.map_or((first, first_after), |after| (together, after));
        chain.push(current.clone());
    }
    chain
}

/// Those that make a scenario easiest to understand come first.
fn cuts(variant: &Variant, after: Nanos) -> Vec<Cut> {
    let faults = || variant.faults.iter().cloned();
    // An app's `verify` may count on its load.
    if variant.app.is_some() {
        return faults().map(Cut::Fault).collect();
    }
    let needed = Duration::from_millis((after / 1_000_000 + MARGIN_MS).next_multiple_of(100));
    let is_worth_it = needed + Duration::from_millis(MARGIN_MS) <= variant.duration;
    (faults().map(Cut::Fault))
        .chain([Cut::FailingWork, Cut::Clients, Cut::Workers, Cut::Keys, Cut::Depth])
        // At the start, a `cancel` would race the very acquire that it is meant for.
        .chain(
            faults()
                .filter(|fault| fault.kind.trigger() != Some(Trigger::AcquireInFlight))
                .map(Cut::Delay),
        )
        .chain(is_worth_it.then_some(Cut::Duration(needed)))
        .collect()
}

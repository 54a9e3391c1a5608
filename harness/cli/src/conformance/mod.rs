//! The conformance suite: short scenarios that every driver must pass.

mod flaw;

use anyhow::Result;
pub use flaw::Flaw;
use lockstorm_model::result::{Figures, VariantResult, Verdict};
use lockstorm_model::scenario::{Acquire, Driver, Override, Scenario, Source, Variant};
use lockstorm_model::time::{nanos, show};
use lockstorm_runner::batch::VariantOutcome;
use lockstorm_saved::scenario_file;

const MANY_TRIES: &str = "excludes them every time, in hundreds of tries";
/// A lock that errs once in a hundred tries gets through this many once in twenty runs.
const FEWEST_TRIES: u64 = 300;

/// The suite for one driver, with a variant for each check.
pub fn suite(driver: &Driver, overrides: &[Override]) -> Result<Scenario> {
    let source = Source {
        label: "the conformance suite".into(),
        default_name: "conformance".into(),
        text: include_str!("suite.toml").into(),
    };
    let mut suite = scenario_file::parse(&source, overrides)?;
    suite.variants.iter_mut().for_each(|variant| variant.lock.drivers = vec![driver.clone()]);
    Ok(suite)
}

/// A check's verdict, or none if it is of something that the driver does not declare; and why.
pub fn judge(variant: &Variant, outcome: &VariantOutcome) -> (Option<Verdict>, Vec<String>) {
    // Such a check's name starts with the capability and a colon.
    let is_required = !variant.name.contains(':');
    match outcome {
        VariantOutcome::Refused(reason) => {
            (is_required.then_some(Verdict::Fail), vec![reason.clone()])
        }
        VariantOutcome::Failed(reason) => (Some(Verdict::Inconclusive), vec![reason.clone()]),
        VariantOutcome::Judged(result, _) if result.verdict != Verdict::Pass => {
            let errors = result.messages.iter().map(|message| format!("A client met: {message}"));
            let reasons = result.reasons.iter().cloned().chain(errors).chain(fraction(variant));
            (Some(result.verdict), reasons.collect())
        }
        VariantOutcome::Judged(result, _) => match omission(variant, result) {
            Some((verdict, omission)) => (Some(verdict), vec![omission.into()]),
            None => (Some(Verdict::Pass), Vec::new()),
        },
    }
}

/// Names a check's ttl or wait that a library which counts in whole seconds cannot take as it is.
fn fraction(variant: &Variant) -> Option<String> {
    let (name, length) = match variant.lock.acquire {
        Acquire::TryLock { wait } if !wait.is_zero() => ("wait", wait),
        _ => ("ttl", variant.lock.expiry.ttl()),
    };
    (length.subsec_nanos() > 0).then(|| {
        let length = show(nanos(length));
        format!("Its {name} is {length}. If the library counts in whole seconds, round that up.")
    })
}

/// What a check needs to have seen, and no threshold can ask for.
fn omission(variant: &Variant, result: &VariantResult) -> Option<(Verdict, &'static str)> {
    let shares_a_key = variant.load.keys == 1 && variant.load.total_clients() > 1;
    let Figures { contended, losses, .. } = result.figures;
    if shares_a_key && contended == 0 {
        let why = "No client asked while another held or waited. Run the clients concurrently.";
        Some((Verdict::Fail, why))
    } else if variant.name == MANY_TRIES && contended < FEWEST_TRIES {
        let why = "Too few tries met a held lock to show a rare mistake. Lower `--jobs`.";
        Some((Verdict::Inconclusive, why))
    } else if variant.name.starts_with("loss_notice") && losses == 0 {
        Some((Verdict::Fail, "It sent no `lost`."))
    } else {
        None
    }
}

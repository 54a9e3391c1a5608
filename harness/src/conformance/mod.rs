//! The conformance suite: short scenarios that every driver must pass.

use anyhow::Result;
use lockstorm_model::result::{VariantResult, Verdict};
use lockstorm_model::scenario::{Driver, Override, Scenario, Source, Variant};

use crate::catalogue;
use crate::run::batch::Trial;

/// The suite for one driver, with a variant for each check.
pub fn suite(driver: &Driver, overrides: &[Override]) -> Result<Scenario> {
    let source = Source {
        label: "the conformance suite".into(),
        default_name: "conformance".into(),
        text: include_str!("suite.toml").into(),
    };
    let mut suite = catalogue::parse(&source, overrides)?;
    suite.variants.iter_mut().for_each(|variant| variant.lock.drivers = vec![driver.clone()]);
    Ok(suite)
}

/// A check's verdict, or none if it is of something that the driver does not declare; and why.
pub fn judge(variant: &Variant, trial: &Trial) -> (Option<Verdict>, Vec<String>) {
    // Such a check's name starts with the capability and a colon.
    let is_required = !variant.name.contains(':');
    match trial {
        Trial::Refused(reason) => (is_required.then_some(Verdict::Fail), vec![reason.clone()]),
        Trial::Failed(reason) => (Some(Verdict::Inconclusive), vec![reason.clone()]),
        Trial::Judged(result, _) if result.verdict != Verdict::Pass => {
            let errors = result.messages.iter().map(|message| format!("A client met: {message}"));
            (Some(result.verdict), result.reasons.iter().cloned().chain(errors).collect())
        }
        Trial::Judged(result, _) => match omission(variant, result) {
            Some(omission) => (Some(Verdict::Fail), vec![omission.into()]),
            None => (Some(Verdict::Pass), Vec::new()),
        },
    }
}

/// What a check needs to have seen, and no threshold can ask for.
fn omission(variant: &Variant, result: &VariantResult) -> Option<&'static str> {
    let shares_a_key = variant.load.keys == 1 && variant.load.total_clients() > 1;
    if shares_a_key && result.figures.contended == 0 {
        Some("No client asked while another held or waited. Run the clients concurrently.")
    } else if variant.name.starts_with("loss_notice") && result.figures.losses == 0 {
        Some("It sent no `lost`.")
    } else {
        None
    }
}

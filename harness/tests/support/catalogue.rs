//! Runs a built-in scenario, whose gate says what must come of it.

use std::collections::BTreeSet;

use super::Sandbox;

/// It must pass, and between them its violations must have each of `causes` and no other.
#[track_caller]
pub fn passes_with_causes(name: &str, more: &[&str], causes: &[&str]) {
    let finished = Sandbox::new().lockstorm(&[&["run", name, "--json"], more].concat()).exits(0);
    let variants = finished.variants();
    let found: BTreeSet<&str> = variants
        .iter()
        .flat_map(|variant| variant["evidence"].as_array().unwrap())
        .map(|violation| violation["cause"].as_str().unwrap())
        // A busy machine can be the true cause of one violation among several.
        .filter(|cause| !["worker_blocked", "machine_stalled"].contains(cause))
        .collect();
    assert_eq!(found, causes.iter().copied().collect());
}

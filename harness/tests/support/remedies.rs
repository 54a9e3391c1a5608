//! Follows a run's advice, as a user would.

use super::Sandbox;

/// The first variant has a remedy for `cause`. With the settings that it suggests the gate passes,
/// and the cause is gone, or is one that a fence has made harmless.
#[track_caller]
pub fn works(sandbox: &Sandbox, arguments: &[&str], cause: &str) {
    let run = [&["run", "--json"], arguments].concat();
    let before = sandbox.lockstorm(&run).variants().remove(0);
    let remedies = &before["remedies"];
    let remedy = remedies.as_array().unwrap().iter().find(|remedy| remedy["cause"] == cause);
    let set = remedy.unwrap_or_else(|| panic!("{remedies} {}", before["reasons"]))["set"]
        .as_array()
        .unwrap();
    assert!(!set.is_empty(), "{remedies}");

    let flags = set.iter().flat_map(|setting| ["--set", setting.as_str().unwrap()]);
    let after = sandbox
        .lockstorm(&Vec::from_iter(run.into_iter().chain(flags)))
        .exits(0)
        .variants()
        .remove(0);
    if set.contains(&"resource.fenced=true".into()) {
        assert_eq!(after["violations"]["no_lost_update"], 0);
    } else {
        assert_eq!(after["remedies"].as_array().unwrap().len(), 0, "{}", after["remedies"]);
    }
}

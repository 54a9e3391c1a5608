//! Redisson and the native lock, on the same key.

use lockstorm_model::history::{Event, Step};

use crate::support::Sandbox;

/// The worker of each hold, in order.
fn holders(sandbox: &Sandbox, variant: &str, clients: u32) -> Vec<u32> {
    let entry = |event| match event {
        Event::Step { client, step: Step::Enter { .. }, .. } => Some(client / clients),
        _ => None,
    };
    sandbox.events(&format!("out/1-mixed-fleet/{variant}")).filter_map(entry).collect()
}

#[test]
fn they_exclude_and_wake_each_other_and_neither_starves() {
    let sandbox = Sandbox::new();
    sandbox.lockstorm(&["run", "peers/mixed-fleet", "--json", "--out", "out"]).exits(0);
    for (variant, clients) in [
        ("1-one-client-each", 1),
        ("2-four-clients-each", 4),
        ("3-cluster", 1),
        ("4-fenced", 1),
        ("5-sentinel", 1),
    ] {
        let holders = holders(&sandbox, variant, clients);
        for handoff in [[0, 1], [1, 0]] {
            let count = holders.windows(2).filter(|pair| *pair == handoff).count();
            assert!(count >= 3, "{variant}: {count} hand-offs {handoff:?} in {holders:?}");
        }
    }
}

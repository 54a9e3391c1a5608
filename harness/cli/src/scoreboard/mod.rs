//! The scoreboard: every driver against every kind of fault, as a page of Markdown.

mod cell;
mod options;
mod page;

use anyhow::Result;
pub use cell::Cell;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::scenario::{
    Driver, Expiry, FaultKind, OnLoss, Operation, Scenario, Source, Spread, Topology, Variant,
};
use lockstorm_saved::scenario_file;
pub use page::render;

/// The columns.
pub const DRIVERS: [&str; 7] =
    ["native", "redisson", "redis-py", "redsync", "redis-semaphore", "rslock", "setnx"];

/// One driver's column, with a variant for each row.
pub fn column(driver: &str) -> Result<Scenario> {
    let source = Source {
        label: "the scoreboard".into(),
        default_name: driver.into(),
        text: include_str!("faults.toml").into(),
    };
    let mut column = scenario_file::parse(&source, &[])?;
    column.variants.iter_mut().for_each(|row| fit(row, driver));
    Ok(column)
}

/// Gives each driver the safest way in which it can run a row.
fn fit(row: &mut Variant, driver: &str) {
    let is_quorum = matches!(row.redis.topology, Topology::Quorum { .. });
    let name = if driver == "native" && is_quorum { "redlock" } else { driver };
    row.lock.drivers = vec![Driver::BuiltIn { name: name.into(), version: None }];
    row.lock.options = options::best(driver, &row.lock);
    let gives_loss_notice = driver != "setnx";
    if gives_loss_notice {
        row.lock.on_loss = OnLoss::Abort;
    }
    let polls = !matches!(driver, "native" | "redisson");
    if polls {
        row.faults.retain(|fault| {
            !matches!(fault.kind, FaultKind::Command { operation: Operation::Notify, .. })
        });
    }
    let ttl = row.lock.expiry.ttl();
    if driver == "setnx" && matches!(row.load.hold, Spread::Fixed(hold) if hold < ttl) {
        row.lock.expiry = Expiry::Lease(ttl);
    }
    // The scoreboard reports violations and does not gate on them.
    row.gate.tolerate = Invariant::ALL.into();
}

#[cfg(test)]
mod tests {
    use lockstorm_model::scenario::json_schema;

    use super::*;

    #[test]
    fn every_kind_of_fault_has_a_row() {
        let rows = column("native").unwrap().variants;
        let kinds: Vec<_> =
            rows.iter().flat_map(|row| &row.faults).map(|fault| fault.kind.name()).collect();
        let schema: serde_json::Value = serde_json::from_str(&json_schema()).unwrap();
        let all = &schema["properties"]["fault"]["items"]["properties"]["kind"]["enum"];
        for kind in all.as_array().unwrap() {
            assert!(kinds.contains(&kind.as_str().unwrap()), "{kind}");
        }
    }

    #[test]
    fn the_page_lists_every_option_that_a_peer_is_given() {
        for driver in DRIVERS {
            let start = format!("| `{driver}` |");
            let listed = include_str!("page.md").lines().find(|line| line.starts_with(&start));
            for row in column(driver).unwrap().variants {
                for option in row.lock.options.keys() {
                    assert!(listed.unwrap().contains(&format!("`{option}`")), "{driver}: {option}");
                }
            }
        }
    }

    #[test]
    fn every_peer_has_a_column() {
        assert!(lockstorm_drivers::peers::PEERS.iter().all(|peer| DRIVERS.contains(&peer.name)));
    }
}

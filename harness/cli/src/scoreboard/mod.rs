//! The scoreboard: every driver against every kind of fault, as a page of Markdown.

mod cell;
mod options;
mod page;
mod row;

use anyhow::Result;
pub use cell::Cell;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::scenario::{
    DriverName, Expiry, OnLoss, Operation, Scenario, Source, Spread, Topology, Variant,
};
use lockstorm_saved::scenario_file;
pub use page::render;
pub use row::Row;

/// The columns.
pub fn drivers() -> impl Iterator<Item = DriverName> {
    let peers = DriverName::all().filter(|name| name.abilities().is_peer);
    [DriverName::Native].into_iter().chain(peers).chain([DriverName::Setnx])
}

/// One driver's column, with a variant for each row.
pub fn column(driver: DriverName) -> Result<Scenario> {
    let source = Source {
        label: "the scoreboard".into(),
        default_name: driver.to_string(),
        text: include_str!("faults.toml").into(),
    };
    let mut column = scenario_file::parse(&source, &[])?;
    column.variants.iter_mut().for_each(|row| adapt(row, driver));
    Ok(column)
}

/// Gives each driver the safest way in which it can run a row.
fn adapt(row: &mut Variant, driver: DriverName) {
    let is_quorum = matches!(row.redis.topology, Topology::Quorum { .. });
    let name = if driver == DriverName::Native && is_quorum { DriverName::Redlock } else { driver };
    row.lock.drivers = vec![name.into()];
    row.lock.options = options::best(driver, &row.lock);
    let gives_loss_notice = driver != DriverName::Setnx;
    if gives_loss_notice {
        row.lock.on_loss = OnLoss::Abort;
    }
    if !driver.abilities().is_notified {
        row.faults.retain(|fault| {
            fault.kind.command().is_none_or(|one| one.operation != Operation::Notify)
        });
    }
    let ttl = row.lock.expiry.ttl();
    if driver == DriverName::Setnx && matches!(row.load.hold, Spread::Fixed(hold) if hold < ttl) {
        row.lock.expiry = Expiry::Lease(ttl);
    }
    // The scoreboard reports violations and does not gate on them.
    row.gate.tolerate = Invariant::all().collect();
}

#[cfg(test)]
mod tests {
    use lockstorm_model::scenario::FaultKind;

    use super::*;

    #[test]
    fn every_kind_of_fault_has_a_row() {
        let rows = column(DriverName::Native).unwrap().variants;
        let kinds: Vec<_> =
            rows.iter().flat_map(|row| &row.faults).map(|fault| fault.kind.name()).collect();
        for kind in FaultKind::names() {
            assert!(kinds.contains(&kind), "{kind}");
        }
    }

    #[test]
    fn the_page_lists_every_option_that_a_peer_is_given() {
        for driver in drivers() {
            let start = format!("| `{driver}` |");
            let listed = include_str!("page.md").lines().find(|line| line.starts_with(&start));
            for row in column(driver).unwrap().variants {
                for option in row.lock.options.keys() {
                    assert!(listed.unwrap().contains(&format!("`{option}`")), "{driver}: {option}");
                }
            }
        }
    }
}

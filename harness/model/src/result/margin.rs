//! How close a run's holders came to the end of their leases.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Margin {
    /// The least that any holder had left, by the clock. It is negative if one outlived its lease.
    pub least_lease_left_ms: f64,
    /// Whether that rests on when renewals were due, since the driver reports none.
    pub estimated: bool,
    pub ttl_ms: f64,
    /// The longest that the load can draw, which this run need not have drawn.
    pub longest_hold_ms: f64,
    /// The ttl must be longer than this, if `fault` strikes that hold at its worst moment.
    pub needed_ttl_ms: f64,
    pub fault: Option<String>,
    /// Present if the ttl is too short, and yet no two holds overlapped: sentences that say so.
    pub luck: Option<String>,
}

impl Margin {
    /// That of several repetitions.
    pub(crate) fn least<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        let least = all.clone().map(|one| one.least_lease_left_ms).reduce(f64::min)?;
        let neediest =
            all.clone().max_by(|one, other| one.needed_ttl_ms.total_cmp(&other.needed_ttl_ms))?;
        let luck =
            neediest.luck.iter().chain(all.clone().flat_map(|one| &one.luck)).next().cloned();
        let estimated = all.clone().any(|one| one.estimated);
        Some(Self { least_lease_left_ms: least, estimated, luck, ..neediest.clone() })
    }
}

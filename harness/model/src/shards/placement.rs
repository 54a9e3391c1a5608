//! Where a shard's monotonic clock stands against the server's, and how surely.
//!
//! A shard has one offset for a whole variant, so that its own stamps keep their exact distances.
//! Drift, and a step of the server's clock, therefore show as uncertainty.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::history::Placement;
use crate::time::{Nanos, nanos};

/// A shard that has no reading for this long may have been given up by the others, which then
/// remove its keys. Nothing that it recorded from there on counts.
const TOUCH_LIMIT: Duration = Duration::from_secs(8);
/// Steady drift shows in the readings. This allows for a clock that strays between two of them and
/// comes back, at 100 parts in a million.
const WANDER_DIVISOR: Nanos = 10_000;
/// A round trip may be up to this many doublings slower than those at the ends, and still be used.
const DOUBLINGS: u32 = 8;
/// `TIME` cuts off what is below a microsecond.
const RESOLUTION_NS: i128 = 1_000;

/// One round trip of `TIME`: the server read its clock between these two readings of the shard's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub sent_ns: u64,
    pub server_ns: u64,
    pub received_ns: u64,
}

impl Reading {
    pub fn round_trip(&self) -> Nanos {
        self.received_ns.saturating_sub(self.sent_ns)
    }

    /// The least and the most that the offset can have been, however uneven the two ways were.
    fn bounds(&self) -> (i128, i128) {
        let server = i128::from(self.server_ns);
        (server - i128::from(self.received_ns), server + RESOLUTION_NS - i128::from(self.sent_ns))
    }
}

impl Placement {
    /// Takes readings in their order. Also returns until when it holds, on the shard's clock.
    pub fn of(readings: &[Reading]) -> Option<(Self, u64)> {
        let is_in_touch =
            |earlier: &Reading, later: &Reading| gap(earlier, later) <= nanos(TOUCH_LIMIT);
        let readings = readings.chunk_by(is_in_touch).next()?;
        let (first, last) = (readings.first()?, readings.last()?);
        let (low, high) = hull([first, last]);
        // A slow round trip that agrees with both ends shows a busy host more than its clock, but to
        // leave it out widens a gap. Every choice is sound, so the tightest one is taken.
        let with_trips_up_to = |doublings: u32| {
            let usual = first.round_trip().max(last.round_trip());
            let tells = |reading: &&Reading| {
                let (least, most) = reading.bounds();
                reading.round_trip() >> doublings <= usual || most < low || least > high
            };
            Self::covering(&Vec::from_iter(readings.iter().filter(tells)))
        };
        let choices = (0..=DOUBLINGS).filter_map(with_trips_up_to);
        Some((choices.min_by_key(|choice| choice.uncertainty_ns)?, last.received_ns))
    }

    fn covering(readings: &[&Reading]) -> Option<Self> {
        let longest_gap = readings.windows(2).map(|pair| gap(pair[0], pair[1])).max().unwrap_or(0);
        let (low, high) = hull(readings.iter().copied());
        let half = Nanos::try_from((high - low + 1) / 2).ok()?;
        Some(Self {
            offset_ns: low.midpoint(high).try_into().ok()?,
            uncertainty_ns: half.saturating_add(longest_gap / 2 / WANDER_DIVISOR),
        })
    }
}

fn gap(earlier: &Reading, later: &Reading) -> Nanos {
    later.received_ns.saturating_sub(earlier.sent_ns)
}

fn hull<'a>(readings: impl IntoIterator<Item = &'a Reading>) -> (i128, i128) {
    let widen = |(low, high): (i128, i128), (least, most)| (low.min(least), high.max(most));
    readings.into_iter().map(Reading::bounds).reduce(widen).unwrap_or_default()
}

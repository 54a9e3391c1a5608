//! What a history says of its shards: the parts of a run that several hosts share.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::limits;
use crate::time::Nanos;

/// One of `count` parts of a run. `index` counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

/// In the header of one shard's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    #[serde(flatten)]
    pub shard: Shard,
    /// Drawn when the shards met, so no other run has it.
    pub fleet_id: String,
    /// The host's monotonic clock at stamp 0.
    pub origin_ns: u64,
}

/// In the header of a merged history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShardClocks {
    /// Each shard's clock, or nothing for a shard that has no part in the history.
    pub clocks: Vec<Option<Placement>>,
    /// The most by which stamps of two shards can be wrong against each other.
    pub uncertainty_ns: Nanos,
}

/// Where a shard's monotonic clock stands against the server's, and how surely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// The server's clock less the shard's.
    pub offset_ns: i64,
    /// How far the true offset may have been from that, either way, at any moment.
    pub uncertainty_ns: Nanos,
}

impl Shard {
    /// A run that is not divided.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Its part of `total` things that are numbered from 0. The parts differ by one at most.
    pub fn part_of(self, total: usize) -> Range<usize> {
        self.index * total / self.count..(self.index + 1) * total / self.count
    }

    pub fn is_valid(self) -> bool {
        self.index < self.count && self.count <= limits::WORKERS
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        text.split_once('/').and_then(parse).filter(|shard| shard.is_valid()).ok_or_else(|| {
            format!(
                "give I/N, with N from 1 to {} and I from 0 to N-1: three shards are 0/3, 1/3 and 2/3",
                limits::WORKERS
            )
        })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

impl ShardClocks {
    pub fn new(clocks: Vec<Option<Placement>>) -> Self {
        let mut each: Vec<Nanos> =
            clocks.iter().flatten().map(|clock| clock.uncertainty_ns).collect();
        each.sort_unstable();
        let uncertainty_ns = match each[..] {
            [.., second, worst] => worst.saturating_add(second),
            _ => 0,
        };
        Self { clocks, uncertainty_ns }
    }

    /// Each worker's shard.
    pub fn shards_of(&self, workers: usize) -> Vec<usize> {
        let count = self.clocks.len().max(1);
        let own = |index| Shard { index, count }.part_of(workers).map(move |_| index);
        (0..count).flat_map(own).collect()
    }
}

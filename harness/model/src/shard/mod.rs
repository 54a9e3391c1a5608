//! One variant's load, divided among shards on several hosts.
//!
//! - A [`Shard`] runs some of the variant's workers, under the numbers that they have in the whole.
//! - [`Placement`] says where its clock stands against the server's, from its [`Reading`]s.
//! - A merged history's header has the [`Fleet`], and the judge counts a finding between two shards only beyond [`Fleet::uncertainty_ns`].

mod clock;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

pub use clock::{Placement, Reading, TOUCH_LIMIT};
use serde::{Deserialize, Serialize};

use crate::scenario::{Fault, FaultKind, Target, Variant, limits};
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
pub struct Fleet {
    /// Each shard's clock, or nothing for a shard that has no part in the history.
    pub clocks: Vec<Option<Placement>>,
    /// The most by which stamps of two shards can be wrong against each other.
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

    /// Why the variant cannot be divided among this many shards, if it cannot.
    pub fn incompatibility(self, variant: &Variant) -> Option<String> {
        let (count, workers) = (self.count, variant.load.workers);
        if count > workers {
            return Some(format!(
                "`load.workers` is {workers}, which is too few for {count} shards. The shards \
                 divide the workers among them, so add --set load.workers={count} or more"
            ));
        }
        let refusal = |fault| {
            let (why, instead) = need_of_fleet(fault)?;
            Some(format!("the fault `{fault}` needs the whole fleet: {why}. {instead}"))
        };
        variant.faults.iter().find_map(refusal)
    }
}

/// Why no shard can apply this fault by itself, and what works instead.
fn need_of_fleet(fault: &Fault) -> Option<(&'static str, &'static str)> {
    const AIM: &str = "Give it `target = \"worker:N\"`, or run it without --shard";
    if !fault.is_on_clients() {
        Some((
            "it acts on the servers, which all shards share",
            "Run it without --shard and --redis, or use `partition`, `refuse` or `reset` on the \
             workers' links",
        ))
    } else if fault.target.needs_load() {
        Some(("no shard sees who holds or waits in the others", AIM))
    } else if matches!(fault.kind, FaultKind::Command { .. })
        && !matches!(fault.target, Target::Worker(_))
    {
        Some(("`count` is a total over all links, and a shard sees only its own", AIM))
    } else {
        None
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

impl Fleet {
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

//! What a simulation runs, and what it is held to beyond safety.

use std::collections::BTreeMap;
use std::time::Duration;

use super::faults::Fault;
use super::ms;
use super::world::World;
use crate::Options;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Topology {
    /// `spares` are servers that may become replicas later.
    Address {
        replicas: usize,
        spares: usize,
    },
    Sentinels {
        replicas: usize,
        spares: usize,
    },
    Quorum {
        nodes: usize,
    },
}

/// Each caller draws its options, wait and hold from the lists.
#[derive(Clone, Debug)]
pub(super) struct Scenario {
    pub topologies: Vec<Topology>,
    pub seeds: u64,
    /// For how long callers and faults keep coming.
    pub duration: Duration,
    pub clients: usize,
    pub callers_max: usize,
    pub options: Vec<Options>,
    pub waits: Vec<Option<Duration>>,
    /// The longest that a hold may be.
    pub holds_ms: Vec<u64>,
    /// How many callers in a hundred drop their wait, extend their hold, or go unpolled for seconds.
    pub cancel_percent: usize,
    pub extend_percent: usize,
    pub unpolled_percent: usize,
    /// They come one at a time, with a rest between them.
    pub faults: Vec<Fault>,
    /// For how long the lock may go without a holder while somebody waits.
    pub gap_max: Duration,
    pub is_ordered: bool,
    pub may_lose_holds: bool,
}

impl Default for Scenario {
    /// Leases outlast every limit, so that a key which is left behind shows.
    fn default() -> Self {
        Self {
            topologies: vec![Topology::Address { replicas: 0, spares: 0 }],
            seeds: 4,
            duration: ms(40_000),
            clients: 4,
            callers_max: 6,
            options: vec![Options::default(), Options::default(), Options::lease(ms(3_600_000))],
            waits: vec![None],
            holds_ms: vec![1, 5, 40, 300, 1000],
            cancel_percent: 0,
            extend_percent: 0,
            unpolled_percent: 0,
            faults: Vec::new(),
            gap_max: ms(50),
            is_ordered: false,
            may_lose_holds: false,
        }
    }
}

impl Scenario {
    /// Runs every seed on every topology. Each `expected` kind of event must happen that often.
    /// `LOCKSTORM_SIMULATION_SEEDS` asks for more seeds.
    pub fn run(&self, expected: &[(&str, usize)]) {
        let asked = std::env::var("LOCKSTORM_SIMULATION_SEEDS").ok();
        let seeds =
            self.seeds.max(asked.map_or(0, |text| text.parse().expect("a number of seeds")));
        let mut seen = BTreeMap::new();
        for (&topology, seed) in
            self.topologies.iter().flat_map(|topology| (0..seeds).map(move |seed| (topology, seed)))
        {
            for (kind, count) in World::new(self, topology, seed).run() {
                *seen.entry(kind).or_default() += count;
            }
        }
        for (kind, count) in expected {
            assert!(seen.get(kind) >= Some(count), "too tame for {count} of {kind:?}: {seen:?}");
        }
    }
}

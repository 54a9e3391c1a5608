//! What a shard tells the others about itself, and what follows from all that they have told.

use std::collections::BTreeMap;

use lockstorm_model::scenario::Scenario;
use lockstorm_model::shard::Shard;
use serde::{Deserialize, Serialize};

/// What all shards of a run must have been given alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    version: String,
    repetitions: usize,
    /// These two are digests.
    seeds: String,
    scenarios: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub shard: Shard,
    pub terms: Terms,
    /// Rises for as long as its process lives, which tells it from what an earlier run has left.
    pub beat: u64,
    /// The id of its fleet's shard 0, once it has a fleet.
    pub fleet: Option<String>,
    /// Only shard 0 has these: the id of each shard, and the server's clock at the latest start.
    pub roster: Vec<String>,
    pub start_ns: u64,
    /// How far it got in its last two turns. A turn is one run of one variant.
    pub turns: BTreeMap<u64, Progress>,
}

/// The shards pass the steps of a turn together, so none is more than one ahead of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub step: u64,
    /// The latest step at which it said no.
    pub objected: Option<u64>,
}

/// Where another shard stands with a step.
#[derive(Debug, PartialEq)]
pub enum Standing {
    Behind,
    There {
        says_so: bool,
    },
    /// It has ended the turn without that step.
    Elsewhere,
}

impl Terms {
    pub fn of(scenarios: &[Scenario], repetitions: usize) -> Self {
        let variants = scenarios.iter().flat_map(|scenario| &scenario.variants);
        let seeds: Vec<u64> = variants.map(|variant| variant.seed).collect();
        let mut unseeded = scenarios.to_vec();
        unseeded
            .iter_mut()
            .flat_map(|scenario| &mut scenario.variants)
            .for_each(|one| one.seed = 0);
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            repetitions,
            seeds: digest(&format!("{seeds:?}")),
            scenarios: digest(&unseeded.iter().map(Scenario::to_toml).collect::<String>()),
        }
    }
}

/// Twelve digits, as in a run's prefix.
pub fn digest(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()[..12].into()
}

impl Notice {
    pub fn new(shard: Shard, terms: Terms) -> Self {
        let (roster, turns) = Default::default();
        Self { shard, terms, beat: 0, fleet: None, roster, start_ns: 0, turns }
    }

    pub fn standing(&self, turn: u64, step: u64) -> Standing {
        match self.turns.get(&turn).filter(|progress| progress.step >= step) {
            Some(progress) => Standing::There { says_so: progress.objected != Some(step) },
            None if self.turns.keys().any(|&other| other > turn) => Standing::Elsewhere,
            None => Standing::Behind,
        }
    }

    /// Why another process that waits under the same run id cannot be in one fleet with this one.
    pub fn conflict(&self, other: &Self) -> Option<String> {
        let (ours, theirs, shard) = (&self.terms, &other.terms, other.shard);
        let difference = if ours.version != theirs.version {
            format!("is lockstorm {}, and this is {}", theirs.version, ours.version)
        } else if shard.count != self.shard.count {
            format!("counts other shards than this one, which is {}", self.shard)
        } else if shard == self.shard {
            "is also another process".into()
        } else if ours.scenarios != theirs.scenarios {
            "has another scenario, or other --set, --variant or metrics flags".into()
        } else if ours.seeds != theirs.seeds {
            "has another seed".into()
        } else if ours.repetitions != theirs.repetitions {
            format!("has --repeat {}, and this one {}", theirs.repetitions, ours.repetitions)
        } else {
            return None;
        };
        Some(format!(
            "shard {shard} {difference}. Give all shards the same command but for I and --out, \
             and each run a --run-id of its own"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(shard: &str) -> Notice {
        Notice::new(shard.parse().unwrap(), Terms::of(&[], 1))
    }

    #[test]
    fn shards_fit_together_only_if_they_differ_in_their_index_alone() {
        let conflict = |other: Notice| notice("0/2").conflict(&other).unwrap_or_default();
        let with = |terms| Notice { terms, ..notice("1/2") };
        assert_eq!(conflict(notice("1/2")), "");
        assert!(conflict(notice("0/2")).contains("another process"));
        assert!(conflict(notice("1/3")).contains("counts other shards"));
        assert!(conflict(with(Terms::of(&[], 2))).contains("--repeat 2"));
        assert!(
            conflict(with(Terms { version: "9".into(), ..Terms::of(&[], 1) }))
                .contains("lockstorm 9")
        );
    }

    #[test]
    fn a_shard_in_the_next_turn_has_passed_only_the_steps_that_it_took() {
        let turns = [(1, Progress { step: 3, objected: Some(3) }), (2, Progress::default())].into();
        let ahead = Notice { turns, ..notice("1/2") };
        assert_eq!(ahead.standing(1, 2), Standing::There { says_so: true });
        assert_eq!(ahead.standing(1, 3), Standing::There { says_so: false });
        assert_eq!(ahead.standing(1, 4), Standing::Elsewhere);
        assert_eq!(ahead.standing(2, 1), Standing::Behind);
    }
}

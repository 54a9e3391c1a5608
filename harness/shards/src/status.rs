//! What a shard tells the others about itself, and what follows from all that they have told.

use std::collections::BTreeMap;

use lockstorm_model::history::Shard;
use lockstorm_model::scenario::Scenario;
use serde::{Deserialize, Serialize};

/// What all shards of a run must have been given alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    version: String,
    repetitions: usize,
    /// These two are digests.
    seeds: String,
    scenarios: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub shard: Shard,
    pub fingerprint: Fingerprint,
    /// Rises for as long as its process lives, which tells it from what an earlier run has left.
    pub beat: u64,
    /// The id of its fleet's shard 0, once it has a fleet.
    pub fleet: Option<String>,
    /// Only shard 0 has these: the id of each shard, and the server's clock at the latest start.
    pub members: Vec<String>,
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
pub enum Position {
    Behind,
    There {
        says_so: bool,
    },
    /// It has ended the turn without that step.
    Elsewhere,
}

impl Fingerprint {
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

impl Status {
    pub fn new(shard: Shard, fingerprint: Fingerprint) -> Self {
        let (members, turns) = Default::default();
        Self { shard, fingerprint, beat: 0, fleet: None, members, start_ns: 0, turns }
    }

    pub fn position(&self, turn: u64, step: u64) -> Position {
        match self.turns.get(&turn).filter(|progress| progress.step >= step) {
            Some(progress) => Position::There { says_so: progress.objected != Some(step) },
            None if self.turns.keys().any(|&other| other > turn) => Position::Elsewhere,
            None => Position::Behind,
        }
    }

    /// Why another process that waits under the same run id cannot be in one fleet with this one.
    pub fn conflict(&self, other: &Self) -> Option<String> {
        let (ours, theirs, shard) = (&self.fingerprint, &other.fingerprint, other.shard);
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

    fn status(shard: &str) -> Status {
        Status::new(shard.parse().unwrap(), Fingerprint::of(&[], 1))
    }

    #[test]
    fn shards_fit_together_only_if_they_differ_in_their_index_alone() {
        let conflict = |other: Status| status("0/2").conflict(&other).unwrap_or_default();
        let with = |fingerprint| Status { fingerprint, ..status("1/2") };
        assert_eq!(conflict(status("1/2")), "");
        assert!(conflict(status("0/2")).contains("another process"));
        assert!(conflict(status("1/3")).contains("counts other shards"));
        assert!(conflict(with(Fingerprint::of(&[], 2))).contains("--repeat 2"));
        assert!(
            conflict(with(Fingerprint { version: "9".into(), ..Fingerprint::of(&[], 1) }))
                .contains("lockstorm 9")
        );
    }

    #[test]
    fn a_shard_in_the_next_turn_has_passed_only_the_steps_that_it_took() {
        let turns = [(1, Progress { step: 3, objected: Some(3) }), (2, Progress::default())].into();
        let ahead = Status { turns, ..status("1/2") };
        assert_eq!(ahead.position(1, 2), Position::There { says_so: true });
        assert_eq!(ahead.position(1, 3), Position::There { says_so: false });
        assert_eq!(ahead.position(1, 4), Position::Elsewhere);
        assert_eq!(ahead.position(2, 1), Position::Behind);
    }
}

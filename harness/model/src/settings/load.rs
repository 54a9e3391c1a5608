//! The `[load]` table: who asks for which key, when, and to do what.

use std::ops::Range;
use std::time::Duration;

use strum::{IntoStaticStr, VariantArray};

use super::pace::Pace;
use super::spread::{self, Spread};
use crate::format::{Read, Resolved, Table, Usage, defaults, form, group, settings};
use crate::limits;

settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Load {
        /// Processes.
        workers: usize = form::whole(1..=limits::WORKERS).or(2),
        /// Lock owners in each worker. A list gives the workers its numbers in turn.
        clients: Vec<usize> = form::whole(1..=limits::CLIENTS).one_or_more("4").or(vec![4]),
        /// Distinct locks.
        keys: u64 = form::whole(1..=limits::KEYS).or(1),
        key_choice: KeyChoice = group(),
        /// How long the work takes.
        hold: Spread = spread::setting().or(Spread::Fixed(Duration::from_millis(10))),
        pace: Pace = group(),
        /// How many times a holder takes its lock. Above 1 is re-entry.
        depth: u32 = form::whole(1..=limits::DEPTH).or(1),
        work: Work = group(),
    }
}

impl Default for Load {
    fn default() -> Self {
        defaults()
    }
}

impl Load {
    /// The numbers that a worker's clients have across the run.
    pub fn clients_of(&self, worker: usize) -> Range<usize> {
        let (rounds, place) = (worker / self.clients.len(), worker % self.clients.len());
        let first = rounds * self.clients.iter().sum::<usize>()
            + self.clients[..place].iter().sum::<usize>();
        first..first + self.clients[place]
    }

    pub fn total_clients(&self) -> usize {
        self.clients_of(self.workers).start
    }

    /// Each client's worker, in the order of the clients' numbers.
    pub fn workers_of_clients(&self) -> impl Iterator<Item = usize> {
        (0..self.workers).flat_map(|worker| self.clients_of(worker).map(move |_| worker))
    }

    /// `table` is what it was read from.
    pub(crate) fn check(&self, table: &Table<'_>) -> Read<()> {
        let (total, limit, counts) = (self.total_clients(), limits::CLIENTS, self.clients.len());
        let Work { fail, hang, forget } = self.work;
        if total > limit {
            let problem = format!("{total} clients in all are more than the limit of {limit}");
            let fix = "`clients` is for each worker: lower it, or `workers`";
            Err(table.mistake(&["clients", "workers"], problem, fix))
        } else if counts > self.workers {
            let problem =
                format!("`clients` has {counts} numbers, and `workers` is {}", self.workers);
            Err(table.mistake(
                &["clients", "workers"],
                problem,
                format!("set `workers` to {counts} or more"),
            ))
        // Shares that add up to 1 on paper may come to a hair more as floats.
        } else if fail + hang + forget > 1.0 + 1e-9 {
            let problem = "the shares of work that fails, hangs and forgets add up to more than 1";
            let keys = ["fail_ratio", "hang_ratio", "forget_ratio"];
            Err(table.mistake(&keys, problem.to_owned(), "lower one of them"))
        } else {
            Ok(())
        }
    }
}

settings! {
    /// The shares of jobs whose work goes wrong.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Work {
        /// The share of work that ends in an error, without writing to the resource.
        fail: f64 = form::ratio().or(0.0).named("fail_ratio"),
        /// The share that holds until the run ends.
        hang: f64 = form::ratio().or(0.0).named("hang_ratio"),
        /// The share that finishes and never calls release. The three add up to 1 at most.
        forget: f64 = form::ratio().or(0.0).named("forget_ratio"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyChoice {
    Uniform,
    Zipf { exponent: f64 },
    Sequential { repeat: u64 },
}

settings! {
    pub struct KeyChoiceKeys {
        /// How an attempt picks its key: `uniform`, `zipf` or `sequential`.
        key_distribution: KeyDistribution = form::word().or(KeyDistribution::Uniform),
        /// With `zipf`, key k is picked in proportion to 1 / (k + 1)^exponent.
        zipf_exponent: f64 = form::number(0.0..=limits::ZIPF_EXPONENT)
            .or(1.0)
            .only_with("key_distribution", &[KeyDistribution::Zipf]),
        /// With `sequential`, how many times running each key is asked for, as duplicated events are.
        key_repeat: u64 = form::whole(1..=limits::KEY_REPEAT)
            .or(1)
            .only_with("key_distribution", &[KeyDistribution::Sequential]),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum KeyDistribution {
    Uniform,
    Zipf,
    Sequential,
}

impl Resolved for KeyChoice {
    type Keys = KeyChoiceKeys;

    fn resolve(keys: Self::Keys, _: &Table<'_>, _: &mut Usage) -> Read<Self> {
        Ok(match keys.key_distribution {
            KeyDistribution::Uniform => Self::Uniform,
            KeyDistribution::Zipf => Self::Zipf { exponent: keys.zipf_exponent },
            KeyDistribution::Sequential => Self::Sequential { repeat: keys.key_repeat },
        })
    }

    fn to_keys(&self) -> Self::Keys {
        let of = |key_distribution| KeyChoiceKeys { key_distribution, ..defaults() };
        match *self {
            Self::Uniform => of(KeyDistribution::Uniform),
            Self::Zipf { exponent } => {
                KeyChoiceKeys { zipf_exponent: exponent, ..of(KeyDistribution::Zipf) }
            }
            Self::Sequential { repeat } => {
                KeyChoiceKeys { key_repeat: repeat, ..of(KeyDistribution::Sequential) }
            }
        }
    }
}

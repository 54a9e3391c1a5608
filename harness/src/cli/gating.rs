//! The flags of `run` that make it a gate in CI.

use clap::builder::RangedU64ValueParser;
use lockstorm_model::repeat;

use crate::run::JOBS_LIMIT;
use crate::saved::Pacing;

#[derive(clap::Args)]
#[group(id = "gating")]
pub struct Flags {
    /// Run each variant this many times, interleaved, and give confidence intervals
    #[arg(long, value_name = "N", value_parser = from_one_to(repeat::LIMIT))]
    repeat: Option<usize>,
    /// Run this many variants at once. They share the machine, so it is for mostly idle scenarios
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = from_one_to(JOBS_LIMIT))]
    jobs: usize,
}

impl Flags {
    pub fn pacing(&self) -> Pacing {
        Pacing { repetitions: self.repeat.unwrap_or(1), jobs: self.jobs }
    }
}

pub fn from_one_to(limit: usize) -> RangedU64ValueParser<usize> {
    (1..=limit as u64).into()
}

//! The flags of the commands that run a suite of their own.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lockstorm_model::scenario::DriverName;
use lockstorm_runner::JOBS_LIMIT;
use lockstorm_runner::batch::Batch;

use super::gating::from_one_to;

#[derive(clap::Args)]
#[group(id = "batch")]
pub struct Flags {
    /// Run this many scenarios at once
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = from_one_to(JOBS_LIMIT))]
    jobs: usize,
    /// Save the runs in this new or empty folder [default: a new one in lockstorm-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The server program [default: redis-server or valkey-server on PATH]
    #[arg(long, value_name = "BIN")]
    redis_server: Option<PathBuf>,
}

impl Flags {
    pub fn batch(&self) -> Batch<'_> {
        let (out, redis_server) = (self.out.as_deref(), self.redis_server.as_deref());
        Batch { jobs: self.jobs, keeps_going: false, out, redis_server }
    }
}

pub fn driver_among(
    names: impl Iterator<Item = DriverName>,
) -> impl TypedValueParser<Value = DriverName> {
    PossibleValuesParser::new(names.map(DriverName::name))
        .try_map(|name| name.parse::<DriverName>())
}

//! Scenarios: what to run, resolved into types that cannot be wrong.

mod app_rules;
mod dotted;
mod expand;
mod gate;
mod matrix;
mod outline;
mod source;
#[cfg(test)]
mod tests;
mod threshold;
mod variant;

pub use app_rules::NO_CANCEL;
pub use gate::Gate;
#[cfg(test)]
pub(crate) use outline::FILE;
pub use outline::json_schema;
pub use source::Source;
pub use threshold::{Comparison, Figure, Quantile, Threshold, Timing};
use toml::{Table, Value};
pub use variant::Variant;

pub use crate::fault::{
    CommandAction, CommandFault, Direction, ErrorKind, Fault, FaultKind, Length, Operation, Risk,
    Scope, Target, Trigger,
};
pub use crate::format::{NamedIn, Override, ScenarioError, format_duration, parse_duration};
pub use crate::measured::Measured;
pub use crate::settings::{
    Acquire, App, Arrivals, Driver, DriverName, Expiry, KeyChoice, Load, Lock, OnLoss, Pace,
    Placeholder, Redis, Request, Resource, ResourceKind, Spread, Topology, Work, fill,
};

/// A commented scenario to start from, which passes with the native lock.
pub const STARTER: &str = include_str!("starter.toml");
/// The same, for the user's own service.
pub const APP_STARTER: &str = include_str!("app_starter.toml");

/// One question about a lock, as a list of variants to run and compare.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub name: String,
    pub description: String,
    /// Every `[[variant]]` times every combination of the matrix. Never empty; names are unique.
    pub variants: Vec<Variant>,
}

impl Scenario {
    /// Sends every variant's traffic through the proxy.
    pub fn proxy_all(&mut self) {
        self.variants.iter_mut().for_each(|variant| variant.redis.proxy = true);
    }

    /// A file that parses back to an equal scenario.
    pub fn to_toml(&self) -> String {
        let named = |name: &str| ("name".to_owned(), Value::from(name));
        let complete = |variant: &Variant| {
            Table::from_iter([named(&variant.name)].into_iter().chain(variant.to_table()))
        };
        let variants: Vec<Table> = self.variants.iter().map(complete).collect();
        let description = ("description".into(), self.description.as_str().into());
        Table::from_iter([named(&self.name), description, ("variant".into(), variants.into())])
            .to_string()
    }
}

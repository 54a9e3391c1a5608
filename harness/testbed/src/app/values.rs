//! The values of the placeholders, for one command or request.

use anyhow::{Context, Result, anyhow};
use lockstorm_model::scenario::{Placeholder, fill};

use crate::tree::Tree;
use crate::{End, Testbed};

#[derive(Clone)]
pub struct Values(Vec<(Placeholder, String)>);

impl Values {
    pub fn with(mut self, placeholder: Placeholder, value: impl ToString) -> Self {
        self.0.push((placeholder, value.to_string()));
        self
    }

    pub fn with_instance(self, worker: usize, port: u16) -> Self {
        self.with(Placeholder::Port, port).with(Placeholder::LockstormWorker, worker)
    }

    pub fn fill(&self, text: &str) -> Result<String> {
        let value =
            |wanted| self.0.iter().find(|(own, _)| *own == wanted).map(|(_, value)| value.as_str());
        fill(text, value).map_err(|lacking| anyhow!("{{{}}} has no value here", lacking.name()))
    }
}

impl Testbed {
    /// Those of the whole variant, with Redis as it is reached over this worker's links.
    pub(super) fn values_of(&self, worker: usize) -> Result<Values> {
        let addresses = |is_wanted: fn(End) -> bool| {
            let links = self
                .links
                .select(|caller, callee| caller == End::Worker(worker) && is_wanted(callee));
            Vec::from_iter(links.iter().map(|link| link.address))
        };
        let list =
            |addresses: &[_]| Vec::from_iter(addresses.iter().map(ToString::to_string)).join(",");
        let nodes = addresses(|end| matches!(end, End::Node(_)));
        let redis = self.links.primary_name(worker).unwrap_or(nodes[0]);
        let folder = self.app_folder.as_ref().context("the app has no folder")?;
        Ok(Values(Vec::new())
            .with(Placeholder::RedisUrl, format!("redis://{redis}"))
            .with(Placeholder::RedisHost, redis.ip())
            .with(Placeholder::RedisPort, redis.port())
            .with(Placeholder::RedisNodes, list(&nodes))
            .with(
                Placeholder::RedisSentinels,
                list(&addresses(|end| matches!(end, End::Sentinel(_)))),
            )
            .with(
                Placeholder::RedisPrimaryName,
                self.endpoints.primary_name.as_deref().unwrap_or_default(),
            )
            .with(Placeholder::LockstormDir, folder.path().display()))
    }

    /// For a command that is no instance. Its links are those after the last worker's, and no fault aims at them.
    pub(super) fn values_of_commands(&self) -> Result<Values> {
        self.values_of(self.variant.load.workers)
    }

    /// Starts a command with the values in its words and in its environment. `log` names its log.
    pub(super) fn spawn(&self, words: &[String], values: &Values, log: &str) -> Result<Tree> {
        let words = words.iter().map(|word| values.fill(word)).collect::<Result<Vec<_>>>()?;
        let given = values
            .0
            .iter()
            .filter_map(|(placeholder, value)| Some((placeholder.variable()?, value.clone())));
        // An entry that needs an instance's port is of no use to `before` and `verify`.
        let own = self
            .app()
            .env
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), values.fill(value).ok()?)));
        Tree::spawn(&words, &Vec::from_iter(given.chain(own)), &self.log_of(log))
    }
}

//! The lab of one variant: its servers, a proxied link from each worker to each, and its workers.

pub mod drivers;
mod fake_clock;
mod fit;
mod handshake;
mod leftovers;
mod process;
mod server;
mod warden;
mod worker;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use lockstorm_model::scenario::{Topology, Variant};

pub use fake_clock::find_faketime;
pub use handshake::Recruit;
pub use leftovers::{Leftovers, Naming};
pub use process::raise_file_limit;
use server::Port;
pub use server::{Server, find_program};
pub use warden::Warden;
pub use worker::{Breakdown, Reports, Worker};

use crate::BadInput;
use crate::protocol::RedisSetup;
use crate::proxy::{Link, Proxy, Traffic};

/// What the labs of one run are built from.
pub struct Equipment {
    pub server_program: PathBuf,
    pub warden: Warden,
}

pub struct Lab {
    pub variant: Variant,
    /// Starts every lock's name, and is unique to this lab.
    pub prefix: String,
    pub proxy: Proxy,
    pub nodes: Vec<Server>,
    /// By worker, then by node.
    links: Vec<Vec<Link>>,
    /// One for each of the variant's drivers.
    commands: Vec<Vec<String>>,
    reported_commands: Cell<u64>,
    logs: PathBuf,
    warden: Warden,
}

impl Lab {
    /// Starts the servers and opens the links. Logs go into the folder `logs`.
    pub async fn start(variant: &Variant, equipment: &Equipment, logs: &Path) -> Result<Self> {
        if variant.redis.topology != Topology::Single {
            bail!(BadInput(format!(
                "this lockstorm has no topology `{}`",
                variant.redis.topology.name()
            )));
        }
        let commands = variant.lock.drivers.iter().map(drivers::command).collect::<Result<_>>()?;
        let proxy = Proxy::embedded(variant.seed)?;
        for fault in variant.faults.iter().filter(|fault| fault.kind.acts_on_links()) {
            proxy.supports(fault.kind).map_err(BadInput::error)?;
        }
        let Equipment { server_program, warden } = equipment;
        let log = logs.join("node-0.log");
        let nodes = vec![Server::prepare(
            server_program,
            Port::reserve()?,
            &variant.redis.config,
            log,
            warden,
        )?];
        if let Some(library) = find_faketime(variant)? {
            nodes.iter().try_for_each(|node| node.fake_clock(&library))?;
        }
        try_join_all(nodes.iter().map(Server::start)).await?;

        let mut links = vec![Vec::new(); variant.load.workers];
        for of_worker in &mut links {
            for node in &nodes {
                of_worker.push(proxy.open(&node.address().to_string(), Traffic::Commands).await?);
            }
        }
        Ok(Self {
            variant: variant.clone(),
            prefix: format!("lockstorm:{:012x}:", rand::random::<u64>() >> 16),
            proxy,
            nodes,
            links,
            commands,
            reported_commands: Cell::new(0),
            logs: logs.into(),
            warden: warden.clone(),
        })
    }

    /// Starts every worker, and returns when all are ready for load.
    pub async fn recruit_all(&self) -> Result<Vec<Recruit>> {
        let recruits =
            try_join_all((0..self.variant.load.workers).map(|number| self.recruit(number, true)))
                .await?;
        let hellos: Vec<_> = recruits.iter().map(|recruit| &recruit.hello).collect();
        match fit::stray_option(&self.variant, &hellos) {
            Some(complaint) => Err(BadInput::error(complaint)),
            None => Ok(recruits),
        }
    }

    pub fn links_of_worker(&self, worker: usize) -> &[Link] {
        &self.links[worker]
    }

    /// Every worker's link to one node.
    pub fn links_to_node(&self, node: usize) -> impl Iterator<Item = &Link> {
        self.links.iter().map(move |of_worker| &of_worker[node])
    }

    /// What the run has left on the servers that are up, or nothing if none is.
    pub async fn leftovers(&self, naming: &Naming) -> Result<Option<Leftovers>> {
        let mut leftovers = None;
        for node in self.nodes.iter().filter(|node| node.is_up()) {
            let found: &mut Leftovers = leftovers.get_or_insert_default();
            found.survey(&mut node.connect().await?, naming).await?;
        }
        Ok(leftovers)
    }

    /// The commands that workers have sent since the last call.
    pub fn take_commands(&self) -> Option<u64> {
        let total = self.proxy.commands()?;
        Some(total - self.reported_commands.replace(total))
    }

    /// Leaves what has been spent so far out of the figures.
    pub fn forget_usage(&self) {
        self.take_commands();
        self.nodes.iter().for_each(|node| _ = node.take_cpu_ns());
    }

    pub async fn close(self) -> Result<()> {
        self.proxy.close().await
    }

    fn redis_setup(&self, worker: usize) -> RedisSetup {
        RedisSetup {
            topology: self.variant.redis.topology.name().into(),
            addresses: self.links[worker].iter().map(|link| link.address.to_string()).collect(),
            ..RedisSetup::default()
        }
    }
}

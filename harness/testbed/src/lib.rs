//! The testbed of one variant: its servers, its workers, and the links between them if it needs any.

mod admin;
mod app;
mod callers;
mod compatibility;
mod disk;
pub mod drivers;
mod endpoint;
mod environment;
pub mod external;
mod failover;
mod fake_clock;
mod folder;
mod handshake;
mod key_search;
mod leftovers;
mod links;
mod log;
mod maxclients;
mod members;
mod port;
mod process;
mod reaper;
mod reaping;
mod roles;
mod server;
mod supervisor;
mod topology;
mod tree;
mod unused_nodes;
mod worker;

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use admin::{Admin, Connection, if_allowed};
use anyhow::Result;
pub use app::{Instance, Verification};
pub use endpoint::End;
use endpoint::{Endpoint, Endpoints};
pub use environment::{Environment, ServerFlags, Servers, URL_VARIABLE, admit, random_id};
use external::KeyCleanup;
pub use fake_clock::{INSTALL_FAKETIME, faketime_library, find_faketime};
use folder::Folder;
use futures_util::future::{join_all, try_join_all};
pub use handshake::ReadyWorker;
use key_search::Affixes;
pub use leftovers::{Leftovers, Naming};
use links::Links;
use lockstorm_drivers::protocol::RedisSetup;
use lockstorm_model::history::{Key, Shard};
use lockstorm_model::scenario::{Topology, Variant};
use lockstorm_proxy::Proxy;
use lockstorm_system::{BadInput, quote};
pub use reaper::{Reaper, Registration, Resource};
pub use reaping::reap;
use rustix::process::Signal;
pub use server::{INSTALL_SERVER, SERVER, Server, find_program};
pub use supervisor::supervise;
use topology::{Builder, ClusterParts, Deployment};
use tree::Tree;
pub use worker::{Breakdown, Reports, Worker};

pub const PREFIX_STEM: &str = "lockstorm:";

/// One host's part of a variant that several share.
pub struct Share {
    pub shard: Shard,
    /// Starts every lock's name, on all of them.
    pub prefix: String,
}

pub struct Testbed {
    pub variant: Variant,
    /// Starts every lock's name, and is unique to this testbed and to those of the run's other shards.
    pub prefix: String,
    /// The workers that run here: all, unless the run has other shards.
    workers: Range<usize>,
    /// What an app's `before` left running. It goes before its folder.
    background: RefCell<Option<Tree>>,
    app_folder: Option<Folder>,
    /// The latest lock that an app was granted, which stands for key 0.
    pub app_key: RefCell<Option<String>>,
    // The links go first, so that no request reaches a server after its keys have been removed.
    pub proxy: Proxy,
    _in_toxiproxy: Option<Registration>,
    cleanup: Option<KeyCleanup>,
    pub links: Links,
    /// The data nodes that this testbed started. A user's own are not among them, so no fault finds them.
    pub nodes: Vec<Server>,
    sentinels: Vec<Server>,
    _cluster_parts: Option<ClusterParts>,
    endpoints: Endpoints,
    /// How the first worker's library names its keys.
    affixes: OnceCell<Affixes>,
    /// The part of `setup` that is the same for every worker.
    login: RedisSetup,
    /// One for each of the variant's drivers.
    commands: Vec<Vec<String>>,
    reported_commands: Cell<u64>,
    logs: PathBuf,
    reaper: Reaper,
}

impl Testbed {
    /// Starts the servers and opens the links. Logs go into the folder `logs`.
    pub async fn start(
        variant: &Variant,
        environment: &Environment,
        share: Option<Share>,
        logs: &Path,
    ) -> Result<Self> {
        let commands = variant.lock.drivers.iter().map(drivers::command).collect::<Result<_>>()?;
        let (is_shared, reaper) = (share.is_some(), environment.reaper.clone());
        let Share { shard, prefix } =
            share.unwrap_or_else(|| Share { shard: Shard::WHOLE, prefix: new_prefix() });
        let workers = shard.part_of(variant.load.workers);
        let (proxy, in_toxiproxy) = environment.proxy(variant.seed ^ shard.index as u64).await?;
        let (mut login, mut cleanup) = (RedisSetup::default(), None);
        let Deployment { nodes, endpoints, mut links, sentinels, cluster_parts } =
            match &environment.servers {
                Servers::Private(program) => {
                    let (proxy, reaper, built) = (&proxy, &reaper, Deployment::default());
                    Builder { variant, program, proxy, logs, reaper, built }.deploy().await?
                }
                Servers::External(external) => {
                    let url = &external.url;
                    (login.username, login.password) = (url.username.clone(), url.password.clone());
                    login.database = url.database;
                    // Keys that shards share are for the last of them to remove.
                    if !is_shared {
                        cleanup = Some(KeyCleanup::register(url, &prefix, &reaper)?);
                    }
                    Deployment { endpoints: external.endpoints.clone(), ..Deployment::default() }
                }
            };
        // An app's other commands have links too.
        let has_app = variant.app.is_some();
        let callers = workers.start..workers.end + usize::from(has_app);
        if variant.has_proxy() {
            links.connect_workers(callers.clone(), &endpoints, &proxy, has_app).await?;
        }
        if variant.moves_primary_name() {
            links.name_primary(callers, &proxy)?;
        }
        Ok(Self {
            variant: variant.clone(),
            prefix,
            workers,
            background: RefCell::new(None),
            app_folder: has_app.then(|| Folder::on_disk(&reaper)).transpose()?,
            app_key: RefCell::new(None),
            proxy,
            _in_toxiproxy: in_toxiproxy,
            cleanup,
            links,
            nodes,
            sentinels,
            _cluster_parts: cluster_parts,
            endpoints,
            affixes: OnceCell::new(),
            login,
            commands,
            reported_commands: Cell::new(0),
            logs: logs.into(),
            reaper,
        })
    }

    pub fn workers(&self) -> Range<usize> {
        self.workers.clone()
    }

    /// Starts every worker, and returns when all are ready for load.
    pub async fn start_workers(&self) -> Result<Vec<ReadyWorker>> {
        let ready_workers =
            try_join_all(self.workers().map(|number| self.start_worker(number, true))).await?;
        let hellos: Vec<_> = ready_workers.iter().map(|ready| &ready.hello).collect();
        let declared = Affixes::declared(hellos[0]);
        self.affixes.get_or_init(|| ready_workers[0].affixes.first().cloned().unwrap_or(declared));
        match compatibility::stray_option(&self.variant, &hellos)
            .or_else(|| compatibility::different_keys(&hellos))
        {
            Some(complaint) => Err(BadInput::error(quote::lines(&complaint))),
            None => Ok(ready_workers),
        }
    }

    /// The harness's own way to each data node, whoever started it.
    pub fn admins(&self) -> impl Iterator<Item = &Admin> {
        self.endpoints.nodes.iter().map(|node| &node.admin)
    }

    /// Such as `redis 7.0.15`.
    pub async fn server_version(&self) -> Result<String> {
        self.endpoints.nodes[0].admin.version().await
    }

    /// The commands that workers have sent since the last call, if they pass the proxy.
    pub fn take_commands(&self) -> Option<u64> {
        let total = self.variant.has_proxy().then(|| self.proxy.commands())?;
        Some(total - self.reported_commands.replace(total))
    }

    /// Leaves what has been spent so far out of the figures.
    pub fn forget_usage(&self) {
        self.take_commands();
        self.nodes.iter().for_each(|node| _ = node.take_cpu_ns());
    }

    /// Whether one of the user's own servers gives no answer, not even a refusal.
    pub async fn has_lost_external_server(&self) -> bool {
        let is_lost = async |(_, endpoint): (End, &Endpoint)| {
            let reply = endpoint.admin.ping().await;
            reply.is_err_and(|error| error.is_io_error())
        };
        !self.has_private_servers()
            && join_all(self.endpoints.all().map(is_lost)).await.contains(&true)
    }

    /// Call it once the workers are gone.
    pub async fn close(mut self) -> Result<()> {
        // Another testbed may take each port that this one frees, so no server may be left to dial it.
        self.servers().for_each(|server| _ = server.signal(Signal::STOP));
        let closed = self.proxy.close().await;
        self.cleanup.as_mut().map_or(Ok(()), KeyCleanup::finish).and(closed)
    }

    pub fn has_private_servers(&self) -> bool {
        !self.nodes.is_empty()
    }

    /// A lock's key on the servers, once the workers have started.
    fn key_name(&self, key: Key) -> String {
        let of_drivers = || {
            self.affixes.get().cloned().unwrap_or_default().around(&format!("{}{key}", self.prefix))
        };
        self.app_key.borrow().clone().unwrap_or_else(of_drivers)
    }

    fn log_of(&self, name: &str) -> PathBuf {
        log::path_in(&self.logs, name)
    }

    /// The private servers, Sentinels included.
    fn servers(&self) -> impl Iterator<Item = &Server> {
        self.nodes.iter().chain(&self.sentinels)
    }

    fn redis_setup(&self, worker: usize) -> RedisSetup {
        let topology = self.variant.redis.topology;
        let way_to = |(end, endpoint): (End, &Endpoint)| {
            let link = self.links.select(|from, to| (from, to) == (End::Worker(worker), end)).pop();
            link.map_or_else(|| endpoint.upstream.clone(), |link| link.address.to_string())
        };
        let is_given = |(end, _): &(End, &Endpoint)| match topology {
            Topology::Single | Topology::Replicated { .. } => *end == End::Node(0),
            Topology::Sentinel { .. } => matches!(end, End::Sentinel(_)),
            Topology::Cluster { .. } | Topology::Quorum { .. } => true,
        };
        let addresses = match self.links.primary_name(worker) {
            Some(address) => vec![address.to_string()],
            None => self.endpoints.all().filter(is_given).map(way_to).collect(),
        };
        let names = self.endpoints.all().flat_map(|(end, endpoint)| {
            endpoint.names.iter().map(move |name| (name.clone(), way_to((end, endpoint))))
        });
        let names_servers =
            matches!(topology, Topology::Sentinel { .. } | Topology::Cluster { .. });
        RedisSetup {
            topology: topology.name().into(),
            addresses,
            address_map: names.filter(|_| names_servers).collect(),
            primary_name: self.endpoints.primary_name.clone(),
            ..self.login.clone()
        }
    }
}

fn new_prefix() -> String {
    format!("{PREFIX_STEM}{}:", random_id())
}

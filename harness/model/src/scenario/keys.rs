//! Every key of the scenario format. The reader refuses any other, and the JSON Schema is made
//! from the same lists.

use super::{Arrivals, Direction, OnLoss, Operation, ResourceKind};

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
}

/// What a key's value looks like.
#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Texts,
    Flag,
    Whole,
    Number,
    Ratio,
    Duration,
    Spread,
    Choice(&'static [&'static str]),
    Drivers,
    Target,
    Invariants,
    Directives,
    Options,
    Table(&'static [Key]),
    Faults,
    Variants,
    Matrix,
}

const fn key(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { name, shape, about }
}

pub const TOPOLOGIES: &[&str] = &["single", "replicated", "sentinel", "cluster", "quorum"];
pub const ACQUIRES: &[&str] = &["lock", "try_lock"];
pub const EXPIRIES: &[&str] = &["watchdog", "lease"];
pub const KEY_DISTRIBUTIONS: &[&str] = &["uniform", "zipf", "sequential"];
pub const DISTRIBUTIONS: &[&str] = &["exponential", "lognormal"];
pub const TARGETS: &[&str] = &[
    "all",
    "holder",
    "waiter",
    "worker:0",
    "primary",
    "replica",
    "replication",
    "node:0",
    "primary+holder",
    "primary+worker:0",
];
pub const FAULT_KINDS: &[&str] = &[
    "latency",
    "partition",
    "bandwidth",
    "reset",
    "refuse",
    "drop_reply",
    "delay_reply",
    "delay_request",
    "error_reply",
    "pause",
    "crash",
    "cancel",
    "evict",
    "script_flush",
    "client_kill",
    "clock_jump",
];

/// What only the top of a file has, beside [`SETTINGS`].
#[rustfmt::skip]
pub const FILE: &[Key] = &[
    key("name", Shape::Text, "The scenario's name. Default: the file's stem."),
    key("description", Shape::Text, "The question that the scenario answers."),
    key("variant", Shape::Variants, "Named changes to the settings, each run in turn. Tables merge and lists replace."),
    key("matrix", Shape::Matrix, "Lists of values by key, such as \"lock.ttl\". Every combination runs, for every variant."),
];

/// What a `[[variant]]` has, beside [`SETTINGS`].
pub const VARIANT: &[Key] = &[key("name", Shape::Text, "The variant's name, unique in its file.")];

#[rustfmt::skip]
pub const SETTINGS: &[Key] = &[
    key("duration", Shape::Duration, "No attempt starts after this. Default: 3s."),
    key("warmup", Shape::Duration, "Load before `duration`: checked for safety, left out of the figures. Default: 0s."),
    key("drain", Shape::Duration, "How long holds may run on after `duration`, and acquires may take to return. Default: 30s."),
    key("seed", Shape::Whole, "Fixes the schedule, though not the interleaving. Default: 1."),
    key("redis", Shape::Table(REDIS), "The servers to run against."),
    key("lock", Shape::Table(LOCK), "The lock under test, and how it is called."),
    key("load", Shape::Table(LOAD), "Who asks for which key, when, and to do what."),
    key("resource", Shape::Table(RESOURCE), "What the lock protects."),
    key("fault", Shape::Faults, "What goes wrong, to whom, and when."),
    key("gate", Shape::Table(GATE), "What a variant must show in order to pass."),
];

#[rustfmt::skip]
pub const REDIS: &[Key] = &[
    key("topology", Shape::Choice(TOPOLOGIES), "How the servers are arranged. Default: single."),
    key("replicas", Shape::Whole, "For each primary, on replicated, sentinel and cluster. Default: 2."),
    key("primaries", Shape::Whole, "A cluster's primaries. Default: 3."),
    key("nodes", Shape::Whole, "A quorum's independent servers. Default: 5."),
    key("config", Shape::Directives, "Directives for every data node, as in redis.conf."),
    key("proxy", Shape::Flag, "Count commands, by passing them through the proxy even if no fault or threshold needs it. Default: false."),
];

#[rustfmt::skip]
pub const LOCK: &[Key] = &[
    key("driver", Shape::Drivers, "A built-in driver, your own command, or a list that is dealt to the workers in turn. Default: native."),
    key("version", Shape::Text, "Another release of a peer's library than the pinned one."),
    key("acquire", Shape::Choice(ACQUIRES), "lock waits as long as it takes; try_lock gives up after `wait`. Default: lock."),
    key("wait", Shape::Duration, "How long try_lock waits. Default: 0s, which is one attempt."),
    key("expiry", Shape::Choice(EXPIRIES), "A lease runs out after `ttl`; a watchdog renews every third of it. Default: watchdog."),
    key("ttl", Shape::Duration, "The key's time to live, in whole milliseconds. Default: 30s."),
    key("on_loss", Shape::Choice(OnLoss::NAMES), "What the work does when told that its lock is lost. Default: continue."),
    key("options", Shape::Options, "The driver's own settings, such as retry_delay, tries or replicas."),
];

#[rustfmt::skip]
pub const DRIVER: &[Key] = &[
    key("command", Shape::Texts, "Your own driver: the program, then its arguments."),
    key("name", Shape::Choice(&super::Driver::NAMES), "A built-in driver."),
    key("version", Shape::Text, "The release of that driver's library."),
];

#[rustfmt::skip]
pub const LOAD: &[Key] = &[
    key("workers", Shape::Whole, "Processes. Default: 2."),
    key("clients", Shape::Whole, "Lock owners in each worker. Default: 4."),
    key("keys", Shape::Whole, "Distinct locks. Default: 1."),
    key("key_distribution", Shape::Choice(KEY_DISTRIBUTIONS), "How an attempt picks its key. Default: uniform."),
    key("zipf_exponent", Shape::Number, "With zipf, key k is picked in proportion to 1 / (k + 1)^exponent. Default: 1."),
    key("key_repeat", Shape::Whole, "With sequential, how many times running each key is asked for. Default: 1."),
    key("hold", Shape::Spread, "How long the work takes. Default: 10ms."),
    key("think", Shape::Spread, "Closed loop: the pause between a client's attempts. Default: 0s."),
    key("rate", Shape::Number, "Open loop: attempts a second, over all workers."),
    key("arrivals", Shape::Choice(Arrivals::NAMES), "Open loop: how arrivals are spaced. Default: poisson."),
    key("queue", Shape::Whole, "Open loop: how many arrivals may wait for a free client before more are dropped. Default: 1000."),
    key("depth", Shape::Whole, "How many times a holder takes its lock. Default: 1, which is no re-entry."),
    key("fail_ratio", Shape::Ratio, "The share of work that ends in an error, without writing. Default: 0."),
    key("hang_ratio", Shape::Ratio, "The share of work that holds until the run ends. Default: 0."),
    key("forget_ratio", Shape::Ratio, "The share of work that never calls release. Default: 0."),
];

#[rustfmt::skip]
pub const SPREAD: &[Key] = &[
    key("distribution", Shape::Choice(DISTRIBUTIONS), "exponential takes `mean`; lognormal takes `median`, `p99` and `max`."),
    key("mean", Shape::Duration, "The mean of an exponential distribution."),
    key("median", Shape::Duration, "The median of a lognormal distribution."),
    key("p99", Shape::Duration, "The 99th percentile of a lognormal distribution."),
    key("max", Shape::Duration, "Longer lognormal draws are cut to this. Default: no cut."),
];

#[rustfmt::skip]
pub const RESOURCE: &[Key] = &[
    key("kind", Shape::Choice(ResourceKind::NAMES), "A counter is read at enter and written at exit; once is done at exit unless it was done at enter. Default: counter."),
    key("fenced", Shape::Flag, "Reads and writes carry the token, and one older than any seen is refused. Default: false."),
];

#[rustfmt::skip]
pub const FAULT: &[Key] = &[
    key("kind", Shape::Choice(FAULT_KINDS), "What goes wrong."),
    key("target", Shape::Target, "Whom it strikes. Workers and nodes count from 0. Default: all."),
    key("at", Shape::Duration, "When it starts, from the start of `duration`. Default: 0s."),
    key("for", Shape::Duration, "How long until it heals. Default: to the end."),
    key("every", Shape::Duration, "Starts it again on this period, with its target resolved anew."),
    key("delay", Shape::Duration, "For latency, delay_reply and delay_request: the time added."),
    key("jitter", Shape::Duration, "For latency: how far the delay varies, either way. Default: 0s."),
    key("direction", Shape::Choice(Direction::NAMES), "For latency, partition and bandwidth: which bytes are affected. Default: both."),
    key("rate", Shape::Text, "For bandwidth: the limit with its unit, such as \"64kB/s\" or \"10Mbit/s\"."),
    key("op", Shape::Choice(Operation::NAMES), "For a fault on commands: the operation that it acts on."),
    key("count", Shape::Whole, "For a fault on commands: how many, over all the targeted links. Default: 1."),
    key("close", Shape::Flag, "For drop_reply: close the connection, or else stay silent. Default: true."),
    key("by", Shape::Text, "For clock_jump: the step, such as \"+5s\" or \"-500ms\"."),
];

#[rustfmt::skip]
pub const GATE: &[Key] = &[
    key("expect_violated", Shape::Invariants, "Invariants that must be broken, or the gate fails."),
    key("tolerate", Shape::Invariants, "Invariants that may be broken. They are counted and shown."),
    key("thresholds", Shape::Texts, "Limits on figures, such as \"wait_p99 < 50ms\" or \"throughput > 100\"."),
    key("wait_tolerance", Shape::Duration, "How far past its wait a try_lock may return. Default: 250ms."),
    key("speed_only", Shape::Flag, "The run only measures speed, so it may pass though no two clients wanted one key. Default: false."),
];

impl Shape {
    /// The keys that a table of this shape has, where the format fixes them.
    pub fn keys(self) -> &'static [Key] {
        match self {
            Self::Table(keys) => keys,
            Self::Faults => FAULT,
            Self::Spread => SPREAD,
            Self::Drivers => DRIVER,
            _ => &[],
        }
    }
}

//! The `[[fault]]` tables: what goes wrong, to whom, and when.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub target: Target,
    pub at: Duration,
    /// The key `for`. Without it the fault heals when the run ends.
    pub lasts: Option<Duration>,
    /// Starts again on this period, with its target resolved anew.
    pub every: Option<Duration>,
}

impl Fault {
    /// Whether a load of this duration ends before the fault's `for` does.
    pub fn outlasts(&self, duration: Duration) -> bool {
        self.lasts.is_some_and(|lasts| self.at + lasts > duration)
    }

    /// Whether it acts only on workers and their links.
    pub fn is_on_clients(&self) -> bool {
        let on_workers = self.target == Target::All || self.target.is_worker();
        let on_node = matches!(self.target, Target::Primary | Target::Replica | Target::Node(_));
        match self.kind {
            FaultKind::Pause | FaultKind::Crash | FaultKind::Cancel => on_workers,
            kind => kind.acts_on_links() && (on_workers || on_node),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// Each chunk is delayed by `delay`, give or take up to `jitter`, in order.
    Latency {
        delay: Duration,
        jitter: Duration,
        direction: Direction,
    },
    /// Bytes, closes and new connections are held, and delivered when it heals.
    Partition {
        direction: Direction,
    },
    Bandwidth {
        bytes_per_second: u64,
        direction: Direction,
    },
    /// Resets the connections that are open when it starts.
    Reset,
    /// Resets open connections, and refuses new ones while it lasts.
    Refuse,
    /// Acts on the next `count` commands of one operation, over all the targeted links.
    Command {
        action: CommandAction,
        operation: Operation,
        count: u32,
    },
    Pause,
    Crash,
    /// Abandons the acquires that are in flight.
    Cancel,
    Evict,
    ScriptFlush,
    ClientKill,
    /// Steps the server's clock, forwards or backwards.
    ClockJump {
        by_ms: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandAction {
    /// The command runs and its reply is lost. Then the connection closes, or stays silent.
    DropReply {
        close: bool,
    },
    DelayReply(Duration),
    DelayRequest(Duration),
    /// The command does not run, and the client gets an error.
    ErrorReply,
}

impl CommandAction {
    /// How long it holds a command or its reply up, if it lets them through.
    pub fn delay(self) -> Option<Duration> {
        match self {
            Self::DelayReply(delay) | Self::DelayRequest(delay) => Some(delay),
            Self::DropReply { .. } | Self::ErrorReply => None,
        }
    }
}

impl FaultKind {
    /// Its `kind` in a scenario.
    pub fn name(self) -> &'static str {
        match self {
            Self::Latency { .. } => "latency",
            Self::Partition { .. } => "partition",
            Self::Bandwidth { .. } => "bandwidth",
            Self::Reset => "reset",
            Self::Refuse => "refuse",
            Self::Command { action, .. } => match action {
                CommandAction::DropReply { .. } => "drop_reply",
                CommandAction::DelayReply(_) => "delay_reply",
                CommandAction::DelayRequest(_) => "delay_request",
                CommandAction::ErrorReply => "error_reply",
            },
            Self::Pause => "pause",
            Self::Crash => "crash",
            Self::Cancel => "cancel",
            Self::Evict => "evict",
            Self::ScriptFlush => "script_flush",
            Self::ClientKill => "client_kill",
            Self::ClockJump { .. } => "clock_jump",
        }
    }

    /// Whether a proxy applies it, rather than a signal or a command to the server.
    pub fn acts_on_links(self) -> bool {
        matches!(
            self,
            Self::Latency { .. }
                | Self::Partition { .. }
                | Self::Bandwidth { .. }
                | Self::Reset
                | Self::Refuse
                | Self::Command { .. }
        )
    }

    /// Whether it is over as soon as it has happened, so that `for` means nothing.
    pub fn is_instant(self) -> bool {
        matches!(
            self,
            Self::Reset | Self::Cancel | Self::Evict | Self::ScriptFlush | Self::ClientKill
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Both,
    Requests,
    Replies,
}

/// What a lock does on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Acquire,
    Renew,
    Release,
    /// A pub/sub message on its way to a waiter.
    Notify,
}

/// Whom a fault strikes. For a fault on links, a worker or a node means all of its links.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// Every worker; for a fault that only servers can have, every node.
    #[default]
    All,
    /// The worker of a client that holds a key, at the first moment that there is one.
    Holder,
    /// The worker of a client that waits for a key, likewise.
    Waiter,
    Worker(usize),
    /// The node that serves key 0 when the fault starts.
    Primary,
    /// One of that node's replicas.
    Replica,
    /// The links from primaries to their replicas.
    Replication,
    Node(usize),
    /// A split brain: the links between these two and everything else, but not the one that joins them.
    PrimaryWithHolder,
    PrimaryWithWorker(usize),
}

impl Target {
    /// Whether it picks out a worker, and no server.
    pub fn is_worker(self) -> bool {
        matches!(self, Self::Holder | Self::Waiter | Self::Worker(_))
    }

    pub fn is_split_brain(self) -> bool {
        matches!(self, Self::PrimaryWithHolder | Self::PrimaryWithWorker(_))
    }

    /// Whether it depends on what the clients are doing.
    pub fn needs_load(self) -> bool {
        matches!(self, Self::Holder | Self::Waiter | Self::PrimaryWithHolder)
    }
}

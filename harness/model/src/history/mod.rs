//! The history of one variant's run: a header, then events in the order of their stamps.

mod delivery;
mod file;
mod lock_event;
mod merge;
mod row;
mod shard;

pub use delivery::{Answer, Delivery, JobId};
pub use file::{Reader, Writer};
pub use lock_event::{HoldEnd, HoldId, LockEvent, LockName, Return, worker_name, worker_named};
pub use merge::Merge;
use serde::{Deserialize, Serialize};
pub use shard::{Part, Placement, Shard, ShardClocks};

use crate::time::Nanos;

/// The version of saved histories and results.
pub const FORMAT: u32 = 1;

/// Numbered across the run: worker 0's clients come first.
pub type Client = u32;
pub type Key = u64;

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("line {line}: {message}")]
    Line { line: u64, message: String },
    #[error("it has format {0}, and this lockstorm reads format {FORMAT}. Upgrade lockstorm")]
    Format(u32),
    #[error("{0}")]
    Invalid(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// The release of lockstorm that ran it.
    pub lockstorm: String,
    pub scenario: String,
    pub description: String,
    /// The variant as a scenario file, with every default written out.
    pub variant: String,
    /// The wall clock at stamp 0.
    pub started_unix_ms: i64,
    /// Such as `redis 7.0.15`.
    pub server: String,
    /// One for each worker.
    pub drivers: Vec<DriverInfo>,
    /// Whether it has [`Note::Server`]s. Without them, the faults are taken at their word.
    #[serde(default)]
    pub monitored: bool,
    /// Present if this is the history of one shard. In `drivers`, its first worker stands in for
    /// those of other shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// Present if it was merged from the histories of shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fleet: Option<ShardClocks>,
}

impl Header {
    /// The name of a watch's only variant.
    pub const TRAFFIC_VARIANT: &str = "traffic";

    /// That of a watch, which has no scenario file and no drivers. `started` counts from 1970.
    pub fn of_traffic(name: String, server: String, started: Nanos) -> Self {
        Self {
            format: FORMAT,
            lockstorm: env!("CARGO_PKG_VERSION").into(),
            scenario: name,
            description: String::new(),
            variant: String::new(),
            started_unix_ms: (started / 1_000_000) as i64,
            server,
            drivers: Vec::new(),
            monitored: false,
            part: None,
            fleet: None,
        }
    }

    pub fn is_of_traffic(&self) -> bool {
        self.variant.is_empty() && self.drivers.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriverInfo {
    pub name: String,
    pub version: String,
    pub tokens: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Step { at: Nanos, client: Client, step: Step },
    Note { at: Nanos, note: Box<Note> },
}

impl Event {
    pub fn note(at: Nanos, note: Note) -> Self {
        Self::Note { at, note: Box::new(note) }
    }

    pub fn at(&self) -> Nanos {
        match self {
            Self::Step { at, .. } | Self::Note { at, .. } => *at,
        }
    }
}

/// What a client did, stamped in its worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// `due` is when an open-loop attempt arrived.
    Ask {
        key: Key,
        due: Option<Nanos>,
    },
    Refused,
    Cancelled,
    Error,
    Enter {
        token: Option<u64>,
    },
    /// `margin` is how long the lease had left.
    Renewed {
        margin: Nanos,
    },
    Lost,
    Exit,
    /// The work ended in an error, and wrote nothing.
    Fail,
    /// The work stopped at the loss signal, and wrote nothing.
    Abort,
    Released,
    NotOwner,
    ReleaseError,
    Kept,
}

/// What the harness did or saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "note", rename_all = "snake_case")]
pub enum Note {
    /// The load starts, warm-up first.
    Started,
    /// No new attempt starts.
    Stopped,
    /// The last event of a whole history.
    Ended,
    /// `fault` counts the variant's faults from 0. Both lists say whom it struck.
    FaultStarted {
        fault: usize,
        workers: Vec<usize>,
        nodes: Vec<usize>,
    },
    /// A fault that waits for a command has met one.
    FaultStruck {
        fault: usize,
    },
    /// `touched` counts what it acted on: chunks, commands, connections, processes or keys.
    FaultHealed {
        fault: usize,
        touched: u64,
    },
    /// Stamped before the signal, so the worker was paused for no longer than the notes say.
    Paused {
        worker: usize,
    },
    /// Stamped after the signal.
    Resumed {
        worker: usize,
    },
    /// Ends the worker's attempts. It may come back later.
    Killed {
        worker: usize,
    },
    /// The worker reported nothing from this stamp on: it was paused, blocked or starved.
    Silent {
        worker: usize,
        until: Nanos,
    },
    /// A server was seen to change, at some moment from `since` to `until`. `is_primary` is its role after that.
    Server {
        node: usize,
        since: Nanos,
        until: Nanos,
        is_primary: bool,
        change: ServerChange,
    },
    /// The proxy saw this worker send a plain `DEL` or `UNLINK` of a lock's key, which checks no owner.
    Deleted {
        worker: usize,
        key: Key,
    },
    /// Open-loop arrivals that found the queue full.
    Dropped {
        count: u64,
    },
    /// An open-loop arrival that no client ever took up.
    Unserved {
        due: Nanos,
    },
    /// The text of a client's error. Only the first of each kind are kept.
    Message {
        text: String,
    },
    /// What was spent since the last such note. A figure that cannot be had is absent.
    Usage {
        commands: Option<u64>,
        server_cpu_ns: Option<Nanos>,
    },
    /// The harness itself did not get to run from this stamp on.
    Stalled {
        until: Nanos,
    },
    /// What the servers still had after the last release. A server may not list its channels.
    Leftovers {
        locks: Vec<LeftLock>,
        permanent_keys: u64,
        channels: Option<u64>,
    },
    /// The lock keeps none of the run's keys on these nodes. With `is_all`, it writes to no node.
    Unused {
        nodes: Vec<usize>,
        is_all: bool,
    },
    /// A lock was held, and the servers had no key that could be told to be its own.
    KeyNotFound,
    /// A watch saw this happen at `when`, which may be a while before it could tell.
    Lock {
        when: Nanos,
        event: LockEvent,
    },
    /// A watch stopped reading some server's traffic, and had last heard from it at `since`.
    GapBegan {
        since: Nanos,
        reason: String,
    },
    GapEnded,
    /// A watch had no room to follow this many holds to their end.
    Forgotten {
        holds: u64,
    },
    /// An app's instance answered a job, or its connection failed.
    Answered(Delivery),
    /// A job that `from` was given at `sent` has had no answer, and now goes to `to` as well.
    Redelivered {
        job: JobId,
        key: Key,
        sent: Nanos,
        from: usize,
        to: usize,
    },
    /// The user's `verify` judged the data. With `was_busy`, the app was still at work when it was stopped.
    Verified {
        is_right: bool,
        output: String,
        was_busy: bool,
    },
    /// Something that makes the run's evidence incomplete.
    #[serde(rename = "doubt")]
    Inconclusive {
        text: String,
    },
    /// The machine failed the lock's clients, so nothing in the run can be laid to the lock.
    Void {
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerChange {
    /// It stopped answering, and the harness had not paused it.
    Down,
    /// The same process answers again.
    Up,
    Restarted(Restored),
    /// `beside` is the node that it followed, if that was still a primary when it last answered.
    Promoted {
        beside: Option<usize>,
    },
    Demoted,
    Evicted,
    /// Someone ran `FLUSHALL` or `FLUSHDB`.
    Flushed,
    ClockStepped {
        by_ms: i64,
    },
}

/// What a server that restarts takes its keys from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restored {
    Nothing,
    Snapshot,
    AppendOnlyFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftLock {
    pub key: Key,
    pub expires: bool,
}

//! What a fault can do to a lock. Causes and `explore` know nothing else of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::error::ErrorKind;

/// It has no default, so that a fault which does not state it does not compile.
#[derive(Clone, Copy)]
pub struct Effect {
    pub obstacle: Obstacle,
    pub risk: Risk,
    /// Present if it acts on single commands, and is in nobody's way until it meets one.
    pub command: Option<CommandFault>,
}

/// What becomes of the commands that meet a fault. A worker that a fault pauses or kills sends none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    None,
    /// Each round trip takes up to this much longer.
    Latency(Duration),
    /// They take longer, by a time that is not known.
    Slowdown,
    /// They wait until the fault is over.
    Hold,
    /// They fail for as long as it lasts, and clients must reconnect.
    Outage,
    /// Some fail, and clients may reconnect or back off.
    Interruption,
    /// One fails at once, and the next goes through.
    Error,
    /// Their callers give up on them.
    Cancellation,
}

/// What a fault on a server can do to the locks there. Only what the servers are then seen to do counts
/// as a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    None,
    /// The server restarts, if the fault has a `for`.
    Restart,
    Eviction,
    /// Its clock steps by this many milliseconds.
    ClockStep(i64),
    /// It is replaced on purpose, while every server is up and in reach.
    PlannedTakeover,
}

impl Effect {
    pub fn new(obstacle: Obstacle, risk: Risk) -> Self {
        Self { obstacle, risk, command: None }
    }

    pub fn on_commands(operation: Operation, count: u32, action: CommandAction) -> Self {
        let obstacle = match action {
            CommandAction::DropReply { .. } => Obstacle::Interruption,
            CommandAction::DelayReply(_) | CommandAction::DelayRequest(_) => Obstacle::Hold,
            CommandAction::ErrorReply(ErrorKind::Err) => Obstacle::Error,
            // A client that is told what is wrong may wait for that to pass.
            CommandAction::ErrorReply(_) => Obstacle::Interruption,
        };
        Self {
            obstacle,
            risk: Risk::None,
            command: Some(CommandFault { action, operation, count }),
        }
    }
}

/// Acts on the next `count` commands of one operation, over all the targeted links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommandFault {
    pub action: CommandAction,
    pub operation: Operation,
    pub count: u32,
}

impl CommandFault {
    /// Whether a connection that it strikes stays silent until the fault heals. A notification is no reply
    /// that anyone waits for, so its loss leaves the connection as it was.
    pub fn silences(self) -> bool {
        self.action == CommandAction::DropReply { close: false }
            && self.operation != Operation::Notify
    }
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
    ErrorReply(ErrorKind),
}

impl CommandAction {
    /// How long it holds a command or its reply up, if it lets them through.
    pub fn delay(self) -> Option<Duration> {
        match self {
            Self::DelayReply(delay) | Self::DelayRequest(delay) => Some(delay),
            Self::DropReply { .. } | Self::ErrorReply(_) => None,
        }
    }

    pub fn acts_on_request(self) -> bool {
        match self {
            Self::DelayRequest(_) | Self::ErrorReply(_) => true,
            Self::DelayReply(_) | Self::DropReply { .. } => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    Both,
    Requests,
    Replies,
}

/// What a lock does on the wire.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Operation {
    Acquire,
    Renew,
    Release,
    /// A pub/sub message on its way to a waiter.
    Notify,
}

//! What came of giving one of an app's jobs to one of its instances.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Key;
use crate::time::Nanos;

/// Numbers the jobs of one history.
pub type JobId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    pub job: JobId,
    pub key: Key,
    pub worker: usize,
    pub sent: Nanos,
    pub answer: Answer,
    /// When the job was due, if this is the answer that ends it.
    pub due: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Of an HTTP response.
    Status(u16),
    /// Of a command. For one that a signal ended, it is 128 more than the signal, as in a shell.
    Exit(i32),
    /// The connection failed.
    None,
}

impl Answer {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Status(200..300) | Self::Exit(0))
    }

    /// A status below 500 is the app's decision, such as "busy" or "done already".
    pub fn is_error(self) -> bool {
        !matches!(self, Self::Status(..500) | Self::Exit(0))
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(formatter, "status {status}"),
            Self::Exit(code) => write!(formatter, "exit {code}"),
            Self::None => formatter.write_str("no answer"),
        }
    }
}

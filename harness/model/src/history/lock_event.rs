//! What a server's traffic showed of a lock. It names keys and clients' addresses, and never a value.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::time::Nanos;

/// Numbers the holds of one history.
pub type HoldId = u64;

const WORKER: &str = "Worker ";

/// What stands for a client's address in the history of an app.
pub fn worker_name(worker: usize) -> Arc<str> {
    format!("{WORKER}{worker}").into()
}

pub fn worker_named(client: &str) -> Option<usize> {
    client.strip_prefix(WORKER)?.parse().ok()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LockEvent {
    /// A grant is not sure while the key may have had a holder that the traffic did not show.
    Granted {
        hold: HoldId,
        lock: LockName,
        client: Arc<str>,
        ttl: Option<Nanos>,
        is_sure: bool,
    },
    Refused {
        lock: LockName,
    },
    /// Re-entry looks the same.
    Renewed {
        hold: HoldId,
        ttl: Option<Nanos>,
        /// How many renewals just before this one are not in the history.
        omitted: u16,
    },
    /// Every grant has one, before the history ends.
    Ended {
        hold: HoldId,
        how: HoldEnd,
    },
    Returned(Box<Return>),
    /// A delete that names no owner, and seems to come from one whose lease had run out.
    DeletedLate {
        lock: LockName,
    },
    /// A read of the owner that seems to come from one whose lease had run out.
    CheckedLate {
        lock: LockName,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockName {
    /// The pattern of the names that differ from this one only in an id.
    pub family: Arc<str>,
    pub key: Arc<str>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HoldEnd {
    /// By a request that checked the owner.
    Released,
    /// By a request that did not.
    Deleted,
    Expired,
    Flushed,
    /// Another was granted it before its time, as after an eviction.
    Lost,
    /// Later traffic showed that the grant had been a refusal.
    Withdrawn,
    /// The traffic does not show it: there was a gap, or the watch ended first.
    Unseen,
}

/// An owner came back, to renew or release, after its lock had ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Return {
    pub hold: HoldId,
    pub lock: LockName,
    pub client: Arc<str>,
    pub granted: Nanos,
    pub ended: Nanos,
    pub how: HoldEnd,
    /// The first other client that was granted the lock meanwhile, and when.
    pub successor: Option<(Arc<str>, Nanos)>,
}

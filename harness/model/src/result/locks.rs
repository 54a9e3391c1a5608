//! What a watch adds to a variant's result: its families of locks, and what it missed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::Quantiles;
use crate::invariant::Invariant;
use crate::time::Nanos;

/// The locks whose names differ only in an id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LockFamily {
    pub pattern: String,
    /// How many names it has. Above 256 it is an estimate.
    pub keys: u64,
    pub acquired: u64,
    pub refused: u64,
    pub renewals: u64,
    pub expired: u64,
    /// From a grant to its release, or to the return of a late holder.
    pub hold_ms: Option<Quantiles>,
    /// That of the latest grant which had one.
    pub ttl_ms: Option<f64>,
    /// The most holds that were open at once.
    pub most_holders: u64,
    pub violations: BTreeMap<Invariant, u64>,
    pub risks: BTreeMap<LockRisk, u64>,
    pub hottest: Vec<HotKey>,
}

/// In a family of very many names, its counts may be too low.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HotKey {
    pub key: String,
    pub acquired: u64,
    pub refused: u64,
}

/// A way of locking that may do harm, though the traffic does not prove any. Each is counted once a hold.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LockRisk {
    #[strum(
        message = "the lock had no ttl, so it stays for ever if its holder dies. Set one in the command that takes it"
    )]
    NoTtl,
    #[strum(
        message = "the release did not check the owner, so a late one frees the next holder's lock. Compare and delete in one script"
    )]
    UncheckedRelease,
    #[strum(
        message = "an unchecked release seems to have come after its lease had run out. Raise the ttl, or renew the lease"
    )]
    LateRelease,
    #[strum(
        message = "a holder seems to have asked who owns the lock after its lease had run out. Raise the ttl, or renew the lease"
    )]
    LateCheck,
    #[strum(
        message = "a hold used over 80% of its lease before it was renewed or released. Raise the ttl, or renew sooner"
    )]
    NearTtl,
}

impl LockRisk {
    /// Its name in results and metrics.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What happened and what to do, to follow a colon.
    pub fn explanation(self) -> &'static str {
        self.get_message().unwrap_or_default()
    }
}

/// A stretch in which some server's traffic was not read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from_ns: Nanos,
    pub until_ns: Nanos,
    pub reason: String,
}

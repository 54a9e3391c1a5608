//! The `[resource]` table: what the lock protects. It is modelled from the history, one for each key.

use std::time::Duration;

use strum::{IntoStaticStr, VariantArray};

use crate::format::{defaults, form, settings};

settings! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Resource {
        /// A `counter` is read at enter and written at exit. `once` is done at exit, unless it was done
        /// at enter.
        kind: ResourceKind = form::word().or(ResourceKind::Counter),
        /// Reads and writes carry the token, and one older than any seen is refused.
        fenced: bool = form::flag().or(false),
        /// The write lands this long after the release, as when a transaction wraps the lock. Without it, the
        /// write lands at exit.
        commit_delay: Option<Duration> = form::duration().optional(),
    }
}

impl Default for Resource {
    fn default() -> Self {
        defaults()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ResourceKind {
    Counter,
    Once,
}

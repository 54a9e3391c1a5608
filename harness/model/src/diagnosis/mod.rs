//! What a violation says about the lock: that it has a flaw, or only that it is a lease lock.

mod blame;
mod flaw;

pub(crate) use blame::{Blame, EndedHold};
pub use flaw::Flaw;
use serde::Serialize;

use crate::cause::Cause;

/// The flaws come first, in the order that they are followed up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Diagnosis {
    /// A sound lock would have avoided it.
    Flaw(Flaw),
    /// What was seen to happen may have done this to any lease lock.
    Excused(Cause),
}

impl From<Flaw> for Diagnosis {
    fn from(flaw: Flaw) -> Self {
        Self::Flaw(flaw)
    }
}

impl From<Cause> for Diagnosis {
    fn from(cause: Cause) -> Self {
        Self::Excused(cause)
    }
}

impl Diagnosis {
    pub fn is_flaw(self) -> bool {
        matches!(self, Self::Flaw(_))
    }

    /// Whether a worker that was starved of CPU for a moment would look the same.
    pub fn rests_on_timing(self) -> bool {
        use Flaw::{DeadlineMissed, LateSignal, Stuck, WatchdogStopped};
        matches!(self, Self::Flaw(Stuck | WatchdogStopped | LateSignal | DeadlineMissed))
    }

    /// Whether a lock with the flaw `other` shows this too, for that reason alone.
    pub fn follows_from(self, other: Self) -> bool {
        matches!((self, other), (Self::Flaw(flaw), Self::Flaw(other)) if flaw.follows_from(other))
    }

    pub fn file_stem(self) -> String {
        match self {
            Self::Flaw(flaw) => flaw.name(),
            Self::Excused(cause) => cause.name(),
        }
        .replace('_', "-")
    }

    pub fn headline(self) -> String {
        match self {
            Self::Flaw(flaw) => flaw.headline().into(),
            Self::Excused(cause) => {
                let (first, rest) = cause.explanation().split_at(1);
                first.to_uppercase() + rest
            }
        }
    }
}

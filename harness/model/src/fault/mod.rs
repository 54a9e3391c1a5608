//! The `[[fault]]` tables: what goes wrong, to whom, and when.
//!
//! `kinds` declares every kind of fault: its keys, its `rules`, its `effect` on a lock, and the `sample`s
//! of it that `explore` tries.

mod bandwidth;
mod declare;
mod effect;
mod error;
mod keys;
mod kinds;
mod length;
mod rules;
mod sample;
mod table;
mod target;

pub use effect::{CommandAction, CommandFault, Direction, Obstacle, Operation, Risk};
pub use error::ErrorKind;
pub use kinds::FaultKind;
pub use length::Length;
pub use rules::{Scope, Timing, Trigger};
pub use sample::{Draw, LateRelease, Precondition, Sample, outlasting, whole_millis};
pub use table::{Context, Fault, list};
#[cfg(test)]
pub use target::SPELLINGS;
pub use target::Target;

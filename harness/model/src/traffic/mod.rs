//! Finds locks in a server's traffic, as `MONITOR` prints it, by what the commands do to keys.
//!
//! ```text
//! line ─▶ command ─▶ request ─▶ tracker ─▶ quorum ─▶ admission ─▶ history ─▶ judge
//! ```
//!
//! - A `line` has one `command`. A `request` is a command, or a script with its calls, as its effect on each key.
//! - The `tracker` follows each of the `keys` that may be a lock, since the traffic has no replies.
//!   `scripts` learns what each script is for, and `patterns` gives each name a family.
//! - A `quorum` makes one hold of a majority's, and `admission` passes on only the families that are locks.
//! - The [`Recogniser`] is all of those as one fold, which yields a history.
//! - The [`Judge`] turns that into a result, with the figures that `locks` keeps for each `family`.
//! - A [`Capture`] is saved traffic, and [`scenario_of`] writes a load like the one that was seen.

mod admission;
mod capture;
mod command;
mod family;
mod judge;
mod keys;
mod line;
mod locks;
mod patterns;
mod quorum;
mod recogniser;
mod request;
mod scenario;
mod scripts;
#[cfg(test)]
mod tests;
mod tracker;

pub use capture::{Capture, is_capture};
pub use family::Measure;
pub use judge::Judge;
pub use line::{LINE_LIMIT_BYTES, Line};
pub(crate) use locks::Locks;
pub use locks::{Holder, Observer};
pub use recogniser::{Options, Recogniser};
pub use scenario::scenario_of;

//! The ways that a run is shown: while it runs, and once it is judged.

pub mod histogram_log;
pub mod metrics;
pub mod progress;
pub mod report;
pub mod rows;
pub mod terminal;

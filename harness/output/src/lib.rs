//! The ways that a run is shown: while it runs, and once it is judged.

mod comparison;
mod histogram_log;
pub mod junit;
mod locks;
pub mod markdown;
pub mod metrics;
pub mod progress;
pub mod report;
pub mod rows;
mod story;
pub mod terminal;
pub mod view;

//! The ways that a run is shown: while it runs, and once it is judged.

pub mod advice;
mod comparison;
mod histogram_log;
pub mod junit;
mod locks;
pub mod markdown;
pub mod metrics;
pub mod progress;
pub mod report;
pub mod rows;
pub mod terminal;
pub mod tuning;
pub mod view;

//! The ways that a run is shown: while it runs, and once it is judged.

mod advice;
mod comparison;
mod differences;
mod histogram_log;
pub mod junit;
mod locks;
pub mod markdown;
pub mod metrics;
mod periods;
pub mod progress;
mod ranking;
pub mod report;
pub mod rows;
mod sentence;
mod story;
pub mod terminal;
mod terms;
pub mod tuning;
pub mod view;

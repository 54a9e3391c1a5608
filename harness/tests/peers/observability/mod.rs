//! Metrics, dashboards, alerts and the Compose stack, against a real Prometheus.

mod dashboard;
mod library;
mod prometheus;
mod runs;
mod stack;
mod tls;
mod watches;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::Finished;

fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
fn succeeds(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    Finished::from(output).exits(0)
}

//! Stamps a worker's steps and sends them to the harness.

use std::sync::{Arc, Mutex};

use lockstorm_system::{clock, locked};

use super::orders::send;
use crate::protocol::{Detail, Report, StepName, StepRow};

#[derive(Clone)]
pub struct Reporter {
    steps: Arc<Mutex<Vec<StepRow>>>,
    live: bool,
}

impl Reporter {
    pub fn new(live: bool) -> Self {
        Self { steps: Arc::default(), live }
    }

    /// Returns the stamp.
    pub fn step(&self, client: u32, name: StepName, detail: Detail) -> u64 {
        let mut steps = locked(&self.steps);
        let at = clock::now();
        steps.push(StepRow(client, name, at, detail));
        if self.live {
            send_steps(&mut steps);
        }
        at
    }

    pub fn flush(&self) {
        send_steps(&mut locked(&self.steps));
    }
}

fn send_steps(steps: &mut Vec<StepRow>) {
    let steps = std::mem::replace(steps, Vec::with_capacity(steps.len()));
    send(&Report::Steps { now_ns: clock::now(), steps });
}

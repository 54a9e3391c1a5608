//! Words what the servers were seen to do, so that a drill can be told to have fallen inside a run.

use crate::history::{Note, ServerChange};
use crate::invariant::Names;
use crate::time::Nanos;

const KEPT: usize = 20;

#[derive(Default)]
pub struct ServerChanges(Vec<(Nanos, usize, &'static str)>);

impl ServerChanges {
    pub fn note(&mut self, note: &Note) {
        let Note::Server { node, until, change, .. } = *note else { return };
        let did = match change {
            ServerChange::Down | ServerChange::Up => return,
            ServerChange::Restarted(_) => "restarted",
            ServerChange::Promoted { .. } => "became a primary",
            ServerChange::Demoted => "became a replica",
            ServerChange::Evicted => "evicted keys",
            ServerChange::Flushed => "was flushed",
            ServerChange::ClockStepped { .. } => "had its clock moved",
        };
        let latest = self.0.iter().rfind(|(_, other, _)| *other == node);
        // A full server evicts all the time.
        let goes_on =
            change == ServerChange::Evicted && latest.is_some_and(|(.., last)| *last == did);
        if self.0.len() < KEPT && !goes_on {
            self.0.push((until, node, did));
        }
    }

    pub fn sentences(&self, names: &impl Names) -> Vec<String> {
        self.0
            .iter()
            .map(|(at, node, did)| format!("Node {node} {did} at {}.", names.moment(*at)))
            .collect()
    }
}

//! What a history lacks, as evidence for a pass.

use super::Judge;
use crate::evidence::Names;
use crate::result::FaultResult;
use crate::time::{nanos, show};

impl Judge {
    pub(super) fn doubts(&self, faults: &[FaultResult]) -> Vec<String> {
        let mut doubts = self.doubts.clone();
        // One shard does not see the holds of the others.
        if self.header.part.is_none() {
            doubts.extend(self.stranded.doubt(&self.variant, &self.stats, self));
        }
        doubts.extend(self.tokenless.map(|hold| {
            format!(
                "{} entered without a token, though its driver declares `tokens`. \
                 Send one with each `enter`, or leave `tokens` out of `can`.",
                self.owner(&hold)
            )
        }));
        if self.longest_stall >= nanos(self.variant.lock.expiry.ttl()) {
            doubts.push(format!(
                "The whole machine stalled for {}, which is longer than a lease. \
                 Run it again on a quieter machine, or raise `ttl`.",
                show(self.longest_stall)
            ));
        }
        // A fault may have been another shard's to apply.
        let faults = if self.header.part.is_some() { &[] } else { faults };
        for FaultResult { description, occurrences, .. } in faults {
            if occurrences.is_empty() {
                doubts.push(format!("The fault `{description}` never fired."));
            } else if occurrences.iter().all(|occurrence| occurrence.touched == 0) {
                doubts.push(format!("The fault `{description}` touched nothing."));
            }
        }
        doubts
    }
}

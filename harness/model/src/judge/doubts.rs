//! What a history lacks, as evidence for a pass.

use super::Judge;
use crate::check::Coverage;
use crate::evidence::Names;
use crate::invariant::Invariant::MutualExclusion;
use crate::result::{FaultResult, Figures};
use crate::scenario::{Figure, Threshold};
use crate::time::{nanos, show};

impl Judge {
    pub(super) fn doubts(&self, faults: &[FaultResult], figures: &Figures) -> Vec<String> {
        let mut doubts = self.doubts.clone();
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
        // One shard sees neither the holds of the others nor the faults that were theirs to apply.
        if self.header.part.is_none() {
            doubts.extend(self.liveness(figures));
            doubts.extend(self.exclusion(figures));
            doubts.extend(self.faults.doubts(faults, self.stats.window()));
        }
        doubts
    }

    fn liveness(&self, figures: &Figures) -> Option<String> {
        // A doubt would hide the miss, which is certain and may have this very cause.
        let is_missed = |threshold: &Threshold| figures.meets(threshold) == Some(false);
        let thresholds = &self.variant.gate.thresholds;
        if thresholds.iter().any(|one| is_missed(one) || one.expects(Figure::StuckMax)) {
            return None;
        }
        (self.stranded.doubt(&self.variant, &self.stats, self))
            .or_else(|| self.outages.doubt(&self.variant, self))
    }

    /// Why the absence of overlaps says nothing about the lock.
    fn exclusion(&self, figures: &Figures) -> Option<String> {
        let (variant, gate) = (&self.variant, &self.variant.gate);
        if self.findings().count(MutualExclusion) > 0 || figures.acquired == 0 {
            return None;
        }
        let may_overlap = gate.tolerate.contains(&MutualExclusion)
            || gate.expect_violated.contains(&MutualExclusion);
        if let Some(lapse) = self.lapses.doubt(self).filter(|_| !may_overlap) {
            return Some(lapse);
        }
        match self.checker.coverage(MutualExclusion) {
            Coverage::Untested(why) => (!variant.asks_more_than_exclusion()).then(|| {
                format!("{why} If this run only measures speed, set `gate.speed_only = true`.")
            }),
            _ if self.is_off_server && self.checker.between_workers() != Coverage::Tested => Some(
                "The lock wrote nothing to Redis, and no two workers wanted one key, so it may \
                 lock only inside a process. Set `load.workers` to 2 or more."
                    .into(),
            ),
            _ => None,
        }
    }
}

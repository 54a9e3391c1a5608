//! What a history lacks, as evidence for a pass.

use super::Judge;
use crate::invariant::Invariant::MutualExclusion;
use crate::invariant::{Coverage, Names};
use crate::result::{FaultResult, Figures};
use crate::scenario::Figure;
use crate::time::{nanos, show};

impl Judge {
    pub(super) fn inconclusive_reasons(
        &self,
        faults: &[FaultResult],
        figures: &Figures,
    ) -> Vec<String> {
        let mut inconclusive_reasons = self.inconclusive_reasons.clone();
        inconclusive_reasons.extend(self.tokenless.map(|hold| {
            format!(
                "{} entered without a token, though its driver declares `tokens`. \
                 Send one with each `enter`, or leave `tokens` out of `can`.",
                self.owner(&hold)
            )
        }));
        if self.longest_stall >= nanos(self.variant.lock.expiry.ttl()) {
            inconclusive_reasons.push(format!(
                "The whole machine stalled for {}, which is longer than a lease. \
                 Run it again on a quieter machine, or raise `ttl`.",
                show(self.longest_stall)
            ));
        }
        if !self.sharding.is_partial() {
            match &self.app {
                Some(app) => inconclusive_reasons
                    .extend(app.inconclusive_reasons(&self.variant, &self.checker)),
                None => inconclusive_reasons.extend(
                    [self.liveness(figures), self.exclusion(figures)].into_iter().flatten(),
                ),
            }
            inconclusive_reasons
                .extend(self.faults.inconclusive_reasons(faults, self.stats.window()));
        }
        inconclusive_reasons
    }

    fn liveness(&self, figures: &Figures) -> Option<String> {
        // A reason for no verdict would hide the miss, which is certain and may have this very cause.
        let thresholds = &self.variant.gate.thresholds;
        if figures.misses_any(thresholds)
            || thresholds.iter().any(|one| one.expects(Figure::StuckMax))
        {
            return None;
        }
        (self.stranded.inconclusive_reason(&self.variant, &self.stats, self))
            .or_else(|| self.outages.inconclusive_reason(&self.variant, self))
    }

    /// Why the absence of overlaps says nothing about the lock.
    fn exclusion(&self, figures: &Figures) -> Option<String> {
        let (variant, gate) = (&self.variant, &self.variant.gate);
        if self.checker.violations().count(MutualExclusion) > 0 || figures.acquired == 0 {
            return None;
        }
        let may_overlap = gate.tolerate.contains(&MutualExclusion)
            || gate.expect_violated.contains(&MutualExclusion);
        if let Some(lapse) = self.lapses.inconclusive_reason(self).filter(|_| !may_overlap) {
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

//! The checker: one fold for each invariant, over attempts in the order of their stamps.

mod bounded_wait;
mod by_key;
mod cause;
mod coverage;
mod findings;
mod floors;
mod logged_tokens;
mod loss_reported;
mod mutual_exclusion;
mod no_leak;
mod no_lost_update;
mod rising_tokens;
mod rivals;
mod scene;
mod shards;

pub use cause::Cause;
pub(crate) use cause::Circumstances;
pub use coverage::Coverage;
pub use findings::{Finding, Findings, Sighting};
use scene::Scene;
pub use shards::Shards;

use crate::attempt::{Attempt, Change};
use crate::history::Note;
use crate::invariant::Invariant;
use crate::scenario::{Acquire, Variant};
use crate::time::Nanos;

/// Watches for violations of one invariant.
trait Check: Send {
    fn invariant(&self) -> Invariant;

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        scene: &Scene,
    ) -> Option<Finding>;

    fn note(&mut self, _at: Nanos, _note: &Note, _scene: &Scene) -> Vec<Finding> {
        Vec::new()
    }

    /// Violations beyond the one that `change` just returned, which the same change settled.
    fn also(&mut self) -> Option<Finding> {
        None
    }

    /// Whether what it has seen so far could have broken the invariant.
    fn coverage(&self, scene: &Scene) -> Coverage;
}

pub struct Checker {
    scene: Scene,
    checks: Vec<Box<dyn Check>>,
    findings: Findings,
    /// A log has no asks, so only its reader can tell what it tested.
    log_coverage: Option<Coverage>,
}

impl Checker {
    pub fn for_run(variant: &Variant) -> Self {
        let mut checks: Vec<Box<dyn Check>> = vec![
            Box::new(mutual_exclusion::MutualExclusion),
            Box::new(no_lost_update::NoLostUpdate::new(variant.resource)),
            Box::<rising_tokens::RisingTokens>::default(),
            Box::<loss_reported::LossReported>::default(),
            Box::new(no_leak::NoLeak::new(&variant.gate)),
        ];
        if let Acquire::TryLock { wait } = variant.lock.acquire {
            checks.push(Box::new(bounded_wait::BoundedWait::new(variant, wait)));
        }
        let (scene, findings) = (Scene::of_run(variant), Findings::default());
        Self { scene, checks, findings, log_coverage: None }
    }

    /// For a history of shards. [`Self::shards_mut`] must be shown each event ahead of its turn.
    pub fn for_shards(variant: &Variant, shards: Shards) -> Self {
        let mut checker = Self::for_run(variant);
        for check in &mut checker.checks {
            match check.invariant() {
                Invariant::NoLostUpdate => {
                    *check = Box::new(shards::Updates::new(variant, &shards))
                }
                Invariant::RisingTokens => *check = Box::new(shards::Tokens::new(&shards)),
                Invariant::LossReported => *check = Box::<shards::Losses>::default(),
                Invariant::MutualExclusion | Invariant::BoundedWait | Invariant::NoLeak => {}
            }
        }
        // A key that is left may be that of a worker which another shard killed.
        checker.checks.retain(|check| shards.is_whole() || check.invariant() != Invariant::NoLeak);
        checker.scene.shards = Some(shards);
        checker
    }

    pub fn shards(&self) -> Option<&Shards> {
        self.scene.shards.as_ref()
    }

    pub fn shards_mut(&mut self) -> Option<&mut Shards> {
        self.scene.shards.as_mut()
    }

    /// For bare holds, whose stamps may differ from each other's by up to `skew`.
    /// Each must have its `exit` already when it enters.
    pub fn for_log(skew: Nanos) -> Self {
        let checks: Vec<Box<dyn Check>> = vec![
            Box::new(mutual_exclusion::MutualExclusion),
            Box::<logged_tokens::LoggedTokens>::default(),
        ];
        let (scene, findings) = (Scene::of_log(skew), Findings::default());
        Self { scene, checks, findings, log_coverage: Some(Coverage::Tested) }
    }

    /// For a log that could not have broken any invariant.
    pub fn leave_untested(&mut self, why: &'static str) {
        self.log_coverage = Some(Coverage::Untested(why));
    }

    pub fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        mut found: impl FnMut(&Finding),
    ) {
        self.scene.before_checks(change, attempt);
        for check in &mut self.checks {
            let mut next = check.change(at, change, attempt, &self.scene);
            while let Some(finding) = next {
                found(&finding);
                self.findings.add(finding);
                next = check.also();
            }
        }
        self.findings.follow(change, attempt);
        self.scene.after_checks(at, change, attempt);
    }

    pub fn note(&mut self, at: Nanos, note: &Note, mut found: impl FnMut(&Finding)) {
        self.scene.note(at, note);
        for check in &mut self.checks {
            for finding in check.note(at, note, &self.scene) {
                found(&finding);
                self.findings.add(finding);
            }
        }
    }

    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    pub(crate) fn circumstances(&self) -> &Circumstances {
        &self.scene.circumstances
    }

    /// Whether this history gave the invariant a chance to break.
    pub fn coverage(&self, invariant: Invariant) -> Coverage {
        let check = self.checks.iter().find(|check| check.invariant() == invariant);
        match check.map(|check| check.coverage(&self.scene)) {
            None | Some(Coverage::Irrelevant) => Coverage::Irrelevant,
            Some(coverage) => self.log_coverage.unwrap_or(coverage),
        }
    }

    /// The same, for the part of `mutual_exclusion` that is between processes.
    pub fn between_workers(&self) -> Coverage {
        match self.log_coverage {
            Some(_) => Coverage::Irrelevant,
            None => self.scene.contention.of_exclusion_between_workers(),
        }
    }
}

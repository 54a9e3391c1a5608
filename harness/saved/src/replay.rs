//! Judges a saved run again, from its histories.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use lockstorm_model::history::{HistoryError, Reader};
use lockstorm_model::judge::{Judge, Observer};
use lockstorm_model::result::{ScenarioResult, VariantResult};
use lockstorm_model::scenario::Variant;
use lockstorm_model::{repeat, traffic};

use crate::errors::{invalid, unreadable};
use crate::{PlannedScenario, PlannedVariant, RunFolder};

impl RunFolder {
    /// Judges the whole run again, from its histories alone.
    pub fn judge(&self) -> Result<Vec<ScenarioResult>> {
        self.judge_by(|variant| self.judge_variant(variant))
    }

    /// [`Self::judge`], where `judge` gives each variant's result, in the order of the plan.
    pub fn judge_by(
        &self,
        mut judge: impl FnMut(&PlannedVariant) -> Result<VariantResult>,
    ) -> Result<Vec<ScenarioResult>> {
        let scenario = |planned: &PlannedScenario| {
            Ok(planned.result(planned.variants.iter().map(&mut judge).collect::<Result<_>>()?))
        };
        self.plan.scenarios.iter().map(scenario).collect()
    }

    /// Judges every repetition of a variant again, and sums them up.
    fn judge_variant(&self, variant: &PlannedVariant) -> Result<VariantResult> {
        self.judge_variant_by(variant, |repetition| {
            Ok(self.replay_repetition(variant, repetition, |_| ())?.map(|(judge, ())| judge))
        })
    }

    /// The same, where `replay` replays each repetition. A watch has none.
    pub fn judge_variant_by(
        &self,
        variant: &PlannedVariant,
        mut replay: impl FnMut(usize) -> Result<Option<Judge>>,
    ) -> Result<VariantResult> {
        if let Some(path) = self.history(variant, 0)
            && let Some(judge) = replay_traffic(&path)?
        {
            return Ok(judge.result());
        }
        let judge = |repetition| {
            Ok(replay(repetition)?.map_or_else(|| variant.did_not_run(), |judge| judge.result()))
        };
        Ok(repeat::combine((0..variant.repetitions).map(judge).collect::<Result<_>>()?))
    }

    /// Judges a repetition's history again, if it has one.
    pub fn replay_repetition<O: Observer>(
        &self,
        variant: &PlannedVariant,
        repetition: usize,
        observer: impl FnOnce(&Variant) -> O,
    ) -> Result<Option<(Judge, O)>> {
        let Some(path) = self.history(variant, repetition) else { return Ok(None) };
        let (judge, observer) = replay(&path, observer)?;
        if judge.variant().name != variant.name {
            let found = format!(
                "it is the history of the variant `{}`, not of `{}`",
                judge.variant().name,
                variant.name
            );
            return Err(invalid(&path, found));
        }
        Ok(Some((judge, observer)))
    }
}

pub fn replay<O: Observer>(
    history: &Path,
    observer: impl FnOnce(&Variant) -> O,
) -> Result<(Judge, O)> {
    let file = File::open(history).map_err(HistoryError::from);
    file.and_then(|file| Judge::replay(file, observer)).map_err(|error| unreadable(history, error))
}

/// Judges a history again if it is that of a watch.
pub fn replay_traffic(history: &Path) -> Result<Option<traffic::Judge>> {
    let replay = || {
        let (header, events) = Reader::open(File::open(history)?)?;
        header.is_of_traffic().then(|| traffic::Judge::replay(header, events)).transpose()
    };
    replay().map_err(|error| unreadable(history, error))
}

//! `plan.json`: the scenarios and variants that a run means to go through, and the folder of each.

use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use lockstorm_model::history::{FORMAT, Header, HistoryError, Shard};
use lockstorm_model::repeat;
use lockstorm_model::result::{ScenarioResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_system::BadInput;
use serde::{Deserialize, Serialize};

use crate::errors::{unreadable, unusable};
use crate::paths::slug;
use crate::walk::PLAN;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    format: u32,
    /// Present if the folder is one shard's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<PlannedShard>,
    pub scenarios: Vec<PlannedScenario>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedShard {
    #[serde(flatten)]
    pub shard: Shard,
    pub run_id: String,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedScenario {
    pub name: String,
    pub description: String,
    pub jobs: usize,
    pub variants: Vec<PlannedVariant>,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedVariant {
    pub name: String,
    /// From the run's folder.
    pub folder: PathBuf,
    pub repetitions: usize,
}

/// How often each variant runs, and how many run at once.
#[derive(Clone, Copy)]
pub struct Pacing {
    pub repetitions: usize,
    pub jobs: usize,
}

impl Pacing {
    /// Counts no more jobs than there is work for, so that a run which is serial says so.
    pub fn new(scenarios: &[Scenario], repetitions: usize, jobs: usize) -> Self {
        let variants: usize = scenarios.iter().map(|scenario| scenario.variants.len()).sum();
        Self { repetitions, jobs: jobs.min(variants * repetitions) }
    }
}

impl Plan {
    pub(crate) fn new(shard: Option<PlannedShard>, scenarios: &[Scenario], pacing: Pacing) -> Self {
        let planned = |(index, scenario)| plan_scenario(index, scenario, pacing);
        Self {
            format: FORMAT,
            shard,
            scenarios: scenarios.iter().enumerate().map(planned).collect(),
        }
    }

    pub(crate) fn of_traffic(name: &str) -> Self {
        let variant = Header::TRAFFIC_VARIANT;
        let variants =
            vec![PlannedVariant { name: variant.into(), folder: variant.into(), repetitions: 1 }];
        let scenario =
            PlannedScenario { name: name.into(), description: String::new(), jobs: 1, variants };
        Self { format: FORMAT, shard: None, scenarios: vec![scenario] }
    }

    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let not_a_run = |error: &dyn std::fmt::Display| {
            BadInput::error(format!(
                "{} is not the folder of a run: {PLAN}: {error}",
                folder.display()
            ))
        };
        let text = fs::read(folder.join(PLAN)).map_err(|error| not_a_run(&error))?;
        let plan: serde_json::Value =
            serde_json::from_slice(&text).map_err(|error| not_a_run(&error))?;
        if let Some(format) = plan["format"].as_u64().filter(|&format| format != u64::from(FORMAT))
        {
            return Err(unreadable(folder, HistoryError::Format(format as u32)));
        }
        let plan: Self = serde_json::from_value(plan).map_err(|error| not_a_run(&error))?;
        let mut variants = plan.scenarios.iter().flat_map(|scenario| &scenario.variants);
        if variants.any(|variant| !(1..=repeat::LIMIT).contains(&variant.repetitions)) {
            return Err(not_a_run(&"its number of repetitions is out of range"));
        }
        // `report` writes into these, and the run may have come from anywhere.
        let variants = plan.scenarios.iter().flat_map(|scenario| &scenario.variants);
        let mut parts = variants.flat_map(|variant| variant.folder.components());
        if !parts.all(|part| matches!(part, Component::Normal(_))) {
            return Err(not_a_run(&"a variant's folder is not inside it"));
        }
        Ok(plan)
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        let file = File::create_new(folder.join(PLAN)).map_err(|error| unusable(folder, error))?;
        Ok(serde_json::to_writer_pretty(file, self)?)
    }

    pub fn jobs(&self) -> usize {
        self.scenarios.iter().map(|scenario| scenario.jobs).max().unwrap_or(1)
    }

    pub fn repetitions(&self) -> usize {
        let variants = self.scenarios.iter().flat_map(|scenario| &scenario.variants);
        variants.map(|variant| variant.repetitions).max().unwrap_or(1)
    }
}

impl PlannedScenario {
    pub fn result(&self, variants: Vec<VariantResult>) -> ScenarioResult {
        let result = ScenarioResult::new(self.name.clone(), self.description.clone(), variants);
        ScenarioResult { jobs: self.jobs, ..result }
    }
}

impl PlannedVariant {
    pub fn did_not_run(&self) -> VariantResult {
        VariantResult::unjudged(self.name.clone(), "It did not run.".into())
    }

    /// From the run's folder. `repetition` counts from 0.
    pub fn folder_of(&self, repetition: usize) -> PathBuf {
        match self.repetitions {
            1 => self.folder.clone(),
            _ => self.folder.join(format!("repetition-{}", repetition + 1)),
        }
    }
}

fn plan_scenario(index: usize, scenario: &Scenario, pacing: Pacing) -> PlannedScenario {
    let parent = PathBuf::from(slug(index, &scenario.name));
    let variant = |(index, variant): (usize, &Variant)| PlannedVariant {
        name: variant.name.clone(),
        folder: parent.join(slug(index, &variant.name)),
        repetitions: pacing.repetitions,
    };
    PlannedScenario {
        name: scenario.name.clone(),
        description: scenario.description.clone(),
        jobs: pacing.jobs,
        variants: scenario.variants.iter().enumerate().map(variant).collect(),
    }
}

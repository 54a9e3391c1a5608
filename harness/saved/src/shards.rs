//! Finds the folders of a run's shards, and merges them into the folder of one ordinary run.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use lockstorm_model::history::{HistoryError, Reader};
use lockstorm_model::shards::{self, Recording};
use lockstorm_system::BadInput;

use crate::errors::{cannot_write, invalid, unreadable};
use crate::walk::PLAN;
use crate::{CLOCK, HISTORY, Pacing, PlannedShard, RunFolder};

#[derive(Default)]
pub struct Found {
    pub shards: Vec<RunFolder>,
    /// The runs beside them that are no shards.
    pub others: Vec<RunFolder>,
}

/// The shard whose folder this is, or else the runs whose folders it holds.
pub fn find(path: &Path) -> Result<Found> {
    match run_at(path)?.filter(is_shard) {
        Some(shard) => Ok(Found { shards: vec![shard], others: Vec::new() }),
        None => within(path),
    }
}

/// The runs whose folders are directly inside this one, unless it is itself a run's.
pub fn within(parent: &Path) -> Result<Found> {
    if !parent.is_dir() || parent.join(PLAN).exists() {
        return Ok(Found::default());
    }
    let list = || fs::read_dir(parent)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>();
    let mut paths: Vec<PathBuf> =
        list().map_err(|error| unreadable(parent, HistoryError::Io(error)))?;
    paths.sort();
    let runs: Vec<RunFolder> =
        paths.iter().filter_map(|path| run_at(path).transpose()).collect::<Result<_>>()?;
    let (shards, others) = runs.into_iter().partition(is_shard);
    Ok(Found { shards, others })
}

fn is_shard(folder: &RunFolder) -> bool {
    folder.plan.shard.is_some()
}

fn run_at(path: &Path) -> Result<Option<RunFolder>> {
    // A shard that is killed as it creates its plan leaves it empty, and is as good as missing.
    let has_plan = path.join(PLAN).metadata().is_ok_and(|file| file.len() > 0);
    has_plan.then(|| RunFolder::open(path)).transpose()
}

/// Takes at least one shard's folder. `out` must be new or empty.
pub fn merge(shards: &[RunFolder], out: &Path) -> Result<RunFolder> {
    let (first, scenarios) = (&shards[0], shards[0].scenarios()?);
    let terms = |folder: &RunFolder| {
        let PlannedShard { shard, run_id } = folder.plan.shard.clone()?;
        shard.is_valid().then(|| (shard.count, run_id, folder.plan.repetitions()))
    };
    let Some((count, _, repetitions)) = terms(first) else {
        return Err(invalid(&first.path.join(PLAN), "its shard is out of range"));
    };
    for other in &shards[1..] {
        if terms(other) != terms(first) || other.scenarios()? != scenarios {
            bail!(BadInput(format!(
                "{} and {} are shards of different runs. Check one run at a time",
                first.path.display(),
                other.path.display()
            )));
        }
    }

    let merged = RunFolder::create(Some(out), &scenarios, Pacing { repetitions, jobs: 1 })?;
    for variant in merged.plan.scenarios.iter().flat_map(|scenario| &scenario.variants) {
        for repetition in 0..repetitions {
            let histories = shards.iter().filter_map(|shard| shard.history(variant, repetition));
            let recordings = histories.map(|path| recording(&path)).collect::<Result<_>>()?;
            let path = merged.create_variant(variant, repetition)?.join(HISTORY);
            let cannot_write = || cannot_write(&path);
            match shards::merge(count, recordings, File::create(&path).with_context(cannot_write)?)
            {
                Err(HistoryError::Io(error)) => return Err(error).with_context(cannot_write),
                done => done.map_err(|error| unreadable(&variant.folder_of(repetition), error))?,
            }
        }
    }
    Ok(merged)
}

fn recording(history: &Path) -> Result<Recording<File>> {
    let file = File::open(history).map_err(HistoryError::from);
    let (header, events) =
        file.and_then(Reader::open).map_err(|error| unreadable(history, error))?;
    // The merge says so if there are none, or if they end before the history does.
    let lines = fs::read_to_string(history.with_file_name(CLOCK)).unwrap_or_default();
    let readings = lines.lines().map_while(|line| serde_json::from_str(line).ok()).collect();
    Ok(Recording { header, events, readings })
}

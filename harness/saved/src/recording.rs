//! Saves a watch as it goes, and judges it. Its folder is a run's, with no scenario file.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use lockstorm_model::history::{Event, Header, Writer};
use lockstorm_model::result::RunResult;
use lockstorm_model::traffic::{Judge, Observer};

use crate::errors::cannot_write;
use crate::{HISTORY, RunFolder};

pub struct Recording {
    pub judge: Judge,
    folder: RunFolder,
    path: PathBuf,
    writer: Writer<File>,
}

impl Recording {
    pub fn create(out: &Path, header: Header) -> Result<Self> {
        let folder = RunFolder::create_for_traffic(out, &header.scenario)?;
        let path = folder.create_variant(&folder.plan().scenarios[0].variants[0], 0)?.join(HISTORY);
        let writer = File::create(&path).and_then(|file| Writer::new(file, &header));
        let writer = writer.with_context(|| cannot_write(&path))?;
        Ok(Self { judge: Judge::new(header), folder, path, writer })
    }

    pub fn record(
        &mut self,
        events: impl Iterator<Item = Event>,
        observer: &mut impl Observer,
    ) -> Result<()> {
        for event in events {
            self.writer.write(&event).with_context(|| cannot_write(&self.path))?;
            self.judge.observe(&event, observer).map_err(|message| anyhow!(message))?;
        }
        Ok(())
    }

    /// Makes the history readable so far, in case the watch is killed.
    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().with_context(|| cannot_write(&self.path))
    }

    pub fn finish(self) -> Result<(RunFolder, RunResult)> {
        self.writer.finish().with_context(|| cannot_write(&self.path))?;
        let scenario = self.folder.plan().scenarios[0].result(vec![self.judge.result()]);
        let result = RunResult::new(vec![scenario]);
        self.folder.save(&result)?;
        Ok((self.folder, result))
    }
}

//! The user's own files that `lockstorm check` reads: logs of holds, or captures of traffic.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use lockstorm_model::traffic::is_capture;
use lockstorm_saved::{self as saved, walk};
use lockstorm_system::BadInput;

pub struct Input {
    pub path: PathBuf,
    pub source: BufReader<Box<dyn Read>>,
}

pub struct Inputs {
    given: Vec<PathBuf>,
    /// It stays open once it has been looked at, since a pipe cannot be read twice.
    first: Input,
    others: Vec<PathBuf>,
}

impl Inputs {
    /// These files, and those in these folders. Nothing, if there are no paths.
    pub fn find(paths: &[&PathBuf]) -> Result<Option<Self>> {
        let files: Vec<_> = paths.iter().map(|path| files(path)).collect::<Result<_>>()?;
        let mut files = files.into_iter().flatten();
        let Some(first) = files.next().map(open).transpose()? else { return Ok(None) };
        let given = paths.iter().map(PathBuf::from).collect();
        Ok(Some(Self { given, first, others: files.collect() }))
    }

    /// The first file decides.
    pub fn are_captures(&mut self) -> Result<bool> {
        let Input { path, source } = &mut self.first;
        Ok(is_capture(source.fill_buf().map_err(|error| saved::unreadable(path, error.into()))?))
    }

    pub fn name(&self, plural: &str) -> String {
        match &self.given[..] {
            [only] => only.display().to_string(),
            all => format!("{} {plural}", all.len()),
        }
    }

    pub fn open(self) -> impl Iterator<Item = Result<Input>> {
        [Ok(self.first)].into_iter().chain(self.others.into_iter().map(open))
    }
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let files = if path.is_dir() { walk::files(path)? } else { vec![path.into()] };
    if files.is_empty() {
        bail!(BadInput(format!("{} is not the folder of a run, and has no log", path.display())));
    }
    Ok(files)
}

fn open(path: PathBuf) -> Result<Input> {
    let source: Box<dyn Read> = if path.as_os_str() == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(&path).map_err(|error| saved::unreadable(&path, error.into()))?)
    };
    Ok(Input { path, source: BufReader::with_capacity(1 << 16, source) })
}

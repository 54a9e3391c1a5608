//! Finds scenarios: in files, in folders, or built into the binary.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use include_dir::{Dir, include_dir};
use lockstorm_model::scenario::{Override, Scenario, Source, Variant, limits};

use crate::BadInput;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// Every built-in scenario, under the name that `run` takes, such as `peers/redis-py`.
pub fn built_in() -> Vec<Source> {
    let (mut folders, mut sources) = (vec![&BUILT_IN], Vec::new());
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        sources.extend(folder.files().filter(|file| is_scenario(file.path())).map(|file| Source {
            label: file.path().with_extension("").display().to_string(),
            default_name: stem(file.path()),
            text: file.contents_utf8().unwrap_or_default().into(),
        }));
    }
    sources.sort_by_key(|source| (source.label.contains('/'), source.label.clone()));
    sources
}

/// The scenarios that a target names. A path that exists beats a built-in name.
pub fn find(target: &Path) -> Result<Vec<Source>> {
    if target.is_dir() {
        let entries = fs::read_dir(target).map_err(|error| unreadable(target, error))?;
        let mut paths: Vec<PathBuf> =
            entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        paths.retain(|path| is_scenario(path) && path.is_file());
        paths.sort();
        if !paths.is_empty() {
            return paths.iter().map(|path| read(path)).collect();
        }
    } else if target.exists() {
        return Ok(vec![read(target)?]);
    }
    // A folder with no scenarios may be the `--out` of an earlier run of this very name.
    let (name, sources) = (target.display().to_string(), built_in());
    let nearest =
        sources.into_iter().min_by_key(|source| strsim::damerau_levenshtein(&source.label, &name));
    match nearest {
        Some(source) if source.label == name => Ok(vec![source]),
        _ if target.is_dir() => bail!(BadInput(format!("the folder {name} has no .toml file"))),
        Some(source) if strsim::normalized_damerau_levenshtein(&source.label, &name) > 0.6 => {
            bail!(BadInput(format!(
                "`{name}` is no file, folder or built-in scenario. Did you mean `{}`?",
                source.label
            )))
        }
        _ => bail!(BadInput(format!(
            "`{name}` is no file, folder or built-in scenario. `lockstorm list` shows those"
        ))),
    }
}

pub fn parse(source: &Source, overrides: &[Override]) -> Result<Scenario> {
    let mut scenario = Scenario::parse(source, overrides).map_err(BadInput::error)?;
    // The proxy costs time, so variants differ in having it only where the scenario says so.
    if scenario.variants.iter().any(Variant::needs_proxy) {
        scenario.proxy_all();
    }
    Ok(scenario)
}

pub fn read(path: &Path) -> Result<Source> {
    // Enough for the reader to see that a file is too large, without loading all of it.
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| unreadable(path, error))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| unreadable(path, "it is not UTF-8 text. Save it as UTF-8"))?;
    Ok(Source { label: path.display().to_string(), default_name: stem(path), text })
}

fn is_scenario(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> anyhow::Error {
    BadInput::error(format!("cannot read {}: {error}", path.display()))
}

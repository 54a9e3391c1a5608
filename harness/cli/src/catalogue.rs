//! Finds scenarios: in files, in folders, or built into the binary.

use std::path::Path;

use anyhow::{Result, bail};
use include_dir::{Dir, include_dir};
use lockstorm_model::scenario::Source;
use lockstorm_saved::scenario_file::{read, stem};
use lockstorm_saved::walk;
use lockstorm_system::BadInput;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
/// A driver that is kept beside its scenarios may have one of these.
const MANIFESTS: [&str; 2] = ["Cargo.toml", "pyproject.toml"];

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
    walk::refuse_dangling(target)?;
    if target.is_dir() {
        let sources = within(target)?;
        if !sources.is_empty() {
            return Ok(sources);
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

/// A scenario in a subfolder is named by its path from `folder`, so that namesakes stay apart.
fn within(folder: &Path) -> Result<Vec<Source>> {
    let is_saved_copy = |path: &Path| {
        let run = path.ancestors().nth(2).filter(|run| run.starts_with(folder));
        path.ends_with("scenario.toml") && run.is_some_and(|run| run.join(walk::PLAN).exists())
    };
    let is_manifest = |path: &Path| MANIFESTS.iter().any(|name| path.ends_with(name));
    let mut paths = walk::files(folder)?;
    paths.retain(|path| is_scenario(path) && !is_manifest(path) && !is_saved_copy(path));
    let source = |path: &Path| {
        let default_name = path.strip_prefix(folder)?.with_extension("").display().to_string();
        Ok(Source { default_name, ..read(path)? })
    };
    paths.iter().map(|path| source(path)).collect()
}

fn is_scenario(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

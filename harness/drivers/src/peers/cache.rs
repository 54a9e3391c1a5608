//! Builds a driver once. A build happens in a folder of its own, which is renamed when it is
//! whole, so that an interrupted one is never taken for a driver.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::Peer;

/// How much of a failed build's output is shown.
const OUTPUT_LINES: usize = 30;

pub fn root() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let root = variable("LOCKSTORM_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("lockstorm")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/lockstorm")))
        .context("there is no home folder to build drivers in. Set LOCKSTORM_CACHE.")?;
    Ok(std::path::absolute(root)?)
}

/// The folder in which `peer` is built.
pub fn build(root: &Path, peer: &Peer, version: &str) -> Result<PathBuf> {
    // Another compiler may hash differently, which costs one rebuild.
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(peer);
    let home = root.join(format!("{}-{version}-{hash:016x}", peer.name));
    let built = home.join("built");
    let is_built = || built.join(peer.artifact).exists();
    if is_built() {
        return Ok(built);
    }
    let turn = fs::create_dir_all(&home).and_then(|()| File::open(&home)).with_context(|| {
        format!("cannot create {}. Set LOCKSTORM_CACHE to a folder of yours", home.display())
    })?;
    if turn.try_lock().is_err() {
        eprintln!("Waiting for another run to build the {} driver", peer.name);
        turn.lock().with_context(|| format!("cannot lock {}", home.display()))?;
    }
    if is_built() {
        return Ok(built);
    }
    for leftover in fs::read_dir(&home)? {
        // The compiler of a killed run may still write there. It does no harm, so neither does this.
        let _ = fs::remove_dir_all(leftover?.path());
    }

    eprintln!("Building the {} {version} driver, once, in {}", peer.name, home.display());
    let (started, folder) = (Instant::now(), tempfile::tempdir_in(&home)?);
    peer.unpack(folder.path(), version)?;
    for words in peer.build {
        eprintln!("  {}", words.join(" "));
        run(words, folder.path()).with_context(|| {
            let (name, needs) = (peer.name, peer.toolchain.name);
            format!(
                "cannot build the {name} driver. It needs {needs} ({}), a package registry, and \
                 a release {version} that fits its {} (`lockstorm driver export` writes that out)",
                peer.toolchain.install, peer.lock_file
            )
        })?;
    }
    let artifact = peer.artifact;
    ensure!(folder.path().join(artifact).exists(), "the {} build made no {artifact}", peer.name);
    for scratch in peer.scratch {
        let _ = fs::remove_dir_all(folder.path().join(scratch));
    }
    fs::rename(folder.keep(), &built)?;
    eprintln!("Built the {} driver in {} s", peer.name, started.elapsed().as_secs());
    Ok(built)
}

fn run(words: &[&str], folder: &Path) -> Result<()> {
    let program = if words[0].contains('/') { folder.join(words[0]) } else { words[0].into() };
    let mut command = Command::new(program);
    let output = command.args(&words[1..]).current_dir(folder).stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(());
    }
    let text = [output.stdout, output.stderr].concat();
    let text = String::from_utf8_lossy(&text);
    let lines: Vec<_> = text.lines().collect();
    let end = &lines[lines.len().saturating_sub(OUTPUT_LINES)..];
    bail!("`{}` ended with {}:\n{}", words.join(" "), output.status, end.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::super::Toolchain;
    use super::*;

    /// Its build notes itself in the cache's root, and fails while a file there says so.
    fn peer() -> Peer {
        const SCRIPT: &str = "cp manifest made; echo >> ../../builds; ! cat ../../broken";
        Peer {
            name: lockstorm_model::scenario::DriverName::Rslock,
            version: "1",
            lock_file: "manifest",
            files: &[("manifest", "library=1")],
            pin: "library=",
            toolchain: Toolchain { name: "a shell", tools: &[], install: "get one" },
            build: &[&["sh", "-c", SCRIPT]],
            artifact: "made",
            scratch: &[],
            start: &[],
        }
    }

    fn builds(root: &Path) -> usize {
        fs::read(root.join("builds")).unwrap().len()
    }

    #[test]
    fn runs_that_start_together_build_once() {
        let root = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    assert!(build(root.path(), &peer(), "1").unwrap().join("made").exists());
                });
            }
        });
        assert_eq!(builds(root.path()), 1);
    }

    #[test]
    fn each_version_and_each_source_has_its_own_build() {
        let root = tempfile::tempdir().unwrap();
        let made = |peer: &Peer, version| {
            fs::read_to_string(build(root.path(), peer, version).unwrap().join("made")).unwrap()
        };
        assert_eq!(made(&peer(), "1"), "library=1");
        assert_eq!(made(&peer(), "2"), "library=2");
        let changed = Peer { files: &[("manifest", "library=1 new")], ..peer() };
        assert_eq!(made(&changed, "1"), "library=1 new");
    }

    #[test]
    fn a_failed_build_shows_its_output_and_is_not_kept() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("broken"), "no such release").unwrap();
        let error = format!("{:#}", build(root.path(), &peer(), "1").unwrap_err());
        assert!(error.contains("no such release") && error.contains("get one"), "{error}");
        fs::remove_file(root.path().join("broken")).unwrap();
        build(root.path(), &peer(), "1").unwrap();
        assert_eq!(builds(root.path()), 2);
    }

    #[test]
    fn what_an_interrupted_build_left_is_cleared_and_not_used() {
        let root = tempfile::tempdir().unwrap();
        let built = build(root.path(), &peer(), "1").unwrap();
        let interrupted = built.with_file_name(".tmp-interrupted");
        fs::rename(&built, &interrupted).unwrap();
        assert_eq!(build(root.path(), &peer(), "1").unwrap(), built);
        assert_eq!(builds(root.path()), 2);
        assert!(!interrupted.exists());
    }
}

//! Drivers for other people's lock libraries. Their sources ship in the binary, and each is built
//! on first use into a cache folder.

mod cache;
mod catalogue;

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub(crate) use catalogue::{
    NODE_REDLOCK, REDIS_PY, REDIS_SEMAPHORE, REDISSON, REDSYNC, RSLOCK, SPRING_INTEGRATION,
};
use lockstorm_model::scenario::DriverName;
use lockstorm_system::BadInput;
use lockstorm_system::tool::Tool;

/// One library's driver, and how to build and start it.
#[derive(Debug, Hash)]
pub struct Peer {
    pub name: DriverName,
    /// The release that the sources pin.
    pub version: &'static str,
    /// The one file that a user edits.
    pub lock_file: &'static str,
    /// Names and contents. The first is the manifest.
    files: &'static [(&'static str, &'static str)],
    /// What stands just before the version in the manifest.
    pin: &'static str,
    pub toolchain: Toolchain,
    /// Commands, run in the driver's folder.
    pub build: &'static [&'static [&'static str]],
    /// What the build makes and the driver cannot start without.
    artifact: &'static str,
    /// Folders that only the build needs.
    scratch: &'static [&'static str],
    /// The program and its arguments. `{}` stands for the driver's folder.
    start: &'static [&'static str],
}

#[derive(Debug, Hash)]
pub struct Toolchain {
    pub name: &'static str,
    pub tools: &'static [Tool],
    pub install: &'static str,
}

/// A version goes into a manifest and a folder's name, so it may name one release and nothing else.
fn release(text: &str) -> Result<&str> {
    let version = text.strip_prefix('v').unwrap_or(text);
    ensure!(
        version.len() <= 64
            && version.starts_with(|first: char| first.is_ascii_digit())
            && version.chars().all(|next| next.is_ascii_alphanumeric() || ".-".contains(next)),
        BadInput(format!("{text:?} is not a version. Name one release, such as \"4.7.0\"."))
    );
    Ok(version)
}

impl Peer {
    /// The program and arguments that start its driver. Blocks while it builds that, if it must.
    pub fn command(&self, version: Option<&str>) -> Result<Vec<String>> {
        let version = version.map_or(Ok(self.version), release)?;
        self.toolchain.require(self.name.name())?;
        self.command_in(&cache::build(&cache::root()?, self, version)?)
    }

    /// Writes its sources into `folder`, or nothing if one of them is there already.
    pub fn unpack(&self, folder: &Path, version: &str) -> Result<()> {
        for (name, _) in self.files {
            let path = folder.join(name);
            let is_free = path.symlink_metadata().is_err();
            ensure!(is_free, "{} exists already. Choose an empty folder.", path.display());
        }
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let pin = |version| format!("{}{version}", self.pin);
        let manifest = self.files[0].1.replace(&pin(self.version), &pin(version));
        for (index, (name, text)) in self.files.iter().enumerate() {
            let (path, text) = (folder.join(name), if index == 0 { &manifest } else { *text });
            fs::File::create_new(&path)
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// The program and arguments that start it, once it is built in `folder`.
    pub fn command_in(&self, folder: &Path) -> Result<Vec<String>> {
        let folder = std::path::absolute(folder)?;
        let folder = folder.to_str().with_context(|| format!("{folder:?} is not UTF-8"))?;
        Ok(self.start.iter().map(|word| word.replace("{}", folder)).collect())
    }
}

impl Toolchain {
    fn require(&self, driver: &str) -> Result<()> {
        for Tool { program, .. } in self.tools {
            ensure!(
                which::which(program).is_ok(),
                "the {driver} driver needs {}, and `{program}` is not on PATH. To install it: {}",
                self.name,
                self.install
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_peer_is_a_built_in_driver_whose_manifest_takes_another_version() {
        for name in DriverName::all() {
            assert_eq!(
                crate::peer(name).map(|peer| peer.name),
                name.abilities().is_peer.then_some(name)
            );
        }
        for peer in crate::all_peers() {
            let folder = tempfile::tempdir().unwrap();
            peer.unpack(folder.path(), "0.0.7-x").unwrap();
            let manifest = fs::read_to_string(folder.path().join(peer.files[0].0)).unwrap();
            assert_eq!(manifest.matches("0.0.7-x").count(), 1, "{}", peer.name);
            assert!(folder.path().join(peer.lock_file).is_file());
        }
    }

    #[test]
    fn a_version_names_one_release_and_nothing_else() {
        for (text, version) in [("4.7.0", "4.7.0"), ("v4.17.0", "4.17.0"), ("8.0.0b1", "8.0.0b1")] {
            assert_eq!(release(text).unwrap(), version);
        }
        let long = "1".repeat(65);
        for text in ["", "v", "latest", "../1", "1/..", "1\n-e x", "1\"", "1<", "^1", "-1", &long] {
            assert!(release(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn unpacking_over_one_existing_file_writes_nothing() {
        let (peer, folder) = (&REDIS_PY, tempfile::tempdir().unwrap());
        fs::write(folder.path().join("lock.py"), "mine").unwrap();
        let error = peer.unpack(folder.path(), peer.version).unwrap_err();
        assert!(error.to_string().contains("lock.py exists already"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(folder.path().join("lock.py")).unwrap(), "mine");
    }

    #[test]
    fn a_missing_toolchain_gives_the_install_line() {
        const TOOLS: &[Tool] = &[Tool::new("sh"), Tool::new("no-such")];
        let toolchain = Toolchain { name: "X", tools: TOOLS, install: "get x" };
        let error = toolchain.require("peer").unwrap_err().to_string();
        assert!(error.contains("`no-such` is not on PATH. To install it: get x"), "{error}");
    }
}

//! A temporary folder that is removed however the harness ends.

use std::cell::Cell;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::reaper::{Reaper, Registration, Resource};

pub struct Folder {
    // The folder goes before the reaper forgets it.
    folder: TempDir,
    registration: Option<Registration>,
    was_seen_full: Cell<bool>,
}

impl Folder {
    pub fn on_disk(reaper: &Reaper) -> Result<Self> {
        Self::within(&std::env::temp_dir(), reaper)
    }

    /// For the state of elections. A server blocks while it syncs that, and with all of them on one
    /// busy disk, that is long enough to split votes and to be taken for dead.
    pub fn in_memory(reaper: &Reaper) -> Result<Self> {
        Self::within(Path::new("/dev/shm"), reaper)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Whether it has no room for another file now, or had none at an earlier call.
    pub fn was_full(&self) -> bool {
        // A file system with no limit reports a size of zero.
        let is_full = rustix::fs::statvfs(self.path()).is_ok_and(|room| {
            (room.f_blocks > 0 && room.f_bavail == 0) || (room.f_files > 0 && room.f_favail == 0)
        });
        self.was_seen_full.update(|was| was || is_full);
        self.was_seen_full.get()
    }

    fn within(parent: &Path, reaper: &Reaper) -> Result<Self> {
        // Redis quotes the path in INFO, and the reaper is sent it as JSON.
        ensure!(parent.to_str().is_some(), "{parent:?} is not UTF-8: set TMPDIR to another folder");
        let folder = TempDir::with_prefix_in("lockstorm-", parent)
            .with_context(|| format!("cannot make a temporary folder in {}", parent.display()))?;
        let registration = Some(reaper.register(Resource::Folder(folder.path().into()))?);
        Ok(Self { registration, folder, was_seen_full: Cell::new(false) })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Removing it takes a file descriptor. With none free, it stays the reaper's to remove.
        if std::fs::remove_dir_all(self.path()).is_err() {
            std::mem::forget(self.registration.take());
        }
    }
}

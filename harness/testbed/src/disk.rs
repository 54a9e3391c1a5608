//! Looks for a private server that had no room on its disk, which is a fault that no scenario asked for.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::{Server, Testbed};

/// As a server logs them. A full quota, or a disk that was full only briefly, shows nowhere else.
const COMPLAINTS: [&str; 2] = ["No space left on device", "quota exceeded"];

impl Testbed {
    /// Cheap enough to call all through a run.
    pub fn look_at_folders(&self) {
        self.servers().for_each(|server| _ = server.folder.was_full());
    }

    /// What to tell the user, if any server's folder has been full.
    pub fn full_folder(&self) -> Option<String> {
        let server = self.servers().find(|one| one.folder.was_full() || one.lacked_room())?;
        Some(format!(
            "The temporary folder {} was full, so a server could not write there. Make room, or \
             point TMPDIR at another disk",
            server.folder.path().parent()?.display()
        ))
    }
}

impl Server {
    fn lacked_room(&self) -> bool {
        let Ok(log) = File::open(&self.log) else { return false };
        BufReader::new(log).split(b'\n').map_while(Result::ok).any(|line| {
            let line = String::from_utf8_lossy(&line);
            COMPLAINTS.iter().any(|words| line.contains(words))
        })
    }
}

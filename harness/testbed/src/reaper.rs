//! The reaper: a second process that cleans up after the harness, however the harness ends.
//!
//! It reads what to watch from a pipe. The kernel closes that pipe when the harness dies, SIGKILL
//! included, and the reaper then removes whatever it has not been told to forget.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use lockstorm_drivers::protocol;
use lockstorm_system::locked;
use serde::{Deserialize, Serialize};

/// Something that must not outlive the harness, in the order that they are removed. Not `Debug`,
/// since a URL may have a password.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Resource {
    Group(i32),
    Proxies { address: String, run_id: String },
    Keys { url: String, prefix: String },
    Membership { url: String, membership: String },
    Folder(PathBuf),
}

#[derive(Serialize, Deserialize)]
pub enum Instruction {
    Register(Resource),
    Forget(Resource),
}

#[derive(Clone)]
pub struct Reaper(Arc<Mutex<ChildStdin>>);

/// Tells the reaper to forget its resource when it is dropped.
pub struct Registration {
    reaper: Reaper,
    resource: Resource,
}

impl Reaper {
    pub fn start() -> Result<Self> {
        // In a group of its own, so that Ctrl-C or a kill of the harness's group spares it.
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("reaper").process_group(0).stdin(Stdio::piped()).stdout(Stdio::null());
        let input = command.spawn().context("cannot start the clean-up process")?.stdin;
        Ok(Self(Arc::new(Mutex::new(input.context("the clean-up process has no input")?))))
    }

    pub fn register(&self, resource: Resource) -> Result<Registration> {
        self.tell(&Instruction::Register(resource.clone()))
            .context("the clean-up process is gone")?;
        Ok(Registration { reaper: self.clone(), resource })
    }

    fn tell(&self, instruction: &Instruction) -> io::Result<()> {
        locked(&self.0).write_all(&protocol::line(instruction))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = self.reaper.tell(&Instruction::Forget(self.resource.clone()));
    }
}

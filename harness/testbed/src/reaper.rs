//! The reaper: a second process that cleans up after the harness, however the harness ends.
//!
//! It reads what to watch from a pipe. The kernel closes that pipe when the harness dies, SIGKILL
//! included, and the reaper then removes whatever it has not been told to forget.

use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use lockstorm_drivers::protocol;
use lockstorm_proxy::remove_from_toxiproxy;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use super::external::{self, Url, remove_keys};

/// How long killed processes get to let go of their folders and connections.
const EXIT_GRACE: Duration = Duration::from_millis(100);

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

/// Takes a shard out of its run, given its URL and its membership.
type Leave = fn(&Url, &str) -> Result<()>;

#[derive(Serialize, Deserialize)]
enum Instruction {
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
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(&protocol::line(instruction))
    }

    /// The reaper's own side: `lockstorm reaper`.
    pub fn serve(leave: Leave) {
        let mut resources = Vec::new();
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(Instruction::Register(resource)) => resources.push(resource),
                Ok(Instruction::Forget(resource)) => resources.retain(|kept| *kept != resource),
                // The harness was killed in the middle of this line.
                Err(_) => break,
            }
        }
        resources.sort();
        resources.into_iter().for_each(|resource| remove(resource, leave));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = self.reaper.tell(&Instruction::Forget(self.resource.clone()));
    }
}

/// A group or a folder may be gone already. What is left on others' servers is worth a last word.
fn remove(resource: Resource, leave: Leave) {
    let report = |outcome: Result<()>| outcome.unwrap_or_else(|error| external::report(&error));
    match resource {
        Resource::Group(id) => {
            drop(Pid::from_raw(id).map(|id| kill_process_group(id, Signal::KILL)))
        }
        Resource::Proxies { address, run_id } => report(remove_from_toxiproxy(&address, &run_id)),
        Resource::Keys { url, prefix } => {
            std::thread::sleep(EXIT_GRACE);
            let url = url.parse::<Url>().map_err(anyhow::Error::msg);
            report(url.and_then(|url| remove_keys(&url, &prefix)));
        }
        Resource::Membership { url, membership } => {
            std::thread::sleep(EXIT_GRACE);
            let url = url.parse::<Url>().map_err(anyhow::Error::msg);
            report(url.and_then(|url| leave(&url, &membership)));
        }
        Resource::Folder(path) => {
            std::thread::sleep(EXIT_GRACE);
            let _ = std::fs::remove_dir_all(path);
        }
    }
}

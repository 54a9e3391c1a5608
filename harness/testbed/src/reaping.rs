//! The reaper's own side: `lockstorm reaper`.

use std::io::{self, BufRead};
use std::time::Duration;

use anyhow::Result;
use lockstorm_proxy::remove_from_toxiproxy;
use rustix::process::{Pid, Signal, kill_process_group};

use super::external::{self, Url, remove_keys};
use super::reaper::{Instruction, Resource};

/// How long killed processes get to let go of their folders and connections.
const EXIT_GRACE: Duration = Duration::from_millis(100);

/// Takes a shard out of its run, given its URL and its membership.
type Leave = fn(&Url, &str) -> Result<()>;

/// Reads instructions until the harness is gone, and then removes what is still registered.
pub fn reap(leave: Leave) {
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

/// A group or a folder may be gone already. What is left on others' servers is reported.
fn remove(resource: Resource, leave: Leave) {
    let report = |outcome: Result<()>| outcome.unwrap_or_else(|error| external::report(&error));
    let parse = |url: &str| url.parse::<Url>().map_err(anyhow::Error::msg);
    if !matches!(resource, Resource::Group(_) | Resource::Proxies { .. }) {
        std::thread::sleep(EXIT_GRACE);
    }
    match resource {
        Resource::Group(id) => {
            _ = Pid::from_raw(id).map(|id| kill_process_group(id, Signal::KILL));
        }
        Resource::Proxies { address, run_id } => report(remove_from_toxiproxy(&address, &run_id)),
        Resource::Keys { url, prefix } => {
            report(parse(&url).and_then(|url| remove_keys(&url, &prefix)))
        }
        Resource::Membership { url, membership } => {
            report(parse(&url).and_then(|url| leave(&url, &membership)))
        }
        Resource::Folder(path) => _ = std::fs::remove_dir_all(path),
    }
}

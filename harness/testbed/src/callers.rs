//! Finds the instance of an app that a connection comes from.
//!
//! A client of Sentinel or of a cluster dials the addresses that the servers announce, which are the same
//! for every worker. The kernel knows whose socket that is.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use lockstorm_proxy::Link;
use lockstorm_system::locked;
use procfs::net::{self, TcpNetEntry};
use procfs::process::{FDTarget, Process};
use rustix::process::Pid;

use super::endpoint::End;
use super::tree::descendants;

/// For each worker, its instance's supervisor and its link to each server.
type Instances = BTreeMap<usize, (Pid, Vec<(End, Link)>)>;

#[derive(Clone, Default)]
pub struct Callers(Arc<Mutex<Instances>>);

impl Callers {
    pub fn insert(&self, worker: usize, supervisor: Pid, links: Vec<(End, Link)>) {
        locked(&self.0).insert(worker, (supervisor, links));
    }

    /// The link to `callee` of the instance that is connected from `caller` to `listener`.
    pub fn link_of(&self, caller: SocketAddr, listener: SocketAddr, callee: End) -> Option<Link> {
        let instances = locked(&self.0);
        instances.first_key_value()?;
        let is_it = |socket: &TcpNetEntry| {
            (socket.local_address.port(), socket.remote_address.port())
                == (caller.port(), listener.port())
        };
        // A JVM reaches an IPv4 address through an IPv6 socket.
        let inode = [net::tcp, net::tcp6]
            .into_iter()
            .flat_map(|table| table().unwrap_or_default())
            .find(is_it)?
            .inode;
        let has_it = |process: Pid| {
            let files = Process::new(process.as_raw_pid()).and_then(|process| process.fd());
            files.into_iter().flatten().flatten().any(|file| file.target == FDTarget::Socket(inode))
        };
        let (_, links) = instances
            .values()
            .find(|(supervisor, _)| descendants(*supervisor, |_| {}).into_iter().any(has_it))?;
        links.iter().find(|(end, _)| *end == callee).map(|(_, link)| link.clone())
    }
}

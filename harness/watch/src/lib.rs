//! Reads `MONITOR` on each primary of a user's Redis, and writes nothing to it.
//!
//! A `monitor` reads one server, and the `follower` keeps one on every primary. They run on a thread of
//! their own and never wait for the `queue`, so a slow terminal or disk costs a gap, and not the
//! server's memory. On the caller's thread, the `feed` gives their lines to the recogniser.

mod feed;
mod follower;
mod monitor;
mod queue;

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use feed::Feed;
pub use follower::Deployment;
use follower::Follower;
use lockstorm_model::time::nanos;
use lockstorm_model::traffic::{Options, Recogniser};
use lockstorm_system::runtime;
use lockstorm_testbed::external::Url;
use queue::Receiver;

pub struct Watch {
    pub deployment: Deployment,
    pub recogniser: Recogniser,
    receiver: Receiver,
    feed: Feed,
    began: Instant,
}

impl Watch {
    /// Returns once every primary is being read. It ends after `length`, or at Ctrl-C and its kin.
    pub fn start(url: Url, globs: Vec<String>, length: Option<Duration>) -> Result<Self> {
        let ((sender, receiver), (tell, started)) = (queue::channel(), mpsc::channel());
        let runtime = runtime()?;
        let follow = async move {
            match Follower::start(url, sender).await {
                Ok((follower, signals, deployment)) => {
                    let _ = tell.send(Ok(deployment));
                    follower.follow(signals, length).await
                }
                Err(error) => _ = tell.send(Err(error)),
            }
        };
        thread::Builder::new().name("monitor".into()).spawn(move || runtime.block_on(follow))?;
        let deployment: Deployment = started.recv().context("the reader of MONITOR failed")??;
        let options = Options { globs, quorum: deployment.quorum };
        Ok(Self {
            recogniser: Recogniser::new(&options, deployment.clock),
            feed: Feed::new(deployment.quorum.is_some()),
            deployment,
            receiver,
            began: Instant::now(),
        })
    }

    /// Gives the recogniser some traffic, if any comes within `patience`. False once the watch has ended.
    pub fn step(&mut self, patience: Duration) -> bool {
        let received = self.receiver.receive(patience);
        let is_running = received.is_ok();
        if let Ok(Some(message)) = received {
            self.feed.take(message, &mut self.recogniser);
        }
        self.feed.deliver(!is_running, &mut self.recogniser);
        if self.recogniser.is_in_gap() || !is_running {
            self.recogniser.wait_until(nanos(self.began.elapsed()));
        }
        is_running
    }
}

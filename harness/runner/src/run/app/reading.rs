//! Turns the nodes' lines into notes on locks, with workers for addresses and the run's own stamps.
//! It has no clock or socket.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use lockstorm_model::history::{Event, LockEvent, Note, worker_name};
use lockstorm_model::scenario::{Topology, Variant};
use lockstorm_model::time::Nanos;
use lockstorm_model::traffic::{Line, Options, Recogniser};
use lockstorm_testbed::End;

pub struct Reading {
    recogniser: Recogniser,
    nodes: Vec<Node>,
    workers: usize,
    /// A lock then needs several nodes, so their lines must be read in the order of their stamps.
    is_quorum: bool,
    origin_unix_ns: Nanos,
    sightings: Vec<Sighting>,
    is_finished: bool,
}

#[derive(Default)]
struct Node {
    /// Each with its stamp in the run. No line means that the connection was lost.
    waiting: VecDeque<(Nanos, Option<String>)>,
    /// The stamp of the latest line that has come, unless the connection is lost.
    heard: Option<Nanos>,
    /// Whether the recogniser follows it. It does not follow a replica, whose writes are not the app's.
    is_followed: bool,
    /// The latest request, if the app sent it.
    request: Option<Rc<Request>>,
    /// From when on its clock was how far ahead.
    offsets: Vec<(Nanos, i64)>,
}

pub struct Sighting {
    pub note: Note,
    /// The request that had this effect. An expiry has none.
    pub request: Option<Rc<Request>>,
}

pub struct Request {
    pub worker: usize,
    pub line: String,
    stamp: Nanos,
}

impl Reading {
    /// The `primaries` are new, and have no keys.
    pub fn new(variant: &Variant, primaries: &[usize], origin_unix_ns: Nanos) -> Self {
        let topology = variant.redis.topology;
        let is_quorum = matches!(topology, Topology::Quorum { .. });
        let options = Options { quorum: is_quorum.then(|| topology.nodes()), ..Options::default() };
        let mut recogniser = Recogniser::new(&options, Some(0));
        primaries.iter().for_each(|&node| recogniser.assume_empty(node));
        let node = |node| Node {
            is_followed: primaries.contains(&node),
            heard: Some(0),
            offsets: vec![(0, 0)],
            ..Node::default()
        };
        let (nodes, workers) = ((0..topology.nodes()).map(node).collect(), variant.load.workers);
        Self {
            recogniser,
            nodes,
            workers,
            is_quorum,
            origin_unix_ns,
            sightings: Vec::new(),
            is_finished: false,
        }
    }

    pub fn follow_clock(&mut self, node: usize, offset_ms: i64, now: Nanos) {
        let (offsets, offset) =
            (&mut self.nodes[node].offsets, offset_ms.saturating_mul(1_000_000));
        if offsets.last().is_some_and(|&(_, last)| last != offset) {
            offsets.push((now, offset));
        }
    }

    pub fn take(&mut self, node: usize, text: Option<String>) {
        let stamp = text
            .as_ref()
            .and_then(|text| Line::parse(text.as_bytes()))
            .map(|line| self.stamp(node, line.stamp));
        let Node { waiting, heard, .. } = &mut self.nodes[node];
        waiting.push_back((stamp.or(*heard).unwrap_or(0), text));
        *heard = stamp;
    }

    /// Reads the lines whose turn has come. A node that is not awake holds no other back.
    pub fn read(&mut self, is_awake: impl Fn(usize) -> bool, now: Nanos) {
        let horizon = if self.is_quorum { self.heard_until(is_awake) } else { Nanos::MAX };
        loop {
            let heads = self
                .nodes
                .iter()
                .enumerate()
                .filter_map(|(node, own)| Some((own.waiting.front()?.0, node)));
            let Some((_, node)) = heads.min().filter(|&(stamp, _)| stamp <= horizon) else {
                return;
            };
            match self.nodes[node].waiting.pop_front() {
                _ if self.is_finished => {}
                Some((_, Some(text))) => self.read_line(node, text, now),
                _ => self.interrupt(node, "closed its connections", now),
            }
        }
    }

    /// The stamp up to which every node that is awake has sent its traffic.
    pub fn heard_until(&self, is_awake: impl Fn(usize) -> bool) -> Nanos {
        let awake = self.nodes.iter().enumerate().filter(|&(node, _)| is_awake(node));
        awake.filter_map(|(_, node)| node.heard).min().unwrap_or(Nanos::MAX)
    }

    /// Forgets a node's keys, until the app next uses it. `reason` says what the node did.
    pub fn interrupt(&mut self, node: usize, reason: &str, now: Nanos) {
        if mem::take(&mut self.nodes[node].is_followed) && !self.is_finished {
            self.nodes[node].request = None;
            self.recogniser.interrupt(node, &format!("node {node} {reason}"));
            self.recogniser.resume();
            self.collect(node, now);
        }
    }

    pub fn finish(&mut self, now: Nanos) {
        if !mem::replace(&mut self.is_finished, true) {
            self.recogniser.finish();
            self.collect(0, now);
        }
    }

    pub fn sightings(&mut self) -> Vec<Sighting> {
        mem::take(&mut self.sightings)
    }

    fn read_line(&mut self, node: usize, text: String, now: Nanos) {
        let Some(line) = Line::parse(text.as_bytes()) else { return };
        if line.is_in_script() {
            return self.nodes[node].request.iter().for_each(|_| self.recogniser.read(node, &line));
        }
        self.recogniser.complete(node);
        self.collect(node, now);
        self.nodes[node].request = None;
        let Some(worker) = line.address().and_then(|address| End::worker_at(address.ip())) else {
            match line.arguments().next().as_deref() {
                Some(b"PING") if self.nodes[node].is_followed => self.recogniser.read(node, &line),
                Some(b"MIGRATE" | b"RESTORE-ASKING") => self.interrupt(node, "moved keys", now),
                _ => {}
            }
            return self.collect(node, now);
        };
        self.recogniser.read(node, &line);
        let stamp = line.stamp;
        self.nodes[node].is_followed = true;
        self.nodes[node].request = Some(Rc::new(Request { worker, stamp, line: text }));
        self.collect(node, now);
    }

    fn collect(&mut self, node: usize, now: Nanos) {
        for event in Vec::from_iter(self.recogniser.events()) {
            let Event::Note { mut note, .. } = event else { continue };
            let (mut request, stamp) =
                (None, |at: &mut Nanos| *at = self.stamp(node, *at).min(now));
            match &mut *note {
                Note::Lock { when, event } => {
                    request =
                        self.nodes[node].request.clone().filter(|request| request.stamp == *when);
                    stamp(when);
                    if let LockEvent::Granted { client, .. } = event {
                        self.name(client);
                    } else if let LockEvent::Returned(late) = event {
                        [&mut late.granted, &mut late.ended].into_iter().for_each(stamp);
                        self.name(&mut late.client);
                        if let Some((client, at)) = &mut late.successor {
                            self.name(client);
                            stamp(at);
                        }
                    }
                }
                Note::GapBegan { since, .. } => stamp(since),
                Note::GapEnded | Note::Forgotten { .. } => {}
                // The run has its own start and end.
                _ => continue,
            }
            self.sightings.push(Sighting { note: *note, request });
        }
    }

    fn name(&self, client: &mut Arc<str>) {
        let worker = client
            .parse::<std::net::SocketAddr>()
            .ok()
            .and_then(|address| End::worker_at(address.ip()));
        *client = match worker {
            Some(worker) if worker < self.workers => worker_name(worker),
            Some(_) => "A command".into(),
            None => "A waiter".into(),
        };
    }

    /// From a node's clock to the run's. A moment that a step of the clock skipped is that of the step.
    fn stamp(&self, node: usize, unix_ns: Nanos) -> Nanos {
        let mut next_step = Nanos::MAX;
        for &(since, offset) in self.nodes[node].offsets.iter().rev() {
            let at = unix_ns
                .saturating_add_signed(offset.saturating_neg())
                .saturating_sub(self.origin_unix_ns);
            if at >= since {
                return at.min(next_step);
            }
            next_step = since;
        }
        0
    }
}

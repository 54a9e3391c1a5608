//! What goes wrong. A fault is a plan of changes, which ends with everything repaired.

use std::time::Duration;

use super::callers::Stage;
use super::client::ClientEvent;
use super::ms;
use super::nodes::{NEWS_MAX, Role, Stream};
use super::world::{Event, World};

/// For every client to have counted the replicas and given back what it owes.
const REST: Duration = ms(3000);
/// A waiter that freezes sooner after an acquire may be granted the lock, and is then a holder.
const READY_MAX: Duration = ms(30);
/// For a client to notice a connection that has gone silent, and to finish a dial that was in vain.
const RECOVERY: Duration = ms(2500);

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    BrokenConnections,
    /// Whatever it is doing, a client freezes or is cut off.
    AbsentClient,
    /// Up to two clients that only wait freeze or are cut off.
    AbsentWaiters,
    Backup,
    FirstSync,
    ReplicaLeaves,
    ReplicasStall,
    PlannedFailover,
    /// One replica has been gone for nearly long enough to be done without when another is promoted.
    DepartureThenFailover,
    PrimaryCrashes,
    /// Every replica stalls, and one of them takes over when the primary crashes.
    StallThenCrash,
    /// The primary and some clients are cut off from the Sentinels, who promote a replica.
    SplitBrain,
    /// A minority of a quorum's nodes stops, and comes back with its data.
    MinorityStops,
    /// Any of a quorum's nodes and clients are cut off from the rest.
    Partition,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    Lossy(bool),
    Backup(bool),
    Freeze(usize),
    Thaw(usize),
    CutOffClient(usize),
    CutOffNode(usize),
    Heal,
    Stop(usize),
    Start(usize),
    /// A node becomes a replica of the primary, or its stream changes.
    Follow(usize, Stream),
    Promote,
    /// The promoted replica's peers that are in reach follow it.
    Reconfigure,
    /// A client that is in reach learns which node is the primary.
    Name(usize),
}

impl World<'_> {
    pub fn new_fault(&mut self) {
        if self.now >= self.scenario.duration || self.scenario.faults.is_empty() {
            return;
        }
        let fault = self.rng.pick(&self.scenario.faults);
        let plan = self.plan(fault);
        // A fault that does not fit the moment is tried again soon.
        let ends = plan.iter().map(|(delay, _)| *delay + REST).max().unwrap_or(ms(17));
        self.after(ends, Event::NewFault);
        plan.into_iter().for_each(|(delay, change)| self.after(delay, Event::Change(change)));
    }

    fn plan(&mut self, fault: Fault) -> Vec<(Duration, Change)> {
        let (start, lasts, primary) = (Duration::ZERO, self.rng.ms(200..9000), self.nodes.primary);
        let replicas: Vec<_> = self.nodes.replicas(primary).map(|(replica, _)| replica).collect();
        match fault {
            Fault::BrokenConnections => {
                self.checks.outage_until = self.now + lasts + RECOVERY;
                vec![(start, Change::Lossy(true)), (lasts, Change::Lossy(false))]
            }
            Fault::AbsentClient => {
                let (client, lasts) =
                    (self.rng.below(self.clients.len()), lasts / self.rng.pick(&[1, 4, 20]));
                self.checks.outage_until = self.now + lasts + RECOVERY;
                self.absence(client, lasts).into()
            }
            Fault::AbsentWaiters => {
                let waiters: Vec<_> =
                    (0..self.clients.len()).filter(|one| self.only_waits(*one)).collect();
                let count = self.rng.pick(&[1, 2]);
                waiters
                    .into_iter()
                    .take(count)
                    .flat_map(|client| self.absence(client, lasts))
                    .collect()
            }
            Fault::Backup => vec![(start, Change::Backup(true)), (lasts, Change::Backup(false))],
            Fault::FirstSync => {
                let spare = self.nodes.all.iter().position(|node| node.role == Role::Spare);
                spare.map_or(Vec::new(), |spare| self.sync(spare, start).into())
            }
            Fault::ReplicaLeaves => {
                let replica = self.rng.pick(&replicas);
                let absence = [(start, Change::Stop(replica)), (lasts, Change::Start(replica))];
                [absence, self.sync(replica, lasts)].concat()
            }
            Fault::ReplicasStall => {
                let stalled = &replicas[self.rng.below(replicas.len())..];
                if stalled.len() == replicas.len() {
                    self.checks.stall_until = self.now + lasts;
                }
                let stall = |&one| {
                    [
                        (start, Change::Follow(one, Stream::Stalled)),
                        (lasts, Change::Follow(one, Stream::Flowing)),
                    ]
                };
                stalled.iter().flat_map(stall).collect()
            }
            Fault::PlannedFailover => {
                [self.failover(start), self.sync(primary, ms(2000) + lasts).into()].concat()
            }
            Fault::DepartureThenFailover => {
                let (replica, promoted) = (self.rng.pick(&replicas), self.rng.ms(2000..4000));
                let back = promoted + ms(2000) + lasts;
                let absence = [(start, Change::Stop(replica)), (back, Change::Start(replica))];
                let repairs = [absence, self.sync(replica, back), self.sync(primary, back)];
                [repairs.concat(), self.failover(promoted)].concat()
            }
            Fault::PrimaryCrashes => self.crash(start),
            Fault::StallThenCrash => {
                let stalls =
                    replicas.iter().map(|&one| (start, Change::Follow(one, Stream::Stalled)));
                stalls.chain(self.crash(lasts)).collect()
            }
            Fault::SplitBrain => self.split_brain(&replicas, ms(6000) + lasts),
            Fault::MinorityStops => {
                let (count, first) = (self.nodes.all.len(), self.rng.below(self.nodes.all.len()));
                let stopped = (0..=self.rng.below(count / 2)).map(|step| (first + step) % count);
                stopped
                    .flat_map(|node| [(start, Change::Stop(node)), (lasts, Change::Start(node))])
                    .collect()
            }
            Fault::Partition => {
                self.checks.outage_until = self.now + lasts + RECOVERY;
                let nodes = (0..self.nodes.all.len()).map(Change::CutOffNode);
                let cuts = nodes.chain((0..self.clients.len()).map(Change::CutOffClient));
                let cuts = cuts.filter(|_| self.rng.percent(40)).map(|change| (start, change));
                cuts.chain([(lasts, Change::Heal)]).collect()
            }
        }
    }

    fn only_waits(&self, client: usize) -> bool {
        let mut callers = self.callers.values().filter(|caller| caller.client == client).peekable();
        callers.peek().is_some()
            && callers.all(|caller| caller.stage == Stage::Waiting)
            && self.clients[client].is_resting(self.now)
            && self.now > self.clients[client].asked_at + READY_MAX
    }

    fn absence(&mut self, client: usize, lasts: Duration) -> [(Duration, Change); 2] {
        match self.rng.percent(65) {
            true => [(Duration::ZERO, Change::Freeze(client)), (lasts, Change::Thaw(client))],
            false => [(Duration::ZERO, Change::CutOffClient(client)), (lasts, Change::Heal)],
        }
    }

    fn sync(&mut self, node: usize, start: Duration) -> [(Duration, Change); 2] {
        let ends = start + self.rng.ms(10..4000);
        [
            (start, Change::Follow(node, Stream::Syncing)),
            (ends, Change::Follow(node, Stream::Flowing)),
        ]
    }

    fn failover(&mut self, start: Duration) -> Vec<(Duration, Change)> {
        let news = (0..self.clients.len()).map(Change::Name).chain([Change::Reconfigure]);
        let mut plan = vec![(start, Change::Promote)];
        plan.extend(news.map(|change| (start + self.rng.time(ms(1)..NEWS_MAX), change)));
        self.checks.outage_until = self.now + start + NEWS_MAX;
        plan
    }

    fn crash(&mut self, start: Duration) -> Vec<(Duration, Change)> {
        let (noticed, back) = (start + self.rng.ms(500..4000), start + self.rng.ms(6000..15_000));
        let primary = self.nodes.primary;
        let absence = vec![(start, Change::Stop(primary)), (back, Change::Start(primary))];
        [absence, self.failover(noticed), self.sync(primary, back).into()].concat()
    }

    fn split_brain(&mut self, replicas: &[usize], lasts: Duration) -> Vec<(Duration, Change)> {
        let noticed = self.rng.ms(500..4000);
        let mut plan = self.failover(noticed);
        let nodes = [&[self.nodes.primary], &replicas[1..=self.rng.below(replicas.len())]].concat();
        for node in nodes {
            plan.push((Duration::ZERO, Change::CutOffNode(node)));
            let demoted = lasts + self.rng.time(ms(1)..NEWS_MAX);
            plan.extend(self.sync(node, demoted));
        }
        for client in 0..self.clients.len() / 2 {
            plan.push((Duration::ZERO, Change::CutOffClient(client)));
            plan.push((lasts + self.rng.time(ms(1)..NEWS_MAX), Change::Name(client)));
        }
        plan.push((lasts, Change::Heal));
        self.checks.outage_until = self.now + lasts + NEWS_MAX;
        plan
    }

    pub fn change(&mut self, change: Change) {
        let primary = self.nodes.primary;
        match change {
            Change::Lossy(is_lossy) => self.is_lossy = is_lossy,
            Change::Backup(is_running) => {
                self.nodes.has_backup = is_running;
                self.saw("backups begun or ended");
            }
            Change::Freeze(client) => self.clients[client].frozen = Some(Vec::new()),
            Change::Thaw(client) => {
                let state = &mut self.clients[client];
                state.thawed_at = self.now;
                // The transport allows for replies that have come and are only unread.
                state.links.iter_mut().for_each(|link| link.heard_at = self.now);
                state
                    .frozen
                    .take()
                    .into_iter()
                    .flatten()
                    .for_each(|event| self.handle(client, event));
                self.saw("freezes");
            }
            Change::CutOffClient(client) => self.clients[client].is_cut_off = true,
            Change::CutOffNode(node) => {
                (self.nodes.all[node].is_cut_off, self.nodes.all[node].left_at) = (true, self.now);
            }
            Change::Heal => {
                for client in self.clients.iter_mut().filter(|client| client.is_cut_off) {
                    (client.is_cut_off, client.reconnects_by) = (false, self.now + RECOVERY);
                }
                self.nodes.all.iter_mut().for_each(|node| node.is_cut_off = false);
                self.saw("partitions");
            }
            Change::Stop(node) => {
                self.close_all(node);
                (self.nodes.all[node].is_down, self.nodes.all[node].left_at) = (true, self.now);
            }
            Change::Start(node) => self.nodes.all[node].is_down = false,
            Change::Follow(node, stream) => {
                self.close_all(node);
                self.nodes.all[node].role = Role::Replica { of: primary, stream };
                self.nodes.replicate(node);
                if stream == Stream::Syncing {
                    self.saw("syncs");
                }
            }
            Change::Promote => {
                self.nodes.promote(self.now);
                let is_held = self.callers.values().any(|caller| caller.stage == Stage::Inside);
                self.saw(if is_held {
                    "failovers during a hold"
                } else {
                    "failovers between holds"
                });
            }
            Change::Reconfigure => {
                for node in 0..self.nodes.all.len() {
                    let peer = &self.nodes.all[node];
                    if matches!(peer.role, Role::Replica { .. }) && !peer.is_cut_off {
                        self.change(Change::Follow(node, Stream::Flowing));
                    }
                }
            }
            Change::Name(client) if self.clients[client].is_cut_off => {}
            Change::Name(client) => self.handle(client, ClientEvent::Named(primary)),
        }
    }
}

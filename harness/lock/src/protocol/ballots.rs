//! A quorum's requests in flight: which nodes to ask, when their votes decide, and which releases a
//! node is still owed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use super::tally::{Vote, tally};
use super::{Execution, Failure, Operation, Reply, Request};

/// A node that missed a release is sent it again this often, for about two minutes.
pub(crate) const STRAGGLER_PAUSE: Duration = Duration::from_millis(250);
const STRAGGLER_TRIES: u16 = 480;

/// Goes to a node with a request, and comes back with its reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark {
    /// Zero for a release that is sent again to one node, which decides nothing.
    pub ballot: u64,
    pub resends: u16,
}

/// What follows from one node's reply.
#[derive(Debug, PartialEq)]
pub(crate) struct Count {
    /// The quorum's reply. Each ballot gives exactly one.
    pub decision: Option<Reply>,
    /// To be sent to the same node after [`STRAGGLER_PAUSE`].
    pub resend: Option<(Mark, Request)>,
}

#[derive(Debug)]
struct Ballot {
    votes: Vec<Vote>,
    decided: bool,
}

#[derive(Debug)]
pub(crate) struct Ballots {
    /// Whether each node's last answer was a failure.
    failing: Vec<bool>,
    open: HashMap<u64, Ballot>,
    last_ballot: u64,
    /// For a claim and a node, the acquires that the node granted or may have, until it has released.
    traces: HashMap<(u64, usize), u32>,
}

impl Ballots {
    pub fn new(nodes: usize) -> Self {
        let failing = vec![false; nodes];
        Self { failing, open: HashMap::new(), last_ballot: 0, traces: HashMap::new() }
    }

    /// Opens a ballot, and says which nodes must be sent the request.
    pub fn open(&mut self, request: &Request) -> (Mark, impl Iterator<Item = usize> + use<'_>) {
        self.last_ballot += 1;
        let ballot = Ballot { votes: self.first_votes(request), decided: false };
        let votes = &self.open.entry(self.last_ballot).or_insert(ballot).votes;
        let asked = (0..votes.len()).filter(|node| !matches!(votes[*node], Vote::Cast(_)));
        (Mark { ballot: self.last_ballot, resends: 0 }, asked)
    }

    /// Takes one node's reply. `jitter` is the pause after a split vote.
    pub fn count(
        &mut self,
        node: usize,
        mark: Mark,
        request: &Request,
        reply: Reply,
        jitter: impl Fn() -> Duration,
    ) -> Count {
        let reply = match reply {
            // A majority makes up for one node that a failover leaves with the key.
            Reply::Unreplicated { held } => Reply::Held(held),
            reply => reply,
        };
        self.failing[node] = matches!(reply, Reply::Failed(_));
        let mut count = Count { decision: None, resend: self.track(node, mark, request, &reply) };
        let Some(ballot) = self.open.get_mut(&mark.ballot) else { return count };
        ballot.votes[node] = Vote::Cast(reply);
        if !ballot.decided {
            count.decision = tally(&request.operation, &ballot.votes, jitter);
            ballot.decided = count.decision.is_some();
        }
        if ballot.votes.iter().all(|vote| matches!(vote, Vote::Cast(_))) {
            self.open.remove(&mark.ballot);
        }
        count
    }

    /// Whether it remembers nothing of any request.
    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.traces.is_empty()
    }

    /// Under contention most attempts fail, and a node that refused one has nothing to give back.
    /// Its vote is cast for it. One node is always asked, so that an answer comes to decide the ballot.
    fn first_votes(&mut self, request: &Request) -> Vec<Vote> {
        let nodes = 0..self.failing.len();
        if let Operation::Acquire { .. } = request.operation {
            for node in nodes.clone() {
                *self.traces.entry((request.claim, node)).or_default() += 1;
            }
        }
        let has_trace = |node: &usize| self.traces.contains_key(&(request.claim, *node));
        let gives_back =
            matches!(request.operation, Operation::Release { entered: false, resent: false, .. });
        let first_asked =
            nodes.clone().find(has_trace).or(nodes.clone().find(|node| !self.failing[*node]));
        let vote = |node| match first_asked {
            Some(first) if gives_back && node != first && !has_trace(&node) => {
                Vote::Cast(Reply::Held(false))
            }
            _ if self.failing[node] => Vote::Unlikely,
            _ => Vote::Awaited,
        };
        nodes.map(vote).collect()
    }

    /// Returns the release to send again if this node may be left with a key, which would weaken
    /// the quorum until it expired.
    fn track(
        &mut self,
        node: usize,
        mark: Mark,
        request: &Request,
        reply: &Reply,
    ) -> Option<(Mark, Request)> {
        let trace = (request.claim, node);
        match (&request.operation, reply) {
            (
                Operation::Acquire { .. },
                Reply::Busy { .. } | Reply::Failed(Failure { execution: Execution::Never, .. }),
            ) => {
                if let Entry::Occupied(mut count) = self.traces.entry(trace) {
                    *count.get_mut() -= 1;
                    if *count.get() == 0 {
                        count.remove();
                    }
                }
                None
            }
            (&Operation::Release { entered, page, resent, .. }, _) => {
                let acquires = self.traces.remove(&trace).unwrap_or(0);
                let is_owed = match reply {
                    // An acquire that the release found no key for may still be on its way.
                    &Reply::Held(held) => acquires > u32::from(held),
                    _ => acquires > 0 || mark.resends > 0,
                };
                (is_owed && mark.resends < STRAGGLER_TRIES).then(|| {
                    let operation = Operation::Release { entered, page, withdraws: true, resent };
                    (
                        Mark { ballot: 0, resends: mark.resends + 1 },
                        Request { operation, ..*request },
                    )
                })
            }
            _ => None,
        }
    }
}

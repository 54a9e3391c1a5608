//! A client's link to one primary. It follows `transport/{connection,batch,replication}.rs`, and
//! drives the real [`Replicas`].

use std::collections::VecDeque;
use std::time::Duration;

use super::client::ClientEvent;
use super::ms;
use super::network::Answer;
use super::nodes::Role;
use super::scenario::Topology;
use super::world::World;
use crate::Error;
use crate::protocol::{
    Endorsement, Execution, Mark, Operation, ReplicaReport, Replicas, Reply, Request, Time,
};
use crate::transport::codec::{Codec, ReplicaHistory};

const REDIAL_PAUSE: Duration = ms(25);
const CONNECT_TIMEOUT: Duration = ms(1000);
const PATIENCE: Duration = ms(500);
const PATIENCE_WITH_REPLICAS: Duration = ms(1100);
const LOOK_PERIOD: Duration = ms(1000);
const QUICK_LOOK_PERIOD: Duration = ms(250);

#[derive(Clone, Debug)]
pub(super) struct Batch {
    pub requests: Vec<(Mark, Request)>,
    pub required: u32,
    pub waits: bool,
    /// It asks for INFO.
    pub looks: bool,
    sent: Time,
}

#[derive(Default)]
pub(super) struct Link {
    /// The node that the client has been told is the primary.
    pub named: usize,
    pub connection: Option<usize>,
    pub replicas: Replicas,
    pub heard_at: Time,
    backlog: Vec<(Mark, Request)>,
    in_flight: VecDeque<Batch>,
    alarm: Option<Time>,
    dial_ends: Option<Time>,
    /// The node of the last connection, and what it has said of its replicas.
    known: Option<usize>,
    history: ReplicaHistory,
    look_at: Option<Time>,
    doubts_address: bool,
}

impl Link {
    pub fn to(named: usize) -> Self {
        Self { named, ..Self::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.backlog.is_empty() && self.in_flight.iter().all(|batch| batch.looks)
    }

    fn next_batch(&mut self, now: Time) -> Option<Batch> {
        let (required, is_short) = (self.replicas.required(now), self.replicas.is_short());
        if self.in_flight.iter().filter(|batch| batch.waits).count() >= 2 {
            return None;
        }
        if self.look_at.take_if(|time| *time <= now).is_some() {
            return Some(Batch {
                requests: Vec::new(),
                required,
                waits: is_short,
                looks: true,
                sent: now,
            });
        }
        let requests = Some(std::mem::take(&mut self.backlog)).filter(|all| !all.is_empty())?;
        let writes = requests.iter().any(|(_, request)| request.operation != Operation::Verify);
        Some(Batch {
            requests,
            required,
            waits: required > 0 && !is_short && writes,
            looks: false,
            sent: now,
        })
    }
}

impl World<'_> {
    fn link(&mut self, client: usize, link: usize) -> &mut Link {
        &mut self.clients[client].links[link]
    }

    pub fn send(&mut self, client: usize, link: usize, mut requests: Vec<(Mark, Request)>) {
        requests.sort_by_key(|(_, request)| Codec::place(&request.operation));
        self.link(client, link).backlog.extend(requests);
        self.flush(client, link);
    }

    pub fn flush(&mut self, client: usize, link: usize) {
        let (now, state) = (self.now, self.link(client, link));
        let Some(connection) = state.connection else { return self.dial(client, link) };
        if state.replicas.is_short() {
            let is_acquire =
                |(_, one): &mut (Mark, Request)| matches!(one.operation, Operation::Acquire { .. });
            let acquires = state.backlog.extract_if(.., is_acquire).collect();
            self.fail(client, link, acquires, Execution::Never);
        }
        while let state = self.link(client, link)
            && let Some(batch) = state.next_batch(now)
        {
            if state.in_flight.is_empty() {
                state.heard_at = now;
            }
            state.in_flight.push_back(batch.clone());
            self.transmit(connection, batch);
        }
        self.check_silence(client, link);
    }

    /// Gives the connection up if it has been silent for too long, and otherwise sets the alarm.
    pub fn check_silence(&mut self, client: usize, link: usize) {
        let (now, state) = (self.now, self.link(client, link));
        let Some(batch) = state.in_flight.front() else { return };
        let ends =
            state.heard_at + if batch.required > 0 { PATIENCE_WITH_REPLICAS } else { PATIENCE };
        if ends <= now {
            self.disconnect(client, link);
        } else if state.alarm.is_none_or(|set| set <= now || ends < set) {
            state.alarm = Some(ends);
            self.tell_after(ends - now, client, ClientEvent::Alarm { link });
        }
    }

    pub fn disconnect(&mut self, client: usize, link: usize) {
        let state = self.link(client, link);
        state.dial_ends = None;
        if let Some(connection) = state.connection.take() {
            let requests = state.in_flight.drain(..).flat_map(|batch| batch.requests).collect();
            self.abandon(connection);
            self.fail(client, link, requests, Execution::Unknown);
            self.tell(client, |state, context| state.disconnected(context));
        }
        self.dial(client, link);
    }

    fn fail(
        &mut self,
        client: usize,
        link: usize,
        requests: Vec<(Mark, Request)>,
        execution: Execution,
    ) {
        for (mark, request) in requests {
            self.answered(client, link, mark, request, Reply::failed(Error::silent(), execution));
        }
    }

    pub fn dial(&mut self, client: usize, link: usize) {
        let Link { named, dial_ends: None, .. } = *self.link(client, link) else { return };
        let takes = match self.reaches(client, named) {
            true => self.rng.time(ms(2)..REDIAL_PAUSE),
            false => CONNECT_TIMEOUT,
        };
        self.link(client, link).dial_ends = Some(self.now + takes);
        self.tell_after(takes, client, ClientEvent::Dialed { link });
    }

    pub fn dialed(&mut self, client: usize, link: usize) {
        let (now, state) = (self.now, self.link(client, link));
        if state.dial_ends.take_if(|ends| *ends <= now).is_none() {
            return;
        }
        let (place, is_new) = (state.named, state.known != Some(state.named));
        let node = &self.nodes.all[place];
        if !self.reaches(client, place) || node.is_down || node.role != Role::Primary {
            let backlog = std::mem::take(&mut self.link(client, link).backlog);
            return self.fail(client, link, backlog, Execution::Never);
        }
        let info = Codec::decode_info(&self.nodes.info(place));
        let view = self.nodes.view(now, place);
        let (expected, may_fail_over) = match self.topology {
            Topology::Sentinels { .. } => (view.alive, view.listed > 0),
            _ => (0, false),
        };
        let connection = Some(self.connect(client, link, place));
        let state = self.link(client, link);
        if is_new {
            state.history = ReplicaHistory::default();
        }
        let report = state.history.update(&info, now).expect("it is the latest");
        if is_new {
            state.replicas.new_primary(report, expected, may_fail_over);
        }
        state.replicas.reported(now, report);
        (state.connection, state.known) = (connection, Some(place));
        self.seek_endorsement(client, link, report, now);
        self.flush(client, link);
    }

    pub fn received(&mut self, client: usize, link: usize, answer: Answer) {
        let (now, state) = (self.now, self.link(client, link));
        let batch = state.in_flight.pop_front().expect("each answer has its batch");
        state.heard_at = now;
        if batch.waits {
            state.replicas.acknowledged(now, batch.sent, answer.acknowledgements);
            if state.replicas.is_short() {
                state.look_at = state.look_at.map(|_| now);
                self.saw("shortfalls");
            }
        }
        let is_vouched_for =
            batch.required == 0 || batch.waits && answer.acknowledgements >= batch.required;
        for ((mark, request), reply) in batch.requests.into_iter().zip(answer.replies) {
            let reply = Codec::vouched(&request.operation, reply, is_vouched_for);
            self.answered(client, link, mark, request, reply);
        }
        if let Some(text) = answer.info {
            let state = self.link(client, link);
            let report = state.history.update(&Codec::decode_info(&text), batch.sent);
            let report = report.expect("answers come in order");
            state.replicas.reported(now, report);
            self.seek_endorsement(client, link, report, batch.sent);
        }
        self.flush(client, link);
    }

    /// Ends a look that `began` then, and sets the time of the next.
    fn seek_endorsement(&mut self, client: usize, link: usize, report: ReplicaReport, began: Time) {
        let (asked, topology) = (self.now, self.topology);
        let Link { named, known: Some(node), .. } = *self.link(client, link) else { return };
        let view = self.nodes.view(asked, node);
        let is_endorsed = !self.clients[client].is_cut_off && self.nodes.may_be_named(asked, node);
        let state = self.link(client, link);
        state.doubts_address |= state.replicas.is_short();
        let (wanted, before) =
            (state.replicas.wants_endorsement(asked), state.replicas.required(asked));
        let (has_live_replica, may_fail_over) = match topology {
            Topology::Sentinels { .. } => (view.promotable > 0, view.listed > 0),
            _ => (report.online > 0, false),
        };
        if state.doubts_address && named != node {
            return self.disconnect(client, link);
        }
        if wanted && is_endorsed {
            state.replicas.endorsed(Endorsement { asked, has_live_replica, may_fail_over });
        }
        let has_fallen = state.replicas.required(asked) < before;
        let is_quick = state.replicas.is_short() || state.replicas.may_rise();
        let look_at = asked.max(began + if is_quick { QUICK_LOOK_PERIOD } else { LOOK_PERIOD });
        state.look_at = Some(look_at);
        self.tell_after(look_at - asked, client, ClientEvent::Look { link });
        if has_fallen {
            self.saw("falls of the count");
        } else if wanted && !is_endorsed {
            self.saw("refused endorsements");
        }
    }
}

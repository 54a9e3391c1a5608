//! One connection's task: it dials, sends batches in order, gives up on silence, and dials again.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use redis::{ConnectionInfo, Value};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use super::batch::{Batch, SCRIPT_LOCKS_MAX};
use super::node::Node;
use super::replication::Replication;
use super::session::Session;
use super::wire::{self, Answer};
use super::{Envelope, Event, Notice, dial, keys, probe};
use crate::Error;
use crate::protocol::{Execution, Operation, Reply, Time};

/// Each WAIT holds up whatever is behind it, so with replicas a few large batches do better.
const WAITS_IN_FLIGHT_MAX: usize = 2;
/// The pause before the next dial. It doubles while a server answers and is of no use.
const REDIAL_PAUSE_MIN: Duration = Duration::from_millis(25);
const REDIAL_PAUSE_MAX: Duration = Duration::from_secs(1);
/// Silence after which a connection is replaced. Being wrong costs only a resend.
const PATIENCE: Duration = Duration::from_millis(500);
/// After a spread call is turned down, each slot has calls of its own for this long.
const SPREAD_PAUSE: Duration = Duration::from_secs(1);
const WARNING_PERIOD: Duration = Duration::from_secs(30);

pub(super) struct Connection {
    node: Arc<Node>,
    server: watch::Receiver<ConnectionInfo>,
    requests: mpsc::UnboundedReceiver<Vec<Envelope>>,
    backlog: VecDeque<Envelope>,
    /// The pages of receipts that may be on the server, each with its slot.
    pages: BTreeSet<(u64, u16)>,
    first_needed_page: watch::Receiver<u64>,
    /// Connections given up on in a row. Each doubles the patience, so that a slow link still works.
    timeouts: u32,
    redial_pause: Duration,
    spreads_from: Time,
    /// When a failure was last logged, if nothing has been granted or renewed since.
    warned_at: Option<Instant>,
}

impl Connection {
    pub fn new(node: Arc<Node>, requests: mpsc::UnboundedReceiver<Vec<Envelope>>) -> Self {
        Self {
            server: node.route.server.clone(),
            pages: BTreeSet::new(),
            first_needed_page: node.settings.first_needed_page.subscribe(),
            node,
            requests,
            backlog: VecDeque::new(),
            timeouts: 0,
            redial_pause: REDIAL_PAUSE_MIN,
            spreads_from: Time::ZERO,
            warned_at: None,
        }
    }

    /// Runs until the link is dropped. It dials at once, and reports how that went.
    pub async fn run(mut self, report: oneshot::Sender<Result<(), Error>>) {
        let (node, mut report) = (self.node.clone(), Some(report));
        let mut replication = Replication::new(&node);
        loop {
            let dialed_at = Instant::now();
            let server = self.server.borrow_and_update().clone();
            let mut has_answered = false;
            let handshake = async {
                let session = Session::open(&node, &server).await?;
                has_answered = true;
                if report.is_some() {
                    probe::check(&node, &session).await?;
                }
                replication.start(&session).await.map(|()| session)
            };
            let session = tokio::select! {
                session = dial::within(dial::CONNECT_TIMEOUT, &server, handshake) => session,
                Ok(()) = self.server.changed() => {
                    // What waited for this server may by now belong to another link.
                    self.fail_backlog(&no_longer_primary(&server));
                    continue;
                }
            };
            if let Some(report) = report.take() {
                let _ = report.send(session.as_ref().map(drop).map_err(Clone::clone));
            }
            let error = match session {
                Ok(session) => {
                    if !self.serve(&session, replication.watch(&session)).await {
                        return;
                    }
                    None
                }
                Err(error) => Some(error),
            };
            node.route.failed.notify_waiters();
            let pause = self.redial_pause;
            if has_answered || matches!(error, Some(Error::Rejected(_))) {
                self.redial_pause = REDIAL_PAUSE_MAX.min(pause * 2);
            }
            let Some(error) = error else {
                sleep_until(dialed_at + REDIAL_PAUSE_MIN).await;
                continue;
            };
            replication.end_report();
            if !self.wait_to_redial(dialed_at + pause, &error).await {
                return;
            }
        }
    }

    /// After a failed dial: fails requests until `end`, then waits for a reason to dial again.
    /// False if the link has gone instead.
    async fn wait_to_redial(&mut self, end: Instant, error: &Error) -> bool {
        self.fail_backlog(error);
        // A request is never turned down for good by what an earlier dial found.
        let error = match error {
            Error::Rejected(cause) | Error::Invalid(cause) => Error::Unavailable(cause.clone()),
            other => other.clone(),
        };
        loop {
            tokio::select! {
                envelopes = self.requests.recv() => match envelopes {
                    Some(envelopes) => self.backlog.extend(envelopes),
                    None => return false,
                },
                Ok(()) = self.server.changed() => return true,
            }
            if end <= Instant::now() + REDIAL_PAUSE_MIN {
                sleep_until(end).await;
                return true;
            }
            self.fail_backlog(&error);
        }
    }

    /// Serves until the session breaks, or `demotion` ends it. False if the link has gone instead.
    async fn serve(&mut self, session: &Session, demotion: impl Future<Output = Error>) -> bool {
        let mut replies = FuturesOrdered::new();
        let mut batches: VecDeque<Batch> = VecDeque::new();
        let (mut heard_at, mut patience) = (Instant::now(), PATIENCE);
        let alarm = sleep_until(heard_at);
        tokio::pin!(alarm, demotion);

        let error = loop {
            while let Some(batch) = self.next_batch(session, batches.len()) {
                if batches.is_empty() {
                    (heard_at, patience) = (Instant::now(), Duration::MAX);
                }
                patience = patience.min(self.patience(&batch, session));
                replies.push_back(session.exchange(batch.pipeline(&self.node)));
                batches.push_back(batch);
                // Moving the alarm is dear, so it is only brought forward, and checked when it rings.
                if heard_at + patience < alarm.deadline() {
                    alarm.as_mut().reset(heard_at + patience);
                }
            }
            tokio::select! {
                biased;
                Some(reply) = replies.next() => match reply {
                    Err(error) => break error,
                    Ok(values) => {
                        heard_at = Instant::now();
                        let batch = batches.pop_front().expect("each reply has its batch");
                        if !self.deliver(batch, values) {
                            // A host name may by now lead to the new primary.
                            break session.replica_error();
                        }
                    }
                },
                envelopes = self.requests.recv() => match envelopes {
                    Some(envelopes) => self.backlog.extend(envelopes),
                    None => return false,
                },
                () = &mut alarm, if !batches.is_empty() => {
                    if heard_at.elapsed() >= patience {
                        // After a pause of the whole process, the reply may only be unread.
                        if alarm.deadline().elapsed() > REDIAL_PAUSE_MIN {
                            heard_at = Instant::now();
                        } else {
                            self.timeouts = (self.timeouts + 1).min(4);
                            break dial::silence(&session.server, patience);
                        }
                    }
                    alarm.as_mut().reset(heard_at + patience);
                }
                Ok(()) = self.first_needed_page.changed() => {}
                () = session.closed.notified() => {
                    break Error::Unavailable(format!("{} closed the connection", session.server.addr()));
                }
                Ok(()) = self.server.changed() => break no_longer_primary(&session.server),
                error = &mut demotion => break error,
            }
        };
        self.fail(
            batches.into_iter().flat_map(|batch| batch.envelopes),
            &error,
            Execution::Unknown,
        );
        self.node.settings.emit(Event::Notice(Notice::Disconnected));
        true
    }

    fn next_batch(&mut self, session: &Session, in_flight: usize) -> Option<Batch> {
        let first_needed = *self.first_needed_page.borrow();
        let has_spent_receipts = self.pages.first().is_some_and(|(page, _)| *page < first_needed);
        if self.backlog.is_empty() && !has_spent_receipts {
            return None;
        }
        let sent = self.node.settings.now();
        let (required, is_short, report) = {
            let replicas = self.node.replicas();
            (replicas.count.required(sent), replicas.count.is_short(), replicas.history.report)
        };
        if is_short {
            // Nobody could enter, so the key is left to clients that need no replica.
            let is_acquire =
                |one: &Envelope| matches!(one.request.operation, Operation::Acquire { .. });
            let acquires: VecDeque<_>;
            (acquires, self.backlog) = self.backlog.drain(..).partition(is_acquire);
            self.fail(acquires.into_iter(), &wire::too_few_replicas(), Execution::Never);
        }
        let (in_flight_max, size) = match required {
            0 => (dial::PIPELINES_MAX - 1, SCRIPT_LOCKS_MAX),
            _ => (WAITS_IN_FLIGHT_MAX, SCRIPT_LOCKS_MAX * dial::PIPELINES_MAX),
        };
        if in_flight >= in_flight_max || self.backlog.is_empty() && !has_spent_receipts {
            return None;
        }
        let mut envelopes: Vec<_> = self.backlog.drain(..size.min(self.backlog.len())).collect();
        let spent_receipts = std::iter::from_fn(|| {
            self.pages.first().filter(|(page, _)| *page < first_needed)?;
            let (page, slot) = self.pages.pop_first()?;
            Some(keys::receipts(page, slot, &self.node.settings))
        });
        let spent_receipts = spent_receipts.take(size).collect();
        let spreads = session.may_spread && sent >= self.spreads_from;
        for envelope in &mut envelopes {
            envelope.is_spread = spreads && envelope.may_spread();
            if let Operation::Release { entered: true, page, .. } = envelope.request.operation {
                self.pages.insert((page, envelope.call_slot()));
            }
        }
        let needs_replicas = !is_short && Batch::writes(&envelopes);
        let counts_replicas = needs_replicas
            && self.node.settings.replicas.is_none()
            && required + report.online + report.syncing > 0;
        Some(Batch {
            envelopes,
            spent_receipts,
            sent,
            required,
            waits: needs_replicas && required > 0,
            counts_replicas,
        })
    }

    /// A renewal must find out early enough to be tried again on a new connection.
    fn patience(&self, batch: &Batch, session: &Session) -> Duration {
        let urgency =
            batch.envelopes.iter().filter_map(|envelope| match envelope.request.operation {
                Operation::Renew { ttl } => Some(ttl / 5),
                _ => None,
            });
        let patience = urgency
            .fold(PATIENCE, Duration::min)
            .max(Duration::from_millis(50) + session.round_trip * 3);
        // The batch may have a WAIT, or be behind one. Redis checks their timeouts ten times a second.
        let waiting = (wire::REPLICA_TIMEOUT + Duration::from_millis(100)) * batch.required.min(1);
        patience * (1 << self.timeouts) + waiting
    }

    /// Says whether the server still is a primary.
    fn deliver(&mut self, batch: Batch, values: Vec<Value>) -> bool {
        self.timeouts = 0;
        let outcome = batch.decode(&self.node, values);
        outcome.resends.into_iter().rev().for_each(|envelope| self.backlog.push_front(envelope));
        if outcome.cannot_spread {
            self.spreads_from = self.node.settings.now() + SPREAD_PAUSE;
        }
        if outcome.has_failure {
            self.node.route.failed.notify_waiters();
        } else {
            self.redial_pause = REDIAL_PAUSE_MIN;
        }
        self.report(outcome.answers);
        !outcome.is_demoted
    }

    fn fail_backlog(&mut self, error: &Error) {
        while let Ok(envelopes) = self.requests.try_recv() {
            self.backlog.extend(envelopes);
        }
        let backlog = std::mem::take(&mut self.backlog);
        self.fail(backlog.into_iter(), error, Execution::Never);
    }

    fn fail(
        &mut self,
        envelopes: impl Iterator<Item = Envelope>,
        error: &Error,
        execution: Execution,
    ) {
        let answers =
            envelopes.map(|envelope| (envelope, Answer::failed(error.clone(), execution)));
        self.report(answers.collect());
    }

    /// A `lock` with no limit returns no error in an outage, so the log is where an operator learns
    /// why it waits.
    fn report(&mut self, answers: Vec<(Envelope, Answer)>) {
        for (envelope, answer) in &answers {
            match (answer, &envelope.request.operation) {
                (Answer::Reply(Reply::Failed(_)), _)
                    if self.warned_at.is_some_and(|at| at.elapsed() < WARNING_PERIOD) => {}
                (Answer::Reply(Reply::Failed(failure)), _) => {
                    tracing::warn!(error = %failure.error, "a lock request failed");
                    self.warned_at = Some(Instant::now());
                }
                (Answer::Reply(Reply::Granted { .. }), _) | (_, Operation::Renew { .. }) => {
                    self.warned_at = None;
                }
                _ => {}
            }
        }
        if !answers.is_empty() {
            self.node.settings.emit(Event::Answers { node: self.node.number, answers });
        }
    }
}

fn no_longer_primary(server: &ConnectionInfo) -> Error {
    Error::Unavailable(format!("{} is no longer the primary", server.addr()))
}

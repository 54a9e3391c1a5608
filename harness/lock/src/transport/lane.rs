//! One connection's task: it dials, sends batches in order, gives up on silence, and dials again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use redis::{ConnectionInfo, Value};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use super::batch::{Batch, Extras, SCRIPT_LOCKS_MAX};
use super::link::Node;
use super::session::Session;
use super::{Answer, Envelope, Event, News, dial};
use crate::Error;
use crate::protocol::{Operation, Reply};

pub(super) const BATCHES_IN_FLIGHT_MAX: usize = 32;
const REDIAL_PAUSE: Duration = Duration::from_millis(25);
const REPLICA_COUNT_PERIOD: Duration = Duration::from_secs(5);
/// Silence after which a connection is replaced. Being wrong costs only a resend.
const PATIENCE: Duration = Duration::from_millis(500);
/// Replicas that take longer than this are waited for on a connection of their own.
const PROMPT_REPLICA: Duration = Duration::from_millis(20);
const REPLICA_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Carries everything, hand-offs included, except what may have to wait for a slow replica.
    Main,
    /// Carries renewals and confirmations with their WAIT, one large batch at a time.
    Acknowledged,
}

pub(super) struct Lane {
    node: Arc<Node>,
    role: Role,
    server: watch::Receiver<ConnectionInfo>,
    requests: mpsc::UnboundedReceiver<Vec<Envelope>>,
    backlog: VecDeque<Envelope>,
    /// Connections given up on in a row. Each doubles the patience, so that a slow link still works.
    strikes: u32,
    is_failing: bool,
}

impl Lane {
    pub fn new(node: Arc<Node>, role: Role) -> (mpsc::UnboundedSender<Vec<Envelope>>, Self) {
        let (sender, requests) = mpsc::unbounded_channel();
        let server = node.server.clone();
        (
            sender,
            Self {
                node,
                role,
                server,
                requests,
                backlog: VecDeque::new(),
                strikes: 0,
                is_failing: false,
            },
        )
    }

    /// Runs until the link is dropped. With `report`, it dials at once and tells how that went.
    pub async fn run(mut self, mut report: Option<oneshot::Sender<Result<(), Error>>>) {
        let mut is_eager = report.is_some();
        while !self.requests.is_closed() {
            if !is_eager && self.backlog.is_empty() {
                let Some(envelopes) = self.requests.recv().await else { return };
                self.backlog.extend(envelopes);
            }
            let dialed_at = Instant::now();
            let server = self.server.borrow_and_update().clone();
            let greeting = dial::within(
                dial::CONNECT_TIMEOUT,
                &server,
                Session::open(&self.node, self.role, &server),
            );
            let session = tokio::select! {
                session = greeting => session,
                Ok(()) = self.server.changed() => {
                    // What waited for this server may by now belong to another link.
                    self.fail_backlog(&deposed(&server));
                    continue;
                }
            };
            if let Some(report) = report.take() {
                let _ = report.send(session.as_ref().map(drop).map_err(Clone::clone));
            }
            is_eager = session.is_ok() && self.role == Role::Main;
            match session {
                Ok(session) => self.serve(session).await,
                Err(error) => self.fail_backlog(&error),
            }
            self.node.trouble.notify_waiters();
            sleep_until(dialed_at + REDIAL_PAUSE).await;
        }
    }

    async fn serve(&mut self, mut session: Session) {
        let mut replies = FuturesOrdered::new();
        let mut batches: VecDeque<Batch> = VecDeque::new();
        let (mut heard_at, mut patience) = (Instant::now(), PATIENCE);
        let alarm = sleep_until(heard_at);
        tokio::pin!(alarm);
        let in_flight_max = if self.role == Role::Main { BATCHES_IN_FLIGHT_MAX } else { 1 };

        let error = loop {
            while batches.len() < in_flight_max && !self.backlog.is_empty() {
                if batches.is_empty() {
                    (heard_at, patience) = (Instant::now(), Duration::MAX);
                }
                let batch = self.next_batch(&mut session, heard_at);
                patience = patience.min(self.patience(&batch, &session));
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
                    Err(error) => break dial::describe(&session.server, &error),
                    Ok(values) => {
                        let batch = batches.pop_front().expect("each reply has its batch");
                        let took = std::mem::replace(&mut heard_at, Instant::now()).elapsed();
                        if let Err(error) = self.deliver(&mut session, batch, values, took) {
                            break error;
                        }
                    }
                },
                envelopes = self.requests.recv() => match envelopes {
                    Some(envelopes) => self.backlog.extend(envelopes),
                    None => return,
                },
                () = &mut alarm, if !batches.is_empty() => {
                    if heard_at.elapsed() >= patience {
                        self.strikes = (self.strikes + 1).min(4);
                        break dial::silence(&session.server, patience);
                    }
                    alarm.as_mut().reset(heard_at + patience);
                }
                () = session.closed.notified() => {
                    break Error::Unavailable(format!("{} closed the connection", session.server.addr()));
                }
                Ok(()) = self.server.changed() => break deposed(&session.server),
            }
        };
        self.fail(batches.into_iter().flat_map(|batch| batch.envelopes), &error, true);
        if self.role == Role::Main {
            self.node.settings.emit(Event::News(News::Disconnected));
        }
    }

    fn next_batch(&mut self, session: &mut Session, now: Instant) -> Batch {
        let (size, replica_timeout) = match self.role {
            Role::Main => (
                SCRIPT_LOCKS_MAX,
                Some(PROMPT_REPLICA).filter(|_| !self.node.lagging.load(Relaxed)),
            ),
            Role::Acknowledged => (SCRIPT_LOCKS_MAX * BATCHES_IN_FLIGHT_MAX, Some(REPLICA_TIMEOUT)),
        };
        let envelopes: Vec<_> = self.backlog.drain(..size.min(self.backlog.len())).collect();
        let counts_replicas = self.node.may_gain_replicas()
            && now >= session.replicas_counted_at + REPLICA_COUNT_PERIOD;
        if counts_replicas {
            session.replicas_counted_at = now;
        }
        let extras = Extras {
            loads_scripts: std::mem::take(&mut session.lacks_scripts),
            counts_replicas,
            replica_timeout: replica_timeout
                .filter(|_| self.node.replicas() > 0 && Batch::wants_replicas(&envelopes)),
        };
        Batch { envelopes, extras }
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
        // Redis checks WAIT's timeout ten times a second.
        let waiting =
            batch.extras.replica_timeout.map(|timeout| timeout + Duration::from_millis(100));
        patience * (1 << self.strikes) + waiting.unwrap_or_default()
    }

    fn deliver(
        &mut self,
        session: &mut Session,
        batch: Batch,
        values: Vec<Value>,
        took: Duration,
    ) -> Result<(), Error> {
        self.strikes = 0;
        let outcome = batch.decode(&self.node, values);
        session.lacks_scripts |= outcome.lacks_scripts;
        outcome.split.into_iter().rev().for_each(|envelope| self.backlog.push_front(envelope));
        if outcome.has_trouble {
            self.node.trouble.notify_waiters();
        } else if self.role == Role::Acknowledged && took < session.round_trip + PROMPT_REPLICA / 2
        {
            self.node.lagging.store(false, Relaxed);
        }
        self.report(outcome.answers);
        if outcome.is_demoted {
            // A host name may by now lead to the new primary.
            return Err(Error::Unavailable(format!("{} is a replica", session.server.addr())));
        }
        Ok(())
    }

    fn fail_backlog(&mut self, error: &Error) {
        while let Ok(envelopes) = self.requests.try_recv() {
            self.backlog.extend(envelopes);
        }
        let backlog = std::mem::take(&mut self.backlog);
        self.fail(backlog.into_iter(), error, false);
    }

    fn fail(
        &mut self,
        envelopes: impl Iterator<Item = Envelope>,
        error: &Error,
        may_have_run: bool,
    ) {
        let answers =
            envelopes.map(|envelope| (envelope, Answer::failed(error.clone(), may_have_run)));
        self.report(answers.collect());
    }

    /// A blocking `lock` returns no error in an outage, so the log is where an operator learns why
    /// it waits. Only the first failure in a row is logged.
    fn report(&mut self, answers: Vec<(Envelope, Answer)>) {
        let error = answers.iter().find_map(|(_, answer)| match answer {
            Answer::Reply(Reply::Failed(failure)) => Some(&failure.error),
            _ => None,
        });
        if !std::mem::replace(&mut self.is_failing, error.is_some())
            && let Some(error) = error
        {
            tracing::warn!(%error, "a lock request failed");
        }
        self.node.settings.emit(Event::Answers { node: self.node.number, answers });
    }
}

fn deposed(server: &ConnectionInfo) -> Error {
    Error::Unavailable(format!("{} is no longer the primary", server.addr()))
}

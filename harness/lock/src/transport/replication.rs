//! Watches a primary's replicas for as long as a session lasts, and feeds [`Replicas`].
//!
//! [`Replicas`]: crate::protocol::Replicas

use std::time::Duration;

use redis::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::authority::{AuthorityClient, Verdict};
use super::info::{Info, KEEPING_UP, ReplicaHistory};
use super::node::Node;
use super::route::Authority;
use super::session::Session;
use super::{keys, wire};
use crate::protocol::{ReplicaReport, SHORTFALL_MIN, Time};
use crate::{Error, Event};

const LOOK_PERIOD: Duration = Duration::from_secs(1);
/// How long a new session waits to hear from a replica that has acknowledged nothing yet.
const FIRST_ACKNOWLEDGEMENT_MS: u64 = 50;

pub(super) struct Replication<'a> {
    node: &'a Node,
    authority: AuthorityClient,
    /// That of the last server that answered INFO. It outlasts a session that is refused INFO, so
    /// that the next does not take the same server for a new one.
    run_id: Option<String>,
    /// Whether this session may use INFO.
    has_info: bool,
    /// Since when a replica may have left, and when the authority was last asked.
    doubted_since: Option<Time>,
    asked_at: Time,
    /// The server that observers were told grants without a replica.
    unreplicated: Option<String>,
}

impl<'a> Replication<'a> {
    pub fn new(node: &'a Node) -> Self {
        Self {
            node,
            authority: AuthorityClient::default(),
            run_id: None,
            has_info: false,
            doubted_since: None,
            asked_at: Time::ZERO,
            unreplicated: None,
        }
    }

    /// Counts the replicas before a session's first write.
    pub async fn start(&mut self, session: &Session) -> Result<(), Error> {
        let fixed = self.node.settings.replicas;
        if fixed == Some(0) {
            return Ok(());
        }
        let sent = self.node.settings.now();
        let mut pipeline = redis::pipe();
        pipeline.add_command(Info::command_with_identity()).cmd("WAIT").arg(0).arg(1);
        if self.shares_count() {
            pipeline.cmd("GET").arg(self.count_key());
        }
        let values = session.exchange(pipeline).await?;
        let info = match Info::parse(&values[0]) {
            Err(Error::Rejected(_)) if fixed.is_some() => None,
            info => Some(info?),
        };
        self.has_info = info.is_some();
        if let Some(info) = info {
            self.count(session, sent, info, values.get(2).and_then(wire::text)).await?;
        }
        let needs_wait =
            self.node.required() > 0 || self.node.replicas().history.report.syncing > 0;
        match wire::refused("WAIT", &values[1]) {
            refusal @ Error::Rejected(_) if needs_wait => Err(refusal),
            // A silent authority must not keep releases from the server.
            _ => timeout(LOOK_PERIOD, self.seek_endorsement(session)).await.unwrap_or(Ok(())),
        }
    }

    /// Takes a session's first INFO, and the count that other clients have `shared`.
    async fn count(
        &mut self,
        session: &Session,
        sent: Time,
        mut info: Info,
        shared: Option<String>,
    ) -> Result<(), Error> {
        if info.is_replica() {
            return Err(session.replica_error());
        }
        if self.run_id.as_deref() != Some(info.run_id()) {
            if let ReplicaReport { online, syncing: syncing @ 1.., .. } = info.report() {
                // One that has only just loaded the data shows it when it is asked to acknowledge.
                let mut pipeline = redis::pipe();
                pipeline.cmd("WAIT").arg(online + syncing).arg(FIRST_ACKNOWLEDGEMENT_MS);
                pipeline.add_command(Info::command_with_identity());
                info = Info::parse(&session.exchange(pipeline).await?[1])?;
            }
            let shared =
                shared.and_then(|text| text.strip_suffix(info.run_id())?.trim().parse().ok());
            let (expected, may_fail_over) = self.authority.expect(self.node, session).await?;
            let expected = expected.max(shared.unwrap_or(0));
            let mut replicas = self.node.replicas();
            replicas.history = ReplicaHistory::default();
            replicas.count.new_primary(info.report(), expected, may_fail_over);
            self.doubted_since = info.has_replicated().then_some(sent);
            self.run_id = Some(info.run_id().into());
        }
        self.node.observe(sent, None, Some(&info));
        Ok(())
    }

    /// With no Sentinel or cluster to ask, a client that connects just after a replica was promoted
    /// would never know that there was one. So clients leave their count on the server, for as long
    /// as they would wait for that replica themselves.
    fn shares_count(&self) -> bool {
        self.node.settings.replicas.is_none()
            && matches!(self.node.route.authority, Authority::Address)
    }

    fn count_key(&self) -> String {
        keys::common("lockstorm:replicas:", self.node.route.slot, &self.node.settings).concat()
    }

    /// Runs until the session is found to lead to a server that is no longer the primary.
    pub async fn watch(&mut self, session: &Session) -> Error {
        if self.node.settings.replicas == Some(0) {
            return std::future::pending().await;
        }
        loop {
            self.report(session);
            let (is_short, may_rise) = {
                let replicas = &self.node.replicas().count;
                (replicas.is_short(), replicas.may_rise())
            };
            let period = if is_short || may_rise { KEEPING_UP } else { LOOK_PERIOD };
            // During a shortfall it is the look's own WAIT that takes the time.
            let began = Instant::now();
            if !is_short {
                let _ = timeout(period, self.node.fell_short.notified()).await;
            }
            if let Err(error) = self.look(session).await {
                return error;
            }
            if is_short && self.node.is_short() {
                sleep_until(began + period).await;
            }
        }
    }

    async fn look(&mut self, session: &Session) -> Result<(), Error> {
        let (sent, is_short) = (self.node.settings.now(), self.node.is_short());
        let mut pipeline = redis::pipe();
        if is_short {
            // It waits for the last write on this connection, so it needs none of its own.
            pipeline.add_command(wire::wait(self.node.required()));
        }
        if self.has_info {
            pipeline.add_command(Info::command());
        }
        if let (Some(run_id), counted @ 1..) = (&self.run_id, self.node.required())
            && self.shares_count()
            && !is_short
        {
            pipeline.cmd("SET").arg(self.count_key()).arg(format!("{counted} {run_id}"));
            pipeline.arg("PX").arg((SHORTFALL_MIN + LOOK_PERIOD).as_millis() as u64);
        }
        if pipeline.is_empty() {
            return Ok(());
        }
        let values = session.exchange(pipeline).await?;
        let acknowledged = if let Value::Int(count) = values[0] { Some(count) } else { None };
        // A server that is busy or loading gives no report, and what is known stands.
        let info = values.get(usize::from(is_short)).and_then(|value| Info::parse(value).ok());
        if info.as_ref().is_some_and(Info::is_replica) {
            return Err(session.replica_error());
        }
        self.node.observe(sent, acknowledged, info.as_ref());
        self.seek_endorsement(session).await
    }

    async fn seek_endorsement(&mut self, session: &Session) -> Result<(), Error> {
        let (asked, counted) = (self.node.settings.now(), self.node.required());
        let is_short = self.node.is_short();
        // A replica that left may have been promoted, and the address may follow it late. So the
        // address is tried again and again, ever more seldom.
        let doubts_address = matches!(self.node.route.authority, Authority::Address)
            && (is_short
                || self.doubted_since.is_some_and(|since| {
                    asked.saturating_sub(self.asked_at) >= asked.saturating_sub(since) / 10
                }));
        if !self.has_info || !doubts_address && !self.node.replicas().count.wants_endorsement(asked)
        {
            return Ok(());
        }
        self.asked_at = asked;
        let run_id = self.run_id.as_deref().unwrap_or_default();
        match self.authority.ask(self.node, session, run_id).await {
            Verdict::Primary(endorsement) => self.node.replicas().count.endorsed(endorsement),
            Verdict::Unknown => {}
            Verdict::Moved => {
                let server = session.server.addr();
                return Err(Error::Unavailable(format!("{server} now leads to another primary")));
            }
        }
        if self.node.required() < counted {
            self.doubted_since = Some(asked);
        }
        Ok(())
    }

    /// Tells the log and the observers when the primary starts or stops granting without a replica.
    fn report(&mut self, session: &Session) {
        if !self.node.replicas().count.is_unreplicated(self.node.settings.now()) {
            self.end_report();
        } else if self.unreplicated.is_none() {
            let server = self.unreplicated.insert(session.server.addr().to_string());
            tracing::warn!(
                server,
                "the primary has no replica left and grants without one, so a failover can lose its locks"
            );
            self.node.settings.observers.tell(server, Event::Unreplicated);
        }
    }

    /// Also for a server that cannot be reached, since that grants nothing.
    pub fn end_report(&mut self) {
        if let Some(server) = self.unreplicated.take() {
            tracing::info!(server, "the primary no longer grants without a replica");
            self.node.settings.observers.tell(&server, Event::UnreplicatedEnded);
        }
    }
}

impl Drop for Replication<'_> {
    fn drop(&mut self) {
        self.end_report();
    }
}

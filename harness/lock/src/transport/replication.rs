//! Watches a primary's replicas for as long as a session lasts, and feeds [`Replicas`].
//!
//! [`Replicas`]: crate::protocol::Replicas

use std::time::Duration;

use redis::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::authority::{Authority, Inquiry, Verdict};
use super::info::Info;
use super::link::Node;
use super::session::Session;
use super::wire;
use crate::protocol::{ReplicaReport, Time};
use crate::{Error, Event};

const LOOK_PERIOD: Duration = Duration::from_secs(1);
/// A replica is counted once it keeps up within this time, so that counting it stalls nothing.
const QUICK_LOOK_PERIOD: Duration = Duration::from_millis(250);
/// How long a new session waits to hear from a replica that has acknowledged nothing yet.
const FIRST_ACKNOWLEDGEMENT_MS: u64 = 50;

pub(super) struct Replication<'a> {
    node: &'a Node,
    inquiry: Inquiry,
    /// That of the last session's server. It is empty if INFO is refused.
    run_id: Option<String>,
    has_info: bool,
    /// The primary's offset at the last look.
    offset: u64,
    /// When the count of replicas last fell, and when the authority was last asked.
    fell_at: Option<Time>,
    asked_at: Time,
    /// The server that observers were told grants without a replica.
    unreplicated: Option<String>,
}

impl<'a> Replication<'a> {
    pub fn new(node: &'a Node) -> Self {
        Self {
            node,
            inquiry: Inquiry::default(),
            run_id: None,
            has_info: false,
            offset: 0,
            fell_at: None,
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
        let mut pipeline = redis::pipe();
        pipeline.add_command(Info::command_with_identity()).cmd("WAIT").arg(0).arg(1);
        let values = session.exchange(pipeline).await?;
        let mut info = match Info::parse(&values[0]) {
            Err(Error::Rejected(_)) if fixed.is_some() => None,
            info => Some(info?),
        };
        self.has_info = info.is_some();
        if info.as_ref().is_some_and(Info::is_replica) {
            return Err(session.is_a_replica());
        }
        let report_of = |info: &Option<Info>| info.as_ref().map(|info| info.replicas(u64::MAX));
        if let Some(ReplicaReport { online, syncing: syncing @ 1.., .. }) = report_of(&info) {
            // One that has only just loaded the data shows it when it is asked to acknowledge.
            let mut pipeline = redis::pipe();
            pipeline.cmd("WAIT").arg(online + syncing).arg(FIRST_ACKNOWLEDGEMENT_MS);
            pipeline.add_command(Info::command_with_identity());
            info = Some(Info::parse(&session.exchange(pipeline).await?[1])?);
        }
        let report = report_of(&info).unwrap_or_default();
        self.inquiry.report = report;
        let run_id = info.as_ref().map_or("", Info::run_id);
        if self.run_id.as_deref() != Some(run_id) {
            let (expected, may_fail_over) = self.inquiry.expect(self.node, session).await?;
            self.node.replicas().new_primary(report, expected, may_fail_over);
            self.run_id = Some(run_id.into());
        }
        self.offset = info.as_ref().map_or(0, Info::offset);
        let needs_wait = self.required() > 0 || report.syncing > 0;
        match wire::refused("WAIT", &values[1]) {
            refusal @ Error::Rejected(_) if needs_wait => Err(refusal),
            // A silent authority must not keep releases from the server.
            _ => timeout(LOOK_PERIOD, self.seek_endorsement(session)).await.unwrap_or(Ok(())),
        }
    }

    /// Runs until the session is found to lead to a server that is no longer the primary.
    pub async fn watch(&mut self, session: &Session) -> Error {
        if self.node.settings.replicas == Some(0) {
            return std::future::pending().await;
        }
        loop {
            self.report(session);
            let (is_short, may_rise) = {
                let replicas = self.node.replicas();
                (replicas.is_short(), replicas.may_rise())
            };
            let period = if is_short || may_rise { QUICK_LOOK_PERIOD } else { LOOK_PERIOD };
            // During a shortfall it is the look's own WAIT that takes the time.
            let began = Instant::now();
            if !is_short {
                let _ = timeout(period, self.node.fell_short.notified()).await;
            }
            if let Err(error) = self.look(session).await {
                return error;
            }
            if is_short && self.node.replicas().is_short() {
                sleep_until(began + period).await;
            }
        }
    }

    async fn look(&mut self, session: &Session) -> Result<(), Error> {
        let (sent, is_short) = (self.node.settings.now(), self.node.replicas().is_short());
        let mut pipeline = redis::pipe();
        if is_short {
            // It waits for the last write on this connection, so it needs none of its own.
            pipeline.add_command(wire::wait(self.required()));
        }
        if self.has_info {
            pipeline.add_command(Info::command());
        }
        if pipeline.is_empty() {
            return Ok(());
        }
        let values = session.exchange(pipeline).await?;
        if let Value::Int(count) = values[0] {
            self.node.acknowledged(sent, count);
        }
        // A server that is busy or loading gives no report, and what is known stands.
        if let Some(info) =
            values.last().filter(|_| self.has_info).and_then(|value| Info::parse(value).ok())
        {
            if info.is_replica() {
                return Err(session.is_a_replica());
            }
            let report = info.replicas(std::mem::replace(&mut self.offset, info.offset()));
            self.node.replicas().reported(self.node.settings.now(), report);
            self.inquiry.report = report;
        }
        self.seek_endorsement(session).await
    }

    async fn seek_endorsement(&mut self, session: &Session) -> Result<(), Error> {
        let (asked, counted) = (self.node.settings.now(), self.required());
        let is_short = self.node.replicas().is_short();
        if is_short {
            self.node.route.failed.notify_waiters();
        }
        // A replica that left may have been promoted, and the address may follow it late. So the
        // address is tried again and again, ever more seldom.
        let doubts_address = matches!(self.node.route.authority, Authority::Address)
            && (is_short
                || self.fell_at.is_some_and(|fell_at| {
                    asked.saturating_sub(self.asked_at) >= asked.saturating_sub(fell_at) / 10
                }));
        if !self.has_info || !doubts_address && !self.node.replicas().wants_endorsement(asked) {
            return Ok(());
        }
        self.asked_at = asked;
        let run_id = self.run_id.as_deref().unwrap_or_default();
        match self.inquiry.ask(self.node, session, run_id).await {
            Verdict::Primary(endorsement) => self.node.replicas().endorsed(endorsement),
            Verdict::Unknown => {}
            Verdict::Moved => {
                let server = session.server.addr();
                return Err(Error::Unavailable(format!("{server} now leads to another primary")));
            }
        }
        if self.required() < counted {
            self.fell_at = Some(asked);
        }
        Ok(())
    }

    fn required(&self) -> u32 {
        self.node.replicas().required(self.node.settings.now())
    }

    /// Tells the log and the observers when the primary starts or stops granting without a replica.
    fn report(&mut self, session: &Session) {
        if !self.node.replicas().is_unreplicated(self.node.settings.now()) {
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

//! Reads `INFO` from every data node all through a run, so that causes rest on what the servers did.

mod changes;

use std::convert::Infallible;
use std::time::Duration;

use changes::{Answer, Changes, Reading};
use futures_util::future::join_all;
use lockstorm_model::history::{Note, ServerChange};
use lockstorm_model::time::{Nanos, nanos};
use lockstorm_testbed::{Admin, Connection, if_allowed};
use redis::RedisResult;

use super::Run;

const PERIOD: Duration = Duration::from_millis(100);
const PERIOD_UNDER_FAULTS: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(1);

struct Node<'a> {
    number: usize,
    admin: &'a Admin,
    connection: Option<Connection>,
    /// It is asked no more once it has refused.
    withholds_info: bool,
}

impl Run<'_> {
    /// Without `is_ours`, another shard does this, and it only lets the history go on.
    pub async fn monitor(&self, is_ours: bool) -> Infallible {
        let node =
            |(number, admin)| Node { number, admin, connection: None, withholds_info: !is_ours };
        let mut nodes: Vec<Node<'_>> = self.testbed.admins().enumerate().map(node).collect();
        let mut changes = Changes::new(nodes.len());
        loop {
            let began = self.now();
            let answers = join_all(nodes.iter_mut().map(|node| self.ask(node))).await;
            for note in changes.take(answers, self.now()) {
                match note {
                    Note::Server {
                        node,
                        change: ServerChange::Promoted { .. } | ServerChange::Demoted,
                        ..
                    } => self.forget_keys(node, "changed its role"),
                    Note::Server { node, change: ServerChange::Evicted, .. } => {
                        self.forget_keys(node, "evicted keys")
                    }
                    _ => {}
                }
                self.recorder.borrow_mut().note_server(note);
            }
            self.servers_seen.set(began);
            self.changed.notify_waiters();
            self.sleep_until(began + self.monitor_period()).await;
        }
    }

    /// Returns once the monitor has seen the servers as they are now.
    pub async fn look_at_servers(&self) {
        let now = self.now();
        self.until(|| (self.servers_seen.get() >= now).then_some(())).await;
    }

    /// Lets the judge follow the monitor at an even pace. A whole period's events at once would hold up the
    /// harness.
    pub(super) fn follow_monitor(&self, now: Nanos) {
        let settled =
            self.servers_seen.get().min(now.saturating_sub(self.monitor_period() * 3 / 2));
        self.recorder.borrow_mut().promise_servers(settled);
    }

    fn monitor_period(&self) -> Nanos {
        let has_faults = self.variant().faults.iter().any(|fault| !fault.is_on_clients());
        nanos(if has_faults { PERIOD_UNDER_FAULTS } else { PERIOD })
    }

    async fn ask(&self, node: &mut Node<'_>) -> Answer {
        let number = node.number;
        let is_paused = || self.testbed.nodes.get(number).is_some_and(|server| server.is_paused());
        if node.withholds_info || is_paused() {
            return Answer::Unknown;
        }
        let sent = self.now();
        let read = async {
            // A server closes connections for many reasons. Only a new one shows that it is down.
            match node.info().await {
                Err(_) => node.info().await,
                info => info,
            }
        };
        let info = tokio::select! {
            biased;
            info = read => info,
            () = self.until(|| is_paused().then_some(())) => return Answer::Unknown,
            // A private server that is slow is starved, and not down.
            () = self.sleep_until(sent + nanos(PATIENCE)) => match self.testbed.has_private_servers() {
                true => return Answer::Unknown,
                false => return Answer::Down { sent },
            },
        };
        match info {
            Ok(Some(text)) => {
                Reading::parse(&text, sent, self.now()).map_or(Answer::Unknown, Answer::Up)
            }
            Ok(None) => {
                node.withholds_info = true;
                Answer::Unknown
            }
            Err(error) if error.is_connection_refusal() => Answer::Down { sent },
            Err(_) => Answer::Unknown,
        }
    }
}

impl Node<'_> {
    async fn info(&mut self) -> RedisResult<Option<String>> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None => self.connection.insert(self.admin.connect().await?),
        };
        let mut ask = async |section| {
            let text =
                redis::cmd("INFO").arg::<Option<&str>>(section).query_async(connection).await;
            if_allowed::<String>(text)
        };
        // `INFO all` would also have the server work out percentiles.
        let both = async {
            let Some(info) = ask(None).await? else { return Ok(None) };
            Ok(Some(info + &ask(Some("commandstats")).await?.unwrap_or_default()))
        };
        both.await.inspect_err(|_| self.connection = None)
    }
}

//! What a cluster's nodes know of each other, from CLUSTER NODES.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::{ConnectionInfo, Pipeline, Value};

use super::query::{KnownReplicas, Query};
use super::session::Session;
use super::{Settings, wire};
use crate::Error;

/// A node that has left a ping unanswered for this long is down, whatever `cluster-node-timeout` is.
const SILENCE_MS: u64 = 2000;

struct Member {
    id: String,
    is_myself: bool,
    /// It is a primary with slots, and so has a vote.
    serves: bool,
    /// The id of its primary, if it is a replica.
    follows: String,
    is_up: bool,
}

/// One node's view of the cluster.
pub(super) struct View(Vec<Member>);

fn question() -> Pipeline {
    let mut question = redis::pipe();
    question.cmd("CLUSTER").arg("NODES").cmd("TIME");
    question
}

/// The inner error is the node's refusal, and the outer one a broken connection.
pub(super) async fn read(session: &Session) -> Result<Result<View, Error>, Error> {
    Ok(View::parse(&session.exchange(question()).await?))
}

impl View {
    fn parse(values: &[Value]) -> Result<Self, Error> {
        let nodes = wire::text(&values[0]).ok_or_else(|| wire::unexpected(&values[0]))?;
        let (seconds, micros): (u64, u64) =
            redis::from_redis_value_ref(&values[1]).map_err(|_| wire::unexpected(&values[1]))?;
        let now_ms = seconds * 1000 + micros / 1000;
        let member = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            let [id, _, flags, follows, pinged_ms, _, _, link, ref slots @ ..] = words[..] else {
                return None;
            };
            let has_flag = |wanted| flags.split(',').any(|flag| flag == wanted);
            let is_silent =
                pinged_ms.parse::<u64>().is_ok_and(|at| at > 0 && at + SILENCE_MS < now_ms);
            Some(Member {
                id: id.into(),
                is_myself: has_flag("myself"),
                serves: has_flag("master") && !slots.is_empty(),
                follows: follows.into(),
                is_up: link == "connected" && !is_silent && !has_flag("fail") && !has_flag("fail?"),
            })
        };
        Ok(Self(nodes.lines().filter_map(member).collect()))
    }

    fn myself(&self) -> Option<&Member> {
        self.0.iter().find(|member| member.is_myself)
    }

    pub fn own_replicas(&self) -> KnownReplicas {
        self.myself().map_or(KnownReplicas::UNKNOWN, |myself| self.replicas_of(&myself.id))
    }

    fn replicas_of(&self, id: &str) -> KnownReplicas {
        let replicas = || self.0.iter().filter(|member| member.follows == id);
        let alive = replicas().filter(|replica| replica.is_up).count() as u32;
        KnownReplicas { listed: replicas().count() as u32, alive, promotable: alive, empty: 0 }
    }

    /// Its own id, if it has a vote and sees the node `id` as a live primary.
    fn vote_for(&self, id: &str) -> Option<&str> {
        let is_primary = self.0.iter().any(|one| one.id == id && one.serves && one.is_up);
        self.myself().filter(|myself| myself.serves && is_primary).map(|myself| &*myself.id)
    }
}

/// Connections to the cluster's primaries, kept for as long as they are asked about one of them.
#[derive(Default)]
pub(super) struct Peers {
    queries: Vec<Query>,
    has_warned: bool,
}

impl Peers {
    /// The replicas of the session's server, if a majority of the primaries take it for one of them.
    pub async fn endorse(
        &mut self,
        settings: &Arc<Settings>,
        session: &Session,
        mut primaries: Vec<ConnectionInfo>,
    ) -> Option<KnownReplicas> {
        let own = read(session).await.ok()?.inspect_err(|error| self.warn(error)).ok()?;
        let id = &own.myself()?.id;
        let majority = own.0.iter().filter(|member| member.serves).count() / 2 + 1;
        let mut votes = HashSet::from([own.vote_for(id)?.to_owned()]);
        let mut replicas = own.replicas_of(id);

        primaries.retain(|primary| primary.addr() != session.server.addr());
        self.queries.retain(|query| primaries.iter().any(|one| one.addr() == query.server.addr()));
        primaries.retain(|one| self.queries.iter().all(|query| one.addr() != query.server.addr()));
        let query = |primary| Query::to_node(primary, settings.clone());
        self.queries.extend(primaries.into_iter().map(query));

        let question = question();
        let mut answers: FuturesUnordered<_> =
            self.queries.iter_mut().map(|query| query.ask(&question)).collect();
        while votes.len() < majority {
            if let Ok(view) = answers.next().await?.and_then(|values| View::parse(&values))
                && let Some(voter) = view.vote_for(id)
            {
                votes.insert(voter.to_owned());
                replicas = replicas.max(view.replicas_of(id));
            }
        }
        Some(replicas)
    }

    fn warn(&mut self, error: &Error) {
        if matches!(error, Error::Rejected(_)) && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(%error, "CLUSTER NODES is needed to grant again without a replica that has left");
        }
    }
}

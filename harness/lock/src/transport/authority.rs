//! Asks a route's [`Authority`] whether a server is still the primary, and about its replicas.

use redis::ConnectionInfo;

use super::cluster_nodes::{self, Peers};
use super::dial;
use super::info::Info;
use super::node::Node;
use super::route::Authority;
use super::session::Session;
use crate::Error;
use crate::protocol::Endorsement;

pub(super) enum Verdict {
    Primary(Endorsement),
    /// The address leads to another primary.
    Moved,
    Unknown,
}

/// One link's questions to its authority.
#[derive(Default)]
pub(super) struct AuthorityClient {
    peers: Peers,
}

impl AuthorityClient {
    /// How many live replicas a server is thought to have, and whether it has any at all. A wrong
    /// answer only makes a client wait, so one that nobody vouches for will do.
    pub async fn expect(&self, node: &Node, session: &Session) -> Result<(u32, bool), Error> {
        let known = match &node.route.authority {
            Authority::Address => None,
            Authority::Sentinels(views) => Some(views.replicas_of(&session.server)),
            Authority::Cluster(_) => {
                cluster_nodes::read(session).await?.ok().map(|view| view.own_replicas())
            }
        };
        Ok(known.map_or((0, false), |known| (known.alive, known.listed > 0)))
    }

    pub async fn ask(&mut self, node: &Node, session: &Session, run_id: &str) -> Verdict {
        let (asked, report) = (node.settings.now(), node.replicas().history.report);
        let known = match &node.route.authority {
            Authority::Address => {
                return match identify(node, &session.server).await {
                    Ok(info) if info.is_replica() => Verdict::Unknown,
                    Ok(info) if info.run_id() != run_id => Verdict::Moved,
                    Ok(_) => {
                        let has_live_replica = report.online > 0;
                        Verdict::Primary(Endorsement {
                            asked,
                            has_live_replica,
                            may_fail_over: false,
                        })
                    }
                    Err(_) => Verdict::Unknown,
                };
            }
            Authority::Sentinels(views) => views.endorse(&session.server, asked),
            Authority::Cluster(primaries) => {
                let primaries = primaries.borrow().clone();
                self.peers.endorse(&node.settings, session, primaries).await
            }
        };
        known.map_or(Verdict::Unknown, |known| {
            // One that is fetching the data anew has none that is worth waiting for.
            let has_live_replica =
                known.promotable > 0 && known.promotable + known.empty > report.syncing;
            Verdict::Primary(Endorsement {
                asked,
                has_live_replica,
                may_fail_over: known.listed > 0,
            })
        })
    }
}

async fn identify(node: &Node, server: &ConnectionInfo) -> Result<Info, Error> {
    let ask = async {
        let mut connection = node.settings.dialer.open_node(server, drop).await?;
        let value = connection.send_packed_command(&Info::command_with_identity()).await;
        Info::parse(&value.map_err(|error| dial::describe(server, &error))?)
    };
    dial::within(dial::CONNECT_TIMEOUT, server, ask).await
}

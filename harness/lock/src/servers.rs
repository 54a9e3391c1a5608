//! Where the locks live.

use redis::{ConnectionInfo, RedisConnectionInfo};

/// The Redis deployment to lock on. Every client of a name must use the same one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Servers {
    /// One primary, with or without replicas.
    Single(ConnectionInfo),
    /// Whichever primary the Sentinels name.
    Sentinel {
        /// Any number of the Sentinels. The primary is dialed with TLS if they are.
        sentinels: Vec<ConnectionInfo>,
        /// The name under which they monitor it.
        service: String,
        /// The user, password and database on the primary.
        primary: RedisConnectionInfo,
    },
    /// A Redis Cluster, found through any of these nodes. The first one's credentials and TLS
    /// settings serve for all.
    Cluster(Vec<ConnectionInfo>),
    /// One endpoint with shards behind it, which routes commands itself but needs a script's keys to
    /// share a hash slot, as Redis Enterprise does.
    Sharded(ConnectionInfo),
    /// Redlock: independent primaries, usually three or five, of which a majority must agree.
    Quorum(Vec<ConnectionInfo>),
}

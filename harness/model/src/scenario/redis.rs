//! The `[redis]` table: which servers a variant runs against.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Redis {
    pub topology: Topology,
    /// Directives for every private data node, as in `redis.conf`.
    pub config: BTreeMap<String, String>,
    /// Whether traffic goes through the proxy even if no fault or threshold needs that.
    pub proxy: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Topology {
    #[default]
    Single,
    /// A primary with replicas, and nothing to promote one.
    Replicated { replicas: usize },
    /// The same, watched by three Sentinels.
    Sentinel { replicas: usize },
    /// `replicas` is for each primary.
    Cluster { primaries: usize, replicas: usize },
    /// Independent primaries, for Redlock.
    Quorum { nodes: usize },
}

impl Topology {
    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Replicated { .. } => "replicated",
            Self::Sentinel { .. } => "sentinel",
            Self::Cluster { .. } => "cluster",
            Self::Quorum { .. } => "quorum",
        }
    }

    /// For each primary.
    pub fn replicas(self) -> usize {
        match self {
            Self::Single | Self::Quorum { .. } => 0,
            Self::Replicated { replicas }
            | Self::Sentinel { replicas }
            | Self::Cluster { replicas, .. } => replicas,
        }
    }

    /// Whether a replica takes over from a primary that is lost.
    pub fn fails_over(self) -> bool {
        matches!(self, Self::Sentinel { .. } | Self::Cluster { replicas: 1.., .. })
    }

    /// How many data nodes it has. They are numbered from 0, primaries first.
    pub fn nodes(self) -> usize {
        match self {
            Self::Single => 1,
            Self::Replicated { replicas } | Self::Sentinel { replicas } => 1 + replicas,
            Self::Cluster { primaries, replicas } => primaries * (1 + replicas),
            Self::Quorum { nodes } => nodes,
        }
    }
}

//! How the servers are arranged.

use strum::{EnumDiscriminants, IntoStaticStr, VariantArray};

use crate::format::{Read, Resolved, Table, Usage, defaults, form, settings};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumDiscriminants)]
#[strum_discriminants(
    name(Name),
    derive(IntoStaticStr, VariantArray),
    strum(serialize_all = "snake_case")
)]
pub enum Topology {
    Single,
    /// A primary with replicas, and nothing to promote one.
    Replicated {
        replicas: usize,
    },
    /// The same, watched by three Sentinels.
    Sentinel {
        replicas: usize,
    },
    /// `replicas` is for each primary.
    Cluster {
        primaries: usize,
        replicas: usize,
    },
    /// Independent primaries, for Redlock.
    Quorum {
        nodes: usize,
    },
}

impl Topology {
    pub fn name(self) -> &'static str {
        Name::from(self).into()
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

settings! {
    pub struct Keys {
        /// `single`, `replicated` (nothing promotes a replica by itself), `sentinel`, `cluster`, or
        /// `quorum` (independent nodes, for Redlock).
        topology: Name = form::word().or(Name::Single),
        /// For each primary, on `replicated`, `sentinel` and `cluster`. A cluster may have 0.
        replicas: usize = form::whole(0..=limits::NODES)
            .or(2)
            .only_with("topology", &[Name::Replicated, Name::Sentinel, Name::Cluster]),
        /// On `cluster`.
        primaries: usize = form::whole(1..=limits::NODES).or(3).only_with("topology", &[Name::Cluster]),
        /// On `quorum`.
        nodes: usize = form::whole(1..=limits::NODES).or(5).only_with("topology", &[Name::Quorum]),
    }
}

impl Resolved for Topology {
    type Keys = Keys;

    fn resolve(keys: Keys, table: &Table<'_>, _: &mut Usage) -> Read<Self> {
        let Keys { topology, replicas, primaries, nodes } = keys;
        let at_least_one =
            || table.or("replicas", replicas, |field| field.whole(1..=limits::NODES));
        let topology = match topology {
            Name::Single => Self::Single,
            Name::Replicated => Self::Replicated { replicas: at_least_one()? },
            Name::Sentinel => Self::Sentinel { replicas: at_least_one()? },
            Name::Cluster => Self::Cluster { primaries, replicas },
            Name::Quorum => Self::Quorum { nodes },
        };
        if topology.nodes() > limits::NODES {
            let problem = format!(
                "{} servers are more than the limit of {}",
                topology.nodes(),
                limits::NODES
            );
            return Err(table.mistake(&["replicas", "primaries"], problem, "use fewer"));
        }
        Ok(topology)
    }

    fn to_keys(&self) -> Keys {
        let keys = Keys { topology: self.into(), replicas: self.replicas(), ..defaults() };
        match *self {
            Self::Cluster { primaries, .. } => Keys { primaries, ..keys },
            Self::Quorum { nodes } => Keys { nodes, ..keys },
            Self::Single | Self::Replicated { .. } | Self::Sentinel { .. } => keys,
        }
    }
}

//! How a kind of fault tells `explore` what to try.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use strum::VariantArray;

use super::effect::{Direction, Operation};
use super::target::Target;
use crate::settings::{Expiry, Topology};

/// One fault, as a trial has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample<Kind> {
    pub kind: Kind,
    pub target: Target,
    /// How long it lasts or takes, if that does not scale with the ttl.
    pub takes: Option<Duration>,
    pub precondition: Option<Precondition>,
    /// Higher for what breaks locks most often, and most reproducibly, so that it is tried first.
    pub priority: u8,
}

/// What the rest of a trial must be like for a fault to show anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precondition {
    /// Work that outlasts the ttl.
    SlowWork,
    /// Work so short that the lock is talking to Redis at any moment.
    ShortWork,
    /// A grant that is still on its way.
    SlowGrant,
    /// Grants all the time, with leases that outlast the fault.
    LongLeases,
}

impl<Kind> Sample<Kind> {
    pub fn new(kind: Kind, target: Target) -> Self {
        Self { kind, target, takes: None, precondition: None, priority: 0 }
    }

    pub fn taking(self, time: Duration) -> Self {
        Self { takes: Some(time), ..self }
    }

    pub fn given(self, precondition: Precondition) -> Self {
        Self { precondition: Some(precondition), ..self }
    }

    pub fn early(self) -> Self {
        Self { priority: 1, ..self }
    }
}

/// Picks a sample's settings. The same calls give the same samples in the same order, whatever is picked.
pub struct Draw<'a> {
    /// With the ttl of trials.
    pub expiry: Expiry,
    pub topology: Topology,
    /// Without it, each pick is the first of its choices, which must be the harshest.
    pub random: Option<&'a mut StdRng>,
}

impl Draw<'_> {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.random.as_mut().and_then(|random| choices.choose(random)).unwrap_or(&choices[0])
    }

    /// Well past a lease, too short to matter, a lost renewal or two, or the very end of a lease.
    pub fn span(&mut self) -> Duration {
        let ttl = self.expiry.ttl();
        whole_millis(self.pick(&[outlasting(ttl), outlasting(ttl), ttl * 2, ttl / 6, ttl / 2, ttl]))
    }

    pub fn direction(&mut self) -> Direction {
        self.pick(Direction::VARIANTS)
    }

    pub fn count(&mut self) -> u32 {
        self.pick(&[1, 1, 2, 3])
    }

    pub fn node(&mut self) -> usize {
        self.pick(&Vec::from_iter(0..self.topology.nodes()))
    }

    /// One that has the lock's key.
    pub fn server(&mut self) -> Target {
        if self.is_quorum() { Target::Node(self.node()) } else { Target::Primary }
    }

    pub fn is_quorum(&self) -> bool {
        matches!(self.topology, Topology::Quorum { .. })
    }

    /// How long to hold up an operation or its reply.
    pub fn delay_of(&mut self, operation: Operation) -> Duration {
        match (operation, &self.random) {
            (Operation::Release, None) => LateRelease::under(self.expiry).delay,
            _ => self.span(),
        }
    }

    /// A fault for each of these operations that the lock performs.
    pub fn on_operations<Kind>(
        &mut self,
        operations: &[Operation],
        kind: impl Fn(&mut Self, Operation) -> Kind,
    ) -> Vec<Sample<Kind>> {
        let is_renewed = matches!(self.expiry, Expiry::Watchdog(_));
        let sample = |&operation: &Operation| {
            let sample = Sample::new(kind(self, operation), Target::Holder);
            match operation {
                Operation::Acquire | Operation::Notify => Sample { target: Target::All, ..sample },
                Operation::Renew => Sample { priority: 2, ..sample.given(Precondition::SlowWork) },
                Operation::Release => Sample { priority: 2, ..sample },
            }
        };
        operations
            .iter()
            .filter(|&&one| is_renewed || one != Operation::Renew)
            .map(sample)
            .collect()
    }
}

/// Long enough for a lease to run out, and for the next holder to be well into its own.
pub fn outlasting(ttl: Duration) -> Duration {
    ttl * 3 / 2
}

pub fn whole_millis(duration: Duration) -> Duration {
    Duration::from_millis(duration.as_millis() as u64)
}

/// Times with which a release arrives a quarter of a ttl after its lease has ended: well inside the
/// next owner's first hold, and not near either end of it, where it would be a matter of luck.
pub struct LateRelease {
    pub hold: Duration,
    pub delay: Duration,
}

impl LateRelease {
    pub fn under(expiry: Expiry) -> Self {
        let (hold, lease_ends) = match expiry {
            Expiry::Lease(ttl) => (ttl * 2 / 3, ttl),
            Expiry::Watchdog(ttl) => (ttl / 2, ttl / 3 + ttl),
        };
        Self { hold: whole_millis(hold), delay: whole_millis(lease_ends + expiry.ttl() / 4 - hold) }
    }
}

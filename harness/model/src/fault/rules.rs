//! Where and when a kind of fault can be applied.

use super::target::Target;
use crate::settings::Topology;

#[derive(Clone, Copy)]
pub struct Rules {
    pub scope: Scope,
    pub timing: Timing,
    /// What it counts as evidence that it happened, for the manual.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual reads it"))]
    pub touches: &'static str,
    pub trigger: Option<Trigger>,
    /// Says what to change, for a topology on which it cannot happen.
    pub refusal: fn(Topology) -> Option<&'static str>,
}

impl Rules {
    pub const fn new(scope: Scope, timing: Timing, touches: &'static str) -> Self {
        Self { scope, timing, touches, trigger: None, refusal: |_| None }
    }

    pub const fn waiting_for(self, trigger: Trigger) -> Self {
        Self { trigger: Some(trigger), ..self }
    }

    pub const fn refusing(self, refusal: fn(Topology) -> Option<&'static str>) -> Self {
        Self { refusal, ..self }
    }
}

/// What it acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Links,
    Commands,
    /// Workers or servers.
    Processes,
    Workers,
    Servers,
    /// The primary, unless its target names another.
    OneServer,
}

impl Scope {
    /// Whether the target `all` means every worker, and not every node.
    pub fn prefers_workers(self) -> bool {
        !matches!(self, Self::Servers | Self::OneServer)
    }

    /// What to write instead, if it cannot act on this target.
    pub fn refusal(self, target: Target) -> Option<&'static str> {
        let (is_all, is_worker, is_server) =
            (target == Target::All, target.is_worker(), target.is_node());
        let (fits, fix) = match self {
            Self::Links => return None,
            Self::Commands => (
                is_all || is_worker || is_server || target.is_one_link(),
                "target workers (all, holder, waiter, worker:N) or a server (primary, replica, node:N)",
            ),
            Self::Processes => (
                is_all || is_worker || is_server,
                "target workers (all, holder, waiter, worker:N) or a server (primary, replica, node:N)",
            ),
            Self::Workers => {
                (is_all || is_worker, "it acts on workers: target all, holder, waiter or worker:N")
            }
            Self::Servers => {
                (is_all || is_server, "it acts on servers: target all, primary, replica or node:N")
            }
            Self::OneServer => {
                (is_server, "it acts on one server: target primary, replica or node:N")
            }
        };
        (!fits).then_some(fix)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It is over as soon as it has happened.
    Instant,
    /// It takes as long as the servers need.
    UntilDone,
    /// It lasts for `for`, and must heal before it repeats.
    Lasting,
    /// The same, but it is used up, or can strike anew without having healed.
    Repeatable,
}

impl Timing {
    pub fn takes_for(self) -> bool {
        matches!(self, Self::Lasting | Self::Repeatable)
    }
}

/// What it waits for before it starts, since without that it would show nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    HeldLock,
    AcquireInFlight,
}

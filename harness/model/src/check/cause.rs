//! Says why a violation happened, from the faults and the stamps, or that it cannot tell.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::attempt::{Attempt, Change, NOT_YET, Release};
use crate::history::{Client, Key, Note};
use crate::scenario::{Expiry, FaultKind, Variant};
use crate::time::{Nanos, Window, nanos};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    LeaseRanOut,
    RenewalsBlocked,
    HolderPaused,
    ReleasedByAnother,
    ServerForgot,
    ClockJumped,
    RedisUnreachable,
    NeverReleased,
    NoLock,
    MachineStalled,
    Unknown,
}

impl Cause {
    pub const ALL: [Self; 11] = [
        Self::LeaseRanOut,
        Self::RenewalsBlocked,
        Self::HolderPaused,
        Self::ReleasedByAnother,
        Self::ServerForgot,
        Self::ClockJumped,
        Self::RedisUnreachable,
        Self::NeverReleased,
        Self::NoLock,
        Self::MachineStalled,
        Self::Unknown,
    ];

    /// Its name in results and metrics.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// A clause that can follow "because" or "Why:".
    pub fn explanation(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::LeaseRanOut => ("lease_ran_out", "the lease ran out while the work went on"),
            Self::RenewalsBlocked => {
                ("renewals_blocked", "the holder's renewals did not get through")
            }
            Self::HolderPaused => {
                ("holder_paused", "the holder was paused until its lease ran out")
            }
            Self::ReleasedByAnother => {
                ("released_by_another", "another owner released the holder's lock")
            }
            Self::ServerForgot => ("server_forgot", "the server forgot the lock"),
            Self::ClockJumped => ("clock_jumped", "the server's clock jumped"),
            Self::RedisUnreachable => ("redis_unreachable", "a fault kept Redis from answering"),
            Self::NeverReleased => ("never_released", "its holder never called release"),
            Self::NoLock => ("no_lock", "the driver takes no lock"),
            Self::MachineStalled => ("machine_stalled", "the whole machine stalled"),
            Self::Unknown => ("unknown", "the evidence does not show why"),
        }
    }
}

/// A stretch of time in which something was wrong.
struct Span {
    trouble: Trouble,
    during: Window,
}

#[derive(PartialEq)]
enum Trouble {
    Stall,
    Pause { worker: usize },
    Fault { fault: usize, workers: Vec<usize>, on_server: bool },
}

/// Everything besides the holds themselves that can explain a violation.
#[derive(Default)]
pub struct Circumstances {
    /// A bare log has none, and so no causes.
    variant: Option<Variant>,
    open: Vec<Span>,
    /// In the order of their ends.
    ended: Vec<Span>,
    /// For each key, the latest release by a client whose lease had run out, and when it returned.
    stale_releases: FxHashMap<Key, (Client, Nanos)>,
}

impl Circumstances {
    pub fn of(variant: &Variant) -> Self {
        Self { variant: Some(variant.clone()), ..Self::default() }
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        let during = Window { from: at, until: NOT_YET };
        match *note {
            Note::Stalled { until } => {
                self.ended
                    .push(Span { trouble: Trouble::Stall, during: Window { from: at, until } });
            }
            Note::Paused { worker } => {
                self.open.push(Span { trouble: Trouble::Pause { worker }, during });
            }
            Note::Resumed { worker } | Note::Killed { worker } => {
                self.end(at, |trouble| *trouble == Trouble::Pause { worker });
            }
            Note::FaultStarted { fault, ref workers, ref nodes } => {
                let (workers, on_server) = (workers.clone(), !nodes.is_empty());
                self.open
                    .push(Span { trouble: Trouble::Fault { fault, workers, on_server }, during });
            }
            Note::FaultHealed { fault: healed, .. } => {
                self.end(
                    at,
                    |trouble| matches!(trouble, Trouble::Fault { fault, .. } if *fault == healed),
                );
            }
            _ => {}
        }
    }

    pub fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        let Some(Expiry::Lease(ttl)) = self.variant.as_ref().map(|variant| variant.lock.expiry)
        else {
            return;
        };
        // A release that says "not the owner" checked first, and deleted nothing.
        if change == Change::Released(Release::Clean) && at - attempt.answered > nanos(ttl) {
            self.stale_releases.insert(attempt.key, (attempt.client, at));
        }
    }

    /// Why `entrant` could enter while `holder` held.
    pub fn of_overlap(&self, holder: &Attempt, entrant: &Attempt) -> Cause {
        let Some(variant) = &self.variant else { return Cause::Unknown };
        let takes_no_lock = |attempt: &Attempt| variant.lock.driver_of(attempt.worker).is_none();
        if takes_no_lock(holder) || takes_no_lock(entrant) {
            return Cause::NoLock;
        }
        // The grant came at some moment of the wait, so the stamps only bracket the lease's end.
        let ttl = nanos(variant.lock.expiry.ttl());
        let since_asked = Window { from: holder.asked, until: entrant.answered };
        let since_entry = Window { from: holder.answered, until: entrant.answered };
        let may_have_run_out = since_asked.length() >= ttl;
        let outlived = since_entry.length() >= ttl - ttl / 10;
        let is_lease = matches!(variant.lock.expiry, Expiry::Lease(_));
        // A watchdog's lease has two thirds of the ttl left at the least, less the loss margin.
        let ends_lease = |frozen: Nanos| {
            let awake = since_entry.length().saturating_sub(frozen);
            may_have_run_out
                && if is_lease {
                    frozen > 0 && awake < ttl - ttl / 10 && outlived
                } else {
                    frozen >= ttl / 2
                }
        };

        if ends_lease(self.paused(holder.worker, since_entry)) {
            Cause::HolderPaused
        } else if is_lease && outlived && !ends_lease(self.stalled(since_entry)) {
            Cause::LeaseRanOut
        } else if let Some(cause) = self.server_trouble(since_asked) {
            cause
        } else if self.was_released_by_another(holder) {
            Cause::ReleasedByAnother
        } else if may_have_run_out && self.was_cut_off(holder.worker, since_asked) {
            if is_lease { Cause::LeaseRanOut } else { Cause::RenewalsBlocked }
        } else if ends_lease(self.stalled(since_entry)) {
            Cause::MachineStalled
        } else {
            Cause::Unknown
        }
    }

    /// Why this hold's token did not rise.
    pub fn of_token(&self, entrant: &Attempt) -> Cause {
        let Some(variant) = &self.variant else { return Cause::Unknown };
        let wait = Window { from: entrant.asked, until: entrant.answered };
        let ends_lease = |frozen: Nanos| frozen >= nanos(variant.lock.expiry.ttl());
        if ends_lease(self.paused(entrant.worker, wait)) {
            Cause::HolderPaused
        } else if let Some(cause) = self.server_trouble(Window { from: 0, ..wait }) {
            cause
        } else if ends_lease(self.stalled(wait)) {
            Cause::MachineStalled
        } else {
            Cause::Unknown
        }
    }

    /// Why a wait ran `excess` over its limit.
    pub fn of_late_return(&self, attempt: &Attempt, excess: Nanos) -> Cause {
        let wait = Window { from: attempt.asked, until: attempt.answered };
        if self.stalled(wait) >= excess {
            Cause::MachineStalled
        } else if self.was_cut_off(attempt.worker, wait) {
            Cause::RedisUnreachable
        } else {
            Cause::Unknown
        }
    }

    /// How long the worker was paused within `window`.
    pub fn paused(&self, worker: usize, window: Window) -> Nanos {
        self.time_in(window, &Trouble::Pause { worker })
    }

    fn stalled(&self, window: Window) -> Nanos {
        self.time_in(window, &Trouble::Stall)
    }

    fn was_released_by_another(&self, holder: &Attempt) -> bool {
        let stale = self.stale_releases.get(&holder.key);
        stale.is_some_and(|&(client, at)| client != holder.client && at > holder.answered)
    }

    fn server_trouble(&self, window: Window) -> Option<Cause> {
        self.faults_in(window).find_map(|(kind, _, on_server)| match kind {
            FaultKind::Crash | FaultKind::Evict if on_server => Some(Cause::ServerForgot),
            FaultKind::ClockJump { .. } => Some(Cause::ClockJumped),
            _ => None,
        })
    }

    fn was_cut_off(&self, worker: usize, window: Window) -> bool {
        self.faults_in(window).any(|(kind, workers, on_server)| {
            on_server || (kind.acts_on_links() && workers.contains(&worker))
        })
    }

    fn faults_in(&self, window: Window) -> impl Iterator<Item = (FaultKind, &[usize], bool)> {
        self.spans_in(window).filter_map(|span| match &span.trouble {
            Trouble::Fault { fault, workers, on_server } => {
                let kind = self.variant.as_ref()?.faults.get(*fault)?.kind;
                Some((kind, workers.as_slice(), *on_server))
            }
            _ => None,
        })
    }

    fn time_in(&self, window: Window, trouble: &Trouble) -> Nanos {
        let spans = self.spans_in(window).filter(|span| span.trouble == *trouble);
        spans.map(|span| window.overlap(span.during.from, span.during.until)).sum()
    }

    fn spans_in(&self, window: Window) -> impl Iterator<Item = &Span> {
        let recent =
            self.ended.iter().rev().take_while(move |span| span.during.until >= window.from);
        self.open.iter().chain(recent).filter(move |span| span.during.from <= window.until)
    }

    fn end(&mut self, at: Nanos, is_over: impl Fn(&Trouble) -> bool) {
        for mut span in self.open.extract_if(.., |span| is_over(&span.trouble)) {
            span.during.until = at;
            self.ended.push(span);
        }
    }
}

//! Names what is wrong with a lock, from the checks that it did not pass.

use std::fmt;
use std::time::Duration;

use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{Stance, VariantResult, Verdict};
use lockstorm_model::scenario::{Acquire, Expiry, Variant};
use lockstorm_model::time::show_millis;
use lockstorm_runner::batch::VariantOutcome;

use super::MANY_TRIES;

const OTHER_PROCESS: &str = "is refused a lock that another process holds";
const OWN_PROCESS: &str = "is refused a lock that its own process holds";
const TURNS: &str = "gives each client a turn";
const TIMED_WAIT: &str = "gives up after its wait";
const LEASE: &str = "lets a lease run out";
const LATE_RELEASE: &str = "leaves the next holder's lock alone when it releases late";
const FORGOTTEN: &str = "leaves a forgotten lock on the server";

/// One flaw fails several checks, and makes others seem to be there. So only the first that fits is
/// named, in this order.
pub enum Flaw {
    NoLock,
    LocksInMemory,
    SharesOneOwner,
    SometimesUnsafe { overlaps: u64, tries: u64 },
    NeverReleases,
    LeaksOnError { errors: u64 },
    AlwaysBusy,
    StopsWorking { grants: u64 },
    NeverRenews,
    GivesUpEarly { waited_ms: f64, wait: Duration },
    Starves,
    NeverExpires,
    ReleasesUnchecked,
    LocksElsewhere,
}

/// A check that ran and did not pass.
struct Miss<'a> {
    check: &'a Variant,
    result: &'a VariantResult,
}

impl Flaw {
    /// The flaw of a lock that did not get through its first cycle, so that no check could run.
    pub fn at_start(error: &anyhow::Error) -> Option<Self> {
        format!("{error:#}").contains("a scratch key: Refused").then_some(Self::AlwaysBusy)
    }

    pub fn find(checks: &[Variant], outcomes: &[VariantOutcome]) -> Option<Self> {
        let misses = checks.iter().zip(outcomes).filter_map(|(check, outcome)| match outcome {
            VariantOutcome::Judged(result, _) if result.verdict != Verdict::Pass => {
                Some(Miss { check, result })
            }
            _ => None,
        });
        let misses: Vec<Miss> = misses.collect();
        let named = |name| misses.iter().find(|miss| miss.check.name == name);
        let any = |flaw: fn(&Miss) -> Option<Self>| misses.iter().find_map(flaw);
        let lets_in = |name| named(name).is_some_and(Miss::never_refuses);
        let only_refuses = |name| named(name).is_some_and(Miss::only_refuses);
        match (lets_in(OTHER_PROCESS), lets_in(OWN_PROCESS)) {
            (true, true) => Some(Self::NoLock),
            (true, false) => Some(Self::LocksInMemory),
            (false, true) => Some(Self::SharesOneOwner),
            (false, false) => None,
        }
        .or_else(|| named(MANY_TRIES)?.sometimes_unsafe())
        .or_else(|| any(|miss| miss.sometimes_unsafe()))
        .or_else(|| any(|miss| miss.never_releases()))
        .or_else(|| {
            (only_refuses(OWN_PROCESS) && only_refuses(MANY_TRIES)).then_some(Self::AlwaysBusy)
        })
        .or_else(|| named(MANY_TRIES)?.stops_granting())
        .or_else(|| any(|miss| miss.never_renews()))
        .or_else(|| named(TIMED_WAIT)?.gives_up_early())
        .or_else(|| named(TURNS)?.starves())
        .or_else(|| named(LEASE)?.never_expires())
        .or_else(|| named(LATE_RELEASE)?.missed("acquired").then_some(Self::ReleasesUnchecked))
        .or_else(|| named(FORGOTTEN)?.locks_elsewhere())
    }
}

impl Miss<'_> {
    /// An inconclusive check may have lost a worker, and its figures then blame the lock wrongly.
    fn has_failed(&self) -> bool {
        self.result.verdict == Verdict::Fail
    }

    /// How often it broke an invariant that the check requires.
    fn broke(&self, invariant: Invariant) -> u64 {
        let found = self.result.invariants.iter().find(|found| found.name == invariant);
        let found = found.filter(|found| self.has_failed() && found.stance == Stance::Required);
        found.map_or(0, |found| found.count)
    }

    fn missed(&self, figure: &str) -> bool {
        let mut thresholds = self.result.thresholds.iter();
        self.has_failed()
            && thresholds
                .any(|found| found.threshold.starts_with(figure) && found.met == Some(false))
    }

    fn is_renewed(&self) -> bool {
        matches!(self.check.lock.expiry, Expiry::Watchdog(_))
    }

    fn never_refuses(&self) -> bool {
        self.broke(Invariant::MutualExclusion) > 0 && self.result.figures.refused == 0
    }

    fn only_refuses(&self) -> bool {
        self.result.figures.acquired == 0 && self.result.figures.refused > 0
    }

    fn sometimes_unsafe(&self) -> Option<Flaw> {
        let overlaps = self.broke(Invariant::MutualExclusion);
        let tries = self.result.figures.contended;
        (overlaps > 0 && !self.is_renewed()).then_some(Flaw::SometimesUnsafe { overlaps, tries })
    }

    /// What a cancelled acquire or a re-entry leaves is another flaw, which its check names.
    fn never_releases(&self) -> Option<Flaw> {
        let is_plain = self.check.faults.is_empty() && self.check.load.depth == 1;
        let flaw = match self.result.figures.errors {
            0 => Flaw::NeverReleases,
            errors => Flaw::LeaksOnError { errors },
        };
        (is_plain && self.broke(Invariant::NoLeak) > 0).then_some(flaw)
    }

    fn stops_granting(&self) -> Option<Flaw> {
        let figures = &self.result.figures;
        // A stall of the machine makes a lock stuck too, but leaves it grants and no errors.
        let is_stuck = figures.stuck_max_ms? > figures.duration_s * 1e3 / 3.0;
        let flaw = match (figures.acquired, figures.errors) {
            // This shows even where the key itself cannot be found.
            (1, 0) => Flaw::NeverReleases,
            (grants, _) => Flaw::StopsWorking { grants },
        };
        (is_stuck && (self.missed("acquired") || self.missed("error_ratio"))).then_some(flaw)
    }

    fn never_renews(&self) -> Option<Flaw> {
        (self.is_renewed() && self.broke(Invariant::MutualExclusion) > 0)
            .then_some(Flaw::NeverRenews)
    }

    fn gives_up_early(&self) -> Option<Flaw> {
        let Acquire::TryLock { wait } = self.check.lock.acquire else { return None };
        let waited_ms = self.result.figures.wait_ms?.p50;
        let is_early = self.result.figures.refused > 1 && waited_ms < wait.as_secs_f64() * 600.0;
        (self.has_failed() && is_early).then_some(Flaw::GivesUpEarly { waited_ms, wait })
    }

    fn starves(&self) -> Option<Flaw> {
        self.missed("fairness").then_some(Flaw::Starves)
    }

    fn never_expires(&self) -> Option<Flaw> {
        let overlaps = self.result.violations.get(&Invariant::MutualExclusion);
        (self.has_failed() && overlaps == Some(&0)).then_some(Flaw::NeverExpires)
    }

    fn locks_elsewhere(&self) -> Option<Flaw> {
        let was_searched_for = self.result.figures.keys_left.is_some();
        let was_found = self.result.violations.get(&Invariant::NoLeak) > Some(&0);
        let was_forgotten = self.result.figures.acquired > 0;
        (was_forgotten && was_searched_for && !was_found).then_some(Flaw::LocksElsewhere)
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self {
            Self::NoLock => "It takes no lock: a second client gets in, from the same process or \
                             from another. Check that all clients use one key for one name."
                .into(),
            Self::LocksInMemory => "It locks only inside its own process: a client of another \
                                    process gets in. Take the lock in Redis too."
                .into(),
            Self::SharesOneOwner => "It excludes other processes, but not the clients of its own. \
                                     Give each client an owner id of its own, or add a local lock."
                .into(),
            Self::SometimesUnsafe { overlaps, tries } => format!(
                "It sometimes lets a second client in: in {overlaps} of {tries} tries for a lock \
                 that was in use. Look for a path that returns the lock without having won it."
            ),
            Self::NeverReleases => "It does not release: a lock was still taken after its \
                                    holder had finished. Delete the key that the acquire set, in \
                                    the same database."
                .into(),
            Self::LeaksOnError { errors } => format!(
                "It leaves locks behind when its calls fail, as {errors} did in a check with no \
                 fault. Start with the errors that its clients met, which are listed above."
            ),
            Self::AlwaysBusy => "It is always busy: it refuses a lock that nobody holds. Check \
                                 how it reads the server's reply."
                .into(),
            Self::StopsWorking { grants } => format!(
                "It stops working: with no fault in force, a free lock went to nobody for over a \
                 third of a check, which had {grants} grants. Look for something that it uses up, \
                 such as connections."
            ),
            Self::NeverRenews => "It does not renew: it declares `watchdog`, but a second client \
                                  got in while the first held on past the ttl. Renew the lease, \
                                  or leave `watchdog` out of `can`."
                .into(),
            Self::GivesUpEarly { waited_ms, wait } => format!(
                "It gives up early: it answered \"busy\" after {} of a wait of {}. Keep trying \
                 until the wait is over.",
                show_millis(*waited_ms),
                show_millis(wait.as_secs_f64() * 1e3)
            ),
            Self::Starves => "It starves clients: a few got most of the grants, though the lock \
                              was mostly free and all kept asking."
                .into(),
            Self::NeverExpires => "Its lease does not run out, so a holder that dies keeps the \
                                   lock. Set `ttl_ms` as the key's expiry, and renew only under \
                                   a watchdog."
                .into(),
            Self::ReleasesUnchecked => "Its release frees the next holder's lock once its own \
                                        lease has run out. Check the owner and delete the key in \
                                        one script."
                .into(),
            Self::LocksElsewhere => "Its lock cannot be found on the server, so no run could see \
                                     it leak. Connect only to the addresses in `setup`, and keep \
                                     the lock's name in its key."
                .into(),
        })
    }
}

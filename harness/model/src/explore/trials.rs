//! Draws trials from a seed: short, crowded variants of the user's scenario, each with its troubles.
//!
//! The first has none. Then each trouble comes once, alone and at its harshest, since most flaws need
//! only one. After that they are mixed, with whole kinds switched off from one trial to the next, so
//! that the noisy ones do not always drown the subtle.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::trouble::{
    Bounds, LateRelease, Trouble, may_fail_over, outlasting, repertoire, slow_hold, whole_millis,
};
use crate::scenario::{
    Acquire, CommandAction, Direction, Expiry, Fault, FaultKind, Gate, Load, Operation, Pace,
    Redis, Spread, Target, Variant,
};

/// Under this ttl a key that was left behind is still there when the run looks for it.
const LASTING_TTL: Duration = Duration::from_secs(30);
const RETRY_DELAY: &str = "10ms";
/// Time for Sentinel or a cluster to promote a replica, and for clients to find it.
const FAILOVER: Duration = Duration::from_secs(5);
const DRAIN: Duration = Duration::from_secs(3);
/// Trials share their machine, so a wait is given more room than in a run.
const WAIT_TOLERANCE: Duration = Duration::from_millis(500);
const MOST_EXTRA_TROUBLES: usize = 3;
/// The share of mixed trials that have several clients in each worker, and short holds.
const CROWDS: f64 = 0.4;

pub struct Trials {
    calm: Variant,
    ttl: Duration,
    repertoire: Vec<Trouble>,
    /// The re-entry depth of the user's load, which some trials have.
    depth: u32,
    /// The leading troubles that are still to come in this pass, last first.
    deck: Vec<Trouble>,
    drawn: usize,
    random: StdRng,
}

impl Trials {
    pub fn new(base: &Variant, bounds: &Bounds, seed: u64) -> Self {
        Self {
            calm: calm(base, bounds),
            ttl: bounds.ttl,
            repertoire: repertoire(base, bounds),
            depth: base.load.depth,
            deck: Vec::new(),
            drawn: 0,
            random: StdRng::seed_from_u64(seed),
        }
    }

    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.repertoire.iter().map(|trouble| trouble.name())
    }

    pub fn draw(&mut self) -> Variant {
        let mut trial = Variant { seed: self.random.random_range(1..1000), ..self.calm.clone() };
        self.drawn += 1;
        if self.drawn > 1 && self.deck.is_empty() {
            self.deck = self.repertoire.clone();
            self.deck.shuffle(&mut self.random);
            self.deck.sort_by_key(|trouble| trouble.promise());
        }
        match self.deck.pop() {
            None => {}
            Some(lead) if self.drawn <= 1 + self.repertoire.len() => {
                self.add(&mut trial, lead, Duration::ZERO)
            }
            Some(lead) => self.mix(&mut trial, lead),
        }
        trial.duration = troubled_until(&trial).max(self.ttl) + outlasting(self.ttl);
        // With faults in play, a key that waits out its ttl is what a lease is for.
        let only_cancels = (trial.faults.iter())
            .all(|fault| fault.kind == FaultKind::Cancel || *fault == self.slow_replies());
        if only_cancels && (trial.load.work.fail > 0.0 || !trial.faults.is_empty()) {
            trial.lock.expiry = with_ttl(trial.lock.expiry, LASTING_TTL);
        }
        trial
    }

    fn mix(&mut self, trial: &mut Variant, lead: Trouble) {
        let ttl = self.ttl;
        // In a crowd, a lock may pass from one client of a worker to the next without asking Redis.
        let (hold, clients) = if self.random.random_bool(CROWDS) {
            (self.pick(&[ttl / 200, ttl / 100, ttl / 40]), self.pick(&[3, 4, 6]))
        } else {
            (
                self.pick(&[ttl / 100, ttl / 12, ttl / 4, ttl / 2, ttl * 2 / 3]),
                self.pick(&[1, 1, 2, 4]),
            )
        };
        trial.load.hold = Spread::Fixed(whole_millis(hold));
        trial.load.clients = clients;
        // A worker that never recovers shows only if no other can take the lock.
        let alone = if clients > 1 { trial.lock.drivers.len() } else { trial.load.workers };
        let workers = trial.load.workers;
        trial.load.workers = self.pick(&[alone, workers, workers, workers + 1, workers + 1]);
        trial.load.keys = self.pick(&[1, 1, 1, 2]);
        trial.load.depth = self.pick(&[1, self.depth]);

        let mut kinds: Vec<&str> = self.kinds().collect();
        kinds.sort_unstable();
        kinds.dedup();
        kinds.retain(|&kind| kind == lead.name() || self.random.random_bool(0.3));
        let mut switched_on = self.repertoire.clone();
        switched_on.retain(|trouble| kinds.contains(&trouble.name()));
        let extras = self.random.random_range(0..=MOST_EXTRA_TROUBLES);
        let extras: Vec<Trouble> = (0..extras).map(|_| self.pick(&switched_on)).collect();
        for trouble in [lead].into_iter().chain(extras) {
            let (varied, at) = (self.vary(trouble), self.moment(trial, hold));
            self.add(trial, varied, at);
        }
        for fault in trial.faults.iter_mut().filter(|fault| fault.lasts == Some(outlasting(ttl))) {
            fault.lasts = Some(self.span());
        }
    }

    /// The first grant comes as the load starts, so its renewals and its release fall at known times.
    /// Or it comes as the faults so far heal, and meets the recovery.
    fn moment(&mut self, trial: &Variant, hold: Duration) -> Duration {
        let (ttl, healed) = (self.ttl, troubled_until(trial));
        let anywhere = self.random.random_range(Duration::ZERO..healed.max(ttl * 2));
        let aimed = self.pick(&[Duration::ZERO, ttl / 3, ttl * 2 / 3, hold, anywhere, healed]);
        whole_millis(aimed.saturating_sub(self.pick(&[0, 0, 1, 5].map(Duration::from_millis))))
    }

    /// Too short to matter, a lost renewal or two, the very end of a lease, or well past it.
    fn span(&mut self) -> Duration {
        let ttl = self.ttl;
        whole_millis(self.pick(&[ttl / 6, ttl / 2, ttl, outlasting(ttl), outlasting(ttl), ttl * 2]))
    }

    fn vary(&mut self, trouble: Trouble) -> Trouble {
        let Trouble::Fault(mut kind, mut target) = trouble else { return trouble };
        match &mut kind {
            FaultKind::Latency { delay, jitter, direction } => {
                *delay = whole_millis(self.span() / 3);
                *jitter = self.pick(&[Duration::ZERO, whole_millis(*delay / 2)]);
                *direction = self.pick(&Direction::ALL);
            }
            FaultKind::Partition { direction } => *direction = self.pick(&Direction::ALL),
            FaultKind::Command { action, count, .. } => {
                *count = self.pick(&[1, 1, 2, 3]);
                if let CommandAction::DelayReply(delay) | CommandAction::DelayRequest(delay) =
                    action
                {
                    *delay = self.span();
                }
            }
            FaultKind::ClockJump { by_ms } => *by_ms *= self.pick(&[1, -1]),
            _ => {}
        }
        if let Target::Node(node) = &mut target {
            *node = self.random.random_range(0..self.calm.redis.topology.nodes());
        }
        Trouble::Fault(kind, target)
    }

    fn add(&self, trial: &mut Variant, trouble: Trouble, mut at: Duration) {
        let (kind, target) = match trouble {
            Trouble::FailingWork => return trial.load.work.fail = 0.5,
            Trouble::SlowWork => return trial.load.hold = slow_hold(self.ttl),
            Trouble::Fault(kind, target) => (kind, target),
        };
        if matches!(kind, FaultKind::Command { operation: Operation::Renew, .. }) {
            trial.load.hold = slow_hold(self.ttl);
        }
        if kind == FaultKind::Cancel && at.is_zero() && self.kinds().any(|kind| kind == "latency") {
            at = whole_millis(self.ttl / 6);
            trial.faults.push(self.slow_replies());
        }
        let fails_over = may_fail_over(trial.redis.topology, kind, target)
            && matches!(target, Target::Primary | Target::PrimaryWithHolder)
            && !matches!(kind, FaultKind::ClockJump { .. });
        let lasts = if fails_over { FAILOVER } else { outlasting(self.ttl) };
        let has_length = !kind.is_instant() && !matches!(kind, FaultKind::Command { .. });
        // A fault at zero comes before the load, when a server has no lock to lose.
        let at = if trouble.is_on_server() { at.max(whole_millis(self.ttl / 6)) } else { at };
        trial.faults.push(Fault {
            kind,
            target,
            at,
            lasts: has_length.then_some(lasts),
            every: None,
        });
    }

    /// Keeps the first grant on its way for long enough that a `cancel` meets it.
    fn slow_replies(&self) -> Fault {
        let (delay, jitter) = (whole_millis(self.ttl / 3), Duration::ZERO);
        Fault {
            kind: FaultKind::Latency { delay, jitter, direction: Direction::Replies },
            target: Target::All,
            at: Duration::ZERO,
            lasts: Some(self.ttl),
            every: None,
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).expect("there is a choice")
    }
}

/// The user's lock and servers, with time compressed, under a small load that fights for one key.
fn calm(base: &Variant, bounds: &Bounds) -> Variant {
    let mut lock = base.lock.clone();
    lock.expiry = with_ttl(lock.expiry, bounds.ttl);
    if let Acquire::TryLock { wait } = &mut lock.acquire {
        *wait = whole_millis(bounds.ttl / 2).min(*wait);
    }
    if bounds.polls {
        lock.options.insert("retry_delay".into(), RETRY_DELAY.into());
    }
    let mut load = Load {
        workers: lock.drivers.len().max(2),
        clients: 1,
        hold: Spread::Fixed(LateRelease::under(lock.expiry, bounds.ttl).hold),
        ..Load::default()
    };
    let mut gate = Gate { tolerate: base.gate.tolerate.clone(), ..Gate::default() };
    if matches!(lock.acquire, Acquire::TryLock { .. }) {
        // A client that is refused at once would otherwise spin.
        load.pace = Pace::Closed { think: Spread::Fixed(Duration::from_millis(5)) };
        gate.wait_tolerance = base.gate.wait_tolerance.max(WAIT_TOLERANCE);
    }
    let drain = DRAIN.max(bounds.ttl * 5);
    Variant {
        drain,
        // What the proxy sees is the only evidence of a blind delete.
        redis: Redis { proxy: true, ..base.redis.clone() },
        lock,
        load,
        resource: base.resource,
        gate,
        ..Variant::default()
    }
}

fn troubled_until(trial: &Variant) -> Duration {
    trial.faults.iter().map(|fault| fault.at + length(fault)).max().unwrap_or_default()
}

fn length(fault: &Fault) -> Duration {
    let delay = match fault.kind {
        FaultKind::Command { action, .. } => action.delay(),
        _ => None,
    };
    delay.or(fault.lasts).unwrap_or_default()
}

fn with_ttl(expiry: Expiry, ttl: Duration) -> Expiry {
    match expiry {
        Expiry::Lease(_) => Expiry::Lease(ttl),
        Expiry::Watchdog(_) => Expiry::Watchdog(ttl),
    }
}

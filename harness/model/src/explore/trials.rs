//! Draws trials from a seed: short, crowded variants of the user's scenario, each with its faults.
//!
//! The first has none. Then each fault comes once, alone and at its harshest, since most flaws need only
//! one. After that they are mixed, with whole kinds switched off from one trial to the next, so that the
//! noisy ones do not always drown the subtle.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::space::{self, Bounds, TrialFault, is_on_server, slow_hold};
use crate::fault::{Draw, LateRelease, Obstacle, Precondition, Sample, outlasting, whole_millis};
use crate::scenario::{
    Acquire, Arrivals, Direction, Expiry, Fault, FaultKind, Gate, Load, Lock, Pace, Redis, Spread,
    Target, Variant,
};

/// Under this ttl a key that was left behind is still there when the run looks for it.
const LASTING_TTL: Duration = Duration::from_secs(30);
const RETRY_DELAY: &str = "10ms";
/// Time for Sentinel or a cluster to promote a replica, and for clients to find it.
const FAILOVER: Duration = Duration::from_secs(5);
const DRAIN: Duration = Duration::from_secs(3);
/// Trials share their machine, so a wait is given more room than in a run.
const WAIT_TOLERANCE: Duration = Duration::from_millis(500);
/// Time for an app's first, slow jobs.
const APP_LEAD: Duration = Duration::from_millis(500);
const MOST_EXTRA_FAULTS: usize = 3;
/// The share of mixed trials that have several clients in each worker, and short holds.
const CROWDS: f64 = 0.4;

pub struct Trials {
    calm: Variant,
    /// The user's own variant, if it has an app.
    app_base: Option<Variant>,
    bounds: Bounds,
    /// Each at its harshest.
    space: Vec<TrialFault>,
    /// The re-entry depth of the user's load, which some trials have.
    depth: u32,
    /// The places in `space` of the faults that are still to lead a trial in this pass, last first.
    pending: Vec<usize>,
    drawn: usize,
    random: StdRng,
}

/// A trial in the making.
struct Draft {
    variant: Variant,
    /// When its faults so far are over.
    healed: Duration,
    preconditions: Vec<Option<Precondition>>,
}

impl Trials {
    pub fn new(base: &Variant, bounds: &Bounds, seed: u64) -> Self {
        let calm = calm(base, bounds);
        let harshest =
            Draw { expiry: calm.lock.expiry, topology: calm.redis.topology, random: None };
        Self {
            calm,
            app_base: base.app.is_some().then(|| base.clone()),
            space: space::within(bounds, harshest),
            bounds: bounds.clone(),
            depth: base.load.depth,
            pending: Vec::new(),
            drawn: 0,
            random: StdRng::seed_from_u64(seed),
        }
    }

    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.space.iter().map(|fault| fault.name())
    }

    pub fn draw(&mut self) -> Variant {
        let (ttl, seed) = (self.bounds.ttl, self.random.random_range(1..1000));
        let variant = Variant { seed, ..self.calm.clone() };
        let mut draft = Draft { variant, healed: Duration::ZERO, preconditions: Vec::new() };
        self.drawn += 1;
        if self.drawn > 1 && self.pending.is_empty() {
            self.pending = (0..self.space.len()).collect();
            self.pending.shuffle(&mut self.random);
            self.pending.sort_by_key(|&place| priority(self.space[place], self.app_base.is_some()));
        }
        match self.pending.pop() {
            None => {}
            Some(lead) if self.drawn <= 1 + self.space.len() => {
                self.add(&mut draft, self.space[lead], Duration::ZERO, outlasting(ttl));
            }
            Some(lead) => self.mix(&mut draft, lead),
        }
        let Draft { variant: mut trial, healed, preconditions } = draft;
        trial.duration = healed.max(ttl) + outlasting(ttl);
        if let Some(base) = &self.app_base {
            return for_app(base, trial);
        }
        let only = |precondition| preconditions.iter().all(|&own| own == Some(precondition));
        // With other faults in play, a key that waits out its ttl is what a lease is for.
        if only(Precondition::SlowGrant) && (trial.load.work.fail > 0.0 || !trial.faults.is_empty())
        {
            trial.lock.expiry = with_ttl(trial.lock.expiry, LASTING_TTL);
        } else if only(Precondition::LongLeases) && !trial.faults.is_empty() {
            trial.lock.expiry = with_ttl(trial.lock.expiry, LASTING_TTL);
            trial.load = steady_arrivals(&self.calm.load);
        }
        trial
    }

    fn mix(&mut self, draft: &mut Draft, lead: usize) {
        let hold = self.vary_load(&mut draft.variant.load);
        let mut kinds: Vec<&str> = self.kinds().collect();
        kinds.sort_unstable();
        kinds.dedup();
        kinds.retain(|&kind| kind == self.space[lead].name() || self.random.random_bool(0.3));
        let switched_on: Vec<usize> = (0..self.space.len())
            .filter(|&place| kinds.contains(&self.space[place].name()))
            .collect();
        let extras = self.random.random_range(0..=MOST_EXTRA_FAULTS);
        let extras: Vec<usize> = (0..extras).map(|_| self.pick(&switched_on)).collect();
        let (expiry, topology) = (self.calm.lock.expiry, self.calm.redis.topology);
        for place in [lead].into_iter().chain(extras) {
            let at = self.moment(draft.healed, hold);
            let mut draw = Draw { expiry, topology, random: Some(&mut self.random) };
            let (span, varied) = (draw.span(), space::within(&self.bounds, draw)[place]);
            self.add(draft, varied, at, span);
        }
    }

    /// Returns the length of its holds.
    fn vary_load(&mut self, load: &mut Load) -> Duration {
        let (ttl, drivers) = (self.bounds.ttl, self.calm.lock.drivers.len());
        // In a crowd, a lock may pass from one client of a worker to the next without asking Redis, and with
        // no work to speak of, a release and the next grant cross on the wire.
        let (hold, clients) = if self.random.random_bool(CROWDS) {
            let brief = [0, 200].map(Duration::from_micros);
            (
                self.pick(&[brief[0], brief[1], ttl / 200, ttl / 200, ttl / 100, ttl / 40]),
                self.pick(&[3, 4, 6]),
            )
        } else {
            (
                self.pick(&[ttl / 100, ttl / 12, ttl / 4, ttl / 2, ttl * 2 / 3]),
                self.pick(&[1, 1, 2, 4]),
            )
        };
        load.hold = Spread::Fixed(if hold.as_millis() > 0 { whole_millis(hold) } else { hold });
        // A worker that never recovers shows only if no other can take the lock.
        let alone = if clients > 1 { drivers } else { load.workers };
        load.workers =
            self.pick(&[alone, load.workers, load.workers, load.workers + 1, load.workers + 1]);
        let is_uneven = clients > 1 && load.workers > 1 && self.random.random_ratio(1, 3);
        load.clients = if is_uneven { vec![clients, 1] } else { vec![clients] };
        load.keys = self.pick(&[1, 1, 1, 2]);
        load.depth = self.pick(&[1, self.depth]);
        hold
    }

    /// The first grant comes as the load starts, so its renewals and its release fall at known times.
    /// Or it comes as the faults so far heal, and meets the recovery.
    fn moment(&mut self, healed: Duration, hold: Duration) -> Duration {
        let ttl = self.bounds.ttl;
        let anywhere = self.random.random_range(Duration::ZERO..healed.max(ttl * 2));
        let aimed = self.pick(&[Duration::ZERO, ttl / 3, ttl * 2 / 3, hold, anywhere, healed]);
        whole_millis(aimed.saturating_sub(self.pick(&[0, 0, 1, 5].map(Duration::from_millis))))
    }

    /// `span` is for a fault that lasts, and has no length of its own.
    fn add(&self, draft: &mut Draft, fault: TrialFault, mut at: Duration, span: Duration) {
        let (trial, ttl) = (&mut draft.variant, self.bounds.ttl);
        let Sample { kind, target, takes, precondition, .. } = match fault {
            TrialFault::FailingWork => return trial.load.work.fail = 0.5,
            TrialFault::SlowWork => return trial.load.hold = slow_hold(ttl),
            TrialFault::Injected(sample) => sample,
        };
        match precondition {
            Some(Precondition::SlowWork) => trial.load.hold = slow_hold(ttl),
            Some(Precondition::ShortWork) => trial.load.hold = Spread::Fixed(ttl / 100),
            Some(Precondition::SlowGrant)
                if at.is_zero() && self.bounds.kinds.contains("latency") =>
            {
                at = whole_millis(ttl / 6);
                trial.faults.push(slow_replies(ttl));
                draft.healed = draft.healed.max(ttl);
            }
            _ => {}
        }
        // A fault at zero comes before the load, when a server has no lock to lose.
        if is_on_server(target) {
            at = at.max(whole_millis(ttl / 6));
        }
        let effect = kind.effect();
        let fails_over = trial.redis.topology.fails_over()
            && matches!(target, Target::Primary | Target::PrimaryWithHolder)
            && matches!(effect.obstacle, Obstacle::Hold | Obstacle::Outage);
        let has_length = kind.takes_for() && effect.command.is_none();
        let lasts = has_length.then(|| takes.unwrap_or(if fails_over { FAILOVER } else { span }));
        let delay = effect.command.and_then(|command| command.action.delay());
        draft.healed = draft.healed.max(at + lasts.or(takes).or(delay).unwrap_or_default());
        draft.preconditions.push(precondition);
        trial.faults.push(Fault { at, lasts: lasts.map(Into::into), ..Fault::new(kind, target) });
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).expect("there is a choice")
    }
}

/// An app's trials take long, and a holder that stops is what most often harms its data.
fn priority(fault: TrialFault, has_app: bool) -> u8 {
    match fault {
        TrialFault::Injected(Sample { kind: FaultKind::Pause, target: Target::Holder, .. })
            if has_app =>
        {
            u8::MAX
        }
        _ => fault.priority(),
    }
}

/// An app keeps its own load, since its `verify` may count on that. It takes only the trial's faults.
fn for_app(base: &Variant, Variant { seed, mut faults, duration, .. }: Variant) -> Variant {
    faults.iter_mut().for_each(|fault| fault.at += APP_LEAD);
    let gate = Gate { tolerate: base.gate.tolerate.clone(), ..Gate::default() };
    let (lock, duration) = (Lock::default(), base.duration.max(duration + APP_LEAD));
    Variant { seed, faults, gate, lock, duration, ..base.clone() }
}

/// At any moment some keys are free, some are being granted, and some have waiters.
fn steady_arrivals(calm: &Load) -> Load {
    let [low, high] = [100, 2_500].map(Duration::from_millis);
    Load {
        workers: calm.workers.max(3),
        clients: vec![32],
        keys: 24,
        hold: Spread::Uniform { low, high },
        pace: Pace::Open { rate: 30.0, arrivals: Arrivals::Poisson, queue: 1_000 },
        ..calm.clone()
    }
}

/// Keeps the first grant on its way for long enough that another fault meets it.
fn slow_replies(ttl: Duration) -> Fault {
    let (delay, jitter, direction) = (whole_millis(ttl / 3), Duration::ZERO, Direction::Replies);
    Fault {
        lasts: Some(ttl.into()),
        ..Fault::new(FaultKind::Latency { delay, jitter, direction }, Target::All)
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
        clients: vec![1],
        hold: Spread::Fixed(LateRelease::under(lock.expiry).hold),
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

fn with_ttl(expiry: Expiry, ttl: Duration) -> Expiry {
    match expiry {
        Expiry::Lease(_) => Expiry::Lease(ttl),
        Expiry::Watchdog(_) => Expiry::Watchdog(ttl),
    }
}

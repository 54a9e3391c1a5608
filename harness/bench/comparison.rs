//! Runs several locks under one load, in interleaved rounds, and prints a row for each.

use lockstorm_model::result::{Figures, VariantResult, Verdict};

use crate::rivals::{self, POSTGRES, SET_NX, postgres};
use crate::table::{self, number};
use crate::{Plan, median, runs};

/// Milliseconds of warm-up, and then of measuring.
type Times = (u64, u64);

const RUN: Times = (300, 1000);
const TRIAL: Times = (100, 400);
/// A JVM is up to twice as fast after 40 s as after 6 s. So it gets one long run, and no cold one.
const JVM_RUN: Times = (40_000, 3000);

/// The lock's defaults.
pub const NATIVE: Contender = Contender::new("native", &[""]);
pub const RSLOCK: Contender = Contender::new("rslock", &[""]);
pub const REDSYNC: Contender = Contender::new("redsync", &[""]);
pub const EAGER_RSLOCK: Contender =
    Contender::new("rslock", &["retry_delay = '1ms', no_delay = true, threads = 1"]);
pub const BARE_SET_NX: Contender = Contender::new(
    SET_NX,
    &["retry_delay = '200us'", "retry_delay = '2ms'", "retry_delay = '20ms'"],
);
/// For a load whose delay is not worth a trial.
pub const STEADY_SET_NX: Contender = Contender::new(SET_NX, &["retry_delay = '2ms'"]);
pub const ADVISORY: Contender = Contender::new(POSTGRES, &[""]);

#[derive(Clone, Copy)]
pub struct Contender {
    driver: &'static str,
    /// Its `lock.options`. Of several, it gets the one with the most throughput in a trial.
    settings: &'static [&'static str],
}

impl Contender {
    pub const fn new(driver: &'static str, settings: &'static [&'static str]) -> Self {
        Self { driver, settings }
    }
}

/// A contender's medians.
#[derive(Clone, Copy)]
pub struct Summary {
    pub throughput: f64,
    pub longest_wait_ms: f64,
    pub fairness: f64,
}

pub fn fastest(summaries: &[Summary]) -> Summary {
    *summaries.iter().max_by(|one, other| one.throughput.total_cmp(&other.throughput)).unwrap()
}

pub struct Comparison<'a> {
    pub plan: Plan,
    /// The scenario's text, without its times and its driver.
    pub load: &'a str,
    /// For each lock that has a choice.
    pub expiry: &'a str,
    pub server: &'a str,
}

impl<'a> Comparison<'a> {
    pub fn new(plan: Plan, load: &'a str) -> Self {
        Self { plan, load, expiry: "lease", server: "redis-server" }
    }

    pub fn run<const N: usize>(&self, contenders: [Contender; N]) -> [Summary; N] {
        let needs_postgres = contenders.iter().any(|contender| contender.driver == POSTGRES);
        let postgres = needs_postgres.then(postgres::Server::start);
        let contenders = contenders.map(|contender| match &postgres {
            Some(server) if contender.driver == POSTGRES => {
                (POSTGRES, format!("port = {}", server.port))
            }
            _ => (contender.driver, self.best(contender).into()),
        });
        let round =
            |_| contenders.each_ref().map(|(driver, options)| self.once(driver, options, RUN));
        let rounds = Vec::from_iter((0..self.plan.rounds).map(round));
        table::head(&[
            "Driver",
            "Options",
            "Holds a second",
            "Range",
            "Longest wait, ms",
            "Fairness",
            "Redis's CPU a hold, µs",
            "Verdict",
        ]);
        std::array::from_fn(|place| {
            let (driver, options) = &contenders[place];
            summarise(driver, options, &Vec::from_iter(rounds.iter().map(|round| &round[place])))
        })
    }

    /// Adds a row to the table of [`Self::run`].
    pub fn run_redisson(&self, options: &str) -> Summary {
        summarise("redisson", options, &[&self.once("redisson", options, JVM_RUN)])
    }

    fn best(&self, Contender { driver, settings }: Contender) -> &'static str {
        if let [only] = settings {
            return only;
        }
        let trials = settings
            .iter()
            .map(|&options| (self.once(driver, options, TRIAL).figures.throughput, options));
        trials.max_by(|one, other| one.0.total_cmp(&other.0)).unwrap().1
    }

    /// Only the proxy counts commands, and it would slow a comparison that needs none.
    pub fn commands_per_acquire(&self) -> f64 {
        let load = format!("redis.proxy = true\n{}", self.load);
        Comparison { load: &load, ..*self }
            .once("native", "", RUN)
            .figures
            .commands_per_acquire
            .unwrap()
    }

    fn once(&self, driver: &str, options: &str, (warmup_ms, duration_ms): Times) -> VariantResult {
        let expiry = if [SET_NX, POSTGRES].contains(&driver) { "lease" } else { self.expiry };
        let (driver, load) = (rivals::driver(driver), self.load);
        let settings = format!(
            "lock.driver = {driver}\nlock.expiry = '{expiry}'\nlock.options = {{ {options} }}\n{load}"
        );
        let (warmup, duration) = (self.plan.time(warmup_ms), self.plan.load_time(duration_ms));
        runs::run_on(self.server, warmup, duration, &settings).variant()
    }
}

/// Sums up a driver's runs, and prints its row.
fn summarise(driver: &str, options: &str, runs: &[&VariantResult]) -> Summary {
    let all = |figure: fn(&Figures) -> f64| runs.iter().map(move |run| figure(&run.figures));
    let summary = Summary {
        throughput: median(all(|run| run.throughput)),
        longest_wait_ms: median(all(|run| run.wait_ms.map_or(f64::NAN, |wait| wait.max))),
        fairness: median(all(|run| run.fairness.unwrap_or(f64::NAN))),
    };
    let [lowest, highest] =
        [f64::min, f64::max].map(|pick| all(|run| run.throughput).fold(f64::NAN, pick));
    let range =
        if runs.len() == 1 { "One run".into() } else { format!("{lowest:.0} to {highest:.0}") };
    let cpu_us =
        median(all(|run| run.server_cpu_s.unwrap_or(f64::NAN) * 1e6 / run.acquired as f64));
    let (options, cpu_us) = match (driver, options) {
        (POSTGRES, _) => ("Defaults".into(), "n/a".into()),
        (_, "") => ("Defaults".into(), number(cpu_us)),
        _ => (format!("`{options}`"), number(cpu_us)),
    };
    println!(
        "| `{driver}` | {options} | {:.0} | {range} | {} | {:.2} | {cpu_us} | {} |",
        summary.throughput,
        number(summary.longest_wait_ms),
        summary.fairness,
        Verdict::worst(runs.iter().map(|run| run.verdict)),
    );
    summary
}

//! `make bench`: the lock beside its peers, and the harness itself. `docs/performance.md` has figures.
//!
//! It prints Markdown tables. A missed target is a row that says so, never a failure. A section that
//! breaks is one, once the others have run.

mod app;
mod check;
mod commands;
mod comparison;
mod cycles;
mod everyday;
mod harness;
mod held;
mod idle;
mod loads;
mod proxy;
mod rivals;
mod runs;
mod server;
#[path = "../tests/support/mod.rs"]
mod support;
mod table;
mod topologies;
mod tune;
mod usage;
mod watch;

use std::panic::catch_unwind;
use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use clap::{ArgAction, Parser};

type Section = (&'static str, fn(Plan));

const SECTIONS: &[Section] = &[
    ("skewed-keys", everyday::skewed_keys),
    ("try-once", everyday::try_once),
    ("one-key", everyday::one_key),
    ("own-keys", everyday::own_keys),
    ("cluster", everyday::cluster),
    ("cluster-replicas", everyday::cluster_with_replicas),
    ("hot-key", loads::hot_key),
    ("hot-key-no-hold", loads::hot_key_no_hold),
    ("one-client-each", loads::one_client_each),
    ("many-keys", loads::many_keys),
    ("uneven-fleets", everyday::uneven_fleets),
    ("servers", everyday::other_servers),
    ("topologies", topologies::topologies),
    ("after-releases", idle::after_releases),
    ("one-client", cycles::one_client),
    ("blocking", cycles::blocking),
    ("watchdog", held::watchdog),
    ("overhead", cycles::overhead),
    ("timing", harness::timing),
    ("delays", proxy::delays),
    ("proxy", proxy::added_latency),
    ("check", check::check),
    ("watch", watch::watch),
    ("long-run", harness::long_run),
    ("scale", harness::scale),
    ("app", app::app),
    ("tune", tune::tune),
    ("measured", commands::measured),
    ("commands", commands::others),
    // Last, since its clients go on trying to release, which other sections would count as their own CPU.
    ("idle-waiters", idle::idle_waiters),
];

#[derive(Parser)]
struct Arguments {
    /// The sections to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(SECTIONS.iter().map(|(name, _)| name)))]
    sections: Vec<String>,
    /// Run everything once, at a tenth of its size or less. The figures then mean nothing
    #[arg(long)]
    smoke: bool,
    /// Be this rival's driver.
    #[arg(long, hide = true)]
    driver: Option<String>,
    /// Be the service of the section `app`.
    #[arg(long, hide = true)]
    service: bool,
    /// Cargo passes this.
    #[arg(long, hide = true, action = ArgAction::Count)]
    bench: u8,
}

/// How often and how long things are measured.
#[derive(Clone, Copy)]
struct Plan {
    rounds: usize,
    divisor: u32,
}

impl Plan {
    fn time(self, milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds) / self.divisor
    }

    /// In less than this, an unoptimised build may not get to its first hold.
    fn load_time(self, milliseconds: u64) -> Duration {
        self.time(milliseconds).max(Duration::from_millis(300))
    }

    fn count(self, count: u64) -> u64 {
        count / u64::from(self.divisor)
    }

    /// For an input of which even a tenth would take an unoptimised build minutes.
    fn count_of_large(self, count: u64) -> u64 {
        self.count(self.count(count))
    }

    /// For what takes too long to repeat.
    fn once(self) -> Self {
        Self { rounds: 1, ..self }
    }

    /// The median of each figure. A round measures them all, so rivals are interleaved.
    fn medians<const N: usize>(self, mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
        let rounds: Vec<[f64; N]> = (0..self.rounds).map(|_| round()).collect();
        std::array::from_fn(|place| median(rounds.iter().map(|figures| figures[place])))
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    lockstorm_system::runtime().unwrap().block_on(work)
}

fn main() -> anyhow::Result<()> {
    let Arguments { sections, smoke, driver, service, .. } = Arguments::parse();
    if let Some(name) = driver {
        return rivals::serve(&name);
    } else if service {
        return block_on(app::serve());
    }
    let plan = if smoke { Plan { rounds: 1, divisor: 10 } } else { Plan { rounds: 3, divisor: 1 } };
    let (start, mut broken) = (Instant::now(), Vec::new());
    for (name, measure) in SECTIONS {
        if sections.is_empty() || sections.iter().any(|wanted| wanted == name) {
            println!("\n## {name}");
            let began = Instant::now();
            if catch_unwind(|| measure(plan)).is_err() {
                println!("\n**This section broke.**");
                broken.push(*name);
            }
            let [seconds, all] = [began, start].map(|since| since.elapsed().as_secs());
            eprintln!("({name} took {seconds} s, and all so far {all} s)");
        }
    }
    anyhow::ensure!(broken.is_empty(), "these sections broke: {}", broken.join(" "));
    Ok(())
}

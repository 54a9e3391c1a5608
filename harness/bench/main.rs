//! `make bench`: the lock beside its peers, and the harness itself. `docs/performance.md` has figures.
//!
//! It prints Markdown tables. A missed target is a row that says so, never a failure.

mod commands;
mod cycles;
mod harness;
mod held;
mod loads;
mod proxy;
mod runs;
#[path = "../tests/support/mod.rs"]
mod support;
mod table;
mod topologies;
mod watch;

use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use clap::{ArgAction, Parser};

type Section = (&'static str, fn(Plan));

const SECTIONS: &[Section] = &[
    ("hot-key", loads::hot_key),
    ("hot-key-no-hold", loads::hot_key_no_hold),
    ("one-client-each", loads::one_client_each),
    ("many-keys", loads::many_keys),
    ("one-client", cycles::one_client),
    ("watchdog", held::watchdog),
    ("overhead", cycles::overhead),
    ("timing", harness::timing),
    ("delays", proxy::delays),
    ("proxy", proxy::added_latency),
    ("check", commands::check),
    ("watch", watch::watch),
    ("long-run", harness::long_run),
    ("scale", harness::scale),
    ("topologies", topologies::topologies),
    ("commands", commands::others),
];

#[derive(Parser)]
struct Arguments {
    /// The sections to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(SECTIONS.iter().map(|(name, _)| name)))]
    sections: Vec<String>,
    /// Run everything once, at a tenth of its size. The figures then mean nothing
    #[arg(long)]
    smoke: bool,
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

    fn count(self, count: u64) -> u64 {
        count / u64::from(self.divisor)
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
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn main() {
    let Arguments { sections, smoke, .. } = Arguments::parse();
    let plan = if smoke { Plan { rounds: 1, divisor: 10 } } else { Plan { rounds: 3, divisor: 1 } };
    for (name, measure) in SECTIONS {
        if sections.is_empty() || sections.iter().any(|wanted| wanted == name) {
            println!("\n## {name}");
            let began = Instant::now();
            measure(plan);
            eprintln!("({name} took {} s)", began.elapsed().as_secs());
        }
    }
}

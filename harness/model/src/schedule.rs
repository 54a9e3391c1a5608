//! Draws a variant's jobs from its seed. The same seed gives each client the same jobs.

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, StandardNormal, Zipf};
use serde::{Deserialize, Serialize};

use crate::history::Key;
use crate::settings::{Arrivals, KeyChoice, Load, Pace, Spread};
use crate::time::{Nanos, nanos};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    pub key: Key,
    /// When it arrives, from the start of the load. Only an open loop has this.
    pub due: Option<Nanos>,
    pub think: Nanos,
    pub hold: Nanos,
    pub work: Behaviour,
}

/// What a job's work does with its hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Behaviour {
    Finish,
    Fail,
    Hang,
    Forget,
}

/// An endless stream of jobs: one client's in a closed loop, or everyone's in an open one.
pub struct Schedule {
    load: Load,
    random: Random,
    zipf: Option<Zipf<f64>>,
    stream: u64,
    streams: u64,
    drawn: u64,
    /// The last arrival, kept as a float so that rounding does not add up.
    due_ns: f64,
}

impl Schedule {
    /// Stream number `stream` of `streams`. Sequential keys are dealt out among them.
    pub fn new(load: &Load, seed: u64, stream: usize, streams: usize) -> Self {
        let base: u64 = Random::seed_from_u64(seed).random();
        let zipf = match load.key_choice {
            KeyChoice::Zipf { exponent } => Zipf::new(load.keys as f64, exponent).ok(),
            _ => None,
        };
        Self {
            load: load.clone(),
            random: Random::seed_from_u64(base.wrapping_add(stream as u64)),
            zipf,
            stream: stream as u64,
            streams: streams as u64,
            drawn: 0,
            due_ns: 0.0,
        }
    }

    pub fn draw(&mut self) -> Job {
        let (due, think) = match self.load.pace {
            // A client thinks between its attempts, not before the first.
            Pace::Closed { .. } if self.drawn == 0 => (None, 0),
            Pace::Closed { ref think } => (None, length(think, &mut self.random)),
            Pace::Open { rate, arrivals, .. } => (Some(self.arrival(rate, arrivals)), 0),
        };
        let (key, hold, work) =
            (self.key(), length(&self.load.hold, &mut self.random), self.behaviour());
        self.drawn += 1;
        Job { key, due, think, hold, work }
    }

    fn arrival(&mut self, rate: f64, arrivals: Arrivals) -> Nanos {
        let due = self.due_ns as Nanos;
        let gaps: f64 = match arrivals {
            Arrivals::Poisson => self.random.sample(Exp1),
            Arrivals::Even => 1.0,
        };
        self.due_ns += gaps * 1e9 / rate;
        due
    }

    fn key(&mut self) -> Key {
        match (self.load.key_choice, &self.zipf) {
            (KeyChoice::Sequential { repeat }, _) => {
                (self.drawn * self.streams + self.stream) / repeat % self.load.keys
            }
            (_, Some(zipf)) => (zipf.sample(&mut self.random) as Key).min(self.load.keys) - 1,
            (_, None) => self.random.random_range(0..self.load.keys),
        }
    }

    fn behaviour(&mut self) -> Behaviour {
        let work = self.load.work;
        match self.random.random::<f64>() {
            draw if draw < work.fail => Behaviour::Fail,
            draw if draw < work.fail + work.hang => Behaviour::Hang,
            draw if draw < work.fail + work.hang + work.forget => Behaviour::Forget,
            _ => Behaviour::Finish,
        }
    }
}

fn length(spread: &Spread, random: &mut Random) -> Nanos {
    match *spread {
        Spread::Fixed(length) => nanos(length),
        Spread::Uniform { low, high } => random.random_range(nanos(low)..=nanos(high)),
        Spread::Exponential { mean } => {
            (nanos(mean) as f64 * random.sample::<f64, _>(Exp1)) as Nanos
        }
        Spread::LogNormal { median, p99, max } => {
            let sigma = Spread::sigma(median, p99);
            let normal: f64 = random.sample(StandardNormal);
            let length = (nanos(median) as f64 * (sigma * normal).exp()) as Nanos;
            max.map_or(length, |max| length.min(nanos(max)))
        }
        Spread::Measured(ref measured) => {
            nanos(measured.at_rank(random.random_range(0..measured.total())))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::measured::Measured;
    use crate::settings::Work;

    const MILLISECOND: Duration = Duration::from_millis(1);

    fn jobs(load: &Load, seed: u64, stream: usize) -> Vec<Job> {
        let mut schedule = Schedule::new(load, seed, stream, 2);
        (0..20_000).map(|_| schedule.draw()).collect()
    }

    fn share(jobs: &[Job], counts: impl Fn(&Job) -> bool) -> f64 {
        jobs.iter().filter(|job| counts(job)).count() as f64 / jobs.len() as f64
    }

    #[test]
    fn a_seed_fixes_the_jobs_and_no_two_streams_share_them() {
        let load = Load { keys: 1000, ..Load::default() };
        assert_eq!(jobs(&load, 1, 0), jobs(&load, 1, 0));
        assert_ne!(jobs(&load, 1, 0), jobs(&load, 1, 1));
        assert_ne!(jobs(&load, 1, 1), jobs(&load, 2, 0));
    }

    #[test]
    fn zipf_keys_fall_off_by_rank() {
        let key_choice = KeyChoice::Zipf { exponent: 1.0 };
        let jobs = jobs(&Load { keys: 3, key_choice, ..Load::default() }, 1, 0);
        for (key, expected) in [(0, 6.0 / 11.0), (1, 3.0 / 11.0), (2, 2.0 / 11.0)] {
            assert!((share(&jobs, |job| job.key == key) - expected).abs() < 0.015);
        }
    }

    #[test]
    fn sequential_keys_are_repeated_across_streams() {
        let load =
            Load { keys: 3, key_choice: KeyChoice::Sequential { repeat: 2 }, ..Load::default() };
        for stream in 0..2 {
            let keys: Vec<Key> = jobs(&load, 1, stream)[..4].iter().map(|job| job.key).collect();
            assert_eq!(keys, [0, 1, 2, 0]);
        }
    }

    #[test]
    fn a_long_tail_has_the_median_and_p99_that_were_asked_for() {
        let hold = Spread::LogNormal { median: MILLISECOND, p99: 50 * MILLISECOND, max: None };
        let jobs = jobs(&Load { hold, ..Load::default() }, 1, 0);
        assert!((share(&jobs, |job| job.hold < 1_000_000) - 0.5).abs() < 0.015);
        assert!((share(&jobs, |job| job.hold < 50_000_000) - 0.99).abs() < 0.003);
    }

    #[test]
    fn measured_durations_are_drawn_as_often_as_they_occurred() {
        let measured = Measured::new([(MILLISECOND, 9), (50 * MILLISECOND, 1)]).unwrap();
        let jobs = jobs(&Load { hold: Spread::Measured(measured), ..Load::default() }, 1, 0);
        assert!((share(&jobs, |job| job.hold == 1_000_000) - 0.9).abs() < 0.01);
        assert!((share(&jobs, |job| job.hold == 50_000_000) - 0.1).abs() < 0.01);
    }

    #[test]
    fn arrivals_keep_their_rate() {
        for arrivals in [Arrivals::Poisson, Arrivals::Even] {
            let pace = Pace::Open { rate: 3000.0, arrivals, queue: 1 };
            let jobs = jobs(&Load { pace, ..Load::default() }, 1, 0);
            let within_five_seconds = share(&jobs, |job| job.due < Some(5_000_000_000));
            assert!((within_five_seconds - 0.75).abs() < 0.02);
        }
    }

    #[test]
    fn work_goes_wrong_in_the_given_shares() {
        let work = Work { fail: 0.1, hang: 0.2, forget: 0.3 };
        let jobs = jobs(&Load { work, ..Load::default() }, 1, 0);
        let shares = [(Behaviour::Fail, 0.1), (Behaviour::Hang, 0.2), (Behaviour::Forget, 0.3)];
        for (behaviour, expected) in shares {
            assert!((share(&jobs, |job| job.work == behaviour) - expected).abs() < 0.015);
        }
    }
}

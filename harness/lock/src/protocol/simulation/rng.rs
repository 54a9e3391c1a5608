//! Seeded choices, the same on every platform.

use std::ops::Range;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub(crate) struct SeededRng(Xoshiro256PlusPlus);

impl SeededRng {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// In whole microseconds, as times are on the wire.
    pub fn time(&mut self, range: Range<Duration>) -> Duration {
        let range = range.start.as_micros() as u64..range.end.as_micros() as u64;
        Duration::from_micros(self.0.random_range(range))
    }

    pub fn ms(&mut self, range: Range<u64>) -> Duration {
        self.time(Duration::from_millis(range.start)..Duration::from_millis(range.end))
    }
}

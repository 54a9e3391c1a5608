//! Equal stretches of time that double in length whenever there would be too many of them.

use lockstorm_model::time::Nanos;

const LIMIT: usize = 320;
/// Buckets start at the planned length over a power of two, so that its end stays on an edge.
const FIRST_DIVISOR: f64 = (1 << 20) as f64;

pub trait Bucket: Default {
    fn absorb(&mut self, next: Self);
}

pub struct Buckets<T> {
    width_ns: f64,
    all: Vec<T>,
}

impl<T: Bucket> Buckets<T> {
    pub fn new(planned: Nanos) -> Self {
        Self { width_ns: planned.max(1) as f64 / FIRST_DIVISOR, all: Vec::new() }
    }

    pub fn width_ns(&self) -> f64 {
        self.width_ns
    }

    pub fn all(&self) -> &[T] {
        &self.all
    }

    /// The bucket of a moment, counted from the first bucket's start.
    pub fn at(&mut self, moment: Nanos) -> &mut T {
        while self.index(moment) >= LIMIT {
            self.widen();
        }
        let index = self.index(moment);
        if index >= self.all.len() {
            self.all.resize_with(index + 1, T::default);
        }
        &mut self.all[index]
    }

    /// Gives each bucket that a stretch crosses, with how much of the stretch lies in it.
    pub fn spread(&mut self, from: Nanos, until: Nanos, mut add: impl FnMut(&mut T, f64)) {
        self.at(until);
        for index in self.index(from)..=self.index(until) {
            let start = index as f64 * self.width_ns;
            let inside = (until as f64).min(start + self.width_ns) - (from as f64).max(start);
            add(&mut self.all[index], inside);
        }
    }

    pub fn widen(&mut self) {
        let mut narrow = std::mem::take(&mut self.all).into_iter();
        while let Some(mut first) = narrow.next() {
            first.absorb(narrow.next().unwrap_or_default());
            self.all.push(first);
        }
        self.width_ns *= 2.0;
    }

    fn index(&self, moment: Nanos) -> usize {
        (moment as f64 / self.width_ns) as usize
    }
}

//! Picks the next value to try, from the verdicts so far.
//!
//! It scans the range first, since halving alone cannot see a gate that is not monotonic. Then it halves
//! the gap at the edge, and repeats both sides. A value that fails once has failed, so a repetition may
//! move the edge, and the halving goes on from there.

use serde::Serialize;

use super::range::Range;
use crate::result::Verdict;

/// The scan has five values, or nine if none of those passes.
const HALVINGS: usize = 2;
/// One inconclusive trial may be the machine's doing, so its value gets another.
const INCONCLUSIVE_LIMIT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Lowest,
    Highest,
}

pub struct Search {
    pub range: Range,
    pub goal: Goal,
    repeats: usize,
    /// From the end that should pass most easily towards the goal.
    tried: Vec<Tried>,
}

pub struct Tried {
    pub value: f64,
    pub verdicts: Vec<Verdict>,
}

/// The first stretch of passing values, and what lies on either side of it.
pub struct Edge<'a> {
    pub before: &'a [Tried],
    /// The last value of the stretch.
    pub passes: Option<&'a Tried>,
    pub beyond: &'a [Tried],
}

impl Tried {
    pub fn verdict(&self) -> Verdict {
        if self.count(Verdict::Fail) > 0 {
            Verdict::Fail
        } else if self.is_given_up() || self.count(Verdict::Pass) == 0 {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.verdicts.iter().filter(|&&one| one == verdict).count()
    }

    fn decided(&self) -> usize {
        self.verdicts.len() - self.count(Verdict::Inconclusive)
    }

    fn is_given_up(&self) -> bool {
        self.count(Verdict::Inconclusive) >= INCONCLUSIVE_LIMIT
    }

    fn lacks(&self, trials: usize) -> bool {
        self.decided() < trials && !self.is_given_up()
    }
}

impl Search {
    pub fn new(range: Range, goal: Goal, repeats: usize) -> Self {
        Self { range, goal, repeats, tried: Vec::new() }
    }

    pub fn next(&self) -> Option<f64> {
        let untried = |halvings| {
            self.range.scan(halvings).into_iter().find(|&value| self.place_of(value).is_err())
        };
        let undecided = self.tried.iter().find(|tried| tried.lacks(1)).map(|tried| tried.value);
        if let Some(value) = undecided.or_else(|| untried(HALVINGS)) {
            return Some(value);
        }
        let Edge { passes: Some(passes), beyond, .. } = self.edge() else {
            return untried(HALVINGS + 1);
        };
        let middle = beyond.first().and_then(|next| self.range.between(passes.value, next.value));
        let mut sides = [passes].into_iter().chain(beyond.first());
        middle.or_else(|| Some(sides.find(|side| side.lacks(self.repeats))?.value))
    }

    pub fn record(&mut self, value: f64, verdict: Verdict) {
        match self.place_of(value) {
            Ok(place) => self.tried[place].verdicts.push(verdict),
            Err(place) => self.tried.insert(place, Tried { value, verdicts: vec![verdict] }),
        }
    }

    /// How many trials of this value have passed or failed.
    pub fn decided(&self, value: f64) -> usize {
        self.place_of(value).map_or(0, |place| self.tried[place].decided())
    }

    pub fn tried(&self) -> &[Tried] {
        &self.tried
    }

    /// A pass beyond a failure may be luck, so the edge is that of the first stretch, not of the last.
    pub fn edge(&self) -> Edge<'_> {
        let passes = |tried: &&Tried| tried.verdict() == Verdict::Pass;
        let (before, rest) =
            self.tried.split_at(self.tried.iter().take_while(|one| !passes(one)).count());
        let (stretch, beyond) = rest.split_at(rest.iter().take_while(passes).count());
        Edge { before, passes: stretch.last(), beyond }
    }

    fn place_of(&self, value: f64) -> Result<usize, usize> {
        self.tried.binary_search_by(|tried| match self.goal {
            Goal::Lowest => value.total_cmp(&tried.value),
            Goal::Highest => tried.value.total_cmp(&value),
        })
    }
}

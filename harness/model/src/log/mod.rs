//! Judges a user's own log of holds, which has no waits, releases or faults in it.

mod read;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::BufRead;

use string_interner::symbol::SymbolU32;
use string_interner::{DefaultStringInterner as Interner, Symbol};

use crate::attempt::{Attempt, Change, Ending, NOT_YET, Outcome, Release};
use crate::check::Checker;
use crate::evidence::{Names, describe};
use crate::gate;
use crate::history::{HistoryError, Key};
use crate::result::{Figures, VariantResult};
use crate::scenario::Gate;
use crate::stats::{Timings, fairness};
use crate::time::{Nanos, seconds};

/// The holds of one or more files, in any order.
#[derive(Default)]
pub struct Log {
    holds: Vec<Hold>,
    keys: Interner,
    owners: Interner,
    /// The earliest entry, from which results count their stamps.
    origin: i64,
}

#[derive(Clone, Copy)]
struct Hold {
    key: SymbolU32,
    owner: SymbolU32,
    enter: i64,
    exit: i64,
    token: Option<u64>,
}

impl Log {
    pub fn read(&mut self, source: impl BufRead) -> Result<(), HistoryError> {
        read::lines(source, |line| {
            self.holds.push(Hold {
                key: self.keys.get_or_intern(line.key),
                owner: self.owners.get_or_intern(line.owner),
                enter: line.enter,
                exit: line.exit,
                token: line.token,
            });
        })
    }

    /// An overlap counts only if it is longer than `skew`, the most that two clocks may differ by.
    pub fn judge(mut self, name: String, skew: Nanos) -> VariantResult {
        self.merge_reentries();
        // A hold of no length goes before one that starts with it, since they only touch.
        self.holds
            .sort_unstable_by_key(|hold| (hold.enter, hold.exit, hold.token, hold.key, hold.owner));
        self.origin = self.holds.first().map_or(0, |hold| hold.enter);
        let checker = self.check(skew);
        let decided = gate::decide(name, &Gate::default(), &checker, self.figures(), Vec::new());
        VariantResult { evidence: describe(checker.findings(), &self), ..decided }
    }

    /// An owner's hold that begins inside another of its own is part of that one.
    fn merge_reentries(&mut self) {
        self.holds.sort_unstable_by_key(|hold| {
            (hold.key, hold.owner, hold.enter, Reverse(hold.exit), hold.token)
        });
        self.holds.dedup_by(|inner, outer| {
            let nested = (inner.key, inner.owner) == (outer.key, outer.owner)
                && (inner.enter < outer.exit || inner.enter == outer.enter);
            if nested {
                outer.exit = outer.exit.max(inner.exit);
            }
            nested
        });
    }

    fn check(&self, skew: Nanos) -> Checker {
        const ENDS: [Change; 2] =
            [Change::Exited(Ending::Finished), Change::Released(Release::Clean)];
        let mut checker = Checker::for_log(skew);
        let mut ends: BinaryHeap<Reverse<(Nanos, usize, usize)>> = BinaryHeap::new();
        for index in 0..self.holds.len() {
            let hold = self.attempt(index);
            while let Some(&Reverse((at, end, earlier))) = ends.peek()
                && at <= hold.answered
            {
                ends.pop();
                checker.change(at, ENDS[end], &self.attempt(earlier), |_| {});
            }
            checker.change(hold.answered, Change::Answered(Outcome::Acquired), &hold, |_| {});
            // By another's clock it may have ended that much sooner, or been released that much later.
            ends.push(Reverse((hold.exit.saturating_sub(skew), 0, index)));
            ends.push(Reverse((hold.exit.saturating_add(skew), 1, index)));
        }
        checker
    }

    fn attempt(&self, index: usize) -> Attempt {
        let hold = self.holds[index];
        Attempt {
            client: hold.owner.to_usize() as u32,
            key: hold.key.to_usize() as Key,
            answered: hold.enter.abs_diff(self.origin),
            lost: NOT_YET,
            exit: hold.exit.abs_diff(self.origin),
            entry: index as u64,
            token: hold.token,
            ..Attempt::default()
        }
    }

    /// A log has no waits, so a key that changes hands is the only sign that owners met.
    fn changes_of_owner(&self) -> u64 {
        let mut latest = vec![None; self.keys.len()];
        let changes_hands = |hold: &&Hold| {
            latest[hold.key.to_usize()].replace(hold.owner).is_some_and(|owner| owner != hold.owner)
        };
        self.holds.iter().filter(changes_hands).count() as u64
    }

    fn figures(&self) -> Figures {
        let (mut lengths, mut shares, mut span) =
            (Timings::default(), vec![0; self.owners.len()], 0);
        for hold in &self.holds {
            lengths.record(hold.exit.abs_diff(hold.enter));
            shares[hold.owner.to_usize()] += 1;
            span = hold.exit.abs_diff(self.origin).max(span);
        }
        let acquired = self.holds.len() as u64;
        Figures {
            duration_s: seconds(span),
            attempts: acquired,
            acquired,
            contended: self.changes_of_owner(),
            throughput: if span == 0 { 0.0 } else { acquired as f64 / seconds(span) },
            fairness: fairness(&shares),
            hold_ms: lengths.quantiles(),
            ..Figures::default()
        }
    }
}

fn resolve(interner: &Interner, number: usize) -> String {
    SymbolU32::try_from_usize(number)
        .and_then(|symbol| interner.resolve(symbol))
        .unwrap_or_default()
        .into()
}

impl Names for Log {
    fn owner(&self, attempt: &Attempt) -> String {
        resolve(&self.owners, attempt.client as usize)
    }

    fn key(&self, key: Key) -> String {
        resolve(&self.keys, key as usize)
    }

    /// As the log has it, so that it can be searched for.
    fn moment(&self, at: Nanos) -> String {
        format!("{} ns", self.origin.saturating_add_unsigned(at))
    }
}

//! What happens to a key between holds: hand-offs, and stretches in which it is stuck.

use rustc_hash::FxHashMap;

use crate::attempt::{Attempt, Change, Outcome, Release, State};
use crate::history::{Key, Note};
use crate::time::{Nanos, Window};

pub struct Keys {
    /// Only the keys that are in use or being refused.
    busy: FxHashMap<Key, Busy>,
    paused: Vec<bool>,
    contended: u64,
    stuck_max: Nanos,
}

#[derive(Default)]
struct Busy {
    holders: u32,
    /// Those of workers that are not paused.
    waiters: u32,
    releasing: u32,
    /// When the latest release returned.
    released: Nanos,
    /// Since when it has had waiters and no holder, and whether the end of a hold began that.
    unserved: Option<(Nanos, bool)>,
    /// Since when it has been refused or failed for without having a holder.
    refused_since: Option<Nanos>,
}

impl Keys {
    pub fn new(workers: usize) -> Self {
        Self {
            busy: FxHashMap::default(),
            paused: vec![false; workers],
            contended: 0,
            stuck_max: 0,
        }
    }

    /// Attempts that found their key held or asked for by another client.
    pub fn contended(&self) -> u64 {
        self.contended
    }

    pub fn stuck_max(&self) -> Nanos {
        self.stuck_max
    }

    pub fn unserved_since(&self, key: Key) -> Option<Nanos> {
        self.busy.get(&key)?.unserved.map(|(since, _)| since)
    }

    pub fn has_waiters(&self, key: Key) -> bool {
        self.busy.get(&key).is_some_and(|key| key.waiters > 0)
    }

    /// Returns the hand-off that this change completes, if it does.
    pub fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        window: Window,
    ) -> Option<Nanos> {
        let live = u32::from(!self.paused[attempt.worker]);
        let key = self.busy.entry(attempt.key).or_default();
        let mut handoff = None;
        match change {
            Change::Asked => {
                self.contended += u64::from(at >= window.from && key.holders + key.waiters > 0);
                key.waiters += live;
            }
            Change::Answered(Outcome::Acquired) => {
                key.waiters -= live;
                key.holders += 1;
                key.refused_since = None;
                let ended = key.unserved.filter(|&(_, after_hold)| after_hold && at >= window.from);
                handoff = ended.map(|(since, _)| at - since);
            }
            Change::Answered(outcome) => {
                key.waiters -= live;
                // Losing a race with another acquire or with a release is not being stuck.
                let alone = key.waiters + key.releasing == 0 && attempt.asked >= key.released;
                let is_denied = outcome == Outcome::Error || (outcome == Outcome::Refused && alone);
                if let (true, Some((since, _))) = (is_denied, key.unserved) {
                    let since = *key.refused_since.get_or_insert(since);
                    self.stuck_max = self.stuck_max.max(window.overlap(since, at));
                }
            }
            Change::Exited(_) => {
                key.holders -= 1;
                key.releasing += 1;
                key.unserved = (key.holders == 0 && key.waiters > 0).then_some((at, true));
            }
            Change::Released(release) => {
                key.releasing -= 1;
                if release == Release::Clean {
                    key.released = at;
                }
            }
            Change::Renewed { .. } | Change::Lost => {}
        }
        self.stuck_max = self.stuck_max.max(key.settle(at, window));
        if key.is_unwanted() {
            self.busy.remove(&attempt.key);
        }
        handoff
    }

    pub fn note(&mut self, at: Nanos, note: &Note, attempts: &[Attempt], window: Window) {
        let (worker, paused) = match *note {
            Note::Paused { worker } => (worker, true),
            Note::Resumed { worker } | Note::Killed { worker } => (worker, false),
            _ => return,
        };
        if std::mem::replace(&mut self.paused[worker], paused) == paused {
            return;
        }
        let waiting =
            |attempt: &&Attempt| attempt.worker == worker && attempt.state == State::Waiting;
        for attempt in attempts.iter().filter(waiting) {
            let key = self.busy.entry(attempt.key).or_default();
            key.waiters = if paused { key.waiters - 1 } else { key.waiters + 1 };
            self.stuck_max = self.stuck_max.max(key.settle(at, window));
            if key.is_unwanted() {
                self.busy.remove(&attempt.key);
            }
        }
    }
}

impl Busy {
    /// Opens or closes its unserved stretch. Returns how much of `window` a closed one took.
    fn settle(&mut self, at: Nanos, window: Window) -> Nanos {
        if self.holders == 0 && self.waiters > 0 {
            self.unserved.get_or_insert((at, false));
            return 0;
        }
        self.unserved.take().map_or(0, |(since, _)| window.overlap(since, at))
    }

    fn is_unwanted(&self) -> bool {
        self.holders + self.waiters + self.releasing == 0 && self.refused_since.is_none()
    }
}

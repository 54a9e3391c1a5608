//! Turns the notes that each shard made of its own part into those of one run.

use crate::history::{Event, Note, ShardClocks};
use crate::scenario::{Target, Variant};
use crate::time::{Nanos, nanos, show};

const MESSAGES_KEPT: usize = 20;
/// A shard may start this part of `duration` after the first.
const LATENESS_DIVISOR: Nanos = 4;

pub struct Notes<'a> {
    variant: &'a Variant,
    uncertainty: Nanos,
    /// When the first shard and the last started their load.
    starts: Option<(Nanos, Nanos)>,
    unstopped: usize,
    faults: Vec<InForce>,
    messages: Vec<String>,
    leftovers: Option<Note>,
}

/// A fault lasts from when the first shard strikes until the last has healed.
#[derive(Clone, Default)]
struct InForce {
    shards: usize,
    touched: u64,
}

impl<'a> Notes<'a> {
    pub fn new(variant: &'a Variant, fleet: &ShardClocks) -> Self {
        Self {
            variant,
            uncertainty: fleet.uncertainty_ns,
            starts: None,
            unstopped: fleet.clocks.iter().flatten().count(),
            faults: vec![InForce::default(); variant.faults.len()],
            messages: Vec::new(),
            leftovers: None,
        }
    }

    /// Takes the shards' events in order, and returns what the merged history has in each one's place.
    pub fn admit(&mut self, mut event: Event) -> Option<Event> {
        let Event::Note { at, note } = &mut event else { return Some(event) };
        self.rewrite(*at, note).then_some(event)
    }

    /// What ends the history. Only a whole fleet can tell a leak from a key that is still held.
    pub fn last(self, is_whole: bool) -> Vec<Note> {
        let spread = self.starts.map_or(0, |(first, last)| last - first);
        let is_late = spread.saturating_sub(self.uncertainty)
            > nanos(self.variant.duration) / LATENESS_DIVISOR;
        let late = is_late.then(|| Note::Inconclusive {
            text: format!(
                "The shards started {} apart, so much of the load was not shared. Raise `duration`.",
                show(spread)
            ),
        });
        [self.leftovers.filter(|_| is_whole), late, Some(Note::Ended)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Returns whether the note stays.
    fn rewrite(&mut self, at: Nanos, note: &mut Note) -> bool {
        match note {
            Note::Started => {
                let first = self.starts.map_or(at, |(first, _)| first);
                self.starts.replace((first, at)).is_none()
            }
            Note::Stopped => {
                self.unstopped = self.unstopped.saturating_sub(1);
                self.unstopped == 0
            }
            Note::FaultStarted { fault, workers, .. } if *fault < self.faults.len() => {
                if self.variant.faults[*fault].target == Target::All {
                    *workers = (0..self.variant.load.workers).collect();
                }
                self.faults[*fault].shards += 1;
                self.faults[*fault].shards == 1
            }
            Note::FaultHealed { fault, touched } if *fault < self.faults.len() => {
                let in_force = &mut self.faults[*fault];
                in_force.shards = in_force.shards.saturating_sub(1);
                in_force.touched = in_force.touched.saturating_add(*touched);
                if in_force.shards == 0 {
                    *touched = std::mem::take(&mut in_force.touched);
                }
                in_force.shards == 0
            }
            Note::Message { text } => {
                let is_new = self.messages.len() < MESSAGES_KEPT && !self.messages.contains(text);
                self.messages.extend(is_new.then(|| text.clone()));
                is_new
            }
            // It followed every shard's last release, whatever the clocks make of that.
            Note::Leftovers { .. } => {
                self.leftovers = Some(note.clone());
                false
            }
            _ => true,
        }
    }
}

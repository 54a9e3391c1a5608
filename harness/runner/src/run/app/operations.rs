//! Learns from an app's traffic which commands take, renew and release its lock, for faults on commands.

use lockstorm_model::history::{HoldEnd, HoldId, LockEvent};
use lockstorm_model::traffic::Line;
use lockstorm_proxy::Wire;

use super::reading::Request;

type Command = Vec<Vec<u8>>;

/// Of the first family of locks that is seen.
#[derive(Default)]
pub struct Operations {
    /// The start of that family's names.
    stem: String,
    /// Its open holds.
    holds: Vec<HoldId>,
    acquire: Command,
    renew: Option<Command>,
    release: Option<Command>,
    wire: Wire,
}

/// Enough for a long hold to be followed to its renewal among short ones.
const HOLDS_KEPT: usize = 256;

impl Operations {
    pub fn wire(&self) -> &Wire {
        &self.wire
    }

    /// Returns whether the wire has changed.
    pub fn learn(&mut self, event: &LockEvent, request: &Request) -> bool {
        let command =
            || Line::parse(request.line.as_bytes()).map(|line| line.arguments().collect());
        match event {
            LockEvent::Granted { hold, lock, .. } => {
                let stem = lock.family.split('*').next().unwrap_or_default();
                if self.holds.is_empty() && self.release.is_none() {
                    (self.stem, self.acquire) = (stem.into(), command().unwrap_or_default());
                }
                if stem == self.stem && self.renew.is_none() && self.holds.len() < HOLDS_KEPT {
                    self.holds.push(*hold);
                }
                return false;
            }
            LockEvent::Renewed { hold, .. }
                if self.renew.is_none() && self.holds.contains(hold) =>
            {
                self.renew = command()
            }
            LockEvent::Ended { hold, how: HoldEnd::Released | HoldEnd::Deleted } => {
                let was_followed = self.holds.extract_if(.., |own| own == hold).count() > 0;
                if !was_followed || self.release.is_some() {
                    return false;
                }
                self.release = command();
            }
            _ => return false,
        }
        let Some(release) = &self.release else { return false };
        self.wire = Wire::of_commands(&self.acquire, self.renew.as_deref(), release, &self.stem);
        true
    }
}

//! Follows a connection's subscriptions, to tell replies from what the server sends unasked.

use super::frame;

/// The three kinds of subscription, which Redis counts apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Channel,
    Pattern,
    Shard,
}

/// A command that subscribes or unsubscribes. Its confirmations carry its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    kind: Kind,
    subscribes: bool,
}

impl Change {
    pub fn named(name: &[u8]) -> Option<Self> {
        const CHANGES: [(&[u8], Kind, bool); 6] = [
            (b"subscribe", Kind::Channel, true),
            (b"unsubscribe", Kind::Channel, false),
            (b"psubscribe", Kind::Pattern, true),
            (b"punsubscribe", Kind::Pattern, false),
            (b"ssubscribe", Kind::Shard, true),
            (b"sunsubscribe", Kind::Shard, false),
        ];
        let found = CHANGES.iter().find(|(known, ..)| name.eq_ignore_ascii_case(known));
        found.map(|&(_, kind, subscribes)| Self { kind, subscribes })
    }
}

/// What a frame from the server is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The answer to the oldest command that has none.
    Reply,
    /// One channel's confirmation, with how many of its kind are subscribed now.
    Confirmation {
        change: Change,
        remaining: usize,
    },
    Message,
    /// Another push, such as an invalidation.
    Other,
}

#[derive(Default)]
pub struct Subscriptions {
    channels: usize,
    patterns: usize,
    shards: usize,
    /// RESP3 marks what is no reply. In RESP2 it is an array like any other.
    pushes: bool,
}

impl Subscriptions {
    /// `confirmation_due` says that the oldest unanswered command is a [`Change`].
    pub fn classify(&mut self, frame: &[u8], confirmation_due: bool) -> Arrival {
        let pushed = frame.starts_with(b">");
        let listening = !self.pushes && self.channels + self.patterns + self.shards > 0;
        if frame == b"+RESET\r\n" {
            *self = Self::default();
        }
        if !(pushed || listening || confirmation_due) {
            return Arrival::Reply;
        }
        let mut parts = frame::elements(frame);
        let word = parts.next().unwrap_or_default();
        match Change::named(word) {
            Some(change) => {
                self.pushes = pushed;
                let count = parts.nth(1).and_then(frame::number).unwrap_or_default();
                Arrival::Confirmation { change, remaining: self.count(change.kind, count) }
            }
            None if matches!(word, b"message" | b"smessage" | b"pmessage") => Arrival::Message,
            None if pushed => Arrival::Other,
            None => Arrival::Reply,
        }
    }

    /// A confirmation counts channels and patterns together, and shard channels alone.
    fn count(&mut self, kind: Kind, reported: usize) -> usize {
        let (own, others) = match kind {
            Kind::Channel => (&mut self.channels, self.patterns),
            Kind::Pattern => (&mut self.patterns, self.channels),
            Kind::Shard => (&mut self.shards, 0),
        };
        *own = reported.saturating_sub(others).min(u32::MAX as usize);
        *own
    }
}

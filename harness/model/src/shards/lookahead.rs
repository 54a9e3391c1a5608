//! Reads a merged history ahead of its judge, by as much as its clocks are uncertain.

use std::collections::VecDeque;
use std::io::Read;

use super::clocks::ShardOrder;
use crate::attempt::Attempts;
use crate::history::{Event, HistoryError, Note, Reader};
use crate::scenario::Load;
use crate::time::Nanos;

pub struct Lookahead {
    attempts: Attempts,
    ahead: VecDeque<Event>,
    latest: Nanos,
    is_read: bool,
}

impl Lookahead {
    pub fn new(load: &Load) -> Self {
        Self { attempts: Attempts::new(load), ahead: VecDeque::new(), latest: 0, is_read: false }
    }

    /// The next event, once `shards` has been shown all that follows it within their margin.
    pub fn next(
        &mut self,
        events: &mut Reader<impl Read>,
        shards: &mut ShardOrder,
    ) -> Result<Option<Event>, HistoryError> {
        let reach = shards.look_ahead();
        while !self.is_read
            && self.ahead.front().is_none_or(|next| self.latest - next.at() <= reach)
        {
            let event = events.next().transpose()?;
            self.is_read = event.is_none();
            // A history that was cut short ends its holds too.
            let end = self.is_read.then(|| Event::note(self.latest, Note::Ended));
            for event in event.iter().chain(&end) {
                self.latest = self.latest.max(event.at());
                if matches!(event, Event::Note { note, .. } if matches!(**note, Note::Inconclusive { .. }))
                {
                    shards.mark_incomplete();
                }
                let shown =
                    self.attempts.apply(event, |_, change, one| shards.show_ahead(change, one));
                shown.map_err(|message| events.error(message))?;
            }
            self.ahead.extend(event);
        }
        Ok(self.ahead.pop_front())
    }
}

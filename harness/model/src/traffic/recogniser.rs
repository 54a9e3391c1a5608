//! The fold from the lines of one or more servers to a history.

use std::mem;

use super::admission::{Admission, Stamped};
use super::command::Keyword;
use super::line::Line;
use super::quorum::Quorum;
use super::request::Request;
use super::tracker::{Seen, Tracker};
use crate::history::{Event, LockEvent, Note};
use crate::time::Nanos;

/// A stamp that is older than the one before by this much means that the clock was set back.
const STEP_BACK_NS: Nanos = 100_000_000;

#[derive(Clone, Default)]
pub struct Options {
    /// With any, only the keys that match one are followed.
    pub globs: Vec<String>,
    /// How many servers there are, if a lock needs a majority of them.
    pub quorum: Option<usize>,
}

pub struct Recogniser {
    servers: Vec<Server>,
    tracker: Tracker,
    quorum: Option<Quorum>,
    admission: Admission,
    /// The servers' time at stamp 0.
    origin: Option<Nanos>,
    now: Nanos,
    is_in_gap: bool,
    events: Vec<Event>,
}

#[derive(Default)]
struct Server {
    /// A script is whole only once the next request has begun.
    request: Request,
    /// Its latest stamp, unless its traffic is not being read.
    latest: Option<Nanos>,
}

impl Recogniser {
    /// `origin` is the servers' time at which the history starts. Without it, the first line tells.
    pub fn new(options: &Options, origin: Option<Nanos>) -> Self {
        Self {
            servers: Vec::new(),
            tracker: Tracker::new(&options.globs),
            quorum: options.quorum.map(Quorum::new),
            admission: Admission::default(),
            origin,
            now: 0,
            is_in_gap: false,
            events: vec![Event::note(0, Note::Started)],
        }
    }

    /// The latest stamp of the history.
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// The events since the last call, in the order of their stamps.
    pub fn events(&mut self) -> impl Iterator<Item = Event> {
        self.events.drain(..)
    }

    /// Says, before its first line, that a server has no key yet. Its first grants are then sure.
    pub fn assume_empty(&mut self, server: usize) {
        self.server(server).latest = Some(0);
    }

    /// Takes a server's next line. Servers are numbered from 0.
    pub fn read(&mut self, server: usize, line: &Line<'_>) {
        self.server(server);
        let mut words = line.words;
        let name = Keyword::of(words.next().unwrap_or_default());
        if !line.is_in_script() {
            self.begin(server, line);
        }
        let request = &mut self.servers[server].request;
        match name.get() {
            // The rest of a script that began before the traffic was read.
            _ if line.is_in_script() && request.script.is_none() => {}
            b"eval" | b"eval_ro" => request.begin_script(true, words, self.tracker.scripts()),
            b"evalsha" | b"evalsha_ro" | b"fcall" | b"fcall_ro" => {
                request.begin_script(false, words, self.tracker.scripts())
            }
            b"flushall" => self.tracker.flush(server, None, line.stamp),
            b"flushdb" => self.tracker.flush(server, Some(line.database), line.stamp),
            b"swapdb" => request.is_opaque = true,
            name => request.add(name, words, line.stamp),
        }
        if request.script.is_none() {
            self.complete(server);
        }
    }

    /// Says that the server has sent all of its latest request.
    pub fn complete(&mut self, server: usize) {
        if let Some(Server { request, .. }) = self.servers.get_mut(server) {
            self.tracker.apply(server, request);
            request.clear();
        }
        self.collect();
    }

    /// The server's traffic is no longer read. A gap lasts until [`Self::resume`].
    pub fn interrupt(&mut self, server: usize, reason: &str) {
        let latest = self.servers.get(server).and_then(|server| server.latest);
        let since = latest.map_or(self.now, |latest| self.shift(latest));
        self.close(server);
        self.begin_gap(since, reason);
    }

    /// Another server's traffic has gone unread for this long. A gap lasts until [`Self::resume`].
    pub fn miss(&mut self, unread_for: Nanos, reason: &str) {
        self.begin_gap(self.now.saturating_sub(unread_for), reason);
    }

    fn begin_gap(&mut self, since: Nanos, reason: &str) {
        if !mem::replace(&mut self.is_in_gap, true) {
            self.note(Note::GapBegan { since, reason: reason.into() });
        }
    }

    /// Every server's traffic is read again.
    pub fn resume(&mut self) {
        if mem::take(&mut self.is_in_gap) {
            self.note(Note::GapEnded);
        }
    }

    #[cfg(test)]
    pub(super) fn keys(&self) -> usize {
        self.tracker.keys.table.len()
    }

    pub fn is_in_gap(&self) -> bool {
        self.is_in_gap
    }

    /// Lets time pass, for a stretch in which no server gives its own.
    pub fn wait_until(&mut self, now: Nanos) {
        self.now = self.now.max(now);
    }

    /// Ends the history.
    pub fn finish(&mut self) {
        for server in 0..self.servers.len() {
            self.complete(server);
            self.close(server);
        }
        self.resume();
        if self.tracker.forgotten > 0 {
            self.note(Note::Forgotten { holds: self.tracker.forgotten });
        }
        self.note(Note::Ended);
    }

    fn server(&mut self, server: usize) -> &mut Server {
        if self.servers.len() <= server {
            self.servers.resize_with(server + 1, Server::default);
        }
        &mut self.servers[server]
    }

    fn begin(&mut self, server: usize, line: &Line<'_>) {
        if self.servers[server].request.script.is_some() {
            self.complete(server);
        }
        if self.servers[server].latest.is_some_and(|latest| line.stamp + STEP_BACK_NS < latest) {
            let was_in_gap = self.is_in_gap;
            self.interrupt(server, "the server's clock went back");
            if !was_in_gap {
                self.resume();
            }
        }
        if self.servers[server].latest.replace(line.stamp).is_none() {
            self.tracker.open(server, line.stamp);
        }
        self.origin.get_or_insert(line.stamp.saturating_sub(self.now));
        self.wait_until(self.shift(line.stamp));
        self.tracker.advance(server, line.stamp);
        self.servers[server].request.begin(line);
    }

    /// A script that may have been cut short is dropped: a missing write would look like a lost lock.
    fn close(&mut self, server: usize) {
        let Some(Server { request, latest }) = self.servers.get_mut(server) else { return };
        request.clear();
        if let Some(latest) = latest.take() {
            self.tracker.forget_all(server, latest);
        }
        self.collect();
    }

    fn collect(&mut self) {
        let mut seen = mem::take(self.tracker.seen());
        for one in seen.drain(..) {
            match one {
                Seen::Lock(family) => {
                    self.admission.admit(family).into_iter().for_each(|one| self.record(one))
                }
                Seen::LockEvent { family, owner, at, event } => {
                    let event = match &mut self.quorum {
                        Some(quorum) => quorum.combine(owner, at, event),
                        None => Some(event),
                    };
                    if let Some(one) = event.and_then(|it| self.admission.pass(family, (at, it))) {
                        self.record(one);
                    }
                }
            }
        }
        *self.tracker.seen() = seen;
    }

    fn record(&mut self, (at, mut event): Stamped) {
        let shift = |stamp| self.shift(stamp);
        if let LockEvent::Returned(returned) = &mut event {
            (returned.granted, returned.ended) = (shift(returned.granted), shift(returned.ended));
            returned.successor.iter_mut().for_each(|(_, at)| *at = shift(*at));
        }
        self.note(Note::Lock { when: shift(at), event });
    }

    /// From a server's clock to the history's.
    fn shift(&self, stamp: Nanos) -> Nanos {
        stamp.saturating_sub(self.origin.unwrap_or(stamp))
    }

    fn note(&mut self, note: Note) {
        self.events.push(Event::note(self.now, note));
    }
}

//! Builds histories by hand. Stamps are in milliseconds, and each worker has one client by default.

use lockstorm_model::history::{
    DriverInfo, Event, FORMAT, Header, Merge, Note, ServerChange, Step,
};
use lockstorm_model::invariant::Invariant;
use lockstorm_model::judge::{Judge, Observer};
use lockstorm_model::result::VariantResult;

pub const WORKERS: usize = 5;
pub const MILLISECOND: u64 = 1_000_000;

#[derive(Clone, Debug)]
pub struct History {
    settings: String,
    /// The worker whose driver declares tokens.
    gives_tokens: Option<usize>,
    /// One for each worker, then the harness's own.
    streams: Vec<Vec<Event>>,
}

impl History {
    /// `settings` are lines of a scenario.
    pub fn new(settings: &str) -> Self {
        Self::with_clients(1, settings)
    }

    /// With this many in each worker. Only the first five clients can act.
    pub fn with_clients(clients: usize, settings: &str) -> Self {
        let settings = format!(
            "duration = '100s'\nload = {{ workers = {WORKERS}, clients = {clients} }}\n{settings}"
        );
        Self { settings, gives_tokens: None, streams: vec![Vec::new(); WORKERS + 1] }
            .note(0, Note::Started)
    }

    pub fn step(mut self, client: u32, at: u64, step: Step) -> Self {
        self.streams[client as usize].push(Event::Step { at: at * MILLISECOND, client, step });
        self
    }

    pub fn note(mut self, at: u64, note: Note) -> Self {
        self.streams[WORKERS].push(Event::note(at * MILLISECOND, note));
        self
    }

    pub fn ask(self, client: u32, at: u64) -> Self {
        self.step(client, at, Step::Ask { key: 0, due: None })
    }

    /// Asks for key 0 and enters it at once.
    pub fn enter(self, client: u32, at: u64, token: u64) -> Self {
        self.ask(client, at).step(client, at, Step::Enter { token: Some(token) })
    }

    /// Exits and releases at once.
    pub fn exit(self, client: u32, at: u64) -> Self {
        self.step(client, at, Step::Exit).step(client, at, Step::Released)
    }

    pub fn hold(self, client: u32, enter: u64, exit: u64, token: u64) -> Self {
        self.enter(client, enter, token).exit(client, exit)
    }

    /// Two clients want another key at once, and give up, so that exclusion counts as tested.
    pub fn contested(self) -> Self {
        let wanted = |history: Self, client| {
            history.step(client, 0, Step::Ask { key: 99, due: None }).step(
                client,
                1,
                Step::Cancelled,
            )
        };
        [3, 4].into_iter().fold(self, wanted)
    }

    /// Without workers, it strikes node 0.
    pub fn fault(self, fault: usize, workers: &[usize], from: u64, until: u64) -> Self {
        let nodes = if workers.is_empty() { vec![0] } else { Vec::new() };
        self.note(from, Note::FaultStarted { fault, workers: workers.into(), nodes })
            .note(until, Note::FaultHealed { fault, touched: 1 })
    }

    /// Something that the monitor saw node 0, a primary, do in the 10 ms up to `at`.
    pub fn server(self, at: u64, change: ServerChange) -> Self {
        self.node(0, at, change)
    }

    pub fn node(self, node: usize, at: u64, change: ServerChange) -> Self {
        let (since, until) = (at.saturating_sub(10), at * MILLISECOND);
        let is_primary = change != ServerChange::Demoted;
        self.note(
            since,
            Note::Server { node, since: since * MILLISECOND, until, is_primary, change },
        )
    }

    pub fn pause(self, worker: usize, from: u64, until: u64) -> Self {
        self.note(from, Note::Paused { worker }).note(until, Note::Resumed { worker })
    }

    pub fn silence(self, worker: usize, from: u64, until: u64) -> Self {
        self.note(from, Note::Silent { worker, until: until * MILLISECOND })
    }

    pub fn declaring_tokens(self, worker: usize) -> Self {
        Self { gives_tokens: Some(worker), ..self }
    }

    pub fn header(&self) -> Header {
        let driver = |worker| DriverInfo {
            name: "test".into(),
            version: "0".into(),
            tokens: self.gives_tokens == Some(worker),
        };
        Header {
            format: FORMAT,
            lockstorm: "0".into(),
            scenario: "test".into(),
            description: String::new(),
            variant: self.settings.clone(),
            started_unix_ms: 0,
            server: String::new(),
            drivers: (0..WORKERS).map(driver).collect(),
            monitored: true,
            part: None,
            fleet: None,
        }
    }

    /// In order, and ended.
    pub fn events(&self) -> Vec<Event> {
        let mut merge = Merge::new(self.streams.len());
        for (stream, events) in self.streams.iter().enumerate() {
            let mut events = events.clone();
            events.sort_by_key(Event::at);
            events.into_iter().for_each(|event| merge.push(stream, event));
            merge.promise(stream, u64::MAX);
        }
        let mut events: Vec<Event> = merge.settled().collect();
        events.push(Event::note(events.last().unwrap().at() + MILLISECOND, Note::Ended));
        events
    }

    pub fn judge(&self) -> VariantResult {
        self.judge_with(self.header())
    }

    pub fn judge_with(&self, header: Header) -> VariantResult {
        self.observed(header, &mut ())
    }

    pub fn observed(&self, header: Header, observer: &mut impl Observer) -> VariantResult {
        let mut judge = Judge::new(header).unwrap();
        self.events().iter().for_each(|event| judge.observe(event, observer).unwrap());
        judge.result()
    }

    pub fn count(&self, invariant: Invariant) -> u64 {
        self.judge().violations.get(&invariant).copied().unwrap_or(0)
    }
}

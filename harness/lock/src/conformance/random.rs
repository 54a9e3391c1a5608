//! The same random requests to both subjects, which must never differ.

use std::collections::BTreeMap;
use std::time::Duration;

use super::real::Real;
use super::simulated::Simulated;
use super::support::ms;
use super::{CLIENTS, REDISSON_OWNER, START, Subject};
use crate::protocol::simulation::rng::SeededRng;
use crate::protocol::simulation::server::{
    LOCKS, Message, REDISSON, Sender, ServerTime, Subscribers, owner,
};
use crate::protocol::{Operation, QueueTerms, Reply, Request};

const SEEDS: u64 = 3;
const STEPS: usize = 1000;
const MICROSECOND: Duration = Duration::from_micros(1);
/// The scripts' constants and the terms below are among these, so that both sides of each limit are met.
const PAUSES_MS: [u64; 12] = [0, 0, 1, 5, 5, 10, 10, 25, 100, 1000, 2000, 2000];

struct Comparison {
    subjects: [Box<dyn Subject>; 2],
    rng: SeededRng,
    settings: Sender,
    now: ServerTime,
    /// Each client uses its latest claim and the one before.
    claims: [u64; CLIENTS],
    last_release: Option<(usize, usize, Request)>,
    seen: BTreeMap<&'static str, usize>,
}

impl Comparison {
    fn both(&mut self, change: impl Fn(&mut dyn Subject)) {
        self.subjects.iter_mut().for_each(|subject| change(&mut **subject));
    }

    fn step(&mut self, place: &str) {
        match self.rng.below(100) {
            0..20 => self.move_clock(),
            20..23 => self.change_subscribers(),
            23 => {
                let (lock, owner) = (self.rng.below(LOCKS), self.rng.pick(&[REDISSON_OWNER, ""]));
                self.both(|subject| subject.set_key(lock, owner, Some(ms(100))));
            }
            24..28 => self.claims[self.rng.below(CLIENTS)] += 1,
            _ => self.call(place),
        }
        for lock in 0..LOCKS {
            let [real, simulated] = self.subjects.each_mut().map(|subject| subject.snapshot(lock));
            assert_eq!(real, simulated, "{place}");
        }
    }

    fn move_clock(&mut self) {
        self.now = match self.rng.below(40) {
            0 => self.now - self.rng.ms(0..200),
            1 => self.now + self.rng.pick(&[ms(32_000), ms(121_000)]),
            2..6 => self.now + MICROSECOND,
            _ => self.now + ms(self.rng.pick(&PAUSES_MS)),
        };
        let now = self.now;
        self.both(|subject| subject.set_clock(now));
    }

    fn change_subscribers(&mut self) {
        let subscribers = Subscribers {
            inboxes: (0..CLIENTS).filter(|_| self.rng.percent(85)).collect(),
            listeners: (0..CLIENTS).chain([REDISSON]).filter(|_| self.rng.percent(30)).collect(),
        };
        self.both(|subject| subject.set_subscribers(&subscribers));
    }

    fn call(&mut self, place: &str) {
        let (client, requests) = self.requests();
        let sender = Sender { client, is_replicated: self.rng.percent(15), ..self.settings };
        let [real, simulated] =
            self.subjects.each_mut().map(|subject| subject.call(sender, &requests));
        assert_eq!(real, simulated, "{place}: {sender:?} sent {requests:?}");

        let (replies, deliveries) = real;
        let replies = requests.iter().zip(replies).map(|((_, request), reply)| {
            match (&request.operation, reply) {
                (_, Reply::Granted { .. }) => "a grant",
                (_, Reply::Busy { free_in: None, .. }) => "a withdrawn claim",
                (_, Reply::Busy { announced: true, .. }) => "a foreign holder or turn",
                (Operation::Release { resent: true, .. }, Reply::Held(true)) => "a good resend",
                (Operation::Renew { .. }, Reply::Held(true)) => "a renewal",
                (Operation::Confirm { .. }, Reply::Held(true)) => "a confirmation",
                (Operation::Force { .. }, Reply::Held(true)) => "a forced release",
                _ => "another reply",
            }
        });
        let messages = deliveries.iter().map(|delivery| match delivery.message {
            Message::Wake => "a wake-up",
            Message::Handed { .. } => "an outright grant",
            Message::Announcement => "an announcement",
        });
        replies.chain(messages).for_each(|kind| *self.seen.entry(kind).or_default() += 1);
    }

    /// One call's requests. Half of the calls are the holder's, or few would find anything to do.
    fn requests(&mut self) -> (usize, Vec<(usize, Request)>) {
        if let Some((client, lock, mut request)) = self.last_release.take()
            && let Operation::Release { resent, .. } = &mut request.operation
            && self.rng.percent(25)
        {
            *resent = true;
            return (client, vec![(lock, request)]);
        }
        let (mut lock, kind) = (usize::from(self.rng.percent(20)), self.rng.below(100));
        let holder = self.subjects[1].snapshot(lock).owner;
        let mut claims =
            (0..CLIENTS).flat_map(|c| (1..=self.claims[c]).map(move |claim| (c, claim)));
        let holding = claims.find(|&(client, claim)| Some(owner(client, claim)) == holder);
        let anyone = self.rng.below(CLIENTS);
        let is_holders = self.rng.percent(if kind < 55 { 10 } else { 75 });
        let (client, mut claim) =
            holding.filter(|_| is_holders).unwrap_or((anyone, self.claims[anyone]));

        let mut requests = Vec::new();
        for _ in 0..self.rng.pick(&[1, 1, 1, 2, 3]) {
            let operation = self.operation(kind, holder.as_deref());
            let request = Request { claim, sent: self.client_time(), operation };
            self.last_release = Some((client, lock, request.clone()));
            requests.push((lock, request));
            (lock, claim) = (self.rng.below(LOCKS), self.claims[client] - self.rng.pick(&[0, 1]));
        }
        (client, requests)
    }

    fn operation(&mut self, kind: usize, holder: Option<&str>) -> Operation {
        let (page, rng) = (self.client_time().as_secs(), &mut self.rng);
        let ttl = ms(rng.pick(&[10, 100, 2000, 3_600_000, 3_600_000]));
        match kind {
            0..55 => {
                let terms = QueueTerms {
                    waited: ms(rng.pick(&PAUSES_MS)),
                    ready_for: ms(rng.pick(&[10, 10, 25])),
                    silent_after: ms(rng.pick(&[100, 2000, 9000])),
                    is_idle: rng.percent(10),
                };
                let queue = (!self.settings.is_quorum && rng.percent(85)).then_some(terms);
                Operation::Acquire { ttl, tokens: rng.pick(&[1, 1, 4, 256]), queue, ahead: false }
            }
            55..85 => {
                let (entered, withdraws) = (rng.percent(70), rng.percent(6));
                Operation::Release { entered, page, withdraws, resent: rng.percent(15) }
            }
            85..90 => Operation::Renew { ttl },
            90..94 => {
                let last_token = (self.now + rng.ms(0..20) - ms(10)).as_micros() as u64;
                Operation::Confirm { ttl, last_token }
            }
            94..96 => Operation::Verify,
            96..98 => Operation::Inspect,
            _ => {
                let owner = holder.filter(|owner| !owner.is_empty()).unwrap_or(REDISSON_OWNER);
                Operation::Force { owner: owner.into() }
            }
        }
    }

    fn client_time(&self) -> Duration {
        self.now.saturating_sub(START)
    }
}

/// Compares, and checks that each kind of reply or message but the `impossible` came often.
fn compare(settings: Sender, impossible: &[&str]) {
    let mut seen = BTreeMap::new();
    for seed in 0..SEEDS {
        let mut comparison = Comparison {
            subjects: [Box::new(Real::start(settings.is_quorum)), Box::<Simulated>::default()],
            rng: SeededRng::new(seed),
            settings,
            now: START,
            claims: [2; CLIENTS],
            last_release: None,
            seen,
        };
        comparison.move_clock();
        comparison.change_subscribers();
        (0..STEPS).for_each(|step| comparison.step(&format!("seed {seed}, step {step}")));
        seen = comparison.seen;
    }
    seen.retain(|_, count| *count >= 10);
    assert_eq!(seen.len() + impossible.len(), 11, "the requests are too tame: {seen:?}");
}

#[test]
fn the_simulated_server_answers_as_a_lone_server_does() {
    compare(Sender::default(), &[]);
}

#[test]
fn the_simulated_server_answers_as_one_with_a_shared_counter_does() {
    compare(Sender { shares_counter: true, ..Sender::default() }, &[]);
}

#[test]
fn the_simulated_server_answers_as_a_node_of_a_quorum_does() {
    compare(Sender { is_quorum: true, ..Sender::default() }, &["a wake-up", "an outright grant"]);
}

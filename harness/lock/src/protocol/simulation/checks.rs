//! The promises. Each check panics with the one that was broken.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::callers::{Caller, Stage};
use super::client::ATTEMPT_TIMEOUT;
use super::ms;
use super::server::{client_id, owner};
use super::world::World;
use crate::Error;
use crate::protocol::{CallerId, Effect, Operation, Request, Time};

/// What a waiter that is frozen, cut off or unpolled may cost the others.
const WAITER_COST_MAX: Duration = ms(2000);
/// For how long a key may be kept that no caller is inside of. An offer is the longest.
const UNUSED_MAX: Duration = ms(2500);
/// Redis cannot tell apart waits that began closer together than a request may take to reach it.
const ORDER_MARGIN: Duration = ms(10);
/// For how long a grant may be handed off locally, and so by how much it may exceed a ttl.
const LOCAL_HAND_OFF_MAX: Duration = ms(50);
/// How late the engine may be.
const LATENESS: Duration = ms(1);

#[derive(Default)]
pub(super) struct Checks {
    /// Until then a fault may keep clients from the servers, so that nothing is expected of them.
    pub outage_until: Time,
    /// Until then no grant can be replicated.
    pub stall_until: Time,
    /// Releases and extensions that have yet to return. A release has the owner that it held under.
    pub unsettled: BTreeMap<CallerId, Option<String>>,
    /// When a waiter of each client last gave up.
    pub gave_up_at: BTreeMap<usize, Time>,
    last_token: u64,
    /// The last entry's owner, and when the first caller entered under it.
    last_grant: Option<(String, Time)>,
    released: BTreeSet<(usize, u64)>,
    /// Since when a caller has waited with nobody inside.
    gap_since: Option<Time>,
    /// The clients and the callers that could not have entered during that time.
    absent: (BTreeSet<usize>, BTreeSet<CallerId>),
    /// For each node, the owner of a key that no caller is inside of, and since when.
    unused: BTreeMap<usize, (String, Time)>,
}

impl World<'_> {
    pub fn check_effect(&mut self, client: usize, effect: &Effect) {
        match effect {
            Effect::Send(request) => self.check_request(client, request),
            &Effect::Enter { caller, token, valid_until } => {
                assert!(
                    std::mem::replace(&mut self.checks.last_token, token) < token,
                    "tokens do not rise"
                );
                assert!(valid_until > self.now, "a caller enters on a lease that is over");
                self.check_entry(caller);
            }
            Effect::Refuse { caller, .. } => {
                let deadline = self.callers[caller].waiter.deadline;
                assert!(deadline.is_some_and(|time| time <= self.now), "a wait is cut short");
                self.checks.gave_up_at.insert(client, self.now);
            }
            Effect::Renewed { caller, .. } => {
                let hold = self.callers[caller].hold.as_ref();
                let is_held = hold.is_some_and(|hold| !hold.is_lost && self.now < hold.valid_until);
                assert!(is_held, "a loss is taken back");
            }
            Effect::Lost { caller } => {
                let was_inside =
                    self.callers.get(caller).is_some_and(|one| one.stage == Stage::Inside);
                assert!(self.scenario.may_lose_holds || !was_inside, "a hold is lost");
            }
            Effect::Settle { call, outcome } => {
                match self.checks.unsettled.remove(call).expect("a call returns twice") {
                    Some(owner) if outcome.is_ok() => self.check_release(client, &owner),
                    Some(_) => {
                        // The hold may have had a bare majority, of which a node is now away.
                        let may_be_lost = self.scenario.may_lose_holds
                            || self.nodes.deciders().len() > 1 && !self.scenario.faults.is_empty();
                        assert!(may_be_lost || *outcome != Err(Error::Lost), "a loss is made up");
                        self.saw("failed releases");
                    }
                    None => self.saw("extensions"),
                }
            }
            _ => {}
        }
    }

    fn check_request(&mut self, client: usize, request: &Request) {
        if let Operation::Release { .. } = request.operation {
            self.checks.released.insert((client, request.claim));
            return;
        }
        assert!(
            !self.checks.released.contains(&(client, request.claim)),
            "a claim outlives its release"
        );
        if let Operation::Renew { .. } = request.operation {
            let owner = owner(client, request.claim);
            let mut holds = self.callers.values().filter_map(|caller| caller.hold.as_ref());
            assert!(
                holds.any(|hold| hold.owner == owner && !hold.is_lost),
                "a key is renewed for nobody"
            );
        }
    }

    fn check_entry(&mut self, id: CallerId) {
        let (now, caller) = (self.now, &self.callers[&id]);
        assert_eq!(caller.stage, Stage::Waiting, "only a waiter is given the lock");
        let (owner, left) = self.nodes.key(now).expect("a caller enters on no key");
        assert!(owner.starts_with(&client_id(caller.client)), "a caller enters on {owner}'s key");

        let ttl = caller.waiter.ttl();
        let on_the_link = 2 * self.clients[caller.client].round_trip.max(ms(2));
        assert!(left + (ttl / 10).min(ms(250)) + on_the_link >= ttl, "{left:?} is left of {ttl:?}");
        assert!(
            left <= ttl + LOCAL_HAND_OFF_MAX + ms(1),
            "a caller that asks for {ttl:?} inherits {left:?}"
        );

        let shared_since = self.checks.last_grant.as_ref().filter(|(last, _)| last == owner);
        let shared_since = shared_since.map(|(_, since)| *since);
        if let Some(since) = shared_since {
            assert!(
                now <= since + LOCAL_HAND_OFF_MAX && left >= ttl,
                "a grant is handed off locally for too long"
            );
        }
        let is_overtaken = |other: &&Caller| {
            let margin = if other.client == caller.client { ms(0) } else { ORDER_MARGIN };
            other.stage == Stage::Waiting && other.waiter.since + margin < caller.waiter.since
        };
        let overtaken: Vec<_> = self.callers.values().filter(is_overtaken).collect();
        assert!(
            overtaken.iter().all(|other| other.client != caller.client),
            "a local caller is overtaken"
        );
        let overtakes = !overtaken.is_empty();
        // The place of a caller that has only just given up may have been served meanwhile.
        let gave_up_at = self.checks.gave_up_at.get(&caller.client);
        let is_excused = gave_up_at.is_some_and(|time| now < *time + ORDER_MARGIN);
        if self.scenario.is_ordered && overtakes && !is_excused {
            let was_waiting = shared_since.is_some_and(|since| caller.waiter.since <= since);
            assert!(was_waiting, "{caller:?} overtakes {overtaken:?}");
        }

        self.checks.last_grant = Some((owner.into(), shared_since.unwrap_or(now)));
        let has_rivals = self.callers.values().any(|other| other.client != caller.client);
        let is_unreplicated = self.clients[caller.client].links[0].replicas.is_unreplicated(now);
        let is_split = self.nodes.all.iter().any(|node| node.is_cut_off || node.is_down);
        let kinds = [
            (true, "entries"),
            (has_rivals, "contended entries"),
            (shared_since.is_some(), "local hand-offs"),
            (overtakes, "overtakings"),
            (is_unreplicated, "entries without a replica"),
            (is_split, "entries with a node away"),
        ];
        kinds.into_iter().filter(|(is_so, _)| *is_so).for_each(|(_, kind)| self.saw(kind));
    }

    fn check_release(&mut self, client: usize, owner: &str) {
        self.saw("releases");
        let is_passed_on =
            self.callers.values().flat_map(|one| &one.hold).any(|hold| hold.owner == owner);
        // A client that is cut off with its primary can only know of that one.
        let key = match self.clients[client].links[..] {
            [ref link] if self.now < self.checks.outage_until => {
                self.nodes.all[link.named].key(self.now)
            }
            _ => self.nodes.key(self.now),
        };
        assert!(
            is_passed_on || key.is_none_or(|key| key.0 != owner),
            "a released lock is still taken"
        );
    }

    /// To be called before and after each event.
    pub fn check_state(&mut self) {
        let now = self.now;
        let mut holders = 0;
        for caller in self.callers.values() {
            let is_running = self.clients[caller.client].frozen.is_none();
            let is_due = |time| {
                is_running && now > self.clients[caller.client].thawed_at.max(time) + LATENESS
            };
            match &caller.hold {
                Some(hold) if hold.is_lost => {}
                Some(hold) if now < hold.valid_until => {
                    holders += 1;
                    let left =
                        self.nodes.key(now).filter(|key| key.0 == hold.owner).map(|key| key.1);
                    let needed = hold.valid_until - now + caller.waiter.ttl() / 10;
                    assert!(
                        left >= Some(needed),
                        "{caller:?} is not warned, and its key has {left:?}"
                    );
                }
                Some(hold) => assert!(!is_due(hold.valid_until), "the loss signal is late"),
                None if caller.stage == Stage::Waiting => {
                    let attempt_ends = caller.joined_at.max(self.clients[caller.client].thawed_at)
                        + ATTEMPT_TIMEOUT;
                    let limit = caller.waiter.deadline.map(|deadline| deadline.max(attempt_ends));
                    assert!(!limit.is_some_and(is_due), "a wait outlasts its limit");
                }
                None => {}
            }
        }
        assert!(holders <= 1, "two callers hold the lock unwarned");
        self.check_gap();
        self.check_unused_keys();
    }

    /// The owner of the caller that is inside, until the time that it was warned of has run out.
    fn owners_in_use(&self) -> impl Iterator<Item = &str> {
        self.callers.values().filter(|caller| caller.stage == Stage::Inside).filter_map(|caller| {
            let hold = caller.hold.as_ref()?;
            (self.now < hold.valid_until + caller.waiter.ttl() / 8).then_some(hold.owner.as_str())
        })
    }

    fn check_gap(&mut self) {
        let now = self.now;
        let could_enter = |caller: &Caller| {
            caller.stage != Stage::Inside
                && caller.polled_from <= now
                && self.clients[caller.client].is_sound(now)
        };
        let is_gap = now >= self.checks.outage_until.max(self.checks.stall_until)
            && self.owners_in_use().next().is_none()
            && self.callers.values().any(could_enter);
        let Checks { gap_since, absent: (clients, callers), .. } = &mut self.checks;
        if !is_gap {
            let has_cost = gap_since.take().is_some_and(|since| now > since + ms(500));
            let was_absent = !std::mem::take(clients).is_empty();
            callers.clear();
            if has_cost && was_absent {
                self.saw("offers that ran out");
            }
            return;
        }
        clients
            .extend((0..self.clients.len()).filter(|client| !self.clients[*client].is_sound(now)));
        callers
            .extend(self.callers.iter().filter(|(_, one)| one.polled_from > now).map(|(id, _)| id));
        let absent = (clients.len() + callers.len()) as u32;
        let (gap, limit) = (
            now - *gap_since.get_or_insert(now),
            self.scenario.gap_max.max(WAITER_COST_MAX * absent),
        );
        assert!(gap <= limit, "nobody has entered for {gap:?}");
    }

    fn check_unused_keys(&mut self) {
        let now = self.now;
        for (place, node) in self.nodes.deciders().iter().enumerate() {
            let is_watched = now >= self.checks.outage_until && !node.is_down && !node.is_cut_off;
            let owner = node.key(now).filter(|_| is_watched).map(|key| key.0);
            match (
                owner.filter(|owner| self.owners_in_use().all(|used| used != *owner)),
                self.checks.unused.get(&place),
            ) {
                (Some(owner), Some((known, since))) if owner == known => {
                    assert!(now <= *since + UNUSED_MAX, "{owner} keeps a key that nobody enters");
                }
                (Some(owner), _) => drop(self.checks.unused.insert(place, (owner.into(), now))),
                (None, _) => drop(self.checks.unused.remove(&place)),
            }
        }
    }

    pub fn check_end(&self) {
        assert!(self.checks.unsettled.is_empty(), "a release or an extension never returns");
        assert!(
            !self.clients.iter().any(|client| client.remembers_ballots()),
            "a ballot is never forgotten"
        );
        for node in self.nodes.deciders() {
            assert_eq!(node.key(self.now), None, "the lock is left taken");
        }
    }
}

//! Seats, a server and a network that delays, reorders and loses. It panics at a broken promise.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::server::{Owner, Server};
use crate::protocol::{
    CallerId, Context, Effect, Grant, Operation, Reply, Request, Seat, Time, Waiter,
};
use crate::{Error, Options};

pub(super) const CLIENTS: usize = 3;
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(175);

/// Numbers pick among whatever there is at the time.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Join {
        client: usize,
        options: Options,
        wait: Option<Duration>,
    },
    Leave {
        pick: usize,
        awaited: bool,
    },
    Extend {
        pick: usize,
    },
    Deliver {
        pick: usize,
    },
    /// Its sender hears of a failure. A request that `lingers` arrives all the same, later.
    Break {
        pick: usize,
        lingers: bool,
    },
    Disconnect {
        client: usize,
    },
    Pass(Duration),
}

enum Packet {
    Request { client: usize, request: Request, is_awaited: bool },
    Reply { client: usize, request: Request, reply: Reply },
    Handed(Owner, Grant),
    Recall { client: usize },
}

struct Client {
    seat: Seat,
    context: Context,
    due: Option<Time>,
}

struct Caller {
    client: usize,
    waiter: Waiter,
    /// The claim that it entered under.
    entered: Option<Owner>,
    /// Until when it has been told that it holds the lock, unless it has had the loss signal.
    valid_until: Option<Time>,
}

pub(super) struct World {
    now: Time,
    server: Server,
    clients: Vec<Client>,
    network: Vec<Packet>,
    callers: BTreeMap<CallerId, Caller>,
    /// Releases and extensions that have yet to return. A release has the claim that it held under.
    unsettled: BTreeMap<CallerId, Option<Owner>>,
    /// Claims under which a release has returned `Ok`, in the turn at hand.
    returned: Vec<Owner>,
    /// Claims whose release has been sent.
    pub parted: BTreeSet<Owner>,
    last_id: CallerId,
    last_token: u64,
    pub entries: usize,
    pub losses: usize,
    pub lingers: usize,
    pub last_outcome: Option<Result<(), Error>>,
}

impl World {
    pub fn new(has_replicas: bool) -> Self {
        let client = |_| Client {
            seat: Seat::default(),
            context: Context::new(ATTEMPT_TIMEOUT, true),
            due: None,
        };
        let mut server = Server::default();
        server.has_replicas = has_replicas;
        Self {
            now: Time::ZERO,
            server,
            clients: (0..CLIENTS).map(client).collect(),
            network: Vec::new(),
            callers: BTreeMap::new(),
            unsettled: BTreeMap::new(),
            returned: Vec::new(),
            parted: BTreeSet::new(),
            last_id: 0,
            last_token: 0,
            entries: 0,
            losses: 0,
            lingers: 0,
            last_outcome: None,
        }
    }

    pub fn step(&mut self, step: Step) {
        self.last_id += 1;
        let id = self.last_id;
        let picked = |pick: usize| {
            self.callers.iter().cycle().nth(pick).map(|(id, caller)| (*id, caller.client))
        };
        match step {
            Step::Join { client, options, wait } => {
                let waiter = Waiter {
                    caller: id,
                    options,
                    since: self.now,
                    deadline: wait.map(|wait| self.now + wait),
                };
                self.callers
                    .insert(id, Caller { client, waiter, entered: None, valid_until: None });
                self.tell(client, |seat, _| seat.join(waiter));
            }
            Step::Leave { pick, awaited } => {
                picked(pick).into_iter().for_each(|(caller, _)| self.leave(caller, awaited))
            }
            Step::Extend { pick } => {
                if let Some((caller, client)) = picked(pick) {
                    self.unsettled.insert(id, None);
                    self.tell(client, |seat, context| {
                        seat.extend(context, caller, id, Duration::from_secs(2))
                    });
                }
            }
            Step::Deliver { .. } | Step::Break { .. } if self.network.is_empty() => {}
            Step::Deliver { pick } => self.deliver(pick % self.network.len()),
            Step::Break { pick, lingers } => self.spoil(pick % self.network.len(), lingers),
            Step::Disconnect { client } => {
                self.tell(client, |seat, context| seat.disconnected(context))
            }
            Step::Pass(time) => self.pass(time),
        }
        self.check();
    }

    /// On a sound network, every caller that is left gets the lock and gives it back.
    pub fn serve_everyone(&mut self) {
        for _ in 0..10_000 {
            self.flush();
            let entered =
                self.callers.iter().find(|(_, caller)| caller.entered.is_some()).map(|(id, _)| *id);
            match entered {
                Some(caller) => self.leave(caller, true),
                None if self.clients.iter().all(|client| client.seat.is_idle()) => break,
                None => self.pass(Duration::from_millis(20)),
            }
            self.check();
        }
        assert!(self.callers.is_empty(), "a waiter is never served");
        assert!(
            self.clients.iter().all(|client| client.seat.is_idle()),
            "a seat is never forgotten"
        );
        assert!(self.unsettled.is_empty(), "a release or an extension never returns");
        assert_eq!(self.server.owner(self.now), None, "the lock is orphaned");
    }

    /// As if the client's callers had always come straight back.
    pub fn trust(&mut self, client: usize) {
        self.clients[client].context.returns = u8::MAX;
    }

    /// Time goes by, and nobody is polled.
    pub fn freeze(&mut self, time: Duration) {
        self.now += time;
    }

    /// The pick of the first caller that has entered.
    pub fn holder(&self) -> Option<usize> {
        self.callers.values().position(|caller| caller.entered.is_some())
    }

    /// Delivers everything up to the next recall, which is the callers' turn.
    pub fn flush_until_recall(&mut self) {
        while !matches!(self.network.first(), None | Some(Packet::Recall { .. })) {
            self.deliver(0);
        }
    }

    pub fn flush(&mut self) {
        for _ in 0..10_000 {
            if self.network.is_empty() {
                return;
            }
            self.deliver(0);
            self.check();
        }
        panic!("the seats talk without end");
    }

    fn leave(&mut self, caller: CallerId, awaited: bool) {
        let Caller { client, entered, .. } = self.callers.remove(&caller).expect("it was picked");
        self.unsettled.extend(awaited.then_some((caller, entered)));
        self.tell(client, |seat, context| seat.leave(context, caller, awaited));
    }

    fn deliver(&mut self, index: usize) {
        match self.network.remove(index) {
            Packet::Request { client, request, is_awaited } => {
                let (reply, handed) = self.server.run(self.now, client, &request);
                self.network.extend(handed.map(|(owner, grant)| Packet::Handed(owner, grant)));
                self.network.extend(is_awaited.then_some(Packet::Reply { client, request, reply }));
            }
            Packet::Reply { client, request, reply } => {
                self.tell(client, |seat, context| seat.answered(context, &request, reply))
            }
            Packet::Handed((client, claim), grant) => {
                self.tell(client, |seat, context| seat.handed(context, claim, grant))
            }
            Packet::Recall { client } => self.tell(client, |seat, context| seat.recalled(context)),
        }
    }

    fn spoil(&mut self, index: usize, lingers: bool) {
        let (client, request, may_have_run) = match self.network.remove(index) {
            Packet::Request { client, request, is_awaited: true } => {
                self.network.extend(lingers.then(|| Packet::Request {
                    client,
                    request: request.clone(),
                    is_awaited: false,
                }));
                (client, request, lingers)
            }
            Packet::Reply { client, request, .. } => (client, request, true),
            recall @ Packet::Recall { .. } => return self.network.push(recall),
            _ => return,
        };
        self.tell(client, |seat, context| {
            seat.answered(context, &request, Reply::failed(Error::silent(), may_have_run))
        });
    }

    /// Seats are polled only when they asked to be, so a timer that is missing shows.
    fn pass(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some((due, client)) =
            (0..CLIENTS).filter_map(|client| Some((self.clients[client].due?, client))).min()
            && due <= end
        {
            self.now = due;
            self.tell(client, |_, _| {});
        }
        self.now = end;
    }

    fn tell(&mut self, client: usize, news: impl FnOnce(&mut Seat, &mut Context)) {
        let Client { seat, context, due } = &mut self.clients[client];
        context.now = self.now;
        news(seat, context);
        *due = seat.poll(context);
        assert!(due.is_none_or(|due| due > self.now), "a seat asks to be polled in the past");
        for effect in std::mem::take(&mut context.effects) {
            self.apply(client, effect);
        }
        for claim in self.returned.drain(..).map(Some) {
            let is_attended = self.callers.values().any(|caller| caller.entered == claim)
                || self.unsettled.values().any(|held| *held == claim);
            let is_kept = self.server.owner(self.now) == claim;
            assert!(is_attended || !is_kept, "the last release returns before the lock is free");
        }
    }

    fn apply(&mut self, client: usize, effect: Effect) {
        match effect {
            Effect::Send(request) => {
                let owner = (client, request.claim);
                if let Operation::Release { .. } = request.operation {
                    self.parted.insert(owner);
                } else {
                    assert!(!self.parted.contains(&owner), "a claim is used after its release");
                }
                self.network.push(Packet::Request { client, request, is_awaited: true });
            }
            Effect::Enter { caller, token, valid_until } => {
                assert!(
                    std::mem::replace(&mut self.last_token, token) < token,
                    "tokens do not rise"
                );
                assert!(valid_until > self.now, "a caller enters on a lease that is over");
                let caller = self.callers.get_mut(&caller).expect("only a waiter enters");
                (caller.entered, caller.valid_until) =
                    (self.server.owner(self.now), Some(valid_until));
                self.entries += 1;
            }
            Effect::Refuse { caller, .. } => {
                let deadline =
                    self.callers.remove(&caller).expect("only a waiter is refused").waiter.deadline;
                assert!(
                    deadline.is_some_and(|deadline| deadline <= self.now),
                    "a wait is cut short"
                );
            }
            Effect::Renewed { caller, valid_until, .. } => {
                let known = &mut self
                    .callers
                    .get_mut(&caller)
                    .expect("only a holder is renewed")
                    .valid_until;
                assert!(known.replace(valid_until).is_some(), "a loss is taken back");
            }
            Effect::Lost { caller } => {
                self.callers.entry(caller).and_modify(|caller| caller.valid_until = None);
                self.losses += 1;
            }
            Effect::Settle { call, outcome } => {
                let claim = self.unsettled.remove(&call).expect("a call returns twice");
                self.returned.extend(claim.filter(|_| outcome.is_ok()));
                self.last_outcome = Some(outcome);
            }
            Effect::Recall => {
                self.network.push(Packet::Recall { client });
                self.lingers += usize::from(self.clients[client].seat.is_parting());
            }
            Effect::Watch => {}
        }
    }

    fn check(&self) {
        let holders: Vec<_> = self
            .callers
            .values()
            .filter_map(|caller| Some((caller, caller.valid_until?)))
            .collect();
        assert!(holders.len() <= 1, "two callers hold the lock unwarned");
        for (caller, valid_until) in holders {
            assert!(self.now < valid_until, "the loss signal is late");
            assert_eq!(self.server.owner(self.now).map(|(client, _)| client), Some(caller.client));
            assert!(
                valid_until + caller.waiter.ttl() / 10 <= self.server.expires(),
                "the warning is too short"
            );
        }
        for Caller { waiter, .. } in self.callers.values().filter(|caller| caller.entered.is_none())
        {
            let limit =
                waiter.deadline.map(|deadline| deadline.max(waiter.since + ATTEMPT_TIMEOUT));
            assert!(limit.is_none_or(|limit| self.now < limit), "a wait outlasts its limit");
        }
    }
}

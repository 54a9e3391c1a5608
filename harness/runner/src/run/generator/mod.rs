//! Deals out jobs, and remembers which one each client is on. It has no clock or socket.

use std::collections::VecDeque;
use std::iter::Cycle;
use std::ops::Range;
use std::time::Duration;

use lockstorm_model::history::Client;
use lockstorm_model::scenario::{Load, Pace};
use lockstorm_model::schedule::{Job, Schedule};
use lockstorm_model::time::{Nanos, nanos};

/// A closed-loop client gets jobs for this long ahead, so that it never waits for the harness.
const STOCK: Duration = Duration::from_millis(200);
/// Jobs of no length would never fill that, so these bound the jobs in stock over all clients.
const FIRST_STOCK_JOBS: usize = 1 << 13;
const MOST_STOCK_JOBS: usize = 1 << 18;
/// An arrival goes to a free client this early, and the worker's own timer starts it.
const LOOKAHEAD: Duration = Duration::from_millis(20);

pub struct Generator {
    load: Load,
    /// Each client's.
    workers: Vec<usize>,
    queues: Vec<ClientQueue>,
    pace: Loop,
    /// Jobs to send, by worker.
    outgoing: Vec<Vec<(Client, Job)>>,
    stopped: bool,
}

#[derive(Default)]
struct ClientQueue {
    /// Sent, and not asked for yet.
    waiting: VecDeque<Job>,
    waiting_ns: Nanos,
    current: Option<Job>,
}

enum Loop {
    Closed(ClosedLoop),
    Open(Box<OpenLoop>),
}

struct ClosedLoop {
    schedules: Vec<Schedule>,
    /// How many jobs each client may have in stock. It grows for one that gets through them fast.
    limits: Vec<usize>,
    /// The clients whose stock has run down.
    low: Vec<Client>,
    is_low: Vec<bool>,
}

struct OpenLoop {
    arrivals: Arrivals,
    next: Job,
    /// Arrivals are due within this.
    load: Range<Nanos>,
    queue: VecDeque<Job>,
    queue_limit: usize,
    free: VecDeque<Client>,
    dropped: u64,
}

/// The arrivals of the whole run go round its workers, and a shard takes those of its own.
struct Arrivals {
    schedule: Schedule,
    turns: Cycle<Range<usize>>,
    own: Range<usize>,
}

impl Generator {
    /// `during` is the load's time, warm-up included. `own` are the workers that may join, and none has.
    pub fn new(load: &Load, seed: u64, during: Range<Nanos>, own: Range<usize>) -> Self {
        let clients = load.total_clients();
        let pace = match load.pace {
            Pace::Closed { .. } => Loop::Closed(ClosedLoop {
                schedules: (0..clients)
                    .map(|client| Schedule::new(load, seed, client, clients))
                    .collect(),
                limits: vec![(FIRST_STOCK_JOBS / clients).clamp(2, 1024); clients],
                low: Vec::new(),
                is_low: vec![false; clients],
            }),
            Pace::Open { queue, .. } => {
                let place = |worker: usize| (queue * worker).div_ceil(load.workers);
                let queue_limit = place(own.end) - place(own.start);
                let (schedule, turns) =
                    (Schedule::new(load, seed, 0, 1), (0..load.workers).cycle());
                let mut arrivals = Arrivals { schedule, turns, own };
                Loop::Open(Box::new(OpenLoop {
                    next: arrivals.draw(during.start),
                    arrivals,
                    load: during,
                    queue: VecDeque::new(),
                    queue_limit,
                    free: VecDeque::new(),
                    dropped: 0,
                }))
            }
        };
        Self {
            load: load.clone(),
            workers: load.workers_of_clients().collect(),
            queues: (0..clients).map(|_| ClientQueue::default()).collect(),
            pace,
            outgoing: vec![Vec::new(); load.workers],
            stopped: false,
        }
    }

    /// These workers' clients can take jobs. They take turns, so that arrivals are spread over them.
    pub fn join(&mut self, workers: Range<usize>) {
        for offset in 0..self.load.clients.iter().copied().max().unwrap_or(0) {
            for client in
                workers.clone().filter_map(|worker| self.load.clients_of(worker).nth(offset))
            {
                let client = client as Client;
                match &mut self.pace {
                    Loop::Closed(closed) => closed.mark_low(client),
                    Loop::Open(open) => open.free.push_back(client),
                }
            }
        }
    }

    /// The worker is dead. Arrivals that it never asked for go to others.
    pub fn leave(&mut self, worker: usize) {
        let clients = self.load.clients_of(worker);
        let is_its = |client: &Client| clients.contains(&(*client as usize));
        let queues = self.queues[clients.clone()].iter_mut().map(std::mem::take);
        let returned: Vec<Job> = queues.flat_map(|queue| queue.waiting).collect();
        self.outgoing[worker].clear();
        match &mut self.pace {
            Loop::Closed(closed) => {
                closed.low.retain(|client| !is_its(client));
                closed.is_low[clients].fill(false);
            }
            Loop::Open(open) => {
                open.free.retain(|client| !is_its(client));
                open.queue.extend(returned);
                open.queue.make_contiguous().sort_by_key(|job| job.due);
            }
        }
    }

    /// The client has asked. Returns for which job, if it had one.
    pub fn asked(&mut self, client: Client) -> Option<Job> {
        let queue = &mut self.queues[client as usize];
        let job = queue.waiting.pop_front()?;
        queue.waiting_ns -= length(&job);
        queue.current = Some(job);
        if let Loop::Closed(closed) = &mut self.pace {
            closed.mark_low(client);
        }
        Some(job)
    }

    /// The job that the client is to ask for next.
    pub fn next(&self, client: Client) -> Option<Job> {
        self.queues[client as usize].waiting.front().copied()
    }

    pub fn current(&self, client: Client) -> Option<Job> {
        self.queues[client as usize].current
    }

    /// The client's attempt was over at `at`.
    pub fn finished(&mut self, client: Client, at: Nanos) {
        if matches!(self.pace, Loop::Open(_)) {
            // Whether an arrival was dropped depends on who was busy then, not on when we heard.
            self.dispatch(at);
        }
        if let Loop::Open(open) = &mut self.pace {
            open.free.push_back(client);
        }
    }

    pub fn dispatch(&mut self, now: Nanos) {
        let mut give = |client: Client, job: Job, queue: &mut ClientQueue| {
            queue.waiting.push_back(job);
            queue.waiting_ns += length(&job);
            self.outgoing[self.workers[client as usize]].push((client, job));
        };
        match &mut self.pace {
            _ if self.stopped => {}
            Loop::Closed(closed) => closed.restock(&mut self.queues, give),
            Loop::Open(open) => {
                open.admit(now, |client, job| give(client, job, &mut self.queues[client as usize]))
            }
        }
    }

    pub fn take_outgoing(&mut self, worker: usize) -> Vec<(Client, Job)> {
        std::mem::take(&mut self.outgoing[worker])
    }

    /// The arrivals that were dropped since the last call.
    pub fn take_dropped(&mut self) -> u64 {
        match &mut self.pace {
            Loop::Closed(_) => 0,
            Loop::Open(open) => std::mem::take(&mut open.dropped),
        }
    }

    pub fn stop(&mut self, now: Nanos) {
        self.dispatch(now);
        self.stopped = true;
    }

    /// When each arrival was due that no client has asked for.
    pub fn unserved(&self) -> Vec<Nanos> {
        let Loop::Open(open) = &self.pace else { return Vec::new() };
        let dispatched = self.queues.iter().flat_map(|queue| &queue.waiting);
        dispatched.chain(&open.queue).filter_map(|job| job.due).collect()
    }
}

impl ClosedLoop {
    fn mark_low(&mut self, client: Client) {
        if !std::mem::replace(&mut self.is_low[client as usize], true) {
            self.low.push(client);
        }
    }

    fn restock(
        &mut self,
        queues: &mut [ClientQueue],
        mut give: impl FnMut(Client, Job, &mut ClientQueue),
    ) {
        let most = (MOST_STOCK_JOBS / queues.len()).clamp(4, 1 << 14);
        for client in self.low.drain(..) {
            let (queue, limit) = (&mut queues[client as usize], &mut self.limits[client as usize]);
            self.is_low[client as usize] = false;
            if queue.current.is_some() && queue.waiting.len() < *limit - *limit / 8 {
                *limit = (*limit * 2).min(most);
            }
            while queue.waiting.len() < 2
                || (queue.waiting.len() < *limit && queue.waiting_ns < nanos(STOCK))
            {
                give(client, self.schedules[client as usize].draw(), queue);
            }
        }
    }
}

impl OpenLoop {
    fn admit(&mut self, now: Nanos, mut give: impl FnMut(Client, Job)) {
        while !self.free.is_empty()
            && let Some(job) = self.queue.pop_front()
            && let Some(client) = self.free.pop_front()
        {
            give(client, job);
        }
        while let Some(due) =
            self.next.due.filter(|due| self.load.contains(due) && *due <= now + nanos(LOOKAHEAD))
        {
            match self.free.pop_front() {
                Some(client) => give(client, self.next),
                None if due > now => return,
                None if self.queue.len() < self.queue_limit => self.queue.push_back(self.next),
                None => self.dropped += 1,
            }
            self.next = self.arrivals.draw(self.load.start);
        }
    }
}

impl Arrivals {
    fn draw(&mut self, start: Nanos) -> Job {
        while self.turns.next().is_some_and(|worker| !self.own.contains(&worker)) {
            self.schedule.draw();
        }
        let job = self.schedule.draw();
        Job { due: job.due.map(|due| start.saturating_add(due)), ..job }
    }
}

/// As far as it counts towards a stock, which also keeps the sum from overflowing.
fn length(job: &Job) -> Nanos {
    job.hold.saturating_add(job.think).min(nanos(STOCK))
}

#[cfg(test)]
mod tests;

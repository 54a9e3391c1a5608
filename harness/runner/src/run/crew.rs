//! The processes on the stage, and what can be done to them: pause, resume, kill, bring back.

use std::rc::Rc;

use anyhow::Result;
use lockstorm_drivers::protocol::Order;
use lockstorm_model::history::{Event, Note};
use lockstorm_model::time::Nanos;
use lockstorm_testbed::{Recruit, Worker};
use rustix::process::Signal;

use super::{Stage, intake};

#[derive(Default)]
pub struct Member {
    pub worker: Option<Rc<Worker>>,
    /// How many faults keep it paused.
    pub pauses: u32,
    /// When the harness killed it, until its last reports have been read.
    pub killed: Option<Nanos>,
    /// When it last gave a sign of life, in time that the harness was running.
    pub last_heard: Nanos,
    /// Its latest stamp, on its own clock.
    pub last_stamp_ns: u64,
}

impl Member {
    pub fn send(&self, order: &Order) {
        self.worker.iter().for_each(|worker| worker.send(order));
    }

    fn signal(&self, signal: Signal) {
        self.worker.iter().for_each(|worker| worker.process.signal(signal));
    }
}

impl Stage<'_> {
    pub fn is_alive(&self, worker: usize) -> bool {
        let member = &self.crew.borrow()[worker];
        member.worker.is_some() && member.killed.is_none()
    }

    pub fn is_running(&self, worker: usize) -> bool {
        self.is_alive(worker) && self.crew.borrow()[worker].pauses == 0
    }

    pub fn cancel(&self, worker: usize) {
        self.crew.borrow()[worker].send(&Order::Cancel);
    }

    /// Returns whether it was alive to be paused. Each call needs its own [`Self::resume`].
    pub fn pause(&self, worker: usize) -> bool {
        if self.is_running(worker) {
            self.note(Note::Paused { worker });
        }
        let is_alive = self.is_alive(worker);
        let member = &mut self.crew.borrow_mut()[worker];
        member.pauses += 1;
        member.signal(Signal::STOP);
        is_alive
    }

    pub fn resume(&self, worker: usize) {
        self.crew.borrow_mut()[worker].pauses -= 1;
        if self.is_running(worker) {
            let awake = self.awake_time();
            let mut crew = self.crew.borrow_mut();
            crew[worker].last_heard = awake;
            crew[worker].signal(Signal::CONT);
            drop(crew);
            self.note(Note::Resumed { worker });
        }
    }

    /// Returns whether it was up to be paused. Each call needs its own [`Self::resume_node`].
    pub fn pause_node(&self, node: usize) -> bool {
        self.node_pauses.borrow_mut()[node] += 1;
        self.lab.nodes[node].signal(Signal::STOP)
    }

    pub fn resume_node(&self, node: usize) {
        let pauses = &mut self.node_pauses.borrow_mut()[node];
        *pauses -= 1;
        if *pauses == 0 {
            self.lab.nodes[node].signal(Signal::CONT);
        }
    }

    /// Starts a killed node again. A pause that is still in force then takes hold of it.
    pub async fn revive_node(&self, node: usize) -> Result<()> {
        let server = &self.lab.nodes[node];
        let started = server.start().await;
        if self.node_pauses.borrow()[node] > 0 {
            server.signal(Signal::STOP);
        }
        let was_killed_again = !server.is_up() && server.death().is_none();
        if was_killed_again { Ok(()) } else { started }
    }

    /// Returns whether it was alive to be killed. It is gone once [`Self::buried`] returns.
    pub fn kill(&self, worker: usize) -> bool {
        let is_alive = self.is_alive(worker);
        if is_alive {
            // Stamp first: the lock can pass on only after the signal.
            let member = &mut self.crew.borrow_mut()[worker];
            member.killed = Some(self.now());
            member.signal(Signal::KILL);
        }
        is_alive
    }

    pub async fn buried(&self, worker: usize) {
        self.until(|| self.crew.borrow()[worker].killed.is_none().then_some(())).await;
    }

    /// Starts a buried worker again.
    pub async fn revive(&self, worker: usize) -> Result<()> {
        let recruit = self.lab.recruit(worker, false).await?;
        self.enlist(worker, recruit);
        if self.crew.borrow()[worker].pauses > 0 {
            self.note(Note::Paused { worker });
            self.crew.borrow()[worker].signal(Signal::STOP);
        }
        if let Some(dealer) = self.dealer.borrow_mut().as_mut() {
            dealer.join(worker..worker + 1);
        }
        self.deal();
        Ok(())
    }

    pub(super) fn enlist(&self, number: usize, recruit: Recruit) {
        self.recorder.borrow_mut().promise(number, self.now());
        let last_heard = self.awake_time();
        let member = &mut self.crew.borrow_mut()[number];
        *member = Member {
            worker: Some(Rc::new(recruit.worker)),
            pauses: member.pauses,
            last_heard,
            ..Member::default()
        };
        tokio::spawn(intake::forward(number, recruit.reports, self.post.clone()));
    }

    /// Closes the record of a killed worker, whose last report has now been read.
    pub(super) fn bury(&self, worker: usize, killed: Nanos) {
        let mut recorder = self.recorder.borrow_mut();
        // It may have stamped a step between our stamp and the signal's arrival.
        let at = killed.max(recorder.heard_until(worker) + 1);
        let note = Event::note(at, Note::Killed { worker });
        recorder.record(worker, note, |_, _, _| {}).expect("a worker can be killed at any step");
        recorder.promise(worker, Nanos::MAX);
        if let Some(dealer) = self.dealer.borrow_mut().as_mut() {
            dealer.leave(worker);
        }
        let member = &mut self.crew.borrow_mut()[worker];
        (member.worker, member.killed) = (None, None);
    }

    /// The time so far, less the harness's own stalls, for which no worker is to blame.
    pub(super) fn awake_time(&self) -> Nanos {
        self.now() - self.recorder.borrow().stalled()
    }
}

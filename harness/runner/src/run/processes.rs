//! The processes of the run, and what can be done to them: pause, resume, kill, bring back.

use std::rc::Rc;

use anyhow::Result;
use lockstorm_drivers::protocol::Order;
use lockstorm_model::history::{Event, Note};
use lockstorm_model::time::Nanos;
use lockstorm_testbed::{Instance, ReadyWorker, Worker};
use rustix::process::Signal;

use super::{Run, reports};

#[derive(Default)]
pub struct WorkerState {
    pub worker: Option<Rc<Worker>>,
    /// In its place, if the run is of an app.
    pub instance: Option<Rc<Instance>>,
    /// How many faults keep it paused.
    pub pauses: u32,
    /// When the harness killed it, until its last reports have been read.
    pub killed: Option<Nanos>,
    /// When it last gave a sign of life, in time that the harness was running.
    pub last_heard: Nanos,
    /// Its latest stamp, on its own clock.
    pub last_stamp_ns: u64,
}

impl WorkerState {
    pub fn send(&self, order: &Order) {
        self.worker.iter().for_each(|worker| worker.send(order));
    }

    fn signal(&self, signal: Signal) {
        self.worker.iter().for_each(|worker| worker.process.signal(signal));
        self.instance.iter().for_each(|instance| instance.tree.signal(signal));
    }
}

impl Run<'_> {
    pub fn is_alive(&self, worker: usize) -> bool {
        let state = &self.workers.borrow()[worker];
        (state.worker.is_some() || state.instance.is_some()) && state.killed.is_none()
    }

    pub fn is_running(&self, worker: usize) -> bool {
        self.is_alive(worker) && self.workers.borrow()[worker].pauses == 0
    }

    pub fn cancel(&self, worker: usize) {
        self.workers.borrow()[worker].send(&Order::Cancel);
    }

    /// Returns whether it was alive to be paused. Each call needs its own [`Self::resume`].
    pub fn pause(&self, worker: usize) -> bool {
        if self.is_running(worker) {
            self.note(Note::Paused { worker });
            self.app.iter().for_each(|app| app.holders.borrow_mut().note_pause(worker));
        }
        let is_alive = self.is_alive(worker);
        let state = &mut self.workers.borrow_mut()[worker];
        state.pauses += 1;
        state.signal(Signal::STOP);
        is_alive
    }

    pub fn resume(&self, worker: usize) {
        self.workers.borrow_mut()[worker].pauses -= 1;
        if self.is_running(worker) {
            let awake = self.awake_time();
            let mut workers = self.workers.borrow_mut();
            workers[worker].last_heard = awake;
            workers[worker].signal(Signal::CONT);
            drop(workers);
            self.note(Note::Resumed { worker });
        }
    }

    /// Returns whether it was up to be paused. Each call needs its own [`Self::resume_node`].
    pub fn pause_node(&self, node: usize) -> bool {
        self.node_pauses.borrow_mut()[node] += 1;
        self.testbed.nodes[node].signal(Signal::STOP)
    }

    pub fn resume_node(&self, node: usize) {
        let pauses = &mut self.node_pauses.borrow_mut()[node];
        *pauses -= 1;
        if *pauses == 0 {
            self.testbed.nodes[node].signal(Signal::CONT);
        }
    }

    /// Starts a killed node again. A pause that is still in force then takes hold of it.
    pub async fn restart_node(&self, node: usize) -> Result<()> {
        let server = &self.testbed.nodes[node];
        let started = server.start().await;
        if self.node_pauses.borrow()[node] > 0 {
            server.signal(Signal::STOP);
        }
        let was_killed_again = !server.is_up() && server.death().is_none();
        if was_killed_again { Ok(()) } else { started }
    }

    /// Returns whether it was alive to be killed. It is gone once [`Self::reaped`] returns.
    pub fn kill(&self, worker: usize) -> bool {
        let is_alive = self.is_alive(worker);
        if is_alive {
            // Stamp first: the lock can pass on only after the signal.
            let state = &mut self.workers.borrow_mut()[worker];
            state.killed = Some(self.now());
            state.signal(Signal::KILL);
        }
        is_alive
    }

    pub async fn reaped(&self, worker: usize) {
        let instance = self.workers.borrow()[worker].instance.clone();
        if let Some((app, instance)) = self.app.as_ref().zip(instance) {
            self.note(Note::Killed { worker });
            instance.tree.gone().await;
            app.holders.borrow_mut().note_kill(worker);
            let state = &mut self.workers.borrow_mut()[worker];
            (state.instance, state.killed) = (None, None);
        }
        self.until(|| self.workers.borrow()[worker].killed.is_none().then_some(())).await;
    }

    /// Starts a reaped worker again.
    pub async fn restart(&self, worker: usize) -> Result<()> {
        match self.app {
            Some(_) => self.attach_instance(worker, self.testbed.start_instance(worker).await?),
            None => self.attach(worker, self.testbed.start_worker(worker, false).await?),
        }
        if self.workers.borrow()[worker].pauses > 0 {
            self.note(Note::Paused { worker });
            self.workers.borrow()[worker].signal(Signal::STOP);
        }
        if let Some(generator) = self.generator.borrow_mut().as_mut().filter(|_| self.app.is_none())
        {
            generator.join(worker..worker + 1);
        }
        self.dispatch();
        Ok(())
    }

    pub(super) fn attach(&self, number: usize, ready: ReadyWorker) {
        self.recorder.borrow_mut().promise(number, self.now());
        let last_heard = self.awake_time();
        let state = &mut self.workers.borrow_mut()[number];
        *state = WorkerState {
            worker: Some(Rc::new(ready.worker)),
            pauses: state.pauses,
            last_heard,
            ..WorkerState::default()
        };
        tokio::spawn(reports::forward(number, ready.reports, self.sender.clone()));
    }

    pub(super) fn attach_instance(&self, number: usize, instance: Instance) {
        self.workers.borrow_mut()[number].instance = Some(Rc::new(instance));
    }

    /// Closes the record of a killed worker, whose last report has now been read.
    pub(super) fn close_killed(&self, worker: usize, killed: Nanos) {
        let mut recorder = self.recorder.borrow_mut();
        // It may have stamped a step between our stamp and the signal's arrival.
        let at = killed.max(recorder.heard_until(worker) + 1);
        let note = Event::note(at, Note::Killed { worker });
        recorder.record(worker, note, |_, _, _| {}).expect("a worker can be killed at any step");
        recorder.promise(worker, Nanos::MAX);
        if let Some(generator) = self.generator.borrow_mut().as_mut() {
            generator.leave(worker);
        }
        let state = &mut self.workers.borrow_mut()[worker];
        (state.worker, state.killed) = (None, None);
    }

    /// The time so far, less the harness's own stalls, for which no worker is to blame.
    pub(super) fn awake_time(&self) -> Nanos {
        self.now() - self.recorder.borrow().stalled()
    }
}

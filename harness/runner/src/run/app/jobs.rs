//! An app's clients. Each takes its jobs from the generator and gives them to its own worker, or to the
//! next one that is alive, as a load balancer would. A paused worker looks alive.

use std::pin::pin;
use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::stream::FuturesUnordered;
use lockstorm_model::history::{Answer, Client, Delivery, JobId, Key, Note};
use lockstorm_model::schedule::Job;
use lockstorm_model::time::{Nanos, nanos};
use lockstorm_testbed::Instance;

use super::{AppState, Run};

struct Caller<'a> {
    run: &'a Run<'a>,
    app: &'a AppState,
    client: Client,
    worker: usize,
    /// Those of earlier jobs too, which another worker answered first.
    deliveries: FuturesUnordered<LocalBoxFuture<'a, Delivery>>,
}

impl<'a> Run<'a> {
    pub(super) async fn send_jobs(&'a self, app: &'a AppState) {
        let takes_jobs = self.variant().app.as_ref().is_some_and(|app| app.takes_jobs());
        let clients = (0..).zip(self.variant().load.workers_of_clients()).filter(|_| takes_jobs);
        let call = |(client, worker)| {
            Caller { run: self, app, client, worker, deliveries: FuturesUnordered::new() }.call()
        };
        join_all(clients.map(call)).await;
    }

    /// Returns when it is due, or nothing once the load has stopped.
    async fn next_job(&self, app: &AppState, client: Client) -> Option<Job> {
        let free_since = self.now();
        while !self.stopped.get() {
            let next =
                self.generator.borrow().as_ref().and_then(|generator| generator.next(client));
            let due = next
                .map_or(Nanos::MAX, |job| job.due.unwrap_or(free_since.saturating_add(job.think)));
            if due <= self.now() {
                return self.generator.borrow_mut().as_mut()?.asked(client);
            }
            tokio::select! {
                () = self.sleep_until(due) => {}
                () = app.clients[client as usize].notified() => {}
            }
        }
        None
    }

    /// The first from `first` on that is alive and not among `busy`.
    fn instance_from(&self, first: usize, busy: &[usize]) -> Option<(usize, Rc<Instance>)> {
        let count = self.variant().load.workers;
        let mut workers = (first..first + count).map(|worker| worker % count);
        let worker = workers.find(|worker| self.is_alive(*worker) && !busy.contains(worker))?;
        Some((worker, self.workers.borrow()[worker].instance.clone()?))
    }
}

impl Caller<'_> {
    async fn call(mut self) {
        let (run, app) = (self.run, self.app);
        while let Some(job) = self.meanwhile(run.next_job(app, self.client)).await {
            app.unanswered.update(|count| count + 1);
            self.see_through(job).await;
            app.unanswered.update(|count| count - 1);
            if let Some(generator) = run.generator.borrow_mut().as_mut() {
                generator.finished(self.client, run.now());
            }
            run.dispatch();
        }
        while let Some(delivery) = self.deliveries.next().await {
            run.note(Note::Answered(delivery));
        }
    }

    /// Returns at the job's first answer, or when none can come.
    async fn see_through(&mut self, Job { key, due, .. }: Job) {
        let (run, first) = (self.run, self.worker);
        let (job, due) =
            (self.app.next_job.replace(self.app.next_job.get() + 1), due.unwrap_or(run.now()));
        let period = run.variant().app.as_ref().and_then(|app| app.redeliver_after).map(nanos);
        let give_up = |worker, sent| {
            run.note(Note::Answered(Delivery {
                job,
                key,
                worker,
                sent,
                answer: Answer::None,
                due: Some(due),
            }))
        };
        let alive = run.until(|| {
            run.instance_from(first, &[]).map(Some).or(run.stopped.get().then_some(None))
        });
        let Some((mut worker, instance)) = self.meanwhile(alive).await else {
            return give_up(first, due);
        };
        let (mut sent, mut busy) = (self.deliver(job, key, worker, instance), vec![worker]);
        let mut again = period.map_or(Nanos::MAX, |period| sent + period);
        loop {
            tokio::select! {
                Some(delivery) = self.deliveries.next() => {
                    busy.retain(|&other| delivery.job != job || other != delivery.worker);
                    let is_lost = busy.is_empty() && (period.is_none() || run.stopped.get());
                    let is_last = delivery.job == job && (delivery.answer != Answer::None || is_lost);
                    run.note(Note::Answered(Delivery { due: is_last.then_some(due), ..delivery }));
                    if is_last {
                        return;
                    }
                }
                () = run.sleep_until(again) => {
                    again = run.now() + period.unwrap_or_default();
                    if let Some((to, instance)) = run.instance_from(worker + 1, &busy) {
                        run.note(Note::Redelivered { job, key, sent, from: worker, to });
                        (worker, sent) = (to, self.deliver(job, key, to, instance));
                        busy.push(to);
                    } else if busy.is_empty() && run.stopped.get() {
                        return give_up(worker, sent);
                    }
                }
            }
        }
    }

    /// Returns when it was sent.
    fn deliver(&self, job: JobId, key: Key, worker: usize, instance: Rc<Instance>) -> Nanos {
        let (run, app, sent) = (self.run, self.app, self.run.now());
        app.unanswered.update(|count| count + 1);
        self.deliveries.push(Box::pin(async move {
            let answer = run.testbed.deliver(&instance, job, key).await.unwrap_or_else(|error| {
                run.recorder
                    .borrow_mut()
                    .message(run.now(), &format!("A job got no answer: {error:#}"));
                Answer::None
            });
            app.unanswered.update(|count| count - 1);
            Delivery { job, key, worker, sent, answer, due: None }
        }));
        sent
    }

    /// Notes the answers to earlier jobs while it waits.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return done,
                Some(delivery) = self.deliveries.next() => self.run.note(Note::Answered(delivery)),
            }
        }
    }
}

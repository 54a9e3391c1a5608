//! One running copy of the app: how it starts, gets ready, and is given a job.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures_util::future::try_join_all;
use lockstorm_model::history::{Answer, JobId, Key};
use lockstorm_model::scenario::{Placeholder, Request, format_duration};
use tokio::time::{sleep, timeout};

use super::http;
use super::port::InstancePort;
use crate::tree::Tree;
use crate::{End, Testbed};

const READY_POLL: Duration = Duration::from_millis(20);

pub struct Instance {
    pub tree: Tree,
    worker: usize,
    port: InstancePort,
    /// It may do its work and exit, since no job needs its port.
    may_finish: bool,
}

impl Instance {
    /// A sentence on how it ended, if it has and should not have. A wrapper may exit and leave the app running.
    pub fn death(&self) -> Option<String> {
        let status = self.tree.status()?;
        (status != 0 || (self.tree.is_gone() && !self.may_finish)).then(|| {
            format!(
                "Worker {} (the app) exited with status {status}.{}",
                self.worker,
                self.tree.log_tail()
            )
        })
    }
}

impl Testbed {
    /// Returns when all are ready for load.
    pub async fn start_instances(&self) -> Result<Vec<Instance>> {
        try_join_all(self.workers().map(|worker| self.start_instance(worker))).await
    }

    pub async fn start_instance(&self, worker: usize) -> Result<Instance> {
        let (app, port, connections) =
            (self.app(), InstancePort::claim()?, self.connections_of(worker));
        let values = self.values_of(worker)?.with_instance(worker, port.number);
        let tree = self.spawn(&app.command, &values, &format!("worker-{worker}"))?;
        self.links.admit_instance(worker, tree.supervisor());
        let instance = Instance { tree, worker, port, may_finish: !app.uses_port() };
        let (port, path) =
            (instance.port.number, app.ready.as_ref().map(|path| values.fill(path)).transpose()?);
        let check = async || match &path {
            Some(path) => {
                let answer =
                    http::send(http::request("GET", path, &[], String::new(), port)?, port).await;
                let status = answer
                    .map_err(|error| anyhow!("GET {path} on its PORT, {port}, failed: {error}"))?;
                ensure!(Answer::Status(status).is_success(), "GET {path} gave status {status}");
                Ok(())
            }
            None if !app.uses_port() && self.connections_of(worker) > connections => Ok(()),
            None => http::connect(port).await.map(drop).map_err(|_| match app.uses_port() {
                true => anyhow!("nothing listens on its PORT, {port}"),
                false => {
                    anyhow!("it has not connected to REDIS_URL, and nothing listens on its PORT")
                }
            }),
        };
        let mut obstacle = anyhow!("it did not answer");
        let get_ready = async {
            loop {
                let has_finished = instance.tree.is_gone();
                let Err(error) = check().await else { return Ok(()) };
                obstacle = error;
                if let Some(death) = instance.death() {
                    return Err(anyhow!(death));
                }
                ensure!(
                    !has_finished,
                    "Worker {worker} (the app) exited before it was ready: {obstacle}.{}",
                    instance.tree.log_tail()
                );
                sleep(READY_POLL).await;
            }
        };
        timeout(app.timeout, get_ready).await.map_err(|_| {
            let (limit, tail) = (format_duration(app.timeout), instance.tree.log_tail());
            anyhow!("Worker {worker} (the app) was not ready within `app.timeout`, {limit}: {obstacle}.{tail}")
        })??;
        Ok(instance)
    }

    /// How many connections have come over a worker's links.
    pub fn connections_of(&self, worker: usize) -> u64 {
        let links = self.links.select(|caller, _| caller == End::Worker(worker));
        links.iter().map(|link| self.proxy.connections(link)).sum()
    }

    /// Gives an instance a job, and waits for as long as its answer takes. An error says why there was none.
    pub async fn deliver(&self, instance: &Instance, job: JobId, key: Key) -> Result<Answer> {
        let (app, port) = (self.app(), instance.port.number);
        let values = self.values_of_commands()?.with_instance(instance.worker, port);
        let values = values.with(Placeholder::Key, key).with(Placeholder::Id, job);
        let Some(Request { method, path }) = &app.request else {
            let tree = self.spawn(app.job.as_deref().unwrap_or_default(), &values, "jobs")?;
            return Ok(Answer::Exit(tree.exited().await));
        };
        let headers =
            app.headers.iter().map(|(name, value)| Ok((name.as_str(), values.fill(value)?)));
        let body = values.fill(app.body.as_deref().unwrap_or_default())?;
        let request = http::request(
            method,
            &values.fill(path)?,
            &headers.collect::<Result<Vec<_>>>()?,
            body,
            port,
        )?;
        http::send(request, port).await.map(Answer::Status)
    }
}

//! `cancel`: the callers of the acquires that are in flight give up.

use lockstorm_model::attempt::State;

use super::Injection;

pub async fn apply(injection: &Injection<'_>) -> u64 {
    let workers = &injection.targets.workers;
    let waiting = injection.run.running(State::Waiting);
    workers.iter().for_each(|&worker| injection.run.cancel(worker));
    injection.lasts().await;
    waiting.iter().filter(|attempt| workers.contains(&attempt.worker)).count() as u64
}

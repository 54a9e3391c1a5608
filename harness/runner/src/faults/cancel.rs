//! `cancel`: the callers of the acquires that are in flight give up.

use lockstorm_model::attempt::Stage as Step;

use super::Strike;

pub async fn apply(strike: &Strike<'_>) -> u64 {
    let workers = &strike.victims.workers;
    let waiting = strike.stage.running(Step::Waiting);
    workers.iter().for_each(|&worker| strike.stage.cancel(worker));
    strike.lasts().await;
    waiting.iter().filter(|attempt| workers.contains(&attempt.worker)).count() as u64
}

//! The figures of several repetitions: counts add up, a maximum is the largest, and a rate, a ratio
//! or a percentile is the mean of the repetitions' own, which is what its interval is about.

use statrs::statistics::Statistics;

use crate::result::{Figures, JobFigures, Quantiles};

pub fn sum_up(all: &[&Figures]) -> Figures {
    let total = |pick: fn(&Figures) -> u64| all.iter().copied().map(pick).sum();
    let total_of_some = |pick: fn(&Figures) -> Option<u64>| {
        all.iter().copied().filter_map(pick).reduce(u64::saturating_add)
    };
    let values = |pick: fn(&Figures) -> Option<f64>| all.iter().copied().filter_map(pick);
    let mean = |pick| Some(values(pick).mean()).filter(|mean| !mean.is_nan());
    let timing = |pick: fn(&Figures) -> Option<Quantiles>| {
        quantiles(&all.iter().copied().filter_map(pick).collect::<Vec<_>>())
    };
    Figures {
        duration_s: values(|one| Some(one.duration_s)).fold(0.0, |sum, more| sum + more),
        attempts: total(|one| one.attempts),
        acquired: total(|one| one.acquired),
        refused: total(|one| one.refused),
        cancelled: total(|one| one.cancelled),
        errors: total(|one| one.errors),
        release_errors: total(|one| one.release_errors),
        leases_gone: total(|one| one.leases_gone),
        starved: all.iter().map(|one| one.starved).max().unwrap_or(0),
        dropped: total(|one| one.dropped),
        contended: total(|one| one.contended),
        renewals: total(|one| one.renewals),
        losses: total(|one| one.losses),
        throughput: mean(|one| Some(one.throughput)).unwrap_or(0.0),
        refused_ratio: mean(|one| one.refused_ratio),
        error_ratio: mean(|one| one.error_ratio),
        fairness: mean(|one| one.fairness),
        wait_ms: timing(|one| one.wait_ms),
        hold_ms: timing(|one| one.hold_ms),
        handoff_ms: timing(|one| one.handoff_ms),
        stuck_max_ms: values(|one| one.stuck_max_ms).reduce(f64::max),
        commands: total_of_some(|one| one.commands),
        commands_per_acquire: mean(|one| one.commands_per_acquire),
        server_cpu_s: values(|one| one.server_cpu_s).reduce(|sum, more| sum + more),
        duplicates: total_of_some(|one| one.duplicates),
        keys_left: total_of_some(|one| one.keys_left),
        channels_left: total_of_some(|one| one.channels_left),
        jobs: all.iter().filter_map(|one| one.jobs.clone()).reduce(JobFigures::plus),
    }
}

fn quantiles(all: &[Quantiles]) -> Option<Quantiles> {
    let mean = |pick: fn(&Quantiles) -> f64| all.iter().map(pick).mean();
    Some(Quantiles {
        count: all.iter().map(|one| one.count).sum(),
        mean: mean(|one| one.mean),
        p50: mean(|one| one.p50),
        p90: mean(|one| one.p90),
        p99: mean(|one| one.p99),
        p999: mean(|one| one.p999),
        max: all.iter().map(|one| one.max).reduce(f64::max)?,
    })
}

//! What the other tables of a variant may say beside `[app]`.

use super::gate::Gate;
use super::threshold::{Figure, Threshold, Timing};
use crate::fault::{Fault, FaultKind};
use crate::format::{Field, Read, Settings, Table};
use crate::settings::{App, Load};
use crate::setup::Setup;

/// The service has its own lock, and does its own work.
const TABLES: [&str; 2] = ["lock", "resource"];
const LOAD_KEYS: [&str; 5] = ["hold", "depth", "fail_ratio", "hang_ratio", "forget_ratio"];
pub const NO_CANCEL: &str = "only a driver can be told to cancel an acquire";

/// `top` is what the variant was read from.
pub fn check(variant: &Setup, thresholds: &[Threshold], app: &App, top: &Table<'_>) -> Read<()> {
    let (load, gate) = (top.table("load", Load::keys())?, top.table("gate", Gate::keys())?);
    let refuse = |field: &Field<'_>, problem: &str, fix: &str| {
        Err(field.mistake(problem, fix).against(top.place_of("app"), "with this"))
    };
    let idle = TABLES.iter().filter_map(|key| top.get(key));
    if let Some(field) = idle.chain(LOAD_KEYS.iter().filter_map(|key| load.get(key))).next() {
        let fix = "remove it. The app has its own lock and work, which `app.env` can set";
        return refuse(&field, "has no effect on an app", fix);
    }
    for (fault, field) in variant.faults.iter().zip(top.or("fault", Vec::new(), Field::items)?) {
        if let Fault { kind: FaultKind::Cancel, .. } = fault {
            return refuse(&field, "cannot strike an app", NO_CANCEL);
        }
    }
    for (threshold, field) in
        thresholds.iter().zip(gate.or("thresholds", Vec::new(), Field::items)?)
    {
        if !is_measured(threshold.figure, app) {
            let fix = "an app has acquired, throughput, refused_ratio, commands_per_acquire and hold_*. If it \
                takes jobs, it also has error_ratio, dropped and wait_*, which is the time until a job's answer";
            return refuse(
                &field,
                &format!("is on `{}`, which cannot be measured here", threshold.figure),
                fix,
            );
        }
    }
    if variant.redis.without.contains("MONITOR") {
        let field = top.required("redis", "")?;
        return refuse(&field, "cannot be without MONITOR", "an app's locks are seen through it");
    }
    Ok(())
}

/// Takes out of a written variant what [`check`] would refuse.
pub fn strip(variant: &mut toml::Table) {
    variant.retain(|key, _| !TABLES.contains(&key));
    if let Some(toml::Value::Table(load)) = variant.get_mut("load") {
        load.retain(|key, _| !LOAD_KEYS.contains(&key));
    }
}

fn is_measured(figure: Figure, app: &App) -> bool {
    match figure {
        Figure::Acquired
        | Figure::Throughput
        | Figure::RefusedRatio
        | Figure::CommandsPerAcquire
        | Figure::Timing(Timing::Hold, _) => true,
        Figure::ErrorRatio | Figure::Dropped | Figure::Timing(Timing::Wait, _) => app.takes_jobs(),
        _ => false,
    }
}

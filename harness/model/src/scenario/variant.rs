//! One run's complete settings.

use std::time::Duration;

use super::app_rules;
use super::gate::Gate;
use super::threshold::{Figure, Threshold};
use crate::fault::{self, Fault, Risk};
use crate::format::tree::{Node, Value};
use crate::format::{
    Field, Read, Setting, Settings, Shape, Table, Usage, defaults, form, format_duration,
    not_a_key, settings,
};
use crate::settings::{App, Load, Lock, Redis, Resource, Topology, app};
use crate::setup::Setup;

settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Variant {
        name: String = not_a_key(String::from("default")),
        /// No attempt starts after this. Faults count their `at` from its start.
        duration: Duration = form::duration_from(Duration::from_millis(1)).or(Duration::from_secs(3)),
        /// Load before `duration`: checked for safety, left out of the figures.
        warmup: Duration = form::duration().or(Duration::ZERO),
        /// How long holds may run on after `duration`, and acquires may take to return.
        drain: Duration = form::duration().or(Duration::from_secs(30)),
        /// Fixes the schedule, though not the interleaving.
        seed: u64 = seed().or(1),
        /// The servers to run against.
        redis: Redis = form::table(),
        /// The lock under test, and how it is called.
        lock: Lock = form::table(),
        /// Your own service, in place of `[lock]` and `[resource]`.
        app: Option<App> = app::setting(),
        /// Who asks for which key, when, and to do what.
        load: Load = form::table(),
        /// What the lock protects.
        resource: Resource = form::table(),
        /// What goes wrong, to whom, and when.
        faults: Vec<Fault> = fault::list().or(Vec::new()).named("fault"),
        /// What a variant must show in order to pass.
        gate: Gate = form::table(),
    }
}

impl Default for Variant {
    fn default() -> Self {
        defaults()
    }
}

impl Variant {
    /// Converts one variant's merged tree, and checks its tables against each other.
    pub(super) fn from_tree(tree: &Node, name: Option<&str>, usage: &mut Usage) -> Read<Self> {
        let top = Table::open("", tree, &[Self::keys()])?;
        let mut variant = Self::read(&top, usage)?;
        variant.name = name.map_or(variant.name, str::to_owned);
        let (redis, load) = (top.table("redis", Redis::keys())?, top.table("load", Load::keys())?);
        variant.load.check(&load)?;
        variant.gate.check(&top.table("gate", Gate::keys())?)?;
        let (drivers, workers) = (variant.lock.drivers.len(), variant.load.workers);
        if drivers > workers {
            let problem =
                format!("{drivers} drivers need a worker each, and `load.workers` is {workers}");
            let fix = format!("set load.workers to {drivers} or more");
            let mistake = top.table("lock", Lock::keys())?.mistake(&["driver"], problem, fix);
            return Err(mistake.against(load.place_of("workers"), "too few"));
        }
        let context = fault::Context {
            duration: (variant.duration, top.place_of("duration")),
            workers: (workers, load.place_of("workers")),
            topology: (variant.redis.topology, redis.place_of("topology")),
        };
        let written = top.or("fault", Vec::new(), Field::items)?;
        for (fault, field) in variant.faults.iter_mut().zip(&written) {
            fault.complete(&Table::of(field, Fault::keys())?, &context, usage)?;
        }
        if let Some(app) = &variant.app {
            app_rules::check(&variant.setup(), &variant.gate.thresholds, app, &top)?;
        }
        Ok(variant)
    }

    pub(super) fn to_table(&self) -> toml::Table {
        let mut table = self.write();
        if self.app.is_some() {
            app_rules::strip(&mut table);
        }
        table
    }

    /// A file that parses back to a scenario of this variant alone.
    pub fn to_toml(&self) -> String {
        let (mut file, name) = (self.to_table(), ("name".into(), self.name.as_str().into()));
        file.insert("variant".into(), vec![toml::Table::from_iter([name])].into());
        file.to_string()
    }

    pub(crate) fn setup(&self) -> Setup {
        let Self { duration, redis, lock, app, load, resource, faults, gate, .. } = self.clone();
        Setup {
            duration,
            redis,
            lock,
            app,
            load,
            resource,
            faults,
            wait_tolerance: gate.wait_tolerance,
        }
    }

    /// Whether it can pass without testing exclusion. One client under a fault is asked only how it
    /// recovers.
    pub fn asks_more_than_exclusion(&self) -> bool {
        let Gate { expect_violated, thresholds, speed_only, .. } = &self.gate;
        *speed_only
            || !thresholds.is_empty()
            || !expect_violated.is_empty()
            || (self.load.total_clients() == 1 && !self.faults.is_empty())
    }

    /// Why it must not be run, if a fault cannot last as long as it says. The reader allows that,
    /// so that a run which was saved with such a fault still opens.
    pub fn overlong_fault(&self) -> Option<String> {
        let fault = self.faults.iter().find(|fault| fault.outlasts(self.duration))?;
        Some(format!(
            "the fault `{fault}` would be cut short, because the load ends at {}. Raise `duration` \
             to {} or more, lower `at` or `for`, or leave `for` out to make it last to the end",
            format_duration(self.duration),
            format_duration(fault.at + fault.lasts?.longest)
        ))
    }

    /// Whether the address that workers have for the primary must lead elsewhere after a fault.
    pub fn moves_primary_name(&self) -> bool {
        matches!(self.redis.topology, Topology::Replicated { .. })
            && self.faults.iter().any(|fault| fault.kind.risk() == Risk::PlannedTakeover)
    }

    /// Whether its traffic goes through the proxy.
    pub fn has_proxy(&self) -> bool {
        self.redis.proxy || self.app.is_some() || self.needs_proxy()
    }

    /// Only the proxy can apply a fault to a link, move a name, or count the commands on it: a server's own count
    /// includes those inside scripts.
    pub fn needs_proxy(&self) -> bool {
        let counts = |threshold: &Threshold| threshold.figure == Figure::CommandsPerAcquire;
        self.moves_primary_name()
            || self.faults.iter().any(|fault| fault.kind.acts_on_links())
            || self.gate.thresholds.iter().any(counts)
    }
}

/// A seed beyond TOML's 63 bits may be in quotes.
fn seed() -> Setting<u64> {
    let read = |field: &Field<'_>, _: &mut _| match &field.node.value {
        Value::Text(digits) => digits.parse().or_else(|_| field.whole(0..=u64::MAX)),
        _ => field.whole(0..=u64::MAX),
    };
    Setting::new(|| Shape::Whole, read, |&seed| form::whole_value(seed))
}

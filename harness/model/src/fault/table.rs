//! One `[[fault]]` table, and whether it fits the rest of its variant.

use std::fmt;
use std::time::Duration;

use super::effect::Operation;
use super::kinds::FaultKind;
use super::length::{self, Length};
use super::rules::{Scope, Timing};
use super::target::{self, Target};
use crate::format::tree::Value;
use crate::format::{
    Condition, Field, Place, Read, Setting, Settings, Shape, Table, Usage, form, format_duration,
    group, settings,
};
use crate::settings::Topology;

settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Fault {
        kind: FaultKind = group(),
        /// Whom it strikes, resolved when it starts. A fault on one server strikes `primary` by default.
        target: Target = target::setting().or(Target::All),
        /// When it starts, from the start of `duration` and before its end.
        at: Duration = form::duration().or(Duration::ZERO),
        /// How long until it heals; by default, to the end. A range such as `"100ms..2s"` is drawn from
        /// for each turn. `at` plus `for` must not exceed `duration`.
        lasts: Option<Length> = length::setting().optional().named("for"),
        /// Starts it again on this period, with its target resolved anew. At least as long as `for`.
        every: Option<Duration> = form::duration_from(Duration::from_millis(1)).optional(),
    }
}

/// What a fault must fit, each with the place where it was written.
pub struct Context<'a> {
    pub duration: (Duration, Option<&'a Place>),
    pub workers: (usize, Option<&'a Place>),
    pub topology: (Topology, Option<&'a Place>),
}

pub fn list() -> Setting<Vec<Fault>> {
    let read = |list: &Field<'_>, usage: &mut Usage| {
        if !matches!(list.node.value, Value::List(_)) {
            let fix =
                "write [[fault]], with double brackets, or change one by number: fault.0.delay";
            return Err(list.must_be("a list", fix));
        }
        list.items()?
            .iter()
            .map(|item| Fault::read(&Table::of(item, Fault::keys())?, usage))
            .collect()
    };
    let write = |faults: &Vec<Fault>| Vec::from_iter(faults.iter().map(Fault::write)).into();
    Setting::new(|| Shape::Numbered(Box::new(Shape::Table(Fault::keys().to_vec()))), read, write)
}

impl Fault {
    /// From the start of the load to its end.
    pub fn new(kind: FaultKind, target: Target) -> Self {
        Self { kind, target, at: Duration::ZERO, lasts: None, every: None }
    }

    /// Whether a load of this duration may end before the fault's `for` does.
    pub fn outlasts(&self, duration: Duration) -> bool {
        self.lasts.is_some_and(|lasts| self.at + lasts.longest > duration)
    }

    /// The longest that one turn lasts, in a load of this duration.
    pub fn longest_within(&self, duration: Duration) -> Duration {
        self.lasts.map_or(duration.saturating_sub(self.at), |lasts| lasts.longest)
    }

    /// Whether it acts only on workers and their links.
    pub fn is_on_clients(&self) -> bool {
        let on_workers = self.target == Target::All || self.target.is_worker();
        let on_their_links = self.target.is_node() || self.target.is_one_link();
        self.kind.scope().prefers_workers()
            && (on_workers || (on_their_links && self.kind.acts_on_links()))
    }

    /// Whether the other servers may come to think that one of them is down. An operator's work on one
    /// server leaves it in reach.
    pub fn may_isolate_node(&self) -> bool {
        (self.target.is_node() || self.target.is_split_brain())
            && self.kind.scope() != Scope::OneServer
    }

    /// Whether it cannot start before the load has.
    pub fn needs_load(&self) -> bool {
        self.target.needs_load() || self.kind.trigger().is_some()
    }

    /// Applies the defaults that depend on its kind, and checks it. `table` is what it was read from.
    pub(crate) fn complete(
        &mut self,
        table: &Table<'_>,
        context: &Context<'_>,
        usage: &mut Usage,
    ) -> Read<()> {
        let (name, takes_for) = (self.kind.name(), self.kind.takes_for());
        let needs = &format!("a kind that lasts, unlike {name}");
        usage.key(table, "for", Condition { holds: takes_for, decided_by: "kind", needs });
        self.lasts = self.lasts.filter(|_| takes_for);
        let (topology, servers) = context.topology;
        if let Some(fix) = (self.kind.rules().refusal)(topology) {
            let problem = format!("`{name}` cannot happen on these servers");
            return Err(table.mistake(&["kind"], problem, fix).against(servers, "with this"));
        }
        if self.kind.scope() == Scope::OneServer && table.get("target").is_none() {
            self.target = if matches!(topology, Topology::Quorum { .. }) {
                Target::Node(0)
            } else {
                Target::Primary
            };
        }
        if self
            .kind
            .command()
            .is_some_and(|one| one.operation == Operation::Notify && one.action.acts_on_request())
        {
            let problem = "a notification comes from the server, and has no request to act on";
            return Err(table.mistake(
                &["op", "kind"],
                problem.to_owned(),
                "use drop_reply or delay_reply",
            ));
        }
        self.check_target(table, context)?;
        self.check_timing(table, context)
    }

    fn check_target(&self, table: &Table<'_>, context: &Context<'_>) -> Read<()> {
        let (target, (workers, load), (topology, servers)) =
            (self.target, context.workers, context.topology);
        if let Some(fix) = self.kind.scope().refusal(target) {
            return Err(table.mistake(
                &["target"],
                format!("`{}` cannot strike `{target}`", self.kind.name()),
                fix,
            ));
        }
        let (fix, cause) = if target.worker().is_some_and(|worker| worker >= workers) {
            (format!("workers count from 0, so the last is worker:{}", workers - 1), load)
        } else if target.node().is_some_and(|node| node >= topology.nodes()) {
            (format!("nodes count from 0, so the last is node:{}", topology.nodes() - 1), servers)
        } else if target.needs_replicas() && topology.replicas() == 0 {
            (
                "it needs replicas: set redis.topology to replicated, sentinel or cluster".into(),
                servers,
            )
        } else if target == Target::Primary && matches!(topology, Topology::Quorum { .. }) {
            ("a quorum's nodes are equals: name one, such as node:0".into(), servers)
        } else {
            return Ok(());
        };
        Err(table
            .mistake(&["target"], format!("there is no `{target}`"), fix)
            .against(cause, "with this"))
    }

    fn check_timing(&self, table: &Table<'_>, context: &Context<'_>) -> Read<()> {
        let (duration, end_place) = context.duration;
        if self.at >= duration {
            let (at, end) = (format_duration(self.at), format_duration(duration));
            let problem = format!("a fault at {at} never starts: the run ends at {end}");
            let mistake = table.mistake(&["at"], problem, "lower `at`, or raise `duration`");
            return Err(mistake.against(end_place, "the end"));
        }
        let (problem, fix) = match (self.every, self.lasts) {
            (Some(every), Some(lasts)) if every < lasts.longest => (
                "`every` is shorter than `for`",
                "raise `every`, so that the fault heals before it repeats",
            ),
            (Some(_), None) if self.kind.rules().timing == Timing::Lasting => {
                ("a fault that lasts to the end cannot repeat", "add `for`, or remove `every`")
            }
            _ => return Ok(()),
        };
        Err(table.mistake(&["every", "for"], problem.to_owned(), fix))
    }
}

/// `pause holder at 200ms for 1.5s`, or `latency (10ms, replies) worker:0 at 0s`.
impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.kind.name())?;
        let details = self.kind.details();
        if !details.is_empty() {
            write!(formatter, " ({})", details.join(", "))?;
        }
        write!(formatter, " {} at {}", self.target, format_duration(self.at))?;
        if let Some(lasts) = self.lasts {
            write!(formatter, " for {lasts}")?;
        }
        if let Some(every) = self.every {
            write!(formatter, " every {}", format_duration(every))?;
        }
        Ok(())
    }
}

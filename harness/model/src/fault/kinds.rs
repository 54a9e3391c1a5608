//! Every kind of fault, each declared once. The runner's `faults` folder applies them.

use std::sync::LazyLock;
use std::time::Duration;

use strum::VariantArray;

use super::declare::{Declaration, all_keys, faults, note_own_keys};
use super::effect::Operation::{Acquire, Notify, Release, Renew};
use super::effect::{CommandAction, CommandFault, Direction, Effect, Obstacle, Operation, Risk};
use super::error::ErrorKind;
use super::rules::{Rules, Scope, Timing, Trigger};
use super::sample::{Draw, Precondition, Sample, outlasting, whole_millis};
use super::target::Target;
use super::{bandwidth, keys};
use crate::format::{Binding, Key, Read, Setting, Settings, Table, Usage, form};
use crate::settings::Topology;

faults! {
    /// Adds `delay`, give or take `jitter`, in each affected direction, keeping order
    Latency {
        delay: Duration = keys::delay(),
        jitter: Duration = form::duration().or(Duration::ZERO).about("How far the delay varies, either way") => "jitter {}",
        direction: Direction = keys::direction(),
    }
    rules: Rules::new(Scope::Links, Timing::Lasting, "Chunks"),
    effect: {
        let ways = if direction == Direction::Both { 2 } else { 1 };
        Effect::new(Obstacle::Latency((delay + jitter) * ways), Risk::None)
    },
    samples: |draw| {
        let ttl = draw.expiry.ttl();
        let delay = whole_millis(draw.pick(&[ttl * 2 / 3, ttl / 2, ttl / 3, ttl / 6, ttl / 18]));
        let jitter = draw.pick(&[Duration::ZERO, whole_millis(delay / 2)]);
        vec![Sample::new(Self::Latency { delay, jitter, direction: draw.direction() }, Target::Holder)]
    };

    /// Bytes, closes and new connections are held, and delivered when it heals
    Partition {
        direction: Direction = keys::direction(),
    }
    rules: Rules::new(Scope::Links, Timing::Lasting, "Chunks"),
    effect: Effect::new(Obstacle::Hold, Risk::None),
    samples: |draw| {
        let mut targets = vec![Target::Holder, Target::Waiter, draw.server(), Target::Replication, Target::PrimaryWithHolder];
        targets.extend(draw.is_quorum().then_some(Target::HolderToNode(draw.node())));
        let on = |target| Sample::new(Self::Partition { direction: draw.direction() }, target);
        targets.into_iter().map(on).collect()
    };

    /// Throttles
    Bandwidth {
        bytes_per_second: u64 = bandwidth::setting().named("rate").about(
            "Bytes or bits a second: `\"64kB/s\"`, `\"1MiB/s\"`, `\"10Mbit/s\"`, `\"10Mbps\"`. `kb/s` could be either, and is refused"
        ),
        direction: Direction = keys::direction(),
    }
    rules: Rules::new(Scope::Links, Timing::Lasting, "Chunks"),
    effect: Effect::new(Obstacle::Slowdown, Risk::None),
    samples: |_| vec![Sample::new(Self::Bandwidth { bytes_per_second: 200, direction: Direction::Both }, Target::Holder)];

    /// Resets the open connections
    Reset
    rules: Rules::new(Scope::Links, Timing::Instant, "Connections"),
    effect: Effect::new(Obstacle::Interruption, Risk::None),
    samples: |_| vec![Sample::new(Self::Reset, Target::Holder), Sample::new(Self::Reset, Target::Waiter)];

    /// Resets the open connections, and refuses new ones
    Refuse
    rules: Rules::new(Scope::Links, Timing::Lasting, "Connections"),
    effect: Effect::new(Obstacle::Outage, Risk::None),
    samples: |draw| {
        let one_link = draw.is_quorum().then_some(Target::WorkerToNode(0, draw.node()));
        one_link.into_iter().chain([Target::Holder]).map(|target| Sample::new(Self::Refuse, target)).collect()
    };

    /// The command runs, and its reply is lost
    DropReply {
        op: Operation = keys::operation(),
        count: u32 = keys::count() => "{} times",
        close: bool = form::flag().or(true).about("Closes the connection in place of the reply; `false` stays silent") => "silent",
    }
    rules: Rules::new(Scope::Commands, Timing::Repeatable, "Commands"),
    effect: Effect::on_commands(op, count, CommandAction::DropReply { close }),
    samples: |draw| {
        let closing = |close| {
            draw.on_operations(&[Acquire, Renew, Release, Notify], |draw, op| Self::DropReply { op, count: draw.count(), close })
        };
        [true, false].map(closing).concat()
    };

    /// The command runs, and its reply is late
    DelayReply {
        op: Operation = keys::operation(),
        count: u32 = keys::count() => "{} times",
        delay: Duration = keys::delay(),
    }
    rules: Rules::new(Scope::Commands, Timing::Repeatable, "Commands"),
    effect: Effect::on_commands(op, count, CommandAction::DelayReply(delay)),
    samples: |draw| {
        draw.on_operations(&[Acquire, Renew, Release, Notify], |draw, op| {
            Self::DelayReply { op, count: draw.count(), delay: draw.delay_of(op) }
        })
    };

    /// The command reaches the server late
    DelayRequest {
        op: Operation = keys::operation(),
        count: u32 = keys::count() => "{} times",
        delay: Duration = keys::delay(),
    }
    rules: Rules::new(Scope::Commands, Timing::Repeatable, "Commands"),
    effect: Effect::on_commands(op, count, CommandAction::DelayRequest(delay)),
    samples: |draw| {
        draw.on_operations(&[Acquire, Renew, Release], |draw, op| {
            Self::DelayRequest { op, count: draw.count(), delay: draw.delay_of(op) }
        })
    };

    /// The command does not run, and the client gets an error
    ErrorReply {
        op: Operation = keys::operation(),
        count: u32 = keys::count() => "{} times",
        error: ErrorKind = form::word().or(ErrorKind::Err).about(
            "Which error, in Redis's own words: `ERR`, `READONLY`, `OOM`, `LOADING`, `BUSY`, `MISCONF`, `TRYAGAIN` or `NOREPLICAS`"
        ),
    }
    rules: Rules::new(Scope::Commands, Timing::Repeatable, "Commands"),
    effect: Effect::on_commands(op, count, CommandAction::ErrorReply(error)),
    samples: |draw| {
        draw.on_operations(&[Acquire, Renew, Release], |draw, op| {
            Self::ErrorReply { op, count: draw.count(), error: draw.pick(ErrorKind::VARIANTS) }
        })
    };

    /// SIGSTOP, and SIGCONT after `for`. A worker's watchdog freezes with it
    Pause
    rules: Rules::new(Scope::Processes, Timing::Lasting, "Processes"),
    effect: Effect::new(Obstacle::Hold, Risk::None),
    samples: |draw| {
        let on = |target| Sample::new(Self::Pause, target);
        vec![on(Target::Holder).early(), on(Target::Waiter), on(draw.server())]
    };

    /// SIGKILL. After `for`, a server restarts on the same port, folder and config. A worker starts
    /// afresh, and again every 200 ms while it cannot connect
    Crash
    rules: Rules::new(Scope::Processes, Timing::Repeatable, "Processes"),
    effect: Effect::new(Obstacle::Outage, Risk::Restart),
    samples: |draw| {
        let on = |target| Sample::new(Self::Crash, target);
        vec![on(Target::Holder).early(), on(Target::Waiter), on(draw.server()), on(Target::Replica)]
    };

    /// Once an acquire is in flight, the workers abandon all of theirs
    Cancel
    rules: Rules::new(Scope::Workers, Timing::Instant, "Acquires").waiting_for(Trigger::AcquireInFlight),
    effect: Effect::new(Obstacle::Cancellation, Risk::None),
    samples: |_| vec![Sample::new(Self::Cancel, Target::All).given(Precondition::SlowGrant)];

    /// Once a lock is held, puts the server over its memory limit
    Evict
    rules: Rules::new(Scope::Servers, Timing::Instant, "Lock keys that met the pressure").waiting_for(Trigger::HeldLock),
    effect: Effect::new(Obstacle::None, Risk::Eviction),
    samples: |draw| vec![Sample::new(Self::Evict, draw.server())];

    /// `SCRIPT FLUSH`
    ScriptFlush
    rules: Rules::new(Scope::Servers, Timing::Instant, "Cached scripts"),
    effect: Effect::new(Obstacle::Error, Risk::None),
    samples: |draw| vec![Sample::new(Self::ScriptFlush, draw.server())];

    /// `CLIENT KILL` for plain and subscribed connections
    ClientKill
    rules: Rules::new(Scope::Servers, Timing::Instant, "Connections"),
    effect: Effect::new(Obstacle::Interruption, Risk::None),
    samples: |draw| vec![Sample::new(Self::ClientKill, draw.server())];

    /// Steps the server's wall clock, and steps it back after `for`. Needs libfaketime
    ClockJump {
        by_ms: i64 = form::step().named("by").about("Whole milliseconds, forwards or backwards: `\"+5s\"`, `\"-500ms\"`"),
    }
    rules: Rules::new(Scope::Servers, Timing::Repeatable, "Servers that are up"),
    effect: Effect::new(Obstacle::None, Risk::ClockStep(by_ms)),
    samples: |draw| {
        let by_ms = outlasting(draw.expiry.ttl()).as_millis() as i64 * draw.pick(&[1, -1]);
        vec![Sample::new(Self::ClockJump { by_ms }, draw.server())]
    };

    /// A client takes a full copy, as `redis-cli --rdb` does. The server first waits 5 s for more replicas,
    /// unless `redis.config` sets `repl-diskless-sync-delay`
    Backup
    rules: Rules::new(Scope::OneServer, Timing::UntilDone, "Whole copies"),
    effect: Effect::new(Obstacle::Slowdown, Risk::None),
    samples: |draw| {
        let sample = Sample::new(Self::Backup, draw.server()).taking(Duration::from_secs(6));
        vec![sample, sample.given(Precondition::ShortWork).early()]
    };

    /// Moves key 0's slot to another primary, and keeps it in migration for `for`. Its keys move halfway
    /// through
    Reshard
    rules: Rules::new(Scope::OneServer, Timing::Lasting, "Slots that moved").refusing(|topology| {
        let fix = "it needs a cluster of 2 or more primaries: set redis.topology to cluster";
        (!matches!(topology, Topology::Cluster { primaries: 2.., .. })).then_some(fix)
    }),
    effect: Effect::new(Obstacle::Interruption, Risk::None),
    samples: |_| vec![Sample::new(Self::Reshard, Target::Primary)];

    /// A planned one: `SENTINEL FAILOVER` or `CLUSTER FAILOVER`. On `replicated` the roles are swapped with
    /// `FAILOVER`, and new connections then reach the new primary, as with DNS
    Failover
    rules: Rules::new(Scope::OneServer, Timing::UntilDone, "Changes of role").refusing(|topology| {
        (topology.replicas() == 0).then_some("it needs replicas: set redis.topology to replicated, sentinel or cluster")
    }),
    effect: Effect::new(Obstacle::Interruption, Risk::PlannedTakeover),
    samples: |_| {
        let sample = Sample::new(Self::Failover, Target::Primary).taking(Duration::from_secs(4));
        vec![sample, sample.given(Precondition::LongLeases).early()]
    };
}

impl FaultKind {
    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::declarations().iter().map(|kind| kind.name)
    }

    /// The kinds that these servers cannot have, and what each needs.
    pub fn impossible_on(topology: Topology) -> impl Iterator<Item = (&'static str, &'static str)> {
        Self::declarations()
            .iter()
            .filter_map(move |kind| Some((kind.name, (kind.rules.refusal)(topology)?)))
    }

    pub fn scope(self) -> Scope {
        self.rules().scope
    }

    pub fn trigger(self) -> Option<Trigger> {
        self.rules().trigger
    }

    pub fn risk(self) -> Risk {
        self.effect().risk
    }

    pub fn command(self) -> Option<CommandFault> {
        self.effect().command
    }

    /// Whether a proxy applies it, rather than a signal or a command to the server.
    pub fn acts_on_links(self) -> bool {
        matches!(self.scope(), Scope::Links | Scope::Commands)
    }

    pub fn is_instant(self) -> bool {
        self.rules().timing == Timing::Instant
    }

    pub fn takes_for(self) -> bool {
        self.rules().timing.takes_for()
    }
}

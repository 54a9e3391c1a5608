//! When attempts are made: in a closed loop, or in an open one.

use std::time::Duration;

use strum::{IntoStaticStr, VariantArray};

use super::spread::{self, Spread};
use crate::format::{
    Condition, Key, Layer, Read, Settings, Table, Usage, defaults, form, settings,
};
use crate::limits;

#[derive(Clone, Debug, PartialEq)]
pub enum Pace {
    /// Each client asks again once its last attempt is over and it has thought.
    Closed { think: Spread },
    /// `rate` attempts a second arrive whatever happens. Up to `queue` wait for a free client.
    Open { rate: f64, arrivals: Arrivals, queue: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Arrivals {
    Poisson,
    Even,
}

settings! {
    struct Keys {
        /// Closed loop: the pause between a client's attempts.
        think: Spread = spread::setting().or(Spread::Fixed(Duration::ZERO)),
        /// Open loop instead: attempts a second, over all workers.
        rate: Option<f64> = form::number(limits::LOWEST_RATE..=limits::HIGHEST_RATE).optional(),
        /// Open loop: `poisson` or `even`.
        arrivals: Arrivals = form::word().or(Arrivals::Poisson),
        /// Open loop: how many arrivals may wait for a free client. Further ones are dropped.
        queue: usize = form::whole(0..=limits::QUEUE).or(1_000),
    }
}

impl Settings for Pace {
    fn keys() -> &'static [Key] {
        Keys::keys()
    }

    /// Of `think` and `rate`, the one from the later layer decides, so a variant can switch either way.
    fn read(table: &Table<'_>, usage: &mut Usage) -> Read<Self> {
        let layer_of = |key| table.place_of(key).map(|place| place.layer);
        if layer_of("rate").is_some() && layer_of("rate") == layer_of("think") {
            let problem = "`think` and `rate` contradict each other".to_owned();
            let fix = "keep `think` for a closed loop, or `rate` for an open one";
            return Err(table.mistake(&["think", "rate"], problem, fix));
        }
        let is_open = layer_of("rate") > layer_of("think");
        for key in ["rate", "arrivals", "queue"] {
            let decided_by = if layer_of("think").is_some() { "think" } else { "rate" };
            let needs = "an open loop, which has a `rate` and no `think`";
            usage.key(table, key, Condition { holds: is_open, decided_by, needs });
        }
        // The closed loop is the default, so the base may describe it even if every variant leaves it.
        let holds = !is_open || layer_of("think") == Some(Layer::Base);
        let needs = "a closed loop, which has no `rate`";
        usage.key(table, "think", Condition { holds, decided_by: "rate", needs });

        Ok(match Keys::read(table, usage)? {
            Keys { rate: Some(rate), arrivals, queue, .. } if is_open => {
                Self::Open { rate, arrivals, queue }
            }
            Keys { think, .. } => Self::Closed { think },
        })
    }

    fn write(&self) -> toml::Table {
        let (keys, is_closed) = match self.clone() {
            Self::Closed { think } => (Keys { think, ..defaults() }, true),
            Self::Open { rate, arrivals, queue } => {
                (Keys { rate: Some(rate), arrivals, queue, ..defaults() }, false)
            }
        };
        keys.write().into_iter().filter(|(key, _)| (key == "think") == is_closed).collect()
    }
}

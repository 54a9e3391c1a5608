//! One variant's load, divided among shards on several hosts.
//!
//! Each shard saves a history and [`Reading`]s of the server's clock, and [`merge`] makes one history of
//! them. `Sharding` is all that the judge knows of that: a violation between two shards counts only
//! beyond the uncertainty of their clocks.

mod clocks;
mod division;
mod filters;
mod lookahead;
mod merge;
mod notes;
mod placement;
mod uncertainty;

use std::cell::RefCell;
use std::io::Read;
use std::rc::Rc;

use clocks::{ShardOrder, SharedOrder};
pub use division::refusal;
use lookahead::Lookahead;
pub use merge::{Recording, merge};
pub use placement::Reading;

use crate::check::{Checker, Checks};
use crate::history::{Event, Header, HistoryError, Reader, Shard, ShardClocks};
use crate::invariant::{Check, Clocks, Invariant, Scope, Skew};
use crate::result::{Figures, ShardsResult};
use crate::scenario::{Gate, Variant};

/// Which of a run's shards a history is of.
pub(crate) enum Sharding {
    None,
    /// It sees neither the holds of the others nor the faults that were theirs to apply.
    One(Shard),
    All {
        clocks: ShardClocks,
        order: SharedOrder,
        lookahead: Box<Lookahead>,
    },
}

impl Sharding {
    pub fn of(header: &Header, variant: &Variant) -> Self {
        match (&header.fleet, &header.part) {
            (Some(clocks), _) => {
                let order =
                    ShardOrder::new(clocks.shards_of(variant.load.workers), clocks.uncertainty_ns);
                let lookahead = Box::new(Lookahead::new(&variant.load));
                Self::All { clocks: clocks.clone(), order: Rc::new(RefCell::new(order)), lookahead }
            }
            (None, Some(part)) => Self::One(part.shard),
            (None, None) => Self::None,
        }
    }

    /// Holds the checks to what is certain, and leaves out those that cannot be.
    pub fn restrict(&self, checks: Checks, variant: &Variant) -> (Checks, Box<dyn Clocks>) {
        let order = match self {
            Self::None => return (checks, Box::new(Skew(0))),
            Self::One(_) => Rc::new(RefCell::new(ShardOrder::one_alone(variant.load.workers))),
            Self::All { order, .. } => order.clone(),
        };
        let restrict = |(invariant, check): (Invariant, Box<dyn Check>)| {
            let check: Box<dyn Check> = match (invariant, invariant.declaration().scope) {
                (Invariant::NoLostUpdate, _) => {
                    Box::new(filters::Updates::new(variant.resource, order.clone()))
                }
                (Invariant::RisingTokens, _) => Box::new(filters::Tokens::new(order.clone())),
                (Invariant::LossReported, _) => Box::new(filters::Losses::new(order.clone())),
                (_, Scope::Order | Scope::Traffic | Scope::Data) => return None,
                // A key that is left may be that of a worker which another shard killed.
                (_, Scope::Servers) if self.is_partial() => return None,
                (_, Scope::Client | Scope::Overlaps | Scope::Servers) => check,
            };
            Some((invariant, check))
        };
        (checks.into_iter().filter_map(restrict).collect(), Box::new(order))
    }

    /// The next event to judge.
    pub fn next(&mut self, events: &mut Reader<impl Read>) -> Result<Option<Event>, HistoryError> {
        match self {
            Self::All { order, lookahead, .. } => lookahead.next(events, &mut order.borrow_mut()),
            Self::None | Self::One(_) => events.next().transpose(),
        }
    }

    pub fn is_partial(&self) -> bool {
        matches!(self, Self::One(_))
    }

    /// Takes out of the gate and the figures what this history cannot show, and returns why its verdict
    /// is open, if it is.
    pub fn qualify(
        &self,
        variant: &Variant,
        checker: &Checker,
        gate: &mut Gate,
        figures: &mut Figures,
    ) -> Vec<String> {
        match self {
            Self::None => Vec::new(),
            Self::All { clocks, order, .. } => {
                uncertainty::reasons(clocks, &order.borrow(), variant, checker, figures)
            }
            Self::One(shard) => {
                // Thresholds and expected violations are for all shards together to meet.
                let tolerate = &gate.tolerate | &gate.expect_violated;
                *gate = Gate { tolerate, wait_tolerance: gate.wait_tolerance, ..Gate::default() };
                // These would take what the other shards did for nothing happening.
                (figures.fairness, figures.handoff_ms, figures.stuck_max_ms) = (None, None, None);
                vec![format!(
                    "This is shard {shard} alone. For the verdict, give all shards' folders to `lockstorm check`."
                )]
            }
        }
    }

    pub fn result(&self) -> Option<ShardsResult> {
        let Self::All { clocks, order, .. } = self else { return None };
        Some(ShardsResult {
            shards: clocks.clone(),
            uncertain_overlaps: order.borrow().uncertain_overlaps,
        })
    }
}

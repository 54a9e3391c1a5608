//! The faults that are on one link now, and what they add up to. No clock and no socket.

use std::sync::Arc;

use lockstorm_model::scenario::{CommandAction, FaultKind, Operation};
use lockstorm_system::clock::nanos;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::deletes::Deletes;
use super::effect::{Effect, Flow, shapes};
use super::tap::Taps;
use super::wire::Wire;

/// A throttled link sends a hundredth of a second's worth at a time.
const SLICES_PER_SECOND: u64 = 100;

pub struct Conditions {
    /// In the order of injection.
    pub effects: Vec<Arc<Effect>>,
    /// Faults that Toxiproxy applies further along. Here they only count the traffic that meets them.
    pub witnessed: Vec<Arc<Effect>>,
    pub wire: Wire,
    pub taps: Taps,
    pub deletes: Deletes,
    /// Why the last connection to the server failed, if it did.
    pub failure: Option<String>,
    jitter: StdRng,
    /// For each flow, until when its bandwidth is booked, by all connections together.
    booked_ns: [u64; 2],
}

impl Conditions {
    pub fn new(seed: u64) -> Self {
        Self {
            effects: Vec::new(),
            witnessed: Vec::new(),
            wire: Wire::default(),
            taps: Taps::default(),
            deletes: Deletes::default(),
            failure: None,
            jitter: StdRng::seed_from_u64(seed),
            booked_ns: [0; 2],
        }
    }

    pub fn remove(&mut self, effect: &Effect) {
        self.effects.retain(|other| other.id != effect.id);
        self.witnessed.retain(|other| other.id != effect.id);
        for flow in [Flow::Requests, Flow::Replies] {
            if self.rate(flow).is_none() {
                self.booked_ns[flow as usize] = 0;
            }
        }
    }

    /// Counts a chunk against the faults that it meets, and draws its latency.
    pub fn admit(&mut self, flow: Flow) -> u64 {
        // A reply that Toxiproxy holds is not seen here, so the request that earned it stands in.
        let met =
            |effect: &&Arc<Effect>| shapes(effect.kind, flow) || shapes(effect.kind, Flow::Replies);
        self.witnessed.iter().filter(met).for_each(|effect| effect.touch(1));
        let mut latency_ns = 0_u64;
        for effect in self.effects.iter().filter(|effect| shapes(effect.kind, flow)) {
            effect.touch(1);
            if let FaultKind::Latency { delay, jitter, .. } = effect.kind {
                let range =
                    nanos(delay.saturating_sub(jitter))..=nanos(delay.saturating_add(jitter));
                latency_ns = latency_ns.saturating_add(self.jitter.random_range(range));
            }
        }
        latency_ns
    }

    pub fn refuses(&self) -> bool {
        self.effects.iter().chain(&self.witnessed).any(|effect| effect.kind == FaultKind::Refuse)
    }

    /// Notes that the far side closed or refused a connection.
    pub fn witness_loss(&self) {
        let refusals = self.witnessed.iter().filter(|effect| effect.kind == FaultKind::Refuse);
        refusals.for_each(|effect| effect.touch(1));
    }

    /// The longest latency that can be drawn now. No chunk waits longer, so a heal frees those under way.
    pub fn latency_limit_ns(&self, flow: Flow) -> u64 {
        self.shaping(flow).fold(0, |sum_ns, effect| match effect.kind {
            FaultKind::Latency { delay, jitter, .. } => {
                sum_ns.saturating_add(nanos(delay.saturating_add(jitter)))
            }
            _ => sum_ns,
        })
    }

    /// Whether a partition holds back something that is waiting in `flow`, which then counts as touched.
    pub fn holds(&self, flow: Flow) -> bool {
        let partitions =
            self.shaping(flow).filter(|effect| matches!(effect.kind, FaultKind::Partition { .. }));
        partitions.inspect(|effect| effect.touch_at_least_once()).count() > 0
    }

    /// The narrowest bandwidth, in bytes a second.
    pub fn rate(&self, flow: Flow) -> Option<u64> {
        let rates = self.shaping(flow).filter_map(|effect| match effect.kind {
            FaultKind::Bandwidth { bytes_per_second, .. } => Some(bytes_per_second),
            _ => None,
        });
        rates.min()
    }

    /// Books up to `wanted` bytes at `rate`. Returns how many, and when they have crossed.
    pub fn book(&mut self, flow: Flow, rate: u64, wanted: usize, now_ns: u64) -> (usize, u64) {
        let bytes = (rate / SLICES_PER_SECOND).clamp(1, wanted as u64);
        let booked_ns = &mut self.booked_ns[flow as usize];
        *booked_ns = now_ns.max(*booked_ns) + bytes * 1_000_000_000 / rate;
        (bytes as usize, *booked_ns)
    }

    /// The operations that a command fault is waiting for.
    pub fn wanted(&self) -> impl Iterator<Item = Operation> {
        self.effects.iter().filter_map(|effect| Some(effect.aim()?.1))
    }

    /// Spends a strike of the oldest fault that waits in `flow` for one of `operations`.
    pub fn strike(
        &self,
        flow: Flow,
        operations: &[Operation],
        now_ns: u64,
    ) -> Option<(CommandAction, Arc<Effect>)> {
        self.effects.iter().find_map(|effect| {
            let (action, operation) = effect.aim()?;
            let waits_in = if action.acts_on_request() { Flow::Requests } else { Flow::Replies };
            (waits_in == flow && operations.contains(&operation)).then(|| {
                effect.strike(now_ns);
                (action, Arc::clone(effect))
            })
        })
    }

    fn shaping(&self, flow: Flow) -> impl Iterator<Item = &Arc<Effect>> {
        self.effects.iter().filter(move |effect| shapes(effect.kind, flow))
    }
}

//! Says a fault in Toxiproxy's terms, or why that cannot be done.

use std::time::Duration;

use lockstorm_model::scenario::FaultKind;
use toxiproxy_rust::toxic::ToxicPack;

use crate::effect::{Flow, shapes};

/// A latency that stands for a partition, because removing it delivers what it held. The `timeout`
/// toxic discards instead.
const FOREVER_MS: u32 = i32::MAX as u32;

/// The toxics for `kind`, to be added and also removed in this order. Their names start with `label`.
pub fn toxics(kind: FaultKind, label: &str) -> Result<Vec<ToxicPack>, String> {
    let cannot = |why: &str| {
        format!("Toxiproxy cannot apply `{}`: {why}. Run without --toxiproxy", kind.name())
    };
    let milliseconds = |duration: Duration| {
        whole_units(duration.as_nanos(), 1_000_000)
            .ok_or_else(|| cannot("it takes whole milliseconds"))
    };
    let (r#type, attributes) = match kind {
        FaultKind::Latency { delay, jitter, .. } => {
            ("latency", vec![("latency", milliseconds(delay)?), ("jitter", milliseconds(jitter)?)])
        }
        FaultKind::Partition { .. } => ("latency", vec![("latency", FOREVER_MS), ("jitter", 0)]),
        FaultKind::Bandwidth { bytes_per_second, .. } => {
            let rate = whole_units(bytes_per_second.into(), 1_000);
            let rate = rate.ok_or_else(|| cannot("it takes multiples of 1,000 bytes a second"))?;
            ("bandwidth", vec![("rate", rate)])
        }
        // This one disables the proxy instead.
        FaultKind::Refuse => return Ok(Vec::new()),
        FaultKind::Reset => {
            return Err(cannot("it ends idle connections only by refusing new ones too"));
        }
        _ => return Err(cannot("it does not read Redis commands")),
    };
    let streams = [(Flow::Requests, "upstream"), (Flow::Replies, "downstream")];
    let streams = streams.into_iter().filter(|&(flow, _)| shapes(kind, flow));
    let pairs = streams.flat_map(|(_, stream)| {
        // Adding or removing a toxic makes the one before it let go of the chunk that it holds. With a
        // `noop` after each, overlapping faults only ever disturb those.
        [(r#type, &attributes[..]), ("noop", &[])].map(|(r#type, attributes)| ToxicPack {
            name: format!("{label}-{stream}-{type}"),
            r#type: r#type.into(),
            stream: stream.into(),
            toxicity: 1.0,
            attributes: attributes.iter().map(|&(name, value)| (name.into(), value)).collect(),
        })
    });
    Ok(pairs.collect())
}

/// `amount` as a whole number of `unit`s, if it is one and the client library can carry it.
fn whole_units(amount: u128, unit: u128) -> Option<u32> {
    u32::try_from(amount / unit).ok().filter(|_| amount.is_multiple_of(unit))
}

//! Finds out, when a client connects, what the server will never allow.

use redis::Value;

use super::node::Node;
use super::route::Authority;
use super::script::PROBE;
use super::session::Session;
use super::{Mode, keys, wire};
use crate::Error;

/// A server that cannot serve right now, but may later, passes.
pub(super) async fn check(node: &Node, session: &Session) -> Result<(), Error> {
    let settings = &node.settings;
    let common = |kind| keys::common(kind, node.route.slot, settings).concat();
    let scratch = common("lockstorm:probe:");
    let publish = if settings.mode == Mode::Cluster { "SPUBLISH" } else { "PUBLISH" };
    let mut pipeline = redis::pipe();
    for sends_source in [true, false] {
        pipeline.add_command(PROBE.call(sends_source, 1));
        pipeline.arg(2).arg(&scratch).arg(common(keys::FLOOR));
        pipeline.arg(publish).arg(keys::derived(keys::REDISSON_CHANNEL, &scratch).concat());
    }
    let values = session.exchange(pipeline).await?;

    let server = session.server.addr();
    let is_fixed = matches!(node.route.authority, Authority::Address);
    for (command, value) in ["EVAL", "EVALSHA"].into_iter().zip(&values) {
        let error = match (value, wire::code(value)) {
            (Value::Array(failure), _) => match &failure[..] {
                [command, message] => {
                    let [command, message] =
                        [command, message].map(|part| wire::text(part).unwrap_or_default());
                    wire::advise(&command, wire::classify(&message))
                }
                _ => continue,
            },
            (_, "MOVED" | "CROSSSLOT") if is_fixed => wire::cluster_error(),
            (_, "READONLY") if is_fixed => Error::Rejected(format!(
                "{server} is a replica: give the address of its primary, or use `Servers::Sentinel`"
            )),
            // Older servers take the `#!lua` line for a mistake.
            (Value::ServerError(error), _) if error.to_string().contains("compiling script") => {
                Error::Rejected(format!("{server} is too old: use Redis 7.0 or later, or Valkey"))
            }
            _ => wire::refused(command, value),
        };
        if let Error::Rejected(_) = error {
            return Err(error);
        }
    }
    Ok(())
}

//! Many requests as one pipeline, with the WAIT that vouches for them, and its reply taken apart.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use redis::{Pipeline, Value};

use super::link::Node;
use super::{Answer, Envelope, script, wire};
use crate::Error;
use crate::protocol::Operation;

/// Few enough that one script does not hold Redis up, and that Redis and the client can work at once.
pub(super) const SCRIPT_LOCKS_MAX: usize = 64;

/// What goes into a pipeline besides the scripts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extras {
    pub loads_scripts: bool,
    pub counts_replicas: bool,
    pub replica_timeout: Option<Duration>,
}

pub(super) struct Batch {
    pub envelopes: Vec<Envelope>,
    pub extras: Extras,
}

/// What a reply showed, beyond the answers.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub answers: Vec<(Envelope, Answer)>,
    /// To be sent again one by one.
    pub split: Vec<Envelope>,
    pub lacks_scripts: bool,
    pub is_demoted: bool,
    pub has_trouble: bool,
}

impl Batch {
    pub fn wants_replicas(envelopes: &[Envelope]) -> bool {
        use Operation::{Acquire, Confirm, Renew};
        let writes =
            |operation: &_| matches!(operation, &Acquire { .. } | &Confirm { .. } | &Renew { .. });
        envelopes.iter().any(|envelope| writes(&envelope.request.operation))
    }

    fn scripts(&self) -> impl Iterator<Item = &[Envelope]> {
        let group = |envelope: &Envelope| {
            let place = script::kind(&envelope.request.operation).0;
            let second = script::receipt_second(&envelope.request);
            (!envelope.alone && !envelope.asking).then_some((place, envelope.slot, second))
        };
        let runs = self
            .envelopes
            .chunk_by(move |one, next| group(one).is_some() && group(one) == group(next));
        runs.flat_map(|run| run.chunks(SCRIPT_LOCKS_MAX))
    }

    pub fn pipeline(&self, node: &Node) -> Pipeline {
        let mut pipeline = Pipeline::new();
        self.extras.open(&mut pipeline);
        for script in self.scripts() {
            if script[0].asking {
                pipeline.cmd("ASKING");
            }
            pipeline.add_command(script::encode(script, &node.settings, &node.inbox));
        }
        if let Some(timeout) = self.extras.replica_timeout {
            pipeline.cmd("WAIT").arg(node.replicas()).arg(timeout.as_millis().max(1) as u64);
        }
        pipeline
    }

    pub fn decode(self, node: &Node, mut values: Vec<Value>) -> Outcome {
        let acknowledgements = self.extras.replica_timeout.and_then(|_| values.pop());
        let mut values = values.into_iter();
        // What was learned at connect stands if this look at the replicas failed.
        let _ = self.extras.close(node, &mut values);
        let unacknowledged = shortfall(node.replicas(), acknowledgements.as_ref());
        let answers = Vec::with_capacity(self.envelopes.len());
        let mut outcome = Outcome { answers, ..Outcome::default() };
        if acknowledgements.is_some() && unacknowledged.is_some() {
            node.lagging.store(true, Relaxed);
            outcome.has_trouble = true;
        }

        let scripts: Vec<_> =
            self.scripts().map(|script| (script.len(), script[0].asking)).collect();
        let mut envelopes = self.envelopes.into_iter();
        for (count, asking) in scripts {
            let script = envelopes.by_ref().take(count);
            let mut answer = |(envelope, value): (Envelope, &Value)| {
                outcome.note(value);
                let reply =
                    wire::decode(&envelope.request.operation, value, unacknowledged.as_ref());
                outcome.answers.push((envelope, Answer::Reply(reply)));
            };
            match values.nth(usize::from(asking)).unwrap_or(Value::Nil) {
                Value::Array(replies) if replies.len() == count => {
                    script.zip(&replies).for_each(answer)
                }
                for_all @ Value::Int(_) => script.for_each(|envelope| answer((envelope, &for_all))),
                Value::ServerError(error) if count > 1 && error.code() == "NOPERM" => {
                    outcome
                        .split
                        .extend(script.map(|envelope| Envelope { alone: true, ..envelope }));
                }
                refusal => {
                    outcome.note(&refusal);
                    let answer = wire::decode_refusal(&refusal);
                    outcome.answers.extend(script.map(|envelope| (envelope, answer.clone())));
                }
            }
        }
        outcome
    }
}

impl Outcome {
    fn note(&mut self, value: &Value) {
        let error = match value {
            Value::ServerError(error) => error.code().as_bytes(),
            Value::BulkString(message) => message,
            _ => return,
        };
        let lacks_scripts = error.starts_with(b"NOSCRIPT");
        self.lacks_scripts |= lacks_scripts;
        self.has_trouble |= !lacks_scripts;
        self.is_demoted |= error.starts_with(b"READONLY");
    }
}

impl Extras {
    /// Adds the commands that come before the scripts.
    pub fn open(&self, pipeline: &mut Pipeline) {
        for script in script::SCRIPTS.iter().filter(|_| self.loads_scripts) {
            pipeline.cmd("SCRIPT").arg("LOAD").arg(&script.text);
        }
        if self.counts_replicas {
            pipeline.cmd("INFO").arg("replication");
        }
    }

    /// Takes the replies to what [`Self::open`] added.
    pub fn close(
        &self,
        node: &Node,
        values: &mut impl Iterator<Item = Value>,
    ) -> Result<(), Error> {
        let loads = if self.loads_scripts { script::SCRIPTS.len() } else { 0 };
        let refused = values
            .by_ref()
            .take(loads)
            .filter(|value| matches!(value, Value::ServerError(_)))
            .last();
        if self.counts_replicas {
            let value = values.next().unwrap_or(Value::Nil);
            let report = wire::text(&value).ok_or_else(|| match wire::unexpected(&value) {
                Error::Unavailable(cause) if !cause.contains("unknown command") => Error::Unavailable(cause),
                cause => Error::Rejected(format!(
                    "INFO is needed to learn whether there are replicas: allow it, or set `replicas` ({cause})"
                )),
            })?;
            if report.contains("role:slave") || !report.contains("connected_slaves:0") {
                node.note_replicated();
            }
        }
        refused.map_or(Ok(()), |value| Err(wire::unexpected(&value)))
    }
}

fn shortfall(required: u32, acknowledgements: Option<&Value>) -> Option<Error> {
    let count = match acknowledgements {
        None => 0,
        Some(Value::Int(count)) => *count,
        Some(refusal) => return Some(wire::unexpected(refusal)),
    };
    (count < i64::from(required)).then(|| {
        Error::Unavailable(format!(
            "{count} of the {required} replicas needed acknowledged the lock: \
             repair replication, or lower `replicas` to risk two holders after a failover"
        ))
    })
}

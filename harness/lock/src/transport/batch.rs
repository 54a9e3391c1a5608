//! Many requests as one pipeline, with the WAIT that vouches for them, and its reply taken apart.

use redis::{Pipeline, Value};

use super::info::Info;
use super::node::Node;
use super::wire::{self, Answer};
use super::{Envelope, script};
use crate::Error;
use crate::protocol::{Operation, Reply, Time};

/// Few enough that one script does not hold Redis up, and that Redis and the client can work at once.
pub(super) const SCRIPT_LOCKS_MAX: usize = 64;

pub(super) struct Batch {
    pub envelopes: Vec<Envelope>,
    /// The keys of receipts that are no longer needed. If this fails to delete them, they expire.
    pub spent_receipts: Vec<String>,
    pub sent: Time,
    /// How many replicas must acknowledge its writes.
    pub required: u32,
    /// It ends in a WAIT. While replicas are known to be short it does not, and is not vouched for.
    pub waits: bool,
    /// An INFO follows, since WAIT does not say which replicas acknowledged.
    pub counts_replicas: bool,
}

/// What a reply showed.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub answers: Vec<(Envelope, Answer)>,
    /// Redis ran none of these, but will run them in another form.
    pub resends: Vec<Envelope>,
    /// A spread call was turned down, in whole or in part.
    pub cannot_spread: bool,
    pub is_demoted: bool,
    pub has_failure: bool,
}

impl Batch {
    pub fn writes(envelopes: &[Envelope]) -> bool {
        let reads = |operation: &_| matches!(operation, &Operation::Verify | &Operation::Inspect);
        !envelopes.iter().all(|envelope| reads(&envelope.request.operation))
    }

    fn scripts(&self) -> impl Iterator<Item = &[Envelope]> {
        let group = |envelope: &Envelope| {
            let Envelope { request, is_spread, sends_source, .. } = envelope;
            let (place, page) = (script::kind(&request.operation).0, script::page(request));
            let group = (place, envelope.call_slot(), page, *is_spread, *sends_source);
            (!envelope.alone && !envelope.asking).then_some(group)
        };
        let runs = self
            .envelopes
            .chunk_by(move |one, next| group(one).is_some() && group(one) == group(next));
        runs.flat_map(|run| run.chunks(SCRIPT_LOCKS_MAX))
    }

    pub fn pipeline(&self, node: &Node) -> Pipeline {
        let mut pipeline = Pipeline::new();
        // One at a time, since they may be in different slots.
        for key in &self.spent_receipts {
            pipeline.cmd("DEL").arg(key);
        }
        for script in self.scripts() {
            if script[0].asking {
                pipeline.cmd("ASKING");
            }
            pipeline.add_command(script::encode(script, node, self.required > 0));
        }
        if self.waits {
            pipeline.add_command(wire::wait(self.required));
        }
        if self.counts_replicas {
            pipeline.add_command(Info::command());
        }
        pipeline
    }

    pub fn decode(self, node: &Node, mut values: Vec<Value>) -> Outcome {
        let unreplicated = self.unreplicated(node, &mut values);
        let answers = Vec::with_capacity(self.envelopes.len());
        let mut outcome = Outcome { answers, ..Outcome::default() };
        let scripts: Vec<_> =
            self.scripts().map(|script| (script.len(), script[0].asking)).collect();
        let mut envelopes = self.envelopes.into_iter();
        let mut values = values.into_iter().skip(self.spent_receipts.len());
        for (count, asking) in scripts {
            let script = envelopes.by_ref().take(count);
            match values.nth(usize::from(asking)).unwrap_or(Value::Nil) {
                Value::Array(replies) if replies.len() == count => {
                    for (envelope, value) in script.zip(&replies) {
                        if envelope.is_spread && *value == Value::Nil {
                            (outcome.cannot_spread, outcome.has_failure) = (true, true);
                            outcome.resends.push(envelope);
                            continue;
                        }
                        let operation = &envelope.request.operation;
                        let reply = wire::decode(operation, value, unreplicated.as_ref());
                        outcome.answers.push((envelope, Answer::Reply(reply)));
                    }
                }
                refusal => script.for_each(|envelope| outcome.refuse(envelope, count, &refusal)),
            }
        }
        outcome
    }

    /// Why the writes are not vouched for, if they are not.
    fn unreplicated(&self, node: &Node, values: &mut Vec<Value>) -> Option<Error> {
        let info = self.counts_replicas.then(|| Info::parse(&values.pop()?).ok()).flatten();
        let acknowledged = match self.waits.then(|| values.pop()).flatten() {
            Some(Value::Int(count)) => Some(count),
            Some(refusal) => return Some(wire::refused("WAIT", &refusal)),
            None => None,
        };
        let is_short =
            (self.waits || info.is_some()) && node.observe(self.sent, acknowledged, info.as_ref());
        (is_short || acknowledged.unwrap_or(0) < self.required.into()).then(wire::too_few_replicas)
    }
}

impl Outcome {
    /// Redis turned down a whole script call for `count` locks.
    fn refuse(&mut self, envelope: Envelope, count: usize, refusal: &Value) {
        let needs_no_other_key = matches!(
            envelope.request.operation,
            Operation::Release { entered: true, resent: false, withdraws: false, .. }
        );
        let resend = match wire::code(refusal) {
            "NOSCRIPT" if !envelope.sends_source => Envelope { sends_source: true, ..envelope },
            _ if envelope.is_spread => {
                (self.cannot_spread, self.has_failure) = (true, true);
                match wire::decode_refusal(refusal) {
                    Answer::Reply(Reply::Failed(failure)) if failure.may_have_run() => {
                        return self
                            .answers
                            .push((envelope, Answer::Reply(Reply::Failed(failure))));
                    }
                    // The refusal may be for another lock's slot.
                    _ => envelope,
                }
            }
            // Some of the keys have left with their slot, and others have not.
            "TRYAGAIN" if needs_no_other_key && !envelope.is_moving => {
                Envelope { alone: true, is_moving: true, ..envelope }
            }
            "NOPERM" | "TRYAGAIN" if count > 1 => Envelope { alone: true, ..envelope },
            code => {
                self.has_failure = true;
                self.is_demoted |= code == "READONLY";
                return self.answers.push((envelope, wire::decode_refusal(refusal)));
            }
        };
        self.resends.push(resend);
    }
}

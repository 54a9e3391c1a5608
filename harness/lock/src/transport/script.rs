//! The scripts, and requests as calls of them.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use redis::Cmd;

use super::node::Node;
use super::{Envelope, Mode, Settings, keys};
use crate::protocol::{Operation, QueueTerms, RECEIPT_LIFE, Request, WITHDRAWAL_LIFE};

pub(super) struct Script {
    text: String,
    hash: String,
}

impl Script {
    /// The `#!lua` line makes a replica, or a primary that cannot write, refuse the script whole,
    /// where it would otherwise answer from stale data.
    fn new(flags: &[&str], body: &str) -> Self {
        let label = if flags.is_empty() { "" } else { " flags=" };
        let text = format!("#!lua{label}{}\n{body}", flags.join(","));
        Self { hash: redis::Script::new(&text).get_hash().to_owned(), text }
    }

    /// Starts a call. Sending the source also loads the script, which spares the server SCRIPT LOAD.
    pub fn call(&self, sends_source: bool, size: usize) -> Cmd {
        let mut command = Cmd::with_capacity(8 + size * 7, 256 + size * 256);
        match sends_source {
            true => command.arg("EVAL").arg(self.text.as_str()),
            false => command.arg("EVALSHA").arg(self.hash.as_str()),
        };
        command
    }
}

// A server at its memory limit grants nothing new, but its locks can still be kept and given back.
const EVEN_IF_FULL: &str = "allow-oom";
const ACROSS_SLOTS: &str = "allow-cross-slot-keys";

/// `lock.lua` with a client's settings before it, which spares each call their arguments.
pub(super) fn lock(settings: &Settings, is_acquire: bool, is_spread: bool) -> &'static Script {
    static SCRIPTS: [OnceLock<Script>; 3 * 8] = [const { OnceLock::new() }; 3 * 8];
    let (place, mode) = match settings.mode {
        Mode::Single | Mode::Sharded => (0, "single"),
        Mode::Cluster => (1, "cluster"),
        Mode::Quorum => (2, "quorum"),
    };
    let choices = [settings.shared_counter, is_acquire, is_spread];
    let place = choices.into_iter().fold(place, |place, is_so| 2 * place + usize::from(is_so));
    SCRIPTS[place].get_or_init(|| {
        let flags = [(!is_acquire).then_some(EVEN_IF_FULL), is_spread.then_some(ACROSS_SLOTS)];
        let body = format!(
            "local MODE, SHARES_COUNTER, RECEIPT_LIFE_MS, IS_SPREAD = '{mode}', {}, '{}', {is_spread}\n{}",
            settings.shared_counter,
            RECEIPT_LIFE.as_millis(),
            include_str!("../scripts/lock.lua"),
        );
        Script::new(&flags.into_iter().flatten().collect::<Vec<_>>(), &body)
    })
}

static RECALL: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[EVEN_IF_FULL], include_str!("../scripts/recall.lua")));
pub(super) static SPREAD_CHECK: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[EVEN_IF_FULL], include_str!("../scripts/spread_check.lua")));
pub(super) static RENEW: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[EVEN_IF_FULL], include_str!("../scripts/renew.lua")));
static INSPECT: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[EVEN_IF_FULL], include_str!("../scripts/inspect.lua")));
pub(super) static PROBE: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[EVEN_IF_FULL], include_str!("../scripts/probe.lua")));

/// An operation's place among those sent together, and its name on the wire.
/// Releases go before acquires, so that a lock taken again at once is found free.
pub(super) fn kind(operation: &Operation) -> (u8, &'static str) {
    match operation {
        Operation::Renew { .. } => (0, "renew"),
        Operation::Confirm { .. } => (1, "confirm"),
        Operation::Verify => (2, "verify"),
        Operation::Acquire { ahead: true, .. } => (3, "acquire"),
        Operation::Release { .. } | Operation::Force { .. } => (4, "release"),
        Operation::Acquire { .. } => (5, "acquire"),
        Operation::Inspect => (6, "inspect"),
    }
}

/// The page of receipts that a release names.
pub(super) fn page(request: &Request) -> Option<u64> {
    match request.operation {
        Operation::Release { page, .. } => Some(page),
        Operation::Force { .. } => Some(0),
        _ => None,
    }
}

/// A command whose arguments are put together from parts. `format!` would cost more than all the rest.
struct Arguments {
    command: Cmd,
    next: Vec<u8>,
}

impl Arguments {
    fn text<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) -> &mut Self {
        parts.into_iter().for_each(|part| self.next.extend_from_slice(part.as_bytes()));
        self
    }

    fn number(&mut self, number: u64) -> &mut Self {
        self.text([itoa::Buffer::new().format(number)])
    }

    fn milliseconds(&mut self, time: Duration) -> &mut Self {
        self.number(time.as_millis() as u64)
    }

    fn end(&mut self) -> &mut Self {
        self.command.arg(self.next.as_slice());
        self.next.clear();
        self
    }
}

/// One script call for envelopes of one kind, one [`page`] and one [`Envelope::call_slot`]. With
/// `is_replicated` a grant must be waited for, so a hand-off can only offer the lock.
pub(super) fn encode(envelopes: &[Envelope], node: &Node, is_replicated: bool) -> Cmd {
    let (first, settings) = (&envelopes[0], &*node.settings);
    let (word, page) = (kind(&first.request.operation).1, page(&first.request));
    if let (Some(page), Some(_)) = (page, first.recall) {
        let mut command = RECALL.call(first.sends_source, 1);
        command.arg(1).arg(keys::receipts(page, first.slot, settings));
        return command.arg("recall").arg(first.request.claim).take();
    }
    let (script, is_lock_lua) = match first.request.operation {
        Operation::Renew { .. } | Operation::Verify => (&*RENEW, false),
        Operation::Inspect => (&*INSPECT, false),
        _ => (lock(settings, word == "acquire", first.is_spread), true),
    };
    let command = script.call(first.sends_source, envelopes.len());
    let mut arguments = Arguments { command, next: Vec::with_capacity(128) };

    let names = || envelopes.iter().map(|envelope| &*envelope.name);
    let [claims, order] = keys::QUEUE_KINDS;
    let push_keys = |arguments: &mut Arguments| {
        names().for_each(|name| _ = arguments.command.arg(name));
        names().for_each(|name| _ = arguments.text(keys::private(claims, name)).end());
        for envelope in if first.is_spread { envelopes } else { &envelopes[..1] } {
            arguments.text(keys::common(keys::FLOOR, envelope.slot, settings)).end();
        }
        if let Some(page) = page {
            arguments.command.arg(keys::receipts(page, first.call_slot(), settings));
        }
    };
    if first.is_spread {
        arguments.command.arg(1).arg(&*first.name);
    } else if is_lock_lua && !first.is_moving {
        // With all its keys declared, a call on a slot that is half moved is refused before it writes.
        let (has_slots, has_counter) = (settings.mode.has_slots(), settings.shared_counter);
        let each = 2 + usize::from(has_slots) + usize::from(has_counter);
        arguments.command.arg(envelopes.len() * each + 1 + usize::from(page.is_some()));
        push_keys(&mut arguments);
        for name in names().filter(|_| has_slots) {
            arguments.text(keys::private(order, name)).end();
        }
        for name in names().filter(|_| has_counter) {
            arguments.text(keys::shared_counter(name)).end();
        }
    } else {
        arguments.command.arg(envelopes.len());
        names().for_each(|name| _ = arguments.command.arg(name));
    }
    arguments.command.arg(word);
    if is_lock_lua {
        arguments.command.arg(node.inbox.as_str());
    }
    for Envelope { request, .. } in envelopes {
        push_request(&mut arguments, request, &settings.client, is_replicated);
    }
    if first.is_spread {
        push_keys(&mut arguments);
    }
    arguments.command
}

fn push_request(arguments: &mut Arguments, request: &Request, client: &str, is_replicated: bool) {
    match &request.operation {
        Operation::Inspect => return,
        Operation::Force { owner } => arguments.text([owner.as_str()]).end(),
        _ => arguments.text([client, ":"]).number(request.claim).end(),
    };
    let last = match request.operation {
        Operation::Acquire { ttl, tokens, queue, .. } => {
            arguments.milliseconds(ttl).end().number(tokens.into());
            if let Some(QueueTerms { waited, ready_for, silent_after, is_idle }) = queue {
                let ready_for = if is_replicated { Duration::ZERO } else { ready_for };
                for time in [waited, request.sent, ready_for, silent_after] {
                    arguments.text([" "]).number(time.as_micros() as u64);
                }
                arguments.text([if is_idle { " 1" } else { " 0" }]);
            }
            arguments
        }
        Operation::Confirm { ttl, last_token } => {
            arguments.milliseconds(ttl).end().number(last_token)
        }
        Operation::Release { entered, withdraws, resent, .. } => {
            let usage = match (entered, resent) {
                (false, _) => "unused",
                (true, false) => "entered",
                (true, true) => "resent",
            };
            let withdrawal = if withdraws { WITHDRAWAL_LIFE } else { Duration::ZERO };
            arguments.text([usage]).end().milliseconds(withdrawal)
        }
        Operation::Force { .. } => arguments.text(["forced"]).end().number(0),
        Operation::Renew { ttl } => arguments.milliseconds(ttl),
        Operation::Verify | Operation::Inspect => arguments.number(0),
    };
    last.end();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_tries_every_command_that_a_script_cannot_do_without() {
        let optional = ["PUBSUB", "NUMSUB", "SHARDNUMSUB", "SPUBLISH"];
        let other_words = ["PX", "GT", "LT", "NX", "CH", "WRONGTYPE"];
        let texts = [include_str!("../scripts/lock.lua"), &RENEW.text, &INSPECT.text, &RECALL.text];
        let quoted = texts.map(|text| text.split('\''));
        let is_command =
            |word: &&str| word.len() > 1 && word.bytes().all(|c| c.is_ascii_uppercase());
        let commands: Vec<_> = quoted.into_iter().flatten().filter(is_command).collect();
        assert!(commands.contains(&"HSET"));
        for command in commands {
            let is_tried = PROBE.text.contains(&format!("{{ '{command}'"));
            assert!(
                is_tried || optional.contains(&command) || other_words.contains(&command),
                "{command}"
            );
        }
    }
}

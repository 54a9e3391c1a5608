//! The scripts, and requests as calls of them.

use std::sync::LazyLock;
use std::time::Duration;

use redis::Cmd;

use super::node::Node;
use super::{Envelope, Mode, keys};
use crate::protocol::{Operation, QueueTerms, RECEIPT_LIFE, Request, WITHDRAWAL_LIFE};

pub(super) struct Script {
    text: String,
    hash: String,
}

impl Script {
    /// The `#!lua` line makes a replica, or a primary that cannot write, refuse the script whole,
    /// where it would otherwise answer from stale data.
    fn new(flags: &str, body: &str) -> Self {
        let text = format!("#!lua{flags}\n{body}");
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
const EVEN_IF_FULL: &str = " flags=allow-oom";
const LOCK: &str = include_str!("../scripts/lock.lua");

pub(super) static ACQUIRE: LazyLock<Script> = LazyLock::new(|| Script::new("", LOCK));
pub(super) static RELEASE: LazyLock<Script> = LazyLock::new(|| Script::new(EVEN_IF_FULL, LOCK));
pub(super) static RENEW: LazyLock<Script> =
    LazyLock::new(|| Script::new(EVEN_IF_FULL, include_str!("../scripts/renew.lua")));
static INSPECT: LazyLock<Script> =
    LazyLock::new(|| Script::new(EVEN_IF_FULL, include_str!("../scripts/inspect.lua")));
pub(super) static PROBE: LazyLock<Script> =
    LazyLock::new(|| Script::new(EVEN_IF_FULL, include_str!("../scripts/probe.lua")));

/// An operation's place among those sent together, its name on the wire, and its script.
/// Releases go before acquires, so that a lock taken again at once is found free.
pub(super) fn kind(operation: &Operation) -> (u8, &'static str, &'static LazyLock<Script>) {
    match operation {
        Operation::Renew { .. } => (0, "renew", &RENEW),
        Operation::Confirm { .. } => (1, "confirm", &RELEASE),
        Operation::Verify => (2, "verify", &RENEW),
        Operation::Acquire { ahead: true, .. } => (3, "acquire", &ACQUIRE),
        Operation::Release { .. } | Operation::Force { .. } => (4, "release", &RELEASE),
        Operation::Acquire { .. } => (5, "acquire", &ACQUIRE),
        Operation::Inspect => (6, "inspect", &INSPECT),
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

/// One script call for envelopes of one kind, one slot and one [`page`]. With
/// `is_replicated` a grant must be waited for, so a hand-off can only offer the lock.
pub(super) fn encode(envelopes: &[Envelope], node: &Node, is_replicated: bool) -> Cmd {
    let (first, settings) = (&envelopes[0], &node.settings);
    let (_, word, script) = kind(&first.request.operation);
    let is_lock_lua = matches!(word, "acquire" | "confirm" | "release");
    let has_queues = is_lock_lua && !first.is_moving;
    let page = page(&first.request);
    let key_count = match has_queues {
        true => {
            envelopes.len() * (3 + usize::from(settings.shared_counter))
                + (1 + usize::from(page.is_some()))
        }
        false => envelopes.len(),
    };
    let mut command = script.call(first.sends_source, envelopes.len());
    command.arg(key_count);
    let mut arguments = Arguments { command, next: Vec::with_capacity(128) };

    let names = || envelopes.iter().map(|envelope| &*envelope.name);
    names().for_each(|name| _ = arguments.command.arg(name));
    if has_queues {
        for kind in keys::QUEUE_KINDS {
            names().for_each(|name| _ = arguments.text(keys::private(kind, name)).end());
        }
        for name in names().filter(|_| settings.shared_counter) {
            arguments.text(keys::shared_counter(name)).end();
        }
        if let Some(page) = page {
            arguments.command.arg(keys::receipts(page, first.slot, settings));
        }
        arguments.text(keys::common(keys::FLOOR, first.slot, settings)).end();
    }
    arguments.command.arg(word);
    if is_lock_lua {
        let mode = match settings.mode {
            Mode::Single | Mode::Sharded => "single",
            Mode::Cluster => "cluster",
            Mode::Quorum => "quorum",
        };
        arguments.command.arg(mode).arg(node.inbox.as_str());
        arguments.milliseconds(RECEIPT_LIFE).end();
    }
    for Envelope { request, .. } in envelopes {
        push_request(&mut arguments, request, &settings.client, is_replicated);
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
        let other_words = ["PX", "GT", "WRONGTYPE"];
        let quoted = [&RELEASE, &RENEW, &INSPECT].map(|script| script.text.split('\''));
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

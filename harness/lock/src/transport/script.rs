//! The scripts, and requests as calls of them.

use std::sync::LazyLock;
use std::time::Duration;

use redis::Cmd;

use super::{Envelope, Mode, Settings, keys};
use crate::protocol::{Operation, Request};

pub(super) struct Script {
    pub text: &'static str,
    hash: LazyLock<String>,
    /// It starts with opening.lua, and takes the keys and arguments which that describes.
    is_shared: bool,
}

// The `#!lua` line makes a replica, or a primary that cannot write, refuse the script whole, where
// it would otherwise answer from stale data.
macro_rules! script {
    ($flags:literal, $is_shared:literal, [$($file:ident)+]) => {{
        const TEXT: &str = concat!("#!lua", $flags, "\n", $(include_str!(concat!("../scripts/", stringify!($file), ".lua"))),+);
        let hash = LazyLock::new((|| redis::Script::new(TEXT).get_hash().to_owned()) as fn() -> String);
        Script { text: TEXT, hash, is_shared: $is_shared }
    }};
}

// A server at its memory limit grants nothing new, but its locks can still be kept and given back.
static ACQUIRE: Script = script!("", true, [opening clock acquire_shortcut hash shared acquire]);
static RELEASE: Script =
    script!(" flags=allow-oom", true, [opening release_shortcut clock hash shared release]);
static CONFIRM: Script = script!(" flags=allow-oom", true, [opening clock hash shared confirm]);
static RENEW: Script = script!(" flags=allow-oom", false, [hash renew]);
static INSPECT: Script = script!(" flags=allow-oom", false, [hash inspect]);
pub(super) static SCRIPTS: [&Script; 5] = [&ACQUIRE, &RELEASE, &CONFIRM, &RENEW, &INSPECT];

/// An operation's place among those sent together, its name on the wire, and its script.
/// Releases go before acquires, so that a lock taken again at once is found free.
pub(super) fn kind(operation: &Operation) -> (u8, &'static str, &'static Script) {
    match operation {
        Operation::Renew { .. } => (0, "renew", &RENEW),
        Operation::Confirm { .. } => (1, "confirm", &CONFIRM),
        Operation::Verify => (2, "verify", &RENEW),
        Operation::Acquire { ahead: true, .. } => (3, "acquire", &ACQUIRE),
        Operation::Release { .. } | Operation::Force { .. } => (4, "release", &RELEASE),
        Operation::Acquire { .. } => (5, "acquire", &ACQUIRE),
        Operation::Inspect => (6, "inspect", &INSPECT),
    }
}

/// Which key holds a release's receipt: that of the second in which it was first sent, so that a
/// resend finds it and no such key grows for long.
pub(super) fn receipt_second(request: &Request) -> Option<u64> {
    match request.operation {
        Operation::Release { began, .. } => Some(began.as_secs()),
        Operation::Force { .. } => Some(request.sent.as_secs()),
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

    fn milliseconds(&mut self, time: &Duration) -> &mut Self {
        self.number(time.as_millis() as u64)
    }

    fn end(&mut self) -> &mut Self {
        self.command.arg(self.next.as_slice());
        self.next.clear();
        self
    }
}

/// One script call for envelopes of one kind, one slot and one [`receipt_second`].
pub(super) fn encode(envelopes: &[Envelope], settings: &Settings, inbox: &str) -> Cmd {
    let Envelope { request: first, slot, .. } = &envelopes[0];
    let ((_, word, script), second) = (kind(&first.operation), receipt_second(first));
    let (keys_each, keys_shared) = match script.is_shared {
        true => (4 + usize::from(settings.shared_counter), 1 + usize::from(second.is_some())),
        false => (1, 0),
    };
    let count = envelopes.len();
    let mut command = Cmd::with_capacity(8 + count * (keys_each + 3), 256 + count * keys_each * 64);
    command.arg("EVALSHA").arg(script.hash.as_str()).arg(count * keys_each + keys_shared);
    let mut arguments = Arguments { command, next: Vec::with_capacity(128) };

    for Envelope { name, .. } in envelopes {
        arguments.command.arg(&**name);
        if script.is_shared {
            let counter = settings.shared_counter.then(|| keys::shared_counter(name));
            for key in keys::private_keys(name).into_iter().chain(counter) {
                arguments.text(key).end();
            }
        }
    }
    if script.is_shared {
        let (mode, tag) = match settings.mode {
            Mode::Single => ("single", ""),
            Mode::Cluster => ("cluster", keys::tag_of_slot(*slot)),
            Mode::Quorum => ("quorum", ""),
        };
        if let Some(second) = second {
            arguments.text(["lockstorm:receipts:", tag, &settings.scope, ":"]).number(second);
            arguments.text([":", &settings.client]).end();
        }
        arguments.text(["lockstorm:floor:", tag, &settings.scope]).end();
        arguments.command.arg(word).arg(mode).arg(inbox);
    } else {
        arguments.command.arg(word);
    }
    for envelope in envelopes {
        push_request(&mut arguments, &envelope.request, &settings.client);
    }
    arguments.command
}

fn push_request(arguments: &mut Arguments, request: &Request, client: &str) {
    match &request.operation {
        Operation::Inspect => return,
        Operation::Force { owner } => arguments.text([owner.as_str()]).end(),
        _ => arguments.text([client, ":"]).number(request.claim).end(),
    };
    let last = match &request.operation {
        Operation::Acquire { ttl, tokens, joins, waited, .. } => {
            arguments.milliseconds(ttl).end().number(u64::from(*tokens));
            arguments.text([if *joins { " 1 " } else { " 0 " }]).number(waited.as_micros() as u64);
            arguments.text([" "]).number(request.sent.as_micros() as u64)
        }
        Operation::Confirm { ttl, last_token } => {
            arguments.milliseconds(ttl).end().number(*last_token)
        }
        Operation::Renew { ttl } => arguments.milliseconds(ttl),
        Operation::Release { last_token, passed, withdraws, resent, .. } => {
            let flags = [(passed, "p"), (withdraws, "w"), (resent, "r")];
            let set = flags.into_iter().filter_map(|(is_set, letter)| is_set.then_some(letter));
            arguments.number(*last_token).end().text(set)
        }
        Operation::Force { .. } => arguments.number(0).end().text(["f"]),
        Operation::Verify | Operation::Inspect => arguments.number(0),
    };
    last.end();
}

//! The scripts, and requests as calls of them.

use std::sync::LazyLock;
use std::time::Duration;

use redis::Cmd;

use super::{Envelope, Mode, Settings, keys};
use crate::protocol::{Operation, Request, TOKENS_MAX};

pub(super) struct Script {
    pub text: String,
    hash: String,
    /// It starts with opening.lua, and takes the keys and arguments which that describes.
    is_shared: bool,
}

impl Script {
    fn new(flags: &str, is_shared: bool, body: &str) -> Self {
        // The `#!lua` line makes a replica, or a primary that cannot write, refuse the script whole,
        // where it would otherwise answer from stale data.
        let text = format!("#!lua{flags}\nlocal PASSES_MAX = {}\n{body}", TOKENS_MAX - 1);
        Self { hash: redis::Script::new(&text).get_hash().to_owned(), text, is_shared }
    }
}

macro_rules! script {
    ($flags:literal, $is_shared:literal, [$($file:ident)+]) => {
        LazyLock::new(|| {
            Script::new($flags, $is_shared, concat!($(include_str!(concat!("../scripts/", stringify!($file), ".lua"))),+))
        })
    };
}

// A server at its memory limit grants nothing new, but its locks can still be kept and given back.
static ACQUIRE: LazyLock<Script> =
    script!("", true, [opening clock acquire_shortcut hash shared acquire]);
static RELEASE: LazyLock<Script> =
    script!(" flags=allow-oom", true, [opening release_shortcut clock hash shared release]);
static CONFIRM: LazyLock<Script> =
    script!(" flags=allow-oom", true, [opening clock hash shared confirm]);
static RENEW: LazyLock<Script> = script!(" flags=allow-oom", false, [hash renew]);
static INSPECT: LazyLock<Script> = script!(" flags=allow-oom", false, [hash inspect]);
pub(super) static SCRIPTS: [&LazyLock<Script>; 5] =
    [&ACQUIRE, &RELEASE, &CONFIRM, &RENEW, &INSPECT];

/// An operation's place among those sent together, its name on the wire, and its script.
/// Releases go before acquires, so that a lock taken again at once is found free.
pub(super) fn kind(operation: &Operation) -> (u8, &'static str, &'static LazyLock<Script>) {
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

    let names = || envelopes.iter().map(|envelope| &*envelope.name);
    names().for_each(|name| _ = arguments.command.arg(name));
    if script.is_shared {
        for kind in keys::PRIVATE_KINDS {
            names().for_each(|name| _ = arguments.text(keys::private(kind, name)).end());
        }
        for name in names().filter(|_| settings.shared_counter) {
            arguments.text(keys::shared_counter(name)).end();
        }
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
    let requests = || envelopes.iter().map(|envelope| &envelope.request);
    requests().for_each(|request| push_request(&mut arguments, request, &settings.client));
    if script.is_shared {
        requests().for_each(|request| push_terms(&mut arguments, request));
        arguments.end();
    }
    arguments.command
}

/// The owner, and one more argument.
fn push_request(arguments: &mut Arguments, request: &Request, client: &str) {
    match &request.operation {
        Operation::Inspect => return,
        Operation::Force { owner } => arguments.text([owner.as_str()]).end(),
        _ => arguments.text([client, ":"]).number(request.claim).end(),
    };
    let last = match &request.operation {
        Operation::Acquire { ttl, .. }
        | Operation::Confirm { ttl, .. }
        | Operation::Renew { ttl } => arguments.milliseconds(ttl),
        &Operation::Release { last_token, passed, withdraws, resent, .. } => {
            let flags = [(last_token == 0, "n"), (passed, "p"), (withdraws, "w"), (resent, "r")];
            arguments
                .text(flags.into_iter().filter_map(|(is_set, letter)| is_set.then_some(letter)))
        }
        Operation::Force { .. } => arguments.text(["f"]),
        Operation::Verify | Operation::Inspect => arguments.number(0),
    };
    last.end();
}

fn push_terms(arguments: &mut Arguments, request: &Request) {
    let terms = match request.operation {
        Operation::Acquire { tokens, joins, waited, .. } => {
            arguments.number(tokens.into()).text([if joins { " 1 " } else { " 0 " }]);
            arguments.number(waited.as_micros() as u64).text([" "]);
            arguments.number(request.sent.as_micros() as u64)
        }
        Operation::Confirm { last_token, .. } | Operation::Release { last_token, .. } => {
            arguments.number(last_token)
        }
        _ => arguments.number(0),
    };
    terms.text([","]);
}

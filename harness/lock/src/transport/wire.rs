//! Requests as script calls, and what comes back as replies and news.

use std::fmt::{Display, Write};
use std::sync::LazyLock;
use std::time::Duration;

use redis::{Cmd, PushInfo, PushKind, Value};

use super::{Answer, Envelope, Mode, News, Settings, keys};
use crate::Error;
use crate::protocol::{Grant, Operation, Reply};

pub(super) struct Script {
    pub text: &'static str,
    hash: LazyLock<String>,
    /// It starts with opening.lua, and takes the keys and arguments which that describes.
    is_shared: bool,
}

macro_rules! script {
    ($flags:literal, $is_shared:literal, $($file:literal),+) => {{
        const TEXT: &str = concat!("#!lua", $flags, "\n", include_str!("../scripts/hash.lua"), $(include_str!(concat!("../scripts/", $file))),+);
        let hash = LazyLock::new((|| redis::Script::new(TEXT).get_hash().to_owned()) as fn() -> String);
        Script { text: TEXT, hash, is_shared: $is_shared }
    }};
}

// A server at its memory limit grants nothing new, but its locks can still be kept and given back.
static ACQUIRE: Script =
    script!("", true, "opening.lua", "acquire_shortcut.lua", "shared.lua", "acquire.lua");
static RELEASE: Script = script!(
    " flags=allow-oom",
    true,
    "opening.lua",
    "release_shortcut.lua",
    "shared.lua",
    "release.lua"
);
static CONFIRM: Script =
    script!(" flags=allow-oom", true, "opening.lua", "shared.lua", "confirm.lua");
static RENEW: Script = script!(" flags=allow-oom", false, "renew.lua");
static INSPECT: Script = script!(" flags=allow-oom", false, "inspect.lua");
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

struct Arguments {
    command: Cmd,
    scratch: String,
}

impl Arguments {
    fn push(&mut self, argument: impl Display) -> &mut Self {
        self.scratch.clear();
        write!(self.scratch, "{argument}").expect("a String takes any text");
        self.command.arg(self.scratch.as_str());
        self
    }
}

/// One script call for envelopes of one kind and one slot.
pub(super) fn encode(envelopes: &[Envelope], settings: &Settings, inbox: &str) -> Cmd {
    let (_, word, script) = kind(&envelopes[0].request.operation);
    let keys_each = if script.is_shared { 4 + usize::from(settings.shared_counter) } else { 1 };
    let count = envelopes.len();
    let mut command = Cmd::with_capacity(6 + count * (keys_each + 3), 128 + count * 256);
    command.arg("EVALSHA").arg(script.hash.as_str()).arg(count * keys_each);
    let mut arguments = Arguments { command, scratch: String::with_capacity(96) };

    for Envelope { name, .. } in envelopes {
        arguments.command.arg(&**name);
        let derived = keys::private_keys(name).into_iter().chain([keys::shared_counter(name)]);
        for key in derived.take(keys_each - 1) {
            arguments.push(key);
        }
    }
    arguments.command.arg(word);
    if script.is_shared {
        let mode = match settings.mode {
            Mode::Single => "single",
            Mode::Cluster => "cluster",
            Mode::Quorum => "quorum",
        };
        arguments.command.arg(mode).arg(inbox);
    }
    for envelope in envelopes {
        push_request(&mut arguments, envelope, &settings.client);
    }
    arguments.command
}

fn push_request(arguments: &mut Arguments, Envelope { request, .. }: &Envelope, client: &str) {
    let milliseconds = |ttl: &Duration| ttl.as_millis() as u64;
    match &request.operation {
        Operation::Inspect => return,
        Operation::Force { owner } => arguments.push(owner),
        _ => arguments.push(format_args!("{client}:{}", request.claim)),
    };
    match &request.operation {
        Operation::Acquire { ttl, tokens, joins, waited, .. } => {
            let (waited, stamp) = (waited.as_micros() as u64, request.sent.as_micros() as u64);
            let terms = format_args!("{tokens} {} {waited} {stamp}", u8::from(*joins));
            arguments.push(milliseconds(ttl)).push(terms)
        }
        Operation::Confirm { ttl, last_token } => {
            arguments.push(milliseconds(ttl)).push(last_token)
        }
        Operation::Renew { ttl } => arguments.push(milliseconds(ttl)),
        Operation::Release { last_token, withdraws, resent } => {
            let flag = |set: bool, letter| if set { letter } else { "" };
            let (withdraws, resent) = (flag(*withdraws, "w"), flag(*resent, "r"));
            arguments.push(last_token).push(format_args!("{withdraws}{resent}"))
        }
        Operation::Force { .. } => arguments.push(0).push("f"),
        Operation::Verify | Operation::Inspect => arguments.push(0),
    };
}

/// One lock's part of a script's reply. `unacknowledged` says why replicas did not vouch for it.
pub(super) fn decode(
    operation: &Operation,
    value: &Value,
    unacknowledged: Option<&Error>,
) -> Reply {
    match (operation, value, unacknowledged) {
        // An error in mid-script undoes nothing, so whatever came before it stands.
        (_, Value::BulkString(message), _) => {
            Reply::failed(classify(&String::from_utf8_lossy(message)), true)
        }
        (Operation::Acquire { .. }, &Value::Int(token), _) if token > 0 => {
            Reply::Granted { token: token as u64, confirmed: unacknowledged.is_none() }
        }
        (Operation::Acquire { .. }, Value::Array(busy), _) => match busy[..] {
            [Value::Int(free_in), Value::Int(announced)] => Reply::Busy {
                free_in: u64::try_from(free_in).ok().map(Duration::from_millis),
                announced: announced == 1,
            },
            _ => Reply::failed(unexpected(value), true),
        },
        (Operation::Acquire { .. }, _, _) => Reply::failed(unexpected(value), true),
        (Operation::Inspect, Value::Array(owner), _) => Reply::Holder(owner.first().and_then(text)),
        (Operation::Renew { .. } | Operation::Confirm { .. }, Value::Int(1), Some(error)) => {
            Reply::failed(error.clone(), true)
        }
        (_, &Value::Int(held), _) => Reply::Held(held == 1),
        _ => Reply::failed(unexpected(value), true),
    }
}

/// What a script call that gave no list of replies means for each lock in it.
pub(super) fn decode_refusal(value: &Value) -> Answer {
    let Value::ServerError(error) = value else { return Answer::failed(unexpected(value), true) };
    let (code, details) = (error.code(), error.details().unwrap_or_default());
    if let "MOVED" | "ASK" = code
        && let Some(to) = details.split_once(' ').and_then(|(_, address)| address.parse().ok())
    {
        return Answer::Redirect { to, for_good: code == "MOVED" };
    }
    // These come from Redis before the script starts. Others may come from a proxy that passed it on.
    let never_ran = [
        "NOSCRIPT",
        "READONLY",
        "OOM",
        "MISCONF",
        "NOREPLICAS",
        "NOPERM",
        "NOAUTH",
        "LOADING",
        "BUSY",
        "TRYAGAIN",
        "CLUSTERDOWN",
        "MASTERDOWN",
    ];
    Answer::failed(classify(&format!("{code} {details}")), !never_ran.contains(&code))
}

/// Sorts Redis's error text into what a retry may cure and what it will not.
pub(super) fn classify(message: &str) -> Error {
    let code = message.split(' ').next().unwrap_or_default();
    let is_final = ["NOPERM", "NOAUTH", "WRONGPASS", "WRONGTYPE", "CROSSSLOT"].contains(&code)
        || message.contains("The user executing the script")
        || message.contains("ACL failure in script");
    if is_final { Error::Rejected(message.into()) } else { Error::Unavailable(message.into()) }
}

pub(super) fn unexpected(value: &Value) -> Error {
    match value {
        Value::ServerError(error) => {
            classify(&format!("{} {}", error.code(), error.details().unwrap_or_default()))
        }
        _ => Error::Unavailable(format!("an unexpected reply came: {value:?}")),
    }
}

pub(super) fn text(value: &Value) -> Option<String> {
    redis::from_redis_value_ref(value).ok()
}

/// A message in a client's inbox: `wake NAME`, or `grant OWNER SINCE TOKEN TTL TOKENS NAME`.
pub(super) fn decode_news(push: &PushInfo, confirmed: bool) -> Option<News> {
    let message = text(push.data.get(1).filter(|_| push.kind == PushKind::Message)?)?;
    if let Some(name) = message.strip_prefix("wake ") {
        return Some(News::Wake(name.to_owned()));
    }
    let mut words = message.strip_prefix("grant ")?.splitn(6, ' ');
    let claim = words.next()?.rsplit_once(':')?.1.parse().ok()?;
    let mut number = || words.next()?.parse::<u64>().ok();
    let grant = Grant {
        since: Duration::from_micros(number()?),
        token: number()?,
        ttl: Duration::from_millis(number()?),
        tokens: u32::try_from(number()?).ok()?,
        confirmed,
    };
    Some(News::Handed { name: words.next()?.to_owned(), claim, grant })
}

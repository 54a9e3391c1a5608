//! What comes back from Redis, as replies, notices and errors.

use std::time::Duration;

use redis::{Cmd, PushInfo, PushKind, Value};

use super::Notice;
use super::address::Address;
use crate::Error;
use crate::protocol::{Execution, Grant, Operation, Reply};

pub(super) const REPLICA_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Reply(Reply),
    Redirect { to: Address, for_good: bool },
}

impl Answer {
    pub(super) fn failed(error: Error, execution: Execution) -> Self {
        Self::Reply(Reply::failed(error, execution))
    }

    /// The answer as seen by a client that does not follow redirects.
    pub(super) fn into_reply(self) -> Reply {
        match self {
            Self::Reply(reply) => reply,
            Self::Redirect { .. } => Reply::failed(cluster_error(), Execution::Never),
        }
    }
}

pub(super) fn wait(replicas: u32) -> Cmd {
    redis::cmd("WAIT").arg(replicas).arg(REPLICA_TIMEOUT.as_millis() as u64).take()
}

/// One lock's part of a script's reply. `unreplicated` says why replicas did not vouch for it.
pub(super) fn decode(operation: &Operation, value: &Value, unreplicated: Option<&Error>) -> Reply {
    use Operation::{Acquire, Confirm, Inspect, Release, Renew};
    // An error in mid-script undoes nothing, so whatever came before it stands.
    let failed = |error| Reply::failed(error, Execution::Done);
    match (operation, value, unreplicated) {
        (_, Value::BulkString(message), _) => failed(classify(&String::from_utf8_lossy(message))),
        (Acquire { .. } | Renew { .. } | Confirm { .. }, Value::Int(1..), Some(error)) => {
            failed(error.clone())
        }
        (Acquire { .. }, &Value::Int(token @ 1..), _) => Reply::Granted { token: token as u64 },
        (Acquire { .. }, Value::Array(busy), _) => match busy[..] {
            [Value::Int(free_in), Value::Int(announced)] => Reply::Busy {
                free_in: u64::try_from(free_in).ok().map(Duration::from_millis),
                announced: announced == 1,
            },
            _ => failed(unexpected(value)),
        },
        (Acquire { .. }, _, _) => failed(unexpected(value)),
        (Inspect, Value::Array(owner), _) => Reply::Holder(owner.first().and_then(text)),
        (Release { .. }, &Value::Int(held), Some(Error::Unavailable(_))) => {
            Reply::Unreplicated { held: held == 1 }
        }
        (_, &Value::Int(held), _) => Reply::Held(held == 1),
        _ => failed(unexpected(value)),
    }
}

/// What a script call that gave no list of replies means for each lock in it.
pub(super) fn decode_refusal(value: &Value) -> Answer {
    let Value::ServerError(error) = value else {
        return Answer::failed(unexpected(value), Execution::Unknown);
    };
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
        "CROSSSLOT",
        "CLUSTERDOWN",
        "MASTERDOWN",
    ];
    let execution = if never_ran.contains(&code) { Execution::Never } else { Execution::Unknown };
    Answer::failed(unexpected(value), execution)
}

pub(super) fn cluster_error() -> Error {
    Error::Rejected(
        "the server's keys are in shards: connect with `Servers::Cluster`, or with \
         `Servers::Sharded` if one endpoint serves them all"
            .into(),
    )
}

pub(super) fn too_few_replicas() -> Error {
    Error::Unavailable(
        "too few replicas acknowledge the lock. A failover or the loss of a replica is over in a few \
         seconds. If this lasts, repair replication, or see the setting `replicas`"
            .into(),
    )
}

/// Redis quotes the arguments of a command that it does not know, which may hold a password.
pub(super) fn without_arguments(message: &str) -> &str {
    message.split(", with args beginning").next().unwrap_or_default()
}

/// Sorts Redis's error text into what a retry may cure and what it will not.
pub(super) fn classify(message: &str) -> Error {
    let code = message.split(' ').next().unwrap_or_default();
    let message = without_arguments(message);
    let lower_case = message.to_lowercase();
    let is_never_allowed = [
        "unknown command",
        "unknown subcommand",
        "unknown redis command",
        "unknown valkey command",
        "is not allowed",
        "the user executing the script",
        "acl failure in script",
    ];
    if code == "CROSSSLOT" {
        cluster_error()
    } else if ["NOPERM", "NOAUTH", "WRONGPASS", "WRONGTYPE"].contains(&code)
        || is_never_allowed.iter().any(|words| lower_case.contains(words))
    {
        Error::Rejected(message.into())
    } else {
        Error::Unavailable(message.into())
    }
}

/// The error for a `command` that failed. If it always will, the error says what to do.
pub(super) fn refused(command: &str, value: &Value) -> Error {
    advise(command, unexpected(value))
}

pub(super) fn advise(command: &str, error: Error) -> Error {
    let Error::Rejected(cause) = error else { return error };
    let advice = match command {
        "WAIT" => {
            "to keep locks through a failover to a replica: allow it, or set `replicas(0)` and \
             risk two holders after one"
        }
        "INFO" => "to count the replicas: allow it, or set `replicas`",
        "SUBSCRIBE" | "PUBLISH" | "SPUBLISH" => {
            "to wake waiters, and no setting gets round that: allow it, on the channels \
             `&lockstorm:*` and `&redisson_lock__channel:*`"
        }
        _ => {
            "for every lock, and no setting gets round that: allow it, and the keys `~lockstorm:*`"
        }
    };
    Error::Rejected(format!("{command} is needed {advice} ({cause})"))
}

pub(super) fn unexpected(value: &Value) -> Error {
    match value {
        Value::ServerError(error) => {
            classify(&format!("{} {}", error.code(), error.details().unwrap_or_default()))
        }
        _ => Error::Unavailable(format!("an unexpected reply came: {value:?}")),
    }
}

/// The first word of an error, and nothing for any other value.
pub(super) fn code(value: &Value) -> &str {
    if let Value::ServerError(error) = value { error.code() } else { "" }
}

pub(super) fn text(value: &Value) -> Option<String> {
    redis::from_redis_value_ref(value).ok()
}

/// A message in a client's inbox: `wake NAME`, or `grant OWNER SINCE TOKEN TTL TOKENS NAME`.
pub(super) fn decode_notice(push: &PushInfo) -> Option<Notice> {
    let message = text(push.data.get(1).filter(|_| push.kind == PushKind::Message)?)?;
    if let Some(name) = message.strip_prefix("wake ") {
        return Some(Notice::Wake(name.to_owned()));
    }
    let mut words = message.strip_prefix("grant ")?.splitn(6, ' ');
    let claim = words.next()?.rsplit_once(':')?.1.parse().ok()?;
    let mut number = || words.next()?.parse::<u64>().ok();
    let grant = Grant {
        since: Duration::from_micros(number()?),
        token: number()?,
        ttl: Duration::from_millis(number()?),
        tokens: u32::try_from(number()?).ok()?,
    };
    Some(Notice::Handed { name: words.next()?.to_owned(), claim, grant })
}

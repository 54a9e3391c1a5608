//! What comes back from Redis, as replies and news.

use std::time::Duration;

use redis::{PushInfo, PushKind, Value};

use super::{Answer, News};
use crate::Error;
use crate::protocol::{Grant, Operation, Reply};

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
    if code == "CROSSSLOT" {
        return Answer::failed(is_a_cluster(), false);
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

pub(super) fn is_a_cluster() -> Error {
    Error::Rejected("the server is part of a cluster: connect with `Servers::Cluster`".into())
}

/// Sorts Redis's error text into what a retry may cure and what it will not.
pub(super) fn classify(message: &str) -> Error {
    let code = message.split(' ').next().unwrap_or_default();
    let is_final = ["NOPERM", "NOAUTH", "WRONGPASS", "WRONGTYPE"].contains(&code)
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

//! How a lock's operations look as Redis commands: declared by its driver, or learned from one cycle.

use lockstorm_model::scenario::Operation;
use serde::{Deserialize, Serialize};

use super::subscriptions::Change;
use super::tap::Seen;

/// A lock may look at its key before it writes. A fault on the look would leave the write untested.
const READS: [&str; 13] = [
    "GET", "MGET", "EXISTS", "TTL", "PTTL", "TYPE", "WATCH", "HGET", "HGETALL", "HEXISTS",
    "ZSCORE", "ZCARD", "EVAL_RO",
];

/// The `wire` field of a driver's `hello`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wire {
    acquire: Pattern,
    renew: Pattern,
    release: Pattern,
}

/// A command matches if it agrees with every field that is set. With none set, nothing matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Pattern {
    /// The command's name, in any case. `EVAL` and `EVALSHA` stand for each other.
    command: Option<String>,
    /// One whole argument.
    argument: Option<String>,
    /// A script's digest, or a function's name.
    script: Option<String>,
    /// The start of one argument, which tells an app's locks from its other keys.
    #[serde(skip)]
    stem: String,
}

impl Wire {
    /// Learns from one uncontended cycle on `key_name`. The first write that names the key before
    /// `enter_ns` is the acquire, the first during the hold the renewal, and the first after `exit_ns` the
    /// release. Operations that look alike stay unknown, because a fault could strike the wrong one.
    pub fn learn(seen: &[Seen], key_name: &str, enter_ns: u64, exit_ns: u64) -> Self {
        let within = |from_ns: u64, to_ns: u64| {
            seen.iter()
                .filter(move |command| (from_ns..to_ns).contains(&command.at_ns))
                .filter(|command| names_key(&command.arguments, key_name))
                .filter(|command| !READS.contains(&family(&command.arguments[0]).as_str()))
                .map(|command| Pattern::of(&command.arguments))
        };
        let acquire = within(0, enter_ns).next().unwrap_or_default();
        let renew = within(enter_ns, exit_ns).next().unwrap_or_default();
        // A renewal that was sent just before the exit may pass the proxy just after it.
        let release = within(exit_ns, u64::MAX).find(|pattern| *pattern != renew);
        let release = release.or_else(|| within(exit_ns, u64::MAX).next()).unwrap_or_default();
        Self::distinct([&acquire, &renew, &release])
    }

    /// Learns from commands that were seen to take, renew and release a lock whose names start with `stem`.
    pub fn of_commands(
        acquire: &[Vec<u8>],
        renew: Option<&[Vec<u8>]>,
        release: &[Vec<u8>],
        stem: &str,
    ) -> Self {
        let pattern = |arguments: &[Vec<u8>]| {
            let is_condition = |word: &&Vec<u8>| {
                word.eq_ignore_ascii_case(b"NX") || word.eq_ignore_ascii_case(b"XX")
            };
            let argument = arguments
                .iter()
                .find(is_condition)
                .map(|word| String::from_utf8_lossy(word).into());
            Pattern { argument, stem: stem.into(), ..Pattern::of(arguments) }
        };
        let acquire = pattern(acquire);
        // Re-entry looks like a renewal.
        let renew = renew.map(pattern).filter(|renew| *renew != acquire).unwrap_or_default();
        Self::distinct([&acquire, &renew, &pattern(release)])
    }

    fn distinct(all: [&Pattern; 3]) -> Self {
        let [acquire, renew, release] = all.map(|pattern| {
            let alike = all.iter().filter(|other| **other == pattern).count();
            if alike == 1 { pattern.clone() } else { Pattern::default() }
        });
        Self { acquire, renew, release }
    }

    /// Whether a fault can be aimed at `operation`. A notification needs no pattern.
    pub fn knows(&self, operation: Operation) -> bool {
        self.pattern(operation).is_none_or(Pattern::is_known)
    }

    /// Whether a command performs `operation`. A batch may perform several.
    pub(super) fn matches(&self, operation: Operation, arguments: &[&[u8]]) -> bool {
        self.pattern(operation).is_some_and(|pattern| pattern.matches(arguments))
    }

    fn pattern(&self, operation: Operation) -> Option<&Pattern> {
        match operation {
            Operation::Acquire => Some(&self.acquire),
            Operation::Renew => Some(&self.renew),
            Operation::Release => Some(&self.release),
            Operation::Notify => None,
        }
    }
}

impl Pattern {
    fn of(arguments: &[Vec<u8>]) -> Self {
        let arguments: Vec<&[u8]> = arguments.iter().map(Vec::as_slice).collect();
        let command = arguments.first().map(|name| family(name));
        Self { command, argument: None, script: script(&arguments), stem: String::new() }
    }

    fn is_known(&self) -> bool {
        *self != Self::default()
    }

    fn matches(&self, arguments: &[&[u8]]) -> bool {
        let Some((name, rest)) = arguments.split_first() else { return false };
        self.is_known()
            && self
                .command
                .as_ref()
                .is_none_or(|command| family(command.as_bytes()) == family(name))
            && self.argument.as_ref().is_none_or(|argument| rest.contains(&argument.as_bytes()))
            && (self.stem.is_empty()
                || rest.iter().any(|argument| argument.starts_with(self.stem.as_bytes())))
            && (self.script.is_none() || self.script == script(arguments))
    }
}

/// A command's name in capitals, with the two ways to run a script as one.
fn family(name: &[u8]) -> String {
    String::from_utf8_lossy(name).to_ascii_uppercase().replace("EVALSHA", "EVAL")
}

fn script(arguments: &[&[u8]]) -> Option<String> {
    let [name, first, ..] = arguments else { return None };
    match name.to_ascii_uppercase().as_slice() {
        b"EVAL" | b"EVAL_RO" => Some(sha1_smol::Sha1::from(first).digest().to_string()),
        b"EVALSHA" | b"EVALSHA_RO" => Some(String::from_utf8_lossy(first).to_ascii_lowercase()),
        b"FCALL" | b"FCALL_RO" => Some(String::from_utf8_lossy(first).into_owned()),
        _ => None,
    }
}

/// Libraries wrap a name in prefixes and braces, so part of an argument is enough. A channel is no key.
fn names_key(arguments: &[Vec<u8>], key_name: &str) -> bool {
    arguments.split_first().is_some_and(|(name, rest)| {
        Change::named(name).is_none()
            && rest.iter().any(|argument| String::from_utf8_lossy(argument).contains(key_name))
    })
}

//! The `[redis]` table: which servers a variant runs against.

use std::collections::{BTreeMap, BTreeSet};

use super::topology::Topology;
use crate::format::tree::{Entry, Value};
use crate::format::{Field, Read, Setting, Shape, defaults, form, group, settings};

/// Directives that would move a private server, lock the harness out of it, or reach beyond its
/// folder. One that ends in a dash stands for all that start so.
const RESERVED: &[&str] = &[
    "aclfile",
    "bind",
    "bind-source-addr",
    "cluster-announce-",
    "cluster-config-file",
    "cluster-enabled",
    "cluster-port",
    "daemonize",
    "dir",
    "include",
    "loadmodule",
    "logfile",
    "masterauth",
    "masteruser",
    "pidfile",
    "port",
    "primaryauth",
    "primaryuser",
    "protected-mode",
    "rename-command",
    "replica-announce-",
    "replicaof",
    "requirepass",
    "sentinel",
    "slave-announce-",
    "slaveof",
    "supervised",
    "tls-",
    "unixsocket",
    "user",
];

/// Servers send these to each other under their own names, and the harness logs in with the first.
const INDISPENSABLE: [&str; 9] =
    ["AUTH", "DEL", "EXEC", "MULTI", "PING", "PSYNC", "REPLCONF", "SELECT", "SYNC"];

/// The commands of Redis and Valkey. A newer server may have more, so only a near miss is refused.
const COMMANDS: &str = include_str!("commands.txt");

settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Redis {
        topology: Topology = group(),
        /// Directives for every data node, as in `redis.conf`. A value is a one-line string, a number, or
        /// a boolean for `yes` and `no`.
        config: BTreeMap<String, String> = directives().or(BTreeMap::new()),
        /// Commands that the servers lack, as hosted ones do, such as `["WAIT", "SCRIPT"]`.
        without: BTreeSet<String> = command().list().or(BTreeSet::new()),
        /// Counts commands, by passing them through the proxy even if no fault needs it.
        proxy: bool = form::flag().or(false),
    }
}

impl Default for Redis {
    fn default() -> Self {
        defaults()
    }
}

impl Redis {
    /// Whether the scenario gives a directive this value, in any letter case.
    pub fn has(&self, directive: &str, value: &str) -> bool {
        self.config.get(directive).is_some_and(|set| set.eq_ignore_ascii_case(value))
    }
}

fn command() -> Setting<String> {
    let read = |field: &Field<'_>, _: &mut _| {
        let name = field.text()?.trim().to_ascii_uppercase();
        if name.is_empty()
            || !name.chars().all(|each| each.is_ascii_alphabetic() || "_-".contains(each))
        {
            Err(field.mistake(
                "is not a command",
                "name one whole command, such as \"SCRIPT\", and not a subcommand",
            ))
        } else if INDISPENSABLE.contains(&name.as_str()) {
            Err(field.mistake(
                format!("cannot be {name}, which the servers themselves need"),
                "remove it",
            ))
        } else if let Some(meant) = misspelt(&name) {
            Err(field.mistake(
                format!("has {name}, which is no command"),
                format!("did you mean `{meant}`?"),
            ))
        } else {
            Ok(name)
        }
    };
    Setting::new(|| Shape::Text, read, |name: &String| name.as_str().into())
}

/// The command that `name` is a slip or two away from, unless it is one itself.
fn misspelt(name: &str) -> Option<&'static str> {
    let distances = COMMANDS.split_whitespace().map(|one| (strsim::osa_distance(name, one), one));
    let (slips, nearest) = distances.min()?;
    (1..=1 + name.len() / 7).contains(&slips).then_some(nearest)
}

fn directives() -> Setting<BTreeMap<String, String>> {
    let shape =
        || Shape::Map(Box::new(Shape::AnyOf(vec![Shape::Text, Shape::Number, Shape::Flag])));
    Setting::new(shape, |field, _| config(field), |config: &BTreeMap<_, _>| config.clone().into())
}

fn config(field: &Field<'_>) -> Read<BTreeMap<String, String>> {
    let Value::Table(entries) = &field.node.value else {
        return Err(field.must_be("a table", "write one such as { appendonly = \"yes\" }"));
    };
    let read = |entry| Ok((directive(entry)?, argument(&field.child(&entry.key, &entry.node))?));
    entries.iter().map(read).collect()
}

fn directive(entry: &Entry) -> Read<String> {
    let name = entry.key.to_ascii_lowercase();
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|each| each.is_ascii_alphanumeric() || "-_.".contains(each));
    if !is_plain {
        let fix = "name one directive, such as maxmemory-policy";
        return Err(entry.key_place.mistake(format!("{name:?} is not a Redis directive"), fix));
    }
    let covers = |reserved: &&str| {
        *reserved == name || reserved.ends_with('-') && name.starts_with(reserved)
    };
    if RESERVED.iter().any(covers) {
        let problem =
            format!("`{name}` cannot be set: lockstorm manages it for its private servers");
        let fix = "remove it; `redis.topology` arranges servers, and --redis URL uses your own";
        return Err(entry.key_place.mistake(problem, fix));
    }
    Ok(name)
}

fn argument(field: &Field<'_>) -> Read<String> {
    match &field.node.value {
        Value::Flag(flag) => Ok(if *flag { "yes" } else { "no" }.into()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        // Either would start another directive, in a file or on a command line.
        Value::Text(text)
            if text.contains(char::is_control)
                || text.split(' ').any(|word| word.starts_with("--")) =>
        {
            Err(field.mistake("must be one line, without `--`", "give each directive its own key"))
        }
        Value::Text(text) => Ok(text.to_string()),
        Value::List(_) | Value::Table(_) => Err(field.must_be(
            "a string, a number or a boolean",
            "write its arguments as redis.conf has them, such as save = \"60 1000\"",
        )),
    }
}

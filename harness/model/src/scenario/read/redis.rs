//! Reads `[redis]`.

use std::collections::BTreeMap;

use super::error::Read;
use super::field::Field;
use super::table::Table;
use super::tree::{Entry, Value};
use super::usage::{Condition, Usage};
use crate::scenario::{Redis, Topology, keys, limits};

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

pub fn read(table: &Table<'_>, usage: &mut Usage) -> Read<Redis> {
    let config = table.or("config", BTreeMap::new(), config)?;
    let proxy = table.or("proxy", false, Field::flag)?;
    Ok(Redis { topology: topology(table, usage)?, config, proxy })
}

fn topology(table: &Table<'_>, usage: &mut Usage) -> Read<Topology> {
    let name = table.or("topology", "single", |field| field.word(keys::TOPOLOGIES))?;
    for (key, takers) in [
        ("replicas", ["replicated", "sentinel", "cluster"].as_slice()),
        ("primaries", &["cluster"]),
        ("nodes", &["quorum"]),
    ] {
        let needs = &format!("topology {}", takers.join(" or "));
        usage.key(
            table,
            key,
            Condition { holds: takers.contains(&name), decided_by: "topology", needs },
        );
    }
    let count =
        |key, default, least| table.or(key, default, |field| field.whole(least..=limits::NODES));
    let topology = match name {
        "replicated" => Topology::Replicated { replicas: count("replicas", 2, 1)? },
        "sentinel" => Topology::Sentinel { replicas: count("replicas", 2, 1)? },
        "cluster" => Topology::Cluster {
            primaries: count("primaries", 3, 1)?,
            replicas: count("replicas", 2, 0)?,
        },
        "quorum" => Topology::Quorum { nodes: count("nodes", 5, 1)? },
        _ => Topology::Single,
    };
    if topology.nodes() > limits::NODES {
        let problem =
            format!("{} servers are more than the limit of {}", topology.nodes(), limits::NODES);
        return Err(table.mistake(&["replicas", "primaries"], problem, "use fewer"));
    }
    Ok(topology)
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

//! Lays one tree over another: tables merge, and anything else replaces.

use std::sync::Arc;

use super::place::Layer;
use super::tree::{Entry, Node, Value};
use super::usage::Usage;

/// A table whose keys are all numbers changes those entries of a list, as in `fault.0.delay`.
pub fn merge(lower: &mut Node, upper: &Node, usage: &mut Usage) {
    let is_another_distribution = match (distribution(lower), distribution(upper)) {
        (Some(old), Some(new)) => old != new,
        _ => false,
    };
    match (&mut lower.value, &upper.value) {
        // The parameters of one distribution mean nothing to another.
        (Value::Table(entries), Value::Table(changes)) if !is_another_distribution => {
            let entries = Arc::make_mut(entries);
            for change in changes.iter() {
                merge_entry(entries, change, usage);
            }
        }
        (Value::List(items), Value::Table(changes)) if are_numbered(changes) => {
            let items = Arc::make_mut(items);
            for change in changes.iter() {
                let item = change.key.parse().ok().and_then(|index: usize| items.get_mut(index));
                usage.entry(change, item.is_some());
                if let Some(item) = item {
                    merge(item, &change.node, usage);
                }
            }
        }
        _ => *lower = upper.clone(),
    }
}

fn merge_entry(entries: &mut Vec<Entry>, change: &Entry, usage: &mut Usage) {
    match entries.iter_mut().find(|entry| entry.key == change.key) {
        Some(entry) => {
            entry.key_place = change.key_place.clone();
            let picks = |key| change.node.get(key).is_some();
            if change.key == "driver" && (picks("name") || picks("command")) {
                // Another driver inherits neither the last one's command nor its version.
                entry.node = change.node.clone();
            } else if change.key == "options" && empties(&change.node) {
                // Nothing else could rid another driver of the last one's options.
                entry.node = change.node.clone();
            } else {
                merge(&mut entry.node, &change.node, usage);
            }
        }
        None if change.key == "fault" && are_numbered(change.node.entries()) => {
            change.node.entries().iter().for_each(|missing| usage.entry(missing, false));
        }
        None => entries.push(change.clone()),
    }
}

fn empties(node: &Node) -> bool {
    node.place.layer == Layer::Override && node.entries().is_empty()
}

fn are_numbered(entries: &[Entry]) -> bool {
    !entries.is_empty() && entries.iter().all(|entry| entry.key.parse::<usize>().is_ok())
}

/// Its name, or the key that gives its measured durations.
fn distribution(node: &Node) -> Option<String> {
    match node.get("distribution").map(|name| &name.value) {
        Some(Value::Text(name)) => Some(super::words::fold(name)),
        _ => {
            ["file", "durations"].into_iter().find(|key| node.get(key).is_some()).map(String::from)
        }
    }
}

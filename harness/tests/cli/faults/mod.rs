//! Each fault really happens: the server, `/proc` or the clients' own stamps show it.

mod evidence;
mod links;
mod operations;
mod processes;
mod servers;
mod work;

use serde_json::Value;

/// The hand-written lock hides nothing: it resends no command and has no timeout.
const SETNX: &str = "lock = { driver = 'setnx', expiry = 'lease', options.retry_delay = '10ms' }";
const ONE_CLIENT: &str = "load = { workers = 1, clients = 1 }";

#[track_caller]
fn figure(variant: &Value, pointer: &str) -> f64 {
    variant.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {pointer}"))
}

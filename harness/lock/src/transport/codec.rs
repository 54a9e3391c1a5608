//! The encoder and the decoder without a connection, for tests that bring their own.

use std::sync::Arc;
use std::time::Instant;

use redis::{Cmd, ConnectionInfo, PushInfo, Value};
use tokio::sync::mpsc;

use super::info::Info;
pub(crate) use super::info::ReplicaHistory;
use super::node::Node;
use super::route::Route;
use super::{Dialer, Envelope, Mode, Notice, Settings, script, wire};
use crate::protocol::{Operation, Reply, Request};

pub(crate) struct Codec(Node);

impl Codec {
    /// Nothing is sent to `server`.
    pub fn new(server: ConnectionInfo, client: String, mode: Mode, shared_counter: bool) -> Self {
        let settings = Arc::new(Settings {
            client,
            scope: String::new(),
            mode,
            replicas: None,
            shared_counter,
            dialer: Dialer::default(),
            epoch: Instant::now(),
            observers: Arc::default(),
            events: mpsc::unbounded_channel().0,
            first_needed_page: Default::default(),
        });
        Self(Node::new(0, Route::fixed(server), settings))
    }

    pub fn inbox(client: &str) -> String {
        format!("lockstorm:inbox:{client}:0")
    }

    /// An operation's place among those that are sent together.
    pub fn place(operation: &Operation) -> u8 {
        script::kind(operation).0
    }

    /// An EVAL with the script's source, for requests of one kind, each with its lock's name.
    pub fn encode(&self, requests: &[(&str, &Request)], is_replicated: bool) -> Cmd {
        let envelope = |&(name, request): &(&str, &Request)| Envelope {
            sends_source: true,
            ..Envelope::new(name.into(), request.clone(), 0)
        };
        script::encode(&requests.iter().map(envelope).collect::<Vec<_>>(), &self.0, is_replicated)
    }

    pub fn decode(operation: &Operation, value: &Value) -> Reply {
        wire::decode(operation, value, None)
    }

    /// What the decoder makes of a reply, given whether enough replicas acknowledged its batch.
    pub fn vouched(operation: &Operation, reply: Reply, is_vouched_for: bool) -> Reply {
        let number = match reply {
            Reply::Granted { token } => token as i64,
            Reply::Held(held) => held.into(),
            _ => return reply,
        };
        let unreplicated = (!is_vouched_for).then(wire::too_few_replicas);
        wire::decode(operation, &Value::Int(number), unreplicated.as_ref())
    }

    pub fn decode_notice(push: &PushInfo) -> Option<Notice> {
        wire::decode_notice(push)
    }

    pub fn decode_info(text: &str) -> Info {
        Info::parse(&Value::BulkString(text.into())).expect("it is text")
    }
}

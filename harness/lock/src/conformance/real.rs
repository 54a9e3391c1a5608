//! The real scripts on a real server, as a subject of the suite.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use redis::{Arg, Cmd, Connection, FromRedisValue, PushInfo, PushKind, Value, cmd};

use super::support::Server;
use super::{CLIENTS, Snapshot, Subject};
use crate::protocol::simulation::server::{
    Delivery, LOCKS, Message, REDISSON, Sender, ServerTime, Subscribers, client_id,
};
use crate::protocol::{Reply, Request};
use crate::transport::codec::Codec;
use crate::transport::{Mode, Notice};

/// A name with a hash tag has other keys and channels than one without.
const NAMES: [&str; LOCKS] = ["plain", "{tagged}:1"];
const TAGGED_NAMES: [&str; LOCKS] = ["{plain}", "{tagged}:1"];
const ORDER_KEYS: [&str; LOCKS] = ["lockstorm:order:{plain}", "lockstorm:order={tagged}:1"];

const SET_CLOCK: &str = "
    redis.call('SET', 'clock', ARGV[1])
    for _, key in ipairs(redis.call('KEYS', '*')) do
      local expires_ms = redis.call('PEXPIRETIME', key)
      if expires_ms >= 0 and expires_ms < tonumber(ARGV[2]) then redis.call('DEL', key) end
    end";

struct Subscriber {
    connection: Connection,
    pushes: Receiver<PushInfo>,
    channels: Vec<String>,
}

impl Subscriber {
    fn connect(server: &Server) -> Self {
        let client = redis::Client::open(format!("redis://{}?protocol=resp3", server.address()));
        let (mut connection, (sender, pushes)) =
            (client.unwrap().get_connection().unwrap(), channel());
        connection.set_push_sender(sender);
        Self { connection, pushes, channels: Vec::new() }
    }

    fn subscribe(&mut self, channels: Vec<String>) {
        for channel in self.channels.iter().filter(|channel| !channels.contains(channel)) {
            self.connection.unsubscribe_resp3(channel).unwrap();
        }
        for channel in channels.iter().filter(|channel| !self.channels.contains(channel)) {
            self.connection.subscribe_resp3(channel).unwrap();
        }
        self.channels = channels;
        self.messages();
    }

    /// All that was published so far, since Redis sends that before its answer to a later PING.
    fn messages(&mut self) -> Vec<(usize, Message)> {
        cmd("PING").exec(&mut self.connection).unwrap();
        let pushes = self.pushes.try_iter().filter(|push| push.kind == PushKind::Message);
        pushes.map(|push| decode_message(&push)).collect()
    }
}

fn decode_message(push: &PushInfo) -> (usize, Message) {
    let number =
        |names: [&str; LOCKS], name: &str| names.iter().position(|one| *one == name).unwrap();
    match Codec::decode_notice(push) {
        Some(Notice::Wake(name)) => (number(NAMES, &name), Message::Wake),
        Some(Notice::Handed { name, claim, grant }) => {
            (number(NAMES, &name), Message::Handed { claim, grant })
        }
        _ => {
            let [channel, text] =
                [0, 1].map(|part| String::from_redis_value_ref(&push.data[part]).unwrap());
            assert_eq!(text, "0", "Redisson would not take this for a release");
            let name = channel.strip_prefix("redisson_lock__channel:").unwrap();
            (number(TAGGED_NAMES, name), Message::Announcement)
        }
    }
}

pub(super) struct Real {
    server: Server,
    connection: Connection,
    subscribers: BTreeMap<usize, Subscriber>,
    now: ServerTime,
    is_quorum: bool,
}

impl Real {
    pub fn start(is_quorum: bool) -> Self {
        let server = Server::start();
        let clients = (0..CLIENTS).chain([REDISSON]);
        let subscribers = clients.map(|client| (client, Subscriber::connect(&server))).collect();
        Self {
            connection: server.connection(),
            server,
            subscribers,
            now: Duration::ZERO,
            is_quorum,
        }
    }

    fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> T {
        command.query(&mut self.connection).unwrap()
    }
}

/// The same EVAL, with `clock.lua` between the script's `#!lua` line and its body.
fn on_our_clock(eval: &Cmd) -> Cmd {
    let mut command = Cmd::new();
    for (place, argument) in eval.args_iter().enumerate() {
        let Arg::Simple(bytes) = argument else { panic!("an EVAL has no cursor") };
        if place == 1 {
            let (flags, body) = str::from_utf8(bytes).unwrap().split_once('\n').unwrap();
            command.arg([flags, include_str!("clock.lua"), body].join("\n"));
        } else {
            command.arg(bytes);
        }
    }
    command
}

impl Subject for Real {
    fn set_clock(&mut self, now: ServerTime) {
        self.now = now;
        let times = [now.as_micros() as u64, now.as_millis() as u64];
        self.query(cmd("EVAL").arg(SET_CLOCK).arg(0).arg(&times))
    }

    fn set_subscribers(&mut self, subscribers: &Subscribers) {
        for (&client, subscriber) in &mut self.subscribers {
            let inbox = Codec::inbox(&client_id(client));
            let mut channels = Vec::new();
            for name in TAGGED_NAMES.iter().filter(|_| subscribers.listeners.contains(&client)) {
                channels.push(format!("redisson_lock__channel:{name}"));
                let suffix = if self.is_quorum { inbox.as_str() } else { "" };
                let ours = format!("lockstorm:listening:{name}{suffix}");
                channels.extend((client != REDISSON).then_some(ours));
            }
            channels.extend(subscribers.inboxes.contains(&client).then_some(inbox));
            subscriber.subscribe(channels);
        }
    }

    fn set_key(&mut self, lock: usize, owner: &str, ttl: Option<Duration>) {
        let name = NAMES[lock];
        self.query::<()>(cmd("DEL").arg(name));
        match owner {
            "" => self.query::<()>(cmd("SET").arg(name).arg("a value")),
            _ => self.query::<()>(cmd("HSET").arg(name).arg(owner).arg(1)),
        }
        if let Some(expires) = ttl.map(|ttl| self.now + ttl) {
            self.query(cmd("PEXPIREAT").arg(name).arg(expires.as_millis() as u64))
        }
    }

    fn set_floor(&mut self, token: u64) {
        self.server.set_floor(token);
    }

    fn call(
        &mut self,
        sender: Sender,
        requests: &[(usize, Request)],
    ) -> (Vec<Reply>, Vec<Delivery>) {
        let mode = if sender.is_quorum { Mode::Quorum } else { Mode::Single };
        let codec =
            Codec::new(self.server.info(), client_id(sender.client), mode, sender.shares_counter);
        let named: Vec<_> =
            requests.iter().map(|(lock, request)| (NAMES[*lock], request)).collect();
        let values: Vec<Value> =
            self.query(&on_our_clock(&codec.encode(&named, sender.is_replicated)));
        assert_eq!(values.len(), requests.len());
        let replies = (requests.iter().zip(&values))
            .map(|((_, request), value)| Codec::decode(&request.operation, value));
        let subscribed = self.subscribers.iter_mut().filter(|(_, one)| !one.channels.is_empty());
        let deliveries = subscribed.flat_map(|(&client, subscriber)| {
            let messages = subscriber.messages().into_iter();
            messages.map(move |(lock, message)| Delivery { client, lock, message })
        });
        (replies.collect(), deliveries.collect())
    }

    fn snapshot(&mut self, lock: usize) -> Snapshot {
        let name = NAMES[lock];
        let mut questions = redis::pipe();
        questions.cmd("TYPE").arg(name).cmd("PEXPIRETIME").arg(name);
        questions.cmd("ZRANGE").arg(ORDER_KEYS[lock]).arg(0).arg(-1);
        let (kind, expires_ms, queue): (String, i64, _) =
            questions.query(&mut self.connection).unwrap();
        let owner = match kind.as_str() {
            "none" => None,
            "hash" => Some(self.query::<Vec<String>>(cmd("HKEYS").arg(name)).join(" and ")),
            _ => Some(String::new()),
        };
        let left_ms = u64::try_from(expires_ms - self.now.as_millis() as i64).ok();
        Snapshot { owner, time_left: left_ms.map(Duration::from_millis), queue }
    }
}

//! Turns each node's answers to `INFO` into notes of what changed between them. No clock and no socket.

use lockstorm_model::history::{Note, Restored, ServerChange};
use lockstorm_model::time::Nanos;

/// A smaller step of a server's clock is taken for drift.
const LEAST_STEP_NS: i128 = 20_000_000;

pub enum Answer {
    Up(Reading),
    Down {
        sent: Nanos,
    },
    /// It is paused, loading, or will not say.
    Unknown,
}

#[derive(Clone)]
pub struct Reading {
    sent: Nanos,
    run_id: String,
    is_primary: bool,
    /// Names the stream that it leads or follows, and the one that it followed until it was promoted.
    replication_ids: [String; 2],
    evicted_keys: u64,
    flushes: u64,
    restored: Restored,
    /// The least and the most that its clock can be ahead of the run's.
    offset: Option<(i128, i128)>,
}

impl Reading {
    /// Nothing while the server is loading. Hosted servers leave some fields out.
    pub fn parse(info: &str, sent: Nanos, received: Nanos) -> Option<Self> {
        let field = |name: &str| {
            let start = info.find(&format!("\n{name}:"))? + name.len() + 2;
            info[start..].lines().next()
        };
        let text = |name| field(name).unwrap_or_default().to_owned();
        let number = |name| field(name)?.parse::<u64>().ok();
        let clock = number("server_time_usec").map(|micros| i128::from(micros) * 1_000);
        let calls =
            |name| field(name)?.strip_prefix("calls=")?.split(',').next()?.parse::<u64>().ok();
        // A snapshot whose keys have all expired was loaded all the same.
        let loaded = number("rdb_last_load_keys_loaded").max(number("rdb_last_load_keys_expired"));
        let restored = match (number("aof_enabled"), loaded) {
            (Some(1), _) => Restored::AppendOnlyFile,
            (_, Some(1..)) => Restored::Snapshot,
            _ => Restored::Nothing,
        };
        (number("loading") != Some(1)).then(|| Self {
            sent,
            run_id: text("run_id"),
            is_primary: field("role") != Some("slave"),
            replication_ids: ["master_replid", "master_replid2"].map(text),
            evicted_keys: number("evicted_keys").unwrap_or(0),
            flushes: ["cmdstat_flushall", "cmdstat_flushdb"].into_iter().filter_map(calls).sum(),
            restored,
            offset: clock.map(|clock| (clock - i128::from(received), clock - i128::from(sent))),
        })
    }
}

#[derive(Clone, Default)]
struct Node {
    latest: Option<Reading>,
    /// When it was last asked in vain.
    down: Option<Nanos>,
}

pub struct Changes(Vec<Node>);

impl Changes {
    pub fn new(nodes: usize) -> Self {
        Self(vec![Node::default(); nodes])
    }

    /// Takes an answer from each node, all of which had come by `until`.
    pub fn take(&mut self, answers: Vec<Answer>, until: Nanos) -> Vec<Note> {
        let (mut notes, mut promoted) = (Vec::new(), Vec::new());
        for (node, (state, answer)) in self.0.iter_mut().zip(answers).enumerate() {
            let since = state.down.or(state.latest.as_ref().map(|latest| latest.sent)).unwrap_or(0);
            let was_primary = state.latest.as_ref().map(|latest| latest.is_primary);
            let changes = state.take(answer);
            let is_primary = state.latest.as_ref().is_some_and(|latest| latest.is_primary);
            notes.extend(changes.into_iter().map(|change| Note::Server {
                node,
                since,
                until,
                is_primary,
                change,
            }));
            promoted.extend((was_primary == Some(false) && is_primary).then_some((node, since)));
        }
        // Last, so that an old primary which stepped down in the same moment has been seen to.
        for (node, since) in promoted {
            let change = ServerChange::Promoted { beside: self.old_primary_of(node) };
            notes.push(Note::Server { node, since, until, is_primary: true, change });
        }
        notes
    }

    fn old_primary_of(&self, promoted: usize) -> Option<usize> {
        let [_, followed] = &self.0[promoted].latest.as_ref()?.replication_ids;
        let leads = |latest: &Reading| {
            latest.is_primary && !followed.is_empty() && latest.replication_ids[0] == *followed
        };
        self.0.iter().position(|node| node.latest.as_ref().is_some_and(leads))
    }
}

impl Node {
    fn take(&mut self, answer: Answer) -> Vec<ServerChange> {
        let mut new = match answer {
            Answer::Up(reading) => reading,
            Answer::Down { sent } => {
                return Vec::from_iter(
                    self.down.replace(sent).is_none().then_some(ServerChange::Down),
                );
            }
            Answer::Unknown => return Vec::new(),
        };
        let was_down = self.down.take().is_some();
        let mut changes = Vec::new();
        match &self.latest {
            Some(old) if old.run_id != new.run_id => {
                changes.push(ServerChange::Restarted(new.restored))
            }
            _ if was_down => changes.push(ServerChange::Up),
            _ => {}
        }
        if let Some(old) = &self.latest {
            let (evicted, flushes) =
                if old.run_id == new.run_id { (old.evicted_keys, old.flushes) } else { (0, 0) };
            changes.extend((new.evicted_keys > evicted).then_some(ServerChange::Evicted));
            changes.extend((new.flushes > flushes).then_some(ServerChange::Flushed));
            changes.extend((old.is_primary && !new.is_primary).then_some(ServerChange::Demoted));
            if let (Some((old_least, old_most)), Some((least, most))) =
                (old.offset, &mut new.offset)
            {
                if *least - old_most > LEAST_STEP_NS || old_least - *most > LEAST_STEP_NS {
                    let by_ms = (least.midpoint(*most) - old_least.midpoint(old_most)) / 1_000_000;
                    changes.push(ServerChange::ClockStepped { by_ms: by_ms as i64 });
                } else if *most - *least > old_most - old_least + LEAST_STEP_NS {
                    // A slow answer could hide a step, which the next quick one then shows.
                    (*least, *most) = (old_least, old_most);
                }
            }
        }
        self.latest = Some(new);
        changes
    }
}

#[cfg(test)]
mod tests {
    use ServerChange::*;

    use super::*;

    const MILLISECOND: Nanos = 1_000_000;

    /// Asked at `sent_ms`, and answered a millisecond later. The first of two like fields counts.
    fn up(sent_ms: u64, fields: &str) -> Answer {
        slow(sent_ms, 1, fields)
    }

    fn slow(sent_ms: u64, took_ms: u64, fields: &str) -> Answer {
        let info =
            format!("# Server {fields} run_id:a role:master server_time_usec:{}", sent_ms * 1000);
        let reading = Reading::parse(
            &info.replace(' ', "\r\n"),
            sent_ms * MILLISECOND,
            (sent_ms + took_ms) * MILLISECOND,
        );
        reading.map_or(Answer::Unknown, Answer::Up)
    }

    fn changes<const NODES: usize>(
        rounds: impl IntoIterator<Item = [Answer; NODES]>,
    ) -> Vec<(usize, ServerChange)> {
        let mut changes = Changes::new(NODES);
        let notes = rounds.into_iter().flat_map(|answers| changes.take(answers.into(), 0));
        notes
            .map(|note| {
                if let Note::Server { node, change, .. } = note { (node, change) } else { panic!() }
            })
            .collect()
    }

    #[test]
    fn a_restart_is_noted_once_it_has_loaded_with_what_it_loaded() {
        let down = |sent| [Answer::Down { sent }];
        let loaded = [up(4, "run_id:b rdb_last_load_keys_loaded:3")];
        let rounds = [[up(0, "")], down(1), down(2), [up(3, "run_id:b loading:1")], loaded];
        assert_eq!(changes(rounds), [(0, Down), (0, Restarted(Restored::Snapshot))]);
        let expired = [up(1, "run_id:b rdb_last_load_keys_loaded:0 rdb_last_load_keys_expired:1")];
        assert_eq!(changes([[up(0, "")], expired]), [(0, Restarted(Restored::Snapshot))]);
        assert_eq!(changes([[up(0, "")], down(1), [up(2, "")]]), [(0, Down), (0, Up)]);
    }

    #[test]
    fn a_promotion_names_the_old_primary_only_if_that_has_not_stepped_down() {
        let before = || {
            [
                up(0, "master_replid:x"),
                up(0, "role:slave master_replid:x"),
                up(0, "master_replid:other"),
            ]
        };
        let after = |old| {
            [up(9, old), up(9, "master_replid:y master_replid2:x"), up(9, "master_replid:other")]
        };
        assert_eq!(
            changes([before(), after("master_replid:x")]),
            [(1, Promoted { beside: Some(0) })]
        );
        assert_eq!(
            changes([before(), after("role:slave")]),
            [(0, Demoted), (1, Promoted { beside: None })]
        );
    }

    #[test]
    fn a_slow_answer_is_no_step_of_the_clock_and_hides_none() {
        assert_eq!(
            changes([[up(0, "")], [slow(100, 900, "server_time_usec:999000")], [up(1000, "")]]),
            []
        );
        let stepped = [
            [up(0, "")],
            [slow(100, 900, "server_time_usec:600000")],
            [up(1000, "server_time_usec:1500000")],
        ];
        assert_eq!(changes(stepped), [(0, ClockStepped { by_ms: 500 })]);
    }

    #[test]
    fn only_a_rise_in_evicted_keys_is_an_eviction() {
        let evicted = |at, count| [up(at, &format!("evicted_keys:{count}"))];
        assert_eq!(changes([evicted(0, 5), evicted(1, 5), evicted(2, 6)]), [(0, Evicted)]);
    }
}

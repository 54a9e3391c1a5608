//! Random clients against a model of one key, which knows the replies that the traffic lacks.

use proptest::prelude::*;

use super::{Watch, counts, lines};
use crate::traffic::Line;

const TTL_MS: u64 = 110;
/// No step falls within the slack of a deadline.
const STEP_MS: u64 = 20;

#[derive(Default)]
struct Truth {
    requests: Vec<Vec<String>>,
    counts: [u64; 3],
    /// The times of the grants whose owners came back late.
    outlived: Vec<u64>,
}

/// Each step is a pause, a client, and whether that one renews if it holds.
fn simulate(is_hash: bool, steps: &[(u64, usize, bool)]) -> Truth {
    let mut truth = Truth { requests: vec![lines(0, "idle", "PING")], ..Truth::default() };
    let (mut now, mut key, mut holds) = (2 * TTL_MS, None::<(String, u64)>, [const { None }; 3]);
    for (number, &(pause, client, renews)) in steps.iter().enumerate() {
        now += (pause + 1) * STEP_MS;
        key = key.filter(|(_, deadline)| now < *deadline);
        // Owners in a hash are used again, as Redisson's are.
        let fresh = format!("owner-of-client-{client}-{}", if is_hash { 0 } else { number });
        let request = match holds[client].take() {
            None => {
                let is_free = key.is_none();
                truth.counts[usize::from(!is_free)] += 1;
                if is_free {
                    (key, holds[client]) =
                        (Some((fresh.clone(), now + TTL_MS)), Some((fresh.clone(), now)));
                }
                let take = format!("EVALSHA take 1 k {fresh}; exists k");
                match (is_hash, is_free) {
                    (false, _) => format!("SET k {fresh} NX PX {TTL_MS}"),
                    (true, true) => format!("{take}; hincrby k {fresh} 1; pexpire k {TTL_MS}"),
                    (true, false) => format!("{take}; hexists k {fresh}; pttl k"),
                }
            }
            Some((owner, granted)) => {
                let compare = if is_hash { format!("hexists k {owner}") } else { "get k".into() };
                let script = format!("EVALSHA renews-{renews} 1 k {owner}; {compare}");
                if key.as_ref().is_none_or(|(holder, _)| *holder != owner) {
                    truth.counts[2] += 1;
                    truth.outlived.push(granted * 1_000_000);
                    script
                } else if renews {
                    (key, holds[client]) =
                        (Some((owner.clone(), now + TTL_MS)), Some((owner, granted)));
                    format!("{script}; pexpire k {TTL_MS}")
                } else {
                    key = None;
                    format!("{script}; del k")
                }
            }
        };
        truth.requests.push(lines(now, &format!("client:{client}"), &request));
    }
    truth
}

fn steps() -> impl Strategy<Value = Vec<(u64, usize, bool)>> {
    prop::collection::vec((0..4_u64, 0..3_usize, any::<bool>()), 20..80)
}

fn any_request() -> impl Strategy<Value = String> {
    let call = "(SET [kl] [ab1]( NX| XX| IFEQ a)?( PX 10| KEEPTTL| PXAT 9223372036854775807)?\
        |(GET|DEL|EXISTS|INCR|WATCH|PERSIST) [kl]|(HSET|HDEL|HEXISTS|ZSCORE|ZREM) [kl] [ab] 1\
        |ZADD [kl] 1 [ab]|PEXPIRE [kl] (-1|10|x)( GT)?|DELIFEQ [kl] [ab]|FLUSHALL|SWAPDB|SET)";
    let script = ("EVALSHA [st] [019] k [ab]", prop::collection::vec(call, 0..5));
    prop_oneof![call, script.prop_map(|(script, calls)| [vec![script], calls].concat().join(";"))]
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn every_grant_refusal_and_late_holder_is_found(is_hash: bool, steps in steps()) {
        let (truth, mut watch) = (simulate(is_hash, &steps), Watch::new(None));
        watch.read(0, &truth.requests.concat());
        prop_assert_eq!(counts(&watch.finish()), truth.counts);
    }

    #[test]
    fn a_late_start_and_a_gap_raise_no_false_alarm(
        is_hash: bool, steps in steps(), mut cuts in prop::array::uniform3(0..20_usize),
    ) {
        let (truth, mut watch) = (simulate(is_hash, &steps), Watch::new(None));
        let lines = truth.requests.concat();
        cuts.sort_unstable();
        watch.read(0, &lines[cuts[0]..cuts[1]]);
        watch.recogniser.interrupt(0, "cut");
        watch.recogniser.resume();
        watch.read(0, &lines[cuts[2]..]);
        for found in watch.finish().evidence {
            prop_assert!(truth.outlived.contains(&found.holds[0].enter_ns), "{:?}", found.lines);
        }
    }

    #[test]
    fn any_traffic_yields_a_history_that_the_judge_takes(
        is_quorum: bool,
        requests in prop::collection::vec((0..8_u64, 0..3_usize, any_request()), 0..120),
    ) {
        let (mut watch, mut now) = (Watch::new(is_quorum.then_some(3)), 0);
        for (pause, server, request) in requests {
            now += pause;
            watch.read(server, &lines(now, "one", &request));
        }
        let [acquired, _, outlived] = counts(&watch.finish());
        prop_assert!(outlived <= acquired);
    }

    #[test]
    fn a_word_is_read_back_as_the_server_escaped_it(words in prop::collection::vec(any::<Vec<u8>>(), 1..4)) {
        let escape = |&byte: &u8| match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => byte.escape_ascii().to_string(),
            b' '..=b'~' => char::from(byte).into(),
            _ => format!("\\x{byte:02x}"),
        };
        let quoted = words.iter().map(|word| format!(" \"{}\"", String::from_iter(word.iter().map(escape))));
        let text = format!("+1.000002 [3 unix:/run/redis]{}\r\n", String::from_iter(quoted));
        let line = Line::parse(text.as_bytes()).unwrap();
        prop_assert_eq!((line.stamp, line.database), (1_000_002_000, 3));
        prop_assert_eq!(Vec::from_iter(line.words.map(crate::traffic::line::unescape)), words);
    }
}

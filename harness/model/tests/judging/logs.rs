//! A user's own log of holds.

use std::time::Instant;

use lockstorm_model::invariant::Invariant::{MutualExclusion, RisingTokens};
use lockstorm_model::log::{Layout, Log};
use lockstorm_model::result::{VariantResult, Verdict};
use proptest::prelude::*;

fn judge(text: &str, skew: u64) -> Result<VariantResult, String> {
    let mut log = Log::default();
    log.read(text.as_bytes(), &Layout::default()).map_err(|error| error.to_string())?;
    Ok(log.judge("log".into(), skew))
}

fn line(key: u64, owner: usize, enter: i64, exit: i64, token: u64) -> String {
    format!(
        "{{\"key\": \"k{key}\", \"owner\": \"o{owner}\", \"enter_ns\": {enter}, \"exit_ns\": {exit}, \"token\": {token}}}\n"
    )
}

#[test]
fn an_overlap_is_told_in_the_logs_own_names_and_stamps() {
    let result = judge(&(line(7, 1, 1000, 5000, 1) + &line(7, 2, 3000, 9000, 2)), 0).unwrap();
    assert_eq!(result.verdict, Verdict::Fail);
    assert_eq!(result.evidence[0].lines[0], "o1 held key k7 from 1000 ns to 5000 ns.");
}

#[test]
fn re_entry_and_a_line_that_was_shipped_twice_are_no_violation() {
    let text =
        [line(0, 1, 0, 90, 5), line(0, 1, 0, 90, 5), line(0, 1, 10, 20, 5), line(0, 2, 90, 95, 6)]
            .concat();
    let result = judge(&text, 0).unwrap();
    assert_eq!((result.verdict, result.figures.acquired), (Verdict::Pass, 2));
}

#[test]
fn two_tokens_are_two_grants_even_to_one_owner() {
    for inner_exit in [450, 900] {
        let text = line(0, 1, 100, 500, 7) + &line(0, 1, 400, inner_exit, 8);
        let result = judge(&text, 0).unwrap();
        assert_eq!(result.violations[&MutualExclusion], 1);
        assert!(result.evidence[0].lines[2].starts_with("Its tokens were 7 and 8"));
    }
}

#[test]
fn a_hold_that_never_ended_can_enter_upon_another_but_is_never_entered_upon() {
    let open = |enter| format!("{{\"key\": \"k0\", \"owner\": \"dead\", \"enter_ns\": {enter}}}\n");
    let others = line(0, 1, 10, 20, 1) + &line(0, 2, 30, 40, 2);
    let before = judge(&(open(5) + &others), 0).unwrap();
    assert_eq!((before.verdict, before.figures.hold_ms.unwrap().count), (Verdict::Pass, 2));
    let inside = judge(&(open(15) + &others), 0).unwrap();
    assert_eq!(inside.evidence[0].lines[1], "dead entered key k0 at 15 ns, and logged no end.");
}

#[test]
fn a_log_that_could_not_have_failed_is_inconclusive_and_says_why() {
    const DECADES: i64 = 1 << 60;
    let open = |owner| format!("{{\"key\": \"k0\", \"owner\": {owner}, \"enter_ns\": 5{owner}}}\n");
    let pair = line(0, 1, 0, 10, 1) + &line(0, 2, 20, 30, 2);
    assert_eq!(judge(&pair, 9).unwrap().verdict, Verdict::Pass);
    for (text, skew, why) in [
        (line(0, 1, 0, 10, 1) + &line(0, 1, 20, 30, 2), 0, "No key had two owners"),
        (line(0, 1, 0, 10, 1) + &line(1, 2, 5, 30, 2), 0, "No key had two owners"),
        (pair.clone(), 10, "no longer than --clock-skew"),
        // The long hold is on a key that nobody else took.
        (pair.clone() + &line(1, 1, 0, 900, 1), 10, "no longer than --clock-skew"),
        (line(0, 1, 7, 7, 1) + &line(0, 2, 7, 7, 2), 0, "no length"),
        (line(0, 1, 0, 10, 1) + &open(2), 0, "no end"),
        (pair.clone() + &open(3) + &open(4) + &open(5), 0, "Most holds never ended"),
        (pair + &line(0, 3, DECADES, DECADES + 10, 3), 0, "over ten years"),
    ] {
        let result = judge(&text, skew).unwrap();
        assert_eq!((result.verdict, result.violations.len()), (Verdict::Inconclusive, 0), "{text}");
        assert!(
            result.reasons[0].contains(why) && result.left_untested("mutual_exclusion"),
            "{text}"
        );
    }
}

#[test]
fn one_token_on_a_key_does_not_show_that_tokens_rise() {
    let text = line(0, 1, 0, 10, 1) + &line(0, 2, 20, 30, 2).replace("token", "other");
    assert_eq!(judge(&text, 0).unwrap().violations, [(MutualExclusion, 0)].into());
}

#[test]
fn all_that_a_pass_does_not_cover_is_counted() {
    let text = "key,owner,time_ns,event\nk,a,0,released\nk,a,100,acquired\nk,a,110,acquired\n\
                k,a,120,released\nk,a,150,renewed\nk,a,200,released\nk,b,197,acquired\n\
                k,b,300,released\nk,c,299,acquired\nk,c,400,released\nK,d,500,acquired";
    let result = judge(text, 5).unwrap();
    assert_eq!(result.verdict, Verdict::Pass);
    let expected = [
        ("overlaps_within_skew", "2 overlaps were excused by the clock skew of 5 ns."),
        ("reentries", "1 overlap was excused as re-entry"),
        ("open_holds", "1 hold was logged with no end, and judged only at entry. The first: d"),
        ("unmatched_releases", "1 release was"),
        ("similar_keys", "1 key was"),
        (
            "skipped_lines",
            "1 line was skipped as no hold, acquire or release, such as the events: renewed",
        ),
    ];
    assert_eq!(result.untested.len(), expected.len());
    for (found, (name, start)) in result.untested.iter().zip(expected) {
        assert!(found.name == name && found.reason.starts_with(start), "{found:?}");
    }
}

/// A search of the open holds at each entry takes twenty times as long, or more.
#[test]
fn holds_that_all_overlap_take_about_as_long_as_holds_in_turn() {
    const COUNT: i64 = 50_000;
    let time = |skew: i64, exit: fn(i64) -> i64, token: fn(i64) -> i64| {
        let hold = |at: i64| line(0, at as usize, at, exit(at), token(at) as u64);
        let (text, began) = (String::from_iter((0..COUNT).map(hold)), Instant::now());
        let overlaps = judge(&text, skew as u64).unwrap().violations[&MutualExclusion];
        (began.elapsed(), overlaps as i64)
    };
    let (in_turn, _) = time(0, |at| at + 1, |at| at);
    let falling = time(0, |_| 3 * COUNT, |at| COUNT - at);
    let half_excused = time(COUNT, |at| if at % 2 == 0 { 3 * COUNT } else { at }, |at| at);
    assert_eq!((falling.1, half_excused.1), (COUNT - 1, COUNT / 2 - 1));
    assert!(
        falling.0.max(half_excused.0) < in_turn * 10,
        "{in_turn:?} {falling:?} {half_excused:?}"
    );
}

#[test]
fn an_empty_log_is_inconclusive() {
    assert_eq!(judge("\n\n", 0).unwrap().verdict, Verdict::Inconclusive);
}

#[test]
fn a_log_as_loggers_write_it_reads_like_a_clean_one() {
    let clean = r#"{"key":"17","owner":"a/1","enter_ns":-5,"exit_ns":9}
{"key":"17","owner":"b","enter_ns":3,"exit_ns":7,"token":2}"#;
    let written = "\u{feff}{\"key\":17,\"owner\":\"a\\/1\",\"enter_ns\":\"-5\",\"exit_ns\":\"9\",\"token\":null,\"level\":{\"a\":[1]}}\r\n\r\n  \
        {\"token\":\"2\",\"exit_ns\":7,\"enter_ns\":3,\"owner\":\"b\",\"key\":\"17\"} \r\n";
    assert_eq!(judge(written, 0), judge(clean, 0));
    assert_eq!(judge(clean, 0).unwrap().violations[&MutualExclusion], 1);
}

#[test]
fn a_bad_line_is_refused_by_its_number_and_its_fault() {
    let good = line(0, 0, 1, 2, 1);
    for (bad, complaint) in [
        (line(0, 0, 9, 3, 1), "`exit_ns` (3) is before `enter_ns` (9)"),
        (good.replace("\"exit_ns\"", "\"exit\""), "`exit` is 2, and its name gives no unit"),
        (good.replace("\"key\"", "\"lock\""), "it has no field `key`"),
        (good.replace("\"o0\"", "[]"), "`owner` is [], and must be a name"),
        (good.replace(": 2,", ": 1.7e18,"), "`exit_ns` is 1.7e18"),
        (good.replace("\"o0\"", "null"), "`owner` is empty"),
        (good[..20].into(), "EOF while parsing"),
        ("key,owner".into(), "not a JSON object"),
        (" ".repeat(2 << 20), "over 1 MiB"),
    ] {
        let error = judge(&(good.clone() + &bad), 0).unwrap_err();
        assert!(error.starts_with("line 2: ") && error.contains(complaint), "{error}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn holds_in_turn_pass_only_if_two_owners_were_long_enough_to_overlap(
        drawn in prop::collection::vec((0..2u64, 0..3usize, 0..12i64), 1..7),
        skew in 0..9i64,
    ) {
        let in_turn = (0..).step_by(100).zip(&drawn);
        let text: String = in_turn.map(|(at, &(key, owner, length))| line(key, owner, at, at + length, at as u64)).collect();
        let could_fail = drawn.iter().any(|one| {
            drawn.iter().any(|other| one.0 == other.0 && one.1 != other.1 && one.2 + other.2 > 2 * skew)
        });
        let expected = if could_fail { Verdict::Pass } else { Verdict::Inconclusive };
        prop_assert_eq!(judge(&text, skew as u64).unwrap().verdict, expected);
    }

    #[test]
    fn only_what_the_skew_cannot_explain_is_counted(
        drawn in prop::collection::vec((0..2u64, -20..60i64, 0..25i64, 0..40u64), 1..14),
        skew in prop_oneof![Just(0), 0..8i64],
    ) {
        let text: String = drawn.iter().enumerate().map(|(owner, &(key, enter, length, token))| line(key, owner, enter, enter + length, token)).collect();
        let result = judge(&text, skew as u64).unwrap();

        let mut holds: Vec<_> = drawn.iter().map(|&(key, enter, length, token)| (enter, enter + length, token, key)).collect();
        holds.sort();
        let (mut overlaps, mut tokens, mut excused) = (0, 0, 0);
        for (index, &(enter, exit, token, key)) in holds.iter().enumerate() {
            let earlier = || holds[..index].iter().filter(|other| other.3 == key);
            let overlaps_by = |skew| earlier().any(|other| other.0 + skew < exit && enter + skew < other.1);
            overlaps += u64::from(overlaps_by(skew));
            excused += u64::from(overlaps_by(0) && !overlaps_by(skew));
            tokens += u64::from(earlier().any(|other| other.2 == token || (other.2 > token && other.1 + skew <= enter)));
        }
        let count = |invariant| result.violations.get(&invariant).copied().unwrap_or(0);
        prop_assert_eq!((count(MutualExclusion), count(RisingTokens)), (overlaps, tokens));
        let said = result.untested.iter().find(|untested| untested.name == "overlaps_within_skew");
        prop_assert_eq!(said.map_or("0", |said| said.reason.split(' ').next().unwrap()), excused.to_string());
    }
}

//! A user's own log of holds.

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
        assert_eq!(judge(&text, 0).unwrap().violations[&MutualExclusion], 1);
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
    fn only_what_the_skew_cannot_explain_is_counted(
        drawn in prop::collection::vec((0..2u64, -20..60i64, 0..25i64, 0..40u64), 1..14),
        skew in prop_oneof![Just(0), 0..8i64],
    ) {
        let text: String = drawn.iter().enumerate().map(|(owner, &(key, enter, length, token))| line(key, owner, enter, enter + length, token)).collect();
        let counts = judge(&text, skew as u64).unwrap().violations;

        let mut holds: Vec<_> = drawn.iter().map(|&(key, enter, length, token)| (enter, enter + length, token, key)).collect();
        holds.sort();
        let (mut overlaps, mut tokens) = (0, 0);
        for (index, &(enter, exit, token, key)) in holds.iter().enumerate() {
            let earlier = || holds[..index].iter().filter(|other| other.3 == key);
            overlaps += u64::from(earlier().any(|other| other.0 + skew < exit && enter + skew < other.1));
            tokens += u64::from(earlier().any(|other| other.2 == token || (other.2 > token && other.1 + skew <= enter)));
        }
        prop_assert_eq!((counts[&MutualExclusion], counts[&RisingTokens]), (overlaps, tokens));
    }
}

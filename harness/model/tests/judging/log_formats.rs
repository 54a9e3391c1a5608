//! A log in any of the forms that loggers and spreadsheets write reads like a clean one.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use lockstorm_model::log::{Layout, Log};
use lockstorm_model::result::{VariantResult, Verdict};
use proptest::prelude::*;

/// 2026-03-01T10:00:00Z is 1772359200 s.
const CLEAN: &str = r#"{"key": "job", "owner": "a", "enter_ns": 1772359200100000000, "exit_ns": 1772359200500250000, "token": 7}
{"key": "job", "owner": "b", "enter_ns": 1772359200400000000, "exit_ns": 1772359200900000000, "token": 8}"#;
const ROWS: &str = "key,owner,enter_ms,exit_ms,token
job,a,1772359200100,1772359200500.25,7
job,b,1772359200400,1772359200900,8
";
const EVENTS: &str = "time,event,key,owner,token
2026-03-01T10:00:00.100Z,acquired,job,a,7
2026-03-01T11:00:00.400+01:00,acquired,job,b,8
2026-03-01T10:00:00.50025Z,released,job,a,
2026-03-01T10:00:00.900Z,released,job,b,8
";

fn judge(bytes: impl AsRef<[u8]>, layout: &Layout) -> Result<VariantResult, String> {
    let mut log = Log::default();
    log.read(bytes.as_ref(), layout).map_err(|error| error.to_string())?;
    Ok(log.judge("log".into(), 0))
}

fn naming(fields: &[&str]) -> Layout {
    let fields = fields.iter().map(|alias| alias.parse().unwrap()).collect();
    Layout { fields, ..Layout::default() }
}

/// Sentences are in the log's own notation, so they are not compared.
#[track_caller]
fn reads_as_clean(bytes: impl AsRef<[u8]>, layout: &Layout) {
    let text = String::from_utf8_lossy(bytes.as_ref()).into_owned();
    let read = judge(bytes, layout).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let clean = judge(CLEAN, &Layout::default()).unwrap();
    assert_eq!(clean.evidence[0].holds[0].exit_ns, 400_250_000);
    assert_eq!((read.figures, read.violations), (clean.figures, clean.violations), "{text}");
    assert_eq!(read.evidence[0].holds, clean.evidence[0].holds, "{text}");
}

#[track_caller]
fn is_refused(bytes: impl AsRef<[u8]>, line: u64, complaint: &str) {
    let error = judge(bytes, &Layout::default()).unwrap_err();
    assert!(error.starts_with(&format!("line {line}: ")) && error.contains(complaint), "{error}");
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn csv_as_people_save_it_reads_like_json() {
    let quoted = ROWS.replace(',', "\",\"").replace('\n', "\"\r\n\"");
    let (header, rows) = ROWS.split_once('\n').unwrap();
    for text in [
        ROWS.into(),
        EVENTS.into(),
        ROWS.trim().replace(',', "\t"),
        ROWS.replace(',', " , "),
        format!("sep=;\n{}", ROWS.replace(',', ";")),
        format!("\u{feff}\"{}", quoted.trim_end_matches('"')),
        format!("Holds of March,,,,\n\nExported,2026-03-02\n{ROWS},,,,\n  \n"),
        ROWS.replace(header, "Key,OWNER,Enter (ms),exitMs,Token").replace(",7", ",7.0"),
        ROWS.replace('\n', ",\"a note, with\n\"\"two\"\" lines\"\n").replacen(
            "\"a note, with\n\"\"two\"\" lines\"",
            "note",
            1,
        ),
        rows.lines().map(|row| format!("\u{feff}{header}\n{row}\n")).collect(),
    ] {
        reads_as_clean(text, &Layout::default());
    }
}

#[test]
fn gzip_is_read_to_its_last_member_and_refused_if_it_is_cut() {
    let (first, second) = CLEAN.split_at(CLEAN.find('\n').unwrap());
    let joined = [gzip(first), gzip(second)].concat();
    reads_as_clean(&joined, &Layout::default());
    reads_as_clean(gzip(EVENTS), &Layout::default());
    assert!(judge(&joined[..joined.len() - 4], &Layout::default()).is_err());
}

#[test]
fn a_time_is_read_exactly_in_every_notation() {
    let with_exit = |name: &str, value: &str| {
        CLEAN.replacen(r#""exit_ns": 1772359200500250000"#, &format!(r#""{name}": {value}"#), 1)
    };
    for (name, value) in [
        ("exit_us", "1772359200500250"),
        ("exit_ms", "\"1772359200500.25\""),
        ("exit_s", "1772359200.50025"),
        ("exit_s", "1.77235920050025E9"),
        ("exit_s", "1772359200.5002500009"),
        ("exit", "\"2026-03-01t10:00:00.50025z\""),
        ("exit", "\"2026-03-01 15:30:00,500250+0530\""),
        ("exit", "\"2026-03-01T05:00:00.50025-05:00[America/New_York]\""),
    ] {
        reads_as_clean(with_exit(name, value), &Layout::default());
    }
    for name in ["endUnixMicros", "END_US", "end (µs)"] {
        let layout = naming(&[&format!("exit={name}"), "exit=exit_ns"]);
        reads_as_clean(with_exit(name, "1772359200500250"), &layout);
    }
    let local = Layout { offset: "-08:00".parse().ok(), ..Layout::default() };
    reads_as_clean(with_exit("exit", "\"2026-03-01 02:00:00,50025\""), &local);
    reads_as_clean(EVENTS, &local);
    let in_millis = Layout { unit: "ms".parse().ok(), ..Layout::default() };
    reads_as_clean(ROWS.replace("_ms", ""), &in_millis);
    reads_as_clean(ROWS.replace("_ms", "_ns"), &in_millis);
}

#[test]
fn evidence_quotes_times_in_the_logs_notation() {
    let first_line = |text| judge(text, &Layout::default()).unwrap().evidence[0].lines[0].clone();
    assert_eq!(first_line(ROWS), "a held key job from 1772359200100 ms to 1772359200500.25 ms.");
    assert_eq!(
        first_line(EVENTS),
        "a held key job from 2026-03-01T10:00:00.1Z to 2026-03-01T10:00:00.50025Z."
    );
}

#[test]
fn other_names_are_mapped_and_other_lines_are_skipped() {
    let line = |seconds: &str, message: &str, thread: &str, fence: u8| {
        format!(
            r#"{{"ts": "2026-03-01T10:00:{seconds}Z", "msg": "{message}", "key": "an API key", "host": "pod", "lock": {{"name": "job", "fence": {fence}}}, "token": "{thread}"}}"#
        )
    };
    let text = [
        r#"{"ts": "soon", "msg": "listening \ud83d", "exit": 0}"#.into(),
        line("00.1", "Got lock", "a", 7),
        line("00.2", "renewed", "a", 7),
        line("00.4", "got lock", "b", 8),
        line("00.50025", "lost", "a", 7),
        line("00.9", "freed", "b", 8),
    ]
    .join("\n");
    let events = ["acquired=got lock", "released=lost", "released=freed"];
    let layout = |more: &[&str]| Layout {
        events: events.iter().map(|alias| alias.parse().unwrap()).collect(),
        ..naming(&[&["key=lock.name", "event=msg"], more].concat())
    };
    reads_as_clean(&text, &layout(&["owner=token", "token=lock.fence"]));
    let joined = judge(&text, &layout(&["owner=host", "owner=token"])).unwrap();
    assert_eq!(joined.evidence[0].holds[1].owner, "pod/b");
    assert!(judge(&text, &layout(&["owner=host"])).unwrap_err().contains("--field token="));
    assert!(judge(&text, &layout(&["owner=host", "token="])).is_ok());
}

#[test]
fn fields_that_a_line_of_a_hold_does_not_need_are_ignored() {
    let more = r#"{"time": 5, "event": "released", "Key": "x", "enter": true, "enter_ms": 1, "#;
    reads_as_clean(CLEAN.replace('{', more), &Layout::default());
}

#[test]
fn text_among_json_lines_is_skipped_only_on_request_and_a_cut_object_never() {
    let layout = Layout { skips_unrelated: true, ..Layout::default() };
    let text = format!("{}{CLEAN}\nTraceback:\n", "A banner\n".repeat(30));
    is_refused(format!("A banner\n{CLEAN}"), 1, "--skip-unrelated");
    is_refused(format!("{CLEAN}\nTraceback:"), 3, "--skip-unrelated");
    reads_as_clean(&text, &layout);
    assert!(judge(text + &CLEAN[..40], &layout).unwrap_err().starts_with("line 34: EOF"));
}

#[test]
fn what_is_ambiguous_is_refused_by_its_line_with_the_fix() {
    let (header, rows) = ROWS.split_once('\n').unwrap();
    for (text, line, complaint) in [
        (ROWS.replace("_ms", ""), 2, "--time-unit"),
        (ROWS.replace("_ms", "_s"), 2, "over 292 years"),
        (ROWS.replace("1772359200400", "1.77236E+12"), 3, "lost its last digits"),
        (ROWS.replace(',', ";").replace('.', ","), 2, "1772359200500,25, and must be"),
        (ROWS.replace('.', ","), 2, "the header has 5 columns, and this row has 6"),
        (ROWS.replace(",8", ""), 3, "this row has 4"),
        (ROWS.replace(",7", ",\"7"), 2, "never closed"),
        (ROWS.replace(",b,", ",,").replace('\n', "\r\n\r\n"), 5, "`owner` is empty"),
        (ROWS.replace(",a,", ",\"a\nb\",").replace(",8", ",x"), 4, "`token` is x"),
        (ROWS.replace("owner", "pod"), 1, "--field owner=NAME: key, pod, enter_ms"),
        (ROWS.replace("enter_ms", "start"), 2, "--field enter=NAME"),
        (ROWS.replace('\n', "\r"), 1, "carriage return"),
        (format!("{rows}{header}"), 1, "a row above the header"),
        (EVENTS.replace('Z', ""), 2, "--utc-offset"),
        (EVENTS.replace("2026-03-01T", "01/03/2026 "), 2, "such as 2026-03-01T"),
        (EVENTS.replace("time", "when"), 2, "--field time=NAME"),
        (EVENTS.replace("event", "what"), 2, "--field event=NAME"),
        (EVENTS.replace("ed,", "e,"), 2, "Among the events are: acquire, release"),
        (format!("{CLEAN}\n{}", CLEAN.replace("_ns", "ed")), 3, "--field enter=NAME"),
        (CLEAN.replace("\"token\": 8", "\"key\": 8"), 2, "`key` twice"),
        (format!("[{}]", CLEAN.replace('\n', ",")), 1, "jq -c '.[]'"),
        (r#"{"level": "info", "lock": "job"}"#.into(), 1, "This line has: level, lock"),
        ("time=10:00 msg=acquired".into(), 1, "neither a JSON object"),
    ] {
        is_refused(text, line, complaint);
    }
    is_refused([ROWS.as_bytes(), b"job,caf\xe9,1,2,9"].concat(), 4, "not UTF-8");
}

#[test]
fn an_owner_that_died_holding_and_came_back_did_not_hold_in_between() {
    // The second hold of `a` is too brief for the clock, and one release was logged twice.
    let text = "time_s,event,key,owner\n0,acquired,k,a\n10,acquired,k,b\n11,released,k,b\n\
                20,released,k,a\n20,acquired,k,a\n30,acquired,k,b\n30,released,k,b\n\
                40,acquired,k,a\n41,released,k,a\n50,acquired,k,b\n51,released,k,b\n51,released,k,b";
    let result = judge(text, &Layout::default()).unwrap();
    assert_eq!((result.verdict, result.figures.acquired), (Verdict::Pass, 6));
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    /// Each owner takes the key again and again, by a clock so coarse that many stamps are equal.
    #[test]
    fn events_in_any_order_and_shipped_twice_are_judged_as_their_holds(
        drawn in prop::collection::vec((0..3usize, 0..3u64, 0..4u64), 1..14),
        tokens_on in 0..3usize,
        copies in 1..3usize,
        order in Just(Vec::from_iter(0..28usize)).prop_shuffle(),
    ) {
        let (mut holds, mut events, mut clocks) = (String::new(), Vec::new(), [0; 3]);
        for (index, &(owner, pause, length)) in drawn.iter().enumerate() {
            let enter = clocks[owner] + pause;
            clocks[owner] = enter + length;
            let token = |end: usize| if end < tokens_on { index.to_string() } else { String::new() };
            holds += &format!("k,{owner},{enter},{},{}\n", clocks[owner], token(0));
            events.push(format!("k,{owner},{enter},acquired,{}\n", token(0)));
            events.push(format!("k,{owner},{},released,{}\n", clocks[owner], token(1)));
        }
        let events: String = order.iter().filter_map(|&index| events.get(index).cloned()).collect();
        let [of_holds, of_events] = [("enter_s,exit_s", holds), ("time_s,event", events.repeat(copies))]
            .map(|(names, rows)| judge(format!("key,owner,{names},token\n{rows}"), &Layout::default()).unwrap());
        prop_assert_eq!(of_events.violations, of_holds.violations);
        prop_assert_eq!(of_events.figures.hold_ms, of_holds.figures.hold_ms);
    }
}

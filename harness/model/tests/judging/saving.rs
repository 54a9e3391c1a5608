//! Histories on disk: whole, cut short, damaged, or from a later release.

use lockstorm_model::history::{Event, Header, Merge, Note, Reader, Step, Writer};
use lockstorm_model::judge::Judge;
use lockstorm_model::result::{VariantResult, Verdict};
use proptest::prelude::*;

use crate::histories::History;

fn sample() -> History {
    let history = History::new("").hold(0, 1, 5, 1).ask(1, 2).step(1, 3, Step::Refused);
    let history = history.step(1, 6, Step::Ask { key: 3, due: Some(4) }).step(
        1,
        7,
        Step::Enter { token: None },
    );
    history.step(1, 8, Step::Renewed { margin: 77 }).exit(1, 9).note(10, Note::Stopped)
}

fn save(header: &Header, events: &[Event]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), header).unwrap();
    for event in events {
        writer.write(event).unwrap();
        writer.flush().unwrap();
    }
    writer.finish().unwrap()
}

fn replay(bytes: &[u8]) -> Result<VariantResult, String> {
    Judge::replay(bytes, |_| ())
        .map(|(judge, ())| judge.result())
        .map_err(|error| error.to_string())
}

#[test]
fn a_saved_history_reads_back_and_is_judged_the_same() {
    let history = sample();
    let bytes = save(&history.header(), &history.events());
    let (header, events) = Reader::open(bytes.as_slice()).unwrap();
    assert_eq!(
        (header, events.map(Result::unwrap).collect()),
        (history.header(), history.events())
    );
    assert_eq!(replay(&bytes).unwrap(), history.judge());
    assert_eq!(history.judge().verdict, Verdict::Pass);
}

#[test]
fn a_history_that_lacks_any_event_cannot_pass() {
    let (header, events) = (sample().header(), sample().events());
    let bytes = save(&header, &events);
    let header_bytes = save(&header, &[]).len();
    // The last seven bytes close the stream and hold no event.
    for length in header_bytes..bytes.len() - 7 {
        let result = replay(&bytes[..length]).unwrap();
        assert_eq!(result.verdict, Verdict::Inconclusive, "cut at {length}");
        assert!(result.reasons[0].contains("cut short"));
    }
}

#[test]
fn damage_never_changes_a_result_silently() {
    let bytes = save(&sample().header(), &sample().events());
    let whole = replay(&bytes).unwrap();
    for index in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[index] ^= 1;
        let result = replay(&damaged).ok().filter(|result| result.verdict != Verdict::Inconclusive);
        assert!(result.is_none_or(|result| result == whole), "byte {index}");
    }
}

#[test]
fn a_compressed_log_is_told_from_a_history() {
    let log = zstd::encode_all(&b"{\"key\": 1}\n"[..], 0).unwrap();
    assert!(replay(&log).unwrap_err().contains("zstdcat"));
}

#[test]
fn a_later_format_asks_for_an_upgrade() {
    let error = replay(&save(&Header { format: 99, ..sample().header() }, &[])).unwrap_err();
    assert!(error.contains("format 99") && error.contains("Upgrade"), "{error}");
}

#[test]
fn an_impossible_event_is_refused_at_its_line() {
    let exit = Event::Step { at: 1, client: 0, step: Step::Exit };
    let stranger = Event::Step { at: 1, client: 99, step: Step::Refused };
    for event in [
        exit,
        stranger,
        Event::note(1, Note::Killed { worker: 99 }),
        Event::note(1, Note::FaultStruck { fault: 0 }),
    ] {
        assert!(replay(&save(&sample().header(), &[event])).unwrap_err().starts_with("line 2: "));
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn the_merged_order_does_not_depend_on_when_reports_arrive(reports in prop::collection::vec((0..3usize, 0..4u64, any::<bool>()), 0..60)) {
        let merged = |as_they_come: bool| {
            let (mut merge, mut clocks, mut events) = (Merge::new(3), [0; 3], Vec::new());
            for &(stream, gap, is_event) in &reports {
                clocks[stream] += gap;
                match is_event {
                    true => merge.push(stream, Event::Step { at: clocks[stream], client: stream as u32, step: Step::Refused }),
                    false => merge.promise(stream, clocks[stream]),
                }
                if as_they_come {
                    events.extend(merge.settled());
                }
            }
            (0..3).for_each(|stream| merge.promise(stream, u64::MAX));
            events.extend(merge.settled());
            events
        };
        prop_assert!(merged(true).is_sorted_by_key(Event::at));
        prop_assert_eq!(merged(true).len(), reports.iter().filter(|report| report.2).count());
        prop_assert_eq!(merged(true), merged(false));
    }
}

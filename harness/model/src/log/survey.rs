//! Whether a log could have failed, and what in it was excused or left out.

use rustc_hash::FxHashMap;
use string_interner::Symbol;

use super::holds::Hold;
use super::read::Skipped;
use crate::result::Untested;
use crate::time::{Nanos, show};

const YEAR: Nanos = 365 * 24 * 3600 * 1_000_000_000;
/// A time in the wrong unit, or from a host's boot, lands decades from one since 1970.
const SPAN_LIMIT_YEARS: u64 = 10;

#[derive(Default)]
pub struct Survey {
    skew: Nanos,
    holds: u64,
    open: u64,
    first_open: Option<usize>,
    /// From the first entry to the last exit.
    pub span: Nanos,
    /// Holds that followed another owner's on their key. A log has no waits, so this is the only sign
    /// that owners met.
    pub changes_of_owner: u64,
    /// Whether a key had two owners' holds that were long enough for an overlap to count.
    could_overlap: bool,
    /// Entries that came upon a hold, by the stamps as they are.
    overlaps: u64,
}

/// What a key's holds have been so far.
#[derive(Clone, Default)]
struct Past<'a> {
    latest: Option<&'a Hold>,
    /// Of those that ended: the longest, and the longest of any other owner.
    longest: [Option<&'a Hold>; 2],
    last_to_exit: Option<&'a Hold>,
}

impl<'a> Past<'a> {
    fn weigh(&mut self, hold: &'a Hold) {
        let [first, second] = &mut self.longest;
        let is_longest = first.map(Hold::length) < Some(hold.length());
        let is_anothers = first.is_some_and(|first| first.owner != hold.owner);
        let displaced = if is_longest { first.replace(hold) } else { Some(hold) };
        if is_anothers && second.map(Hold::length) < displaced.map(Hold::length) {
            *second = displaced;
        }
    }
}

/// What was set aside before the holds were judged.
pub struct SetAside {
    pub reentries: u64,
    pub unmatched_releases: u64,
    pub skipped: Skipped,
    pub similar_keys: Vec<[String; 2]>,
}

/// The names that differ from an earlier one only in case, or in spaces around them. Redis keeps them
/// apart, which may be the very reason that a lock excludes nobody.
pub fn similar<'a>(names: impl Iterator<Item = &'a str>) -> Vec<[String; 2]> {
    let mut firsts = FxHashMap::default();
    let with_first =
        names.map(|name| [*firsts.entry(name.trim().to_lowercase()).or_insert(name), name]);
    with_first.filter(|[first, name]| first != name).map(|pair| pair.map(String::from)).collect()
}

impl Survey {
    /// `holds` are in the order of their entries, and then of their exits.
    pub fn of(holds: &[Hold], keys: usize, skew: Nanos) -> Self {
        let mut survey = Self { skew, holds: holds.len() as u64, ..Self::default() };
        let mut pasts = vec![Past::default(); keys];
        for (index, hold) in holds.iter().enumerate() {
            let past = &mut pasts[hold.key.to_usize()];
            let is_anothers = |earlier: &&Hold| earlier.owner != hold.owner;
            survey.span = survey.span.max(hold.exit.abs_diff(holds[0].enter));
            survey.changes_of_owner +=
                u64::from(past.latest.replace(hold).filter(is_anothers).is_some());
            survey.overlaps +=
                u64::from(past.last_to_exit.is_some_and(|last| last.exit > hold.enter));
            past.last_to_exit =
                past.last_to_exit.filter(|last| last.exit > hold.exit).or(Some(hold));
            if hold.is_open {
                survey.open += 1;
                survey.first_open.get_or_insert(index);
            } else {
                past.weigh(hold);
            }
        }
        // Each must enter more than the skew before the other exits.
        survey.could_overlap = pasts.iter().any(|past| match past.longest {
            [Some(one), Some(other)] => {
                one.length().saturating_add(other.length()) > skew.saturating_mul(2)
            }
            _ => false,
        });
        survey
    }

    /// Why its holds could not have broken exclusion, or cannot be trusted to show that they did.
    pub fn why_untested(&self) -> Option<&'static str> {
        Some(if self.holds == 0 {
            "The log has no hold."
        } else if self.open * 2 > self.holds {
            "Most holds never ended. Name the exit with --field exit=NAME, or the release with \
             --event released=WORD. A release must have the key and the owner of its acquire."
        } else if self.changes_of_owner == 0 {
            "No key had two owners. Give the logs of all hosts, with an `owner` that names one \
             thread or task, not a whole service."
        } else if self.span > SPAN_LIMIT_YEARS * YEAR {
            "The log spans over ten years, so its times are not all from one origin and in one unit."
        } else if self.could_overlap {
            return None;
        } else if self.skew > 0 {
            "Wherever a key changed owners, the holds were no longer than --clock-skew, so no \
             overlap could count. Lower it, or if the times are in another unit than their names \
             say, give --time-unit."
        } else {
            "Wherever a key changed owners, the holds had no length or no end. Log times with more \
             decimals."
        })
    }

    /// Each part of the log that the verdict does not cover, in a sentence that starts with
    /// its count. `describe` tells of the hold at an index.
    pub fn exceptions(
        &self,
        set_aside: &SetAside,
        counted_overlaps: u64,
        describe: impl Fn(usize) -> String,
    ) -> Vec<Untested> {
        let SetAside { reentries, unmatched_releases, skipped, similar_keys } = set_aside;
        let within_skew = format!("excused by the clock skew of {}.", show(self.skew));
        let open = format!(
            "logged with no end, and judged only at entry. The first: {}.",
            self.first_open.map(describe).unwrap_or_default()
        );
        let unrelated = match skipped.events.join(", ") {
            events if events.is_empty() => "skipped as no hold, acquire or release.".into(),
            events => {
                format!("skipped as no hold, acquire or release, such as the events: {events}.")
            }
        };
        let reentered = "excused as re-entry, having one owner. If that is wrong, give each thread \
                         or task an `owner` of its own.";
        let [first, second] = similar_keys.first().cloned().unwrap_or_default();
        let apart = format!(
            "judged apart from one that differs only in case or spaces, as {second:?} from {first:?}."
        );
        let all = [
            ("overlaps_within_skew", self.overlaps - counted_overlaps, "overlap", &*within_skew),
            ("reentries", *reentries, "overlap", reentered),
            ("open_holds", self.open, "hold", &open),
            ("unmatched_releases", *unmatched_releases, "release", "logged with no acquire."),
            ("similar_keys", similar_keys.len() as u64, "key", &apart),
            ("skipped_lines", skipped.lines, "line", &unrelated),
        ];
        let sentence = |(name, count, noun, rest): (&str, u64, _, _)| {
            let verb = if count == 1 { " was" } else { "s were" };
            (count > 0).then(|| Untested {
                name: name.into(),
                reason: format!("{count} {noun}{verb} {rest}"),
            })
        };
        all.into_iter().filter_map(sentence).collect()
    }
}

//! Words the rows as Markdown.

use std::collections::{BTreeMap, BTreeSet};

use lockstorm_model::invariant::Invariant;
use lockstorm_model::time::{show, show_millis};

use super::cell::{Cell, Score, Told};
use super::row::Row;

pub fn render(rows: &[Row]) -> String {
    let (held, others): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| row.is_held_by_all());
    let parts = [
        ("{versions}", versions(rows)),
        ("{broken}", broken(&others) + &inconclusive(&others)),
        ("{held}", held_by_all(&held)),
        ("{stuck}", stuck(rows)),
    ];
    let fill = |line: &str| {
        let part = parts.iter().find(|(name, _)| *name == line);
        format!("{}\n", part.map_or(line, |(_, text)| text))
    };
    include_str!("page.md").lines().map(fill).collect()
}

fn versions(rows: &[Row]) -> String {
    let scores = rows.iter().flat_map(Row::scores);
    let mut versions = BTreeSet::new();
    for setting in scores.filter_map(|(_, score)| score.setting.as_ref()) {
        let drivers = setting.drivers.iter();
        versions.extend(drivers.map(|driver| format!("`{}` {}", driver.name, driver.version)));
        versions.insert(format!("the server, {}", setting.server));
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let versions = Vec::from_iter(versions).join("; ");
    format!("Versions: {versions}. On {} with {cores} cores.", std::env::consts::ARCH)
}

fn broken(rows: &[&Row]) -> String {
    let drivers = rows.iter().take(1).flat_map(|row| &row.cells);
    let heads = Vec::from_iter(drivers.map(|(driver, _)| format!("`{driver}`")));
    table(&heads, rows, |row| row.cells.iter().map(|(_, cell)| outcome(cell)).collect())
}

fn outcome(cell: &Cell) -> String {
    let score = match cell {
        Cell::Refused(_) => return "n/a".into(),
        Cell::Inconclusive(_) => return "?".into(),
        Cell::Scored(score) => score,
    };
    let word = |invariant: &Invariant| match invariant {
        Invariant::MutualExclusion => "overlap",
        Invariant::NoLostUpdate => "lost update",
        Invariant::RisingTokens => "token fell",
        Invariant::LossReported => "untold",
        Invariant::BoundedWait => "late",
        Invariant::NoLeak => "leak",
        Invariant::Verified => "wrong data",
        Invariant::LeaseKept => "outlived lease",
    };
    let told = match score.told {
        None | Some(Told::InTime) => String::new(),
        Some(Told::DuringItsHold(late)) => format!(" ({})", show(late)),
        Some(Told::AtRelease(_)) => " (at release)".into(),
        Some(Told::Never) => " (never)".into(),
    };
    match Vec::from_iter(score.broken.iter().map(word)).join(", ") {
        none if none.is_empty() && score.is_uncontended => "held†".into(),
        none if none.is_empty() => "held".into(),
        broken => format!("**{broken}**{told}"),
    }
}

/// A paragraph for each cell that the table shows as "?".
fn inconclusive(rows: &[&Row]) -> String {
    let mut paragraphs = String::new();
    for row in rows {
        for (driver, cell) in &row.cells {
            if let Cell::Inconclusive(why) = cell {
                let (fault, why) = (&row.variant.name, why.replace('\n', " "));
                paragraphs += &format!("\n\n`{driver}` has no result for \"{fault}\". {why}");
            }
        }
    }
    paragraphs
}

fn held_by_all(rows: &[&Row]) -> String {
    if rows.is_empty() {
        return "There were no other rows.".into();
    }
    let faults = rows.iter().flat_map(|row| &row.variant.faults);
    let kinds = BTreeSet::from_iter(faults.map(|fault| format!("`{}`", fault.kind.name())));
    let is_uncontended = |row: &&&Row| row.scores().any(|(_, score)| score.is_uncontended);
    let uncontended = rows.iter().filter(is_uncontended).count();
    let mut stops: BTreeMap<&str, usize> = BTreeMap::new();
    for driver in rows.iter().flat_map(|row| row.stopped_needlessly()) {
        *stops.entry(driver).or_default() += 1;
    }

    let mut text = format!("Every driver that ran held in {}", other_rows(rows.len()));
    if !kinds.is_empty() {
        text += &format!(", under {}", list(kinds));
    }
    text += ".";
    if uncontended > 0 {
        text += &format!(" Exclusion was not tested in {uncontended} of them.");
    }
    if !stops.is_empty() {
        let stops = list(stops.iter().map(|(driver, count)| format!("`{driver}` in {count}")));
        text += &format!(" Some stopped their work in rows where another could finish: {stops}.");
    }
    text
}

fn other_rows(count: usize) -> String {
    if count == 1 { "the other row".into() } else { format!("the other {count} rows") }
}

fn stuck(rows: &[Row]) -> String {
    let other = |(driver, score): (&str, &Score)| {
        let bold = if score.broken.is_empty() { "" } else { "**" };
        format!("{}, {bold}`{driver}`{bold}", show_millis(score.stuck_ms))
    };
    let heads = ["`native`", "Shortest of the others", "Longest"].map(String::from);
    let rows = Vec::from_iter(rows.iter().filter(|row| row.differs_in_time_stuck()));
    table(&heads, &rows, |row| {
        let ours = row.ours().map_or("?".into(), |score| show_millis(score.stuck_ms));
        [ours].into_iter().chain(row.extremes().into_iter().flatten().map(other)).collect()
    })
}

fn table(heads: &[String], rows: &[&Row], cells: impl Fn(&Row) -> Vec<String>) -> String {
    if rows.is_empty() {
        return "These runs had no such row.".into();
    }
    let line = |first: &str, rest: &[String]| format!("| {first} | {} |", rest.join(" | "));
    let mut lines = vec![line("Fault", heads), "|---".repeat(heads.len() + 1) + "|"];
    lines.extend(rows.iter().map(|row| line(&row.variant.name, &cells(row))));
    lines.join("\n")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    match Vec::from_iter(items).as_slice() {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        short => short.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The page for `native` and `setnx`, with a pair of cells for each of the first rows.
    fn page<const ROWS: usize>(rows: [[Cell; 2]; ROWS]) -> String {
        let columns = ["native", "setnx"].map(|driver| {
            let mut column = crate::scoreboard::column(driver.parse().unwrap()).unwrap();
            column.variants.truncate(ROWS);
            column
        });
        let (ours, theirs) = rows.into_iter().map(|[ours, theirs]| (ours, theirs)).unzip();
        render(&Row::all(&columns, &[ours, theirs]))
    }

    fn stuck_for(stuck_ms: f64) -> Cell {
        Cell::Scored(Score { stuck_ms, ..Score::default() })
    }

    #[track_caller]
    fn assert_has(page: &str, text: &str) {
        assert!(page.contains(text), "no {text:?} in:\n{page}");
    }

    #[test]
    fn the_published_page_has_the_words_of_the_template() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/scoreboard.md");
        let published = std::fs::read_to_string(path).unwrap();
        for line in include_str!("page.md").lines().filter(|line| !line.starts_with('{')) {
            assert!(published.contains(line), "docs/scoreboard.md lacks: {line}");
        }
    }

    #[test]
    fn a_cell_that_did_not_test_exclusion_is_marked() {
        let uncontended = || Cell::Scored(Score { is_uncontended: true, ..Score::default() });
        assert_eq!(outcome(&uncontended()), "held†");
        assert_has(&page([[uncontended(), uncontended()]]), "not tested in 1 of them");
    }

    #[test]
    fn a_cell_without_evidence_is_never_shown_as_held() {
        let refused = || Cell::Refused("No watchdog.".into());
        let stalled = Cell::Inconclusive("It stalled.".into());
        let page = page([[stalled, stuck_for(0.0)], [refused(), refused()]]);
        assert_has(&page, "| No fault | ? | held |");
        assert_has(&page, "`native` has no result for \"No fault\". It stalled.");
        assert_has(&page, "| No fault, but a fixed lease | n/a | n/a |");
        assert_has(&page, "There were no other rows.");
    }

    #[test]
    fn rows_in_which_all_held_share_a_sentence() {
        let told = |told, broken| Cell::Scored(Score { broken, told, ..Score::default() });
        let overlap = told(Some(Told::DuringItsHold(2_000_000)), vec![Invariant::MutualExclusion]);
        let page = page([
            [stuck_for(0.0), Cell::Refused("No watchdog.".into())],
            [overlap, stuck_for(0.0)],
            [told(Some(Told::InTime), vec![]), stuck_for(0.0)],
        ]);
        assert_has(&page, "| No fault, but a fixed lease | **overlap** (2.00 ms) | held |");
        assert_has(&page, "held in the other 2 rows, under `latency`.");
        assert_has(&page, "could finish: `native` in 1.");
        assert!(!page.contains("| No fault |"), "{page}");
    }

    #[test]
    fn our_lock_is_shown_for_a_smaller_lag_than_another() {
        let page = page([[150.0, 5.0], [5.0, 150.0], [5.0, 2000.0]].map(|row| row.map(stuck_for)));
        assert_has(&page, "| No fault | 150 ms | 5.00 ms, `setnx` |");
        assert_has(&page, "each way | 5.00 ms | 2.00 s, `setnx` |");
        assert!(!page.contains("fixed lease |"), "{page}");
    }
}

//! Words the cells as Markdown.

use std::collections::{BTreeMap, BTreeSet};

use lockstorm_model::invariant::Invariant;
use lockstorm_model::scenario::Scenario;
use lockstorm_model::time::{show, show_millis};

use super::cell::{Cell, Score, Told};

/// A shorter stretch is a poll or a reconnect, and earns no row.
const STUCK_MS: f64 = 500.0;

/// `cells` are by column, then by row. Every column has the same rows.
pub fn render(columns: &[Scenario], cells: &[Vec<Cell>]) -> String {
    let hash = SharedHash { columns, cells };
    let parts = [
        ("{versions}", hash.versions()),
        ("{invariants}", hash.table(|_| true, invariants)),
        ("{told}", hash.table(|score| score.told.is_some(), told)),
        (
            "{stuck}",
            hash.table(|score| score.stuck_ms >= STUCK_MS, |score| show_millis(score.stuck_ms)),
        ),
        ("{gaps}", hash.gaps()),
    ];
    let fill = |line: &str| {
        let part = parts.iter().find(|(name, _)| *name == line);
        format!("{}\n", part.map_or(line, |(_, text)| text))
    };
    include_str!("page.md").lines().map(fill).collect()
}

struct SharedHash<'a> {
    columns: &'a [Scenario],
    cells: &'a [Vec<Cell>],
}

impl SharedHash<'_> {
    fn versions(&self) -> String {
        let scores = self.cells.iter().flatten().filter_map(Cell::score);
        let mut versions = BTreeSet::new();
        for setting in scores.filter_map(|score| score.setting.as_ref()) {
            let drivers = setting.drivers.iter();
            versions.extend(drivers.map(|driver| format!("`{}` {}", driver.name, driver.version)));
            versions.insert(format!("the server, {}", setting.server));
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let versions = Vec::from_iter(versions).join("; ");
        format!("Versions: {versions}. On {} with {cores} cores.", std::env::consts::ARCH)
    }

    /// The rows in which some score is `notable`.
    fn table(&self, notable: fn(&Score) -> bool, word: fn(&Score) -> String) -> String {
        let line = |first: &str, rest: Vec<String>| format!("| {first} | {} |", rest.join(" | "));
        let names = self.columns.iter().map(|column| format!("`{}`", column.name));
        let mut lines =
            vec![line("Fault", names.collect()), "|---".repeat(self.columns.len() + 1) + "|"];
        for (index, row) in self.columns[0].variants.iter().enumerate() {
            let cells = self.cells.iter().map(|column| &column[index]);
            let words = cells.clone().map(|cell| match cell {
                Cell::Refused(_) => "n/a".into(),
                Cell::Inconclusive(_) => "?".into(),
                Cell::Scored(score) => word(score),
            });
            if cells.filter_map(Cell::score).any(notable) {
                lines.push(line(&row.name, words.collect()));
            }
        }
        if lines.len() == 2 { "None in these runs.".into() } else { lines.join("\n") }
    }

    fn gaps(&self) -> String {
        let mut gaps: BTreeMap<String, usize> = BTreeMap::new();
        for (column, cells) in self.columns.iter().zip(self.cells) {
            for (row, cell) in column.variants.iter().zip(cells) {
                let gap = match cell {
                    Cell::Refused(why) => format!("n/a: {why}"),
                    Cell::Inconclusive(why) => format!("?: `{}`, {}. {why}", column.name, row.name),
                    Cell::Scored(_) => continue,
                };
                *gaps.entry(gap.replace('\n', " ")).or_default() += 1;
            }
        }
        let lines = gaps.iter().map(|(gap, rows)| match rows {
            1 => format!("- {gap}"),
            _ => format!("- {gap} ({rows} rows)"),
        });
        if gaps.is_empty() { "None.".into() } else { Vec::from_iter(lines).join("\n") }
    }
}

fn invariants(score: &Score) -> String {
    let word = |invariant: &Invariant| match invariant {
        Invariant::MutualExclusion => "overlap",
        Invariant::NoLostUpdate => "lost update",
        Invariant::RisingTokens => "token",
        Invariant::LossReported => "untold",
        Invariant::BoundedWait => "late",
        Invariant::NoLeak => "leak",
        Invariant::Verified => "wrong data",
        Invariant::LeaseKept => "outlived lease",
    };
    match Vec::from_iter(score.broken.iter().map(word)).join(", ") {
        none if none.is_empty() && score.is_uncontended => "held†".into(),
        none if none.is_empty() => "held".into(),
        broken => format!("**{broken}**"),
    }
}

fn told(score: &Score) -> String {
    match score.told {
        None => "no overlap".into(),
        Some(Told::InTime) => "in time".into(),
        Some(Told::DuringItsHold(late)) => show(late),
        Some(Told::AtRelease(late)) => format!("{}, at release", show(late)),
        Some(Told::Never) => "**never**".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        assert_eq!(invariants(&Score { is_uncontended: true, ..Score::default() }), "held†");
    }

    #[test]
    fn a_cell_without_evidence_is_never_shown_as_held() {
        let columns = ["native", "setnx"].map(|driver| {
            let driver = driver.parse().unwrap();
            let mut column = crate::scoreboard::column(driver).unwrap();
            column.variants.truncate(2);
            column
        });
        let broken = Score {
            broken: vec![Invariant::MutualExclusion, Invariant::LossReported],
            told: Some(Told::Never),
            stuck_ms: 2000.0,
            ..Score::default()
        };
        let cells = [
            vec![Cell::Scored(Score::default()), Cell::Inconclusive("It stalled.".into())],
            vec![Cell::Refused("No watchdog.".into()), Cell::Scored(broken)],
        ];
        let page = render(&columns, &cells);
        for line in [
            "| No fault | held | n/a |",
            "| No fault, but a fixed lease | ? | **overlap, untold** |",
            "| No fault, but a fixed lease | ? | **never** |",
            "| No fault, but a fixed lease | ? | 2.00 s |",
            "- n/a: No watchdog.",
            "- ?: `native`, No fault, but a fixed lease. It stalled.",
        ] {
            assert!(page.lines().any(|found| found == line), "no {line:?} in:\n{page}");
        }
        assert_eq!(page.matches("| No fault |").count(), 1);
    }
}

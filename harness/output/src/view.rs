//! The live view of a watch, on standard error. It draws nothing unless that is a terminal.

use console::{Term, measure_text_width, style, truncate_str};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lockstorm_model::time::{Nanos, seconds, show};
use lockstorm_model::traffic::{Holder, Judge};

use crate::locks;
use crate::rows::{Cell, Row, Tone, count, per_second};
use crate::terminal::{plain, titled_table};

/// The lines that are not rows of a table or findings: the head, the titles and the spaces.
const FRAME_LINES: usize = 11;
/// A narrow terminal goes without these, in this order, so that it keeps the longest hold and the ttl.
const SPARE_COLUMNS: [&str; 4] = ["hold p99", "keys", "hold p50", "expired"];

pub struct View {
    screen: ProgressBar,
    /// When it was last drawn, and the grants until then.
    previous: (Nanos, u64),
}

impl Default for View {
    fn default() -> Self {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        let screen = ProgressBar::no_length().with_style(style);
        Self { screen: screen.with_finish(ProgressFinish::AndClear), previous: (0, 0) }
    }
}

impl View {
    pub fn draw(&mut self, judge: &Judge, now: Nanos) {
        if self.screen.is_hidden() {
            return;
        }
        let (height, width) = Term::stderr().size();
        let text = self.render(judge, now, height.into(), width.into());
        let lines = text.lines().take(usize::from(height).saturating_sub(1));
        let lines: Vec<_> = lines.map(|line| truncate_str(line, width.into(), "…")).collect();
        self.screen.set_message(lines.join("\n"));
    }

    fn render(&mut self, judge: &Judge, now: Nanos, height: usize, width: usize) -> String {
        let result = judge.result();
        let (figures, families) = (&result.figures, result.locks.as_deref().unwrap_or_default());
        let (then, before) = std::mem::replace(&mut self.previous, (now, figures.acquired));
        let recent =
            (figures.acquired - before) as f64 / seconds(now.saturating_sub(then)).max(0.001);
        let mut text = format!(
            "{} for {:.0} s: {} acquired ({}), {} refused, {} held now\n",
            style(plain(&judge.header().scenario)).bold(),
            seconds(now),
            count(figures.acquired),
            per_second(recent),
            count(figures.refused),
            count(judge.holders().count() as u64),
        );
        if let Some(gap) = judge.open_gap() {
            text +=
                &format!("{}\n", style(plain(&format!("Not reading: {}.", gap.reason))).yellow());
        }
        if families.is_empty() {
            return text + "\nNo lock has been seen yet.";
        }
        let room = (height.saturating_sub(FRAME_LINES) / 4).max(1);
        let shown = &families[..room.min(families.len())];
        text += &format!("\n{}\n", family_table(locks::families(shown), width));
        let tables = [
            ("hottest", &locks::KEY_COLUMNS[..], locks::hottest(families)),
            ("held now", &["by", "for", "lease left"], holders(judge, now, room)),
        ];
        for (title, columns, rows) in tables {
            let shown = rows.into_iter().take(room);
            text += &format!("\n{}\n", titled_table(title, columns.iter().copied(), shown));
        }
        text.push('\n');
        let violations =
            judge.findings().rev().take(room.div_ceil(2)).map(|one| (one.clone(), true));
        let risks = locks::risks(families).into_iter().map(|one| (one, false));
        for (finding, is_violation) in violations.chain(risks) {
            for line in textwrap::wrap(&plain(&finding), width.max(20)) {
                let line = if is_violation { style(line).red() } else { style(line).yellow() };
                text += &format!("{line}\n");
            }
        }
        text
    }
}

fn family_table(mut rows: Vec<Row>, width: usize) -> String {
    let (mut columns, mut spare) = (locks::FAMILY_COLUMNS.to_vec(), SPARE_COLUMNS.iter());
    loop {
        let table = titled_table("family", columns.iter().copied(), rows.clone());
        let is_too_wide = table.lines().any(|line| measure_text_width(line) > width);
        let dropped = spare.next().and_then(|name| columns.iter().position(|one| one == name));
        let Some(place) = dropped.filter(|_| is_too_wide) else { return table };
        columns.remove(place);
        rows.iter_mut().for_each(|row| _ = row.cells.remove(place));
    }
}

/// Those that have held longest.
fn holders(judge: &Judge, now: Nanos, room: usize) -> Vec<Row> {
    let mut holders: Vec<&Holder> = judge.holders().collect();
    holders.sort_unstable_by_key(|holder| holder.since);
    let row = |holder: &Holder| {
        let left = holder.lease.map(|(since, ttl)| (since + ttl).saturating_sub(now));
        let cells = [
            (plain(&holder.client), Tone::Plain),
            (show(now.saturating_sub(holder.since)), Tone::Plain),
            left.map_or(("no ttl".into(), Tone::Notable), |left| (show(left), Tone::Plain)),
        ];
        Row {
            label: holder.key.to_string(),
            cells: cells.map(|(text, tone)| Cell { text, tone }).into(),
        }
    };
    holders.into_iter().take(room).map(row).collect()
}

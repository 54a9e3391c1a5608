//! A result for the terminal: one table a scenario, then what went wrong, in plain lines.

use std::fmt::{self, Write};

use comfy_table::{Table, presets};
use console::{StyledObject, style};
use lockstorm_model::compare::RunComparison;
use lockstorm_model::repeat::repetitions;
use lockstorm_model::result::{
    FaultResult, Figures, RunResult, ScenarioResult, Status, Untested, VariantResult, Verdict,
};
use lockstorm_model::time::show_millis;
use lockstorm_system::quote::one_line;

use super::rows::{self, Cell, Row, Tone};
use super::{advice, comparison, locks, periods, ranking, story};

/// More variants than this go into further tables, so that lines do not wrap.
const COLUMNS: usize = 4;
const MESSAGES_SHOWN: usize = 3;

pub fn render(result: &RunResult) -> String {
    let mut text = String::new();
    for scenario in &result.scenarios {
        write_scenario(&mut text, scenario).expect("a string takes any text");
    }
    text.extend(result.comparison.iter().map(render_comparison));
    text + &verdict_line(result.verdict)
}

pub fn verdict_line(verdict: Verdict) -> String {
    format!("Verdict: {}\n", styled(&rows::verdict(verdict)).bold())
}

pub fn render_comparison(compared: &RunComparison) -> String {
    let mut text = String::new();
    for variant in &compared.variants {
        let name = style(plain(&format!("{}, {}", variant.scenario, variant.name))).bold();
        text += &format!(
            "{name} against the baseline: {}\n\n",
            styled(&rows::verdict(variant.verdict))
        );
        if !variant.figures.is_empty() {
            text += &table(comparison::COLUMNS, variant.figures.iter().map(comparison::row));
            text += "\n\n";
        }
        text += &paragraph(&variant.reasons);
    }
    text + &paragraph(&comparison::footnotes(compared))
}

pub(crate) fn paragraph(lines: &[String]) -> String {
    let text: String = lines.iter().map(|line| format!("  {}\n", plain(line))).collect();
    if text.is_empty() { text } else { text + "\n" }
}

/// Users' text with its control characters spelled out, so that it cannot steer the terminal.
pub fn plain(text: &str) -> String {
    let spell = |character: char| match character {
        '\n' => "\n".into(),
        '\t' => "    ".into(),
        _ if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') => {
            character.escape_default().to_string()
        }
        _ => character.to_string(),
    };
    text.chars().map(spell).collect()
}

fn write_scenario(out: &mut String, scenario: &ScenarioResult) -> fmt::Result {
    let separator = if scenario.description.is_empty() { "" } else { ": " };
    writeln!(
        out,
        "{}{separator}{}\n",
        style(plain(&scenario.name)).bold(),
        plain(&scenario.description)
    )?;
    for variants in scenario.variants.chunks(COLUMNS) {
        let names = variants.iter().map(|variant| variant.name.as_str());
        writeln!(out, "{}\n", table(names, rows::rows(variants)))?;
    }
    let watched = scenario
        .variants
        .iter()
        .filter(|variant| variant.app.is_none())
        .filter_map(|variant| variant.locks.as_deref());
    for families in watched.filter(|families| !families.is_empty()) {
        writeln!(
            out,
            "{}\n",
            titled_table("family", locks::FAMILY_COLUMNS, locks::families(families))
        )?;
        writeln!(
            out,
            "{}\n",
            titled_table("hottest", locks::KEY_COLUMNS, locks::hottest(families))
        )?;
    }
    out.push_str(&paragraph(&rows::footnotes(scenario)));
    for variant in &scenario.variants {
        let remarks = remarks(variant);
        if !remarks.is_empty() {
            writeln!(out, "{}", style(plain(&variant.name)).bold())?;
            out.push_str(&paragraph(&remarks));
        }
    }
    if let [headline, rest @ ..] = &ranking::lines(&scenario.variants)[..] {
        writeln!(out, "{}", style(plain(headline)).bold())?;
        out.push_str(&paragraph(rest));
    }
    Ok(())
}

fn table<'a>(
    columns: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Row>,
) -> String {
    titled_table("", columns, rows)
}

pub(crate) fn titled_table<'a>(
    title: &str,
    columns: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    let names = columns.into_iter().map(|name| style(plain(name)).bold().to_string());
    table.set_header(std::iter::once(title.to_owned()).chain(names));
    for row in rows {
        table.add_row(
            std::iter::once(plain(&row.label))
                .chain(row.cells.iter().map(|cell| styled(cell).to_string())),
        );
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 1)));
    table.trim_fmt()
}

fn styled(cell: &Cell) -> StyledObject<&str> {
    let text = style(cell.text.as_str());
    match cell.tone {
        Tone::Plain => text,
        Tone::Good => text.green(),
        Tone::Notable => text.yellow(),
        Tone::Bad => text.red(),
    }
}

pub fn remarks(variant: &VariantResult) -> Vec<String> {
    let mut lines = variant.reasons.clone();
    lines.extend(story::lines(variant));
    for result in variant
        .invariants
        .iter()
        .filter(|result| result.status == Status::Violated && variant.app.is_none())
    {
        let mut evidence = repetitions(variant).iter().flat_map(|repetition| &repetition.evidence);
        let Some(first) = evidence.find(|violation| violation.invariant == result.name) else {
            continue;
        };
        let which = if result.count > 1 {
            format!(", the first of {}", rows::count(result.count))
        } else {
            String::new()
        };
        lines.push(format!("{}{which}:", result.name));
        // A log's names may have line breaks in them, which must not start a line of ours.
        lines.extend(first.lines.iter().map(|line| format!("  {}", one_line(line))));
        lines.push(format!("  Why: {}.", first.cause.explanation()));
    }
    lines.extend(advice::remedies(variant));
    lines.extend(periods::sentence(variant));
    lines.extend(variant.faults.iter().filter_map(recovery_from));
    lines.extend(
        (!variant.server_changes.is_empty()).then(|| one_line(&variant.server_changes.join(" "))),
    );
    if variant.figures.dropped > 0 {
        let dropped = rows::count(variant.figures.dropped);
        lines.push(format!("{dropped} arrivals were dropped: all clients were busy and the queue was full. Raise `clients` or lower `rate`."));
    }
    lines.extend(locks::risks(variant.locks.as_deref().unwrap_or_default()));
    lines.extend(locks::gaps(variant));
    lines.extend(caveats(variant));
    lines.extend(
        variant
            .messages
            .iter()
            .take(MESSAGES_SHOWN)
            .map(|message| format!("A client's error: {}", one_line(message))),
    );
    lines
}

/// What a reader must know before trusting even a variant that passed.
pub fn caveats(variant: &VariantResult) -> Vec<String> {
    let Figures { leases_gone, starved, .. } = variant.figures;
    let mut lines = Vec::from_iter(variant.margin.iter().filter_map(|margin| margin.luck.clone()));
    lines.extend(variant.backlog.clone());
    let mut untested: Vec<&Untested> = variant.untested.iter().collect();
    while let Some(&Untested { reason, .. }) = untested.first() {
        let same = untested.extract_if(.., |other| other.reason == *reason);
        let names = same.map(|other| other.name.as_str()).collect::<Vec<_>>().join(", ");
        let is_said = variant.reasons.iter().any(|said| said.contains(reason));
        let why = if is_said { String::new() } else { format!(" {reason}") };
        lines.push(format!("Not tested: {names}.{why}"));
    }
    if starved > 0 {
        lines.push(format!(
            "Starved clients: {}. Each got under a tenth of an even share of the grants. To fail a \
             run for that, set a threshold on `fairness` or `wait_max`.",
            rows::count(starved)
        ));
    }
    if leases_gone > 0 {
        lines.push(format!(
            "Releases that found their lock gone: {} of the errors. Its lease had run out, or the \
             server had lost it.",
            rows::count(leases_gone)
        ));
    }
    lines
}

fn recovery_from(fault: &FaultResult) -> Option<String> {
    Some(format!("{}: recovered in {}.", fault.description, show_millis(fault.recovery_ms?)))
}

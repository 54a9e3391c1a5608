//! A result as GitHub-flavoured Markdown, for a job's summary or a comment on a pull request.

use lockstorm_model::compare::RunComparison;
use lockstorm_model::result::{RunResult, ScenarioResult};

use super::rows::{self, Cell, Row, Tone};
use super::{comparison, ranking, terminal};

/// More variants than this go into further tables, so that a table fits its page.
const COLUMNS: usize = 6;

pub fn render(result: &RunResult) -> String {
    let mut blocks = vec![format!("## lockstorm: {}", result.verdict)];
    blocks.extend(result.scenarios.iter().flat_map(scenario));
    blocks.extend(result.comparison.iter().map(render_comparison));
    join(&blocks)
}

pub fn render_comparison(compared: &RunComparison) -> String {
    let mut blocks = vec![format!("## Against the baseline: {}", compared.verdict)];
    for variant in &compared.variants {
        let [scenario, name] = [&variant.scenario, &variant.name].map(|name| escape(name));
        blocks.push(format!("### {scenario}, {name}: {}", variant.verdict));
        if !variant.figures.is_empty() {
            blocks.push(table(&comparison::COLUMNS, variant.figures.iter().map(comparison::row)));
        }
        blocks.extend(variant.reasons.iter().map(|reason| escape(reason)));
    }
    blocks.extend(comparison::footnotes(compared).iter().map(|note| escape(note)));
    join(&blocks)
}

fn scenario(scenario: &ScenarioResult) -> Vec<String> {
    let mut blocks = vec![format!("### {}: {}", escape(&scenario.name), scenario.verdict)];
    if !scenario.description.is_empty() {
        // Inside an element, nothing that it starts with can open a list or a block of code.
        blocks.push(format!("<em>{}</em>", escape(&scenario.description)));
    }
    let ranked = ranking::lines(&scenario.variants).join(" ");
    blocks.extend((!ranked.is_empty()).then(|| format!("<strong>{}</strong>", escape(&ranked))));
    for variants in scenario.variants.chunks(COLUMNS) {
        let names: Vec<&str> = variants.iter().map(|variant| variant.name.as_str()).collect();
        blocks.push(table(&names, rows::rows(variants)));
    }
    blocks.extend(rows::footnotes(scenario).iter().map(|note| escape(note)));
    for variant in &scenario.variants {
        let remarks = terminal::plain(&terminal::remarks(variant).join("\n"));
        if !remarks.is_empty() {
            blocks.push(format!("#### {}", escape(&variant.name)));
            blocks.push(remarks.lines().map(|line| format!("    {line}\n")).collect());
        }
    }
    blocks
}

fn table(columns: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    let line = |label: &str, cells: Vec<String>| format!("| {label} | {} |\n", cells.join(" | "));
    let head = line("", columns.iter().map(|column| escape(column)).collect())
        + &line("---", vec!["--:".into(); columns.len()]);
    let body = |row: Row| line(&escape(&row.label), row.cells.iter().map(cell).collect());
    head + &rows.into_iter().map(body).collect::<String>()
}

fn cell(cell: &Cell) -> String {
    match cell.tone {
        Tone::Bad => format!("**{}**", escape(&cell.text)),
        _ => escape(&cell.text),
    }
}

fn join(blocks: &[String]) -> String {
    blocks.iter().map(|block| block.trim_end()).collect::<Vec<_>>().join("\n\n") + "\n"
}

/// One line in which nothing is markup, a link, an emoji or a formula.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in terminal::plain(text).replace('\n', " ").chars() {
        if r"\`*_[]<>|&~#$@:".contains(character) || (character == '.' && escaped.ends_with("www"))
        {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

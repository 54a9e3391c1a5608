//! Prints figures as rows of Markdown tables.

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub fn head(columns: &[&str]) {
    println!("\n| {} |\n{}|", columns.join(" | "), "|---".repeat(columns.len()));
}

pub fn figures() {
    head(&["Figure", "Measured", "Target", "Met"]);
}

pub fn show(what: &str, value: f64) {
    println!("| {what} | {} | | |", number(value));
}

pub fn judge(what: &str, value: f64, target: Target) {
    let (sign, bound, is_met) = match target {
        Target::AtLeast(bound) => ('≥', bound, value >= bound),
        Target::AtMost(bound) => ('≤', bound, value <= bound),
    };
    let verdict = if is_met { "Yes" } else { "**No**" };
    println!("| {what} | {} | {sign} {bound} | {verdict} |", number(value));
}

/// To three digits, or to the unit if that is finer.
pub fn number(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.clamp(0.0, 4.0) as usize)
}

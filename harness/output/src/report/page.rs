//! The page around the scenarios: the run's verdict, an index, the style and the script.

use lockstorm_model::result::{RunResult, VariantResult, Verdict};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::baseline;
use super::words::{self, counted};
use crate::ranking;

const STYLES: [&str; 5] = [
    include_str!("assets/page.css"),
    include_str!("assets/panel.css"),
    include_str!("assets/tables.css"),
    include_str!("assets/charts.css"),
    include_str!("assets/print.css"),
];
/// Each after those that it imports.
const MODULES: [&str; 12] = [
    include_str!("assets/data.js"),
    include_str!("assets/draw.js"),
    include_str!("assets/choices.js"),
    include_str!("assets/tracks.js"),
    include_str!("assets/lanes.js"),
    include_str!("assets/attempts.js"),
    include_str!("assets/controls.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/violations.js"),
    include_str!("assets/curves.js"),
    include_str!("assets/shares.js"),
    include_str!("assets/main.js"),
];
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// A scenario as the page has it.
pub struct Part {
    pub entry: Markup,
    pub section: Markup,
}

/// A scenario's line in the index.
pub fn entry(number: usize, result: &RunResult) -> Markup {
    let scenario = &result.scenarios[number];
    html! {
        li {
            (words::badge(scenario.verdict, scenario.variants.iter().map(VariantResult::violation_count).sum()))
            a href={ "#scenario-" (number) } { (words::name(&scenario.name)) }
            span { (words::sentence(&ranking::rank(&scenario.variants).headline)) }
        }
    }
}

/// `compared` is the section on the baseline, or empty.
pub fn render(result: &RunResult, compared: &Markup, parts: &[Part]) -> Markup {
    let variants = || result.scenarios.iter().flat_map(|scenario| &scenario.variants);
    let with = |verdict| variants().filter(|variant| variant.verdict == verdict).count() as u64;
    let all = counted(variants().count() as u64, "variant");
    let gate = Verdict::worst(result.scenarios.iter().map(|scenario| scenario.verdict));
    let violations = variants().map(VariantResult::violation_count).sum();
    let account = match gate {
        Verdict::Pass => match violations {
            0 => format!("{all} met the gate"),
            found => {
                format!(
                    "{all} met the gate, which expects or tolerates {}",
                    counted(found, "violation")
                )
            }
        },
        Verdict::Inconclusive if variants().count() == 1 => "Too little evidence".into(),
        Verdict::Fail if variants().count() == 1 => "The gate failed".into(),
        Verdict::Inconclusive => {
            format!("{} of {all} left too little evidence", with(Verdict::Inconclusive))
        }
        Verdict::Fail => format!("{} of {all} failed the gate", with(Verdict::Fail)),
    };
    let started = variants().find_map(|variant| variant.setting.as_ref());
    let started =
        started.and_then(|first| jiff::Timestamp::from_millisecond(first.started_unix_ms).ok());
    let subject = match result.scenarios.as_slice() {
        [only] => only.name.clone(),
        all => counted(all.len() as u64, "scenario"),
    };
    let left_out = (result.scenarios.len() - parts.len()) as u64;
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (result.verdict) ": " (subject) " · lockstorm" }
                style { @for style in STYLES { (PreEscaped(style)) } }
            }
            body {
                header.masthead {
                    h1 {
                        (words::badge(result.verdict, violations)) " " (account)
                        @if let Some(comparison) = &result.comparison {
                            ". " (baseline::account(comparison))
                        }
                    }
                    p {
                        b { "lockstorm" }
                        @if let Some(started) = started {
                            " · " (started.strftime("%Y-%m-%d %H:%M UTC"))
                        }
                    }
                    p.note {
                        "A variant is one choice of settings. The gate is the scenario’s rules for passing. "
                        "A violation is a lapse in the lock’s safety, which a gate may allow."
                    }
                }
                main {
                    noscript {
                        p.note { "The charts need JavaScript. The words and tables do not." }
                    }
                    (compared)
                    @if result.scenarios.len() > 1 {
                        nav aria-label="Scenarios" {
                            ul.index { @for part in parts { (part.entry) } }
                        }
                    }
                    @if left_out > 0 {
                        p.note {
                            "To keep this file small it leaves out " (counted(left_out, "scenario"))
                            ", those that passed first. result.json has them all."
                        }
                    }
                    @for part in parts { (part.section) }
                }
                svg.patterns aria-hidden="true" {
                    pattern #hatch width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                        rect width="6" height="6" {}
                        path d="M3 0v6" {}
                    }
                }
                script type="module" {
                    @for module in MODULES { (PreEscaped(without_imports(module))) }
                }
            }
        }
    }
}

/// The modules share one script, so they need no imports.
fn without_imports(module: &str) -> &str {
    module.rsplit_once(".js\";\n").map_or(module, |(_, body)| body)
}

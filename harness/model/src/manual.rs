//! Holds the manual's reference tables to the declarations. `make docs` writes them anew.

use std::fs;

use strum::{EnumMessage, VariantArray};

use crate::cause::Cause;
use crate::diagnosis::Flaw;
use crate::fault::{Fault, FaultKind, SPELLINGS, Scope, Timing};
use crate::format::{Key, Settings, Shape};
use crate::invariant::Invariant;
use crate::scenario::{DriverName, FILE, Placeholder, Variant};

const MARK: &str = "<!-- generated: ";
const PAGES: [&str; 6] = ["app", "scenarios", "faults", "invariants", "explore", "results"];

fn table(heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | ")).replace("|  |", "| |");
    let head = line(heads.iter().map(|&head| head.into()).collect());
    head + &"|---".repeat(heads.len()) + "|\n" + &String::from_iter(rows.into_iter().map(line))
}

fn code(text: impl std::fmt::Display) -> String {
    format!("`{text}`")
}

fn keys<'a>(keys: impl IntoIterator<Item = &'a Key>) -> String {
    let row = |key: &Key| {
        let absent = if key.is_required { "Required" } else { "" };
        vec![code(key.name), key.default.as_ref().map_or(absent.into(), code), key.about.clone()]
    };
    table(&["Key", "Default", "Meaning"], keys.into_iter().map(row))
}

/// An enum whose doc comments are its rows.
fn cases<T: VariantArray + EnumMessage + Copy + Into<&'static str>>(heads: &[&str]) -> String {
    let row = |&case: &T| {
        vec![code(case.into()), case.get_documentation().unwrap().trim().replace('\n', " ")]
    };
    table(heads, T::VARIANTS.iter().map(row))
}

fn fault_kinds() -> String {
    let rows = FaultKind::declarations().iter().map(|kind| {
        let strikes = match kind.rules.scope {
            Scope::Links => "Links",
            Scope::Commands => "Commands",
            Scope::Processes => "Workers or servers",
            Scope::Workers => "Workers",
            Scope::Servers => "Servers",
            Scope::OneServer => "One server",
        };
        let lasts = match kind.rules.timing {
            Timing::Instant => "A moment",
            Timing::UntilDone => "Until it is done",
            Timing::Lasting => "`for`, which `every` needs",
            Timing::Repeatable => "`for`",
        };
        let own = Vec::from_iter(kind.keys.iter().map(|key| code(key.name))).join(", ");
        vec![code(kind.name), own, strikes.into(), lasts.into(), kind.about.into()]
    });
    table(&["`kind`", "Own keys", "Strikes", "Lasts", "Effect"], rows)
}

fn generated(name: &str) -> String {
    let is_own = |key: &&Key| FaultKind::keys()[1..].iter().any(|own| own.name == key.name);
    let is_table = |key: &&Key| matches!(key.shape, Shape::Table(_) | Shape::Numbered(_));
    match name {
        "top level" => {
            keys(FILE[..2].iter().chain(Variant::keys().iter().filter(|key| !is_table(key))))
        }
        "fault" => keys(Fault::keys().iter().filter(|key| !is_own(key))),
        "own keys of faults" => keys(Fault::keys().iter().filter(is_own)),
        "kinds of fault" => fault_kinds(),
        "what faults touch" => {
            let rows = FaultKind::declarations()
                .iter()
                .map(|kind| vec![code(kind.name), kind.rules.touches.into()]);
            table(&["`kind`", "Counts"], rows)
        }
        "targets" => table(
            &["`target`", "Is"],
            SPELLINGS.map(|(spelling, _, about)| vec![code(spelling), about.into()]),
        ),
        "drivers" => cases::<DriverName>(&["`driver`", "Is"]),
        "placeholders" => cases::<Placeholder>(&["Name", "Value"]),
        "causes" => cases::<Cause>(&["`cause`", "Given when"]),
        "remedies" => table(
            &["`cause`", "What to change"],
            Cause::all().map(|cause| vec![code(cause.name()), cause.advice().into()]),
        ),
        "flaws" => cases::<Flaw>(&["Flaw", "Shown by"]),
        "invariants" => {
            let row = |one: Invariant| {
                vec![
                    code(one),
                    one.declaration().broken_when.into(),
                    one.declaration().tested_when.into(),
                ]
            };
            table(&["Name", "Broken when", "Tested when"], Invariant::all().map(row))
        }
        _ => keys(Variant::keys().iter().find(|key| key.name == name).expect(name).shape.keys()),
    }
}

/// Replaces the table after each mark.
fn regenerated(page: &str) -> String {
    let mut parts = page.split(MARK);
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, part| {
        let (name, rest) = part.split_once(" -->\n").unwrap();
        let after = rest.split_inclusive('\n').skip_while(|line| line.starts_with('|'));
        format!("{text}{MARK}{name} -->\n{}{}", generated(name), String::from_iter(after))
    })
}

#[test]
fn the_manuals_tables_are_those_of_the_declarations() {
    for page in PAGES {
        let path = format!("{}/../../docs/{page}.md", env!("CARGO_MANIFEST_DIR"));
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(MARK), "{page}");
        if std::env::var_os("LOCKSTORM_WRITE_DOCS").is_some() {
            fs::write(&path, regenerated(&text)).unwrap();
        } else {
            assert_eq!(text, regenerated(&text), "run `make docs`");
        }
    }
}

//! Matches the variants of two runs by name, and refuses runs that were not made alike.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use crate::result::{RunResult, VariantResult};
use crate::scenario::{Pace, Scenario, Variant};

const ITEMS_SHOWN: usize = 16;
const DIFFERENCES_SHOWN: usize = 10;

/// All that is known of a run before it starts.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub scenarios: &'a [Scenario],
    pub jobs: usize,
}

#[derive(Debug)]
pub struct Pairing {
    pub(super) pairs: Vec<Pair>,
    pub(super) notes: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Pair {
    pub baseline: Place,
    pub candidate: Place,
    pub is_open_loop: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub scenario: usize,
    variant: usize,
}

impl Place {
    pub fn of(self, result: &RunResult) -> &VariantResult {
        &result.scenarios[self.scenario].variants[self.variant]
    }
}

/// A key, and how it differs.
type Difference = (String, String);

impl Pairing {
    /// `allowed` lists the keys that may differ. A table's name stands for all of its keys.
    pub fn new(baseline: Outline, candidate: Outline, allowed: &[String]) -> Result<Self, String> {
        let (mut pairs, mut differences) = (Vec::new(), BTreeSet::new());
        differences.extend(differ("jobs", &baseline.jobs.to_string(), &candidate.jobs.to_string()));
        for (index, scenario) in candidate.scenarios.iter().enumerate() {
            let Some(earlier_index) = counterpart(index, baseline.scenarios, candidate.scenarios)
            else {
                differences.insert(absent(&format!("scenario `{}`", scenario.name)));
                continue;
            };
            let earlier = &baseline.scenarios[earlier_index];
            differences.extend(differ("name", &earlier.name, &scenario.name));
            for (number, variant) in scenario.variants.iter().enumerate() {
                let Some(found) = earlier.variants.iter().position(|one| one.name == variant.name)
                else {
                    differences.insert(absent(&format!("variant `{}`", variant.name)));
                    continue;
                };
                differences.extend(different_settings(&earlier.variants[found], variant));
                pairs.push(Pair {
                    baseline: Place { scenario: earlier_index, variant: found },
                    candidate: Place { scenario: index, variant: number },
                    is_open_loop: matches!(variant.load.pace, Pace::Open { .. }),
                });
            }
        }
        if pairs.is_empty() {
            return Err("the two runs have no scenario and variant of the same names".into());
        }

        let is_allowed = |(key, _): &Difference| {
            allowed.iter().any(|allowed| format!("{key}.").starts_with(&format!("{allowed}.")))
        };
        let (accepted, refused): (Vec<_>, Vec<_>) = differences.into_iter().partition(is_allowed);
        if !refused.is_empty() {
            return Err(refusal(&refused));
        }
        let mut notes: Vec<String> = accepted.into_iter().map(|(_, sentence)| sentence).collect();
        let known: usize = baseline.scenarios.iter().map(|scenario| scenario.variants.len()).sum();
        if known > pairs.len() {
            notes.push(format!(
                "The candidate ran only {} of the baseline's {known} variants.",
                pairs.len()
            ));
        }
        Ok(Self { pairs, notes })
    }

    /// The baseline's side of each pair.
    pub fn baselines<'a>(
        &self,
        baseline: &'a RunResult,
    ) -> impl Iterator<Item = &'a VariantResult> {
        self.pairs.iter().map(|pair| pair.baseline.of(baseline))
    }
}

/// Scenarios of one name pair up in their order. Two lone scenarios pair up whatever their names.
fn counterpart(index: usize, baseline: &[Scenario], candidate: &[Scenario]) -> Option<usize> {
    if baseline.len() == 1 && candidate.len() == 1 {
        return Some(0);
    }
    let is_namesake = |scenario: &Scenario| scenario.name == candidate[index].name;
    let earlier = candidate[..index].iter().filter(|scenario| is_namesake(scenario)).count();
    (0..baseline.len()).filter(|&index| is_namesake(&baseline[index])).nth(earlier)
}

fn differ(key: &str, before: &str, after: &str) -> Option<Difference> {
    let sentence = format!("`{key}` is {before} in the baseline and {after} in the candidate.");
    (before != after).then(|| (key.into(), sentence))
}

fn absent(what: &str) -> Difference {
    ("variants".into(), format!("The baseline has no {what}."))
}

fn different_settings(before: &Variant, after: &Variant) -> Vec<Difference> {
    let sides = [before, after].map(settings);
    let difference = |key: &String| {
        let [before, after] =
            sides.each_ref().map(|side| side.get(key).map_or("not set", String::as_str));
        differ(key, before, after)
    };
    sides.iter().flat_map(BTreeMap::keys).filter_map(difference).collect()
}

/// By dotted key. The gate is left out, since it changes no figure.
fn settings(variant: &Variant) -> BTreeMap<String, String> {
    let mut file: Table = variant.to_toml().parse().expect("a variant is written as TOML");
    file.remove("gate");
    let (mut open, mut settings) = (Vec::from_iter(file), BTreeMap::new());
    while let Some((path, value)) = open.pop() {
        match value {
            Value::Table(table) => {
                open.extend(table.into_iter().map(|(key, value)| (format!("{path}.{key}"), value)))
            }
            // Measured durations are hundreds, and would bury the sentence that quotes them.
            Value::Array(items) if items.len() > ITEMS_SHOWN => {
                let digest = sha1_smol::Sha1::from(format!("{items:?}")).digest().to_string();
                settings.insert(path, format!("a list of {} (digest {:.8})", items.len(), digest));
            }
            value => _ = settings.insert(path, value.to_string()),
        }
    }
    settings
}

fn refusal(refused: &[Difference]) -> String {
    let keys: BTreeSet<&str> = refused.iter().map(|(key, _)| key.as_str()).collect();
    let shown = refused.iter().take(DIFFERENCES_SHOWN).map(|(_, sentence)| sentence.as_str());
    format!(
        "the two runs are not alike, so their figures cannot be compared:\n    {}\n\
         If that is what you mean to compare, add --allow-different {}",
        Vec::from_iter(shown).join("\n    "),
        Vec::from_iter(keys).join(",")
    )
}

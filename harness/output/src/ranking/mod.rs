//! Says which variant won, if the evidence shows one, for every output that names a winner.
//!
//! Only variants that met the same load and faults are rivals. A `contest` ranks them by their
//! `standing`, and then by each `measure` of speed.

mod contest;
mod measure;
mod standing;
#[cfg(test)]
mod tests;

use contest::{Contest, Field, name, names};
use lockstorm_model::result::VariantResult;
pub use standing::{Standing, reservation, scope};

use crate::differences;
use crate::sentence::{Sentence, sentence};

const CONTESTS_SHOWN: usize = 6;
const SETTINGS_SHOWN: usize = 8;

pub struct Ranking<'a> {
    /// At most one for each load and faults.
    pub winners: Vec<&'a VariantResult>,
    pub headline: Sentence,
    pub sentences: Vec<Sentence>,
}

impl<'a> From<Contest<'a>> for Ranking<'a> {
    fn from(Contest { winner, headline, sentences }: Contest<'a>) -> Self {
        Self { winners: Vec::from_iter(winner), headline, sentences }
    }
}

/// The ranking as plain sentences, the headline first. One variant has no ranking.
pub fn lines(variants: &[VariantResult]) -> Vec<String> {
    if variants.len() < 2 {
        return Vec::new();
    }
    let Ranking { headline, sentences, .. } = rank(variants);
    [format!("{headline}.")].into_iter().chain(sentences.iter().map(Sentence::to_string)).collect()
}

pub fn rank(variants: &[VariantResult]) -> Ranking<'_> {
    let all = Vec::from_iter(variants);
    let (conditions, choices): (Vec<_>, Vec<_>) =
        differences::keys(variants).into_iter().partition(|key| differences::is_condition(key));
    let mut ranking = if conditions.is_empty() {
        Field::of_rivals(&all).contest().into()
    } else {
        rank_apart(&all, &conditions, &choices)
    };
    if !choices.is_empty() {
        let also = if conditions.is_empty() { "" } else { "also " };
        ranking.sentences.push(sentence![
            "The variants ",
            also,
            "differ in ",
            codes(&choices),
            "."
        ]);
    }
    if let [winner] = ranking.winners[..]
        && let own @ [_, ..] = &differences::assignments(winner, &choices)[..]
    {
        ranking.sentences.push(sentence![name(winner), " has ", codes(own), "."]);
    }
    ranking
}

/// The winner, if the evidence shows exactly one.
pub fn winner(variants: &[VariantResult]) -> Option<&VariantResult> {
    <[_; 1]>::try_from(rank(variants).winners).ok().map(|[only]| only)
}

/// A variant's standing among those of `variants` that met the same load and faults.
pub fn standing(variant: &VariantResult, variants: &[VariantResult]) -> Standing {
    let is_rival = |other: &&VariantResult| {
        !differences::keys([variant, other]).into_iter().any(differences::is_condition)
    };
    Standing::among(variant, &Vec::from_iter(variants.iter().filter(is_rival)))
}

/// Holds a contest for each set of values of `conditions` that several variants share.
fn rank_apart<'a>(all: &[&'a VariantResult], conditions: &[&str], choices: &[&str]) -> Ranking<'a> {
    // Nobody knows whose rival a variant that did not run would have been.
    let (absent, ran): (Vec<_>, Vec<_>) = all.iter().partition(|one| one.settings.is_empty());
    let mut groups: Vec<(Vec<String>, Vec<&VariantResult>)> = Vec::new();
    for variant in ran {
        let met = differences::assignments(variant, conditions);
        match groups.iter_mut().find(|(known, _)| *known == met) {
            Some((_, rivals)) => rivals.push(variant),
            None => groups.push((met, vec![variant])),
        }
    }
    let (shared, lone): (Vec<_>, Vec<_>) = groups.into_iter().partition(|(_, all)| all.len() > 1);
    let lone: Vec<_> = lone.into_iter().flat_map(|(_, variants)| variants).collect();
    let contest =
        |rivals: &[&'a VariantResult]| Field::of_rivals(&[rivals, &absent].concat()).contest();
    let contests: Vec<Contest> = shared.iter().map(|(_, rivals)| contest(rivals)).collect();
    let winners: Vec<_> = contests.iter().filter_map(|contest| contest.winner).collect();
    let unlike = match conditions.iter().filter(|key| differences::is_fault(key)).count() {
        0 => "loads",
        faults if faults == conditions.len() => "faults",
        _ => "loads and faults",
    };

    let mut sentences = Vec::new();
    let headline = match (&shared[..], &contests[..]) {
        ([(_, rivals)], [only]) => {
            let among =
                format!(" among the {} variants that met the same load and faults", rivals.len());
            sentences.extend(only.winner.is_none().then(|| sentence![only.headline.clone(), "."]));
            sentences.extend(only.sentences.iter().cloned());
            sentence![
                only.winner.map_or("No winner".into(), |one| sentence![name(one), " wins"]),
                among
            ]
        }
        ([], _) => sentence![format!("No winner: the variants met different {unlike}")],
        _ => {
            sentences.extend(each_contest(&shared, &contests));
            match common_choice(&winners, choices).filter(|_| winners.len() == contests.len()) {
                Some(choice) => {
                    sentence![choice, format!(" wins under each of {} {unlike}", contests.len())]
                }
                None => sentence![format!(
                    "No overall winner across {} different {unlike}",
                    contests.len()
                )],
            }
        }
    };
    if !lone.is_empty() {
        let others = Field::of_unlike(
            &[&lone[..], if shared.is_empty() { &absent[..] } else { &[] }].concat(),
        );
        let who = if shared.is_empty() { "They".into() } else { names(&lone) };
        sentences.push(sentence![
            who,
            " cannot be compared, because of differences in ",
            codes(conditions),
            "."
        ]);
        sentences.extend(others.who_stayed_safe().into_iter().chain(others.shortcomings()));
    }
    Ranking { winners, headline, sentences }
}

fn each_contest(
    groups: &[(Vec<String>, Vec<&VariantResult>)],
    contests: &[Contest],
) -> Vec<Sentence> {
    let told = |((met, _), contest): (&(Vec<String>, _), &Contest)| {
        // Only the lack of a fault leaves every differing key unset.
        let met = if met.is_empty() { "no such fault".into() } else { codes(met) };
        // A headline with no winner may name nobody.
        let first = contest.sentences.first().filter(|_| contest.winner.is_none());
        let more = first.map(|first| sentence![" ", first.clone()]).unwrap_or_default();
        sentence!["With ", met, ": ", contest.headline.clone(), ".", more]
    };
    let mut sentences: Vec<_> =
        groups.iter().zip(contests).take(CONTESTS_SHOWN).map(told).collect();
    let more = contests.len() - sentences.len();
    sentences.extend((more > 0).then(|| sentence![format!("The figures have the other {more}.")]));
    sentences
}

/// The settings that all the winners have, if they have the same.
fn common_choice(winners: &[&VariantResult], choices: &[&str]) -> Option<Sentence> {
    let mut all = winners.iter().map(|winner| differences::assignments(winner, choices));
    let first = all.next().filter(|first| !first.is_empty())?;
    all.all(|other| other == first).then(|| Sentence::code(first.join(" ")))
}

fn codes(items: &[impl AsRef<str>]) -> Sentence {
    Sentence::list_up_to(SETTINGS_SHOWN, items.iter().map(|item| Sentence::code(item.as_ref())))
}

//! Ranks variants that met the same load and faults: by their standing, and then by speed.

use std::collections::BTreeMap;

use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{VariantResult, Verdict};

use super::measure::MEASURES;
use super::standing::{Standing, reservation, scope};
use crate::sentence::{Sentence, sentence};
use crate::terms;

pub struct Contest<'a> {
    pub winner: Option<&'a VariantResult>,
    pub headline: Sentence,
    pub sentences: Vec<Sentence>,
}

impl From<Sentence> for Contest<'_> {
    fn from(headline: Sentence) -> Self {
        Self { winner: None, headline, sentences: Vec::new() }
    }
}

/// Variants, each with its standing among the others.
pub struct Field<'a>(Vec<(&'a VariantResult, Standing)>);

impl<'a> Field<'a> {
    pub fn of_rivals(rivals: &[&'a VariantResult]) -> Self {
        Self(rivals.iter().map(|&variant| (variant, Standing::among(variant, rivals))).collect())
    }

    /// For variants that each met another load or other faults.
    pub fn of_unlike(variants: &[&'a VariantResult]) -> Self {
        Self(variants.iter().map(|&variant| (variant, Standing::of(variant))).collect())
    }

    pub fn with(&self, standings: &[Standing]) -> Vec<&'a VariantResult> {
        self.0.iter().filter(|(_, own)| standings.contains(own)).map(|&(one, _)| one).collect()
    }

    pub fn contest(&self) -> Contest<'a> {
        use Standing::{Failed, Fenced, Inconclusive, LongerTtl, Safe, Starving, Unsafe, Untested};
        let all_are = |standing| self.with(&[standing]).len() == self.0.len();
        let (safe, fenced) = (self.with(&[Safe]), self.with(&[Fenced]));
        let is_complete = self.with(&[Inconclusive]).is_empty();
        let contenders = if safe.is_empty() && !fenced.is_empty() {
            fenced.clone()
        } else {
            self.with(&[Safe, Untested, Starving])
        };
        let mut contest: Contest = match (self.0.as_slice(), contenders.as_slice()) {
            _ if all_are(Inconclusive) => {
                return sentence!["There is too little evidence to tell"].into();
            }
            ([(only, standing)], _) => return alone(only, *standing).into(),
            _ if all_are(Unsafe) => {
                let exception = least_broken(&self.with(&[Unsafe])).unwrap_or_default();
                sentence!["No variant stayed safe", exception].into()
            }
            (_, [] | [_]) if safe.is_empty() && fenced.is_empty() => {
                sentence!["No winner: none passed its gate and stayed safe"].into()
            }
            (_, &[only]) => {
                let feat = if safe.is_empty() { protected(only) } else { "stayed safe" };
                let feat = sentence![feat, scope(only)];
                let has = |standing| !self.with(&[standing]).is_empty();
                let rest = match (is_complete, safe.is_empty(), has(LongerTtl), has(Failed)) {
                    (false, ..) => sentence![" ", feat, ", but the comparison is incomplete"],
                    (_, true, ..) => sentence![" wins: it ", feat],
                    (.., true, _) => sentence![" wins: it ", feat, " without a longer ttl"],
                    (.., true) => sentence![" wins: it alone passed and ", feat],
                    _ => sentence![" wins: it alone ", feat],
                };
                Contest {
                    winner: is_complete.then_some(only),
                    ..sentence![name(only), rest].into()
                }
            }
            _ => {
                let mut race = race(&contenders, is_complete);
                race.sentences.splice(..0, self.who_stayed_safe());
                race
            }
        };
        contest.sentences.extend(self.shortcomings());
        contest
    }

    pub fn who_stayed_safe(&self) -> Option<Sentence> {
        let safe = self.with(&[Standing::Safe]);
        let scope = safe.iter().map(|variant| scope(variant)).max()?;
        Some(sentence![names(&safe), " stayed safe", scope, "."])
    }

    /// What keeps each of the other variants from being called safe.
    pub fn shortcomings(&self) -> Vec<Sentence> {
        let about = |standing, words: &str| {
            let variants = self.with(&[standing]);
            (!variants.is_empty()).then(|| sentence![names(&variants), words])
        };
        let fenced = self.with(&[Standing::Fenced]);
        let mut sentences = Vec::from_iter(fenced.first().map(|first| {
            let kept = terms::kept(Invariant::NoLostUpdate, first);
            sentence![
                names(&fenced),
                " had two holders and ",
                kept,
                ": a fenced resource refuses a late holder."
            ]
        }));
        if fenced.iter().any(|variant| variant.verdict == Verdict::Fail) {
            sentences.push(sentence![
                "The gate fails those overlaps. If the fence covers all of the work, list them under ",
                Sentence::code("gate.tolerate"),
                "."
            ]);
        }
        sentences.extend(about(
            Standing::LongerTtl,
            " had no violation, but the longer ttl was not tested to its end. \
             A holder that outlives it can still harm the data.",
        ));
        let mut harms = BTreeMap::<_, Vec<_>>::new();
        for variant in self.with(&[Standing::Unsafe]) {
            harms.entry(worst_harm(variant)).or_default().push(variant);
        }
        sentences
            .extend(harms.iter().map(|(&harm, all)| sentence![harm, " with ", names(all), "."]));
        sentences.extend(about(Standing::Untested, " did not test exclusion."));
        sentences.extend(about(Standing::Starving, " starved clients."));
        sentences.extend(about(Standing::Failed, " missed the gate."));
        sentences.extend(about(Standing::Inconclusive, " left too little evidence to compare."));
        sentences
    }
}

pub fn name(variant: &VariantResult) -> Sentence {
    Sentence::name(&variant.name)
}

pub fn names(variants: &[&VariantResult]) -> Sentence {
    Sentence::list(variants.iter().map(|variant| name(variant)))
}

fn alone(variant: &VariantResult, standing: Standing) -> Sentence {
    match (standing, reservation(variant)) {
        (Standing::Unsafe, _) if variant.app.is_some() => {
            sentence![variant.chief_invariant().headline()]
        }
        (Standing::Safe, _) if variant.app.is_some() => {
            sentence!["The app ", variant.chief_invariant().kept()]
        }
        (Standing::Unsafe, _) => sentence!["The lock did not stay safe"],
        (Standing::Fenced, _) => sentence!["The fenced resource ", protected(variant)],
        (_, Some(reservation)) => sentence![reservation],
        (Standing::Failed, _) => sentence!["Safe, but it missed its gate"],
        _ => sentence!["The lock stayed safe", scope(variant)],
    }
}

fn protected(variant: &VariantResult) -> &'static str {
    terms::kept(Invariant::NoLostUpdate, variant)
}

/// Harm to the resource matters more than the overlap that led to it.
fn worst_harm(variant: &VariantResult) -> &'static str {
    let broken = variant.violations.iter().filter(|&(_, &count)| count > 0).map(|(&name, _)| name);
    let worst =
        broken.min_by_key(|name| !matches!(name, Invariant::NoLostUpdate | Invariant::Verified));
    worst.map_or("", |name| terms::broken(name, variant))
}

fn race<'a>(contenders: &[&'a VariantResult], is_complete: bool) -> Contest<'a> {
    let (mut leaders, mut sentences) = (Vec::new(), Vec::new());
    for (measure, lead) in MEASURES {
        let mut order = contenders.to_vec();
        order.sort_by(|one, other| {
            measure.cost(&one.figures).total_cmp(&measure.cost(&other.figures))
        });
        let (best, next) = (order[0], order[1]);
        if order[1..].iter().all(|other| measure.beats(best, other)) {
            let [own, other] = [best, next].map(|variant| measure.show(&variant.figures));
            leaders.push(best);
            sentences.push(sentence![
                name(best),
                format!(" {lead}: {own} against {other} for "),
                name(next),
                "."
            ]);
        }
    }
    let is_unbeaten = |variant: &&VariantResult| {
        let beats = |other| MEASURES.iter().any(|(measure, _)| measure.beats(other, variant));
        !contenders.iter().copied().any(beats)
    };
    let unbeaten: Vec<_> = contenders.iter().copied().filter(is_unbeaten).collect();
    let leader = leaders.into_iter().find(is_unbeaten);
    let headline = match (leader, unbeaten.len()) {
        (Some(leader), _) => {
            let outcome = match Standing::of(leader) {
                Standing::Untested => " leads on speed, but its exclusion was not tested",
                Standing::Starving => " leads on speed, but starved clients",
                _ if is_complete => " wins",
                _ => " leads, but the comparison is incomplete",
            };
            sentence![name(leader), outcome]
        }
        (None, 0) => sentence!["No outright winner: it is a trade-off"],
        (None, 1) => sentence!["No clear winner"],
        (None, 2) if unbeaten.iter().all(|variant| !variant.name.contains(',')) => {
            sentence!["Too close to call between ", names(&unbeaten)]
        }
        (None, count) => {
            if count < contenders.len() {
                sentences.push(sentence!["Nothing clearly beats ", names(&unbeaten), "."]);
            }
            sentence![format!("Too close to call between {count} variants")]
        }
    };
    if sentences.is_empty() {
        sentences.push(sentence![
            "No variant leads all the others by more than these samples can tell from chance. A longer ",
            Sentence::code("duration"),
            " or ",
            Sentence::code("--repeat"),
            " may separate them."
        ]);
    }
    let winner = leader.filter(|leader| is_complete && reservation(leader).is_none());
    Contest { winner, headline, sentences }
}

/// Names a variant that kept an invariant which all the others broke.
fn least_broken(variants: &[&VariantResult]) -> Option<Sentence> {
    variants.iter().find_map(|variant| {
        let others = || variants.iter().filter(|other| other.name != variant.name);
        let (&kept, _) = variant.violations.iter().find(|&(invariant, &count)| {
            count == 0
                && variant.verdict != Verdict::Inconclusive
                && others().all(|other| other.violations.get(invariant) > Some(&0))
        })?;
        Some(sentence![", but ", name(variant), " ", terms::kept(kept, variant)])
    })
}

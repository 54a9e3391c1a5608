//! What the terms of a result mean, in words for a reader who has not met them.

use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::VariantResult;
use lockstorm_model::scenario::Variant;

/// What a violation of an invariant means for this variant's resource.
pub fn broken(invariant: Invariant, variant: &VariantResult) -> &'static str {
    if is_done_twice(invariant, variant) { "Work was done twice" } else { invariant.headline() }
}

/// What keeping it means, after the variant's name.
pub fn kept(invariant: Invariant, variant: &VariantResult) -> &'static str {
    if is_done_twice(invariant, variant) { "did no work twice" } else { invariant.kept() }
}

/// Only a `once` resource counts duplicates.
fn is_done_twice(invariant: Invariant, variant: &VariantResult) -> bool {
    invariant == Invariant::NoLostUpdate && variant.figures.duplicates.is_some()
}

/// The meaning of a row's label, of a figure's name in a threshold, or of a setting's dotted key.
pub fn meaning(label: &str, variants: &[VariantResult]) -> Option<String> {
    if let Some(invariant) = Invariant::all().find(|invariant| invariant.name() == label) {
        let own =
            variants.first().filter(|_| variants.iter().all(|one| is_done_twice(invariant, one)));
        let kept = own.map_or(invariant.kept(), |one| kept(invariant, one));
        let gloss = match invariant {
            Invariant::RisingTokens => ". A token is the number that comes with each grant",
            Invariant::LossReported => " of a lock to its holder",
            _ => "",
        };
        return Some(format!("Held if it {kept}{gloss}"));
    }
    let spaced = label.replace('_', " ");
    let has_jobs = variants.iter().any(|variant| variant.figures.jobs.is_some());
    let meaning = match spaced.as_str() {
        "jobs" => "Jobs that were sent to the app, and ended",
        "succeeded" => "Jobs that ended with a status of 2xx, or an exit of 0",
        "redelivered" => "Times that an unanswered job went to another worker too",
        "throughput" if has_jobs => "Jobs that succeeded, a second",
        "errors" | "error ratio" if has_jobs => {
            "Jobs that ended with a status of 5xx, another exit than 0, or no answer"
        }
        "gate" => "Whether it met the scenario's rules for passing",
        "lasted" => "The length of the period",
        "acquired" => "Attempts that got the lock",
        "throughput" => "Attempts that got the lock, a second",
        "refused" | "refused ratio" => "Attempts that were told that the lock is busy",
        "errors" | "error ratio" => "Acquires and releases that failed or found the lock gone",
        "dropped" => "Arrivals that found every client busy and the queue full",
        "duplicates" => "Work that was done twice",
        "fairness" => "1 if all clients got the lock equally often, near 0 if one took all",
        "stuck max" => "The longest that nobody got a lock which was wanted and had no holder",
        "commands/acquire" | "commands per acquire" => "Redis commands for each lock taken",
        "least lease left" => "The least time that any holder had left before its lease would end",
        "keys left" => "Redis keys with no expiry at the end",
        "channels left" => "Subscriptions still open at the end",
        _ => return of_timing(&spaced).or_else(|| Variant::about(label).map(Into::into)),
    };
    Some(meaning.into())
}

fn of_timing(label: &str) -> Option<String> {
    let (timing, quantile) = label.split_once(' ')?;
    let span = match timing {
        "wait" => "From asking to the answer",
        "hold" => "From getting the lock to the end of the work",
        "handoff" => "From one holder to the next",
        _ => return None,
    };
    let share = match quantile {
        "p50" => "half were shorter",
        "p90" => "90% were shorter",
        "p99" => "99% were shorter",
        "p999" => "99.9% were shorter",
        "max" => "the longest",
        _ => return None,
    };
    Some(format!("{span}: {share}"))
}

#[cfg(test)]
mod tests {
    use lockstorm_model::scenario::Figure;

    use super::*;

    #[test]
    fn every_figure_and_invariant_has_a_meaning() {
        let figures = Figure::all().map(Figure::name);
        for name in figures.chain(Invariant::all().map(Invariant::name)) {
            assert!(meaning(name, &[]).is_some(), "{name}");
        }
    }

    #[test]
    fn every_setting_has_a_meaning() {
        let settings = Variant::default().dotted_settings();
        for key in settings.keys().map(String::as_str).chain(["fault.0.at", "lock.options.tries"]) {
            assert!(meaning(key, &[]).is_some_and(|meaning| !meaning.is_empty()), "{key}");
        }
    }
}

//! What to change, for every output.

use lockstorm_model::cause::Remedy;
use lockstorm_model::result::VariantResult;

/// Each remedy in words, then the flags that try it.
pub fn remedies(variant: &VariantResult) -> Vec<String> {
    let lines = |remedy: &Remedy| {
        let words = format!("What to change for {}: {}", remedy.cause.name(), remedy.advice);
        [words].into_iter().chain(flags(&remedy.set).map(|flags| format!("  Try: {flags}")))
    };
    variant.remedies.iter().flat_map(lines).collect()
}

/// These settings as a shell takes them. Nothing, if there are none.
pub fn flags(set: &[String]) -> Option<String> {
    let flag = |setting: &String| {
        let is_plain = |next: char| next.is_ascii_alphanumeric() || "._-=%/+".contains(next);
        match setting.chars().all(is_plain) {
            true => format!("--set {setting}"),
            false => format!("--set '{}'", setting.replace('\'', r"'\''")),
        }
    };
    (!set.is_empty()).then(|| Vec::from_iter(set.iter().map(flag)).join(" "))
}
